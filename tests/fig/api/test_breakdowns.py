"""Tests of ``by_student``, ``by_item`` and ``augment``."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.fig.api.fixtures import BASELINE, MODELS, RESPONSES
from tests.fig.fixtures import EVAL, TRAIN, compute_entropy, compute_log_loss
from tests.utils.assertions import assert_columns, assert_frames_equal, assert_warns, to_approx
from tests.utils.frames import to_dict, to_polars, to_rows


def test_by_student_within_groups(make_frame):
    table = ff.by_student(make_frame(RESPONSES), BASELINE, by="is_late")

    actual = to_polars(to_dict(table))
    for is_late in (False, True):
        group_responses = RESPONSES.filter(is_late=is_late)
        augmented_responses = group_responses.fig.augment(BASELINE)
        base_rate_validation = augmented_responses.fig.validation(BASELINE, y_pred="p_base")
        expected = to_dict(group_responses.fig.validation(BASELINE).by_student)
        expected["fig_c"] = group_responses.fig.confidence(BASELINE).fig_c_by_student
        expected["fig_v_baseline"] = base_rate_validation.fig_v_by_student
        assert_columns(actual.filter(is_late=is_late), expected)


@pytest.mark.parametrize(
    "dtype",
    [
        pl.UInt8,
        pl.Float32,
        pl.String,
        pl.Categorical,
        pl.Enum(["8", "7"]),
        pl.Decimal(9, 0),
        pl.Int128,
    ],
    ids=str,
)
@pytest.mark.parametrize("is_lazy", [False, True], ids=["eager", "lazy"])
def test_by_student_preserves_polars_key_dtypes(dtype, is_lazy):
    keys = pl.Series(["8", "8", "7", "7"]).cast(dtype)
    frame = to_polars(EVAL | {"student_id": keys, "group": keys})
    if is_lazy:
        frame = frame.lazy()

    actual = frame.fig.by_student(to_polars(TRAIN), by="group")

    expected_keys = keys.unique().sort().to_list()
    assert actual.dtypes[:2] == [keys.dtype, keys.dtype]
    assert actual["group"].to_list() == expected_keys
    assert actual["student_id"].to_list() == expected_keys


def test_by_item_seen_and_unseen_items(make_frame):
    frame = make_frame(EVAL | {"item_id": [7, 7, 7, 9]})

    with assert_warns(ff.UnseenItemsWarning, "eval", "9"):
        table = ff.by_item(frame, make_frame(TRAIN))

    seen_item, unseen_item = to_rows(table)
    predictions = np.array([0.8, 0.3, 0.6])
    outcomes = np.array([1, 0, 1])
    base_rate = 7 / 9
    base_entropy = 3 * compute_entropy(base_rate)
    base_log_loss = sum(compute_log_loss(base_rate, outcome) for outcome in outcomes)
    squared_residuals = (outcomes - predictions) ** 2
    variances = predictions * (1 - predictions)
    expected = {
        "item_id": 7,
        "n": 3,
        "n_train": 5,
        "p_base": base_rate,
        "observed": 2 / 3,
        "mean_pred": predictions.mean(),
        "fig_v": 1 - sum(map(compute_log_loss, predictions, outcomes)) / base_entropy,
        "fig_v_baseline": 1 - base_log_loss / base_entropy,
        "fig_c": 1 - sum(map(compute_entropy, predictions)) / base_entropy,
        "infit": squared_residuals.sum() / variances.sum(),
        "outfit": (squared_residuals / variances).mean(),
    }
    assert seen_item == to_approx(expected)
    assert unseen_item["item_id"] == 9
    assert unseen_item["n_train"] == 0
    assert unseen_item["p_base"] == 0.75


@pytest.mark.parametrize("function", [ff.by_student, ff.by_item])
def test_breakdown_multiple_models(make_local_frame, function):
    table = function(make_local_frame(RESPONSES), BASELINE, y_pred=MODELS, by="is_late")

    actual = to_polars(to_dict(table))
    assert actual.columns[2:4] == ["model", "n"]
    assert actual["model"][:3].to_list() == [*MODELS, MODELS[0]]
    for model in MODELS:
        expected = function(RESPONSES, BASELINE, y_pred=model, by="is_late")
        assert_frames_equal(actual.filter(model=model).drop("model"), expected)


@pytest.mark.parametrize("function", [ff.by_student, ff.by_item])
def test_breakdown_single_model_list_has_model_column(function):
    actual = function(RESPONSES, BASELINE, y_pred=["y_pred"])

    assert "model" in actual.columns


@pytest.mark.filterwarnings("ignore::fig_frames.UnseenItemsWarning")
def test_augment_appends_columns(make_frame):
    columns = EVAL | {
        "item_id": [7, 8, 9, 8],
        "y": [1, None, 1, 0],
        "bce": ["w", "x", "y", "z"],  # The result overwrites this column.
        "row_index": [0, 1, 2, 3],
    }
    frame = make_frame(columns)

    augmented_frame = ff.augment(frame, make_frame(TRAIN), missing="drop")

    assert type(augmented_frame) is type(frame)
    actual = to_polars(to_dict(augmented_frame))
    if not make_frame.has_row_order:
        actual = actual.sort("row_index")
    assert actual.columns == [*columns, "p_base", "h_base", "unseen", "h_pred"]
    expected = {
        "y_pred": EVAL["y_pred"],
        "p_base": [7 / 9, None, 0.75, 3 / 7],
        "h_base": [compute_entropy(7 / 9), None, compute_entropy(0.75), compute_entropy(3 / 7)],
        "unseen": [False, None, True, False],
        "h_pred": [compute_entropy(0.8), None, compute_entropy(0.6), compute_entropy(0.4)],
        "bce": [compute_log_loss(0.8, 1), None, compute_log_loss(0.6, 1), compute_log_loss(0.4, 0)],
    }
    assert_columns(actual, expected)


def test_augment_preserves_duplicate_index():
    frame = pd.DataFrame(EVAL, index=[5, 5, 1, 5])

    actual = frame.fig.augment(to_polars(TRAIN), y=None)

    assert actual.index.equals(frame.index)
    assert "bce" not in actual
    assert_columns(actual, {"h_pred": map(compute_entropy, EVAL["y_pred"])})


@pytest.mark.parametrize(
    ("y", "column_names"),
    [
        pytest.param("y", ["item_id", "y"], id="with_outcomes"),
        pytest.param(None, ["item_id"], id="without_outcomes"),
    ],
)
def test_augment_without_predictions(make_frame, y, column_names):
    frame = make_frame({name: EVAL[name] for name in column_names})

    augmented_frame = ff.augment(frame, to_polars(TRAIN), y=y, y_pred=None)

    actual = to_polars(to_dict(augmented_frame))
    assert actual.columns == [*column_names, "p_base", "h_base", "unseen"]
    assert_columns(actual.sort("item_id"), {"p_base": [7 / 9, 7 / 9, 3 / 7, 3 / 7]})


def test_augment_keeps_empty_column_name():
    frame = to_polars(EVAL).with_row_index("")

    assert ff.augment(frame, to_polars(TRAIN)).columns[: frame.width] == frame.columns
