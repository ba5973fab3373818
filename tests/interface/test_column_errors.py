"""One error reports all missing columns, and one reports all invalid columns."""

import pickle
import re

import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.fig.fixtures import EVAL, TRAIN
from tests.items.fixtures import RESULTS
from tests.utils.assertions import assert_contract_error, assert_frames_equal, assert_raises
from tests.utils.frames import to_polars, to_rows
from tests.utils.paths import RESPONSES_DIRECTORY, requires_real_data

SUGGESTION_PATTERN = re.compile(r"(\w+)=('[^']*'|\[.*?\])")
SEQUENCES = {"uid": [1], "questions": ["7,8"], "responses": ["1,0"], "p": ["0.5,0.5"]}


def get_suggestions(error):
    """Return the source text of each value that the message suggests, by keyword."""
    return dict(SUGGESTION_PATTERN.findall(str(error)))


def get_failed_checks(error):
    return {(row["column"], row["check"]) for row in to_rows(error.failure_cases)}


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        pytest.param(
            "order_id,assignment_id,user_id,assistment_id,problem_id,original,correct,sequence_id,"
            "student_class_id,problem_type,skill_id,ms_first_response",
            {"student_id": "user_id", "item_id": "problem_id", "y": "correct"},
            id="assistments_2009",
        ),
        pytest.param(
            "user_id,log_id,sequence_id,correct",
            {"student_id": "user_id", "y": "correct"},
            id="assistments_2015",
        ),
        pytest.param(
            "studentId,skill,problemId,problemType,startTime,correct,AveCorrect",
            {"student_id": "studentId", "item_id": "problemId", "y": "correct"},
            id="assistments_2017",
        ),
        pytest.param(
            "timestamp,solving_id,question_id,user_answer,elapsed_time",
            {"item_id": "question_id"},
            id="ednet",
        ),
        pytest.param(
            "row_id,timestamp,user_id,content_id,content_type_id,user_answer,answered_correctly",
            {"student_id": "user_id", "item_id": "content_id", "y": "answered_correctly"},
            id="riiid",
        ),
        pytest.param(
            "Row,Anon Student Id,Problem Hierarchy,Problem Name,Step Name,Correct First Attempt",
            {
                "student_id": "Anon Student Id",
                "item_id": ["Problem Name", "Step Name"],
                "y": "Correct First Attempt",
            },
            id="datashop",
        ),
    ],
)
def test_check_suggests_usual_names(header, expected):
    frame = pl.DataFrame(dict.fromkeys(header.split(","), (1,)))

    with assert_contract_error("column_in_dataframe", "eval") as error_info:
        ff.check(frame)

    assert get_suggestions(error_info.value) == {key: repr(name) for key, name in expected.items()}


def test_check_pykt_header_suggests_from_sequences():
    with assert_contract_error("column_in_dataframe", "from_sequences") as error_info:
        ff.check(to_polars(SEQUENCES))

    assert get_suggestions(error_info.value) == {}


def test_check_misspelled_name_suggests_similar_name():
    frame = to_polars(EVAL).rename({"item_id": "problem_id"}).with_columns(skill_id=1)

    with assert_contract_error("column_in_dataframe", "item_id='skill_id'"):
        ff.check(frame, item_id="skil_id")


@requires_real_data
@pytest.mark.parametrize("read_csv", [pd.read_csv, pl.read_csv, pl.scan_csv])
def test_summary_raw_forget_se(read_csv):
    frame = read_csv(RESPONSES_DIRECTORY / "forget_se.csv")

    with assert_contract_error("column_in_dataframe", "'y_pred'") as error_info:
        frame.fig.summary(folds="student_id")

    expected = {"student_id": "'user_id'", "item_id": "'qid'", "y": "'correct'"}
    assert get_suggestions(error_info.value) == expected


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        pytest.param(ff.check, ["student_id", "item_id", "y", "y_pred"], id="check"),
        pytest.param(ff.baseline, ["item_id", "y"], id="baseline"),
        pytest.param(ff.item_report, ["id", "item", "label", "prob"], id="item_report"),
        pytest.param(ff.from_sequences, ["uid", "questions", "responses"], id="from_sequences"),
        pytest.param(
            lambda frame: ff.summary(frame, within="seed", folds="fold"),
            ["student_id", "item_id", "y", "y_pred", "seed", "fold"],
            id="split_options",
        ),
        pytest.param(
            lambda frame: ff.item_report(frame, by="prompt", cluster="author"),
            ["id", "item", "label", "prob", "prompt", "author"],
            id="item_report_keys",
        ),
        pytest.param(
            lambda truth: ff.prevalence(to_polars(RESULTS), truth=truth),
            ["id", "label"],
            id="truth",
        ),
    ],
)
def test_missing_columns_all_reported(make_frame, call, expected):
    with assert_contract_error("column_in_dataframe", *map(repr, expected)) as error_info:
        call(make_frame({"first": [1], "second": [2]}))

    assert list(error_info.value.failure_cases["failure_case"]) == expected


