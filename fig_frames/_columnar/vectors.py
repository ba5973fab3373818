"""Vectors: one-dimensional NumPy or Arrow arrays that share memory with the input column."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, Protocol, TypeAlias, cast

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from narwhals.stable.v2.dtypes import DType

from fig_frames._utils.typing import Array


class ArrowArray(Protocol):
    """An Arrow array or chunked array.

    PyArrow has no type stubs, so this protocol declares the members that the package uses.
    """

    type: Any
    null_count: int
    offset: int

    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Any]: ...
    def __getitem__(self, rows: slice, /) -> "ArrowArray": ...
    def buffers(self) -> list[Any]: ...
    def cast(self, target_type: Any, safe: bool = ...) -> "ArrowArray": ...
    def equals(self, other: Any) -> bool: ...
    def fill_null(self, value: object) -> "ArrowArray": ...
    def filter(self, mask: Any) -> "ArrowArray": ...
    def is_null(self) -> "ArrowArray": ...
    def take(self, indices: Any) -> "ArrowArray": ...
    def to_pandas(self, **options: Any) -> Any: ...
    def to_pylist(self) -> list[Any]: ...


Vector: TypeAlias = Array | ArrowArray
"""A numeric or boolean NumPy array, or an Arrow array of any dtype."""
RowSelection: TypeAlias = slice | Array
"""A slice of rows, or an array of ascending row indices."""

WIDE_INTEGER = pa.decimal256(39, 0)
"""The Arrow dtype that represents every signed or unsigned 128-bit integer."""
_STRING_TYPE_IDS = (pa.large_string().id, pa.string_view().id, pa.string().id)
_BINARY_TYPE_IDS = (pa.large_binary().id, pa.binary_view().id, pa.binary().id, pa.binary(1).id)
_UNSIGNED_DTYPE_BY_ITEMSIZE = {itemsize: np.dtype(f"u{itemsize}") for itemsize in (1, 2, 4, 8)}


def is_integer(vector: Vector) -> bool:
    """Return whether ``vector`` has an integer dtype and contains no nulls."""
    if isinstance(vector, np.ndarray):
        return vector.dtype.kind in "iu"
    return pa.types.is_integer(vector.type) and not vector.null_count


def is_float64(vector: Vector) -> bool:
    if isinstance(vector, np.ndarray):
        return bool(vector.dtype == np.float64)
    return bool(vector.type == pa.float64())


def is_temporal(vector: Vector) -> bool:
    """Return whether ``vector`` has dates, timestamps or durations, and contains no nulls."""
    if isinstance(vector, np.ndarray) or vector.null_count:
        return False
    dtype = vector.type
    return bool(
        pa.types.is_date32(dtype) or pa.types.is_timestamp(dtype) or pa.types.is_duration(dtype)
    )


def is_string(vector: Vector) -> bool:
    return not isinstance(vector, np.ndarray) and vector.type.id in _STRING_TYPE_IDS


def is_binary(vector: Vector) -> bool:
    return not isinstance(vector, np.ndarray) and vector.type.id in _BINARY_TYPE_IDS


def is_visible_ascii(strings: ArrowArray) -> bool:
    """Return whether the data buffer of ``strings`` contains only the bytes "!" to "~".

    This is a fast way to rule out whitespace and special characters, which most IDs do not have.
    """
    data_buffer = cast_if_needed(strings, pa.large_string()).buffers()[2]
    data = np.frombuffer(data_buffer or b"", np.uint8)
    return not len(data) or bool(ord("!") <= data.min() and data.max() <= ord("~"))


def is_strictly_increasing(values: ArrowArray) -> bool:
    """Return whether each element is less than the next, and none is null."""
    return not values.null_count and pc.less(values[:-1], values[1:]).false_count == 0


def is_all_null(vector: Vector) -> bool:
    return not isinstance(vector, np.ndarray) and vector.null_count == len(vector)


def get_native_dtype(vector: Vector) -> Any:
    return vector.dtype if isinstance(vector, np.ndarray) else vector.type


def get_narwhals_dtype(vector: Vector) -> DType:
    """Return the backend-independent dtype of the values in ``vector``."""
    return to_narwhals_dtype(get_native_dtype(vector))


@cache
def to_narwhals_dtype(dtype: Any) -> DType:
    """Convert a NumPy or Arrow dtype. A dictionary dtype converts to the dtype of its values."""
    if isinstance(dtype, np.dtype):
        dtype = pa.from_numpy_dtype(dtype)
    if pa.types.is_dictionary(dtype):
        dtype = dtype.value_type
    if dtype.id in _BINARY_TYPE_IDS:
        return nw.Binary()
    if pa.types.is_decimal(dtype):
        return nw.Decimal(38, dtype.scale)
    empty_series = nw.from_native(pa.chunked_array([], dtype), series_only=True)
    return cast("DType", empty_series.dtype)


def get_chunks(vector: Vector) -> list[Any]:
    return getattr(vector, "chunks", None) or [to_arrow(vector)]


def to_arrow(vector: Vector) -> ArrowArray:
    """Convert ``vector`` to a contiguous Arrow array. NaN in a NumPy array becomes null."""
    array: Any = vector
    if isinstance(vector, np.ndarray):
        array = pa.array(vector, from_pandas=True)
    elif isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    return cast("ArrowArray", array)


def cast_if_needed(values: ArrowArray, dtype: Any) -> ArrowArray:
    """Cast ``values`` to ``dtype``, unless they already have it.

    Even a no-op Arrow cast takes as long as factorizing 1,000 rows.
    """
    return values if values.type == dtype else values.cast(dtype)


def decode_dictionary(dictionary_array: Any) -> ArrowArray:
    """Return the value of each row of a dictionary-encoded array."""
    levels = dictionary_array.dictionary
    if is_string(levels):
        # Older Arrow versions do not implement `take` for string views.
        levels = cast_if_needed(levels, pa.large_string())
    return cast("ArrowArray", levels.take(dictionary_array.indices))


def to_polars(vector: Vector, name: str = "") -> pl.Series:
    if isinstance(vector, np.ndarray):
        return pl.Series(name, vector)
    dtype = vector.type
    if is_string(vector):
        # A chunked array converts through the Arrow stream interface, which is the fastest path.
        return pl.Series(name, pa.chunked_array(get_chunks(vector)))
    if pa.types.is_dictionary(dtype):
        vector = decode_dictionary(to_arrow(vector))
    elif dtype == WIDE_INTEGER:
        # Only a string preserves all 39 digits.
        return to_polars(vector.cast(pa.string()), name)
    elif pa.types.is_timestamp(dtype) and (dtype.tz or "").startswith(("+", "-")):
        # Polars supports named time zones, but not fixed offsets.
        vector = vector.cast(pa.timestamp(dtype.unit, "UTC"))
    return cast("pl.Series", pl.from_arrow(vector, rechunk=False)).alias(name)


def get_string_view_words(strings: Any) -> Array:
    """Return the views buffer of a string view array, as uint64 of shape (len(strings), 2)."""
    words = np.frombuffer(
        strings.buffers()[1], np.uint64, count=2 * len(strings), offset=16 * strings.offset
    )
    return words.reshape(-1, 2)


def take_strings(strings: Vector, indices: Array) -> ArrowArray:
    """Return the elements of ``strings`` at ``indices``, none of which may be null."""
    array = to_arrow(strings)
    if not pa.types.is_string_view(array.type):
        return array.take(indices)
    # Arrow does not implement `take` for string views, so gather the views and share the data.
    views_buffer = pa.py_buffer(get_string_view_words(array).take(indices, axis=0))
    buffers = [None, views_buffer, *array.buffers()[2:]]
    return cast("ArrowArray", pa.Array.from_buffers(array.type, len(indices), buffers))


def to_list(vector: Vector) -> list[Any]:
    """Convert ``vector`` to Python values.

    Float16 and float32 values remain NumPy scalars, which print 0.7 rather than 0.699999988.
    """
    values = to_arrow(vector)
    if values.type in (pa.float32(), pa.float16()):
        return [None if np.isnan(value) else value for value in np.asarray(values)]
    return values.to_pylist()


def get_null_mask(vector: Vector) -> Array:
    """Return a mask of the Arrow nulls in ``vector``. NaN does not count as null."""
    if isinstance(vector, np.ndarray) or not vector.null_count:
        return np.zeros(len(vector), bool)
    bitmap: Any = to_arrow(vector.is_null())
    # NumPy unpacks bits 10 times as fast as Arrow.
    bits = np.unpackbits(np.frombuffer(bitmap.buffers()[1], np.uint8), bitorder="little")
    return bits[bitmap.offset : bitmap.offset + len(bitmap)].view(bool)


def get_change_mask(vector: Vector) -> Array:
    """Return the mask ``vector[1:] != vector[:-1]``, in which null equals null."""
    if isinstance(vector, np.ndarray):
        return np.asarray(vector[1:] != vector[:-1])
    null_mask = get_null_mask(vector)
    value_change_mask = pc.not_equal(vector[1:], vector[:-1]).fill_null(False)
    return np.asarray(np.asarray(value_change_mask) | (null_mask[1:] != null_mask[:-1]))


def compute_run_lengths(run_offsets: Array, row_count: int) -> Array:
    """Return the length of each run, given its first row. The last run ends at ``row_count``."""
    run_lengths = np.empty(len(run_offsets), np.intp)
    np.subtract(run_offsets[1:], run_offsets[:-1], out=run_lengths[:-1])
    run_lengths[-1:] = row_count - run_offsets[-1:]
    return run_lengths


def cast_to_common_type(vectors: Sequence[Vector]) -> list[ArrowArray]:
    """Cast compatible keys, such as signed and unsigned integers, to a common supertype."""
    arrays = [to_arrow(vector) for vector in vectors]
    dtypes = {array.type for array in arrays if not is_all_null(array)} or {arrays[0].type}
    if len(dtypes) == 1:
        (supertype,) = dtypes
    elif all(pa.types.is_integer(dtype) or dtype == WIDE_INTEGER for dtype in dtypes):
        supertype = WIDE_INTEGER
    else:
        schemas = [pa.schema({"key": dtype}) for dtype in dtypes]
        supertype = pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    return [
        pa.nulls(len(array), supertype) if is_all_null(array) else cast_if_needed(array, supertype)
        for array in arrays
    ]


def concat_vectors(vectors: Sequence[Vector]) -> Vector:
    if all(isinstance(vector, np.ndarray) and vector.dtype == np.int64 for vector in vectors):
        return np.concatenate(cast("Sequence[Array]", vectors))
    return cast("ArrowArray", pa.concat_arrays(cast_to_common_type(vectors)))


def compute_unsigned_max(integers: Array) -> int:
    """Return the maximum of ``integers``, reinterpreted as unsigned.

    A negative value then exceeds every non-negative one, so a single reduction checks both the
    lower bound 0 and an upper bound.
    """
    return int(np.maximum.reduce(integers.view(_UNSIGNED_DTYPE_BY_ITEMSIZE[integers.itemsize])))


def read_rows(vector: Vector, rows: RowSelection) -> Array:
    """Return the selected ``rows`` of a numeric vector as a NumPy array, with NaN for null."""
    if isinstance(rows, slice):
        return np.asarray(vector[rows])
    if isinstance(vector, np.ndarray):
        return vector.take(rows)
    start = int(rows[0]) if len(rows) else 0
    stop = int(rows[-1]) + 1 if len(rows) else 0
    return np.asarray(vector[start:stop]).take(rows - start)
