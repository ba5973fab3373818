"""Corrections to single answers that need the other answers of their run.

Throughout, ``answers`` are the distinct answers, and ``counts[i]`` is the number of replies with
``answers[i]``.
"""

from collections import Counter
from functools import cache
from typing import NamedTuple

import numpy as np

from fig_frames._contracts.exceptions import ContractError
from fig_frames._replies.adapters.reply_model import (
    AMBIGUOUS_REASON,
    MISSING_KEY_REASON,
    TRUNCATED_REASONING_REASON,
)
from fig_frames._replies.adapters.token_decoding import replace_incomplete_characters
from fig_frames._replies.decoder_state import AmbiguousPrefix
from fig_frames._replies.label_decoder import LabelDecoder
from fig_frames._replies.parse_context import ItemRun, ItemState, ParseContext, ParsedAnswer
from fig_frames._replies.result_table import get_label_counts
from fig_frames._replies.runs.partitions import Partition
from fig_frames._replies.runs.run import Run
from fig_frames._utils.formatting import format_values
from fig_frames._utils.typing import Array

_MAX_UNRESOLVED_PROBABILITY = 0.02


class RunAnswers(NamedTuple):
    """The answers of all replies. Each distinct answer belongs to one run of ``partition``."""

    answers: list[ParsedAnswer]
    counts: list[int]
    codes: Array
    """Each reply's index in ``answers``, with shape (reply_count,)."""
    partition: Partition


def mark_failures(answers: list[ParsedAnswer], counts: list[int]) -> list[ParsedAnswer]:
    """Return ``answers``, with a failure for each that is truncated, misplaced or ambiguous.

    Ambiguity comes last, because truncated reasoning or an explanation is no answer at all.
    """
    answers = _mark_minority_keys(_mark_truncated_reasoning(answers, counts), counts)
    return [
        answer.to_failure(AMBIGUOUS_REASON, answer.example) if answer.is_ambiguous else answer
        for answer in answers
    ]


def _count_parsed(answers: list[ParsedAnswer], counts: list[int]) -> Counter[ItemRun]:
    """Return the number of each item's and run's replies that did not fail."""
    parsed_counts: Counter[ItemRun] = Counter()
    for answer, count in zip(answers, counts, strict=True):
        if answer.error is None:
            parsed_counts[answer.item, answer.run] += count
    return parsed_counts


def _mark_minority_keys(answers: list[ParsedAnswer], counts: list[int]) -> list[ParsedAnswer]:
    """Replace each answer under an inferred key with a failure, unless most replies use the key."""
    key_counts: Counter[tuple[ItemState, Run, str]] = Counter()
    reply_counts: Counter[ItemRun] = Counter()
    for answer, count in zip(answers, counts, strict=True):
        if answer.error in (None, MISSING_KEY_REASON):
            reply_counts[answer.item, answer.run] += count
        if answer.inferred_key is not None:
            key_counts[answer.item, answer.run, answer.inferred_key] += count

    marked_answers = []
    for answer in answers:
        item = answer.item
        key = answer.inferred_key
        if key is None or 2 * key_counts[item, answer.run, key] > reply_counts[item, answer.run]:
            marked_answers.append(answer)
        else:
            marked_answers.append(answer.to_failure(MISSING_KEY_REASON, inferred_key=key))
    return marked_answers


def _mark_truncated_reasoning(answers: list[ParsedAnswer], counts: list[int]) -> list[ParsedAnswer]:
    """Return ``answers``, with those that are probably truncated reasoning replaced by failures.

    If the chat template opens the reasoning, a truncated reply contains no tag, so only the other
    replies of its run show that the model reasons. A reply that may be truncated reasoning fails if
    most replies to its item have reasoning. If it is off-label, it also fails if most of the
    replies to all items that cannot be truncated reasoning have reasoning.
    """
    # A margin is the number of replies with reasoning minus the number without.
    margin_by_item: Counter[ItemRun] = Counter()
    margin_by_run: Counter[Run] = Counter()
    for answer, count in zip(answers, counts, strict=True):
        if answer.error is None:
            signed_count = count if answer.has_reasoning else -count
            margin_by_item[answer.item, answer.run] += signed_count
            if not answer.may_be_truncated_reasoning:
                margin_by_run[answer.run] += signed_count

    marked_answers = []
    for answer in answers:
        is_truncated = answer.may_be_truncated_reasoning and (
            margin_by_item[answer.item, answer.run] > 0
            or (margin_by_run[answer.run] > 0 and answer.target is None)
        )
        if is_truncated:
            marked_answers.append(answer.to_failure(TRUNCATED_REASONING_REASON))
        else:
            marked_answers.append(answer)
    return marked_answers


