"""The loss and ``FigV.update``, against hand-written code, torchmetrics and the reference package.

They run on a CUDA device if there is one, and otherwise on the CPU.
"""

from functools import partial

import torch
from fig import fig_torch
from torch.nn.functional import binary_cross_entropy, binary_cross_entropy_with_logits
from torchmetrics.classification import BinaryAccuracy

import fig_frames as ff
from benchmarks.data import generate_responses
from benchmarks.reporting import print_header, print_row
from benchmarks.timing import time_interleaved
from fig_frames.torch import FigV, fig_v_loss

_ITEM_COUNT = 1_000
_HIDDEN_SIZE_BY_DEVICE = {"cuda": 128, "cpu": 32}
_UPDATES_PER_ROUND = 20


class PaddedBatch:
    """Simulated sequences of shape (students, steps), half of which is padding."""

    def __init__(self, shape, device):
        student_count, step_count = shape
        responses, train = generate_responses(student_count * step_count, _ITEM_COUNT, 1)

        def to_tensor(column):
            return torch.tensor(responses[column].to_numpy(), device=device).view(shape)

        self.y_pred = to_tensor("y_pred").float()
        self.y = to_tensor("y").float()
        self.item_ids = to_tensor("item_id")
        self.student_ids = torch.arange(student_count, device=device)
        lengths = torch.linspace(1, step_count, student_count, device=device)
        self.mask = torch.arange(step_count, device=device) < lengths[:, None]

        train_arrays = train["y"].to_numpy(), train["item_id"].to_numpy()
        self.baseline = ff.Baseline.from_arrays(*train_arrays)
        train_tensors = [torch.tensor(values, device=device) for values in train_arrays]
        self.reference_baseline = fig_torch.precompute_baseline_torch(*train_tensors)
        rows = ff.augment(responses, self.baseline)
        self.entropy_by_item = torch.zeros(int(self.item_ids.max()) + 1, device=device)
        row_entropies = torch.tensor(rows["h_base"].to_numpy(), device=device).float()
        self.entropy_by_item[self.item_ids.view(-1)] = row_entropies


def build_losses(batch, *, use_logits, with_student_ids):
    """Return each contender's loss, as a function of the predictions."""
    compute_bce = binary_cross_entropy_with_logits if use_logits else binary_cross_entropy
    position_ids = batch.student_ids[:, None].expand_as(batch.y)

    def compute_our_loss(predictions, validate_args):
        return fig_v_loss(
            predictions,
            batch.y,
            batch.item_ids,
            batch.student_ids if with_student_ids else None,
            baseline=batch.baseline,
            logits=use_logits,
            mask=batch.mask,
            validate_args=validate_args,
        )

    def compute_hand_written_loss(predictions):
        loss_sums = (compute_bce(predictions, batch.y, reduction="none") * batch.mask).sum(1)
        entropy_sums = (batch.entropy_by_item[batch.item_ids] * batch.mask).sum(1)
        return (loss_sums / entropy_sums).mean() - 1

    def compute_reference_loss(predictions):
        probabilities = predictions.sigmoid() if use_logits else predictions
        tensors = [probabilities, batch.y, batch.item_ids, position_ids]
        unmasked_tensors = [tensor[batch.mask] for tensor in tensors]
        return fig_torch.fig_v_loss(*unmasked_tensors, baseline=batch.reference_baseline)

    return {
        "Ours": partial(compute_our_loss, validate_args=True),
        "`validate_args=False`": partial(compute_our_loss, validate_args=False),
        "Hand-written": compute_hand_written_loss,
        "Reference": compute_reference_loss,
    }


def _run_backward_pass(compute_loss, compute_predictions):
    loss = compute_loss(compute_predictions())
    loss.backward()
    return round(loss.item(), 4)  # Every contender computes in float32.


def _build_recurrent_model(batch, hidden_size):
    """Return a function that computes the logits of an LSTM over the batch's items."""
    torch.manual_seed(0)
    device = batch.y.device
    embedding = torch.nn.Embedding(len(batch.entropy_by_item), hidden_size, device=device)
    lstm = torch.nn.LSTM(hidden_size, hidden_size, batch_first=True, device=device)
    head = torch.nn.Linear(hidden_size, 1, device=device)
    return lambda: head(lstm(embedding(batch.item_ids))[0]).squeeze(-1)


def _print_loss_table(batch, settings):
    probabilities = batch.y_pred.clone().requires_grad_()
    logits = batch.y_pred.logit().requires_grad_()
    hidden_size = _HIDDEN_SIZE_BY_DEVICE[logits.device.type]
    cases = {
        "logits": (lambda: logits, True, False),
        "logits, student IDs": (lambda: logits, True, True),
        "probabilities": (lambda: probabilities, False, False),
        f"an LSTM of {hidden_size} units": (
            _build_recurrent_model(batch, hidden_size),
            True,
            False,
        ),
    }
    for index, (name, (compute_predictions, use_logits, with_ids)) in enumerate(cases.items()):
        losses = build_losses(batch, use_logits=use_logits, with_student_ids=with_ids)
        if not index:
            shape = " x ".join(map(str, batch.y.shape))
            title = f"Forward and backward pass on {shape}, on {batch.y.device}: milliseconds"
            print_header(title, "Input", *losses)
        contenders = {
            contender: partial(_run_backward_pass, compute_loss, compute_predictions)
            for contender, compute_loss in losses.items()
        }
        seconds = time_interleaved(contenders, settings, round_count=15)
        print_row(name, *(f"{1_000 * seconds[contender]:.2f}" for contender in losses))


def _run_updates(metric, *arguments):
    for _ in range(_UPDATES_PER_ROUND):
        metric.update(*arguments)
    if arguments[0].is_cuda:
        torch.cuda.synchronize()
    return 0  # The metrics differ, so there is no checksum to compare.


def _print_update_table(batch, settings):
    logits = batch.y_pred.logit()
    arguments = (logits, batch.y, batch.item_ids, batch.student_ids, batch.mask)
    print_header(
        "One update of a metric: milliseconds", "`validate_args`", "`FigV`", "`BinaryAccuracy`"
    )
    for validate_args in (True, False):
        metric = FigV(batch.baseline, logits=True, validate_args=validate_args).to(logits.device)
        accuracy = BinaryAccuracy(validate_args=validate_args).to(logits.device)
        contenders = {
            "FigV": partial(_run_updates, metric, *arguments),
            "BinaryAccuracy": partial(_run_updates, accuracy, logits, batch.y),
        }
        seconds = time_interleaved(contenders, settings, round_count=15)
        milliseconds = [1_000 * seconds[name] / _UPDATES_PER_ROUND for name in contenders]
        print_row(str(validate_args), *(f"{value:.2f}" for value in milliseconds))


def run_suite(settings):
    batch = PaddedBatch(settings.batch_shape, "cuda" if torch.cuda.is_available() else "cpu")
    _print_loss_table(batch, settings)
    _print_update_table(batch, settings)