@pytest.mark.engine
@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        pytest.param(
            {"y": [1, 7, 0, 1], "y_pred": [0.5, 0.5, 80.0, 0.5]},
            {("y", "binary_outcome"), ("y_pred", "probability")},
            id="values",
        ),
        pytest.param(
            {"item_id": [7, None, 7, 8], "y": [1, 7, None, 1]},
            {("item_id", "not_nullable"), ("y", "binary_outcome"), ("y", "not_nullable")},
            id="values_and_nulls",
        ),
        pytest.param(
            {"item_id": [True] * 4, "y": [1, 7, 0, 1], "y_pred": [[0.5]] * 4},
            {("item_id", "dtype"), ("y", "binary_outcome"), ("y_pred", "dtype")},
            id="dtypes_and_values",
        ),
    ],
)
def test_check_invalid_columns_all_reported(make_frame, columns, expected):
    with assert_raises(ff.ContractError, *map(repr, columns)) as error_info:
        ff.check(make_frame(EVAL | columns))

    assert get_failed_checks(error_info.value) == expected


INVALID_COLUMN_CASES = {
    "summary": (
        lambda frame: ff.summary(frame, to_polars(TRAIN)),
        EVAL,
        {"y": [7] * 4, "y_pred": [80.0] * 4},
    ),
    "item_report": (ff.item_report, RESULTS, {"prob": [7.0] * 6, "call_ok": [2] * 6}),
    "summary_folds": (
        lambda frame: ff.summary(frame, folds="student_id"),
        EVAL,
        {"y": [7] * 4, "y_pred": [80.0] * 4},
    ),
    "item_report_dtype": (ff.item_report, RESULTS, {"item": [True] * 6, "prob": [7.0] * 6}),
    "truth": (
        lambda truth: ff.prevalence(to_polars(RESULTS), truth=truth),
        {"id": ["d1", "d2"], "item": ["q"] * 2, "label": ["yes"] * 2},
        {"coder": [0.5, 1.5], "sample_prob": ["high", "low"]},
    ),
    "from_wide": (ff.from_wide, {"q1": [1, 0]}, {"q2": ["a", "b"], "q3": [[1], [0]]}),
    "from_sequences_values": (
        lambda frame: ff.from_sequences(frame, y_pred="p"),
        SEQUENCES,
        {"responses": ["a,b"], "p": ["c,d"]},
    ),
    "from_sequences_lengths": (
        lambda frame: ff.from_sequences(frame, y_pred="p"),
        SEQUENCES,
        {"questions": ["7,8,9"], "p": ["0.5"]},
    ),
}


@pytest.mark.parametrize("name", INVALID_COLUMN_CASES)
def test_invalid_columns_all_reported(make_frame, name):
    call, valid_columns, invalid_columns = INVALID_COLUMN_CASES[name]

    with assert_raises(ff.ContractError, *map(repr, invalid_columns)) as error_info:
        call(make_frame(valid_columns | invalid_columns))

    assert set(error_info.value.failure_cases["column"]) == set(invalid_columns)


def test_check_missing_drop_reports_no_nulls(make_frame):
    frame = make_frame(EVAL | {"item_id": [7, None, 7, 8], "y": [1, 0, 7, 1]})

    with assert_contract_error("binary_outcome", "'y'"):
        ff.check(frame, missing="drop")


def test_check_many_invalid_columns_limits_message():
    predictions = {f"model_{index}": [80.0] * 4 for index in range(50)}

    with assert_contract_error("probability", "'model_0'") as error_info:
        ff.check(to_polars(EVAL | predictions), y_pred=list(predictions))

    assert len(str(error_info.value).splitlines()) < 15
    assert set(error_info.value.failure_cases["column"]) == set(predictions)


def test_combined_error_pickle():
    with assert_raises(ff.ContractError, "'y'", "'y_pred'") as error_info:
        ff.check(to_polars(EVAL | {"y": [7] * 4, "y_pred": [80.0] * 4}))

    restored = pickle.loads(pickle.dumps(error_info.value))

    assert_frames_equal(restored.failure_cases, error_info.value.failure_cases)