def resolve_ambiguous_prefixes(
    context: ParseContext, run_answers: RunAnswers, probabilities: Array, allow_unresolved: bool
) -> list[ParsedAnswer]:
    """Add each ambiguous prefix's probability to its label, if the run's vocabulary determines one.

    ``probabilities`` has one element per result row, is NaN for failed requests, and is updated in
    place. Return the answers with each ambiguous target replaced by its label index or by None.
    """
    answers, counts, answer_codes, partition = run_answers
    if not any(item.ambiguous_prefixes for item in context.items.values()):
        return answers
    vocabularies = context.token_statistics.build_vocabularies(partition)
    vocabulary_by_run = dict(zip(partition.runs, vocabularies, strict=True))

    @cache
    def resolve_prefix(decoder: LabelDecoder, run: Run, prefix: AmbiguousPrefix) -> int | None:
        return decoder.matcher.resolve_ambiguous_prefix(*prefix, vocabulary_by_run[run])

    label_counts = get_label_counts(answers)[answer_codes]
    first_rows = label_counts.cumsum() - label_counts
    run_codes = np.zeros_like(answer_codes) if partition.codes is None else partition.codes
    parsed_counts = _count_parsed(answers, counts)
    for item in context.items.values():
        unresolved_totals: dict[Run, dict[AmbiguousPrefix, float]] = {}
        for prefix, (index_buffer, probability_buffer) in item.ambiguous_prefixes.items():
            is_parsed = ~np.isnan(probabilities[first_rows[index_buffer]])
            reply_indices = np.array(index_buffer)[is_parsed]
            prefix_probabilities = np.array(probability_buffer)[is_parsed]
            totals = partition.count_by_run(reply_indices, prefix_probabilities)
            label_by_run = np.full(len(totals), -1)
            for run_index in np.flatnonzero(totals).tolist():
                run = partition.runs[run_index]
                label_index = resolve_prefix(item.decoder, run, prefix)
                if label_index is None:
                    unresolved_totals.setdefault(run, {})[prefix] = totals[run_index]
                else:
                    label_by_run[run_index] = label_index
            label_indices = label_by_run[run_codes[reply_indices]]
            is_resolved = label_indices >= 0
            row_indices = first_rows[reply_indices] + label_indices
            probabilities[row_indices[is_resolved]] += prefix_probabilities[is_resolved]
        if not allow_unresolved:
            for run, total_by_prefix in unresolved_totals.items():
                _validate_unresolved_total(item, run, total_by_prefix, parsed_counts[item, run])

    return [
        answer._replace(target=resolve_prefix(answer.item.decoder, answer.run, answer.target))
        if isinstance(answer.target, AmbiguousPrefix)
        else answer
        for answer in answers
    ]


def _validate_unresolved_total(
    item: ItemState, run: Run, total_by_prefix: dict[AmbiguousPrefix, float], reply_count: int
) -> None:
    """Raise if the unresolved prefixes have too much probability in the mean reply to ``item``."""
    unresolved_total = sum(total_by_prefix.values())
    if not run.is_above_limit(unresolved_total, reply_count, _MAX_UNRESOLVED_PROBABILITY):
        return
    matcher = item.decoder.matcher
    prefix = max(total_by_prefix, key=total_by_prefix.__getitem__)
    text = prefix.context + prefix.token
    label_indices = matcher.match_prefix(text).candidate_labels
    labels = [matcher.instrument.labels[index] for index in label_indices]
    raise ContractError(
        f"For item {run.format_item(item.name)}, {unresolved_total / reply_count:.1%} of the "
        "probability is on tokens that are a prefix of several labels. The most probable is "
        f"{replace_incomplete_characters(text)!r}, a prefix of {format_values(labels)}. If the "
        "replies were truncated there, allow more output tokens. Otherwise repeat the requests "
        "with labels that have distinct prefixes, such as letters. If the model uses this token "
        "for only one label, add it to that label's `variants`. unresolved='leak' assigns it to no "
        "label, which underestimates the probabilities of those labels."
    )
