"""The scans that the design checks share: counts of all responses, or of some students' only."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fig_frames._contracts.constraints import ColumnSpec
from fig_frames._contracts.exceptions import ContractError
from fig_frames._engine import (
    AggregateTable,
    GroupBy,
    LookupJoin,
    QueryPlan,
    execute_plan,
    has_joinable_dtypes,
)
from fig_frames._fig.baseline.counts import build_correct_count
from fig_frames._sources.base import EagerSource, FrameSource
from fig_frames._utils.formatting import format_values

SAMPLE_ROW_COUNT = 20_000
"""The approximate number of rows in a sample of students."""
_MAX_SAMPLE_SHARES = 4
"""With more data sets than this, the sample grows, so that each keeps enough rows."""
_MIN_SAMPLE_STUDENT_COUNT = 20


class ResponseCounter(NamedTuple):
    """Counts the complete rows of one frame. Each result is sorted by its key aliases."""

    source: FrameSource
    columns: Mapping[str, ColumnSpec]
    """The columns that a row needs, by alias. The outcome, if there is one, is ``y``."""
    drop_missing: bool
    student_aliases: Sequence[str]
    item_aliases: Sequence[str]
    parameter_names: frozenset[str]
    """The parameters of the called function, which are all that an error may advise."""
    run_aliases: Sequence[str]
    """The columns whose groups get separate verdicts. ``columns`` may lack some."""
    dataset_aliases: Sequence[str]
    scanned_table: AggregateTable | None = None
    """The result of an earlier scan of the same rows, which may save another."""

    @property
    def identifies_responses(self) -> bool:
        """Whether the student, the item and the outcome of each row are known."""
        return bool(self.student_aliases and self.item_aliases and "y" in self.columns)

    def format_names(self, aliases: Sequence[str]) -> str:
        return format_values([self.columns[alias].name for alias in aliases])

    def exclude_column(self, aliases: Sequence[str], excluded_alias: str) -> list[str]:
        """Return the ``aliases`` that do not refer to the column of ``excluded_alias``."""
        excluded_name = self.columns[excluded_alias].name
        return [alias for alias in aliases if self.columns[alias].name != excluded_name]

    def build_error(
        self, check: str, message: str, alias: str, invalid_keys: Sequence[object]
    ) -> ContractError:
        """Build the error of ``check``. ``message`` ends with when to ignore the check."""
        function_clause = (
            "" if "ignore_checks" in self.parameter_names else "use a frame method, and "
        )
        message = f'{message}, {function_clause}pass ignore_checks="{check}".'
        return self.source.build_error(message, check, self.columns[alias].name, invalid_keys)

    def count_rows(self, aliases: Sequence[str]) -> AggregateTable:
        """Count ``n`` by ``aliases``."""
        aliases = list(dict.fromkeys(aliases))
        table = self.scanned_table
        if table is not None and table.keys.keys() >= set(aliases):
            return table.select("n").drop_empty_groups().aggregate_by(*aliases)
        return self._scan_counts(self.columns, GroupBy(aliases)).select("n")

    def count_groups(self, alias: str) -> AggregateTable:
        """Count ``n`` and ``n_correct`` by one key."""
        table = self.scanned_table
        if table is not None and alias in table.keys and "n_correct" in table:
            return table.aggregate_by(alias)
        return self.count_outcomes([alias])

    def count_outcomes(
        self, aliases: Sequence[str], students: AggregateTable | None = None
    ) -> AggregateTable:
        """Count ``n`` and ``n_correct`` by ``aliases``, for all rows or those of ``students``.

        The keys of ``students`` are among ``aliases``. At least one of them has a row.
        """
        group_by = GroupBy(list(dict.fromkeys(aliases)), build_correct_count)
        if students is None:
            return self._scan_counts(self.columns, group_by)
        columns = self.columns
        if not self.drop_missing:  # An earlier scan has validated the other columns.
            columns = {alias: columns[alias] for alias in [*aliases, "y"]}
        students = students.with_columns(selected=np.ones(len(students), bool))
        return self._scan_counts(
            columns,
            group_by._replace(where=lambda row: row["selected"]),
            students.to_lookup_join({"selected": False}),
        )

    def count_students(self) -> AggregateTable:
        """Count ``n`` by data set, and by the student column with the most distinct values."""
        counts = self.count_rows([*self.dataset_aliases, *self.student_aliases])
        return aggregate_by_largest_key(counts, self.student_aliases, self.dataset_aliases)

    def count_sampled_outcomes(self, aliases: Sequence[str]) -> AggregateTable:
        """Count ``n`` and ``n_correct`` by ``aliases``, for a bounded sample of whole students.

        ``aliases`` must include those of the data set and the student.
        """
        if isinstance(self.source, EagerSource) and len(self.source) <= SAMPLE_ROW_COUNT:
            return self.count_outcomes(aliases)
        students = self.count_students()
        sample = sample_students(students, self.dataset_aliases)
        return self.count_outcomes(aliases, sample if len(sample) < len(students) else None)

    def drop_unidentified_students(self, counts: AggregateTable) -> AggregateTable:
        """Drop the rows of ``counts`` with a null student, which only a train frame can have."""
        for alias in self.student_aliases:
            if self.columns[alias].nullable:
                counts = counts.filter(~counts.keys[alias].is_null())
        return counts

    def _scan_counts(
        self, columns: Mapping[str, ColumnSpec], group_by: GroupBy, *lookups: LookupJoin
    ) -> AggregateTable:
        plan = QueryPlan(columns, [group_by], self.drop_missing, lookups=lookups)
        (counts,) = execute_plan(self.source, plan)
        names = [name for name in ("n", "n_correct") if name in counts]
        return counts.drop_empty_groups().select(*names)


def sample_students(students: AggregateTable, dataset_aliases: Sequence[str]) -> AggregateTable:
    """Select about ``SAMPLE_ROW_COUNT`` rows from the sorted ``students``, equally per data set.

    The students are evenly spaced in the order of their IDs, so the sample depends on neither the
    backend nor the row order.
    """
    dataset_indices = students.get_group_indices(*dataset_aliases)
    row_counts = np.bincount(dataset_indices, students["n"])
    sample_size = SAMPLE_ROW_COUNT / np.clip(len(row_counts), 1, _MAX_SAMPLE_SHARES)
    steps = np.minimum(
        np.ceil(row_counts / sample_size),
        np.bincount(dataset_indices) // _MIN_SAMPLE_STUDENT_COUNT,
    ).clip(min=1)
    offsets = students.get_group_offsets(*dataset_aliases)
    ranks = np.arange(len(students)) - offsets.take(dataset_indices)
    return students.filter(ranks % steps.take(dataset_indices) == 0)


def aggregate_by_largest_key(
    counts: AggregateTable, aliases: Sequence[str], group_aliases: Sequence[str] = ()
) -> AggregateTable:
    """Aggregate by ``group_aliases`` and the one of ``aliases`` that gives the most rows.

    Null keys are omitted. Any subset of the values of one part of a composite student ID selects
    whole students.
    """
    tables = (counts.aggregate_by(*group_aliases, alias) for alias in aliases)
    return max(tables, key=len).drop_null_keys()


def has_common_students(first: AggregateTable, second: AggregateTable) -> bool:
    """Return whether two tables, each with one row per student, share a student."""
    are_joinable = all(
        has_joinable_dtypes(key.levels, second.keys[alias].levels)
        for alias, key in first.keys.items()
    )
    return are_joinable and bool(first.is_in(second).any())


def count_values_per_group(counts: AggregateTable, group_aliases: Sequence[str]) -> AggregateTable:
    """Aggregate by ``group_aliases``, and add ``n_values``, each group's rows in ``counts``."""
    counts = counts.with_additive_columns(n_values=np.ones(len(counts), np.int64))
    return counts.aggregate_by(*dict.fromkeys(group_aliases))
