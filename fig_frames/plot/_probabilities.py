"""Histograms of a language model's probabilities."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from fig_frames._contracts.parameter_validation import validate_integer
from fig_frames._items.column_contract import AUTO, OptionalColumn, select_column_arguments
from fig_frames._items.histograms import compute_probability_histograms
from fig_frames._labels.instrument import Instruments
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.entry_points import shorten_traceback
from fig_frames._utils.typing import Array
from fig_frames.plot._canvas import (
    COLORS,
    Canvas,
    compute_plot_height,
    set_axis_labels,
    set_row_labels,
)
from fig_frames.plot._tables import format_keys

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@shorten_traceback
def probabilities(
    frame: Frame,
    instrument: Instruments | None = None,
    *,
    bins: int = 20,
    target: object = None,
    by: ColumnNames | None = None,
    id: str = "id",
    item: str = "item",
    label: str = "label",
    prob: OptionalColumn = AUTO,
    prob_renorm: OptionalColumn = AUTO,
    prob_other: OptionalColumn = AUTO,
    top1_token: OptionalColumn = AUTO,
    top1_prob: OptionalColumn = AUTO,
    error: OptionalColumn = AUTO,
    call_ok: OptionalColumn = AUTO,
    ax: Axes | None = None,
) -> Axes:
    """Plot histograms of each item's renormalized probabilities and of its leaked mass.

    With two labels or a ``target``, it shows the probability of the target label. Otherwise it
    shows that of the winner.

    Parameters
    ----------
    frame
        One row per document, item and label, as returned by :func:`fig_frames.from_logprobs`.
    instrument
        Declares the order of labels and items, the scores and the label variants. If the items have
        different labels, pass a mapping from each item to its instrument.
    bins
        The number of equal-width bins, from 2 to 200.
    target
        With two labels, the label that counts as endorsement. By default it is the instrument's
        first, or else the affirmative of yes/no, y/n, true/false or 1/0.
    by
        A column, or a list of them, to group by. A document may be in several groups.
    id
        The document column.
    item
        The item column.
    label
        The label column.
    prob
        The column of each label's probability among all tokens.
    prob_renorm
        The column of probabilities that total 1 over the labels, used with ``prob_other`` if there
        is no ``prob``.
    prob_other
        The column of the probability outside the labels.
    top1_token
        The column of the most probable token.
    top1_prob
        The column of that token's probability.
    error
        The column of a failed request's error message.
    call_ok
        The column of whether a request succeeded. An optional column defaults to the name of its
        parameter, if the frame has it. None ignores it.
    ax
        The axes to draw on, which the two panels subdivide. By default, a new figure is created.

    Returns
    -------
    Axes
        The left panel. The right panel follows it in ``ax.figure.axes``.
    """
    columns = select_column_arguments(locals())
    bins = validate_integer("bins", bins, 2, 200)
    histograms = compute_probability_histograms(frame, instrument, target, bins, by, columns)
    row_labels = format_keys(histograms.keys, list(histograms.keys.columns))
    canvas = Canvas(ax, 6.0, compute_plot_height(len(row_labels), markers_per_row=4))
    probability_panel, leaked_mass_panel = canvas.create_panels(2)
    _draw_histograms(probability_panel, histograms.probability_counts, COLORS[0])
    _draw_histograms(leaked_mass_panel, histograms.leaked_mass_counts, COLORS[1])
    set_axis_labels(
        probability_panel, f"Probability of {histograms.label_description}\n(renormalised)"
    )
    set_axis_labels(leaked_mass_panel, "Leaked mass\n(outside the labels)")
    set_row_labels(probability_panel, row_labels)
    leaked_mass_panel.tick_params(left=False)
    return canvas.finalize_layout()


def _draw_histograms(ax: Axes, histograms: Array, color: str) -> None:
    """Draw each row of ``histograms``, of shape (n_rows, n_bins), scaled to its maximum."""
    bin_edges = np.linspace(0, 1, histograms.shape[1] + 1)
    for row, counts in enumerate(histograms):
        # The y-axis is inverted, so the bars extend from their base to smaller coordinates.
        base_y = row + 0.42
        ax.axhline(base_y, color="0.8", linewidth=0.6, zorder=0)
        # A minimum height keeps a bin with few requests visible.
        heights = np.maximum(0.84 * counts / max(counts.max(), 1), 0.05 * (counts > 0))
        ax.stairs(base_y - heights, bin_edges, baseline=base_y, fill=True, color=color)
    ax.set_xlim(0, 1)
    ax.set_xticks([0, 0.25, 0.5, 0.75, 1], ["0", "", "0.5", "", "1"])
