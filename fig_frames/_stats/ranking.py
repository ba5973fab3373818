"""Sorting of rows by prediction within groups, and the statistics that need that order."""

from typing import NamedTuple

import numpy as np

from fig_frames._stats.estimators import Estimate, estimate_with_jackknife
from fig_frames._stats.isotonic import fit_isotonic_blocks
from fig_frames._stats.sampling_units import RatioDenominator, SamplingUnits, Segments
from fig_frames._utils import parallel
from fig_frames._utils.arithmetic import divide_or_nan
from fig_frames._utils.typing import Array


class GroupedSortOrder(NamedTuple):
    """The order of rows by group, and then by prediction."""

    order: Array
    """Shape (n_rows,): the original index of each sorted row."""
    is_run_start: Array
    """Shape (n_rows,): whether a sorted row starts a run of equal predictions in its group."""
    group_sizes: Array
    """Shape (n_groups,)."""

    def get_group_offsets(self) -> Array:
        return np.asarray(self.group_sizes.cumsum() - self.group_sizes)


def sort_within_groups(predictions: Array, group_indices: Array | None) -> GroupedSortOrder:
    """Sort rows by group and by prediction, which is in [0, 1]. None means a single group."""
    row_count = len(predictions)
    group_sizes = np.array([row_count]) if group_indices is None else np.bincount(group_indices)
    # `sort` is several times as fast as `argsort`, so each row is packed into one integer: its
    # group, as many leading bits of its prediction as fit, and its index.
    index_bits = row_count.bit_length()
    prediction_bits = 63 - index_bits - (len(group_sizes) - 1).bit_length()
    packed = np.empty(row_count, np.int64)
    np.multiply(predictions, 2.0 ** (prediction_bits - 1), out=packed, casting="unsafe")
    if group_indices is not None:
        packed |= group_indices << prediction_bits
    packed <<= index_bits
    order = np.arange(row_count)
    packed |= order
    parallel.sort_in_place(packed)

    np.bitwise_and(packed, (1 << index_bits) - 1, out=order)
    packed >>= index_bits
    is_run_start = np.ones(row_count, bool)
    np.not_equal(packed[1:], packed[:-1], out=is_run_start[1:])
    if not is_run_start.all():
        _resolve_truncated_ties(predictions, order, is_run_start)
    return GroupedSortOrder(order, is_run_start, group_sizes)


def _resolve_truncated_ties(predictions: Array, order: Array, is_run_start: Array) -> None:
    """Sort and split, in place, the runs whose predictions agree only in their leading bits."""
    is_singleton = is_run_start.copy()
    is_singleton[:-1] &= is_run_start[1:]
    tied_rows = np.flatnonzero(~is_singleton)
    values = predictions.take(order.take(tied_rows))
    starts_run = is_run_start.take(tied_rows)
    differs_within_run = (values[1:] != values[:-1]) & ~starts_run[1:]
    if not differs_within_run.any():
        return

    run_indices = starts_run.cumsum()
    is_mixed_run = np.zeros(run_indices[-1] + 1, bool)
    is_mixed_run[run_indices[1:][differs_within_run]] = True
    mixed_indices = np.flatnonzero(is_mixed_run.take(run_indices))
    mixed_rows = tied_rows.take(mixed_indices)
    values = values.take(mixed_indices)
    exact_order = np.lexsort((values, run_indices.take(mixed_indices)))
    order[mixed_rows] = order.take(mixed_rows.take(exact_order))
    values = values.take(exact_order)
    is_run_start[mixed_rows[1:]] |= values[1:] != values[:-1]


