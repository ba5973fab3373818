r"""Extension of the group of ``pattern`` to the entire number or word that contains it.

The *remainder* is the part of that number or word on one side of the group. It is added to the
group unless the pattern excludes it explicitly, as ``(\d)/5`` and ``Q1-(\d)`` do.
"""

import re
import unicodedata

from fig_frames._replies.clause_rule import WORD_CHARACTER

# The accents, and the vowel signs of the scripts from Hebrew to Sinhala.
_COMBINING_MARKS = "".join(
    character
    for character in map(chr, range(0x300, 0xE00))
    if unicodedata.category(character).startswith("M")
)
_WORD_PART = rf"(?:{WORD_CHARACTER}|[{_COMBINING_MARKS}])"
_WORD_JOINER = r"[-_/'\u2010\u2011\u2019]"
_WORD_REMAINDER = rf"(?:(?<={_WORD_PART})(?:{_WORD_JOINER}?{_WORD_PART})+)?"

_SIGN = r"[-+\u2010-\u2013\u2212\uff0b\uff0d]"
_GAP = r"[ \xa0*_`$()\[\]{}]{0,6}"
_DIGIT_SEPARATOR = r"[.,:'\u066b\u066c\u2009\u2019\u202f\uff0e]"
_OPERATOR = r"[-/~\u2010-\u2014\u2044\u2212\u301c\uff0f\uff5e]"
# Each pattern matches one remainder. Its group is the part that belongs to a number.
_SUFFIX_PATTERN = re.compile(
    rf"""((?<=\d)(?:
        {_DIGIT_SEPARATOR}?\d
        | {_GAP}(?:{_OPERATOR}|to|of|out\ of){_GAP}{_SIGN}?\d  # A range or a scale
        | [ \xa0](?:\d{{3}}(?!\d)|\d/\d|[¼-¾])  # Thousands or a fraction
    )+)?{_WORD_REMAINDER}""",
    re.VERBOSE | re.IGNORECASE,
)
# A regular expression cannot match backward, so this one is applied to the reversed text.
_REVERSED_PREFIX_PATTERN = re.compile(
    rf"""((?<=\d)(?:
        {_DIGIT_SEPARATOR}?\d
        | {_SIGN}?{_GAP}(?:{_OPERATOR}|ot|fo|fo\ tuo){_GAP}\d
        | (?:(?<=\d{{3}})(?<!\d{{4}})|(?<=\d/\d))[ \xa0]\d
    )*(?:
        {_GAP}(?:fo\ tuo\b|/(?=\ ))  # The scale in "4 stars out of 5"
        | (?:\.(?![\w.]))?(?:{_SIGN}(?!{_WORD_PART}))?
    ))?{_WORD_REMAINDER}""",
    re.VERBOSE | re.IGNORECASE,
)
_MAX_PREFIX_LENGTH = 64
_LOOKAHEAD_LENGTH = 4
# These two match at most ordinary boundaries, which have no remainder, and are much faster.
_PLAIN_START_PATTERN = re.compile(
    r"(?<![^\n])|(?<=: )|(?<=: \*\*|: \[\[)|(?<=[ *(\[])(?=[^\W\d])|(?<=[a-eg-np-z] )"
)
_PLAIN_END_PATTERN = re.compile(r"[*)\]]{0,3}(?:[.,]?(?:\Z|\n)|[.,] )|(?<=[^\W\d])[ *)\]]")
_LOOKAROUND_PATTERN = re.compile(r"\(\?<?[=!]")
_WILDCARD_PROBES = "\0_"
r"""Characters that a wildcard such as ``.``, ``\D``, ``\W`` or ``\w`` matches, but no literal."""


def extend_group(match: re.Match[str]) -> tuple[int, int]:
    """Return the span of the non-empty group of ``match``, including its remainders."""
    text = match.string
    start_offset, end_offset = match.span(1)
    if not _PLAIN_START_PATTERN.match(text, start_offset):
        start_offset = _extend_start(match)
    if not _PLAIN_END_PATTERN.match(text, end_offset):
        end_offset = _extend_end(match)
    return start_offset, end_offset


def _extend_start(match: re.Match[str]) -> int:
    text = match.string
    group_start = match.start(1)
    # The group may start with a joiner, as "-4" does in "3-4".
    anchor = group_start + (not text[group_start].isalnum() and len(match[1]) > 1)
    following_text = text[anchor : anchor + _LOOKAHEAD_LENGTH]
    reversed_text = (text[max(0, anchor - _MAX_PREFIX_LENGTH) : anchor] + following_text)[::-1]
    remainder = _REVERSED_PREFIX_PATTERN.match(reversed_text, len(following_text))
    assert remainder is not None  # The pattern matches the empty string.
    start_offset = anchor - len(remainder[0])
    if start_offset >= group_start:
        return group_start
    offsets = range(group_start - 1, start_offset - 1, -1)
    return group_start if _is_excluded(match, offsets, remainder) else start_offset


def _extend_end(match: re.Match[str]) -> int:
    text = match.string
    group_end = match.end(1)
    anchor = group_end - (text[group_end - 1] in ".,-/")
    remainder = _SUFFIX_PATTERN.match(text, anchor)
    assert remainder is not None  # The pattern matches the empty string.
    if remainder.end() <= group_end:
        return group_end
    offsets = range(group_end, remainder.end())
    return group_end if _is_excluded(match, offsets, remainder) else remainder.end()


def _is_excluded(match: re.Match[str], offsets: range, remainder: re.Match[str]) -> bool:
    r"""Return whether the pattern of ``match`` explicitly excludes ``remainder`` from its group.

    It does if replacing those characters changes the match, which is not so for ``.*(\d)``. A
    number's remainder must be required in full, so ``(\d)\.`` does not read 7.5 as 7, nor
    ``-?(\d)`` -2 as 2. ``offsets`` are those of the remainder, from the group outward.
    """
    is_number = remainder[0] == remainder[1]
    match_start, match_end = match.span()
    consumed_count = offsets[0] + 1 - match_start if offsets.step < 0 else match_end - offsets[0]
    if consumed_count <= 0 or (is_number and consumed_count < len(offsets)):
        # Only a lookaround can require a character that is outside the match.
        if not _LOOKAROUND_PATTERN.search(match.re.pattern):
            return False
        probe_offsets = offsets[-1:] if is_number else offsets[:1]
        is_removable = False
    else:
        probe_offsets = offsets[:consumed_count]
        is_removable = is_number
    probe_start = min(probe_offsets[0], probe_offsets[-1])
    probe_length = len(probe_offsets)
    head = match.string[:probe_start]
    tail = match.string[probe_start + probe_length :]
    for character in _WILDCARD_PROBES:
        probe_match = match.re.match(head + character * probe_length + tail, match_start)
        if probe_match and probe_match.regs == match.regs:
            return False
    if not is_removable:
        return True
    group_start = match.start(1) - (probe_length if offsets.step < 0 else 0)
    probe_match = match.re.search(head + tail, match_start)
    return probe_match is None or probe_match.start(1) != group_start
