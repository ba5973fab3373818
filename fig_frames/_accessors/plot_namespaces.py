"""The accessors of the plots. This module is imported on first use."""

from fig_frames import plot
from fig_frames._accessors.base import Namespace, create_method


class PlotAccessor(Namespace):
    """Plots of the ``.fig`` tables."""

    calibration = create_method(plot.calibration)
    students = create_method(plot.students)
    models = create_method(plot.models)
    items = create_method(plot.items)
    compare = create_method(plot.compare)
    compare_groups = create_method(plot.compare_groups)
    curve = create_method(plot.curve)


class ItemsPlotAccessor(Namespace):
    """Plots of a language model's answers."""

    report = create_method(plot.report)
    prevalence = create_method(plot.prevalence)
    probabilities = create_method(plot.probabilities)
