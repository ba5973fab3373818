"""Tests of whether a model's metrics differ between groups of students."""

from collections.abc import Hashable, Sequence
from typing import Any, Literal, cast

import numpy as np

from fig_frames._columnar.result_frame import ResultFrame, build_result_frame
from fig_frames._contracts.check_codes import CheckCodes, parse_ignore_checks
from fig_frames._contracts.constraints import GROUP
from fig_frames._contracts.parameter_validation import (
    parse_adjust,
    parse_missing,
    validate_eps,
    validate_not_none,
    validate_train_omitted,
)
from fig_frames._engine import AggregateTable
from fig_frames._fig.aggregations import AggregationSelection
from fig_frames._fig.column_contract import Missing
from fig_frames._fig.design.cells import get_pooled_aliases
from fig_frames._fig.design.optional_keys import check_design_if_keys_exist
from fig_frames._fig.formulas import DEFAULT_EPS
from fig_frames._fig.metric_evaluation import MetricEvaluator
from fig_frames._fig.metric_registry import METRICS, Metric, validate_metrics
from fig_frames._fig.response_query import ResponseColumnNames, ResponseQuery, parse_model_columns
from fig_frames._fig.result_table import unpivot_models
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames, parse_group_names
from fig_frames._sources.entry_points import returns_frame
from fig_frames._stats.estimators import Estimate, estimate_difference
from fig_frames._stats.inference import HypothesisTest, IntervalOptions, Statistic, add_holm_columns
from fig_frames._utils.formatting import format_values
from fig_frames._utils.typing import Array, Library


@returns_frame
def compare_groups(
    frame: Frame,
    train: None = None,
    *,
    group: str,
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
) -> ResultFrame:
    """Test the gap in each metric between each group of students and a reference group.

    It needs no train frame, and has no FIG, since a group's FIG also depends on how well the base
    rates fit that group.

    Parameters
    ----------
    frame
        The eval responses, one per row.
    train
        Not used, and must be None.
    group
        The group column. A student or a cluster may have rows in several groups.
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
        Any of :func:`summary`'s metrics that have an interval.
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
        ``"holm"`` adds ``p_adjusted`` after each p-value, adjusted over all rows of the table.
    missing
        ``"raise"`` rejects rows with a null value, and ``"drop"`` excludes them.
    eps
        Predictions and base rates are clipped to ``[eps, 1 - eps]``.
    ignore_checks
        The codes of the design checks to skip. The error of each check names its code.

    Returns
    -------
    DataFrame
        One row per ``by`` group, model, other group and metric. ``gap`` is ``value`` minus
        ``value_against``, and has bounds and a ``p_value``.

    Examples
    --------
    >>> from fig_frames.datasets import simulate_responses
    >>> responses = simulate_responses(seed=0).eval
    >>> responses["odd"] = responses["student_id"] % 2 == 1
    >>> responses.fig.compare_groups(group="odd", against=False).iloc[:, :4]
        model   odd  against metric
    0  y_pred  True    False   bias
    1  y_pred  True    False    auc
    """
    parameter_names = frozenset(locals())
    validate_train_omitted("compare_groups", train)
    interval_options = IntervalOptions.from_parameters(ci)
    is_adjusted = parse_adjust(adjust)
    metric_names = _validate_interval_metrics(metrics)
    validate_not_none("student_id", student_id)
    validate_not_none("y", y)
    extra_columns = {"group": (validate_not_none("group", group), GROUP)}
    models = parse_model_columns(y_pred)
    column_names = ResponseColumnNames(
        student_id,
        None,
        y,
        models,
        by,
        cluster,
        extra_columns,
        replicate=replicate,
        dataset=dataset,
    )
    query = ResponseQuery(
        frame,
        column_names,
        eps=validate_eps(eps),
        drop_missing=parse_missing(missing),
        ignored_checks=parse_ignore_checks(ignore_checks),
        parameter_names=parameter_names,
    )
    other_aliases = [*query.by_aliases, *get_pooled_aliases(query)]
    if query.columns["group"].name in [query.columns[alias].name for alias in other_aliases]:
        raise ValueError(
            f"{group!r} is the `group` column, so it cannot also be in `by`, "
            "`replicate` or `dataset`."
        )

    keys = [*query.by_aliases, "group"]
    evaluator = MetricEvaluator(query, keys, metric_names, AggregationSelection())
    group_names = [*parse_group_names(by), group]
    check_design_if_keys_exist(
        query,
        column_names._replace(
            item_id=item_id, by=cast("ColumnNames", group_names), extra_columns={}
        ),
    )
    reference_index = _find_reference_index(evaluator, against)
    columns = _compute_gap_columns(evaluator, reference_index, interval_options)

    groups = evaluator.table.select_distinct(*keys)
    is_reference = groups.get_group_indices("group") == reference_index
    table = groups.with_columns(**columns, **evaluator.count_students())
    table = unpivot_models(table.filter(~is_reference), query.model_names)
    table = table.sort(*query.by_aliases, np.arange(len(table)) % len(query.model_names))
    table = table.unpivot_axis("metric", metric_names)
    references = groups.filter(is_reference).take(np.zeros(len(table), np.intp))
    return _build_gap_frame(table, references, is_adjusted, query.source.library)


