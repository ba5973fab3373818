"""Parsing of one answer without logprobs: a label, a number or a model's text."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from fig_frames._columnar.conversion import replace_lone_surrogates
from fig_frames._contracts.exceptions import ContractError
from fig_frames._labels.tokens import format_label
from fig_frames._replies.adapters.reply_model import InvalidRecordError, Reply
from fig_frames._replies.parse_context import ItemRun, ItemState, ParseContext, ParsedAnswer
from fig_frames._replies.runs.run import Run
from fig_frames._utils.formatting import format_count, format_values

MISSING_ANSWER_REASON = "The answer is missing."
_NULL_STRINGS = ("NA", "nan", "NaN", "<NA>")
PANDAS_NULL_STRINGS = frozenset(
    ("#N/A", "#NA", "<NA>", "N/A", "n/a", "NA", "NULL", "null", "NaN", "nan", "None")
)
"""The words that ``pandas.read_csv`` and ``pandas.read_excel`` convert to null by default."""
_NUMBER_PATTERN = re.compile(r"[+-]?\d*\.?\d+")
_NON_ASCII_ESCAPES_PATTERN = re.compile(r"(?:\\u(?!00[0-7])[0-9a-fA-F]{4})+")


def parse_text_answer(context: ParseContext, item: ItemState, value: object) -> ParsedAnswer:
    """Parse ``value`` as a finished reply that consists of a single token.

    Raise ``FailedRequestError`` if it has no answer.
    """
    matcher = item.decoder.matcher
    if value is None or isinstance(value, str):
        text = value
    else:
        text = _format_numeric_answer(value, matcher.instrument.labels)
    if not text or (text in _NULL_STRINGS and matcher.match_prefix(text).complete_label is None):
        return ParsedAnswer(item, error=MISSING_ANSWER_REASON)
    if "\\u" in text:  # By default, `json.dumps` escapes every non-ASCII character.
        text = _NON_ASCII_ESCAPES_PATTERN.sub(_decode_escapes, text)

    # Texts are often all distinct, but `after` or `pattern` selects few distinct parts of them.
    selection = context.locator.select_plain_answer(text)
    if selection is None:
        return _parse_text(context, item, text)
    decoder, _ = item.read_text(selection[0])
    cache_key = (selection, decoder.rule.is_bare_label(text))
    if cache_key not in item.answer_by_selection:
        item.answer_by_selection[cache_key] = _parse_text(context, item, text)
    return item.answer_by_selection[cache_key]


def _parse_text(context: ParseContext, item: ItemState, text: str) -> ParsedAnswer:
    matcher = item.decoder.matcher
    reply = Reply([text], get_token=str, get_logprobs=lambda _: (None, ()))
    location = context.locate_answer(reply, item)
    decoder, reading = item.read_text(location.text)
    trimmed_text = matcher.trim_text(location.text).rstrip()
    if reading.label_index is None:
        top1_token = trimmed_text or location.text.strip()
    else:
        top1_token = matcher.format_top1_token(trimmed_text, reading.label_index)
    # The finish reason is unknown, but truncated reasoning is neither a bare label nor JSON.
    may_be_truncated = not (location.is_in_json or decoder.rule.is_bare_label(text))
    return item.build_answer(location, reading, top1_token, reading.label_index, may_be_truncated)


def find_nulled_label_errors(
    answers: list[ParsedAnswer], counts: list[int]
) -> Iterator[tuple[Run, ContractError]]:
    """Yield each run whose missing answers may be a label, such as "None", that pandas nulled.

    ``counts[i]`` is the number of rows with ``answers[i]``. A few answers such as "None." survive
    that conversion, so the label must only be rarer than the missing answers.
    """
    unconverted_runs = {answer.run for answer in answers if answer.is_pandas_null_string}
    missing_counts: Counter[ItemRun] = Counter()
    label_counts: Counter[tuple[ItemState, Run, int | None]] = Counter()
    for answer, count in zip(answers, counts, strict=True):
        if answer.error == MISSING_ANSWER_REASON and answer.run not in unconverted_runs:
            missing_counts[answer.item, answer.run] += count
        label_counts[answer.item, answer.run, answer.label_index] += count
    for (item, run), missing_count in missing_counts.items():
        rule = item.decoder.rule
        for null_string in sorted(PANDAS_NULL_STRINGS):
            label_index = rule.label_by_variant.get(null_string.lower())
            if label_index is None:
                continue
            label_count = label_counts[item, run, label_index]
            if run.is_above_limit(missing_count, missing_count + label_count, 0.5):
                message = (
                    f"For item {run.format_item(item.name)}, the answers frame has "
                    f"{format_count(missing_count, 'missing answer')}, and {label_count:,} with "
                    f"the label {rule.instrument.labels[label_index]!r}, which pandas reads as "
                    "null. Read the file with keep_default_na=False. If the nulls are failed "
                    "requests, replace them with empty strings."
                )
                yield run, ContractError(message)


def _format_numeric_answer(number: Any, labels: Sequence[str]) -> str:
    """Return the label that is numerically equal to ``number``, or else ``number`` as a string.

    A numeric column does not preserve formatting, so 1 may stand for the label "01" or "1.0".
    """
    value = float(number if isinstance(number, bool) else str(number))
    equal_labels = [
        label for label in labels if _NUMBER_PATTERN.fullmatch(label) and float(label) == value
    ]
    if len(equal_labels) > 1:
        raise InvalidRecordError(
            f"is numerically equal to several labels: {format_values(equal_labels)}. Read the "
            "column as strings"
        )
    return equal_labels[0] if equal_labels else format_label(number)


def _decode_escapes(match: re.Match[str]) -> str:
    return replace_lone_surrogates(json.loads(f'"{match[0]}"'))
