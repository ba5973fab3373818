"""The rows of an eager frame that violate a contract, and the requests that they belong to."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from fig_frames._contracts.constraints import ColumnMasks, ColumnSpec
from fig_frames._engine import (
    Aggregation,
    ColumnMapping,
    GroupBy,
    QueryPlan,
    RowConstraint,
    aggregate_count,
    evaluate_per_row,
)
from fig_frames._items.codebook import to_python_values
from fig_frames._items.request_query import RequestQuery
from fig_frames._labels.instrument import Instruments
from fig_frames._sources.dispatch import create_source
from fig_frames._utils.expressions import reduce_and, reduce_or
from fig_frames._utils.typing import Array


def filter_rows(frame: Any, mask: Array) -> Any:
    """Select the rows in ``mask``, of shape (n_rows,), regardless of index labels."""
    return frame.loc[mask] if isinstance(frame, pd.DataFrame) else frame.filter(pl.Series(mask))


def _aggregate_masks(row: ColumnMapping) -> dict[str, Aggregation]:
    return {name: aggregate_count(row[f"{name}_column"]) for name in ColumnMasks._fields}


def compute_masks(frame: Any, column: ColumnSpec) -> tuple[Array, Array]:
    """Return the masks of the null and the invalid values of ``column``, of shape (n_rows,)."""
    if not len(frame):
        return np.zeros(0, bool), np.zeros(0, bool)
    plan = QueryPlan({"column": column}, [GroupBy([], _aggregate_masks)], validate_rows=False)
    masks, _ = evaluate_per_row(create_source(frame, "checked"), plan)
    return masks["null"], masks["invalid"]


def compute_violation_masks(frame: Any, columns: Sequence[ColumnSpec]) -> dict[Hashable, Array]:
    """Return the mask of the rows that violate each column, by name, of shape (n_rows,).

    A null violates a non-nullable column, unless its row is null in all ``columns``.
    """
    if not columns:
        return {}
    masks = [compute_masks(frame, column) for column in columns]
    empty_mask = reduce_and([null_mask for null_mask, _ in masks])
    violation_masks: dict[Hashable, Array] = {}
    for column, (null_mask, invalid_mask) in zip(columns, masks, strict=True):
        mask = invalid_mask if column.nullable else invalid_mask | (null_mask & ~empty_mask)
        violation_masks[column.name] = mask | violation_masks.get(column.name, False)
    return violation_masks


def compute_group_indices(frame: Any, columns: Mapping[str, ColumnSpec]) -> Array:
    """Return the index of each row's combination of keys in ``columns``, of shape (n_rows,)."""
    plan = QueryPlan(columns, [GroupBy(list(columns))], validate_rows=False)
    _, group_indices = evaluate_per_row(create_source(frame, "checked"), plan)
    assert group_indices is not None
    return group_indices


class _ViolationQuery(RequestQuery):
    """Lists the requests that violate a constraint, for which ``RequestQuery`` would raise."""

    def _build_row_constraints(self) -> list[RowConstraint]:
        return []

    def find_violating_ids(self) -> list[Any]:
        constraints = super()._build_row_constraints()

        def count_violations(request: ColumnMapping) -> dict[str, Aggregation]:
            masks = [constraint.is_violated(request) for constraint in constraints]
            return {"violation_count": aggregate_count(reduce_or(masks))}

        (table,) = self.compute_aggregates(GroupBy(["id"], count_violations))
        return to_python_values(table.filter(table["violation_count"] > 0).keys["id"])


def find_invalid_requests(
    frame: Any,
    request_indices: Array,
    instrument: Instruments | None,
    column_names: Mapping[str, Any],
) -> list[int]:
    """Return the indices of the requests whose rows together violate a constraint.

    ``request_indices``, of shape (n_rows,), identifies the request of each row of ``frame``. Each
    row must be valid by itself.
    """
    # With one ID per request, the groups of `by` need no further key.
    id_name = "fig_frames_request_index"
    if isinstance(frame, pd.DataFrame):
        frame = frame.assign(**{id_name: request_indices})
    else:
        frame = frame.with_columns(pl.Series(id_name, request_indices))
    return _ViolationQuery(frame, instrument, {**column_names, "id": id_name}).find_violating_ids()
