"""The input of ``from_sequences``, sorted by student and parsed into one value per step."""

from collections.abc import Mapping

import numpy as np

from fig_frames._columnar.key_column import get_key_examples
from fig_frames._columnar.vectors import Vector, get_change_mask, is_string, to_arrow
from fig_frames._contracts.constraints import ColumnSpec
from fig_frames._contracts.error_hints import FILL_OR_DROP_HINT
from fig_frames._contracts.exceptions import map_combining_errors
from fig_frames._engine.array_validator import ArrayValidator
from fig_frames._reshape.dtype_inference import get_null_or_nan_mask
from fig_frames._reshape.list_parser import (
    RaggedArray,
    is_list_vector,
    normalize_vector,
    parse_sequences,
)
from fig_frames._sources.base import EagerSource
from fig_frames._utils.expressions import reduce_and
from fig_frames._utils.formatting import format_count, format_values
from fig_frames._utils.typing import Array


class SequenceTable:
    """The input rows that are not entirely null, stably sorted by student.

    A step is one element of a row's sequences.

    Attributes
    ----------
    students
        The student of each row. Shape (row_count,).
    first_row_mask
        Whether each row is its student's first. Shape (row_count,).
    lengths
        The step count of each row. Shape (row_count,).
    offsets
        The index of each row's first step, followed by step_count. Shape (row_count + 1,).
    step_values
        The concatenated sequences of each column, by alias. Shape (step_count,).
    has_typed_items
        Whether the items have a dtype in the input, as opposed to comma-separated strings.
    """

    def __init__(
        self, source: EagerSource, student_column: ColumnSpec, columns: Mapping[str, ColumnSpec]
    ) -> None:
        self.source = source
        self.validator = ArrayValidator(source.role, FILL_OR_DROP_HINT, source.library)
        self._outcome_column = columns["y"]
        raw_vectors = map_combining_errors(source.read_vector, [student_column, *columns.values()])
        student_ids, *sequence_vectors = map(normalize_vector, raw_vectors)
        vectors = dict(zip(columns, sequence_vectors, strict=True))

        row_indices = _find_nonempty_rows(student_ids, vectors)
        if len(row_indices):
            student_codes, _ = self.validator.factorize_keys(
                student_ids.take(row_indices), student_column
            )
        else:
            student_codes = row_indices
        self._row_order = row_indices.take(student_codes.argsort(kind="stable"))
        self._is_identity_order = np.array_equal(self._row_order, np.arange(len(student_ids)))
        self.students = source.build_key_column(student_column, self._reorder_rows(student_ids))
        student_change_mask = get_change_mask(np.sort(student_codes))
        self.first_row_mask = np.append(True, student_change_mask)[: len(student_codes)]
        self.has_typed_items = not is_string(vectors["item_id"])

        sequences = {
            alias: parse_sequences(self._reorder_rows(vector), allow_floats=alias != "item_id")
            for alias, vector in vectors.items()
        }
        for alias, column in columns.items():
            if is_list_vector(sequences[alias].values):
                dtype_name = str(to_arrow(vectors[alias]).type)
                problem = (
                    f"must have one value per step; got nested lists of dtype {dtype_name}. "
                    "Flatten them, or join the elements of each inner list into one string."
                )
                raise source.build_column_error(column.name, problem, "dtype", [dtype_name])
        # The outcomes determine the length. Their trailing commas count where there are items.
        outcomes = sequences["y"]
        required_lengths = np.maximum(sequences["item_id"].lengths, outcomes.lengths)
        max_lengths = outcomes.lengths + outcomes.trailing_counts
        self.lengths: Array = np.minimum(required_lengths, max_lengths)
        self.offsets = np.append(0, self.lengths.cumsum())
        step_vectors = map_combining_errors(
            lambda alias: self.align_steps(sequences[alias], columns[alias]), columns
        )
        self.step_values = dict(zip(columns, step_vectors, strict=True))

    def read_column(self, column: ColumnSpec) -> Vector:
        """Read ``column`` unparsed, in this table's row order. Shape (row_count,)."""
        return self._reorder_rows(normalize_vector(self.source.read_vector(column)))

    def align_steps(self, sequences: RaggedArray, column: ColumnSpec) -> Vector:
        """Return one value of ``sequences`` per step, or raise if a row's length differs."""
        mismatched_rows = np.flatnonzero(~sequences.can_pad_to(self.lengths))
        if len(mismatched_rows):
            student_examples = get_key_examples([self.students], mismatched_rows)
            first_row = mismatched_rows[0]
            problem = (
                f"must have the same sequence lengths as {self._outcome_column.name!r}, but "
                f"differs in {format_count(len(mismatched_rows), 'row')}, of students "
                f"{format_values(student_examples)}. The first such row has length "
                f"{sequences.lengths[first_row]}; expected {self.lengths[first_row]}. "
                "Check whether the file is truncated. If predictions start at the second step, "
                "pad the first step."
            )
            raise self.source.build_column_error(
                column.name, problem, "equal_length", student_examples
            )
        return sequences.pad_to(self.lengths)

    def _reorder_rows(self, vector: Vector) -> Vector:
        return vector if self._is_identity_order else vector.take(self._row_order)


def _find_nonempty_rows(student_ids: Vector, vectors: Mapping[str, Vector]) -> Array:
    """Return the indices of the rows in which the student ID or any of ``vectors`` is not null."""
    row_indices: Array = np.arange(len(student_ids))
    if get_null_or_nan_mask(student_ids).any():
        null_masks = [get_null_or_nan_mask(vector) for vector in (student_ids, *vectors.values())]
        row_indices = row_indices[~reduce_and(null_masks)]
    return row_indices
