"""Hints for error messages. Each function infers a cause and a fix from some invalid values."""

import math
import re
from collections.abc import Sequence
from typing import Any

FILL_OR_DROP_HINT = "Fill in the null values, or drop those rows."

_DECIMAL_COMMA_PATTERN = re.compile(r"\s*[+-]?\d*,\d+([eE][+-]?\d+)?\s*")
_PADDING_VALUES = (-1, -100, -999)
_PADDING_HINT = "This looks like padding: remove those rows, or use ff.from_sequences()."
_PROBABILITY_OVERSHOOT_TOLERANCE = 1e-4


def _parse_floats(values: Sequence[Any]) -> list[float] | None:
    """Convert all ``values`` to floats, or return None if any is not numeric."""
    try:
        return [float(value) for value in values]
    except (TypeError, ValueError):
        return None


def _get_string_hint(values: Sequence[Any], default_hint: str) -> str:
    strings = [str(value) for value in values]
    if any(_DECIMAL_COMMA_PATTERN.fullmatch(string) for string in strings):
        return (
            "These look like decimal commas: read the file with decimal=',' (pandas) "
            "or decimal_comma=True (polars)."
        )
    if any(string.rstrip().endswith("%") for string in strings):
        return "These look like percentages: remove the percent sign and divide by 100."
    if any(string.count(",") > 1 or string.startswith("[") for string in strings):
        return "These look like sequences: convert the frame with ff.from_sequences()."
    return default_hint


def get_outcome_hint(values: Sequence[Any]) -> str:
    numbers = _parse_floats(values)
    if numbers is None:
        return _get_string_hint(values, "Map each value to 1 (correct) or 0 (incorrect).")
    if all(number in _PADDING_VALUES for number in numbers):
        return f"{_PADDING_HINT} If -1 means incorrect, recode it as 0."
    if any(0 < number < 1 for number in numbers):
        return "This looks like partial credit: binarize the column, such as with score == 1."
    return "Recode the column as 1 (correct) and 0 (incorrect); FIG has no partial credit."


def _get_probability_hint(values: Sequence[Any], negative_value_hint: str) -> str:
    numbers = _parse_floats(values)
    if numbers is None:
        return _get_string_hint(values, "Convert them to numbers, or remove those rows.")
    tolerance = _PROBABILITY_OVERSHOOT_TOLERANCE
    if all(-tolerance < number < 1 + tolerance for number in numbers):
        return "This looks like rounding error: clip the column to [0, 1]."
    if any(number < 0 for number in numbers):
        return negative_value_hint
    if any(math.isinf(number) for number in numbers):
        return "Check the code that computed them for a division by zero or an overflow."
    return (
        "If these are percentages, divide them by 100. "
        "If they are logits, convert them to probabilities first."
    )


def get_prediction_hint(values: Sequence[Any]) -> str:
    numbers = _parse_floats(values)
    if numbers and all(number in _PADDING_VALUES for number in numbers):
        return _PADDING_HINT
    return _get_probability_hint(values, "If these are logits, apply the sigmoid first.")


def get_token_probability_hint(values: Sequence[Any]) -> str:
    return _get_probability_hint(
        values, "These look like logprobs: apply exp() to get probabilities."
    )


def get_generic_hint(values: Sequence[Any]) -> str:
    return "Correct or remove them."


def get_axis_hint(values: Sequence[Any]) -> str:
    if _parse_floats(values) is not None:
        return get_generic_hint(values)
    return (
        "If these strings are dates, convert them with pd.to_datetime() or Polars' "
        "str.to_datetime(). Convert periods with .dt.to_timestamp(). If they are group names, "
        "pass the column as by=."
    )


def get_logit_hint(values: Sequence[Any]) -> str:
    return "The model may have overflowed. If these positions are padding, mask them."


def get_boolean_hint(values: Sequence[Any]) -> str:
    return "Map each value to True or False."


def get_count_hint(values: Sequence[Any]) -> str:
    return _get_string_hint(
        values, "Store a baseline with Baseline.to_frame(), and load it unedited."
    )


def get_id_hint(values: Sequence[Any]) -> str:
    numbers = _parse_floats(values) or []
    if any(number.is_integer() for number in numbers):
        return (
            "Floats of this magnitude have lost digits, which can merge distinct IDs: "
            "read the column as integers or strings."
        )
    return "Cast the column to strings if these values are the IDs."
