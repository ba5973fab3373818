"""The check ``repeated_responses`` for replicates that have the same students under other IDs."""

from collections.abc import Sequence

import numpy as np

from fig_frames._engine import AggregateTable
from fig_frames._fig.diagnostics.exact_copies import CHECKSUM_NAMES, compute_checksums
from fig_frames._fig.diagnostics.repeated_responses import REPEATED_RESPONSES
from fig_frames._fig.diagnostics.response_counter import ResponseCounter

_MIN_HISTORY_COUNT = 10
_MIN_HISTORY_LENGTH = 5
"""A stratified split may give different students the same shorter histories."""


def validate_stable_student_ids(
    counter: ResponseCounter, dataset_aliases: Sequence[str], replicate_alias: str
) -> None:
    """Raise if the replicates of a data set have the same histories under different student IDs.

    A *history* is all responses of a student. They are scanned only if their lengths agree.
    """
    if not counter.identifies_responses:
        return
    aliases = [*dataset_aliases, replicate_alias, *counter.student_aliases]
    row_counts = counter.count_rows(aliases)
    if _find_renumbered_dataset(row_counts, ["n"], dataset_aliases, replicate_alias) is None:
        return
    students = _find_renumbered_dataset(
        compute_checksums(counter, aliases), CHECKSUM_NAMES, dataset_aliases, replicate_alias
    )
    if students is None:
        return
    long_histories = students.filter(students["n"] >= _MIN_HISTORY_LENGTH)
    history_count = len(np.unique(long_histories["correct_checksum"]))
    if history_count < _MIN_HISTORY_COUNT:
        return
    replicates = students.select_distinct(replicate_alias)
    message = (
        f"The {len(replicates)} replicates of {counter.format_names([replicate_alias])} have "
        f"exactly the same responses of {len(students) // len(replicates):,} students, but under "
        f"different values of {counter.format_names(counter.student_aliases)}. Each copy would "
        "count as another student, so intervals would be too narrow. Pass a student_id= that "
        "identifies the same student in every replicate. If they are different students"
    )
    examples = replicates.get_key_examples()
    raise counter.build_error(REPEATED_RESPONSES, message, counter.student_aliases[0], examples)


def _find_renumbered_dataset(
    students: AggregateTable,
    value_names: Sequence[str],
    dataset_aliases: Sequence[str],
    replicate_alias: str,
) -> AggregateTable | None:
    """Return the first data set whose replicates have the same values, but for different IDs.

    ``students`` is sorted by its keys: the data set, the replicate and the student.
    """
    student_aliases = list(students.keys)[len(dataset_aliases) + 1 :]
    dataset_offsets = students.get_group_offsets(*dataset_aliases)
    for rows in np.split(np.arange(len(students)), dataset_offsets[1:]):
        dataset = students.take(rows, is_sorted=True)
        student_counts = np.bincount(dataset.get_group_indices(*dataset_aliases, replicate_alias))
        if np.ptp(student_counts):
            continue
        # Each array has shape (n_replicates, n_students).
        ids = dataset.get_group_indices(*student_aliases).reshape(len(student_counts), -1)
        values = [dataset[name].reshape(ids.shape) for name in value_names]
        if not np.ptp([ids, *values], axis=1).any():
            continue
        order = np.lexsort(values)
        if not np.ptp([np.take_along_axis(array, order, 1) for array in values], axis=1).any():
            return dataset
    return None
