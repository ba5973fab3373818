"""The accessor classes, whose methods pass their frame to the public functions."""

from typing import TYPE_CHECKING

from fig_frames._accessors.base import Namespace, create_method
from fig_frames._fig.api.breakdowns import augment, by_item, by_student
from fig_frames._fig.api.calibration import calibration
from fig_frames._fig.api.check import check
from fig_frames._fig.api.compare import compare
from fig_frames._fig.api.compare_groups import compare_groups
from fig_frames._fig.api.curve import curve
from fig_frames._fig.api.summary import summary
from fig_frames._fig.api.validation import confidence, validation
from fig_frames._fig.baseline.model import baseline
from fig_frames._items.api.as_wide import as_wide
from fig_frames._items.api.by_call import by_call
from fig_frames._items.api.check import check_item_results
from fig_frames._items.api.coding_sample import coding_sample
from fig_frames._items.api.compare_runs import compare_runs
from fig_frames._items.api.fit_regression import fit_regression
from fig_frames._items.api.inspect_cases import inspect_cases
from fig_frames._items.api.plan_sample_size import plan_sample_size
from fig_frames._items.api.prevalence import prevalence
from fig_frames._items.api.report import item_report
from fig_frames._items.api.threshold_sensitivity import threshold_sensitivity
from fig_frames._items.api.to_responses import to_responses
from fig_frames._items.api.validate_sample import validate_sample

if TYPE_CHECKING:
    from fig_frames._accessors.plot_namespaces import ItemsPlotAccessor, PlotAccessor


class FigAccessor(Namespace):
    """Fractional Information Gain, on a frame of student responses."""

    validation = create_method(validation)
    confidence = create_method(confidence)
    baseline = create_method(baseline)
    augment = create_method(augment)
    by_student = create_method(by_student)
    by_item = create_method(by_item)
    compare = create_method(compare)
    compare_groups = create_method(compare_groups)
    summary = create_method(summary)
    calibration = create_method(calibration)
    curve = create_method(curve)
    check = create_method(check)

    @property
    def plot(self) -> "PlotAccessor":
        from fig_frames._accessors.plot_namespaces import PlotAccessor

        return PlotAccessor(self._frame)


class ItemsAccessor(Namespace):
    """How each question behaved, on a frame of a language model's label probabilities."""

    check = create_method(check_item_results)
    threshold_sensitivity = create_method(threshold_sensitivity)
    report = create_method(item_report)
    inspect_cases = create_method(inspect_cases)
    to_responses = create_method(to_responses)
    by_call = create_method(by_call)
    as_wide = create_method(as_wide)
    coding_sample = create_method(coding_sample)
    validate_sample = create_method(validate_sample)
    prevalence = create_method(prevalence)
    plan_sample_size = create_method(plan_sample_size)
    fit_regression = create_method(fit_regression)
    compare_runs = create_method(compare_runs)

    @property
    def plot(self) -> "ItemsPlotAccessor":
        from fig_frames._accessors.plot_namespaces import ItemsPlotAccessor

        return ItemsPlotAccessor(self._frame)
