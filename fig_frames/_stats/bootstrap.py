"""The bootstrap over sampling units. It gives an interval's asymmetry, and not its width."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fig_frames._stats.estimators import Estimate
from fig_frames._stats.sampling_units import RatioDenominator, SamplingUnits
from fig_frames._utils.arithmetic import divide_or_nan
from fig_frames._utils.parallel import map_threads
from fig_frames._utils.typing import Array

_MAX_DRAWS_PER_BATCH = 1 << 16
_DRAWS_PER_STREAM = 1 << 22
_MAX_ESTIMATES_PER_BATCH = 1 << 20
_MIN_INTERVALS_PER_BATCH = 8
"""Each batch of intervals repeats the random draws, so a batch should not be tiny."""


class _RatioTable(NamedTuple):
    """The ratios behind some statistics. A statistic is a ratio, or the difference of two.

    Statistic ``i`` is ratio ``i``, minus ratio ``subtrahend_indices[i]`` unless that index is -1.
    """

    units: SamplingUnits
    residuals: Array
    """Shape (n_ratios, n_units): each unit's numerator, minus the ratio times its denominator."""
    denominators: Array
    """Shape (n_denominators, n_units). Ratios share them, so that each is resampled once."""
    denominator_indices: Array
    """Shape (n_ratios,)."""
    subtrahend_indices: Array
    """Shape (n_statistics,)."""

    @classmethod
    def from_estimates(cls, estimates: Sequence[Estimate]) -> "_RatioTable":
        """Build the table with one statistic for each model of each estimate."""
        minuends = [
            estimate.operands[0] if estimate.operands else estimate for estimate in estimates
        ]
        subtrahends = [estimate.operands[1] for estimate in estimates if estimate.operands]
        residuals: list[Array] = []
        denominators: list[Array] = []
        denominator_indices: list[int] = []
        offsets: dict[RatioDenominator, int] = {}
        for ratio in (*minuends, *subtrahends):
            assert ratio.denominator is not None
            assert ratio.influence is not None
            if ratio.denominator not in offsets:
                offsets[ratio.denominator] = len(denominators)
                denominators.extend(np.atleast_2d(ratio.denominator.values))
            units = ratio.denominator.units
            ratio_residuals = np.atleast_2d(ratio.influence / ratio.denominator.jackknife_scale)
            for model_index, row in enumerate(ratio_residuals):
                residuals.append(row)
                row_index = model_index if ratio.denominator.is_per_model else 0
                denominator_indices.append(offsets[ratio.denominator] + row_index)

        model_counts = [len(np.atleast_2d(estimate.value)) for estimate in estimates]
        is_difference = np.repeat([bool(estimate.operands) for estimate in estimates], model_counts)
        subtrahend_indices = np.full(len(is_difference), -1)
        subtrahend_indices[is_difference] = np.arange(len(is_difference), len(residuals))
        return cls(
            units,
            np.array(residuals),
            np.array(denominators),
            np.array(denominator_indices),
            subtrahend_indices,
        )

    def resample_statistics(
        self,
        statistic_indices: Array,
        unit_indices: Array,
        n_boot: int,
        seeds: np.random.SeedSequence,
    ) -> Array:
        """Return the deviation of each statistic from its estimate, in each resample.

        ``statistic_indices`` has shape (n,), and ``unit_indices`` has shape (n, group_size) with
        the units of one group in each row. The result has shape (n, n_boot).
        """
        subtrahend_indices = self.subtrahend_indices[statistic_indices]
        is_difference = subtrahend_indices >= 0
        ratio_indices = np.concatenate([statistic_indices, subtrahend_indices[is_difference]])
        unit_indices = np.concatenate([unit_indices, unit_indices[is_difference]])
        denominator_indices = self.denominator_indices[ratio_indices]
        # The first unit identifies the group.
        _, first_rows, inverse = np.unique(
            unit_indices[:, 0] * len(self.denominators) + denominator_indices,
            return_index=True,
            return_inverse=True,
        )
        residuals = self.residuals[ratio_indices[:, None], unit_indices]
        denominators = self.denominators[
            denominator_indices[first_rows, None], unit_indices[first_rows]
        ]
        totals = _resample_totals(np.concatenate([residuals, denominators]), n_boot, seeds)
        ratios = divide_or_nan(totals[: len(residuals)], totals[len(residuals) + inverse])
        deviations = ratios[: len(statistic_indices)]
        deviations[is_difference] -= ratios[len(statistic_indices) :]
        return deviations


