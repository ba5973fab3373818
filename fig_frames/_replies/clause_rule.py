"""The clause rule, which decides whether the text of an answer is a label.

A *variant* is the normalized form of a label, or of one of its declared ``variants``. A *wrapper*
is markup before the answer, such as "**" or "(". The answer is a label if its first clause is a
variant of that label, and no later clause is a variant of another. Other text that starts with a
variant is *ambiguous*. A label is identified by its index in ``Instrument.labels``.

Every repetition that can start at any offset is bounded, so the time is linear in the text length.
"""

import re
import unicodedata
from functools import cache, cached_property
from itertools import pairwise
from typing import NamedTuple

from fig_frames._labels.instrument import Instrument
from fig_frames._labels.tokens import normalize_text
from fig_frames._replies.adapters.token_decoding import (
    ESCAPED_BYTES,
    SPECIAL_TOKEN,
    decode_token,
    encode_utf8,
)
from fig_frames._utils.formatting import format_values

# Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese have no spaces between words.
_UNSPACED_SCRIPTS = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
WORD_CHARACTER = rf"[^\W_{_UNSPACED_SCRIPTS}]"
"""A regular expression for a letter or digit of a script that separates its words with spaces."""
_LETTER = r"[^\W\d_]"

_QUOTES = "\"'“”‘’„‚«»‹›"  # noqa: RUF001
_WRAPPER_CHARACTERS = _QUOTES + "*_`#([{（［｛「『【〔〈《＊＂\ufeff\u200b"  # noqa: RUF001
_BULLET_CHARACTERS = "->•"
_LATEX_COMMAND = r"\\(?:boxed|[fm]box|text(?:bf|it|tt)?|math(?:bf|it|rm|tt))(?=\{)"
_MAX_WRAPPER_COUNT = 64

_MARKS = _QUOTES + " *_`$\ufeff\u200b"
"""The characters that neither split a clause nor belong to it."""
_GAP = rf"[{_MARKS}]{{0,12}}?"
_CLOSING_GAP = rf"[{_MARKS})\]}}>]{{0,12}}"
_PUNCTUATION = "".join(
    character
    for character in map(chr, range(0x10000))
    if unicodedata.category(character) in ("Po", "Ps", "Pe", "Pd")
    and character not in _MARKS + "%‰٪#&@\\"
)
_JOINING_PUNCTUATION = "|".join(
    (
        r"(?<=\d)[,:/]\d",  # 3,5 and 3:1
        rf"(?<!{_LETTER})(?<!\.)\.\d",  # A decimal point
        r"-\.?[\d>]",  # A sign or an arrow
        r"(?:(?<=\d)|(?<=\d ))[-\u2013\u2014] ?\d",  # A range
        r"(?<=[^\W_])-(?![ \n-])",  # no-one and A-
        rf"(?<={_LETTER})/{_LETTER}",  # N/A
        r"(?<=\b[a-z])\.[a-z]\.",  # e.g.
    )
)
_SEPARATOR = rf"(?=[{re.escape(_PUNCTUATION)}<>|\n])(?!{_JOINING_PUNCTUATION})[\s\S]"
_CLAUSE_KEYWORD = r"(?<![\w'-])(?:because|since|it|this|there)\b"
_CONJUNCTION = r"(?:\b(?:and|or|but|so)\b|[&/])"
_NUMBER = r"[+-]?\d+(?:\.\d+)?"

_WORD_CHARACTER_PATTERN = re.compile(WORD_CHARACTER)
_NUMBER_PATTERN = re.compile(_NUMBER)
_LATEX_PATTERN = re.compile(rf"{_LATEX_COMMAND}|\\(?=[()\[\]])")
_LINE_BREAK_PATTERN = re.compile(rf"{SPECIAL_TOKEN}|</\w{{1,40}}>|[\r\v\f\x85\u2028\u2029]")
_VARIANT_PART_PATTERN = re.compile(r"\w+|\S")
_CLAUSE_END_PATTERN = re.compile(rf"{_GAP}(?:{_SEPARATOR}|{_CLAUSE_KEYWORD}|\Z)|[{_MARKS}]+\Z")
_ZERO_DECIMALS_PATTERN = re.compile(r"\.0+(?!\d)")
_SCALE_PATTERN = re.compile(rf"{_CLOSING_GAP}[,(]? ?(?:/|out of\b)[{_MARKS}]{{0,12}}({_NUMBER})?")
_BOOLEAN_WORDS = ("yes", "no", "true", "false")
_KEY_SEPARATOR = rf"{_CLOSING_GAP}[:?][{_MARKS}\n(\[]{{0,12}}"
_KEY_VALUE_PATTERN = re.compile(rf"{_KEY_SEPARATOR}(?:{'|'.join(_BOOLEAN_WORDS)})\b")
_KEY_NUMBER_PATTERN = re.compile(rf"{_KEY_SEPARATOR}(\d+(?:\.\d+)?|\.\d+)(?:( ?%)|/\d+)?")
_ENUMERATOR_PATTERN = re.compile(rf"[a-z]|{_NUMBER}")


