"""Each data set, replicate and stacked model gets the diagnostics that it would get alone."""

from unittest import mock

import polars as pl
import pytest

import fig_frames as ff
from fig_frames._engine import numpy_executor
from fig_frames._fig.diagnostics import train_overlap
from tests.fig.diagnostics.fixtures import EVAL, TRAIN, simulate_test_responses
from tests.fig.real_data import DATASET_NAMES, read_responses
from tests.utils.assertions import assert_contract_error, assert_warns
from tests.utils.paths import requires_real_data

ITEM_ID = pl.col("item_id")
STUDENT_ID = pl.col("student_id")
ITEM_STRING = ITEM_ID.cast(pl.String)
LEAKED = 0.001 + 0.998 * pl.col("y")
REVERSED = 1 - pl.col("y_pred")

LARGE_TRAIN, LARGE_EVAL = ff.datasets.simulate_responses(2000, 60, seed=1, library="polars")
SMALL_TRAIN, SMALL_EVAL = ff.datasets.simulate_responses(120, 30, seed=2, library="polars")


def stack_datasets(large, small):
    frames = [
        large.with_columns(source=pl.lit("large")),
        small.with_columns(source=pl.lit("small")),
    ]
    stacked = pl.concat(frames, how="diagonal_relaxed").with_columns(ITEM_STRING)
    return stacked.drop("skill", "position", "week", "p_true", "pred_item", strict=False)


def stack_runs(column_name, **expressions):
    """Stack five copies of ``EVAL``, and apply ``expressions`` to the copy named "c"."""
    frames = [
        EVAL.with_columns(pl.lit(name).alias(column_name), **(expressions if name == "c" else {}))
        for name in "abcde"
    ]
    return pl.concat(frames)


STACKED_TRAIN = stack_datasets(LARGE_TRAIN, SMALL_TRAIN)
STACKED_EVAL = stack_datasets(LARGE_EVAL, SMALL_EVAL)
PREDICTION_FAULTS = pytest.mark.parametrize(
    ("y_pred", "category"),
    [
        pytest.param(LEAKED, ff.LeakageWarning, id="leaked"),
        pytest.param(REVERSED, ff.ReversedPredictionWarning, id="reversed"),
    ],
)
MISMATCHED_IDS = pytest.mark.parametrize(
    "item_id",
    [
        pytest.param(ITEM_STRING + ".0", id="decimal_suffix"),
        pytest.param(ITEM_ID + 1000, id="disjoint"),
        pytest.param(ITEM_ID + 30, id="items_of_other_dataset"),
    ],
)


@MISMATCHED_IDS
def test_validation_dataset_with_mismatched_ids(make_frame, item_id):
    frame = make_frame(stack_datasets(LARGE_EVAL, SMALL_EVAL.with_columns(item_id=item_id)))
    with assert_contract_error("items_in_train", "source='small'"):
        ff.validation(frame, STACKED_TRAIN, dataset="source")


@MISMATCHED_IDS
@pytest.mark.parametrize(
    ("function", "options"),
    [
        (ff.summary, {"dataset": "source", "allow_unseen": True}),
        (ff.summary, {"within": "source", "by": "source"}),
        (ff.augment, {"within": "source"}),
    ],
)
def test_unseen_items_warning_names_group(item_id, function, options):
    frame = stack_datasets(LARGE_EVAL, SMALL_EVAL.with_columns(item_id=item_id))
    with assert_warns(ff.UnseenItemsWarning, "source='small'"):
        function(frame, STACKED_TRAIN, **options)


def test_summary_small_within_group_unseen_no_warning():
    small = SMALL_EVAL.head(20).with_columns(item_id=pl.int_range(1000, 1020))
    frame = stack_datasets(LARGE_EVAL, small)
    table = ff.summary(frame, STACKED_TRAIN, within="source", by="source")
    assert table["n_unseen"].to_list() == [0, 20]


@pytest.mark.parametrize(("name", "parameter"), [("seed", "replicate"), ("model", "by")])
def test_summary_run_with_mismatched_ids(name, parameter):
    with assert_contract_error("items_in_train", f"{name}='c'"):
        ff.summary(stack_runs(name, item_id=ITEM_ID + 1000), TRAIN, **{parameter: name})


@PREDICTION_FAULTS
def test_summary_dataset_with_faulty_predictions(make_frame, y_pred, category):
    frame = make_frame(stack_datasets(LARGE_EVAL, SMALL_EVAL.with_columns(y_pred=y_pred)))
    with assert_warns(category, "source='small'"):
        ff.summary(frame, STACKED_TRAIN, dataset="source")


@PREDICTION_FAULTS
@pytest.mark.parametrize(
    ("function", "name", "parameter"),
    [
        (ff.validation, "seed", "replicate"),
        (ff.compare, "seed", "replicate"),
        (ff.summary, "model", "by"),
        (ff.summary, "method", "by"),
        (ff.by_student, "model", "by"),
        (ff.by_item, "method", "by"),
    ],
)
def test_run_with_faulty_predictions(function, name, parameter, y_pred, category):
    with assert_warns(category, f"{name}='c'") as records:
        function(stack_runs(name, y_pred=y_pred), TRAIN, **{parameter: name})
    assert len(records) == 1


def test_summary_several_faulty_runs_single_warning():
    frame = stack_runs("seed").with_columns(y_pred=LEAKED)
    with assert_warns(ff.LeakageWarning, "seed='a'", "seed='d'", "1 more") as records:
        ff.summary(frame, TRAIN, replicate="seed")
    assert len(records) == 1


