"""The constraints that the label rows of each request must satisfy together."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from fig_frames._engine import ColumnMapping
from fig_frames._items.request_expressions import get_label_weights
from fig_frames._utils.expressions import is_true
from fig_frames._utils.typing import ColumnExpression

_MAX_TOTAL = 1.01
_MIN_RENORMALIZED_TOTAL = 0.95


class RequestConstraint(NamedTuple):
    """A constraint on the pre-aggregated row of a request."""

    check: str
    """The check code in ``failure_cases``."""
    is_violated: Callable[[ColumnMapping], ColumnExpression]
    violation: str
    """The predicate that completes "requests must not ..." in the error message."""
    hint: str


def build_request_constraints(
    is_renormalized: bool, has_status_column: bool, tolerance: float
) -> list[RequestConstraint]:
    """Build the constraints that apply to the input columns, in order of precedence.

    ``is_renormalized`` is true if the input is ``prob_renorm``, and ``has_status_column`` if it has
    ``error`` or ``call_ok``. ``tolerance`` widens the bounds on the sum of the probabilities.
    """
    constraints = [
        RequestConstraint(
            "unique_call",
            _has_duplicate_label,
            "have duplicate labels",
            "The combination of id, item and label must be unique. Keep one reply per request or, "
            "if the frame concatenates several runs, pass the run identifier column in by=. "
            "from_logprobs(keep=) preserves such a column.",
        )
    ]
    if has_status_column:
        constraints.append(
            RequestConstraint(
                "failed_call_is_null",
                _has_status_mismatch,
                "be marked as failed and have non-null probabilities",
                "Correct the `error` or `call_ok` column, or set the probabilities to null.",
            )
        )
    constraints.append(
        RequestConstraint(
            "all_or_none_null",
            _is_partially_null,
            "have both null and non-null probabilities",
            "Use 0 for a label that did not appear, and null for every label of a failed request.",
        )
    )
    constraints.append(
        RequestConstraint(
            "total_at_most_one",
            partial(_is_total_above, upper_bound=_MAX_TOTAL + tolerance),
            f"have probabilities that sum to more than {_MAX_TOTAL}",
            "The labels of a request must come from one distribution. Check that they were not "
            "scored in separate requests, or rounded to two decimals.",
        )
    )
    if is_renormalized:
        constraints.append(
            RequestConstraint(
                "renormalised_total",
                partial(_is_total_below, lower_bound=_MIN_RENORMALIZED_TOTAL - tolerance),
                "have renormalized probabilities that do not sum to 1",
                "Include a row for every label of a request.",
            )
        )
    return constraints


def _has_duplicate_label(request: ColumnMapping) -> ColumnExpression:
    # Without duplicates, each label either has one of the n rows or is missing.
    return request["n"] + request["missing_label_count"] > len(get_label_weights(request))


def _has_status_mismatch(request: ColumnMapping) -> ColumnExpression:
    return request["status_mismatch_count"] > 0


def _is_partially_null(request: ColumnMapping) -> ColumnExpression:
    has_mixed_rows = ~request["is_ok"] & (request["null_count"] < request["n"])
    if "null_mismatch_count" not in request:
        return has_mixed_rows
    return has_mixed_rows | (request["null_mismatch_count"] > 0)


def _is_total_above(request: ColumnMapping, upper_bound: float) -> ColumnExpression:
    return request["total_weight"] > upper_bound


def _is_total_below(request: ColumnMapping, lower_bound: float) -> ColumnExpression:
    # A request that failed, or whose entire mass leaked, has a valid total of 0.
    has_label_mass = (request["total_weight"] > 0) | is_true(request["prob_other"] < 1)
    return has_label_mass & (request["total_weight"] < lower_bound)
