"""Completion and help show every option, in a real IPython kernel and in an editor."""

import inspect
import os

import pytest

import fig_frames as ff
from tests.utils.assertions import assert_mentions
from tests.utils.paths import PROJECT_ROOT

jedi = pytest.importorskip("jedi", reason="requires ipykernel")
manager = pytest.importorskip("jupyter_client.manager", reason="requires ipykernel")

TIMEOUT_SECONDS = 120
SETUP_CODE = """
import pandas as pd
import polars as pl
import fig_frames as ff
pandas_frame = pd.DataFrame({"y": [1]})
polars_frame = pl.DataFrame({"y": [1]})
"""
FUNCTION_BY_CALLEE = {
    "pandas_frame.fig.summary": ff.summary,
    "polars_frame.fig.summary": ff.summary,
    "pandas_frame.items.report": ff.item_report,
    "polars_frame.items.report": ff.item_report,
    "pandas_frame.fig.plot.models": ff.plot.models,
    "ff.summary": ff.summary,
    "ff.validation": ff.validation,
}


def get_option_names(function):
    return list(inspect.signature(function).parameters)[1:]


@pytest.fixture(scope="module")
def kernel_client(tmp_path_factory):
    ipython_directory = tmp_path_factory.mktemp("ipython")
    environment = os.environ | {"IPYTHONDIR": str(ipython_directory)}
    kernel_manager, client = manager.start_new_kernel(env=environment, cwd=str(PROJECT_ROOT))
    try:
        reply = client.execute(SETUP_CODE, reply=True, timeout=TIMEOUT_SECONDS)
        assert reply["content"]["status"] == "ok"
        yield client
    finally:
        client.stop_channels()
        kernel_manager.shutdown_kernel(now=True)


@pytest.mark.parametrize("callee", FUNCTION_BY_CALLEE)
def test_kernel_completes_options(kernel_client, callee):
    reply = kernel_client.complete(f"{callee}(", reply=True, timeout=TIMEOUT_SECONDS)

    expected = {f"{name}=" for name in get_option_names(FUNCTION_BY_CALLEE[callee])}
    assert expected - set(reply["content"]["matches"]) == set()


@pytest.mark.parametrize("callee", FUNCTION_BY_CALLEE)
def test_kernel_inspects_options(kernel_client, callee):
    function = FUNCTION_BY_CALLEE[callee]

    reply = kernel_client.inspect(callee, reply=True, timeout=TIMEOUT_SECONDS)

    summary_line = inspect.getdoc(function).splitlines()[0]
    text = reply["content"]["data"]["text/plain"]
    assert_mentions(text, summary_line, *get_option_names(function))


@pytest.mark.parametrize("name", ["summary", "validation", "check", "item_report"])
def test_editor_signature_help(name):
    function = getattr(ff, name)
    script = jedi.Script(
        f"import fig_frames as ff\nff.{name}(",
        project=jedi.Project(PROJECT_ROOT),
        environment=jedi.InterpreterEnvironment(),
    )

    signature = script.get_signatures()[0]

    assert [parameter.name for parameter in signature.params][1:] == get_option_names(function)
    assert_mentions(signature.docstring(), inspect.getdoc(function).splitlines()[0])