class UnitOutcomes:
    """Each row's outcome and sampling unit, as the code ``2 * unit_index + outcome``.

    ``y`` and ``unit_indices`` have shape (n_rows,). ``groups`` has one segment of units per group.
    """

    def __init__(self, y: Array, unit_indices: Array, groups: Segments) -> None:
        self._groups = groups
        self._code_count = 2 * int(groups.sizes.sum())
        # Narrow integers are faster to gather in sorted order.
        self._codes = unit_indices.astype(np.min_scalar_type(self._code_count))
        self._codes <<= 1
        self._codes |= y == 1
        counts = self._sum_by_code(self._codes, np.broadcast_to(1, len(y)))
        self._unit_negatives = counts[::2]
        self._unit_positives = counts[1::2]
        self._group_negatives = groups.sum_values(self._unit_negatives)
        self._group_positives = groups.sum_values(self._unit_positives)

        self.pair_counts = self._unit_positives * groups.broadcast_values(self._group_negatives)
        """Shape (n_units,): the (positive, negative) pairs of rows that a unit's rows are in."""
        self.pair_counts += self._unit_negatives * groups.broadcast_values(self._group_positives)
        units_with_negatives = groups.sum_values(np.sign(self._unit_negatives))
        units_with_positives = groups.sum_values(np.sign(self._unit_positives))
        self.has_bounds = np.minimum(units_with_negatives, units_with_positives) > 1
        """Shape (n_groups,). If one unit has a whole class, its variance cannot be estimated."""

    def _sum_by_code(self, codes: Array, values: Array) -> Array:
        # `add.at` needs wider types. A converted block stays in the cache, unlike a whole column.
        totals = np.zeros(self._code_count, np.int64)
        for rows in parallel.split_into_blocks(slice(0, len(codes))):
            np.add.at(totals, codes[rows].astype(np.intp), values[rows].astype(np.int64))
        return totals

    def sort_codes(self, sort_order: GroupedSortOrder) -> Array:
        """Return the codes in sorted order. The gather is slow, so two methods share its result."""
        return self._codes.take(sort_order.order)

    def compute_placements(self, sort_order: GroupedSortOrder, sorted_codes: Array) -> Array:
        """Count each unit's concordant pairs, as shape (n_units,). A tie counts as a half."""
        y = (sorted_codes & 1).astype(np.int8)
        doubled_counts = _count_other_class_below(y, sort_order.is_run_start)
        counts_below = self._sum_by_code(sorted_codes, doubled_counts) / 2
        # Those running counts continue across groups, so subtract the rows of the earlier groups.
        earlier_negatives = self._group_negatives.cumsum() - self._group_negatives
        earlier_negatives = self._groups.broadcast_values(earlier_negatives)
        cumulative_positives = self._groups.broadcast_values(self._group_positives.cumsum())
        placements = counts_below[1::2] - self._unit_positives * earlier_negatives
        placements += self._unit_negatives * cumulative_positives - counts_below[::2]
        return np.asarray(placements)

    def fit_isotonic(
        self, sort_order: GroupedSortOrder, sorted_codes: Array
    ) -> tuple[Array, Array, Segments]:
        """Fit each group's isotonic regression. The result is that of ``fit_isotonic_blocks``."""
        y = (sorted_codes & 1).astype(bool)
        is_run_start = sort_order.is_run_start
        group_offsets = sort_order.get_group_offsets()
        # A block can start only where the outcome increases, or next to a tie. Pool the other rows.
        may_start_block = np.append(True, (y[1:] > y[:-1]) | ~is_run_start[:-1])
        may_start_block[:-1] |= ~is_run_start[1:]
        may_start_block[group_offsets] = True
        pool_offsets = np.flatnonzero(may_start_block & is_run_start)
        row_counts = np.diff(pool_offsets, append=len(y))
        positive_counts = np.add.reduceat(y, pool_offsets, dtype=np.int64)
        groups = Segments(pool_offsets.searchsorted(group_offsets), len(pool_offsets))
        return fit_isotonic_blocks(row_counts, positive_counts, groups)


def estimate_auc(placements: Array, outcomes: UnitOutcomes, units: SamplingUnits) -> Estimate:
    """Estimate the proportion of concordant pairs (DeLong; Obuchowski). One class gives NaN."""
    denominator = RatioDenominator(units, outcomes.pair_counts, outcomes.has_bounds)
    value = divide_or_nan(units.sum_values(placements), denominator.total)
    # Each pair is in two placements, so omitting a unit changes the ratio twice as much.
    residuals = 2 * (placements - units.broadcast_values(value) * denominator.values)
    return estimate_with_jackknife(value, residuals, denominator)._replace(limits=(0, 1))


def compute_weighted_auc(
    predictions: Array, is_positive: Array, weights: Array, groups: Array, group_count: int
) -> Array:
    """Compute the AUC of each group, where a pair of rows has the product of their weights.

    The arrays have shape (n_rows,), and ``groups`` is in ``range(group_count)``. The result has
    shape (group_count,), and is NaN for a group that does not have both classes.
    """
    sort_order = sort_within_groups(predictions, groups)
    is_positive = is_positive.take(sort_order.order)
    weights = weights.take(sort_order.order)
    groups = groups.take(sort_order.order)
    positive_weights = weights * is_positive
    positive_totals = np.bincount(groups, positive_weights, group_count)
    negative_totals = np.bincount(groups, weights * ~is_positive, group_count)
    y = is_positive.view(np.int8)
    weights_below = _count_other_class_below(y, sort_order.is_run_start, weights) / 2
    # The running sum continues across groups, so subtract the negatives of the earlier groups.
    weights_below -= (negative_totals.cumsum() - negative_totals).take(groups)
    concordant_totals = np.bincount(groups, positive_weights * weights_below, group_count)
    return divide_or_nan(concordant_totals, positive_totals * negative_totals)


