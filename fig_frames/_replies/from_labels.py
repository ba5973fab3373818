"""``from_labels``: convert a frame of labels or of model text to the results table."""

import re
from functools import partial
from typing import Any

import numpy as np

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._columnar.vectors import to_list
from fig_frames._contracts.column_resolution import find_matching_columns
from fig_frames._contracts.constraints import GROUP, ID, LABEL, PROBABILITY, ColumnSpec
from fig_frames._contracts.exceptions import ContractError
from fig_frames._contracts.parameter_validation import validate_boolean
from fig_frames._labels.instrument import Instruments
from fig_frames._labels.tokens import format_label
from fig_frames._replies.adapters.reply_model import (
    FailedRequestError,
    InvalidRecordError,
    UnreadAnswerError,
)
from fig_frames._replies.answer_rows import AnswerRows
from fig_frames._replies.location.json_scanner import SINGLE_LABEL_HINT
from fig_frames._replies.parse_context import ParseContext, ParsedAnswer
from fig_frames._replies.result_table import (
    build_results_table,
    build_string_column,
    parse_keep_names,
)
from fig_frames._replies.runs.answer_validation import WarningMessages, validate_answers
from fig_frames._replies.runs.partitions import (
    Partition,
    find_representative_rows,
)
from fig_frames._replies.runs.run_checks import check_runs
from fig_frames._replies.runs.run_corrections import RunAnswers
from fig_frames._replies.text_parser import (
    MISSING_ANSWER_REASON,
    PANDAS_NULL_STRINGS,
    find_nulled_label_errors,
    parse_text_answer,
)
from fig_frames._replies.vote_probabilities import compute_vote_probabilities, validate_confidence
from fig_frames._sources.base import Frame, FrameSource
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.dispatch import create_source
from fig_frames._sources.entry_points import returns_frame
from fig_frames._utils.formatting import format_count, format_values
from fig_frames._utils.typing import Array

_CONFIDENCE_CONSTRAINT = PROBABILITY._replace(get_hint=lambda _: "Write 85% as 0.85.")
_LIST_HINT = f"It contains lists. {SINGLE_LABEL_HINT}."


