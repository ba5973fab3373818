"""Location of the answer's value in a JSON object, which may be truncated or malformed."""

import json
import re
from collections import defaultdict
from typing import NamedTuple

from fig_frames._columnar.conversion import replace_lone_surrogates
from fig_frames._labels.tokens import normalize_label
from fig_frames._replies.adapters.reply_model import (
    MISSING_KEY_REASON,
    SEVERAL_ANSWERS_REASON,
    AnswerKeys,
    FailedRequestError,
    UnreadAnswerError,
)
from fig_frames._utils.formatting import format_values

SINGLE_LABEL_HINT = (
    "An answer must be a single label. To allow several, use one Yes/No item per label"
)

_FENCE = r"\s*+(?:```\w*+\s*+)?"
# "{B}" is a label in brackets, and not an object.
_OBJECT_START = rf"""{_FENCE}(?P<list>\[\s*+)?(?=\{{\s*+(?:["'}}]|\w++\s*+:|\Z))"""
_OBJECT_PATTERN = re.compile(_OBJECT_START)
_PROSE_OBJECT_PATTERN = re.compile(rf'\s*+(?P<prose>[^\n{{]*[:\n]){_OBJECT_START}(?=\{{\s*+")')
_LIST_PATTERN = re.compile(
    rf"""{_FENCE}\[\s*+(?:(["'])(?:(?!\1).)*+\1\s*+,\s*+["']"""
    r"|(?:-?[\d.]++|true|false)\s*+,\s*+(?:-?\d|true|false))"
)
_STRING_START_PATTERN = re.compile(r'\s*(?:\[\s*)?(?=")')
_WHITESPACE_PATTERN = re.compile(r"\s*")
_COLON_PATTERN = re.compile(r"\s*:")
_VALUE_END_PATTERN = re.compile(r'\s*+(?:\}|,\s*+(?:["}]|\Z))')
_JSON_DECODER = json.JSONDecoder(strict=False)
_MAX_DEPTH = 20
_MAX_KEY_LENGTH = 1_000
_MAX_PROSE_LENGTH = 1_000

_MALFORMED_JSON_REASON = "The reply's JSON is cut off or malformed. Allow more output tokens."


class JsonAnswer(NamedTuple):
    """The answer in a JSON object."""

    offset: int
    """The offset just after the colon that precedes the value."""
    text: str
    """The unescaped value. Each further line is a repetition of its key, or follows the object."""
    inferred_key: str | None
    """The key, if it was selected only because the object has no other."""


class _ScannedObject(NamedTuple):
    spans_by_key: dict[str, list[slice]]
    """Each value of each key, from just after its colon. A malformed one has no ``stop``."""
    end_offset: int | None
    """None if the object is truncated or malformed."""


def match_object_start(text: str) -> re.Match[str] | None:
    """Match ``text`` up to the brace of its JSON object. The group ``prose`` may precede it."""
    if "{" not in text:
        return None
    return _OBJECT_PATTERN.match(text) or _PROSE_OBJECT_PATTERN.match(text, 0, _MAX_PROSE_LENGTH)


def validate_single_answer(text: str) -> None:
    """Raise if ``text`` starts with a list of two or more values."""
    if _LIST_PATTERN.match(text):
        raise _build_list_error(text)


def _build_list_error(text: str) -> UnreadAnswerError:
    problem = f"has a list of several answers: {format_values([text.strip()])}. {SINGLE_LABEL_HINT}"
    return UnreadAnswerError(SEVERAL_ANSWERS_REASON, problem)


def read_json_answer(start_match: re.Match[str], keys: AnswerKeys) -> JsonAnswer:
    """Return the answer in the object that follows ``start_match``, from ``match_object_start``."""
    text = start_match.string
    scanned_object = _scan_object(text, start_match.end())
    end_offset = scanned_object.end_offset
    trailing_text = "" if end_offset is None else text[end_offset:]
    if start_match["list"] and trailing_text.lstrip().startswith(","):
        raise _build_list_error(text)
    spans, inferred_key = _find_values(text, scanned_object, keys, depth=1)
    values = [text[span] for span in spans]
    validate_single_answer(values[0])
    answer_text = "\n".join([*map(_decode_string_escapes, values), trailing_text])
    return JsonAnswer(spans[0].start, answer_text, inferred_key)


