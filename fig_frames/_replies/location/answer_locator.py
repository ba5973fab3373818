"""Extraction of the answer's text from a reply, with the step at which it starts."""

import re
from typing import NamedTuple

from fig_frames._replies.adapters.reply_model import (
    PARTIAL_MATCH_REASON,
    TRUNCATED_REASONING_REASON,
    AnswerKeys,
    FailedRequestError,
    Reply,
    UnreadAnswerError,
)
from fig_frames._replies.adapters.token_decoding import decode_utf8, encode_utf8, is_end_token
from fig_frames._replies.clause_rule import ClauseRule
from fig_frames._replies.location.json_scanner import (
    match_object_start,
    read_json_answer,
    validate_single_answer,
)
from fig_frames._replies.location.markers import (
    AnswerSpan,
    compile_answer_pattern,
    compile_marker,
    find_group_span,
    find_last_match,
)
from fig_frames._replies.location.reasoning import (
    HEAD_TOKEN_COUNT,
    OPENING_TAG_PATTERN,
    can_have_closing_tag,
    find_suffix_after_reasoning,
    has_reasoning_tag,
    is_content_prefix,
    mask_reasoning,
)
from fig_frames._replies.location.suffix_buffer import SuffixBuffer, read_head
from fig_frames._utils.formatting import format_values

_CONTENT_COMPARISON_TOKEN_COUNT = 4
_MARKER_LOOKBEHIND_LENGTH = 8
_NO_ANSWER_REASON = "The reply ends before its answer. Allow more output tokens."


class AnswerLocation(NamedTuple):
    """The text of an answer, and its location among the steps of a reply."""

    text: str
    """The input of the clause rule. It starts directly after ``token_prefix``."""
    step_index: int = 0
    """The step at which decoding starts."""
    token_prefix: str = ""
    """The part of that step's token that precedes the answer."""
    answer_step_index: int = 0
    """The step with the answer's first character. Earlier ones have a colon, space or quote."""
    is_in_json: bool = False
    has_reasoning: bool = False
    """Whether reasoning precedes the answer."""
    inferred_key: str | None = None
    """The JSON key, if it was selected only because the object has no other."""


