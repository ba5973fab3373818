"""Factorization of a vector into codes and unique values, and sorting and lookup of the latter."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fig_frames._columnar import vectors
from fig_frames._columnar.hashing import (
    HashKernel,
    InlineStringKernel,
    LongStringKernel,
    select_hash_kernel,
)
from fig_frames._columnar.vectors import (
    ArrowArray,
    Vector,
    cast_if_needed,
    compute_run_lengths,
    get_null_mask,
    is_binary,
    is_integer,
    is_string,
    take_strings,
    to_arrow,
)
from fig_frames._utils.parallel import map_blocks
from fig_frames._utils.typing import Array

MIN_ROWS_FOR_HASH_TABLE = 1 << 17
MIN_ROWS_FOR_PATTERNS = 1 << 14
_PROBE_ROWS = 512
_MAX_HASH_ROUNDS = 4
_MIN_MEAN_RUN_LENGTH = 3
_SAMPLE_SLICE_COUNT = 8
_BUCKETS_PER_VALUE = 16
_MAX_SPARSE_BUCKET_COUNT = 1 << 21
_MIN_STRINGS_FOR_PREFIX_SORT = 500


def factorize_values(vector: Vector) -> tuple[Array, ArrowArray]:
    """Return ``codes`` and ``levels`` such that ``levels.take(codes)`` equals ``vector``.

    Null is a level like any other. The levels are unique, unless ``vector`` is already
    dictionary-encoded.
    """
    row_count = len(vector)
    if is_string(vector) and row_count >= MIN_ROWS_FOR_PATTERNS:
        factorization = _try_factorize_string_patterns(vector)
        if factorization is not None:
            return factorization
    kernel = select_hash_kernel(vector) if row_count >= MIN_ROWS_FOR_HASH_TABLE else None
    # On long strings, the hash table is faster than Arrow only with multiple threads.
    is_arrow_faster = (
        isinstance(kernel, LongStringKernel) and row_count < 4 * MIN_ROWS_FOR_HASH_TABLE
    )
    if kernel is not None and not is_arrow_faster:
        reader = _BlockReader.from_vector(vector, kernel)
        return _factorize_runs(reader) if reader.has_runs() else _factorize_with_hash_table(reader)
    values = vector if is_string(vector) else to_arrow(vector)
    assert not isinstance(values, np.ndarray)
    if pa.types.is_dictionary(values.type):
        return _drop_unused_levels(*_unpack_dictionary_array(values))
    if pa.types.is_float16(values.type):
        codes, levels = _factorize_with_arrow(values.cast(pa.float32()))
        return codes, levels.cast(pa.float16())
    return _factorize_with_arrow(values)


def _factorize_with_arrow(vector: Vector) -> tuple[Array, ArrowArray]:
    return _unpack_dictionary_array(to_arrow(pc.dictionary_encode(vector)))


def _try_factorize_string_patterns(strings: Any) -> tuple[Array, ArrowArray] | None:
    """Factorize strings that are mostly null, periodic or in runs, with little hashing.

    Return None if ``strings`` has none of these patterns.
    """
    if 2 * strings.null_count > len(strings):
        (non_null_indices,) = (~get_null_mask(strings)).nonzero()
        non_null_codes, levels = factorize_values(take_strings(strings, non_null_indices))
        codes = np.full(len(strings), len(levels), np.int32)
        codes[non_null_indices] = non_null_codes
        return codes, pa.concat_arrays([levels, pa.nulls(1, levels.type)])

    head_codes, head_levels = _factorize_with_arrow(strings[:_PROBE_ROWS])
    periodic_codes = _try_extend_periodic_codes(strings, head_codes)
    if periodic_codes is not None:
        return periodic_codes, head_levels

    run_count = np.count_nonzero(head_codes[1:] != head_codes[:-1]) + 1
    is_grouped = run_count == len(head_levels) < len(head_codes) / _MIN_MEAN_RUN_LENGTH
    # `factorize_values` tests a longer vector for runs itself, whatever its dtype.
    if is_grouped and len(strings) < MIN_ROWS_FOR_HASH_TABLE:
        kernel = select_hash_kernel(strings)
        if isinstance(kernel, InlineStringKernel):
            return _factorize_runs(_BlockReader.from_vector(strings, kernel))
    return None


def _try_extend_periodic_codes(strings: Any, head_codes: Array) -> Array | None:
    """Repeat ``head_codes``, the codes of the first rows, if ``strings`` is periodic.

    Items and labels often repeat in a fixed order. Return None if ``strings`` does not.
    """
    # Codes are assigned in order of appearance, so the first decrease ends the first period.
    (decrease_indices,) = (head_codes[1:] < head_codes[:-1]).nonzero()
    period = int(decrease_indices[0]) + 1 if len(decrease_indices) else 1
    if np.count_nonzero(head_codes[period:] != head_codes[:-period]):
        return None
    if not strings[-1].equals(strings[(len(strings) - 1) % period]):
        return None
    earlier = strings[:-period]
    later = strings[period:]
    if not all(map_blocks(lambda rows: earlier[rows].equals(later[rows]), len(later))):
        return None
    complete_periods = head_codes[: len(head_codes) // period * period]
    return np.tile(complete_periods, len(strings) // len(complete_periods) + 1)[: len(strings)]


def _unpack_dictionary_array(dictionary_array: Any) -> tuple[Array, ArrowArray]:
    """Return the codes and the levels, with an additional last level for null rows.

    Arrow's own ``null_encoding="encode"`` converts null to "" in a string view array.
    """
    codes = dictionary_array.indices
    levels = dictionary_array.dictionary
    if is_string(levels):
        levels = cast_if_needed(levels, pa.large_string())
    elif is_binary(levels):
        levels = cast_if_needed(levels, pa.large_binary())
    if codes.null_count:
        codes = codes.cast(pa.int32()).fill_null(len(levels))
        levels = pa.concat_arrays([levels, pa.nulls(1, levels.type)])
    return codes.to_numpy(), levels


def _drop_unused_levels(codes: Array, levels: ArrowArray) -> tuple[Array, ArrowArray]:
    """Drop the levels that no row uses, unless there are too few levels for it to matter.

    Polars shares one list of categories among all columns, so most levels may be unused.
    """
    if len(levels) * 64 < len(codes):
        return codes, levels
    used_mask = np.zeros(len(levels), bool)
    codes = codes.astype(np.intp)
    used_mask[codes] = True
    if used_mask.all():
        return codes, levels
    return (np.cumsum(used_mask, dtype=np.int32) - 1).take(codes), levels.filter(used_mask)


class _BlockReader(NamedTuple):
    """Reads slices of a vector in the block representation of ``kernel``."""

    kernel: HashKernel[Any]
    row_count: int
    read_block: Callable[[slice], Any]

    @classmethod
    def from_vector(cls, vector: Vector, kernel: HashKernel[Any]) -> "_BlockReader":
        return cls(kernel, len(vector), lambda rows: kernel.from_vector(vector[rows]))

    @classmethod
    def from_blocks(cls, blocks: Sequence[Any], kernel: HashKernel[Any]) -> "_BlockReader":
        values = kernel.concat(blocks)
        return cls(kernel, len(values), values.__getitem__)

    def has_runs(self) -> bool:
        """Return whether the middle rows have a mean run length above the minimum."""
        start = self.row_count // 2
        block = self.read_block(slice(start, start + _PROBE_ROWS))
        change_count = len(self.kernel.find_mismatches(block[1:], block[:-1]))
        return change_count * _MIN_MEAN_RUN_LENGTH < len(block)

    def read_sample(self, sample_size: int) -> Any:
        """Read about ``sample_size`` rows in evenly spaced slices, or all rows if they are few."""
        if 2 * sample_size >= self.row_count:
            return self.read_block(slice(0, self.row_count))
        stride = -(-self.row_count // _SAMPLE_SLICE_COUNT)  # Ceiling division.
        slice_length = sample_size // _SAMPLE_SLICE_COUNT
        starts = range(0, self.row_count, stride)
        blocks = [self.read_block(slice(start, start + slice_length)) for start in starts]
        return self.kernel.concat(blocks)


def _factorize_runs(reader: _BlockReader) -> tuple[Array, ArrowArray]:
    """Factorize only the first value of each run, and repeat its code.

    Comparing adjacent rows costs a fraction of factorizing them.
    """
    kernel = reader.kernel

    def find_runs(rows: slice) -> tuple[Any, Array]:
        """Return the value and the offset of each run that starts in ``rows``."""
        # Include the preceding row, because a run can continue from the previous block.
        start = max(rows.start - 1, 0)
        block = reader.read_block(slice(start, rows.stop))
        offsets = kernel.find_mismatches(block[1:], block[:-1]) + 1
        if rows.start == 0:
            offsets = np.append(0, offsets)
        return kernel.take(block, offsets), offsets + start

    value_blocks, offset_blocks = zip(*map_blocks(find_runs, reader.row_count), strict=True)
    run_reader = _BlockReader.from_blocks(value_blocks, kernel)
    run_values = run_reader.read_block(slice(0, run_reader.row_count))
    sorted_hashes = np.sort(kernel.hash(run_values, 0))
    if np.count_nonzero(sorted_hashes[1:] == sorted_hashes[:-1]):
        run_codes, levels = _factorize_with_hash_table(run_reader)
    else:
        # Unique hashes imply unique values, so each run gets its own code.
        run_codes = np.arange(run_reader.row_count, dtype=np.int32)
        levels = kernel.to_arrow(run_values)
    run_lengths = compute_run_lengths(np.concatenate(offset_blocks), reader.row_count)
    return run_codes.repeat(run_lengths), levels


def _estimate_cardinality(reader: _BlockReader, sample_size: int) -> int:
    """Return Chao's estimate, from the numbers of values that occur once and twice in a sample."""
    hashes = reader.kernel.hash(reader.read_sample(sample_size), 0)
    count_by_frequency = np.bincount(np.unique(hashes, return_counts=True)[1], minlength=3)
    unseen_count = count_by_frequency[1] ** 2 // (2 * count_by_frequency[2] + 1)
    return min(int(count_by_frequency.sum() + unseen_count), reader.row_count)


