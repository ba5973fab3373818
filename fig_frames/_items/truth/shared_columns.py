"""The columns that ``truth`` shares with the results, apart from its keys and ``by``.

Such a column limits a label only if it is constant in the results, as after a filter to one system.
"""

from collections.abc import Hashable, Sequence

from fig_frames._columnar.id_normalization import match_normalized_ids
from fig_frames._contracts.constraints import GROUP, ColumnSpec
from fig_frames._contracts.exceptions import ContractError, TruthWarning, emit_warning
from fig_frames._engine import AggregateTable, QueryPlan, collect_distinct_keys
from fig_frames._engine.materialization import materialize_rows
from fig_frames._items.auxiliary_frames import find_similar_header
from fig_frames._items.column_contract import CONSTRAINTS
from fig_frames._items.request_query import RequestQuery
from fig_frames._sources.base import EagerSource
from fig_frames._utils.formatting import format_count, format_values


def list_unused_result_names(query: RequestQuery) -> list[Hashable]:
    """List the columns of the results that are not read, or only passed through by ``keep``."""
    used_names = [
        column.name for alias, column in query.columns.items() if alias not in query.keep_aliases
    ]
    column_names = query.original_source.get_column_names()
    return [
        name
        for name in column_names
        if name not in (*used_names, *CONSTRAINTS) and column_names.count(name) == 1
    ]


def drop_rows_of_other_groups(
    source: EagerSource, rows: AggregateTable, unused_names: Sequence[Hashable], query: RequestQuery
) -> AggregateTable:
    """Drop the ``rows`` of ``source`` that contradict a constant column of the results.

    ``rows`` has the column ``truth_row_index``. A null contradicts nothing.
    """
    for result_name in list_unused_result_names(query):
        name = find_similar_header(result_name, unused_names)
        if name is None:
            continue
        try:
            plan = QueryPlan({"group": ColumnSpec(name, GROUP, nullable=True)})
            groups = materialize_rows(source, plan).take(rows["truth_row_index"])
            values = groups.select_distinct("group").drop_null_keys()
            if len(values) > 2 and len(values) >= len(rows.select_distinct("id")):
                continue  # Each document has its own value, such as its text.
            key_columns = {"group": [ColumnSpec(result_name, GROUP, nullable=True)]}
            (result_values,) = collect_distinct_keys(query.original_source, key_columns)("group")
        except ContractError:  # The column is null, or cannot be a group key.
            continue
        if result_values.size > 1 or result_values.is_null().all():
            continue

        other_values = values.filter(match_normalized_ids(result_values, values.keys["group"]) < 0)
        is_other = groups.is_in(other_values)
        if not is_other.any():
            continue
        (result_value,) = result_values.to_list()
        examples = other_values.get_key_examples()
        mismatch = (
            f"is {format_values(examples)} in {format_count(int(is_other.sum()), 'row')}, "
            f"but the results contain only {result_value!r}"
        )
        hint = f"If those labels apply to these results too, drop the column {name!r}."
        if is_other.all():
            problem = f"{mismatch}, so no row matches a request. {hint}"
            raise source.build_column_error(name, problem, "matches_a_request", examples)
        emit_warning(
            f"Column {name!r} of the {source.role} frame {mismatch}, so those rows are excluded. "
            f"If that is intended, drop them. {hint}",
            TruthWarning,
        )
        rows = rows.filter(~is_other)
    return rows
