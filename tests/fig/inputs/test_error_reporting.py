"""The form of errors and warnings, and their consistency across functions and backends."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pandera.errors
import pytest

import fig_frames as ff
from tests.fig.fixtures import EVAL, TRAIN
from tests.utils.assertions import assert_contract_error
from tests.utils.frames import to_dict, to_polars

MAX_MESSAGE_LENGTH = 400
OUT_OF_RANGE_EVAL = EVAL | {"y_pred": [0.8, 1.3, 0.6, 0.4]}
FUNCTIONS_WITH_TRAIN = [
    ff.validation,
    ff.confidence,
    ff.augment,
    ff.by_student,
    ff.by_item,
    ff.summary,
    ff.compare,
]
VALID_COLUMNS_BY_KIND = {
    "validation": EVAL,
    "train": TRAIN,
    # The outcomes are invalid, but this kind does not read them.
    "confidence": EVAL | {"y": [9] * 4},
}


def capture_contract_error(eval_frame, check):
    """Return the error with the code ``check`` that ``validation`` raises on ``eval_frame``."""
    with assert_contract_error(check, "eval") as error_info:
        ff.validation(eval_frame, to_polars(TRAIN))
    return error_info.value


def test_failure_cases_matches_pandera(make_local_frame):
    columns = EVAL | {"y_pred": [0.8, 1.3, 0.6, -0.4]}
    frame = make_local_frame(columns)
    eager_frame = to_polars(columns) if make_local_frame.backend == "lazy" else frame
    schema = ff.schemas.validation(make_local_frame.library)
    with pytest.raises(pandera.errors.SchemaErrors, match="probability") as error_info:
        schema.validate(eager_frame, lazy=True)
    expected = error_info.value.failure_cases

    actual = capture_contract_error(frame, "probability").failure_cases

    assert to_dict(actual) == to_dict(expected)


def test_failure_cases_pandas_index():
    frame = pd.DataFrame(EVAL | {"y": [1, 0, 5, 0]}, index=list("wxyz"))
    error = capture_contract_error(frame, "binary_outcome")
    assert error.failure_cases["index"].tolist() == ["y"]


def test_contract_error_truncates_failure_cases(make_frame):
    row_count = 50_000
    columns = {
        "student_id": [1] * row_count,
        "item_id": [7] * row_count,
        "y": [1] * row_count,
        "y_pred": np.arange(row_count) + 2.0,
    }

    error = capture_contract_error(make_frame(columns), "probability")

    assert "50,000 rows" in str(error)
    assert len(str(error)) < MAX_MESSAGE_LENGTH
    restored = pickle.loads(pickle.dumps(error))
    assert len(restored.failure_cases) == 20


def test_contract_error_truncates_long_values(make_local_frame):
    frame = make_local_frame(EVAL | {"y": ["x" * 10_000] * 4})
    error = capture_contract_error(frame, "binary_outcome")
    assert len(str(error)) < MAX_MESSAGE_LENGTH


def test_contract_error_same_message_on_local_backends(make_local_frame):
    with assert_contract_error("probability", "row 1") as actual:
        make_local_frame(OUT_OF_RANGE_EVAL).fig.validation(make_local_frame(TRAIN))
    with assert_contract_error("probability", "row 1") as expected:
        to_polars(OUT_OF_RANGE_EVAL).fig.validation(to_polars(TRAIN))
    assert str(actual.value) == str(expected.value)


@pytest.mark.parametrize("function", FUNCTIONS_WITH_TRAIN)
def test_contract_enforced_by_function(make_frame, function):
    with assert_contract_error("probability", "'y_pred'", "1.3"):
        function(make_frame(OUT_OF_RANGE_EVAL), to_polars(TRAIN))


def test_contract_enforced_by_calibration(make_frame):
    with assert_contract_error("probability", "'y_pred'", "1.3"):
        ff.calibration(make_frame(OUT_OF_RANGE_EVAL))


def test_warning_filename_is_caller(make_local_frame):
    frame = make_local_frame(EVAL | {"y_pred": EVAL["y"]})

    with warnings.catch_warnings(record=True) as records:
        warnings.simplefilter("always")
        frame.fig.summary(to_polars(TRAIN))
        frame.pipe(ff.validation, to_polars(TRAIN))

    filenames = [record.filename for record in records if record.category is ff.LeakageWarning]
    assert filenames == [__file__, __file__]


@pytest.mark.parametrize("kind", VALID_COLUMNS_BY_KIND)
def test_check_returns_valid_frame(make_frame, kind):
    frame = make_frame(VALID_COLUMNS_BY_KIND[kind])
    assert ff.check(frame, kind) is frame


@pytest.mark.parametrize("kind", VALID_COLUMNS_BY_KIND)
def test_check_null_item_id(make_frame, kind):
    columns = VALID_COLUMNS_BY_KIND[kind]
    frame = make_frame(columns | {"item_id": [None, *columns["item_id"][1:]]})

    assert ff.check(frame, kind, missing="drop") is frame
    with assert_contract_error("not_nullable", "'item_id'"):
        ff.check(frame, kind)
