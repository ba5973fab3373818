"""Kernels that hash and compare blocks of integers or strings, for factorization."""

from collections.abc import Sequence
from typing import Any, Protocol, TypeVar

import numpy as np
import polars as pl
import pyarrow as pa

from fig_frames._columnar.vectors import (
    ArrowArray,
    Vector,
    get_chunks,
    get_null_mask,
    get_string_view_words,
    is_integer,
    is_string,
    to_arrow,
    to_polars,
)
from fig_frames._utils.parallel import map_blocks
from fig_frames._utils.typing import Array

BlockT = TypeVar("BlockT")

_MAX_INLINE_BYTES = 12
"""An Arrow string view stores a string of up to this length inline, in its two 64-bit words."""
_LENGTH_PROBE_ROWS = 1_000
_NULL_WORD = np.uint64(2**64 - 1)
_HASH_MULTIPLIERS = np.array(
    [pow(0x9E3779B97F4A7C15, exponent, 2**64) for exponent in range(1, 9)], np.uint64
)


class HashKernel(Protocol[BlockT]):
    """Operations on a block of values, in a representation that is fast to hash and compare."""

    def from_vector(self, vector: Vector) -> BlockT: ...

    def hash(self, block: BlockT, seed: int) -> Array:
        """Return a uint64 hash for each value. Only the high bits must be well distributed."""

    def take(self, block: BlockT, indices: Array) -> BlockT: ...

    def find_mismatches(self, left: BlockT, right: BlockT) -> Array:
        """Return the indices at which two blocks of equal length differ. Null equals null."""

    def concat(self, blocks: Sequence[BlockT]) -> BlockT: ...

    def to_arrow(self, block: BlockT) -> ArrowArray: ...


class IntegerKernel:
    """A kernel whose blocks are uint64 arrays of shape (row_count, word_count).

    Two rows are equal if and only if their values are. An integer occupies one word.
    """

    def __init__(self, dtype: type[np.integer[Any]] = np.int64) -> None:
        self._dtype = dtype

    def from_vector(self, vector: Vector) -> Array:
        return np.ascontiguousarray(vector, self._dtype).view(np.uint64)[:, None]

    def hash(self, block: Array, seed: int) -> Array:
        hashes: Array = block[:, 0] * _HASH_MULTIPLIERS[seed]
        if block.shape[1] > 1:
            hashes += block[:, 1]
            hashes *= _HASH_MULTIPLIERS[seed + 1]
        return hashes

    def take(self, block: Array, indices: Array) -> Array:
        return block.take(indices, axis=0, mode="wrap")

    def find_mismatches(self, left: Array, right: Array) -> Array:
        # Viewing the booleans of each row as one integer replaces `any(axis=1)`.
        word_count = left.shape[1]
        return np.flatnonzero((left != right).view(f"u{word_count}") != 0)

    def concat(self, blocks: Sequence[Array]) -> Array:
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)

    def to_arrow(self, block: Array) -> ArrowArray:
        return to_arrow(block[:, 0].view(self._dtype))


class InlineStringKernel(IntegerKernel):
    """A kernel for strings of at most 12 bytes. Each row is the two words of a string view."""

    def from_vector(self, vector: Any) -> Array:
        if not pa.types.is_string_view(vector.type):
            # Polars builds string views faster than Arrow.
            vector = pa.chunked_array(to_polars(vector))
        blocks = [self._read_words(chunk) for chunk in get_chunks(vector) if len(chunk)]
        return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)

    def _read_words(self, strings: Any) -> Array:
        words = get_string_view_words(strings)
        if not strings.null_count:
            return words
        # The words of a null are undefined, so overwrite them with a sentinel.
        words = words.copy()
        null_view = np.full(2, _NULL_WORD).view("V16")
        words.view("V16")[np.flatnonzero(get_null_mask(strings))] = null_view
        return words

    def to_arrow(self, block: Array) -> ArrowArray:
        valid_mask = block[:, 0] != _NULL_WORD
        words = block if valid_mask.all() else block * valid_mask[:, None]
        validity_bitmap = np.packbits(valid_mask, bitorder="little")
        buffers = [pa.py_buffer(validity_bitmap), pa.py_buffer(words)]
        strings = pa.Array.from_buffers(pa.string_view(), len(block), buffers)
        return to_arrow(strings.cast(pa.large_string()))


class LongStringKernel:
    """A kernel for strings of any length, whose blocks are Polars Series.

    It calls only Series methods that do not use Polars' thread pool, so it works after a fork.
    """

    def from_vector(self, vector: Vector) -> pl.Series:
        return to_polars(vector)

    def hash(self, block: pl.Series, seed: int) -> Array:
        return block.hash(seed).to_numpy()

    def take(self, block: pl.Series, indices: Array) -> pl.Series:
        return block.gather(pl.Series(indices.astype(np.uint32)))

    def find_mismatches(self, left: pl.Series, right: pl.Series) -> Array:
        return np.flatnonzero(left.ne_missing(right).to_numpy())

    def concat(self, blocks: Sequence[pl.Series]) -> pl.Series:
        return to_polars(pa.concat_arrays([self.to_arrow(block) for block in blocks]))

    def to_arrow(self, block: pl.Series) -> ArrowArray:
        return to_arrow(block.to_arrow())


def select_hash_kernel(vector: Vector) -> "HashKernel[Any] | None":
    """Return the kernel for a vector of strings or of non-null integers, and otherwise None."""
    if is_integer(vector):
        is_uint64 = np.asarray(vector[:1]).dtype == np.uint64
        return IntegerKernel(np.uint64 if is_uint64 else np.int64)
    if not is_string(vector):
        return None
    is_inlinable = all(_can_inline_strings(chunk) for chunk in get_chunks(vector) if len(chunk))
    return InlineStringKernel() if is_inlinable else LongStringKernel()


def _can_inline_strings(strings: Any) -> bool:
    """Return whether no element of ``strings`` is longer than ``_MAX_INLINE_BYTES``."""
    if pa.types.is_string_view(strings.type):
        data_buffers = strings.buffers()[2:]
        if not any(buffer.size for buffer in data_buffers):
            return True
        view_lengths = get_string_view_words(strings).view(np.uint32)[:, 0]

        def can_inline_block(rows: slice) -> bool:
            return bool(view_lengths[rows].max() <= _MAX_INLINE_BYTES)

    else:
        offset_dtype = np.dtype(np.int32 if pa.types.is_string(strings.type) else np.int64)
        offsets = np.frombuffer(
            strings.buffers()[1],
            offset_dtype,
            count=len(strings) + 1,
            offset=offset_dtype.itemsize * strings.offset,
        )

        def can_inline_block(rows: slice) -> bool:
            lengths = offsets[1:][rows] - offsets[:-1][rows]
            return bool(lengths.max() <= _MAX_INLINE_BYTES)

    if not can_inline_block(slice(0, _LENGTH_PROBE_ROWS)):
        return False
    return all(map_blocks(can_inline_block, len(strings)))