def compute_lower_width_fractions(
    estimates: Sequence[Estimate], level: float, n_boot: int, seed: int | None
) -> list[Array]:
    """Compute the fraction of each percentile interval's width that is below the estimate.

    The estimates are ratios, or differences of ratios, with the same units. Each result has the
    shape of its estimate's value, and is NaN where the interval has zero width. The draws depend
    only on the seed and a group's size, so other groups and models do not affect a result.
    """
    ratios = _RatioTable.from_estimates(estimates)
    units = ratios.units
    unit_order = units.sort_by_first_member()
    entropy = np.random.SeedSequence(seed).entropy
    statistic_count = len(ratios.subtrahend_indices)
    fractions = np.full((statistic_count, len(units.sizes)), np.nan)
    batch_size = max(_MIN_INTERVALS_PER_BATCH, _MAX_ESTIMATES_PER_BATCH // n_boot)
    for group_size in np.unique(units.sizes[units.sizes > 1]).tolist():
        groups_of_size = np.flatnonzero(units.sizes == group_size)
        for batch in _iter_slices(statistic_count * len(groups_of_size), batch_size):
            flat_indices = np.arange(batch.start, batch.stop)
            group_indices = groups_of_size[flat_indices // statistic_count]
            statistic_indices = flat_indices % statistic_count
            unit_indices = unit_order[units.offsets[group_indices, None] + np.arange(group_size)]
            seeds = np.random.SeedSequence(entropy, spawn_key=[group_size])
            # A variable would keep one batch of resamples alive while the next is computed.
            low, high = _compute_percentiles(
                ratios.resample_statistics(statistic_indices, unit_indices, n_boot, seeds), level
            )
            fractions[statistic_indices, group_indices] = divide_or_nan(-low, high - low).clip(0, 1)

    ends = np.cumsum([estimate.value.size for estimate in estimates])
    pairs = zip(np.split(fractions.ravel(), ends[:-1]), estimates, strict=True)
    return [flat_fractions.reshape(estimate.value.shape) for flat_fractions, estimate in pairs]


def _iter_slices(stop: int, step: int) -> Iterator[slice]:
    return (slice(start, min(start + step, stop)) for start in range(0, stop, step))


def _resample_totals(values: Array, n_boot: int, seeds: np.random.SeedSequence) -> Array:
    """Sum each row over each resample of the columns: shape (n, n_units) to (n, n_boot)."""
    unit_count = values.shape[1]
    totals = np.empty((len(values), n_boot))

    def resample_stream(task: tuple[slice, np.random.SeedSequence]) -> None:
        resamples, seed = task
        rng = np.random.default_rng(seed)
        batch_size = max(1, _MAX_DRAWS_PER_BATCH // unit_count)
        for batch in _iter_slices(resamples.stop - resamples.start, batch_size):
            draws = rng.integers(unit_count, size=(batch.stop - batch.start, unit_count))
            draws += unit_count * np.arange(len(draws))[:, None]
            # One count of the draws serves every row, whereas a gather would serve only one.
            counts = np.zeros(draws.shape)
            np.add.at(counts.ravel(), draws.ravel(), 1.0)
            # einsum is fastest along the longer axis. `@` would start BLAS threads, which compete
            # with this thread pool and slow the call several times.
            if unit_count < len(counts):
                counts = np.asfortranarray(counts)
            totals[:, resamples][:, batch] = np.einsum("ru,bu->rb", values, counts)

    # The streams depend only on the data's size, so the number of threads changes no draw.
    streams = list(_iter_slices(n_boot, max(1, _DRAWS_PER_STREAM // unit_count)))
    map_threads(resample_stream, list(zip(streams, seeds.spawn(len(streams)), strict=True)))
    return totals


def _compute_percentiles(deviations: Array, level: float) -> Array:
    """Return each row's two percentile bounds, skipping NaN: shape (n, n_boot) to (2, n).

    It sorts ``deviations`` in place. ``numpy.nanquantile`` would loop over the rows in Python.
    """
    deviations.sort(axis=1)
    last_indices = np.maximum(np.count_nonzero(np.isfinite(deviations), axis=1) - 1, 0)
    fractional_indices = last_indices[:, None] * np.array([0.5 - level / 2, 0.5 + level / 2])
    lower = np.take_along_axis(deviations, np.floor(fractional_indices).astype(np.intp), axis=1)
    upper = np.take_along_axis(deviations, np.ceil(fractional_indices).astype(np.intp), axis=1)
    return np.asarray(lower + (upper - lower) * (fractional_indices % 1)).T
