"""The score functions, which return the dicts of the array functions."""

from typing import Any

from fig_frames._contracts.parameter_validation import (
    validate_bin_count,
    validate_boolean,
    validate_float,
)
from fig_frames._fig.api.arrays import check_calibration
from fig_frames._fig.baseline.model import Baseline
from fig_frames._fig.formulas import clip_probability
from fig_frames.torch._arguments import TrainArguments, score_batch, validate_outcomes_not_none
from fig_frames.torch._batch import TensorLike, disable_compilation
from fig_frames.torch._results import build_result


@disable_compilation
def fractional_information_gain_validation_torch(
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
) -> dict[str, Any]:
    """Compute FIG-V as differentiable tensors, with the same keys as the array function.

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
    """
    bin_count = validate_bin_count("calib_n_bins", calib_n_bins)
    threshold = validate_float("calib_warn_threshold", calib_warn_threshold, 0, ends="[]")
    validate_outcomes_not_none(y_eval)
    train = TrainArguments(y_train, item_id_train, use_shrinkage, alpha, beta)
    scores = score_batch(
        y_pred_eval, y_eval, item_id_eval, student_id_eval, train, eps, baseline, logits, mask
    )
    result = build_result(scores, "fig_v")
    result["calibration"] = None
    if validate_boolean("calibration", calibration):
        probabilities = clip_probability(scores.batch.compute_unmasked_probabilities(), scores.eps)
        outcomes = scores.batch.select_unmasked(y_eval)
        result["calibration"] = check_calibration(probabilities, outcomes, bin_count, threshold)
    return result


@disable_compilation
def fractional_information_gain_confidence_torch(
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
) -> dict[str, Any]:
    """Compute FIG-C as differentiable tensors.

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
    """
    train = TrainArguments(y_train, item_id_train, use_shrinkage, alpha, beta)
    scores = score_batch(
        y_pred_eval, None, item_id_eval, student_id_eval, train, eps, baseline, logits, mask
    )
    return build_result(scores, "fig_c")