def _find_values(
    text: str, scanned_object: _ScannedObject, keys: AnswerKeys, depth: int
) -> tuple[list[slice], str | None]:
    """Return the spans of the answer's values, and the key if it was inferred.

    The answer's key is ``keys.field``, or else ``keys.item_name``, or else the only key. If its
    value is an object, the search continues inside that object.
    """
    # Each level scans everything nested in it, so the time would be quadratic without a limit.
    if depth > _MAX_DEPTH:
        raise FailedRequestError(f"The reply's JSON is over {_MAX_DEPTH} levels deep.")
    spans_by_key, end_offset = scanned_object
    # In reverse, so that the first of several keys with the same normalized form takes precedence.
    spans_by_normalized_key = {
        normalize_label(key[:_MAX_KEY_LENGTH]): spans
        for key, spans in reversed(spans_by_key.items())
    }

    def get_spans(key: str) -> list[slice] | None:
        return spans_by_key.get(key) or spans_by_normalized_key.get(normalize_label(key))

    field_spans = None if keys.field is None else get_spans(keys.field)
    spans = field_spans or get_spans(keys.item_name)
    inferred_key = None
    # In a truncated object, the only key so far may be an explanation.
    if spans is None and end_offset is not None and len(spans_by_key) == 1:
        ((inferred_key, spans),) = spans_by_normalized_key.items()
        if inferred_key in keys.declared_items:
            raise FailedRequestError("The reply's JSON answers another item, and not this one.")
        if inferred_key == "error":
            error_text = text[spans[0]].strip()[:_MAX_KEY_LENGTH]
            raise FailedRequestError(f"The reply is an error: {error_text}")

    if spans is not None:
        nested_offset = _skip_whitespace(text, spans[-1].start)
        if text.startswith("{", nested_offset):
            return _find_values(text, _scan_object(text, nested_offset), keys, depth + 1)
        if keys.field is None or field_spans is not None:
            return spans, inferred_key

    if end_offset is None:
        raise FailedRequestError(_MALFORMED_JSON_REASON)
    if not spans_by_key:
        raise FailedRequestError("The reply's JSON object is empty.")
    missing_field = "" if keys.field is None else f", but without the key {keys.field!r}"
    raise UnreadAnswerError(
        MISSING_KEY_REASON,
        f"has a JSON reply with the keys {format_values(list(spans_by_key), 10)}{missing_field}. "
        "Pass the key that contains the answer as `field=`",
    )


def _scan_object(text: str, offset: int) -> _ScannedObject:
    """Scan the JSON object that starts at ``offset``, up to its end or its first syntax error."""
    spans_by_key: dict[str, list[slice]] = defaultdict(list)
    unclosed_object = _ScannedObject(spans_by_key, None)
    try:
        while text[offset] != "}":
            offset = _skip_whitespace(text, offset + 1)
            if text[offset] == "}":
                break
            key, offset = _JSON_DECODER.raw_decode(text, offset)
            colon_match = _COLON_PATTERN.match(text, offset)
            if not isinstance(key, str) or colon_match is None:
                return unclosed_object
            value_offset = colon_match.end()
            spans_by_key[key].append(slice(value_offset, None))
            _, offset = _JSON_DECODER.raw_decode(text, _skip_whitespace(text, value_offset))
            if not _VALUE_END_PATTERN.match(text, offset):
                return unclosed_object
            spans_by_key[key][-1] = slice(value_offset, offset)
            offset = _skip_whitespace(text, offset)
    except (IndexError, ValueError, RecursionError):
        return unclosed_object
    return _ScannedObject(spans_by_key, offset + 1)


def _decode_string_escapes(value: str) -> str:
    """Decode the escapes of the string that ``value`` starts with, and keep its quotes."""
    start_match = _STRING_START_PATTERN.match(value)
    if start_match is None or "\\" not in value:
        return value
    try:
        string, end_offset = _JSON_DECODER.raw_decode(value, start_match.end())
    except ValueError:  # The string is truncated, or has an invalid escape such as "\(".
        return value
    return f'{start_match[0]}"{replace_lone_surrogates(string)}"{value[end_offset:]}'


def _skip_whitespace(text: str, offset: int) -> int:
    whitespace_match = _WHITESPACE_PATTERN.match(text, offset)
    assert whitespace_match is not None  # The pattern matches the empty string.
    return whitespace_match.end()
