"""Normalization of labels, and matching of a model's tokens to labels."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from itertools import pairwise

import numpy as np

_FLOAT_TYPES = (float, np.floating, Decimal)
_SPACES_PATTERN = re.compile(r"[ \t]{2,}|\t")
# A hyphen, a minus sign, and an en dash that is a sign or part of a range.
_HYPHEN_PATTERN = re.compile(r"[\u2010\u2212]|\u2013(?=\d|\Z)")


def format_label(value: object) -> str:
    """Convert a label to a string. An integral float has no decimals: 4.0 becomes "4"."""
    if isinstance(value, _FLOAT_TYPES):
        number = float(str(value))
        return str(int(number)) if number.is_integer() else str(number)
    return str(value)


def normalize_case(text: str) -> str:
    if text.isascii():
        return text.lower()
    # Case folding can decompose a character, so apply NFC both before and after it.
    return unicodedata.normalize("NFC", unicodedata.normalize("NFC", text).casefold())


def normalize_label(value: object) -> str:
    """Return the canonical form in which labels, tokens and targets are compared."""
    return normalize_case(format_label(value)).strip()


def normalize_text(text: str) -> str:
    """Return the form in which the clause rule compares a model's text with the labels.

    Case, character width, repeated spaces, and the typography of hyphens and apostrophes are lost.
    """
    if text.isascii():
        text = text.lower()
    else:
        text = normalize_case(unicodedata.normalize("NFKC", text))
        text = _HYPHEN_PATTERN.sub("-", text).replace("\u2019", "'")
    # A substring search is many times faster than a regular expression that does not match.
    return _SPACES_PATTERN.sub(" ", text) if "  " in text or "\t" in text else text


class TokenMatcher:
    """Map a token to the code of the label that it equals or, unless ``exact``, is a prefix of.

    ``variants_by_label[code]`` lists the strings that count for that label, including the label.
    Pickles of release 0.3.0 name this class and module, so neither can be renamed.
    """

    def __init__(self, variants_by_label: Sequence[Sequence[str]], exact: bool) -> None:
        self._exact = exact
        self._sorted_variants = sorted(
            {
                (normalize_label(variant), label_code)
                for label_code, variants in enumerate(variants_by_label)
                for variant in variants
            }
        )
        self._code_by_token: dict[str, int | None] = {}
        """None for a prefix that several labels share."""
        for variant, label_code in self._sorted_variants:
            prefix_lengths = [len(variant)] if exact else range(1, len(variant) + 1)
            for prefix_length in prefix_lengths:
                prefix = variant[:prefix_length]
                is_ambiguous = self._code_by_token.get(prefix, label_code) != label_code
                self._code_by_token[prefix] = None if is_ambiguous else label_code
        # A complete variant counts for its label even if it is a prefix of another, as "1" of "10".
        self._code_by_token.update(self._sorted_variants)

    def find_conflict(self) -> tuple[str, str] | None:
        """Find variants of two labels that are equal or, unless ``exact``, a prefix pair."""
        # In sorted order, a string comes directly before the strings that it is a prefix of.
        for (first, first_code), (second, second_code) in pairwise(self._sorted_variants):
            is_conflict = first == second if self._exact else second.startswith(first)
            if is_conflict and first_code != second_code:
                return first, second
        return None

    def match_token(self, token: object) -> int | None:
        """Return the code of the label that ``token`` counts for, or None."""
        return self._code_by_token.get(normalize_label(token))
