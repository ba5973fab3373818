"""The executor for in-memory frames, which gathers and scatters over integer codes in NumPy."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from fig_frames._columnar.composite_encoding import (
    CompositeEncoding,
    encode_composite_key,
    remove_unused_codes,
)
from fig_frames._columnar.id_normalization import has_unnormalized_ids
from fig_frames._columnar.key_column import KeyColumn
from fig_frames._columnar.key_encoding import EncodedColumn
from fig_frames._contracts.constraints import ColumnMasks, ColumnSpec
from fig_frames._engine.accumulator import GroupAccumulator
from fig_frames._engine.aggregate_table import AggregateTable
from fig_frames._engine.plan import BinKey, ColumnAlias, GroupBy, QueryPlan, RowPredicate, RowSample
from fig_frames._engine.scanner import Block, BlockScanner, to_row_indices
from fig_frames._sources.base import EagerSource
from fig_frames._utils import parallel
from fig_frames._utils.typing import Array

# Unused group codes are removed if a plan exceeds both of these limits.
_MAX_UNCOMPACTED_COLUMNS = 8
_MAX_UNCOMPACTED_CODES = 2_048
_INITIAL_BLOCK_ROWS = 1_000


class _EncodedKeys(NamedTuple):
    """The keys of one group-by, encoded separately and as one group code per row."""

    columns: list[ColumnSpec | None]
    """None for a ``BinKey``."""
    encodings: list[EncodedColumn]
    composite: CompositeEncoding

    def decode_keys(self, source: EagerSource, group_codes: Array) -> list[KeyColumn]:
        """Return the values of each key for ``group_codes``, which are codes of ``composite``."""
        codes_by_key = self.composite.split(group_codes)
        keys = []
        for column, encoding, codes in zip(self.columns, self.encodings, codes_by_key, strict=True):
            if column is None:
                key = KeyColumn("bin", codes)
            elif encoding.string_values is None:
                key = source.build_key_column(column, encoding.decode(codes))
            else:
                key = source.build_key_column(column, encoding.string_values, codes)
                key = key.drop_unused_levels()
            keys.append(key)
        return keys


def _get_key_columns(plan: QueryPlan, group_by: GroupBy) -> list[ColumnSpec | None]:
    return [None if isinstance(key, BinKey) else plan.columns[key] for key in group_by.keys]


def _encode_keys(scanner: BlockScanner, plan: QueryPlan, group_by: GroupBy) -> _EncodedKeys:
    encodings = [scanner.encode_key(key) for key in group_by.keys]
    composite = scanner.combine_encodings(encodings)
    # Each aggregation allocates one total per code, so unused codes are costly with many columns.
    if (
        len(plan.columns) > _MAX_UNCOMPACTED_COLUMNS
        and composite.cardinality > _MAX_UNCOMPACTED_CODES
        and not plan.pre_aggregation
    ):
        composite = remove_unused_codes(composite, scanner.row_count)
    return _EncodedKeys(_get_key_columns(plan, group_by), encodings, composite)


def _filter_block(block: Block, where: RowPredicate | None) -> Block:
    if where is None:
        return block
    indices = np.flatnonzero(np.asarray(where(block.columns)))
    columns = {name: values.take(indices) for name, values in block.columns.items()}
    return Block(columns, to_row_indices(block.rows).take(indices))


class _Aggregator:
    """Evaluates a group-by without ``where``, with one accumulator per thread."""

    def __init__(self, scanner: BlockScanner, plan: QueryPlan, group_by: GroupBy) -> None:
        self._group_by = group_by
        self._counts_dropped_rows = plan.can_drop_rows()
        self._keys = _encode_keys(scanner, plan, group_by)
        self.group_count = self._keys.composite.cardinality

    def create_state(self) -> GroupAccumulator:
        return GroupAccumulator(self.group_count)

    def add_block(self, accumulator: GroupAccumulator, block: Block) -> None:
        read_codes = self._keys.composite.read_codes
        accumulator.add_rows(read_codes(block.rows), self._group_by.aggregations(block.columns))
        if block.dropped_rows is not None and self._counts_dropped_rows:
            accumulator.add_rows(read_codes(block.dropped_rows), {}, "n_dropped")

    def build_table(
        self, source: EagerSource, accumulators: Sequence[GroupAccumulator]
    ) -> AggregateTable:
        accumulator = accumulators[0]
        for other in accumulators[1:]:
            accumulator.merge_state(other.arrays, other.aggregate_functions, None)
        return _build_table(source, self._group_by, self._keys, accumulator)


class _FilteredAggregator:
    """Evaluates a group-by with ``where``, after collecting the rows that satisfy it.

    Those are usually few, and combining and sorting the keys of all rows would cost far more.
    """

    group_count = 1
    """No accumulator exists during the scan."""

    def __init__(self, scanner: BlockScanner, plan: QueryPlan, group_by: GroupBy) -> None:
        self._group_by = group_by
        self._columns = _get_key_columns(plan, group_by)
        self._encodings = [scanner.encode_key(key) for key in group_by.keys]

    def create_state(self) -> list[Block]:
        return []

    def add_block(self, blocks: list[Block], block: Block) -> None:
        blocks.append(_filter_block(block, self._group_by.where))

    def build_table(
        self, source: EagerSource, blocks_by_thread: Sequence[list[Block]]
    ) -> AggregateTable:
        blocks = list(chain.from_iterable(blocks_by_thread))
        rows = np.concatenate([to_row_indices(block.rows) for block in blocks])
        columns = {
            alias: np.concatenate([block.columns[alias] for block in blocks])
            for alias in blocks[0].columns
        }
        encodings = [
            encoding._replace(read_codes=encoding.read_codes(rows).__getitem__)
            for encoding in self._encodings
        ]
        composite = encode_composite_key(encodings, len(rows))
        accumulator = GroupAccumulator(composite.cardinality)
        accumulator.add_rows(
            composite.read_codes(slice(0, len(rows))), self._group_by.aggregations(columns)
        )
        keys = _EncodedKeys(self._columns, encodings, composite)
        table = _build_table(source, self._group_by, keys, accumulator)
        is_sorted = not any(encoding.build_sorted for encoding in encodings)
        return table.with_keys(table.keys, is_sorted).sort_by_keys()


def _build_table(
    source: EagerSource, group_by: GroupBy, keys: _EncodedKeys, accumulator: GroupAccumulator
) -> AggregateTable:
    group_codes, arrays = accumulator.get_nonempty_groups()
    key_columns = zip(
        group_by.get_key_aliases(), keys.decode_keys(source, group_codes), strict=True
    )
    return AggregateTable.from_aggregations(
        dict(key_columns), arrays, accumulator.aggregate_functions
    )


def execute_plan(source: EagerSource, plan: QueryPlan) -> tuple[list[AggregateTable], bool]:
    """Return one table per group-by, and whether any ID may be unnormalized."""
    if not len(source):
        return [], False
    scanner = BlockScanner(source, plan)
    aggregators: list[Any] = [
        (_FilteredAggregator if group_by.where else _Aggregator)(scanner, plan, group_by)
        for group_by in plan.group_bys
    ]
    max_group_count = max(aggregator.group_count for aggregator in aggregators)

    def aggregate_rows(thread_rows: slice) -> list[Any]:
        states = [aggregator.create_state() for aggregator in aggregators]
        # A scatter that releases the GIL takes time in proportion to the number of groups too.
        for block in scanner.iter_blocks(thread_rows, min_block_rows=max_group_count):
            for aggregator, state in zip(aggregators, states, strict=True):
                aggregator.add_block(state, block)
        return states

    # Each thread allocates its own accumulators, which must not be larger than its range of rows.
    min_rows = max_group_count if plan.pre_aggregation else 2 * max_group_count
    states_by_thread = parallel.map_threads(aggregate_rows, scanner.split_by_thread(min_rows))
    tables = [
        aggregator.build_table(source, states)
        for aggregator, *states in zip(aggregators, *states_by_thread, strict=True)
    ]

    may_be_unnormalized = any(
        has_unnormalized_ids(encoding.string_values)
        for alias, encoding in scanner.encodings.items()
        if plan.columns[alias].constraint.is_id and encoding.string_values is not None
    )
    return tables, may_be_unnormalized


def fetch_matching_rows(
    source: EagerSource, plan: QueryPlan, where: RowPredicate, aliases: Sequence[str], limit: int
) -> RowSample:
    """Return the columns ``aliases`` of the first ``limit`` rows that satisfy ``where``."""
    if not len(source):
        return RowSample([], [])
    scanner = BlockScanner(source, plan)
    row_indices = []
    for block in scanner.iter_blocks(slice(0, len(source))):
        row_indices += to_row_indices(_filter_block(block, where).rows)[:limit].tolist()
        if len(row_indices) >= limit:
            break
    row_indices = row_indices[:limit]
    if scanner.sort_order is not None:
        row_indices = scanner.sort_order.take(row_indices).tolist()
    columns = [source.get_values_at(plan.columns[alias], row_indices) for alias in aliases]
    labels = source.get_row_labels(row_indices) if source.has_row_order else []
    return RowSample(list(zip(*columns, strict=True)), labels)


def collect_distinct_keys(source: EagerSource, columns: Sequence[ColumnSpec]) -> list[KeyColumn]:
    """Return the distinct combinations of ``columns``, in order of first appearance."""
    row_count = len(source)
    encodings = [source.encode_column(column) for column in columns]
    composite = encode_composite_key(encodings, row_count)

    # A code that has not appeared has `row_count`. The blocks grow geometrically, and the scan ends
    # early once every code has appeared. That is tested only if it is cheaper than one more block.
    first_row_indices = np.full(composite.cardinality, row_count)
    start = 0
    block_rows = _INITIAL_BLOCK_ROWS
    while start < row_count:
        if composite.cardinality <= block_rows and first_row_indices.max() < row_count:
            break
        rows = slice(start, min(start + block_rows, row_count))
        np.minimum.at(first_row_indices, composite.read_codes(rows), to_row_indices(rows))
        start = rows.stop
        block_rows = min(4 * block_rows, parallel.BLOCK_ROWS)

    (group_codes,) = (first_row_indices < row_count).nonzero()
    group_codes = group_codes.take(first_row_indices.take(group_codes).argsort())
    return _EncodedKeys(list(columns), encodings, composite).decode_keys(source, group_codes)


class PerRowResult(NamedTuple):
    """One group-by evaluated without aggregating. Every array has shape ``(row_count,)``."""

    row_values: dict[ColumnAlias, Array]
    """The value of each aggregation. It is arbitrary where ``valid_mask`` is false."""
    valid_mask: Array | None
    """False for dropped and empty rows. None if there are none."""
    group_indices: Array | None
    """The index of each row's group among the groups with valid rows. None without keys."""