@pytest.mark.parametrize(
    ("y_pred", "options", "category"),
    [
        (pl.col("y_pred").round(), {"y": None}, ff.ExtremePredictionWarning),
        (pl.col("y_pred").round(), {}, ff.ExtremePredictionWarning),
        (REVERSED, {"y": None}, ff.ReversedPredictionWarning),
    ],
)
def test_summary_replicate_with_unusable_predictions(y_pred, options, category):
    with assert_warns(category, "seed='c'"):
        ff.summary(stack_runs("seed", y_pred=y_pred), TRAIN, replicate="seed", **options)


def test_validation_miscalibrated_replicate():
    frame = stack_runs("seed", y_pred=pl.col("y_pred") * 0.7)
    with assert_warns(ff.CalibrationWarning, "seed='c'"):
        result = ff.validation(frame, TRAIN, replicate="seed", calibration=True)
    assert result.calibration["ece"] < 0.1


@pytest.mark.parametrize("y_pred", [LEAKED, REVERSED], ids=["leaked", "reversed"])
def test_summary_small_by_group_no_warning(y_pred):
    is_small = pl.int_range(pl.len()) < 20
    frame = EVAL.with_columns(
        is_small=is_small, y_pred=pl.when(is_small).then(y_pred).otherwise("y_pred")
    )
    assert ff.summary(frame, TRAIN, by="is_small")["n"][1] == 20


def test_validation_dataset_eval_in_train(make_frame):
    train = stack_datasets(LARGE_TRAIN, pl.concat([SMALL_TRAIN, SMALL_EVAL[SMALL_TRAIN.columns]]))
    with assert_warns(ff.LeakageWarning, "source='small'"):
        ff.validation(make_frame(STACKED_EVAL), make_frame(train), dataset="source")


def test_validation_dataset_eval_in_screened_train(monkeypatch):
    monkeypatch.setattr(train_overlap, "_MAX_UNSCREENED_ROW_COUNT", 0)
    train = stack_datasets(LARGE_TRAIN, pl.concat([SMALL_TRAIN, SMALL_EVAL[SMALL_TRAIN.columns]]))
    with assert_warns(ff.LeakageWarning, "source='small'"):
        ff.validation(STACKED_EVAL, train, dataset="source")


def test_validation_dataset_eval_equals_train_without_students():
    train = stack_datasets(LARGE_TRAIN, SMALL_EVAL).drop("student_id")
    with assert_warns(ff.LeakageWarning, "source='small'"):
        ff.validation(STACKED_EVAL, train, dataset="source")


@pytest.mark.parametrize(("function", "arguments"), [(ff.summary, [STACKED_TRAIN]), (ff.check, [])])
def test_dataset_with_duplicated_eval(make_frame, function, arguments):
    small = pl.concat([SMALL_EVAL.unique(["student_id", "item_id"], maintain_order=True)] * 2)
    frame = make_frame(stack_datasets(LARGE_EVAL, small))
    with assert_contract_error("repeated_responses", "source='small'"):
        function(frame, *arguments, dataset="source")


@pytest.mark.parametrize("dropped_columns", [[], ["student_id"]])
def test_validation_dataset_with_duplicated_train(dropped_columns):
    train = stack_datasets(LARGE_TRAIN, pl.concat([SMALL_TRAIN] * 2)).drop(dropped_columns)
    with assert_contract_error("repeated_responses", "source='small'"):
        ff.validation(STACKED_EVAL, train, dataset="source")


def test_summary_dataset_with_students_in_several_clusters():
    frame = stack_datasets(
        LARGE_EVAL.with_columns(school=STUDENT_ID % 9), SMALL_EVAL.with_columns(school=ITEM_ID % 9)
    )
    with assert_contract_error("shared_student_ids", "source='small'", "'school'"):
        ff.summary(frame, STACKED_TRAIN, dataset="source", cluster="school")


def test_summary_dataset_with_unrelated_items():
    large = simulate_test_responses(0, 100, 600).with_columns(form=STUDENT_ID % 2)
    small = pl.concat(
        simulate_test_responses(form + 1, 100, 60).with_columns(STUDENT_ID * 2 + form, form=form)
        for form in range(2)
    )
    frame = stack_datasets(large, small)
    with assert_contract_error("unrelated_items", "source='small'", "'form'"):
        ff.summary(frame, folds="student_id", dataset="source", by="form")


@pytest.mark.parametrize(("name", "parameter"), [("seed", "replicate"), ("method", "by")])
def test_summary_valid_runs_single_scan(name, parameter):
    baseline = TRAIN.fig.baseline()
    options = {parameter: name, "ignore_checks": "repeated_responses"}
    with mock.patch.object(
        numpy_executor, "execute_plan", wraps=numpy_executor.execute_plan
    ) as spy:
        ff.summary(stack_runs(name), baseline, **options)
    assert spy.call_count == 1


@requires_real_data
@pytest.mark.parametrize("by", [None, "skill"])
def test_summary_real_datasets_no_warning(by):
    train, responses = (
        pl.concat(
            [
                read_responses(name, role).with_columns(source=pl.lit(name))
                for name in DATASET_NAMES
            ],
            how="diagonal_relaxed",
        )
        for role in ("train", "eval")
    )
    table = ff.summary(responses, train, y="correct", y_pred="pred_elo", dataset="source", by=by)
    assert table["n"].sum() == len(responses)
