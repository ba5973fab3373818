"""FIG scores and their estimates, computed from the aggregates per student or per item."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from fig_frames._contracts.exceptions import UndefinedFigWarning, emit_warning
from fig_frames._engine import AggregateTable
from fig_frames._fig.design.runs import select_key_aliases
from fig_frames._fig.formulas import compute_fig
from fig_frames._stats.estimators import Estimate, Limits, estimate_ratio, estimate_with_jackknife
from fig_frames._stats.sampling_units import RatioDenominator, SamplingUnits, Segments
from fig_frames._utils.arithmetic import divide_or_nan
from fig_frames._utils.formatting import format_count
from fig_frames._utils.typing import Array

_FIG_LIMITS: Limits = (-np.inf, 1)


def warn_if_undefined(undefined_count: int, entity_name: str) -> None:
    """Warn if any score is undefined. ``entity_name`` is what was scored, such as "student"."""
    if undefined_count:
        emit_warning(
            f"FIG is undefined for {format_count(undefined_count, entity_name)} whose base "
            "rates are all exactly 0 or 1, so that the base entropy is 0. These scores are null, "
            "and are excluded from means. Use shrinkage (`alpha` and `beta` above 0) to avoid it.",
            UndefinedFigWarning,
        )


class FigScores:
    """Computes FIG per student, per group and pooled, from an aggregate table.

    "Student" stands for the scored entity, which can also be an item. A ``loss_name`` is the
    aggregation that measures the remaining uncertainty: ``bce``, ``bce_base`` or ``h_pred``.
    Arrays have shape (..., n_rows) for the rows of ``table``, or (..., n_groups). The optional
    first axis is the model.

    Parameters
    ----------
    table
        The aggregates, keyed by ``by_aliases``, then ``cluster_aliases``, then the student.
    entity_name
        What the warning about undefined scores calls a student. None disables the warning.

    Attributes
    ----------
    table
        The input without the keys whose rows were all dropped.
    student_totals
        The same rows, each with its student's totals over all clusters. This is ``table``
        unless a student is in several clusters.
    groups
        The segments of ``table`` that have equal ``by_aliases`` keys.
    student_counts, defined_counts
        The number of students in each group: all of them, and those whose FIG is defined.
    """

    def __init__(
        self,
        table: AggregateTable,
        by_aliases: Sequence[str] = (),
        cluster_aliases: Sequence[str] = (),
        entity_name: str | None = "student",
    ) -> None:
        table = table.drop_empty_groups()
        self.table = table
        self.student_totals = table
        self.groups = Segments(table.get_group_offsets(*by_aliases), len(table))
        self.student_counts = self.groups.sizes
        self.defined_counts = self.groups.sizes
        self._by_aliases = by_aliases
        self._cluster_aliases = cluster_aliases
        self._row_weights: Array | None = None
        """The weight of each row in a mean over students. None if all weights are 1."""
        self._is_nested: Array | bool = True
        """For each group, whether each of its students is in only one cluster."""
        self._defined_mask: Array | None = None
        """For each row, whether its student's FIG is defined. None if all are."""
        if cluster_aliases:
            self._merge_students_across_clusters()
        if "n_certain" in table:
            self._exclude_undefined_students(entity_name)

    def _merge_students_across_clusters(self) -> None:
        """Assign one score, and a total weight of 1, to a student in several clusters."""
        student_aliases = [alias for alias in self.table.keys if alias not in self._cluster_aliases]
        student_indices = self.table.get_group_indices(*student_aliases)
        cluster_counts = np.bincount(student_indices).take(student_indices)
        if cluster_counts.max() > 1:
            self.student_totals = self.table.over(*student_aliases)
            self._row_weights = 1 / cluster_counts
            self.student_counts = self._count_students(self._row_weights)
            self.defined_counts = self.student_counts
            self._is_nested = self.student_counts == self.groups.sizes

    def _exclude_undefined_students(self, entity_name: str | None) -> None:
        """Assign a weight of 0 to each student whose base rates are all 0 or 1."""
        degenerate_counts = self.student_totals["n_certain"]
        response_counts = self.student_totals["n"]
        if not (degenerate_counts == response_counts).any():
            return
        self._defined_mask = degenerate_counts < response_counts
        weights = 1.0 if self._row_weights is None else self._row_weights
        self._row_weights = self._defined_mask * weights
        self.defined_counts = self._count_students(self._row_weights)
        if entity_name is not None:
            warn_if_undefined(int((self.student_counts - self.defined_counts).sum()), entity_name)

    def _count_students(self, row_weights: Array) -> Array:
        return np.rint(self.groups.sum_values(row_weights)).astype(np.int64)

    def _apply_row_weights(self, values: Array) -> Array:
        """Multiply ``values`` by the row weights. A weight of 0 gives 0, even for NaN."""
        if self._row_weights is None:
            return values
        return np.where(self._row_weights, values * self._row_weights, 0.0)

    def mask_undefined_groups(self, group_values: Array) -> Array:
        """Replace the value of each group that has no defined FIG with NaN."""
        if self._defined_mask is None:
            return group_values
        return np.where(self.defined_counts, group_values, np.nan)

    def compute_student_scores(self, loss_name: str) -> Array:
        """Return the FIG of each row's student, or NaN where it is undefined."""
        scores = compute_fig(self.student_totals[loss_name], self.student_totals["h_base"])
        if self._defined_mask is None:
            return scores
        return np.where(self._defined_mask, scores, np.nan)

    def compute_group_mean(self, values: Array) -> Array:
        """Return each group's mean of ``values`` over the students whose FIG is defined."""
        group_totals = self.groups.sum_values(self._apply_row_weights(values))
        return divide_or_nan(group_totals, self.defined_counts)

    def compute_run_means(self, values: Array, run_aliases: Sequence[str]) -> AggregateTable:
        """Return each run's ``mean`` of ``values`` over its students whose FIG is defined."""
        students = self.table.select().with_additive_columns(
            total=self._apply_row_weights(values),
            weight=self._apply_row_weights(np.ones(len(self.table))),
        )
        runs = students.aggregate_by(*select_key_aliases(students, run_aliases))
        return runs.with_columns(mean=divide_or_nan(runs["total"], runs["weight"]))

    def compute_pooled_scores(self, loss_name: str) -> Array:
        """Return each group's FIG from its total loss and its total base entropy."""
        total_loss = self.groups.sum_values(self.table[loss_name])
        return self.mask_undefined_groups(compute_fig(total_loss, self.total_base_entropy))

    def estimate_mean(self, values: Array, limits: Limits = _FIG_LIMITS) -> Estimate:
        """Estimate each group's mean of ``values`` over the students whose FIG is defined."""
        weighted_values = self._apply_row_weights(values)
        return estimate_ratio(weighted_values, self._student_count_denominator, limits)

    def estimate_pooled(self, loss_reduction: Array, limits: Limits = _FIG_LIMITS) -> Estimate:
        """Estimate each group's total ``loss_reduction`` divided by its total base entropy."""
        ratio = self.groups.sum_values(loss_reduction) / self.total_base_entropy
        ratio = self.mask_undefined_groups(ratio)
        residuals = loss_reduction - self.groups.broadcast_values(ratio) * self.table["h_base"]
        estimate = estimate_with_jackknife(
            ratio, self.units.sum_by_unit(residuals), self._base_entropy_denominator
        )
        return estimate._replace(limits=limits)

    @cached_property
    def total_base_entropy(self) -> Array:
        """The sum of ``h_base`` in each group."""
        return self.groups.sum_values(self.table["h_base"])

    @cached_property
    def units(self) -> SamplingUnits:
        """The sampling units: the clusters if there are any, and otherwise the students."""
        unit_aliases = self._cluster_aliases or list(self.table.keys)[len(self._by_aliases) :]
        return SamplingUnits(self.table, self._by_aliases, unit_aliases)

    @cached_property
    def _student_count_denominator(self) -> RatioDenominator:
        row_weights = self._apply_row_weights(np.ones(len(self.table)))
        return RatioDenominator(self.units, self.units.sum_by_unit(row_weights), self._is_nested)

    @cached_property
    def _base_entropy_denominator(self) -> RatioDenominator:
        weights = 1 if self._defined_mask is None else self._defined_mask
        base_entropy = self.table["h_base"] * weights
        return RatioDenominator(self.units, self.units.sum_by_unit(base_entropy))
