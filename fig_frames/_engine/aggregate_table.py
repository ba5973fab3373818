"""The aggregate table that a query plan returns, and the relational operations on it."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from fig_frames._columnar import vectors
from fig_frames._columnar.composite_encoding import compute_dense_ranks
from fig_frames._columnar.join_indexer import get_key_indexer
from fig_frames._columnar.key_column import KeyColumn, get_key_examples
from fig_frames._columnar.result_frame import ResultFrame, build_result_frame
from fig_frames._columnar.vectors import compute_run_lengths
from fig_frames._contracts.exceptions import MAX_FAILURE_CASES
from fig_frames._engine.accumulator import SINGLE_RUN_OFFSETS, UFUNCS, GroupAccumulator
from fig_frames._engine.plan import AggregateFunction, ColumnAlias, LookupJoin
from fig_frames._utils.expressions import reduce_or
from fig_frames._utils.typing import Array, Library


class AggregateTable:
    """An immutable table of key columns by alias, and value columns by name.

    A table from an executor has one row per group, sorted by its keys. Its columns are the
    aggregations and ``n``, the number of rows aggregated. ``n_dropped`` counts the dropped rows,
    and a group may have only those.

    Each column has shape ``(..., row_count)``, with a leading axis for models, labels or bins where
    it has one value for each. A column without an entry in ``aggregate_functions`` is derived, and
    cannot be aggregated further.
    """

    __slots__ = ("aggregate_functions", "arrays", "is_sorted", "keys")

    def __init__(
        self,
        keys: Mapping[str, KeyColumn],
        arrays: Mapping[str, Any],
        aggregate_functions: Mapping[str, AggregateFunction],
        is_sorted: bool = True,
    ) -> None:
        self.keys = keys
        self.arrays = arrays
        self.aggregate_functions = aggregate_functions
        self.is_sorted = is_sorted

    @classmethod
    def from_keys(cls, **keys: KeyColumn | Array) -> "AggregateTable":
        """Create a table without value columns. The rows may be in any order."""
        return cls({}, {}, {}).with_keys(keys)

    @classmethod
    def from_aggregations(
        cls,
        keys: Mapping[str, KeyColumn],
        arrays: Mapping[ColumnAlias, Array],
        aggregate_functions: Mapping[ColumnAlias, AggregateFunction],
    ) -> "AggregateTable":
        """Create a table, stacking ``(name, 0)``, ``(name, 1)`` and so on into one column."""
        columns: dict[str, Any] = {}
        column_functions: dict[str, AggregateFunction] = {}
        for alias, values in arrays.items():
            if isinstance(alias, str):
                columns[alias] = values
                column_functions[alias] = aggregate_functions[alias]
            elif not alias[1]:  # The alias with index 0 collects all the others.
                name = str(alias[0])
                indexed_columns = get_indexed_columns(arrays, alias[0])
                is_single = len(indexed_columns) == 1
                columns[name] = values[None] if is_single else np.stack(indexed_columns)
                column_functions[name] = aggregate_functions[alias]
        return cls(keys, columns, column_functions)

    def to_state(self) -> dict[str, Any]:
        """Return the state to pickle. It names no class of this package, so modules can move."""
        keys = {
            alias: (key.name, key.values, key.dtype, key.categories)
            for alias, key in self.keys.items()
        }
        return {
            "keys": keys,
            "arrays": dict(self.arrays),
            "reducers": dict(self.aggregate_functions),
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> "AggregateTable":
        keys = {alias: KeyColumn(*fields) for alias, fields in state["keys"].items()}
        return cls(keys, state["arrays"], state["reducers"], is_sorted=False)

    def __getitem__(self, name: str) -> Array:
        if name == "n_dropped" and name not in self.arrays:
            return np.zeros(len(self), np.int64)
        column: Array = self.arrays[name]
        return column

    def __contains__(self, name: str) -> bool:
        return name in self.arrays

    def __len__(self) -> int:
        for key in self.keys.values():  # All keys have the same length.
            return key.size
        for values in self.arrays.values():
            return int(values.shape[-1])
        return 1

    @property
    def key_list(self) -> list[KeyColumn]:
        return list(self.keys.values())

    def get_column_or_null(self, name: str) -> Array:
        """Return the column ``name``, or NaN in every row if the plan did not compute it."""
        return self[name] if name in self.arrays else np.full(len(self), np.nan)

    def sum_column(self, name: str) -> int:
        """Sum the count column ``name`` over all axes. Return 0 if the plan did not compute it."""
        return int(np.add.reduce(self.arrays[name], None)) if name in self.arrays else 0

    def get_key_values(self, alias: str) -> Array:
        """Return a numeric key, such as bin indices, as a NumPy array."""
        return np.asarray(self.keys[alias].values)

    def get_key_examples(self, *aliases: str) -> list[Any]:
        """Return the keys ``aliases``, or all keys, of the first rows as Python values."""
        keys = [self.keys[alias] for alias in aliases or self.keys]
        return get_key_examples(keys, np.arange(min(len(self), MAX_FAILURE_CASES)))

    def drop_null_keys(self) -> "AggregateTable":
        """Drop the rows in which any key is null."""
        return self.filter(~reduce_or([key.is_null() for key in self.keys.values()]))

    def select(self, *names: str) -> "AggregateTable":
        """Keep all keys, and only the value columns ``names``."""
        arrays = {name: self[name] for name in names}
        return AggregateTable(
            self.keys, arrays, {"n_dropped": "count", **self.aggregate_functions}, self.is_sorted
        )

    def with_columns(self, **columns: Array | KeyColumn) -> "AggregateTable":
        """Add or replace derived columns, which ``aggregate_by`` drops."""
        functions = {
            name: function
            for name, function in self.aggregate_functions.items()
            if name not in columns
        }
        return AggregateTable(self.keys, {**self.arrays, **columns}, functions, self.is_sorted)

    def with_additive_columns(self, **columns: Array) -> "AggregateTable":
        """Add or replace columns that ``aggregate_by`` sums."""
        functions = dict(self.aggregate_functions)
        for name, values in columns.items():
            functions[name] = "sum" if values.dtype == float else "count"
        return AggregateTable(self.keys, {**self.arrays, **columns}, functions, self.is_sorted)

    def with_keys(
        self, keys: Mapping[str, KeyColumn | Array], is_sorted: bool = False
    ) -> "AggregateTable":
        """Replace all keys with ``keys``, each a ``KeyColumn`` or an integer array."""
        key_columns = {
            alias: key if isinstance(key, KeyColumn) else KeyColumn(alias, key)
            for alias, key in keys.items()
        }
        return AggregateTable(key_columns, self.arrays, self.aggregate_functions, is_sorted)

    def select_keys(self, *aliases: str) -> "AggregateTable":
        """Keep only the keys ``aliases``, without aggregating."""
        return self.with_keys({alias: self.keys[alias] for alias in aliases})

    def take(self, indices: Array, is_sorted: bool = False) -> "AggregateTable":
        """Return the rows at ``indices``. Pass ``is_sorted=True`` if they are non-decreasing."""
        arrays = {}
        for name, values in self.arrays.items():
            if isinstance(values, KeyColumn):
                arrays[name] = values.take(indices)
            else:
                arrays[name] = values.take(indices, axis=-1)
        keys = {alias: key.take(indices) for alias, key in self.keys.items()}
        return AggregateTable(keys, arrays, self.aggregate_functions, is_sorted and self.is_sorted)

    def filter(self, mask: Array) -> "AggregateTable":
        """Keep the rows in which ``mask`` is nonzero."""
        if np.count_nonzero(mask) == len(mask):
            return self
        return self.take(np.flatnonzero(mask), is_sorted=True)

    def drop_empty_groups(self) -> "AggregateTable":
        """Drop the groups that have only dropped rows."""
        return self.filter(self.arrays["n"])

    def sort(self, *by: str | Array) -> "AggregateTable":
        """Sort by key aliases, column names or arrays. The sort is stable, with nulls last."""
        sort_keys = []
        for sort_key in by:
            if not isinstance(sort_key, str):
                sort_keys.append(sort_key)
            elif sort_key in self.keys:
                sort_keys.append(self.get_group_indices(sort_key))
            else:
                sort_keys.append(self[sort_key])
        return self.take(np.lexsort(sort_keys[::-1])) if sort_keys else self

    def sort_by_keys(self) -> "AggregateTable":
        """Sort by all keys, so that ``aggregate_by`` on leading keys needs no further sort."""
        table = self if self.is_sorted else self.sort(self.get_group_indices(*self.keys))
        return table.with_keys(table.keys, is_sorted=True)

    def _is_sorted_by(self, aliases: Sequence[str]) -> bool:
        return not aliases or (self.is_sorted and list(self.keys)[: len(aliases)] == list(aliases))

    def get_group_offsets(self, *aliases: str) -> Array:
        """Return the offset of each run of rows with equal keys ``aliases``."""
        if not aliases:
            return SINGLE_RUN_OFFSETS
        change_mask = reduce_or([self.keys[alias].get_change_mask() for alias in aliases])
        return np.flatnonzero(np.append(True, change_mask)[: len(self)])

    def get_group_indices(self, *aliases: str) -> Array:
        """Return the index of each row's group in ``aggregate_by(*aliases)``."""
        if not self._is_sorted_by(aliases):
            return compute_dense_ranks([self.keys[alias] for alias in aliases])
        offsets = self.get_group_offsets(*aliases)
        return np.arange(len(offsets)).repeat(compute_run_lengths(offsets, len(self)))

    def aggregate_by(self, *aliases: str) -> "AggregateTable":
        """Aggregate by the keys ``aliases``, and sort by them. Derived columns are dropped."""
        functions = self.aggregate_functions
        keys = {alias: self.keys[alias] for alias in aliases}
        arrays = {name: values for name, values in self.arrays.items() if name in functions}
        if not (self._is_sorted_by(aliases) and len(self)):
            return merge_tables([AggregateTable(keys, arrays, functions)])
        offsets = self.get_group_offsets(*aliases)
        group_arrays = {
            name: UFUNCS[functions[name]].reduceat(values, offsets, axis=-1)
            for name, values in arrays.items()
        }
        group_keys = {alias: key.take(offsets) for alias, key in keys.items()}
        return AggregateTable(group_keys, group_arrays, functions)

    def aggregate_by_indices(self, group_indices: Array, *aliases: str) -> "AggregateTable":
        """Compute ``aggregate_by(*aliases)`` from the result of ``get_group_indices(*aliases)``."""
        keys = {alias: self.keys[alias] for alias in aliases}
        return _merge_by_codes([self], keys, group_indices)

    def select_distinct(self, *aliases: str) -> "AggregateTable":
        """Return the sorted distinct combinations of the keys ``aliases``, without values."""
        return self.select().aggregate_by(*aliases)

    def over(self, *aliases: str) -> "AggregateTable":
        """Replace each row's values with the aggregates of its group by the keys ``aliases``."""
        groups = self.aggregate_by(*aliases)
        arrays = groups.with_keys({}).take(self.get_group_indices(*aliases)).arrays
        return AggregateTable(self.keys, arrays, {}, self.is_sorted)

    def get_row_indexer(self, other: "AggregateTable") -> Array:
        """Return the index in ``other`` of each row's keys, or ``len(other)`` without a match."""
        if not other.keys:
            return np.zeros(len(self), np.intp)
        return get_key_indexer(other.key_list, [self.keys[alias] for alias in other.keys])

    def is_in(self, other: "AggregateTable") -> Array:
        """Return the mask of the rows whose keys occur in ``other``."""
        return self.get_row_indexer(other) < len(other)

    def join(self, other: "AggregateTable") -> "AggregateTable":
        """Left-join the columns of ``other``, whose key aliases are a subset of this table's.

        Null matches null. An unmatched row gets 0 in sums and integer columns, and otherwise null.
        """
        return self.with_columns(**_take_or_fill(other, self.get_row_indexer(other)))

    def join_one_to_many(self, other: "AggregateTable") -> "AggregateTable":
        """Join ``other`` on the common keys, repeating each row once per match.

        The result gains the remaining keys of ``other``. Unmatched rows are kept, as in ``join``.
        """
        common_aliases = [alias for alias in other.keys if alias in self.keys]
        if len(common_aliases) == len(other.keys):
            return self.join(other)
        left_indices, right_indices = _build_one_to_many_indexers(self, other, common_aliases)
        extra_keys = {alias: key for alias, key in other.keys.items() if alias not in self.keys}
        right_columns = _take_or_fill(other.with_columns(**extra_keys), right_indices)
        left = self.take(left_indices)
        keys = dict(left.keys)
        for alias in extra_keys:
            keys[alias] = right_columns.pop(alias)
        is_sorted = self.is_sorted and other.is_sorted
        return left.with_keys(keys, is_sorted).with_columns(**right_columns)

    def unpivot_axis(
        self, name: str | None, values: Sequence[Hashable] | Array | KeyColumn
    ) -> "AggregateTable":
        """Repeat each row once per element of ``values``, such as the models or the labels.

        A column of shape ``(value_count, ..., row_count)`` gets shape
        ``(..., row_count * value_count)``, and a 1-D column is repeated. Unless ``name`` is None,
        it names ``values``, which become the last key if they are a ``KeyColumn``, and otherwise
        the first column.
        """
        value_count = values.size if isinstance(values, KeyColumn) else len(values)
        row_indices, value_indices = np.divmod(np.arange(len(self) * value_count), value_count)
        keys = {alias: key.take(row_indices) for alias, key in self.keys.items()}
        arrays: dict[str, Any] = {}
        if name is not None and isinstance(values, KeyColumn):
            keys[name] = values.take(value_indices)
        elif name is not None:
            arrays[name] = np.asarray(values, getattr(values, "dtype", object)).take(value_indices)

        for column_name, column in self.arrays.items():
            if isinstance(column, KeyColumn) or column.ndim == 1:
                arrays[column_name] = column.take(row_indices)
            else:
                first_axis_last = column.transpose(*range(1, column.ndim), 0)
                arrays[column_name] = first_axis_last.reshape(*column.shape[1:-1], -1)
        is_sorted = self.is_sorted and not isinstance(values, KeyColumn)
        return AggregateTable(keys, arrays, self.aggregate_functions, is_sorted)

    def to_lookup_join(self, defaults: Mapping[str, Any], role: str = "train") -> LookupJoin:
        """Return a join of the columns named in ``defaults``, whose values fill unmatched rows."""
        columns = {name: np.append(self[name], default) for name, default in defaults.items()}
        return LookupJoin(list(self.keys), self.key_list, columns, role)

    def to_result_frame(self, library: Library, names: Sequence[str] | None = None) -> ResultFrame:
        """Return the keys under the user's column names, then the columns ``names``, or all."""
        columns = self.arrays if names is None else {name: self[name] for name in names}
        return build_result_frame(library, self.key_list, columns)


