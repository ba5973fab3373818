"""The query engine's interface: build a ``QueryPlan``, execute it, and get aggregate tables."""

from fig_frames._engine.aggregate_table import AggregateTable, get_indexed_columns, merge_tables
from fig_frames._engine.concatenation import concat_tables
from fig_frames._engine.execution import (
    append_computed_columns,
    collect_distinct_keys,
    evaluate_per_row,
    execute_plan,
    fetch_matching_rows,
    materialize_if_local,
)
from fig_frames._engine.key_validation import (
    build_ambiguous_id_error,
    has_joinable_dtypes,
    validate_comparable_dtypes,
)
from fig_frames._engine.plan import (
    Aggregation,
    AggregationBuilder,
    BinKey,
    ColumnAlias,
    ColumnMapping,
    GroupBy,
    LookupJoin,
    PreAggregation,
    Projection,
    QueryPlan,
    RowConstraint,
    aggregate_count,
    aggregate_max,
    aggregate_min,
    aggregate_sum,
)

__all__ = [
    "AggregateTable",
    "Aggregation",
    "AggregationBuilder",
    "BinKey",
    "ColumnAlias",
    "ColumnMapping",
    "GroupBy",
    "LookupJoin",
    "PreAggregation",
    "Projection",
    "QueryPlan",
    "RowConstraint",
    "aggregate_count",
    "aggregate_max",
    "aggregate_min",
    "aggregate_sum",
    "append_computed_columns",
    "build_ambiguous_id_error",
    "collect_distinct_keys",
    "concat_tables",
    "evaluate_per_row",
    "execute_plan",
    "fetch_matching_rows",
    "get_indexed_columns",
    "has_joinable_dtypes",
    "materialize_if_local",
    "merge_tables",
    "validate_comparable_dtypes",
]
