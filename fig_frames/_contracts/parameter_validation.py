"""Validation of parameters. An invalid value raises a ``ValueError`` that names the parameter."""

import math
from collections.abc import Collection, Hashable
from typing import Any, TypeVar

import numpy as np
import pandas as pd

ValueT = TypeVar("ValueT")

MAX_CALIBRATION_BINS = 10_000
MAX_RESAMPLES = 1_000_000

_REAL_TYPES = (float, int, np.floating, np.integer)


def _build_parameter_error(name: str, expected: str, value: object) -> ValueError:
    return ValueError(f"`{name}` must be {expected}; got {value!r}.")


def validate_float(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, ends: str = "[)"
) -> float:
    """Return ``value`` as a float in an interval, whose two brackets are ``ends``."""
    if (
        isinstance(value, _REAL_TYPES)
        and not isinstance(value, bool)
        and (value >= low if ends[0] == "[" else value > low)
        and (value <= high if ends[1] == "]" else value < high)
    ):
        return float(value)
    raise _build_parameter_error(name, f"a number in {ends[0]}{low:g}, {high:g}{ends[1]}", value)


def validate_integer(name: str, value: Any, low: int, high: int | None = None) -> int:
    """Return ``value`` as an integer from ``low`` to ``high``, inclusive."""
    is_integer = isinstance(value, int | np.integer) and not isinstance(value, bool)
    if is_integer and value >= low and (high is None or value <= high):
        return int(value)
    bounds = f"of at least {low}" if high is None else f"from {low} to {high:,}"
    raise _build_parameter_error(name, f"an integer {bounds}", value)


def validate_boolean(name: str, value: Any) -> bool:
    if isinstance(value, (bool, np.bool_, int)) and value in (0, 1):
        return bool(value)
    raise _build_parameter_error(name, "True or False", value)


def validate_choice(name: str, value: Any, allowed: Collection[str]) -> str:
    if isinstance(value, str) and value in allowed:
        return value
    raise _build_parameter_error(name, "one of " + ", ".join(map(repr, allowed)), value)


def validate_eps(value: Any) -> float:
    return validate_float("eps", value, 1e-16, 0.5)


def validate_bin_count(name: str, value: Any) -> int:
    return validate_integer(name, value, 1, MAX_CALIBRATION_BINS)


def validate_confidence_level(value: Any) -> float:
    return validate_float("ci", value, 0, 1, "()")


def validate_seed(value: Any) -> int | None:
    return None if value is None else validate_integer("seed", value, 0)


def validate_not_none(name: str, value: ValueT | None, hint: str = "") -> ValueT:
    """Return ``value``, a parameter that names a required column."""
    if value is None:
        raise ValueError(f"`{name}` must be a column name; got None. {hint}".strip())
    return value


def validate_train_omitted(function_name: str, train: object) -> None:
    """Raise a ``TypeError`` if ``train`` was passed to a function that uses no base rates."""
    if train is not None:
        raise TypeError(
            f"{function_name}() uses no base rates, so omit `train`. Its options are "
            f"keyword-only, as in {function_name}(y_pred=...)."
        )


def parse_adjust(value: Any) -> bool:
    """Return whether the parameter ``adjust`` requests Holm's adjustment."""
    return value is not None and validate_choice("adjust", value, ["holm"]) == "holm"


def parse_missing(value: Any) -> bool:
    """Return whether the parameter ``missing`` requests that incomplete rows be dropped."""
    return validate_choice("missing", value, ("raise", "drop")) == "drop"


def parse_column_names(name: str, value: Any) -> list[Hashable]:
    """Convert one column name, or a non-empty list of distinct names, to a list."""
    if isinstance(value, pd.Index):  # Such as a slice of `frame.columns`.
        value = value.tolist()
    if not isinstance(value, (list, tuple)):
        return [value]
    is_hashable = all(isinstance(column_name, Hashable) for column_name in value)
    if value and is_hashable and len(set(value)) == len(value):
        return list(value)
    raise _build_parameter_error(name, "a column name or a list of distinct names", value)


def parse_optional_column_names(name: str, value: Any) -> list[Hashable]:
    """Convert as ``parse_column_names`` does, but also accept None and an empty list."""
    is_empty = value is None or (isinstance(value, list | tuple) and not value)
    return [] if is_empty else parse_column_names(name, value)
