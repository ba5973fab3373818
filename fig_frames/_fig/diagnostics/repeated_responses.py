"""The check ``repeated_responses``: rows of one student and item that agree as copies do.

Its statistic, the disagreement, is the variance of the outcomes between such rows, divided by the
variance of all outcomes in their group. It is 0 for exact copies, and near 1 for real repeated
attempts. Complete copies of repeated attempts can have a higher one, but the number of copies
then divides all counts.
"""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from fig_frames._contracts.exceptions import ContractError
from fig_frames._engine import AggregateTable
from fig_frames._fig.design.advice import format_stacking_advice, select_advice
from fig_frames._fig.design.runs import add_run_names, select_key_aliases, select_run, split_runs
from fig_frames._fig.diagnostics.response_counter import (
    ResponseCounter,
    count_values_per_group,
    has_common_students,
)
from fig_frames._utils.typing import Array

REPEATED_RESPONSES = "repeated_responses"

MIN_DISAGREEMENT = 0.4
_MIN_REPEAT_COUNT = 30
_MIN_REPEAT_PROPORTION = 0.1
_MIN_MIXED_COUNT = 25
"""An item or response key with both outcomes has even counts with a probability of at most 1/2."""
_MIN_DISTINCT_RESPONSE_COUNTS = 3
_HEAD_ROWS = slice(0, 64)


def validate_distinct_responses(
    counter: ResponseCounter, group_aliases: Sequence[str], time_aliases: Sequence[str]
) -> None:
    """Raise if the rows with an equal student, item, group and time appear to be copies.

    Each run is tested, and then all together, because each may have too few rows in the sample.
    """
    if not counter.identifies_responses:
        return
    response_aliases = [*counter.student_aliases, *counter.item_aliases]
    counts = counter.count_sampled_outcomes([*response_aliases, *group_aliases, *time_aliases])
    counts = counter.drop_unidentified_students(counts)
    if select_key_aliases(counts, counter.run_aliases):
        for run, run_counts in split_runs(counts, counter.run_aliases):
            _validate_response_counts(counter, run_counts, group_aliases, run)
    _validate_response_counts(counter, counts, group_aliases, None)


def _format_declaration_advice(counter: ResponseCounter) -> str:
    """Return the advice for copied rows, in the format that ``build_error`` continues."""
    names = counter.parameter_names
    skill_clause = ", or pass the skill as by=" if "by" in names else ""
    return (
        f"Each response must count once. {format_stacking_advice(names, 'seeds')}"
        f"{format_stacking_advice(names, 'models')}For one row per skill, keep one "
        f"row{skill_clause}. If the rows are repeated on purpose"
    )


def _validate_response_counts(
    counter: ResponseCounter,
    counts: AggregateTable,
    group_aliases: Sequence[str],
    run: AggregateTable | None,
) -> None:
    """Raise if ``counts``, which has one row per response key of ``run``, are those of copies."""
    response_aliases = [*counter.student_aliases, *counter.item_aliases]
    row_count = counts.sum_column("n")
    repeat_count = row_count - len(counts)
    if not _has_enough_repeats(repeat_count, row_count):
        return
    disagreement = _compute_disagreement(
        counts, group_aliases, _sum_squared_errors(counts), counts["n"] - 1
    )
    if disagreement < MIN_DISAGREEMENT:
        evidence = (
            f"the disagreement is {disagreement:.2f}, where real repeated attempts have about 1"
        )
    elif _has_conclusive_divisor(counts, _MIN_DISTINCT_RESPONSE_COUNTS):
        evidence = f"all counts of either outcome are multiples of {compute_common_divisor(counts)}"
    else:
        return
    examples = counts.filter(counts["n"] > 1).get_key_examples(*response_aliases)
    message = (
        f"About {repeat_count / row_count:.0%} of the {counter.source.role} rows repeat the "
        f"{counter.format_names(response_aliases)} of another row, such as {examples[0]!r}, and "
        f"their outcomes agree as copies do: {evidence}. {_format_declaration_advice(counter)}"
    )
    message = add_run_names(message, run)
    raise counter.build_error(REPEATED_RESPONSES, message, counter.student_aliases[0], examples)


def validate_distinct_groups(
    train: ResponseCounter,
    evaluation: ResponseCounter,
    within_aliases: Sequence[str],
    time_aliases: Sequence[str],
    alias: str,
) -> None:
    """Raise if the train groups of ``alias`` share responses, and eval's students are in train.

    The base rates of one group would then be fitted on its scored responses in another group.
    """
    # The copies of a student have different composite IDs if the group is one of the ID's parts.
    student_aliases = train.exclude_column(train.student_aliases, alias)
    if not (student_aliases and evaluation.student_aliases):
        return
    response_aliases = [*student_aliases, *train.item_aliases]
    key_aliases = [*response_aliases, *within_aliases, *time_aliases]
    train = train._replace(student_aliases=student_aliases)
    counts = train.count_sampled_outcomes([*key_aliases, alias])
    counts = train.drop_unidentified_students(counts)
    student_keys = [*train.dataset_aliases, *student_aliases]
    for dataset, rows in split_runs(counts, train.dataset_aliases):
        disagreement = _compute_group_disagreement(rows, key_aliases, within_aliases)
        if disagreement < MIN_DISAGREEMENT and has_common_students(
            select_run(evaluation.count_rows(student_keys), dataset),
            train.count_rows(student_keys),
        ):
            name = train.columns[alias].name
            advice = select_advice(
                train.parameter_names, {"replicate": f"For seeds, pass replicate={name!r}."}
            )
            message = (
                f"The groups of {name!r} share their {train.format_names(response_aliases)} in "
                "train, and their outcomes agree as copies do: the disagreement is "
                f"{abs(disagreement):.2f}, where real repeated attempts have about 1. Train also "
                f"has students of eval, so each group needs its own base rates. Pass "
                f"within={name!r}. {advice}If the rows are repeated on purpose"
            )
            groups = rows.select_distinct(alias).get_key_examples()
            raise train.build_error(
                REPEATED_RESPONSES, add_run_names(message, dataset), alias, groups
            )


