"""Assembly of the result tables that have one row per group and model."""

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pandas as pd

from fig_frames._engine import AggregateTable
from fig_frames._fig.aggregations import AggregationSelection
from fig_frames._fig.design.cells import get_pooled_aliases
from fig_frames._fig.diagnostics.model_comparison import warn_if_row_counts_differ
from fig_frames._fig.diagnostics.predictions import (
    warn_if_base_correlation_negative,
    warn_if_score_implausible,
)
from fig_frames._fig.fig_query import FigQuery
from fig_frames._fig.metric_evaluation import MetricEvaluator
from fig_frames._fig.metric_registry import METRICS
from fig_frames._fig.response_query import GroupKeys
from fig_frames._utils.typing import Array

BASELINE_MODEL_NAME = "baseline"
"""The model name of the base rates in result tables."""
_MODEL_COLUMNS = ("model", "against")
_COUNT_COLUMNS = (
    "n",
    "n_students",
    "n_clusters",
    "n_replicates",
    "n_datasets",
    "n_unseen",
    "n_dropped",
    "n_undefined",
)
_LONG_LAYOUT_COLUMNS = ("model", "n", "n_students", "n_clusters", "n_replicates", "n_datasets")
_COLUMN_SORT_KEYS = {
    **dict.fromkeys(_MODEL_COLUMNS, -1),
    **{name: sort_key for sort_key, name in enumerate(_COUNT_COLUMNS, start=1)},
}
"""Every other column has the sort key 0."""


def is_name_list(names: object) -> bool:
    return isinstance(names, list | tuple | pd.Index)


def unpivot_models(table: AggregateTable, model_names: Sequence[Hashable]) -> AggregateTable:
    """Convert the model axis of ``table`` to rows, and add the column ``model``.

    Long-format input has one prediction column and a key named "model". That key already
    identifies the model, so no column is added.
    """
    has_one_model = len(set(model_names)) == 1
    is_long_format = has_one_model and any(key.name == "model" for key in table.key_list)
    return table.unpivot_axis(None if is_long_format else "model", model_names)


def evaluate_models(
    query: FigQuery, keys: GroupKeys, metrics: Sequence[str], with_baseline: bool, is_summary: bool
) -> MetricEvaluator:
    """Scan the eval frame, and warn about unequal row counts and implausible scores.

    With ``is_summary``, the evaluator also supports FIG-C and computes the metrics' floors.
    """
    shared = ["bce_base"]
    per_model = ["h_pred"] if is_summary else []
    if not query.has_outcomes:
        shared = list(METRICS["base_correlation"].shared)
        per_model += METRICS["base_correlation"].by_student
    selection = AggregationSelection(shared, per_model, with_baseline)
    evaluator = MetricEvaluator(query, keys, metrics, selection, with_floors=is_summary)
    evaluator.query.check_design()
    warn_if_row_counts_differ(evaluator.row_counts, query.by_aliases, get_pooled_aliases(query))
    run_aliases = evaluator.query.get_run_aliases()
    if query.has_outcomes:
        scores = evaluator.scores
        runs = scores.compute_run_means(scores.compute_student_scores("bce"), run_aliases)
        warn_if_score_implausible(runs["mean"], query.model_names, runs)
    else:
        warn_if_base_correlation_negative(evaluator.table, run_aliases, query.model_names)
    return evaluator


def build_group_table(
    evaluator: MetricEvaluator, statistics: Mapping[str, Array]
) -> AggregateTable:
    """Build a table with one row per group: the ``statistics``, and then the count columns.

    Each statistic has shape (..., n_groups), for the groups that have scored rows. A group whose
    rows were all dropped keeps its row, with null statistics.
    """
    group_counts = evaluator.row_counts.aggregate_by(*evaluator.group_aliases)
    table = group_counts.drop_empty_groups().select()
    table = table.with_columns(
        **statistics, **evaluator.count_students(), n_undefined=evaluator.count_undefined_students()
    )
    if len(table) != len(group_counts):
        table = group_counts.select().join(table)
    return table.with_columns(**group_counts.arrays)


def order_columns(table: AggregateTable, exclude: Sequence[str] = ()) -> AggregateTable:
    """Move the model columns first and the count columns last, and drop those in ``exclude``."""
    names = sorted(table.arrays, key=lambda name: _COLUMN_SORT_KEYS.get(name, 0))
    return table.select(*(name for name in names if name not in exclude))


def unpivot_statistics(table: AggregateTable) -> AggregateTable:
    """Convert a table of ``order_columns`` to one row per statistic, with its bounds."""
    bound_names = [name for name in table.arrays if name.endswith(("_low", "_high"))]
    names = [name for name in table.arrays if name not in (*_COLUMN_SORT_KEYS, *bound_names)]
    long_table = table.select(*(name for name in _LONG_LAYOUT_COLUMNS if name in table))
    for column, suffix in (("estimate", ""), ("low", "_low"), ("high", "_high")):
        values = np.stack([table.get_column_or_null(name + suffix) for name in names])
        long_table = long_table.with_columns(**{column: values})
    return order_columns(long_table.unpivot_axis("metric", names))
