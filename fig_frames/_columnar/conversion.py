"""Conversion of pandas, Polars, Arrow and NumPy columns to vectors, and of vectors to numbers."""

import contextlib
from decimal import Decimal
from typing import Any, cast
from uuid import UUID

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from fig_frames._columnar import vectors
from fig_frames._columnar.vectors import WIDE_INTEGER, ArrowArray, Vector, to_arrow
from fig_frames._contracts.coercion import MixedTypesError, coerce_column
from fig_frames._contracts.constraints import ColumnSpec
from fig_frames._utils.parallel import map_blocks
from fig_frames._utils.typing import Array

_MIN_ROWS_FOR_PHYSICAL_CODES = 1 << 15
_CONVERSION_ERRORS = (pa.ArrowException, OverflowError, TypeError, ValueError)
_NUMPY_COMPATIBLE_DTYPES = frozenset(
    {pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Int16, pl.Int8}
    | {pl.UInt64, pl.UInt32, pl.UInt16, pl.UInt8}
)
_MICROSECONDS_PER_UNIT = {"s": 1e6, "ms": 1e3, "us": 1.0}


def to_vector(values: Any) -> Vector:
    """Convert a Polars Series, an Arrow or NumPy array, or a pandas extension array to a vector.

    Raise ``MixedTypesError`` if no supported dtype represents all of ``values``.
    """
    if isinstance(values, np.ndarray):
        is_vector = values.dtype.kind in "biuf" and values.dtype.isnative and values.itemsize <= 8
        return values if is_vector else _from_numpy(values)
    if isinstance(values, pl.Series):
        return _from_polars(values)
    if isinstance(values, pd.Categorical):
        if values.categories.inferred_type not in ("string", "integer"):
            # Unused categories must not affect the inferred dtype.
            values = values.remove_unused_categories()
        levels = to_arrow(to_vector(values.categories.array))
        return _build_dictionary_array(pa.array(values.codes, mask=values.codes < 0), levels)
    if isinstance(values, pd.arrays.SparseArray | pd.arrays.NumpyExtensionArray):
        return to_vector(np.asarray(values))
    if isinstance(values, pd.arrays.ArrowExtensionArray):
        values = values.__arrow_array__()
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return _from_arrow(values)
    return _infer_vector(values)


def _build_dictionary_array(codes: Any, levels: Any) -> ArrowArray:
    return cast("ArrowArray", pa.DictionaryArray.from_arrays(codes, levels, safe=False))


def _from_arrow(values: Any) -> Vector:
    if isinstance(values.type, pa.UuidType):
        return to_string_array(values.to_pylist())
    if isinstance(values.type, pa.Bool8Type | pa.JsonType):
        # DuckDB's lossless Arrow export produces these extension types.
        target_dtype = pa.bool_() if values.type == pa.bool8() else pa.string()
        return cast("ArrowArray", values.cast(target_dtype))
    if isinstance(values.type, pa.BaseExtensionType):
        raise MixedTypesError(values.type.extension_name)
    if pa.types.is_decimal(values.type) and values.type.bit_width < 128:
        # Few Arrow compute functions support decimal32 and decimal64.
        values = values.cast(pa.decimal128(values.type.precision, values.type.scale))
    if pa.types.is_dictionary(values.type):
        # Combining the chunks unifies their dictionaries, which may differ.
        return to_arrow(values)
    is_numeric = pa.types.is_integer(values.type) or pa.types.is_floating(values.type)
    is_zero_copy = is_numeric and not values.null_count and getattr(values, "num_chunks", 1) == 1
    return np.asarray(values) if is_zero_copy else cast("ArrowArray", values)


def _from_numpy(values: Array) -> Vector:
    """Convert an array that is non-numeric, byte-swapped or wider than 64 bits."""
    if values.dtype.kind in "iuf":
        return values.astype(f"{values.dtype.kind}{min(values.itemsize, 8)}")
    if len(values) and type(values[0]) is str and values.dtype == object:
        # Polars converts Python strings faster than Arrow, and raises on any other object.
        with contextlib.suppress(*_CONVERSION_ERRORS):
            return _from_polars(pl.Series(values, dtype=pl.String, strict=True))
    return _infer_vector(values)


def _infer_vector(values: Any) -> Vector:
    """Convert with Arrow's type inference, or else as UUIDs or as 128-bit integers."""
    with contextlib.suppress(*_CONVERSION_ERRORS):
        return _from_arrow(pa.array(values, from_pandas=True))
    null_mask = pd.isna(values)
    non_null_values = values[~null_mask]
    if all(isinstance(value, UUID) for value in non_null_values):
        return to_string_array(values)
    are_wide_integers = all(
        isinstance(value, int | np.integer) and abs(int(value)) < 2**128
        for value in non_null_values
    )
    if are_wide_integers:
        decimals = [Decimal(int(value)) for value in np.where(null_mask, 0, values)]
        return cast("ArrowArray", pa.array(decimals, WIDE_INTEGER, mask=null_mask))
    type_names = sorted({type(value).__name__ for value in non_null_values})
    raise MixedTypesError(*type_names)


