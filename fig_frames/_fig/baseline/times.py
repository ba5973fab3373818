"""The exact order of the values of a ``past`` column, in one frame or across two."""

import datetime as dt
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from fig_frames._columnar.conversion import to_numeric_vector
from fig_frames._columnar.key_column import KeyColumn
from fig_frames._contracts.constraints import FINITE, ColumnSpec
from fig_frames._sources.base import FrameSource
from fig_frames._utils.formatting import format_values
from fig_frames._utils.typing import Array

NULL_RANK = -1

_NUMBERS = "numbers"
_YEAR_MONTH_PATTERN = re.compile(r"\d{4}-\d\d")
_EPOCH = dt.datetime(1970, 1, 1)
_MICROSECOND = dt.timedelta(microseconds=1)


class _Time(NamedTuple):
    kind: str
    """Only times of the same kind can be compared. It appears in errors."""
    position: Any
    """An integer, a float or a decimal. Python compares these with each other exactly."""


def rank_times(frames: Sequence[tuple[FrameSource, KeyColumn]]) -> list[Array]:
    """Return the dense rank of each frame's distinct times, among the times of all frames.

    A string that denotes a null, such as "NA", has ``NULL_RANK``.
    """
    categories = max((_get_ordered_categories(key) for _, key in frames), key=len)
    positions_by_category = {category: index for index, category in enumerate(categories)}
    times_by_frame = []
    for source, key in frames:
        if categories:
            times_by_frame.append(_read_categories(source, key, positions_by_category))
        else:
            times_by_frame.append(_read_times(source, key))
    _validate_same_kind(frames, times_by_frame)

    positions = sorted({time.position for times in times_by_frame for time in times if time})
    ranks = {position: rank for rank, position in enumerate(positions)}
    return [
        np.array([ranks[time.position] if time else NULL_RANK for time in times])
        for times in times_by_frame
    ]


def is_temporal_key(key: KeyColumn) -> bool:
    """Return whether all values of ``key`` are dates, times, periods or ISO 8601 strings."""
    try:
        times = map(_convert_time, _parse_numerals(key.to_list()))
        return all(time is not None and time.kind != _NUMBERS for time in times)
    except ValueError:
        return False


def _parse_numerals(values: list[Any]) -> list[Any]:
    """Replace each string that denotes a number with that number, or a null with None."""
    if not isinstance(values[0], str):
        return values
    numbers = np.asarray(to_numeric_vector(pa.array(values), ColumnSpec(None, FINITE)), float)
    parsed_values: list[Any] = []
    for value, number in zip(values, numbers.tolist(), strict=True):
        if math.isnan(number):
            parsed_values.append(None)
        elif math.isinf(number):
            parsed_values.append(value)
        else:
            # A float cannot represent every integer above 2**53.
            parsed_values.append(Decimal(value) if abs(number) >= 2**53 else number)
    return parsed_values


def _get_ordered_categories(key: KeyColumn) -> list[Any]:
    """Return the categories of an ordered categorical or an enum, and otherwise an empty list."""
    if isinstance(key.dtype, pl.Enum):
        return key.dtype.categories.to_list()
    is_unordered = isinstance(key.dtype, pd.CategoricalDtype) and not key.dtype.ordered
    return [] if key.categories is None or is_unordered else list(key.categories)


def _read_categories(
    source: FrameSource, key: KeyColumn, positions_by_category: dict[Any, int]
) -> list[_Time | None]:
    """Return each value's position among the categories, which may be those of the other frame."""
    values = key.to_list()
    positions = [positions_by_category.get(value, -1) for value in values]
    has_conflicting_order = bool(_get_ordered_categories(key)) and positions != sorted(positions)
    if has_conflicting_order or -1 in positions:
        problem = (
            f"has the values {format_values(values)}, which do not follow the ordered categories "
            f"of the other frame: {format_values(list(positions_by_category))}. Use the same "
            "categories in both frames."
        )
        raise source.build_column_error(key.name, problem, "same_id_type", values)
    return [_Time("categories", position) for position in positions]


def _read_times(source: FrameSource, key: KeyColumn) -> list[_Time | None]:
    times = []
    invalid_values = []
    for value in _parse_numerals(key.to_list()):
        try:
            times.append(_convert_time(value))
        except ValueError:
            invalid_values.append(value)
    if invalid_values:
        problem = (
            "must contain finite numbers, dates, times, periods, ISO 8601 strings or ordered "
            f"categories for `past`; got {format_values(invalid_values)}. Parse other date formats "
            "with pd.to_datetime() or Polars' str.to_datetime(), and convert names to an ordered "
            "categorical or an enum."
        )
        raise source.build_column_error(key.name, problem, "axis", invalid_values)
    return times


def _validate_same_kind(
    frames: Sequence[tuple[FrameSource, KeyColumn]], times_by_frame: Sequence[list[_Time | None]]
) -> None:
    roles_by_kind: dict[str, str] = {}
    for (source, key), times in zip(frames, times_by_frame, strict=True):
        for time in filter(None, times):
            roles_by_kind.setdefault(time.kind, source.role)
        if len(roles_by_kind) > 1:
            kinds = " and ".join(f"{kind} in {role}" for kind, role in roles_by_kind.items())
            message = (
                f"The `past` column {key.name!r} has {kinds}, which cannot be compared. Convert "
                "them to one dtype."
            )
            raise source.build_error(message, "same_id_type", key.name, list(roles_by_kind))


def _convert_time(value: Any) -> _Time | None:
    """Convert a value to its kind and position, or None for null. Raise ``ValueError`` if invalid.

    The position of a temporal value is in nanoseconds.
    """
    if value is None:
        return None
    if isinstance(value, str):
        is_month = _YEAR_MONTH_PATTERN.fullmatch(value.strip())
        value = dt.datetime.fromisoformat(value.strip() + ("-01" if is_month else ""))
    if isinstance(value, pd.Period):
        value = value.start_time
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, int | float | Decimal) and Decimal(value).is_finite():
        return _Time(_NUMBERS, value)
    if isinstance(value, dt.timedelta):
        return _Time("durations", _to_nanoseconds(value))
    if isinstance(value, dt.time):
        return _Time("times of day", _to_nanoseconds(dt.datetime.combine(_EPOCH, value) - _EPOCH))
    if not isinstance(value, dt.date):
        raise ValueError(value)
    if not isinstance(value, dt.datetime):
        value = dt.datetime.combine(value, dt.time())
    if value.tzinfo is None:
        return _Time("dates or times without a zone", _to_nanoseconds(value - _EPOCH))
    return _Time("times with a zone", _to_nanoseconds(value - _EPOCH.replace(tzinfo=dt.UTC)))


def _to_nanoseconds(duration: dt.timedelta) -> int:
    # Only a pandas Timedelta has nanoseconds.
    return duration // _MICROSECOND * 1_000 + getattr(duration, "nanoseconds", 0)