@returns_frame
def from_labels(
    frame: Frame,
    instrument: Instruments,
    *,
    id: str = "id",
    item: str = "item",
    label: str = "label",
    confidence: str | None = None,
    after: str | None = None,
    pattern: str | re.Pattern[str] | None = None,
    field: str | None = None,
    keep: ColumnNames = (),
    samples: bool = False,
) -> ResultFrame:
    """Convert answers without logprobs to one row per document, item and label.

    An answer is a label, or a model's text, which is parsed by the same rules as a reply in
    ``from_logprobs``. The matched label gets probability 1. Text that matches no label gives every
    label 0. A null, blank or ambiguous answer, such as "No doubt, yes.", is a failed request. Rows
    with the same document, item and ``keep`` values are samples of one request, and each label gets
    its proportion of them.

    Parameters
    ----------
    frame
        One row per answer. Without an ``item`` column, the frame has one column for each of the
        instrument's items, or else ``label`` contains the answers to a single item.
    instrument
        The ``Instrument`` with the labels, or a mapping from each item to its ``Instrument``.
    id, item, label
        The names of the document, item and answer columns.
    confidence
        The name of a column with values in [0, 1]. The answer's label gets that probability, and
        the remainder is divided equally among the other labels.
    after
        The answer starts after the last occurrence of this string, such as ``"Answer:"``. Case and
        Markdown marks are ignored, and it must match at word boundaries.
    pattern
        A regular expression with one group, which contains the answer. The last match counts, and
        an answer without a match is a failed request. It excludes ``after``.
    field
        The key that contains the answer in JSON. The default is the key that equals the item, or
        else the only key if most of the item's answers have it.
    keep
        Additional columns, such as the prompt's name, which become the last columns of the result.
        Models or prompts that they distinguish are checked separately.
    samples
        Whether repeated requests are samples even though the frame has further columns. By default
        that is an error, because such a column may distinguish models, prompts or items.

    Returns
    -------
    DataFrame
        The same columns as ``from_logprobs``. Requests are in the frame's row order or, if the
        frame is unordered, sorted by their keys.

    Examples
    --------
    >>> import pandas as pd
    >>> from fig_frames import Instrument
    >>> answers = pd.DataFrame({"id": [1, 2, 2], "food": ["**Yes**, soup.", "no", "Yes"]})
    >>> from_labels(answers, Instrument(labels=["Yes", "No"], items=["food"])).iloc[:, :4]
       id  item label  prob
    0   1  food   Yes   1.0
    1   1  food    No   0.0
    2   2  food   Yes   0.5
    3   2  food    No   0.5
    """
    context = ParseContext(instrument, after, pattern, field)
    samples = validate_boolean("samples", samples)
    keep_names = parse_keep_names(keep)
    source = create_source(frame, "answers", [id, item, label, confidence, *keep_names])
    id_column = source.resolve_column(id, "id", ID)
    item_column, answer_columns = _resolve_layout(source, context.declared_items, item, label)
    keep_columns = [source.resolve_column(name, "keep", GROUP) for name in keep_names]
    item_columns = [] if item_column is None else [item_column]
    key_columns = [id_column, *item_columns, *keep_columns]
    value_columns = list(answer_columns.values())
    confidence_column = None
    if confidence is not None:
        confidence_column = source.resolve_column(confidence, "confidence", _CONFIDENCE_CONSTRAINT)
        value_columns.append(confidence_column)
    columns = [*key_columns, *(column._replace(nullable=True) for column in value_columns)]
    rows = AnswerRows(source.collect(columns), columns, key_columns, source.has_row_order)

    # A row of a wide frame has several answers. Per-answer arrays are flattened in row-major order.
    answers_per_row = len(answer_columns)
    answers, answer_codes = _parse_answers(rows, context, item_column, answer_columns)
    if item_column is not None:
        context.validate_distinct_items(item_column.name, source.library)
    confidences = None
    if confidence_column is not None:
        confidences = rows.read_floats(confidence_column).repeat(answers_per_row)
    partitions = [Partition()]
    if keep_columns and (confidences is not None or _can_depend_on_run(answers)):
        partitions = rows.find_partitions([id_column, *item_columns], keep_columns)
        partitions = [partition.repeat_rows(answers_per_row) for partition in partitions]
    check = partial(_check_answers, rows, list(answer_columns.values()), confidences, confidence)
    run_answers, confidences = check_runs(answers, answer_codes, partitions, check)
    answers = run_answers.answers
    answer_codes = run_answers.codes

    request_codes, row_indices = rows.encode_requests()
    if request_codes is not None:
        if len(row_indices) < len(request_codes) and not samples:
            _validate_no_further_columns(source, columns, len(request_codes), len(row_indices))
        column_indices = np.arange(answers_per_row)
        request_codes = (request_codes[:, None] * answers_per_row + column_indices).ravel()
    if answers_per_row > 1:
        row_indices = row_indices.repeat(answers_per_row)

    if item_column is None:
        item_codes = np.tile(np.arange(answers_per_row), len(row_indices) // answers_per_row)
        item_key = build_string_column(list(answer_columns), item_codes)
    else:
        item_key = rows.take_values(item_column, row_indices)
    id_key = rows.take_values(id_column, row_indices)
    keep_keys = [rows.take_values(column, row_indices) for column in keep_columns]
    top1_answer_codes, probabilities, top1_probabilities = compute_vote_probabilities(
        answers, answer_codes, confidences, request_codes
    )
    return build_results_table(
        source.library,
        context,
        [id_key.rename("id"), item_key.rename("item")],
        keep_keys,
        answers,
        top1_answer_codes,
        probabilities,
        top1_probabilities,
    )


def _can_depend_on_run(answers: list[ParsedAnswer]) -> bool:
    """Return whether the division of ``answers`` into runs could change any result or message."""
    return any(
        answer.label_index is None or answer.has_reasoning or answer.inferred_key is not None
        for answer in answers
    )


def _check_answers(
    rows: AnswerRows,
    answer_columns: list[ColumnSpec],
    confidences: Array | None,
    confidence_name: str | None,
    run_answers: RunAnswers,
) -> tuple[Array | None, WarningMessages]:
    """Check each run, and return the clipped ``confidences`` and the warnings."""
    answers, counts, answer_codes, partition = run_answers
    error_by_run = dict(find_nulled_label_errors(answers, counts))
    if error_by_run:
        is_null = np.stack([rows.get_null_mask(column) for column in answer_columns], axis=1)
        null_counts = partition.count_by_run(np.flatnonzero(is_null))
        for run, null_count in zip(partition.runs, null_counts, strict=True):
            if null_count and run in error_by_run:
                raise error_by_run[run]
    messages = validate_answers(answers, counts)
    if confidences is not None:
        confidences = validate_confidence(confidences, confidence_name, answers, answer_codes)
    return confidences, messages


def _validate_no_further_columns(
    source: FrameSource, columns: list[ColumnSpec], row_count: int, request_count: int
) -> None:
    """Raise if a frame with repeated requests has a column that could distinguish them."""
    column_names = [*source.get_column_names(), *source.get_index_names()]
    used_names = {column.name for column in columns}
    further_names = [name for name in column_names if name not in used_names]
    if further_names:
        raise ContractError(
            f"The answers frame repeats requests: its {row_count:,} rows have "
            f"{format_count(request_count, 'distinct key')}. It also has the unused columns "
            f"{format_values(further_names, 10)}. If one distinguishes models or prompts, pass it "
            "as keep=, and if one contains the items, as item=. If the repeated rows are samples "
            "from one model and prompt, pass samples=True."
        )


def _resolve_layout(
    source: FrameSource, declared_items: list[str], item: str, label: str
) -> tuple[ColumnSpec | None, dict[str, ColumnSpec]]:
    """Return the item column, or None if there is none, and the answer columns by item name.

    With an item column, there is a single answer column, whose key is the empty string.
    """

    def resolve_answer_column(name: Any) -> ColumnSpec:
        return source.resolve_column(name, "label", LABEL)._replace(list_hint=_LIST_HINT)

    column_names = source.get_column_names()
    if item != "item" or find_matching_columns(item, column_names):
        item_column = source.resolve_column(item, "item", ID)
        return item_column, {"": resolve_answer_column(label)}

    # Item names are strings, but pandas column names may be numbers.
    column_name_by_string = {format_label(name): name for name in column_names}
    string_names = list(column_name_by_string)
    missing_items = [
        name for name in declared_items if not find_matching_columns(name, string_names)
    ]
    is_single_item = (
        len(declared_items) < 2
        and len(missing_items) == len(declared_items)
        and find_matching_columns(label, column_names)
    )
    if label != "label" or is_single_item:
        column = resolve_answer_column(label)
        item_name = declared_items[0] if len(declared_items) == 1 else format_label(column.name)
        return None, {item_name: column}

    if missing_items or not declared_items:
        if declared_items:
            detail = f"it is missing {format_values(missing_items)}"
        else:
            detail = "declare the items with Instrument(items=[...])"
        raise ContractError(
            f"The answers frame has neither a column 'item' nor one column per item: {detail}. Its "
            f"columns are: {format_values(column_names, 20)}. To use other columns, pass item= and "
            "label=."
        )
    return None, {
        name: resolve_answer_column(column_name_by_string.get(name, name))
        for name in declared_items
    }


def _parse_answers(
    rows: AnswerRows,
    context: ParseContext,
    item_column: ColumnSpec | None,
    answer_columns: dict[str, ColumnSpec],
) -> tuple[list[ParsedAnswer], Array]:
    """Return the distinct answers, and their codes with shape (row_count * answers_per_row,)."""
    code_by_answer: dict[ParsedAnswer, int] = {}
    codes_by_column = [
        _parse_answer_column(rows, context, item_column or item_name, column, code_by_answer)
        for item_name, column in answer_columns.items()
    ]
    return list(code_by_answer), np.stack(codes_by_column, axis=1).ravel()


def _parse_answer_column(
    rows: AnswerRows,
    context: ParseContext,
    item: ColumnSpec | str,
    column: ColumnSpec,
    code_by_answer: dict[ParsedAnswer, int],
) -> Array:
    """Return each row's answer code, adding new answers to ``code_by_answer``.

    ``item`` is the item column, or the name of the item that all rows answer. Each distinct pair of
    an item and a value is parsed once.
    """
    pair_columns = [column] if isinstance(item, str) else [item, column]
    pair_codes, cardinality = rows.encode_columns(pair_columns)
    row_indices = find_representative_rows(pair_codes, cardinality)
    (present_pair_codes,) = (row_indices >= 0).nonzero()
    row_indices = row_indices[present_pair_codes]
    if isinstance(item, str):
        item_names = [item] * len(row_indices)
    else:
        item_names = rows.take_values(item, row_indices).to_list()
    values = to_list(rows.take_values(column, row_indices).values)

    answer_code_by_pair = np.zeros(cardinality, np.intp)
    for pair_code, item_name, value in zip(
        present_pair_codes.tolist(), item_names, values, strict=True
    ):
        answer = _parse_value(context, column, item_name, value)
        answer_code_by_pair[pair_code] = code_by_answer.setdefault(answer, len(code_by_answer))
    return answer_code_by_pair[pair_codes]


def _parse_value(
    context: ParseContext, column: ColumnSpec, item_name: object, value: object
) -> ParsedAnswer:
    def describe_value() -> str:
        return (
            f"Column {column.name!r} of the answers frame, at value {format_values([value])} for "
            f"item {item_name!r},"
        )

    try:
        item = context.get_item(format_label(item_name))
        answer = parse_text_answer(context, item, value)
    except InvalidRecordError as error:
        raise ContractError(f"{describe_value()} {error}.") from None
    except FailedRequestError as error:
        problem = (
            f"{describe_value()} {error.problem}." if isinstance(error, UnreadAnswerError) else ""
        )
        answer = ParsedAnswer(item, error=str(error), problem=problem)
    if value in PANDAS_NULL_STRINGS and answer.error != MISSING_ANSWER_REASON:
        return answer._replace(is_pandas_null_string=True)
    return answer
