"""Estimates, each of which is a value and one influence for each sampling unit.

The variance of the value is the sum of the squared influences. A cluster is therefore a unit that
sums its members, and a difference subtracts the influences of the units that both sides share.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from fig_frames._stats.sampling_units import RatioDenominator, SamplingUnits
from fig_frames._utils.arithmetic import divide_or_nan
from fig_frames._utils.typing import Array

SCORE_TOLERANCE = 1e-12
"""Scores that are this close differ only by rounding error."""

Limits: TypeAlias = tuple[Array | float, Array | float]
UNLIMITED: Limits = (-np.inf, np.inf)


class Estimate(NamedTuple):
    """A statistic in each group, and the inputs of its confidence interval."""

    value: Array
    """Shape (..., n_groups). The leading axes are models or labels."""
    degrees_of_freedom: Array | float = np.inf
    """Of the variance. NaN gives null bounds."""
    units: SamplingUnits | None = None
    influence: Array | None = None
    """Shape (..., n_units)."""
    extra_variance: Array | float = 0.0
    """The variance from units without an influence, such as documents that stay in a database."""
    limits: Limits = UNLIMITED
    """The range of possible values, to which the bounds are clipped."""
    max_effective_size: Array | float | None = None
    """If set, the value is a proportion, no more precise than this many independent rows."""
    center: Array | None = None
    """The center of the interval, if that is not the value."""
    skewness: Array | None = None
    """The known skewness of the units' contributions, which a small sample underestimates."""
    denominator: RatioDenominator | None = None
    """Set for a ratio. The bootstrap resamples it."""
    operands: "tuple[Estimate, Estimate] | None" = None
    """For a difference of ratios with different denominators: the two, to resample separately."""
    squared: "Estimate | None" = None
    """Set for a square root, whose bounds are the square roots of this estimate's bounds."""

    def compute_variance(self) -> Array:
        if self.units is None or self.influence is None:
            return np.asarray(self.extra_variance)
        unit_variance = self.units.sum_values(self.influence * self.influence)
        return np.asarray(unit_variance + self.extra_variance)

    def take_models(self, model_indices: Array) -> "Estimate":
        """Select entries of the first axis, as one side of a difference."""
        assert self.influence is not None
        selected = self._replace(
            value=self.value[model_indices], influence=self.influence[model_indices]
        )
        if self.denominator is None or not self.denominator.is_per_model:
            return selected
        denominator = self.denominator.take_models(model_indices)
        return selected._replace(
            degrees_of_freedom=denominator.degrees_of_freedom,
            max_effective_size=None if self.max_effective_size is None else denominator.total,
            denominator=denominator,
        )

    def take_groups(self, group_indices: Array) -> "Estimate":
        """Replace each group's estimate with that of another group, as one side of a difference.

        Units are matched by ID. The other group's unmatched units become ``extra_variance``.
        """
        assert self.units is not None
        assert self.influence is not None
        unit_indices = self.units.match_units(group_indices)
        influence = np.where(unit_indices < 0, 0.0, self.influence.take(unit_indices, axis=-1))
        variance = self.compute_variance().take(group_indices, axis=-1)
        unmatched_variance = variance - self.units.sum_values(influence * influence)
        return Estimate(
            value=self.value.take(group_indices, axis=-1),
            degrees_of_freedom=np.take(self.degrees_of_freedom, group_indices, axis=-1),
            units=self.units,
            influence=influence,
            extra_variance=np.maximum(unmatched_variance, 0),
            limits=self.limits,
        )


def estimate_with_jackknife(
    value: Array, residuals: Array, denominator: RatioDenominator
) -> Estimate:
    """Build a ratio's estimate from its units' residuals, of shape (..., n_units)."""
    influence = residuals * denominator.jackknife_scale
    return Estimate(
        value, denominator.degrees_of_freedom, denominator.units, influence, denominator=denominator
    )


