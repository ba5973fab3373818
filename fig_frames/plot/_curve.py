"""The line plot of a score in bins of a number, a date or a time."""

from __future__ import annotations

import datetime as dt
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._contracts.check_codes import CheckCodes
from fig_frames._contracts.parameter_validation import validate_boolean
from fig_frames._fig.api.curve import curve as compute_curve_table
from fig_frames._fig.baseline.prior import ShrinkTarget
from fig_frames._fig.binning import BinsOption
from fig_frames._fig.column_contract import Missing
from fig_frames._fig.fig_query import Train
from fig_frames._fig.formulas import DEFAULT_EPS
from fig_frames._fig.metric_registry import Metric
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.entry_points import shorten_traceback
from fig_frames._utils.typing import Array
from fig_frames.plot._canvas import (
    GRID_COLOR,
    REFERENCE_LINE_STYLE,
    Canvas,
    get_series_style,
    set_axis_labels,
    set_date_ticks,
)
from fig_frames.plot._score_series import (
    BASE_RATES_LABEL,
    ZERO_BASELINE_COLUMNS,
    compute_interval_limits,
    draw_hollow_markers,
    format_outlier_note,
    get_metric_names,
    get_model_names,
    get_score_title,
    select_panel_columns,
    split_series,
)
from fig_frames.plot._tables import (
    has_interval,
    read_estimates,
    read_floats,
    resolve_column_names,
    select_options,
)
from fig_frames.plot._text import format_percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SECONDS_PER_UNIT = {"days": 86_400, "hours": 3_600, "minutes": 60, "seconds": 1}
_MAX_DETAILED_SERIES = 4
"""With more series, the bands are more transparent and the bin widths are not drawn."""


