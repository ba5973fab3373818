"""Matching of tokens to the labels that they start, for the alternatives in the top logprobs.

The terms *variant* and *wrapper* are those of ``clause_rule``.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from fig_frames._labels.tokens import TokenMatcher, normalize_label, normalize_text
from fig_frames._replies.adapters.token_decoding import (
    ESCAPED_BYTES,
    encode_utf8,
    replace_incomplete_characters,
)
from fig_frames._replies.clause_rule import ClauseRule, is_inside_word

_MAX_CHARACTER_BYTES = 4
_MAX_TRAILING_WHITESPACE = 7


class PrefixMatch(NamedTuple):
    """The labels that are consistent with the text of an answer so far."""

    candidate_labels: tuple[int, ...] = ()
    complete_label: int | None = None
    """The label with a variant that the text contains in full."""
    variant_length: int = 0
    """The length of that variant."""
    is_provisional: bool = False
    """Whether more text could change the match. With no candidates, the text is blank so far."""


class LabelPrefixMatcher:
    """The variants of an instrument's labels, with a cache of the texts matched against them."""

    def __init__(self, rule: ClauseRule) -> None:
        self._rule = rule
        self.instrument = rule.instrument
        self._label_by_variant = rule.label_by_variant
        self._label_by_declared_variant: dict[str, int] = {}
        for label_index, declared_variants in enumerate(self.instrument.variants):
            for variant in declared_variants:
                self._label_by_declared_variant[normalize_label(variant)] = label_index
        self._labels_by_prefix: dict[str, set[int]] = defaultdict(set)
        for variant, label_index in self._label_by_variant.items():
            for length in range(1, len(variant) + 1):
                self._labels_by_prefix[variant[:length]].add(label_index)
        self._variant_lengths = sorted(set(map(len, self._label_by_variant)), reverse=True)
        self._max_text_length = 4 * self._variant_lengths[0] + 60
        self.is_ascii = all(variant.isascii() for variant in self._label_by_variant)
        self._match_cache: dict[str, PrefixMatch] = {}

    def trim_text(self, text: str) -> str:
        """Strip leading whitespace and wrappers, and truncate to what can affect a match."""
        return self._rule.strip_wrappers(text)[: self._max_text_length]

    def match_prefix(self, text: str) -> PrefixMatch:
        """Return the labels that ``text`` starts or completes."""
        match = self._match_cache.get(text)
        if match is None:
            match = self._match_normalized_prefix(normalize_text(self.trim_text(text)))
            self._match_cache[text] = match
        return match

    def _match_normalized_prefix(self, text: str) -> PrefixMatch:
        decoded_text = text.rstrip(ESCAPED_BYTES)
        partial_bytes = encode_utf8(text[len(decoded_text) :])
        has_valid_ending = len(partial_bytes) < _MAX_CHARACTER_BYTES
        if partial_bytes:
            candidates = self._find_labels_by_partial_character(decoded_text, partial_bytes)
        else:
            candidates = self._labels_by_prefix.get(text, set())
        if not decoded_text:
            return PrefixMatch(tuple(sorted(candidates)), is_provisional=has_valid_ending)

        for length in self._variant_lengths:
            if length > len(decoded_text):
                continue
            variant = decoded_text[:length]
            label_index = self._label_by_variant.get(variant)
            remainder = decoded_text[length:]
            if label_index is None or is_inside_word(decoded_text, length):
                continue
            if candidates and any(map(str.isalnum, remainder)):
                break  # "No op" is a prefix of the label "No opinion", and not the label "No".
            can_continue = not remainder and has_valid_ending
            candidate_labels = tuple(sorted(candidates | {label_index}))
            is_provisional = can_continue or bool(candidates)
            return PrefixMatch(candidate_labels, label_index, length, is_provisional)

        if not candidates:
            stripped_text = text.rstrip()
            if 0 < len(text) - len(stripped_text) <= _MAX_TRAILING_WHITESPACE:
                candidates = self._labels_by_prefix.get(stripped_text, set())
        return PrefixMatch(tuple(sorted(candidates)), is_provisional=bool(candidates))

    def _find_labels_by_partial_character(self, prefix: str, partial_bytes: bytes) -> set[int]:
        """Return the labels whose next character after ``prefix`` starts with ``partial_bytes``."""
        label_indices = set()
        for variant, label_index in self._label_by_variant.items():
            if len(variant) <= len(prefix) or not variant.startswith(prefix):
                continue
            character = variant[len(prefix)]
            matches_lowercase = character.encode().startswith(partial_bytes)
            if matches_lowercase or character.upper().encode().startswith(partial_bytes):
                label_indices.add(label_index)
        return label_indices

    def get_final_label(self, match: PrefixMatch) -> int | None:
        """Return the label of ``match``, assuming that no more text follows."""
        if match.complete_label is not None or self.instrument.exact:
            return match.complete_label
        return match.candidate_labels[0] if len(match.candidate_labels) == 1 else None

    def match_declared_variant(self, text: str) -> int | None:
        """Return the label that has ``text`` in ``Instrument.variants``."""
        return self._label_by_declared_variant.get(normalize_label(self.trim_text(text)))

    def resolve_ambiguous_prefix(
        self, context: str, token: str, vocabulary: Iterable[str]
    ) -> int | None:
        """Return the label that ``token`` starts after ``context``, or None if it stays ambiguous.

        A candidate label is eliminated if ``vocabulary`` has a longer token for it, because the
        model would start that label with the longer token.
        """
        match = self.match_prefix(context + token)
        # A model may have one token for " Neutral" and two for "Neutral", so tokens with identical
        # leading whitespace and markup are compared first.
        transforms = (str,) if context else (str, self.trim_text)
        for transform in transforms:
            token_bytes = encode_utf8(transform(token))
            remaining_labels = set(match.candidate_labels)
            for other_token in vocabulary:
                other_bytes = encode_utf8(transform(other_token))
                if len(other_bytes) > len(token_bytes) and other_bytes.startswith(token_bytes):
                    remaining_labels.discard(self._match_unique_label(context + other_token))
            if len(remaining_labels) == 1:
                label_index = remaining_labels.pop()
                if self.instrument.exact and label_index != match.complete_label:
                    return None
                return label_index
        return None

    def _match_unique_label(self, text: str) -> int:
        """Return the only label that ``text`` starts, or else the label that it equals, or -1."""
        text = normalize_text(self.trim_text(text))
        candidates = self._labels_by_prefix.get(text, ())
        return min(candidates) if len(candidates) == 1 else self._label_by_variant.get(text, -1)

    def format_top1_token(self, text: str, label_index: int | None) -> str:
        """Return a form of ``text`` that ``item_report`` also matches to ``label_index``."""
        token_matcher = self.instrument.matcher
        truncated_text = text[: self._max_text_length]
        if label_index is None:
            token = replace_incomplete_characters(truncated_text)
            is_off_label = (
                token_matcher.match_token(token) is None
                and self._default_token_matcher.match_token(token) is None
            )
            return token if is_off_label else f"{token}..."
        variant_text = self.trim_text(text)[: self.match_prefix(text).variant_length]
        for token in (truncated_text, variant_text):
            if (
                token_matcher.match_token(token) == label_index
                and self._default_token_matcher.match_token(token) == label_index
            ):
                return token
        return self.instrument.labels[label_index]

    @cached_property
    def _default_token_matcher(self) -> TokenMatcher:
        """The matcher that ``item_report`` uses when it is called without an instrument."""
        variants = [[label] for label in self.instrument.labels]
        has_conflict = TokenMatcher(variants, exact=False).find_conflict() is not None
        return TokenMatcher(variants, exact=has_conflict)
