"""Encoding of the combinations of several key columns as one integer code per row."""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from fig_frames._columnar import factorize, vectors
from fig_frames._columnar.factorize import get_indexer
from fig_frames._columnar.key_column import KeyColumn
from fig_frames._columnar.key_encoding import (
    EncodedColumn,
    compute_dense_limit,
    create_zero_codes,
    encode_column,
    encode_key_column,
    encode_with_dictionary,
)
from fig_frames._columnar.vectors import RowSelection
from fig_frames._contracts.constraints import GROUP, ID, ColumnSpec
from fig_frames._utils import parallel
from fig_frames._utils.parallel import map_blocks
from fig_frames._utils.typing import Array

_SAMPLE_ROWS = 4_096


class CompositeEncoding(NamedTuple):
    """One code per combination of several columns' codes, in their lexicographic order."""

    read_codes: Callable[[RowSelection], Array]
    """Returns the composite codes of the selected rows, each in ``range(cardinality)``."""
    cardinality: int
    split: Callable[[Array], list[Array]]
    """Converts composite codes to one array of codes per column."""
    join: Callable[[Sequence[Array]], Array]
    """The inverse of ``split``. A combination that has no code, or that contains -1, gets -1."""


def read_all_codes(read_codes: Callable[[RowSelection], Array], row_count: int) -> Array:
    """Return the code of every row. Reading in blocks keeps the intermediate arrays small."""
    codes = np.empty(row_count, np.intp)
    map_blocks(lambda rows: np.copyto(codes[rows], read_codes(rows)), row_count)
    return codes


def encode_composite_key(
    columns: Sequence[EncodedColumn], row_count: int, dense_limit: int | None = None
) -> CompositeEncoding:
    """Encode the combinations of the codes of ``columns``.

    If there are at most ``dense_limit`` possible combinations, all of them get a code. Otherwise
    some that do not occur may have one.
    """
    if not columns:
        return CompositeEncoding(create_zero_codes, 1, lambda codes: [], itemgetter(0))
    first = columns[0]
    encoding = CompositeEncoding(
        first.read_codes, first.cardinality, lambda codes: [codes], itemgetter(0)
    )
    for column in columns[1:]:
        dense_limit = dense_limit or compute_dense_limit(row_count)
        encoding = _append_column(encoding, column, row_count, dense_limit)
    return encoding


