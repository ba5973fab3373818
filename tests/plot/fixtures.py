"""Simulated responses, and functions that read the plotted values from matplotlib artists."""

import io

import numpy as np

import fig_frames as ff

_TRAIN, RESPONSES = ff.datasets.simulate_responses(library="polars")
BASELINE = ff.baseline(_TRAIN)
MODELS = ["y_pred", "p_true"]
# Rendering fails if matplotlib parses this name as mathtext.
INVALID_MATHTEXT = "costs $5^{ or $"


def render_figure(ax):
    """Render the figure of ``ax``, which applies the layout and raises any drawing error."""
    ax.figure.savefig(io.BytesIO(), format="raw")


def get_row_labels(ax):
    return [text.get_text() for text in ax.get_yticklabels()]


def render_row_labels(ax):
    """Draw the figure of ``ax``, and return its row labels."""
    ax.figure.canvas.draw()
    return get_row_labels(ax)


def get_legend_labels(ax):
    legend = ax.get_legend()
    if legend is None:
        return []
    return [text.get_text() for text in legend.get_texts()]


def get_point_values(container):
    """Return the x coordinates of the points of an ``ErrorbarContainer``, as a list."""
    return list(container.lines[0].get_xdata())


def get_error_bars(*containers):
    """Return the horizontal error bars of ``containers``, with shape (bar_count, 3).

    The columns are the estimate, the lower bound and the upper bound.
    """
    error_bars = []
    for container in containers:
        points, _, (bar_collection,) = container.lines
        # The axes of the segments are (bar, endpoint, coordinate).
        bounds = np.array(bar_collection.get_segments())[:, :, 0]
        error_bars.append(np.column_stack([points.get_xdata(), bounds]))
    return np.vstack(error_bars).astype(float)


def get_intervals(table, column):
    """Return ``column`` of a polars table with its bounds, in the layout of ``get_error_bars``."""
    return table.select(column, f"{column}_low", f"{column}_high").to_numpy()
