"""Errors and warnings for each item and run of which many answers could not be read."""

import heapq
from collections import Counter
from dataclasses import dataclass, field
from typing import TypeAlias

from fig_frames._columnar.conversion import replace_lone_surrogates
from fig_frames._contracts.exceptions import ContractError
from fig_frames._replies.adapters.reply_model import (
    AMBIGUOUS_REASON,
    MISSING_KEY_REASON,
    PARTIAL_MATCH_REASON,
    SEVERAL_ANSWERS_REASON,
)
from fig_frames._replies.adapters.token_decoding import replace_incomplete_characters
from fig_frames._replies.argument_hints import build_after_hint, build_ambiguity_hint
from fig_frames._replies.parse_context import ItemRun, ItemState, ParsedAnswer
from fig_frames._replies.runs.run import Run
from fig_frames._utils.formatting import format_count

_AMBIGUOUS_REASONS = (AMBIGUOUS_REASON, PARTIAL_MATCH_REASON, SEVERAL_ANSWERS_REASON)
_MAX_AMBIGUOUS_PROPORTION = 0.02
_MAX_OFF_LABEL_PROPORTION = 0.05
_EXAMPLE_COUNT = 3
_MAX_LISTED_ITEM_COUNT = 5
_MAX_REASON_LENGTH = 300

WarningMessages: TypeAlias = dict[str, str]
"""The message of each kind of warning."""


@dataclass
class _Outcomes:
    """The number of one run's replies to one item with each outcome."""

    item: ItemState
    run: Run
    parsed_count: int = 0
    """The number of replies that did not fail."""
    failed_by_reason: Counter[str] = field(default_factory=Counter)
    ambiguous_by_text: Counter[str] = field(default_factory=Counter)
    minority_by_key: Counter[str] = field(default_factory=Counter)
    off_label_by_text: Counter[str] = field(default_factory=Counter)
    late_label_by_text: Counter[str] = field(default_factory=Counter)
    problem_by_reason: dict[str, str] = field(default_factory=dict)
    """The description of the first ``UnreadAnswerError`` with each reason."""

    def add_answer(self, answer: ParsedAnswer, count: int) -> None:
        if answer.error is not None:
            self.failed_by_reason[answer.error] += count
            if answer.problem:
                self.problem_by_reason.setdefault(answer.error, answer.problem)
            if answer.example:
                self.ambiguous_by_text[answer.example] += count
            if answer.inferred_key is not None:
                self.minority_by_key[answer.inferred_key] += count
            return
        self.parsed_count += count
        if answer.target is None:
            self.off_label_by_text[replace_incomplete_characters(answer.text)] += count
        if answer.has_late_label:
            self.late_label_by_text[answer.example] += count

    @property
    def name(self) -> str:
        return self.run.format_item(self.item.name)

    @property
    def ambiguous_count(self) -> int:
        return sum(self.failed_by_reason[reason] for reason in _AMBIGUOUS_REASONS)

    @property
    def reply_count(self) -> int:
        return self.parsed_count + self.failed_by_reason.total()

    @property
    def answer_count(self) -> int:
        """The number of replies in which an answer was located."""
        return self.parsed_count + self.ambiguous_count


def validate_answers(answers: list[ParsedAnswer], counts: list[int]) -> WarningMessages:
    """Check each item and run for many unread answers, and return the warnings.

    ``answers`` are the distinct answers, and ``counts[i]`` is the number of replies with
    ``answers[i]``.
    """
    outcomes_by_key: dict[ItemRun, _Outcomes] = {}
    for answer, count in zip(answers, counts, strict=True):
        key = (answer.item, answer.run)
        if key not in outcomes_by_key:
            outcomes_by_key[key] = _Outcomes(*key)
        outcomes_by_key[key].add_answer(answer, count)
    all_outcomes = list(outcomes_by_key.values())
    for outcomes in all_outcomes:
        _validate_key_found(outcomes)
        _validate_labels_at_start(outcomes)
        _validate_unambiguous(outcomes)
    return _check_failed_count(all_outcomes) | _check_off_label_count(all_outcomes)


def _validate_key_found(outcomes: _Outcomes) -> None:
    missing_count = outcomes.failed_by_reason[MISSING_KEY_REASON]
    if not outcomes.run.is_above_limit(missing_count, missing_count + outcomes.answer_count, 0.5):
        return
    detail = outcomes.problem_by_reason.get(MISSING_KEY_REASON) or (
        f"No key occurs in most of them: {_format_most_frequent(outcomes.minority_by_key)}. Pass "
        "the key that contains the answer as `field=`, and read replies with other keys in a "
        "separate call."
    )
    raise ContractError(
        f"For item {outcomes.name}, the answer's key is not found in {missing_count:,} of "
        f"{missing_count + outcomes.answer_count:,} replies. {detail}"
    )


