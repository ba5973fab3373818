"""The forest plots of differences between models, and of gaps between groups."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._contracts.check_codes import CheckCodes
from fig_frames._fig.api.compare import compare as compute_compare_table
from fig_frames._fig.api.compare_groups import compare_groups as compute_compare_groups_table
from fig_frames._fig.baseline.prior import ShrinkTarget
from fig_frames._fig.column_contract import Missing
from fig_frames._fig.fig_query import Train
from fig_frames._fig.formulas import DEFAULT_EPS
from fig_frames._fig.metric_registry import LOWER_IS_BETTER, METRICS, Metric
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.entry_points import shorten_traceback
from fig_frames.plot._canvas import REFERENCE_LINE_STYLE
from fig_frames.plot._forest_plot import ForestPlot, read_sort_values
from fig_frames.plot._score_series import (
    get_metric_names,
    get_model_names,
    get_score_title,
    select_panel_columns,
)
from fig_frames.plot._tables import format_keys, resolve_column_names, select_options
from fig_frames.plot._text import wrap_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SCORES_BY_DIFFERENCE_COLUMN = {"diff": "fig_v", "diff_pooled": "fig_v_pooled"}


@shorten_traceback
def compare(
    frame: Frame,
    train: Train | None = None,
    *,
    show: ColumnNames = "diff",
    sort: bool = False,
    student_id: ColumnNames = "student_id",
    item_id: ColumnNames = "item_id",
    y: str = "y",
    y_pred: ColumnNames = "y_pred",
    against: ColumnNames | None = None,
    by: ColumnNames | None = None,
    replicate: str | None = None,
    dataset: str | None = None,
    cluster: str | None = None,
    metrics: Metric | Sequence[Metric] = (),
    ci: float = 0.95,
    n_boot: int | None = None,
    seed: int | None = 0,
    adjust: Literal["holm"] | None = None,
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
    """Plot each paired difference with its interval, and a reference line at zero.

    It draws the table of :func:`fig_frames.compare`.

    Parameters
    ----------
    frame
        The eval responses, one per row.
    train
        The train responses, or a fitted :class:`Baseline`. With ``folds`` or ``past``, it defaults
        to ``frame``.
    show
        The column of the table to draw: ``"diff"``, ``"diff_pooled"`` or a list of both.
    sort
        Whether to sort the rows by the first panel, with the highest value at the top.
    student_id
        The student column, or a list of columns that identify a student together.
    item_id
        The item column, or a list of columns that identify an item together.
    y
        The outcome column: 1 for a correct response, and 0 for an incorrect one.
    y_pred
        The column of predicted probabilities, or a list with one column per model. A row that is
        dropped for one model is dropped for all.
    against
        The prediction column of the reference model. None means the base rates, and so does
        ``"baseline"`` unless the frame has that column. A list compares every model with each of
        its elements, and gives each pair once.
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
    ci
        The confidence level of the intervals.
    n_boot
        The number of bootstrap resamples, which make the jackknife intervals asymmetric.
    seed
        The seed of the bootstrap.
    adjust
        ``"holm"`` adds a star to each difference that is significant after adjustment over all
        rows. The intervals are not adjusted.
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
    >>> print(responses.fig.plot.compare(train, against="pred_item", by="skill").get_xlabel())
    FIG-V minus that of pred_item
    with 95% interval
    """
    options = select_options(compute_compare_table, locals())
    table = compute_compare_table(frame, train, **options)
    columns = select_panel_columns(table, show, get_metric_names(metrics), metric_prefix="diff_")
    by_columns = resolve_column_names(frame, "by", by)
    series_labels = _get_model_labels(table, by_columns, get_model_names(y_pred))
    references = [str(reference) for reference in table["against"]]
    if len(set(references)) > 1:
        pairs = zip(series_labels, references, strict=True)
        series_labels = [f"{model} vs {reference}" for model, reference in pairs]
        title_suffix = "difference"
    elif against is None:
        title_suffix = "minus that of the base rates"
    else:
        title_suffix = f"minus that of {wrap_text(references[0], width=28, max_lines=1)}"

    sort_values = read_sort_values(table, columns[0], sort)
    plot = ForestPlot(table, by_columns, series_labels, len(columns), ci, sort_values, ax)
    for panel, column in zip(plot.panels, columns, strict=True):
        score = _SCORES_BY_DIFFERENCE_COLUMN.get(column, column.removeprefix("diff_"))
        panel.axvline(0, **REFERENCE_LINE_STYLE)
        plot.draw_panel(panel, table, column, _format_title(score, title_suffix), [0.0])
    return plot.finalize_layout()


@shorten_traceback
def compare_groups(
    frame: Frame,
    train: None = None,
    *,
    group: str,
    sort: bool = False,
    against: object = None,
    student_id: ColumnNames = "student_id",
    item_id: ColumnNames = "item_id",
    y: str = "y",
    y_pred: ColumnNames = "y_pred",
    metrics: Metric | Sequence[Metric] = ("bias", "auc"),
    by: ColumnNames | None = None,
    replicate: str | None = None,
    dataset: str | None = None,
    cluster: str | None = None,
    ci: float = 0.95,
    adjust: Literal["holm"] | None = None,
    missing: Missing = "raise",
    eps: float = DEFAULT_EPS,
    ignore_checks: CheckCodes = (),
    ax: Axes | None = None,
) -> Axes:
    """Plot each group's gap from the reference group with its interval, in a panel per metric.

    It draws the table of :func:`fig_frames.compare_groups`.

    Parameters
    ----------
    frame
        The eval responses, one per row.
    train
        Not used, and must be None.
    group
        The group column. A student or a cluster may have rows in several groups.
    sort
        Whether to sort the rows by the first panel, with the highest value at the top.
    against
        The reference group. By default it is the one with the most students.
    student_id
        The student column, or a list of columns that identify a student together.
    item_id
        The item column, or a list of columns. If the frame has it, it is read to check for repeated
        responses.
    y
        The outcome column: 1 for a correct response, and 0 for an incorrect one.
    y_pred
        The column of predicted probabilities, or a list with one column per model. A row that is
        dropped for one model is dropped for all.
    metrics
        Any of :func:`fig_frames.summary`'s metrics that have an interval.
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
    adjust
        ``"holm"`` adds a star to each gap that is significant after adjustment over all rows. The
        intervals are not adjusted.
    missing
        ``"raise"`` rejects rows with a null value, and ``"drop"`` excludes them.
    eps
        Predictions and base rates are clipped to ``[eps, 1 - eps]``.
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
    >>> responses = simulate_responses(seed=0).eval
    >>> print(responses.fig.plot.compare_groups(group="skill", against=0).get_xlabel())
    Bias gap
    with 95% interval
    """
    options = select_options(compute_compare_groups_table, locals())
    table = compute_compare_groups_table(frame, train, **options)
    metric_names = list(dict.fromkeys(table["metric"]))
    metric_count = len(metric_names)
    # The metric is the innermost key of the table.
    metric_tables = [table[index::metric_count] for index in range(metric_count)]
    (group_column,) = resolve_column_names(frame, "group", group)
    key_columns = [*resolve_column_names(frame, "by", by), group_column]
    first_table = metric_tables[0]
    series_labels = _get_model_labels(first_table, key_columns, get_model_names(y_pred))

    sort_values = read_sort_values(first_table, "gap", sort)
    plot = ForestPlot(
        first_table,
        key_columns,
        series_labels,
        metric_count,
        ci,
        sort_values,
        ax,
    )
    (reference_group,) = format_keys(table[:1], ["against"])
    reference_label = f"reference: {group_column} = {reference_group}"
    for panel, metric, metric_table in zip(plot.panels, metric_names, metric_tables, strict=True):
        plot.legend_handles[reference_label] = panel.axvline(0, **REFERENCE_LINE_STYLE)
        plot.draw_panel(panel, metric_table, "gap", _format_title(metric, "gap"), [0.0])
    return plot.finalize_layout()


def _get_model_labels(
    table: ResultFrame, key_columns: Sequence[str], model_names: Sequence[str]
) -> list[str]:
    """Return the prediction column of each table row. In long format, there is only one."""
    if "model" in key_columns:
        return [model_names[0]] * len(table)
    return [str(name) for name in table["model"]]


def _format_title(score: str, suffix: str) -> str:
    title = f"{get_score_title(score)} {suffix}"
    is_loss = score in METRICS and METRICS[score].direction == LOWER_IS_BETTER
    return f"{title} (lower is better)" if is_loss else title
