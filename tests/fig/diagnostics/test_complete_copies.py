"""``repeated_responses`` for complete copies: a common divisor, or renumbered students."""

import polars as pl
import pytest

import fig_frames as ff
from tests.fig.diagnostics.fixtures import (
    EVAL,
    STUDENT_ID,
    TRAIN,
    assign_student_folds,
    concat_groups,
    simulate_test_responses,
)
from tests.utils.assertions import assert_contract_error, to_approx

CHECK = "repeated_responses"
ANONYMOUS_TRAIN = TRAIN.drop("student_id")
STUDENT_COUNT = EVAL["student_id"].n_unique()
SEED = pl.col("seed")
STACK = concat_groups([EVAL] * 3)
RENUMBERED = STACK.with_columns(STUDENT_ID + 1_000 * SEED)


@pytest.mark.parametrize(
    "train",
    [
        pytest.param(TRAIN, id="students"),
        pytest.param(ANONYMOUS_TRAIN, id="no_students"),
        pytest.param(TRAIN.with_columns(student_id=pl.lit(None, pl.Int64)), id="null_students"),
        pytest.param(TRAIN.with_columns(student_id=pl.date(2024, 1, 1)), id="invalid_students"),
    ],
)
def test_validation_rejects_stacked_train(make_frame, train):
    stack = concat_groups([train] * 3)
    frames = [make_frame(EVAL), make_frame(stack)]

    with assert_contract_error(CHECK, "train", "replicate=", CHECK):
        ff.validation(*frames)
    actual = ff.validation(*frames, ignore_checks=CHECK)

    assert actual.fig_v == to_approx(ff.validation(EVAL, ff.baseline(stack)).fig_v)


def test_validation_folds_rejects_stacked_train_without_students(make_frame):
    runs = [assign_student_folds(EVAL, seed) for seed in range(3)]
    train = make_frame(concat_groups(runs).drop("student_id"))

    with assert_contract_error(CHECK, "train", "3", "replicate=", CHECK):
        ff.validation(make_frame(runs[0]), train, folds="fold")
    actual = ff.validation(make_frame(concat_groups(runs)), train, folds="fold", replicate="seed")

    expected_scores = [ff.validation(run, folds="fold").fig_v for run in runs]
    assert actual.fig_v == to_approx(sum(expected_scores) / 3)


@pytest.mark.parametrize("dropped_names", [[], ["student_id"]], ids=["students", "no_students"])
def test_validation_accepts_train_of_pairs_with_equal_outcomes(make_frame, dropped_names):
    train, frame = (
        pl.concat([members, members.with_columns(STUDENT_ID + 1_000)]) for members in (TRAIN, EVAL)
    )
    actual = ff.validation(make_frame(frame), make_frame(train.drop(dropped_names)))
    assert actual.n_students == 2 * STUDENT_COUNT


def test_validation_divisor_requires_25_distinct_item_counts():
    def build_train(distinct_count):
        train = pl.DataFrame({"item_id": range(60)}).join(
            pl.DataFrame({"index": range(100)}), how="cross"
        )
        return train.with_columns(y=pl.col("index") < 2 * (20 + pl.col("item_id") % distinct_count))

    assert ff.validation(EVAL, build_train(24)).n == len(EVAL)
    with assert_contract_error(CHECK, "2", "'item_id'"):
        ff.validation(EVAL, build_train(25))


def test_summary_rejects_stack_of_repeated_attempts(make_frame):
    frame = make_frame(STACK)
    options = {"train": TRAIN, "item_id": "skill"}
    with assert_contract_error(CHECK, "eval", "multiples of 3", "replicate=", CHECK):
        ff.summary(frame, **options)
    assert ff.summary(frame, replicate="seed", **options)["n_students"][0] == STUDENT_COUNT


def test_check_accepts_one_repeated_pattern_of_attempts():
    responses = pl.concat(simulate_test_responses().with_columns(y=y) for y in (0, 0, 1, 1))
    assert ff.check(responses) is responses


@pytest.mark.parametrize(
    "student_id",
    [
        pytest.param(STUDENT_ID + 1_000 * SEED, id="offset"),
        pytest.param(pl.format("{}-{}", SEED, STUDENT_ID), id="prefix"),
        pytest.param((STUDENT_ID + SEED) % STUDENT_COUNT, id="permutation"),
    ],
)
def test_validation_rejects_renumbered_replicates(make_frame, student_id):
    frame = make_frame(STACK.with_columns(student_id=student_id))
    with assert_contract_error(CHECK, "'seed'", f"{STUDENT_COUNT}", "student_id=", CHECK):
        ff.validation(frame, TRAIN, replicate="seed")


@pytest.mark.parametrize(
    ("function", "options"),
    [
        pytest.param(ff.summary, {"train": TRAIN}, id="summary"),
        pytest.param(ff.compare, {"train": TRAIN}, id="compare"),
        pytest.param(ff.curve, {"train": TRAIN, "x": "week"}, id="curve"),
        pytest.param(ff.calibration, {}, id="calibration"),
        pytest.param(ff.compare_groups, {"group": "skill"}, id="compare_groups"),
    ],
)
def test_interval_functions_reject_renumbered_replicates(make_local_frame, function, options):
    frame = make_local_frame(RENUMBERED)
    with assert_contract_error(CHECK, "'seed'", "student_id="):
        function(frame, replicate="seed", **options)
    assert len(function(frame, replicate="seed", ignore_checks=CHECK, **options))


def test_summary_rejects_one_renumbered_dataset(make_frame):
    frame = make_frame(concat_groups([STACK, RENUMBERED], "source"))
    train = concat_groups([TRAIN] * 2, "source")
    with assert_contract_error(CHECK, "'seed'", "student_id="):
        ff.summary(frame, train, replicate="seed", dataset="source")


def test_summary_accepts_renumbered_replicates_in_by():
    actual = ff.summary(RENUMBERED, TRAIN, replicate="seed", by="seed")
    assert actual["n_students"].to_list() == [STUDENT_COUNT] * 3


def test_validation_accepts_replicates_of_other_students(make_frame):
    responses = simulate_test_responses(student_count=60).with_columns(seed=STUDENT_ID % 3)
    actual = ff.validation(make_frame(responses), folds="student_id", replicate="seed")
    assert actual.n_students == 60


def test_validation_accepts_replicates_with_equal_short_histories():
    """A split that is stratified by item and outcome gives these for one response per student."""
    responses = concat_groups([EVAL] * 2).drop("student_id").with_row_index("student_id")
    assert ff.validation(responses, TRAIN, replicate="seed").n_students == len(responses)
