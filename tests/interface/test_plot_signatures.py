"""The plots' parameters, which must stay consistent with those of their tables."""

import inspect
import traceback

import pytest

import fig_frames as ff
from tests.plot.fixtures import BASELINE, RESPONSES
from tests.utils.assertions import assert_raises

# Each plot's table function, and those of its parameters that do not apply to the plot.
TABLES_BY_PLOT = {
    "models": (ff.summary, {"layout"}),
    "compare": (ff.compare, set()),
    "compare_groups": (ff.compare_groups, set()),
    "curve": (ff.curve, {"layout"}),
    "calibration": (ff.calibration, set()),
    "students": (ff.by_student, {"metrics"}),
    "items": (ff.by_item, {"metrics"}),
    "report": (ff.item_report, set()),
    "prevalence": (ff.prevalence, set()),
    "probabilities": (ff.item_report, {"order", "diagnostics", "ci", "cluster"}),
}
PLOT_SPECIFIC_DEFAULTS = {"models": {"with_baseline": True}, "report": {"ci": 0.95}}
parametrize_plot = pytest.mark.parametrize("plot_name", ff.plot.__all__)


def get_defaults(function):
    parameters = inspect.signature(function).parameters
    return {name: parameter.default for name, parameter in parameters.items()}


@parametrize_plot
def test_plot_parameters_cover_table(plot_name):
    table_function, excluded_names = TABLES_BY_PLOT[plot_name]
    table_defaults = get_defaults(table_function) | PLOT_SPECIFIC_DEFAULTS.get(plot_name, {})
    expected = {name: value for name, value in table_defaults.items() if name not in excluded_names}

    plot_defaults = get_defaults(getattr(ff.plot, plot_name))

    assert {name: value for name, value in plot_defaults.items() if name in expected} == expected


def test_models_misspelled_keyword():
    with assert_raises(TypeError, "models()", "'metric'"):
        RESPONSES.fig.plot.models(BASELINE, metric="auc")


@parametrize_plot
def test_plot_contract_error_has_short_traceback(plot_name):
    function = getattr(ff.plot, plot_name)
    candidates = {"x": "week", "group": "skill", "truth": RESPONSES, "train": BASELINE}
    arguments = {name: candidates[name] for name in get_defaults(function) if name in candidates}
    if plot_name in ("calibration", "compare_groups"):
        del arguments["train"]

    with pytest.raises(ff.ContractError, match="'unrelated'") as error_info:
        function(RESPONSES.select(unrelated="y"), **arguments)

    # These are the frames of the test and of the decorator.
    assert len(traceback.extract_tb(error_info.tb)) == 2
