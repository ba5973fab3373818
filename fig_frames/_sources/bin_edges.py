"""Conversion of bin edges between the dtype of a column and float64 coordinates.

The coordinate of a number is its value. That of a date, time or duration is in microseconds.
"""

import contextlib
import datetime
from collections.abc import Hashable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from fig_frames._columnar.key_column import KeyColumn
from fig_frames._columnar.vectors import to_arrow
from fig_frames._contracts.constraints import ColumnSpec
from fig_frames._contracts.exceptions import ContractError
from fig_frames._sources.base import EagerSource
from fig_frames._utils.typing import Array

_EXACT_INTEGER_LIMIT = 2.0**53
_YEAR_1, _YEAR_10_000 = np.array(["0001", "10000"], "datetime64[us]").astype(float)
_PARSE_ERRORS = (ValueError, OverflowError)


class BinIntervals(NamedTuple):
    """The lower and the upper edge of each bin."""

    low: KeyColumn
    high: KeyColumn

    def take_or_null(self, indices: Array) -> "BinIntervals":
        return BinIntervals(self.low.take_or_null(indices), self.high.take_or_null(indices))


class BinEdgeConverter(NamedTuple):
    """Converts the bin edges of the column ``name``."""

    name: Hashable
    arrow_dtype: Any
    result_dtype: Any
    """The pandas or Polars dtype of the edges in a result, or None to use ``arrow_dtype``."""

    @classmethod
    def from_column(cls, source: EagerSource, column: ColumnSpec) -> "BinEdgeConverter":
        arrow_dtype = to_arrow(source.read_vector(column)[:0]).type
        if pa.types.is_dictionary(arrow_dtype):
            return cls(column.name, arrow_dtype.value_type, None)
        return cls(column.name, arrow_dtype, source.get_dtype(column.name))

    def _get_microsecond_dtype(self) -> Any:
        """Return the column's temporal dtype with microsecond unit, or None if it is numeric."""
        if pa.types.is_timestamp(self.arrow_dtype) or pa.types.is_date(self.arrow_dtype):
            return pa.timestamp("us", getattr(self.arrow_dtype, "tz", None))
        if pa.types.is_duration(self.arrow_dtype):
            return pa.duration("us")
        return pa.time64("us") if pa.types.is_time(self.arrow_dtype) else None

    def build_intervals(self, low: Array, high: Array) -> BinIntervals:
        """Convert the coordinates ``low`` and ``high``, each of shape (bin_count,), to intervals.

        The edges have the column's dtype, unless it cannot represent all of them exactly.
        """
        edges = self._build_edge_column(np.concatenate([low, high]))
        bin_indices = np.arange(len(low))
        return BinIntervals(
            edges.take(bin_indices).rename("x_low"),
            edges.take(bin_indices + len(low)).rename("x_high"),
        )

    def _build_edge_column(self, coordinates: Array) -> KeyColumn:
        microsecond_dtype = self._get_microsecond_dtype()
        is_temporal = microsecond_dtype is not None
        is_integer = pa.types.is_integer(self.arrow_dtype)
        if is_integer:
            self._validate_integer_range(coordinates)
        if is_temporal:
            self._validate_temporal_range(coordinates)
            edges = to_arrow(coordinates.astype(np.int64)).cast(microsecond_dtype)
        else:
            edges = to_arrow(coordinates)
        if is_temporal or is_integer or pa.types.is_floating(self.arrow_dtype):
            with contextlib.suppress(pa.ArrowInvalid):
                cast_edges = edges.cast(self.arrow_dtype)
                round_trip_edges = cast_edges.cast(edges.type)
                if np.array_equal(np.asarray(round_trip_edges), np.asarray(edges)):
                    return KeyColumn(self.name, cast_edges, self.result_dtype)
        return KeyColumn(self.name, edges)

    def _validate_integer_range(self, coordinates: Array) -> None:
        finite_coordinates = coordinates[np.isfinite(coordinates)]
        if (abs(finite_coordinates) >= _EXACT_INTEGER_LIMIT).any():
            raise ContractError(
                f"Column {self.name!r} or its bin edges have integers of magnitude 2**53 or more, "
                "which floats cannot represent exactly. Convert the column to dates if it "
                "contains timestamps, or subtract its minimum."
            )

    def _validate_temporal_range(self, coordinates: Array) -> None:
        if not _YEAR_1 <= coordinates.min() <= coordinates.max() < _YEAR_10_000:
            raise ContractError(
                f"Column {self.name!r} or its bin edges reach the limit of the years 1 to 9999, as "
                'datetime.max does. If such a value means "unknown", replace it with null and pass '
                'missing="drop". Otherwise, pass edges within that range as `bins`.'
            )

    def convert_edge(self, edge: Any) -> float:
        """Return the coordinate of ``edge``, an element of the parameter ``bins``."""
        microsecond_dtype = self._get_microsecond_dtype()
        if microsecond_dtype is None:
            return self._convert_number(edge)
        if pa.types.is_duration(microsecond_dtype):
            return self._convert_duration(edge)
        if pa.types.is_time(microsecond_dtype):
            return self._convert_time(edge)
        return self._convert_timestamp(edge, microsecond_dtype.tz)

    def _convert_number(self, edge: Any) -> float:
        # NumPy's timedelta64 is a subclass of np.number.
        is_duration = isinstance(edge, np.timedelta64)
        if isinstance(edge, int | float | Decimal | np.number) and not is_duration:
            with contextlib.suppress(*_PARSE_ERRORS):
                if pa.types.is_floating(self.arrow_dtype):
                    # Round to the column's precision: the float32 0.7 is below the float64 0.7.
                    return float(self.arrow_dtype.to_pandas_dtype()(edge))
                return float(edge)
        raise self._build_edge_error(edge, "numbers")

    def _convert_duration(self, edge: Any) -> float:
        if isinstance(edge, datetime.timedelta | np.timedelta64):
            with contextlib.suppress(*_PARSE_ERRORS):
                return float(pd.Timedelta(edge) // pd.Timedelta(microseconds=1))
        raise self._build_edge_error(edge, "durations")

    def _convert_time(self, edge: Any) -> float:
        with contextlib.suppress(*_PARSE_ERRORS):
            time = datetime.time.fromisoformat(edge) if isinstance(edge, str) else edge
            if isinstance(time, datetime.time) and not time.tzinfo:
                return float(pa.scalar(time, pa.time64("us")).value)
        raise self._build_edge_error(edge, 'times of day without a time zone, such as "08:30"')

    def _convert_timestamp(self, edge: Any, time_zone: str | None) -> float:
        expected = 'dates or times, such as "2024-09-01"'
        if not time_zone:
            expected += ", without a time zone"
        with contextlib.suppress(*_PARSE_ERRORS):
            value = datetime.datetime.fromisoformat(edge) if isinstance(edge, str) else edge
            if isinstance(value, datetime.date | np.datetime64) and not pd.isna(value):
                timestamp = pd.Timestamp(value).as_unit("us")
                if time_zone and not timestamp.tz:
                    expected = (
                        "times that are neither skipped nor repeated by a clock change in "
                        f'{time_zone}, or times with a UTC offset such as "-05:00"'
                    )
                    timestamp = _localize_timestamp(timestamp, time_zone)
                if not pd.isna(timestamp) and bool(timestamp.tz) == bool(time_zone):
                    return float(timestamp.asm8.astype(np.int64))
        raise self._build_edge_error(edge, expected)

    def _build_edge_error(self, edge: Any, expected: str) -> ValueError:
        return ValueError(
            f"The edges in `bins` must be {expected}, to match column {self.name!r}; got {edge!r}."
        )


def _localize_timestamp(timestamp: pd.Timestamp, time_zone: str) -> Any:
    """Attach ``time_zone`` to the naive ``timestamp``.

    Midnight denotes the first instant of its date. Any other time that is nonexistent or ambiguous
    gives NaT.
    """
    if timestamp.time() == datetime.time():
        return timestamp.tz_localize(time_zone, ambiguous=True, nonexistent="shift_forward")
    return timestamp.tz_localize(time_zone, ambiguous="NaT", nonexistent="NaT")
