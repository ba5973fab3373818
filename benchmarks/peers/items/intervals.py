"""95% intervals, for pandas series and Polars expressions alike."""

from statistics import NormalDist

CRITICAL_VALUE = NormalDist().inv_cdf(0.975)


def compute_wilson_interval(proportion, count):
    z = CRITICAL_VALUE
    center = (proportion * count + z * z / 2) / (count + z * z)
    half_width = z * (count * proportion * (1 - proportion) + z * z / 4) ** 0.5 / (count + z * z)
    return center - half_width, center + half_width


def compute_wilson_sample_size(proportion, half_width):
    """Return the count at which Wilson's interval has ``half_width``."""
    variance = proportion * (1 - proportion)
    root = (variance**2 + half_width**2 * (1 - 4 * variance)) ** 0.5
    return CRITICAL_VALUE**2 * ((variance + root) / (2 * half_width**2) - 1)
