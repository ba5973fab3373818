"""The independent sampling units of a study, such as its students, schools or authors."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from fig_frames._columnar.vectors import compute_run_lengths
from fig_frames._engine import AggregateTable
from fig_frames._utils.arithmetic import divide_or_nan
from fig_frames._utils.typing import Array


class Segments:
    """A partition of an array's last axis into consecutive, non-empty segments."""

    def __init__(self, offsets: Array, length: int) -> None:
        self.offsets = offsets
        self.sizes = (
            compute_run_lengths(offsets, length) if len(offsets) > 1 else np.array([length])
        )

    def sum_values(self, values: Array) -> Array:
        """Sum each segment: shape (..., length) to (..., n_segments)."""
        return np.add.reduceat(values, self.offsets, axis=-1)

    def broadcast_values(self, values: Array) -> Array:
        """Expand shape (..., n_segments) to a shape that broadcasts against (..., length)."""
        return values if len(self.offsets) == 1 else values.repeat(self.sizes, axis=-1)

    def get_segment_indices(self) -> Array:
        """Return the segment index of each element, with shape (length,)."""
        return np.arange(len(self.offsets)).repeat(self.sizes)


class SamplingUnits(Segments):
    """The sampling units of a table, as one segment per group.

    The table's keys start with ``by_aliases`` and then ``unit_aliases``. If it has further keys, a
    unit has several rows, as a school has one per student.
    """

    def __init__(
        self, table: AggregateTable, by_aliases: Sequence[str], unit_aliases: Sequence[str]
    ) -> None:
        self._table = table
        self._unit_aliases = unit_aliases
        self._member_aliases = list(table.keys)[len(by_aliases) + len(unit_aliases) :]
        self._members: Segments | None = None
        """The table's rows as one segment per unit, or None if each row is a unit."""
        group_offsets = table.get_group_offsets(*by_aliases)
        unit_count = len(table)
        if self._member_aliases:
            unit_offsets = table.get_group_offsets(*by_aliases, *unit_aliases)
            self._members = Segments(unit_offsets, len(table))
            group_offsets = unit_offsets.searchsorted(group_offsets)
            unit_count = len(unit_offsets)
        super().__init__(group_offsets, unit_count)

    def sum_by_unit(self, values: Array) -> Array:
        """Sum the table's rows by unit: shape (..., n_rows) to (..., n_units)."""
        return values if self._members is None else self._members.sum_values(values)

    def get_unit_indices(self, row_indices: Array) -> Array:
        """Return the unit index of each of these rows of the table."""
        if self._members is None:
            return row_indices
        return self._members.get_segment_indices().take(row_indices)

    def sort_by_first_member(self) -> Array:
        """Return an order of each group's units that does not depend on the units' own IDs."""
        if self._members is None:
            return np.arange(len(self._table))
        member_ranks = self._table.get_group_indices(*self._member_aliases)
        return np.lexsort((member_ranks.take(self._members.offsets), self.get_segment_indices()))

    @cached_property
    def id_codes(self) -> Array:
        """A code for each unit's ID, which is the same in every group."""
        codes = self._table.get_group_indices(*self._unit_aliases)
        return codes if self._members is None else codes.take(self._members.offsets)

    def match_units(self, other_group_indices: Array) -> Array:
        """Find each unit's ID in another group.

        ``other_group_indices`` has shape (n_groups,). The result has shape (n_units,), and contains
        the index of the unit with the same ID in that other group, or -1.
        """
        id_codes = self.id_codes
        id_count = int(id_codes.max()) + 1
        unit_keys = self.get_segment_indices() * id_count + id_codes
        query_keys = self.broadcast_values(other_group_indices) * id_count + id_codes
        indices = unit_keys.searchsorted(query_keys)
        return np.where(unit_keys.take(indices, mode="clip") == query_keys, indices, -1)


class RatioDenominator:
    """Each sampling unit's contribution to the denominator of a ratio.

    ``values`` has shape (n_units,), or (n_models, n_units) if it depends on the model. A group
    has bounds only if two of its units contribute, and ``has_bounds`` is true for it.
    """

    def __init__(
        self, units: SamplingUnits, values: Array, has_bounds: Array | bool = True
    ) -> None:
        self.units = units
        self.values = values.astype(float, copy=False)
        self.total = units.sum_values(self.values)
        self._has_bounds = has_bounds
        unit_counts = units.sum_values(np.sign(self.values))
        self._unit_counts = np.where((unit_counts > 1) & has_bounds, unit_counts, np.nan)
        effective_sizes = divide_or_nan(self.total**2, units.sum_values(self.values * self.values))
        self.degrees_of_freedom = np.clip(effective_sizes - 1, 1, self._unit_counts - 1)
        """Lower if a few units contribute most of the denominator."""

    @property
    def is_per_model(self) -> bool:
        return self.values.ndim > 1

    def take_models(self, model_indices: Array) -> "RatioDenominator":
        """Select the denominators of some models. Requires ``is_per_model``."""
        return RatioDenominator(self.units, self.values[model_indices], self._has_bounds)

    @cached_property
    def jackknife_scale(self) -> Array:
        """The factor from a unit's residual to its influence, with the shape of ``values``."""
        # Omitting a unit changes the ratio by its residual over the other units' denominator.
        other_totals = self.units.broadcast_values(self.total) - self.values
        correction = self.units.broadcast_values(np.sqrt(1 - 1 / self._unit_counts))
        return divide_or_nan(correction, other_totals)
