"""Tests of ``plot.calibration``."""

import matplotlib.pyplot as plt
import numpy as np
import polars as pl

from tests.plot.fixtures import RESPONSES, get_legend_labels
from tests.utils.assertions import assert_raises, to_approx


def test_calibration_matches_table(responses):
    _, ax = plt.subplots()

    returned_ax = responses.fig.plot.calibration(n_bins=4, ax=ax)

    assert returned_ax is ax
    table = RESPONSES.fig.calibration(n_bins=4)
    points = np.array(ax.collections[-1].get_offsets())
    assert points == to_approx(table.select("mean_pred", "observed").to_numpy())
    (count_ax,) = ax.child_axes
    bar_heights = [segment[1, 1] for segment in count_ax.collections[0].get_segments()]
    assert bar_heights == table["n"].to_list()


def test_calibration_small_bin_is_hollow_and_unconnected():
    row_counts = [2, 37_000, 500]
    y_pred = np.repeat([0.1, 0.5, 0.9], row_counts)
    frame = pl.DataFrame({"y_pred": y_pred, "y": np.arange(len(y_pred)) % 2})

    ax = frame.fig.plot.calibration()

    points = ax.collections[-1]
    is_unconnected = np.isnan(ax.lines[1].get_ydata())
    is_hollow = (points.get_facecolors() == 1).all(axis=1)
    assert is_unconnected.tolist() == [True, False, False]
    assert is_hollow.tolist() == [True, False, False]
    assert points.get_sizes().argsort().tolist() == [0, 2, 1]
    assert [text.get_text() for text in ax.child_axes[0].texts] == ["2", "37k", "500"]
    assert "fewer than 30 rows" in get_legend_labels(ax)


def test_calibration_too_many_series():
    # The limit is 21 series, and there are 60 items.
    with assert_raises(ValueError, "21", "60"):
        RESPONSES.fig.plot.calibration(by="item_id")
