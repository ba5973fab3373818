"""Registering the accessors has no side effects. In particular, pandas' ``items`` still works."""

import gc
import importlib
import inspect
import pickle
import subprocess
import sys
import weakref
from functools import partial
from types import MethodType
from unittest import mock

import pandas as pd
import pytest

import fig_frames as ff
from tests.fig.fixtures import EVAL, FIG_V, TRAIN
from tests.items.fixtures import RESULTS
from tests.utils.assertions import assert_mentions, to_approx
from tests.utils.frames import CONVERTERS, to_dict

DEFERRED_MODULES = {
    "pandera",
    "scipy",
    "matplotlib",
    "torch",
    "dask",
    "duckdb",
    "pyspark",
    "formulaic",
    "openpyxl",
}


def run_python(code):
    """Run ``code`` in a subprocess that must succeed without warnings, and return its output."""
    process = subprocess.run(
        [sys.executable, "-W", "error", "-c", code], capture_output=True, text=True
    )
    assert process.stderr == ""
    assert process.returncode == 0
    return process.stdout


def get_column_names(column_items):
    return [name for name, _ in column_items]


@pytest.fixture
def pandas_frame():
    return pd.DataFrame({"a": [1], "items": [2]})


def test_import_defers_slow_modules():
    actual = run_python(f"import sys, fig_frames; print({DEFERRED_MODULES} & set(sys.modules))")

    assert actual == "set()\n"


def test_reimport_preserves_pandas_items():
    code = """
import sys
import pandas as pd
original = pd.DataFrame.items
import fig_frames
for name in [name for name in sys.modules if name.startswith("fig_frames")]:
    del sys.modules[name]
import fig_frames
print(pd.DataFrame.items is original, hasattr(pd.DataFrame().items, "report"))
"""

    assert run_python(code) == "True True\n"


def test_reload_preserves_accessors(make_local_frame):
    importlib.reload(ff)

    actual = make_local_frame(RESULTS).items.report()

    assert to_dict(actual)["n"] == [3]


@pytest.mark.parametrize(
    "get_method",
    [
        pytest.param(lambda frame: frame.items, id="bound"),
        pytest.param(lambda frame: pickle.loads(pickle.dumps(frame.items)), id="unpickled"),
        pytest.param(lambda frame: partial(pd.DataFrame.items, frame), id="unbound"),
    ],
)
def test_pandas_items_call(pandas_frame, get_method):
    items_method = get_method(pandas_frame)

    assert get_column_names(items_method()) == ["a", "items"]


def test_pandas_items_introspection(pandas_frame):
    items_method = pandas_frame.items

    assert isinstance(items_method, MethodType)
    assert items_method.__doc__ == pd.DataFrame.items.__doc__
    assert not inspect.signature(items_method).parameters
    assert "report" in dir(items_method)


def test_pandas_items_hash(pandas_frame):
    assert len({pandas_frame.items, pandas_frame.items}) == 1


@pytest.mark.filterwarnings("ignore")
def test_pandas_items_subclass_override():
    class ReversedFrame(pd.DataFrame):
        def items(self):
            return reversed(list(super().items()))

    frame = ReversedFrame({"a": [1], "b": [2]})

    assert get_column_names(frame.items()) == ["b", "a"]


@pytest.mark.filterwarnings("ignore")
def test_pandas_items_autospec():
    mock_frame = mock.create_autospec(pd.DataFrame, instance=True)

    mock_frame.items()
    with pytest.raises(TypeError, match="too many"):
        mock_frame.items(1)


def test_accessors_no_reference_cycle(make_local_frame):
    responses = make_local_frame(EVAL)
    results = make_local_frame(RESULTS)
    references = [weakref.ref(responses), weakref.ref(results)]

    gc.disable()
    try:
        # The outputs stay alive, and must not refer to the input frames either.
        outputs = [responses.fig.validation(make_local_frame(TRAIN)), results.items.report()]
        del responses, results
        assert [reference() for reference in references] == [None, None], outputs
    finally:
        gc.enable()


def test_accessor_method_signature(make_local_frame):
    signature = inspect.signature(make_local_frame(EVAL).fig.validation)

    assert list(signature.parameters)[:2] == ["train", "student_id"]


def test_dask_fig_accessor(dask_engine):
    responses = CONVERTERS["dask"](EVAL, dask_engine)
    train = CONVERTERS["dask"](TRAIN, dask_engine)

    actual = responses.fig.validation(train)

    assert actual.fig_v == to_approx(FIG_V, 1e-6)


def test_dask_items_accessor(dask_engine):
    results = CONVERTERS["dask"](RESULTS, dask_engine)

    assert to_dict(results.items.report())["n"] == [3]
    assert get_column_names(results.items()) == list(RESULTS)


@pytest.mark.parametrize(
    ("missing_module", "statement", "extra"),
    [
        pytest.param("dask", "import fig_frames.dask", "dask", id="dask"),
        pytest.param("sklearn", "import fig_frames.sklearn", "sklearn", id="sklearn"),
        pytest.param("torch", "import fig_frames.torch", "torch", id="torch"),
        pytest.param(
            "matplotlib",
            "ff.datasets.simulate_responses().eval.fig.plot.calibration()",
            "plot",
            id="matplotlib",
        ),
    ],
)
def test_import_error_missing_extra(missing_module, statement, extra):
    code = f"""
import sys
import fig_frames as ff
sys.modules[{missing_module!r}] = None
try:
    {statement}
except ImportError as error:
    print(error)
"""

    assert_mentions(run_python(code), f'pip install ".[{extra}]"')