class AnswerLocator:
    """The validated options that select the answer in each reply."""

    def __init__(self, after: str | None, pattern: str | re.Pattern[str] | None) -> None:
        if after is not None and pattern is not None:
            raise ValueError(
                f"`after` and `pattern` exclude each other; got {after!r} and {pattern!r}."
            )
        self._after = after
        self._marker = None if after is None else compile_marker(after)
        self._pattern = None if pattern is None else compile_answer_pattern(pattern)
        self._is_selective = after is not None or pattern is not None

    def locate_answer(self, reply: Reply, rule: ClauseRule, keys: AnswerKeys) -> AnswerLocation:
        """Return the answer in ``reply``, or raise ``FailedRequestError`` if it has none."""
        if reply.content is None:
            head = read_head(reply, HEAD_TOKEN_COUNT)
            is_reasoning_separate = reply.has_separate_reasoning
        else:
            head = read_head(reply, _CONTENT_COMPARISON_TOKEN_COUNT)
            # A server may remove the reasoning from the content, and still return its tokens.
            is_head_in_content = is_content_prefix(head, reply.content)
            is_reasoning_separate = reply.has_separate_reasoning or not is_head_in_content
        may_have_reasoning = is_reasoning_separate or can_have_closing_tag(reply, head)
        if not may_have_reasoning and not self._is_selective and head.lstrip()[:1].isalnum():
            # Without content and reasoning, `head` is the entire reply.
            text = reply.content or decode_utf8(head)
            if "{" not in text:
                return AnswerLocation(text.lstrip())

        head = read_head(reply, HEAD_TOKEN_COUNT)
        buffer = SuffixBuffer(reply)
        answer_size = None
        if may_have_reasoning:
            answer_size = find_suffix_after_reasoning(reply, buffer, is_reasoning_separate)
        if answer_size is None:
            if OPENING_TAG_PATTERN.match(head):
                raise FailedRequestError(TRUNCATED_REASONING_REASON)
            return self._locate_in_suffix(buffer, self._read_to_marker(buffer), rule, keys, False)

        suffix = buffer.read_suffix(answer_size)
        has_reasoning = True
        if self._can_precede_reasoning(head, _decode_suffix(buffer, suffix), rule):
            suffix, has_reasoning = mask_reasoning(buffer.read_suffix(None)) or (suffix, True)
        return self._locate_in_suffix(buffer, suffix, rule, keys, has_reasoning)

    def select_plain_answer(self, text: str) -> tuple[str, bool] | None:
        """Return the part of the reply ``text`` that ``after`` or ``pattern`` selects, or None.

        The second element is whether that part was extended beyond the group of ``pattern``.
        The result is None unless that part alone determines the outcome of ``locate_answer``.
        Reasoning, JSON and an end token make the outcome depend on the rest of ``text``.
        """
        if not self._is_selective or has_reasoning_tag(text) or is_end_token(text):
            return None
        span = self._find_answer_span(text)
        if span is None:
            return None
        selection = text[span[0] : span[1]]
        return None if "{" in selection else (selection, span[2])

    def _can_precede_reasoning(self, head: bytes, later_text: str, rule: ClauseRule) -> bool:
        """Return whether an answer may precede the reasoning, which is followed by ``later_text``.

        Otherwise the reasoning, which is usually most of the reply, does not have to be read.
        """
        if self._is_selective:
            return self._find_answer_span(later_text) is None
        if not rule.strip_wrappers(later_text):
            return True
        if OPENING_TAG_PATTERN.match(head):
            return False
        reading = rule.read_answer(decode_utf8(head))
        return reading.label_index is not None or reading.is_ambiguous

    def _read_to_marker(self, buffer: SuffixBuffer) -> bytes:
        """Return a suffix of the reply that contains its last marker, or else the entire reply."""
        if self._marker is not None:
            # A match at the start of the buffer may turn out to be inside a word.
            while not self._marker.search(decode_utf8(buffer.text), _MARKER_LOOKBEHIND_LENGTH):
                if not buffer.extend_backward():
                    break
            return buffer.text
        return buffer.read_suffix(None)

    def _find_answer_span(self, text: str) -> AnswerSpan | None:
        """Return the part of ``text`` that ``after`` or ``pattern`` selects, or None."""
        if self._pattern is not None:
            return find_group_span(self._pattern, text)
        if self._marker is not None:
            marker_match = find_last_match(self._marker, text)
            return marker_match and (marker_match.end(), len(text), False)
        return 0, len(text), False

    def _locate_in_suffix(
        self,
        buffer: SuffixBuffer,
        suffix: bytes,
        rule: ClauseRule,
        keys: AnswerKeys,
        has_reasoning: bool,
    ) -> AnswerLocation:
        """Return the answer in ``suffix``, the end of the reply without its reasoning."""
        text = _decode_suffix(buffer, suffix)
        span = self._find_answer_span(text)
        if span is None:
            if self._pattern is not None:
                raise FailedRequestError(f"The reply has no match of {self._pattern.pattern!r}.")
            raise FailedRequestError(f"The reply has no {self._after!r}.")
        start_offset, end_offset, is_extended = span
        answer_text = text[start_offset:end_offset]
        if is_extended and rule.read_answer(answer_text).label_index is None:
            raise UnreadAnswerError(
                PARTIAL_MATCH_REASON,
                f"has its last match of `pattern` inside {format_values([answer_text.strip()])}, "
                "which is not a label. Add the text around the answer to `pattern`, or put \\b "
                "on both sides of its group to skip matches inside words",
            )
        if not answer_text.strip() and (has_reasoning or self._is_selective):
            raise FailedRequestError(_NO_ANSWER_REASON)

        follows_delimiter = self._marker is not None and not text[start_offset - 1].isalnum()
        inferred_key = None
        padding_length = 0
        object_match = match_object_start(answer_text)
        # After a line that is a label, an object is not the answer but a comment on it.
        prose = object_match and object_match.groupdict().get("prose")
        if prose and rule.read_answer(prose).label_index is not None:
            object_match = None
        if object_match:
            value_offset, answer_text, inferred_key = read_json_answer(object_match, keys)
            start_offset += value_offset
            if not answer_text.strip():
                raise FailedRequestError(_NO_ANSWER_REASON)
            padding_length = len(answer_text) - len(answer_text.lstrip().removeprefix('"'))
            follows_delimiter = True
        else:
            validate_single_answer(answer_text)

        def get_suffix_size(offset: int) -> int:
            return len(suffix) - len(encode_utf8(text[:offset]))

        answer_size = get_suffix_size(start_offset + padding_length)
        if answer_size <= buffer.get_end_token_size():
            if not text:
                return AnswerLocation(text)
            raise FailedRequestError(_NO_ANSWER_REASON)
        answer_step_index, token_prefix = buffer.locate_suffix(answer_size)
        step_index = answer_step_index
        if token_prefix.strip() and not object_match:
            # A token such as ": " or ":**" precedes the answer, just as ":" does.
            unwrapped_text = rule.strip_wrappers(answer_text)
            unwrapped_size = get_suffix_size(end_offset - len(unwrapped_text))
            if unwrapped_text and buffer.locate_suffix(unwrapped_size)[0] > step_index:
                answer_step_index += 1
        if follows_delimiter:
            # Decoding starts at the token that ends the delimiter, because its alternatives may
            # contain the start of the answer too, as ":-" does for ":".
            delimiter_size = get_suffix_size(start_offset) + 1
            step_index, token_prefix = buffer.locate_suffix(delimiter_size)
            token_prefix += buffer.read_suffix(delimiter_size)[:1]
        return AnswerLocation(
            answer_text,
            step_index,
            decode_utf8(token_prefix),
            answer_step_index,
            object_match is not None,
            has_reasoning,
            inferred_key,
        )


def _decode_suffix(buffer: SuffixBuffer, suffix: bytes) -> str:
    """Return the text of ``suffix`` without the reply's end token."""
    return decode_utf8(suffix[: max(0, len(suffix) - buffer.get_end_token_size())])
