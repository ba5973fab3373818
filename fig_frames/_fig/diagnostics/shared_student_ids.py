"""The check ``shared_student_ids``: one ID in several groups, which a score would merge.

In each function, ``scope_aliases`` are the columns whose groups are scored separately.
"""

from collections.abc import Sequence
from typing import NoReturn

from fig_frames._engine import AggregateTable
from fig_frames._fig.baseline.times import is_temporal_key
from fig_frames._fig.design.advice import select_advice
from fig_frames._fig.design.runs import add_run_names, split_runs
from fig_frames._fig.diagnostics.response_counter import ResponseCounter, count_values_per_group

SHARED_STUDENT_IDS = "shared_student_ids"


def find_shared_students(
    counts: AggregateTable, student_aliases: Sequence[str], alias: str
) -> AggregateTable:
    """Return the keys ``student_aliases`` that ``counts`` has in several groups of ``alias``."""
    students = count_values_per_group(counts.aggregate_by(*student_aliases, alias), student_aliases)
    return students.filter(students["n_values"] > 1)


def validate_nested_clusters(
    counter: ResponseCounter, scope_aliases: Sequence[str], cluster_alias: str
) -> None:
    """Raise if most of a run's students are in several clusters that are not dates or times."""
    if not counter.student_aliases:
        return
    student_aliases = list(dict.fromkeys([*scope_aliases, *counter.student_aliases]))
    counts = counter.count_rows([*student_aliases, cluster_alias])
    students = count_values_per_group(counts, student_aliases)
    for run, run_students in split_runs(students, counter.run_aliases):
        shared_students = run_students.filter(run_students["n_values"] > 1)
        if 2 * len(shared_students) <= len(run_students):
            continue
        is_single_student = len(run_students.select_distinct(*counter.student_aliases)) == 1
        if is_single_student or is_temporal_key(counts.select_distinct(cluster_alias).key_list[0]):
            continue
        raise_shared_students_error(counter, shared_students, cluster_alias, "cluster", run)


def raise_shared_students_error(
    counter: ResponseCounter,
    shared_students: AggregateTable,
    alias: str,
    parameter: str,
    run: AggregateTable | None = None,
) -> NoReturn:
    """Raise for the students that are in several groups of ``alias``, passed as ``parameter``."""
    name = counter.columns[alias].name
    student_names = [counter.columns[key].name for key in counter.student_aliases]
    student_ids = shared_students.select_distinct(*counter.student_aliases)
    examples = student_ids.get_key_examples()
    composite_id = [name, *student_names]
    advice = {
        "replicate": f"If the groups are seeds, pass replicate={name!r}.",
        "dataset": f"If they are data sets, pass dataset={name!r}.",
        "student_id": f"If the IDs restart in each group, pass student_id={composite_id!r}.",
        "by": f"For one result per group, pass by={name!r}.",
    }
    message = (
        f"{len(student_ids):,} of the IDs in {counter.format_names(counter.student_aliases)}, such "
        f"as {examples[0]!r}, occur in several groups of the `{parameter}` column {name!r}, and "
        f"each would be scored as one student. {select_advice(counter.parameter_names, advice)}"
        "If they are the same students"
    )
    message = add_run_names(message, run)
    raise counter.build_error(SHARED_STUDENT_IDS, message, counter.student_aliases[0], examples)
