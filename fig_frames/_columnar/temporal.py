"""Conversion of the time unit and the time zone of temporal Arrow arrays."""

import re
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pyarrow as pa

from fig_frames._columnar.vectors import ArrowArray, get_null_mask
from fig_frames._utils.typing import Array

_UTC_OFFSET_PATTERN = re.compile(r"(?:UTC?|GMT)?([+-])(\d\d?):?(\d\d)?")
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def to_integer_ticks(values: ArrowArray, unit: str) -> tuple[ArrowArray, Array]:
    """Convert temporal ``values`` to int64 counts of ``unit``.

    Return the counts, and a mask of those that were converted without truncation or overflow.
    """
    if pa.types.is_date(values.type):
        values = values.cast(pa.timestamp("s"))
    storage_dtype = pa.int64() if values.type.bit_width == 64 else pa.int32()
    ticks = np.asarray(values.cast(storage_dtype).fill_null(0), np.int64)
    input_resolution = _TICKS_PER_SECOND[values.type.unit]
    output_resolution = _TICKS_PER_SECOND[unit]
    if input_resolution > output_resolution:
        ticks, remainders = np.divmod(ticks, input_resolution // output_resolution)
        exact_mask = remainders == 0
    else:
        multiplier = output_resolution // input_resolution
        exact_mask = np.abs(ticks) <= (2**63 - 1) // multiplier
        ticks = ticks * multiplier
    return pa.array(ticks, mask=get_null_mask(values)), exact_mask


def convert_time_zone(values: ArrowArray, time_zone: str) -> ArrowArray:
    """Convert time-zone-aware timestamps to ``time_zone``, the setting of an SQL session.

    Values of any other dtype are returned unchanged.
    """
    if not getattr(values.type, "tz", None):
        return values
    offset_match = _UTC_OFFSET_PATTERN.fullmatch("+0" if time_zone == "Z" else time_zone)
    if offset_match:
        sign, hours, minutes = offset_match.groups()
        time_zone = f"{sign}{hours:0>2}:{minutes or '00'}"
    else:
        try:
            ZoneInfo(time_zone)
        except ZoneInfoNotFoundError:
            raise ValueError(
                f"The session time zone {time_zone!r} is not in Python's time zone database. "
                'Set it to an IANA name such as "America/Los_Angeles".'
            ) from None
    return values.cast(pa.timestamp(values.type.unit, time_zone))
