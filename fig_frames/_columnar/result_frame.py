"""Construction of result frames in the library and with the key dtypes of the input."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from fig_frames._columnar.key_column import SMALL_DICTIONARY_SIZE, KeyColumn
from fig_frames._columnar.vectors import WIDE_INTEGER, to_arrow, to_polars
from fig_frames._utils.typing import Array, Library

ResultFrame: TypeAlias = pd.DataFrame | pl.DataFrame

# The class of the frames that a result object returns. Only type checkers need the default, which
# `typing.TypeVar` accepts from Python 3.13.
if TYPE_CHECKING:
    import typing_extensions

    TableT = typing_extensions.TypeVar("TableT", covariant=True, default=Any)
else:
    TableT = TypeVar("TableT", covariant=True)
"""A pandas frame for pandas and Dask input, and an eager Polars frame otherwise."""


def to_nullable_integers(library: Library, counts: Array) -> Any:
    """Convert the floats ``counts`` to an integer column of ``library``, with null for NaN."""
    null_mask = np.isnan(counts)
    integers = np.where(null_mask, 0, counts).astype(np.int64)
    if not null_mask.any():
        return integers
    if library == "pandas":
        return pd.arrays.IntegerArray(integers, null_mask)
    return to_polars(pa.array(integers, mask=null_mask))


def build_result_frame(
    library: Library, keys: Sequence[KeyColumn], columns: Mapping[str, Any], *, copy: bool = True
) -> ResultFrame:
    """Build a frame of ``keys`` followed by ``columns``.

    Each value of ``columns`` is a ``KeyColumn``, or an array-like in which NaN represents null.

    Every column of a pandas frame is writable and has memory of its own. Pass ``copy=False`` only
    if no other object keeps the arrays: then only views and read-only arrays are copied.
    """
    names = [key.name for key in keys] + list(columns)
    for key in keys:
        if names.count(key.name) > 1:
            raise ValueError(
                f"The result would have two columns named {key.name!r}. "
                "Rename that input column, or group by a different column."
            )
    # Both libraries infer the dtype of a list of Python objects, but not of an object array.
    value_columns = [
        column.tolist() if _is_object_array(column) else column for column in columns.values()
    ]
    named_columns = zip(names, [*keys, *value_columns], strict=True)
    if library == "pandas":
        data = {
            name: _convert_key_to_pandas(column) if isinstance(column, KeyColumn) else column
            for name, column in named_columns
        }
        if not copy:
            data = {name: _copy_if_borrowed(column) for name, column in data.items()}
        # Copying also consolidates the columns, without which pandas warns about a wide frame.
        return pd.DataFrame(data, copy=copy)
    series_list = []
    for name, column in named_columns:
        if isinstance(column, KeyColumn):
            series_list.append(_convert_key_to_polars(column).alias(str(name)))
        else:
            series_list.append(pl.Series(str(name), column, nan_to_null=True))
    return pl.DataFrame(series_list)


def _copy_if_borrowed(column: Any) -> Any:
    if isinstance(column, np.ndarray):
        return np.require(column, requirements=["OWNDATA", "WRITEABLE"])
    return column


def _is_object_array(values: object) -> bool:
    return isinstance(values, np.ndarray) and values.dtype == object


def _convert_key_to_polars(key: KeyColumn) -> pl.Series:
    if key.categories is not None:
        series = to_polars(pa.array(key.categories).take(key.values))
    elif key.codes is not None and key.size > max(len(key.levels), SMALL_DICTIONARY_SIZE):
        series = to_polars(key.levels).gather(pl.Series(key.codes.astype(np.uint32)))
    else:
        series = to_polars(key.values)
    if key.dtype in (None, series.dtype, pl.Object, pl.Null):
        return series
    return series.cast(key.dtype)


def _convert_key_to_pandas(key: KeyColumn) -> Any:
    dtype = key.dtype
    if isinstance(key.values, np.ndarray) and key.categories is None:
        if dtype is None:
            return key.values
        if isinstance(dtype, np.dtype) and dtype.kind != "O":
            return key.values.astype(dtype, copy=False)
    values = to_arrow(key.values)
    if key.categories is not None:
        categorical = pd.Categorical.from_codes(np.asarray(values.fill_null(-1)), key.categories)
        return categorical.astype(dtype).copy()  # `astype` may return read-only codes.
    if dtype is UUID or values.type == WIDE_INTEGER:
        object_type: Any = UUID if dtype is UUID else int
        objects = [None if value is None else object_type(value) for value in key.to_list()]
        return pd.Series(objects, dtype=object)
    if isinstance(dtype, pd.PeriodDtype):
        return dtype.__from_arrow__(values)  # type: ignore[attr-defined]
    if isinstance(dtype, pd.ArrowDtype):
        arrow_dtype = dtype.pyarrow_dtype
        if values.null_count == len(values):
            values = pa.nulls(len(values))
        if isinstance(arrow_dtype, pa.UuidType):
            uuid_bytes = [value and UUID(value).bytes for value in key.to_list()]
            values = pa.array(uuid_bytes, pa.binary(16))
        if pa.types.is_dictionary(arrow_dtype):
            values = pc.dictionary_encode(values.cast(arrow_dtype.value_type))
        if values.type != arrow_dtype:
            values = values.cast(arrow_dtype)
        return pd.arrays.ArrowExtensionArray(values)
    # Floats cannot represent large integers, so integers with nulls are converted as objects.
    series = values.to_pandas(integer_object_nulls=True)
    # Without a copy, the series may be a read-only view of the Arrow buffer.
    return (series if dtype is None else series.astype(dtype)).copy()