class Reading(NamedTuple):
    """The result of the clause rule. Text without a label that is not ambiguous is off-label."""

    label_index: int | None = None
    is_ambiguous: bool = False
    is_partial: bool = False
    """Whether the text is only a prefix of a variant, as a truncated answer may be."""
    wrapper_size: int = 0
    """The number of UTF-8 bytes before the first clause."""


class ClauseRule:
    """The clause rule for the labels of one instrument."""

    def __init__(self, instrument: Instrument) -> None:
        self.instrument = instrument
        self.label_by_variant = _build_variant_index(instrument)
        # An alternation takes its first match, so this order matches the longest variant.
        self._variants = sorted(self.label_by_variant, key=len, reverse=True)
        self._scale_maximum = _find_scale_maximum(instrument, self._variants)
        self._wrapper_pattern = _compile_wrapper_pattern({variant[0] for variant in self._variants})
        # The empty group after each variant makes `lastindex` identify it.
        self._any_variant = "(?:{})".format(
            "|".join(f"{_build_variant_pattern(variant)}()" for variant in self._variants)
        )
        self._variant_pattern = re.compile(self._any_variant)

    def read_answer(self, text: str) -> Reading:
        """Apply the clause rule to ``text``, the answer and everything that follows it."""
        unwrapped_text = self.strip_wrappers(text)
        wrapper_size = len(encode_utf8(text[: len(text) - len(unwrapped_text)]))
        # A truncated reply may end inside a character.
        decoded_text = unwrapped_text.rstrip(ESCAPED_BYTES)
        text = _normalize_answer(decoded_text)
        if text in self.label_by_variant:
            return Reading(self.label_by_variant[text], wrapper_size=wrapper_size)

        match = self._variant_pattern.match(text)
        if match and is_inside_word(text, match.end()):
            match = None
        if match is None or text[-1].isalnum():
            labels = {
                self.label_by_variant[variant]
                for variant in self._variants
                if variant.startswith(text)
            }
            if labels:
                # A word may be abbreviated, but "1" is not 10.
                ends_with_letter = text[-1:].isalpha() and decoded_text == unwrapped_text
                is_abbreviation = len(labels) == 1 and ends_with_letter
                is_abbreviation &= not self._is_boolean_inside_word(text)
                is_label = is_abbreviation and not self.instrument.exact
                return Reading(labels.pop() if is_label else None, False, True, wrapper_size)
        if match is None:
            return Reading(wrapper_size=wrapper_size)

        label_index = self._get_label(match)
        end_offset = self._skip_number_suffix(match)
        is_label = (
            end_offset is not None
            and _CLAUSE_END_PATTERN.match(text, end_offset) is not None
            and _KEY_VALUE_PATTERN.match(text, end_offset) is None
            and not self._has_losing_probability(match)
            and not self._has_other_label(text, end_offset, label_index)
        )
        return Reading(label_index if is_label else None, not is_label, False, wrapper_size)

    def strip_wrappers(self, text: str) -> str:
        """Remove the whitespace and the wrappers at the start of ``text``."""
        if text[:1].isalnum():
            return text
        return self._wrapper_pattern.sub("", text, count=1)

    def is_bare_label(self, text: str) -> bool:
        """Return whether ``text`` is a variant with nothing but wrappers and a final period."""
        unwrapped_text = self.strip_wrappers(text)
        if len(unwrapped_text) > len(self._variants[0]) + _MAX_WRAPPER_COUNT:
            return False
        text = _normalize_answer(unwrapped_text)
        match = self._variant_pattern.match(text)
        return match is not None and not text[match.end() :].strip(f"{_MARKS})]}}>.!。")

    def _get_label(self, match: re.Match[str]) -> int:
        return self.label_by_variant[self._get_variant(match)]

    def _get_variant(self, match: re.Match[str]) -> str:
        assert match.lastindex is not None  # Every variant has a group.
        return self._variants[match.lastindex - 1]

    def _is_boolean_inside_word(self, prefix: str) -> bool:
        """Return whether ``prefix`` is a boolean that only starts a word, as "no" in "normal"."""
        return prefix in _BOOLEAN_WORDS and all(
            is_inside_word(variant, len(prefix))
            for variant in self._variants
            if variant.startswith(prefix)
        )

    def _has_losing_probability(self, match: re.Match[str]) -> bool:
        """Return whether a variant is the key of a number too small for a winner: "Toxic: 0"."""
        number_match = _KEY_NUMBER_PATTERN.match(match.string, match.end())
        # In "B: 0", the number is the text of option B.
        if number_match is None or _ENUMERATOR_PATTERN.fullmatch(self._get_variant(match)):
            return False
        probability = float(number_match[1]) / (100 if number_match[2] else 1)
        ends_clause = _CLAUSE_END_PATTERN.match(match.string, number_match.end()) is not None
        return ends_clause and probability < 1 / len(self.instrument.labels)

    def _skip_number_suffix(self, match: re.Match[str]) -> int | None:
        """Return the offset after a variant and its ".0" or "/5", or None for another scale."""
        offset = match.end()
        variant = self._get_variant(match)
        if not _NUMBER_PATTERN.fullmatch(variant):
            return offset
        decimals_match = _ZERO_DECIMALS_PATTERN.match(match.string, offset)
        if decimals_match and "." not in variant:
            offset = decimals_match.end()
        scale_match = _SCALE_PATTERN.match(match.string, offset)
        if scale_match is None:
            return offset
        is_same_scale = scale_match[1] and float(scale_match[1]) == self._scale_maximum
        return scale_match.end() if is_same_scale else None

    def _has_other_label(self, text: str, offset: int, label_index: int) -> bool:
        """Return whether a clause after ``offset`` is another label, or a list that has one."""
        # Most answers have no later variant, which this simpler pattern shows faster.
        if self._variant_pattern.search(text, offset) is None:
            return False
        labels = set()
        match = self._later_variant_pattern.search(text, offset)
        while match:
            labels.add(self._get_label(match))
            offset = self._skip_number_suffix(match) or match.end()
            if labels != {label_index} and _CLAUSE_END_PATTERN.match(text, offset):
                return True
            match = self._joined_variant_pattern.match(text, offset)
            if match is None:
                labels.clear()
                match = self._later_variant_pattern.search(text, offset)
        return False

    @cached_property
    def _later_variant_pattern(self) -> re.Pattern[str]:
        """The pattern for a variant that starts a clause. It may start with the separator too."""
        clause_start = rf"(?:(?={_SEPARATOR}|{_CLAUSE_KEYWORD})|{_SEPARATOR}{_GAP})"
        return re.compile(rf"{clause_start}(?:{_CONJUNCTION}{_GAP})??{self._any_variant}")

    @cached_property
    def _joined_variant_pattern(self) -> re.Pattern[str]:
        return re.compile(rf"{_GAP}{_CONJUNCTION}{_GAP}{self._any_variant}")

    def find_variants(self, text: str) -> list[re.Match[str]]:
        """Return the occurrences of variants as whole words in a short, unnormalized ``text``."""
        return list(self._standalone_variant_pattern.finditer(text))

    def has_late_label(self, text: str) -> bool:
        """Return whether ``text`` contains a label anywhere but at its start."""
        text = _normalize_answer(self.strip_wrappers(text))
        return self._standalone_variant_pattern.search(text, 1) is not None

    @cached_property
    def _standalone_variant_pattern(self) -> re.Pattern[str]:
        word_start = rf"(?:(?<!{WORD_CHARACTER})|(?!{WORD_CHARACTER}))(?!(?:(?<=-)|(?<=\d[.,]))\d)"
        return re.compile(rf"{word_start}{self._any_variant}(?!(?<=\d)[.,-]\d)", re.IGNORECASE)


