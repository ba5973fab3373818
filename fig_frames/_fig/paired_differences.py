"""Paired differences between models, or between a model and the base rates."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from fig_frames._engine import AggregateTable
from fig_frames._fig.fig_scores import FigScores
from fig_frames._fig.metric_evaluation import MetricEvaluator
from fig_frames._fig.metric_registry import HIGHER_IS_BETTER, LOWER_IS_BETTER, METRICS
from fig_frames._stats.estimators import SCORE_TOLERANCE, Estimate, estimate_difference
from fig_frames._stats.inference import HypothesisTest, Statistic
from fig_frames._utils.typing import Array

_GAIN_SKEWNESS = 8**0.5
"""The skewness of a squared normal variable, which is assumed for gains over the base rates.

A student's gain grows as the square of their distance from the average student.
"""
_BASELINE_TOLERANCE = 0.01
"""A model counts as the base rates if their losses differ by at most this much, in units of FIG.

This covers base rates that were rounded for storage, or that have a slightly different prior.
"""


def estimate_gains(evaluator: MetricEvaluator) -> dict[str, Estimate]:
    """Estimate each model's FIG-V minus that of the base rates, with both weightings."""
    model_count = len(evaluator.table["bce"])
    model_indices = np.arange(model_count)
    baseline_indices = np.full_like(model_indices, model_count)
    differences = PairedDifferences(evaluator, model_indices, baseline_indices)
    return {"gain": differences.estimate_mean(), "gain_pooled": differences.estimate_pooled()}


def _take_losses(table: AggregateTable, model_indices: Array) -> Array:
    """Return the cross-entropies of ``model_indices``, with shape (n_pairs, n_rows)."""
    losses = [*table["bce"], table["bce_base"]]
    return np.array([losses[index] for index in model_indices])


def _is_baseline(scores: FigScores, model_indices: Array) -> Array:
    """Return a mask of shape (n_pairs, n_groups): where a model equals the base rates."""
    loss_differences = np.abs(_take_losses(scores.table, model_indices) - scores.table["bce_base"])
    tolerance = _BASELINE_TOLERANCE * scores.total_base_entropy
    return np.asarray(scores.groups.sum_values(loss_differences) <= tolerance)


class PairedDifferences:
    """The score of the left model minus that of the right model, for each pair of models.

    ``left_indices`` and ``right_indices`` are model indices of shape (n_pairs,). The base rates
    have the index after the last model. Every result has shape (n_pairs, n_groups). Confidence
    intervals are limited to the differences at which neither model exceeds a perfect score.
    """

    def __init__(
        self, evaluator: MetricEvaluator, left_indices: Array, right_indices: Array
    ) -> None:
        self._scores = evaluator.scores
        self._left_indices = left_indices
        self._right_indices = right_indices
        left_is_baseline = _is_baseline(self._scores, left_indices)
        right_is_baseline = _is_baseline(self._scores, right_indices)
        skewness_sign = np.subtract(right_is_baseline, left_is_baseline, dtype=float)
        self._skewness = _GAIN_SKEWNESS * skewness_sign

    def _compare_losses(self, table: AggregateTable) -> tuple[Array, Array, Array]:
        """Return the left loss, the right loss, and right minus left, each (n_pairs, n_rows).

        A difference within rounding error is set to 0.
        """
        left_loss = _take_losses(table, self._left_indices)
        right_loss = _take_losses(table, self._right_indices)
        loss_reduction = right_loss - left_loss
        tolerance = SCORE_TOLERANCE * np.maximum(right_loss, table["h_base"])
        loss_reduction[np.abs(loss_reduction) <= tolerance] = 0.0
        return left_loss, right_loss, loss_reduction

    def estimate_pooled(self) -> Estimate:
        """Estimate the difference in pooled FIG-V."""
        scores = self._scores
        left_loss, right_loss, loss_reduction = self._compare_losses(scores.table)
        left_relative_loss = scores.groups.sum_values(left_loss) / scores.total_base_entropy
        right_relative_loss = scores.groups.sum_values(right_loss) / scores.total_base_entropy
        limits = (-left_relative_loss, right_relative_loss)
        return scores.estimate_pooled(loss_reduction, limits)._replace(skewness=self._skewness)

    def estimate_mean(self) -> Estimate:
        """Estimate the difference in student-weighted FIG-V."""
        scores = self._scores
        left_relative_loss, right_relative_loss, student_differences = self._relative_losses
        limits = (
            -scores.compute_group_mean(left_relative_loss),
            scores.compute_group_mean(right_relative_loss),
        )
        return scores.estimate_mean(student_differences, limits)._replace(skewness=self._skewness)

    @cached_property
    def _relative_losses(self) -> list[Array]:
        """The results of ``_compare_losses`` for each student, divided by their base entropy."""
        student_totals = self._scores.student_totals
        return [loss / student_totals["h_base"] for loss in self._compare_losses(student_totals)]

    def compute_statistics(self, metrics: Mapping[str, Estimate | Array]) -> dict[str, Statistic]:
        """Compute the statistics of ``compare``. ``metrics`` has the values of every model."""
        *_, student_differences = self._relative_losses
        statistics: dict[str, Statistic] = {
            "diff": HypothesisTest(self.estimate_mean()),
            # A tie counts as half a win.
            "win_rate": self._scores.compute_group_mean((np.sign(student_differences) + 1) / 2),
            "diff_pooled": HypothesisTest(self.estimate_pooled(), "p_value_pooled"),
        }
        for name, metric in metrics.items():
            if isinstance(metric, Estimate):
                difference = self._estimate_metric_difference(name, metric)
                statistics[f"diff_{name}"] = HypothesisTest(difference, f"p_value_{name}")
            else:
                statistics[f"diff_{name}"] = (
                    metric[self._left_indices] - metric[self._right_indices]
                )
        return statistics

    def _estimate_metric_difference(self, name: str, metric: Estimate) -> Estimate:
        left = metric.take_models(self._left_indices)
        right = metric.take_models(self._right_indices)
        difference = estimate_difference(left, right)
        direction = METRICS[name].direction
        lower_limit, upper_limit = metric.limits
        limits = difference.limits
        if direction == HIGHER_IS_BETTER:
            limits = (left.value - upper_limit, upper_limit - right.value)
        elif direction == LOWER_IS_BETTER:
            limits = (lower_limit - right.value, left.value - lower_limit)
        return difference._replace(skewness=self._skewness * direction, limits=limits)
