"""Every file in ``tests/data/stored`` is used by a test."""

import ast
from pathlib import Path

import pytest

from tests.releases.fixtures import STORED_DIRECTORY

FILE_NAMES = sorted(path.name for path in STORED_DIRECTORY.iterdir() if path.name != "README.md")


@pytest.fixture(scope="module")
def string_literals():
    """Return the string literals in the test modules of this directory."""
    literals = set()
    for path in Path(__file__).parent.glob("test_*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                literals.add(node.value)
    return literals


def test_stored_files_used(string_literals):
    # The tests spell out each file name, so no glob pattern can hide a missing or unused file.
    unused_file_names = [name for name in FILE_NAMES if name not in string_literals]

    assert unused_file_names == []


def test_stored_files_documented():
    readme = (STORED_DIRECTORY / "README.md").read_text("utf-8")

    undocumented_file_names = [name for name in FILE_NAMES if f"`{name}`" not in readme]

    assert undocumented_file_names == []
