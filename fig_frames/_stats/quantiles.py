"""Critical values, and the Wilson interval."""

from statistics import NormalDist

import numpy as np

from fig_frames._utils.typing import Array


def compute_z_critical_value(level: float) -> float:
    """Compute the half-width of a two-sided normal interval, in standard errors."""
    return NormalDist().inv_cdf(0.5 + level / 2)


def compute_t_critical_value(degrees_of_freedom: Array | float, level: float) -> Array:
    """Compute the half-width of a two-sided t interval, in standard errors. NaN propagates."""
    if isinstance(degrees_of_freedom, float) and degrees_of_freedom == np.inf:
        return np.array(compute_z_critical_value(level))
    from scipy.special import stdtrit

    probability = 0.5 + level / 2
    if np.size(degrees_of_freedom) == 1:
        return np.asarray(stdtrit(degrees_of_freedom, probability))
    # `stdtrit` is slow, and many groups have the same degrees of freedom.
    unique_values, inverse = np.unique(degrees_of_freedom, return_inverse=True)
    critical_values = stdtrit(unique_values, probability)[inverse]
    return np.asarray(critical_values).reshape(np.shape(degrees_of_freedom))


def compute_wilson_interval(
    proportion: Array, sample_size: Array, level: float
) -> tuple[Array, Array]:
    """Compute the bounds of a binomial proportion. ``sample_size`` need not be an integer."""
    z = compute_z_critical_value(level)
    adjusted_size = sample_size + z * z
    center = (proportion * sample_size + z * z / 2) / adjusted_size
    half_width = (
        z * np.sqrt(sample_size * proportion * (1 - proportion) + z * z / 4) / adjusted_size
    )
    # Rounding must not move a bound past 0, 1 or the proportion itself.
    return np.clip(center - half_width, 0, proportion), np.clip(center + half_width, proportion, 1)
