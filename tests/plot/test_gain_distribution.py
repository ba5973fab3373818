"""Tests of ``plot.students`` and ``plot.items``."""

import numpy as np
import polars as pl

import fig_frames as ff
from tests.plot.fixtures import BASELINE, RESPONSES, get_error_bars, get_intervals, render_figure
from tests.utils.assertions import to_approx

GAIN = pl.col("fig_v") - pl.col("fig_v_baseline")


def test_students_matches_table(responses):
    ax = responses.fig.plot.students(BASELINE, ci=0.8)

    gains = RESPONSES.fig.by_student(BASELINE).select(GAIN).to_series()
    counts, edges, _ = ax.patches[0].get_data()
    expected_counts, _ = np.histogram(gains, edges)
    assert counts.tolist() == expected_counts.tolist()
    assert counts.sum() == len(gains)
    assert counts[edges[:-1] >= 0].sum() == (gains > 0).sum()

    comparison = RESPONSES.fig.compare(BASELINE, ci=0.8)
    assert get_error_bars(ax.containers[0]) == to_approx(get_intervals(comparison, "diff"))


def test_students_clustered_interval():
    frame = RESPONSES.with_columns(school=pl.col("student_id") % 9)

    ax = ff.plot.students(frame, BASELINE, cluster="school")

    (container,) = ax.containers
    comparison = frame.fig.compare(BASELINE, cluster="school")
    assert get_error_bars(container) == to_approx(get_intervals(comparison, "diff"))


def test_items_matches_table(responses):
    ax = responses.fig.plot.items(BASELINE)

    actual = np.array(ax.collections[0].get_offsets())
    expected = RESPONSES.fig.by_item(BASELINE).select("n", GAIN).to_numpy()
    assert actual == to_approx(expected)


def test_items_log_scale_for_skewed_row_counts():
    index_within_item = pl.int_range(pl.len()).over("item_id")
    frame = RESPONSES.filter(index_within_item <= pl.col("item_id"))

    ax = frame.fig.plot.items(BASELINE)
    render_figure(ax)

    assert ax.get_xscale() == "log"
