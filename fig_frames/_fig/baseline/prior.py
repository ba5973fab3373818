"""The prior of the base rates: pseudo-counts that shrink them toward a common value."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, cast, get_args

import numpy as np

from fig_frames._contracts.exceptions import ContractError
from fig_frames._contracts.parameter_validation import (
    validate_boolean,
    validate_choice,
    validate_float,
)
from fig_frames._engine import AggregateTable
from fig_frames._utils.typing import Array

DEFAULT_PSEUDO_COUNT = 2.0

SHRINKAGE_KEYWORDS = ("use_shrinkage", "alpha", "beta", "shrink_to")

ShrinkTarget: TypeAlias = Literal["half", "mean", "empirical"]

_STRENGTH_GRID = np.geomspace(1, 1_000, 61)
"""The candidates for ``alpha + beta`` of the empirical prior."""
_MIN_MEAN = 1e-9
_LIKELIHOOD_TOLERANCE = 1e-9
"""Per response, in nats. A smaller difference in log likelihood is rounding error."""


class Prior(NamedTuple):
    """The pseudo-counts of correct (``alpha``) and incorrect (``beta``) responses per item."""

    alpha: float = DEFAULT_PSEUDO_COUNT
    beta: float = DEFAULT_PSEUDO_COUNT
    target: ShrinkTarget = "half"
    """Except for "half", the prior mean is the train mean. "empirical" also fits the strength."""
    explicit_keywords: tuple[str, ...] = ()
    """The shrinkage keywords that the user passed."""

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> "Prior":
        """Validate the shrinkage options in ``arguments``. None means that one was not passed."""
        keywords = {
            name: arguments[name] for name in SHRINKAGE_KEYWORDS if arguments.get(name) is not None
        }
        if not keywords:
            return _DEFAULT_PRIOR
        alpha = validate_float("alpha", keywords.get("alpha", DEFAULT_PSEUDO_COUNT), 0)
        beta = validate_float("beta", keywords.get("beta", DEFAULT_PSEUDO_COUNT), 0)
        target = validate_choice(
            "shrink_to", keywords.get("shrink_to", "half"), get_args(ShrinkTarget)
        )
        for name in ("alpha", "beta"):
            if target == "empirical" and name in keywords:
                raise ContractError(
                    f'`{name}` cannot be combined with shrink_to="empirical", which fits alpha and '
                    'beta to train. Omit it, or pass shrink_to="mean" to set their sum yourself.'
                )
        if not validate_boolean("use_shrinkage", keywords.get("use_shrinkage", True)):
            return cls(0.0, 0.0, "half", tuple(keywords))
        return cls(alpha, beta, cast("ShrinkTarget", target), tuple(keywords))

    def fit_strengths(self, counts: AggregateTable, within_aliases: Sequence[str] = ()) -> Array:
        """Return ``alpha + beta`` for each group of ``within_aliases``, with shape (n_groups,).

        ``counts`` has ``n`` and ``n_correct`` by these keys and the item.
        """
        group_indices = counts.get_group_indices(*within_aliases)
        if self.target == "empirical":
            return _fit_empirical_strengths(group_indices, counts["n"], counts["n_correct"])
        return np.full(group_indices.max() + 1, self.alpha + self.beta)

    def compute_pseudo_counts(self, train_mean: Any, strength: Any) -> tuple[Any, Any]:
        """Return the effective ``(alpha, beta)``. The arguments are floats or arrays."""
        if self.target == "half":
            return self.alpha, self.beta
        return strength * train_mean, strength * (1 - train_mean)


def _fit_empirical_strengths(
    group_indices: Array, total_counts: Array, correct_counts: Array
) -> Array:
    """Return each group's strength with the highest beta-binomial likelihood at the group's mean.

    The arguments have shape (n_items,). A tie, as when every item has one response, gives the
    highest strength: nothing then shows that the items differ.
    """
    from scipy.special import betaln

    group_totals = np.bincount(group_indices, total_counts)
    group_means = np.bincount(group_indices, correct_counts) / group_totals
    group_means = group_means.clip(_MIN_MEAN, 1 - _MIN_MEAN)
    # Items with equal counts have equal likelihoods, so each combination is evaluated once.
    items = AggregateTable.from_keys(
        group=group_indices, correct=correct_counts, incorrect=total_counts - correct_counts
    )
    items = items.with_additive_columns(n_items=np.ones(len(items), np.int64))
    items = items.aggregate_by(*items.keys)
    groups, correct, incorrect = map(items.get_key_values, items.keys)

    log_likelihoods = np.empty((len(_STRENGTH_GRID), len(group_means)))
    for index, strength in enumerate(_STRENGTH_GRID):
        alpha = strength * group_means
        beta = strength * (1 - group_means)
        item_values = betaln(correct + alpha.take(groups), incorrect + beta.take(groups))
        item_values -= betaln(alpha, beta).take(groups)
        log_likelihoods[index] = np.bincount(groups, item_values * items["n_items"])
    thresholds = log_likelihoods.max(axis=0) - _LIKELIHOOD_TOLERANCE * group_totals
    strengths: Array = np.where(log_likelihoods >= thresholds, _STRENGTH_GRID[:, None], 0).max(
        axis=0
    )
    return strengths


_DEFAULT_PRIOR = Prior()


def validate_no_shrinkage_keywords(keywords: Collection[str]) -> None:
    """Raise if ``keywords``, passed together with a fitted ``Baseline``, set a prior."""
    for name in SHRINKAGE_KEYWORDS:
        if name in keywords:
            raise ContractError(
                f"`{name}` cannot be combined with a fitted Baseline, which already has a prior. "
                "Pass it to baseline() instead."
            )
