"""Assembly of the results table that ``.items`` reads, with one row per request and label."""

from typing import Any

import numpy as np
import pyarrow as pa

from fig_frames._columnar.conversion import replace_lone_surrogates
from fig_frames._columnar.key_column import KeyColumn
from fig_frames._columnar.result_frame import ResultFrame, build_result_frame
from fig_frames._contracts.parameter_validation import parse_optional_column_names
from fig_frames._replies.parse_context import ParseContext, ParsedAnswer
from fig_frames._utils.formatting import format_values
from fig_frames._utils.typing import Array, Library

_RESULT_COLUMNS = ("id", "item", "label", "prob", "top1_token", "top1_prob", "error")


def parse_keep_names(keep: Any) -> list[Any]:
    """Return ``keep`` as a list of names, none of which may be a result column."""
    names = parse_optional_column_names("keep", keep)
    reserved_names = [name for name in names if name in _RESULT_COLUMNS]
    if reserved_names:
        raise ValueError(
            "`keep` must not contain the name of a result column; got "
            f"{format_values(reserved_names)}. Remove it from `keep`, or rename it in the input."
        )
    return names


def get_label_counts(answers: list[ParsedAnswer]) -> Array:
    """Return the number of labels of each answer's item, with shape (answer_count,)."""
    return np.array([answer.item.decoder.label_count for answer in answers], np.intp)


def build_string_column(values: list[Any], codes: Array) -> KeyColumn:
    """Return the unnamed column ``values[codes]``, where each value is a string or None."""
    # Gathering nulls is as slow as gathering strings, so an all-null column is built directly.
    if not any(value is not None for value in values):
        return KeyColumn(None, pa.nulls(len(codes), pa.large_string()))
    return KeyColumn(None, pa.array(values, pa.large_string()), codes=codes)


def build_results_table(
    library: Library,
    context: ParseContext,
    key_columns: list[KeyColumn],
    keep_columns: list[KeyColumn],
    answers: list[ParsedAnswer],
    answer_codes: Array,
    probabilities: Array,
    top1_probabilities: Array,
) -> ResultFrame:
    """Expand each request to one row per label.

    ``probabilities`` has shape (row_count,). The other arrays and the columns have shape
    (request_count,). ``answer_codes`` contains each request's index in ``answers``.
    """
    label_counts = get_label_counts(answers)[answer_codes]
    label_offsets = np.array([answer.item.label_offset for answer in answers], np.intp)[
        answer_codes
    ]
    request_indices = np.arange(len(answer_codes)).repeat(label_counts)
    # A row's label is its item's label offset, plus its distance from its request's first row.
    label_offsets -= label_counts.cumsum() - label_counts
    label_codes = np.arange(len(request_indices)) + label_offsets[request_indices]
    row_answer_codes = answer_codes[request_indices]

    top1_tokens: list[str | None] = []
    for answer in answers:
        if answer.error:
            top1_tokens.append(None)
        else:
            matcher = answer.item.decoder.matcher
            top1_tokens.append(matcher.format_top1_token(answer.text, answer.label_index))
    errors = [answer.error and replace_lone_surrogates(answer.error) for answer in answers]

    columns: dict[Any, Any] = {
        "label": build_string_column(context.labels, label_codes),
        "prob": probabilities,
        "top1_token": build_string_column(top1_tokens, row_answer_codes),
        "top1_prob": top1_probabilities[request_indices],
        "error": build_string_column(errors, row_answer_codes),
    }
    for column in keep_columns:
        columns[column.name] = column.take(request_indices)
    row_keys = [column.take(request_indices) for column in key_columns]
    return build_result_frame(library, row_keys, columns)
