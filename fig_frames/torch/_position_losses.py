"""The cross-entropy and the entropy of each prediction. All tensors have the batch's shape.

The ``*_losses`` functions are differentiable, and return the cross-entropy, or the entropy if ``y``
is None. The ``*_terms`` functions return ``h_pred`` and, given ``y``, also ``bce``.
"""

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from fig_frames._fig.formulas import (
    clip_probability,
    compute_cross_entropy,
    compute_entropy,
    compute_surprisal,
)

_MAX_LOGIT = 1e20
"""With larger logits, a sum of losses could overflow float32."""


def compute_logit_losses(logits: Tensor, y: Tensor | None) -> Tensor:
    # Clamp the values but not the gradients, so that training can correct any wrong logit.
    logits = logits.clone()
    logits.detach().clamp_(-_MAX_LOGIT, _MAX_LOGIT)
    target = logits.sigmoid() if y is None else y
    return binary_cross_entropy_with_logits(logits, target, reduction="none")


def compute_logit_terms(logits: Tensor, y: Tensor | None) -> dict[str, Tensor]:
    """Compute both terms from one sigmoid and one logarithm. They are not differentiable."""
    logits = logits.detach().clamp(-_MAX_LOGIT, _MAX_LOGIT)
    magnitudes = logits.abs()
    # The likelier outcome has a probability of at least 0.5, whose logarithm cannot overflow.
    probabilities = magnitudes.sigmoid()
    min_losses = probabilities.log().neg_()
    terms = {"h_pred": min_losses.addcmul(magnitudes, probabilities.sub_(1), value=-1)}
    if y is not None:
        # This is the logit's magnitude if the other outcome occurred, and otherwise exactly 0.
        extra_losses = logits.relu().addcmul_(logits, y, value=-1)
        terms["bce"] = extra_losses.add_(min_losses)
    return terms


def compute_probability_losses(y_pred: Tensor, y: Tensor | None, eps: float) -> Tensor:
    p = clip_probability(y_pred, eps)
    if y_pred.dtype == torch.float64:
        return compute_entropy(p) if y is None else compute_cross_entropy(p, 1.0 - y)
    # In float32, 1 - eps rounds to 1, so the complement of p is clipped separately.
    q = clip_probability(1.0 - y_pred, eps)
    if y is None:
        return p * compute_surprisal(p) + q * compute_surprisal(q)
    return compute_surprisal(q.lerp(p, y))


def compute_probability_terms(y_pred: Tensor, y: Tensor | None, eps: float) -> dict[str, Tensor]:
    terms = {"h_pred": compute_probability_losses(y_pred, None, eps)}
    if y is not None:
        terms["bce"] = compute_probability_losses(y_pred, y, eps)
    return terms
