"""The options ``after`` and ``pattern``, each compiled to a regular expression."""

import re
from typing import TypeAlias

from fig_frames._replies.clause_rule import WORD_CHARACTER, is_word_character
from fig_frames._replies.location.group_extension import extend_group

_MARKER_PART_PATTERN = re.compile(r"[^\W_]+|[^ \t*_`#]")
_GAP = r"[ \t\xa0*_`#]"
# An underscore or a hyphen joins two words, so "score:" does not occur in "fluency_score:".
_WORD_START = rf"(?<!{WORD_CHARACTER})(?<!{WORD_CHARACTER}[_-])"
_WORD_END = rf"(?![_-]?{WORD_CHARACTER})(?:{_GAP}{{0,8}}[:\uff1a])?"
_FULLWIDTH_OFFSET = 0xFEE0

AnswerSpan: TypeAlias = tuple[int, int, bool]
"""The start and end offsets of an answer, and whether it extends beyond the pattern's group."""


def compile_marker(after: str) -> re.Pattern[str]:
    """Compile ``after`` to match at word boundaries, in any case and with any Markdown marks."""
    parts = _MARKER_PART_PATTERN.findall(after)
    if not "".join(parts).strip():  # The marker consists of marks or whitespace, as "####" does.
        return re.compile(re.escape(after))
    pattern = _WORD_START if is_word_character(parts[0][0]) else ""
    pattern += f"{_GAP}{{0,8}}".join(map(_build_part_pattern, parts))
    if is_word_character(parts[-1][-1]):
        pattern += _WORD_END
    return re.compile(pattern, re.IGNORECASE)


def _build_part_pattern(part: str) -> str:
    """Return a regular expression for a word, or for a character in ASCII or fullwidth form."""
    if not part.isalnum():
        for code_point in (ord(part), ord(part) - _FULLWIDTH_OFFSET):
            if ord("!") <= code_point <= ord("~"):
                return f"[{re.escape(chr(code_point))}{chr(code_point + _FULLWIDTH_OFFSET)}]"
    return re.escape(part)


def compile_answer_pattern(pattern: str | re.Pattern[str]) -> re.Pattern[str]:
    """Compile ``pattern``, and raise a ``ValueError`` unless it has exactly one group."""
    if not isinstance(getattr(pattern, "pattern", pattern), str):
        raise ValueError(f"`pattern` must be a regular expression or None; got {pattern!r}.")
    try:
        compiled_pattern = re.compile(pattern)
    except (re.error, OverflowError) as error:
        raise ValueError(
            f"`pattern` must be a valid regular expression; got {pattern!r}: {error}."
        ) from None
    if compiled_pattern.groups != 1:
        raise ValueError(
            "`pattern` must have exactly one group, which contains the answer; got "
            f"{compiled_pattern.groups} in {pattern!r}. Write any other group as (?:...)."
        )
    return compiled_pattern


def find_last_match(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    last_match = None
    for match in pattern.finditer(text):
        last_match = match
    return last_match


def find_group_span(pattern: re.Pattern[str], text: str) -> AnswerSpan | None:
    r"""Return the span of the group in the last match of ``pattern``, or None if there is none.

    A group inside a word or number is extended, so that ``(\d)`` reads 10 as neither 1 nor 0.
    """
    match = find_last_match(pattern, text.strip())
    if match is None or not match[1]:
        return None
    start_offset, end_offset = span = extend_group(match)
    leading_length = len(text) - len(text.lstrip())
    # The spaces before an answer are part of its first token.
    start_offset = len(text[: leading_length + start_offset].rstrip(" "))
    return start_offset, leading_length + end_offset, span != match.span(1)