@shorten_traceback
def curve(
    frame: Frame,
    train: Train | None = None,
    *,
    x: str,
    show: str | None = None,
    log: bool | None = None,
    bins: BinsOption = None,
    student_id: ColumnNames = "student_id",
    item_id: ColumnNames = "item_id",
    y: str | None = "y",
    y_pred: ColumnNames = "y_pred",
    by: ColumnNames | None = None,
    replicate: str | None = None,
    dataset: str | None = None,
    cluster: str | None = None,
    metrics: Metric | Sequence[Metric] = (),
    with_baseline: bool = False,
    ci: float = 0.95,
    n_boot: int | None = None,
    seed: int | None = 0,
    within: ColumnNames | None = None,
    folds: ColumnNames | None = None,
    past: str | None = None,
    allow_unseen: bool = False,
    train_item_id: ColumnNames | None = None,
    train_y: str | None = None,
    missing: Missing = "raise",
    eps: float = DEFAULT_EPS,
    use_shrinkage: bool | None = None,
    alpha: float | None = None,
    beta: float | None = None,
    shrink_to: ShrinkTarget | None = None,
    ignore_checks: CheckCodes = (),
    ax: Axes | None = None,
) -> Axes:
    """Plot a line and a confidence band for each model and group, along a number, date or time.

    It draws the table of :func:`fig_frames.curve`. Each point is at the midpoint of its bin, and a
    thin horizontal line shows the width of the bin.

    Parameters
    ----------
    frame
        The eval responses, one per row.
    train
        The train responses, or a fitted :class:`Baseline`. With ``folds`` or ``past``, it defaults
        to ``frame``.
    x
        The column to bin, such as the step in a student's history.
    show
        Any column of the table that has an interval. The default is ``"gain_pooled"``, or
        ``"fig_c"`` with ``y=None``.
    log
        Whether the x-axis is logarithmic. By default it is if half of the bins would otherwise lie
        in its first sixth. An axis that includes 0 is linear up to 1.
    bins
        The number of equal-frequency bins, or a list of edges, for up to 1,000 bins. By default
        each value is a bin if there are at most 50, and otherwise there are 20 bins. Equal values
        always share a bin, and all groups have the same bins. Given edges, a bin includes its lower
        edge, the last includes both, and a warning counts the rows outside them.
    student_id
        The student column, or a list of columns that identify a student together.
    item_id
        The item column, or a list of columns that identify an item together.
    y
        The outcome column, or None for unlabeled data, which gets only FIG-C.
    y_pred
        The column of predicted probabilities, or a list with one column per model. A row that is
        dropped for one model is dropped for all.
    by
        A column, or a list of columns, to group by. Null is a group.
    replicate
        The column of seeds, or of repetitions of cross-validation. Each statistic is the mean over
        replicates, and its interval includes the variance between them. Base rates are fitted
        separately in each if train has this column.
    dataset
        The column of data sets, each with its own base rates, students and clusters. Each statistic
        is the unweighted mean over data sets, unless the column is also in ``by``.
    cluster
        The column of the schools, classes or days that were sampled. They replace students as the
        units of the intervals. No estimate changes.
    metrics
        Further metrics, each in a panel of its own. They are those of :func:`fig_frames.summary`.
    with_baseline
        Whether to add the base rates as a last model, named ``"baseline"``.
    ci
        The confidence level of the intervals.
    n_boot
        The number of bootstrap resamples, which make the jackknife intervals asymmetric.
    seed
        The seed of the bootstrap.
    within
        A column of both frames, or a list of columns. Each group gets its own base rates.
    folds
        The fold column. A row's base rate then comes from the train rows of the other folds.
        ``"student_id"`` leaves out one student at a time.
    past
        The time column, instead of ``folds``. A row's base rate then comes from strictly earlier
        train rows. Rows without any are dropped.
    allow_unseen
        Whether to score items whose IDs appear to be formatted differently in train, which is
        otherwise an error.
    train_item_id
        Train's item column, if its name differs from eval's.
    train_y
        Train's outcome column, if its name differs from eval's.
    missing
        ``"raise"`` rejects rows with a null value, and ``"drop"`` excludes them.
    eps
        Predictions and base rates are clipped to ``[eps, 1 - eps]``.
    use_shrinkage
        Whether to add pseudo-counts to each item's responses. By default they are added.
    alpha
        The pseudo-count of correct responses, 2 by default.
    beta
        The pseudo-count of incorrect responses, 2 by default.
    shrink_to
        ``"half"``, the default, uses ``alpha`` and ``beta`` unchanged. ``"mean"`` splits their sum
        by the proportion of correct responses in train.
    ignore_checks
        The codes of the design checks to skip. The error of each check names its code.
    ax
        The axes to draw on, which several panels subdivide. By default, a new figure is created.

    Returns
    -------
    Axes
        The first panel. The others follow it in ``ax.figure.axes``.

    Examples
    --------
    >>> from fig_frames.datasets import simulate_responses
    >>> train, responses = simulate_responses(seed=0)
    >>> responses.fig.plot.curve(train, x="week", y_pred=["y_pred", "p_true"]).get_xlabel()
    'week'
    """
    options = select_options(compute_curve_table, locals())
    table = compute_curve_table(frame, train, **options)
    if show is None:
        show = "gain_pooled" if "gain_pooled" in table.columns else "fig_c"
    columns = select_panel_columns(table, show, get_metric_names(metrics))
    by_columns = resolve_column_names(frame, "by", by)
    rows_by_label, legend_title = split_series(table, by_columns, get_model_names(y_pred))

    canvas = Canvas(ax, max(5, 3.6 * len(columns)), 3.1)
    panels = canvas.create_panels(len(columns), share_y=False)
    series_handles: dict[str, Any] = {}
    other_handles: dict[str, Any] = {}
    for panel, column in zip(panels, columns, strict=True):
        bin_edges, label_suffix = _configure_x_axis(panel, table, log)
        line_handles, hollow_handles = _draw_series(panel, table, column, bin_edges, rows_by_label)
        series_handles |= line_handles
        other_handles |= hollow_handles
        reference_values = []
        if column in ZERO_BASELINE_COLUMNS:
            reference_values.append(0.0)
            other_handles[BASE_RATES_LABEL] = panel.axhline(0, **REFERENCE_LINE_STYLE)
        values, errors = read_estimates(table, column)
        limits = compute_interval_limits(values, errors, reference_values)
        limits = canvas.set_limits(panel, "y", limits)
        panel.grid(axis="y", color=GRID_COLOR)
        y_label = get_score_title(column)
        if has_interval(table, column):
            y_label += f"\nwith {format_percent(ci)} interval"
        set_axis_labels(panel, f"{x}{label_suffix}{format_outlier_note(values, limits)}", y_label)
    labeled_handles = [*series_handles.items(), *other_handles.items()]
    legend_entries = [(handle, label) for label, handle in labeled_handles]
    return canvas.finalize_layout(legend_entries, legend_title)


