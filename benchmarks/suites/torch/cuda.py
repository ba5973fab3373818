"""The loss and ``FigV`` on a CUDA device: agreement with the CPU, waits, and graph capture."""

import warnings
from itertools import product

import torch

from benchmarks.reporting import print_header, print_row
from benchmarks.suites.torch.loss import PaddedBatch
from fig_frames.torch import FigV, fig_c_loss, fig_v_loss

_DTYPES = (torch.float64, torch.float32, torch.bfloat16, torch.float16)
_UPDATE_COUNT = 1_000
"""Enough for ``FigV`` to copy its blocks to the host several times."""


def _get_student_id_cases(batch):
    row_ids = batch.student_ids // 2
    return {"none": None, "per row": row_ids, "per position": row_ids[:, None] + batch.item_ids % 2}


def _compute_loss(batch, predictions, student_ids, logits=True, validate_args=True):
    options = {
        "baseline": batch.baseline,
        "mask": batch.mask,
        "logits": logits,
        "validate_args": validate_args,
    }
    return fig_v_loss(predictions, batch.y, batch.item_ids, student_ids, **options)


def _compute_results(batch, predictions, logits):
    """Return both losses with their gradients, and the metric's scores, on the host."""
    results = []
    for student_ids in _get_student_id_cases(batch).values():
        leaf = predictions.to(batch.y.device, copy=True).requires_grad_()
        options = {"baseline": batch.baseline, "mask": batch.mask, "logits": logits}
        for loss in (
            _compute_loss(batch, leaf, student_ids, logits),
            fig_c_loss(leaf, batch.item_ids, student_ids, **options),
        ):
            # The scale keeps float16 gradients out of the subnormal range.
            results += [loss, *torch.autograd.grad(1_024 * loss, leaf)]
        if student_ids is not None:
            metric = FigV(batch.baseline, logits).to(leaf.device)
            metric.update(leaf, batch.y, batch.item_ids, student_ids, batch.mask)
            results += metric.compute().values()
    return [result.detach().cpu() for result in results]


def _print_agreement(cpu_batch, batch):
    print_header(
        "CUDA against the CPU: largest relative difference", "Type", "Input", "Scores", "Gradients"
    )
    for dtype, logits in product(_DTYPES, (True, False)):
        predictions = (cpu_batch.y_pred.logit() if logits else cpu_batch.y_pred).to(dtype)
        actual = _compute_results(batch, predictions, logits)
        expected = _compute_results(cpu_batch, predictions, logits)
        torch.testing.assert_close(actual, expected)
        errors = {0: 0.0, 2: 0.0}
        for first, second in zip(actual, expected, strict=True):
            error = (first.double() - second.double()).abs().max() / second.double().abs().max()
            errors[first.ndim] = max(errors[first.ndim], error.item())
        print_row(
            str(dtype),
            "logits" if logits else "probabilities",
            *(f"{error:.0e}" for error in errors.values()),
        )


def _count_waits(function, *arguments, call_count=1):
    """Return the synchronizations per call, after a first call that copies the baseline."""
    function(*arguments)
    with warnings.catch_warnings(record=True) as records:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        for _ in range(call_count):
            function(*arguments)
        torch.cuda.set_sync_debug_mode("default")
    return sum("called a synchronizing" in str(record.message) for record in records) / call_count


def _run_backward_pass(*arguments):
    _compute_loss(*arguments).backward()


def _print_waits(batch):
    print_header(
        "Synchronizations per batch", "Student IDs", "`validate_args`", "Loss", "`FigV.update`"
    )
    logits = batch.y_pred.logit().requires_grad_()
    for (name, student_ids), validate_args in product(
        _get_student_id_cases(batch).items(), (True, False)
    ):
        loss_waits = _count_waits(
            _run_backward_pass, batch, logits, student_ids, True, validate_args
        )
        update_waits = ""
        if student_ids is not None:
            metric = FigV(batch.baseline, logits=True, validate_args=validate_args).cuda()
            arguments = (logits, batch.y, batch.item_ids, student_ids, batch.mask)
            update_waits = f"{_count_waits(metric.update, *arguments, call_count=_UPDATE_COUNT):g}"
            expected = -_compute_loss(batch, logits.double(), student_ids).detach()
            torch.testing.assert_close(metric.compute()["fig_v"], expected)
        print_row(name, str(validate_args), f"{loss_waits:g}", update_waits)


def _assert_matches_eager(compute_loss, batch, student_ids):
    logits = (batch.y_pred.logit() / 2).requires_grad_()
    actual = compute_loss(logits)
    expected = _compute_loss(batch, logits, student_ids)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(
        torch.autograd.grad(actual, logits), torch.autograd.grad(expected, logits)
    )


def _check_graphs(batch):
    for student_ids in _get_student_id_cases(batch).values():

        def compute_loss(logits, student_ids=student_ids):
            return _compute_loss(batch, logits, student_ids, validate_args=False)

        sample = batch.y_pred.logit().requires_grad_()
        _assert_matches_eager(
            torch.cuda.make_graphed_callables(compute_loss, (sample,)), batch, student_ids
        )
        compiled_loss = torch.compile(compute_loss, fullgraph=torch.__version__ >= "2.13")
        _assert_matches_eager(compiled_loss, batch, student_ids)
    print("\nThe loss and its gradient are unchanged in a CUDA graph, and when compiled.")


def run_suite(settings):
    if not torch.cuda.is_available():
        print("\nSkipped cuda: there is no CUDA device.")
        return
    print(f"\n{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    batch = PaddedBatch(settings.batch_shape, "cuda")
    _print_agreement(PaddedBatch(settings.batch_shape, "cpu"), batch)
    _print_waits(batch)
    _check_graphs(batch)
