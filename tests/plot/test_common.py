"""Behavior that the ``.fig`` plots have in common."""

from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
from matplotlib.artist import getp

import fig_frames as ff
from tests.fig.fixtures import EVAL, TRAIN
from tests.plot.fixtures import (
    BASELINE,
    RESPONSES,
    get_legend_labels,
    get_row_labels,
    render_figure,
)
from tests.utils.assertions import assert_raises, assert_warns, to_approx
from tests.utils.frames import to_polars

# Each function takes the responses, train and options.
PLOT_FUNCTIONS = {
    "models": ff.plot.models,
    "compare": ff.plot.compare,
    "students": ff.plot.students,
    "items": ff.plot.items,
    "curve": partial(ff.plot.curve, x="y_pred", bins=4),
    "calibration": lambda frame, train, **options: ff.plot.calibration(frame, **options),
}
PLOTS_WITH_SHOW = ["models", "compare", "curve"]


@pytest.mark.parametrize(
    "plot_function",
    [partial(ff.plot.compare, by="x"), partial(ff.plot.curve, x="x")],
    ids=["compare", "curve"],
)
def test_plot_point_without_interval_is_hollow(plot_function):
    # The group x=1 has one student, which is too few for an interval.
    is_first_student = pl.col("student_id") == pl.min("student_id")
    frame = RESPONSES.with_columns(x=is_first_student.cast(int))

    ax = plot_function(frame, BASELINE)

    expected_difference = frame.fig.compare(BASELINE, by="x")["diff"][1]
    hollow_markers = [line for line in ax.lines if line.get_markerfacecolor() == "white"]
    coordinates = hollow_markers[0].get_xydata().ravel()
    assert sorted(coordinates) == to_approx([expected_difference, 1.0])
    assert "no interval" in get_legend_labels(ax)


@pytest.mark.parametrize("plot_name", ["students", "models", "items", "curve"])
def test_plot_single_unlabeled_row_shows_fig_c(plot_name):
    frame = to_polars(EVAL).head(1).drop("y")

    ax = PLOT_FUNCTIONS[plot_name](frame, to_polars(TRAIN), y=None)
    render_figure(ax)

    assert "FIG-C" in ax.get_xlabel() + ax.get_ylabel()


@pytest.mark.parametrize("plot_name", [name for name in PLOT_FUNCTIONS if name != "calibration"])
def test_plot_all_scores_undefined(plot_name):
    frame = to_polars(EVAL | {"item_id": [7] * 4})

    with assert_warns(ff.UndefinedFigWarning, "undefined"):
        ax = PLOT_FUNCTIONS[plot_name](frame, to_polars(TRAIN), use_shrinkage=False)
    render_figure(ax)

    assert np.isfinite(ax.axis()).all()


@pytest.mark.parametrize("plot_name", PLOT_FUNCTIONS)
def test_plot_long_names_with_markup(plot_name):
    # Either name would fail to render if it were parsed as mathtext.
    model_name = r"_$\oops$"
    group_name = r"<b>$\nope$"
    groups = pl.format("{} {} {}", pl.lit(group_name), pl.lit("long " * 40), pl.col("skill") % 2)
    frame = RESPONSES.with_columns(pl.col("p_true").alias(model_name), groups.alias(group_name))

    ax = PLOT_FUNCTIONS[plot_name](frame, BASELINE, y_pred=[model_name, "y_pred"], by=group_name)
    render_figure(ax)

    labels = get_legend_labels(ax) + get_row_labels(ax)
    assert any(model_name in label for label in labels)
    assert len({label for label in labels if group_name in label}) in (2, 4)

    # The legend is inside the figure and below the x label, and the axes are over 3 inches wide.
    legend_box = ax.get_legend().get_window_extent()
    xlabel_box = ax.xaxis.label.get_window_extent()
    figure_box = ax.figure.bbox
    assert figure_box.y0 <= legend_box.y0 < legend_box.y1 <= xlabel_box.y0
    assert figure_box.x0 <= legend_box.x0 < legend_box.x1 <= figure_box.x1
    assert ax.bbox.width > 3 * ax.figure.dpi


