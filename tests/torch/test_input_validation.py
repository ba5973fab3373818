"""The errors that the tensor functions raise for invalid arguments."""

import math

import numpy as np
import polars as pl
import pytest

pytest.importorskip("torch", reason="requires the extra 'torch'")

import torch

import fig_frames as ff
from fig_frames.torch import fig_v_loss
from tests.torch.fixtures import BASELINE, ITEM_IDS, MASK, STUDENT_IDS, Y_PRED, Y
from tests.utils.assertions import assert_contract_error, assert_raises

VALID_ARGUMENTS = {
    "y_pred_eval": torch.tensor(Y_PRED),
    "y_eval": torch.tensor(Y),
    "item_id_eval": torch.tensor(ITEM_IDS),
    "baseline": BASELINE,
}
TRAIN_ARGUMENTS = {
    "baseline": None,
    "y_train": torch.tensor(Y),
    "item_id_train": torch.tensor(ITEM_IDS),
}
COMPOSITE_KEY_BASELINE = ff.baseline(
    pl.DataFrame({"a": [1], "b": [1], "y": [1]}), item_id=["a", "b"]
)

# Each case has the arguments to override, the check code, and the fragments of the message.
CONTRACT_VIOLATIONS = {
    "y_pred_out_of_range": (
        {"y_pred_eval": torch.tensor(Y_PRED * 4 - 2)},
        "probability",
        ["'y_pred_eval'", "logit"],
    ),
    "y_pred_nan": (
        {"y_pred_eval": torch.full((5, 9), math.nan)},
        "not_nullable",
        ["'y_pred_eval'", "mask="],
    ),
    "y_pred_infinite_logits": (
        {"y_pred_eval": torch.full((5, 9), math.inf), "logits": True},
        "logit",
        ["'y_pred_eval'", "finite"],
    ),
    "y_pred_complex": (
        {"y_pred_eval": torch.tensor(Y_PRED + 0j)},
        "contract",
        ["y_pred_eval", "complex"],
    ),
    "y_pred_flat_without_student_ids": (
        {"y_pred_eval": torch.tensor(Y_PRED.ravel())},
        "contract",
        ["(45,)", "student_id_eval"],
    ),
    "y_unmasked_padding": (
        {"y_eval": torch.tensor(np.where(MASK, Y, -1))},
        "binary_outcome",
        ["'y_eval'", "padding"],
    ),
    "y_almost_one": (
        {"y_eval": torch.tensor(np.where(Y, np.nextafter(1, 0), 0))},
        "binary_outcome",
        ["'y_eval'"],
    ),
    "y_almost_zero": (
        {"y_eval": torch.tensor(np.maximum(Y, 1e-300))},
        "binary_outcome",
        ["'y_eval'"],
    ),
    "y_nan": ({"y_eval": torch.tensor(np.where(Y, np.nan, 0))}, "not_nullable", ["'y_eval'"]),
    "y_shape_mismatch": (
        {"y_eval": torch.tensor(Y[:, 1:])},
        "contract",
        ["y_eval", "(5, 8)", "(5, 9)"],
    ),
    "y_broadcastable_shape": ({"y_eval": torch.tensor(Y[:, :1])}, "contract", ["y_eval", "(5, 1)"]),
    "item_id_fractional": (
        {"item_id_eval": torch.tensor(ITEM_IDS + 0.5)},
        "identifier",
        ["'item_id_eval'", "3.5"],
    ),
    "item_id_dtype_mismatch": (
        {"item_id_eval": ITEM_IDS.astype(str)},
        "same_id_type",
        ["'item_id_eval'", "String"],
    ),
    "item_id_inexact_bfloat16": (
        {"item_id_eval": torch.tensor(ITEM_IDS + 1000).bfloat16()},
        "contract",
        ["item_id_eval", "256"],
    ),
    "item_id_inexact_float16": (
        {"item_id_eval": torch.tensor(ITEM_IDS + 3000).half()},
        "identifier",
        ["'item_id_eval'", "digits"],
    ),
    "student_id_null": (
        {"student_id_eval": ["a", None, "b", "c", "d"]},
        "not_nullable",
        ["'student_id_eval'"],
    ),
    "student_id_inexact_bfloat16": (
        {"student_id_eval": torch.tensor(STUDENT_IDS + 255).bfloat16()},
        "contract",
        ["student_id_eval", "bfloat16"],
    ),
    "student_id_inexact_float16": (
        {"student_id_eval": torch.tensor(STUDENT_IDS + 3000).half()},
        "identifier",
        ["'student_id_eval'", "digits"],
    ),
    "mask_not_boolean": ({"mask": torch.tensor(MASK * 2 - 1)}, "flag", ["'mask'"]),
    "train_shape_mismatch": (
        TRAIN_ARGUMENTS | {"item_id_train": torch.tensor(ITEM_IDS.T)},
        "contract",
        ["y_train", "(5, 9)", "item_id_train", "(9, 5)"],
    ),
    "train_item_id_inexact_bfloat16": (
        TRAIN_ARGUMENTS | {"item_id_train": torch.tensor(ITEM_IDS + 999).bfloat16()},
        "contract",
        ["item_id_train", "bfloat16"],
    ),
    "train_y_padding": (
        TRAIN_ARGUMENTS | {"y_train": -Y},
        "binary_outcome",
        ["'y_train'", "padding"],
    ),
    "baseline_composite_key": ({"baseline": COMPOSITE_KEY_BASELINE}, "contract", ["composite"]),
    "alpha_with_fitted_baseline": ({"alpha": 2.0}, "contract", ["alpha", "Baseline"]),
}


@pytest.mark.parametrize("case_name", CONTRACT_VIOLATIONS)
def test_fig_v_loss_contract_violation(case_name):
    overrides, check, fragments = CONTRACT_VIOLATIONS[case_name]

    with assert_contract_error(check, *fragments) as error_info:
        fig_v_loss(**(VALID_ARGUMENTS | overrides))

    assert isinstance(error_info.value, ValueError)


@pytest.mark.parametrize(
    ("overrides", "fragments"),
    [
        pytest.param({"y_eval": None}, ["y_eval", "FIG-C"], id="y_missing"),
        pytest.param({"baseline": pl.DataFrame()}, ["Baseline", "DataFrame"], id="baseline_type"),
        pytest.param(
            {"baseline": None}, ["baseline", "y_train", "item_id_train"], id="baseline_missing"
        ),
    ],
)
def test_fig_v_loss_invalid_argument(overrides, fragments):
    with assert_raises(ValueError, *fragments):
        fig_v_loss(**(VALID_ARGUMENTS | overrides))
