"""FIG per row, per student and per item."""

from collections.abc import Sequence
from typing import cast

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._contracts.check_codes import CheckCodes
from fig_frames._contracts.parameter_validation import validate_not_none
from fig_frames._engine import (
    Aggregation,
    ColumnAlias,
    ColumnMapping,
    GroupBy,
    append_computed_columns,
)
from fig_frames._fig.aggregations import AggregationSelection
from fig_frames._fig.baseline.prior import ShrinkTarget
from fig_frames._fig.column_contract import Missing
from fig_frames._fig.diagnostics.model_comparison import warn_if_row_counts_differ
from fig_frames._fig.diagnostics.predictions import warn_if_score_implausible
from fig_frames._fig.fig_query import FigQuery, Train
from fig_frames._fig.formulas import DEFAULT_EPS
from fig_frames._fig.metric_evaluation import MetricEvaluator
from fig_frames._fig.metric_registry import Metric, validate_metrics
from fig_frames._fig.options import FigOptions
from fig_frames._fig.response_query import ResponseColumnNames, parse_model_columns
from fig_frames._fig.result_table import is_name_list, unpivot_models
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.dispatch import FrameT
from fig_frames._sources.entry_points import returns_frame, shorten_traceback
from fig_frames._stats.estimators import Estimate
from fig_frames._utils.typing import Array

_AUGMENTED_COLUMN_NAMES: dict[ColumnAlias, str] = {
    "p_base": "p_base",
    "h_base": "h_base",
    "n_unseen": "unseen",
    ("h_pred", 0): "h_pred",
    ("bce", 0): "bce",
}


@shorten_traceback
def augment(
    frame: FrameT,
    train: Train | None = None,
    *,
    student_id: ColumnNames = "student_id",
    item_id: ColumnNames = "item_id",
    y: str | None = "y",
    y_pred: str | None = "y_pred",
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
) -> FrameT:
    """Add the per-row values that FIG sums to the frame, for further analysis.

    The result has the frame's type, order and index, and the new columns ``p_base``, ``h_base``,
    ``unseen``, ``h_pred`` and ``bce``. They are null in rows that are not scored. Lazy input stays
    lazy, after one scan that validates it.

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
        The outcome column. None omits ``bce``.
    y_pred
        The column of predicted probabilities. None omits ``h_pred`` and ``bce``.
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
        by the proportion of correct responses in train. ``"empirical"`` also fits that sum to
        train, and excludes ``alpha`` and ``beta``.
    ignore_checks
        The codes of the design checks to skip. The error of each check names its code.

    Examples
    --------
    >>> import pandas as pd
    >>> train = pd.DataFrame({"item_id": [7, 7, 8, 8], "y": [1, 1, 1, 0]})
    >>> pd.DataFrame({"item_id": [8], "y": [1], "y_pred": [0.8]}).fig.augment(train).round(2)
       item_id  y  y_pred  p_base  h_base  unseen  h_pred   bce
    0        8  1     0.8     0.5    0.69   False     0.5  0.22
    """
    options = FigOptions.from_arguments(locals())
    models = [] if y_pred is None else [("y_pred", y_pred)]
    column_names = ResponseColumnNames(None, item_id, y, models)
    query = FigQuery(frame, train, options, column_names, student_id=student_id)
    # This scan validates the rows and runs the diagnostics.
    query.compute_aggregates([], AggregationSelection())
    per_model = ["h_pred", "bce"] if query.has_outcomes else ["h_pred"]
    selection = AggregationSelection(["p_base", "h_base", "n_unseen"], per_model)

    def build_named_columns(row: ColumnMapping) -> dict[str, Aggregation]:
        aggregations = selection.build_aggregations(row)
        return {_AUGMENTED_COLUMN_NAMES[alias]: aggregations[alias] for alias in aggregations}

    plan = query.build_plan([], selection)._replace(group_bys=[GroupBy([], build_named_columns)])
    return cast("FrameT", append_computed_columns(query.source, plan))


@returns_frame
def by_student(
    frame: Frame,
    train: Train | None = None,
    *,
    student_id: ColumnNames = "student_id",
    item_id: ColumnNames = "item_id",
    y: str | None = "y",
    y_pred: ColumnNames = "y_pred",
    by: ColumnNames | None = None,
    metrics: Metric | Sequence[Metric] = (),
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
) -> ResultFrame:
    """Compute each student's FIG.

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
    metrics
        Any of :func:`summary`'s metrics. Each adds its value, without bounds.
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
        by the proportion of correct responses in train. ``"empirical"`` also fits that sum to
        train, and excludes ``alpha`` and ``beta``.
    ignore_checks
        The codes of the design checks to skip. The error of each check names its code.

    Returns
    -------
    DataFrame
        The student key, ``n``, ``fig_v``, ``fig_v_baseline`` and ``fig_c``.

    Examples
    --------
    >>> from fig_frames.datasets import simulate_responses
    >>> train, responses = simulate_responses(seed=0)
    >>> list(responses.fig.by_student(train, by="skill").columns)
    ['skill', 'student_id', 'n', 'fig_v', 'fig_v_baseline', 'fig_c']
    """
    options = FigOptions.from_arguments(locals())
    validate_not_none("student_id", student_id)
    column_names = ResponseColumnNames(student_id, item_id, y, parse_model_columns(y_pred), by)
    query = FigQuery(frame, train, options, column_names)
    selection = AggregationSelection(["bce_base"] if query.has_outcomes else [], ["h_pred"])
    evaluator = _evaluate_entities(query, query.student_aliases, "student", metrics, selection)
    return _build_frame(evaluator, y_pred, _compute_fig_columns(evaluator))


