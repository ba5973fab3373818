"""The check ``repeated_responses`` rejects copies of a response, but not repeated attempts."""

import numpy as np
import polars as pl
import pytest

import fig_frames as ff
from fig_frames._fig.diagnostics import response_counter
from tests.fig.diagnostics.fixtures import (
    STUDENT_ID,
    assert_scored_separately,
    concat_groups,
    sample_runs,
    simulate_test_responses,
)
from tests.utils.assertions import assert_columns, assert_contract_error, assert_raises, to_approx

pytestmark = pytest.mark.filterwarnings("ignore::fig_frames.UnseenItemsWarning")

CHECK = "repeated_responses"
RESPONSES = simulate_test_responses().with_columns(day=(STUDENT_ID + pl.col("item_id")) % 4)
RUNS = sample_runs(RESPONSES, 3, 0.8)
STACK = concat_groups(RUNS)


@pytest.fixture
def _small_sample(monkeypatch):
    monkeypatch.setattr(response_counter, "SAMPLE_ROW_COUNT", 100)


@pytest.mark.usefixtures("_small_sample")
@pytest.mark.parametrize(
    "student_id", [STUDENT_ID, pl.format("s{}", STUDENT_ID)], ids=["integer", "string"]
)
@pytest.mark.engine
def test_check_rejects_stack_from_same_sample_on_every_backend(make_frame, student_id):
    stack = STACK.with_columns(student_id=student_id)
    sampled_ids = stack["student_id"].unique().sort().gather_every(2)
    sample = stack.filter(STUDENT_ID.is_in(sampled_ids.to_list()))
    repeat_proportion = 1 - sample.n_unique(["student_id", "item_id"]) / len(sample)

    with assert_contract_error(CHECK, f"{repeat_proportion:.0%}", "replicate=", CHECK):
        ff.check(make_frame(stack))


@pytest.mark.usefixtures("_small_sample")
@pytest.mark.parametrize(
    "options",
    [
        {"by": "seed"},
        {"replicate": "seed"},
        {"dataset": "seed"},
        {"past": "seed"},
        {"student_id": ["seed", "student_id"]},
        {"ignore_checks": CHECK},
        {"kind": "train"},
    ],
    ids=lambda options: next(iter(options)),
)
def test_check_accepts_declared_stack(make_local_frame, options):
    frame = make_local_frame(STACK)
    assert ff.check(frame, **options) is frame


@pytest.mark.usefixtures("_small_sample")
@pytest.mark.engine
def test_check_ignores_dropped_copies(make_frame):
    frame = make_frame(STACK.with_columns(y_pred=pl.when(seed=0).then("y_pred")))
    assert ff.check(frame, missing="drop") is frame


@pytest.mark.usefixtures("_small_sample")
@pytest.mark.parametrize(
    ("function", "options"),
    [
        pytest.param(ff.summary, {"train": RESPONSES}, id="summary"),
        pytest.param(ff.compare, {"train": RESPONSES}, id="compare"),
        pytest.param(ff.curve, {"train": RESPONSES, "x": "day"}, id="curve"),
        pytest.param(ff.calibration, {}, id="calibration"),
        pytest.param(ff.compare_groups, {"group": "day"}, id="compare_groups"),
    ],
)
def test_interval_functions_reject_stack(make_local_frame, function, options):
    frame = make_local_frame(STACK)
    with assert_contract_error(CHECK, "eval", CHECK):
        function(frame, **options)
    assert len(function(frame, ignore_checks=CHECK, **options))


def test_check_rejects_unknown_code():
    with assert_raises(ValueError, "ignore_checks", "repeats"):
        ff.check(RESPONSES, ignore_checks=["repeats"])


@pytest.mark.parametrize(
    "responses",
    [
        pytest.param(pl.concat([RESPONSES[:29]] * 2), id="under_30_repeats"),
        pytest.param(pl.concat([RESPONSES, RESPONSES[:66]]), id="under_10_percent"),
        pytest.param(STACK.with_columns(y=1), id="constant_outcome"),
        pytest.param(ff.datasets.simulate_responses(library="polars").eval, id="attempts"),
    ],
)
def test_check_accepts_inconclusive_repeats(responses):
    assert ff.check(responses) is responses


