"""Top-k selection per group, without a full sort."""

import numpy as np

from fig_frames._utils.typing import Array

_ROWS_PER_CHUNK_AND_GROUP = 200


def select_smallest_per_group(group_indices: Array, values: Array, k: int) -> Array:
    """Return the row indices of the ``k`` smallest values of each group.

    Both arrays have shape (rows,). The result is sorted by group and then by value, and ties keep
    their row order. A row whose value is NaN is never selected.
    """
    candidates = np.flatnonzero(values <= _compute_upper_bounds(group_indices, values, k))
    candidates = candidates[np.lexsort((values[candidates], group_indices[candidates]))]
    sorted_groups = group_indices[candidates]
    is_selected = np.arange(len(candidates)) - sorted_groups.searchsorted(sorted_groups) < k
    selected_rows: Array = candidates[is_selected]
    return selected_rows


def _compute_upper_bounds(group_indices: Array, values: Array, k: int) -> Array:
    """Compute an upper bound on the k-th smallest value of each row's group.

    The result broadcasts to shape (rows,). Rows above their bound do not need to be sorted.
    """
    row_count = len(group_indices)
    if not row_count:
        return values
    group_count = int(group_indices.max()) + 1
    if k * group_count > row_count:
        return np.array(np.inf)
    # A group's minima in k disjoint chunks are k distinct rows, so their maximum is an upper bound.
    # The chunks do not need to cover all rows.
    prefix_length = min(row_count, k * group_count * _ROWS_PER_CHUNK_AND_GROUP)
    chunk_minima = np.full(group_count * k, np.inf)
    np.fmin.at(
        chunk_minima,
        group_indices[:prefix_length] * k + np.arange(prefix_length) * k // prefix_length,
        values[:prefix_length],
    )
    return np.take(chunk_minima.reshape(-1, k).max(axis=1), group_indices)
