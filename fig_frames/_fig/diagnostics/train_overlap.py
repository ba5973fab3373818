"""Detection of eval responses in a separate train frame that has a student column.

A *cell* is a student and an item. In both frames, the counts of its correct and of its incorrect
responses are compared.
"""

from collections.abc import Sequence

import numpy as np

from fig_frames._engine import AggregateTable, concat_tables, validate_comparable_dtypes
from fig_frames._fig.design.runs import select_key_aliases, split_runs
from fig_frames._fig.diagnostics.repeated_responses import MIN_DISAGREEMENT
from fig_frames._fig.diagnostics.response_counter import (
    SAMPLE_ROW_COUNT,
    ResponseCounter,
    aggregate_by_largest_key,
    sample_students,
)
from fig_frames._sources.base import EagerSource
from fig_frames._sources.sampling import sample_rows

_MIN_EQUAL_CELL_COUNT = 30
_MIN_EQUAL_CELL_PROPORTION = 0.1
_MAX_UNSCREENED_ROW_COUNT = 500_000


def find_overlapping_runs(
    train: ResponseCounter,
    evaluation: ResponseCounter,
    within_aliases: Sequence[str],
    scope_aliases: Sequence[str],
) -> AggregateTable | None:
    """Return the runs in which train has the eval responses of a sample of students, or None.

    Raises ``ContractError`` if the student IDs of train are invalid, or not comparable with eval's.
    """
    eval_students = evaluation.count_rows([*train.dataset_aliases, *evaluation.student_aliases])
    if not _is_overlap_plausible(train, evaluation, eval_students, scope_aliases):
        return None
    students = _sample_common_students(train, eval_students)
    if students is None:
        return None
    cells = _count_cells(train, evaluation, students, within_aliases, scope_aliases)
    run_aliases = select_key_aliases(cells, train.run_aliases)
    run_mask = np.array([_has_equal_counts(rows) for _, rows in split_runs(cells, run_aliases)])
    return cells.select_distinct(*run_aliases).filter(run_mask) if run_mask.any() else None


def _has_equal_counts(cells: AggregateTable) -> bool:
    """Return whether a result of ``_count_cells`` shows that train has the eval responses.

    No cell of both frames may have a larger count in eval. That alone also holds for separate
    attempts if train has many more, so many counts of each outcome must also be equal.
    """
    train_counts = cells["train"]
    eval_counts = cells["eval"]
    if ((eval_counts > train_counts) & train_counts.any(axis=0)).any():
        return False
    equal_counts = np.count_nonzero((eval_counts == train_counts) & (eval_counts > 0), axis=1)
    required_counts = _MIN_EQUAL_CELL_PROPORTION * np.count_nonzero(eval_counts, axis=1)
    return bool((equal_counts >= np.maximum(required_counts, _MIN_EQUAL_CELL_COUNT)).all())


def _is_overlap_plausible(
    train: ResponseCounter,
    evaluation: ResponseCounter,
    eval_students: AggregateTable,
    scope_aliases: Sequence[str],
) -> bool:
    """Check a large in-memory train by a sample of its rows, to avoid encoding all student IDs."""
    source = train.source
    if not isinstance(source, EagerSource) or len(source) <= _MAX_UNSCREENED_ROW_COUNT:
        return True
    aliases = [*train.dataset_aliases, *train.student_aliases, *train.item_aliases, "y"]
    columns = {alias: train.columns[alias] for alias in aliases}
    sample = train._replace(
        source=sample_rows(source, columns, SAMPLE_ROW_COUNT),
        columns={alias: column._replace(name=alias) for alias, column in columns.items()},
    )
    students = _sample_common_students(sample, eval_students)
    if students is None:
        return False
    cells = _count_cells(sample, evaluation, students, train.dataset_aliases, scope_aliases)
    return any(_has_few_disagreements(rows) for _, rows in split_runs(cells, train.dataset_aliases))


def _has_few_disagreements(cells: AggregateTable) -> bool:
    """Return whether far fewer train rows disagree with eval than independent attempts would.

    A row *disagrees* if eval has its cell, but not its outcome. A copy never does.
    """
    eval_counts = cells["eval"]
    eval_totals = eval_counts.sum(axis=0)
    train_counts = cells["train"] * (eval_totals > 0)
    outcome_rates = eval_counts.sum(axis=1, keepdims=True) / eval_totals.sum()
    independent_count = (train_counts * (1 - outcome_rates) ** eval_totals).sum()
    disagreeing_count = train_counts[eval_counts == 0].sum()
    return bool(disagreeing_count + 1 < MIN_DISAGREEMENT * independent_count)


def _sample_common_students(
    train: ResponseCounter, eval_students: AggregateTable
) -> AggregateTable | None:
    """Return evenly spaced students of both frames with a bounded count of eval rows, or None."""
    train_students = train.count_rows([*train.dataset_aliases, *train.student_aliases])
    train_students = train.drop_unidentified_students(train_students)
    for alias in train.student_aliases:
        key = train_students.keys[alias]
        eval_ids = eval_students.keys[alias].levels
        validate_comparable_dtypes(train.source, train.columns[alias], key.levels, eval_ids, "eval")
    students = eval_students.filter(eval_students.is_in(train_students))
    if not len(students):
        return None
    students = aggregate_by_largest_key(students, train.student_aliases, train.dataset_aliases)
    return sample_students(students, train.dataset_aliases)


def _count_cells(
    train: ResponseCounter,
    evaluation: ResponseCounter,
    students: AggregateTable,
    within_aliases: Sequence[str],
    scope_aliases: Sequence[str],
) -> AggregateTable:
    """Count the outcomes of ``students`` as ``train`` and ``eval``, each of shape (2, n_cells).

    The groups of ``scope_aliases`` may repeat a response, so eval's count is that of the largest.
    """
    cell_aliases = [*within_aliases, *train.student_aliases, *train.item_aliases]
    train_cells = train.count_outcomes(cell_aliases, students)
    eval_cells = evaluation.count_outcomes([*cell_aliases, *scope_aliases], students)
    cells = concat_tables(train_cells, eval_cells, evaluation.source, evaluation.columns)
    cell_indices = cells.get_group_indices(*cell_aliases)
    result = cells.select().aggregate_by_indices(cell_indices, *cell_aliases)
    cell_count = len(result)
    cell_indices = cell_indices + np.repeat([0, cell_count], [len(train_cells), len(eval_cells)])
    counts = np.zeros((2, 2 * cell_count), np.int64)
    np.maximum.at(counts[0], cell_indices, cells["n"] - cells["n_correct"])
    np.maximum.at(counts[1], cell_indices, cells["n_correct"])
    return result.with_columns(train=counts[:, :cell_count], eval=counts[:, cell_count:])
