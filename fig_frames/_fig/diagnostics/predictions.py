"""Warnings about predictions that appear leaked, rounded, reversed or miscalibrated.

The checks use the aggregates of the main scan. Only a suspected reversal costs another scan.
Each emits at most one warning per prediction column, which names the affected runs.
"""

import math
from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np

from fig_frames._contracts.exceptions import (
    CalibrationWarning,
    ExtremePredictionWarning,
    LeakageWarning,
    ReversedPredictionWarning,
    emit_warning,
)
from fig_frames._engine import (
    AggregateTable,
    Aggregation,
    ColumnAlias,
    ColumnMapping,
    GroupBy,
    QueryPlan,
    aggregate_count,
    aggregate_sum,
    execute_plan,
    get_indexed_columns,
)
from fig_frames._fig.aggregations import get_base_rate_moments
from fig_frames._fig.design.runs import add_run_names, select_key_aliases
from fig_frames._sources.base import FrameSource
from fig_frames._stats.correlation import Moments, compute_correlation
from fig_frames._utils.formatting import format_count
from fig_frames._utils.typing import Array

_MAX_PLAUSIBLE_FIG_V = 0.95
# Predictions count as reversed if their correlation is below both thresholds.
_REVERSAL_CORRELATION = -0.1
_REVERSAL_Z_SCORE = -4.0


def warn_if_score_implausible(
    fig_v: Array | Sequence[float],
    model_names: Sequence[Hashable],
    runs: AggregateTable | None = None,
) -> None:
    """Warn about each model whose FIG-V is so high that it suggests leakage.

    ``fig_v`` has shape (n_models, n_runs), or (n_models,) without ``runs``. It may have an
    additional last model for the base rates, which is ignored.
    """
    for scores, model_name in zip(np.asarray(fig_v), model_names, strict=False):
        run_mask = scores > _MAX_PLAUSIBLE_FIG_V
        if np.count_nonzero(run_mask):
            message = (
                f"FIG-V of {model_name!r} is {scores[run_mask][0]:.3f}, which is nearly perfect. "
                "Check that the outcomes did not leak into the predictions."
            )
            emit_warning(add_run_names(message, _filter_runs(runs, run_mask)), LeakageWarning)


def _filter_runs(runs: AggregateTable | None, run_mask: Array) -> AggregateTable | None:
    return None if runs is None else runs.filter(run_mask)


def warn_if_miscalibrated(
    errors: Array, threshold: float, runs: AggregateTable | None = None
) -> None:
    """Warn if any of the calibration ``errors``, of shape (n_runs,), is above ``threshold``."""
    run_mask = errors > threshold
    if run_mask.any():
        message = (
            f"The expected calibration error is {errors[run_mask][0]:.3f}, above {threshold:g}. "
            "FIG-C assumes calibrated predictions, so it may be misleading."
        )
        emit_warning(add_run_names(message, _filter_runs(runs, run_mask)), CalibrationWarning)


def build_extreme_count_aggregations(
    aggregations: dict[ColumnAlias, Aggregation], eps: float
) -> dict[ColumnAlias, Aggregation]:
    """Build ``n_extreme`` for each model that has ``bce`` in ``aggregations``.

    It counts the wrong predictions within ``eps`` of 0 or 1, which have the maximum loss.
    """
    # The clipped probability of an incorrect response is 1 - (1 - eps), which rounding can make
    # larger than eps. The last factor is a tolerance for the rounding error of the logarithm.
    loss_threshold = -math.log(max(eps, 1.0 - (1.0 - eps))) * (1.0 - 1e-12)
    return {
        ("n_extreme", model_index): aggregate_count(loss.value >= loss_threshold)
        for model_index, loss in enumerate(get_indexed_columns(aggregations, "bce"))
    }


def warn_if_extreme_predictions(
    extreme_count: int, model_name: Hashable, eps: float, runs: AggregateTable | None = None
) -> None:
    if extreme_count:
        message = (
            f"{model_name!r} is within eps of 0 or 1, and wrong, in "
            f"{format_count(extreme_count, 'row')}. With eps={eps:g}, each has a loss of about "
            f"{-np.log(eps):.1f} nats, so the score depends on eps. Pass unrounded probabilities, "
            "or set `eps` explicitly."
        )
        emit_warning(add_run_names(message, runs), ExtremePredictionWarning)


def warn_if_predictions_suspicious(
    source: FrameSource,
    plan: QueryPlan,
    runs: AggregateTable,
    train_means: Array | float,
    eps: float,
) -> None:
    """Warn about predictions that are hard labels, or that appear reversed.

    ``runs`` has the totals of ``plan``, with ``bce``, or ``h_pred`` if there are no outcomes.
    ``train_means`` is a scalar, or has shape (n_runs,).
    """
    if "bce" not in runs:
        _warn_if_hard_labels(plan, runs, eps)
        return
    if runs.sum_column("n_extreme"):
        for model_index, extreme_counts in enumerate(np.atleast_2d(runs["n_extreme"])):
            if extreme_counts.any():
                model_name = plan.columns[f"y_pred_{model_index}"].name
                first_count = int(extreme_counts[extreme_counts > 0][0])
                warn_if_extreme_predictions(
                    first_count, model_name, eps, runs.filter(extreme_counts)
                )
    # A model that outperforms a constant prediction cannot be reversed. With few rows, no
    # correlation reaches the z-score threshold.
    suspect_mask = runs["bce"] > runs["n"] * _compute_clipped_entropy(train_means, eps)
    if np.count_nonzero(suspect_mask):
        suspect_mask = np.atleast_2d(suspect_mask & (runs["n"] > _REVERSAL_Z_SCORE**2))
        if suspect_mask.any():
            _warn_if_reversed(source, plan, runs, suspect_mask)


