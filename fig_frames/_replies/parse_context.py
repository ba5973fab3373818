"""The state that all replies share during one call of ``from_logprobs`` or ``from_labels``."""

import re
from array import array
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, TypeAlias

from fig_frames._labels.instrument import Instrument, Instruments, validate_instruments
from fig_frames._labels.item_names import validate_distinct_items
from fig_frames._labels.tokens import normalize_label
from fig_frames._replies.adapters.reply_model import (
    AnswerKeys,
    InvalidRecordError,
    Reply,
)
from fig_frames._replies.adapters.token_decoding import replace_incomplete_characters
from fig_frames._replies.clause_rule import Reading
from fig_frames._replies.decoder_state import AmbiguousPrefix, Target
from fig_frames._replies.label_decoder import LabelDecoder
from fig_frames._replies.location.answer_locator import AnswerLocation, AnswerLocator
from fig_frames._replies.runs.run import SINGLE_RUN, Run
from fig_frames._replies.runs.token_statistics import TokenStatistics
from fig_frames._utils.formatting import format_values
from fig_frames._utils.typing import Library

_BOOLEAN_BY_LABEL = {"yes": "true", "no": "false"}
_MAX_EXAMPLE_LENGTH = 160
_MAX_CACHED_TEXT_LENGTH = 64
_MAX_CACHED_TEXT_COUNT = 1_024


@dataclass(eq=False)
class ItemState:
    """The decoder of one item, and the data collected from the item's replies."""

    name: str
    keys: AnswerKeys
    decoder: LabelDecoder
    boolean_decoder: LabelDecoder | None
    """The decoder that also matches true and false, if the labels include Yes and No."""
    label_offset: int
    """The index of the item's first label in ``ParseContext.labels``."""
    ambiguous_prefixes: dict[AmbiguousPrefix, tuple["array[int]", "array[float]"]] = field(
        default_factory=lambda: defaultdict(lambda: (array("q"), array("d")))
    )
    """For each prefix, the index of each reply that has it, and its probability."""
    answer_by_selection: dict[Hashable, "ParsedAnswer"] = field(default_factory=dict)
    """The answers without logprobs, by their selection and whether the reply is a bare label."""

    _readings: dict[str, tuple[LabelDecoder, Reading]] = field(default_factory=dict)

    def read_text(self, text: str) -> tuple[LabelDecoder, Reading]:
        """Return the decoder for the answer ``text``, and the result of the clause rule."""
        result = self._readings.get(text)
        if result is not None:
            return result
        reading = self.decoder.rule.read_answer(text)
        result = (self.decoder, reading)
        if self.boolean_decoder and reading.label_index is None and not reading.is_ambiguous:
            boolean_reading = self.boolean_decoder.rule.read_answer(text)
            starts_with_boolean = (
                boolean_reading.label_index is not None or boolean_reading.is_ambiguous
            )
            if starts_with_boolean and not boolean_reading.is_partial:
                result = (self.boolean_decoder, boolean_reading)
        if len(text) <= _MAX_CACHED_TEXT_LENGTH and len(self._readings) < _MAX_CACHED_TEXT_COUNT:
            self._readings[text] = result
        return result

    def build_answer(
        self,
        location: AnswerLocation,
        reading: Reading,
        text: str,
        target: Target,
        may_be_truncated: bool,
    ) -> "ParsedAnswer":
        """Return the outcome of a reply. ``text`` is the part of the answer that decided it."""
        has_late_label = False
        example = ""
        if target is None:
            example = _truncate_middle(replace_incomplete_characters(location.text).strip())
            if not reading.is_ambiguous:
                has_late_label = not location.is_in_json and self.decoder.rule.has_late_label(
                    location.text
                )
                example = example if has_late_label else ""
        return ParsedAnswer(
            self,
            text,
            target,
            reading.is_ambiguous,
            has_late_label,
            example,
            location.inferred_key,
            location.has_reasoning,
            may_be_truncated and not location.has_reasoning,
        )


ItemRun: TypeAlias = tuple[ItemState, Run]
"""The replies of one run to one item."""


