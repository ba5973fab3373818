"""Selection of the steps that become the rows of the result of ``from_sequences``."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fig_frames._columnar.key_column import KeyColumn, get_key_examples
from fig_frames._columnar.vectors import Vector, get_change_mask
from fig_frames._contracts.exceptions import ContractError
from fig_frames._reshape.dtype_inference import PADDING, get_null_item_mask, get_padding_mask
from fig_frames._reshape.sequence_table import SequenceTable
from fig_frames._utils.formatting import format_count, format_values
from fig_frames._utils.typing import Array


class _MergedRepeats(NamedTuple):
    """The steps that were merged into a preceding step. Both arrays have shape (repeat_count,)."""

    step_indices: Array
    response_indices: Array
    """The result row into which each step was merged, in ascending order."""


class ResponseSelection:
    """The steps of a ``SequenceTable`` that become result rows.

    Parameters
    ----------
    table
        The parsed input.
    items
        The item of each step. Shape (step_count,).
    numeric_values
        ``y``, and ``is_repeat`` and ``selectmasks`` if the input has them. Shape (step_count,).
    merge_repeats
        Whether to merge each step that ``is_repeat`` marks into the first step of its response.

    Attributes
    ----------
    history_indices
        Each response's index in its student's history. Shape (response_count,).
    """

    def __init__(
        self,
        table: SequenceTable,
        items: Vector,
        numeric_values: Mapping[str, Array],
        merge_repeats: bool,
    ) -> None:
        self._table = table
        self._repeat_flags = numeric_values.get("is_repeat")
        self._merged_repeats: _MergedRepeats | None = None
        history_mask, excluded_mask = _compute_step_masks(table, items, numeric_values)
        # None means that every step is selected, which avoids a copy of each column.
        self._step_indices = None if history_mask.all() else np.flatnonzero(history_mask)

        student_offsets = self._compute_row_offsets()[np.append(table.first_row_mask, True)]
        # A student without steps would have a duplicate offset.
        student_offsets = student_offsets[np.append(get_change_mask(student_offsets), True)]
        student_starts = student_offsets[:-1]

        # Consecutive steps of one response share a response ID.
        repeat_mask = (
            None if self._repeat_flags is None else self.gather_steps(self._repeat_flags) > 0
        )
        if repeat_mask is not None and repeat_mask.any():
            repeat_mask[student_starts] = False
            response_ids = np.cumsum(~repeat_mask)
        else:
            response_ids = np.arange(student_offsets[-1])
            merge_repeats = False
        first_ids = response_ids.take(student_starts)
        self.history_indices: Array = response_ids - first_ids.repeat(np.diff(student_offsets))

        # Excluded steps count toward the history indices, so they are dropped only now.
        if excluded_mask is not None:
            included_indices = np.flatnonzero(~self.gather_steps(excluded_mask))
            response_ids = response_ids.take(included_indices)
            self._filter_selection(included_indices)
        if merge_repeats and len(response_ids):
            first_step_mask = np.append(True, get_change_mask(response_ids))
            self._merge_repeats(first_step_mask, self.gather_steps(numeric_values["y"]))
        self._row_response_counts = np.diff(self._compute_row_offsets())

    def gather_steps(self, step_values: Any) -> Any:
        """Return the elements of ``step_values``, of shape (step_count,), that are selected."""
        return step_values if self._step_indices is None else step_values.take(self._step_indices)

    def broadcast_rows(self, column: KeyColumn) -> KeyColumn:
        """Expand ``column`` from one value per input row to one value per response."""
        counts = self._row_response_counts
        if isinstance(column.values, np.ndarray):
            return column.with_values(column.values.repeat(counts))
        return column.take(np.arange(len(counts)).repeat(counts))

    def compute_positions(self) -> Array:
        """Return the result's ``position``: each response's index in its input row."""
        row_starts: Array = self._table.offsets[:-1].repeat(self._row_response_counts)
        step_indices = self._step_indices
        if step_indices is None:
            step_indices = np.arange(len(row_starts))
        return np.subtract(step_indices, row_starts, out=row_starts)

    def gather_first_predictions(self, step_predictions: Array) -> Array:
        """Return the prediction at each response's first step.

        It is NaN if that step is excluded or not in the input, because the outcome has leaked
        into the predictions of the later steps.
        """
        predictions = _replace_padding(self.gather_steps(step_predictions))
        if self._repeat_flags is None:
            return predictions
        return np.where(self.gather_steps(self._repeat_flags) > 0, np.nan, predictions)

    def compute_mean_predictions(self, step_predictions: Array) -> Array:
        """Return the mean of the non-null predictions at each response's steps."""
        means = _replace_padding(self.gather_steps(step_predictions))
        if self._merged_repeats is None:
            return means
        repeat_predictions = _replace_padding(
            step_predictions.take(self._merged_repeats.step_indices)
        )
        valid_mask = ~np.isnan(repeat_predictions)
        repeat_predictions = repeat_predictions[valid_mask]
        response_indices = self._merged_repeats.response_indices[valid_mask]

        # The repeats of one response are contiguous, so they form a segment.
        segment_offsets = np.flatnonzero(np.diff(response_indices, prepend=-1))
        merged_indices = response_indices.take(segment_offsets)
        first_predictions = means.take(merged_indices)
        repeat_counts = np.diff(segment_offsets, append=len(response_indices))
        counts = repeat_counts + ~np.isnan(first_predictions)
        sums = np.add.reduceat(repeat_predictions, segment_offsets)
        sums += np.nan_to_num(first_predictions)
        means[merged_indices] = sums / counts
        return means

    def _compute_row_offsets(self) -> Array:
        """Return the offset of each input row among the selected steps. Shape (row_count + 1,)."""
        offsets = self._table.offsets
        return offsets if self._step_indices is None else self._step_indices.searchsorted(offsets)

    def _filter_selection(self, indices: Array) -> None:
        """Keep only the steps at ``indices``, which index the current selection."""
        if self._step_indices is None:
            self._step_indices = indices
        else:
            self._step_indices = self._step_indices.take(indices)
        self.history_indices = self.history_indices.take(indices)

    def _merge_repeats(self, first_step_mask: Array, outcomes: Array) -> None:
        """Keep only the first step of each response, and record the other steps.

        Both arguments have one element per selected step.
        """
        repeat_indices = np.flatnonzero(~first_step_mask)
        if self._step_indices is None:
            step_indices = repeat_indices
        else:
            step_indices = self._step_indices.take(repeat_indices)
        # Unlike `!=`, this comparison is false if either outcome is NaN.
        conflict_mask = (
            np.abs(outcomes.take(repeat_indices) - outcomes.take(repeat_indices - 1)) > 0
        )
        if conflict_mask.any():
            raise _build_repeat_error(self._table, step_indices[conflict_mask])
        # Each repeat that is removed shifts the later indices down by one.
        response_indices = repeat_indices - np.arange(1, len(repeat_indices) + 1)
        self._merged_repeats = _MergedRepeats(step_indices, response_indices)
        self._filter_selection(np.flatnonzero(first_step_mask))


