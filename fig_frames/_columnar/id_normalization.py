"""Detection and matching of IDs that differ only in their formatting.

IDs are compared exactly, so "ann" and "ann " would be two students. The data does not show whether
that is intended, so such ambiguous IDs are rejected. At least one ID of an ambiguous pair is
unnormalized, and it is fast to verify that a column has no unnormalized ID.
"""

import contextlib
import re
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fig_frames._columnar.key_column import KeyColumn
from fig_frames._columnar.vectors import (
    Vector,
    cast_if_needed,
    is_string,
    is_visible_ascii,
    to_arrow,
)
from fig_frames._contracts.constraints import WHITESPACE
from fig_frames._utils.typing import Array

INVISIBLE_CHARACTERS = "\\x00\u00ad\u200b\u200e\u200f\u2060\ufeff"
_DECOMPOSED_CHARACTERS = "\u0300-\u036f\u1100-\u11ff\u3099\u309a"
UNNORMALIZED_ID_PATTERN = (
    f"^ | $|[{WHITESPACE.replace(' ', '')}{INVISIBLE_CHARACTERS}{_DECOMPOSED_CHARACTERS}]"
)
"""A regular expression that has the same meaning on every backend."""
_ZERO_PADDING_PATTERN = re.compile(r"(?<![\d.])0+(?=\d)|(?<=\d)\.0+$")
_ISO_DATE_PATTERN = re.compile(r"\d{4}-\d\d-\d\d")
_LONG_NUMBER_PATTERN = re.compile(r"[1-9]\d{15,}|\d([.,]\d+)?[eE]\+\d\d")
_SPREADSHEET_DIGIT_COUNT = 15


def _normalize_id(value: object) -> str:
    """Return a form of ``value`` that is invariant to a round trip through a file or spreadsheet.

    A round trip can change the letter case, drop leading zeros, append ".0", and reformat dates
    and nulls.
    """
    string = "" if value is None else str(value).strip()
    if _ISO_DATE_PATTERN.match(string):
        with contextlib.suppress(ValueError):
            timestamp = datetime.fromisoformat(string)
            string = str(timestamp.astimezone(UTC) if timestamp.tzinfo else timestamp)
    return _ZERO_PADDING_PATTERN.sub("", string.casefold())


def match_normalized_ids(unique_ids: KeyColumn, query_ids: KeyColumn) -> Array:
    """Return the index in ``unique_ids`` of each element of ``query_ids``, or -1 without a match.

    An exact string match takes precedence over a match of the normalized forms.
    """
    values = unique_ids.to_list()
    index_by_normalized_id = {_normalize_id(value): index for index, value in enumerate(values)}
    index_by_string = {str(value): index for index, value in enumerate(values) if value is not None}
    indices = [
        index_by_string.get(str(value), index_by_normalized_id.get(_normalize_id(value), -1))
        for value in query_ids.to_list()
    ]
    return np.array(indices, np.intp)


def find_rounded_ids(ids: Sequence[object]) -> list[object]:
    """Return the long numeric IDs that appear rounded to a spreadsheet's 15 significant digits.

    The result is empty unless more than half of the long numeric IDs appear rounded.
    """
    long_ids = [value for value in ids if _LONG_NUMBER_PATTERN.fullmatch(str(value))]
    rounded_ids = [value for value in long_ids if _is_rounded_number(str(value))]
    return rounded_ids if 2 * len(rounded_ids) > len(long_ids) else []


def _is_rounded_number(numeral: str) -> bool:
    if not numeral.isdecimal():  # Scientific notation.
        return True
    has_only_trailing_zeros = not numeral[_SPREADSHEET_DIGIT_COUNT:].strip("0")
    return has_only_trailing_zeros or 2**53 < int(numeral) == float(numeral)


def has_unnormalized_ids(ids: Vector) -> bool:
    """Return whether any element of ``ids`` matches ``UNNORMALIZED_ID_PATTERN``."""
    if not is_string(ids):
        return False
    strings = cast_if_needed(to_arrow(ids), pa.large_string())
    if is_visible_ascii(strings):
        return False
    return bool(pc.any(pc.match_substring_regex(strings, UNNORMALIZED_ID_PATTERN)).as_py())
