"""The tensor functions must return the same scores and warnings as the array functions."""

import numpy as np
import pytest

pytest.importorskip("torch", reason="requires the extra 'torch'")

import torch

import fig_frames as ff
from fig_frames.torch import (
    fig_c_loss,
    fig_v_loss,
    fractional_information_gain_confidence_torch,
    fractional_information_gain_validation_torch,
    precompute_baseline_torch,
)
from tests.torch.fixtures import (
    BASELINE,
    ITEM_IDS,
    ITEM_IDS_TRAIN,
    MASK,
    STUDENT_IDS,
    Y_PRED,
    Y_TRAIN,
    Y,
    to_tensors,
)
from tests.utils.assertions import assert_mentions, assert_raises, assert_warns, to_approx

parametrize_logits = pytest.mark.parametrize(
    "logits", [False, True], ids=["probabilities", "logits"]
)


def assert_scores_equal(actual, expected):
    """Assert that two dicts of scalars, arrays or tensors have equal keys and values."""
    assert list(actual) == list(expected)
    for name, actual_value in actual.items():
        if isinstance(actual_value, torch.Tensor | np.ndarray):
            actual_value = actual_value.tolist()
        assert actual_value == to_approx(np.asarray(expected[name]).tolist()), name


def build_padded_batch(logits):
    """Return the predictions, outcomes and item IDs, with invalid values where masked."""
    y_pred = np.log(Y_PRED / (1 - Y_PRED)) if logits else Y_PRED
    return to_tensors(
        np.where(MASK, y_pred, np.nan), np.where(MASK, Y, -1), np.where(MASK, ITEM_IDS, -(2**63))
    )


def compute_array_validation(student_ids, **options):
    """Score the unmasked positions with the array function. ``student_ids`` has shape (5, 9)."""
    eval_arrays = [array[MASK] for array in (Y_PRED, Y, ITEM_IDS, student_ids)]
    return ff.fractional_information_gain_validation(
        *eval_arrays, Y_TRAIN, ITEM_IDS_TRAIN, **options
    )


@parametrize_logits
def test_validation_and_loss_padded_batch(logits):
    batch = build_padded_batch(logits)
    options = {"baseline": BASELINE, "logits": logits, "mask": torch.tensor(MASK)}
    calibration_options = {"calibration": True, "calib_warn_threshold": 1}

    actual = fractional_information_gain_validation_torch(*batch, **options, **calibration_options)
    loss = fig_v_loss(*batch, **options)

    expected = compute_array_validation(STUDENT_IDS, **calibration_options)
    assert_scores_equal(actual, expected)
    assert loss.item() == to_approx(-expected["fig_v"])


@parametrize_logits
def test_confidence_and_loss_padded_batch(logits):
    y_pred, _, item_ids = build_padded_batch(logits)
    options = {"baseline": BASELINE, "logits": logits, "mask": torch.tensor(MASK)}

    actual = fractional_information_gain_confidence_torch(y_pred, item_ids, **options)
    loss = fig_c_loss(y_pred, item_ids, **options)

    expected = ff.fractional_information_gain_confidence(
        Y_PRED[MASK], ITEM_IDS[MASK], STUDENT_IDS[MASK], Y_TRAIN, ITEM_IDS_TRAIN
    )
    assert_scores_equal(actual, expected)
    assert loss.item() == to_approx(-expected["fig_c"])


@pytest.mark.parametrize(
    "convert_ids",
    [
        pytest.param(torch.tensor, id="integer_tensor"),
        pytest.param(lambda ids: torch.tensor(ids * 10**15), id="sparse_integer_tensor"),
        pytest.param(lambda ids: torch.tensor(ids).float(), id="float_tensor"),
        pytest.param(lambda ids: [f"q{value}" for value in ids], id="string_list"),
        pytest.param(list, id="integer_list"),
    ],
)
def test_validation_flat_input_id_types(convert_ids):
    arguments = (
        Y_PRED.ravel().tolist(),
        Y.ravel(),
        convert_ids(ITEM_IDS.ravel()),
        convert_ids(STUDENT_IDS.ravel()[::-1].copy()),
        Y_TRAIN,
        convert_ids(ITEM_IDS_TRAIN),
    )

    actual = fractional_information_gain_validation_torch(*arguments, alpha=1)

    assert_scores_equal(actual, ff.fractional_information_gain_validation(*arguments, alpha=1))