def _factorize_with_hash_table(reader: _BlockReader, seed: int = 0) -> tuple[Array, ArrowArray]:
    """Factorize with a vectorized hash table, which is several times faster than Arrow's.

    The table is built from a sample. It stores one value per bucket, and the high bits of the hash
    select the bucket. Every row is then compared with the value in its bucket. The few rows that
    differ are factorized in another round with the next ``seed``, so a hash collision never
    merges two values.
    """
    kernel = reader.kernel
    row_count = reader.row_count
    if row_count < MIN_ROWS_FOR_HASH_TABLE // 4 or seed == _MAX_HASH_ROUNDS:
        return _factorize_with_arrow(kernel.to_arrow(reader.read_block(slice(0, row_count))))

    min_sample_size = max(MIN_ROWS_FOR_HASH_TABLE // 32, row_count // 128, _SAMPLE_SLICE_COUNT)
    cardinality = _estimate_cardinality(reader, min_sample_size)
    sparse_bucket_count = min(cardinality * _BUCKETS_PER_VALUE, _MAX_SPARSE_BUCKET_COUNT)
    bucket_bit_count = max(sparse_bucket_count, 3 * cardinality).bit_length()

    def compute_buckets(block: Any) -> Array:
        return (kernel.hash(block, seed) >> np.uint64(64 - bucket_bit_count)).view(np.int64)

    # Each bucket first stores the index of one sampled row, and then the code of that row's value.
    sample = reader.read_sample(max(5 * cardinality, min_sample_size))
    sample_buckets = compute_buckets(sample)
    hash_table = np.zeros(1 << bucket_bit_count, np.int32)
    sample_indices = np.arange(len(sample_buckets), dtype=np.int32)
    hash_table[sample_buckets] = sample_indices
    stored_indices = np.flatnonzero(hash_table.take(sample_buckets) == sample_indices)
    stored_count = len(stored_indices)
    hash_table[sample_buckets.take(stored_indices)] = sample_indices[:stored_count]
    stored_values = kernel.concat([kernel.take(sample, stored_indices)])
    codes = np.empty(row_count, np.int32)

    def encode_block(rows: slice) -> tuple[Array, Any]:
        """Write ``codes[rows]``, and return the indices and the values of the table misses."""
        block = reader.read_block(rows)
        block_codes = hash_table.take(compute_buckets(block), out=codes[rows], mode="wrap")
        miss_indices = kernel.find_mismatches(kernel.take(stored_values, block_codes), block)
        return miss_indices + rows.start, kernel.take(block, miss_indices)

    miss_index_blocks, miss_value_blocks = zip(*map_blocks(encode_block, row_count), strict=True)
    if not any(map(len, miss_index_blocks)):
        return codes, kernel.to_arrow(stored_values)
    miss_codes, miss_levels = _factorize_with_hash_table(
        _BlockReader.from_blocks(miss_value_blocks, kernel), seed + 1
    )
    codes[np.concatenate(miss_index_blocks)] = miss_codes + stored_count
    return codes, pa.concat_arrays([kernel.to_arrow(stored_values), miss_levels])


def argsort_unique_values(values: ArrowArray) -> Array:
    """Return the indices that sort the unique ``values`` in ascending order, with null last."""
    if is_integer(values):
        return np.argsort(np.asarray(values))
    if not is_string(values) or values.null_count or len(values) < _MIN_STRINGS_FOR_PREFIX_SORT:
        return np.asarray(pc.array_sort_indices(values), np.intp)
    # The integer keys determine most of the order. Only the ties need string comparisons.
    sort_keys = _compute_string_sort_keys(values)
    order = np.argsort(sort_keys)
    equals_next_mask = np.append(np.diff(sort_keys.take(order)) == 0, False)
    tie_indices = np.flatnonzero(equals_next_mask | np.roll(equals_next_mask, 1))
    if len(tie_indices):
        tied_rows = order[tie_indices]
        order[tie_indices] = tied_rows[np.asarray(pc.array_sort_indices(values.take(tied_rows)))]
    return order


def _compute_string_sort_keys(strings: ArrowArray) -> Array:
    """Return the 8 bytes after the common prefix of ``strings``, as a big-endian uint64 each."""
    binary_values = strings.cast(pa.large_binary())
    extremes = pc.min_max(binary_values)
    minimum = extremes["min"].as_py()
    maximum = extremes["max"].as_py()
    mismatch_offsets = (offset for offset, byte in enumerate(minimum) if byte != maximum[offset])
    prefix_length = next(mismatch_offsets, len(minimum))

    substrings = pc.binary_slice(binary_values, prefix_length, prefix_length + 8)
    _, offset_buffer, data_buffer = substrings.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, len(substrings) + 1)
    padded_data = bytes(data_buffer) + bytes(8)
    word_by_offset = np.ndarray(len(padded_data) - 7, ">u8", padded_data, strides=(1,))
    words = word_by_offset[offsets[:-1]].astype(np.uint64)
    # The word of a shorter substring ends with bytes of its successors, which must be cleared.
    excess_bit_counts = (8 * (8 - np.diff(offsets))).astype(np.uint64)
    sort_keys: Array = words >> excess_bit_counts << excess_bit_counts
    return sort_keys


