"""Conversion from one row per sequence, which is pyKT's format, to one row per response."""

from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from fig_frames._columnar.key_column import KeyColumn
from fig_frames._columnar.result_frame import ResultFrame, build_result_frame
from fig_frames._columnar.vectors import Vector, is_string
from fig_frames._contracts.column_resolution import find_matching_columns
from fig_frames._contracts.constraints import GROUP, ID, SEQUENCE, ColumnSpec
from fig_frames._contracts.exceptions import map_combining_errors
from fig_frames._contracts.parameter_validation import parse_column_names, validate_choice
from fig_frames._reshape.dtype_inference import (
    cast_tokens,
    coerce_ids,
    coerce_numeric,
    normalize_tokens,
)
from fig_frames._reshape.list_parser import is_list_vector, parse_sequences
from fig_frames._reshape.response_selection import ResponseSelection
from fig_frames._reshape.result_columns import build_outcome_column, validate_result_column_names
from fig_frames._reshape.sequence_table import SequenceTable
from fig_frames._sources.base import Frame, FrameSource
from fig_frames._sources.column_selection import ColumnNames, resolve_columns
from fig_frames._sources.dispatch import create_source
from fig_frames._sources.entry_points import returns_frame

_OPTIONAL_FLAG_COLUMNS = ("selectmasks", "is_repeat")


@returns_frame
def from_sequences(
    frame: Frame,
    *,
    student_id: str = "uid",
    item_id: str = "questions",
    y: str = "responses",
    y_pred: ColumnNames | None = None,
    keep: ColumnNames = (),
    repeats: Literal["first", "mean", "keep"] = "first",
) -> ResultFrame:
    """Convert sequences, stored as lists or comma-separated strings, to one row per response.

    A step is one element of a sequence. Steps whose item or outcome is -1 are padding, and are
    dropped, as are steps that a ``selectmasks`` column excludes. Each student's rows must be in
    chronological order.

    Parameters
    ----------
    frame
        One row per sequence. A student may have several rows.
    student_id, item_id, y
        The columns of the student ID, the item sequence and the outcome sequence.
    y_pred
        A column of predictions, which is renamed ``y_pred``, or a list of columns, which keep
        their names. A prediction of -1 becomes null.
    keep
        Other columns to include in the result. Each may have one value per row or one per step.
    repeats
        How to handle a response that spans several steps, as marked by an ``is_repeat`` column.
        ``"first"`` keeps its first step, the only one whose prediction cannot depend on the
        outcome. ``"mean"`` gives that row the mean of the steps' predictions. ``"keep"`` keeps
        every step.

    Returns
    -------
    DataFrame
        ``student_id``, ``item_id``, ``y``, the predictions, ``position`` (the index in the input
        row), ``step`` (the index in the student's history) and the ``keep`` columns. Sorted by
        student, and otherwise in input order.

    Examples
    --------
    >>> import pandas as pd
    >>> chunks = pd.DataFrame(
    ...     {"uid": [4, 4], "questions": ["7,8", "9,-1"], "responses": ["1,0", "1,-1"]}
    ... )
    >>> from_sequences(chunks)
       student_id  item_id  y  position  step
    0           4        7  1         0     0
    1           4        8  0         1     1
    2           4        9  1         0     2
    """
    validate_choice("repeats", repeats, ("first", "mean", "keep"))
    prediction_names = [] if y_pred is None else parse_column_names("y_pred", y_pred)
    is_keep_empty = isinstance(keep, list | tuple) and not keep
    keep_names = [] if is_keep_empty else parse_column_names("keep", keep)
    source = create_source(frame, "sequences")
    source.require_columns(
        {
            "student_id": student_id,
            "item_id": item_id,
            "y": y,
            "y_pred": prediction_names,
            "keep": keep_names,
        }
    )

    step_columns = _resolve_step_columns(source, item_id, y)
    prediction_columns = {}
    if prediction_names:
        prediction_columns = resolve_columns(source, prediction_names, "y_pred", SEQUENCE, "y_pred")
    keep_columns = []
    if keep_names:
        keep_columns = list(resolve_columns(source, keep_names, "keep", SEQUENCE, "keep").values())
    student_column = source.resolve_column(student_id, "student_id", ID)
    if isinstance(y_pred, str):
        model_names: list[Any] = ["y_pred"]
    else:
        model_names = [column.name for column in prediction_columns.values()]
    validate_result_column_names(
        ["position", "step", *model_names, *(column.name for column in keep_columns)]
    )
    step_columns |= prediction_columns

    eager_source = source.collect([student_column, *step_columns.values(), *keep_columns])
    table = SequenceTable(eager_source, student_column, step_columns)
    items = table.step_values["item_id"]
    if not table.has_typed_items:
        items = normalize_tokens(items)
    numeric_aliases = [alias for alias in step_columns if alias != "item_id"]
    numeric_arrays = map_combining_errors(
        lambda alias: coerce_numeric(
            table.step_values[alias], step_columns[alias], table.validator
        ),
        numeric_aliases,
    )
    numeric_values = dict(zip(numeric_aliases, numeric_arrays, strict=True))
    selection = ResponseSelection(table, items, numeric_values, merge_repeats=repeats != "keep")

    # The item dtype is inferred after the selection, so that dropped steps do not affect it.
    if table.has_typed_items:
        items = coerce_ids(selection.gather_steps(items), step_columns["item_id"], table.validator)
    else:
        items = cast_tokens(selection.gather_steps(items))
    result_columns: dict[Any, Any] = {
        "y": build_outcome_column(
            selection.gather_steps(numeric_values["y"]), table.validator.library
        )
    }
    for name, alias in zip(model_names, prediction_columns, strict=True):
        if repeats == "first":
            result_columns[name] = selection.gather_first_predictions(numeric_values[alias])
        else:
            result_columns[name] = selection.compute_mean_predictions(numeric_values[alias])
    result_columns["position"] = selection.compute_positions()
    result_columns["step"] = selection.history_indices
    for column in keep_columns:
        result_columns[column.name] = _unpack_keep_column(table, selection, column)
    students = selection.broadcast_rows(table.students).rename("student_id")
    keys = [students, KeyColumn("item_id", items)]
    return build_result_frame(source.library, keys, result_columns, copy=False)


