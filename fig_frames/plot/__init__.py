"""Matplotlib plots of the ``.fig`` and ``.items`` tables. They require the extra ``plot``.

Each function takes the parameters of the table that it draws and ``ax``, and returns the axes.
"""

from fig_frames.plot._calibration import calibration
from fig_frames.plot._comparisons import compare, compare_groups
from fig_frames.plot._curve import curve
from fig_frames.plot._gain_distribution import items, students
from fig_frames.plot._item_rates import prevalence, report
from fig_frames.plot._models import models
from fig_frames.plot._probabilities import probabilities

__all__ = [
    "calibration",
    "compare",
    "compare_groups",
    "curve",
    "items",
    "models",
    "prevalence",
    "probabilities",
    "report",
    "students",
]
