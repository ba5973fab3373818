"""The training losses."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from fig_frames._contracts.parameter_validation import validate_boolean
from fig_frames._fig.baseline.model import Baseline
from fig_frames.torch._arguments import TrainArguments, score_batch, validate_outcomes_not_none
from fig_frames.torch._batch import TensorLike, disable_compilation


def _compute_loss(*arguments: Any, validate_args: bool) -> Tensor:
    """Compute the loss, given the positional ``arguments`` of ``score_batch``."""
    scores = score_batch(*arguments, validate_args=validate_args, for_training=True)
    return scores.compute_loss(scores.compute_part_losses())


_compute_loss_eagerly = disable_compilation(_compute_loss)
_CAN_TRACE_BASELINE = torch.__version__ >= "2.13"
"""The compiler of PyTorch 2.4 fails on a ``Baseline``. Versions in between are untested."""


def _select_loss_function(validate_args: bool) -> Callable[..., Tensor]:
    """Return ``_compute_loss``, excluded from compilation if it reads values from the device."""
    is_traceable = not validate_boolean("validate_args", validate_args) and _CAN_TRACE_BASELINE
    return _compute_loss if is_traceable else _compute_loss_eagerly


def fig_v_loss(
    y_pred_eval: TensorLike,
    y_eval: TensorLike,
    item_id_eval: TensorLike,
    student_id_eval: TensorLike | None = None,
    y_train: TensorLike | None = None,
    item_id_train: TensorLike | None = None,
    eps: float = 1e-12,
    use_shrinkage: bool | None = None,
    alpha: float | None = None,
    beta: float | None = None,
    calibration: bool = False,
    calib_n_bins: int = 10,
    calib_warn_threshold: float = 0.1,
    *,
    baseline: Baseline | None = None,
    logits: bool = False,
    mask: TensorLike | None = None,
    validate_args: bool = True,
) -> Tensor:
    """Compute the negative student-weighted FIG-V, or 0 if it is undefined for every student.

    It computes no calibration, and emits no warnings, because they would repeat at every step.

    Parameters
    ----------
    y_pred_eval
        The predictions: 1-D, or (batch, time).
    y_eval
        The outcomes, with the same shape.
    item_id_eval
        The item IDs, with the same shape. They may be strings.
    student_id_eval
        One ID per position or per row. By default each row is one student.
    y_train
        The train outcomes, to fit a baseline for this call only.
    item_id_train
        The item of each train outcome.
    eps
        Predictions and base rates are clipped to ``[eps, 1 - eps]``. Logits are not clipped.
    use_shrinkage
        Whether to add pseudo-counts to each item's responses. By default they are added.
    alpha
        The pseudo-count of correct responses, 2 by default.
    beta
        The pseudo-count of incorrect responses, 2 by default.
    calibration
        Whether to compute the expected calibration error. A loss ignores it.
    calib_n_bins
        The number of its equal-width bins.
    calib_warn_threshold
        The error above which to warn.
    baseline
        A fitted :class:`fig_frames.Baseline`. It is copied to each device once.
    logits
        Whether ``y_pred_eval`` contains logits, which are recommended for training.
    mask
        True at the positions to score. The other positions may contain any value.
    validate_args
        Whether to check the values of the tensors, which waits for the device once. With False and
        integer IDs, the loss never waits, and compiles with ``fullgraph=True``
        from PyTorch 2.13. Shapes are always checked.

    Examples
    --------
    >>> import torch
    >>> baseline = Baseline.from_arrays(y=[1, 1, 0], item_id=[7, 7, 8])
    >>> logits = torch.zeros(1, 3, requires_grad=True)
    >>> y = torch.tensor([[1, 0, -1]])
    >>> items = torch.tensor([[7, 8, -1]])
    >>> fig_v_loss(logits, y, items, baseline=baseline, logits=True, mask=y >= 0).backward()
    >>> logits.grad
    tensor([[-0.3818,  0.3818,  0.0000]])
    """
    validate_outcomes_not_none(y_eval)
    train = TrainArguments(y_train, item_id_train, use_shrinkage, alpha, beta)
    compute_loss = _select_loss_function(validate_args)
    return compute_loss(
        y_pred_eval,
        y_eval,
        item_id_eval,
        student_id_eval,
        train,
        eps,
        baseline,
        logits,
        mask,
        validate_args=validate_args,
    )


def fig_c_loss(
    y_pred_eval: TensorLike,
    item_id_eval: TensorLike,
    student_id_eval: TensorLike | None = None,
    y_train: TensorLike | None = None,
    item_id_train: TensorLike | None = None,
    eps: float = 1e-12,
    use_shrinkage: bool | None = None,
    alpha: float | None = None,
    beta: float | None = None,
    *,
    baseline: Baseline | None = None,
    logits: bool = False,
    mask: TensorLike | None = None,
    validate_args: bool = True,
) -> Tensor:
    """Compute the negative student-weighted FIG-C.

    As the only loss, it rewards confident predictions even if they are wrong.

    Parameters
    ----------
    y_pred_eval
        The predictions: 1-D, or (batch, time).
    item_id_eval
        The item IDs, with the same shape. They may be strings.
    student_id_eval
        One ID per position or per row. By default each row is one student.
    y_train
        The train outcomes, to fit a baseline for this call only.
    item_id_train
        The item of each train outcome.
    eps
        Predictions and base rates are clipped to ``[eps, 1 - eps]``. Logits are not clipped.
    use_shrinkage
        Whether to add pseudo-counts to each item's responses. By default they are added.
    alpha
        The pseudo-count of correct responses, 2 by default.
    beta
        The pseudo-count of incorrect responses, 2 by default.
    baseline
        A fitted :class:`fig_frames.Baseline`. It is copied to each device once.
    logits
        Whether ``y_pred_eval`` contains logits, which are recommended for training.
    mask
        True at the positions to score. The other positions may contain any value.
    validate_args
        Whether to check the values of the tensors, which waits for the device once. With False and
        integer IDs, the loss never waits, and compiles with ``fullgraph=True``
        from PyTorch 2.13. Shapes are always checked.
    """
    train = TrainArguments(y_train, item_id_train, use_shrinkage, alpha, beta)
    compute_loss = _select_loss_function(validate_args)
    return compute_loss(
        y_pred_eval,
        None,
        item_id_eval,
        student_id_eval,
        train,
        eps,
        baseline,
        logits,
        mask,
        validate_args=validate_args,
    )