def _normalize_answer(text: str) -> str:
    """Normalize ``text``, remove LaTeX commands, and replace special tokens with line breaks."""
    # The conditions skip patterns that cannot match, and are much faster than their searches.
    if "\\" in text:
        text = _LATEX_PATTERN.sub("", text)
    if "<" in text or not text.isprintable():
        text = _LINE_BREAK_PATTERN.sub("\n", text)
    return normalize_text(text).rstrip()


def _build_variant_index(instrument: Instrument) -> dict[str, int]:
    """Return the label index of each variant."""
    label_by_variant: dict[str, int] = {}
    label_by_decoded_variant = {}
    for label_index, declared_variants in enumerate(instrument.variants):
        for text in (instrument.labels[label_index], *declared_variants):
            other_index = label_by_variant.setdefault(normalize_text(text).strip(), label_index)
            if other_index != label_index:
                labels = [instrument.labels[other_index], instrument.labels[label_index]]
                raise ValueError(
                    f"`instrument` has the labels {format_values(labels)}, which both match "
                    f"{text!r} after Unicode normalization (NFKC). Rename one of them."
                )
            # A Maltese label may contain the letters that `decode_token` replaces with whitespace.
            label_by_decoded_variant[normalize_text(decode_token(text)).strip()] = label_index
    label_by_decoded_variant.pop("", None)
    label_by_variant = label_by_decoded_variant | label_by_variant

    # On a scale with signed labels, "1" and "+1" are the same answer.
    if any(re.match(r"[+-]\d", variant) for variant in label_by_variant):
        for variant, label_index in list(label_by_variant.items()):
            number_match = re.fullmatch(r"(\+?)(?!0$)(\d[\d.]*)", variant)
            if number_match:
                sign, digits = number_match.groups()
                label_by_variant.setdefault(digits if sign else f"+{digits}", label_index)
    return label_by_variant


