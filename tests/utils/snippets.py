"""Extraction and execution of the code examples of a Markdown page."""

import re
from typing import NamedTuple

import matplotlib.pyplot as plt
import pytest

# A python block, and the optional text block after it, which contains the expected output.
SNIPPET_PATTERN = re.compile(
    r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL
)
OPTIONAL_MODULES = ("torch", "duckdb", "dask", "pyspark", "lightgbm", "ppi_py", "statsmodels")


class Snippet(NamedTuple):
    code: str
    expected_output: str


def parse_snippets(markdown):
    """Return the snippets of ``markdown`` in order. Without a text block, the output is empty."""
    return tuple(Snippet(*groups) for groups in SNIPPET_PATTERN.findall(markdown))


def _has_import(code, module):
    return re.search(rf"^(import|from) {module}\b", code, re.MULTILINE) is not None


def _has_spark_import(snippets):
    return any(_has_import(snippet.code, "pyspark") for snippet in snippets)


def require_extras(code):
    """Skip the current test if ``code`` imports an optional module that is not installed."""
    for module in OPTIONAL_MODULES:
        if _has_import(code, module):
            pytest.importorskip(module)


def get_backend_marks(snippets):
    """Return the pytest marks for a test that executes ``snippets``."""
    if _has_spark_import(snippets):
        return [pytest.mark.spark, pytest.mark.default_spark_plans]
    return []


def execute_snippets(snippets, request):
    """Execute ``snippets`` in one namespace, and return the standard output of each.

    The working directory is temporary. ``request`` is the pytest fixture of the calling test.
    """
    require_extras("".join(snippet.code for snippet in snippets))
    if _has_spark_import(snippets):
        # A process has one Spark session, so the snippets must reuse that of the other tests.
        request.getfixturevalue("spark_engine")
    capsys = request.getfixturevalue("capsys")
    monkeypatch = request.getfixturevalue("monkeypatch")
    monkeypatch.chdir(request.getfixturevalue("tmp_path"))

    namespace = {"__name__": "__main__"}
    outputs = []
    try:
        for snippet in snippets:
            exec(snippet.code, namespace)
            outputs.append(capsys.readouterr().out)
    finally:
        plt.close("all")
    return outputs