def get_indexed_columns(columns: Mapping[ColumnAlias, Any], name: ColumnAlias) -> list[Any]:
    """Return the entries ``(name, 0)``, ``(name, 1)`` and so on of ``columns``."""
    indexed_columns: list[Any] = []
    column = columns.get((name, 0))
    while column is not None:
        indexed_columns.append(column)
        column = columns.get((name, len(indexed_columns)))
    return indexed_columns


def merge_tables(tables: Sequence[AggregateTable]) -> AggregateTable:
    """Aggregate ``tables``, whose rows may be in any order, into one sorted row per key."""
    tables = [table for table in tables if len(table)] or tables[:1]
    row_count = sum(map(len, tables))
    if not row_count:
        return tables[0]
    keys = {}
    for alias in tables[0].keys:
        keys[alias] = _concat_keys([table.keys[alias] for table in tables])
    group_codes = compute_dense_ranks(list(keys.values())) if keys else np.zeros(row_count, np.intp)
    return _merge_by_codes(tables, keys, group_codes)


def _merge_by_codes(
    tables: Sequence[AggregateTable], keys: Mapping[str, KeyColumn], group_codes: Array
) -> AggregateTable:
    """Aggregate the rows of ``tables``, which have ``keys`` and their dense ranks as codes."""
    accumulator = GroupAccumulator(int(group_codes.max()) + 1)
    start = 0
    for table in tables:
        stop = start + len(table)
        accumulator.merge_state(table.arrays, table.aggregate_functions, group_codes[start:stop])
        start = stop

    # Any row of a group can supply its keys.
    representative_rows = np.empty(accumulator.group_count, np.intp)
    representative_rows[group_codes] = np.arange(len(group_codes))
    keys = {alias: key.take(representative_rows) for alias, key in keys.items()}
    return AggregateTable.from_aggregations(
        keys, accumulator.arrays, accumulator.aggregate_functions
    )


