"""The source for separate array-like arguments."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from fig_frames._contracts.exceptions import ContractError
from fig_frames._sources.base import EagerSource
from fig_frames._utils.typing import Array, Library

_NATIVE_COLUMN_TYPES = (pl.Series, pd.api.extensions.ExtensionArray, pa.Array, pa.ChunkedArray)


class ArraySource(EagerSource):
    """Array-likes of equal length. The name of each column is the name of its parameter."""

    null_hint = "Fill the null values, or remove those indices from every array."

    def __init__(self, arrays: Mapping[str, Any], role: str, library: Library = "polars") -> None:
        columns = {name: _to_native_column(name, values) for name, values in arrays.items()}
        super().__init__(columns, role)
        self.library = library
        if len({len(column) for column in columns.values()}) > 1:
            lengths = ", ".join(f"{name} has {len(column):,}" for name, column in columns.items())
            raise ContractError(f"The {role} arrays must have the same length, but {lengths}.")

    def __len__(self) -> int:
        return len(next(iter(self.frame.values())))

    def get_column_names(self) -> Sequence[Hashable]:
        return list(self.frame)

    def get_dtype(self, name: Hashable) -> Any:
        return None

    def _find_column(self, name: Hashable) -> Any:
        return self.frame.get(name)


def _to_native_column(parameter: str, values: Any) -> Any:
    """Convert an array-like of shape (row_count,) or (row_count, 1) for ``to_vector``."""
    if type(values) is not np.ndarray:
        if isinstance(values, pd.Series | pd.Index):
            return values.array
        if isinstance(values, _NATIVE_COLUMN_TYPES):
            return values
        values = to_ndarray(values)
    if values.ndim == 1:
        return values
    if values.ndim == 2 and values.shape[1] == 1:
        return values[:, 0]
    raise ContractError(
        f"`{parameter}` must have one value per response; got shape {values.shape}. "
        "Flatten it, or select the column that contains the probability of a correct answer."
    )


def to_ndarray(values: Any) -> Array:
    """Convert an array-like of any shape, without losing masks or coercing values to strings."""
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.array(None), values.data)
    if hasattr(values, "detach"):  # A tensor, which may require a gradient or be on a GPU.
        values = values.detach().cpu()
    if not isinstance(values, list | tuple):
        return np.asarray(values)
    # NumPy's inference would coerce a number or NaN to a string if any other element is a string.
    objects = np.array(values, dtype=object)
    inferred_type = pd.api.types.infer_dtype(objects.ravel(), skipna=False)
    return np.array(values) if inferred_type in ("floating", "boolean") else objects
