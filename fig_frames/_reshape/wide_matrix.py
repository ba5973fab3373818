"""Reading of a frame or an array as a student-by-item matrix of floats."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
from narwhals.dependencies import is_dask_dataframe

from fig_frames._columnar.key_column import KeyColumn
from fig_frames._contracts.constraints import FINITE, ID, ColumnSpec
from fig_frames._contracts.error_hints import FILL_OR_DROP_HINT
from fig_frames._contracts.exceptions import ContractError, map_combining_errors
from fig_frames._engine.array_validator import ArrayValidator
from fig_frames._reshape.dtype_inference import coerce_numeric
from fig_frames._reshape.list_parser import normalize_vector
from fig_frames._sources.arrays import to_ndarray
from fig_frames._sources.base import EagerSource
from fig_frames._sources.dispatch import create_source
from fig_frames._utils.formatting import format_values
from fig_frames._utils.typing import Array

_NON_ITEM_COLUMN_HINT = (
    "If it contains the student IDs, pass its name with student_id=. If it is not an item, drop it."
)


class WideMatrix(NamedTuple):
    """A matrix of outcomes or predictions, with its row and column labels."""

    values: Array
    """Floats of shape (student_count, item_count), with NaN for null."""
    students: KeyColumn | None
    """The row labels, or None if the rows have only indices."""
    items: list[Hashable] | None
    """The column labels, or None if the columns have only indices."""
    validator: ArrayValidator
    has_default_students: bool = False
    """Whether ``students`` is an unnamed pandas index of 0, 1, 2, ..., which may not be IDs."""
    has_default_items: bool = False
    """Whether ``items`` are the column names that a frame gets from an array."""


def is_array_like(matrix: object) -> bool:
    """Return whether ``matrix`` is an array or a nested sequence, as opposed to a frame."""
    if hasattr(type(matrix), "columns"):
        return False
    return isinstance(matrix, list | tuple) or hasattr(matrix, "__array__")


def unwrap_matrix(matrix: Any) -> Any:
    """Return a pandas frame if ``matrix`` wraps one, or is a Dask frame with a named index.

    An unnamed Dask index is not an ID, because it may restart in each partition.
    """
    native_matrix: Any = nw.to_native(matrix, pass_through=True)
    has_dask_ids = is_dask_dataframe(native_matrix) and native_matrix.index.name is not None
    return native_matrix.compute() if has_dask_ids else native_matrix


def read_matrix(matrix: Any, role: str, student_id: str | None) -> WideMatrix:
    """Read a frame or a 2-D array. Error messages refer to it as ``role``."""
    if is_array_like(matrix):
        return _read_array(to_ndarray(matrix), role)
    return _read_frame(matrix, role, student_id)


def validate_no_id_column(matrix: WideMatrix) -> None:
    """Raise if a column appears to contain numeric IDs, which would be unpacked as an item."""
    assert matrix.items is not None
    for name, values in zip(matrix.items, matrix.values.T, strict=True):
        is_integral = len(values) > 2 and (values == np.floor(values)).all()
        if is_integral and len(np.unique(values)) == len(values) and values.max() > 2:
            raise ContractError(
                f"Column {name!r} of the {matrix.validator.role} frame has a distinct integer in "
                f"every row, so it is probably not an item. {_NON_ITEM_COLUMN_HINT}"
            )


def validate_unique_row_numbers(frame: Any, student_id: str | None) -> None:
    """Raise if the student IDs would be read from an unnamed integer index that has duplicates."""
    if student_id is not None or not isinstance(frame, pd.DataFrame):
        return
    index = frame.index
    if index.name is None and index.inferred_type == "integer" and index.has_duplicates:
        duplicate_labels = index[index.duplicated()].unique().tolist()
        raise ContractError(
            f"The unnamed index of `outcomes` is the default student ID, but its {len(index):,} "
            f"rows have duplicate labels, as after `pd.concat`: {format_values(duplicate_labels)}. "
            "If each row is a different student, call `.reset_index(drop=True)` on each matrix. "
            "If equal labels are the same student, call `.rename_axis('student_id')`."
        )


def _read_array(array: Array, role: str) -> WideMatrix:
    if array.ndim != 2:
        raise ContractError(
            f"`{role}` must be two-dimensional, with one row per student and one column per item; "
            f"got shape {array.shape}."
        )
    validator = ArrayValidator(role, FILL_OR_DROP_HINT, "pandas")
    flattened: Any = array.ravel()
    if array.dtype.kind not in "biuf":
        flattened = pd.Series(flattened)
    values = coerce_numeric(flattened, ColumnSpec(role, FINITE), validator)
    return WideMatrix(values.astype(float, copy=False).reshape(array.shape), None, None, validator)


def _read_frame(frame: Any, role: str, student_id: str | None) -> WideMatrix:
    source = create_source(frame, role)
    index = frame.index if isinstance(frame, pd.DataFrame) else None
    if index is not None and frame.columns.nlevels > 1:
        raise ContractError(
            f"The column names of the {role} frame must have one level; got "
            f"{frame.columns.nlevels}. Drop the other levels."
        )
    column_names = list(source.get_column_names())
    has_ids_in_index = (
        index is not None and student_id not in column_names and student_id in (None, index.name)
    )
    id_columns = []
    if student_id is not None and not has_ids_in_index:
        id_columns.append(source.resolve_column(student_id, "student_id", ID))
    if len(set(column_names)) < len(column_names):
        column_index = pd.Index(column_names)
        duplicate_names = list(column_index[column_index.duplicated()])
        raise ContractError(
            f"The {role} frame has duplicate column names: {format_values(duplicate_names)}."
        )
    id_names = [column.name for column in id_columns]
    item_names = [name for name in column_names if name not in id_names]
    item_columns = [ColumnSpec(name, FINITE, nullable=True) for name in item_names]

    eager_source = source.collect([*id_columns, *item_columns])
    validator = ArrayValidator(role, FILL_OR_DROP_HINT, source.library)
    values = _convert_numeric_frame(eager_source.frame, id_names)
    if values is None or np.isinf(values).any():
        values = _read_item_columns(eager_source, item_columns, validator)

    students = None
    has_default_students = False
    if id_columns:
        students = _read_student_ids(eager_source, id_columns[0])
    elif index is not None:
        students = _read_index_ids(index, role)
        has_default_students = index.name is None and index.equals(pd.RangeIndex(len(index)))
    has_named_columns = index is not None and frame.columns.name is not None
    has_default_items = not has_named_columns and _are_default_names(item_names)
    return WideMatrix(
        values, students, item_names, validator, has_default_students, has_default_items
    )


def _are_default_names(names: list[Hashable]) -> bool:
    """Return whether ``names`` count from 0, as in pandas, or from "column_0", as in Polars."""
    return all(str(name).removeprefix("column_") == str(index) for index, name in enumerate(names))


def _convert_numeric_frame(frame: Any, id_names: list[Any]) -> Array | None:
    """Convert all columns except ``id_names`` to floats, or return None unless all are numeric.

    Numeric columns need no parsing, and reading them one at a time would take twice as long.
    """
    if isinstance(frame, pd.DataFrame):
        for name in id_names:
            item_indices = np.delete(np.arange(frame.shape[1]), frame.columns.get_loc(name))
            frame = frame.take(item_indices, axis=1)
        dtypes = set(frame.dtypes.values)
        if all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
            return np.asarray(frame.to_numpy(float))
    elif isinstance(frame, pl.DataFrame) and frame.width > len(id_names):
        frame = frame.clone()
        for name in id_names:
            frame.drop_in_place(name)
        if all(dtype.is_float() or dtype.is_integer() for dtype in set(frame.dtypes)):
            return np.asarray(frame.to_numpy(), float)
    return None


def _read_item_columns(
    source: EagerSource, columns: list[ColumnSpec], validator: ArrayValidator
) -> Array:
    """Parse ``columns`` to floats of shape (student_count, item_count)."""
    values = np.empty((len(source), len(columns)), order="F")

    def fill_column(item_index: int) -> None:
        values[:, item_index] = _read_item_column(source, columns[item_index], validator)

    map_combining_errors(fill_column, range(len(columns)))
    return values


def _read_item_column(source: EagerSource, column: ColumnSpec, validator: ArrayValidator) -> Array:
    values = np.asarray(source.read_numeric(column))
    # `read_numeric` also returns infinity for a string that it cannot parse.
    if values.dtype.kind == "f" and np.isinf(values).any():
        try:
            validator.validate_numeric(source.read_vector(column), column)
        except ContractError as error:
            raise ContractError(f"{error} {_NON_ITEM_COLUMN_HINT}", error.failure) from None
    return values


def _read_student_ids(source: EagerSource, column: ColumnSpec) -> KeyColumn:
    return source.build_key_column(column, normalize_vector(source.read_vector(column)))


def _read_index_ids(index: Any, role: str) -> KeyColumn:
    """Read the student IDs from a pandas index."""
    if index.nlevels > 1:
        raise ContractError(
            f"The index of the {role} frame must have one level; got {index.nlevels}. "
            "Keep only the level that contains the student IDs."
        )
    source = create_source(pd.DataFrame({"index": index}, copy=False), role).collect([])
    return _read_student_ids(source, ColumnSpec("index", ID))
