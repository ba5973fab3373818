"""The constraints on a column's values, which every executor and every schema applies."""

import sys
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, cast

from fig_frames._contracts import error_hints
from fig_frames._utils.expressions import absolute, floor, reduce_and, reduce_or
from fig_frames._utils.typing import ColumnExpression, ExpressionT

WHITESPACE = " \t\n\r\f\v\u00a0\u2007\u202f\u3000"
"""A string that consists only of these characters counts as null."""


class ColumnConstraint(NamedTuple):
    """A requirement on the values of one column."""

    name: str
    """The check code in ``failure_cases``."""
    description: str
    """Completes the sentence "the column must contain ..."."""
    get_hint: Callable[[Sequence[Any]], str]
    """Returns the probable cause and the fix, given a sample of invalid values."""
    predicate: Callable[[Any], Any] | None = None
    """Returns the mask of the valid numbers, which excludes NaN. None for key columns."""
    is_id: bool = False
    """Whether values are compared exactly, so that ambiguous IDs and inexact floats are invalid."""

    def is_valid(self, numbers: ExpressionT) -> ExpressionT:
        """Apply ``predicate``, which must not be None."""
        assert self.predicate is not None
        return cast("ExpressionT", self.predicate(numbers))


def _is_binary(numbers: ColumnExpression) -> ColumnExpression:
    return (numbers == 0) | (numbers == 1)


def _is_probability(numbers: ColumnExpression) -> ColumnExpression:
    return (numbers >= 0.0) & (numbers <= 1.0)


def _is_count(numbers: ColumnExpression) -> ColumnExpression:
    return (numbers >= 0) & is_exact_integer(numbers, 53)


def _is_pseudo_count(numbers: ColumnExpression) -> ColumnExpression:
    return (numbers >= 0) & _is_finite(numbers)


def _is_finite(numbers: ColumnExpression) -> ColumnExpression:
    return absolute(numbers) <= sys.float_info.max


def is_exact_integer(numbers: ExpressionT, significand_bits: int) -> ExpressionT:
    """Return the mask of the integers to which no other integer rounds, at this precision."""
    # Spark's floor returns a 64-bit integer, which an unclipped value could overflow.
    clipped = numbers.clip(-(2.0**53), 2.0**53)
    return (floor(clipped) == clipped) & (absolute(numbers) < 2.0**significand_bits)


OUTCOME = ColumnConstraint("binary_outcome", "0 or 1", error_hints.get_outcome_hint, _is_binary)
PROBABILITY = ColumnConstraint(
    "probability", "probabilities in [0, 1]", error_hints.get_prediction_hint, _is_probability
)
TOKEN_PROBABILITY = PROBABILITY._replace(get_hint=error_hints.get_token_probability_hint)
BOOLEAN = ColumnConstraint("flag", "true or false", error_hints.get_boolean_hint, _is_binary)
COUNT = ColumnConstraint("count", "non-negative integers", error_hints.get_count_hint, _is_count)
PSEUDO_COUNT = ColumnConstraint(
    "pseudo_count", "finite non-negative numbers", error_hints.get_count_hint, _is_pseudo_count
)
FINITE = ColumnConstraint("number", "numbers", error_hints.get_generic_hint, _is_finite)
LOGIT = ColumnConstraint("logit", "finite logits", error_hints.get_logit_hint, _is_finite)
AXIS = ColumnConstraint("axis", "numbers, dates or times", error_hints.get_axis_hint, _is_finite)
"""Dates, times and durations are coerced to microseconds."""

_ID_TYPES = "integers, strings, or floats that are exact integers"
ID = ColumnConstraint("identifier", _ID_TYPES, error_hints.get_id_hint, is_id=True)
KEY_PART = ID._replace(description=f"booleans, {_ID_TYPES}")
"""One column of a composite student or item ID."""
CLUSTER = ID._replace(name="cluster", description=f"booleans, dates, {_ID_TYPES}")
LABEL = ColumnConstraint("label", "strings, numbers or booleans", error_hints.get_id_hint)
GROUP = ColumnConstraint(
    "group", "strings, numbers, booleans, dates or categories", error_hints.get_id_hint
)
SEQUENCE = ColumnConstraint(
    "sequence", "lists, or comma-separated strings", error_hints.get_generic_hint
)


class ColumnSpec(NamedTuple):
    """The name of a column in the user's frame, and the constraint on its values."""

    name: Hashable
    constraint: ColumnConstraint
    nullable: bool = False
    list_hint: str = "Convert a frame with one row per sequence with ff.from_sequences()."
    """The hint of the error that is raised if the column contains lists."""


class ColumnMasks(NamedTuple):
    """For each row of one column: whether its value is null, and whether it is invalid."""

    null: ColumnExpression
    invalid: ColumnExpression


class RowMasks(NamedTuple):
    """The state of each row, over all the columns of a query plan."""

    valid: ColumnExpression
    """The row is not empty, and has no invalid value and no null in a non-nullable column."""
    empty: ColumnExpression
    """Every value is null."""
    invalid: ColumnExpression
    """At least one value violates its constraint."""


def compute_row_masks(
    masks_by_alias: Mapping[str, ColumnMasks], columns: Mapping[str, ColumnSpec]
) -> RowMasks:
    """Combine the masks of ``columns``, which has the same aliases, into masks of the rows."""
    invalid = reduce_or([masks.invalid for masks in masks_by_alias.values()])
    empty = reduce_and([masks.null for masks in masks_by_alias.values()])
    required_null_masks = [
        masks.null for alias, masks in masks_by_alias.items() if not columns[alias].nullable
    ]
    valid = ~reduce_or([invalid, empty, *required_null_masks])
    return RowMasks(valid, empty, invalid)
