"""Formatting of values and counts for error and warning messages."""

from collections.abc import Sequence
from typing import Any

_DEFAULT_VALUE_LIMIT = 5
_MAX_VALUE_LENGTH = 60


def format_values(values: Sequence[Any], limit: int = _DEFAULT_VALUE_LIMIT) -> str:
    """Join the reprs of the first ``limit`` distinct values, truncating each long one."""
    distinct_reprs = list(dict.fromkeys(map(repr, values)))
    joined = ", ".join(map(_truncate_repr, distinct_reprs[:limit]))
    return f"{joined} and more" if len(distinct_reprs) > limit else joined


def _truncate_repr(value_repr: str) -> str:
    if len(value_repr) <= _MAX_VALUE_LENGTH:
        return value_repr
    return f"{value_repr[:_MAX_VALUE_LENGTH]}..."


def format_count(count: int, noun: str) -> str:
    """Format a count with its singular or plural noun, such as "1,200 rows"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