@pytest.mark.parametrize("plot_name", PLOT_FUNCTIONS)
def test_plot_unknown_option(plot_name):
    with assert_raises(TypeError, "color"):
        PLOT_FUNCTIONS[plot_name](RESPONSES, BASELINE, color="red")


@pytest.mark.parametrize("plot_name", PLOTS_WITH_SHOW)
def test_plot_show_column_without_interval(plot_name):
    # Each plot's list of valid values contains a pooled score.
    with assert_raises(ValueError, "show", "'n'", "_pooled'"):
        PLOT_FUNCTIONS[plot_name](RESPONSES, BASELINE, show="n")


@pytest.mark.parametrize("plot_name", PLOTS_WITH_SHOW)
def test_plot_show_unrequested_metric(plot_name):
    with assert_raises(ValueError, "metrics=['auc']"):
        PLOT_FUNCTIONS[plot_name](RESPONSES, BASELINE, show="auc")


@pytest.mark.parametrize("plot_name", PLOTS_WITH_SHOW)
def test_plot_show_requested_metric_uses_one_panel(plot_name):
    ax = PLOT_FUNCTIONS[plot_name](RESPONSES, BASELINE, show="auc", metrics="auc")

    assert len(ax.figure.axes) == 1


@pytest.mark.parametrize("plot_name", PLOT_FUNCTIONS)
def test_plot_by_column_matched_ignoring_case(plot_name):
    frame = RESPONSES.with_columns(Half=pl.col("student_id") % 2)
    plot_function = PLOT_FUNCTIONS[plot_name]
    expected = plot_function(frame, BASELINE, by="Half")

    actual = plot_function(frame, BASELINE, by="half")

    assert get_legend_labels(actual) == get_legend_labels(expected)
    assert actual.get_ylabel() == expected.get_ylabel()


@pytest.mark.parametrize("is_overlay", [False, True], ids=["shared_axis", "same_axes"])
@pytest.mark.parametrize(
    ("plot_name", "axis_name"),
    [("models", "x"), ("compare", "x"), ("students", "x"), ("items", "y"), ("curve", "y")],
)
def test_plot_limits_include_earlier_plot(plot_name, axis_name, is_overlay):
    plot = PLOT_FUNCTIONS[plot_name]
    weak_responses = RESPONSES.with_columns(y_pred="pred_item")
    first_ax, second_ax = plt.subplots(1, 2, **{f"share{axis_name}": True})[1]
    first_limits = getp(plot(RESPONSES, BASELINE, ax=first_ax), f"{axis_name}lim")
    second_limits = getp(plot(weak_responses, BASELINE), f"{axis_name}lim")

    plot(weak_responses, BASELINE, ax=first_ax if is_overlay else second_ax)

    bounds = [*first_limits, *second_limits]
    assert getp(first_ax, f"{axis_name}lim") == to_approx((min(bounds), max(bounds)))


def test_plot_shared_axis_with_other_row_labels():
    first_ax, second_ax = plt.subplots(1, 2, sharey=True)[1]
    models = ["pred_item", "y_pred"]
    ff.plot.models(RESPONSES, BASELINE, y_pred=models, ax=first_ax)
    expected = get_row_labels(first_ax)

    with assert_raises(ValueError, "`ax`", "'y_pred', 'pred_item'"):
        ff.plot.models(RESPONSES, BASELINE, y_pred=models, sort=True, ax=second_ax)

    assert get_row_labels(first_ax) == expected


def test_plot_cleared_axes_accept_other_row_labels():
    ax = ff.plot.models(RESPONSES, BASELINE)
    ax.clear()

    ff.plot.models(RESPONSES, BASELINE, y_pred="pred_item", ax=ax)

    assert get_row_labels(ax)[0] == "pred_item"
