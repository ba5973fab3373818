"""Tests of the padding, masks, repeated steps, options and errors of ``from_sequences``."""

import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.reshape.fixtures import SINGLE_SEQUENCE, join_values
from tests.utils.assertions import assert_columns, assert_contract_error, assert_raises, to_approx
from tests.utils.frames import to_dict


@pytest.mark.parametrize(
    "format_sequence", [list, join_values, str], ids=["list", "comma_separated", "list_repr"]
)
def test_from_sequences_drops_padded_and_masked_steps(make_local_frame, format_sequence):
    sequence_columns = {
        "questions": [[7, 8, -1], [8, 8, 9, 7], []],
        "responses": [[1, 0, -1], [0, 0, 1, 1], []],
        "p": [[0.8, 0.3, -1], [0.1, 0.2, 0.3, 0.4], []],
        "selectmasks": [[1, 1, -1], [1, 1, -1, 1], []],
        "is_repeat": [[0, 0, -1], [0, 1, 0, 0], []],
    }
    data = {"uid": ["b", "a", "c"]}
    for name, sequences in sequence_columns.items():
        data[name] = [format_sequence(sequence) for sequence in sequences]

    actual = ff.from_sequences(make_local_frame(data), y_pred="p")

    expected = {
        "student_id": ["a", "a", "b", "b"],
        "item_id": [8, 7, 7, 8],
        "y": [0, 1, 1, 0],
        "y_pred": [0.1, 0.4, 0.8, 0.3],
        "position": [0, 3, 0, 1],
        "step": [0, 2, 0, 1],
    }
    assert to_dict(actual) == to_approx(expected)


def test_from_sequences_several_models_and_keep(make_frame):
    data = {
        "uid": [2, 1],
        "questions": ["7,8,-1", "9,7"],
        "responses": ["1,0,-1", "0,1"],
        "dkt": ["-1,0.3,-1", "nan,0.6"],
        "akt": ["0.1,0.2,-1", "0.3,0.4"],
    }
    extra_columns = {
        "fold": [3, 4],
        "school": ["Hill, East", "Dale"],
        "concepts": ["1_2,3,-1", "3,4"],
        "seconds": ["1.5,2,-1", "3,4"],
        "chapter": ["1.1,1.10,-1", "2.1,2.2"],
        "hints": [[0, 1, -1], [2, 3]],
    }
    frame = make_frame(data | extra_columns)

    actual = ff.from_sequences(frame, y_pred=["dkt", "akt"], keep=list(extra_columns))

    expected = {
        "student_id": [1, 1, 2, 2],
        "item_id": [9, 7, 7, 8],
        "y": [0, 1, 1, 0],
        "dkt": [None, 0.6, None, 0.3],
        "akt": [0.3, 0.4, 0.1, 0.2],
        "position": [0, 1, 0, 1],
        "step": [0, 1, 0, 1],
        "fold": [4, 4, 3, 3],
        "school": ["Dale", "Dale", "Hill, East", "Hill, East"],
        "concepts": ["3", "4", "1_2", "3"],
        "seconds": [3, 4, 1.5, 2],
        "chapter": ["2.1", "2.2", "1.1", "1.10"],
        "hints": [2, 3, 0, 1],
    }
    assert list(actual.columns) == list(expected)
    assert to_dict(actual) == expected


def test_from_sequences_categorical_columns_with_null_row(make_local_frame):
    data = {
        "uid": ["b", None, "a"],
        "questions": ["7", None, "8,9"],
        "responses": ["1", None, "0,1"],
    }
    frame = make_local_frame(pl.DataFrame(data).cast(pl.Categorical))
    actual = ff.from_sequences(frame)
    assert_columns(actual, {"student_id": ["a", "a", "b"], "item_id": [8, 9, 7]})


# Each layout splits the same history into rows of (questions, is_repeat, p, selectmasks).
HISTORY_LAYOUTS = {
    "single_row": [("1,2,2,3", "0,0,1,0", "nan,0.2,0.9,0.4", "1,1,1,1")],
    "chunks": [("1,2,-1", "0,0,-1", "nan,0.2,-1", "1,1,-1"), ("2,3", "1,0", "0.9,0.4", "1,1")],
    "sliding_windows": [
        ("1,2", "0,0", "nan,0.2", "1,1"),
        ("2,2", "0,1", "nan,0.9", "-1,1"),
        ("2,3", "1,0", "nan,0.4", "-1,1"),
    ],
}
EXPECTED_BY_REPEATS = {
    "first": {"item_id": [1, 2, 3], "y_pred": [None, 0.2, 0.4], "step": [0, 1, 2]},
    "mean": {"item_id": [1, 2, 3], "y_pred": [None, 0.55, 0.4], "step": [0, 1, 2]},
    "keep": {"item_id": [1, 2, 2, 3], "y_pred": [None, 0.2, 0.9, 0.4], "step": [0, 1, 1, 2]},
}


