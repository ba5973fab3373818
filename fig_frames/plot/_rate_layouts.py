"""The two layouts of item rates: a row per item and label, or lines along a ``by`` column."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._utils.typing import Array
from fig_frames.plot._canvas import (
    GRAY,
    GRID_COLOR,
    Canvas,
    LegendEntry,
    compute_plot_height,
    get_series_style,
    set_axis_labels,
    set_date_ticks,
    set_panel_title,
    set_row_labels,
)
from fig_frames.plot._tables import format_keys, index_unique_values, read_estimates, read_floats
from fig_frames.plot._text import wrap_labels, wrap_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MIN_X_AXIS_VALUES = 3
_MAX_POINTS_WITH_ERROR_BARS = 25
_MAX_PANELS = 4
_HOLLOW_STYLE: dict[str, Any] = {"markerfacecolor": "none", "markersize": 7, "markeredgewidth": 0.9}
_DOTTED_STYLE: dict[str, Any] = {"linestyle": ":", "linewidth": 1}


class RateTable(NamedTuple):
    """The rows to draw from a result table, and the names of its columns."""

    table: ResultFrame
    rows: Array
    """The indices of the rows to draw. The methods' masks and results have this length."""
    by_columns: list[str]
    item_column: str
    label_column: str | None
    """None if the plot does not name the labels."""
    value_column: str
    title: str
    """The label of the value axis."""

    @property
    def is_proportion(self) -> bool:
        return self.value_column != "mean"

    @property
    def has_model_values(self) -> bool:
        """Whether the table also has the model's uncorrected values."""
        return f"{self.value_column}_model" in self.table.columns

    def format_keys(self, columns: Sequence[str]) -> Array:
        return np.array(format_keys(self.table, columns), object)[self.rows]

    def format_item_label_pairs(self) -> list[tuple[str, str]]:
        """Format each row's item and label. The label is empty without ``label_column``."""
        items = self.format_keys([self.item_column])
        labels = self.format_keys([] if self.label_column is None else [self.label_column])
        return list(zip(items, labels, strict=True))

    def read_estimates(self, mask: Array) -> tuple[Array, Array]:
        return read_estimates(self.table, self.value_column, self.rows[mask])

    def read_model_values(self, mask: Array) -> Array:
        return read_floats(self.table, f"{self.value_column}_model")[self.rows[mask]]


def draw_rates(rates: RateTable, ax: Axes | None) -> Axes:
    """Draw lines along the first ``by`` column that has enough numbers or dates, or else rows."""
    for column in rates.by_columns:
        values = {value for value in rates.table[column].to_list() if not pd.isna(value)}
        is_ordered = all(isinstance(value, int | float | dt.date) for value in values)
        if is_ordered and len(values) >= _MIN_X_AXIS_VALUES:
            return _draw_line_layout(rates, column, ax)
    return _draw_row_layout(rates, ax)


def _draw_row_layout(rates: RateTable, ax: Axes | None) -> Axes:
    """Draw a row for each item and label, with one marker per group."""
    pairs = rates.format_item_label_pairs()
    item_indices = index_unique_values(item for item, _ in pairs)
    row_pairs = sorted(dict.fromkeys(pairs), key=lambda pair: item_indices[pair[0]])
    row_indices = index_unique_values(row_pairs)
    row_coordinates = np.array([row_indices[pair] for pair in pairs])
    group_labels = rates.format_keys(rates.by_columns)
    group_names = list(dict.fromkeys(group_labels))
    group_count = len(group_names)

    canvas = Canvas(ax, 4.6, compute_plot_height(len(row_pairs), group_count))
    ax = canvas.ax
    legend_entries: list[LegendEntry] = []
    marker_spacing = min(0.25, 0.7 / group_count)
    for group_index, group_name in enumerate(group_names):
        group_mask = group_labels == group_name
        values, errors = rates.read_estimates(group_mask)
        y = row_coordinates[group_mask] + (group_index - (group_count - 1) / 2) * marker_spacing
        style = get_series_style(group_index, linestyle="")
        handle = ax.errorbar(values, y, xerr=errors, elinewidth=1.2, **style)
        if rates.by_columns:
            legend_entries.append((handle, group_name))
        if rates.has_model_values:
            ax.plot(rates.read_model_values(group_mask), y, **style | _HOLLOW_STYLE)

    row_items = [item for item, _ in row_pairs]
    # A separator is needed only between items that have several markers.
    if len(row_pairs) > len(item_indices) or group_count > 1:
        for row in range(1, len(row_items)):
            if row_items[row] != row_items[row - 1]:
                ax.axhline(row - 0.5, color="0.85", linewidth=0.8)
    set_row_labels(ax, _format_pair_labels(row_pairs))
    if rates.is_proportion:
        ax.set_xlim(-0.02, 1.02)
    ax.grid(axis="x", color=GRID_COLOR)
    x_label = rates.title
    if rates.label_column is not None and len(item_indices) == 1:
        # The row labels omit the only item.
        x_label = f"{row_items[0]}\n{x_label}"
    set_axis_labels(ax, x_label)
    return _finalize_layout(rates, canvas, legend_entries, rates.by_columns, model_linestyle="")


