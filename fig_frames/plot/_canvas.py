"""The figure, panels, palette, axis labels and legend that all plots share."""

from __future__ import annotations

import datetime as dt
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from fig_frames._utils.formatting import format_values
from fig_frames._utils.optional_imports import import_optional
from fig_frames.plot._text import escape_text, escape_texts, wrap_labels, wrap_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.ticker import Locator

LegendEntry: TypeAlias = tuple[Any, str]
"""A legend handle, which is an artist or a tuple of artists, and its label."""

# Okabe and Ito's palette, which is colorblind-safe. Each color also has its own marker.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GRAY = "0.35"
GRID_COLOR = "0.92"
REFERENCE_LINE_STYLE: dict[str, Any] = {"color": GRAY, "linestyle": "--", "linewidth": 1}
MAX_LABELED_ROWS = 150
_MARKERS = "osD^vPX"
_MAX_LEGEND_ENTRIES = 22
_MAX_LEGEND_COLUMNS = 5
_POINTS_PER_INCH = 72
_CATEGORIES_BY_LOCATOR: WeakKeyDictionary[Locator, list[str]] = WeakKeyDictionary()
"""Shared axes have one locator, which is replaced when they are cleared."""


class Canvas:
    """The caller's axes, or a new figure whose data area is ``width`` by ``height`` inches.

    A new figure is enlarged to fit its labels and legend, so they never shrink the data area.
    """

    def __init__(self, ax: Axes | None, width: float, height: float) -> None:
        self._data_size = (width, height) if ax is None else None
        if ax is None:
            pyplot = import_optional("matplotlib.pyplot", "plot")
            _, ax = pyplot.subplots(figsize=(width, height), layout="constrained")
        self.ax: Axes = ax
        self.panels = [ax]
        self._earlier_limits = {
            name: tuple(axis.get_view_interval())
            for name, axis, shared_axes in (
                ("x", ax.xaxis, ax.get_shared_x_axes()),
                ("y", ax.yaxis, ax.get_shared_y_axes()),
            )
            if any(sibling.has_data() for sibling in shared_axes.get_siblings(ax))
        }

    def set_limits(
        self, panel: Axes, axis_name: Literal["x", "y"], limits: tuple[float, float]
    ) -> tuple[float, float]:
        """Set and return the limits of an axis, extended to any earlier plot that shares it."""
        if panel is self.ax and axis_name in self._earlier_limits:
            bounds = [*limits, *self._earlier_limits[axis_name]]
            limits = (min(bounds), max(bounds))
        return panel.set_xlim(limits) if axis_name == "x" else panel.set_ylim(limits)

    def create_panels(self, panel_count: int, share_y: bool = True) -> list[Axes]:
        """Split the axes into one row of panels. The original axes become the first panel."""
        if panel_count == 1:
            return self.panels
        subplot_spec = self.ax.get_subplotspec()
        if subplot_spec is None:
            raise ValueError(
                f"This plot has {panel_count} panels, so `ax` must be a subplot that can be "
                "subdivided. Create it with `plt.subplots()`, or omit `ax`."
            )
        grid = subplot_spec.subgridspec(1, panel_count)
        self.ax.set_subplotspec(grid[0])
        for index in range(1, panel_count):
            panel = self.ax.figure.add_subplot(grid[index], sharey=self.ax if share_y else None)
            panel.tick_params(labelleft=not share_y)
            self.panels.append(panel)
        return self.panels

    def finalize_layout(
        self, legend_entries: Sequence[LegendEntry] = (), legend_title: str = ""
    ) -> Axes:
        """Add the legend, resize a new figure, and return the first panel."""
        for panel in self.panels:
            panel.spines[["top", "right"]].set_visible(False)
            panel.set_axisbelow(True)
        ax = self.ax
        dpi = ax.figure.dpi
        if legend_entries:
            panel_width = ax.bbox.width
            if self._data_size:
                panel_width = self._data_size[0] * dpi / len(self.panels)
            _add_legend(ax, legend_entries, legend_title, panel_width)
        if self._data_size:
            outer_box: Any = ax.get_tightbbox()
            margins = np.array([ax.bbox.x0 - outer_box.x0, outer_box.height - ax.bbox.height])
            ax.figure.set_size_inches(margins / dpi + self._data_size + 0.1)  # type: ignore[union-attr]
        return ax


