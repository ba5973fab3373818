"""Tests of ``from_wide``."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.utils.assertions import assert_columns, assert_contract_error, assert_raises
from tests.utils.frames import to_dict, to_rows
from tests.utils.paths import RESPONSES_DIRECTORY, requires_real_data

OUTCOMES = {"name": ["bo", "ann", "cy"], "q2": [1, 0, None], "q1": [None, 1, None]}
PREDICTIONS = {
    "q1": [0.1, 0.2, 0.3],
    "q9": [0.0] * 3,
    "q2": [0.4, 0.5, 0.6],
    "name": ["ann", "di", "bo"],
}
INDEXED_OUTCOMES = pd.DataFrame(OUTCOMES).set_index("name")


def test_from_wide_aligns_frames_by_label(make_frame):
    responses = ff.from_wide(make_frame(OUTCOMES), make_frame(PREDICTIONS), student_id="name")

    expected_type = pd.DataFrame if make_frame.library == "pandas" else pl.DataFrame
    assert isinstance(responses, expected_type)
    assert list(responses.columns) == ["student_id", "item_id", "y", "y_pred"]
    actual_rows = {tuple(row.values()) for row in to_rows(responses)}
    assert actual_rows == {("bo", "q2", 1, 0.6), ("ann", "q2", 0, 0.4), ("ann", "q1", 1, 0.1)}


@pytest.mark.parametrize("student_id", [None, "name"], ids=["default", "index_name"])
def test_from_wide_student_index_with_frame_and_array_predictions(student_id):
    predictions = {
        "frame": pd.DataFrame(PREDICTIONS).set_index("name"),
        "array": [[0.7, 0], [None, 1], [0, 0]],
    }

    actual = ff.from_wide(INDEXED_OUTCOMES, y_pred=predictions, student_id=student_id)

    assert to_dict(actual) == {
        "student_id": ["bo", "ann", "ann"],
        "item_id": ["q2", "q2", "q1"],
        "y": [1, 0, 1],
        "frame": [0.6, 0.4, 0.1],
        "array": [0.7, None, 1.0],
    }


UNLABELED_MATRICES = {
    "c_order": np.array([[1, np.nan], [0, 1]]),
    "fortran_order": np.asfortranarray([[1, np.nan], [0, 1]]),
    "masked_array": np.ma.masked_equal([[1, 9], [0, 1]], 9),
    "string_lists": [["1", "NA"], ["0", "1"]],
    "boolean_frame": pd.DataFrame([[True, None], [False, True]], dtype="boolean"),
    "string_frame": pd.DataFrame([["1", ""], ["0", "1"]]),
}


@pytest.mark.parametrize("matrix", UNLABELED_MATRICES.values(), ids=UNLABELED_MATRICES)
def test_from_wide_unlabeled_matrix(matrix):
    expected = {"student_id": [0, 1, 1], "item_id": [0, 0, 1], "y": [1, 0, 1]}
    assert to_dict(ff.from_wide(matrix)) == expected


def test_from_wide_partial_credit(make_local_frame):
    outcomes = make_local_frame({"q": [0.5, 1, 2]})
    predictions = make_local_frame({"q": [0.1, 0.2, 0.3]})
    actual = ff.from_wide(outcomes, predictions)
    assert_columns(actual, {"student_id": [0, 1, 2], "y": [0.5, 1, 2], "y_pred": [0.1, 0.2, 0.3]})


def test_from_wide_all_null_outcomes():
    responses = ff.from_wide(INDEXED_OUTCOMES.tail(1), INDEXED_OUTCOMES.head(0))
    assert len(responses) == 0


# Each case has the outcomes, the check code and the message fragments.
INVALID_OUTCOME_CASES = {
    "string_id_column": (pd.DataFrame(OUTCOMES), "number", ["'name'", "student_id="]),
    "integer_id_column": (
        INDEXED_OUTCOMES.assign(student=[1, 2, 3]),
        "contract",
        ["'student'", "student_id="],
    ),
    "null_student": (INDEXED_OUTCOMES.set_axis(["a", None, "b"]), "not_nullable", ["outcomes"]),
    "duplicate_item": (
        INDEXED_OUTCOMES.set_axis(["q", "q"], axis=1),
        "contract",
        ["column", "'q'"],
    ),
    "multiindex_columns": (
        pd.concat({"y": INDEXED_OUTCOMES}, axis=1),
        "contract",
        ["column", "level"],
    ),
    "multiindex_rows": (pd.concat({"y": INDEXED_OUTCOMES}), "contract", ["index", "level"]),
    "one_dimensional": ([1, 0], "contract", ["outcomes", "(2,)"]),
}


@pytest.mark.parametrize(
    ("outcomes", "check", "fragments"), INVALID_OUTCOME_CASES.values(), ids=INVALID_OUTCOME_CASES
)
def test_from_wide_invalid_outcomes(outcomes, check, fragments):
    with assert_contract_error(check, *fragments):
        ff.from_wide(outcomes)


def test_from_wide_student_id_with_array():
    with assert_raises(ValueError, "student_id", "array"):
        ff.from_wide([[1, 0]], student_id="name")


def test_from_wide_student_id_missing_column():
    with assert_contract_error("column_in_dataframe", "'student'"):
        ff.from_wide(INDEXED_OUTCOMES, student_id="student")


MISALIGNED_PREDICTION_CASES = {
    "transposed_array": (np.zeros((2, 3)), ["y_pred", "2 students", "3 items"]),
    "missing_students": (
        INDEXED_OUTCOMES.reset_index(drop=True),
        ["2 students", "'bo'", "0, 1, 2"],
    ),
    "missing_item": ({"irt": INDEXED_OUTCOMES[["q1"]]}, ["irt", "1 item", "'q2'"]),
    "duplicate_students": (pd.concat([INDEXED_OUTCOMES] * 2), ["y_pred", "'bo', 'ann', 'cy'"]),
}


@pytest.mark.parametrize(
    ("y_pred", "fragments"), MISALIGNED_PREDICTION_CASES.values(), ids=MISALIGNED_PREDICTION_CASES
)
def test_from_wide_misaligned_predictions(y_pred, fragments):
    with assert_contract_error("contract", *fragments):
        ff.from_wide(INDEXED_OUTCOMES, y_pred=y_pred)


def test_from_wide_model_named_like_result_column():
    with assert_raises(ValueError, "result", "'y'"):
        ff.from_wide(INDEXED_OUTCOMES, y_pred={"y": INDEXED_OUTCOMES})


@requires_real_data
def test_from_wide_ecpe_matches_melt():
    matrix = pd.read_csv(RESPONSES_DIRECTORY.parent / "wide" / "ecpe.csv")
    expected = matrix.melt("student").sort_values("student", kind="stable")
    actual = ff.from_wide(matrix, student_id="student")
    assert actual.to_numpy().tolist() == expected.to_numpy().tolist()


def build_reset_index_frames(index_name):
    """Build outcomes with a student index, and reversed predictions with that index as a column."""
    index = pd.RangeIndex(4, name=index_name)
    outcomes = pd.DataFrame({"q": [1, 0, 1, 0]}, index=index)
    predictions = pd.DataFrame({"q": [0.1, 0.2, 0.3, 0.4]}, index=index)
    return outcomes, predictions[::-1].reset_index()


@pytest.mark.parametrize("index_name", ["name", None], ids=["named_index", "unnamed_index"])
def test_from_wide_predictions_after_reset_index(make_local_frame, index_name):
    outcomes, predictions = build_reset_index_frames(index_name)
    prediction_frame = make_local_frame(pl.from_pandas(predictions))
    responses = ff.from_wide(outcomes, prediction_frame)
    assert list(responses["y_pred"]) == [0.1, 0.2, 0.3, 0.4]


@pytest.mark.parametrize("index_name", ["name", None], ids=["named_index", "unnamed_index"])
def test_from_wide_predictions_with_unrecognized_id_column(index_name):
    outcomes, predictions = build_reset_index_frames(index_name)
    renamed_predictions = predictions.set_axis(["other", "q"], axis=1)
    with assert_contract_error("contract", "'other'", "y_pred", "student_id="):
        ff.from_wide(outcomes, renamed_predictions)
