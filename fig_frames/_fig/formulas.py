"""Elementwise formulas for NumPy arrays, torch tensors and narwhals expressions.

Entropies and losses are in nats.
"""

from fig_frames._utils.expressions import absolute, floor, log
from fig_frames._utils.typing import ColumnExpression, ExpressionT

DEFAULT_EPS = 1e-12
ECE_BIN_COUNT = 10
_BIN_EDGE_TOLERANCE = 3e-8


def compute_base_rate(
    correct_count: ExpressionT, total_count: ExpressionT, alpha: float, beta: float
) -> ExpressionT:
    """Return the proportion correct after adding the pseudo-counts ``alpha`` and ``beta``."""
    return (correct_count + alpha) / (total_count + (alpha + beta))


def clip_probability(p: ExpressionT, eps: float) -> ExpressionT:
    return p.clip(eps, 1.0 - eps)


def compute_entropy(p: ExpressionT) -> ExpressionT:
    q = 1.0 - p
    return -(p * log(p) + q * log(q))


def compute_surprisal(p: ExpressionT) -> ExpressionT:
    return -log(p)


def compute_cross_entropy(p: ExpressionT, y_complement: ExpressionT) -> ExpressionT:
    """Return the binary cross-entropy of the prediction ``p``.

    ``y_complement`` is ``1 - y``, so ``|p - y_complement|`` is the predicted probability of the
    observed outcome.
    """
    return compute_surprisal(absolute(p - y_complement))


def compute_expected_loss(p: ExpressionT, observed_rate: ExpressionT, eps: float) -> ExpressionT:
    """Return the mean cross-entropy of ``p`` on outcomes whose mean is ``observed_rate``."""
    p = clip_probability(p, eps)
    return observed_rate * compute_surprisal(p) + (1.0 - observed_rate) * compute_surprisal(1.0 - p)


def compute_fig(loss: ExpressionT, base_entropy: ExpressionT) -> ExpressionT:
    """Return the proportion of ``base_entropy`` that is removed when ``loss`` remains."""
    return 1.0 - loss / base_entropy


def is_degenerate_rate(p_base: ExpressionT) -> ExpressionT:
    """Return True where the base rate is 0 or 1, so that its entropy is 0."""
    return (p_base <= 0) | (p_base >= 1)


def compute_item_columns(p_base: ExpressionT, eps: float) -> dict[str, ExpressionT]:
    """Precompute the logarithms of the base rates, once per item instead of once per row.

    ``h_base`` is the entropy. The cross-entropy of the base rate on a row is
    ``loss_if_correct + (1 - y) * extra_loss_if_incorrect``.
    """
    p = clip_probability(p_base, eps)
    q = 1.0 - p
    loss_if_correct = compute_surprisal(p)
    loss_if_incorrect = compute_surprisal(q)
    return {
        "h_base": p * loss_if_correct + q * loss_if_incorrect,
        "loss_if_correct": loss_if_correct,
        "extra_loss_if_incorrect": loss_if_incorrect - loss_if_correct,
    }


def compute_bin_index(p: ColumnExpression, bin_count: int) -> ColumnExpression:
    """Return the index of the equal-width, left-closed bin of [0, 1] that contains ``p``.

    A value that is below an edge only by rounding error belongs to the bin above that edge.
    """
    return floor((p + _BIN_EDGE_TOLERANCE) * float(bin_count)).clip(0.0, bin_count - 1.0)