def evaluate_per_row(source: EagerSource, plan: QueryPlan) -> PerRowResult:
    """Evaluate the only group-by of ``plan``, which must not have a pre-aggregation."""
    (group_by,) = plan.group_bys
    row_count = len(source)
    row_values = {
        name: np.empty(row_count, bool if aggregation.function == "count" else float)
        for name, aggregation in group_by.aggregations(_create_empty_columns(plan)).items()
    }
    valid_mask = np.zeros(row_count, bool)
    if not row_count:
        return PerRowResult(row_values, valid_mask, None)

    scanner = BlockScanner(source, plan)
    composite = _encode_keys(scanner, plan, group_by).composite
    group_codes = np.zeros(row_count if group_by.keys else 0, np.intp)
    used_code_mask = np.zeros(composite.cardinality, bool)

    def evaluate_rows(thread_rows: slice) -> None:
        for block in scanner.iter_blocks(thread_rows):
            valid_mask[block.rows] = True
            for name, aggregation in group_by.aggregations(block.columns).items():
                row_values[name][block.rows] = aggregation.value
            if group_by.keys:
                block_codes = composite.read_codes(block.rows)
                group_codes[block.rows] = block_codes
                used_code_mask[block_codes] = True

    parallel.map_threads(evaluate_rows, scanner.split_by_thread())
    if not group_by.keys:
        group_indices = None
    elif used_code_mask.all():
        group_indices = group_codes
    else:
        group_indices = (used_code_mask.cumsum() - 1).take(group_codes)
    return PerRowResult(row_values, None if valid_mask.all() else valid_mask, group_indices)


def _create_empty_columns(plan: QueryPlan) -> dict[ColumnAlias, Array]:
    """Return the columns of a block with no rows, from which the output columns are inferred."""
    columns: dict[ColumnAlias, Array] = {}
    for alias, column in plan.columns.items():
        if not plan.validate_rows:
            columns |= {f"{field}_{alias}": np.zeros(0, bool) for field in ColumnMasks._fields}
        elif column.constraint.predicate:
            columns[alias] = np.zeros(0)
    for lookup in plan.lookups:
        columns |= {name: values[:0] for name, values in lookup.columns.items()}
    for projection in plan.projections:
        columns.update(projection(columns))
    return columns


def append_computed_columns(source: EagerSource, plan: QueryPlan) -> object:
    """Return the user's frame with the per-row values of the plan's only group-by."""
    row_values, valid_mask, _ = evaluate_per_row(source, plan)
    null_mask = None if valid_mask is None else ~valid_mask
    return source.with_columns(row_values, null_mask)
