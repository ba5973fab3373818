"""The arguments that the score and loss functions share, including those of the baseline."""

from typing import Any, NamedTuple

from fig_frames._contracts.parameter_validation import validate_boolean, validate_eps
from fig_frames._fig.api.arrays import create_flat_source
from fig_frames._fig.baseline.model import Baseline, baseline
from fig_frames._fig.baseline.prior import DEFAULT_PSEUDO_COUNT, validate_no_shrinkage_keywords
from fig_frames.torch._batch import (
    Batch,
    TensorLike,
    disable_compilation,
    to_numpy,
    validate_id_precision,
)
from fig_frames.torch._batch_scores import BatchScores
from fig_frames.torch._device_baseline import validate_baseline


class TrainArguments(NamedTuple):
    """The arguments that fit a baseline for one call. Each is None if it was not passed."""

    y_train: TensorLike | None
    item_id_train: TensorLike | None
    use_shrinkage: bool | None
    alpha: float | None
    beta: float | None


@disable_compilation
def precompute_baseline_torch(
    y_train: TensorLike,
    item_id_train: TensorLike,
    use_shrinkage: bool = True,
    alpha: float = DEFAULT_PSEUDO_COUNT,
    beta: float = DEFAULT_PSEUDO_COUNT,
) -> Baseline:
    """Fit a baseline on tensors or arrays of the same shape, for reuse as ``baseline=``.

    Parameters
    ----------
    y_train
        The train outcomes.
    item_id_train
        The item of each train outcome.
    use_shrinkage
        Whether to add pseudo-counts to each item's responses. By default they are added.
    alpha
        The pseudo-count of correct responses, 2 by default.
    beta
        The pseudo-count of incorrect responses, 2 by default.

    Examples
    --------
    >>> import torch
    >>> precompute_baseline_torch(torch.tensor([[1, 1], [0, 1]]), torch.tensor([[7, 8], [7, 8]]))
    Baseline(2 items, global_mean=0.7500, alpha=2, beta=2)
    """
    item_ids = to_numpy(item_id_train)
    validate_id_precision("item_id_train", item_id_train, item_ids)
    source = create_flat_source({"y_train": to_numpy(y_train), "item_id_train": item_ids}, "train")
    return baseline(
        source,
        use_shrinkage=use_shrinkage,
        alpha=alpha,
        beta=beta,
        y="y_train",
        item_id="item_id_train",
    )


def _resolve_baseline(fitted_baseline: Baseline | None, train: TrainArguments) -> Baseline:
    """Return ``fitted_baseline``, or fit one on ``train``. Exactly one of them must be passed."""
    raw_keywords = {"use_shrinkage": train.use_shrinkage, "alpha": train.alpha, "beta": train.beta}
    shrinkage_keywords: dict[str, Any] = {
        name: value for name, value in raw_keywords.items() if value is not None
    }
    if fitted_baseline is None and train.y_train is not None and train.item_id_train is not None:
        return precompute_baseline_torch(train.y_train, train.item_id_train, **shrinkage_keywords)
    if fitted_baseline is None or train.y_train is not None or train.item_id_train is not None:
        raise ValueError(
            "Pass either a fitted Baseline as `baseline`, or both `y_train` and `item_id_train`."
        )
    validate_no_shrinkage_keywords(shrinkage_keywords)
    return fitted_baseline


def score_batch(
    y_pred: TensorLike,
    y: TensorLike | None,
    item_ids: TensorLike,
    student_ids: TensorLike | None,
    train: TrainArguments,
    eps: float,
    fitted_baseline: Baseline | None,
    logits: bool,
    mask: TensorLike | None,
    *,
    validate_args: bool = True,
    for_training: bool = False,
) -> BatchScores:
    """Validate the arguments, and compute FIG-V, or FIG-C if ``y`` is None."""
    eps = validate_eps(eps)
    logits = validate_boolean("logits", logits)
    fitted_baseline = _resolve_baseline(fitted_baseline, train)
    batch = Batch(
        y_pred,
        mask,
        logits,
        allow_1d=student_ids is not None,
        validate_args=validate_args,
        for_training=for_training,
    )
    return BatchScores(batch, y, item_ids, student_ids, validate_baseline(fitted_baseline), eps)


def validate_outcomes_not_none(y_eval: TensorLike | None) -> None:
    if y_eval is None:
        raise ValueError("`y_eval` is required for FIG-V; got None. Without outcomes, use FIG-C.")
