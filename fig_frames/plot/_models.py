"""The forest plot of ``summary``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._contracts.check_codes import CheckCodes
from fig_frames._contracts.parameter_validation import validate_boolean
from fig_frames._fig.api.summary import summary
from fig_frames._fig.baseline.prior import ShrinkTarget
from fig_frames._fig.column_contract import Missing
from fig_frames._fig.fig_query import Train
from fig_frames._fig.formulas import DEFAULT_EPS
from fig_frames._fig.metric_registry import Metric
from fig_frames._fig.result_table import BASELINE_MODEL_NAME
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.entry_points import shorten_traceback
from fig_frames._utils.typing import Array
from fig_frames.plot._canvas import GRAY, REFERENCE_LINE_STYLE
from fig_frames.plot._forest_plot import ForestPlot, read_sort_values
from fig_frames.plot._score_series import (
    BASE_RATES_LABEL,
    ZERO_BASELINE_COLUMNS,
    get_metric_names,
    get_model_names,
    get_score_title,
    select_panel_columns,
)
from fig_frames.plot._tables import read_floats, resolve_column_names, select_options

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@shorten_traceback
def models(
    frame: Frame,
    train: Train | None = None,
    *,
    show: ColumnNames | None = None,
    sort: bool = False,
    student_id: ColumnNames = "student_id",
    item_id: ColumnNames = "item_id",
    y: str | None = "y",
    y_pred: ColumnNames = "y_pred",
    by: ColumnNames | None = None,
    replicate: str | None = None,
    dataset: str | None = None,
    cluster: str | None = None,
    metrics: Metric | Sequence[Metric] = (),
    with_baseline: bool = True,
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
    """Plot each model's FIG-V with its interval, together with the score of the base rates.

    It draws the table of :func:`fig_frames.summary`, with one row per model or group.

    Parameters
    ----------
    frame
        The eval responses, one per row.
    train
        The train responses, or a fitted :class:`Baseline`. With ``folds`` or ``past``, it defaults
        to ``frame``.
    show
        The column of the table to draw, or a list with one column per panel. The default is
        ``"fig_v"``, or ``"fig_c"`` with ``y=None``.
    sort
        Whether to sort the rows by the first panel, with the highest value at the top.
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
        Whether to draw the base rates.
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
    >>> ax = responses.fig.plot.models(train, y_pred=["y_pred", "p_true"], metrics=["auc"])
    >>> [label.get_text() for label in ax.get_yticklabels()], len(ax.figure.axes)
    (['y_pred', 'p_true', 'base rates'], 2)
    """
    options = select_options(summary, locals())
    with_baseline = validate_boolean("with_baseline", with_baseline)
    by_columns = resolve_column_names(frame, "by", by)
    series_names = get_model_names(y_pred)
    # `summary` cannot add the base rates as a model if the input uses either of these names.
    has_name_conflict = "model" in by_columns or BASELINE_MODEL_NAME in series_names
    has_baseline_rows = with_baseline and not has_name_conflict
    if has_baseline_rows:
        series_names.append(BASE_RATES_LABEL)
    options["with_baseline"] = has_baseline_rows
    table = summary(frame, train, **options)

    if show is None:
        show = "fig_v" if "fig_v" in table.columns else "fig_c"
    columns = select_panel_columns(table, show, get_metric_names(metrics))
    series_count = len(series_names)
    series_labels = series_names * (len(table) // series_count)
    sort_values = read_sort_values(table, columns[0], sort)
    plot = ForestPlot(table, by_columns, series_labels, len(columns), ci, sort_values, ax)
    for panel, column in zip(plot.panels, columns, strict=True):
        reference_values = []
        if with_baseline:
            scores = _read_baseline_scores(table, column, series_count, has_baseline_rows)
            _draw_baseline_scores(plot, panel, scores, series_count, has_baseline_rows)
            if np.isfinite(scores).any():
                reference_values.append(float(np.nanmedian(scores)))
        plot.draw_panel(panel, table, column, get_score_title(column), reference_values)
    return plot.finalize_layout()


def _read_baseline_scores(
    table: ResultFrame, column: str, series_count: int, has_baseline_rows: bool
) -> Array:
    """Return the base rates' value of ``column`` in each group, or no values if it is unknown."""
    baseline_column = column if has_baseline_rows else f"{column}_baseline"
    if baseline_column in table.columns:
        # The base rates are the last series of each group.
        return read_floats(table, baseline_column)[series_count - 1 :: series_count]
    if column in ZERO_BASELINE_COLUMNS:
        return np.zeros(len(table) // series_count)
    return np.zeros(0)


def _draw_baseline_scores(
    plot: ForestPlot, panel: Axes, scores: Array, series_count: int, has_baseline_rows: bool
) -> None:
    """Draw a vertical segment in each group's row, or one line if there is a single score."""
    if len(scores) and plot.has_shared_rows:
        y = plot.row_coordinates[::series_count]
        panel.vlines(scores, y - 0.42, y + 0.42, GRAY)
        # The legend needs a proxy artist, because it would draw the segments horizontally.
        (handle,) = panel.plot([], [], "|", color=GRAY, markersize=10, markeredgewidth=1.5)
        plot.legend_handles[BASE_RATES_LABEL] = handle
    elif len(scores) == 1:
        handle = panel.axvline(scores[0], **REFERENCE_LINE_STYLE)
        if not has_baseline_rows:
            plot.legend_handles[BASE_RATES_LABEL] = handle
