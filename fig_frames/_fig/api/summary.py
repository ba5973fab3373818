"""The scores of several models, by group and with confidence intervals."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._contracts.check_codes import CheckCodes
from fig_frames._contracts.parameter_validation import (
    validate_boolean,
    validate_choice,
    validate_not_none,
)
from fig_frames._engine import AggregateTable
from fig_frames._fig.baseline.prior import ShrinkTarget
from fig_frames._fig.column_contract import Missing
from fig_frames._fig.fig_query import FigQuery, Train
from fig_frames._fig.formulas import DEFAULT_EPS
from fig_frames._fig.metric_evaluation import MetricEvaluator
from fig_frames._fig.metric_registry import Metric, validate_metrics
from fig_frames._fig.options import FigOptions
from fig_frames._fig.paired_differences import estimate_gains
from fig_frames._fig.response_query import GroupKeys, ResponseColumnNames, parse_model_columns
from fig_frames._fig.result_table import (
    BASELINE_MODEL_NAME,
    build_group_table,
    evaluate_models,
    order_columns,
    unpivot_models,
    unpivot_statistics,
)
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.entry_points import returns_frame
from fig_frames._stats.inference import IntervalOptions, Statistic
from fig_frames._utils.typing import Array


@returns_frame
def summary(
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
    metrics: Metric | Sequence[Metric] = (),
    with_baseline: bool = False,
    layout: Literal["wide", "long"] = "wide",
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
) -> ResultFrame:
    """Compute FIG-V and FIG-C with intervals, for several models and groups in one scan.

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
        Further metrics: ``"auc"``, ``"accuracy"``, ``"log_loss"``, ``"brier"``, ``"rmse"``,
        ``"bias"``, ``"ece"``, ``"miscalibration"`` or ``"base_correlation"``.
    with_baseline
        Whether to add the base rates as a last model, named ``"baseline"``.
    layout
        ``"long"`` gives one row per group, model and statistic, with the columns ``metric``,
        ``estimate``, ``low``, ``high``, ``n`` and ``n_students``.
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
        by the proportion of correct responses in train. ``"empirical"`` also fits that sum to
        train, and excludes ``alpha`` and ``beta``.
    ignore_checks
        The codes of the design checks to skip. The error of each check names its code.

    Returns
    -------
    DataFrame
        One row per group and model. The API reference describes the columns.

    Examples
    --------
    >>> from fig_frames.datasets import simulate_responses
    >>> train, responses = simulate_responses(seed=0)
    >>> table = responses.fig.summary(train, y_pred=["y_pred", "p_true"], metrics=["auc"])
    >>> table[["model", "fig_v", "fig_v_low", "fig_v_high", "auc"]].round(2)
        model  fig_v  fig_v_low  fig_v_high   auc
    0  y_pred   0.09       0.06        0.12  0.77
    1  p_true   0.16       0.12        0.21  0.81
    """
    options = FigOptions.from_arguments(locals())
    interval_options = IntervalOptions.from_parameters(ci, n_boot, seed)
    metric_names = validate_metrics(metrics, has_outcomes=y is not None)
    is_long = validate_choice("layout", layout, ("wide", "long")) == "long"
    with_baseline = validate_boolean("with_baseline", with_baseline)
    validate_not_none("student_id", student_id)
    models = parse_model_columns(y_pred)
    column_names = ResponseColumnNames(
        student_id, item_id, y, models, by, cluster, replicate=replicate, dataset=dataset
    )
    query = FigQuery(frame, train, options, column_names)
    table = build_summary_table(
        query, query.by_aliases, interval_options, metric_names, with_baseline
    )
    if is_long:
        table = unpivot_statistics(table)
    return table.to_result_frame(query.source.library)


def build_summary_table(
    query: FigQuery,
    keys: GroupKeys,
    interval_options: IntervalOptions,
    metrics: Sequence[str],
    with_baseline: bool,
) -> AggregateTable:
    """Build the table of ``summary`` for any ``keys``."""
    model_names = list(query.model_names)
    if with_baseline:
        _validate_baseline_name_unused(query)
        model_names.append(BASELINE_MODEL_NAME)
    evaluator = evaluate_models(query, keys, metrics, with_baseline, is_summary=True)
    scores = evaluator.scores
    statistics: dict[str, Statistic] = {}
    if query.has_outcomes:
        fig_v = scores.estimate_mean(scores.compute_student_scores("bce"))
        statistics |= {
            "fig_v": fig_v,
            "fig_v_baseline": scores.compute_group_mean(scores.compute_student_scores("bce_base")),
            "fig_v_pooled": scores.estimate_pooled(scores.table["h_base"] - scores.table["bce"]),
            "fig_v_pooled_baseline": scores.compute_pooled_scores("bce_base"),
            **estimate_gains(evaluator),
        }
    statistics["fig_c"] = scores.estimate_mean(scores.compute_student_scores("h_pred"))
    statistics["fig_c_pooled"] = scores.compute_pooled_scores("h_pred")
    columns = interval_options.compute_columns(
        statistics | evaluator.compute_metrics(), evaluator.pooling
    )
    if query.has_outcomes and query.replicate_aliases:
        columns = _insert_replicate_sd(columns, evaluator, fig_v.value)
    return order_columns(unpivot_models(build_group_table(evaluator, columns), model_names))


def _insert_replicate_sd(
    columns: dict[str, Array], evaluator: MetricEvaluator, cell_scores: Array
) -> dict[str, Array]:
    """Insert ``fig_v_sd`` after the bounds of ``fig_v``. It is null if a row is one replicate."""
    deviations = np.full_like(columns["fig_v"], np.nan)
    if evaluator.pooling and evaluator.pooling.has_replicates:
        deviations = evaluator.pooling.compute_replicate_sd(cell_scores)
    leading_columns = {name: columns[name] for name in ("fig_v", "fig_v_low", "fig_v_high")}
    return leading_columns | {"fig_v_sd": deviations} | columns


def _validate_baseline_name_unused(query: FigQuery) -> None:
    if BASELINE_MODEL_NAME in query.model_names:
        raise ValueError(
            f"`with_baseline` adds a model named {BASELINE_MODEL_NAME!r}, but `y_pred` has a "
            "column with that name. Rename the column."
        )
    if any(query.columns[alias].name == "model" for alias in query.by_aliases):
        raise ValueError(
            '`with_baseline` cannot be combined with by="model", because it adds its own column '
            "'model'. Omit it, or give each model its own prediction column."
        )
