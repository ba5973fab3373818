"""The heat map of the coders' labels against a language model's winners."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._labels.tokens import format_label
from fig_frames._utils.formatting import format_values
from fig_frames._utils.typing import Array
from fig_frames.plot._canvas import (
    MAX_LABELED_ROWS,
    Canvas,
    set_axis_labels,
    set_category_ticks,
    set_panel_title,
    set_row_labels,
)
from fig_frames.plot._tables import format_keys, index_unique_values, read_floats
from fig_frames.plot._text import escape_texts, wrap_labels, wrap_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_ANNOTATED_LABELS = 15
_ROTATED_TICK_STYLE = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}


def plot_confusion_matrix(
    table: ResultFrame,
    item: object,
    ax: Axes | None,
    *,
    by_columns: Sequence[Hashable],
    item_column: Hashable,
    coder_column: Hashable | None,
    label_column: Hashable,
) -> Axes:
    """Plot one item of ``SampleValidation.confusion``, summed over coders, in a panel per group.

    The keyword arguments name the key columns of ``table``. With one coder, ``coder_column`` is
    None.
    """
    # Only a weighted sample has the computed column "share", but a key may have that name too.
    key_columns = [*by_columns, item_column, coder_column, label_column]
    is_weighted = "share" in table.columns and "share" not in key_columns
    item_name, rows = _select_item_rows(table, item_column, item)
    group_names, group_indices = _index_key_labels(table, by_columns, rows)
    labels, label_indices = _index_key_labels(table, [label_column], rows)
    indices_by_label = index_unique_values(labels)
    winners = format_keys(table, ["winner"])
    cells = (group_indices, label_indices, [indices_by_label[winners[row]] for row in rows])
    # The axes are (group, coder's label, model's winner).
    counts = np.zeros((len(group_names), len(labels), len(labels)))
    weights = np.zeros_like(counts)
    row_weights = np.nan_to_num(read_floats(table, "share" if is_weighted else "n"))
    np.add.at(counts, cells, read_floats(table, "n")[rows])
    np.add.at(weights, cells, row_weights[rows])
    proportions = weights / np.maximum(weights.sum(axis=2, keepdims=True), 1e-300)

    panel_size = float(np.clip(0.55 * len(labels), 2.2, 8))
    canvas = Canvas(ax, panel_size * len(group_names), panel_size)
    for group_index, panel in enumerate(canvas.create_panels(len(group_names))):
        _draw_cells(panel, counts[group_index], proportions[group_index])
        _set_column_labels(panel, labels, panel_size)
        group_name = group_names[group_index]
        title = f"{item_name}, {group_name}" if group_name else item_name
        set_panel_title(panel, wrap_text(title, int(11 * panel_size)))
        set_axis_labels(panel, "Model's winner")
    set_row_labels(canvas.ax, labels)
    set_axis_labels(
        canvas.ax, y="Coder's label" if coder_column is None else "Coders' labels, added up"
    )
    return canvas.finalize_layout()


def _select_item_rows(table: ResultFrame, item_column: Any, item: object) -> tuple[str, Array]:
    """Return the name and the row indices of ``item``, which may be None if there is only one."""
    row_items = np.array([format_label(value) for value in table[item_column].to_list()], object)
    item_names = list(dict.fromkeys(row_items))
    if item is None and len(item_names) == 1:
        item_name = item_names[0]
    elif item is not None and format_label(item) in item_names:
        item_name = format_label(item)
    else:
        raise ValueError(f"`item` must be one of {format_values(item_names, 10)}; got {item!r}.")
    return item_name, np.flatnonzero(row_items == item_name)


def _index_key_labels(
    table: ResultFrame, columns: Sequence[Hashable], rows: Array
) -> tuple[list[str], list[int]]:
    """Return the distinct formatted keys of ``rows``, and each row's index among them."""
    keys = np.array(format_keys(table, columns), object)[rows]
    indices_by_key = index_unique_values(keys)
    return list(indices_by_key), [indices_by_key[key] for key in keys]


def _draw_cells(ax: Axes, counts: Array, proportions: Array) -> None:
    """Draw ``counts`` on cells shaded by ``proportions``, both of shape (n_labels, n_labels)."""
    ax.imshow(proportions, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    if len(counts) > _MAX_ANNOTATED_LABELS:
        return
    for (y, x), count in np.ndenumerate(counts):
        color = "white" if proportions[y, x] > 0.6 else "black"
        ax.text(x, y, f"{count:,.0f}", ha="center", va="center", color=color)


def _set_column_labels(ax: Axes, labels: Sequence[str], panel_size: float) -> None:
    """Set the x tick labels, rotated if they would overlap in ``panel_size`` inches."""
    tick_labels = wrap_labels(labels, 22)
    would_overlap = max(map(len, tick_labels)) * len(tick_labels) > 9 * panel_size
    tick_labels, properties = escape_texts(tick_labels)
    if would_overlap:
        properties |= _ROTATED_TICK_STYLE
    step = math.ceil(len(labels) / MAX_LABELED_ROWS)
    set_category_ticks(ax.xaxis, labels, step, tick_labels[::step], **properties)