def _find_scale_maximum(instrument: Instrument, variants: list[str]) -> float | None:
    """Return the largest numeric label, or else the largest numeric variant."""
    labels = [normalize_text(label).strip() for label in instrument.labels]
    for texts in (labels, variants):
        numbers = [float(text) for text in texts if _NUMBER_PATTERN.fullmatch(text)]
        if numbers:
            return max(numbers)
    return None


def _compile_wrapper_pattern(initial_characters: set[str]) -> re.Pattern[str]:
    """Compile the pattern for leading wrappers. A character that starts a variant is not one."""
    pattern_by_character = {character: re.escape(character) for character in _WRAPPER_CHARACTERS}
    for character in _BULLET_CHARACTERS:
        pattern_by_character[character] = rf"{character}(?=\s|$)"
    # Before a digit, these two are wrappers only if they are closed: "<3" is not 3.
    pattern_by_character["<"] = rf"<(?={_LETTER}|[^<>\n]{{1,60}}>)"
    pattern_by_character["$"] = r"\$(?!\d)|\$(?=[^$\n]{1,60}\$)"
    alternatives = [
        r"\s+",
        SPECIAL_TOKEN,
        _LATEX_COMMAND,
        r"\\[(\[]",
        r"```(?:text|plaintext|markdown|json)\s",
        r"<(?P<tag>\w{1,40})>(?=\w|[\s\S]*?</(?P=tag)>)",
    ]
    for character, pattern in pattern_by_character.items():
        if normalize_text(character) not in initial_characters:
            alternatives.append(pattern)
    return re.compile(rf"^(?:{'|'.join(alternatives)}){{0,{_MAX_WRAPPER_COUNT}}}")


def _build_variant_pattern(variant: str) -> str:
    """Return a regular expression for ``variant`` that allows Markdown marks next to its words."""
    parts = list(_VARIANT_PART_PATTERN.finditer(variant))
    pattern = re.escape(parts[0][0])
    for left, right in pairwise(parts):
        space = variant[left.end() : right.start()]
        if "\n" not in space and (left[0][-1].isalpha() or right[0][0].isalpha()):
            is_between_words = left[0][-1].isalnum() and right[0][0].isalnum()
            pattern += rf"[ *_`]{{{int(is_between_words)},8}}"
        else:
            pattern += re.escape(space)
        pattern += re.escape(right[0])
    if is_word_character(variant[-1]):
        pattern += f"(?!{WORD_CHARACTER})"
    return pattern


@cache
def is_word_character(character: str) -> bool:
    """Return whether ``character`` matches ``WORD_CHARACTER``, or is a mark in such a script."""
    if unicodedata.category(character).startswith("M"):
        return not re.match(f"[{_UNSPACED_SCRIPTS}]", character)
    return _WORD_CHARACTER_PATTERN.match(character) is not None


def is_inside_word(text: str, offset: int) -> bool:
    """Return whether the characters on both sides of ``offset`` belong to one word."""
    return offset < len(text) and all(map(is_word_character, text[offset - 1 : offset + 1]))
