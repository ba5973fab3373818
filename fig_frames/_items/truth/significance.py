"""The significance level that the statistical checks of a coded sample share."""

import numpy as np

from fig_frames._utils.typing import Array

_FALSE_POSITIVE_RATE = 1e-5
"""All checks together reject at most this proportion of random samples."""
_STATISTICAL_CHECK_COUNT = 7
"""Answers, covariates, whole clusters, ranks, total weight, blanks by stratum, and blanks that mean
a label share that rate equally."""


def is_significant(exponents: Array, tests_per_exponent: int = 2) -> Array:
    """Test tail probabilities of ``exp(-exponents)``, with a Bonferroni correction over all."""
    test_count = max(exponents.size, 1) * tests_per_exponent * _STATISTICAL_CHECK_COUNT
    return np.asarray(exponents > np.log(test_count / _FALSE_POSITIVE_RATE))
