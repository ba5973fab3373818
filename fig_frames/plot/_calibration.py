"""The reliability diagram, with a strip that counts the rows in each bin."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._contracts.check_codes import CheckCodes
from fig_frames._fig.api.calibration import calibration as compute_calibration_table
from fig_frames._fig.column_contract import Missing
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.entry_points import shorten_traceback
from fig_frames._utils.typing import Array
from fig_frames.plot._canvas import (
    GRAY,
    REFERENCE_LINE_STYLE,
    Canvas,
    LegendEntry,
    get_series_style,
    set_axis_labels,
)
from fig_frames.plot._score_series import get_model_names, split_series
from fig_frames.plot._tables import (
    read_estimates,
    read_floats,
    resolve_column_names,
    select_options,
)
from fig_frames.plot._text import format_percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MIN_RELIABLE_BIN_SIZE = 30
_AXIS_MAXIMUM = 1.03
# The count strip is inside the main axes, between these y coordinates.
_STRIP_BOTTOM = -0.3
_STRIP_TOP = -0.08
_COUNT_AXIS_MINIMUM = 0.6


@shorten_traceback
def calibration(
    frame: Frame,
    train: None = None,
    *,
    y: str = "y",
    y_pred: ColumnNames = "y_pred",
    n_bins: int = 10,
    strategy: Literal["uniform", "quantile"] = "uniform",
    by: ColumnNames | None = None,
    replicate: str | None = None,
    dataset: str | None = None,
    cluster: str | None = None,
    ci: float = 0.95,
    missing: Missing = "raise",
    student_id: ColumnNames | None = "student_id",
    item_id: ColumnNames = "item_id",
    ignore_checks: CheckCodes = (),
    ax: Axes | None = None,
) -> Axes:
    """Plot the observed proportion correct against the mean prediction, by model and group.

    It draws the table of :func:`fig_frames.calibration`, with its intervals. A marker's area grows
    with the number of rows in its bin, which a strip below the curve shows. A bin of fewer than 30
    rows per replicate, or without an interval, has a hollow marker, and the line omits it.

    Parameters
    ----------
    frame
        The eval responses, one per row.
    train
        Not used, and must be None.
    y
        The outcome column: 1 for a correct response, and 0 for an incorrect one.
    y_pred
        The column of predicted probabilities. A list of columns adds the column ``model``. A row
        that is dropped for one model is dropped for all.
    n_bins
        ``"uniform"`` bins have equal widths. ``"quantile"`` bins have equal row counts within each
        group, as far as ties allow, and need the columns in memory. A bin includes its lower edge,
        and the last includes both.
    strategy
        ``"uniform"`` bins have equal widths. ``"quantile"`` bins have equal row counts within each
        group, as far as ties allow, and need the columns in memory. A bin includes its lower edge,
        and the last includes both.
    by
        A column, or a list of columns, to group by. Null is a group.
    replicate
        The column of seeds, or of repetitions of cross-validation. Each statistic is the mean over
        replicates, and its interval includes the variance between them.
    dataset
        The column of data sets, each with its own students and clusters. Each statistic is the
        unweighted mean over data sets, unless the column is also in ``by``.
    cluster
        The column of the schools, classes or days that were sampled. They replace students as the
        units of the intervals. No estimate changes.
    ci
        The confidence level of the intervals.
    missing
        ``"raise"`` rejects rows with a null value, and ``"drop"`` excludes them.
    student_id
        The student column, which gives the units of the intervals. Rows are the units if it is
        None, or if it is ``"student_id"`` and the frame has no such column.
    item_id
        The item column, or a list of columns. If the frame has it, it is read to check for repeated
        responses.
    ignore_checks
        The codes of the design checks to skip. The error of each check names its code.
    ax
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    Axes
        The axes of the curves.

    Examples
    --------
    >>> from fig_frames.datasets import simulate_responses
    >>> responses = simulate_responses(seed=0).eval
    >>> responses.fig.plot.calibration(y_pred=["y_pred", "pred_overconfident"]).get_xlabel()
    'Mean predicted probability'
    """
    options = select_options(compute_calibration_table, locals())
    table = compute_calibration_table(frame, train, **options)
    by_columns = resolve_column_names(frame, "by", by)
    rows_by_label, legend_title = split_series(table, by_columns, get_model_names(y_pred))
    bin_sizes = read_floats(table, "n")
    predicted = read_floats(table, "mean_pred")
    observed, errors = read_estimates(table, "observed")
    small_mask, size_condition = _find_small_bins(table)
    reliable_mask = ~small_mask & ~np.isnan(errors[0])
    max_added_area = 70 if len(rows_by_label) < 4 else 25
    marker_areas = 14 + max_added_area * bin_sizes / bin_sizes.max()

    canvas = Canvas(ax, 3.9, 4.9)
    ax = canvas.ax
    (diagonal,) = ax.plot([0, 1], [0, 1], **REFERENCE_LINE_STYLE)
    strip = _create_count_strip(ax, bin_sizes.max())
    legend_entries: list[LegendEntry] = []
    for series_index, (label, series_rows) in enumerate(rows_by_label.items()):
        rows = series_rows[bin_sizes[series_rows] > 0]
        style = get_series_style(series_index)
        x = predicted[rows]
        handle = _draw_curve(
            ax, x, observed[rows], errors[:, rows], marker_areas[rows], reliable_mask[rows], style
        )
        legend_entries.append((handle, label))
        if len(rows_by_label) == 1:
            _draw_count_bars(strip, x, bin_sizes[rows], style["color"])
        else:
            strip_style = get_series_style(series_index, markersize=3, linewidth=0.8)
            strip.plot(x, bin_sizes[rows], **strip_style)
    legend_entries.append((diagonal, "perfect calibration"))
    masks_by_condition = {size_condition: small_mask, "no interval": ~small_mask & ~reliable_mask}
    conditions = [name for name, mask in masks_by_condition.items() if bin_sizes[mask].any()]
    if conditions:
        (hollow_marker,) = ax.plot([], [], "o", color=GRAY, fillstyle="none", markersize=4)
        legend_entries.append((hollow_marker, ", or ".join(conditions)))
    y_label = f"Share correct, with {format_percent(ci)} interval"
    set_axis_labels(ax, "Mean predicted probability", y_label)
    # Center the label on the part of the axis that is above the strip.
    ax.yaxis.label.set_y(0.6)
    return canvas.finalize_layout(legend_entries, legend_title)


def _find_small_bins(table: ResultFrame) -> tuple[Array, str]:
    """Return the mask of the bins that have few rows, and that condition as a legend label."""
    bin_sizes = read_floats(table, "n")
    condition = f"fewer than {_MIN_RELIABLE_BIN_SIZE} rows"
    if "n_replicates" in table.columns:
        # Replicates score the same responses again, so they do not make a bin larger.
        bin_sizes = bin_sizes / np.nanmax(read_floats(table, "n_replicates"))
        condition += " per replicate"
    return bin_sizes < _MIN_RELIABLE_BIN_SIZE, condition


def _draw_curve(
    ax: Axes,
    x: Array,
    y: Array,
    errors: Array,
    marker_areas: Array,
    reliable_mask: Array,
    style: Mapping[str, Any],
) -> tuple[Any, Any]:
    """Draw one series, and return its legend handle.

    ``errors`` has shape (2, n_bins), and the other arrays have shape (n_bins,).
    """
    color = style["color"]
    for mask, opacity in ((reliable_mask, 0.9), (~reliable_mask, 0.3)):
        ax.errorbar(x[mask], y[mask], errors[:, mask], fmt="none", color=color, alpha=opacity)
    # NaN interrupts the line at an unreliable bin.
    (line,) = ax.plot(x, np.where(reliable_mask, y, np.nan), color=color, linewidth=1.2)
    ax.scatter(
        x,
        y,
        marker_areas,
        marker=style["marker"],
        facecolors=[color if is_reliable else "white" for is_reliable in reliable_mask],
        edgecolors=color,
        zorder=3,
    )
    (marker,) = ax.plot([], [], **style)
    return line, marker


def _create_count_strip(ax: Axes, max_count: float) -> Axes:
    """Set the limits of ``ax``, and return a logarithmic inset below its y = 0."""
    ax.set(
        xlim=(-0.03, _AXIS_MAXIMUM),
        ylim=(_STRIP_BOTTOM, _AXIS_MAXIMUM),
        yticks=np.linspace(0, 1, 6),
    )
    ax.spines["left"].set_bounds(0, 1)
    relative_height = (_STRIP_TOP - _STRIP_BOTTOM) / (_AXIS_MAXIMUM - _STRIP_BOTTOM)
    strip = ax.inset_axes((0, 0, 1, relative_height), sharex=ax, facecolor="none")
    # The margin above the highest bar is for its annotation.
    upper_limit = max_count * max(max_count, 10) ** 0.3
    strip.set(yscale="log", ylim=(_COUNT_AXIS_MINIMUM, upper_limit), ylabel="Rows")
    decade_count = int(np.log10(max_count)) + 1
    decades_per_tick = math.ceil(decade_count / 3)
    ticks = [10**exponent for exponent in range(0, decade_count, decades_per_tick)]
    strip.set_yticks(ticks, [_format_short_count(tick) for tick in ticks])
    strip.minorticks_off()
    strip.xaxis.set_visible(False)
    strip.spines[["top", "right", "bottom"]].set_visible(False)
    return strip


def _draw_count_bars(strip: Axes, x: Array, counts: Array, color: str) -> None:
    """Draw a bar for each bin, and annotate the bars unless their text would overlap."""
    bar_width = float(np.clip(60 / len(x), 0.5, 6))
    strip.vlines(x, _COUNT_AXIS_MINIMUM, counts, color, linewidth=bar_width)
    if len(x) > 1 and np.diff(x).min() <= 0.06:
        return
    for bar_x, count in zip(x, counts, strict=True):
        strip.annotate(
            _format_short_count(count),
            (bar_x, count),
            xytext=(0, 2),
            textcoords="offset points",
            ha="center",
            fontsize="x-small",
        )


def _format_short_count(count: float) -> str:
    """Format 1,200 as "1.2k", and 34,000,000 as "34M"."""
    for unit, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if count >= unit:
            decimal_count = 1 if count < 10 * unit else 0
            return f"{count / unit:.{decimal_count}f}".removesuffix(".0") + suffix
    return f"{count:.0f}"
