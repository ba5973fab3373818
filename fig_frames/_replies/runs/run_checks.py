"""Application of the corrections and checks that need many replies, to each run separately."""

from collections import Counter
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from fig_frames._contracts.exceptions import ContractError, ReplyWarning, emit_warning
from fig_frames._replies.parse_context import ItemRun, ParsedAnswer
from fig_frames._replies.runs.answer_validation import WarningMessages
from fig_frames._replies.runs.partitions import (
    Partition,
    RowCodes,
    combine_codes,
    find_representative_rows,
)
from fig_frames._replies.runs.run_corrections import RunAnswers, mark_failures
from fig_frames._utils.typing import Array

_Result = TypeVar("_Result")

_MAX_AFFECTED_PROPORTION = 0.02
_GROUP_HINT = (
    "If these `keep` values identify a model or prompt, its results may be wrong, so convert its "
    "replies in a separate call."
)


def check_runs(
    answers: list[ParsedAnswer],
    answer_codes: Array,
    partitions: list[Partition],
    check: Callable[[RunAnswers], tuple[_Result, WarningMessages]],
) -> tuple[RunAnswers, _Result]:
    """Return the answers of the runs with their failures marked, and the result of ``check``.

    ``answer_codes`` has shape (reply_count,). ``partitions`` is the result of ``find_partitions``.
    ``check`` is also called for each partition into groups. A group may not be a run, so it changes
    no result, and its errors become warnings.
    """
    run_answers = _assign_runs(answers, answer_codes, partitions[0])
    result, messages = check(run_answers)
    for partition in partitions[1:]:
        group_answers = _assign_runs(answers, answer_codes, partition)
        try:
            _, group_messages = check(group_answers)
            _validate_same_failures(run_answers, group_answers)
        except ContractError as error:
            group_messages = {"error": str(error)}
        for kind, message in group_messages.items():
            messages.setdefault(kind, f"{message} {_GROUP_HINT}")
    for message in messages.values():
        emit_warning(message, ReplyWarning)
    return run_answers, result


def _assign_runs(
    answers: list[ParsedAnswer], answer_codes: Array, partition: Partition
) -> RunAnswers:
    """Copy each answer for each run that has it, and mark the failures."""
    if partition.codes is not None:
        pairs = combine_codes(
            [RowCodes(partition.codes, len(partition.runs)), RowCodes(answer_codes, len(answers))]
        )
        row_indices = find_representative_rows(*pairs)
        answers = [
            answers[answer_code]._replace(run=partition.runs[run_code])
            for answer_code, run_code in zip(
                answer_codes[row_indices].tolist(),
                partition.codes[row_indices].tolist(),
                strict=True,
            )
        ]
        answer_codes = pairs.codes
    counts = np.bincount(answer_codes, minlength=len(answers)).tolist()
    return RunAnswers(mark_failures(answers, counts), counts, answer_codes, partition)


def _validate_same_failures(run_answers: RunAnswers, group_answers: RunAnswers) -> None:
    """Raise if many replies of a group fail only alone, or only with the rest of their run."""
    row_indices = find_representative_rows(group_answers.codes, len(group_answers.answers))
    reply_counts: Counter[ItemRun] = Counter()
    affected_counts: Counter[ItemRun] = Counter()
    reasons = {}
    for answer, count, run_answer_code in zip(
        group_answers.answers,
        group_answers.counts,
        run_answers.codes[row_indices].tolist(),
        strict=True,
    ):
        key = (answer.item, answer.run)
        run_error = run_answers.answers[run_answer_code].error
        reply_counts[key] += count
        if (answer.error is None) != (run_error is None):
            affected_counts[key] += count
            reasons[key] = answer.error or run_error
    for (item, group), count in affected_counts.items():
        if group.is_above_limit(count, reply_counts[item, group], _MAX_AFFECTED_PROPORTION):
            raise ContractError(
                f"For item {group.format_item(item.name)}, whether {count:,} of "
                f"{reply_counts[item, group]:,} requests fail depends on the replies with other "
                f"`keep` values. The reason for the failure: {reasons[item, group]}"
            )
