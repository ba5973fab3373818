"""The study's design as it concerns the base rates: what the rows prove, and what they refute."""

from collections.abc import Mapping

from fig_frames._contracts.constraints import GROUP, ColumnSpec
from fig_frames._contracts.parameter_validation import parse_optional_column_names
from fig_frames._engine import AggregateTable
from fig_frames._fig.baseline.counts import count_responses
from fig_frames._fig.baseline.split_spec import SplitSpec
from fig_frames._fig.baseline.train_input import TrainInput
from fig_frames._fig.diagnostics.exact_copies import has_identical_groups
from fig_frames._fig.diagnostics.overlapping_folds import OVERLAPPING_FOLDS, validate_disjoint_folds
from fig_frames._fig.diagnostics.repeated_responses import (
    REPEATED_RESPONSES,
    validate_distinct_groups,
    validate_distinct_responses,
)
from fig_frames._fig.diagnostics.response_counter import ResponseCounter
from fig_frames._fig.diagnostics.shared_student_ids import (
    SHARED_STUDENT_IDS,
    find_shared_students,
    raise_shared_students_error,
)
from fig_frames._fig.diagnostics.unrelated_items import UNRELATED_ITEMS, validate_related_items
from fig_frames._fig.response_query import ResponseQuery
from fig_frames._sources.base import FrameSource
from fig_frames._sources.column_selection import ColumnNames, resolve_key_columns


class StudyDesign:
    """Counts train, applies the two rules for exact copies, and runs the checks that fitting needs.

    The constructor updates the design aliases and the columns of ``query``.

    Attributes
    ----------
    split_spec
        The declared options, with each ``by`` column of exact copies added to ``within``.
    train_cells
        ``n`` and ``n_correct`` of train, by the ``within`` group, the item, and the fold or time.
    """

    def __init__(
        self,
        query: ResponseQuery,
        train: TrainInput,
        split_spec: SplitSpec,
        student_id: ColumnNames | None,
    ) -> None:
        self._query = query
        self._is_train_eval = train.source is query.source
        self._covers_eval_rows = train.covers_eval_rows
        self._student_id = student_id
        train_spec = split_spec.resolve_in_train(train.source)
        cell_columns = {**train_spec.within, **train.item_columns, **train_spec.split}
        student_columns = resolve_student_columns(train.source, student_id)
        excluded_columns = {**train_spec.within, **train.item_columns}
        for key_columns in (student_columns, train_spec.split):
            # One part of a composite key may identify a seed or a data set.
            if len(key_columns) == 1:
                excluded_columns |= key_columns
        by_columns = _resolve_by_columns(query, train.source, excluded_columns)
        count_columns = cell_columns | by_columns
        self._counts = count_responses(train.source, count_columns, train.y, query.drop_missing)
        self._train = ResponseCounter(
            train.source,
            {**student_columns, **count_columns, "y": train.y},
            drop_missing=True,  # The scan above has validated the rows.
            student_aliases=list(student_columns),
            item_aliases=list(train.item_columns),
            parameter_names=query.parameter_names,
            run_aliases=query.get_run_aliases(),
            dataset_aliases=query.dataset_aliases,
            scanned_table=self._counts,
        )

        query.columns |= {**split_spec.within, **split_spec.split}
        copy_columns = {
            alias: query.columns[alias] for alias in by_columns if self._is_copy_column(alias)
        }
        query.model_aliases += copy_columns
        self._by_aliases = [alias for alias in by_columns if alias not in copy_columns]
        self.split_spec = split_spec._replace(within={**split_spec.within, **copy_columns})
        self.train_cells: AggregateTable = self._counts
        if by_columns:
            self.train_cells = self._counts.aggregate_by(
                *self.split_spec.within, *train.item_columns, *split_spec.split
            )
        query.within_aliases = list(self.split_spec.within)
        query.time_aliases = split_spec.time_aliases
        if query.drop_missing:
            self._drop_null_groups()

    def _drop_null_groups(self) -> None:
        """Make a null ``within`` value a missing value of eval, unless it is a group of train."""
        query = self._query
        for alias in query.within_aliases:
            if not self.train_cells.keys[alias].is_null().any():
                query.columns[alias] = query.columns[alias]._replace(nullable=False)

    def _is_copy_column(self, alias: str) -> bool:
        """Return whether the groups of ``alias`` have identical responses in train or in eval."""
        dataset_aliases = self._query.dataset_aliases
        if has_identical_groups(self._train, alias, dataset_aliases):
            return True
        return not self._covers_eval_rows and has_identical_groups(
            build_eval_counter(self._query, self._student_id), alias, dataset_aliases
        )

    def validate_train(self) -> None:
        """Raise if train contradicts the design."""
        ignored_checks = self._query.ignored_checks
        within_aliases = list(self.split_spec.within)
        time_aliases = self.split_spec.time_aliases
        if UNRELATED_ITEMS not in ignored_checks:
            for alias in self._by_aliases:
                validate_related_items(self._train, self._counts, within_aliases, alias)
        if self.split_spec.fold_aliases and OVERLAPPING_FOLDS not in ignored_checks:
            evaluation = (
                None if self._is_train_eval else build_eval_counter(self._query, self._student_id)
            )
            validate_disjoint_folds(
                self._train, evaluation, within_aliases, self.split_spec.fold_aliases
            )
        if REPEATED_RESPONSES in ignored_checks:
            return
        if self.split_spec.split:
            validate_distinct_responses(
                self._train, [*within_aliases, *self._by_aliases], time_aliases
            )
        for alias in self._by_aliases:
            evaluation = build_eval_counter(self._query, self._student_id)
            validate_distinct_groups(self._train, evaluation, within_aliases, time_aliases, alias)

    def resolve_shared_students(self) -> None:
        """Handle the ``within`` columns across which the query would merge a student's rows.

        One column of exact copies becomes the replicate. Any other is an error.
        """
        query = self._query
        scope_aliases = query.get_scope_aliases()
        aliases = [alias for alias in query.within_aliases if alias not in scope_aliases]
        if not (aliases and query.student_aliases):
            return
        counter = query.build_counter()
        student_aliases = [*scope_aliases, *query.student_aliases]
        counts = counter.count_rows([*student_aliases, *aliases])
        aliases = [
            alias for alias in aliases if len(find_shared_students(counts, student_aliases, alias))
        ]
        if not query.replicate_aliases:
            # Eval without outcomes proves nothing, but train may be the same frame with outcomes.
            proof_counter = (
                self._train if self._is_train_eval and not query.has_outcomes else counter
            )
            copy_aliases = [
                alias
                for alias in aliases
                if has_identical_groups(proof_counter, alias, query.dataset_aliases)
            ]
            if len(copy_aliases) == 1:
                query.replicate_aliases = copy_aliases
                student_aliases += copy_aliases
                aliases.remove(copy_aliases[0])
        if SHARED_STUDENT_IDS in query.ignored_checks:
            return
        for alias in aliases:
            shared_students = find_shared_students(counts, student_aliases, alias)
            if len(shared_students):
                raise_shared_students_error(counter, shared_students, alias, "within")


