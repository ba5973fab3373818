"""The two rules for a column whose groups contain exactly the same responses."""

import polars as pl
import pytest

import fig_frames as ff
from tests.fig.diagnostics.fixtures import (
    STUDENT_ID,
    assert_scored_separately,
    assign_student_folds,
    concat_groups,
    simulate_test_responses,
)
from tests.utils.assertions import assert_contract_error, assert_frames_equal

RESPONSES = simulate_test_responses().with_columns(
    day=(STUDENT_ID + pl.col("item_id")) % 4, cohort=STUDENT_ID % 2
)
RUNS = [
    assign_student_folds(RESPONSES, seed)
    .with_columns(pl.col("y_pred") ** (1 + seed / 10))
    .sample(fraction=1, shuffle=True, seed=seed)
    for seed in range(3)
]
STACK = concat_groups(RUNS)


@pytest.mark.parametrize(
    "split",
    [{"folds": "fold"}, {"folds": "student_id"}, {"past": "day"}],
    ids=["folds", "student_folds", "past"],
)
def test_summary_by_column_of_copies_joins_within(make_frame, split):
    actual = ff.summary(make_frame(STACK), by="seed", **split)
    assert_scored_separately(actual, RUNS, **split)


@pytest.mark.parametrize("copied_frame", ["eval", "train"])
def test_summary_copies_in_one_frame_join_within(make_local_frame, copied_frame):
    samples = [run.filter(pl.col("fold") > 0).with_columns(STUDENT_ID + 100) for run in RUNS]
    evals, trains = (RUNS, samples) if copied_frame == "eval" else (samples, RUNS)
    frames = [make_local_frame(concat_groups(runs)) for runs in (evals, trains)]
    assert_scored_separately(ff.summary(*frames, by="seed"), evals, trains)


def test_summary_only_columns_of_copies_join_within():
    stack = concat_groups([STACK, STACK], "model")
    actual = ff.summary(stack, folds="fold", by=["model", "seed", "cohort", "fold"])
    assert_scored_separately(actual, RUNS * 2, folds="fold", by=["cohort", "fold"])


def test_summary_copy_column_in_student_id():
    actual = ff.summary(STACK, by="seed", folds="fold", student_id=["seed", "student_id"])
    assert_scored_separately(actual, RUNS, folds="fold")


def shuffle_outcomes(responses, key):
    """Invert one correct and one incorrect outcome of the rows whose column ``key`` is 1."""
    rows = responses.with_row_index().filter(pl.col(key) == 1)
    indices = [rows.filter(y=outcome)["index"][0] for outcome in (0, 1)]
    return responses.with_columns(responses["y"].clone().scatter(indices, [1, 0]))


@pytest.mark.parametrize(
    "second_run",
    [
        pytest.param(RESPONSES[1:], id="missing_row"),
        pytest.param(shuffle_outcomes(RESPONSES, "student_id"), id="equal_student_totals"),
        pytest.param(shuffle_outcomes(RESPONSES, "item_id"), id="equal_item_totals"),
        pytest.param(RESPONSES.with_columns(STUDENT_ID.replace(0, 100)), id="renamed_student"),
    ],
)
def test_summary_near_copies_are_not_inferred(make_local_frame, second_run):
    stack = make_local_frame(concat_groups([RESPONSES, second_run]))
    with assert_contract_error("repeated_responses", "replicate='seed'"):
        ff.summary(stack, by="seed", folds="student_id")
    with assert_contract_error("shared_student_ids", "replicate='seed'"):
        ff.summary(stack, within="seed", folds="student_id")


@pytest.mark.parametrize("ignore_checks", [(), "shared_student_ids"])
def test_summary_within_column_of_copies_acts_as_replicate(make_frame, ignore_checks):
    actual = ff.summary(make_frame(STACK), folds="fold", within="seed", ignore_checks=ignore_checks)
    assert_frames_equal(actual, ff.summary(STACK, folds="fold", replicate="seed"))


def test_confidence_within_column_of_copies_acts_as_replicate():
    actual = ff.confidence(STACK, folds="fold", within="seed")
    assert actual.fig_c == ff.confidence(STACK, folds="fold", replicate="seed").fig_c


def test_summary_two_within_columns_of_copies_need_declaration():
    stack = concat_groups([STACK, STACK], "model")
    with assert_contract_error("shared_student_ids", "'model'"):
        ff.summary(stack, folds="fold", within=["model", "seed"])
