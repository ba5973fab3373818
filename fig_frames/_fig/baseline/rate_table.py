"""The table of base rates that a query joins onto the eval rows."""

from collections.abc import Collection
from typing import Any, NamedTuple

from fig_frames._engine import AggregateTable, ColumnMapping, LookupJoin, Projection
from fig_frames._fig.design.runs import select_key_aliases
from fig_frames._fig.formulas import compute_item_columns, is_degenerate_rate
from fig_frames._utils.typing import Array, ColumnExpression

_MAX_CELLS_FOR_WIDE_LOOKUP = 250_000


def _compute_derived_columns(
    p_base: ColumnExpression, eps: float, item_columns: Collection[str]
) -> dict[str, Any]:
    """Compute the item columns that depend on ``p_base``: ``degenerate`` only if requested."""
    columns = compute_item_columns(p_base, eps)
    if "degenerate" in item_columns:
        columns["degenerate"] = is_degenerate_rate(p_base)
    return columns


class BaseRateTable(NamedTuple):
    """The base rate of each cell: a combination of item, ``within`` group, and fold or time."""

    cells: AggregateTable
    """One row per cell. Its keys have the aliases of the eval columns.

    With ``within`` groups, ``n`` counts the eval rows.
    """
    p_base: Array
    """Shape (n_cells + 1,). The last element is for the eval rows that match no cell."""
    unseen_mask: Array
    """Whether the item has no eligible train row. It has the shape of ``p_base``."""
    has_degenerate_rates: bool
    """Whether any base rate is 0 or 1."""
    train_counts: AggregateTable
    """``n`` and ``n_correct`` of all train rows, by ``within`` group and item."""
    global_mean: float
    """The proportion correct of all train rows."""
    drops_unmatched_rows: bool = False
    """Whether the eval rows that match no cell are dropped."""

    def compute_train_totals(self, runs: AggregateTable) -> tuple[Array | int, Array | float]:
        """Return the row count and the proportion correct of each run's train rows.

        Both have shape (n_runs,), or are scalars if all runs have the same train rows.
        """
        aliases = select_key_aliases(self.train_counts, list(runs.keys))
        if not aliases:
            return self.train_counts.sum_column("n"), self.global_mean
        totals = runs.select().join(self.train_counts.aggregate_by(*aliases))
        return totals["n"], totals["n_correct"] / totals["n"]

    def build_lookup_join(self, eps: float, item_columns: Collection[str]) -> LookupJoin:
        """Build a lookup join that has ``item_columns`` precomputed for each cell."""
        available_columns = {"p_base": self.p_base, "unseen": self.unseen_mask}
        if not available_columns.keys() >= set(item_columns):
            available_columns |= _compute_derived_columns(self.p_base, eps, item_columns)
        columns = {name: available_columns[name] for name in item_columns}
        return LookupJoin(
            list(self.cells.keys), self.cells.key_list, columns, is_inner=self.drops_unmatched_rows
        )

    def build_join_steps(
        self, eps: float, item_columns: Collection[str]
    ) -> tuple[list[LookupJoin], list[Projection]]:
        """Build the lookup joins and projections that add ``item_columns`` to each row.

        With many cells, computing the logarithms per row is faster than gathering several
        precomputed columns. The join then adds only ``p_base`` and ``unseen``.
        """
        if len(self.p_base) < _MAX_CELLS_FOR_WIDE_LOOKUP + len(self.train_counts):
            return [self.build_lookup_join(eps, item_columns)], []

        def project_derived_columns(row: ColumnMapping) -> ColumnMapping:
            columns = _compute_derived_columns(row["p_base"], eps, item_columns)
            return {name: columns[name] for name in item_columns if name in columns}

        return [self.build_lookup_join(eps, ["p_base", "unseen"])], [project_derived_columns]
