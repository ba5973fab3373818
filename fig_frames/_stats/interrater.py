"""Inter-rater agreement, from confusion tables.

A table has shape (..., n_labels, n_labels), with one of the last two axes for each rater. ``ranks``
has shape (n_labels,) for ordinal labels, and is None for nominal ones. The last rank may be NaN,
for an answer outside the scale.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fig_frames._stats.inference import IntervalOptions
from fig_frames._stats.quantiles import compute_t_critical_value, compute_z_critical_value
from fig_frames._utils.arithmetic import divide_or_nan
from fig_frames._utils.typing import Array

_MAX_CELLS_PER_BATCH = 1 << 21


def _compute_ordinal_distances(positions: Array) -> Array:
    """Compute squared differences, from shape (..., n_labels) to (..., n_labels, n_labels).

    A position of NaN is as far from each other label as the extreme labels are from each other.
    """
    distances = (positions[..., :, None] - positions[..., None, :]) ** 2.0
    if not np.isnan(positions).any():
        return np.asarray(distances)
    max_distances = np.maximum(np.nanmax(distances, axis=(-2, -1), keepdims=True), 1)
    is_off_diagonal = 1 - np.eye(positions.shape[-1])
    return np.asarray(np.where(np.isnan(distances), max_distances, distances) * is_off_diagonal)


def compute_kappa(table: Array, ranks: Array | None) -> Array:
    """Compute Cohen's kappa, with quadratic weights for ordinal labels."""
    distances = (
        1.0 - np.eye(table.shape[-1]) if ranks is None else _compute_ordinal_distances(ranks)
    )
    row_totals = table.sum(axis=-1)
    column_totals = table.sum(axis=-2)
    observed = np.einsum("...ij,ij->...", table, distances) * row_totals.sum(axis=-1)
    expected = np.asarray(np.einsum("...i,ij,...j->...", row_totals, distances, column_totals))
    return 1 - divide_or_nan(observed, expected)


def compute_nominal_alpha(agreement_counts: Array, label_counts: Array) -> Array:
    """Compute Krippendorff's alpha. ``label_counts`` sums both raters: shape (..., n_labels)."""
    total = label_counts.sum(axis=-1).astype(float)
    expected = (label_counts * (total[..., None] - label_counts)).sum(axis=-1)
    return 1 - divide_or_nan((total - 1) * (total - 2 * agreement_counts), expected)


def compute_alpha(table: Array, ranks: Array | None) -> Array:
    """Compute Krippendorff's alpha. Ordinal labels must be in their order on both axes."""
    label_counts = np.einsum("...ij->...i", table) + np.einsum("...ij->...j", table)
    if ranks is None:
        return compute_nominal_alpha(np.einsum("...ii->...", table), label_counts)
    # The ordinal distance of two labels is the squared difference of their midranks in the data.
    midranks = label_counts.cumsum(axis=-1) - label_counts / 2
    distances = _compute_ordinal_distances(np.where(np.isnan(ranks), np.nan, midranks))
    observed = 2 * np.einsum("...ij,...ij->...", table, distances)
    expected = np.einsum("...i,...ij,...j->...", label_counts, distances, label_counts)
    return 1 - divide_or_nan((label_counts.sum(axis=-1) - 1) * observed, expected)


class ClusteredCells(NamedTuple):
    """The cell, the cluster and the weight of each document, with shape (n_documents,)."""

    cells: Array
    cluster_indices: Array
    weights: Array