def _validate_interval_metrics(metrics: Metric | Sequence[Metric]) -> list[str]:
    allowed_names = [
        name for name, spec in METRICS.items() if spec.floor is None and spec.needs_outcomes
    ]
    metric_names = validate_metrics(metrics, allowed=allowed_names)
    if not metric_names:
        raise ValueError(f"`metrics` must name at least one of {format_values(allowed_names, 10)}.")
    return metric_names


def _find_reference_index(evaluator: MetricEvaluator, against: object) -> int:
    """Return the index of the reference group among the sorted values of the group column."""
    query = evaluator.query
    row_counts = evaluator.table.select("n")
    values = row_counts.aggregate_by("group").keys["group"].to_list()
    if len(values) < 2:
        problem = (
            f"must have at least 2 distinct values; got {format_values(values)}. "
            "Pass the rows of every group."
        )
        name = query.columns["group"].name
        raise query.source.build_column_error(name, problem, "several_groups", values)
    if against is None:
        students = row_counts.aggregate_by("group", *query.dataset_aliases, *query.student_aliases)
        return int(np.bincount(students.get_group_indices("group")).argmax())
    # A date may be passed as a string, or without its midnight.
    against_string = str(against).removesuffix(" 00:00:00")
    for index, value in enumerate(values):
        is_equal = isinstance(against, Hashable) and value == against
        if is_equal or str(value).removesuffix(" 00:00:00") == against_string:
            return index
    raise ValueError(
        f"`against` must be one of the groups {format_values(values, 10)}; got {against!r}."
    )


def _compute_gap_columns(
    evaluator: MetricEvaluator, reference_index: int, interval_options: IntervalOptions
) -> dict[str, Array]:
    """Compute each column with shape (n_models, n_metrics, n_groups).

    Each cell is compared with the reference cell of its ``by`` group, data set and replicate. Its
    gap is null if there is none.
    """
    cells = evaluator.table.select_distinct(*evaluator.cell_aliases)
    is_reference = cells.get_group_indices("group") == reference_index
    other_aliases = [alias for alias in cells.keys if alias != "group"]
    reference_cells = cells.filter(is_reference).select_distinct(*other_aliases)
    match_indices = cells.get_row_indexer(reference_cells)
    has_reference = match_indices < np.count_nonzero(is_reference)
    reference_indices = np.append(np.flatnonzero(is_reference), 0).take(match_indices)

    columns_by_metric = []
    for estimate in evaluator.compute_metrics().values():
        assert isinstance(estimate, Estimate)
        reference = estimate.take_groups(reference_indices)
        reference = reference._replace(value=np.where(has_reference, reference.value, np.nan))
        statistics: dict[str, Statistic] = {
            "value": estimate.value,
            "value_against": reference.value,
            "gap": HypothesisTest(estimate_difference(estimate, reference)),
        }
        columns_by_metric.append(interval_options.compute_columns(statistics, evaluator.pooling))
    return {
        name: np.stack([columns[name] for columns in columns_by_metric], axis=1)
        for name in columns_by_metric[0]
    }


def _build_gap_frame(
    table: AggregateTable, references: AggregateTable, is_adjusted: bool, library: Library
) -> ResultFrame:
    """Order the columns: ``by``, ``model``, the group, ``against``, and then the statistics."""
    statistics = dict(add_holm_columns(table.arrays) if is_adjusted else table.arrays)
    *by_keys, group_key = table.key_list
    if group_key.name in ("against", *statistics):
        raise ValueError(
            f"The result would have two columns named {group_key.name!r}. Rename that column."
        )
    columns: dict[Any, Any] = {"model": statistics.pop("model")} if "model" in statistics else {}
    columns[group_key.name] = group_key
    columns["against"] = references.keys["group"]
    return build_result_frame(library, by_keys, columns | statistics)
