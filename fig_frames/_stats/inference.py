"""Confidence intervals and p-values of estimates, as the columns of a result table."""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from fig_frames._contracts.parameter_validation import (
    MAX_RESAMPLES,
    validate_confidence_level,
    validate_integer,
    validate_seed,
)
from fig_frames._stats.bootstrap import compute_lower_width_fractions
from fig_frames._stats.estimators import SCORE_TOLERANCE, Estimate
from fig_frames._stats.pooling import Pooling
from fig_frames._stats.quantiles import (
    compute_t_critical_value,
    compute_wilson_interval,
    compute_z_critical_value,
)
from fig_frames._utils.arithmetic import divide_or_nan
from fig_frames._utils.typing import Array

_FIXED_POINT_ITERATIONS = 25


class Interval(NamedTuple):
    value: Array
    low: Array
    high: Array
    p_value: Array | None = None


class HypothesisTest(NamedTuple):
    """An estimate to test against 0, and the name of the column for its p-value."""

    estimate: Estimate
    column: str = "p_value"


Statistic: TypeAlias = Array | Estimate | HypothesisTest | Interval


def compute_interval(
    estimate: Estimate,
    level: float,
    with_p_value: bool = False,
    lower_fraction: Array | None = None,
) -> Interval:
    """Compute a t interval, or Wilson's for a proportion, and a two-sided p-value against 0.

    ``lower_fraction`` shifts the interval, so that this fraction of its width is below the value.
    """
    value = estimate.value
    if estimate.squared is not None:
        squared = compute_interval(estimate.squared, level, lower_fraction=lower_fraction)
        return Interval(value, np.sqrt(squared.low), np.sqrt(squared.high))

    standard_error = np.sqrt(estimate.compute_variance())
    standard_error = np.where(standard_error <= SCORE_TOLERANCE, 0.0, standard_error)
    z = compute_z_critical_value(level)
    critical_value = compute_t_critical_value(estimate.degrees_of_freedom, level)
    if estimate.max_effective_size is None:
        center = value if estimate.center is None else estimate.center
        low = np.minimum(center - critical_value * standard_error, value)
        high = np.maximum(center + critical_value * standard_error, value)
    else:
        # The number of independent rows that would give the same standard error.
        effective_size = divide_or_nan(value * (1 - value), standard_error * standard_error)
        effective_size = np.fmin(effective_size, estimate.max_effective_size)
        # Wilson's formula uses the normal quantile. A smaller size widens it to the t quantile.
        adjusted_size = effective_size * (z / critical_value) ** 2
        low, high = compute_wilson_interval(value, adjusted_size, level)

    if lower_fraction is not None:
        shift = np.nan_to_num(value - lower_fraction * (high - low) - low)
        low = low + shift
        high = high + shift

    scaled_skewness = np.zeros(1)
    if estimate.skewness is not None:
        scaled_skewness = estimate.skewness / (2 * np.sqrt(estimate.degrees_of_freedom + 1))
        low = value + (low - value) * _compute_skew_factor(-z * scaled_skewness)
        high = value + (high - value) * _compute_skew_factor(z * scaled_skewness)

    p_value = None
    if with_p_value:
        p_value = _compute_p_value(
            value, standard_error, estimate.degrees_of_freedom, scaled_skewness
        )
    return Interval(value, low.clip(*estimate.limits), high.clip(*estimate.limits), p_value)


def _compute_p_value(
    value: Array, standard_error: Array, degrees_of_freedom: Array | float, scaled_skewness: Array
) -> Array:
    """Compute 1 minus the level at which the interval reaches 0. It is NaN for a t of 0 / 0."""
    from scipy.special import stdtr

    with np.errstate(divide="ignore", invalid="ignore"):
        t_values, degrees_of_freedom, skewness_toward_zero = np.broadcast_arrays(
            np.abs(value / standard_error), degrees_of_freedom, -np.sign(value) * scaled_skewness
        )
    is_widened = (skewness_toward_zero > 0) & np.isfinite(t_values)
    if is_widened.any():
        t_values = t_values.copy()
        t_values[is_widened] = _solve_critical_value(
            t_values[is_widened], degrees_of_freedom[is_widened], skewness_toward_zero[is_widened]
        )
    return np.asarray(2 * stdtr(degrees_of_freedom, -t_values))


def _solve_critical_value(
    t_values: Array, degrees_of_freedom: Array, scaled_skewness: Array
) -> Array:
    """Solve ``critical_value * skew_factor = t_value`` by damped fixed-point iteration."""
    from scipy.special import ndtri, stdtr

    critical_values = t_values
    # Each iteration reduces the error to a third or less.
    for _ in range(_FIXED_POINT_ITERATIONS):
        z = -ndtri(np.maximum(stdtr(degrees_of_freedom, -critical_values), 1e-300))
        updated_values = t_values / _compute_skew_factor(z * scaled_skewness)
        critical_values = np.cbrt(critical_values * updated_values**2)
    return critical_values


