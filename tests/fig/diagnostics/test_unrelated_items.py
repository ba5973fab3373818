"""The check ``unrelated_items``: groups of train that use the same IDs for different items."""

import polars as pl
import pytest

import fig_frames as ff
from tests.fig.diagnostics.fixtures import (
    STUDENT_ID,
    assert_scored_separately,
    concat_groups,
    simulate_test_responses,
)
from tests.utils.assertions import assert_contract_error

CHECK = "unrelated_items"
DATASETS = [simulate_test_responses(seed, student_count=50, item_count=60) for seed in range(3)]
EVALS = [responses.filter(STUDENT_ID < 10) for responses in DATASETS]
TRAINS = [responses.filter(STUDENT_ID >= 10) for responses in DATASETS]
EVAL = concat_groups(EVALS, "source")
TRAIN = concat_groups(TRAINS, "source")


def test_summary_rejects_colliding_item_ids(make_frame):
    with assert_contract_error(CHECK, "60", "dataset='source'", CHECK):
        ff.summary(make_frame(EVAL), make_frame(TRAIN), by="source")


@pytest.mark.parametrize("keyword", ["dataset", "within"])
def test_summary_accepts_declared_datasets(keyword):
    actual = ff.summary(EVAL, TRAIN, by="source", **{keyword: "source"})
    assert_scored_separately(actual, EVALS, TRAINS)


def test_summary_ignore_checks_shares_base_rates():
    actual = ff.summary(EVAL, TRAIN, by="source", ignore_checks=CHECK)
    assert_scored_separately(actual, EVALS, [TRAIN] * len(EVALS))


@pytest.mark.filterwarnings("ignore::fig_frames.UnseenItemsWarning")
@pytest.mark.parametrize(
    "train",
    [TRAIN.filter(pl.col("item_id") < 9), TRAIN.filter(STUDENT_ID < 14)],
    ids=["9_items", "4_responses"],
)
def test_summary_accepts_too_few_shared_items(train):
    assert_scored_separately(ff.summary(EVAL, train, by="source"), EVALS, [train] * len(EVALS))


@pytest.mark.parametrize("group_count", [2, 8])
@pytest.mark.parametrize("item_count", [10, 40])
@pytest.mark.parametrize("seed", range(5))
def test_by_item_accepts_ability_groups(seed, item_count, group_count):
    responses = simulate_test_responses(seed, 80, item_count)
    ability_rank = pl.col("y_pred").mean().over(STUDENT_ID).rank("dense") - 1
    responses = responses.with_columns(group=ability_rank * group_count // 80)

    actual = ff.by_item(responses, folds="student_id", by="group")

    assert len(actual) == group_count * item_count