def _resolve_by_columns(
    query: ResponseQuery, train_source: FrameSource, excluded_columns: Mapping[str, ColumnSpec]
) -> dict[str, ColumnSpec]:
    """Resolve the ``by`` columns that train has, except ``excluded_columns``."""
    excluded_names = [column.name for column in excluded_columns.values()]
    columns = {
        alias: train_source.resolve_column(query.columns[alias].name, "by", GROUP)
        for alias in query.by_aliases
        if train_source.has_column(query.columns[alias].name)
    }
    return {alias: column for alias, column in columns.items() if column.name not in excluded_names}


def build_eval_counter(query: ResponseQuery, student_id: ColumnNames | None) -> ResponseCounter:
    """Build a counter of eval that has the students, even if ``query`` does not read them."""
    counter = query.build_counter()
    if counter.student_aliases:
        return counter
    student_columns = resolve_student_columns(counter.source, student_id)
    return counter._replace(
        columns={**student_columns, **counter.columns},
        drop_missing=True,
        student_aliases=list(student_columns),
    )


def resolve_student_columns(
    source: FrameSource, student_id: ColumnNames | None
) -> dict[str, ColumnSpec]:
    """Resolve the student columns for the checks alone: they may be absent, or contain nulls."""
    if not all(map(source.has_column, parse_optional_column_names("student_id", student_id))):
        return {}
    columns = resolve_key_columns(source, student_id, "student_id", "student")
    return {alias: column._replace(nullable=True) for alias, column in columns.items()}
