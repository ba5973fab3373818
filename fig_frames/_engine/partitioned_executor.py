"""The executor for Polars LazyFrames and Dask frames, which runs NumPy on each partition."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fig_frames._columnar import vectors
from fig_frames._contracts.constraints import ColumnSpec
from fig_frames._contracts.exceptions import ContractError
from fig_frames._engine import numpy_executor
from fig_frames._engine.aggregate_table import AggregateTable, merge_tables
from fig_frames._engine.plan import QueryPlan, RowPredicate, RowSample
from fig_frames._sources.base import EagerSource
from fig_frames._sources.partitioned import PartitionedSource
from fig_frames._utils.typing import Array


def execute_plan(source: PartitionedSource, plan: QueryPlan) -> tuple[list[AggregateTable], bool]:
    """Return one table per group-by, and whether any ID may be unnormalized."""
    execute_partition = partial(numpy_executor.execute_plan, plan=plan)
    return source.map_reduce(
        plan.columns.values(), execute_partition, _merge_results, _get_partition_key(plan)
    )


def _get_partition_key(plan: QueryPlan) -> ColumnSpec | None:
    """Return the column whose equal values must be in one partition for the pre-aggregation."""
    if plan.pre_aggregation is None:
        return None
    return plan.columns[plan.pre_aggregation.keys[0]]


def _merge_results(
    partition_results: list[tuple[list[AggregateTable], bool]],
) -> tuple[list[AggregateTable], bool]:
    """Merge the results of ``execute_plan`` on several partitions. Empty ones have no tables."""
    tables_by_partition = [tables for tables, _ in partition_results if tables]
    may_be_unnormalized = any(is_unnormalized for _, is_unnormalized in partition_results)
    if len(tables_by_partition) == 1:
        return tables_by_partition[0], may_be_unnormalized
    tables_by_group_by = list(zip(*tables_by_partition, strict=True))
    for tables in tables_by_group_by:
        _validate_key_dtypes(tables)
    return list(map(merge_tables, tables_by_group_by)), may_be_unnormalized


def _validate_key_dtypes(tables: Sequence[AggregateTable]) -> None:
    """Raise if a key contains strings in only some of the partitions' ``tables``."""
    for keys in zip(*(table.key_list for table in tables), strict=True):
        typed_vectors = [key.values for key in keys if not vectors.is_all_null(key.values)]
        if len(set(map(vectors.is_string, typed_vectors))) > 1:
            raise ContractError(
                f"Column {keys[0].name!r} contains strings in some partitions and numbers in "
                "others. Cast it to strings."
            )


def fetch_matching_rows(
    source: PartitionedSource,
    plan: QueryPlan,
    where: RowPredicate,
    aliases: Sequence[str],
    limit: int,
) -> RowSample:
    """Return the columns ``aliases`` of the first ``limit`` rows that satisfy ``where``."""

    def merge_samples(samples: list[RowSample]) -> RowSample:
        rows = [row for sample in samples for row in sample.rows]
        labels = [label for sample in samples for label in sample.labels]
        return RowSample(rows[:limit], labels[:limit])

    sample_partition = partial(
        numpy_executor.fetch_matching_rows, plan=plan, where=where, aliases=aliases, limit=limit
    )
    return source.map_reduce(
        plan.columns.values(), sample_partition, merge_samples, _get_partition_key(plan)
    )


def append_computed_columns(source: PartitionedSource, plan: QueryPlan) -> object:
    """Return the user's lazy frame with the per-row values of the plan's only group-by."""

    def compute_columns(partition: EagerSource) -> tuple[dict[str, Array], Array]:
        row_values, valid_mask, _ = numpy_executor.evaluate_per_row(partition, plan)
        # All partitions need the same dtypes. A null mask makes boolean columns nullable in each.
        null_mask = np.zeros(len(partition), bool) if valid_mask is None else ~valid_mask
        return row_values, null_mask

    return source.with_columns(plan.columns.values(), compute_columns)