def test_validation_padded_string_ids_with_repeated_students():
    baseline = ff.Baseline.from_arrays(Y_TRAIN, ITEM_IDS_TRAIN.astype(str))
    y_pred = torch.tensor(Y_PRED)[..., None]
    item_ids = np.where(MASK, ITEM_IDS.astype(str), None)
    student_id_per_row = np.array(list("abaab"))

    actual = fractional_information_gain_validation_torch(
        y_pred, Y, item_ids, student_id_per_row, baseline=baseline, mask=MASK.astype(int)
    )

    assert_scores_equal(actual, compute_array_validation(student_id_per_row[STUDENT_IDS]))


def test_validation_exact_bfloat16_ids():
    options = {"baseline": BASELINE, "mask": MASK}
    # The padding value 9999 is not exact in bfloat16, but it is masked.
    item_ids = torch.tensor(np.where(MASK, ITEM_IDS, 9999)).bfloat16()
    student_ids = torch.tensor(np.where(MASK, STUDENT_IDS, 9999)).bfloat16()

    actual = fractional_information_gain_validation_torch(
        Y_PRED, Y, item_ids, student_ids, **options
    )

    expected = fractional_information_gain_validation_torch(Y_PRED, Y, ITEM_IDS, **options)
    assert_scores_equal(actual, expected)


def test_validation_warns_of_unseen_items_and_extreme_predictions():
    y_pred, y, item_ids = to_tensors([[1.0, 0.0]], [[1, 1]], [[98, 99]])

    with assert_warns(ff.FigWarning) as records:
        fractional_information_gain_validation_torch(y_pred, y, item_ids, baseline=BASELINE)

    categories = [record.category for record in records]
    assert categories == [ff.UnseenItemsWarning, ff.ExtremePredictionWarning]
    assert_mentions(records[0].message, "98, 99")
    assert_mentions(records[1].message, "eps", "1 row")


def test_validation_warns_of_reversed_predictions():
    logits = torch.tensor(1.0 - 2 * Y_TRAIN)

    with assert_warns(ff.ReversedPredictionWarning, "'y_pred_eval'") as records:
        fractional_information_gain_validation_torch(
            logits, Y_TRAIN, ITEM_IDS_TRAIN, ITEM_IDS_TRAIN, baseline=BASELINE, logits=True
        )

    assert records[0].filename == __file__


def test_confidence_warns_of_hard_labels():
    with assert_warns(ff.ExtremePredictionWarning, "'y_pred_eval'", "predict_proba"):
        fractional_information_gain_confidence_torch(torch.tensor(Y), ITEM_IDS, baseline=BASELINE)


def test_confidence_warns_of_probabilities_passed_as_logits():
    y_pred, item_ids, student_ids = to_tensors(
        Y_PRED.ravel(), ITEM_IDS.ravel() % 30, STUDENT_IDS.ravel()
    )

    with assert_warns(ff.FigWarning, "logits=False"):
        fractional_information_gain_confidence_torch(
            y_pred, item_ids, student_ids, baseline=BASELINE, logits=True
        )


def test_precompute_baseline_matches_from_arrays():
    y, item_ids = to_tensors(Y, ITEM_IDS)

    # The options are positional, to test their order: use_shrinkage, alpha, beta.
    actual = precompute_baseline_torch(y, item_ids, True, 1, 3)

    expected = ff.Baseline.from_arrays(Y.ravel(), ITEM_IDS.ravel(), alpha=1, beta=3)
    assert actual.to_frame().rows() == expected.to_frame().rows()


def test_module_getattr_unknown_name():
    with assert_raises(AttributeError, "'FigC'"):
        _ = ff.torch.FigC