def _resolve_step_columns(source: FrameSource, item_id: str, y: str) -> dict[str, ColumnSpec]:
    """Resolve the items, the outcomes and the flag columns that ``source`` has, by alias."""
    names_by_alias = {"item_id": item_id, "y": y}
    for name in _OPTIONAL_FLAG_COLUMNS:
        if find_matching_columns(name, source.get_column_names()):
            names_by_alias[name] = name
    return {
        alias: source.resolve_column(name, alias, SEQUENCE)
        for alias, name in names_by_alias.items()
    }


def _build_step_column(table: SequenceTable, column: ColumnSpec, values: Vector) -> KeyColumn:
    """Build a ``keep`` column. In pandas, integers with nulls get the dtype ``Int64``."""
    has_null_integers = (
        not isinstance(values, np.ndarray) and values.type == pa.int64() and values.null_count > 0
    )
    dtype = pd.Int64Dtype() if has_null_integers and table.source.library == "pandas" else None
    return KeyColumn(column.name, values, dtype)


def _unpack_keep_column(
    table: SequenceTable, selection: ResponseSelection, column: ColumnSpec
) -> KeyColumn:
    """Return one value of a ``keep`` column per response.

    A list column has one value per step. So does a string column whose token count equals the
    step count in most multi-step rows. Any other column has one value per input row.
    """
    vector = table.read_column(column)
    if is_list_vector(vector):
        step_values = table.align_steps(parse_sequences(vector), column)
        return _build_step_column(table, column, selection.gather_steps(step_values))
    if is_string(vector):
        sequences = parse_sequences(vector)
        multi_step_mask = table.lengths > 1
        match_count = np.count_nonzero(sequences.can_pad_to(table.lengths) & multi_step_mask)
        if 2 * match_count > multi_step_mask.sum():
            tokens = selection.gather_steps(normalize_tokens(table.align_steps(sequences, column)))
            return _build_step_column(table, column, cast_tokens(tokens, allow_floats=True))
    group_column = column._replace(constraint=GROUP)
    row_values = table.source.build_key_column(group_column, table.read_column(group_column))
    return selection.broadcast_rows(row_values)
