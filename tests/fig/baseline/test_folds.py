"""The ``folds`` option, against an explicit loop over the folds."""

import numpy as np
import polars as pl
import pytest

import fig_frames as ff
from fig_frames._fig.baseline import rate_table
from tests.fig.real_data import DATASET_NAMES, read_responses
from tests.utils.assertions import assert_columns, assert_contract_error, assert_raises, to_approx
from tests.utils.frames import to_dict
from tests.utils.paths import requires_real_data

pytestmark = pytest.mark.filterwarnings("ignore::fig_frames.UnseenItemsWarning")

SIMULATION = ff.datasets.simulate_responses(40, 90, mean_length=15, library="polars")
FOLD_COLUMNS = {"fold": pl.col("student_id") % 3, "item_parity": pl.col("item_id") % 2}
TRAIN = SIMULATION.train.with_columns(**FOLD_COLUMNS)
EVAL = SIMULATION.eval.with_columns(**FOLD_COLUMNS)


def evaluate_per_fold(function, eval_frame, train, fold_column, **options):
    """Call ``function`` on each fold with the other folds of ``train``, and concatenate."""
    tables = []
    for (fold,), fold_rows in eval_frame.partition_by(fold_column, as_dict=True).items():
        out_of_fold_rows = train.filter(pl.col(fold_column) != fold)
        tables.append(function(fold_rows, out_of_fold_rows, allow_unseen=True, **options))
    return pl.concat(tables)


def test_by_student_folds_matches_loop(make_frame):
    expected = evaluate_per_fold(ff.by_student, EVAL, EVAL, "fold").sort("student_id")
    actual = ff.by_student(make_frame(EVAL), folds="fold")
    assert_columns(actual, to_dict(expected))


@pytest.mark.filterwarnings("ignore::fig_frames.UndefinedFigWarning")
@pytest.mark.parametrize(
    "options",
    [{}, {"use_shrinkage": False}, {"item_id": ["item_parity", "skill"]}],
    ids=["default", "no_shrinkage", "composite_item"],
)
@pytest.mark.parametrize("folds", ["fold", "student_id"])
@pytest.mark.parametrize(
    "train", [EVAL, TRAIN.filter(pl.col("fold") > 0)], ids=["eval_as_train", "separate_train"]
)
def test_folds_with_train_matches_loop(make_local_frame, train, folds, options):
    expected_rows = evaluate_per_fold(ff.augment, EVAL, train, folds, **options)
    expected_rows = expected_rows.sort("student_id", "position")
    expected_students = evaluate_per_fold(ff.by_student, EVAL, train, folds, **options)
    eval_frame = make_local_frame(EVAL)
    train_frame = make_local_frame(train)

    actual_rows = ff.augment(eval_frame, train_frame, folds=folds, **options)
    result = ff.validation(eval_frame, train_frame, folds=folds, **options)

    assert_columns(actual_rows, to_dict(expected_rows.select("p_base", "h_base", "unseen")))
    assert result.fig_v == to_approx(expected_students["fig_v"].mean())
    assert result.fig_v_baseline == to_approx(expected_students["fig_v_baseline"].mean())
    assert result.n_unseen == expected_rows["unseen"].sum()


def test_summary_folds(make_local_frame):
    frame = make_local_frame(EVAL)
    expected = {
        "fig_v": [EVAL.fig.validation(folds="fold").fig_v],
        "fig_c": [frame.fig.confidence(folds="fold").fig_c],
    }
    assert_columns(frame.fig.summary(folds="fold"), expected)


def test_compare_folds(make_local_frame):
    result = EVAL.fig.validation(folds="fold")
    actual = make_local_frame(EVAL).fig.compare(folds="fold")
    assert_columns(actual, {"diff": [result.fig_v - result.fig_v_baseline]})


def test_by_item_folds(make_local_frame):
    rows = EVAL.fig.augment(folds="fold")
    expected = rows.group_by("item_id").agg(pl.mean("p_base"), n_train=pl.len()).sort("item_id")
    actual = make_local_frame(EVAL).fig.by_item(folds="fold")
    assert_columns(actual, to_dict(expected))


def test_validation_item_folds_allow_all_unseen(make_local_frame):
    result = make_local_frame(EVAL).fig.validation(folds="item_parity")
    assert result.n_unseen == len(EVAL)


