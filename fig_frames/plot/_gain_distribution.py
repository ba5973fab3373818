"""The distribution of the gain over the base rates, across students and across items."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._contracts.check_codes import CheckCodes
from fig_frames._fig.api.breakdowns import by_item, by_student
from fig_frames._fig.api.compare import compare
from fig_frames._fig.api.summary import summary
from fig_frames._fig.baseline.model import Baseline
from fig_frames._fig.baseline.prior import ShrinkTarget
from fig_frames._fig.column_contract import Missing
from fig_frames._fig.fig_query import Train
from fig_frames._fig.formulas import DEFAULT_EPS
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.dispatch import create_source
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
from fig_frames.plot._score_series import (
    BASE_RATES_LABEL,
    AxisLimits,
    compute_value_limits,
    format_outlier_note,
    get_model_names,
    split_series,
)
from fig_frames.plot._tables import (
    factorize_keys,
    read_estimates,
    read_floats,
    resolve_column_names,
    select_options,
)
from fig_frames.plot._text import format_percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MIN_ITEMS_PER_BAND = 30
_MIN_ITEMS_PER_BIN = 15


@shorten_traceback
def students(
    frame: Frame,
    train: Train | None = None,
    *,
    student_id: ColumnNames = "student_id",
    item_id: ColumnNames = "item_id",
    y: str | None = "y",
    y_pred: ColumnNames = "y_pred",
    by: ColumnNames | None = None,
    replicate: str | None = None,
    dataset: str | None = None,
    cluster: str | None = None,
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
    """Plot a histogram of the students' gains: their FIG-V minus that of the base rates.

    It draws the table of :func:`fig_frames.by_student`, with one histogram per model and group.
    Above it are the mean gain and its interval, which are :func:`fig_frames.compare`'s ``diff``.
    With ``y=None``, the plot shows FIG-C.

    Parameters
    ----------
    frame
        The eval responses, one per row.
    train
        The train responses, or a fitted :class:`Baseline`. With ``folds`` or ``past``, it defaults
        to ``frame``.
    student_id
        The student column, or a list of columns that identify a student together.
    item_id
        The item column, or a list of columns that identify an item together.
    y
        The outcome column, or None for unlabeled data, which gets only FIG-C.
    y_pred
        The column of predicted probabilities. A list of columns adds the column ``model``.
    by
        A column, or a list of columns, to group by. Null is a group.
    replicate
        The column of seeds, or of repetitions of cross-validation. Each student's gain is the mean
        over replicates, and the interval includes the variance between them. Base rates are fitted
        separately in each if train has this column.
    dataset
        The column of data sets, each with its own base rates, students and clusters. Unless it is
        also in ``by``, the histogram counts the students of all data sets, and the mean weights the
        data sets equally.
    cluster
        The column of the schools, classes or days that were sampled. They replace students as the
        units of the intervals. No estimate changes.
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
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    Axes
        The axes of the histograms.

    Examples
    --------
    >>> from fig_frames.datasets import simulate_responses
    >>> train, responses = simulate_responses(seed=0)
    >>> responses.fig.plot.students(train).get_xlabel()
    "A student's FIG-V minus the base rates' own"
    """
    arguments = dict(locals())
    mean_function, mean_column = (summary, "fig_c") if y is None else (compare, "diff")
    mean_table = mean_function(frame, train, **select_options(mean_function, arguments))
    means, errors = read_estimates(mean_table, mean_column)
    by_columns = resolve_column_names(frame, "by", by)
    mean_rows_by_label, legend_title = split_series(mean_table, by_columns, get_model_names(y_pred))
    gains_by_label, gain_title = _compute_student_gains(frame, train, arguments)

    series_count = len(gains_by_label)
    all_gains = np.concatenate(list(gains_by_label.values()))
    finite_gains = all_gains[np.isfinite(all_gains)]
    limits = compute_value_limits(finite_gains, [0.0, *means])
    bin_edges = _compute_histogram_edges(limits, len(finite_gains) / series_count)
    histograms = [np.histogram(gains, bin_edges)[0] for gains in gains_by_label.values()]
    max_count = max(1, np.max(histograms))

    canvas = Canvas(ax, 5, 3)
    ax = canvas.ax
    legend_entries: list[LegendEntry] = []
    for series_index, label in enumerate(gains_by_label):
        style = get_series_style(series_index)
        counts = histograms[series_index]
        ax.stairs(counts, bin_edges, color=style["color"], linewidth=1.2)
        ax.stairs(counts, bin_edges, color=style["color"], fill=True, alpha=0.35 / series_count)
        (mean_row,) = mean_rows_by_label[label]
        mean_y = max_count * (1.03 + 0.05 * (series_count - series_index))
        handle = ax.errorbar(means[mean_row], mean_y, xerr=errors[:, [mean_row]], **style)
        legend_entries.append((handle, f"{label}: mean {means[mean_row]:z.3f}"))
    legend_entries.append((ax.axvline(0, **REFERENCE_LINE_STYLE), BASE_RATES_LABEL))
    limits = (bin_edges[0], bin_edges[-1])
    canvas.set_limits(ax, "x", limits)
    ax.locator_params(axis="y", integer=True)
    note = format_outlier_note(finite_gains, limits, "student" if series_count == 1 else "value")
    set_axis_labels(ax, f"A student's {gain_title}{note}", "Students")
    title = f"Means have {format_percent(ci)} intervals"
    if "n_datasets" in mean_table.columns:
        title += ", and weight the data sets equally"
    if legend_title:
        title += f". By {legend_title}"
    return canvas.finalize_layout(legend_entries, title)


def _compute_student_gains(
    frame: Frame, train: Train | None, arguments: Mapping[str, Any]
) -> tuple[dict[str, Array], str]:
    """Return the students' gains by series label, and their axis title.

    ``arguments`` are those of ``students``. ``by_student`` takes neither ``dataset`` nor
    ``replicate``, so their columns are added to its ``by`` and ``within``.
    """
    names = {
        parameter: resolve_column_names(frame, parameter, arguments[parameter])
        for parameter in ("student_id", "by", "within", "dataset", "replicate")
    }
    within_columns = [*names["within"], *names["dataset"]]
    if not isinstance(train, Baseline):
        train_source = create_source(frame if train is None else train, "train")
        within_columns += filter(train_source.has_column, names["replicate"])
    design_columns = [*names["dataset"], *names["replicate"]]
    added_columns = [column for column in design_columns if column not in names["student_id"]]
    options = select_options(by_student, arguments)
    options["by"] = list(dict.fromkeys([*names["by"], *added_columns])) or None
    options["within"] = list(dict.fromkeys(within_columns)) or None
    table = by_student(frame, train, **options)

    gains, gain_title = _read_gains(table)
    rows_by_label, _ = split_series(table, names["by"], get_model_names(arguments["y_pred"]))
    if not names["replicate"]:
        return {label: gains[rows] for label, rows in rows_by_label.items()}, gain_title
    student_columns = [*names["dataset"], *names["student_id"]]
    student_indices = factorize_keys(table, student_columns)
    mean_gains = {
        label: _compute_finite_means(gains[rows], student_indices[rows])
        for label, rows in rows_by_label.items()
    }
    return mean_gains, gain_title


def _compute_finite_means(values: Array, group_indices: Array) -> Array:
    """Return the mean of each group that has a finite value. The arguments have equal shapes."""
    finite_mask = np.isfinite(values)
    sums = np.bincount(group_indices[finite_mask], values[finite_mask])
    counts = np.bincount(group_indices[finite_mask])
    return np.asarray(sums[counts > 0] / counts[counts > 0])


def _compute_histogram_edges(limits: AxisLimits, student_count: float) -> Array:
    """Compute equal-width bins with an edge at 0, so no bin mixes positive and negative gains."""
    minimum, maximum = limits
    bin_count = np.clip(2 * np.sqrt(student_count), 20, 60)
    bin_width = (maximum - minimum) / bin_count
    multiples = np.arange(np.floor(minimum / bin_width), np.ceil(maximum / bin_width) + 1)
    return np.asarray(bin_width * multiples)


@shorten_traceback
def items(
    frame: Frame,
    train: Train | None = None,
    *,
    student_id: ColumnNames = "student_id",
    item_id: ColumnNames = "item_id",
    y: str | None = "y",
    y_pred: ColumnNames = "y_pred",
    by: ColumnNames | None = None,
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
    """Plot each item's gain, its FIG-V minus that of the base rates, against its response count.

    It draws the table of :func:`fig_frames.by_item`, with one color per model and group. Items with
    few responses vary more by chance, so compare each with the band, which contains the middle 80%
    of the items that have a similar count. With ``y=None``, the plot shows FIG-C.

    Parameters
    ----------
    frame
        The eval responses, one per row.
    train
        The train responses, or a fitted :class:`Baseline`. With ``folds`` or ``past``, it defaults
        to ``frame``.
    student_id
        The student column, which is read only if the base rates need it.
    item_id
        The item column, or a list of columns that identify an item together.
    y
        The outcome column, or None for unlabeled data, which gets only FIG-C.
    y_pred
        The column of predicted probabilities. A list of columns adds the column ``model``.
    by
        A column, or a list of columns, to group by. Null is a group.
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
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    Axes
        The axes of the scatter plot.

    Examples
    --------
    >>> from fig_frames.datasets import simulate_responses
    >>> train, responses = simulate_responses(seed=0)
    >>> responses.fig.plot.items(train).get_ylabel()
    "FIG-V minus the base rates' own"
    """
    options = select_options(by_item, locals())
    table = by_item(frame, train, **options)
    by_columns = resolve_column_names(frame, "by", by)
    rows_by_label, legend_title = split_series(table, by_columns, get_model_names(y_pred))
    response_counts = read_floats(table, "n")
    gains, gain_title = _read_gains(table)
    finite_mask = np.isfinite(gains)

    canvas = Canvas(ax, 5, 3.3)
    ax = canvas.ax
    scatter_style = _get_scatter_style(finite_mask.sum())
    legend_entries: list[LegendEntry] = []
    has_band = False
    for series_index, (label, series_rows) in enumerate(rows_by_label.items()):
        rows = series_rows[finite_mask[series_rows]]
        style = get_series_style(series_index, linestyle="none")
        x = response_counts[rows]
        ax.scatter(x, gains[rows], c=style["color"], marker=style["marker"], **scatter_style)
        (handle,) = ax.plot([], [], **style)
        legend_entries.append((handle, label))
        if len(rows) >= _MIN_ITEMS_PER_BAND:
            _draw_quantile_band(ax, x, gains[rows], style["color"])
            has_band = True
    if has_band:
        (band_handle,) = ax.fill([], [], GRAY, alpha=0.2)
        (median_handle,) = ax.plot([], [], GRAY)
        legend_entries.append(((band_handle, median_handle), "median and middle 80% of items"))
    legend_entries.append((ax.axhline(0, **REFERENCE_LINE_STYLE), BASE_RATES_LABEL))
    _configure_count_axis(ax, response_counts.min(), response_counts.max())
    limits = compute_value_limits(gains[finite_mask], [0.0])
    limits = canvas.set_limits(ax, "y", limits)
    note = format_outlier_note(gains, limits, "item" if len(rows_by_label) == 1 else "value")
    set_axis_labels(ax, f"Responses to the item{note}", gain_title)
    return canvas.finalize_layout(legend_entries, legend_title)


def _get_scatter_style(point_count: int) -> dict[str, Any]:
    """Return a style whose markers become smaller and more transparent beyond 100 points."""
    density = max(point_count / 100, 1)
    return {
        "s": max(22 / density**0.4, 2),
        "alpha": max(0.8 / density**0.3, 0.1),
        "linewidths": 0,
        "rasterized": density > 20,
    }


def _configure_count_axis(ax: Axes, min_count: float, max_count: float) -> None:
    if max_count > 10 * min_count:
        ax.set_xscale("log")
        ax.locator_params(axis="x", subs=(1, 2, 5) if max_count < 1_000 * min_count else (1,))
        ax.xaxis.set_major_formatter("{x:,.0f}")
    else:
        ax.locator_params(axis="x", integer=True)


def _draw_quantile_band(ax: Axes, response_counts: Array, gains: Array, color: str) -> None:
    """Draw the median and the outer deciles of ``gains`` in bins of ``response_counts``.

    The bins have equal width on a log scale, except that those with few items are merged.
    """
    sorted_counts = np.sort(response_counts)
    lower_edges = [sorted_counts[0]]
    for edge in np.geomspace(sorted_counts[0], sorted_counts[-1], 9)[1:-1]:
        start, stop = sorted_counts.searchsorted([lower_edges[-1], edge])
        if min(stop - start, len(sorted_counts) - stop) >= _MIN_ITEMS_PER_BIN:
            lower_edges.append(edge)
    bin_indices = np.searchsorted(lower_edges, response_counts, "right")
    bin_masks = [bin_indices == index for index in np.unique(bin_indices)]
    x = [np.median(response_counts[mask]) for mask in bin_masks]
    quantiles = [np.quantile(gains[mask], [0.1, 0.5, 0.9]) for mask in bin_masks]
    first_deciles, medians, last_deciles = np.transpose(quantiles)
    ax.fill_between(x, first_deciles, last_deciles, color=color, alpha=0.15, linewidth=0)
    ax.plot(x, medians, color=color, marker="_")


def _read_gains(table: ResultFrame) -> tuple[Array, str]:
    """Return each row's gain, and its axis title. The FIG-C of the base rates is always 0."""
    if "fig_v" not in table.columns:
        return read_floats(table, "fig_c"), "FIG-C"
    gains = read_floats(table, "fig_v") - read_floats(table, "fig_v_baseline")
    return gains, "FIG-V minus the base rates' own"
