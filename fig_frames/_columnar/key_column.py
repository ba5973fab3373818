"""The key column of an aggregate table, with the metadata that restores its input dtype."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fig_frames._columnar.vectors import Vector, get_change_mask, get_null_mask, to_arrow
from fig_frames._contracts.exceptions import MAX_FAILURE_CASES
from fig_frames._utils.typing import Array

SMALL_DICTIONARY_SIZE = 200
"""Conversions of a key column skip their size-dependent fast paths up to this length."""


@dataclass(eq=False)
class KeyColumn:
    """The values of one key column, optionally dictionary-encoded, and their input dtype."""

    name: Hashable
    levels: Vector
    """The unique values that ``codes`` indexes, or the value of each row if ``codes`` is None."""
    dtype: Any = None
    """A pandas or Polars dtype, ``UUID`` for UUID objects, or None to keep the values' dtype."""
    categories: Any = None
    """If not None, the values are indices into these categories, and sort in their order."""
    codes: Array | None = None
    """The index in ``levels`` of each row. Codes gather, compare and join faster than strings."""

    @cached_property
    def values(self) -> Vector:
        return self.levels if self.codes is None else self.levels.take(self.codes)

    @property
    def size(self) -> int:
        return len(self.levels if self.codes is None else self.codes)

    def rename(self, name: Hashable) -> "KeyColumn":
        return replace(self, name=name)

    def with_values(self, values: Vector) -> "KeyColumn":
        return KeyColumn(self.name, values, self.dtype, self.categories)

    def take(self, indices: Array) -> "KeyColumn":
        if self.codes is None:
            return self.with_values(self.levels.take(indices))
        codes = self.codes.take(indices)
        return KeyColumn(self.name, self.levels, self.dtype, self.categories, codes)

    def drop_unused_levels(self) -> "KeyColumn":
        """Drop the unused levels of a large dictionary that has more levels than there are rows."""
        if self.codes is None or len(self.levels) <= max(self.size, SMALL_DICTIONARY_SIZE):
            return self
        used_codes, codes = np.unique(self.codes, return_inverse=True)
        return replace(self, levels=self.levels.take(used_codes), codes=codes)

    def is_null(self) -> Array:
        null_mask = get_null_mask(self.levels)
        return null_mask if self.codes is None else null_mask.take(self.codes)

    def get_change_mask(self) -> Array:
        """Return a mask of shape (size - 1,) of the rows that differ from their predecessor."""
        return get_change_mask(self.levels if self.codes is None else self.codes)

    def take_or_null(self, indices: Array) -> "KeyColumn":
        """Return the rows at ``indices``, which may be floats. A NaN index gives a null."""
        values = to_arrow(self.values).take(to_arrow(indices).cast(pa.int64()))
        dtype = self.dtype
        is_non_nullable = isinstance(dtype, np.dtype) and dtype.kind in "biu"
        if is_non_nullable and values.null_count:
            dtype = pd.ArrowDtype(values.type)
        return KeyColumn(self.name, values, dtype, self.categories)

    def to_list(self) -> list[Any]:
        column = self.drop_unused_levels()
        values = to_arrow(column.levels).to_pylist()
        if column.codes is not None:
            values = [values[code] for code in column.codes.tolist()]
        if isinstance(self.dtype, pd.PeriodDtype):  # The values are the periods' ordinals.
            periods = self.dtype.__from_arrow__(pa.array(values, pa.int64()))  # type: ignore[attr-defined]
            return [None if period is pd.NaT else period for period in periods]
        if self.categories is None:
            return values
        return [None if code is None else self.categories[code] for code in values]


def get_key_examples(keys: Sequence[KeyColumn], indices: Array) -> list[Any]:
    """Return the keys at the first ``MAX_FAILURE_CASES`` of ``indices``, for a message.

    Each element is a Python value, or a tuple of them for a composite key.
    """
    columns = [key.take(indices[:MAX_FAILURE_CASES]).to_list() for key in keys]
    return list(zip(*columns, strict=True)) if len(columns) > 1 else columns[0]
