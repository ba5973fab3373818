"""Validation of standalone arrays, such as a batch's IDs or the elements of exploded sequences."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fig_frames._columnar.key_column import KeyColumn
from fig_frames._contracts.constraints import ID, ColumnSpec
from fig_frames._engine.execution import evaluate_per_row, execute_plan
from fig_frames._engine.plan import (
    Aggregation,
    ColumnMapping,
    GroupBy,
    LookupJoin,
    QueryPlan,
    aggregate_max,
)
from fig_frames._sources.arrays import ArraySource
from fig_frames._utils.typing import Array, Library

_INDEX_COLUMN = ColumnSpec("index in the array", ID)


def _aggregate_lookup_index(row: ColumnMapping) -> dict[str, Aggregation]:
    return {"lookup_index": aggregate_max(row["lookup_index"])}


class ArrayValidator(NamedTuple):
    """Validates a 1-D array against a ``ColumnSpec``. The fields configure its errors."""

    role: str
    null_hint: str
    library: Library = "polars"

    def _build_query(
        self, values: Any, column: ColumnSpec, group_by: GroupBy
    ) -> tuple[ArraySource, QueryPlan]:
        """Return a source and a plan in which ``values`` has the alias "column"."""
        # Rows that are null in every column are ignored. The index column makes a null raise.
        name = str(column.name)
        arrays = {name: values, str(_INDEX_COLUMN.name): np.arange(len(values))}
        columns = {"column": column._replace(name=name), "index": _INDEX_COLUMN}
        plan = QueryPlan(columns, [group_by], null_hint=self.null_hint)
        return ArraySource(arrays, self.role, self.library), plan

    def validate_numeric(self, values: Any, column: ColumnSpec) -> Array:
        """Return ``values`` as float64, with NaN for the nulls of a nullable column."""
        if not len(values):
            return np.zeros(0)
        source, plan = self._build_query(values, column, GroupBy([]))
        numbers = np.asarray(source.read_numeric(plan.columns["column"]), float)
        execute_plan(source, plan)
        return numbers

    def factorize_keys(self, values: Any, column: ColumnSpec) -> tuple[Array, KeyColumn]:
        """Return the code of each of ``values``, and the sorted unique values that codes index."""
        source, plan = self._build_query(values, column, GroupBy(["column"]))
        (table,) = execute_plan(source, plan)
        _, codes = evaluate_per_row(source, plan)
        assert codes is not None
        return codes, table.keys["column"]

    def get_indexer(
        self, values: Any, column: ColumnSpec, lookup_keys: Sequence[KeyColumn], role: str
    ) -> Array:
        """Return the index of each of ``values`` in ``lookup_keys``, from the frame ``role``.

        A value without a match gets the number of keys.
        """
        if not len(values):
            return np.zeros(0, np.intp)
        source, plan = self._build_query(values, column, GroupBy([], _aggregate_lookup_index))
        lookup_columns = {"lookup_index": np.arange(lookup_keys[0].size + 1.0)}
        plan = plan._replace(lookups=[LookupJoin(["column"], lookup_keys, lookup_columns, role)])
        execute_plan(source, plan._replace(group_bys=[GroupBy([])]))
        row_values, _ = evaluate_per_row(source, plan)
        return row_values["lookup_index"].astype(np.intp)
