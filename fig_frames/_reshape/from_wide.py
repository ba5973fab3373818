"""Conversion from student-by-item matrices to one row per response."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, overload

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from numpy.typing import ArrayLike

from fig_frames._columnar.key_column import KeyColumn
from fig_frames._columnar.result_frame import ResultFrame, build_result_frame
from fig_frames._columnar.vectors import Vector, is_integer, to_arrow, to_list
from fig_frames._contracts.constraints import ID, ColumnSpec
from fig_frames._contracts.exceptions import ContractError
from fig_frames._reshape.list_parser import normalize_vector
from fig_frames._reshape.result_columns import build_outcome_column, validate_result_column_names
from fig_frames._reshape.wide_matrix import (
    WideMatrix,
    is_array_like,
    read_matrix,
    unwrap_matrix,
    validate_no_id_column,
    validate_unique_row_numbers,
)
from fig_frames._sources.arrays import ArraySource
from fig_frames._sources.base import Frame
from fig_frames._sources.dispatch import create_source
from fig_frames._sources.entry_points import shorten_traceback
from fig_frames._utils.formatting import format_count, format_values
from fig_frames._utils.typing import Array

Matrix: TypeAlias = "Frame | ArrayLike"
Predictions: TypeAlias = "Matrix | Mapping[str, Matrix] | None"


@overload
def from_wide(
    outcomes: pl.DataFrame | pl.LazyFrame,
    y_pred: Predictions = None,
    *,
    student_id: str | None = None,
) -> pl.DataFrame: ...


@overload
def from_wide(
    outcomes: pd.DataFrame | Array | Sequence[Any],
    y_pred: Predictions = None,
    *,
    student_id: str | None = None,
) -> pd.DataFrame: ...


@overload
def from_wide(
    outcomes: Matrix, y_pred: Predictions = None, *, student_id: str | None = None
) -> Any: ...


@shorten_traceback
def from_wide(
    outcomes: Matrix,
    y_pred: Predictions = None,
    *,
    student_id: str | None = None,
) -> ResultFrame:
    """Convert a student-by-item matrix to one row per response, omitting null outcomes.

    Parameters
    ----------
    outcomes
        A frame or a 2-D array, with one row per student and one column per item. A frame's column
        names are the item IDs.
    y_pred
        A matrix of predictions, or a dict of matrices by model name. Two frames are aligned on
        their student IDs and column names. Without IDs, as in an array, rows align by position.
        If one frame has the default labels 0, 1, 2, ..., the other must not be shuffled.
    student_id
        The frames' column of student IDs. By default, the IDs are the pandas index, or else the
        row indices. An unnamed integer index must have no duplicates.

    Returns
    -------
    DataFrame
        ``student_id``, ``item_id``, ``y`` and the predictions, in the row-major order of
        ``outcomes``. An array gives a pandas frame.

    Examples
    --------
    >>> import pandas as pd
    >>> answers = pd.DataFrame({"q1": [1, 0], "q2": [None, 1]}, index=["ann", "bo"])
    >>> from_wide(answers, y_pred=[[0.8, 0.7], [0.4, 0.6]])
      student_id item_id  y  y_pred
    0        ann      q1  1     0.8
    1         bo      q1  0     0.4
    2         bo      q2  1     0.6
    """
    if y_pred is None:
        y_pred = {}
    predictions_by_model = y_pred if isinstance(y_pred, Mapping) else {"y_pred": y_pred}
    validate_result_column_names(list(predictions_by_model))
    if student_id is not None and is_array_like(outcomes):
        raise ValueError(
            f"`student_id={student_id!r}` names a column of a frame, but `outcomes` is an array."
        )
    outcomes = unwrap_matrix(outcomes)
    outcome_matrix = read_matrix(outcomes, "outcomes", student_id)
    validate_unique_row_numbers(outcomes, student_id)
    library = outcome_matrix.validator.library

    # Each index array has shape (response_count,). In-place addition avoids a temporary.
    observed_mask = ~np.isnan(outcome_matrix.values)
    student_count, item_count = observed_mask.shape
    row_major_indices = np.flatnonzero(observed_mask)
    student_indices = np.arange(student_count).repeat(np.count_nonzero(observed_mask, axis=1))
    item_indices = student_indices * -item_count
    item_indices += row_major_indices
    column_major_indices = item_indices * student_count
    column_major_indices += student_indices

    def gather_observed(values: Array) -> Array:
        # A frame's values are column-major, and `take` would first copy them to row-major order.
        if values.flags.f_contiguous:
            return np.asarray(values.T.take(column_major_indices))
        return np.asarray(values.take(row_major_indices))

    students = _build_student_column(outcome_matrix, student_indices, observed_mask)
    columns = {"y": build_outcome_column(gather_observed(outcome_matrix.values), library)}
    if student_id is None and outcome_matrix.items is not None and columns["y"].dtype == float:
        validate_no_id_column(outcome_matrix)
    for model_name, matrix in predictions_by_model.items():
        predictions = unwrap_matrix(matrix)
        id_name = student_id
        if id_name is None:
            id_name = _find_reset_index_column(predictions, outcomes)
        prediction_matrix = read_matrix(predictions, model_name, id_name)
        if id_name is None and prediction_matrix.items not in (None, outcome_matrix.items):
            validate_no_id_column(prediction_matrix)
        columns[model_name] = gather_observed(
            _align_predictions(
                prediction_matrix, outcome_matrix, observed_mask, has_id_column=id_name is not None
            )
        )
    items = KeyColumn("item_id", _build_item_ids(outcome_matrix), codes=item_indices)
    return build_result_frame(library, [students, items], columns, copy=False)


def _build_student_column(
    matrix: WideMatrix, student_indices: Array, observed_mask: Array
) -> KeyColumn:
    """Build the result's ``student_id``. Raise if a student with a response has a null ID."""
    students = matrix.students
    if students is None:
        return KeyColumn("student_id", student_indices)
    if len(student_indices) and not is_integer(students.values):
        observed_ids = students.values.take(np.flatnonzero(observed_mask.any(axis=1)))
        # Factorization validates the IDs. Its result is not needed.
        matrix.validator.factorize_keys(observed_ids, ColumnSpec(students.name, ID))
    return students.take(student_indices).rename("student_id")