def estimate_ratio(
    numerators: Array, denominator: RatioDenominator, limits: Limits = UNLIMITED
) -> Estimate:
    """Estimate the ratio of two sums in each group.

    ``numerators`` has shape (..., n_rows), for the rows of the units' table. If each unit's
    denominator is 1, the ratio is a mean, and its interval is the usual t interval.
    """
    units = denominator.units
    unit_numerators = units.sum_by_unit(numerators)
    value = divide_or_nan(units.sum_values(unit_numerators), denominator.total)
    residuals = unit_numerators - units.broadcast_values(value) * denominator.values
    return estimate_with_jackknife(value, residuals, denominator)._replace(limits=limits)


def estimate_clustered_proportion(positive_counts: Array, row_counts: RatioDenominator) -> Estimate:
    """Estimate a proportion of rows, where the rows of one unit may be correlated."""
    ratio = estimate_ratio(positive_counts, row_counts, (0, 1))
    return ratio._replace(max_effective_size=row_counts.total)


def estimate_proportion(positive_counts: Array, row_counts: Array) -> Estimate:
    """Estimate a proportion of independent rows."""
    proportion = divide_or_nan(positive_counts, row_counts)
    return Estimate(proportion, limits=(0, 1), max_effective_size=row_counts)


def estimate_mean(mean: Array, standard_deviation: Array, row_counts: Array) -> Estimate:
    """Estimate the mean of independent rows from their summary statistics."""
    degrees_of_freedom = np.where(row_counts > 1, row_counts - 1, np.nan)
    variance = divide_or_nan(standard_deviation * standard_deviation, row_counts)
    return Estimate(mean, degrees_of_freedom, extra_variance=variance)


def estimate_paired_proportion_difference(
    first_only_counts: Array, second_only_counts: Array, pair_counts: Array
) -> Estimate:
    """Estimate the difference of two proportions from the counts of the discordant pairs.

    The interval is Bonett and Price's, which adds 1 to each of the two counts.
    """
    first_proportion = (first_only_counts + 1) / (pair_counts + 2)
    second_proportion = (second_only_counts + 1) / (pair_counts + 2)
    center = first_proportion - second_proportion
    variance = (first_proportion + second_proportion - center**2) / (pair_counts + 2)
    value = divide_or_nan(first_only_counts - second_only_counts, pair_counts)
    return Estimate(value, extra_variance=variance, limits=(-1, 1), center=center)


def apply_variance_floor(estimate: Estimate, clustered: Estimate) -> Estimate:
    """Use the degrees of freedom of ``clustered``, and its variance where that is larger."""
    variance = np.maximum(estimate.compute_variance(), clustered.compute_variance())
    return estimate._replace(
        degrees_of_freedom=clustered.degrees_of_freedom, extra_variance=variance
    )


def estimate_square_root(squared: Estimate) -> Estimate:
    """Take the square root of an estimate, with influences by the delta method."""
    assert squared.units is not None
    value = np.sqrt(squared.value)
    derivative = squared.units.broadcast_values(0.5 / np.where(value > 0, value, np.inf))
    return squared._replace(value=value, influence=squared.influence * derivative, squared=squared)


def estimate_difference(first: Estimate, second: Estimate) -> Estimate:
    """Subtract two estimates with the same units. The smaller degrees of freedom apply."""
    assert first.influence is not None
    assert second.influence is not None
    value = first.value - second.value
    max_difference = first.limits[1] - first.limits[0]
    has_same_denominator = first.denominator is second.denominator
    return Estimate(
        value=np.where(np.abs(value) <= SCORE_TOLERANCE, 0.0, value),
        degrees_of_freedom=np.minimum(first.degrees_of_freedom, second.degrees_of_freedom),
        units=first.units,
        influence=first.influence - second.influence,
        extra_variance=first.extra_variance + second.extra_variance,
        limits=(-max_difference, max_difference),
        denominator=first.denominator if has_same_denominator else None,
        operands=None if has_same_denominator else (first, second),
    )
