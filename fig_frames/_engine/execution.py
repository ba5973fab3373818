"""The engine's entry points, which execute a ``QueryPlan`` on any source.

They select the executor, validate the IDs, and turn invalid rows into a ``ContractError``.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from fig_frames._columnar.id_normalization import has_unnormalized_ids
from fig_frames._columnar.key_column import KeyColumn
from fig_frames._contracts.constraints import ColumnSpec
from fig_frames._contracts.exceptions import MAX_FAILURE_CASES
from fig_frames._engine import numpy_executor
from fig_frames._engine.aggregate_table import AggregateTable
from fig_frames._engine.dispatch import get_executor
from fig_frames._engine.key_validation import validate_unambiguous_ids
from fig_frames._engine.plan import (
    Aggregation,
    ColumnAlias,
    ColumnMapping,
    GroupBy,
    InvalidRowsError,
    QueryPlan,
    RowConstraint,
    RowPredicate,
    aggregate_count,
)
from fig_frames._engine.row_diagnostics import (
    build_invalid_rows_error,
    build_nondeterministic_source_error,
    extend_dtype_error,
)
from fig_frames._sources.base import EagerSource, FrameSource
from fig_frames._sources.partitioned import PolarsLazySource
from fig_frames._utils.typing import Array


def execute_plan(source: FrameSource, plan: QueryPlan) -> list[AggregateTable]:
    """Scan ``source`` once, and return one table per group-by of ``plan``.

    Raises ``ContractError`` if the source has no valid rows, has ambiguous IDs, or violates a
    constraint.
    """
    extended_plan = plan
    # An unfiltered group-by counts the violations, and shows whether the source has any valid row.
    if plan.row_constraints or plan.group_bys[0].where:
        totals = GroupBy((), partial(_count_violations, plan.row_constraints))
        extended_plan = plan._replace(group_bys=[*plan.group_bys, totals])
    try:
        with extend_dtype_error(source, plan):
            tables, may_be_unnormalized = get_executor(source).execute_plan(source, extended_plan)
    except InvalidRowsError:
        tables = []
    if not any(np.count_nonzero(table["n"]) for table in tables):
        raise build_invalid_rows_error(source, plan)
    source.was_nonempty = True
    _validate_id_columns(source, plan, may_be_unnormalized)

    for index, constraint in enumerate(plan.row_constraints):
        violation_count = tables[-1].sum_column(f"violation_count_{index}")
        if not violation_count:
            continue
        rows = fetch_matching_rows(source, plan, constraint.is_violated, constraint.example_aliases)
        if not rows:
            raise build_nondeterministic_source_error(source)
        raise constraint.build_error(violation_count, rows)
    return tables[: len(plan.group_bys)]


def _count_violations(
    constraints: Sequence[RowConstraint], row: ColumnMapping
) -> dict[str, Aggregation]:
    return {
        f"violation_count_{index}": aggregate_count(constraint.is_violated(row))
        for index, constraint in enumerate(constraints)
    }


def _validate_id_columns(source: FrameSource, plan: QueryPlan, may_be_unnormalized: bool) -> None:
    """Raise if an ID column is ambiguous, by itself or together with the keys of a lookup join.

    ``may_be_unnormalized`` is the executor's report on the IDs of ``source``.
    """
    lookups = plan.get_all_lookups()
    if not (may_be_unnormalized or lookups):
        return
    for alias, column in plan.columns.items():
        if not column.constraint.is_id:
            continue
        lookup_keys = [
            lookup.keys[lookup.on.index(alias)] for lookup in lookups if alias in lookup.on
        ]
        needs_validation = may_be_unnormalized or any(
            has_unnormalized_ids(key.drop_unused_levels().levels) for key in lookup_keys
        )
        if needs_validation:
            get_distinct_keys = collect_distinct_keys(source, {alias: [column]})
            (source_key,) = get_distinct_keys(alias)
            id_vectors = [key.values for key in (source_key, *lookup_keys)]
            validate_unambiguous_ids(source, column, *id_vectors)


def fetch_matching_rows(
    source: FrameSource,
    plan: QueryPlan,
    where: RowPredicate,
    aliases: Sequence[str],
    limit: int = MAX_FAILURE_CASES,
) -> list[tuple[Any, ...]]:
    """Return the columns ``aliases`` of up to ``limit`` rows that satisfy ``where``.

    Call ``execute_plan`` first, which validates the rows.
    """
    return get_executor(source).fetch_matching_rows(source, plan, where, aliases, limit).rows


def collect_distinct_keys(
    source: FrameSource, columns_by_name: Mapping[str, Sequence[ColumnSpec]]
) -> Callable[[str], Sequence[KeyColumn]]:
    """Return a function from each name to the distinct combinations of its key columns.

    A lazy source is scanned once for all names. The combinations are in order of first appearance
    if the source is in memory and has a row order, and sorted otherwise. An invalid value becomes
    null and does not raise: ``execute_plan`` reports nulls and invalid values.
    """
    if isinstance(source, EagerSource) and source.has_row_order and len(source):

        def get_distinct_keys(name: str) -> Sequence[KeyColumn]:
            with extend_dtype_error(source, QueryPlan({})):
                return numpy_executor.collect_distinct_keys(source, columns_by_name[name])

        return get_distinct_keys

    aliases: dict[ColumnSpec, str] = {}
    group_bys = []
    for columns in columns_by_name.values():
        for column in columns:
            aliases.setdefault(column, f"column_{len(aliases)}")
        group_bys.append(GroupBy([aliases[column] for column in columns]))
    columns_by_alias = {alias: column for column, alias in aliases.items()}
    plan = QueryPlan(columns_by_alias, group_bys, validate_rows=False)

    with extend_dtype_error(source, plan):
        tables, _ = get_executor(source).execute_plan(source, plan)
    if not tables or not len(tables[0]):
        raise build_invalid_rows_error(source, plan)
    source.was_nonempty = True
    keys_by_name = {
        name: table.key_list for name, table in zip(columns_by_name, tables, strict=True)
    }
    return keys_by_name.__getitem__


def evaluate_per_row(
    source: FrameSource, plan: QueryPlan
) -> tuple[dict[ColumnAlias, Array], Array | None]:
    """Evaluate the plan's only group-by without aggregating, for statistics that need every row.

    This loads the plan's columns into memory. Call ``execute_plan`` first, which validates them.

    Returns
    -------
    row_values : dict of arrays of shape (valid_row_count,)
        The value of each aggregation in each valid row.
    group_indices : array of shape (valid_row_count,), or None if the group-by has no keys
        The index of each row's group in the table of ``execute_plan``, after ``drop_empty_groups``.
    """
    eager_source = source.collect(plan.columns.values())
    if not len(eager_source):
        raise build_nondeterministic_source_error(source)
    row_values, valid_mask, group_indices = numpy_executor.evaluate_per_row(eager_source, plan)
    if valid_mask is None:
        return row_values, group_indices
    valid_values = {name: values[valid_mask] for name, values in row_values.items()}
    return valid_values, None if group_indices is None else group_indices[valid_mask]


def append_computed_columns(source: FrameSource, plan: QueryPlan) -> Any:
    """Return the user's frame with the per-row values of the plan's only group-by.

    The new columns are null in dropped and empty rows, and a lazy frame stays lazy. Call
    ``execute_plan`` first, which validates the rows.
    """
    if source.is_exhausted():
        raise build_nondeterministic_source_error(source)
    frame = get_executor(source).append_computed_columns(source, plan)
    return nw.from_native(frame) if source.is_narwhals else frame


def materialize_if_local(source: FrameSource, columns: Collection[ColumnSpec]) -> FrameSource:
    """Collect ``columns`` if ``source`` runs in this process, and otherwise return it unchanged.

    Use it before several plans that would each load all the rows into memory.
    """
    if isinstance(source, PolarsLazySource | EagerSource):
        return source.collect(columns)
    return source
