"""Concatenation of the aggregate tables of two frames, whose key dtypes may differ."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from fig_frames._columnar import vectors
from fig_frames._columnar.factorize import factorize_values
from fig_frames._columnar.key_column import KeyColumn
from fig_frames._columnar.vectors import Vector
from fig_frames._contracts.constraints import ColumnSpec
from fig_frames._engine.aggregate_table import AggregateTable
from fig_frames._engine.key_validation import validate_comparable_dtypes, validate_unambiguous_ids
from fig_frames._sources.base import FrameSource
from fig_frames._utils.typing import Array


def concat_tables(
    other_table: AggregateTable,
    source_table: AggregateTable,
    source: FrameSource,
    columns: Mapping[str, ColumnSpec],
    role: str = "train",
) -> AggregateTable:
    """Append the rows of ``source_table`` to ``other_table``, which is from the frame ``role``.

    Both tables have the same key aliases, and ``columns`` maps those to the columns of ``source``.
    A column that only one table has is 0 in the rows of the other.
    """
    keys = {}
    for alias in other_table.keys:
        column = columns[alias]
        other_key = decode_categories(other_table.keys[alias]).drop_unused_levels()
        source_key = decode_categories(source_table.keys[alias]).drop_unused_levels()
        validate_comparable_dtypes(source, column, source_key.levels, other_key.levels, role)
        if column.constraint.is_id:
            validate_unambiguous_ids(source, column, source_key.levels, other_key.levels)
        keys[alias] = _concat_key_pair(other_key, source_key)

    tables = (other_table, source_table)
    arrays = {}
    for name in {**other_table.arrays, **source_table.arrays}:
        arrays[name] = np.concatenate([_get_column_or_zeros(table, name) for table in tables])
    aggregate_functions = {**other_table.aggregate_functions, **source_table.aggregate_functions}
    return AggregateTable(keys, arrays, aggregate_functions, is_sorted=False)


def decode_categories(key: KeyColumn) -> KeyColumn:
    """Replace the category codes of ``key``, if it has any, with the categories' values."""
    categories = key.categories
    if categories is None:
        return key
    if isinstance(categories, pd.IntervalIndex | pd.PeriodIndex):
        categories = categories.astype(str)
    return KeyColumn(key.name, pa.array(list(categories)).take(vectors.to_arrow(key.values)))


def _get_column_or_zeros(table: AggregateTable, name: str) -> Array:
    return table[name] if name in table else np.zeros(len(table), int)


def _concat_key_pair(first: KeyColumn, second: KeyColumn) -> KeyColumn:
    """Concatenate two keys. The result is dictionary-encoded only if both of them are."""
    level_vectors = [first.levels, second.levels]
    if vectors.get_native_dtype(first.levels) != vectors.get_native_dtype(second.levels):
        level_vectors = list(map(_cast_dates_and_timestamps, level_vectors))
    has_same_dtype = type(first.dtype) is type(second.dtype) and first.dtype == second.dtype
    dtype = first.dtype if has_same_dtype else None
    levels = vectors.concat_vectors(level_vectors)

    if first.codes is None and second.codes is None:
        return KeyColumn(first.name, levels, dtype)
    if first.codes is None or second.codes is None:
        return KeyColumn(first.name, vectors.concat_vectors([first.values, second.values]), dtype)
    code_by_level, levels = factorize_values(levels)
    codes = code_by_level.take(np.append(first.codes, second.codes + len(first.levels)))
    return KeyColumn(first.name, levels, dtype, codes=codes.astype(np.intp))


def _cast_dates_and_timestamps(values: Vector) -> Vector:
    """Cast dates to timestamps at midnight, and aware timestamps to UTC. Keep other dtypes."""
    array = vectors.to_arrow(values)
    if not (pa.types.is_timestamp(array.type) or pa.types.is_date(array.type)):
        return values
    time_zone = "UTC" if getattr(array.type, "tz", None) else None
    return array.cast(pa.timestamp(getattr(array.type, "unit", "ms"), time_zone))
