"""The ranks of a few keys among all distinct keys of a frame."""

from collections.abc import Mapping
from typing import NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pyarrow.compute as pc

from fig_frames._columnar.vectors import is_string
from fig_frames._contracts.constraints import FINITE, ColumnSpec
from fig_frames._engine.aggregate_table import AggregateTable
from fig_frames._engine.execution import collect_distinct_keys, execute_plan
from fig_frames._engine.plan import GroupBy, QueryPlan, aggregate_max
from fig_frames._sources.base import EagerSource, FrameSource
from fig_frames._sources.sql import SqlSource
from fig_frames._utils.typing import Array


class KeyRanks(NamedTuple):
    """Arrays of shape (query_count,). Ranks start at 1 in each partition."""

    by_value: Array
    by_length: Array | None
    """By length and then by value, which puts "9" before "10". None unless the keys are strings."""
    by_row: Array | None
    """In order of first appearance. None unless the source is in memory and has a row order."""
    partition_sizes: Array


def compute_key_ranks(
    source: FrameSource, columns: Mapping[str, ColumnSpec], query_keys: AggregateTable
) -> KeyRanks:
    """Rank the last key of ``columns`` within each partition of the others.

    The result has one element per row of ``query_keys``, all of which must occur in ``source``. An
    SQL engine returns only those rows. Call ``execute_plan`` first, which validates the rows.
    """
    if isinstance(source, SqlSource):
        return _compute_ranks_in_database(source, columns, query_keys)
    *partition_aliases, ranked_alias = columns
    if isinstance(source, EagerSource):
        # The source caches this encoding, so the codes of string keys below are in sorted order.
        source.encode_column(columns[ranked_alias], is_sorted=True)
    keys = collect_distinct_keys(source, {"keys": list(columns.values())})("keys")
    table = AggregateTable.from_keys(**dict(zip(columns, keys, strict=True)))
    table = table.filter(~table.keys[ranked_alias].is_null())
    query_rows = query_keys.get_row_indexer(table)
    partition_indices = table.get_group_indices(*partition_aliases).astype(np.int64)
    partition_sizes = np.bincount(partition_indices)
    query_partitions = partition_indices.take(query_rows)
    query_offsets = (partition_sizes.cumsum() - partition_sizes).take(query_partitions)

    def rank_by(order: Array) -> Array:
        sort_keys = partition_indices * (int(order.max()) + 1) + order
        indices = np.sort(sort_keys).searchsorted(sort_keys.take(query_rows))
        return np.asarray(indices - query_offsets + 1)

    ranked_key = table.keys[ranked_alias]
    value_order = ranked_key.codes if isinstance(source, EagerSource) else None
    if value_order is None:
        value_order = table.get_group_indices(ranked_alias)
    ranks_by_value = rank_by(value_order)
    ranks_by_length = None
    if is_string(ranked_key.levels):
        lengths = np.asarray(pc.utf8_length(ranked_key.values), np.int64)
        has_one_length = np.ptp(lengths) == 0
        ranks_by_length = (
            ranks_by_value
            if has_one_length
            else rank_by(lengths * (int(value_order.max()) + 1) + value_order)
        )
    has_row_order = isinstance(source, EagerSource) and source.has_row_order
    return KeyRanks(
        ranks_by_value,
        ranks_by_length,
        rank_by(np.arange(len(table))) if has_row_order else None,
        partition_sizes.take(query_partitions),
    )


def _compute_ranks_in_database(
    source: SqlSource, columns: Mapping[str, ColumnSpec], query_keys: AggregateTable
) -> KeyRanks:
    *partition_aliases, ranked_alias = columns
    key = nw.col(ranked_alias)
    query = source.select(columns).unique().filter(~key.is_null())
    windows = {
        "rank_by_value": key.cum_count().over(*partition_aliases, order_by=ranked_alias),
        "key_count": key.count().over(*partition_aliases) if partition_aliases else key.count(),
    }
    if source.get_schema(columns)[ranked_alias] == nw.String:
        query = query.with_columns(key_length=key.str.len_chars())
        windows["rank_by_length"] = key.cum_count().over(
            *partition_aliases, order_by=["key_length", ranked_alias]
        )
    query = query.with_columns(**windows)

    queried_values = query_keys.select_distinct(ranked_alias)
    queried_values = queried_values.with_columns(is_queried=np.ones(len(queried_values), bool))
    group_by = GroupBy(
        list(columns),
        lambda row: {alias: aggregate_max(row[alias]) for alias in windows},
        where=lambda row: row["is_queried"],
    )
    plan_columns = {alias: column._replace(name=alias) for alias, column in columns.items()}
    plan_columns |= {alias: ColumnSpec(alias, FINITE) for alias in windows}
    lookup = queried_values.to_lookup_join({"is_queried": False})
    plan = QueryPlan(plan_columns, [group_by], drop_missing=True, lookups=[lookup])
    (ranks,) = execute_plan(type(source)(query.to_native(), source.role), plan)
    ranks = query_keys.select().join(ranks)
    return KeyRanks(
        ranks["rank_by_value"], ranks.arrays.get("rank_by_length"), None, ranks["key_count"]
    )