def _compute_group_disagreement(
    counts: AggregateTable, key_aliases: Sequence[str], within_aliases: Sequence[str]
) -> float:
    """Return the disagreement between the rows with equal ``key_aliases``, or 1 if few repeat."""
    responses = count_values_per_group(counts, key_aliases)
    if not _has_enough_repeats(len(counts) - len(responses), len(counts)):
        return 1.0
    squared_error = _sum_squared_errors(responses) - _sum_squared_errors(counts)
    return _compute_disagreement(
        responses, within_aliases, squared_error, responses["n_values"] - 1
    )


def validate_item_counts(
    train: ResponseCounter, item_counts: AggregateTable, evaluation: ResponseCounter
) -> None:
    """Raise if the ``item_counts`` of a train without students are those of complete copies."""
    for run, counts in split_runs(item_counts, train.run_aliases):
        if not _has_conclusive_divisor(counts, _MIN_MIXED_COUNT):
            continue
        divisor = compute_common_divisor(counts)
        if _has_teams(evaluation, run, divisor):
            continue
        message = (
            f"In {train.source.role}, the counts of correct and of incorrect responses are "
            f"multiples of {divisor} for every {train.format_names(train.item_aliases)}, so it "
            f"appears to have {divisor} copies of each response. "
            f"{_format_declaration_advice(train)}"
        )
        message = add_run_names(message, run)
        raise train.build_error(REPEATED_RESPONSES, message, train.item_aliases[0], [divisor])


def compute_common_divisor(counts: AggregateTable) -> int:
    """Return the greatest common divisor of all ``n`` and ``n_correct``."""
    if np.gcd.reduce(counts["n_correct"][_HEAD_ROWS]) == 1:
        return 1
    return int(np.gcd.reduce(np.gcd(counts["n"], counts["n_correct"])))


def _has_conclusive_divisor(counts: AggregateTable, min_distinct_count: int) -> bool:
    """Return whether ``counts`` has a common divisor above 1 that chance cannot explain.

    A constructed frame may repeat one pattern, so ``min_distinct_count`` rows must differ.
    """
    if compute_common_divisor(counts) == 1:
        return False
    pairs = np.column_stack([counts["n_correct"], counts["n"] - counts["n_correct"]])
    mixed_pairs = pairs[pairs.all(axis=1)]
    distinct_count = len(np.unique(mixed_pairs, axis=0))
    return len(mixed_pairs) >= _MIN_MIXED_COUNT and distinct_count >= min_distinct_count


def _has_teams(evaluation: ResponseCounter, run: AggregateTable, team_size: int) -> bool:
    """Return whether eval's counts per item have the divisor, but its counts per student do not.

    Different students then share their outcomes, which also explains the divisor in train.
    """
    if not evaluation.identifies_responses:
        return False
    with suppress(ContractError):  # The query may not need these columns to be valid.
        item_counts, student_counts = (
            select_run(evaluation.count_outcomes([*run.keys, *aliases]), run)
            for aliases in (evaluation.item_aliases, evaluation.student_aliases)
        )
        # The divisor is 0 if eval has no rows of the run, whose train rows are then not used.
        student_divisor = max(compute_common_divisor(student_counts), 1)
        return compute_common_divisor(item_counts) % (team_size * student_divisor) == 0
    return False


def _has_enough_repeats(repeat_count: int, row_count: int) -> bool:
    return repeat_count >= max(_MIN_REPEAT_COUNT, _MIN_REPEAT_PROPORTION * row_count)


def _sum_squared_errors(counts: AggregateTable) -> float:
    """Sum the squared deviations of the outcomes from the mean of their row of ``counts``."""
    correct_counts = counts["n_correct"]
    return float((correct_counts * (1 - correct_counts / counts["n"])).sum())


def _compute_disagreement(
    counts: AggregateTable, group_aliases: Sequence[str], squared_error: float, repeat_counts: Array
) -> float:
    """Divide ``squared_error`` by its expectation for independent outcomes. 0 / 0 gives 1.

    ``repeat_counts`` has the degrees of freedom of each row of ``counts``.
    """
    group_indices = counts.get_group_indices(*group_aliases)
    means = np.bincount(group_indices, counts["n_correct"]) / np.bincount(
        group_indices, counts["n"]
    )
    expected_error = float(np.bincount(group_indices, repeat_counts) @ (means * (1 - means)))
    return squared_error / expected_error if expected_error else 1.0
