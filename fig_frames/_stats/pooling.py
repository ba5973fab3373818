"""Means of estimates over replicates and data sets.

A *cell* is one replicate of one data set in one group. A *stratum* is one data set in one group.
A group's statistic is the unweighted mean over its strata of the mean over each one's cells.
"""

from functools import cached_property

import numpy as np

from fig_frames._stats.estimators import Estimate
from fig_frames._stats.sampling_units import SamplingUnits, Segments
from fig_frames._utils.arithmetic import divide_or_nan
from fig_frames._utils.typing import Array


def _find_segments(sorted_codes: Array) -> Segments:
    return Segments(np.flatnonzero(np.diff(sorted_codes, prepend=-1)), len(sorted_codes))


def _sum_by_index(values: Array, indices: Array) -> Array:
    """Sum the last axis by ``indices``, which must include every integer up to their maximum."""
    sums = [np.bincount(indices, row) for row in values.reshape(-1, len(indices))]
    return np.reshape(sums, (*values.shape[:-1], -1))


class Pooling:
    """Converts statistics of shape (..., n_cells) to shape (..., n_groups).

    Each argument has a non-negative integer code per cell, and the cells may be in any order. The
    groups are sorted by their codes. ``replicate_codes`` is None if no replicates are averaged.

    Attributes
    ----------
    dataset_counts
        The number of data sets in each group.
    replicate_counts
        The smallest number of replicates among each group's data sets.
    """

    def __init__(
        self, group_codes: Array, dataset_codes: Array, replicate_codes: Array | None
    ) -> None:
        stratum_codes = group_codes * (dataset_codes.max() + 1) + dataset_codes
        self._order = stratum_codes.argsort(kind="stable")
        self._strata = _find_segments(stratum_codes[self._order])
        """The sorted cells, as one segment per stratum."""
        self._groups = _find_segments(group_codes[self._order[self._strata.offsets]])
        """The strata, as one segment per group."""
        self._replicate_codes = replicate_codes
        self.has_replicates = replicate_codes is not None
        self._stratum_indices = np.empty_like(self._order)
        self._stratum_indices[self._order] = self._strata.get_segment_indices()
        self._unit_matches: dict[SamplingUnits, tuple[Array, Array]] = {}
        self.dataset_counts = self._groups.sizes
        self.replicate_counts = np.minimum.reduceat(self._strata.sizes, self._groups.offsets)

    def compute_mean(self, values: Array | float) -> Array:
        """Compute the mean of ``values`` over replicates, then over data sets. NaN propagates."""
        return self._groups.sum_values(self._aggregate_replicates(values)) / self.dataset_counts

    def compute_replicate_sd(self, values: Array) -> Array:
        """Compute the standard deviation between replicates of the mean over data sets."""
        return np.sqrt(self._sum_squared_deviations(values, self._strata.sizes - 1))

    def aggregate_estimate(self, estimate: Estimate) -> Estimate:
        """Estimate the mean. Its variance is that from sampling plus that between replicates."""
        stratum_variance = self._compute_stratum_variance(estimate)
        stratum_df = np.minimum.reduceat(
            self._sort_cells(estimate.degrees_of_freedom), self._strata.offsets, axis=-1
        )
        variance = self._groups.sum_values(stratum_variance)
        min_df = np.minimum.reduceat(stratum_df, self._groups.offsets, axis=-1)
        satterthwaite_sum = self._groups.sum_values(stratum_variance**2 / stratum_df)
        if self.has_replicates:
            sizes = self._strata.sizes
            replicate_variance = self._sum_squared_deviations(estimate.value, sizes * (sizes - 1))
            variance = variance + replicate_variance
            satterthwaite_sum += divide_or_nan(replicate_variance**2, self.replicate_counts - 1)
        degrees_of_freedom = np.where(
            satterthwaite_sum == 0, min_df, divide_or_nan(variance**2, satterthwaite_sum)
        )
        pooled = Estimate(
            value=self.compute_mean(estimate.value),
            degrees_of_freedom=degrees_of_freedom,
            extra_variance=variance,
            limits=(self.compute_mean(estimate.limits[0]), self.compute_mean(estimate.limits[1])),
        )

        if estimate.max_effective_size is not None:
            sizes = self._aggregate_replicates(estimate.max_effective_size)
            effective_size = self.dataset_counts**2 / self._groups.sum_values(1 / sizes)
            pooled = pooled._replace(max_effective_size=effective_size)
        if estimate.skewness is not None:
            # The skewness of a mean of n units is theirs divided by sqrt(n).
            mean_skewness = estimate.skewness / np.sqrt(estimate.degrees_of_freedom + 1)
            skewness = self._aggregate_asymmetry(mean_skewness, stratum_variance, variance)
            pooled = pooled._replace(skewness=skewness * np.sqrt(degrees_of_freedom + 1))
        if estimate.squared is not None:
            squared_value = pooled.value**2
            squared = pooled._replace(
                value=squared_value,
                extra_variance=4 * squared_value * variance,
                limits=estimate.squared.limits,
            )
            pooled = pooled._replace(squared=squared)
        return pooled

    def aggregate_lower_fraction(self, estimate: Estimate, lower_fraction: Array) -> Array:
        """Convert the asymmetry of each cell's bootstrap interval to that of the mean's."""
        stratum_variance = self._compute_stratum_variance(estimate)
        variance = self.aggregate_estimate(estimate).compute_variance()
        return 0.5 + self._aggregate_asymmetry(lower_fraction - 0.5, stratum_variance, variance)

    def _sort_cells(self, values: Array | float) -> Array:
        shape = np.broadcast_shapes(np.shape(values), self._order.shape)
        return np.asarray(np.broadcast_to(values, shape).take(self._order, axis=-1))

    def _aggregate_replicates(self, values: Array | float) -> Array:
        """Convert shape (..., n_cells) to (..., n_strata)."""
        return np.asarray(self._strata.sum_values(self._sort_cells(values)) / self._strata.sizes)

    def _compute_stratum_variance(self, estimate: Estimate) -> Array:
        """Compute each stratum's term of its group's sampling variance: shape (..., n_strata)."""
        # Units without an influence are assumed to be the same in every replicate.
        variance = self._aggregate_replicates(np.sqrt(estimate.extra_variance)) ** 2
        if estimate.units is not None and estimate.influence is not None:
            unit_indices, stratum_indices = self._match_units(estimate.units)
            influence_sums = _sum_by_index(estimate.influence, unit_indices)
            unit_variance = _sum_by_index(influence_sums**2, stratum_indices)
            variance = variance + unit_variance / self._strata.sizes**2
        return np.asarray(variance / self._groups.broadcast_values(self.dataset_counts) ** 2)

    def _match_units(self, units: SamplingUnits) -> tuple[Array, Array]:
        """Assign the same index to a unit in every replicate of its stratum.

        Return that index for each of ``units``, and the stratum of each index.
        """
        if units not in self._unit_matches:
            id_count = units.id_codes.max() + 1
            stratum_indices = self._stratum_indices[units.get_segment_indices()]
            keys, indices = np.unique(
                stratum_indices * id_count + units.id_codes, return_inverse=True
            )
            self._unit_matches[units] = (indices, keys // id_count)
        return self._unit_matches[units]

    @cached_property
    def _replicate_matches(self) -> tuple[Array, Segments]:
        """An index per sorted cell for its (group, replicate), and the groups of those indices."""
        assert self._replicate_codes is not None
        replicate_count = self._replicate_codes.max() + 1
        group_indices = self._groups.get_segment_indices().repeat(self._strata.sizes)
        codes = group_indices * replicate_count + self._replicate_codes[self._order]
        keys, indices = np.unique(codes, return_inverse=True)
        return indices, _find_segments(keys // replicate_count)

    def _sum_squared_deviations(self, values: Array, stratum_divisors: Array) -> Array:
        """Compute a variance between replicates, given each stratum's divisor of its squares.

        One replicate's deviations are added over the data sets before they are squared, so they
        may be correlated, as when one run is evaluated on every data set.
        """
        stratum_means = self._strata.broadcast_values(self._aggregate_replicates(values))
        scales = self._strata.broadcast_values(
            np.where(stratum_divisors, stratum_divisors, np.nan) ** -0.5
        )
        replicate_indices, groups = self._replicate_matches
        deviations = (self._sort_cells(values) - stratum_means) * scales
        deviation_sums = _sum_by_index(deviations, replicate_indices)
        return np.asarray(groups.sum_values(deviation_sums**2) / self.dataset_counts**2)

    def _aggregate_asymmetry(
        self, values: Array, stratum_variance: Array, variance: Array
    ) -> Array:
        """Combine a measure that is proportional to each cell's skewness, as third moments add."""
        third_moments = self._aggregate_replicates(np.nan_to_num(values)) * stratum_variance**1.5
        return np.nan_to_num(divide_or_nan(self._groups.sum_values(third_moments), variance**1.5))
