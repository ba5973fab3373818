"""The cells of a declared design, whose statistics are averaged into the rows of a result."""

from collections.abc import Sequence

import numpy as np

from fig_frames._engine import AggregateTable
from fig_frames._fig.response_query import ResponseQuery
from fig_frames._stats.pooling import Pooling
from fig_frames._utils.typing import Array


def get_pooled_aliases(query: ResponseQuery) -> list[str]:
    """Return the aliases of the data set and replicate columns that are not in ``by``."""
    design_aliases = [*query.dataset_aliases, *query.replicate_aliases]
    return [alias for alias in design_aliases if alias not in query.by_aliases]


def build_pooling(
    query: ResponseQuery, cells: AggregateTable, group_aliases: Sequence[str]
) -> Pooling | None:
    """Build the pooling of the rows of ``cells``, or return None if each group is one cell."""
    pooled_aliases = get_pooled_aliases(query)
    if not pooled_aliases:
        return None
    dataset_aliases = [alias for alias in query.dataset_aliases if alias in pooled_aliases]
    replicate_aliases = [alias for alias in query.replicate_aliases if alias in pooled_aliases]
    return Pooling(
        cells.get_group_indices(*group_aliases),
        cells.get_group_indices(*dataset_aliases),
        cells.get_group_indices(*replicate_aliases) if replicate_aliases else None,
    )


def compute_cell_mean(pooling: Pooling | None, values: Array) -> float:
    """Return the statistic of an ungrouped frame from ``values``, which has one per cell."""
    return float((pooling.compute_mean(values) if pooling else values).item())


def count_design_levels(
    query: ResponseQuery, pooling: Pooling | None, group_count: int
) -> dict[str, Array]:
    """Return the columns ``n_replicates`` and ``n_datasets``, where they apply."""
    columns = {}
    if query.replicate_aliases:
        columns["n_replicates"] = (
            pooling.replicate_counts if pooling else np.ones(group_count, np.int64)
        )
    if pooling and set(query.dataset_aliases) - set(query.by_aliases):
        columns["n_datasets"] = pooling.dataset_counts
    return columns