def to_string_array(values: Any) -> ArrowArray:
    """Convert objects of any type to strings with ``str``. Nulls remain null."""
    objects = np.asarray(values, dtype=object)
    strings = [replace_lone_surrogates(str(value)) for value in objects]
    return cast("ArrowArray", pa.array(strings, pa.large_string(), mask=pd.isna(objects)))


def replace_lone_surrogates(string: str) -> str:
    """Replace each unpaired surrogate, which the UTF-8 of a frame cannot encode, with "?"."""
    return string if string.isascii() else string.encode(errors="replace").decode()


def _from_polars(series: pl.Series) -> Vector:
    dtype = series.dtype
    dtype_class = type(dtype)
    if dtype_class in _NUMPY_COMPATIBLE_DTYPES:
        try:
            return series.to_numpy(allow_copy=False)
        except RuntimeError:  # The series has nulls or several chunks.
            return cast("ArrowArray", pa.chunked_array(series))
    if dtype_class is pl.String:
        # The Arrow stream interface shares the string buffers without a copy.
        return cast("ArrowArray", pa.chunked_array(series))
    if dtype_class is pl.Object:
        return _infer_vector(series.to_numpy())
    if isinstance(dtype, pl.Categorical) and hasattr(series.cat, "to"):
        codes = series.to_physical()
        level_count = cast("int", codes.max() or 0) + 1
        # `to_arrow` recodes every row. Except for a short series, it is cheaper to keep the
        # physical codes and to list the category of each.
        if len(series) >= max(level_count, _MIN_ROWS_FOR_PHYSICAL_CODES):
            level_codes = pl.Series(np.arange(level_count)).cast(codes.dtype)
            levels = level_codes.cat.to(dtype, strict=False).cast(pl.String).to_arrow()
            return _build_dictionary_array(codes.rechunk().to_arrow(), levels)
    if dtype.is_integer():
        # Only the 128-bit integer dtypes remain, which Arrow does not have.
        return cast("ArrowArray", series.cast(pl.String).to_arrow().cast(WIDE_INTEGER))
    return cast("ArrowArray", series.rechunk().to_arrow())


def coerce_vector(vector: Vector, column: ColumnSpec) -> tuple[ArrowArray, Array]:
    """Coerce ``vector`` with the same expressions that the SQL executor uses.

    Return the coerced values, and a mask of those that violate ``column.constraint``.
    """
    values = to_arrow(vector)
    if pa.types.is_dictionary(values.type):
        values = vectors.decode_dictionary(values)
    input_dtype = vectors.get_narwhals_dtype(values)
    target_dtype = pa.large_string() if vectors.is_string(values) else pa.float64()
    values = values.cast(target_dtype, safe=False)
    value_expression, masks = coerce_column(column, nw.col("raw"), input_dtype)
    frame = nw.from_native(pa.table({"raw": values}))
    table = frame.select(value=value_expression, invalid=masks.invalid).to_native()
    return to_arrow(table["value"]), np.asarray(table["invalid"])


def to_numeric_vector(vector: Vector, column: ColumnSpec) -> Vector:
    """Convert ``vector`` to any numeric dtype. Temporal values convert to microseconds.

    A null becomes null or NaN, and a value that cannot be parsed becomes infinite.
    """
    if isinstance(vector, np.ndarray):
        return vector
    dtype = vector.type
    if pa.types.is_integer(dtype) or pa.types.is_floating(dtype):
        return vector
    if pa.types.is_boolean(dtype):
        return vector.cast(pa.int8())
    if pa.types.is_dictionary(dtype) and pa.types.is_temporal(dtype.value_type):
        return to_numeric_vector(vectors.decode_dictionary(to_arrow(vector)), column)
    if pa.types.is_temporal(dtype):
        return _to_microseconds(vector)
    if vectors.is_string(vector):
        # Most strings are plain numerals, which Arrow casts many times faster than `coerce_vector`.
        def parse_block(rows: slice) -> Array:
            return np.asarray(pc.cast(vector[rows].cast(pa.large_string()), pa.float64()))

        with contextlib.suppress(pa.ArrowInvalid):
            numbers = np.concatenate(map_blocks(parse_block, len(vector)))
            if np.count_nonzero(np.isfinite(numbers)) == len(vector) - vector.null_count:
                return numbers
    return coerce_vector(vector, column)[0]


def _to_microseconds(values: ArrowArray) -> Array:
    """Convert dates, timestamps, times or durations to float64 microseconds, with NaN for null."""
    dtype = pa.timestamp("ms") if pa.types.is_date(values.type) else values.type
    values = to_arrow(values).cast(dtype)
    ticks = values.cast(pa.int64() if dtype.bit_width == 64 else pa.int32())
    if dtype.unit == "ns":
        # Divide as integers, because a float could round across a microsecond boundary.
        return np.asarray(pc.divide(ticks, 1_000), float)
    return np.asarray(np.asarray(ticks) * _MICROSECONDS_PER_UNIT[dtype.unit])
