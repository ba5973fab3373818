"""Prediction-powered inference: a labeled random sample, and predictions for the population."""

import numpy as np

from fig_frames._stats.estimators import Estimate
from fig_frames._utils.arithmetic import divide_or_nan
from fig_frames._utils.typing import Array

_MIN_SUM_OF_SQUARES = 1e-9
"""Predictions that vary less than this in the sample are constant, up to rounding."""


def compute_prediction_weight(
    covariance: Array, variance: Array, sample_size: Array, population_size: Array
) -> Array:
    """Compute the weight of the predictions, as in PPI++: the clipped slope of labels on them."""
    can_fit = (variance * sample_size > _MIN_SUM_OF_SQUARES) & (sample_size > 2)
    # The paper's weight is at most 1, and applies to the population without the sample.
    max_weight = population_size / np.maximum(population_size - sample_size, population_size / 2)
    return np.where(can_fit, divide_or_nan(covariance, variance), 0.0).clip(0, max_weight)


def inflate_variance(rate: Estimate, max_row_weight: Array) -> Estimate:
    """Convert ``rate`` to a proportion whose effective sample size allows for unobserved errors.

    A sample may miss a rare error of the model, so the variance gains half an error in the row
    with the largest weight. A rate of 0 or 1 is moved inward by as much, so that its size is not 0.
    """
    bernoulli_variance = np.maximum(rate.value * (1 - rate.value), max_row_weight / 2)
    # A sample without any error is consistent with two errors per sample of this size.
    min_variance = np.minimum(2 * max_row_weight, bernoulli_variance) * max_row_weight
    variance = np.maximum(rate.compute_variance() + max_row_weight**2 / 2, min_variance)
    return Estimate(
        rate.value,
        rate.degrees_of_freedom,
        limits=(0, 1),
        max_effective_size=bernoulli_variance / variance,
    )
