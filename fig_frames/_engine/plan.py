"""Query plans: the columns to read, the expressions to compute per row, and the group-bys."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from fig_frames._columnar.key_column import KeyColumn
from fig_frames._contracts.constraints import ColumnMasks, ColumnSpec
from fig_frames._contracts.exceptions import ContractError
from fig_frames._utils.typing import Array, ColumnExpression

ColumnAlias: TypeAlias = Any
"""A string, or a tuple such as ``("bce", 0)`` for one of several models, labels or runs."""
ColumnMapping: TypeAlias = Mapping[ColumnAlias, ColumnExpression]
"""Numeric columns by alias. It has no key columns: a ``LookupJoin`` maps keys to numbers."""
Projection: TypeAlias = Callable[[ColumnMapping], ColumnMapping]
"""Computes additional columns, which later projections and the aggregations can use."""
RowPredicate: TypeAlias = Callable[[ColumnMapping], ColumnExpression]
"""Computes a boolean mask of the rows."""
AggregateFunction: TypeAlias = Literal["sum", "count", "min", "max"]


class Aggregation(NamedTuple):
    """A per-row expression, and the function that aggregates it within each group.

    ``value`` may contain nulls only for ``min`` and ``max``, which skip them.
    """

    function: AggregateFunction
    value: ColumnExpression
    pivot_index: ColumnExpression | None = None
    """If set, each group has ``pivot_size`` results, and each row contributes to this one."""
    pivot_size: int = 1

    def pivot(self, pivot_index: ColumnExpression, pivot_size: int) -> "Aggregation":
        """Return this aggregation with one result per index in ``range(pivot_size)``."""
        return Aggregation(self.function, self.value, pivot_index, pivot_size)

    def get_shape(self) -> tuple[int, ...]:
        """Return the shape of one group's result."""
        return () if self.pivot_index is None else (self.pivot_size,)


def aggregate_sum(value: ColumnExpression) -> Aggregation:
    return Aggregation("sum", value)


def aggregate_count(mask: ColumnExpression) -> Aggregation:
    """Count the rows in which ``mask`` is true."""
    return Aggregation("count", mask)


def aggregate_min(value: ColumnExpression) -> Aggregation:
    return Aggregation("min", value)


def aggregate_max(value: ColumnExpression) -> Aggregation:
    return Aggregation("max", value)


AggregationBuilder: TypeAlias = Callable[[ColumnMapping], Mapping[ColumnAlias, Aggregation]]


def build_no_aggregations(row: ColumnMapping) -> Mapping[ColumnAlias, Aggregation]:
    return {}


class BinKey(NamedTuple):
    """A group-by key in ``range(bin_count)``, computed from the numeric column ``alias``."""

    alias: str
    bin_count: int
    compute_bin_index: Callable[[ColumnExpression], ColumnExpression]
    """Its result is used only for values that satisfy the column's constraint."""
    null_bin_index: int = 0
    """The bin of a dropped row that is null in this column."""


class GroupBy(NamedTuple):
    """One aggregate table, with a row for each combination of ``keys`` that occurs."""

    keys: Sequence[str | BinKey]
    """A column with a numeric constraint is grouped by value, and aggregations cannot use it."""
    aggregations: AggregationBuilder = build_no_aggregations
    where: RowPredicate | None = None
    """If set, only the rows that satisfy it are aggregated."""

    def get_key_aliases(self) -> list[str]:
        """Return the aliases of the keys in the aggregate table."""
        return [key if isinstance(key, str) else "bin" for key in self.keys]


class LookupJoin(NamedTuple):
    """A small table whose columns are joined to the rows."""

    on: Sequence[str]
    keys: Sequence[KeyColumn]
    """The table's key column for each alias in ``on``. Their combinations are unique."""
    columns: Mapping[ColumnAlias, Array]
    """Each has shape ``(key_count + 1,)``. The last element is the default for unmatched rows."""
    role: str = "train"
    """The role of the frame that the keys came from, for error messages."""
    is_inner: bool = False
    """Whether unmatched rows are dropped, and counted in ``n_dropped``."""


class PreAggregation(NamedTuple):
    """A group-by that collapses the rows with equal ``keys`` before the rest of the plan applies.

    Each collapsed row has the row count ``n`` and each aggregation's result. A pivoted aggregation
    produces the columns ``(name, 0)``, ``(name, 1)`` and so on. The keys of the plan's lookup joins
    and group-bys must be a subset of ``keys``.
    """

    keys: Sequence[str]
    """The first key has the highest cardinality, and executors partition the rows by it."""
    aggregations: AggregationBuilder
    lookups: Sequence[LookupJoin] = ()
    """Joined before the rows are collapsed."""


class RowConstraint(NamedTuple):
    """A constraint that involves several columns."""

    is_violated: RowPredicate
    example_aliases: Sequence[str]
    build_error: Callable[[int, list[tuple[Any, ...]]], ContractError]
    """Takes the number of violating rows, and the ``example_aliases`` columns of a few of them."""


class QueryPlan(NamedTuple):
    """One scan of a frame.

    The scan validates ``columns``, applies ``pre_aggregation``, ``lookups`` and ``projections`` in
    that order, and then evaluates ``group_bys`` and ``row_constraints``.
    """

    columns: Mapping[str, ColumnSpec]
    """By alias. Each is validated by its constraint. Rows that are null in all are ignored."""
    group_bys: Sequence[GroupBy] = (GroupBy(()),)
    drop_missing: bool = False
    """Whether incomplete rows are dropped and counted in ``n_dropped``. Otherwise they raise."""
    pre_aggregation: PreAggregation | None = None
    lookups: Sequence[LookupJoin] = ()
    projections: Sequence[Projection] = ()
    row_constraints: Sequence[RowConstraint] = ()
    null_hint: str = ""
    """The hint of the error for incomplete rows. If empty, the source's hint is used."""
    validate_rows: bool = True
    """If false, no row raises, and the columns are ``null_<alias>`` and ``invalid_<alias>``."""

    def get_all_lookups(self) -> list[LookupJoin]:
        """Return the lookup joins of the pre-aggregation, followed by those of the plan."""
        if self.pre_aggregation is None:
            return list(self.lookups)
        return [*self.pre_aggregation.lookups, *self.lookups]

    def can_drop_rows(self) -> bool:
        return self.drop_missing or any(lookup.is_inner for lookup in self.lookups)


def flatten_column_masks(masks_by_alias: Mapping[str, ColumnMasks]) -> dict[str, Any]:
    """Return the columns of a plan with ``validate_rows=False``: two masks for each alias."""
    columns = {}
    for alias, masks in masks_by_alias.items():
        columns[f"null_{alias}"] = masks.null
        columns[f"invalid_{alias}"] = masks.invalid
    return columns


class RowSample(NamedTuple):
    """A few rows of a frame, for an error message."""

    rows: list[tuple[Any, ...]]
    labels: list[Any]
    """Their row indices or pandas index labels. Empty if the source has no row order."""


class InvalidRowsError(Exception):
    """An executor found invalid or incomplete rows, which ``row_diagnostics`` then identifies."""
