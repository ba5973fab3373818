"""An error advises only the options that the called function has."""

import inspect
import re

import polars as pl
import pytest

import fig_frames as ff
from tests.fig.diagnostics.fixtures import (
    STUDENT_ID,
    concat_groups,
    sample_runs,
    simulate_test_responses,
)
from tests.utils.assertions import assert_contract_error, assert_raises

RESPONSES = simulate_test_responses(item_count=40)
SEEDS = concat_groups(sample_runs(RESPONSES, 3, 1.0))
PARTIAL_SEEDS = concat_groups(sample_runs(RESPONSES, 3, 0.9))
UNRELATED_FORMS = concat_groups(
    simulate_test_responses(seed, 100, 40).with_columns(STUDENT_ID * 2 + seed) for seed in range(2)
)
FUNCTIONS = [ff.validation, ff.confidence, ff.summary, ff.by_student, ff.by_item, ff.augment]


def find_advised_options(error):
    return set(re.findall(r"(\w+)=", str(error)) + re.findall(r"`(\w+)`", str(error)))


@pytest.mark.parametrize(
    ("function", "frame", "options"),
    [
        *((function, SEEDS, {"folds": "fold"}) for function in FUNCTIONS),
        *((function, SEEDS, {"folds": "student_id"}) for function in FUNCTIONS),
        *((function, SEEDS, {"folds": "fold", "within": "fold"}) for function in FUNCTIONS),
        (ff.validation, PARTIAL_SEEDS, {"folds": "fold", "within": "seed"}),
        (ff.by_student, PARTIAL_SEEDS, {"folds": "fold", "within": "seed"}),
        (ff.by_student, PARTIAL_SEEDS, {"train": PARTIAL_SEEDS.clone(), "by": "seed"}),
        (ff.by_item, UNRELATED_FORMS, {"folds": "student_id", "by": "seed"}),
        (ff.calibration, SEEDS, {}),
        (ff.compare_groups, SEEDS.with_columns(group=STUDENT_ID % 2), {"group": "group"}),
        (ff.check, SEEDS, {}),
        (ff.scorer, SEEDS, {}),
        (ff.scorer, PARTIAL_SEEDS, {"within": "seed"}),
        (ff.scorer, RESPONSES.with_columns(pl.col("y").shift()), {}),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_error_advises_only_own_parameters(function, frame, options):
    with pytest.raises(ff.ContractError) as error_info:
        function(frame, **options)
    assert find_advised_options(error_info.value) <= set(inspect.signature(function).parameters)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (ff.validation, {"replicate"}),
        (ff.by_student, {"by", "within"}),
        (ff.by_item, {"by", "within"}),
        (ff.augment, {"within"}),
    ],
)
def test_error_advice_resolves_stacked_seeds(function, expected):
    with assert_contract_error("overlapping_folds", *(f"{name}=" for name in expected)):
        function(SEEDS, folds="fold")
    assert function(SEEDS, folds="fold", **dict.fromkeys(expected, "seed")) is not None


def test_array_validation_duplicated_train_advice():
    eval_columns = RESPONSES.select("y_pred", "y", "item_id", "student_id")
    train = pl.concat([simulate_test_responses(1, 400, 40)] * 2)
    with assert_contract_error("repeated_responses", "item_id_train") as error_info:
        ff.fractional_information_gain_validation(*eval_columns, train["y"], train["item_id"])
    assert not find_advised_options(error_info.value) & {"replicate", "by", "within"}


@pytest.mark.parametrize("name", ["Baseline", "baseline "])
@pytest.mark.parametrize("against", ["baseline", ["y_pred", "baseline"]])
def test_compare_against_ambiguous_baseline(name, against):
    frame = RESPONSES.with_columns(pl.lit(0.5).alias(name))
    with assert_raises(ValueError, "against", repr(name), "None"):
        ff.compare(frame, folds="student_id", against=against)


@pytest.mark.parametrize("name", ["Baseline", "baseline"])
def test_compare_against_exact_column_or_none(name):
    frame = RESPONSES.with_columns(pl.col("y_pred").alias(name))
    table = ff.compare(frame, folds="student_id", against=[name, None])
    expected = ff.compare(RESPONSES, folds="student_id")["diff"][0]
    assert table["diff"].to_list() == pytest.approx([0, expected])
