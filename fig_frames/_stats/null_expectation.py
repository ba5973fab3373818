"""The expected value of a miscalibration measure, if the predictions are the true probabilities."""

import numpy as np

from fig_frames._stats.isotonic import fit_isotonic_blocks
from fig_frames._stats.ranking import GroupedSortOrder
from fig_frames._stats.sampling_units import Segments
from fig_frames._utils.typing import Array

# An isotonic fit of n rows has about n^(1/3) blocks. The number of pools grows at that rate, and
# the number of simulations falls at it.
_POOL_COUNT_FACTOR = 16
_SIMULATION_COUNT_FACTOR = 600
_MAX_SIMULATIONS = 200
_MIN_SIMULATIONS = 3
_MAX_STREAMS = 250
_MIN_PROBABILITY = 1e-15


def compute_expected_deviation(variance: Array) -> Array:
    """Estimate the mean absolute deviation of a sum of binary outcomes with this ``variance``.

    The normal approximation is too large if one outcome is rare. The limit is twice the variance.
    """
    return np.asarray(np.minimum(np.sqrt(2 / np.pi * variance), 2 * variance))


def simulate_recalibration_gain(predictions: Array, sort_order: GroupedSortOrder) -> Array:
    """Estimate the cross-entropy that isotonic regression removes from simulated outcomes.

    The outcomes are drawn from ``predictions``, of shape (n_rows,). The result has shape
    (n_groups,). Every group uses the same seed, so that its result does not depend on the others.
    More than ``_MAX_STREAMS`` groups are simulated in batches, which share their draws.
    """
    pool_offsets = _compute_pool_offsets(sort_order)
    pool_sizes = np.diff(pool_offsets, append=len(predictions))
    median_rows = sort_order.order.take(pool_offsets + pool_sizes // 2)
    probabilities = predictions.take(median_rows).clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
    group_bounds = np.append(sort_order.get_group_offsets(), len(predictions))
    first_pool_indices = pool_offsets.searchsorted(group_bounds)

    group_count = len(sort_order.group_sizes)
    batch_size = -(-group_count // _MAX_STREAMS)
    gains = []
    for start in range(0, group_count, batch_size):
        mean_size = sort_order.group_sizes[start : start + batch_size].mean()
        simulation_budget = min(_SIMULATION_COUNT_FACTOR / np.cbrt(mean_size), _MAX_SIMULATIONS)
        simulation_count = max(int(simulation_budget / batch_size), _MIN_SIMULATIONS)
        pool_bounds = first_pool_indices[start : start + batch_size + 1]
        pools = slice(pool_bounds[0], pool_bounds[-1])
        group_offsets = pool_bounds[:-1] - pool_bounds[0]
        rng = np.random.default_rng(start if batch_size > 1 else 0)
        gains.append(
            _simulate_batch(
                pool_sizes[pools], probabilities[pools], group_offsets, simulation_count, rng
            )
        )
    return np.concatenate(gains)


def _simulate_batch(
    pool_sizes: Array,
    probabilities: Array,
    group_offsets: Array,
    simulation_count: int,
    rng: "np.random.Generator",
) -> Array:
    """Return the mean gain of each group. Each simulation is fitted as a further group."""
    from scipy.special import xlogy

    simulation_offsets = np.arange(simulation_count)[:, None] * len(pool_sizes)
    positive_losses = np.tile(-np.log(probabilities), simulation_count)
    negative_losses = np.tile(-np.log1p(-probabilities), simulation_count)
    row_counts = np.tile(pool_sizes, simulation_count)
    groups = Segments((group_offsets + simulation_offsets).ravel(), len(row_counts))

    positive_counts = rng.binomial(row_counts, np.tile(probabilities, simulation_count))
    negative_counts = row_counts - positive_counts
    gains = groups.sum_values(positive_counts * positive_losses + negative_counts * negative_losses)
    block_sizes, proportions, blocks = fit_isotonic_blocks(row_counts, positive_counts, groups)
    negative_entropy = xlogy(proportions, proportions) + xlogy(1 - proportions, 1 - proportions)
    gains += blocks.sum_values(block_sizes * negative_entropy)
    return np.asarray(np.maximum(gains, 0).reshape(simulation_count, -1).mean(axis=0))


def _compute_pool_offsets(sort_order: GroupedSortOrder) -> Array:
    """Split the sorted rows into pools, each of which is simulated by one binomial draw.

    Pools are smaller at the ends of a group, as isotonic blocks are, and never split a tie.
    """
    group_sizes = sort_order.group_sizes
    pool_counts = np.minimum(np.ceil(_POOL_COUNT_FACTOR * np.cbrt(group_sizes)), 2 * group_sizes)
    pool_counts = pool_counts.astype(np.intp)
    group_indices = np.arange(len(pool_counts)).repeat(pool_counts)
    first_pool_indices = pool_counts.cumsum() - pool_counts
    indices_in_group = np.arange(len(group_indices)) - first_pool_indices[group_indices]
    fractions = indices_in_group / pool_counts[group_indices]
    offsets_in_group = group_sizes[group_indices] * (1 - np.cos(np.pi * fractions)) / 2
    offsets = sort_order.get_group_offsets()[group_indices] + offsets_in_group.astype(np.intp)
    run_offsets = np.flatnonzero(sort_order.is_run_start)
    return np.unique(run_offsets[run_offsets.searchsorted(offsets, "right") - 1])
