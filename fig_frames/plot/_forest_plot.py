"""Forest plots: estimates with intervals, in a row per model or group and a panel per score."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._contracts.parameter_validation import validate_boolean
from fig_frames._utils.typing import Array
from fig_frames.plot._canvas import (
    COLORS,
    GRAY,
    GRID_COLOR,
    MAX_LABELED_ROWS,
    Canvas,
    compute_plot_height,
    get_series_style,
    set_axis_labels,
    set_row_labels,
)
from fig_frames.plot._score_series import (
    BASE_RATES_LABEL,
    compute_interval_limits,
    draw_hollow_markers,
    format_outlier_note,
)
from fig_frames.plot._tables import (
    format_keys,
    has_interval,
    index_unique_values,
    read_estimates,
    read_floats,
)
from fig_frames.plot._text import format_percent, wrap_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_SERIES_PER_ROW = len(COLORS)
_MAX_LARGE_MARKERS = 150


class ForestPlot:
    """The layout of a table in which each row belongs to a group and to a series, such as a model.

    Without groups, each series has a plot row. With groups, the series share their group's plot
    row, unless they outnumber the colors.

    Parameters
    ----------
    table
        The result table.
    key_columns
        The columns that identify a group.
    series_labels
        The series of each table row.
    panel_count
        The number of panels.
    ci
        The confidence level of the table's intervals.
    sort_values
        One value per table row, by which to sort the plot rows in descending order, or None.
    ax
        The axes to subdivide, or None for a new figure.

    Attributes
    ----------
    has_shared_rows : bool
        Whether the series of a group share a plot row.
    row_coordinates : ndarray of shape (len(table),)
        The y coordinate of each table row, before the series that share a plot row are offset.
    legend_handles : dict
        The legend handles by label. Callers may add to it.
    """

    def __init__(
        self,
        table: ResultFrame,
        key_columns: Sequence[str],
        series_labels: Sequence[str],
        panel_count: int,
        ci: float,
        sort_values: Array | None,
        ax: Axes | None,
    ) -> None:
        indices_by_label = index_unique_values(series_labels)
        self._key_columns = key_columns
        self._ci = ci
        self._series_names = list(indices_by_label)
        self._series_indices = np.array([indices_by_label[label] for label in series_labels])
        series_count = len(self._series_names)
        needs_separate_rows = series_count > _MAX_SERIES_PER_ROW and len(table) <= MAX_LABELED_ROWS
        self.has_shared_rows = bool(key_columns) and not needs_separate_rows

        first_table_rows, self.row_coordinates = self._assign_plot_rows(sort_values)
        group_labels = format_keys(table, key_columns)
        self._row_labels = [
            self._format_row_label(group_labels[row], series_labels[row])
            for row in first_table_rows
        ]
        self.legend_handles: dict[str, Any] = {}
        markers_per_row = series_count if self.has_shared_rows else 1
        height = compute_plot_height(len(self._row_labels), markers_per_row)
        self._canvas = Canvas(ax, max(4.8, 2.5 * panel_count), height)
        self.panels = self._canvas.create_panels(panel_count)

    def _assign_plot_rows(self, sort_values: Array | None) -> tuple[Array, Array]:
        """Return the first table row of each plot row, and the y coordinate of each table row."""
        # Two groups may have equal labels, so a row's group is its ordinal within its series.
        series_count = len(self._series_names)
        group_indices = np.zeros(len(self._series_indices), np.intp)
        for series_index in range(series_count):
            series_mask = self._series_indices == series_index
            group_indices[series_mask] = np.arange(np.count_nonzero(series_mask))
        row_codes = group_indices
        if not self.has_shared_rows:
            row_codes = group_indices * series_count + self._series_indices
        _, first_rows, plot_rows = np.unique(row_codes, return_index=True, return_inverse=True)
        if sort_values is not None:
            series_names = np.array(self._series_names)[self._series_indices[first_rows]]
            # The base rates stay last.
            sort_order = np.lexsort((-sort_values[first_rows], series_names == BASE_RATES_LABEL))
            first_rows = first_rows[sort_order]
            plot_rows = sort_order.argsort()[plot_rows]
        return first_rows, plot_rows.astype(float)

    def _format_row_label(self, group_label: str, series_label: str) -> str:
        if self.has_shared_rows:
            return group_label
        return f"{group_label}: {series_label}" if self._key_columns else series_label

    def draw_panel(
        self,
        panel: Axes,
        table: ResultFrame,
        column: str,
        title: str,
        reference_values: Sequence[float],
    ) -> None:
        """Draw ``column`` of a table that has the same groups and series as the constructor's.

        The x-axis includes ``reference_values``. In shared rows, the caller draws the base rates.
        """
        values, errors = read_estimates(table, column)
        is_dense = len(table) > _MAX_LARGE_MARKERS
        series_names = self._series_names
        if self.has_shared_rows:
            series_names = [name for name in series_names if name != BASE_RATES_LABEL]
        y_coordinates = self.row_coordinates.copy()
        for series_index, name in enumerate(series_names):
            rows = np.flatnonzero(self._series_indices == series_index)
            if self.has_shared_rows:
                y_coordinates[rows] += 0.7 * ((series_index + 0.5) / len(series_names) - 0.5)
            x = values[rows]
            y = y_coordinates[rows]
            style = self._get_marker_style(series_index, is_dense)
            handle = panel.errorbar(
                x, y, xerr=errors[:, rows], linewidth=0.6 if is_dense else 1.2, **style
            )
            # In long format, the row labels already name the models.
            if self.has_shared_rows and "model" not in self._key_columns:
                self.legend_handles[name] = handle
            if has_interval(table, column):
                null_mask = np.isnan(errors[0, rows])
                self.legend_handles |= draw_hollow_markers(panel, x[null_mask], y[null_mask], style)
        self._draw_significance_markers(panel, table, column, y_coordinates)

        limits = compute_interval_limits(values, errors, reference_values)
        limits = self._canvas.set_limits(panel, "x", limits)
        panel.grid(axis="x", color=GRID_COLOR)
        panel.locator_params(axis="x", nbins=7 if len(self.panels) == 1 else 4)
        if len(self.panels) > 1:
            title = wrap_text(title, width=28, max_lines=3)
        if has_interval(table, column):
            title += f"\nwith {format_percent(self._ci)} interval"
        set_axis_labels(panel, title + format_outlier_note(values, limits))

    def _get_marker_style(self, series_index: int, is_dense: bool) -> dict[str, Any]:
        if self._series_names[series_index] == BASE_RATES_LABEL:
            style = get_series_style(0, color=GRAY)
        elif not self.has_shared_rows and len(self._series_names) > _MAX_SERIES_PER_ROW:
            # The row labels identify the series, so repeating colors would only distract.
            style = get_series_style(0)
        else:
            style = get_series_style(series_index)
        style["linestyle"] = "none"
        if is_dense:
            style["markersize"] = 2.5
        return style

    def _draw_significance_markers(
        self, panel: Axes, table: ResultFrame, column: str, y_coordinates: Array
    ) -> None:
        """Add a star where the adjusted p-value is significant. The intervals are not adjusted."""
        from matplotlib.transforms import ScaledTranslation

        p_value_column = "p_adjusted" + column.removeprefix("diff").removeprefix("gap")
        if p_value_column not in table.columns:
            return
        significance_level = 1 - self._ci
        significant_mask = read_floats(table, p_value_column) < significance_level
        offset = ScaledTranslation(0.09, 0.06, panel.figure.dpi_scale_trans)
        (handle,) = panel.plot(
            read_floats(table, column)[significant_mask],
            y_coordinates[significant_mask],
            "k*",
            markersize=5,
            transform=panel.transData + offset,
            scaley=False,
        )
        self.legend_handles[f"Holm's p < {significance_level:.3g}"] = handle

    def finalize_layout(self) -> Axes:
        """Add the row labels, row stripes and legend, and return the first panel."""
        set_row_labels(self._canvas.ax, self._row_labels)
        set_axis_labels(self._canvas.ax, y=", ".join(map(str, self._key_columns)))
        model_names = set(self._series_names) - {BASE_RATES_LABEL}
        max_unstriped_models = 1 if self.has_shared_rows else _MAX_SERIES_PER_ROW
        if len(model_names) > max_unstriped_models:
            for panel in self.panels:
                for row in range(1, len(self._row_labels), 2):
                    panel.axhspan(row - 0.5, row + 0.5, color="0.96", linewidth=0, zorder=0)
        # The models come first in the legend.
        labels = sorted(self.legend_handles, key=lambda label: label not in model_names)
        entries = [(self.legend_handles[label], label) for label in labels]
        return self._canvas.finalize_layout(entries)


def read_sort_values(table: ResultFrame, column: str, sort: bool) -> Array | None:
    return read_floats(table, column) if validate_boolean("sort", sort) else None
