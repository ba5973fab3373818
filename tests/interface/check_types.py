"""Run mypy and pyright on ``typing_cases.py``, and on the manual's calls of the functions.

Usage: ``python -m tests.interface.check_types``
"""

import ast
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.utils.paths import PROJECT_ROOT
from tests.utils.snippets import parse_snippets

PAGES = [PROJECT_ROOT / "README.md", *sorted((PROJECT_ROOT / "docs").glob("*.md"))]
TYPED_PACKAGES = {"fig_frames", "numpy", "pandas", "pandera", "polars", *sys.stdlib_module_names}
CASE_PATHS = sorted(Path(__file__).parent.glob("*typing_cases.py"))
FUNCTION_USE_PATTERN = re.compile(r"\b(ff\.|fig_frames|fractional_information_gain|fig_[cv]_loss)")
DIAGNOSTIC_PATTERN = re.compile(r"^\s*(\S+\.py):(\d+):.*error: .*", re.MULTILINE)


class TypeEraser(ast.NodeTransformer):
    """Gives the type ``Any`` to accessors, which checkers cannot see, and to slow imports."""

    def visit_Import(self, node):
        package = getattr(node, "module", node.names[0].name).partition(".")[0]
        if package in TYPED_PACKAGES:
            return node
        names = [alias.asname or alias.name.partition(".")[0] for alias in node.names]
        return [ast.parse(f"{name} = typing.cast(typing.Any, None)").body[0] for name in names]

    def visit_ImportFrom(self, node):
        return self.visit_Import(node)

    def visit_Attribute(self, node):
        self.generic_visit(node)
        if node.attr in ("fig", "items"):
            cast = ast.parse("typing.cast(typing.Any)", mode="eval").body
            cast.args.append(node.value)
            node.value = cast
        return node


def write_modules(directory):
    """Write the cases, and one module per page in which each simple statement is one line."""
    for path in CASE_PATHS:
        (directory / path.name).write_text(path.read_text("utf-8"), "utf-8")
    for page in PAGES:
        snippets = parse_snippets(page.read_text("utf-8"))
        tree = ast.parse("import typing\n" + "".join(snippet.code for snippet in snippets))
        module_path = directory / f"page_{page.stem.replace('-', '_')}.py"
        module_path.write_text(ast.unparse(TypeEraser().visit(tree)), "utf-8")


def run_checker(directory, name, *arguments):
    """Run a checker, and return its errors in the cases and in lines that use the functions.

    The manual's other lines use other libraries, whose types are not under test.
    """
    command = [sys.executable, "-m", name, *map(str, arguments)]
    # Without this variable, pyright's launcher asks PyPI for its latest version.
    environment = os.environ | {"PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}
    process = subprocess.run(
        command, capture_output=True, text=True, cwd=PROJECT_ROOT, env=environment
    )
    diagnostics = list(DIAGNOSTIC_PATTERN.finditer(process.stdout))
    if process.returncode != int(bool(diagnostics)):
        return [f"{name} failed: {process.stdout}{process.stderr}"]
    errors = []
    for diagnostic in diagnostics:
        # mypy's cache repeats an error under the temporary directory of an earlier run.
        path = directory / Path(diagnostic[1]).name
        if not path.exists():  # An error in the package's source, which `mypy` alone reports.
            continue
        line = path.read_text("utf-8").splitlines()[int(diagnostic[2]) - 1]
        if path.name.endswith("typing_cases.py") or FUNCTION_USE_PATTERN.search(line):
            errors.append(f"{name}: {diagnostic[0].strip()}\n    {line.strip()}")
    return errors


def run_checks():
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        write_modules(directory)
        pyright_config = {
            "extraPaths": [str(PROJECT_ROOT)],
            "reportUnnecessaryTypeIgnoreComment": "error",
        }
        (directory / "pyrightconfig.json").write_text(json.dumps(pyright_config), "utf-8")
        errors = run_checker(directory, "mypy", directory)
        errors += run_checker(
            directory, "pyright", "--project", directory, "--pythonpath", sys.executable
        )
    print("\n".join(errors) or "The typing cases and the manual pass mypy and pyright.")
    return int(bool(errors))


if __name__ == "__main__":
    sys.exit(run_checks())
