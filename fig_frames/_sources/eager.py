"""The sources for in-memory pandas, Polars and PyArrow frames."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from fig_frames._columnar import vectors
from fig_frames._columnar.conversion import to_vector
from fig_frames._columnar.vectors import Vector
from fig_frames._contracts.constraints import ColumnSpec
from fig_frames._sources.base import EagerSource
from fig_frames._utils.typing import Array


class PandasSource(EagerSource):
    library = "pandas"

    def get_column_names(self) -> Sequence[Hashable]:
        return list(self.frame.columns)

    def get_index_names(self) -> Sequence[Hashable]:
        return [name for name in self.frame.index.names if name is not None]

    def _find_column(self, name: Hashable) -> Any:
        try:
            column_index = self.frame.columns.get_loc(name)
        except (KeyError, TypeError):
            return None
        if not isinstance(column_index, (int, np.integer)):
            return None
        # This pandas method is private, but building a Series per column slows a small call by 50%.
        get_column_array = getattr(self.frame, "_get_column_array", None)
        if get_column_array is None:
            return self.frame.iloc[:, column_index].array
        return get_column_array(column_index)

    def get_dtype(self, name: Hashable) -> Any:
        values = self.get_native_column(name)
        if values.dtype == object:
            first_value = next(filter(_is_non_null_object, values), None)
            if isinstance(first_value, UUID):
                return UUID
        if type(values) is pd.arrays.NumpyExtensionArray:
            return getattr(values.dtype, "numpy_dtype", None)
        return values.dtype

    def _get_category_encoding(self, column: ColumnSpec) -> tuple[Vector, Any] | None:
        values = self.get_native_column(column.name)
        if isinstance(values.dtype, pd.PeriodDtype):
            return pa.array(values.asi8, mask=values.isna()), None
        if isinstance(values.dtype, pd.IntervalDtype):
            values = pd.Categorical(values)
        if not isinstance(values, pd.Categorical):
            return None
        if values.ordered or isinstance(values.categories, pd.IntervalIndex | pd.PeriodIndex):
            return pa.array(values.codes, mask=values.codes < 0), values.categories
        return None

    def get_row_labels(self, row_indices: list[int]) -> list[Any]:
        return list(self.frame.index[row_indices])

    def with_columns(
        self, columns: Mapping[str, Array], null_mask: Array | None, copy: bool = True
    ) -> Any:
        frame = self.frame.copy(deep=copy)
        for name, values in columns.items():
            array: Any
            if null_mask is None:
                array = values
            elif values.dtype == bool:
                array = pd.arrays.BooleanArray(values, null_mask)
            else:
                array = np.where(null_mask, np.nan, values)
            # pandas does not align a Series that has the frame's own index.
            frame[name] = pd.Series(array, frame.index, copy=False)
        return frame


def _is_non_null_object(value: object) -> bool:
    """Return whether ``value`` is neither a null marker nor a float, which could be NaN."""
    return value is not None and value is not pd.NA and not isinstance(value, float)


class PolarsSource(EagerSource):
    def get_column_names(self) -> Sequence[Hashable]:
        return list(self.frame.columns)

    def _find_column(self, name: Hashable) -> Any:
        return self.frame.get_column(name, default=None)

    def _get_category_encoding(self, column: ColumnSpec) -> tuple[Vector, Any] | None:
        values = self.get_native_column(column.name)
        if not isinstance(values.dtype, pl.Enum):
            return None
        return to_vector(values.to_physical()), values.dtype.categories.to_list()

    def with_columns(
        self, columns: Mapping[str, Array], null_mask: Array | None, copy: bool = True
    ) -> Any:
        # `DataFrame.with_columns` uses Polars' thread pool, which has no threads after a fork.
        series_by_name = {series.name: series for series in self.frame}
        for name, values in columns.items():
            series_by_name[name] = vectors.to_polars(pa.array(values, mask=null_mask), name)
        return pl.DataFrame(series_by_name)


class ArrowSource(EagerSource):
    def get_column_names(self) -> Sequence[Hashable]:
        return self.frame.column_names  # type: ignore[no-any-return]

    def _find_column(self, name: Hashable) -> Any:
        if self.get_column_names().count(name) != 1:
            return None
        values = self.frame.column(name)
        return values.combine_chunks() if pa.types.is_dictionary(values.type) else values

    def get_dtype(self, name: Hashable) -> Any:
        values = self.get_native_column(name)
        if pa.types.is_dictionary(values.type) and vectors.is_string(values.dictionary):
            if values.type.ordered:
                return pl.Enum(values.dictionary.to_pylist())
            return pl.Categorical()
        if isinstance(values.type, pa.BaseExtensionType):
            return None
        if values.type == vectors.WIDE_INTEGER:
            max_value = pc.max(values).as_py() or 0
            if max_value < 2**127:
                return pl.Int128()
            # Older Polars versions do not have UInt128.
            return getattr(pl, "UInt128", pl.String)()
        return vectors.to_polars(to_vector(values.slice(0, 0))).dtype

    def _get_category_encoding(self, column: ColumnSpec) -> tuple[Vector, Any] | None:
        values = self.get_native_column(column.name)
        is_ordered = pa.types.is_dictionary(values.type) and values.type.ordered
        return (values.indices, values.dictionary.to_pylist()) if is_ordered else None

    def with_columns(
        self, columns: Mapping[str, Array], null_mask: Array | None, copy: bool = True
    ) -> Any:
        table = self.frame
        for name, values in columns.items():
            array = pa.array(values, mask=null_mask)
            column_index = table.schema.get_field_index(name)
            if column_index < 0:
                table = table.append_column(name, array)
            else:
                table = table.set_column(column_index, name, array)
        return table
