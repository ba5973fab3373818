"""Null values under ``missing="raise"`` and ``missing="drop"``."""

import math

import pandas as pd
import pytest

from tests.fig.fixtures import EVAL, FIG_V, TRAIN
from tests.utils.assertions import assert_contract_error, to_approx
from tests.utils.frames import to_polars

SECOND_ROW_DROPPED_FIG_V = 0.368111


def append_null_rows(columns, row_count):
    return {name: values + [None] * row_count for name, values in columns.items()}


@pytest.mark.parametrize(
    ("column", "values", "row_count_label"),
    [
        pytest.param("student_id", [1.0, 1.0, math.nan, math.nan], "2 rows", id="nan_ids"),
        pytest.param("student_id", ["a", "a", "", " "], "2 rows", id="whitespace_ids"),
        pytest.param("y_pred", [0.8, None, 0.6, 0.4], "1 row", id="null_prediction"),
        pytest.param("y_pred", [0.8, math.nan, 0.6, 0.4], "1 row", id="nan_prediction"),
        pytest.param("y_pred", ["0.8", "NA", "0.6", "0.4"], "1 row", id="na_string_prediction"),
        pytest.param("y_pred", [None] * 4, "4 rows", id="all_predictions_null"),
    ],
)
def test_validation_null_values(score_example, column, values, row_count_label):
    with assert_contract_error("not_nullable", repr(column), row_count_label, 'missing="drop"'):
        score_example({column: values})


@pytest.mark.parametrize(
    "overrides",
    [
        pytest.param({"y_pred": [0.8, None, 0.6, 0.4]}, id="null_prediction"),
        pytest.param({"y_pred": [0.8, math.nan, 0.6, 0.4]}, id="nan_prediction"),
        pytest.param({"y": [1, None, 1, 0]}, id="null_outcome"),
        pytest.param({"item_id": [7, None, 7, 8]}, id="null_item"),
        pytest.param({"student_id": ["a", None, "b", "b"]}, id="null_student"),
        pytest.param({"student_id": ["a", " ", "b", "b"]}, id="whitespace_student"),
        pytest.param(
            {"student_id": ["a", "dropped", "b", "b"], "y": [1, None, 1, 0]},
            id="only_row_of_student",
        ),
    ],
)
def test_validation_drop_incomplete_rows(score_example, overrides):
    train = {"item_id": [*TRAIN["item_id"], None, 8, 9], "y": [*TRAIN["y"], 1, None, None]}

    result = score_example(overrides, train, missing="drop")

    assert result.fig_v == to_approx(SECOND_ROW_DROPPED_FIG_V, 1e-6)
    assert result.fig_v_pooled == to_approx(0.285553, 1e-6)
    assert result.n == 3
    assert result.n_dropped == 1
    assert result.n_students == 2


def test_validation_drop_rejects_invalid_value(score_example):
    with assert_contract_error("probability", "1.3"):
        score_example({"y_pred": [0.8, 1.3, None, 0.4]}, missing="drop")


def test_validation_drop_all_rows(score_example):
    with assert_contract_error("not_nullable", "'y_pred'", "complete"):
        score_example({"y_pred": [math.nan] * 4}, missing="drop")


@pytest.fixture(params=["Float64", "float64[pyarrow]", object])
def pandas_na_frame(request):
    y_pred = pd.Series([0.8, pd.NA, 0.6, 0.4], dtype=request.param)
    return pd.DataFrame(EVAL | {"y_pred": y_pred})


def test_validation_pandas_na(pandas_na_frame):
    with assert_contract_error("not_nullable", "'y_pred'"):
        pandas_na_frame.fig.validation(to_polars(TRAIN))


def test_validation_drop_pandas_na(pandas_na_frame):
    result = pandas_na_frame.fig.validation(to_polars(TRAIN), missing="drop")
    assert result.fig_v == to_approx(SECOND_ROW_DROPPED_FIG_V, 1e-6)


@pytest.mark.parametrize("missing", ["raise", "drop"])
def test_validation_ignores_all_null_rows(score_example, missing):
    eval_columns = append_null_rows(EVAL, 2) | {"student_id": [*EVAL["student_id"], "", None]}
    train_columns = append_null_rows(TRAIN, 2)

    result = score_example(
        eval_columns, train_columns, missing=missing, calibration=True, calib_warn_threshold=1
    )

    assert result.fig_v == to_approx(FIG_V, 1e-6)
    assert result.n == 4
    assert result.n_dropped == 0
    assert sum(result.calibration["bin_counts"]) == 4


def test_validation_row_with_only_student_id(score_example):
    eval_columns = append_null_rows(EVAL, 1) | {"student_id": [*EVAL["student_id"], "c"]}
    with assert_contract_error("not_nullable", "eval", "1 row"):
        score_example(eval_columns)