def _concat_keys(keys: Sequence[KeyColumn]) -> KeyColumn:
    if len(keys) == 1:
        return keys[0]
    # The dtype of an all-null key may be arbitrary.
    typed_key = next((key for key in keys if not vectors.is_all_null(key.values)), keys[0])
    return typed_key.with_values(vectors.concat_vectors([key.values for key in keys]))


def _take_or_fill(table: AggregateTable, indices: Array) -> dict[str, Any]:
    """Return the value columns at ``indices``. The index ``len(table)`` gives 0 or null."""
    columns: dict[str, Any] = {}
    for name, values in table.arrays.items():
        if isinstance(values, KeyColumn):
            columns[name] = values.take_or_null(np.where(indices < len(table), indices, np.nan))
            continue
        is_additive = table.aggregate_functions.get(name) in ("sum", "count")
        fill_value = np.nan if values.dtype == float and not is_additive else 0
        fill_row = np.full((*values.shape[:-1], 1), fill_value, values.dtype)
        columns[name] = np.concatenate([values, fill_row], axis=-1).take(indices, axis=-1)
    return columns


def _build_one_to_many_indexers(
    left: AggregateTable, right: AggregateTable, aliases: Sequence[str]
) -> tuple[Array, Array]:
    """Return the left and the right row index of each row of a left join on ``aliases``.

    The right index of an unmatched row is ``len(right)``.
    """
    right_groups = right.get_group_indices(*aliases)
    # Unmatched left rows map to an extra last group, whose only member is `len(right)`.
    right_rows_by_group = np.append(right_groups.argsort(kind="stable"), len(right))
    group_sizes = np.append(np.bincount(right_groups), 1)
    left_groups = left.get_row_indexer(right.select_distinct(*aliases))
    match_counts = group_sizes.take(left_groups)
    left_indices = np.arange(len(left)).repeat(match_counts)
    # Align the end of each left row's repeats with the end of its group in `right_rows_by_group`.
    shifts = group_sizes.cumsum().take(left_groups) - match_counts.cumsum()
    member_indices = np.arange(len(left_indices)) + shifts.take(left_indices)
    return left_indices, right_rows_by_group.take(member_indices)
