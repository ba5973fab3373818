"""Isotonic regression of binomial counts, in many groups at once."""

import numpy as np

from fig_frames._stats.sampling_units import Segments
from fig_frames._utils.typing import Array


def fit_isotonic_blocks(
    row_counts: Array, positive_counts: Array, groups: Segments
) -> tuple[Array, Array, Segments]:
    """Merge adjacent pools of rows until the proportions of positives increase in each group.

    The inputs have shape (n_pools,). Returns each merged block's row count and proportion, of
    shape (n_blocks,), and the groups as segments of the blocks.
    """
    from scipy.optimize import isotonic_regression

    # Each group is shifted above the previous one, so that a single fit serves all groups.
    shifts = groups.broadcast_values(2.0 * np.arange(len(groups.sizes)))
    fit = isotonic_regression(positive_counts / row_counts + shifts, weights=row_counts)
    block_offsets = fit.blocks[:-1]
    block_row_counts = np.add.reduceat(row_counts, block_offsets)
    proportions = np.add.reduceat(positive_counts, block_offsets) / block_row_counts
    block_groups = Segments(block_offsets.searchsorted(groups.offsets), len(block_offsets))
    return block_row_counts, proportions, block_groups
