"""The design checks on real responses: clean frames pass, and undeclared stacks do not."""

import polars as pl
import pytest

import fig_frames as ff
from tests.fig.diagnostics.fixtures import (
    STUDENT_ID,
    assert_scored_separately,
    assign_student_folds,
    concat_groups,
    sample_runs,
)
from tests.fig.real_data import DATASET_NAMES, read_flashcards, read_responses
from tests.utils.assertions import assert_columns, assert_contract_error, assert_warns
from tests.utils.paths import RESPONSES_DIRECTORY, requires_real_data

pytestmark = [requires_real_data, pytest.mark.filterwarnings("ignore::fig_frames.FigWarning")]


def read_frame(name, role="eval"):
    """Read a real frame, with the default column names and integer student IDs from 1."""
    responses = read_responses(name, role).rename(
        {"correct": "y", "pred_elo": "y_pred"}, strict=False
    )
    return responses.with_columns(STUDENT_ID.rank("dense"))


def read_timss():
    timss = pl.read_parquet(RESPONSES_DIRECTORY.parent / "designs" / "timss.parquet")
    return timss.rename({"rasch": "y_pred"})


@pytest.fixture(scope="module", params=[*DATASET_NAMES, "timss"])
def responses(request):
    frame = read_timss() if request.param == "timss" else read_frame(request.param)
    return assign_student_folds(frame, seed=0)


def test_summary_accepts_real_frame_by_own_columns(responses):
    for by in [None, *{"y", "skill", "school", "female"}.intersection(responses.columns)]:
        assert ff.summary(responses, folds="fold", by=by)["n"].sum() == len(responses)


@pytest.mark.parametrize("by", [None, "seed"])
@pytest.mark.parametrize(("seed_count", "fraction"), [(2, 0.5), (3, 0.95)])
def test_summary_rejects_real_stack(responses, seed_count, fraction, by):
    stack = concat_groups(sample_runs(responses, seed_count, fraction))
    with assert_contract_error("overlapping_folds", "'fold'"):
        ff.summary(stack, folds="fold", by=by)
    with assert_contract_error("repeated_responses", "replicate="):
        ff.summary(stack, folds="student_id", by=by)


def test_summary_scores_real_copies_separately(responses):
    runs = sample_runs(responses, 2, 1.0)
    actual = ff.summary(concat_groups(runs), folds="fold", by="seed")
    assert_scored_separately(actual, runs, folds="fold")


def test_summary_stacked_datasets_require_declaration():
    evals = [read_frame(name) for name in DATASET_NAMES]
    trains = [read_frame(name, "train") for name in DATASET_NAMES]
    frames = [concat_groups(frames, "dataset") for frames in (evals, trains)]

    with assert_contract_error("unrelated_items", "'dataset'"):
        ff.summary(*frames, by="dataset")
    with assert_contract_error("shared_student_ids", "'dataset'"):
        ff.summary(*frames, within="dataset")
    assert_scored_separately(ff.summary(*frames, by="dataset", dataset="dataset"), evals, trains)
    student_count = sum(frame["student_id"].n_unique() for frame in evals)
    assert_columns(ff.summary(*frames, dataset="dataset"), {"n_students": [student_count]})


def test_summary_timss_ids_that_restart_in_each_school():
    timss = read_timss()
    renumbered = timss.with_columns(STUDENT_ID.rank("dense").over("school"))
    options = {"train": ff.baseline(timss[1:]), "cluster": "school"}

    with assert_contract_error("shared_student_ids", "'school'"):
        ff.summary(renumbered, **options)
    actual = ff.summary(renumbered, student_id=["school", "student_id"], **options)

    assert_columns(actual, {"n_students": [timss["student_id"].n_unique()]})


def test_summary_one_row_per_skill_requires_skill_in_by():
    statics = read_frame("statics")
    second_skills = statics.sample(fraction=0.2, seed=0).with_columns(pl.col("skill") + 1)
    log = pl.concat([statics, second_skills])
    train = read_responses("statics", "train").rename({"correct": "y"})

    with assert_contract_error("repeated_responses", "by="):
        ff.summary(log, train)
    assert ff.summary(log, train, by="skill")["n"].sum() == len(log)


def test_summary_rejects_stacked_flashcards():
    with assert_contract_error("repeated_responses", "replicate="):
        ff.summary(pl.concat([read_flashcards()] * 3), y_pred="fsrs", past="day")


@pytest.mark.filterwarnings("error::fig_frames.LeakageWarning")
@pytest.mark.parametrize(
    "is_eval",
    [
        pytest.param(pl.col("fold") == 0, id="students"),
        pytest.param((pl.int_range(pl.len()) >= 0.8 * pl.len()).over(STUDENT_ID), id="time"),
        pytest.param(pl.int_range(pl.len()).shuffle(0) % 5 == 0, id="rows"),
    ],
)
def test_validation_warns_only_if_real_train_contains_eval(responses, is_eval):
    frame = responses.filter(is_eval)
    ff.validation(frame, responses.filter(~is_eval))
    with assert_warns(ff.LeakageWarning, "train", "eval"):
        ff.validation(frame, responses)


@pytest.mark.parametrize("name", DATASET_NAMES)
def test_validation_rejects_real_stacked_train_without_students(name):
    train = read_frame(name, "train").drop("student_id")
    with assert_contract_error("repeated_responses", "train", "2"):
        ff.validation(read_frame(name), pl.concat([train] * 2))