@returns_frame
def by_item(
    frame: Frame,
    train: Train | None = None,
    *,
    student_id: ColumnNames = "student_id",
    item_id: ColumnNames = "item_id",
    y: str | None = "y",
    y_pred: ColumnNames = "y_pred",
    by: ColumnNames | None = None,
    metrics: Metric | Sequence[Metric] = (),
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
) -> ResultFrame:
    """Compute each item's counts, rates, FIG and fit statistics, pooled over its rows.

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
    metrics
        Any of :func:`summary`'s metrics. Each adds its value, without bounds.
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
        by the proportion of correct responses in train. ``"empirical"`` also fits that sum to
        train, and excludes ``alpha`` and ``beta``.
    ignore_checks
        The codes of the design checks to skip. The error of each check names its code.

    Returns
    -------
    DataFrame
        The item key, ``n``, ``n_train``, ``p_base``, ``observed``, ``mean_pred``, ``fig_v``,
        ``fig_v_baseline``, ``fig_c``, ``infit`` and ``outfit``. The last two are near 1 if the
        responses vary as much as the model expects.

    Examples
    --------
    >>> import pandas as pd
    >>> train = pd.DataFrame({"item_id": [7, 7, 8, 8], "y": [1, 1, 1, 0]})
    >>> responses = pd.DataFrame({"item_id": [8, 8], "y": [1, 0], "y_pred": [0.8, 0.4]})
    >>> responses.fig.by_item(train)[["item_id", "n", "observed", "fig_v", "infit"]].round(2)
       item_id  n  observed  fig_v  infit
    0        8  2       0.5   0.47    0.5
    """
    options = FigOptions.from_arguments(locals())
    column_names = ResponseColumnNames(None, item_id, y, parse_model_columns(y_pred), by)
    query = FigQuery(frame, train, options, column_names, student_id=student_id)
    shared = [] if query.has_one_rate_per_item else ["p_base"]
    per_model = ["pred", "h_pred"]
    if query.has_outcomes:
        shared += ["y", "bce_base"]
        per_model += ["squared_error", "variance", "squared_pearson_residual"]
    selection = AggregationSelection(shared, per_model)
    evaluator = _evaluate_entities(query, query.item_aliases, "item", metrics, selection)
    table = evaluator.table

    columns = query.compute_item_statistics(table)
    if query.has_outcomes:
        columns["observed"] = table["y"] / table["n"]
    columns["mean_pred"] = table["pred"] / table["n"]
    columns |= _compute_fig_columns(evaluator)
    if query.has_outcomes:
        columns["infit"] = table["squared_error"] / table["variance"]
        columns["outfit"] = table["squared_pearson_residual"] / table["n"]
    return _build_frame(evaluator, y_pred, columns)


def _evaluate_entities(
    query: FigQuery,
    aliases: Sequence[str],
    entity_name: str,
    metrics: Metric | Sequence[Metric],
    selection: AggregationSelection,
) -> MetricEvaluator:
    """Scan the eval frame, with each student or each item as a group."""
    metric_names = validate_metrics(metrics, query.has_outcomes)
    keys = [*query.by_aliases, *aliases]
    return MetricEvaluator(
        query, keys, metric_names, selection, with_pooling=False, entity_name=entity_name
    )


def _compute_fig_columns(evaluator: MetricEvaluator) -> dict[str, Array]:
    query = evaluator.query
    scores = evaluator.scores
    columns = {}
    if query.has_outcomes:
        columns["fig_v"] = scores.compute_student_scores("bce")
        columns["fig_v_baseline"] = scores.compute_student_scores("bce_base")
        runs = scores.compute_run_means(columns["fig_v"], query.get_run_aliases())
        warn_if_score_implausible(runs["mean"], query.model_names, runs)
    columns["fig_c"] = scores.compute_student_scores("h_pred")
    return columns


def _build_frame(
    evaluator: MetricEvaluator, y_pred: ColumnNames, columns: dict[str, Array]
) -> ResultFrame:
    """Append the metrics to ``columns``. A list in ``y_pred`` adds the column ``model``."""
    query = evaluator.query
    table = evaluator.table
    for name, metric in evaluator.compute_metrics().items():
        columns[name] = metric.value if isinstance(metric, Estimate) else metric
    warn_if_row_counts_differ(table, query.by_aliases)
    if is_name_list(y_pred):
        table = unpivot_models(table.select("n").with_columns(**columns), query.model_names)
    else:
        flat_columns = {name: values.ravel() for name, values in columns.items()}
        table = table.select("n").with_columns(**flat_columns)
    return table.to_result_frame(query.source.library)