def _add_legend(ax: Axes, entries: Sequence[LegendEntry], title: str, max_width: float) -> None:
    """Add a legend with as many columns as fit in ``max_width`` pixels.

    It is below the x-axis label, where it covers neither data nor a title.
    """
    from matplotlib.transforms import offset_copy

    handles, labels = zip(*entries[:_MAX_LEGEND_ENTRIES], strict=True)
    omitted_count = len(entries) - len(handles)
    if omitted_count:
        title = f"{title} ({omitted_count:,} more are not listed)".strip()
    title, title_properties = escape_text(wrap_text(title, 60))
    label_strings, label_properties = escape_texts(wrap_labels(labels, 44))
    axis_box = ax.xaxis.get_tightbbox()
    axis_height = (ax.bbox.y0 - axis_box.y0) / ax.figure.dpi if axis_box else 0.0
    anchor_transform = offset_copy(ax.transAxes, ax.figure, y=-axis_height)  # type: ignore[arg-type]
    for column_count in range(min(len(labels), _MAX_LEGEND_COLUMNS), 0, -1):
        # The labels are placeholders, because legend() may drop a label that starts with "_".
        legend = ax.legend(
            handles,
            ["-"] * len(labels),
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            bbox_transform=anchor_transform,
            ncols=column_count,
            frameon=False,
            fontsize="small",
            title_fontsize="small",
            columnspacing=1.2,
        )
        legend.set_title(title)
        legend.get_title().set(**title_properties)
        for artist, label in zip(legend.get_texts(), label_strings, strict=True):
            artist.set(text=label, **label_properties)
        if legend.get_window_extent().width <= max_width:
            break


def get_series_style(series_index: int, **overrides: Any) -> dict[str, Any]:
    """Return the color and marker of a series. The first 49 combinations are distinct."""
    cycle_index, color_index = divmod(series_index, len(COLORS))
    marker = _MARKERS[(color_index + cycle_index) % len(_MARKERS)]
    return {"color": COLORS[color_index], "marker": marker, "markersize": 4.5, **overrides}


def set_axis_labels(ax: Axes, x: str | None = None, y: str | None = None) -> None:
    """Set the labels that are not None, with each of their lines wrapped."""
    for label, set_label in ((x, ax.set_xlabel), (y, ax.set_ylabel)):
        if label is not None:
            lines = [wrap_text(line, 64) for line in label.split("\n")]
            string, properties = escape_text("\n".join(lines))
            set_label(string, **properties)


def set_panel_title(ax: Axes, title: str) -> None:
    string, properties = escape_text(title)
    ax.set_title(string, fontsize="medium", **properties)


def set_date_ticks(ax: Axes, time_zone: dt.tzinfo | None, max_ticks: int) -> None:
    """Set the locator and formatter of an x-axis of dates or timestamps in ``time_zone``."""
    from matplotlib import dates

    locator = dates.AutoDateLocator(time_zone, minticks=3, maxticks=max_ticks)  # type: ignore[no-untyped-call]
    ax.xaxis.set_major_locator(locator)
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, time_zone))  # type: ignore[no-untyped-call]


def set_category_ticks(
    axis: Axis, categories: Sequence[str], step: int, tick_labels: Sequence[str], **properties: Any
) -> None:
    """Set a tick at every ``step``-th category. Raise if an earlier plot has other categories."""
    earlier_categories = _CATEGORIES_BY_LOCATOR.get(axis.get_major_locator(), list(categories))
    if earlier_categories != list(categories):
        raise ValueError(
            f"`ax` shares an axis with a plot of {format_values(earlier_categories)}, but this "
            f"plot has {format_values(categories)}, so one of them would be mislabeled. Do not "
            "share that axis, or plot the same categories in the same order, without `sort`."
        )
    axis.set_ticks(range(0, len(categories), step), tick_labels, **properties)
    _CATEGORIES_BY_LOCATOR[axis.get_major_locator()] = earlier_categories


def set_row_labels(ax: Axes, labels: Sequence[str]) -> None:
    """Set the labels of y = 0, 1, ... from the top. Labels that would overlap are subsampled."""
    # The row height and the font sizes are in points.
    row_height = _POINTS_PER_INCH * ax.bbox.height / ax.figure.dpi / len(labels)
    step = int(np.ceil(6.5 / row_height))
    if row_height >= 17:
        tick_labels = wrap_labels(labels[::step])
    else:
        tick_labels = wrap_labels(labels[::step], width=48, max_lines=1)
    tick_labels, properties = escape_texts(tick_labels)
    if row_height < 12 or any("\n" in label for label in tick_labels):
        properties["fontsize"] = min(8.5, row_height * step)
    set_category_ticks(ax.yaxis, labels, step, tick_labels, **properties)
    ax.set_ylim(len(labels) - 0.5, -0.5)


def compute_plot_height(row_count: int, markers_per_row: int = 1) -> float:
    """Compute the height in inches. It exceeds a page only if that lets each row have a label."""
    row_height = max(0.34, 0.1 + 0.1 * markers_per_row)
    height = float(np.clip(row_count * row_height, 0.9, 9))
    if row_count > MAX_LABELED_ROWS:
        return height
    return max(height, 0.125 * row_count)
