"""Aggregation by prediction bin, and the expected calibration error (ECE)."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fig_frames._contracts.constraints import OUTCOME, PROBABILITY, ColumnSpec
from fig_frames._engine import (
    AggregateTable,
    Aggregation,
    BinKey,
    ColumnAlias,
    ColumnMapping,
    GroupBy,
    aggregate_count,
    aggregate_sum,
)
from fig_frames._fig.design.cells import build_pooling, compute_cell_mean, get_pooled_aliases
from fig_frames._fig.diagnostics.predictions import warn_if_miscalibrated
from fig_frames._fig.formulas import clip_probability, compute_bin_index
from fig_frames._fig.response_query import ResponseQuery
from fig_frames._fig.results import CalibrationResult
from fig_frames._sources.base import FrameSource


def build_bin_group_by(
    keys: Sequence[str], prediction_alias: ColumnAlias, bin_count: int, eps: float = 0.0
) -> GroupBy:
    """Build a group-by that sums the outcomes and the column ``prediction_alias``.

    It groups by ``keys``, and then by equal-width bins of ``y_pred_0`` clipped at ``eps``.
    """
    bin_key = BinKey(
        "y_pred_0", bin_count, lambda p: compute_bin_index(clip_probability(p, eps), bin_count)
    )
    build_aggregations = partial(build_calibration_aggregations, prediction_alias=prediction_alias)
    return GroupBy([*keys, bin_key], build_aggregations)


def build_calibration_aggregations(
    row: ColumnMapping, prediction_alias: ColumnAlias = "y_pred_0"
) -> dict[str, Aggregation]:
    """Build ``y``, the number of correct responses, and ``pred``, the sum of the predictions."""
    return {"y": aggregate_count(row["y"] == 1), "pred": aggregate_sum(row[prediction_alias])}


def compute_calibration_error(
    bin_table: AggregateTable, warn_threshold: float, query: ResponseQuery | None = None
) -> CalibrationResult:
    """Compute the ECE from a result of ``build_bin_group_by``. Warn above ``warn_threshold``.

    If ``query`` declares a design, the table is grouped by its cells, whose results are averaged.
    """
    bins = bin_table.drop_empty_groups()
    row_counts = bins["n"]
    accuracies = bins["y"] / row_counts
    confidences = bins["pred"] / row_counts
    errors = np.abs(bins["pred"] - bins["y"])
    ece = errors.sum() / row_counts.sum()
    run_errors = np.array([ece])
    cells = None
    if query is not None and (bin_pooling := build_pooling(query, bins, ["bin"])):
        cells = bins.with_additive_columns(error=errors).aggregate_by(*get_pooled_aliases(query))
        run_errors = cells["error"] / cells["n"]
        ece = compute_cell_mean(build_pooling(query, cells, []), run_errors)
        accuracies = bin_pooling.compute_mean(accuracies)
        confidences = bin_pooling.compute_mean(confidences)
        row_counts = bins.aggregate_by("bin")["n"]
    warn_if_miscalibrated(run_errors, warn_threshold, cells)
    return {
        "ece": float(ece),
        "bin_accuracies": accuracies.tolist(),
        "bin_confidences": confidences.tolist(),
        "bin_counts": row_counts.astype(np.int64).tolist(),
    }


def resolve_calibration_columns(source: FrameSource, y: str, y_pred: str) -> dict[str, ColumnSpec]:
    """Resolve the outcome and prediction columns, under the aliases that this module reads."""
    return {
        "y": source.resolve_column(y, "y", OUTCOME),
        "y_pred_0": source.resolve_column(y_pred, "y_pred", PROBABILITY),
    }
