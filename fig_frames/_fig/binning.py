"""Binning of a numeric or temporal column, with intervals in the column's own dtype.

The engine reads such a column as float64, with dates and times in microseconds.
"""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fig_frames._contracts.constraints import GROUP, ColumnSpec
from fig_frames._contracts.parameter_validation import validate_integer
from fig_frames._engine import BinKey, GroupBy, QueryPlan, aggregate_min, execute_plan
from fig_frames._sources.base import EagerSource, FrameSource
from fig_frames._sources.bin_edges import BinEdgeConverter, BinIntervals
from fig_frames._utils.expressions import find_bin_indices
from fig_frames._utils.typing import Array

BinsOption: TypeAlias = int | Iterable[Any] | None

MAX_CURVE_BINS = 1_000
_MAX_SINGLE_VALUE_BINS = 50
"""With ``bins=None``, a column with at most this many distinct values gets one bin per value."""
_DEFAULT_BIN_COUNT = 20
_HEAD_ROW_COUNT = 1_000


class Binning(NamedTuple):
    """The bins of a column.

    Bin 0 contains the values below the first edge. The last two bins contain the values above
    the last edge, and the nulls.
    """

    key: BinKey
    intervals: BinIntervals
    """The intervals of the other bins, starting with bin 1."""

    def is_outside(self, bin_indices: Array) -> Array:
        """Return True for the bins below the first edge and above the last edge."""
        overflow_index = self.key.bin_count - 2
        outside_mask: Array = (bin_indices == 0) | (bin_indices == overflow_index)
        return outside_mask

    def get_intervals(self, bin_indices: Array) -> BinIntervals:
        """Return the lower and upper end of each bin. Both are null for the bin of nulls."""
        null_mask = bin_indices == self.key.bin_count - 1
        return self.intervals.take_or_null(np.where(null_mask, np.nan, bin_indices - 1))


def compute_binning(
    source: FrameSource, columns: Mapping[str, ColumnSpec], bins: BinsOption, drop_missing: bool
) -> Binning:
    """Compute the bins of ``columns["x"]`` from explicit edges or from a bin count.

    With ``drop_missing``, only the rows that have no null in ``columns`` determine the edges.
    """
    column = columns["x"]
    head = source.collect_head(column, _HEAD_ROW_COUNT)
    converter = BinEdgeConverter.from_column(head, column)
    if isinstance(bins, Iterable) and not isinstance(bins, str):
        explicit_edges = _parse_edges(converter, list(bins))
        lower_ends = explicit_edges[:-1]
        upper_ends = explicit_edges[1:]
        # The last interval is closed on both sides.
        edges = np.append(lower_ends, np.nextafter(upper_ends[-1], np.inf))
    else:
        bin_count = None if bins is None else validate_integer("bins", bins, 1, MAX_CURVE_BINS)
        if head is not source and not drop_missing and _is_mostly_distinct(head, column):
            # The value counts would be as large as the column, and slower to compute.
            source = source.collect([column])
        values, counts = _count_values(source, columns, drop_missing)
        lower_ends, upper_ends = _compute_equal_frequency_bins(values, counts, bin_count)
        # Dropped rows may be outside the range of the others. They count in the outermost bins.
        edges = np.concatenate([[-np.inf], lower_ends[1:], [np.inf]])
    null_bin_index = len(edges) + 1
    key = BinKey(
        "x", null_bin_index + 1, partial(find_bin_indices, inner_edges=edges), null_bin_index
    )
    return Binning(key, converter.build_intervals(lower_ends, upper_ends))


def _parse_edges(converter: BinEdgeConverter, raw_edges: list[Any]) -> Array:
    """Validate the edges in the ``bins`` argument, and convert them to float64."""
    if not 2 <= len(raw_edges) <= MAX_CURVE_BINS + 1:
        raise ValueError(
            f"`bins` must have 2 to {MAX_CURVE_BINS + 1:,} edges; got {len(raw_edges):,}."
        )
    edges = np.array([converter.convert_edge(edge) for edge in raw_edges], float)
    if not (edges[1:] > edges[:-1]).all():
        raise ValueError(f"The edges in `bins` must be strictly increasing; got {raw_edges!r}.")
    return edges