def _count_other_class_below(y: Array, is_run_start: Array, weights: Array | None = None) -> Array:
    """Return twice the number of earlier rows of the other class, for each sorted row.

    A tied row counts as a half, and with ``weights`` each row counts with its weight. The counts
    are doubled so that they are integers, which are faster.
    """
    positive_cumsum: Array
    row_cumsum: Array
    if weights is None:
        dtype = np.int32 if len(y) < 1 << 29 else np.int64
        positive_cumsum = (y << 1).cumsum(dtype=dtype)
        row_cumsum = np.arange(2, 2 * len(y) + 2, 2, dtype=dtype)
    else:
        positive_cumsum = (2 * weights * y).cumsum()
        row_cumsum = (2 * weights).cumsum()

    if not is_run_start.all():
        is_run_end = np.append(is_run_start[1:], True)
        is_tied = ~(is_run_start & is_run_end)
        first_rows = np.flatnonzero(is_run_start > is_run_end)
        last_rows = np.flatnonzero(is_run_end > is_run_start)
        for cumsum in (positive_cumsum, row_cumsum):
            before_run = np.where(first_rows > 0, cumsum.take(first_rows - 1), 0)
            midpoints = (before_run + cumsum.take(last_rows)) / 2
            cumsum[is_tied] = midpoints.astype(cumsum.dtype).repeat(last_rows - first_rows + 1)

    # This is `where(y, negatives, positives)` in place, which is faster on random outcomes.
    counts = row_cumsum
    counts -= positive_cumsum
    counts -= positive_cumsum
    counts *= y
    counts += positive_cumsum
    return counts


def compute_quantile_bins(
    predictions: Array, sort_order: GroupedSortOrder, bin_count: int
) -> tuple[Array, Array]:
    """Split each group into bins with equal row counts, as far as ties allow.

    Returns the edges, of shape (n_groups, bin_count + 1), and the sorted row at which each bin
    starts, of shape (n_groups, bin_count). Without ties, the edges equal ``numpy.quantile``'s. A
    boundary inside a run of ties moves to the nearer end of the run. If there are enough bins,
    each distinct value has its own.
    """
    group_offsets = sort_order.get_group_offsets()[:, None]
    group_sizes = sort_order.group_sizes[:, None]
    edge_indices = np.arange(bin_count + 1)

    def get_sorted_predictions(sorted_rows: Array) -> Array:
        return predictions.take(sort_order.order.take(sorted_rows))

    # Interpolate between the two rows around each quantile.
    quotients, remainders = np.divmod((group_sizes - 1) * edge_indices, bin_count)
    boundaries = group_offsets + quotients + (remainders > 0)
    lower_values = get_sorted_predictions(group_offsets + quotients)
    upper_values = get_sorted_predictions(boundaries)
    edges = lower_values + (upper_values - lower_values) * (remainders / bin_count)

    # Move each boundary to the start of a run.
    run_offsets = np.append(np.flatnonzero(sort_order.is_run_start), len(predictions))
    first_runs = run_offsets.searchsorted(group_offsets)
    last_runs = run_offsets.searchsorted(group_offsets + group_sizes) - 1
    runs = run_offsets.searchsorted(boundaries, "right") - 1
    runs += run_offsets[runs + 1] - boundaries < boundaries - run_offsets[runs]
    run_counts = last_runs - first_runs + 1
    has_bin_per_run = (run_counts <= bin_count) & (run_counts < group_sizes)
    runs = np.where(has_bin_per_run, first_runs + edge_indices, runs)
    boundaries = run_offsets[np.minimum(np.maximum(runs, first_runs + 1), last_runs)]
    boundaries[:, :1] = group_offsets

    # An edge must be above the rows before its boundary, and not above the row at it.
    bin_minimums = get_sorted_predictions(boundaries)
    is_valid_edge = (get_sorted_predictions(boundaries - 1) < edges) & (edges < bin_minimums)
    edges = np.where(is_valid_edge, edges, bin_minimums)
    monotonic_edges = np.minimum.accumulate(edges[:, ::-1], axis=1)[:, ::-1]
    return monotonic_edges, boundaries[:, :-1]
