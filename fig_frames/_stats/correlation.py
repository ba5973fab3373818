"""Pearson's correlation of two columns, from sums that one scan can compute."""

from typing import NamedTuple

import numpy as np

from fig_frames._stats.estimators import Estimate, estimate_with_jackknife
from fig_frames._stats.sampling_units import RatioDenominator
from fig_frames._utils.typing import Array

_MIN_RELATIVE_VARIANCE = 1e-10
"""A smaller variance, relative to the mean square, is the rounding error of a constant column."""


class Moments(NamedTuple):
    """The sums of two columns, of their squares and of their product. The shapes broadcast."""

    x: Array
    y: Array
    xx: Array
    yy: Array
    xy: Array


def _compute_variance(mean: Array, mean_square: Array) -> Array:
    variance = mean_square - mean * mean
    return np.where(variance > _MIN_RELATIVE_VARIANCE * mean_square, variance, np.nan)


def compute_correlation(sums: Moments, row_counts: Array | int) -> Array:
    """Compute the correlation. It is NaN if either column is constant."""
    x, y, xx, yy, xy = (values / row_counts for values in sums)
    correlation = (xy - x * y) / np.sqrt(_compute_variance(x, xx) * _compute_variance(y, yy))
    return np.asarray(correlation.clip(-1, 1))


def estimate_correlation(sums: Moments, row_counts: RatioDenominator) -> Estimate:
    """Estimate each group's correlation by the delta method. ``sums`` are per sampling unit."""
    units = row_counts.units
    totals = Moments(*map(units.sum_values, sums))
    value = compute_correlation(totals, row_counts.total)
    means = Moments(*(units.broadcast_values(total / row_counts.total) for total in totals))

    # Each unit's sums of squares and products about its group's means.
    centered_xx = sums.xx - 2 * means.x * sums.x + row_counts.values * means.x**2
    centered_yy = sums.yy - 2 * means.y * sums.y + row_counts.values * means.y**2
    centered_xy = (
        sums.xy - means.x * sums.y - means.y * sums.x + row_counts.values * means.x * means.y
    )
    variance_x = _compute_variance(means.x, means.xx)
    variance_y = _compute_variance(means.y, means.yy)
    standardized_squares = centered_xx / variance_x + centered_yy / variance_y
    residuals = centered_xy / np.sqrt(variance_x * variance_y)
    residuals -= units.broadcast_values(value) * standardized_squares / 2
    return estimate_with_jackknife(value, residuals, row_counts)._replace(limits=(-1, 1))
