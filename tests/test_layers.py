"""Imports follow the layers of docs/development.md, and use only the engine's interface."""

import ast
import re
from collections import Counter
from importlib.util import resolve_name

import pytest

from fig_frames import _engine
from tests.utils.paths import PROJECT_ROOT

# Lowest first. A module may import from its own layer and from lower ones. "" is the package root.
LAYERS = [
    ["_utils"],
    ["_contracts"],
    ["_columnar"],
    ["_sources"],
    ["_engine"],
    ["_stats", "_labels"],
    ["_fig", "_items"],
    ["_replies", "_reshape"],
    ["plot", "schemas", "sklearn", "torch", "datasets", "demo"],
    ["_accessors"],
    ["dask", ""],
]
LAYER_INDEX = {package: index for index, packages in enumerate(LAYERS) for package in packages}
ENGINE_INTERNALS = (
    "_engine.",
    "_columnar.factorize",
    "_columnar.hashing",
    "_sources.partitioned",
    "_sources.sql",
)
ENGINE_INTERFACE = {
    f"_engine.{name}"
    for name in ("array_validator", "materialization", "windows", *_engine.__all__)
}
# `SampleValidation.plot` imports its drawing function when it is called.
ALLOWED_UPWARD_IMPORTS = {"plot._confusion_matrix.plot_confusion_matrix"}
SOURCE_PATHS = sorted((PROJECT_ROOT / "fig_frames").rglob("*.py"))
MAX_FILES_PER_DIRECTORY = 15


def find_imports(code, package):
    """Return the absolute dotted name of everything that ``code`` in ``package`` imports."""
    names = []
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module}.{alias.name}" for alias in node.names]
    return names


def find_layer_violations(code, package, subpackage):
    """Return the imports of ``code``, a module of ``subpackage``, that the layers forbid."""
    violations = []
    layer_index = LAYER_INDEX[subpackage]
    for absolute_name in find_imports(code, package):
        root, _, name = absolute_name.partition(".")
        if root != "fig_frames" or name in ALLOWED_UPWARD_IMPORTS:
            continue
        imported_subpackage = name.partition(".")[0]
        is_upward = LAYER_INDEX.get(imported_subpackage, LAYER_INDEX[""]) > layer_index
        is_between_accessors = {imported_subpackage, subpackage} == {"_fig", "_items"}
        module_name = ".".join(name.split(".")[:2])
        is_internal = name.startswith(ENGINE_INTERNALS) and module_name not in ENGINE_INTERFACE
        bypasses_interface = is_internal and layer_index > LAYER_INDEX["_engine"]
        if is_upward or is_between_accessors or bypasses_interface:
            violations.append(name)
    return violations


@pytest.mark.parametrize("path", SOURCE_PATHS, ids=lambda path: str(path.relative_to(PROJECT_ROOT)))
def test_imports_follow_layers(path):
    parts = path.relative_to(PROJECT_ROOT).with_suffix("").parts
    subpackage = "" if parts[1] == "__init__" else parts[1]

    assert find_layer_violations(path.read_text("utf-8"), ".".join(parts[:-1]), subpackage) == []


@pytest.mark.parametrize(
    "code",
    [
        "import fig_frames.plot",
        "import fig_frames",
        "from ..plot import models",
        "from .. import _items",
        "def import_lazily():\n    from fig_frames._engine.sql_executor import execute_plan",
        "from fig_frames._columnar import factorize",
    ],
)
def test_find_layer_violations_import_forms(code):
    assert len(find_layer_violations(code, "fig_frames._fig", "_fig")) == 1


@pytest.mark.parametrize("directory", ["fig_frames", "benchmarks"])
def test_tests_package_not_imported(directory):
    for path in (PROJECT_ROOT / directory).rglob("*.py"):
        package = ".".join(path.parent.relative_to(PROJECT_ROOT).parts)
        names = find_imports(path.read_text("utf-8"), package)
        assert "tests" not in {name.partition(".")[0] for name in names}, path


@pytest.mark.parametrize("directory", ["fig_frames", "tests", "benchmarks"])
def test_directory_file_count(directory):
    file_counts = Counter(path.parent for path in (PROJECT_ROOT / directory).rglob("*.py"))

    assert [path for path, count in file_counts.items() if count > MAX_FILES_PER_DIRECTORY] == []


def test_key_representation_imports_are_rare():
    """Few modules of ``_fig`` and ``_items`` depend on how key columns are stored."""
    pattern = re.compile(r"\b(KeyColumn|vectors|(key|composite)_encoding|pyarrow|ArrowArray)\b")
    paths = [path for path in SOURCE_PATHS if {"_fig", "_items"} & set(path.parts)]

    dependent_paths = [
        path
        for path in paths
        if pattern.search(" ".join(find_imports(path.read_text("utf-8"), "")))
    ]

    assert len(dependent_paths) <= 5, dependent_paths