class ParsedAnswer(NamedTuple):
    """The outcome of a reply, without its probabilities. Many replies share one instance."""

    item: ItemState
    text: str = ""
    target: Target = None
    is_ambiguous: bool = False
    has_late_label: bool = False
    """Whether the answer is off-label, but contains a label after its start."""
    example: str = ""
    """An excerpt of the answer for messages, if it is ambiguous or has a late label."""
    inferred_key: str | None = None
    has_reasoning: bool = False
    may_be_truncated_reasoning: bool = False
    """Whether the token limit may have ended the reply, and no end of reasoning was found."""
    error: str | None = None
    problem: str = ""
    """For an ``UnreadAnswerError``, a sentence that names the reply and gives the fix."""
    is_pandas_null_string: bool = False
    """Whether the text is a string that ``pandas.read_csv`` would have converted to null."""
    run: Run = SINGLE_RUN

    def to_failure(
        self, reason: str, example: str = "", inferred_key: str | None = None
    ) -> "ParsedAnswer":
        return ParsedAnswer(
            self.item,
            example=example,
            inferred_key=inferred_key,
            error=reason,
            is_pandas_null_string=self.is_pandas_null_string,
            run=self.run,
        )

    @property
    def label_index(self) -> int | None:
        return self.target if type(self.target) is int else None


class ParseContext:
    """The validated options of one call, and the state of each item seen so far."""

    def __init__(
        self,
        instrument: Instruments,
        after: str | None,
        pattern: str | re.Pattern[str] | None,
        field: str | None,
    ) -> None:
        for parameter, value in (("after", after), ("field", field)):
            if value is not None and not (isinstance(value, str) and value):
                raise ValueError(
                    f"`{parameter}` must be a non-empty string or None; got {value!r}."
                )
        self.locator = AnswerLocator(after, pattern)
        self._field = field
        instruments = validate_instruments(instrument)
        self._instruments = instruments
        item_names = instruments if isinstance(instruments, dict) else instruments.items
        self.declared_items = list(item_names or ())
        """The keys of the mapping of instruments, or the ``items`` of a single instrument."""
        self._normalized_declared_items = set(map(normalize_label, self.declared_items))
        self.items: dict[str, ItemState] = {}
        self.labels: list[str] = []
        """The concatenated labels of the instruments used so far."""
        distinct_instruments = (
            set(instruments.values()) if isinstance(instruments, dict) else {instruments}
        )
        self.token_statistics = TokenStatistics(distinct_instruments)
        self._decoders: dict[Instrument, tuple[LabelDecoder, LabelDecoder | None, int]] = {}

    def get_item(self, name: str) -> ItemState:
        """Return the state of the item ``name``, creating it on first use."""
        if name not in self.items:
            instrument = self._get_instrument(name)
            if instrument not in self._decoders:
                decoder = LabelDecoder(instrument, self.token_statistics)
                boolean_decoder = self._build_boolean_decoder(decoder)
                self._decoders[instrument] = (decoder, boolean_decoder, len(self.labels))
                self.labels += instrument.labels
            keys = AnswerKeys(name, self._field, self._normalized_declared_items)
            self.items[name] = ItemState(name, keys, *self._decoders[instrument])
        return self.items[name]

    def _build_boolean_decoder(self, decoder: LabelDecoder) -> LabelDecoder | None:
        """Return ``decoder`` with true and false as variants of Yes and No, if it has these."""
        label_by_variant = decoder.rule.label_by_variant
        instrument = decoder.rule.instrument
        variants = list(instrument.variants)
        for label, boolean in _BOOLEAN_BY_LABEL.items():
            if label not in label_by_variant or boolean in label_by_variant:
                return None
            variants[label_by_variant[label]] += (boolean,)
        return LabelDecoder(replace(instrument, variants=tuple(variants)), self.token_statistics)

    def _get_instrument(self, item_name: str) -> Instrument:
        if not isinstance(self._instruments, dict):
            return self._instruments
        if item_name not in self._instruments:
            raise InvalidRecordError(
                "has an item that is missing from `instrument`. Add it to that mapping, whose keys "
                f"are {format_values(list(self._instruments))}"
            )
        return self._instruments[item_name]

    def locate_answer(self, reply: Reply, item: ItemState) -> AnswerLocation:
        return self.locator.locate_answer(reply, item.decoder.rule, item.keys)

    def validate_distinct_items(self, column_name: Hashable, library: Library) -> None:
        """Raise if items differ only in their typing, unless the instrument declares them all."""
        validate_distinct_items(self.items, self.declared_items, column_name, library)


def _truncate_middle(text: str) -> str:
    if len(text) <= _MAX_EXAMPLE_LENGTH:
        return text
    half_length = _MAX_EXAMPLE_LENGTH // 2
    return f"{text[:half_length]} ... {text[-half_length:]}"
