"""The pivot of several runs of a request into one row, for paired comparisons."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fig_frames._engine import (
    AggregateTable,
    Aggregation,
    AggregationBuilder,
    ColumnAlias,
    ColumnMapping,
    LookupJoin,
    Projection,
    QueryPlan,
    aggregate_count,
)
from fig_frames._items.codebook import to_python_values
from fig_frames._labels.tokens import format_label
from fig_frames._sources.base import FrameSource
from fig_frames._utils.expressions import fill_null, is_null, is_true, reduce_or
from fig_frames._utils.formatting import format_values
from fig_frames._utils.typing import ColumnExpression

_MAX_RUNS = 100
_MAX_RUNS_TIMES_LABELS = 1_024
_COUNT_ALIASES = ("null_count", "null_mismatch_count", "status_mismatch_count")


class RunPivot:
    """Rewrites a single-run query plan so that each request's row contains every run.

    ``distinct_runs`` has the distinct values of the run column as its key ``run``. In a pivoted
    row, the column ``alias`` of a run has the alias ``("run", run_index, alias)``.
    """

    def __init__(
        self, source: FrameSource, distinct_runs: AggregateTable, label_count: int
    ) -> None:
        column_name = distinct_runs.keys["run"].name
        runs = distinct_runs.keys["run"].to_list()
        ordered_runs = source.get_categories(column_name, ordered=True) or runs
        rank_by_name = {format_label(run): rank for rank, run in enumerate(ordered_runs)}
        ranks = np.array([rank_by_name[format_label(run)] for run in runs])
        self.key = distinct_runs.sort(ranks).keys["run"]
        self.values = to_python_values(self.key)
        self._label_count = label_count

        max_run_count = min(_MAX_RUNS, _MAX_RUNS_TIMES_LABELS // label_count)
        if not 2 <= len(runs) <= max_run_count:
            problem = (
                f"must have 2 to {max_run_count} distinct values; got {len(runs):,}: "
                f"{format_values(runs)}. Concatenate the results of all runs, and pass the run "
                "identifier column as `run`."
            )
            raise source.build_column_error(column_name, problem, "run_count", runs)

    def __len__(self) -> int:
        return len(self.values)

    def resolve_reference_index(self, against: object) -> int:
        """Return the index of the run named ``against``, or 0 if that is None."""
        if against is None:
            return 0
        run_names = list(map(format_label, self.values))
        reference_name = format_label(against)
        if reference_name not in run_names:
            raise ValueError(
                f"`against` must be one of {format_values(self.values, 10)}; got {against!r}."
            )
        return run_names.index(reference_name)

    def split_runs(self, row: ColumnMapping) -> list[ColumnMapping]:
        """Split a pivoted row into one request per run.

        If the request is missing from a run, its ``n`` and all its weights are 0.
        """
        requests: list[dict[ColumnAlias, ColumnExpression]] = [{} for _ in self.values]
        for pivoted_alias, value in row.items():
            if isinstance(pivoted_alias, tuple) and pivoted_alias[0] == "run":
                _, run_index, alias = pivoted_alias
                requests[run_index][alias] = value
        return list(requests)

    def pivot_plan(self, plan: QueryPlan) -> QueryPlan:
        """Apply the pre-aggregation, projections and constraints of ``plan`` to every run."""
        assert plan.pre_aggregation is not None
        run_indices = np.append(range(len(self)), 0.0)
        run_lookup = LookupJoin(["run"], [self.key], {"run_index": run_indices})
        pre_aggregation = plan.pre_aggregation._replace(
            aggregations=partial(self._pivot_aggregations, plan.pre_aggregation.aggregations),
            lookups=[*plan.pre_aggregation.lookups, run_lookup],
        )
        projections = [
            partial(self._project_each_run, projection) for projection in plan.projections
        ]
        row_constraints = [
            constraint._replace(
                is_violated=partial(self._is_violated_in_any_run, constraint.is_violated)
            )
            for constraint in plan.row_constraints
        ]
        return plan._replace(
            pre_aggregation=pre_aggregation,
            projections=[self._project_run_columns, *projections],
            row_constraints=row_constraints,
        )

    def _pivot_aggregations(
        self, build_aggregations: AggregationBuilder, row: ColumnMapping
    ) -> dict[str, Aggregation]:
        """Pivot each aggregation by run. An existing pivot becomes the inner axis."""
        run_index = row["run_index"]
        aggregations = {
            **build_aggregations(row),
            "row_count": aggregate_count(~is_null(run_index)),
        }
        pivoted = {}
        for alias, aggregation in aggregations.items():
            pivot_index = run_index
            if aggregation.pivot_index is not None:
                pivot_index = run_index * aggregation.pivot_size + aggregation.pivot_index
            pivoted[alias] = aggregation.pivot(pivot_index, len(self) * aggregation.pivot_size)
        return pivoted

    def _project_run_columns(self, row: ColumnMapping) -> ColumnMapping:
        """Project the pivoted aggregates to the columns that a single-run projection reads."""
        columns: dict[ColumnAlias, ColumnExpression] = {}
        for run_index in range(len(self)):
            request: dict[ColumnAlias, ColumnExpression] = {
                alias: fill_null(row[alias, run_index], 0.0)
                for alias in _COUNT_ALIASES
                if (alias, 0) in row
            }
            request["n"] = fill_null(row["row_count", run_index], 0.0)
            if ("prob_other", 0) in row:
                request["prob_other"] = row["prob_other", run_index]
            offset = run_index * self._label_count
            for code in range(self._label_count):
                request["input_weight", code] = row["input_weight", offset + code]
            columns |= _add_run_prefix(run_index, request)
        return columns

    def _project_each_run(self, projection: Projection, row: ColumnMapping) -> ColumnMapping:
        columns: dict[ColumnAlias, ColumnExpression] = {}
        for run_index, request in enumerate(self.split_runs(row)):
            columns |= _add_run_prefix(run_index, projection(request))
        return columns

    def _is_violated_in_any_run(
        self, is_violated: Callable[[ColumnMapping], ColumnExpression], row: ColumnMapping
    ) -> ColumnExpression:
        return reduce_or([is_true(is_violated(request)) for request in self.split_runs(row)])


def _add_run_prefix(run_index: int, request: ColumnMapping) -> dict[ColumnAlias, ColumnExpression]:
    return {("run", run_index, alias): value for alias, value in request.items()}
