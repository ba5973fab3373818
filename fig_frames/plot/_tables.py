"""The arguments and the columns of the result table that a plot draws."""

import inspect
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._contracts.column_resolution import find_matching_columns
from fig_frames._contracts.parameter_validation import parse_optional_column_names
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.dispatch import create_source
from fig_frames._utils.typing import Array
from fig_frames.plot._text import format_key_values

ValueT = TypeVar("ValueT")


def select_options(
    table_function: Callable[..., Any], arguments: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the keyword arguments for ``table_function`` among a plot function's ``locals()``."""
    return {
        name: arguments[name]
        for name, parameter in inspect.signature(table_function).parameters.items()
        if parameter.kind is parameter.KEYWORD_ONLY and name in arguments
    }


def resolve_column_names(frame: Frame, parameter: str, names: ColumnNames | None) -> list[Any]:
    """Return ``names`` as ``frame`` spells them, which is how its result tables name their keys.

    A missing column keeps its name, so that the table function reports it.
    """
    column_names = create_source(frame, "input").get_column_names()
    resolved_names = []
    for name in parse_optional_column_names(parameter, names):
        matching_names = find_matching_columns(name, column_names)
        resolved_names.append(matching_names[0] if matching_names else name)
    return resolved_names


def read_floats(table: ResultFrame, column: str) -> Array:
    """Return a column as floats, with NaN for null."""
    return np.asarray(table[column].to_numpy(), float)


def has_interval(table: ResultFrame, column: str) -> bool:
    return f"{column}_low" in table.columns


def read_estimates(
    table: ResultFrame, column: str, rows: Array | slice = slice(None)
) -> tuple[Array, Array]:
    """Return the values of ``column``, of shape (n_rows,), and the lengths of their error bars.

    The lengths have shape (2, n_rows): below and above the value. They are NaN without an interval.
    """
    values = read_floats(table, column)[rows]
    if not has_interval(table, column):
        return values, np.full((2, len(values)), np.nan)
    lower_bounds = read_floats(table, f"{column}_low")[rows]
    upper_bounds = read_floats(table, f"{column}_high")[rows]
    # A percentile interval from few sampling units can exclude its own estimate.
    return values, np.maximum([values - lower_bounds, upper_bounds - values], 0)


def format_keys(table: ResultFrame, columns: Sequence[Hashable]) -> list[str]:
    """Format each row's values in ``columns`` as one string, which is empty without columns."""
    if not columns:
        return [""] * len(table)
    labels = [format_key_values(table[column].to_list()) for column in columns]  # type: ignore[call-overload]
    return [", ".join(row) for row in zip(*labels, strict=True)]


def factorize_keys(table: ResultFrame, columns: Sequence[str]) -> Array:
    """Return an integer code for each row, which is equal for equal values in ``columns``."""
    labels = [format_key_values(table[column].to_list()) for column in columns]
    keys = list(zip(*labels, strict=True))
    codes_by_key = index_unique_values(keys)
    return np.array([codes_by_key[key] for key in keys])


def index_unique_values(values: Iterable[ValueT]) -> dict[ValueT, int]:
    """Map each distinct value to its index in the order of first occurrence."""
    return {value: index for index, value in enumerate(dict.fromkeys(values))}