def get_indexer(unique_values: Vector, query_values: Vector) -> Array:
    """Return the index in ``unique_values`` of each element of ``query_values``.

    An element without a match gets ``len(unique_values)``. Null matches null.
    """
    unique_count = len(unique_values)
    if unique_values is query_values:
        return np.arange(unique_count)
    if (
        isinstance(unique_values, np.ndarray)
        and isinstance(query_values, np.ndarray)
        and unique_count > 0
        and _can_use_binary_search(unique_values, query_values)
    ):
        if np.array_equal(unique_values, query_values):
            return np.arange(unique_count)
        indices: Array = unique_values.searchsorted(query_values)
        indices[unique_values.take(indices, mode="clip") != query_values] = unique_count
        return indices
    unique_array, query_array = vectors.cast_to_common_type([unique_values, query_values])
    if unique_array.equals(query_array):
        return np.arange(unique_count)
    matches = pc.index_in(query_array, unique_array, skip_nulls=False)
    return np.asarray(matches.fill_null(unique_count) if matches.null_count else matches, np.intp)


def _can_use_binary_search(unique_values: Array, query_values: Array) -> bool:
    are_int64 = unique_values.dtype == query_values.dtype == np.int64
    return are_int64 and bool((unique_values[1:] > unique_values[:-1]).all())
