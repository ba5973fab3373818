"""The resolved columns of an eval frame, and the query plans that scan them."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from copy import copy
from typing import Any, NamedTuple, Self, TypeAlias

from fig_frames._contracts.constraints import (
    CLUSTER,
    GROUP,
    OUTCOME,
    PROBABILITY,
    ColumnConstraint,
    ColumnSpec,
)
from fig_frames._contracts.parameter_validation import parse_column_names
from fig_frames._engine import (
    AggregateTable,
    BinKey,
    GroupBy,
    LookupJoin,
    Projection,
    QueryPlan,
    execute_plan,
)
from fig_frames._fig.aggregations import AggregationSelection, build_prediction_projection
from fig_frames._fig.diagnostics.repeated_responses import (
    REPEATED_RESPONSES,
    validate_distinct_responses,
)
from fig_frames._fig.diagnostics.response_counter import ResponseCounter
from fig_frames._fig.diagnostics.shared_student_ids import (
    SHARED_STUDENT_IDS,
    validate_nested_clusters,
)
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import (
    ColumnNames,
    resolve_group_columns,
    resolve_key_columns,
)
from fig_frames._sources.dispatch import create_source

GroupKeys: TypeAlias = Sequence[str | BinKey]


class ResponseColumnNames(NamedTuple):
    """The user's names for the eval columns. A column whose name is None is not read."""

    student_id: ColumnNames | None
    item_id: ColumnNames | None
    y: str | None
    models: Sequence[tuple[str, Hashable]]
    """``(keyword, column name)`` for each prediction column. Errors cite the keyword."""
    by: ColumnNames | None = None
    cluster: str | None = None
    extra_columns: Mapping[str, tuple[str, ColumnConstraint]] = {}
    """``(column name, constraint)`` by keyword, which is also the alias. They are not nullable."""
    replicate: str | None = None
    dataset: str | None = None
    split_names: Mapping[str, object] = {}
    """The values of ``within``, ``folds`` and ``past``, which only need to exist here."""

    def get_names_by_parameter(self) -> dict[str, object]:
        names: dict[str, Any] = {
            "student_id": self.student_id,
            "item_id": self.item_id,
            "y": self.y,
        }
        for keyword, name in self.models:
            names.setdefault(keyword, []).append(name)
        names |= {keyword: name for keyword, (name, _) in self.extra_columns.items()}
        return names | {
            "by": self.by,
            "cluster": self.cluster,
            "replicate": self.replicate,
            "dataset": self.dataset,
            **self.split_names,
        }


def parse_model_columns(y_pred: ColumnNames) -> list[tuple[str, Hashable]]:
    """Convert the ``y_pred`` argument to the format of ``ResponseColumnNames.models``."""
    return [("y_pred", name) for name in parse_column_names("y_pred", y_pred)]


