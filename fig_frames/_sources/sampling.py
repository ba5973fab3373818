"""Random samples of the rows of an in-memory frame."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fig_frames._columnar.vectors import get_chunks, take_strings
from fig_frames._contracts.constraints import ColumnSpec
from fig_frames._sources.arrays import ArraySource
from fig_frames._sources.base import EagerSource
from fig_frames._utils.typing import Array


def sample_rows(
    source: EagerSource, columns: Mapping[str, ColumnSpec], row_count: int
) -> ArraySource:
    """Draw ``row_count`` rows with replacement and a fixed seed. The aliases name the columns."""
    indices = np.sort(np.random.default_rng(0).integers(len(source), size=row_count))
    arrays = {alias: _take_rows(source, column, indices) for alias, column in columns.items()}
    return ArraySource(arrays, source.role)


def _take_rows(source: EagerSource, column: ColumnSpec, indices: Array) -> Any:
    """Return ``column`` at the sorted ``indices``, without copying its other rows."""
    native_column = source.get_native_column(column.name)
    if isinstance(native_column, np.ndarray | pd.arrays.NumpyExtensionArray):
        return native_column.take(indices)  # Converting all Python objects would be slow.
    chunks = get_chunks(source.read_vector(column))
    offsets = np.cumsum([0, *map(len, chunks[:-1])])
    chunk_indices = np.split(indices, indices.searchsorted(offsets[1:]))
    return pa.chunked_array(
        take_strings(chunk, rows - offset)
        for chunk, rows, offset in zip(chunks, chunk_indices, offsets, strict=True)
    )