def _compute_clipped_entropy(p: Array | float, eps: float) -> Array | float:
    if isinstance(p, np.ndarray):
        return np.array([_compute_clipped_entropy(value, eps) for value in p])
    p = min(max(p, eps), 1.0 - eps)
    return -p * math.log(p) - (1.0 - p) * math.log(1.0 - p)


def _warn_if_hard_labels(plan: QueryPlan, runs: AggregateTable, eps: float) -> None:
    """Warn about each model whose mean entropy is close to the minimum that ``eps`` allows."""
    for model_index, entropies in enumerate(np.atleast_2d(runs["h_pred"])):
        run_mask = entropies / runs["n"] <= _compute_clipped_entropy(0.0, eps) * 1.2
        if np.count_nonzero(run_mask) and eps < 1e-3:
            model_name = plan.columns[f"y_pred_{model_index}"].name
            message = (
                f"Every prediction of {model_name!r} is 0 or 1, so FIG-C is 1 regardless of "
                "accuracy. Pass probabilities, such as the output of predict_proba."
            )
            emit_warning(add_run_names(message, runs.filter(run_mask)), ExtremePredictionWarning)


def _is_clearly_negative(correlations: Array, row_counts: Array) -> Array:
    thresholds = np.minimum(_REVERSAL_CORRELATION, _REVERSAL_Z_SCORE / np.sqrt(row_counts))
    return np.asarray(correlations < thresholds)


def warn_if_base_correlation_negative(
    table: AggregateTable, run_aliases: Sequence[str], model_names: Sequence[Hashable]
) -> None:
    """Warn about each model whose predictions are negatively correlated with the base rates.

    It pools all groups of a run. A group such as one skill has too few distinct base rates to test.
    """
    runs = table.aggregate_by(*select_key_aliases(table, run_aliases))
    model_correlations = compute_correlation(get_base_rate_moments(runs), runs["n"])
    for correlations, name in zip(model_correlations, model_names, strict=False):
        run_mask = _is_clearly_negative(correlations, runs["n"])
        if run_mask.any():
            message = (
                f"The predictions of {name!r} are negatively correlated with the base rates "
                f"(correlation {correlations[run_mask][0]:.2f}), which FIG-C does not show. They "
                "must be the probability of a correct response. If they are the probability of an "
                "error, subtract them from 1."
            )
            emit_warning(add_run_names(message, runs.filter(run_mask)), ReversedPredictionWarning)


def _warn_if_reversed(
    source: FrameSource, plan: QueryPlan, runs: AggregateTable, suspect_mask: Array
) -> None:
    """Scan again, and warn about each model that is negatively correlated with the outcomes.

    ``suspect_mask`` has shape (n_models, n_runs), and selects what to test.
    """
    model_indices = np.flatnonzero(suspect_mask.any(axis=1))
    model_aliases = [f"y_pred_{index}" for index in model_indices]
    build_aggregations = partial(_build_moment_aggregations, model_aliases=model_aliases)
    group_by = GroupBy(list(runs.keys), build_aggregations)
    moment_plan = plan._replace(group_bys=[group_by], lookups=[], projections=[])
    (moments,) = execute_plan(source, moment_plan)
    moments = moments.take(runs.get_row_indexer(moments))
    sums = Moments(*(moments[name] for name in ("p", "y", "p_squared", "y", "p_times_y")))
    model_correlations = compute_correlation(sums, moments["n"])
    run_masks = suspect_mask[model_indices] & _is_clearly_negative(model_correlations, moments["n"])
    for alias, correlations, run_mask in zip(
        model_aliases, model_correlations, run_masks, strict=True
    ):
        if run_mask.any():
            message = (
                f"The predictions of {plan.columns[alias].name!r} are negatively correlated with "
                f"the outcomes (correlation {correlations[run_mask][0]:.2f}). They must be the "
                "probability of a correct response. If they are the probability of an error, "
                "subtract them from 1. Also check that an outcome of 1 means correct."
            )
            emit_warning(add_run_names(message, runs.filter(run_mask)), ReversedPredictionWarning)


def _build_moment_aggregations(
    row: ColumnMapping, model_aliases: Sequence[str]
) -> dict[ColumnAlias, Aggregation]:
    """Build the sums for each model's Pearson correlation with the outcomes."""
    aggregations: dict[ColumnAlias, Aggregation] = {"y": aggregate_sum(row["y"])}
    for index, alias in enumerate(model_aliases):
        p = row[alias]
        aggregations["p", index] = aggregate_sum(p)
        aggregations["p_squared", index] = aggregate_sum(p * p)
        aggregations["p_times_y", index] = aggregate_sum(p * row["y"])
    return aggregations
