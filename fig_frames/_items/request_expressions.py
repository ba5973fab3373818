"""The pre-aggregation of label rows into requests, and expressions over those requests.

A request is one pair of document and item. The input has one row per request and label, and the
pre-aggregation collapses those rows into one. The projections then add these columns:

- ``("weight", label_code)``: the label's ``prob``, or its ``prob_renorm`` if that is the input.
- ``is_ok``: whether the request succeeded.
- ``total_weight``: the sum of the weights. ``positive_total_weight`` is null where that is 0.
- ``max_weight`` and ``winner``: the maximum weight and the code of its label.
"""

from fig_frames._engine import (
    Aggregation,
    ColumnMapping,
    aggregate_count,
    aggregate_max,
    get_indexed_columns,
)
from fig_frames._utils.expressions import (
    compute_row_max,
    compute_row_sum,
    fill_null,
    is_null,
    is_true,
    reduce_or,
    to_numeric,
    where,
)
from fig_frames._utils.typing import ColumnExpression

_REQUEST_LEVEL_ALIASES = ("prob_other", "top1_prob", "token_matches_label", "token_code")
"""The numeric columns whose value is repeated on every row of a request."""
_LEAKED_MASS_TOLERANCE = 1e-14


def aggregate_label_rows(row: ColumnMapping, label_count: int) -> dict[str, Aggregation]:
    """Build the aggregations that collapse the label rows of a request into one row."""
    aggregations = {
        alias: aggregate_max(row[alias]) for alias in _REQUEST_LEVEL_ALIASES if alias in row
    }
    if "prob" in row:
        weight = row["prob"]
        is_failed = is_null(weight)
    else:
        weight = row["prob_renorm"]
        leaked_mass = row["prob_other"]
        is_failed = is_null(weight) & is_null(leaked_mass)
        # If prob_other is 1, there is nothing to renormalize, so prob_renorm alone may be null.
        aggregations["null_mismatch_count"] = aggregate_count(
            (is_null(weight) != is_null(leaked_mass)) & ~is_true(leaked_mass == 1)
        )

    failure_masks = []
    if "has_error" in row:
        failure_masks.append(is_true(row["has_error"] == 1))
    if "call_ok" in row:
        failure_masks.append(is_true(row["call_ok"] == 0))
    if failure_masks:
        aggregations["status_mismatch_count"] = aggregate_count(
            reduce_or(failure_masks) & ~is_failed
        )

    aggregations["null_count"] = aggregate_count(is_failed)
    aggregations["input_weight"] = aggregate_max(fill_null(weight, 0.0)).pivot(
        row["label_code"], label_count
    )
    return aggregations


def project_label_weights(request: ColumnMapping, label_count: int) -> ColumnMapping:
    """Project the weights, which are 0 for a label without a row and for a failed request."""
    input_weights = [request["input_weight", code] for code in range(label_count)]
    return {
        **{("weight", code): fill_null(weight, 0.0) for code, weight in enumerate(input_weights)},
        "missing_label_count": compute_row_sum(
            [to_numeric(is_null(weight)) for weight in input_weights]
        ),
        "is_ok": request["null_count"] == 0,
    }


def get_label_weights(request: ColumnMapping) -> list[ColumnExpression]:
    """Return the weight columns, indexed by label code."""
    return get_indexed_columns(request, "weight")


def project_total_weight(request: ColumnMapping) -> ColumnMapping:
    total_weight = compute_row_sum(get_label_weights(request))
    return {
        "total_weight": total_weight,
        "positive_total_weight": where(total_weight > 0, total_weight),
    }


def compute_raw_probability(request: ColumnMapping, weight: ColumnExpression) -> ColumnExpression:
    """Convert ``weight`` to a probability over all tokens, including those outside the labels."""
    if "prob_other" not in request:
        return weight
    return weight * (1.0 - fill_null(request["prob_other"], 1.0))


def compute_leaked_mass(request: ColumnMapping) -> ColumnExpression:
    """Compute 1 minus the total probability of the labels.

    The result is 0 for a failed request, and where the difference is only rounding error.
    """
    leaked_mass = 1.0 - compute_raw_probability(request, request["total_weight"])
    return where(request["is_ok"] & (leaked_mass > _LEAKED_MASS_TOLERANCE), leaked_mass, 0.0)


def renormalize_weight(request: ColumnMapping, weight: ColumnExpression) -> ColumnExpression:
    """Divide by the total weight. The result is null if the request failed or the total is 0."""
    return weight / request["positive_total_weight"]


def project_max_weight(request: ColumnMapping) -> ColumnMapping:
    return {"max_weight": compute_row_max(get_label_weights(request))}


def project_winner(request: ColumnMapping, tie_rtol: float) -> ColumnMapping:
    """Project the code of the most probable label, which is null if every weight is 0.

    Weights within the relative tolerance ``tie_rtol`` of the maximum tie, and the lowest code wins.
    """
    weights = get_label_weights(request)
    label_count = len(weights)
    min_winning_weight = request["max_weight"] * (1.0 - tie_rtol)
    # With the codes reversed, the row maximum selects the first of the tied labels.
    reversed_code = compute_row_max(
        [
            to_numeric(weight >= min_winning_weight) * float(label_count - code)
            for code, weight in enumerate(weights)
        ]
    )
    return {"winner": where(request["max_weight"] > 0, label_count - reversed_code)}
