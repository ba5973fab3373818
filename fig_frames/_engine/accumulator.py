"""Grouped aggregation in NumPy, by integer group codes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fig_frames._columnar.scatter import ScatterAdder
from fig_frames._columnar.vectors import compute_run_lengths, compute_unsigned_max
from fig_frames._engine.plan import AggregateFunction, Aggregation, ColumnAlias
from fig_frames._utils.typing import Array

UFUNCS: dict[AggregateFunction, np.ufunc] = {
    "sum": np.add,
    "count": np.add,
    "min": np.fmin,
    "max": np.fmax,
}
SINGLE_RUN_OFFSETS = np.zeros(1, np.intp)
"""The run offsets of rows that all belong to one group."""

_RUN_PROBE_ROWS = 2_000
"""The number of leading rows from which the mean run length is estimated."""
_MIN_MEAN_RUN_LENGTH = 8
_PACKED_COUNT_ROWS_PER_GROUP = 16
"""Above this many rows per group, unpacking two counts is cheaper than a second scatter."""


class GroupAccumulator:
    """The running result of each aggregation, for every group code in ``range(group_count)``.

    Each of ``arrays`` has shape ``(group_count,)``, or ``(pivot_size, group_count)`` if pivoted.
    """

    def __init__(self, group_count: int) -> None:
        self.group_count = group_count
        self.arrays: dict[ColumnAlias, Array] = {}
        self.aggregate_functions: dict[ColumnAlias, AggregateFunction] = {}
        self._scatter = ScatterAdder()

    def _get_or_create_array(
        self, name: ColumnAlias, function: AggregateFunction, *leading_shape: int
    ) -> Array:
        if name not in self.arrays:
            shape = (*leading_shape, self.group_count)
            self.aggregate_functions[name] = function
            if function in ("min", "max"):
                self.arrays[name] = np.full(shape, np.nan)
            else:
                self.arrays[name] = np.zeros(shape, np.int64 if function == "count" else float)
        return self.arrays[name]

    def add_rows(
        self, codes: Array, aggregations: Mapping[ColumnAlias, Aggregation], count_name: str = "n"
    ) -> None:
        """Accumulate ``aggregations`` by group, and count the rows in the array ``count_name``.

        ``codes`` and each aggregation's ``value`` have shape ``(row_count,)``.
        """
        row_count = len(codes)
        row_counts = self._get_or_create_array(count_name, "count")
        run_offsets = self._find_long_runs(codes) if row_count >= _RUN_PROBE_ROWS else None
        run_codes = codes if run_offsets is None else codes[run_offsets]
        has_large_groups = _PACKED_COUNT_ROWS_PER_GROUP * self.group_count < row_count
        are_rows_counted = False

        for name, aggregation in aggregations.items():
            totals = self._get_or_create_array(name, aggregation.function, *aggregation.get_shape())
            values = np.asarray(aggregation.value)
            ufunc = UFUNCS[aggregation.function]
            is_mask = values.dtype == bool and aggregation.function == "count"
            if is_mask and not np.count_nonzero(values):
                continue

            is_pivoted = aggregation.pivot_index is not None
            indices = codes
            if is_pivoted:
                indices = np.asarray(aggregation.pivot_index, np.intp) * self.group_count + codes
                totals = totals.reshape(-1)
                # The scatter checks no bounds, and only `codes` is in range by construction.
                assert not row_count or compute_unsigned_max(indices) < len(totals)

            if run_offsets is not None and not is_pivoted:
                ufunc.at(totals, run_codes, ufunc.reduceat(values, run_offsets, dtype=totals.dtype))
            elif is_mask and has_large_groups and not is_pivoted and not are_rows_counted:
                # One scatter counts the rows in the high 32 bits, and the mask in the low 32 bits.
                packed_counts = np.zeros(self.group_count, np.int64)
                self._scatter.add_values(
                    packed_counts, codes, np.add(values, 1 << 32, dtype=np.int64)
                )
                totals += packed_counts & 0xFFFFFFFF
                row_counts += packed_counts >> 32
                are_rows_counted = True
            elif ufunc is np.add:
                self._scatter.add_values(totals, indices, values)
            else:
                ufunc.at(totals, indices, values.astype(totals.dtype, copy=False))

        if not are_rows_counted:
            run_lengths = None
            if run_offsets is not None:
                run_lengths = compute_run_lengths(run_offsets, row_count)
            self._scatter.add_values(row_counts, run_codes, run_lengths)

    def _find_long_runs(self, codes: Array) -> Array | None:
        """Return the offset of each run of equal ``codes``, or None if the runs are short.

        Rows are often ordered by student, and reducing a run is faster than scattering its rows.
        """
        if self.group_count == 1:
            return SINGLE_RUN_OFFSETS
        leading_codes = codes[:_RUN_PROBE_ROWS]
        change_count = np.count_nonzero(leading_codes[1:] != leading_codes[:-1])
        if change_count * _MIN_MEAN_RUN_LENGTH >= len(leading_codes):
            return None
        return np.append(0, np.flatnonzero(codes[1:] != codes[:-1]) + 1)

    def add_equal_length_runs(
        self, run_length: int, aggregations: Mapping[ColumnAlias, Aggregation]
    ) -> None:
        """Accumulate rows in which each group, in code order, is one run of ``run_length`` rows.

        The values are viewed with shape ``(group_count, run_length)``, so that elementwise
        operations on their columns replace the scatters of ``add_rows``.
        """
        scattered_aggregations = {}
        for name, aggregation in aggregations.items():
            values = np.asarray(aggregation.value).reshape(-1, run_length)
            ufunc = UFUNCS[aggregation.function]
            totals = self._get_or_create_array(name, aggregation.function, *aggregation.get_shape())

            if aggregation.pivot_index is not None:
                pivot_indices = np.asarray(aggregation.pivot_index)
                is_periodic = (pivot_indices[run_length:] == pivot_indices[:-run_length]).all()
                if not is_periodic:
                    scattered_aggregations[name] = aggregation
                    continue
                for offset in range(run_length):
                    pivot_totals = totals[int(pivot_indices[offset])]
                    ufunc(pivot_totals, values[:, offset], out=pivot_totals)
            else:
                for offset in range(run_length):
                    ufunc(totals, values[:, offset], out=totals)

        if scattered_aggregations:
            self.add_rows(np.arange(self.group_count).repeat(run_length), scattered_aggregations)
        else:
            self._get_or_create_array("n", "count")[:] += run_length

    def merge_state(
        self,
        arrays: Mapping[Any, Array],
        aggregate_functions: Mapping[Any, AggregateFunction],
        codes: Array | None,
    ) -> None:
        """Merge partial results, whose last axis follows ``codes``, or all groups if it is None."""
        for name, values in arrays.items():
            function = aggregate_functions[name]
            totals = self._get_or_create_array(name, function, *values.shape[:-1])
            ufunc = UFUNCS[function]
            if codes is None:
                ufunc(totals, values, out=totals)
            else:
                for leading_index in np.ndindex(values.shape[:-1]):
                    ufunc.at(totals[leading_index], codes, values[leading_index])

    def get_nonempty_groups(self) -> tuple[Array, dict[ColumnAlias, Array]]:
        """Return the codes of the groups that have rows, dropped or not, and their results."""
        row_counts = self.arrays["n"]
        if "n_dropped" in self.arrays:
            row_counts = row_counts + self.arrays["n_dropped"]
        (codes,) = row_counts.nonzero()
        del row_counts  # The sum has one element per group, so free it before the copies below.
        if len(codes) == self.group_count:
            return codes, self.arrays
        return codes, {name: totals.take(codes, axis=-1) for name, totals in self.arrays.items()}
