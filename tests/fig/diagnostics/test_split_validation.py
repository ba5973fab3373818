"""Errors for ``within``, ``folds`` and ``past`` options that yield no base rates."""

import polars as pl
import pytest

import fig_frames as ff
from fig_frames._fig.diagnostics import split_validation
from tests.fig.baseline.fixtures import (
    DAY,
    DAY_AS_DATE,
    GROUP,
    IGNORED_WARNINGS,
    generate_responses,
)
from tests.utils.assertions import assert_contract_error

pytestmark = pytest.mark.filterwarnings(*IGNORED_WARNINGS)

EVAL = generate_responses(0)
TRAIN = generate_responses(1)


@pytest.mark.parametrize(
    ("options", "check", "fragments"),
    [
        pytest.param(
            {"past": "day", "folds": "fold"}, "contract", ["past", "folds"], id="past_with_folds"
        ),
        pytest.param(
            {"past": "day", "within": "day"}, "contract", ["within", "past"], id="within_is_past"
        ),
        pytest.param({"past": "when"}, "column_in_dataframe", ["'when'"], id="missing_column"),
    ],
)
def test_validation_invalid_split_options(make_local_frame, options, check, fragments):
    with assert_contract_error(check, *fragments):
        ff.validation(make_local_frame(EVAL), **options)


@pytest.mark.parametrize(
    ("day", "check"),
    [
        pytest.param(1, "earlier_rows", id="constant"),
        pytest.param(DAY.replace(2, None), "not_nullable", id="null"),
        pytest.param(pl.lit("Monday"), "axis", id="non_numeric_string"),
    ],
)
def test_validation_invalid_past_column(make_local_frame, day, check):
    frame = make_local_frame(EVAL.with_columns(day=day))
    with assert_contract_error(check, "'day'"):
        ff.validation(frame, past="day")


def test_validation_single_fold_per_group(make_local_frame):
    frame = make_local_frame(EVAL.with_columns(fold=GROUP))
    with assert_contract_error("several_folds", "'fold'", "0, 1, 2", "group"):
        ff.validation(frame, folds="fold", within="group")


def test_validation_group_not_in_train(make_frame):
    with assert_contract_error("groups_in_train", "1 group", "'group'", "eval", "2"):
        ff.validation(make_frame(EVAL), TRAIN.filter(GROUP < 2), within="group")


@pytest.mark.parametrize(
    ("column", "values", "options"),
    [
        pytest.param("day", DAY_AS_DATE, {"past": "day"}, id="date_past"),
        pytest.param("group", GROUP.cast(pl.String), {"within": "group"}, id="string_group"),
        pytest.param(
            "item_id", pl.col("item_id").cast(pl.String), {"within": "group"}, id="string_item"
        ),
    ],
)
def test_validation_split_dtype_differs_from_train(make_frame, column, values, options):
    eval_frame = make_frame(EVAL.with_columns(values.alias(column)))
    with assert_contract_error("same_id_type", repr(column), "eval", "train"):
        ff.validation(eval_frame, TRAIN, **options)


def test_validation_within_ambiguous_item_ids_across_frames():
    eval_frame = EVAL.with_columns(item_id=pl.format("q{} ", "item_id"))
    train = TRAIN.with_columns(item_id=pl.format("q{}", "item_id"))
    with assert_contract_error("distinct_ids", "'item_id'", "'q1'", "'q1 '"):
        ff.validation(eval_frame, train, within="group")


@pytest.mark.parametrize(
    ("parameter", "value"), [("within", "group"), ("past", "day"), ("shrink_to", "mean")]
)
def test_validation_split_option_with_fitted_baseline(parameter, value):
    baseline = ff.baseline(TRAIN)
    with assert_contract_error("contract", parameter, "Baseline"):
        ff.validation(EVAL, baseline, **{parameter: value})


def generate_distinct_times():
    """Generate responses with one more distinct day than ``past`` accepts."""
    return generate_responses(0, row_count=split_validation.MAX_DISTINCT_TIMES + 1).with_columns(
        day="row_index"
    )


def test_validation_past_above_distinct_time_limit():
    with assert_contract_error("few_times", "10,001", "dt.truncate('1d')"):
        ff.validation(generate_distinct_times(), past="day")


def test_validation_past_at_distinct_time_limit():
    result = ff.validation(generate_distinct_times()[1:], past="day")
    assert result.n_dropped == 1
