"""Ratio estimates from per-student sums, with jackknife 95% intervals, in NumPy."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit


class RatioEstimate(NamedTuple):
    value: np.ndarray
    """Shape (groups,)."""
    residuals: np.ndarray
    """Shape (students,): the numerator minus ``value`` times the denominator."""
    denominators: np.ndarray
    """Shape (students,)."""


class Distribution(NamedTuple):
    """The sampling distribution of an estimate. Each array has one element per result row."""

    value: np.ndarray
    standard_error: np.ndarray
    degrees_of_freedom: np.ndarray
    skewness: np.ndarray


class GroupedEstimator:
    """Estimator of one ratio per group of students.

    ``group_keys`` and ``cluster_keys`` have shape (students,), like the arguments of all methods.
    Clusters are supported only if there is one group.
    """

    def __init__(self, group_keys, cluster_keys=None):
        _, self.group_indices, self.group_sizes = np.unique(
            group_keys, return_inverse=True, return_counts=True
        )
        self.cluster_indices = None
        if cluster_keys is not None:
            _, self.cluster_indices = np.unique(cluster_keys, return_inverse=True)

    @classmethod
    def from_sums(cls, sums, by=(), cluster=None):
        """Group by the column in ``by``, which has at most one, or else form a single group."""
        group_keys = sums[by[0]] if by else np.zeros(len(sums["n"]))
        return cls(group_keys, sums[cluster] if cluster else None)

    def sum_by_group(self, values):
        return np.bincount(self.group_indices, values)

    def compute_row_means(self, values):
        """Convert one value per group to one per result row. Here each group is a row."""
        return values

    def estimate_ratio(self, numerators, denominators):
        value = self.sum_by_group(numerators) / self.sum_by_group(denominators)
        residuals = numerators - value[self.group_indices] * denominators
        return RatioEstimate(value, residuals, denominators)

    def estimate_auc(self, rank_sums, positives, negatives, positive_total, negative_total):
        """Estimate AUC from each student's outcome counts and the totals of the student's group.

        ``rank_sums`` is the student's sum of ``(rank - rank within the outcome) * (2 * y - 1)``.
        """
        concordant_pairs = rank_sums + negatives * positive_total
        pairs = positives * negative_total + negatives * positive_total
        estimate = self.estimate_ratio(concordant_pairs, pairs)
        # A pair is counted once for each of its two responses.
        return RatioEstimate(estimate.value, 2 * estimate.residuals, pairs)

    def estimate_metric(self, sums, metric, model):
        """Estimate ``metric``, or the square of RMSE. AUC requires that there is one group."""
        if metric == "auc":
            positives = sums["y"].astype(float)
            negatives = (sums["n"] - sums["y"]).astype(float)
            return self.estimate_auc(
                sums[f"auc_{model}"], positives, negatives, positives.sum(), negatives.sum()
            )
        term = {"log_loss": "bce", "rmse": "brier"}.get(metric, metric)
        return self.estimate_ratio(sums[f"{term}_{model}"], sums["n"])

    def compute_shifts(self, estimate, totals):
        """Return the change in the estimate if each student is left out, with shape (students,)."""
        with np.errstate(invalid="ignore", divide="ignore"):
            return estimate.residuals / (totals[self.group_indices] - estimate.denominators)

    def compute_standard_error(self, estimate):
        """Return the standard errors and the degrees of freedom, each of shape (groups,)."""
        value, residuals, denominators = estimate
        if self.cluster_indices is not None:
            residuals = np.bincount(self.cluster_indices, residuals)
            denominators = np.bincount(self.cluster_indices, denominators)
            cluster_estimator = GroupedEstimator(np.zeros(len(denominators)))
            cluster_estimate = RatioEstimate(value, residuals, denominators)
            return cluster_estimator.compute_standard_error(cluster_estimate)
        totals = self.sum_by_group(denominators)
        with np.errstate(invalid="ignore"):
            sum_of_squares = self.sum_by_group(self.compute_shifts(estimate, totals) ** 2)
            standard_error = np.sqrt(sum_of_squares * (1 - 1 / self.group_sizes))
        effective_sizes = totals**2 / self.sum_by_group(denominators**2.0)
        degrees_of_freedom = np.maximum(effective_sizes - 1, 1)
        return standard_error, np.where(self.group_sizes > 1, degrees_of_freedom, np.nan)

    def compute_distribution(self, estimate, student_skewness):
        standard_error, degrees_of_freedom = self.compute_standard_error(estimate)
        skewness = student_skewness / np.sqrt(degrees_of_freedom + 1)
        return Distribution(estimate.value, standard_error, degrees_of_freedom, skewness)

    def compute_t_interval(self, name, estimate, with_p_value=False, student_skewness=0):
        """Return the result columns of ``name``. ``student_skewness`` widens the upper side."""
        value, standard_error, degrees_of_freedom, skewness = self.compute_distribution(
            estimate, student_skewness
        )
        half_width = stdtrit(degrees_of_freedom, 0.975) * standard_error
        skew_term = ndtri(0.975) * skewness / 2
        columns = {
            name: value,
            f"{name}_low": value - half_width,
            f"{name}_high": value + half_width * (skew_term + np.hypot(1, skew_term)),
        }
        if with_p_value:
            columns[f"p_{name}"] = 2 * stdtr(degrees_of_freedom, -abs(value / standard_error))
        return columns

    def compute_wilson_interval(self, name, estimate):
        """Return the result columns of the proportion ``name``."""
        standard_error, degrees_of_freedom = self.compute_standard_error(estimate)
        p = estimate.value
        with np.errstate(invalid="ignore", divide="ignore"):
            row_counts = self.sum_by_group(estimate.denominators)
            effective_size = np.fmin(p * (1 - p) / standard_error**2, row_counts)
            k = stdtrit(degrees_of_freedom, 0.975) ** 2 / effective_size
        center = (p + k / 2) / (1 + k)
        half_width = np.sqrt(k * p * (1 - p) + k * k / 4) / (1 + k)
        return {name: p, f"{name}_low": center - half_width, f"{name}_high": center + half_width}


class DatasetEstimator(GroupedEstimator):
    """Estimator of the mean over groups that are data sets, each with its own students."""

    def compute_row_means(self, values):
        return values.mean(keepdims=True)

    def compute_distribution(self, estimate, student_skewness):
        datasets = super().compute_distribution(estimate, student_skewness)
        variances = (datasets.standard_error / len(datasets.value)) ** 2
        return _add_variances(
            datasets.value, variances, datasets.degrees_of_freedom, datasets.skewness
        )


class ReplicateEstimator(DatasetEstimator):
    """Estimator of the mean over groups that are seeds.

    The arrays of shape (students,) are sorted by seed and student, and all seeds have all students.
    """

    def compute_distribution(self, estimate, student_skewness):
        seeds = GroupedEstimator.compute_distribution(self, estimate, student_skewness)
        seed_count = len(seeds.value)
        shifts = self.compute_shifts(estimate, self.sum_by_group(estimate.denominators))
        mean_shifts = shifts.reshape(seed_count, -1).mean(axis=0)
        student_variance = (mean_shifts**2).sum() * (1 - 1 / len(mean_shifts))
        return _add_variances(
            seeds.value,
            variances=np.array([student_variance, seeds.value.var(ddof=1) / seed_count]),
            degrees_of_freedom=np.array([seeds.degrees_of_freedom.min(), seed_count - 1]),
            skewness=np.array([seeds.skewness.mean(), 0]),
        )


def _add_variances(values, variances, degrees_of_freedom, skewness):
    """Return the distribution of the mean of ``values``, whose error has independent terms."""
    variance = variances.sum(keepdims=True)
    return Distribution(
        values.mean(keepdims=True),
        np.sqrt(variance),
        variance**2 / (variances**2 / degrees_of_freedom).sum(),
        (skewness * variances**1.5).sum() / variance**1.5,
    )