@pytest.mark.parametrize(
    "responses",
    [pl.concat([RESPONSES[:30]] * 2), pl.concat([RESPONSES, RESPONSES[:67]])],
    ids=["30_repeats", "10_percent"],
)
def test_check_rejects_smallest_conclusive_repeats(responses):
    with assert_contract_error(CHECK, "eval", "0.00"):
        ff.check(responses)


def test_check_accepts_attempts_grouped_by_outcome():
    responses = ff.datasets.simulate_responses(library="polars").eval
    assert ff.check(responses, by="y") is responses


def test_check_reports_disagreement():
    is_changed = np.arange(len(RESPONSES)) % 10 == 0
    responses = pl.concat(
        [RESPONSES, RESPONSES.with_columns(y=pl.col("y") ^ is_changed.astype(int))]
    )
    expected = is_changed.mean() / 2 / responses["y"].var(ddof=0)
    with assert_contract_error(CHECK, f"{expected:.2f}"):
        ff.check(responses)


@pytest.mark.parametrize("by", [None, "seed"])
@pytest.mark.parametrize("split", [{"folds": "student_id"}, {"past": "day"}], ids=["folds", "past"])
def test_by_item_rejects_stack_as_train(make_frame, split, by):
    with assert_contract_error(CHECK, "student_id", "within=", CHECK):
        ff.by_item(make_frame(STACK), by=by, **split)


def test_summary_rejects_groups_with_repeated_attempts_as_copies():
    responses = ff.datasets.simulate_responses(library="polars").eval
    stack = concat_groups(sample_runs(responses, 3, 0.8))
    with assert_contract_error(CHECK, "replicate='seed'"):
        ff.summary(stack, folds="student_id", by="seed")


def test_summary_rejects_copies_with_group_in_student_id():
    with assert_contract_error(CHECK, "replicate='seed'"):
        ff.summary(STACK, folds="student_id", by="seed", student_id=["seed", "student_id"])


def test_summary_requires_declaration_of_seeds_with_own_train(make_frame):
    trains = [run.filter(pl.col("fold") > 0) for run in RUNS]
    evals = [run.filter(fold=0) for run in RUNS]
    frames = [make_frame(concat_groups(evals)), make_frame(concat_groups(trains))]

    with assert_contract_error(CHECK, "train", "replicate='seed'"):
        ff.summary(*frames, by="seed")
    assert_scored_separately(ff.summary(*frames, by="seed", replicate="seed"), evals, trains)


@pytest.mark.parametrize(
    "student_id",
    [STUDENT_ID + 1_000, pl.format("s{}", STUDENT_ID), pl.lit(None, pl.Int64)],
    ids=["integer", "string", "null"],
)
def test_summary_accepts_repeated_train_of_other_students(make_local_frame, student_id):
    train = STACK[1:].with_columns(student_id=student_id)
    actual = ff.summary(make_local_frame(STACK), make_local_frame(train), by="seed")
    assert_scored_separately(actual, RUNS, [train] * len(RUNS))


def test_validation_ignore_checks_counts_every_copy():
    expected = ff.validation(STACK, STACK.drop("student_id"), past="day")
    actual = ff.validation(STACK, past="day", ignore_checks=CHECK)
    assert actual.fig_v == to_approx(expected.fig_v)


def test_summary_accepts_pairs_of_students_with_equal_outcomes(make_local_frame):
    members = RESPONSES.with_columns(team=STUDENT_ID, fold=STUDENT_ID % 5)
    pairs = pl.concat([members, members.with_columns(STUDENT_ID + 1_000)])
    actual = ff.summary(make_local_frame(pairs), folds="fold", cluster="team")
    assert_columns(actual, {"n_students": [80], "n_clusters": [40]})
