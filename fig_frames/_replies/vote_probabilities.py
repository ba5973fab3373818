"""Label probabilities for answers without logprobs, from repeated samples or a stated confidence.

A *sample* is one answer in the input frame. ``answers`` are the distinct answers, and
``answer_codes``, with shape (sample_count,), contains each sample's index in ``answers``.
"""

from collections import Counter

import numpy as np

from fig_frames._contracts.exceptions import ContractError
from fig_frames._replies.parse_context import ItemRun, ParsedAnswer
from fig_frames._replies.result_table import get_label_counts
from fig_frames._utils.formatting import format_count
from fig_frames._utils.typing import Array

# An outcome is a label index or one of these two codes.
_OFF_LABEL = -1
_FAILED = -2

_MAX_CONTRADICTORY_PROPORTION = 0.05
_TIE_MARGIN = 1e-7


def _encode_outcomes(answers: list[ParsedAnswer]) -> Array:
    """Return the outcome of each answer, with shape (answer_count,)."""
    outcomes = []
    for answer in answers:
        if answer.error:
            outcomes.append(_FAILED)
        else:
            label_index = answer.label_index
            outcomes.append(_OFF_LABEL if label_index is None else label_index)
    return np.array(outcomes, np.intp)


def validate_confidence(
    confidence: Array, column_name: object, answers: list[ParsedAnswer], answer_codes: Array
) -> Array:
    """Return each sample's confidence, clipped from below so that its label is the most probable.

    ``confidence`` and the result have shape (sample_count,). A sample without a label gets 1.
    """
    has_label = _encode_outcomes(answers)[answer_codes] >= 0
    uniform_probability = 1 / get_label_counts(answers)[answer_codes]
    null_count = int(np.count_nonzero(has_label & np.isnan(confidence)))
    if null_count:
        raise ContractError(
            f"Column {column_name!r} of the answers frame is null for "
            f"{format_count(null_count, 'answer')}. Fill in the values, drop those rows, or omit "
            "`confidence=`."
        )
    is_contradictory = has_label & (confidence < uniform_probability - _TIE_MARGIN)
    if is_contradictory.any():
        _validate_contradiction_count(column_name, answers, answer_codes, is_contradictory)
    return np.where(has_label, np.maximum(confidence, uniform_probability + _TIE_MARGIN), 1.0)


def _validate_contradiction_count(
    column_name: object, answers: list[ParsedAnswer], answer_codes: Array, is_contradictory: Array
) -> None:
    """Raise if the confidence contradicts many of one run's answers to one item."""
    labeled_counts: Counter[ItemRun] = Counter()
    contradictory_counts: Counter[ItemRun] = Counter()
    for answer, count, contradictory_count in zip(
        answers,
        np.bincount(answer_codes, minlength=len(answers)).tolist(),
        np.bincount(answer_codes[is_contradictory], minlength=len(answers)).tolist(),
        strict=True,
    ):
        if answer.label_index is not None:
            labeled_counts[answer.item, answer.run] += count
            contradictory_counts[answer.item, answer.run] += contradictory_count
    for (item, run), count in contradictory_counts.items():
        labeled_count = labeled_counts[item, run]
        if run.is_above_limit(count, labeled_count, _MAX_CONTRADICTORY_PROPORTION):
            raise ContractError(
                f"Column {column_name!r} of the answers frame contradicts the answers to item "
                f"{run.format_item(item.name)}: in {count:,} of {labeled_count:,} "
                f"({count / labeled_count:.0%}), the confidence is so low that another label would "
                "be more probable. The column must contain the probability that the answer is "
                "correct, but may contain the probability of one fixed label. Convert it, or omit "
                "`confidence=`."
            )


