"""Aggregations of requests into per-item statistics, and the expressions that they aggregate.

Some of them read item constants: ``target``, ``label_count`` or those of ``build_score_constants``.
"""

from collections.abc import Sequence
from math import nan
from statistics import fmean

import numpy as np

from fig_frames._engine import (
    Aggregation,
    AggregationBuilder,
    ColumnAlias,
    ColumnMapping,
    aggregate_count,
    aggregate_max,
    aggregate_min,
    aggregate_sum,
    get_indexed_columns,
)
from fig_frames._items.codebook import Codebook
from fig_frames._items.request_expressions import (
    compute_leaked_mass,
    compute_raw_probability,
    get_label_weights,
    renormalize_weight,
)
from fig_frames._items.tolerance import ThresholdTolerance
from fig_frames._utils.expressions import (
    compute_row_max,
    compute_row_sum,
    fill_null,
    is_null,
    select_by_index,
    where,
)
from fig_frames._utils.typing import ColumnExpression

ENDORSEMENT_THRESHOLD = 0.5
_EXTREME_DISTANCE = 0.01
"""A probability within this distance of 0 or 1 is extreme."""


def select_target_weight(request: ColumnMapping) -> ColumnExpression:
    return select_by_index(request["target"], get_label_weights(request))


def compute_target_probability(request: ColumnMapping) -> ColumnExpression:
    """Compute the renormalized probability of the target label."""
    return renormalize_weight(request, select_target_weight(request))


def compute_margin(request: ColumnMapping) -> ColumnExpression:
    """Compute the difference between the two largest renormalized probabilities."""
    other_weights = [
        where(request["winner"] == code, 0.0, weight)
        for code, weight in enumerate(get_label_weights(request))
    ]
    return renormalize_weight(request, request["max_weight"] - compute_row_max(other_weights))


def compute_leaked_mass_or_null(request: ColumnMapping) -> ColumnExpression:
    """Compute the leaked mass, with null for a failed request."""
    return where(request["is_ok"], compute_leaked_mass(request))


def build_score_constants(codebook: Codebook) -> dict[ColumnAlias, Sequence[float]]:
    """Build the item constants for expected scores, each with one value per item.

    ``score_center`` is the mean of the item's scores, or NaN if it has none.
    ``("score", label_code)`` is the label's score minus that mean.
    """
    centers = [fmean(encoder.scores) if encoder.scores else nan for encoder in codebook.encoders]
    centered_scores = np.zeros((codebook.max_label_count, len(centers)))
    for item_index, encoder in enumerate(codebook.encoders):
        scores = encoder.scores or ()
        centered_scores[: len(scores), item_index] = np.subtract(scores, centers[item_index])
    constants: dict[ColumnAlias, Sequence[float]] = {"score_center": centers}
    for code, label_scores in enumerate(centered_scores.tolist()):
        constants["score", code] = label_scores
    return constants


def _compute_centered_score(request: ColumnMapping) -> ColumnExpression:
    """Compute the expected score minus ``score_center``, so that sums of squares stay precise."""
    weights = get_label_weights(request)
    scores = get_indexed_columns(request, "score")
    weighted_sum = compute_row_sum(
        [weight * score for weight, score in zip(weights, scores, strict=True)]
    )
    return renormalize_weight(request, weighted_sum)


def compute_expected_score(request: ColumnMapping) -> ColumnExpression:
    return _compute_centered_score(request) + request["score_center"]


def build_passthrough_aggregations(**values: ColumnExpression) -> dict[str, Aggregation]:
    """Build aggregations that return ``values`` unchanged if each group is a single request."""
    return {name: aggregate_max(value) for name, value in values.items()}


def aggregate_successes(request: ColumnMapping) -> dict[str, Aggregation]:
    return {"n_ok": aggregate_count(request["is_ok"])}


