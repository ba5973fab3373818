"""A user's mistake has a short traceback, and any other exception keeps its own."""

import traceback

import numpy as np
import pytest

import fig_frames as ff
from fig_frames._engine import numpy_executor
from tests.fig.fixtures import EVAL, TRAIN
from tests.items.fixtures import RESULTS
from tests.utils.frames import to_polars

MAX_PACKAGE_FRAMES = 5
INVALID_EVAL = EVAL | {"y": [7] * 4}
YES_NO = ff.Instrument(labels=["yes", "no"])


def get_package_function_names(error):
    """Return the function of each of the package's stack frames that Python prints."""
    names = [
        stack_frame.f_code.co_name
        for stack_frame, _ in traceback.walk_tb(error.__traceback__)
        if stack_frame.f_globals["__name__"].startswith("fig_frames")
    ]
    cause = error.__cause__ if error.__suppress_context__ else error.__context__
    return names if cause is None else names + get_package_function_names(cause)


MISTAKES = {
    "missing_column": lambda make: make(TRAIN).fig.summary(make(TRAIN)),
    "invalid_value": lambda make: ff.summary(make(INVALID_EVAL), make(TRAIN)),
    "invalid_dtype": lambda make: make(EVAL | {"y": [[1]] * 4}).fig.check(),
    "items": lambda make: make(RESULTS | {"prob": [7.0] * 6}).items.report(),
    "truth": lambda make: make(RESULTS).items.prevalence(truth=make(TRAIN)),
    "plot_accessor": lambda make: make(INVALID_EVAL).fig.plot.models(make(TRAIN)),
    "plot_function": lambda make: ff.plot.students(make(INVALID_EVAL), make(TRAIN)),
    "items_plot": lambda make: make(TRAIN).items.plot.report(),
    "parameter_value": lambda make: make(EVAL).fig.summary(make(TRAIN), eps=2),
    "column_parameter": lambda make: make(EVAL).fig.summary(make(TRAIN), within=[1.5]),
    "unknown_target": lambda make: make(RESULTS).items.report(target="maybe"),
    "unknown_keyword": lambda make: make(EVAL).fig.summary(make(TRAIN), metric="auc"),
    "no_train": lambda make: make(EVAL).fig.summary(),
    "train_type": lambda make: make(EVAL).fig.summary(TRAIN),
    "from_wide": lambda make: ff.from_wide(make(EVAL)),
    "from_sequences": lambda make: ff.from_sequences(make(EVAL)),
    "from_labels": lambda make: ff.from_labels(make(EVAL), YES_NO),
    "from_logprobs": lambda make: ff.from_logprobs([{"id": 1}], YES_NO),
    "from_counts": lambda make: ff.Baseline.from_counts(make(TRAIN)),
    "from_arrays": lambda make: ff.Baseline.from_arrays([7], [1]),
    "scorer": lambda make: ff.scorer(make(INVALID_EVAL)),
    "instrument": lambda make: ff.Instrument(labels=["yes", "yes"]),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_traceback_user_mistake(make_local_frame, name):
    with pytest.raises((ValueError, TypeError)) as error_info:
        MISTAKES[name](make_local_frame)

    assert len(get_package_function_names(error_info.value)) <= MAX_PACKAGE_FRAMES


@pytest.mark.parametrize(
    "faulty_function",
    [
        pytest.param(None, id="failed_operation"),
        pytest.param(lambda *arguments: np.stack([]), id="raised_by_dependency"),
    ],
)
def test_traceback_bug_preserved(monkeypatch, faulty_function):
    monkeypatch.setattr(numpy_executor, "_encode_keys", faulty_function)

    with pytest.raises((ValueError, TypeError)) as error_info:
        to_polars(EVAL).fig.summary(to_polars(TRAIN))

    assert {"summary", "execute_plan"} <= set(get_package_function_names(error_info.value))