def compute_vote_probabilities(
    answers: list[ParsedAnswer],
    answer_codes: Array,
    confidence: Array | None,
    request_codes: Array | None,
) -> tuple[Array, Array, Array]:
    """Average the label probabilities of each request over its samples that did not fail.

    ``confidence`` and ``request_codes`` have shape (sample_count,). ``request_codes`` is None if
    each request has one sample.

    Returns
    -------
    top1_answer_codes : shape (request_count,)
        The index in ``answers`` of each request's most probable answer.
    probabilities : shape (result_row_count,)
        The probability of each label of each request.
    top1_probabilities : shape (request_count,)
        The probability of each request's most probable answer.
    """
    outcomes = _encode_outcomes(answers)
    label_counts = get_label_counts(answers)
    if request_codes is None or not len(request_codes):
        probabilities, top1_probabilities = _compute_single_sample_probabilities(
            outcomes[answer_codes], label_counts[answer_codes], confidence
        )
        return answer_codes, probabilities, top1_probabilities

    # Each request has one bin per label, then one for off-label answers, then one for failures.
    request_answer_codes = np.empty(request_codes.max() + 1, np.intp)
    request_answer_codes[request_codes] = answer_codes
    bin_counts = label_counts[request_answer_codes] + 2
    end_offsets = bin_counts.cumsum()
    start_offsets = end_offsets - bin_counts
    total_bin_count = end_offsets[-1]
    failure_bins = end_offsets - 1
    is_label_bin = np.ones(total_bin_count, bool)
    is_label_bin[failure_bins] = False
    is_label_bin[failure_bins - 1] = False
    # The second branch maps _OFF_LABEL to `label_count`, and _FAILED to `label_count + 1`.
    bin_offsets = np.where(outcomes >= 0, outcomes, label_counts - 1 - outcomes)
    bin_indices = start_offsets[request_codes]
    bin_indices += bin_offsets[answer_codes]

    totals = np.bincount(bin_indices, confidence, total_bin_count)
    # A failed sample has confidence 1, so the total of a failure bin is a count.
    parsed_counts = np.bincount(request_codes) - totals[failure_bins]
    totals[failure_bins] = 0
    if confidence is not None:
        # A label's bin receives `other_weights` from all the request's samples except its own.
        other_weights = _compute_other_weights(confidence, label_counts[answer_codes])
        other_totals = np.bincount(request_codes, other_weights).repeat(bin_counts)
        other_totals -= np.bincount(bin_indices, other_weights, total_bin_count)
        totals = totals + other_totals * is_label_bin
    means = totals / np.where(parsed_counts, parsed_counts, np.nan).repeat(bin_counts)

    top1_bins, top1_answer_codes = _select_top1_answers(
        answers, answer_codes, bin_indices, totals, start_offsets, bin_counts
    )
    return top1_answer_codes, means[is_label_bin], means[top1_bins]


def _compute_other_weights(confidence: Array, label_counts: Array) -> Array:
    """Return the probability that each sample gives to each label other than its answer."""
    return np.asarray((1 - confidence) / (label_counts - 1))


def _compute_single_sample_probabilities(
    outcomes: Array, label_counts: Array, confidence: Array | None
) -> tuple[Array, Array]:
    """Return the probabilities of all labels, and of each answer, with one sample per request.

    Each parameter has shape (request_count,).
    """
    answer_weights = np.where(outcomes == _FAILED, np.nan, 1 if confidence is None else confidence)
    probabilities = _compute_other_weights(answer_weights, label_counts).repeat(label_counts)
    answer_rows = label_counts.cumsum() - label_counts + outcomes.clip(0)
    probabilities[answer_rows] = answer_weights * (outcomes >= 0)
    return probabilities, answer_weights


def _select_top1_answers(
    answers: list[ParsedAnswer],
    answer_codes: Array,
    bin_indices: Array,
    totals: Array,
    start_offsets: Array,
    bin_counts: Array,
) -> tuple[Array, Array]:
    """Return each request's non-empty bin with the largest total, and an answer code from it.

    A tie goes to the first bin. The answer is the bin's first in text order, so that the result
    does not depend on the order of the rows. ``bin_indices`` has shape (sample_count,), ``totals``
    has one element per bin, and ``start_offsets`` and ``bin_counts`` have shape (request_count,).
    """
    sort_keys = [answer.error or answer.text for answer in answers]
    text_order = np.array(sorted(range(len(answers)), key=sort_keys.__getitem__))
    empty_rank = len(answers)
    min_ranks = np.full(len(totals), empty_rank)
    np.minimum.at(min_ranks, bin_indices, text_order.argsort()[answer_codes])
    scores = np.where(min_ranks < empty_rank, totals, -1)
    (max_bins,) = (
        scores == np.maximum.reduceat(scores, start_offsets).repeat(bin_counts)
    ).nonzero()
    top1_bins = max_bins[max_bins.searchsorted(start_offsets)]
    return top1_bins, text_order[min_ranks[top1_bins]]