def test_validation_eval_fold_not_in_train(make_local_frame):
    """A held-out test fold uses all rows of train."""
    eval_frame = make_local_frame(EVAL.with_columns(fold=-1))
    actual = ff.validation(eval_frame, make_local_frame(TRAIN), folds="fold")
    expected = ff.validation(EVAL, TRAIN)
    assert actual.fig_v == to_approx(expected.fig_v)


def test_validation_student_folds_with_renamed_column(make_local_frame):
    frame = make_local_frame(EVAL.rename({"student_id": "user"}))
    actual = ff.validation(frame, folds="student_id", student_id="user")
    expected = ff.validation(EVAL, folds="student_id")
    assert actual.fig_v == to_approx(expected.fig_v)


@pytest.mark.parametrize(
    ("function", "column"), [(ff.summary, "fig_v"), (ff.by_item, "p_base"), (ff.augment, "p_base")]
)
def test_student_folds_with_composite_student_id(make_local_frame, function, column):
    student_id = pl.col("student_id")
    frame = make_local_frame(EVAL.with_columns(school=student_id // 4, student_id=student_id % 4))
    actual = function(frame, folds="student_id", student_id=["school", "student_id"])
    expected = function(EVAL, folds="student_id")
    assert_columns(actual, {column: expected[column]})


def test_summary_folds_with_large_rate_table(make_frame, monkeypatch):
    """Above the size threshold, logarithms are computed per row instead of being joined."""
    options = {"folds": "student_id", "with_baseline": True, "alpha": 0.5}
    expected = ff.summary(EVAL, **options)
    monkeypatch.setattr(rate_table, "_MAX_CELLS_FOR_WIDE_LOOKUP", 0)
    actual = ff.summary(make_frame(EVAL), **options)
    assert_columns(actual, to_dict(expected))


@requires_real_data
@pytest.mark.parametrize("dataset_name", DATASET_NAMES)
def test_validation_folds_matches_reference_package(dataset_name):
    reference = pytest.importorskip("fig", reason="requires fractional-information-gain")
    responses = read_responses(dataset_name, "eval")
    responses = responses.with_columns(fold=pl.col("student_id").rank("dense") % 5)
    expected = {}
    for (fold,), fold_rows in responses.partition_by("fold", as_dict=True).items():
        eval_columns = fold_rows.select("pred_elo", "correct", "item_id", "student_id")
        train_columns = responses.filter(pl.col("fold") != fold).select("correct", "item_id")
        arrays = [np.asarray(column) for column in [*eval_columns, *train_columns]]
        scores = reference.fractional_information_gain_validation(*arrays)
        expected.update(zip(scores["student_ids"], scores["fig_v_by_student"], strict=True))

    result = responses.fig.validation(folds="fold", y="correct", y_pred="pred_elo")

    actual = dict(zip(result.student_ids, result.fig_v_by_student, strict=True))
    assert actual == to_approx(expected)


def test_validation_single_fold(make_local_frame):
    frame = make_local_frame(EVAL.filter(fold=1))
    with assert_contract_error("several_folds", "'fold'", "1"):
        frame.fig.validation(folds="fold")


def test_validation_folds_with_fitted_baseline(make_local_frame):
    baseline = EVAL.fig.baseline()
    with assert_contract_error("contract", "folds", "Baseline"):
        make_local_frame(EVAL).fig.validation(baseline, folds="fold")


def test_validation_fold_column_missing_from_train(make_local_frame):
    with assert_contract_error("column_in_dataframe", "train", "'fold'"):
        make_local_frame(EVAL).fig.validation(TRAIN.drop("fold"), folds="fold")


def test_summary_null_fold(make_local_frame):
    frame = make_local_frame(EVAL.with_columns(pl.col("fold").replace(1, None)))
    with assert_contract_error("not_nullable", "'fold'", "eval"):
        frame.fig.summary(folds="fold")


def test_validation_without_train_or_folds(make_local_frame):
    with assert_raises(TypeError, "train", "folds"):
        make_local_frame(EVAL).fig.validation()


def test_validation_fold_labels_differ_from_train(make_frame):
    eval_frame = make_frame(EVAL)
    train = make_frame(EVAL.with_columns(pl.col("fold") + 1))
    with assert_contract_error("folds_in_train", "0, 1, 2", "eval", "1, 2, 3", "train"):
        ff.validation(eval_frame, train, folds="fold")
