"""The check ``overlapping_folds``: a student's responses to one item lie in several folds."""

from collections.abc import Sequence

import numpy as np

from fig_frames._engine import AggregateTable, concat_tables
from fig_frames._fig.design.advice import format_stacking_advice
from fig_frames._fig.diagnostics.response_counter import (
    SAMPLE_ROW_COUNT,
    ResponseCounter,
    aggregate_by_largest_key,
    count_values_per_group,
    has_common_students,
)

OVERLAPPING_FOLDS = "overlapping_folds"

_MIN_BATCH_ROW_COUNT = 1_000_000
_MAX_BATCH_COUNT = 16


def validate_disjoint_folds(
    train: ResponseCounter,
    evaluation: ResponseCounter | None,
    within_aliases: Sequence[str],
    fold_aliases: Sequence[str],
) -> None:
    """Raise if one key of ``within_aliases``, student and item has rows in several folds.

    ``evaluation`` is None if train has all the eval rows. Only the students that are in several
    folds are counted by item, in batches.
    """
    student_aliases = [*within_aliases, *train.student_aliases]
    response_aliases = [*student_aliases, *train.item_aliases]
    response_names = [train.columns[alias].name for alias in response_aliases]
    if not train.student_aliases or all(
        train.columns[alias].name in response_names for alias in fold_aliases
    ):
        return

    counters = [train]
    student_folds = [
        train.drop_unidentified_students(train.count_rows([*student_aliases, *fold_aliases]))
    ]
    if evaluation is not None and evaluation.student_aliases:
        eval_folds = evaluation.count_rows([*student_aliases, *fold_aliases])
        if has_common_students(
            eval_folds.select_distinct(*train.student_aliases),
            student_folds[0].select_distinct(*train.student_aliases),
        ):
            counters.append(evaluation)
            student_folds.append(eval_folds)

    def find_keys_in_several_folds(
        tables: Sequence[AggregateTable], aliases: Sequence[str]
    ) -> AggregateTable:
        counts = tables[0]
        if len(tables) > 1:
            counts = concat_tables(counts, tables[1], counters[1].source, counters[1].columns)
            counts = counts.aggregate_by(*aliases, *fold_aliases)
        keys = count_values_per_group(counts, aliases)
        return keys.filter(keys["n_values"] > 1)

    spanning_students = find_keys_in_several_folds(student_folds, student_aliases)
    if not len(spanning_students):
        return
    for batch in _split_students(
        aggregate_by_largest_key(spanning_students, train.student_aliases)
    ):
        tables = []
        for counter, folds in zip(counters, student_folds, strict=True):
            students = batch.filter(batch.is_in(folds.select_distinct(*batch.keys)))
            if len(students):
                counts = counter.count_outcomes([*response_aliases, *fold_aliases], students)
                tables.append(counter.drop_unidentified_students(counts))
        overlapping_keys = find_keys_in_several_folds(tables, response_aliases)
        if len(overlapping_keys):
            examples = overlapping_keys.get_key_examples()
            roles = " and ".join(dict.fromkeys(counter.source.role for counter in counters))
            message = (
                f"The {roles} rows with {train.format_names(response_aliases)} equal to "
                f"{examples[0]!r} lie in {overlapping_keys['n_values'][0]} folds of "
                f"{train.format_names(fold_aliases)}, so their base rates would be fitted on each "
                f"other. {format_stacking_advice(train.parameter_names, 'seeds')}"
                f"{format_stacking_advice(train.parameter_names, 'data sets')}"
                "If these are repeated attempts, and the folds split rows or time"
            )
            raise train.build_error(OVERLAPPING_FOLDS, message, fold_aliases[0], examples)


def _split_students(students: AggregateTable) -> list[AggregateTable]:
    """Split ``students`` into batches by their row counts ``n``.

    The first batch is small, because it already shows the overlap of a stacked frame.
    """
    row_offsets = students["n"].cumsum() - students["n"]
    batch_row_count = max(_MIN_BATCH_ROW_COUNT, students.sum_column("n") // _MAX_BATCH_COUNT)
    batch_indices = (row_offsets - SAMPLE_ROW_COUNT) // batch_row_count
    return [students.filter(batch_indices == index) for index in np.unique(batch_indices)]