def _is_mostly_distinct(head: EagerSource, column: ColumnSpec) -> bool:
    return len(np.unique(np.asarray(head.read_numeric(column)))) > _HEAD_ROW_COUNT // 2


def _count_values(
    source: FrameSource, columns: Mapping[str, ColumnSpec], drop_missing: bool
) -> tuple[Array, Array]:
    """Return the sorted distinct values of ``columns["x"]``, and the row count of each."""
    column = columns["x"]
    if isinstance(source, EagerSource) and not drop_missing:
        # Sorting is faster than a group-by if most values are distinct. Invalid values are only
        # skipped here: the main scan raises the error.
        values, counts = np.unique(np.asarray(source.read_numeric(column)), return_counts=True)
        finite_mask = np.isfinite(values)
        if finite_mask.any():
            return values[finite_mask].astype(float), counts[finite_mask]

    # The engine ignores rows that are null in every scanned column. Without a second column, a
    # frame whose x is all null would be reported as empty.
    if not drop_missing:
        columns = {alias: columns[alias] for alias in ("x", "y_pred_0")}
    # SQL backends group by the float64 value. The others group by the column in its own dtype.
    key_alias = "x"
    if isinstance(source, EagerSource) or source.get_dtype(column.name) is not None:
        key_alias = "value"
        columns = {**columns, key_alias: ColumnSpec(column.name, GROUP, nullable=True)}
    group_by = GroupBy([key_alias], lambda row: {"x": aggregate_min(row["x"])})
    (table,) = execute_plan(source, QueryPlan(columns, [group_by], drop_missing))
    table = table.drop_empty_groups()
    values, value_indices = np.unique(table["x"], return_inverse=True)
    return values, np.bincount(value_indices, table["n"]).astype(np.int64)


def _compute_equal_frequency_bins(
    values: Array, counts: Array, bin_count: int | None
) -> tuple[Array, Array]:
    """Return the minimum and the maximum value of each bin. Equal values always share a bin.

    ``values`` is sorted and distinct, and ``counts`` has the row count of each value.
    """
    if len(values) <= (bin_count or _MAX_SINGLE_VALUE_BINS):
        return values, values
    cumulative_counts = counts.cumsum()
    bin_count = bin_count or _DEFAULT_BIN_COUNT
    frequent_indices = np.flatnonzero(counts * bin_count > cumulative_counts[-1])
    bin_offsets = [0]
    # A value with more rows than an average bin gets its own. The others share the remaining bins.
    for remaining_bin_count in range(bin_count, 1, -1):
        first_index = bin_offsets[-1]
        assigned_count = cumulative_counts[first_index - 1] if first_index else 0
        reserved_counts = counts[frequent_indices[frequent_indices >= first_index]]
        unreserved_count = cumulative_counts[-1] - assigned_count - reserved_counts.sum()
        shared_bin_count = max(remaining_bin_count - len(reserved_counts), 1)
        target = assigned_count + unreserved_count / shared_bin_count
        last_index = max(int(cumulative_counts.searchsorted(int(np.ceil(target)))), first_index)
        if last_index > first_index:
            # End the bin one value earlier if that is closer to the target.
            deficit = target - cumulative_counts[last_index - 1]
            excess = cumulative_counts[last_index] - target
            if deficit < excess:
                last_index -= 1
        # Each later bin needs at least one value.
        max_offset = len(values) - remaining_bin_count + 1
        bin_offsets.append(min(last_index + 1, max_offset))
    first_indices = np.array(bin_offsets)
    last_indices = np.append(first_indices[1:], len(values)) - 1
    return values[first_indices], values[last_indices]