def _build_item_ids(matrix: WideMatrix) -> Vector:
    """Return the column labels as a vector, or the column indices if there are no labels."""
    if not matrix.items:
        return np.arange(matrix.values.shape[1])
    if all(type(name) is str for name in matrix.items):
        return normalize_vector(pa.array(matrix.items))
    source = ArraySource({"column names": matrix.items}, "outcomes", matrix.validator.library)
    return normalize_vector(source.read_vector(ColumnSpec("column names", ID)))


def _find_reset_index_column(predictions: Any, outcomes: Any) -> Any:
    """Return the column of ``predictions`` that ``outcomes.reset_index()`` would add, or None."""
    if not isinstance(outcomes, pd.DataFrame) or is_array_like(predictions):
        return None
    name = "index" if outcomes.index.name is None else outcomes.index.name
    prediction_names = create_source(predictions, "y_pred").get_column_names()
    return name if name in prediction_names and name not in outcomes.columns else None


def _align_predictions(
    predictions: WideMatrix, outcomes: WideMatrix, observed_mask: Array, *, has_id_column: bool
) -> Array:
    """Return the values of ``predictions`` in the row and column order of ``outcomes``.

    ``has_id_column`` is whether ``predictions`` has a column of IDs, which are never positions.
    """
    if not observed_mask.any():
        return outcomes.values
    values = predictions.values
    role = predictions.validator.role
    if predictions.students is not None and outcomes.students is not None:
        prediction_ids = predictions.students.values
        outcome_ids = outcomes.students.values
        if not to_arrow(prediction_ids).equals(to_arrow(outcome_ids)):
            required_mask = observed_mask.any(axis=1)
            labels = (to_list(prediction_ids), to_list(outcome_ids))
            row_indexer = _get_label_indexer(*labels, required_mask, role, "student")
            has_default_ids = predictions.has_default_students or outcomes.has_default_students
            if has_default_ids and not has_id_column:
                _validate_default_labels(*labels, row_indexer, required_mask, role, "index")
            values = values.take(row_indexer, axis=0)
    if None not in (predictions.items, outcomes.items) and predictions.items != outcomes.items:
        required_mask = observed_mask.any(axis=0)
        column_indexer = _get_label_indexer(
            predictions.items, outcomes.items, required_mask, role, "item"
        )
        if predictions.has_default_items or outcomes.has_default_items:
            _validate_default_labels(
                predictions.items, outcomes.items, column_indexer, required_mask, role, "columns"
            )
        values = values.take(column_indexer, axis=1)
    if values.shape != observed_mask.shape:
        student_count, item_count = observed_mask.shape
        raise ContractError(
            f"`{role}` has {format_count(values.shape[0], 'student')} and "
            f"{format_count(values.shape[1], 'item')}, but `outcomes` has {student_count:,} and "
            f"{item_count:,}. Matrices without labels are aligned by position, so their shapes "
            "must be equal."
        )
    return values


