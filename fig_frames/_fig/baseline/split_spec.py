"""The options ``within``, ``folds`` and ``past``, which select each base rate's train rows."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fig_frames._contracts.column_resolution import find_matching_columns
from fig_frames._contracts.constraints import GROUP, ColumnSpec
from fig_frames._contracts.exceptions import ContractError
from fig_frames._contracts.parameter_validation import parse_column_names
from fig_frames._engine import AggregateTable
from fig_frames._fig.design.advice import select_advice
from fig_frames._fig.options import FigOptions
from fig_frames._fig.response_query import ResponseQuery
from fig_frames._sources.base import FrameSource
from fig_frames._sources.column_selection import ColumnNames, resolve_columns, resolve_key_columns
from fig_frames._stats.sampling_units import Segments
from fig_frames._utils.formatting import format_values
from fig_frames._utils.typing import Array

TIME_ALIAS = "time"


class SplitSpec(NamedTuple):
    """The resolved columns of these options, by alias. Either mapping may be empty."""

    within: Mapping[str, ColumnSpec]
    split: Mapping[str, ColumnSpec]
    """The columns of ``folds``, or the column of ``past`` under ``TIME_ALIAS``."""

    @classmethod
    def from_options(
        cls,
        source: FrameSource,
        options: FigOptions,
        student_id: ColumnNames | None,
        scanned_columns: Mapping[str, ColumnSpec],
    ) -> "SplitSpec":
        """Resolve the columns of ``source`` that ``options`` names.

        A ``within`` column that ``scanned_columns`` has as a group keeps its alias there.
        """
        if options.within is None and options.folds is None and options.past is None:
            return cls({}, {})
        if options.folds is not None and options.past is not None:
            raise ContractError(
                "`past` cannot be combined with `folds`: base rates come either from earlier rows "
                "or from the other folds. Pass the option that matches how the model was fitted."
            )
        folds = _resolve_student_folds(source, options.folds, student_id)
        split_columns = resolve_key_columns(source, folds, "folds", "fold")
        if options.past is not None:
            split_columns = {TIME_ALIAS: resolve_time_column(source, options.past)}

        within_columns = resolve_columns(source, options.within, "within", GROUP, "within")
        aliases_by_name = {
            column.name: alias
            for alias, column in scanned_columns.items()
            if column.constraint == GROUP
        }
        shared_columns = {}
        for alias, column in within_columns.items():
            shared_alias = aliases_by_name.get(column.name, alias)
            shared_columns[shared_alias] = scanned_columns.get(shared_alias, column)
        return cls(shared_columns, split_columns)

    def add_declared_groups(self, query: ResponseQuery, train_source: FrameSource) -> "SplitSpec":
        """Add the ``dataset`` column to ``within``, and the ``replicate`` one if train has it."""
        within_columns = {alias: query.columns[alias] for alias in query.dataset_aliases}
        for column in within_columns.values():
            train_source.require_columns({"dataset": column.name})
        for alias in query.replicate_aliases:
            if train_source.has_column_or_index_level(query.columns[alias].name):
                within_columns[alias] = query.columns[alias]
        within_columns |= self.within

        split_names = [column.name for column in self.split.values()]
        if split_names and {column.name for column in within_columns.values()} >= set(split_names):
            keywords = [
                f"`{name}`"
                for name in ("within", "replicate", "dataset")
                if name in query.parameter_names
            ]
            advice = {"by": "For one score per fold or time, use by=."}
            message = (
                f"{' and '.join(keywords)} must not include the column of `{self.split_keyword}`, "
                f"{format_values(split_names)}, because each group would have no other fold and no "
                f"earlier row. {select_advice(query.parameter_names, advice)}"
            )
            raise ContractError(message.rstrip())
        return SplitSpec(within_columns, self.split)

    def resolve_in_train(self, train_source: FrameSource) -> "SplitSpec":
        """Resolve the same column names in the train frame, under the same aliases."""

        def resolve_train_columns(
            columns: Mapping[str, ColumnSpec], keyword: str
        ) -> dict[str, ColumnSpec]:
            return {
                alias: column._replace(
                    name=train_source.resolve_column(column.name, keyword, column.constraint).name
                )
                for alias, column in columns.items()
            }

        return SplitSpec(
            resolve_train_columns(self.within, "within"),
            resolve_train_columns(self.split, self.split_keyword),
        )

    @property
    def split_keyword(self) -> str:
        """The option that ``split`` comes from."""
        return "past" if TIME_ALIAS in self.split else "folds"

    @property
    def time_aliases(self) -> list[str]:
        return [alias for alias in self.split if alias == TIME_ALIAS]

    @property
    def fold_aliases(self) -> list[str]:
        return [alias for alias in self.split if alias != TIME_ALIAS]

    def count_eligible_responses(
        self, counts: AggregateTable, item_aliases: Sequence[str] = ()
    ) -> tuple[Array, Array]:
        """Sum ``n`` and ``n_correct`` over the rows that each row's base rate may use.

        These eligible rows have the same ``within`` and ``item_aliases`` keys and, if there is a
        split, a different fold or an earlier time. Both arrays have shape (len(counts),).
        """
        group_aliases = [*self.within, *item_aliases]
        cell_aliases = [*group_aliases, *self.split]
        cells = counts
        cell_indices = None
        # A sorted table with these keys has one row per cell.
        if not (counts.is_sorted and list(counts.keys) == cell_aliases):
            cell_indices = counts.get_group_indices(*cell_aliases)
            cells = counts.aggregate_by_indices(cell_indices, *cell_aliases)
        groups = Segments(cells.get_group_offsets(*group_aliases), len(cells))

        def sum_eligible(values: Array) -> Array:
            totals: Array = values  # Without a split, each cell is a whole group.
            if TIME_ALIAS in self.split:
                # The cells of a group are sorted by time. So the total of its earlier cells is
                # that of all preceding cells, minus that of all preceding groups.
                totals = values.cumsum() - values
                totals -= groups.broadcast_values(totals[groups.offsets])
            elif self.split:
                totals = groups.broadcast_values(groups.sum_values(values)) - values
            return totals if cell_indices is None else totals[cell_indices]

        return sum_eligible(cells["n"]), sum_eligible(cells["n_correct"])


def resolve_time_column(source: FrameSource, past: str) -> ColumnSpec:
    """Resolve the column of ``past`` as a key, whose values are matched exactly."""
    return source.resolve_column(past, "past", GROUP)._replace(nullable=False)


def _resolve_student_folds(
    source: FrameSource, folds: ColumnNames | None, student_id: ColumnNames | None
) -> ColumnNames | None:
    """Replace ``folds="student_id"`` with the student key, whatever its column names are.

    The exception is a frame with a column "student_id" that is not part of the student key.
    """
    if not (isinstance(folds, str) and folds == "student_id") or student_id is None:
        return folds
    if find_matching_columns(folds, parse_column_names("student_id", student_id)):
        return student_id
    return folds if find_matching_columns(folds, source.get_column_names()) else student_id
