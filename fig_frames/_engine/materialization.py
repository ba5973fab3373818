"""Row-level access to small auxiliary frames, such as the truth table or the documents."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from fig_frames._columnar import vectors
from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._contracts.constraints import GROUP, ColumnSpec
from fig_frames._engine.aggregate_table import AggregateTable
from fig_frames._engine.execution import execute_plan
from fig_frames._engine.plan import QueryPlan
from fig_frames._sources.base import EagerSource, FrameSource
from fig_frames._utils.typing import Array

_PROBE_ROWS = 1_000
_MAX_DISCRETE_FRACTIONS = _PROBE_ROWS // 10


def is_continuous(source: FrameSource, name: Hashable) -> bool:
    """Return whether the first rows of column ``name`` have many distinct non-integer floats.

    Such a column is slow to factorize.
    """
    column = ColumnSpec(name, GROUP, nullable=True)
    values = source.collect_head(column, _PROBE_ROWS).read_vector(column)[:_PROBE_ROWS]
    if not vectors.get_narwhals_dtype(values).is_float():
        return False
    unique_values = np.unique(np.asarray(values))
    fraction_count = int(np.count_nonzero(unique_values > np.floor(unique_values)))
    return fraction_count > _MAX_DISCRETE_FRACTIONS


def materialize_rows(source: EagerSource, plan: QueryPlan) -> AggregateTable:
    """Validate ``source`` by ``plan``, and return a table with one row per source row.

    The columns with a numeric constraint become its arrays, and the others become its keys.
    """
    execute_plan(source, plan)
    keys = {}
    arrays = {"n": np.ones(len(source), np.int64)}
    for alias, column in plan.columns.items():
        if column.constraint.predicate:
            arrays[alias] = np.asarray(source.read_numeric(column), float)
            continue
        encoding = source.encode_column(column).sort_codes()
        codes = np.ascontiguousarray(encoding.read_codes(slice(0, len(source))))
        if encoding.string_values is None:
            keys[alias] = source.build_key_column(column, encoding.decode(codes))
        else:
            keys[alias] = source.build_key_column(column, encoding.string_values, codes)
    return AggregateTable(keys, arrays, {"n": "count"}, is_sorted=False)


def append_source_rows(
    result: ResultFrame, source: EagerSource, names: list[Hashable], row_indices: Array
) -> ResultFrame:
    """Append the columns ``names`` of ``source`` to ``result``.

    ``row_indices`` has the source row for each row of ``result``. An index of -1 gives nulls.
    """
    if isinstance(source.frame, pd.DataFrame):
        pandas_rows = source.frame[names].reset_index(drop=True)
        pandas_rows = pandas_rows.reindex(row_indices).reset_index(drop=True)
        if isinstance(result, pd.DataFrame):
            return result.join(pandas_rows).copy()
        return result.hstack(pl.from_pandas(pandas_rows))

    indexer = pl.Series(pa.array(row_indices, mask=row_indices < 0))
    polars_rows = pl.DataFrame(
        {str(name): pl.Series(source.get_native_column(name)).gather(indexer) for name in names}
    )
    if isinstance(result, pd.DataFrame):
        return result.join(polars_rows.to_pandas()).copy()
    return result.hstack(polars_rows)
