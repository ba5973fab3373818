"""Tests of ``plot.probabilities``."""

import fig_frames as ff
from tests.items.fixtures import build_results
from tests.plot.fixtures import INVALID_MATHTEXT, render_row_labels
from tests.utils.assertions import to_approx
from tests.utils.frames import to_polars


def get_relative_bar_heights(ax):
    """Return the heights of the first histogram's bars, divided by their maximum."""
    bar_tops, _, bar_bottom = ax.patches[0].get_data()
    # The y axis is inverted.
    heights = bar_bottom - bar_tops
    return (heights / heights.max()).tolist()


def test_probabilities_binary_histograms(make_frame):
    probabilities = [[0.9, 0], [0.5, 0.1], [0.1, 0.8], [0, 0], [None, None]]
    results = build_results(["yes", "no"], *probabilities, item=INVALID_MATHTEXT)

    ax = ff.plot.probabilities(make_frame(results), bins=4)

    leak_ax = ax.figure.axes[1]
    assert render_row_labels(ax) == [INVALID_MATHTEXT]
    assert '"yes"' in ax.get_xlabel()
    assert get_relative_bar_heights(ax) == to_approx([0.5, 0.0, 0.0, 1.0])
    assert get_relative_bar_heights(leak_ax) == to_approx([1.0, 0.5, 0.0, 0.5])


def test_probabilities_multiclass_shows_winner():
    results = to_polars(build_results("abc", [0.1, 0.2, 0.7]))

    ax = results.items.plot.probabilities(bins=2)

    assert "the winner" in ax.get_xlabel()
    assert get_relative_bar_heights(ax) == [0, 1]
