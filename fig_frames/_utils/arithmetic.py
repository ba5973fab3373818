"""Division of counts and sums, where the denominator may be 0."""

import numpy as np

from fig_frames._utils.typing import Array


def divide_or_nan(numerator: Array, denominator: Array) -> Array:
    """Divide elementwise, with NaN and no warning where ``denominator`` is 0."""
    if np.count_nonzero(denominator) == denominator.size:
        return numerator / denominator
    return numerator / np.where(denominator == 0, np.nan, denominator)