def _validate_labels_at_start(outcomes: _Outcomes) -> None:
    late_label_count = outcomes.late_label_by_text.total()
    if outcomes.run.is_above_limit(late_label_count, outcomes.answer_count, 0.5):
        raise ContractError(
            f"For item {outcomes.name}, {late_label_count:,} of {outcomes.answer_count:,} replies "
            "contain a label but do not start with one. The most frequent: "
            f"{_format_most_frequent(outcomes.late_label_by_text)}. "
            + _build_late_label_hint(outcomes)
        )


def _build_late_label_hint(outcomes: _Outcomes) -> str:
    text, _ = _get_most_frequent(outcomes.late_label_by_text)[0]
    hint = (
        "`after=` takes the text that directly precedes every answer, and `pattern=` a regular "
        "expression whose group is the answer. If neither fits, prompt for only the label."
    )
    return " ".join(filter(None, [build_after_hint(outcomes.item.decoder.rule, text), hint]))


def _validate_unambiguous(outcomes: _Outcomes) -> None:
    if not outcomes.run.is_above_limit(
        outcomes.ambiguous_count, outcomes.answer_count, _MAX_AMBIGUOUS_PROPORTION
    ):
        return
    sentences = [
        f"For item {outcomes.name}, {outcomes.ambiguous_count:,} of {outcomes.answer_count:,} "
        f"answers are ambiguous, which exceeds {_MAX_AMBIGUOUS_PROPORTION:.0%}.",
        *map(outcomes.problem_by_reason.get, _AMBIGUOUS_REASONS),
    ]
    if outcomes.ambiguous_by_text:
        text, _ = _get_most_frequent(outcomes.ambiguous_by_text)[0]
        sentences += [
            "They start with a label, but the clause continues or a later clause is another label. "
            f"The most frequent: {_format_most_frequent(outcomes.ambiguous_by_text)}.",
            build_ambiguity_hint(outcomes.item.decoder.rule, text),
            "`pattern=` takes a regular expression whose one group is the answer, and the "
            "instrument's `variants` take phrases that always mean one label.",
        ]
    raise ContractError(" ".join(filter(None, sentences)))


def _check_failed_count(all_outcomes: list[_Outcomes]) -> WarningMessages:
    affected_outcomes = [
        outcomes
        for outcomes in all_outcomes
        if outcomes.run.is_above_limit(outcomes.failed_by_reason.total(), outcomes.reply_count, 0.5)
    ]
    if not affected_outcomes:
        return {}
    outcomes = affected_outcomes[0]
    failed_count = outcomes.failed_by_reason.total()
    reason, reason_count = _get_most_frequent(outcomes.failed_by_reason)[0]
    message = (
        f"For item {outcomes.name}, {failed_count:,} of {outcomes.reply_count:,} requests failed."
        f"{_format_other_items(affected_outcomes[1:])} The most frequent reason "
        f"({reason_count:,}): {replace_lone_surrogates(reason)[:_MAX_REASON_LENGTH]}"
    )
    return {"failed": message}


def _check_off_label_count(all_outcomes: list[_Outcomes]) -> WarningMessages:
    affected_outcomes = [
        outcomes
        for outcomes in all_outcomes
        if outcomes.run.is_above_limit(
            outcomes.off_label_by_text.total(), outcomes.answer_count, _MAX_OFF_LABEL_PROPORTION
        )
    ]
    if not affected_outcomes:
        return {}
    outcomes = affected_outcomes[0]
    text_counts = outcomes.off_label_by_text
    text, _ = _get_most_frequent(text_counts)[0]
    matcher = outcomes.item.decoder.matcher
    if matcher.instrument.exact and matcher.match_prefix(text).candidate_labels:
        hint = "With exact=True, a label that the model emits as several tokens is not matched."
    elif 2 * outcomes.late_label_by_text.total() > text_counts.total():
        hint = _build_late_label_hint(outcomes)
    else:
        hint = (
            "If one means a label, add it to the instrument's `variants`. Otherwise prompt for "
            "only the label, and allow enough output tokens to reach it."
        )
    message = (
        f"For item {outcomes.name}, {text_counts.total():,} of {outcomes.answer_count:,} answers "
        f"match no label.{_format_other_items(affected_outcomes[1:])} The most frequent start with "
        f"{_format_most_frequent(text_counts)}. {hint}"
    )
    return {"off_label": message}


def _get_most_frequent(counts: Counter[str]) -> list[tuple[str, int]]:
    """Return the most frequent texts and their counts. Ties do not depend on the replies' order."""
    return heapq.nsmallest(_EXAMPLE_COUNT, counts.items(), key=lambda pair: (-pair[1], pair[0]))


def _format_most_frequent(counts: Counter[str]) -> str:
    return ", ".join(f"{text!r} ({count:,})" for text, count in _get_most_frequent(counts))


def _format_other_items(all_outcomes: list[_Outcomes]) -> str:
    if not all_outcomes:
        return ""
    names = ", ".join(outcomes.name for outcomes in all_outcomes[:_MAX_LISTED_ITEM_COUNT])
    if len(all_outcomes) > _MAX_LISTED_ITEM_COUNT:
        names += " and more"
    return f" This also applies to {format_count(len(all_outcomes), 'other item')}: {names}."
