"""Invalid values and options, and the cause that each error names."""

import math
import re
from datetime import date

import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.fig.fixtures import EVAL, TRAIN
from tests.utils.assertions import assert_contract_error, assert_mentions, assert_raises
from tests.utils.frames import to_polars

MIXED_IDS = [7, 8, "7", "8"]


def test_validation_id_dtype_differs_from_train(score_example):
    with assert_contract_error("same_id_type", "'item_id'", "train", "Int64") as error_info:
        score_example({"item_id": ["7", "8", "7", "8"]})
    assert "cast" in str(error_info.value).lower()


@pytest.mark.parametrize(
    ("column", "values", "fragments"),
    [
        pytest.param("student_id", [1.0, 1.0, 1.5, 2.0], ["1 row", "1.5"], id="fraction"),
        pytest.param("student_id", [1.0, 1.0, 2.0**53, 2.0], ["digits"], id="inexact_float64"),
        pytest.param(
            "item_id",
            pl.Series([7, 8, 7, 2**24], dtype=pl.Float32),
            ["digits"],
            id="inexact_float32",
        ),
        pytest.param("item_id", [7.0, 8.0, 7.5, math.inf], ["2 rows"], id="fraction_and_infinity"),
    ],
)
def test_validation_invalid_float_ids(score_example, column, values, fragments):
    with assert_contract_error("identifier", repr(column), *fragments):
        score_example({column: values})


@pytest.mark.parametrize(
    ("student_ids", "dtype_name"),
    [([True, True, False, False], "Boolean"), ([date(2020, 1, 1)] * 4, "Date")],
    ids=["boolean", "date"],
)
def test_validation_invalid_id_dtype(score_example, student_ids, dtype_name):
    with assert_contract_error("dtype", "'student_id'", dtype_name):
        score_example({"student_id": student_ids})


@pytest.mark.parametrize(
    "eval_frame",
    [
        pd.DataFrame(EVAL | {"item_id": MIXED_IDS}),
        pl.DataFrame(EVAL | {"item_id": pl.Series(MIXED_IDS, dtype=pl.Object)}),
    ],
    ids=["pandas", "polars"],
)
def test_validation_mixed_id_types(eval_frame):
    with assert_contract_error("dtype", "'item_id'", "mix", "int", "str"):
        eval_frame.fig.validation(to_polars(TRAIN))


@pytest.mark.parametrize(
    ("y_pred", "fragments"),
    [
        pytest.param(
            ["0,8", "0,3", "0,6", "0,4"], ["4 rows", "'0,8'", "decimal_comma"], id="decimal_commas"
        ),
        pytest.param([80, 30, 60, 40], ["percent"], id="percentages"),
        pytest.param(["80%", "30%", "60%", "40%"], ["percent"], id="percent_strings"),
        pytest.param([0.8, 1.3, 0.6, 0.4], ["eval", "[0, 1]", "1 row", "1.3"], id="above_one"),
        pytest.param([1.4, -0.8, 0.4, -0.4], ["3 rows", "logit"], id="logits"),
        pytest.param([0.8, -1, 0.6, -1], ["padding"], id="padding"),
        pytest.param([0.8, 1 + 1e-9, 0.6, 0.4], ["rounding"], id="rounding_error"),
        pytest.param([0.8, math.inf, 0.6, 0.4], ["overflow"], id="infinity"),
        pytest.param(["0.8", "y_pred", "0.6", "0.4"], ["header"], id="repeated_header"),
    ],
)
def test_validation_invalid_predictions(score_example, y_pred, fragments):
    with assert_contract_error("probability", "'y_pred'", *fragments):
        score_example({"y_pred": y_pred})


@pytest.mark.parametrize(
    ("y", "fragments"),
    [
        pytest.param([1, 0.5, 1, 0], ["0.5", "partial credit"], id="partial_credit"),
        pytest.param([1, -1, 1, 0], ["-1", "padding"], id="padding"),
        pytest.param([2, 1, 2, 1], ["recode"], id="one_based_codes"),
        pytest.param(["yes", "no", "yes", "no"], ["'yes'", "map"], id="string_labels"),
        pytest.param(["1,0,1"] * 4, ["from_sequences"], id="sequences"),
    ],
)
def test_validation_invalid_outcomes(score_example, y, fragments):
    with assert_contract_error("binary_outcome", "'y'") as error_info:
        score_example({"y": y})
    assert_mentions(str(error_info.value).lower(), *fragments)


def test_validation_invalid_train_outcome(score_example):
    with assert_contract_error("binary_outcome", "'y'", "train", "1 row"):
        score_example(train_overrides={"y": [1] * 7 + [3]})


@pytest.mark.parametrize("role", ["eval", "train"])
def test_validation_empty_frame(make_frame, role):
    frames = {"eval": to_polars(EVAL), "train": to_polars(TRAIN)}
    frames[role] = frames[role].clear()
    # An empty frame has no failure cases, and therefore no check code.
    with assert_raises(ff.ContractError, role, "empty"):
        ff.validation(make_frame(frames["eval"]), make_frame(frames["train"]))


def test_validation_unsupported_train_type():
    with assert_raises(TypeError, "train", "dict"):
        ff.validation(to_polars(EVAL), TRAIN)


def test_validation_unknown_keyword():
    with assert_raises(TypeError, "keyword", "'alfa'"):
        ff.validation(to_polars(EVAL), to_polars(TRAIN), alfa=1)


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("alpha", -2),
        ("alpha", math.nan),
        ("beta", math.inf),
        ("beta", "2"),
        ("eps", 0.6),
        ("eps", 1e-17),
        ("calib_n_bins", 0),
        ("calib_n_bins", 10_001),
        ("calib_n_bins", 2.5),
        ("use_shrinkage", "no"),
        ("missing", "ignore"),
        ("y", None),
        ("y_pred", ["y_pred"]),
        ("item_id", []),
    ],
    ids=str,
)
def test_validation_invalid_option(make_local_frame, parameter, value):
    eval_frame = make_local_frame(EVAL)
    train = make_local_frame(TRAIN)
    with assert_raises(ValueError, parameter) as error_info:
        eval_frame.fig.validation(train, **{parameter: value})
    # A short name, such as y, must not match inside another word.
    assert parameter in re.findall(r"\w+", str(error_info.value))
    assert not isinstance(error_info.value, ff.ContractError)
