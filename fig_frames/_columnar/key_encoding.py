"""Encoding of one key column as small integer codes."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fig_frames._columnar import vectors
from fig_frames._columnar.conversion import coerce_vector
from fig_frames._columnar.factorize import argsort_unique_values, factorize_values
from fig_frames._columnar.key_column import KeyColumn
from fig_frames._columnar.vectors import (
    ArrowArray,
    RowSelection,
    Vector,
    compute_unsigned_max,
    read_rows,
)
from fig_frames._contracts.constraints import GROUP, WHITESPACE, ColumnSpec
from fig_frames._utils.parallel import map_blocks
from fig_frames._utils.typing import Array

_INT64_LIMIT = 1 << 63
_HEAD_ROWS = slice(0, 64)


class EncodedColumn(NamedTuple):
    """One column as integer codes. All null and invalid values share ``null_code``."""

    read_codes: Callable[[RowSelection], Array]
    """Returns the codes of the selected rows, each in ``range(cardinality)``."""
    cardinality: int
    decode: Callable[[Array], Vector]
    """Returns the value of each code."""
    null_code: int | None = None
    get_invalid_mask: Callable[[RowSelection], Array] | None = None
    """Returns a mask of the selected rows that violate the constraint. None if no row does."""
    build_sorted: "Callable[[], EncodedColumn] | None" = None
    """Returns an encoding whose codes sort in the order of the values. None if these codes do."""
    string_values: ArrowArray | None = None
    """The value of every code, if the values are strings."""

    def decode_all(self) -> Vector:
        """Return the value of every code, with shape (cardinality,)."""
        if self.string_values is not None:
            return self.string_values
        return self.decode(np.arange(self.cardinality))

    def sort_codes(self) -> "EncodedColumn":
        """Return an encoding whose codes sort in the order of the values."""
        return self if self.build_sorted is None else self.build_sorted()


def create_zero_codes(rows: RowSelection) -> Array:
    """Return the code 0 for each of ``rows``, as a read-only array with stride 0."""
    row_count = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
    return np.ndarray(row_count, np.intp, bytes(8), strides=(0,))


def compute_dense_limit(row_count: int) -> int:
    """Return the maximum length of an array indexed by value, so that memory is O(row_count)."""
    return max(row_count // 3, min(3 * row_count, 1 << 20), 1 << 11)


def encode_column(
    vector: Vector, column: ColumnSpec, dense_limit: int | None = None
) -> EncodedColumn:
    """Encode ``vector`` as integer codes.

    Integers whose range has at most ``dense_limit`` values are encoded without factorization. The
    default ``dense_limit`` grows with the row count.
    """
    if not len(vector) or vectors.is_all_null(vector):
        return EncodedColumn(
            create_zero_codes, 1, lambda codes: pa.nulls(len(codes), pa.int64()), null_code=0
        )
    dense_limit = dense_limit or compute_dense_limit(len(vector))
    if vectors.is_temporal(vector):
        return _encode_temporal(vector, column, dense_limit)
    dense_encoding = None
    if vectors.is_integer(vector):
        dense_encoding = _try_encode_integer_range(vector, dense_limit)
    elif column.constraint.is_id and vectors.is_float64(vector):
        dense_encoding = _try_encode_integral_floats(vector, dense_limit)
    return dense_encoding or encode_with_dictionary(vector, column)


def encode_key_column(key: KeyColumn) -> EncodedColumn:
    """Encode ``key`` for equality matching. The codes need not sort in the order of the values."""
    if key.codes is None:
        return encode_column(key.values, ColumnSpec(key.name, GROUP))
    return EncodedColumn(
        key.codes.__getitem__,
        len(key.levels),
        key.levels.take,
        string_values=vectors.to_arrow(key.levels),
    )


def _encode_temporal(values: Any, column: ColumnSpec, dense_limit: int) -> EncodedColumn:
    """Encode non-null dates or times by their integer ticks, which is several times faster."""
    tick_dtype = pa.int32() if values.type.bit_width == 32 else pa.int64()

    def restore_dtype(encoding: EncodedColumn) -> EncodedColumn:
        def decode_ticks(codes: Array) -> Vector:
            return vectors.to_arrow(encoding.decode(codes)).cast(tick_dtype).cast(values.type)

        if encoding.build_sorted is None:
            return encoding._replace(decode=decode_ticks)
        build_sorted = cache(lambda: restore_dtype(encoding.sort_codes()))
        return encoding._replace(decode=decode_ticks, build_sorted=build_sorted)

    return restore_dtype(encode_column(values.cast(tick_dtype), column, dense_limit))


def _try_encode_integer_range(integers: Vector, dense_limit: int) -> EncodedColumn | None:
    """Encode integers as offsets from a lower bound, or return None if their range is too wide."""

    def reduce_blocks(reduction: Callable[[Array], int]) -> list[int]:
        return map_blocks(lambda rows: int(reduction(read_rows(integers, rows))), len(integers))

    head = read_rows(integers, _HEAD_ROWS)
    if (
        compute_unsigned_max(head) >= dense_limit
        and int(head.max()) - int(head.min()) >= dense_limit
    ):
        return None
    lower_bound = 0
    upper_bound = max(reduce_blocks(compute_unsigned_max))
    sign_bit = upper_bound >> (8 * head.itemsize - 1)
    # Years and dates start far above 0, and their unused codes would multiply in a composite key.
    if sign_bit or upper_bound >= dense_limit or upper_bound < 2 * int(head.min()):
        lower_bound = min(reduce_blocks(np.min))
    if sign_bit:
        upper_bound = max(reduce_blocks(np.max))
    if upper_bound - lower_bound >= dense_limit or upper_bound >= _INT64_LIMIT:
        return None

    def read_codes(rows: RowSelection) -> Array:
        values = read_rows(integers, rows).astype(np.int64, copy=False)
        return values - lower_bound if lower_bound else values

    cardinality = upper_bound - lower_bound + 1
    return EncodedColumn(read_codes, cardinality, lambda codes: codes + lower_bound)


def _try_encode_integral_floats(floats: Vector, dense_limit: int) -> EncodedColumn | None:
    """Use floats as their own codes, or return None unless all are in ``range(dense_limit)``.

    pandas converts integer IDs to floats when a column has a null.
    """

    def compute_max_code(rows: slice) -> int:
        block = read_rows(floats, rows)
        with np.errstate(invalid="ignore"):
            integers = block.astype(np.int64)
        return compute_unsigned_max(integers) if (integers == block).all() else dense_limit

    def read_codes(rows: RowSelection) -> Array:
        return read_rows(floats, rows).astype(np.int64)

    if compute_max_code(_HEAD_ROWS) >= dense_limit:
        return None
    max_code = max(map_blocks(compute_max_code, len(floats)))
    if max_code >= dense_limit:
        return None
    return EncodedColumn(read_codes, max_code + 1, np.asarray)


def encode_with_dictionary(vector: Vector, column: ColumnSpec) -> EncodedColumn:
    """Factorize ``vector``, and merge the levels that are equal after normalization."""
    raw_codes, raw_levels = factorize_values(vector)
    levels, invalid_level_mask = _normalize_levels(raw_levels, column)
    merged_codes = None
    if levels is not raw_levels or str(getattr(vector, "type", "")).startswith("dictionary"):
        # Both normalized levels and an input dictionary can contain duplicates.
        merged_codes, levels = factorize_values(levels)

    get_invalid_mask = None
    if invalid_level_mask is not None and invalid_level_mask.any():

        def get_invalid_mask(rows: RowSelection) -> Array:
            return invalid_level_mask.take(raw_codes[rows])

    def build_encoding(code_map: Array | None, levels: ArrowArray) -> EncodedColumn:
        """Build the encoding in which ``code_map`` maps each raw code to an index in ``levels``."""

        def read_codes(rows: RowSelection) -> Array:
            codes = raw_codes[rows]
            return codes.astype(np.intp) if code_map is None else code_map.take(codes)

        null_code = int(vectors.get_null_mask(levels).argmax()) if levels.null_count else None
        is_non_null_int64 = null_code is None and pa.types.is_int64(levels.type)
        decode = np.asarray(levels).take if is_non_null_int64 else levels.take
        string_values = levels if vectors.is_string(levels) else None
        return EncodedColumn(
            read_codes,
            len(levels),
            decode,
            null_code,
            get_invalid_mask,
            string_values=string_values,
        )

    @cache
    def build_sorted() -> EncodedColumn:
        order = argsort_unique_values(levels)
        ranks = np.empty(len(order), np.intp)
        ranks[order] = np.arange(len(order))
        code_map = ranks if merged_codes is None else ranks.take(merged_codes)
        return build_encoding(code_map, levels.take(order))

    code_map = None if merged_codes is None else merged_codes.astype(np.intp)
    return build_encoding(code_map, levels)._replace(build_sorted=build_sorted)


def _normalize_levels(levels: ArrowArray, column: ColumnSpec) -> tuple[ArrowArray, Array | None]:
    """Convert equal values to one representation, and blank strings and NaN to null.

    Return the levels, which are the same object if nothing changed, and a mask of the invalid
    levels, which is None if the dtype cannot have any.
    """
    dtype = levels.type
    if vectors.is_string(levels) and column.constraint != GROUP:
        trimmed = levels if vectors.is_visible_ascii(levels) else pc.utf8_trim(levels, WHITESPACE)
        offsets = np.frombuffer(
            trimmed.buffers()[1], np.int64, count=len(trimmed) + 1, offset=8 * trimmed.offset
        )
        non_blank_mask = offsets[1:] > offsets[:-1]
        if np.count_nonzero(non_blank_mask) == len(levels) - levels.null_count:
            return levels, None
        return pc.if_else(non_blank_mask, levels, None), None
    if not column.constraint.is_id:
        if pa.types.is_floating(dtype):
            # Adding 0 converts -0.0 to 0.0, and `to_arrow` converts NaN to null.
            levels = vectors.to_arrow(np.asarray(levels) + np.zeros(1, np.float32))
        return levels, None
    if pa.types.is_floating(dtype) or getattr(dtype, "scale", 0):
        return coerce_vector(levels, column)
    if pa.types.is_int64(dtype) or not (pa.types.is_integer(dtype) or pa.types.is_decimal(dtype)):
        return levels, None
    try:
        return levels.cast(pa.int64()), None
    except pa.ArrowInvalid:
        if dtype == pa.uint64():
            return levels, None
        return levels.cast(vectors.WIDE_INTEGER), None
