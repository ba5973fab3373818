"""Conversion of test data to the frame type of each backend, and back to Python objects."""

import pandas as pd
import polars as pl


def to_polars(data):
    """Convert a dict of columns to a polars frame. A polars frame is returned unchanged."""
    return data if isinstance(data, pl.DataFrame) else pl.DataFrame(data, strict=False)


def _to_pandas(data):
    polars_frame = to_polars(data)
    pandas_frame = polars_frame.to_pandas()
    # Older Polars versions convert an Enum to an unordered Categorical.
    for name in polars_frame.select(pl.selectors.enum()).columns:
        pandas_frame[name] = pandas_frame[name].cat.as_ordered()
    return pandas_frame


def _to_dask(data):
    import dask
    import dask.dataframe as dd

    # By default, Dask converts every object column to strings.
    with dask.config.set({"dataframe.convert-string": False}):
        return dd.from_pandas(_to_pandas(data), npartitions=3)


def _to_spark(data, engine):
    unsupported_dtypes = {pl.Categorical: pl.String, pl.Enum: pl.String, pl.Null: pl.String}
    return engine.createDataFrame(to_polars(data).cast(unsupported_dtypes).to_arrow())


# Each converter takes the data and the backend's connection, session or client, if it has one.
CONVERTERS = {
    "pandas": lambda data, engine=None: _to_pandas(data),
    "polars": lambda data, engine=None: to_polars(data),
    "lazy": lambda data, engine=None: to_polars(data).lazy(),
    "arrow": lambda data, engine=None: to_polars(data).to_arrow(),
    "duckdb": lambda data, engine: engine.from_arrow(to_polars(data).to_arrow()),
    "dask": lambda data, engine: _to_dask(data),
    "spark": _to_spark,
}
LOCAL_BACKENDS = ["pandas", "polars", "lazy"]


def collect_frame(frame):
    """Materialize a frame of any backend as a pandas or polars DataFrame."""
    if isinstance(frame, pd.DataFrame):
        return frame
    if isinstance(frame, pl.LazyFrame):
        return frame.collect()
    if hasattr(type(frame), "compute"):
        return frame.compute()
    if hasattr(type(frame), "toArrow"):
        return pl.DataFrame(frame.toArrow())
    if hasattr(type(frame), "to_arrow_table"):
        return pl.DataFrame(frame.to_arrow_table())
    return pl.DataFrame(frame)


def to_dict(frame):
    """Convert a frame to a dict of lists, with None for null.

    NaN in a polars frame is preserved, so that a comparison with None fails.
    """
    frame = collect_frame(frame)
    if not isinstance(frame, pd.DataFrame):
        return frame.to_dict(as_series=False)
    return {
        name: [None if pd.isna(value) else value for value in frame[name].tolist()]
        for name in frame.columns
    }


def to_rows(frame):
    """Convert a frame to a list with one dict per row."""
    columns = to_dict(frame)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