def _compute_step_masks(
    table: SequenceTable, items: Vector, numeric_values: Mapping[str, Array]
) -> tuple[Array, Array | None]:
    """Return masks of the steps in the students' histories, and of those that are excluded.

    Both have shape (step_count,). The second is None if ``selectmasks`` excludes no step.
    """
    outcomes = numeric_values["y"]
    history_mask = (outcomes != PADDING) & ~get_padding_mask(items)
    if outcomes.dtype == float:
        null_outcome_mask = np.isnan(outcomes)
        if null_outcome_mask.any():
            history_mask &= ~(null_outcome_mask & get_null_item_mask(items))
    if "is_repeat" in numeric_values:
        history_mask &= numeric_values["is_repeat"] != PADDING
    if "selectmasks" not in numeric_values:
        return history_mask, None

    excluded_mask = history_mask & (numeric_values["selectmasks"] != 1)
    if not excluded_mask.any():
        return history_mask, None
    # After a student's first row, excluded steps are the context of a sliding window. An earlier
    # row has already added them to the history.
    history_mask &= ~excluded_mask | table.first_row_mask.repeat(table.lengths)
    return history_mask, excluded_mask


def _replace_padding(predictions: Array) -> Array:
    """Return a float copy of ``predictions``, with NaN for ``PADDING``."""
    return np.where(predictions == PADDING, np.nan, predictions)


def _build_repeat_error(table: SequenceTable, step_indices: Array) -> ContractError:
    """Build the error for the repeats at ``step_indices``, which change the outcome."""
    row_indices = table.offsets.searchsorted(step_indices + 1) - 1
    student_examples = get_key_examples([table.students], row_indices)
    message = (
        "Column 'is_repeat' must mark only the additional steps of one response, but the outcome "
        f"changes at {format_count(len(step_indices), 'marked step')}, of students "
        f"{format_values(student_examples)}. If the column marks new attempts, drop it."
    )
    return table.source.build_error(message, "is_repeat", "is_repeat", student_examples)