class AgreementBootstrap:
    """The Bayesian bootstrap, which gives each document a random weight and so resamples counts.

    A standard bootstrap never draws a cell that the sample lacks, so perfect agreement would have
    an interval of zero width. Here, a prior adds two documents to every table: one agreement and
    one disagreement, distributed over the cells. For ordinal labels, most of the disagreement is
    between adjacent labels.
    """

    def __init__(self, options: IntervalOptions) -> None:
        assert options.n_boot is not None
        self._resample_count = options.n_boot
        self._seed = options.seed
        self._level = options.level
        self._cache: dict[tuple[bytes, ...], Array] = {}

    def estimate_agreement(
        self, table: Array, squared_table: Array, is_ordinal: bool, clusters: ClusteredCells | None
    ) -> Array:
        """Estimate kappa and alpha, as shape (2, 3): the value and the two bounds of each.

        ``table`` sums the documents' weights, and ``squared_table`` their squares. Their last label
        is for answers outside the labels. The cells of ``clusters`` index the flattened ``table``.
        """
        used_codes = np.flatnonzero(table.any(axis=0) | table.any(axis=1))
        if len(used_codes) < 2:
            return np.full((2, 3), np.nan)
        used_cells = used_codes[:, None] * len(table) + used_codes
        ranks = _get_ranks(used_codes, len(table)) if is_ordinal else None
        table = table.take(used_cells)
        squared_table = squared_table.take(used_cells)
        # With many coders, the same small table occurs many times.
        cache_key = (
            table.tobytes(),
            squared_table.tobytes(),
            b"" if ranks is None else ranks.tobytes(),
        )
        prior = _build_prior_table(len(table), ranks)
        prior_weight = squared_table.sum() / table.sum()
        if cache_key not in self._cache:
            batches = self._draw_totals(
                table + prior_weight * prior, squared_table + prior_weight**2 * prior, table.size
            )
            self._cache[cache_key] = self._summarize_agreement(table, ranks, batches)
        if clusters is None:
            return self._cache[cache_key]

        clusters = clusters._replace(cells=used_cells.ravel().searchsorted(clusters.cells))
        prior_rng = np.random.default_rng(self._seed).spawn(1)[0]
        batches = (
            totals.reshape(-1, *table.shape)
            + prior_weight * prior_rng.standard_gamma(prior, (len(totals), *table.shape))
            for totals in self._draw_cluster_totals(clusters, table.size, table.size)
        )
        clustered = self._summarize_agreement(table, ranks, batches)
        return self._combine_intervals(self._cache[cache_key], clustered, clusters, 1)

    def _summarize_agreement(
        self, table: Array, ranks: Array | None, batches: Iterator[Array]
    ) -> Array:
        kappa_draws, alpha_draws = np.hstack(
            [[compute_kappa(tables, ranks), compute_alpha(tables, ranks)] for tables in batches]
        )
        kappa = self._compute_interval(float(compute_kappa(table, ranks)), kappa_draws)
        alpha = self._compute_interval(float(compute_alpha(table, ranks)), alpha_draws)
        return np.array([kappa, alpha])

    def estimate_coder_gap(
        self,
        votes: Array,
        winners: Array,
        weights: Array,
        is_ordinal: bool,
        cluster_indices: Array | None,
    ) -> Array:
        """Return the model's alpha with the coders, the coders' own, and the gap with its bounds.

        ``votes`` has shape (n_documents, n_labels), and counts the coders who gave each label. Its
        last label is for answers outside the labels. The other arrays have shape (n_documents,),
        and a failed request has the winner -1. Both alphas pool their pairs over the documents, so
        they do not depend on which coder labeled which document.
        """
        used_codes = np.union1d(np.flatnonzero(votes.any(axis=0)), winners[winners >= 0])
        label_count = len(used_codes)
        if label_count < 2:
            return np.full(5, np.nan)
        ranks = _get_ranks(used_codes, votes.shape[1]) if is_ordinal else None
        winners = np.where(winners < 0, -1, used_codes.searchsorted(winners))

        # Documents with the same winner and votes share a pattern, and are resampled together.
        documents = np.column_stack([winners, votes[:, used_codes]])
        patterns, pattern_indices = np.unique(documents, axis=0, return_inverse=True)
        totals = np.bincount(pattern_indices.ravel(), weights)
        squared_totals = np.bincount(pattern_indices.ravel(), weights**2)
        matrices = _build_pair_matrices(patterns[:, 0], patterns[:, 1:])
        model_alpha, coder_alpha = (
            float(compute_alpha((matrix @ totals).reshape(label_count, label_count), ranks))
            for matrix in matrices
        )
        gap = model_alpha - coder_alpha
        if np.isnan(gap):
            return np.array([model_alpha, coder_alpha, np.nan, np.nan, np.nan])

        prior = _build_prior_table(label_count, ranks)
        prior_weights = [
            _compute_prior_weight(matrix, totals, squared_totals) for matrix in matrices
        ]
        prior_rng = np.random.default_rng(self._seed).spawn(1)[0]

        def summarize_gap(batches: Iterator[Array]) -> Array:
            gap_draws = []
            for drawn_totals in batches:
                alphas = []
                for matrix, prior_weight in zip(matrices, prior_weights, strict=True):
                    tables = (matrix @ drawn_totals.T).T.reshape(-1, label_count, label_count)
                    prior_tables = prior_weight * prior_rng.standard_gamma(prior, tables.shape)
                    alphas.append(compute_alpha(tables + prior_tables, ranks))
                gap_draws.append(alphas[0] - alphas[1])
            return np.array(self._compute_interval(gap, np.concatenate(gap_draws)))

        cells_per_draw = max(matrices[0].shape)
        interval = summarize_gap(self._draw_totals(totals, squared_totals, cells_per_draw))
        if cluster_indices is not None:
            clusters = ClusteredCells(pattern_indices.ravel(), cluster_indices, weights)
            batches = self._draw_cluster_totals(clusters, len(patterns), cells_per_draw)
            interval = self._combine_intervals(interval, summarize_gap(batches), clusters, 2)
        return np.array([model_alpha, coder_alpha, *interval])

    def _draw_totals(
        self, totals: Array, squared_totals: Array, cells_per_draw: int
    ) -> Iterator[Array]:
        """Yield batches of random totals, of shape (batch_size, *totals.shape).

        Each is a gamma variable with the mean and variance that exponential document weights give.
        """
        rng = np.random.default_rng(self._seed)
        scale = squared_totals / totals
        max_batch_size = max(_MAX_CELLS_PER_BATCH // cells_per_draw, 1)
        for start in range(0, self._resample_count, max_batch_size):
            batch_size = min(max_batch_size, self._resample_count - start)
            yield scale * rng.standard_gamma(totals / scale, (batch_size, *totals.shape))

    def _draw_cluster_totals(
        self, clusters: ClusteredCells, cell_count: int, cells_per_draw: int
    ) -> Iterator[Array]:
        """Yield totals of shape (batch_size, cell_count), with one random weight per cluster."""
        from scipy.sparse import csr_array

        unique_clusters, cluster_codes = np.unique(clusters.cluster_indices, return_inverse=True)
        cluster_count = len(unique_clusters)
        shape = (cell_count, cluster_count)
        cell_weights = csr_array((clusters.weights, (clusters.cells, cluster_codes)), shape)
        ones = np.ones(cluster_count)
        for cluster_weights in self._draw_totals(ones, ones, max(cells_per_draw, cluster_count)):
            yield (cell_weights @ cluster_weights.T).T

    def _combine_intervals(
        self, independent: Array, clustered: Array, clusters: ClusteredCells, limit: float
    ) -> Array:
        """Combine the intervals from resampled documents and clusters, of shape (..., 3).

        The second is widened for the number of clusters, as a t interval is. The result contains
        both, is widened no further than ``limit`` from 0, and is null for a single cluster.
        """
        _, cluster_codes = np.unique(clusters.cluster_indices, return_inverse=True)
        weights = np.bincount(cluster_codes, clusters.weights)
        factor = np.nan
        if len(weights) > 1:
            degrees_of_freedom = max(weights.sum() ** 2 / (weights @ weights) - 1, 1)
            critical_value = compute_t_critical_value(degrees_of_freedom, self._level)
            # The variance of the Bayesian bootstrap is too small by (m - 1) / (m + 1) for m units.
            variance_ratio = (degrees_of_freedom + 2) / degrees_of_freedom
            factor = critical_value / compute_z_critical_value(self._level) * variance_ratio**0.5
        estimate = independent[..., 0]
        widened = estimate[..., None] + factor * (clustered - estimate[..., None])
        low = np.minimum(independent[..., 1], np.maximum(widened[..., 1], -limit))
        high = np.maximum(independent[..., 2], np.minimum(widened[..., 2], limit))
        return np.stack([estimate, low, high], axis=-1)

    def _compute_interval(self, estimate: float, draws: Array) -> tuple[float, float, float]:
        """Return ``estimate`` and the percentile bounds, extended to contain it."""
        low, high = np.nanquantile(draws, [0.5 - self._level / 2, 0.5 + self._level / 2])
        return estimate, min(float(low), estimate), max(float(high), estimate)


def _get_ranks(used_codes: Array, label_count: int) -> Array:
    """Return ``used_codes`` as ranks, with NaN for the last label, which is outside the scale."""
    return np.where(used_codes == label_count - 1, np.nan, used_codes)


def _build_pair_matrices(winners: Array, votes: Array) -> list[Any]:
    """Build the sparse maps from the patterns' weights to two flattened confusion tables.

    ``winners`` has shape (n_patterns,), and ``votes`` (n_patterns, n_labels). Both matrices have
    shape (n_labels**2, n_patterns). The first pairs coders with the model, and the second with
    each other.
    """
    from scipy.sparse import csr_array

    pattern_count, label_count = votes.shape
    shape = (label_count**2, pattern_count)
    # An entry is one label that has votes in one pattern.
    pattern_indices, label_codes = votes.nonzero()
    vote_counts = votes[pattern_indices, label_codes]
    model_cells = label_codes * label_count + winners[pattern_indices]
    has_answer = winners[pattern_indices] >= 0
    model_entries = (model_cells[has_answer], pattern_indices[has_answer])
    model_matrix = csr_array((vote_counts[has_answer], model_entries), shape)

    # List every ordered pair of entries of the same pattern.
    entry_count = len(vote_counts)
    membership = csr_array((np.ones(entry_count), (np.arange(entry_count), pattern_indices)))
    first, second = (membership @ membership.T).nonzero()
    # These are Krippendorff's coincidences, halved: a document with m labels counts as m / 2 pairs.
    pair_counts = vote_counts[first] * (vote_counts[second] - (first == second))
    divisors = np.maximum(2 * votes.sum(axis=1) - 2, 1)
    coincidences = pair_counts / divisors[pattern_indices[first]]
    coder_cells = label_codes[first] * label_count + label_codes[second]
    coder_matrix = csr_array((coincidences, (coder_cells, pattern_indices[first])), shape)
    return [model_matrix, coder_matrix]


def _compute_prior_weight(pair_matrix: Any, totals: Array, squared_totals: Array) -> float:
    """Compute the weight of a prior document, which equals a typical document's in that table."""
    pair_counts = np.asarray(pair_matrix.sum(axis=0)).ravel()
    return float((pair_counts @ squared_totals) / ((pair_counts > 0) @ totals))


def _build_prior_table(label_count: int, ranks: Array | None) -> Array:
    """Build a table whose diagonal totals 1, as do its other cells."""
    identity = np.eye(label_count)
    distances = 1 if ranks is None else _compute_ordinal_distances(ranks) + identity
    disagreement = (1 - identity) / distances
    return np.asarray(identity / label_count + disagreement / disagreement.sum())
