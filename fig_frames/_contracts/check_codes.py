"""The codes of the checks of a study's design, and the parameter ``ignore_checks``."""

from collections.abc import Collection
from typing import Any, Literal, TypeAlias, get_args

from fig_frames._contracts.parameter_validation import validate_choice

CheckCode: TypeAlias = Literal[
    "repeated_responses",
    "overlapping_folds",
    "unrelated_items",
    "shared_student_ids",
    "random_sample",
]
CheckCodes: TypeAlias = CheckCode | Collection[CheckCode]

_CHECK_CODES = get_args(CheckCode)


def parse_ignore_checks(value: Any) -> frozenset[str]:
    """Convert one check code, or a collection of them, to a set."""
    codes = value if isinstance(value, list | tuple | set | frozenset) else [value]
    return frozenset(validate_choice("ignore_checks", code, _CHECK_CODES) for code in codes)
