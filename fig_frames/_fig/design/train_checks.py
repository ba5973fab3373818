"""The checks of a train frame that follow the fitting of its base rates."""

from contextlib import suppress
from functools import cached_property

from fig_frames._contracts.constraints import GROUP, ColumnSpec
from fig_frames._contracts.exceptions import ContractError
from fig_frames._engine import AggregateTable
from fig_frames._fig.baseline.design import build_eval_counter, resolve_student_columns
from fig_frames._fig.baseline.train_input import TrainInput
from fig_frames._fig.design.runs import split_runs
from fig_frames._fig.diagnostics.repeated_responses import (
    REPEATED_RESPONSES,
    compute_common_divisor,
    validate_distinct_responses,
    validate_item_counts,
)
from fig_frames._fig.diagnostics.response_counter import ResponseCounter
from fig_frames._fig.diagnostics.train_overlap import find_overlapping_runs
from fig_frames._fig.response_query import ResponseQuery
from fig_frames._sources.column_selection import ColumnNames


class TrainChecks:
    """Checks train for complete copies and for eval responses.

    Train's student column is optional. If it is invalid, it is treated as absent. The query is a
    parameter of each method, because a reference cycle with it would keep the frames in memory.
    """

    def __init__(self, train: TrainInput, student_id: ColumnNames | None, y: str) -> None:
        self._train = train
        self._student_id = student_id
        self._eval_y = y

    def validate_single_copy(
        self, query: ResponseQuery, item_counts: AggregateTable, has_split: bool
    ) -> None:
        """Raise if train has every response several times. Only a common divisor causes a scan."""
        if REPEATED_RESPONSES in query.ignored_checks:
            return
        runs = split_runs(item_counts, query.get_run_aliases())
        if all(compute_common_divisor(counts) == 1 for _, counts in runs):
            return
        counter = self._build_train_counter(query)
        if not _has_valid_students(counter):
            validate_item_counts(counter, item_counts, self._build_eval_counter(query))
        elif not has_split:  # With a split, fitting has run this check.
            validate_distinct_responses(counter, query.within_aliases, [])

    def find_runs_in_train(self, query: ResponseQuery) -> AggregateTable | None:
        """Return the runs whose eval responses can be shown to be in train, or None."""
        if not self._student_columns:
            return None
        train = self._build_train_counter(query)
        with suppress(ContractError):
            evaluation = self._build_eval_counter(query)
            if evaluation.identifies_responses:
                return find_overlapping_runs(
                    train, evaluation, query.within_aliases, query.get_scope_aliases()
                )
        return None

    @cached_property
    def _student_columns(self) -> dict[str, ColumnSpec]:
        with suppress(ContractError):
            return resolve_student_columns(self._train.source, self._student_id)
        return {}

    def _build_train_counter(self, query: ResponseQuery) -> ResponseCounter:
        source = self._train.source
        student_columns = self._student_columns
        within_columns = {
            alias: source.resolve_column(query.columns[alias].name, "within", GROUP)
            for alias in query.within_aliases
        }
        item_columns = self._train.item_columns
        columns = {**student_columns, **within_columns, **item_columns, "y": self._train.y}
        return ResponseCounter(
            source,
            columns,
            True,
            list(student_columns),
            list(item_columns),
            query.parameter_names,
            query.get_run_aliases(),
            query.dataset_aliases,
        )

    def _build_eval_counter(self, query: ResponseQuery) -> ResponseCounter:
        """Build a counter of eval that has its outcomes, even if the query does not read them."""
        counter = build_eval_counter(query, self._student_id)
        if "y" in counter.columns or not counter.source.has_column(self._eval_y):
            return counter
        y = counter.source.resolve_column(self._eval_y, "y", self._train.y.constraint)
        return counter._replace(columns={**counter.columns, "y": y}, drop_missing=True)


def _has_valid_students(counter: ResponseCounter) -> bool:
    with suppress(ContractError):
        return bool(counter.student_aliases and len(counter.count_students()))
    return False
