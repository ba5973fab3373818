"""Selection of the source class for the backend of an input frame."""

from collections.abc import Collection, Hashable
from typing import TypeVar

import narwhals.stable.v2 as nw
import pandas as pd
import polars as pl
import pyarrow as pa
from narwhals.dependencies import (
    is_dask_dataframe,
    is_duckdb_relation,
    is_pyspark_connect_dataframe,
    is_pyspark_dataframe,
)

from fig_frames._sources.base import Frame, FrameSource
from fig_frames._sources.eager import ArrowSource, PandasSource, PolarsSource
from fig_frames._sources.partitioned import DaskSource, PolarsLazySource
from fig_frames._sources.sql import DuckDBSource, SparkSource

FrameT = TypeVar("FrameT", bound=Frame)


def create_source(
    frame: Frame, role: str, reserved_names: Collection[Hashable] = ()
) -> FrameSource:
    """Wrap ``frame`` in the source class of its backend.

    ``reserved_names`` are the column names that the parameters of the API call use.
    """
    native_frame = nw.to_native(frame, pass_through=True)
    source = _wrap_frame(native_frame, role)
    source.is_narwhals = native_frame is not frame
    source.reserved_names = reserved_names
    return source


def _wrap_frame(frame: object, role: str) -> FrameSource:
    if isinstance(frame, pd.DataFrame):
        return PandasSource(frame, role)
    if isinstance(frame, pl.DataFrame):
        return PolarsSource(frame, role)
    if isinstance(frame, FrameSource):
        return frame
    if isinstance(frame, pa.Table):
        return ArrowSource(frame, role)
    if isinstance(frame, pl.LazyFrame):
        return PolarsLazySource(frame, role)
    if is_dask_dataframe(frame):
        return DaskSource(frame, role)
    if is_duckdb_relation(frame):
        return DuckDBSource(frame, role)
    if is_pyspark_dataframe(frame) or is_pyspark_connect_dataframe(frame):
        return SparkSource(frame, role)
    raise TypeError(
        f"The {role} frame must be a pandas, polars, PyArrow, DuckDB, Dask or PySpark frame, or "
        f"a narwhals frame of one; got {type(frame).__name__}. Convert it to one of these: for an "
        "Ibis table, select the required columns and call .to_pyarrow()."
    )
