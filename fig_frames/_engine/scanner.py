"""The block-wise scan of an in-memory frame: validation, pre-aggregation, joins and projections."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple, TypeAlias

import numpy as np

from fig_frames._columnar import vectors
from fig_frames._columnar.composite_encoding import CompositeEncoding, encode_composite_key
from fig_frames._columnar.join_indexer import build_join_indexer
from fig_frames._columnar.key_encoding import EncodedColumn, create_zero_codes
from fig_frames._columnar.vectors import RowSelection, read_rows
from fig_frames._contracts.constraints import (
    ColumnConstraint,
    ColumnMasks,
    ColumnSpec,
    compute_row_masks,
)
from fig_frames._engine.accumulator import GroupAccumulator
from fig_frames._engine.key_validation import validate_join_dtype
from fig_frames._engine.plan import (
    BinKey,
    ColumnAlias,
    InvalidRowsError,
    LookupJoin,
    QueryPlan,
    flatten_column_masks,
)
from fig_frames._sources.base import EagerSource
from fig_frames._utils import parallel
from fig_frames._utils.typing import Array

BlockColumns: TypeAlias = dict[ColumnAlias, Array]
_ColumnReader: TypeAlias = Callable[[RowSelection], Array]
_LookupReader: TypeAlias = Callable[[RowSelection], BlockColumns]

_FLOAT_ONE_BITS = int(np.array(1.0).view(np.uint64))
"""Viewed as unsigned integers, the floats in [0, 1] are the only ones that do not exceed this."""
_UNMATCHED_ALIAS = "row_is_unmatched"


class Block(NamedTuple):
    """A batch of rows. Each of ``columns`` has one element per row in ``rows``."""

    columns: BlockColumns
    rows: RowSelection
    """The rows' indices in scan order. A pre-aggregated row has that of its group's first row."""
    dropped_rows: Array | None = None

    def drop_rows(self, mask: Array) -> "Block":
        """Move the rows in which ``mask`` is true to ``dropped_rows``."""
        if not mask.any():
            return self
        retained_indices = np.flatnonzero(~mask)
        row_indices = to_row_indices(self.rows)
        dropped_rows = row_indices[mask]
        if self.dropped_rows is not None:
            dropped_rows = np.union1d(self.dropped_rows, dropped_rows)
        columns = {name: values.take(retained_indices) for name, values in self.columns.items()}
        return Block(columns, row_indices.take(retained_indices), dropped_rows)


def to_row_indices(rows: RowSelection) -> Array:
    return np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows


def _is_trivially_valid(values: Array, column: ColumnSpec) -> bool:
    """Return whether one range check proves that ``values`` satisfy the column's constraint.

    Every constraint accepts 0 and 1, and one that accepts 0.5 accepts the whole interval [0, 1].
    """
    if values.dtype.kind == "i":  # These are not cast here: arithmetic promotes them to float64.
        return vectors.compute_unsigned_max(values) <= 1
    accepts_unit_interval = (
        values.dtype == float and not column.nullable and _accepts_fractions(column.constraint)
    )
    return accepts_unit_interval and vectors.compute_unsigned_max(values) <= _FLOAT_ONE_BITS


@cache
def _accepts_fractions(constraint: ColumnConstraint) -> bool:
    return bool(constraint.is_valid(np.array([0.5])).all())


class BlockScanner:
    """Reads a source in blocks, and applies all of a plan that precedes its group-bys."""

    def __init__(self, source: EagerSource, plan: QueryPlan) -> None:
        self.row_count = len(source)
        self.encodings: dict[str, EncodedColumn] = {}
        self.sort_order: Array | None = None
        """The source index of each row in scan order, if the pre-aggregation required a sort."""
        self._source = source
        self._plan = plan
        self._numeric_readers: dict[str, _ColumnReader] = {}
        self._dense_code_limit: int | None = None
        self._group_offsets: Array | None = None
        """The offset of each group of the pre-aggregation in scan order, and then ``row_count``."""
        self._pre_aggregation_lookup_readers: list[_LookupReader] = []

        self._prepare_columns()
        self._has_null_or_invalid_keys = any(
            encoding.get_invalid_mask
            or (encoding.null_code is not None and not plan.columns[alias].nullable)
            for alias, encoding in self.encodings.items()
        )
        if plan.pre_aggregation:
            # An aggregate table can have as many groups as there are pre-aggregated rows.
            self._dense_code_limit = self.row_count + 2_048
            self._group_offsets = self._group_rows(plan.pre_aggregation.keys)
            self._pre_aggregation_lookup_readers = [
                self._build_lookup_reader(lookup) for lookup in plan.pre_aggregation.lookups
            ]
        self._lookup_readers = [self._build_lookup_reader(lookup) for lookup in plan.lookups]

    def _prepare_columns(self) -> None:
        """Encode the plan's key columns, and create a reader for each numeric column."""
        source = self._source
        plan = self._plan
        key_aliases = {alias for lookup in plan.get_all_lookups() for alias in lookup.on}
        sorted_aliases = set()
        for group_by in plan.group_bys:
            group_aliases = [key for key in group_by.keys if isinstance(key, str)]
            key_aliases.update(group_aliases)
            # A filtered group-by sorts only the keys that remain.
            if not group_by.where:
                sorted_aliases.update(group_aliases)
        for alias, column in plan.columns.items():
            is_numeric = column.constraint.predicate is not None
            if is_numeric and alias in key_aliases:
                encoding = source.encode_column(column, is_sorted=True)
                self.encodings[alias] = encoding
                # A numeric key needs per-row validation only if one of its levels is invalid.
                if not column.constraint.is_valid(np.asarray(encoding.decode_all(), float)).all():
                    self._numeric_readers[alias] = partial(read_rows, source.read_numeric(column))
            elif is_numeric:
                self._numeric_readers[alias] = partial(read_rows, source.read_numeric(column))
            elif alias in sorted_aliases:
                self.encodings[alias] = source.encode_column(column, is_sorted=True)
            # Every integer is a valid key, so the others need no codes.
            elif (
                alias in key_aliases
                or plan.pre_aggregation
                or not vectors.is_integer(source.read_vector(column))
            ):
                self.encodings[alias] = source.encode_column(column)

    def combine_encodings(self, encodings: Sequence[EncodedColumn]) -> CompositeEncoding:
        return self._source.encode_composite_key(encodings, self._dense_code_limit)

    def encode_key(self, key: str | BinKey) -> EncodedColumn:
        """Return the encoding of a group-by key. The codes of a ``BinKey`` are its bin indices."""
        if isinstance(key, str):
            return self.encodings[key]
        read_values = self._numeric_readers[key.alias]
        predicate = self._plan.columns[key.alias].constraint.predicate

        def read_bin_indices(rows: RowSelection) -> Array:
            values = read_values(rows).astype(float, copy=False)
            # Dropped rows need a bin too. A finite sum proves in one pass that no value is null.
            if predicate and not np.isfinite(np.add.reduce(values)):
                valid_mask = predicate(values)
                indices: Array = np.asarray(
                    key.compute_bin_index(np.where(valid_mask, values, 0.0))
                )
                indices = np.where(valid_mask, indices, key.null_bin_index)
            else:
                indices = np.asarray(key.compute_bin_index(values))
            return indices.astype(np.intp).clip(0, key.bin_count - 1)

        return EncodedColumn(read_bin_indices, key.bin_count, np.asarray)

    def _group_rows(self, aliases: Sequence[str]) -> Array:
        """Make the rows with equal keys ``aliases`` contiguous, sorting only if they are not.

        Returns the offset of each group in scan order, followed by the row count.
        """
        encodings = [self.encodings[alias] for alias in aliases]
        composite = encode_composite_key(encodings, self.row_count, 8 * self.row_count)
        used_code_mask = np.zeros(composite.cardinality, bool)

        def find_run_offsets(rows: slice) -> Array:
            # The preceding row shows whether this block starts a new run.
            start = max(rows.start - 1, 0)
            codes = composite.read_codes(slice(start, rows.stop))
            block_offsets = np.flatnonzero(codes[1:] != codes[:-1]) + 1
            if rows.start == 0:
                block_offsets = np.append(0, block_offsets)
            used_code_mask[codes.take(block_offsets)] = True
            return block_offsets + start

        offsets = np.concatenate(parallel.map_blocks(find_run_offsets, self.row_count))
        has_split_groups = np.count_nonzero(used_code_mask) < len(offsets)
        if has_split_groups:
            offsets = self._sort_runs(composite, offsets)
        return np.append(offsets, self.row_count)

    def _sort_runs(self, composite: CompositeEncoding, run_offsets: Array) -> Array:
        """Sort the runs of equal codes by code, and return each group's offset in that order."""
        # With the run's index in the low bits, sorting the codes in place is a stable argsort.
        index_bits = len(run_offsets).bit_length()
        packed_codes = composite.read_codes(run_offsets) << index_bits
        packed_codes |= np.arange(len(run_offsets))
        parallel.sort_in_place(packed_codes)
        run_order = packed_codes & ((1 << index_bits) - 1)

        sorted_lengths = vectors.compute_run_lengths(run_offsets, self.row_count).take(run_order)
        sorted_offsets = sorted_lengths.cumsum() - sorted_lengths
        self.sort_order = (run_offsets.take(run_order) - sorted_offsets).repeat(sorted_lengths)
        self.sort_order += np.arange(self.row_count)
        self._reorder_columns(self.sort_order)
        group_start_mask = np.append(True, vectors.get_change_mask(packed_codes >> index_bits))
        group_offsets: Array = sorted_offsets[group_start_mask]
        return group_offsets

    def _reorder_columns(self, sort_order: Array) -> None:
        """Wrap every column's reader, so that it reads the rows in ``sort_order``.

        Numeric columns may be chunked, which makes random access slow, so they are materialized
        first. The codes of strings are contiguous already.
        """

        def wrap_materialized(read: _ColumnReader) -> _ColumnReader:
            values = read(slice(0, self.row_count))
            return lambda rows: values.take(sort_order[rows])

        def wrap_lazy(read: _ColumnReader) -> _ColumnReader:
            return lambda rows: read(sort_order[rows])

        self._numeric_readers = {
            alias: wrap_materialized(read) for alias, read in self._numeric_readers.items()
        }
        for alias, encoding in self.encodings.items():
            wrap_reader = wrap_materialized if encoding.string_values is None else wrap_lazy
            self.encodings[alias] = encoding._replace(
                read_codes=wrap_reader(encoding.read_codes),
                get_invalid_mask=wrap_lazy(encoding.get_invalid_mask)
                if encoding.get_invalid_mask
                else None,
            )

    def _build_lookup_reader(self, lookup: LookupJoin) -> _LookupReader:
        """Return a function that reads the columns of ``lookup`` for a selection of source rows."""
        encodings = [self.encodings[alias] for alias in lookup.on]
        for key_index, encoding in enumerate(encodings):
            levels = encoding.decode_all()
            if not vectors.is_all_null(levels):
                dtype = vectors.get_narwhals_dtype(levels)
                validate_join_dtype(self._source, self._plan, lookup, key_index, dtype)

        # The join is computed once per code. Each block then gathers the results by its codes.
        composite = self.combine_encodings(encodings)
        indexer = build_join_indexer(lookup.keys, encodings, composite)
        code_columns = {name: values.take(indexer) for name, values in lookup.columns.items()}
        if lookup.is_inner:
            code_columns[_UNMATCHED_ALIAS] = indexer == lookup.keys[0].size

        def read_lookup_columns(rows: RowSelection) -> BlockColumns:
            codes = composite.read_codes(rows)
            # Unlike indexing, `take` would copy the codes if they are a read-only view.
            return {name: values[codes] for name, values in code_columns.items()}

        return read_lookup_columns

    def split_by_thread(self, min_rows: int = 0) -> list[slice]:
        """Return one range of rows per thread."""
        return self._align_to_groups(parallel.split_by_thread(self.row_count, min_rows))

    def _align_to_groups(self, row_ranges: list[slice]) -> list[slice]:
        """Shift the boundaries of ``row_ranges`` so that none splits a pre-aggregation group."""
        offsets = self._group_offsets
        if offsets is None or len(row_ranges) == 1:
            return row_ranges
        boundaries = [row_ranges[0].start, *(rows.stop for rows in row_ranges)]
        aligned_boundaries = np.unique(offsets[offsets.searchsorted(boundaries)]).tolist()
        return list(map(slice, aligned_boundaries[:-1], aligned_boundaries[1:]))

    def iter_blocks(self, row_range: slice, min_block_rows: int = 0) -> Iterator[Block]:
        """Yield the blocks of ``row_range``, validated, pre-aggregated, joined and projected."""
        plan = self._plan
        block_rows = None
        if not plan.pre_aggregation:
            block_rows = parallel.compute_block_rows(self.row_count, len(plan.columns))
            block_rows = max(block_rows, min_block_rows)
        for rows in self._align_to_groups(parallel.split_into_blocks(row_range, block_rows)):
            block = self._read_block(rows)
            if plan.pre_aggregation:
                block = self._aggregate_block(block, rows)
            for read_lookup_columns in self._lookup_readers:
                block.columns.update(read_lookup_columns(block.rows))
                if _UNMATCHED_ALIAS in block.columns:
                    block = block.drop_rows(block.columns.pop(_UNMATCHED_ALIAS))
            for projection in plan.projections:
                block.columns.update(projection(block.columns))
            yield block

    def _read_block(self, rows: slice) -> Block:
        """Read and validate the numeric columns, or return only masks if validation is disabled."""
        plan = self._plan
        columns = {}
        is_all_valid = not self._has_null_or_invalid_keys
        for alias, read_values in self._numeric_readers.items():
            column = plan.columns[alias]
            values = read_values(rows)
            if not _is_trivially_valid(values, column):
                values = values.astype(float, copy=False)
                valid_count = np.count_nonzero(column.constraint.is_valid(values))
                if column.nullable and valid_count < len(values):
                    valid_count += np.count_nonzero(np.isnan(values))
                is_all_valid = is_all_valid and valid_count == len(values)
            columns[alias] = values
        if is_all_valid and plan.validate_rows:
            return Block(columns, rows)

        masks_by_alias = {
            alias: self._compute_column_masks(alias, columns, rows) for alias in plan.columns
        }
        if not plan.validate_rows:
            return Block(flatten_column_masks(masks_by_alias), rows)

        row_masks = compute_row_masks(masks_by_alias, plan.columns)
        valid_mask, empty_mask, invalid_mask = map(np.asarray, row_masks)
        dropped_mask = ~(valid_mask | empty_mask)
        rejected_mask = invalid_mask if plan.drop_missing else dropped_mask
        if rejected_mask.any():
            raise InvalidRowsError
        valid_indices = np.flatnonzero(valid_mask)
        columns = {alias: values.take(valid_indices) for alias, values in columns.items()}
        return Block(columns, valid_indices + rows.start, np.flatnonzero(dropped_mask) + rows.start)

    def _compute_column_masks(self, alias: str, columns: BlockColumns, rows: slice) -> ColumnMasks:
        """Return the masks of a column, from its values if ``columns`` has them, or its codes."""
        predicate = self._plan.columns[alias].constraint.predicate
        if predicate and alias in columns:
            null_mask = np.isnan(columns[alias])
            return ColumnMasks(null_mask, ~(null_mask | predicate(columns[alias])))

        encoding = self.encodings.get(alias)
        all_false = create_zero_codes(rows).astype(bool)
        if encoding is None or encoding.null_code is None:
            return ColumnMasks(all_false, all_false)
        # Invalid values are encoded with the null code too.
        invalid_mask = encoding.get_invalid_mask(rows) if encoding.get_invalid_mask else all_false
        null_mask = (encoding.read_codes(rows) == encoding.null_code) & ~invalid_mask
        return ColumnMasks(null_mask, invalid_mask)

    def _aggregate_block(self, block: Block, rows: slice) -> Block:
        """Apply the pre-aggregation to ``block``, which contains the valid rows of ``rows``."""
        assert self._plan.pre_aggregation is not None
        assert self._group_offsets is not None
        start_group, stop_group = self._group_offsets.searchsorted([rows.start, rows.stop])
        offsets = self._group_offsets[start_group : stop_group + 1]
        group_sizes = offsets[1:] - offsets[:-1]
        group_count = len(group_sizes)

        for read_lookup_columns in self._pre_aggregation_lookup_readers:
            block.columns.update(read_lookup_columns(block.rows))
        aggregations = self._plan.pre_aggregation.aggregations(block.columns)
        accumulator = GroupAccumulator(group_count)
        if not isinstance(block.rows, slice):  # Validation may have removed rows.
            accumulator.add_rows(
                np.arange(group_count).repeat(group_sizes).take(block.rows - rows.start),
                aggregations,
            )
        elif group_sizes.min() == group_sizes.max():
            accumulator.add_equal_length_runs(int(group_sizes[0]), aggregations)
        else:
            accumulator.add_rows(np.arange(group_count).repeat(group_sizes), aggregations)

        group_indices, arrays = accumulator.get_nonempty_groups()
        columns: BlockColumns = {}
        for name, results in arrays.items():
            if results.ndim == 1:
                columns[name] = results
            else:
                columns |= {(name, index): values for index, values in enumerate(results)}
        return Block(columns, offsets.take(group_indices))
