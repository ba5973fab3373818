"""The ``Instrument``, which declares the labels and items of a study."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from fig_frames._contracts.parameter_validation import validate_boolean, validate_float
from fig_frames._labels.tokens import TokenMatcher, format_label, normalize_label
from fig_frames._utils.formatting import format_values

MAX_LABELS = 256


@dataclass(frozen=True, init=False)
class Instrument:
    """The labels of a study, and optionally its items and scores, in the order to report them.

    Parameters
    ----------
    labels
        Two or more answers. One may be a prefix of another, as 1 is of 10. The first is the
        default ``target``, and wins ties.
    items
        The questions. Other items in the data are listed after these.
    scores
        One number per label, as a mapping or in label order.
    variants
        Alternative strings that count for each label, as a mapping or in label order.
    exact
        Whether a token must equal a label or variant. By default, a prefix is enough.

    Examples
    --------
    >>> Instrument(labels=["low", "mid", "high"], scores={"high": 2, "mid": 1, "low": 0}).scores
    (0.0, 1.0, 2.0)
    """

    __module__ = "fig_frames"  # The import path in pickles.

    labels: tuple[str, ...]
    items: tuple[str, ...] | None
    scores: tuple[float, ...] | None
    variants: tuple[tuple[str, ...], ...]
    """In label order."""
    exact: bool

    def __init__(
        self,
        labels: Iterable[Any],
        items: Iterable[Any] | None = None,
        scores: Mapping[Any, float] | Iterable[float] | None = None,
        variants: Mapping[Any, Any] | Iterable[Any] | None = None,
        exact: bool = False,
    ) -> None:
        label_names = _parse_labels(labels)
        # The dataclass is frozen, so the fields cannot be assigned as attributes.
        vars(self).update(
            labels=label_names,
            items=None if items is None else _parse_items("items", items),
            scores=None if scores is None else _parse_scores(scores, label_names),
            variants=_parse_variants({} if variants is None else variants, label_names),
            exact=validate_boolean("exact", exact),
        )
        conflict = TokenMatcher(self._list_label_variants(), exact=True).find_conflict()
        if conflict:
            raise ValueError(
                f"{conflict[0]!r} matches two labels. Remove it from the `variants` of one."
            )

    def __getstate__(self) -> dict[str, Any]:
        """Omit the cached ``matcher``, whose class is private."""
        return {name: value for name, value in vars(self).items() if name != "matcher"}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        """Discard the cached ``matcher`` that a pickle of release 0.3.0 may contain."""
        vars(self).update(state)
        vars(self).pop("matcher", None)

    def _list_label_variants(self) -> list[tuple[str, ...]]:
        """Return each label followed by its variants."""
        pairs = zip(self.labels, self.variants, strict=True)
        return [(label, *variants) for label, variants in pairs]

    @cached_property
    def matcher(self) -> TokenMatcher:
        return TokenMatcher(self._list_label_variants(), self.exact)


Instruments: TypeAlias = Instrument | Mapping[Any, Instrument]
"""One instrument for all items, or a mapping from each item to its instrument."""


def _is_ordered_iterable(values: object) -> bool:
    return isinstance(values, Iterable) and not isinstance(values, str | bytes | Set)


def _parse_strings(name: str, raw_values: Any) -> tuple[str, ...]:
    """Convert the parameter ``name``, an ordered iterable without nulls, to strings."""
    if not _is_ordered_iterable(raw_values):
        raise ValueError(f"`{name}` must be a list, in order; got {format_values([raw_values])}.")
    values = list(raw_values)
    if any(value is None or value != value or not normalize_label(value) for value in values):
        raise ValueError(
            f"`{name}` must not contain a blank or null value; got {format_values(values)}."
        )
    return tuple(map(format_label, values))


def _validate_distinct(name: str, values: Sequence[str]) -> None:
    seen_values = set()
    duplicates = []
    for value in values:
        if value in seen_values:
            duplicates.append(value)
        seen_values.add(value)
    if duplicates:
        raise ValueError(f"`{name}` must be distinct; got duplicates: {format_values(duplicates)}.")


def _parse_labels(raw_labels: Any) -> tuple[str, ...]:
    labels = _parse_strings("labels", raw_labels)
    if not 2 <= len(labels) <= MAX_LABELS:
        raise ValueError(f"`labels` must contain 2 to {MAX_LABELS} labels; got {len(labels):,}.")
    _validate_distinct("labels", [normalize_label(label) for label in labels])
    return labels


def _parse_items(name: str, raw_items: Any) -> tuple[str, ...]:
    items = _parse_strings(name, raw_items)
    _validate_distinct(name, items)
    return items


def _align_to_labels(
    name: str, raw_values: Any, labels: tuple[str, ...], default: Any
) -> list[Any]:
    """Convert the parameter ``name``, a mapping by label or a list, to one value per label."""
    # A pandas Series acts as a mapping, but is no instance of `Mapping`.
    if not hasattr(raw_values, "keys"):
        values = list(raw_values) if _is_ordered_iterable(raw_values) else []
        if len(values) != len(labels):
            raise ValueError(f"`{name}` must have one entry for each of {format_values(labels)}.")
        return values

    mapping = dict(raw_values)
    normalized_keys = [normalize_label(key) for key in mapping]
    _validate_distinct(name, normalized_keys)
    unused_values = dict(zip(normalized_keys, mapping.values(), strict=True))
    values = [unused_values.pop(normalize_label(label), default) for label in labels]
    if unused_values:
        raise ValueError(
            f"`{name}` has the keys {format_values(list(unused_values))}, but the labels are "
            f"{format_values(labels)}."
        )
    return values


def _parse_scores(raw_scores: Any, labels: tuple[str, ...]) -> tuple[float, ...]:
    scores = _align_to_labels("scores", raw_scores, labels, None)
    return tuple(
        validate_float(f"scores[{label!r}]", score, ends="()")
        for label, score in zip(labels, scores, strict=True)
    )


def _parse_variants(raw_variants: Any, labels: tuple[str, ...]) -> tuple[tuple[str, ...], ...]:
    """Return the variants of each label. An entry is one variant, or any collection of them."""
    variants_by_label = []
    for entry in _align_to_labels("variants", raw_variants, labels, ()):
        is_collection = _is_ordered_iterable(entry) or isinstance(entry, Set)
        variants = list(entry) if is_collection else [entry]
        variants_by_label.append(_parse_strings("variants", variants))
    return tuple(variants_by_label)


def validate_instrument(instrument: object) -> Instrument:
    if not isinstance(instrument, Instrument):
        raise TypeError(
            f"`instrument` must be an ff.Instrument, such as Instrument(labels=['yes', 'no']); "
            f"got a {type(instrument).__name__}."
        )
    return instrument


def validate_instruments(instruments: object) -> Instrument | dict[str, Instrument]:
    """Return one instrument, or a dict of instruments whose keys are the items as strings."""
    if not isinstance(instruments, Mapping):
        return validate_instrument(instruments)
    if not instruments:
        raise ValueError("`instrument` is an empty mapping. Map each item to its ff.Instrument.")
    for item, instrument in instruments.items():
        if not isinstance(instrument, Instrument):
            raise TypeError(
                "`instrument` must be an ff.Instrument, or map each item to one; "
                f"got a {type(instrument).__name__} for {format_values([item])}."
            )
    items = _parse_items("instrument", list(instruments))
    return dict(zip(items, instruments.values(), strict=True))
