"""Tests of ``plot.models``."""

import matplotlib.pyplot as plt
import pytest

from tests.plot.fixtures import (
    BASELINE,
    MODELS,
    RESPONSES,
    get_error_bars,
    get_intervals,
    get_legend_labels,
    get_point_values,
    get_row_labels,
)
from tests.utils.assertions import assert_raises, to_approx

METRIC_OPTIONS = {"y_pred": MODELS, "metrics": ["auc", "ece"]}


def test_models_matches_table(responses):
    options = {"y_pred": MODELS, "by": "skill"}

    ax = responses.fig.plot.models(BASELINE, **options)

    table = RESPONSES.fig.summary(BASELINE, **options).filter(model="p_true")
    assert get_error_bars(ax.containers[1]) == to_approx(get_intervals(table, "fig_v"))
    baseline_values = [segment[0, 0] for segment in ax.collections[0].get_segments()]
    assert baseline_values == to_approx(table["fig_v_baseline"].to_list())
    assert get_legend_labels(ax) == [*MODELS, "base rates"]
    assert get_row_labels(ax) == list("0123")


def test_models_metric_panels_with_baseline_row(responses):
    ax = responses.fig.plot.models(BASELINE, **METRIC_OPTIONS)

    table = RESPONSES.fig.summary(BASELINE, with_baseline=True, **METRIC_OPTIONS)
    fig_v_ax, auc_ax, ece_ax = ax.figure.axes
    assert get_row_labels(ax) == [*MODELS, "base rates"]
    assert get_error_bars(*fig_v_ax.containers) == to_approx(get_intervals(table, "fig_v"))
    assert get_error_bars(*auc_ax.containers) == to_approx(get_intervals(table, "auc"))
    ece_values = [get_point_values(container)[0] for container in ece_ax.containers]
    assert ece_values == to_approx(table["ece"].to_list())
    row_coordinates = [container.lines[0].get_ydata()[0] for container in auc_ax.containers]
    assert row_coordinates == [0, 1, 2]


def test_models_metric_panels_without_baseline_row(responses):
    ax = responses.fig.plot.models(BASELINE, with_baseline=False, **METRIC_OPTIONS)

    assert get_row_labels(ax) == MODELS


def test_models_sort_reorders_labels_and_values():
    ax = RESPONSES.fig.plot.models(BASELINE, by="week", show="fig_c", sort=True)

    table = RESPONSES.fig.summary(BASELINE, by="week").sort("fig_c", descending=True)
    assert get_row_labels(ax) == table["week"].cast(str).to_list()
    values, row_coordinates = ax.containers[0].lines[0].get_data()
    assert values[row_coordinates.argsort()].tolist() == to_approx(table["fig_c"].to_list())


def test_models_long_format():
    frame = RESPONSES.unpivot(MODELS, index=["student_id", "item_id", "y"], variable_name="model")

    ax = frame.fig.plot.models(BASELINE, y_pred="value", by="model", metrics="auc")

    table = RESPONSES.fig.summary(BASELINE, y_pred=sorted(MODELS))
    assert get_row_labels(ax) == sorted(MODELS)
    assert get_legend_labels(ax) == ["base rates"]
    assert get_error_bars(ax.containers[0]) == to_approx(get_intervals(table, "fig_v"))


@pytest.mark.parametrize("y", ["y", None], ids=["labeled", "unlabeled"])
def test_models_column_named_baseline(y):
    frame = RESPONSES.rename({"p_true": "baseline"})

    ax = frame.fig.plot.models(BASELINE, y_pred=["y_pred", "baseline"], y=y)

    assert get_row_labels(ax) == ["y_pred", "baseline"]
    assert get_legend_labels(ax) == ["base rates"]
    expected = RESPONSES.fig.validation(BASELINE).fig_v_baseline if y else 0.0
    assert ax.lines[0].get_xdata()[0] == to_approx(expected)


def test_models_panels_subdivide_ax():
    figure, (ax, neighbor_ax) = plt.subplots(2)

    returned_ax = RESPONSES.fig.plot.models(BASELINE, metrics="auc", ax=ax)

    assert returned_ax is ax
    left_box, _, right_box = (panel.get_position() for panel in figure.axes)
    assert left_box.x1 < right_box.x0 < right_box.x1
    assert right_box.x1 == to_approx(neighbor_ax.get_position().x1)


def test_models_panels_require_subplot():
    ax = plt.figure().add_axes((0, 0, 1, 1))

    with assert_raises(ValueError, "ax", "subplot"):
        RESPONSES.fig.plot.models(BASELINE, metrics="auc", ax=ax)
