"""Tests of ``plot.curve``."""

import datetime as dt

import matplotlib.dates
import numpy as np
import polars as pl
import pytest

from tests.plot.fixtures import BASELINE, MODELS, RESPONSES, get_intervals, render_figure
from tests.utils.assertions import assert_raises, to_approx


@pytest.mark.parametrize(("show", "first_column"), [(None, "gain_pooled"), ("fig_c", "fig_c")])
def test_curve_matches_table(responses, show, first_column):
    options = {"x": "position", "bins": [0, 4, 20, np.inf], "y_pred": MODELS, "metrics": "auc"}

    ax = responses.fig.plot.curve(BASELINE, show=show, **options)

    table = RESPONSES.fig.curve(BASELINE, **options).filter(model="y_pred")
    for panel, column in zip(ax.figure.axes, [first_column, "auc"], strict=True):
        expected_points = np.column_stack([[2, 12, 20], table[column]])
        assert panel.lines[0].get_xydata() == to_approx(expected_points)
        assert "unbounded" in panel.get_xlabel()

        band_vertices = panel.collections[0].get_paths()[0].vertices
        expected_bounds = get_intervals(table, column)[:, 1:]
        assert np.unique(band_vertices[:, 1]) == to_approx(np.sort(expected_bounds.ravel()))


@pytest.mark.parametrize(
    ("x", "expected_first_x", "expected_label"),
    [
        (pl.date(2024, 5, "week"), matplotlib.dates.date2num(dt.date(2024, 5, 1)), "x"),
        (pl.datetime(1970, 1, 1, "week", time_zone="Etc/GMT-1"), 0.0, "x (Etc/GMT-1)"),
        (pl.duration(minutes="week"), 1.0, "x (minutes)"),
        (pl.time("week", 30), 1.5, "x (hours)"),
    ],
    ids=["date", "datetime", "duration", "time"],
)
def test_curve_temporal_axis(x, expected_first_x, expected_label):
    ax = RESPONSES.with_columns(x=x).fig.plot.curve(BASELINE, x="x")
    render_figure(ax)

    assert ax.lines[0].get_xdata()[0] == to_approx(float(expected_first_x))
    assert ax.get_xlabel() == expected_label


@pytest.mark.parametrize(
    ("x", "log", "expected_scale"),
    [
        pytest.param(pl.col("week"), None, "linear", id="uniform"),
        pytest.param(4 ** pl.col("week"), None, "log", id="exponential"),
        pytest.param(4 ** pl.col("week") - 4, None, "symlog", id="exponential_with_zero"),
        pytest.param(4 ** pl.col("week"), False, "linear", id="log_disabled"),
    ],
)
def test_curve_axis_scale(x, log, expected_scale):
    ax = RESPONSES.with_columns(x=x).fig.plot.curve(BASELINE, x="x", log=log)
    render_figure(ax)

    assert ax.get_xscale() == expected_scale


def test_curve_log_scale_rejects_dates():
    frame = RESPONSES.with_columns(x=pl.date(2024, 5, "week"))

    with assert_raises(ValueError, "log", "date"):
        frame.fig.plot.curve(BASELINE, x="x", log=True)


def test_curve_by_column_named_x():
    frame = RESPONSES.with_columns(x=pl.col("student_id") % 2)

    ax = frame.fig.plot.curve(BASELINE, x="week", by="x")

    table = frame.fig.curve(BASELINE, x="week", by="x").filter(x=0)
    assert ax.lines[0].get_ydata() == to_approx(table["gain_pooled"].to_numpy())
