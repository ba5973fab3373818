"""The gradients of the losses and scores, and a training loop that uses them."""

import math

import pytest

pytest.importorskip("torch", reason="requires the extra 'torch'")

import torch

import fig_frames as ff
from fig_frames.torch import fig_v_loss, fractional_information_gain_validation_torch
from tests.torch.fixtures import (
    BASELINE,
    ITEM_IDS,
    LOSS_FUNCTIONS,
    MASK,
    STUDENT_IDS,
    Y_PRED,
    Y,
    to_tensors,
)
from tests.utils.assertions import assert_contract_error, assert_warns

parametrize_logits = pytest.mark.parametrize(
    "logits", [False, True], ids=["probabilities", "logits"]
)
parametrize_ids = pytest.mark.parametrize(
    "ids", [torch.tensor(ITEM_IDS), ITEM_IDS], ids=["tensor", "array"]
)


class KnowledgeTracingModel(torch.nn.Module):
    """A bias per item, plus a recurrent function of the student's previous outcomes."""

    def __init__(self, item_count):
        super().__init__()
        self.item_bias = torch.nn.Embedding(item_count, 1)
        self.gru = torch.nn.GRU(1, 4, batch_first=True)
        self.output_layer = torch.nn.Linear(4, 1)

    def forward(self, item_ids, y):
        """Map tensors of shape (student, time) to logits of shape (student, time, 1)."""
        previous_outcomes = torch.nn.functional.pad(2.0 * y - 1, (1, -1))
        hidden_states, _ = self.gru(previous_outcomes[..., None])
        return self.item_bias(item_ids) + self.output_layer(hidden_states)


def to_padded_tensors(frame):
    """Return the item IDs and outcomes with shape (student, time). Padding has the outcome -1."""
    shape = (frame["student_id"].n_unique(), frame["position"].max() + 1)
    student_indices = (frame["student_id"].rank("dense") - 1).to_list()
    time_indices = frame["position"].to_list()
    item_ids = torch.zeros(shape, dtype=torch.long)
    item_ids[student_indices, time_indices] = torch.tensor(frame["item_id"].to_list())
    y = torch.full(shape, -1)
    y[student_indices, time_indices] = torch.tensor(frame["y"].to_list())
    return item_ids, y


def evaluate_model(model, frame, baseline):
    item_ids, y = to_padded_tensors(frame)
    probabilities = model(item_ids, y)[y >= 0].sigmoid()
    y_pred = probabilities.detach().numpy().ravel()
    return frame.with_columns(y_pred=y_pred).fig.validation(baseline)


@parametrize_logits
@pytest.mark.parametrize(
    "student_ids", [None, torch.tensor(STUDENT_IDS % 2)], ids=["student_per_row", "explicit_ids"]
)
@pytest.mark.parametrize("loss_name", LOSS_FUNCTIONS)
def test_loss_gradcheck(loss_name, student_ids, logits):
    y_pred = torch.tensor(8 * Y_PRED - 4 if logits else Y_PRED, requires_grad=True)
    y, item_ids, mask = to_tensors(Y, ITEM_IDS, MASK)
    options = {"baseline": BASELINE, "logits": logits, "mask": mask, "student_id_eval": student_ids}

    def compute_loss(y_pred):
        return LOSS_FUNCTIONS[loss_name](y_pred, y, item_ids, **options)

    assert torch.autograd.gradcheck(compute_loss, y_pred)


@parametrize_logits
@pytest.mark.parametrize(
    "dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64], ids=str
)
@pytest.mark.parametrize("loss_name", LOSS_FUNCTIONS)
def test_loss_finite_for_extreme_predictions(loss_name, dtype, logits):
    limits = torch.finfo(dtype)
    if logits:
        extreme_values = [limits.max, limits.max, -limits.max, 30, -30]
    else:
        extreme_values = [0, 1, limits.tiny * limits.eps, 1e-7, 1 - limits.eps]
    # The last position of each row is NaN, and is masked.
    y_pred = torch.tensor([[*extreme_values, math.nan]] * 2, dtype=dtype, requires_grad=True)
    mask = torch.tensor([[True] * 5 + [False]] * 2)
    y = torch.tensor([[0] * 6, [1] * 6])
    item_ids = torch.full((2, 6), 3)

    loss_function = LOSS_FUNCTIONS[loss_name]
    loss = loss_function(y_pred, y, item_ids, baseline=BASELINE, logits=logits, mask=mask)
    loss.backward()

    assert loss.isfinite()
    assert not y_pred.grad.isnan().any()
    # The exact gradient at a very small probability overflows float16.
    if logits or dtype != torch.float16:
        assert y_pred.grad.isfinite().all()
    assert not y_pred.grad[:, -1].any()
    if logits and loss_name == "fig_v":
        # The gradient must not vanish at saturated logits of the wrong sign.
        assert (y_pred.grad[0, [0, 3]] > 0.1).all()
        assert (y_pred.grad[1, [2, 4]] < -0.1).all()


def test_validation_undefined_student_has_zero_gradient():
    baseline = ff.Baseline.from_arrays([1, 1, 1, 0], [7, 7, 8, 8], use_shrinkage=False)
    y_pred = torch.full((2, 2), 0.6, requires_grad=True)
    y = torch.tensor([[1, 0], [1, 1]])
    item_ids = torch.tensor([[7, 7], [8, 8]])

    with assert_warns(ff.UndefinedFigWarning, "1 student"):
        scores = fractional_information_gain_validation_torch(
            y_pred, y, item_ids, baseline=baseline
        )
    total_score = scores["fig_v"] + scores["fig_v_pooled"] + scores["fig_v_by_student"].nansum()
    total_score.backward()

    assert scores["fig_v_by_student"].isnan().tolist() == [True, False]
    assert (y_pred.grad != 0).tolist() == [[False, False], [True, True]]
    assert y_pred.grad.isfinite().all()


@parametrize_ids
def test_fig_v_loss_fully_masked_batch(ids):
    y_pred = torch.tensor(Y_PRED, requires_grad=True)

    loss = fig_v_loss(y_pred, Y, ids, ids, baseline=BASELINE, mask=MASK & False)
    loss.backward()

    assert loss.item() == 0
    assert y_pred.grad.abs().sum().item() == 0


@parametrize_ids
def test_validation_fully_masked_batch(ids):
    y_pred = torch.tensor(Y_PRED, requires_grad=True)

    with assert_contract_error("contract", "mask"):
        fractional_information_gain_validation_torch(
            y_pred, Y, ids, ids, baseline=BASELINE, mask=MASK & False
        )


def test_fig_v_loss_training_exceeds_baseline():
    train, held_out = ff.datasets.simulate_responses(400, 20, mean_length=20, library="polars")
    baseline = train.fig.baseline()
    item_ids, y = to_padded_tensors(train)
    torch.manual_seed(0)
    model = KnowledgeTracingModel(item_count=20)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
    initial_result = evaluate_model(model, held_out, baseline)

    for _ in range(60):
        optimizer.zero_grad()
        logits = model(item_ids, y)
        loss = fig_v_loss(logits, y, item_ids, baseline=baseline, logits=True, mask=y >= 0)
        loss.backward()
        optimizer.step()

    final_result = evaluate_model(model, held_out, baseline)
    assert initial_result.fig_v < initial_result.fig_v_baseline < final_result.fig_v - 0.02