@pytest.mark.parametrize("repeats", EXPECTED_BY_REPEATS)
@pytest.mark.parametrize("rows", HISTORY_LAYOUTS.values(), ids=HISTORY_LAYOUTS)
def test_from_sequences_repeats_invariant_to_layout(rows, repeats):
    history = pd.DataFrame(rows, columns=["questions", "is_repeat", "p", "selectmasks"])
    history["responses"] = history["questions"].str.replace("[23]", "0", regex=True)
    two_students = pd.concat([history.assign(uid="b"), history.assign(uid="a")])
    interleaved_rows = two_students.sort_index(kind="stable")

    actual = ff.from_sequences(interleaved_rows, y_pred="p", repeats=repeats)

    expected = {name: values * 2 for name, values in EXPECTED_BY_REPEATS[repeats].items()}
    assert_columns(actual, expected)


def test_from_sequences_repeats_mean_skips_nulls_within_student():
    data = {
        "uid": [1, 2],
        "questions": "7,7,7",
        "responses": "1,1,1",
        "p": "-1,0.8,0.6",
        "is_repeat": ["0,1,1", "1,1,0"],
    }
    actual = ff.from_sequences(pd.DataFrame(data), y_pred="p", repeats="mean")
    assert_columns(actual, {"y_pred": [0.7, 0.8, 0.6]})


def test_from_sequences_default_ignores_repeated_predictions():
    data = {
        "uid": [1, 2],
        "questions": "7,7,8",
        "responses": "1,1,0",
        "is_repeat": "0,1,0",
        "p": ["-1,0.99,0.6", "0.5,0.99,0.6"],
        "selectmasks": ["1,1,1", "-1,1,1"],
    }
    actual = ff.from_sequences(pd.DataFrame(data), y_pred="p")
    assert_columns(actual, {"y_pred": [None, 0.6] * 2})


# Each case has the columns to override, the check code and the message fragments.
INVALID_SEQUENCE_CASES = {
    "extra_question": (
        {"questions": ["7,8,9"]},
        "equal_length",
        ["'questions'", "'responses'", "3", "2"],
    ),
    "null_questions": ({"questions": [None]}, "equal_length", ["'questions'", "0", "2"]),
    "extra_is_repeat": (
        {"questions": ["7,8,"], "responses": ["1,0,"], "is_repeat": ["0,0,0"]},
        "equal_length",
        ["'is_repeat'", "3", "2"],
    ),
    "non_numeric_response": ({"responses": ["1,x"]}, "number", ["'responses'", "'x'"]),
    "infinite_response": ({"responses": ["1,inf"]}, "number", ["'responses'", "inf"]),
    "repeat_changes_outcome": ({"is_repeat": ["0,1"]}, "is_repeat", ["outcome", "student", "1"]),
    "null_student": ({"uid": [None]}, "not_nullable", ["'uid'"]),
}


@pytest.mark.parametrize(
    ("overrides", "check", "fragments"), INVALID_SEQUENCE_CASES.values(), ids=INVALID_SEQUENCE_CASES
)
def test_from_sequences_invalid_sequence(make_local_frame, overrides, check, fragments):
    frame = make_local_frame(SINGLE_SEQUENCE | overrides)
    with assert_contract_error(check, *fragments):
        ff.from_sequences(frame)


@pytest.fixture
def frame_with_extra_columns():
    return pd.DataFrame(
        {
            "uid": 1,
            "questions": "7,8",
            "responses": "1,0",
            "step": 0,
            "truncated": ["1,2", "1,2", "1"],
        }
    )


@pytest.mark.parametrize(
    ("options", "fragments"),
    [
        pytest.param({"repeats": "last"}, ["repeats", "'first'", "'last'"], id="unknown_repeats"),
        pytest.param({"keep": "step"}, ["result", "'step'"], id="keep_result_column"),
    ],
)
def test_from_sequences_invalid_option(frame_with_extra_columns, options, fragments):
    with assert_raises(ValueError, *fragments):
        ff.from_sequences(frame_with_extra_columns, **options)


def test_from_sequences_keep_length_mismatch(frame_with_extra_columns):
    with assert_contract_error("equal_length", "'truncated'", "'responses'", "1", "2"):
        ff.from_sequences(frame_with_extra_columns, keep="truncated")


def test_from_sequences_missing_questions_suggests_concepts(make_local_frame):
    data = {"fold": [0], "uid": [1], "concepts": ["7"], "responses": ["1"], "selectmasks": ["1"]}
    with assert_contract_error("column_in_dataframe", "item_id='concepts'"):
        ff.from_sequences(make_local_frame(data))