def aggregate_reply_diagnostics(request: ColumnMapping) -> dict[str, Aggregation]:
    """Aggregate the successes, the leaked mass and the top tokens that match no label."""
    leaked_mass = compute_leaked_mass(request)
    aggregations = {
        **aggregate_successes(request),
        "labeled_count": aggregate_count(request["total_weight"] > 0),
        "leaked_mass_sum": aggregate_sum(leaked_mass),
        "leaked_mass_max": aggregate_max(leaked_mass),
    }
    if "token_matches_label" in request:
        is_off_label = fill_null(request["token_matches_label"], 0.0) == 0
        aggregations["n_off_label"] = aggregate_count(request["is_ok"] & is_off_label)
    return aggregations


def aggregate_absent_labels(request: ColumnMapping) -> dict[str, Aggregation]:
    """Count the successful requests in which at least one label has probability 0."""
    positive_label_count = compute_row_sum(
        [where(weight > 0, 1.0, 0.0) for weight in get_label_weights(request)]
    )
    has_absent_label = positive_label_count < request["label_count"]
    return {"label_absent_count": aggregate_count(request["is_ok"] & has_absent_label)}


def aggregate_expected_scores(request: ColumnMapping) -> dict[str, Aggregation]:
    """Aggregate the moments and the range of the centered expected score."""
    centered_score = _compute_centered_score(request)
    score_or_zero = fill_null(centered_score, 0.0)
    return {
        "centered_score_sum": aggregate_sum(score_or_zero),
        "centered_score_square_sum": aggregate_sum(score_or_zero * score_or_zero),
        "centered_score_min": aggregate_min(centered_score),
        "centered_score_max": aggregate_max(centered_score),
    }


def aggregate_endorsements(
    request: ColumnMapping, tolerance: ThresholdTolerance
) -> dict[str, Aggregation]:
    """Aggregate the raw and the renormalized target probability of a binary item."""
    weight = select_target_weight(request)
    raw = compute_raw_probability(request, weight)
    renormalized = renormalize_weight(request, weight)
    inflated_raw = tolerance.inflate_raw_probability(request, weight)
    endorsement_threshold = tolerance.adjust_threshold(ENDORSEMENT_THRESHOLD)
    lower_extreme = _EXTREME_DISTANCE * (1.0 + tolerance.computed_rtol)
    upper_extreme = tolerance.adjust_threshold(1 - _EXTREME_DISTANCE)
    is_raw_extreme = (raw <= _EXTREME_DISTANCE) | (inflated_raw >= 1 - _EXTREME_DISTANCE)
    aggregations = {
        "n_endorse_renorm": aggregate_count(renormalized >= endorsement_threshold),
        "n_endorse": aggregate_count(inflated_raw >= ENDORSEMENT_THRESHOLD),
        "probability_sum": aggregate_sum(raw),
        "extreme_renorm_count": aggregate_count(
            (renormalized <= lower_extreme) | (renormalized >= upper_extreme)
        ),
        "extreme_count": aggregate_count(request["is_ok"] & is_raw_extreme),
    }
    if "top1_prob" in request:
        aggregations["min_top1"] = aggregate_min(where(request["is_ok"], request["top1_prob"]))
    return aggregations


def aggregate_wins(request: ColumnMapping) -> dict[str, Aggregation]:
    """Count the requests that each label won. ``n_won`` has shape (labels, groups)."""
    winner = request["winner"]
    label_count = len(get_label_weights(request))
    return {"n_won": aggregate_count(~is_null(winner)).pivot(fill_null(winner, 0.0), label_count)}


def combine_aggregation_builders(builders: Sequence[AggregationBuilder]) -> AggregationBuilder:
    def build_aggregations(request: ColumnMapping) -> dict[ColumnAlias, Aggregation]:
        aggregations: dict[ColumnAlias, Aggregation] = {}
        for builder in builders:
            aggregations.update(builder(request))
        return aggregations

    return build_aggregations
