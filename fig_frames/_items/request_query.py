"""The query that validates and aggregates the requests in a frame of item results."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, TypeAlias, TypeVar

import numpy as np

from fig_frames._contracts.constraints import CLUSTER, GROUP, LABEL, WHITESPACE, ColumnSpec
from fig_frames._contracts.exceptions import ContractError, FailureCases
from fig_frames._engine import (
    AggregateTable,
    ColumnAlias,
    ColumnMapping,
    GroupBy,
    LookupJoin,
    PreAggregation,
    Projection,
    QueryPlan,
    RowConstraint,
    collect_distinct_keys,
    execute_plan,
    materialize_if_local,
)
from fig_frames._items.codebook import Codebook, drop_null_keys, to_python_values
from fig_frames._items.column_contract import CONSTRAINTS, resolve_result_columns
from fig_frames._items.label_sets import (
    group_labels,
    validate_shared_labels,
    validate_unfiltered_labels,
)
from fig_frames._items.request_constraints import RequestConstraint, build_request_constraints
from fig_frames._items.request_expressions import (
    aggregate_label_rows,
    project_label_weights,
    project_max_weight,
    project_total_weight,
    project_winner,
)
from fig_frames._items.run_pivot import RunPivot
from fig_frames._items.tolerance import ThresholdTolerance
from fig_frames._labels.instrument import Instruments, validate_instruments
from fig_frames._labels.label_encoder import LabelEncoder
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames, resolve_columns, resolve_group_columns
from fig_frames._sources.dispatch import create_source
from fig_frames._utils.formatting import format_count, format_values
from fig_frames._utils.typing import Array, Library

T = TypeVar("T")
ItemConstants: TypeAlias = Mapping[ColumnAlias, Sequence[float]]
"""Numeric columns with one value per item, such as the code of its target label."""

_NULL_KEY_HINT = (
    "The id, item, label and cluster columns must not be null: fill in the values, or drop those "
    "rows."
)


class RequestQuery:
    """Builds and executes query plans over the requests in a frame of item results.

    The constructor reads the distinct items and labels. ``compute_aggregates`` then validates and
    aggregates the requests.

    ``keep`` and ``cluster`` name additional key columns. With ``run``, requests that differ only in
    that column are pivoted into one row, which ``run_pivot.split_runs`` splits again.
    """

    def __init__(
        self,
        frame: Frame,
        instrument: Instruments | None,
        column_names: Mapping[str, Any],
        by: ColumnNames | None = None,
        *,
        keep: ColumnNames | None = None,
        cluster: str | None = None,
        run: str | None = None,
    ) -> None:
        instruments = None if instrument is None else validate_instruments(instrument)
        source = create_source(frame, "results", [*CONSTRAINTS, *column_names.values()])
        self.original_source = source
        """The frame with all its columns."""

        key_names = {"by": by, "keep": keep, "cluster": cluster, "run": run}
        columns = resolve_result_columns(source, column_names, key_names)
        by_columns = resolve_group_columns(source, by)
        keep_columns = resolve_columns(source, keep, "keep", GROUP, "keep")
        columns |= by_columns | keep_columns
        if cluster is not None:
            columns["cluster"] = source.resolve_column(cluster, "cluster", CLUSTER)
        if run is not None:
            columns["run"] = source.resolve_column(run, "run", LABEL)
        self.columns = columns
        self.by_aliases = list(by_columns)
        self.keep_aliases = list(keep_columns)
        self.cluster_aliases = [] if cluster is None else ["cluster"]
        self.item_key_aliases = [*self.by_aliases, "item"]

        source = materialize_if_local(source, columns.values())
        source.required_columns = columns
        self.source = source
        self.library = source.library
        key_columns = _select_distinct_key_columns(columns, instruments)
        self._get_distinct_keys = collect_distinct_keys(source, key_columns)
        item_label_keys = drop_null_keys(self._get_distinct_keys("labels"))
        run_keys = [] if run is None else drop_null_keys(self._get_distinct_keys("run"))
        validation_plan = QueryPlan(columns, null_hint=_NULL_KEY_HINT)
        if not all(key.size for key in (*item_label_keys, *run_keys)):
            # The frame is empty or has null keys. A validating scan raises the specific error.
            execute_plan(source, validation_plan)

        self.codebook = Codebook(source, columns, instruments, item_label_keys)
        self._validate_label_sets(validation_plan, key_columns)
        label_count = self.codebook.max_label_count
        self._probability_name = (columns.get("prob") or columns["prob_renorm"]).name
        self.tolerance = ThresholdTolerance.from_precision(
            source.is_low_precision_float(self._probability_name), label_count
        )
        self.winner_projections: list[Projection] = [
            project_max_weight,
            partial(project_winner, tie_rtol=self.tolerance.tie_rtol),
        ]
        """The projections of ``max_weight`` and of ``winner``, the code of its label."""
        self.run_pivot: RunPivot | None = None
        if run_keys:
            distinct_runs = AggregateTable.from_keys(run=run_keys[0])
            self.run_pivot = RunPivot(source, distinct_runs, label_count)

    def _validate_label_sets(self, plan: QueryPlan, key_names: Collection[str]) -> None:
        validate_unfiltered_labels(self.source, plan, self.codebook.labels_by_item)
        # Two disjoint sets of several labels have at least four.
        if "run_labels" in key_names and self.codebook.max_label_count >= 4:
            keys = drop_null_keys(self._get_distinct_keys("run_labels"))
            labels_by_run = group_labels(*map(to_python_values, keys))
            hint = "Give the labels the same names in all runs."
            validate_shared_labels(self.source, self.columns["label"], labels_by_run, "runs", hint)

    @cached_property
    def token_lookup(self) -> LookupJoin | None:
        """The join that adds ``token_matches_label``, or None without a ``top1_token`` column.

        Its last key contains the distinct tokens.
        """
        if "top1_token" not in self.columns:
            return None
        return self.codebook.build_lookup_join(
            "top1_token",
            drop_null_keys(self._get_distinct_keys("tokens")),
            "token_matches_label",
            LabelEncoder.is_label_token,
        )

    def compute_aggregates(
        self,
        *group_bys: GroupBy,
        item_constants: ItemConstants | None = None,
        token_lookup: LookupJoin | None = None,
        lookups: Sequence[LookupJoin] = (),
        projections: Sequence[Projection] = (),
    ) -> list[AggregateTable]:
        """Validate the requests and compute one table per group-by, in a single scan.

        In each table, ``n`` is the number of requests.

        Parameters
        ----------
        item_constants
            Item constants, which the projections and aggregations can read.
        token_lookup
            A join on ``top1_token``, applied before the pre-aggregation. Without it, that column
            is not read.
        lookups, projections
            The joins and the projections to apply to the pre-aggregated requests.
        """
        scalars, item_columns = _split_item_constants(item_constants or {})
        if item_columns:
            lookups = [*lookups, LookupJoin(["item"], [self.codebook.items], item_columns)]
        columns = dict(self.columns)
        if token_lookup is None:
            columns.pop("top1_token", None)
        bound_group_bys = [
            group_by._replace(aggregations=_bind_scalars(group_by.aggregations, scalars))
            for group_by in group_bys
        ]
        plan = QueryPlan(
            columns,
            bound_group_bys,
            pre_aggregation=self._build_pre_aggregation(token_lookup),
            lookups=lookups,
            projections=[
                partial(project_label_weights, label_count=self.codebook.max_label_count),
                project_total_weight,
                *(_bind_scalars(projection, scalars) for projection in projections),
            ],
            row_constraints=self._build_row_constraints(),
            null_hint=_NULL_KEY_HINT,
        )
        if self.run_pivot is not None:
            plan = self.run_pivot.pivot_plan(plan)
        return execute_plan(self.source, plan)

    def get_document_aliases(self) -> list[str]:
        """Return the keys that identify a document, followed by those that it determines."""
        return [*self.by_aliases, "id", *self.keep_aliases, *self.cluster_aliases]

    def get_request_aliases(self) -> list[str]:
        """Return the keys that identify a request, ordered so that a document is contiguous."""
        return [*self.get_document_aliases(), "item"]

    def validate_one_value_per_document(self, requests: AggregateTable) -> None:
        """Raise if a document has several values in a ``keep`` or ``cluster`` column.

        ``requests`` must be sorted by the keys of ``get_document_aliases``.
        """
        document_aliases = [*self.by_aliases, "id"]
        for alias in (*self.keep_aliases, *self.cluster_aliases):
            document_offsets = requests.get_group_offsets(*document_aliases)
            value_offsets = requests.get_group_offsets(*document_aliases, alias)
            document_aliases.append(alias)
            if len(value_offsets) > len(document_offsets):
                conflicting_rows = np.setdiff1d(value_offsets, document_offsets, assume_unique=True)
                ids = requests.take(conflicting_rows).get_key_examples("id")
                name = self.columns[alias].name
                parameter = "keep" if alias in self.keep_aliases else "cluster"
                message = (
                    f"Column {name!r} in `{parameter}` must have one value per document, but has "
                    f"several for {format_values(ids)}. If it identifies runs, pass it in by= "
                    "instead."
                )
                raise self.source.build_error(message, "one_value_per_document", name, ids)

    def _build_pre_aggregation(self, token_lookup: LookupJoin | None) -> PreAggregation:
        lookups = [self.codebook.label_lookup]
        if "error" in self.columns:
            (errors,) = drop_null_keys(self._get_distinct_keys("error"))
            has_error = np.array([*map(_is_error, errors.to_list()), False], float)
            lookups.append(LookupJoin(["error"], [errors], {"has_error": has_error}))
        if token_lookup is not None:
            lookups.append(token_lookup)
        return PreAggregation(
            # The document-level keys come first, because their composite key is fast to encode.
            ["id", *self.keep_aliases, *self.cluster_aliases, *self.item_key_aliases],
            partial(aggregate_label_rows, label_count=self.codebook.max_label_count),
            lookups,
        )

    def _build_row_constraints(self) -> list[RowConstraint]:
        constraints = build_request_constraints(
            is_renormalized="prob_renorm" in self.columns,
            has_status_column="error" in self.columns or "call_ok" in self.columns,
            tolerance=self.tolerance.computed_rtol,
        )
        row_constraints = []
        for constraint in constraints:
            is_about_labels = constraint.check == "unique_call"
            name = self.columns["label"].name if is_about_labels else self._probability_name
            # A plan is sent to Dask's workers, so its functions must not reference the frame.
            build_error = partial(_build_constraint_error, constraint, name, self.library)
            row_constraints.append(
                RowConstraint(constraint.is_violated, ["id", "item"], build_error)
            )
        return row_constraints


def _select_distinct_key_columns(
    columns: Mapping[str, ColumnSpec], instruments: Instruments | None
) -> dict[str, list[ColumnSpec]]:
    """Select the column combinations whose distinct values are needed to build a plan."""
    key_columns = {"labels": [columns["item"], columns["label"]]}
    for alias in ("error", "run"):
        if alias in columns:
            key_columns[alias] = [columns[alias]]
    if "run" in columns and instruments is None:
        key_columns["run_labels"] = [columns["run"], columns["label"]]
    if "top1_token" in columns:
        item_columns = [columns["item"]] if isinstance(instruments, dict) else []
        key_columns["tokens"] = [*item_columns, columns["top1_token"]]
    return key_columns


def _split_item_constants(
    item_constants: ItemConstants,
) -> tuple[dict[ColumnAlias, float], dict[ColumnAlias, Array]]:
    """Split ``item_constants`` into scalars and the columns of a lookup join on the item.

    A value that is equal for all items becomes a scalar, which needs no join.
    """
    scalars = {}
    item_columns = {}
    for alias, values in item_constants.items():
        if len(set(values)) == 1:
            scalars[alias] = values[0]
        else:
            item_columns[alias] = np.append(values, 0.0)
    return scalars, item_columns


def _bind_scalars(
    function: Callable[[ColumnMapping], T], scalars: Mapping[ColumnAlias, Any]
) -> Callable[[ColumnMapping], T]:
    """Wrap ``function`` so that it can read ``scalars`` like columns of the request."""
    return lambda request: function({**request, **scalars})


def _build_constraint_error(
    constraint: RequestConstraint,
    column_name: Hashable,
    library: Library,
    violation_count: int,
    example_keys: list[Any],
) -> ContractError:
    examples = sorted(example_keys)
    return ContractError(
        f"In column {column_name!r} of the results frame, requests must not "
        f"{constraint.violation}; got {format_count(violation_count, 'request')} with (id, item): "
        f"{format_values(examples)}. {constraint.hint}",
        FailureCases(constraint.check, column_name, examples, None, library),
    )


def _is_error(value: object) -> bool:
    """Return whether a non-null value of the ``error`` column indicates a failed request."""
    if isinstance(value, str):
        return value.strip(WHITESPACE) != "NA"
    return bool(value)