def _draw_line_layout(rates: RateTable, x_column: str, ax: Axes | None) -> Axes:
    """Draw a line for each item, label and other group. A few multi-line items get a panel each."""
    from matplotlib import dates

    raw_x = np.array(rates.table[x_column].to_list(), object)[rates.rows]
    valid_mask = ~pd.isna(raw_x)
    valid_x = raw_x[valid_mask]
    is_date = isinstance(valid_x[0], dt.date)
    x = np.full(len(raw_x), np.nan)
    x[valid_mask] = dates.date2num(valid_x) if is_date else valid_x  # type: ignore[no-untyped-call]
    x_label = str(x_column) if valid_mask.all() else f"{x_column} (missing values are not shown)"

    pairs = rates.format_item_label_pairs()
    group_columns = [column for column in rates.by_columns if column != x_column]
    items = np.array([item for item, _ in pairs], object)
    item_names = list(dict.fromkeys(items))
    has_multi_line_items = bool(group_columns) or len(set(pairs)) > len(item_names)
    has_item_panels = len(item_names) == 1 or (
        len(item_names) <= _MAX_PANELS and has_multi_line_items
    )
    prefixes = [label for _, label in pairs] if has_item_panels else _format_pair_labels(pairs)
    label_parts = zip(prefixes, rates.format_keys(group_columns), strict=True)
    line_labels = np.array([", ".join(filter(None, parts)) for parts in label_parts], object)
    line_indices = index_unique_values(line_labels)

    panel_count = len(item_names) if has_item_panels else 1
    canvas = Canvas(ax, max(5, 3.2 * panel_count), 3.1)
    handles_by_label = {}
    for panel_index, panel in enumerate(canvas.create_panels(panel_count, rates.is_proportion)):
        panel_mask = valid_mask
        if has_item_panels:
            panel_mask = valid_mask & (items == item_names[panel_index])
            set_panel_title(panel, wrap_text(item_names[panel_index]))
        for label in dict.fromkeys(line_labels[panel_mask]):
            line_mask = panel_mask & (line_labels == label)
            handles_by_label[label] = _draw_line(panel, rates, x, line_mask, line_indices[label])
        if is_date:
            set_date_ticks(panel, getattr(valid_x[0], "tzinfo", None), max_ticks=7)
        else:
            panel.locator_params(axis="x", integer=bool((x[valid_mask] % 1 == 0).all()), nbins=6)
            panel.ticklabel_format(axis="x", useOffset=False)
        panel.grid(axis="y", color=GRID_COLOR)
        set_axis_labels(panel, x_label)
    set_axis_labels(canvas.ax, y=rates.title.replace(", with ", ",\nwith "))
    legend_entries = [(handle, label) for label, handle in handles_by_label.items() if label]
    return _finalize_layout(rates, canvas, legend_entries, group_columns, model_linestyle=":")


def _draw_line(ax: Axes, rates: RateTable, all_x: Array, mask: Array, series_index: int) -> Any:
    """Draw the rows in ``mask`` as a line with a confidence band, and return its legend handle."""
    x = all_x[mask]
    y, errors = rates.read_estimates(mask)
    bounds = (y - errors[0], y + errors[1])
    style = get_series_style(series_index, linewidth=1.4)
    if len(y) <= _MAX_POINTS_WITH_ERROR_BARS or np.isnan(errors).any():
        ax.vlines(x, *bounds, style["color"], linewidth=1, alpha=0.7)
    else:
        style["marker"] = ""
    ax.fill_between(x, *bounds, color=style["color"], alpha=0.12, linewidth=0)
    (handle,) = ax.plot(x, y, **style)
    if rates.has_model_values:
        ax.plot(x, rates.read_model_values(mask), **style | _HOLLOW_STYLE | _DOTTED_STYLE)
    return handle


def _finalize_layout(
    rates: RateTable,
    canvas: Canvas,
    legend_entries: list[LegendEntry],
    legend_columns: Sequence[str],
    model_linestyle: Any,
) -> Axes:
    """Add the legend, with an entry for the model's uncorrected values if they are drawn."""
    from matplotlib.lines import Line2D

    if rates.has_model_values:
        handle = Line2D([], [], color=GRAY, marker="o", linestyle=model_linestyle, **_HOLLOW_STYLE)
        legend_entries.append((handle, f"the model's own {rates.value_column}"))
    return canvas.finalize_layout(legend_entries, ", ".join(map(str, legend_columns)))


def _format_pair_labels(pairs: Sequence[tuple[str, str]]) -> Sequence[str]:
    """Format (item, label) pairs. Each part is truncated separately, so that neither is lost."""
    items, labels = zip(*pairs, strict=True)
    if not any(labels):
        return items
    if len(set(items)) == 1:
        return labels
    short_items = wrap_labels(items, width=23, max_lines=1)
    short_labels = wrap_labels(labels, width=23, max_lines=1)
    return [f"{item}: {label}" for item, label in zip(short_items, short_labels, strict=True)]