class ResponseQuery:
    """Builds and executes query plans over an eval frame.

    Attributes
    ----------
    columns
        Every column that a plan reads, by alias.
    models, model_names
        The prediction columns and their names. Model ``k`` has the alias ``y_pred_<k>``.
    student_aliases, item_aliases, by_aliases, cluster_aliases
        The aliases of the columns of each key. A list is empty if its key is not read.
    replicate_aliases, dataset_aliases
        The same for the declared design. A column that is also in ``by`` has its alias there.
    within_aliases, time_aliases
        The same for the groups that have their own base rates, and for ``past``.
    model_aliases
        The ``by`` columns that identify stacked models: "model", and any whose groups are copies.
    parameter_names
        The parameters of the called function, which are all that an error may advise.
    """

    def __init__(
        self,
        frame: Frame,
        column_names: ResponseColumnNames,
        *,
        eps: float,
        drop_missing: bool,
        ignored_checks: frozenset[str],
        parameter_names: frozenset[str],
    ) -> None:
        self.parameter_names = parameter_names
        self.ignored_checks = ignored_checks
        self.eps = eps
        self.drop_missing = drop_missing
        source = create_source(frame, "eval")
        source.require_columns(column_names.get_names_by_parameter())
        self.source = source

        student_columns = resolve_key_columns(
            source, column_names.student_id, "student_id", "student"
        )
        item_columns = resolve_key_columns(source, column_names.item_id, "item_id", "item")
        self.student_aliases = list(student_columns)
        self.item_aliases = list(item_columns)
        self.columns: dict[str, ColumnSpec] = student_columns | item_columns
        source.required_columns = self.columns

        self.has_outcomes = column_names.y is not None
        if self.has_outcomes:
            self.columns["y"] = source.resolve_column(column_names.y, "y", OUTCOME)

        self.models = [
            source.resolve_column(name, keyword, PROBABILITY)
            for keyword, name in column_names.models
        ]
        self.model_names = [model.name for model in self.models]
        self.columns |= {f"y_pred_{index}": model for index, model in enumerate(self.models)}

        by_columns = resolve_group_columns(source, column_names.by)
        self.by_aliases = list(by_columns)
        self.columns |= by_columns
        self.model_aliases = [alias for alias in by_columns if by_columns[alias].name == "model"]

        self.cluster_aliases = [] if column_names.cluster is None else ["cluster"]
        if self.cluster_aliases:
            self.columns["cluster"] = source.resolve_column(
                column_names.cluster, "cluster", CLUSTER
            )

        for keyword, (name, constraint) in column_names.extra_columns.items():
            column = source.resolve_column(name, keyword, constraint)
            self.columns[keyword] = column._replace(nullable=False)

        if column_names.dataset is not None and column_names.dataset == column_names.replicate:
            raise ValueError(f"{column_names.dataset!r} cannot be both `replicate` and `dataset`.")
        self.replicate_aliases = self._add_design_column(column_names.replicate, "replicate")
        self.dataset_aliases = self._add_design_column(column_names.dataset, "dataset")
        self.within_aliases: list[str] = []
        self.time_aliases: list[str] = []
        self._scanned_table: AggregateTable | None = None

    def _add_design_column(self, name: str | None, keyword: str) -> list[str]:
        """Resolve the column of ``replicate`` or ``dataset``, and return its alias in a list."""
        if name is None:
            return []
        column = self.source.resolve_column(name, keyword, GROUP)
        alias = next((alias for alias in self.by_aliases if self.columns[alias] == column), keyword)
        self.columns[alias] = column._replace(nullable=False)
        return [alias]

    def get_scope_aliases(self) -> list[str]:
        """Return the aliases of the columns whose groups are scored separately."""
        return list(
            dict.fromkeys([*self.by_aliases, *self.dataset_aliases, *self.replicate_aliases])
        )

    def get_run_aliases(self) -> list[str]:
        """Return the aliases of the columns whose groups get separate diagnostics."""
        return list(
            dict.fromkeys([*self.model_aliases, *self.dataset_aliases, *self.replicate_aliases])
        )

    def build_counter(self) -> ResponseCounter:
        return ResponseCounter(
            self.source,
            self.columns,
            self.drop_missing,
            self.student_aliases,
            self.item_aliases,
            self.parameter_names,
            self.get_run_aliases(),
            self.dataset_aliases,
            self._scanned_table,
        )

    def check_design(self) -> None:
        """Raise if the eval rows contradict the declared design.

        Call it after ``compute_aggregates``, whose table of students then saves a scan.
        """
        counter = self.build_counter()
        scope_aliases = self.get_scope_aliases()
        if REPEATED_RESPONSES not in self.ignored_checks:
            group_aliases = [*scope_aliases, *self.within_aliases]
            validate_distinct_responses(counter, group_aliases, self.time_aliases)
        if SHARED_STUDENT_IDS not in self.ignored_checks:
            time_names = [self.columns[alias].name for alias in self.time_aliases]
            for alias in self.cluster_aliases:
                if self.columns[alias].name not in time_names:
                    validate_nested_clusters(counter, scope_aliases, alias)

    def materialize_source(self) -> Self:
        """Return a copy whose source is in memory, so that every scan reads identical rows."""
        materialized = copy(self)
        materialized.source = self.source.collect(self.columns.values())
        return materialized

    def build_base_rate_join(
        self, item_columns: Collection[str]
    ) -> tuple[list[LookupJoin], list[Projection]]:
        """Build the lookup joins and projections that add ``item_columns`` to each row.

        This class has no base rates. ``FigQuery`` overrides the method.
        """
        return [], []

    def build_plan(
        self, keys: GroupKeys, selection: AggregationSelection, *extra_group_bys: GroupBy
    ) -> QueryPlan:
        """Build a plan whose first group-by computes ``selection`` by ``keys``."""
        lookups, item_projections = self.build_base_rate_join(selection.get_item_columns())
        prediction_projection = build_prediction_projection(
            len(self.models), self.eps, selection.with_baseline
        )
        return QueryPlan(
            self.columns,
            [GroupBy(keys, selection.build_aggregations), *extra_group_bys],
            self.drop_missing,
            lookups=lookups,
            projections=[*item_projections, prediction_projection],
        )

    def compute_aggregates(
        self, keys: GroupKeys, selection: AggregationSelection, *extra_group_bys: GroupBy
    ) -> list[AggregateTable]:
        """Execute the plan of ``build_plan``, and return one table per group-by."""
        return self._execute_plan(self.build_plan(keys, selection, *extra_group_bys))

    def _execute_plan(self, plan: QueryPlan) -> list[AggregateTable]:
        """Execute ``plan``, and keep the row counts of its first table for ``check_design``."""
        tables = execute_plan(self.source, plan)
        self._scanned_table = tables[0].select("n")
        return tables
