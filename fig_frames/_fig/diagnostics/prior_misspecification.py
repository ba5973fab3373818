"""Detection of a default prior that is too far from the train mean."""

from collections.abc import Sequence

import numpy as np

from fig_frames._contracts.exceptions import ShrinkageWarning, emit_warning
from fig_frames._engine import AggregateTable
from fig_frames._fig.baseline.prior import Prior
from fig_frames._fig.formulas import compute_base_rate, compute_entropy
from fig_frames._utils.formatting import format_values
from fig_frames._utils.typing import Array

_MAX_FIG_GAIN = 0.03
"""The warning requires that ``shrink_to="mean"`` improves the base rates by more FIG than this."""
_MIN_LOSS_REDUCTION = 20.0
"""In nats. A smaller reduction may be sampling noise, and any very small frame shows one."""


def warn_if_prior_misspecified(
    counts: AggregateTable, within_aliases: Sequence[str], prior: Prior, global_mean: float
) -> None:
    """Warn if ``shrink_to="mean"`` has a clearly lower leave-one-out log loss than the default.

    ``counts`` has ``n`` and ``n_correct`` by ``within_aliases`` and item. Each group is tested
    separately. ``global_mean`` is the proportion correct of all groups.
    """
    if prior.explicit_keywords:
        return
    if not within_aliases and _is_loss_reduction_negligible(counts, prior, global_mean):
        return

    total_counts = counts["n"]
    correct_counts = counts["n_correct"]
    group_offsets = counts.get_group_offsets(*within_aliases)
    group_totals = np.add.reduceat(total_counts, group_offsets)
    group_means = np.add.reduceat(correct_counts, group_offsets) / group_totals
    prior_means = group_means.take(counts.get_group_indices(*within_aliases))
    item_reductions = _compute_loss_reductions(counts, prior, prior_means)
    loss_reductions = np.add.reduceat(item_reductions, group_offsets)
    if loss_reductions.max() < _MIN_LOSS_REDUCTION:
        return

    p_base = compute_base_rate(correct_counts, total_counts, prior.alpha, prior.beta)
    base_entropies = np.add.reduceat(total_counts * compute_entropy(p_base), group_offsets)
    fig_gains = (loss_reductions >= _MIN_LOSS_REDUCTION) * loss_reductions / base_entropies
    worst_index = fig_gains.argmax()
    if fig_gains[worst_index] > _MAX_FIG_GAIN:
        group_clause = ""
        if within_aliases:
            group_key = counts.take(group_offsets[[worst_index]]).get_key_examples(*within_aliases)
            group_clause = f" in the group {format_values(group_key)}"
        emit_warning(
            f"{group_means[worst_index]:.0%} of the train responses{group_clause} are correct, but "
            "items have few responses, so the default prior shrinks their base rates strongly "
            "toward 50%. A constant prediction can then outperform the base rates, and every gain "
            "is overestimated. Shrinking toward the train mean would improve the base rates by "
            f'about {fig_gains[worst_index]:.2f} of FIG. Pass shrink_to="empirical", which fits '
            'the prior to train, or shrink_to="half" to keep the default.',
            ShrinkageWarning,
        )


def _is_loss_reduction_negligible(counts: AggregateTable, prior: Prior, global_mean: float) -> bool:
    """Return True if a cheap upper bound of the loss reduction is below the minimum."""
    alpha_shift = (prior.alpha + prior.beta) * global_mean - prior.alpha
    # No item's loss falls by more than |alpha_shift| nats. This bound excludes most frames.
    if len(counts) * abs(alpha_shift) < _MIN_LOSS_REDUCTION:
        return True
    # This tighter bound follows from log(1 + x) <= x.
    correct_counts = counts["n_correct"]
    slope = np.add.reduce(1 / (counts["n"] - correct_counts + 1) - 1 / (correct_counts + 1))
    return bool(alpha_shift * slope < _MIN_LOSS_REDUCTION)


def _compute_loss_reductions(counts: AggregateTable, prior: Prior, prior_means: Array) -> Array:
    """Return each item's reduction in leave-one-out log loss if the prior has ``prior_means``.

    When a correct response is left out, its predicted probability is
    ``(n_correct - 1 + alpha) / (n - 1 + alpha + beta)``, and likewise for an incorrect one. Both
    priors have the same ``alpha + beta``, so the denominators cancel.
    """

    def compute_reduction(
        outcome_counts: Array, new_pseudo_counts: Array, old_pseudo_count: float
    ) -> Array:
        remaining_counts = np.maximum(outcome_counts - 1.0, 1e-9)
        ratios = (remaining_counts + new_pseudo_counts) / (remaining_counts + old_pseudo_count)
        return np.asarray(outcome_counts * np.log(ratios))

    alpha, beta = Prior(target="mean").compute_pseudo_counts(prior_means, prior.alpha + prior.beta)
    reductions = compute_reduction(counts["n_correct"], alpha, prior.alpha)
    reductions += compute_reduction(counts["n"] - counts["n_correct"], beta, prior.beta)
    return reductions
