"""The encoding of one item's labels as integer codes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from math import isnan
from typing import Any

from fig_frames._labels.instrument import Instrument
from fig_frames._labels.tokens import TokenMatcher, format_label, normalize_label
from fig_frames._utils.formatting import format_values

_AFFIRMATIVE_PAIRS = [("yes", "no"), ("y", "n"), ("true", "false"), ("1", "0")]
"""Binary label sets whose first label is the target by default."""


def _parse_number(label: str) -> float | None:
    try:
        number = float(label)
    except ValueError:
        return None
    return None if isnan(number) else number


def _get_sort_key(label: str) -> tuple[bool, float, str]:
    """Sort numeric labels by value, and then the others alphabetically."""
    number = _parse_number(label)
    return (True, 0.0, label) if number is None else (False, number, label)


def _remove_formatting(label: str) -> str | float:
    """Return the form of a label that survives a spreadsheet, which may save 4 as "4.0"."""
    number = _parse_number(label)
    return " ".join(label.replace("\u200b", "").split()) if number is None else number


def _find_code(code_by_label: Mapping[str, int], value: object) -> int | None:
    """Find ``value`` by its normalized form, or else by a unique match without formatting."""
    normalized_value = normalize_label(value)
    if normalized_value in code_by_label:
        return code_by_label[normalized_value]
    unformatted_value = _remove_formatting(normalized_value)
    matching_codes = {
        code
        for label, code in code_by_label.items()
        if _remove_formatting(label) == unformatted_value
    }
    return matching_codes.pop() if len(matching_codes) == 1 else None


class LabelEncoder:
    """The labels of an item, and their codes.

    Parameters
    ----------
    values
        The instrument's labels, or else the categories or distinct values of the label column.
    is_ordered
        Whether the order of ``values`` was declared. Otherwise they are sorted by value.
    instrument
        The source of the scores and variants, if there is one.
    """

    def __init__(
        self, values: Sequence[Any], is_ordered: bool, instrument: Instrument | None = None
    ) -> None:
        self.instrument = instrument
        self.scores = None if instrument is None else instrument.scores
        self._is_ordered = is_ordered

        display_names: dict[str, str] = {}
        for value in values:
            display_names.setdefault(normalize_label(value), format_label(value))
        self._declared_labels = (
            list(display_names) if is_ordered else sorted(display_names, key=_get_sort_key)
        )
        affirmative_pair = next(
            (pair for pair in _AFFIRMATIVE_PAIRS if set(pair) == set(display_names)), None
        )
        self.has_default_target = instrument is not None or affirmative_pair is not None
        """Whether the label with code 0 is the target by default."""

        # The default target gets code 0, so that it wins a tie, as in the report's rate.
        labels_by_code = self._declared_labels
        if affirmative_pair and instrument is None:
            labels_by_code = list(affirmative_pair)
        self._code_by_label = {label: code for code, label in enumerate(labels_by_code)}
        self.labels = [display_names[label] for label in labels_by_code]
        """Indexed by code. The lowest code wins a tie."""
        self.display_order = [self._code_by_label[label] for label in display_names]
        """The codes, in the order of ``values``."""

    def __len__(self) -> int:
        return len(self.labels)

    def encode_label(self, value: object) -> int | None:
        """Return the code of the label that ``value`` matches, or None."""
        return _find_code(self._code_by_label, value)

    def encode_coder_label(self, value: object) -> int | None:
        """Encode as ``encode_label`` does, but also accept the instrument's variants."""
        return _find_code(self.code_by_variant, value)

    @cached_property
    def code_by_variant(self) -> dict[str, int]:
        """The code of each normalized label and variant."""
        variants_by_label = self.instrument.variants if self.instrument else ()
        variant_codes = {
            normalize_label(variant): code
            for code, variants in enumerate(variants_by_label)
            for variant in variants
        }
        return variant_codes | self._code_by_label

    @cached_property
    def numerically_equal_labels(self) -> list[str]:
        """The labels that a numeric column cannot distinguish, such as "1.1" and "1.10"."""
        counts = Counter(map(_remove_formatting, self.labels))
        return [label for label in self.labels if counts[_remove_formatting(label)] > 1]

    def get_declared_order(self) -> list[int]:
        """Return the codes in the declared order, or else sorted by value."""
        return [self._code_by_label[label] for label in self._declared_labels]

    def get_ordinal_order(self) -> list[int]:
        """Return the codes from one end of the ordinal scale to the other."""
        if self.scores:
            return sorted(range(len(self)), key=self.scores.__getitem__)
        if self._is_ordered or all(_parse_number(label) is not None for label in self.labels):
            return self.get_declared_order()
        raise ValueError(
            f'level="ordinal" requires the order of the labels {format_values(self.labels)}. '
            "Declare it with ff.Instrument(labels=...)."
        )

    @cached_property
    def matcher(self) -> TokenMatcher:
        """The instrument's matcher, or else one that matches prefixes if that is unambiguous."""
        if self.instrument is not None:
            return self.instrument.matcher
        variants_by_label = [[label] for label in self.labels]
        prefix_matcher = TokenMatcher(variants_by_label, exact=False)
        if prefix_matcher.find_conflict():
            return TokenMatcher(variants_by_label, exact=True)
        return prefix_matcher

    def is_label_token(self, token: object) -> bool:
        """Return whether ``token`` counts for a label. A file may have turned "01" into 1."""
        if self.matcher.match_token(token) is not None:
            return True
        return not isinstance(token, str) and self.encode_coder_label(token) is not None

    def resolve_target(self, target: object) -> int:
        """Return the code of the label that counts as endorsement. None selects the default."""
        if target is None:
            if self.has_default_target:
                return 0
            raise ValueError(
                f"`target` is required: pass the one of {format_values(self.labels)} that counts "
                "as endorsement, or declare their order with an Instrument."
            )
        code = self.encode_label(target)
        if code is None:
            raise ValueError(
                f"`target` must be one of {format_values(self.labels, 10)}; got {target!r}. If the "
                "items have different labels, pass target={item: label}."
            )
        return code