def _draw_series(
    ax: Axes, table: ResultFrame, column: str, bin_edges: Array, rows_by_label: Mapping[str, Array]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Draw ``column`` for each series. ``bin_edges`` has shape (2, len(table)).

    Return the legend handles of the lines, and that of any hollow markers, both by label.
    """
    values, errors = read_estimates(table, column)
    nonempty_mask = read_floats(table, "n") > 0
    is_detailed = len(rows_by_label) <= _MAX_DETAILED_SERIES
    line_handles = {}
    hollow_handles: dict[str, Any] = {}
    for series_index, (label, series_rows) in enumerate(rows_by_label.items()):
        rows = series_rows[nonempty_mask[series_rows]]
        lower_edges, upper_edges = bin_edges[:, rows]
        x = (lower_edges + upper_edges) / 2
        y = values[rows]
        marker_size = 3.5 if len(rows) <= 60 else 1.5
        style = get_series_style(series_index, markersize=marker_size, linewidth=1.4)
        (line_handles[label],) = ax.plot(x, y, **style)
        lower_bounds = y - errors[0, rows]
        upper_bounds = y + errors[1, rows]
        _draw_band(ax, x, lower_bounds, upper_bounds, style["color"], 0.18 if is_detailed else 0.07)
        if is_detailed:
            ax.hlines(y, lower_edges, upper_edges, style["color"], linewidth=0.5)
        if has_interval(table, column):
            null_mask = np.isnan(lower_bounds)
            hollow_handles |= draw_hollow_markers(ax, x[null_mask], y[null_mask], style)
    return line_handles, hollow_handles


def _draw_band(
    ax: Axes, x: Array, lower_bounds: Array, upper_bounds: Array, color: str, opacity: float
) -> None:
    ax.fill_between(x, lower_bounds, upper_bounds, color=color, alpha=opacity, linewidth=0)
    # A band needs two adjacent intervals, so an isolated interval is drawn as a bar.
    finite_mask = np.pad(np.isfinite(lower_bounds), 1)
    isolated_mask = finite_mask[1:-1] & ~finite_mask[:-2] & ~finite_mask[2:]
    ax.vlines(
        x[isolated_mask],
        lower_bounds[isolated_mask],
        upper_bounds[isolated_mask],
        color,
        linewidth=1,
    )


def _configure_x_axis(ax: Axes, table: ResultFrame, log: bool | None) -> tuple[Array, str]:
    """Set the scale and the ticks of the x-axis for the type of the bin edges.

    Return the edges' coordinates, of shape (2, len(table)), and the suffix of the axis label.
    """
    from matplotlib import dates

    raw_edges = [*table["x_low"].to_list(), *table["x_high"].to_list()]
    valid_edges = [edge for edge in raw_edges if not pd.isna(edge)]
    to_coordinate: Callable[[Any], Any] = float
    unit_suffix = ""
    if isinstance(valid_edges[0], dt.date):
        if log:
            raise ValueError("`log=True` requires numbers or durations, but `x` contains dates.")
        log = False
        time_zone = getattr(valid_edges[0], "tzinfo", None)
        ax.xaxis_date(time_zone)
        set_date_ticks(ax, time_zone, max_ticks=8)
        to_coordinate = dates.date2num
        unit_suffix = f" ({time_zone})" if time_zone else ""
    elif isinstance(valid_edges[0], dt.timedelta | dt.time):
        unit = _select_time_unit(valid_edges)
        to_coordinate = partial(_convert_duration, unit=unit)
        unit_suffix = f" ({unit})"
    elif all(isinstance(edge, int) for edge in valid_edges):
        ax.locator_params(axis="x", integer=True)

    coordinates = [np.nan if pd.isna(edge) else to_coordinate(edge) for edge in raw_edges]
    bin_edges = np.reshape(coordinates, (2, -1))
    open_bin_note = ""
    if np.isinf(bin_edges).any():
        open_bin_note = "\nAn unbounded bin is drawn at its finite edge"
    # An infinite edge is replaced by the bin's other edge, or by 0 if both are infinite.
    bin_edges = np.where(np.isinf(bin_edges), bin_edges[::-1], bin_edges)
    bin_edges = np.where(np.isinf(bin_edges), 0.0, bin_edges)
    minimum = np.nanmin(bin_edges[0])
    maximum = np.nanmax(bin_edges[1])
    if log is None:
        # An axis that starts at 0 is linear up to 1, so it must extend well beyond that.
        supports_log = minimum > 0 or (minimum == 0 and maximum > 10)
        log = supports_log and np.nanmedian(bin_edges[1]) < maximum / 6
    if validate_boolean("log", log):
        _set_log_scale(ax, minimum, maximum)
    return bin_edges, unit_suffix + open_bin_note


def _set_log_scale(ax: Axes, minimum: float, maximum: float) -> None:
    if minimum > 0:
        ax.set_xscale("log")
        log_start = minimum
    else:
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
        log_start = 1
    ax.locator_params(axis="x", subs=(1, 2, 5) if maximum < 2_000 * log_start else (1,))
    if maximum < 1e6:  # Longer numerals would overlap, unlike the default powers of 10.
        ax.xaxis.set_major_formatter("{x:,.12g}")
    ax.tick_params(axis="x", which="minor", labelbottom=False)


def _select_time_unit(durations: Sequence[dt.timedelta | dt.time]) -> str:
    """Return the largest unit in which the longest duration is at least 3."""
    max_seconds = max(abs(_convert_duration(duration, "seconds")) for duration in durations)
    for unit, unit_seconds in _SECONDS_PER_UNIT.items():
        if max_seconds >= 3 * unit_seconds:
            return unit
    return "seconds"


def _convert_duration(duration: dt.timedelta | dt.time, unit: str) -> float:
    """Convert a duration, or the time since midnight, to a number of ``unit``."""
    if isinstance(duration, dt.time):
        duration = dt.datetime.combine(dt.date.min, duration) - dt.datetime.min
    return duration.total_seconds() / _SECONDS_PER_UNIT[unit]
