"""The standard metrics that are reported together with FIG. All are pooled over rows."""

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

import numpy as np

from fig_frames._contracts.parameter_validation import validate_choice
from fig_frames._fig.aggregations import get_base_rate_moments
from fig_frames._stats.correlation import Moments, estimate_correlation
from fig_frames._stats.estimators import (
    Estimate,
    estimate_clustered_proportion,
    estimate_ratio,
    estimate_square_root,
)
from fig_frames._stats.null_expectation import compute_expected_deviation
from fig_frames._stats.ranking import estimate_auc
from fig_frames._utils.typing import Array

if TYPE_CHECKING:
    from fig_frames._fig.metric_evaluation import MetricEvaluator

Metric: TypeAlias = Literal[
    "auc",
    "accuracy",
    "log_loss",
    "brier",
    "rmse",
    "bias",
    "ece",
    "miscalibration",
    "base_correlation",
]

# Each direction is the sign of the change in a metric when the model improves.
HIGHER_IS_BETTER = 1
NO_DIRECTION = 0
LOWER_IS_BETTER = -1


class MetricSpec(NamedTuple):
    """The definition of a metric."""

    title: str
    """The label in plots."""
    direction: int
    """``HIGHER_IS_BETTER``, ``NO_DIRECTION`` or ``LOWER_IS_BETTER``."""
    compute: "Callable[[MetricEvaluator], Estimate | Array]"
    """Returns values of shape (n_models, n_groups). An ``Estimate`` gets a confidence interval."""
    by_student: tuple[str, ...] = ()
    """The keys of ``MODEL_AGGREGATIONS`` that it reads from ``MetricEvaluator.table``."""
    by_bin: tuple[str, ...] = ()
    """The keys of ``MODEL_AGGREGATIONS`` that it reads from ``MetricEvaluator.bin_table``."""
    needs_ranks: bool = False
    """Whether it reads ``MetricEvaluator.rank_statistics``, which needs the rows in memory."""
    floor: "Callable[[MetricEvaluator], Array] | None" = None
    """Returns the metric's expected value if the outcomes were drawn from the predictions.

    It is reported instead of a confidence interval.
    """
    shared: tuple[str, ...] = ()
    """The keys of ``SHARED_AGGREGATIONS`` that it reads from ``MetricEvaluator.table``."""
    needs_outcomes: bool = True


def _estimate_auc(evaluator: "MetricEvaluator") -> Estimate:
    placements = evaluator.rank_statistics["placements"]
    return estimate_auc(placements, evaluator.unit_outcomes, evaluator.scores.units)


def _estimate_accuracy(evaluator: "MetricEvaluator") -> Estimate:
    accurate_counts = evaluator.table["n_accurate"]
    return estimate_clustered_proportion(accurate_counts, evaluator.row_count_denominator)


def _estimate_log_loss(evaluator: "MetricEvaluator") -> Estimate:
    return estimate_ratio(evaluator.table["bce"], evaluator.row_count_denominator, (0, np.inf))


def _estimate_brier_score(evaluator: "MetricEvaluator") -> Estimate:
    return estimate_ratio(evaluator.table["squared_error"], evaluator.row_count_denominator, (0, 1))


def _estimate_rmse(evaluator: "MetricEvaluator") -> Estimate:
    return estimate_square_root(_estimate_brier_score(evaluator))


def _estimate_bias(evaluator: "MetricEvaluator") -> Estimate:
    return estimate_ratio(evaluator.table["signed_error"], evaluator.row_count_denominator, (-1, 1))


def _estimate_base_correlation(evaluator: "MetricEvaluator") -> Estimate:
    unit_sums = map(evaluator.scores.units.sum_by_unit, get_base_rate_moments(evaluator.table))
    return estimate_correlation(Moments(*unit_sums), evaluator.row_count_denominator)


def _compute_ece(evaluator: "MetricEvaluator") -> Array:
    return _normalize_bin_errors(evaluator, np.abs(evaluator.bin_table["bin_signed_error"]))


def _compute_ece_floor(evaluator: "MetricEvaluator") -> Array:
    expected_errors = compute_expected_deviation(evaluator.bin_table["bin_variance"])
    return _normalize_bin_errors(evaluator, expected_errors)


def _normalize_bin_errors(evaluator: "MetricEvaluator", bin_errors: Array) -> Array:
    """Sum errors of shape (n_models, n_bins, n_groups) over bins, and divide by the row count."""
    return np.asarray(bin_errors.sum(axis=1) / evaluator.row_count_denominator.total)


def _compute_miscalibration(evaluator: "MetricEvaluator") -> Array:
    total_loss = evaluator.scores.groups.sum_values(evaluator.table["bce"])
    return _scale_to_fig(evaluator, total_loss - evaluator.rank_statistics["isotonic_loss"])


def _compute_miscalibration_floor(evaluator: "MetricEvaluator") -> Array:
    return _scale_to_fig(evaluator, evaluator.rank_statistics["null_gain"])


def _scale_to_fig(evaluator: "MetricEvaluator", loss_reduction: Array) -> Array:
    """Divide each group's ``loss_reduction``, clipped at 0, by its total base entropy."""
    scores = evaluator.scores
    return scores.mask_undefined_groups(np.maximum(loss_reduction, 0) / scores.total_base_entropy)


METRICS = {
    "auc": MetricSpec("AUC", HIGHER_IS_BETTER, _estimate_auc, needs_ranks=True),
    "accuracy": MetricSpec("Accuracy", HIGHER_IS_BETTER, _estimate_accuracy, ("n_accurate",)),
    "log_loss": MetricSpec("Log loss", LOWER_IS_BETTER, _estimate_log_loss, ("bce",)),
    "brier": MetricSpec("Brier score", LOWER_IS_BETTER, _estimate_brier_score, ("squared_error",)),
    "rmse": MetricSpec("RMSE", LOWER_IS_BETTER, _estimate_rmse, ("squared_error",)),
    "bias": MetricSpec("Bias", NO_DIRECTION, _estimate_bias, ("signed_error",)),
    "ece": MetricSpec(
        "ECE",
        LOWER_IS_BETTER,
        _compute_ece,
        by_bin=("bin_signed_error", "bin_variance"),
        floor=_compute_ece_floor,
    ),
    "miscalibration": MetricSpec(
        "Miscalibration",
        LOWER_IS_BETTER,
        _compute_miscalibration,
        needs_ranks=True,
        floor=_compute_miscalibration_floor,
    ),
    "base_correlation": MetricSpec(
        "Correlation with the base rates",
        NO_DIRECTION,
        _estimate_base_correlation,
        by_student=("pred", "pred_squared", "pred_times_base"),
        shared=("p_base", "p_base_squared"),
        needs_outcomes=False,
    ),
}


def validate_metrics(
    metrics: Metric | Sequence[Metric],
    has_outcomes: bool = True,
    allowed: Collection[str] = METRICS,
) -> list[str]:
    """Return the distinct names in ``metrics``. ``has_outcomes`` is whether eval has outcomes."""
    names = metrics if isinstance(metrics, list | tuple) else [metrics]
    distinct_names = list(
        dict.fromkeys(validate_choice("metrics", name, allowed) for name in names)
    )
    for name in distinct_names:
        if METRICS[name].needs_outcomes and not has_outcomes:
            raise ValueError(
                f"{name!r} in `metrics` requires outcomes, so it cannot be combined with y=None."
            )
    return distinct_names
