"""The check ``overlapping_folds``: one student's responses to an item in several folds."""

import polars as pl
import pytest

import fig_frames as ff
from fig_frames._fig.diagnostics import overlapping_folds
from tests.fig.diagnostics.fixtures import (
    STUDENT_ID,
    assert_scored_separately,
    assign_student_folds,
    concat_groups,
    sample_runs,
    simulate_test_responses,
)
from tests.utils.assertions import assert_contract_error, to_approx

CHECK = "overlapping_folds"
RESPONSES = simulate_test_responses()
ROW_FOLDS = RESPONSES.with_columns(fold=(STUDENT_ID + pl.col("item_id")) % 3)
SINGLE_OVERLAP = pl.concat([ROW_FOLDS, ROW_FOLDS[-1].with_columns((pl.col("fold") + 1) % 3)])


@pytest.fixture
def _small_batches(monkeypatch):
    monkeypatch.setattr(overlapping_folds, "SAMPLE_ROW_COUNT", 50)
    monkeypatch.setattr(overlapping_folds, "_MIN_BATCH_ROW_COUNT", 300)


@pytest.mark.parametrize("by", [None, "seed"])
def test_summary_rejects_seeds_with_own_folds(make_frame, by):
    stack = make_frame(concat_groups(sample_runs(RESPONSES, 3, 0.95)))
    with assert_contract_error(CHECK, "'fold'", "replicate=", CHECK):
        ff.summary(stack, folds="fold", by=by)


@pytest.mark.parametrize("keyword", ["replicate", "dataset", "within"])
def test_summary_accepts_declared_seeds(keyword):
    runs = sample_runs(RESPONSES, 3, 0.95)
    actual = ff.summary(concat_groups(runs), folds="fold", by="seed", **{keyword: "seed"})
    assert_scored_separately(actual, runs, folds="fold")


@pytest.mark.usefixtures("_small_batches")
@pytest.mark.engine
def test_validation_finds_single_overlap_in_last_batch(make_frame):
    with assert_contract_error(CHECK, "(39, 14)", "2 folds"):
        ff.validation(make_frame(SINGLE_OVERLAP), folds="fold")


@pytest.mark.usefixtures("_small_batches")
def test_validation_accepts_row_folds_without_repeats(make_local_frame):
    assert ff.validation(make_local_frame(ROW_FOLDS), folds="fold").n == len(ROW_FOLDS)


def test_validation_ignore_checks_uses_other_folds():
    expected = ff.validation(SINGLE_OVERLAP, SINGLE_OVERLAP.drop("student_id"), folds="fold")
    actual = ff.validation(SINGLE_OVERLAP, folds="fold", ignore_checks=[CHECK])
    assert actual.fig_v == to_approx(expected.fig_v)


@pytest.mark.parametrize("function", [ff.validation, ff.augment])
def test_folds_differ_between_eval_and_train(make_frame, function):
    eval_frame = make_frame(assign_student_folds(RESPONSES, seed=0))
    with assert_contract_error(CHECK, "train", "eval", "'fold'"):
        function(eval_frame, assign_student_folds(RESPONSES, seed=1), folds="fold")


def test_validation_accepts_eval_subset_of_train(make_local_frame):
    eval_rows = ROW_FOLDS.filter(STUDENT_ID >= 30)
    result = ff.validation(make_local_frame(eval_rows), make_local_frame(ROW_FOLDS), folds="fold")
    assert result.n == len(eval_rows)


def test_validation_null_train_students_do_not_overlap(make_local_frame):
    train = ROW_FOLDS.with_columns(student_id=pl.when(STUDENT_ID > 9).then(STUDENT_ID))
    actual = ff.validation(ROW_FOLDS, make_local_frame(train), folds="fold")
    assert actual.fig_v == to_approx(ff.validation(ROW_FOLDS, folds="fold").fig_v)


@pytest.mark.parametrize("dtype", [pl.String, pl.Binary])
def test_validation_incomparable_student_ids_do_not_overlap(dtype):
    train = ROW_FOLDS.with_columns(STUDENT_ID.cast(pl.String).cast(dtype))

    actual = ROW_FOLDS.fig.validation(train, folds="fold")

    assert actual.fig_v == pytest.approx(ROW_FOLDS.fig.validation(folds="fold").fig_v)
