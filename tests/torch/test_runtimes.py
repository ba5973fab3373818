"""Inference mode, mixed precision, ``torch.compile``, and devices without float64."""

import math
from unittest import mock

import pytest

pytest.importorskip("torch", reason="requires the extra 'torch'")
pytest.importorskip("torchmetrics", reason="requires the extra 'torch'")

import torch
from torch.utils._python_dispatch import TorchDispatchMode

import fig_frames as ff
from fig_frames.torch import (
    FigV,
    _device_baseline,
    fig_v_loss,
    fractional_information_gain_validation_torch,
)
from tests.torch.fixtures import (
    BASELINE,
    ITEM_IDS,
    ITEM_IDS_TRAIN,
    LOSS_FUNCTIONS,
    MASK,
    STUDENT_IDS,
    Y_PRED,
    Y_TRAIN,
    Y,
    to_tensors,
)
from tests.utils.assertions import assert_contract_error, to_approx


class NoFloat64Mode(TorchDispatchMode):
    """Make the CPU reject float64 tensors, as Apple's GPUs do."""

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        if getattr(result, "dtype", None) == torch.float64:
            raise TypeError("This device does not support float64.")
        return result


def compute_weight_update(loss_scale, use_float16):
    """Run one SGD step through a ``GradScaler``, and return the change of the only weight."""
    initial_weight = -3.0
    model = torch.nn.Linear(1, 1, bias=False)
    torch.nn.init.constant_(model.weight, initial_weight)
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    scaler = torch.amp.GradScaler("cpu", loss_scale, enabled=use_float16)
    with torch.autocast("cpu", torch.float16, enabled=use_float16):
        y_pred = model(torch.ones(1, 2, 1)).sigmoid()
        loss = fig_v_loss(y_pred, [[1, 1]], [[3, 4]], baseline=BASELINE)
    assert y_pred.dtype == (torch.float16 if use_float16 else torch.float32)
    scaler.scale(loss).backward()
    scaler.step(optimizer)
    return model.weight.item() - initial_weight


def compute_scores_and_gradients(y_pred, y, logits):
    """Run both losses, the validation function and ``FigV``, and return a list of floats."""
    options = {"baseline": BASELINE, "logits": logits, "mask": MASK}
    leaf = y_pred.clone().requires_grad_()
    losses = [function(leaf, y, ITEM_IDS, **options) for function in LOSS_FUNCTIONS.values()]
    sum(losses).backward()
    assert leaf.grad.isfinite().all()

    validation_scores = fractional_information_gain_validation_torch(
        y_pred, y, ITEM_IDS, calibration=True, calib_warn_threshold=1, **options
    )
    metric = FigV(BASELINE, logits)
    metric_scores = metric(y_pred, y, ITEM_IDS, STUDENT_IDS, MASK)

    scores = [*losses, validation_scores["fig_v_pooled"], *metric_scores.values()]
    # The first four predictions are the extreme ones, whose gradients need only be finite.
    gradients = leaf.grad.view(-1)[4:]
    return [score.item() for score in scores] + gradients.tolist()


def test_fig_v_loss_reuses_device_baseline_after_inference_mode():
    baseline = ff.Baseline.from_arrays(Y_TRAIN, ITEM_IDS_TRAIN)
    y_pred, y, item_ids = to_tensors(Y_PRED, Y, ITEM_IDS)

    with mock.patch.object(
        _device_baseline, "DeviceBaseline", wraps=_device_baseline.DeviceBaseline
    ) as constructor:
        with torch.inference_mode():
            fig_v_loss(y_pred, y, item_ids, baseline=baseline)
        loss = fig_v_loss(y_pred.requires_grad_(), y, item_ids, baseline=baseline)
        loss.backward()

    assert constructor.call_count == 1


def test_fig_v_loss_grad_scaler_matches_float32():
    actual = compute_weight_update(2.0**8, use_float16=True)

    expected = compute_weight_update(2.0**8, use_float16=False)
    assert actual == to_approx(expected, 2e-3)


def test_fig_v_loss_grad_scaler_skips_step_on_overflow():
    actual = compute_weight_update(2.0**16, use_float16=True)

    assert actual == to_approx(0.0, 2e-3)


@pytest.mark.parametrize(
    "student_ids", [torch.tensor(STUDENT_IDS % 2), list("abaab")], ids=["tensor", "strings"]
)
def test_fig_v_loss_compiled_matches_eager(student_ids):
    y_pred = torch.tensor(Y_PRED, requires_grad=True)
    y, item_ids, mask = to_tensors(Y, ITEM_IDS, MASK)

    def compute_loss(y_pred):
        return 2 * fig_v_loss(y_pred / 2, y, item_ids, student_ids, baseline=BASELINE, mask=mask)

    eager_loss = compute_loss(y_pred)
    compiled_loss = torch.compile(compute_loss, backend="aot_eager")(y_pred)

    assert compiled_loss.item() == to_approx(eager_loss.item())
    eager_gradient = torch.autograd.grad(eager_loss, y_pred)
    compiled_gradient = torch.autograd.grad(compiled_loss, y_pred)
    torch.testing.assert_close(compiled_gradient, eager_gradient)


@pytest.mark.parametrize("logits", [False, True], ids=["probabilities", "logits"])
@pytest.mark.filterwarnings("ignore::fig_frames.ExtremePredictionWarning")
def test_scores_without_float64(logits):
    y_pred = torch.tensor(Y_PRED).float()
    y_pred[0, :4] = torch.tensor([0, 0, 1, 1])
    if logits:
        y_pred -= 0.5
    y = Y.copy()
    y[0, :4] = [0, 1, 0, 1]
    expected = compute_scores_and_gradients(y_pred, y, logits)

    with NoFloat64Mode():
        actual = compute_scores_and_gradients(y_pred, y, logits)

    assert actual == to_approx(expected, 1e-5)


@pytest.mark.parametrize(("logits", "check"), [(False, "probability"), (True, "logit")])
def test_fig_v_loss_without_float64_rejects_infinity(logits, check):
    y_pred = torch.full(Y_PRED.shape, math.inf)

    with NoFloat64Mode(), assert_contract_error(check, "'y_pred_eval'"):
        fig_v_loss(y_pred, Y, ITEM_IDS, baseline=BASELINE, logits=logits, mask=MASK)