def _append_column(
    prefix: CompositeEncoding, column: EncodedColumn, row_count: int, dense_limit: int
) -> CompositeEncoding:
    """Extend the encoding ``prefix`` with ``column`` as its least significant component."""
    radix = column.cardinality

    def read_codes(rows: RowSelection) -> Array:
        codes: Array = prefix.read_codes(rows) * radix
        codes += column.read_codes(rows)
        return codes

    def split_codes(codes: Array) -> list[Array]:
        prefix_codes = codes // radix
        return [*prefix.split(prefix_codes), codes - prefix_codes * radix]

    def join_codes(codes_by_column: Sequence[Array]) -> Array:
        prefix_codes = prefix.join(codes_by_column[:-1])
        column_codes = codes_by_column[-1]
        return np.where((prefix_codes | column_codes) < 0, -1, prefix_codes * radix + column_codes)

    cardinality = prefix.cardinality * radix
    dense_encoding = CompositeEncoding(read_codes, cardinality, split_codes, join_codes)
    if cardinality <= max(dense_limit, row_count // 2):
        return dense_encoding
    dependent_encoding = _try_append_dependent_column(prefix, column, row_count)
    if dependent_encoding is not None:
        return dependent_encoding
    if cardinality <= 8 * row_count:
        # At this size, a mask of the used codes is faster than hashing.
        return remove_unused_codes(dense_encoding, row_count)

    read_ranks, used_codes = _rank_codes(read_all_codes(read_codes, row_count), cardinality)

    def split_ranks(ranks: Array) -> list[Array]:
        return split_codes(used_codes.take(ranks))

    def join_to_ranks(codes_by_column: Sequence[Array]) -> Array:
        ranks = get_indexer(used_codes, join_codes(codes_by_column))
        return np.where(ranks < len(used_codes), ranks, -1)

    return CompositeEncoding(read_ranks, len(used_codes), split_ranks, join_to_ranks)


def _try_append_dependent_column(
    prefix: CompositeEncoding, column: EncodedColumn, row_count: int
) -> CompositeEncoding | None:
    """Return an encoding with the codes of ``prefix`` if they determine ``column``, or else None.

    For example, a document determines its cluster and its covariates.
    """
    if row_count <= _SAMPLE_ROWS:
        return None
    code_by_prefix = np.zeros(prefix.cardinality, np.intp)

    def store_codes(rows: RowSelection) -> None:
        code_by_prefix[prefix.read_codes(rows)] = column.read_codes(rows)

    def has_stored_codes(rows: RowSelection) -> bool:
        return np.array_equal(code_by_prefix.take(prefix.read_codes(rows)), column.read_codes(rows))

    # Adjacent rows reject a column that varies within runs of ``prefix``, and distant rows one
    # that the frame is sorted by.
    head_rows = np.arange(_SAMPLE_ROWS)
    sample_rows = np.append(head_rows, head_rows * (row_count // _SAMPLE_ROWS))
    store_codes(sample_rows)
    if not has_stored_codes(sample_rows):
        return None
    map_blocks(store_codes, row_count)
    if not all(map_blocks(has_stored_codes, row_count)):
        return None

    def split_codes(codes: Array) -> list[Array]:
        return [*prefix.split(codes), code_by_prefix.take(codes)]

    def join_codes(codes_by_column: Sequence[Array]) -> Array:
        codes = prefix.join(codes_by_column[:-1])
        return np.where(code_by_prefix.take(codes) == codes_by_column[-1], codes, -1)

    return CompositeEncoding(prefix.read_codes, prefix.cardinality, split_codes, join_codes)


def _is_hashing_faster(codes: Array) -> bool:
    """Return whether ``codes`` is long enough for the hash table, and has many duplicates."""
    if len(codes) < factorize.MIN_ROWS_FOR_HASH_TABLE:
        return False
    sample = codes[:: len(codes) // _SAMPLE_ROWS + 1]
    return len(np.unique(sample)) < 0.98 * len(sample)


def _rank_codes(codes: Array, cardinality: int) -> tuple[Callable[[RowSelection], Array], Array]:
    """Return a function that reads the dense ranks of ``codes``, and the sorted unique codes.

    Every code is less than ``cardinality``. ``codes`` may be overwritten.
    """
    index_bit_count = len(codes).bit_length()
    would_overflow = cardinality >> (63 - index_bit_count) != 0
    if would_overflow or _is_hashing_faster(codes):
        encoded = encode_with_dictionary(codes, ColumnSpec(None, ID)).sort_codes()
        return encoded.read_codes, np.asarray(encoded.decode_all())

    # If most codes are unique, one sort with the row index packed into the low bits is 3 times as
    # fast as hashing. `ranks` contains the row indices until it is overwritten.
    ranks = np.arange(len(codes))
    codes <<= index_bit_count
    codes |= ranks
    parallel.sort_in_place(codes)
    row_indices = codes & ((1 << index_bit_count) - 1)
    codes >>= index_bit_count
    run_start_mask = np.append(True, vectors.get_change_mask(codes))[: len(codes)]
    ranks[row_indices] = run_start_mask.cumsum() - 1
    return ranks.__getitem__, codes[run_start_mask]


def remove_unused_codes(encoding: CompositeEncoding, row_count: int) -> CompositeEncoding:
    """Return an encoding with codes only for the combinations that occur. This scans all rows."""
    used_mask = np.zeros(encoding.cardinality, bool)

    def mark_used_codes(rows: slice) -> None:
        used_mask[encoding.read_codes(rows)] = True

    map_blocks(mark_used_codes, row_count)
    if used_mask.all():
        return encoding
    used_codes = np.flatnonzero(used_mask)
    # The map stores each new code plus 1, because zero pages that are never written cost nothing.
    # Its additional last element maps -1 to -1.
    code_map = np.zeros(encoding.cardinality + 1, np.uint32 if row_count < 1 << 32 else np.intp)
    code_map[used_codes] = np.arange(1, len(used_codes) + 1)

    def map_codes(codes: Array) -> Array:
        new_codes: Array = np.subtract(code_map[codes], 1, dtype=np.intp)
        return new_codes

    return CompositeEncoding(
        read_codes=lambda rows: map_codes(encoding.read_codes(rows)),
        cardinality=len(used_codes),
        split=lambda codes: encoding.split(used_codes.take(codes)),
        join=lambda codes_by_column: map_codes(encoding.join(codes_by_column)),
    )


def compute_dense_ranks(keys: Sequence[KeyColumn]) -> Array:
    """Return the zero-based dense rank of each row in the order of ``keys``, with null last."""
    row_count = keys[0].size
    if not row_count:
        return np.zeros(0, np.intp)
    # An aggregate table has far fewer rows than its input frame, so the limit can be higher.
    dense_limit = 4 * row_count + 2_048

    def encode_sorted(key: KeyColumn) -> EncodedColumn:
        # The levels of an executor's keys are sorted already.
        if key.codes is not None and vectors.is_strictly_increasing(vectors.to_arrow(key.levels)):
            return encode_key_column(key)
        encoded = encode_column(key.levels, ColumnSpec(None, GROUP), dense_limit).sort_codes()
        if key.codes is None:
            return encoded
        row_codes = encoded.read_codes(slice(0, len(key.levels))).take(key.codes)
        return encoded._replace(read_codes=row_codes.__getitem__)

    columns = [encode_sorted(key.drop_unused_levels()) for key in keys]
    encoding = encode_composite_key(columns, row_count, dense_limit)
    return remove_unused_codes(encoding, row_count).read_codes(slice(0, row_count))