def _compute_skew_factor(skew_term: Array) -> Array:
    """Compute the factor that widens one side of an interval. It is 1 on the short-tailed side.

    In a skewed population, the variance grows with the mean, by skewness times standard deviation.
    As in Wilson's interval, the long-tailed side uses the variance at the bound itself.
    """
    skew_term = np.maximum(skew_term, 0)
    return np.asarray(skew_term + np.hypot(1, skew_term))


def _aggregate_statistic(
    pooling: Pooling, statistic: Statistic, lower_fraction: Array | None
) -> tuple[Statistic, Array | None]:
    assert not isinstance(statistic, Interval)
    if isinstance(statistic, np.ndarray):
        return pooling.compute_mean(statistic), None
    estimate = statistic.estimate if isinstance(statistic, HypothesisTest) else statistic
    if lower_fraction is not None:
        lower_fraction = pooling.aggregate_lower_fraction(estimate, lower_fraction)
    pooled = pooling.aggregate_estimate(estimate)
    if isinstance(statistic, HypothesisTest):
        return statistic._replace(estimate=pooled), lower_fraction
    return pooled, lower_fraction


class IntervalOptions(NamedTuple):
    """The validated parameters ``ci``, ``n_boot`` and ``seed``."""

    level: float
    n_boot: int | None = None
    seed: int | None = 0

    @classmethod
    def from_parameters(
        cls, ci: float, n_boot: int | None = None, seed: int | None = 0
    ) -> "IntervalOptions":
        if n_boot is not None:
            n_boot = validate_integer("n_boot", n_boot, 1, MAX_RESAMPLES)
        return cls(validate_confidence_level(ci), n_boot, validate_seed(seed))

    def compute_columns(
        self, statistics: Mapping[str, Statistic], pooling: Pooling | None = None
    ) -> dict[str, Array]:
        """Return each statistic, followed by its ``_low``, ``_high`` and p-value if it has them.

        With ``n_boot``, the bounds are the percentiles of the resamples, scaled about the value to
        the jackknife's width. Unscaled percentiles are too narrow if there are few units.
        With ``pooling``, the statistics are those of its cells, and the columns are their means.
        """
        lower_fractions = self._compute_lower_fractions(statistics)
        columns: dict[str, Array] = {}
        for name, statistic in statistics.items():
            lower_fraction = lower_fractions.get(name)
            if pooling is not None:
                statistic, lower_fraction = _aggregate_statistic(pooling, statistic, lower_fraction)
            if isinstance(statistic, HypothesisTest):
                interval = compute_interval(statistic.estimate, self.level, True, lower_fraction)
            elif isinstance(statistic, Estimate):
                interval = compute_interval(statistic, self.level, False, lower_fraction)
            elif isinstance(statistic, Interval):
                interval = statistic
            else:
                columns[name] = statistic
                continue
            columns[name] = interval.value
            columns[f"{name}_low"] = interval.low
            columns[f"{name}_high"] = interval.high
            if isinstance(statistic, HypothesisTest) and interval.p_value is not None:
                columns[statistic.column] = interval.p_value
        return columns

    def _compute_lower_fractions(self, statistics: Mapping[str, Statistic]) -> dict[str, Array]:
        """Resample all estimates together, if ``n_boot`` is set."""
        if self.n_boot is None:
            return {}
        estimates = {
            name: statistic.estimate if isinstance(statistic, HypothesisTest) else statistic
            for name, statistic in statistics.items()
            if isinstance(statistic, Estimate | HypothesisTest)
        }
        if not estimates:
            return {}
        fractions = compute_lower_width_fractions(
            list(estimates.values()), self.level, self.n_boot, self.seed
        )
        return dict(zip(estimates, fractions, strict=True))


def add_holm_columns(columns: Mapping[str, Array]) -> dict[str, Array]:
    """Insert Holm's ``p_adjusted`` after each column of p-values. A null is not counted."""
    extended_columns = {}
    for name, values in columns.items():
        extended_columns[name] = values
        if name.startswith("p_value"):
            extended_columns[name.replace("value", "adjusted", 1)] = _adjust_by_holm(values)
    return extended_columns


def _adjust_by_holm(p_values: Array) -> Array:
    """Scale the smallest of m p-values by m, the next by m - 1, and so on, keeping the order."""
    test_count = np.count_nonzero(~np.isnan(p_values))
    order = np.argsort(p_values)[:test_count]
    multipliers = np.arange(test_count, 0, -1)
    adjusted_values = p_values.copy()
    adjusted_values[order] = np.maximum.accumulate(p_values[order] * multipliers).clip(0, 1)
    return adjusted_values
