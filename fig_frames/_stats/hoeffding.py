"""Tail bounds for the mean and the total of a random sample of bounded values."""

import numpy as np

from fig_frames._utils.typing import Array

_MIN_VARIANCE = 1e-9


def compute_hoeffding_exponent(
    sample_mean: Array, sample_size: Array, mean: Array, variance: Array
) -> Array:
    """Compute ``e`` such that a deviation this large has a probability below ``exp(-e)``.

    The values are in [0, 1], and ``mean`` and ``variance`` are the population's. This is the third
    inequality of Hoeffding (1963). Unlike a z-test, it is valid for rare labels.
    """
    from scipy.special import rel_entr

    max_deviation = np.where(sample_mean > mean, 1 - mean, mean)
    variance = np.maximum(variance, _MIN_VARIANCE)
    scale = variance + max_deviation**2
    # The exponent is the divergence between two Bernoulli distributions with these parameters.
    expected = variance / scale
    observed = np.minimum((variance + max_deviation * np.abs(sample_mean - mean)) / scale, 1)
    divergence = rel_entr(observed, expected) + rel_entr(1 - observed, 1 - expected)
    return np.asarray(sample_size * np.where(expected < 1, divergence, 0))


def compute_poisson_exponent(total: Array, expected_total: Array) -> Array:
    """Compute ``e`` such that a total this extreme has a probability below ``exp(-e)``.

    This is the Chernoff bound for a sum of independent values in [0, 1].
    """
    from scipy.special import kl_div

    return np.asarray(kl_div(total, expected_total))