def _validate_default_labels(
    prediction_labels: Any,
    outcome_labels: Any,
    indexer: Array,
    required_mask: Any,
    role: str,
    axis_name: str,
) -> None:
    """Raise if default labels make the alignment by label, as in ``indexer``, ambiguous.

    Default labels may be IDs, or may have been assigned after a shuffle or a filter. ``indexer``
    and ``required_mask`` have one element per outcome label, as in ``_get_label_indexer``.
    """
    has_same_positions = np.array_equal(indexer[required_mask], np.flatnonzero(required_mask))
    if has_same_positions and len(prediction_labels) <= len(outcome_labels):
        return
    # A filter keeps the labels in order, and the longer predictions cannot align by position.
    is_filtered = not has_same_positions and len(prediction_labels) > len(outcome_labels)
    if is_filtered and (np.diff(indexer[required_mask]) > 0).all():
        return
    raise ContractError(
        f"The alignment of `{role}` with `outcomes` is ambiguous, because their {axis_name} labels "
        f"differ and default labels may not be IDs. `{role}` has {len(prediction_labels):,} "
        f"({format_values(prediction_labels)}), and `outcomes` has {len(outcome_labels):,} "
        f"({format_values(outcome_labels)}). To align by position, pass `predictions.to_numpy()`. "
        "To align by label, pass `predictions.loc[outcomes.index, outcomes.columns]`, or "
        "`predictions.select(outcomes.columns)` in Polars."
    )


def _get_label_indexer(
    prediction_labels: Any, outcome_labels: Any, required_mask: Any, role: str, label_noun: str
) -> Array:
    """Return the index in ``prediction_labels`` of each element of ``outcome_labels``.

    ``required_mask`` marks the outcome labels that have a response. Any other label may be
    missing, and then gets index 0. ``role`` and ``label_noun`` are for error messages.
    """
    prediction_index = pd.Index(prediction_labels, dtype=object)
    outcome_index = pd.Index(outcome_labels, dtype=object)
    for labels in (prediction_index.dropna(), outcome_index.dropna()):
        if labels.has_duplicates:
            duplicate_labels = list(labels[labels.duplicated()])
            raise ContractError(
                f"`{role}` cannot be aligned with `outcomes`, because of duplicate {label_noun} "
                f"IDs: {format_values(duplicate_labels)}. Pass frames that have the same rows in "
                "the same order."
            )
    (non_null_indices,) = prediction_index.notna().nonzero()
    indexer = prediction_index[non_null_indices].get_indexer(outcome_index)
    missing_mask = (indexer < 0) & required_mask
    if missing_mask.any():
        raise ContractError(
            f"`{role}` is missing {format_count(int(missing_mask.sum()), label_noun)} of "
            f"`outcomes`: {format_values(list(outcome_index[missing_mask]))}. Its labels are "
            f"{format_values(prediction_labels)}. Use the same labels in both frames, or pass an "
            "array to align by position."
        )
    # The indexer is -1 for a missing label, which selects the appended 0.
    return np.asarray(np.append(non_null_indices, 0).take(indexer))
