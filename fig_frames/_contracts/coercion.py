"""Coercion of a column to the type that its constraint requires, as narwhals expressions."""

import narwhals.stable.v2 as nw
from narwhals.stable.v2.dtypes import DType

from fig_frames._contracts.constraints import (
    AXIS,
    CLUSTER,
    GROUP,
    ID,
    WHITESPACE,
    ColumnMasks,
    ColumnSpec,
    is_exact_integer,
)
from fig_frames._contracts.exceptions import ContractError, FailureCases
from fig_frames._utils.typing import Library

_NUMERAL_PATTERN = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]{1,3})?$"
_NUMERAL_BY_BOOLEAN = {"true": "1", "false": "0"}
_NULL_STRINGS = ["", "na", "n/a", "nan", "null", "none", "#n/a", "<na>"]
_UNPARSEABLE_SENTINEL = "Infinity"
"""Replaces a non-numeric string. It violates every constraint, and errors quote the original."""


class MixedTypesError(Exception):
    """The values of a column have no common supported type. ``args`` has the type names."""

    def __str__(self) -> str:
        type_names = " and ".join(self.args)
        return f"a mix of {type_names}" if len(self.args) > 1 else type_names


def is_string_dtype(dtype: DType) -> bool:
    return dtype in (nw.String, nw.Categorical, nw.Enum)


def accepts_dtype(column: ColumnSpec, dtype: DType) -> bool:
    """Return whether ``dtype`` can be coerced to the type that the column's constraint requires."""
    if is_string_dtype(dtype) or dtype.is_numeric():
        return True
    if dtype == nw.Binary:
        return column.constraint.is_id or column.constraint == GROUP
    if dtype == nw.Boolean:
        return column.constraint != ID
    return column.constraint in (GROUP, AXIS, CLUSTER) and dtype.is_temporal()


def build_dtype_error(
    column: ColumnSpec, dtype: DType | MixedTypesError, role: str, library: Library
) -> ContractError:
    """Build the error for a column of the ``role`` frame that has an unsupported ``dtype``."""
    has_python_lists = isinstance(dtype, MixedTypesError) and list.__name__ in dtype.args
    if has_python_lists or isinstance(dtype, nw.List | nw.Array):
        hint = column.list_hint
    elif column.constraint.predicate is None:
        hint = "Cast it to strings."
    else:
        hint = "Cast it to a numeric dtype."
    return ContractError(
        f"Column {column.name!r} of the {role} frame must contain "
        f"{column.constraint.description}; got dtype {dtype}. {hint}",
        FailureCases("dtype", column.name, [str(dtype)], None, library),
    )


def coerce_column(
    column: ColumnSpec, raw_values: nw.Expr, dtype: DType
) -> tuple[nw.Expr, ColumnMasks]:
    """Return the coerced values, and the masks of the null and the invalid ones.

    Numeric columns become float64, and IDs become integers or strings.
    """
    predicate = column.constraint.predicate
    if predicate is not None:
        numbers = _coerce_to_float(raw_values, dtype, column.nullable)
        null_mask = _build_null_mask(numbers, dtype)
        return numbers, ColumnMasks(null_mask, ~(null_mask | predicate(numbers)))

    if is_string_dtype(dtype) and column.constraint != GROUP:
        strings = raw_values.cast(nw.String)
        return strings, ColumnMasks(strings.is_null() | _is_blank(strings), nw.lit(False))

    null_mask = _build_null_mask(raw_values, dtype)
    significand_bits = _get_significand_bits(dtype) if column.constraint.is_id else None
    if significand_bits is None:
        return raw_values, ColumnMasks(null_mask, nw.lit(False))
    floats = raw_values.cast(nw.Float64)
    is_valid = is_exact_integer(floats, significand_bits).fill_null(False)
    integers = nw.when(is_valid).then(floats).cast(nw.Int64)
    return integers, ColumnMasks(null_mask, ~(null_mask | is_valid))


def _build_null_mask(values: nw.Expr, dtype: DType) -> nw.Expr:
    return values.is_null() | values.is_nan() if dtype.is_float() else values.is_null()


def _coerce_to_float(raw_values: nw.Expr, dtype: DType, nullable: bool) -> nw.Expr:
    if is_string_dtype(dtype):
        return _parse_numbers(raw_values)
    numbers = raw_values.cast(nw.Float64)
    if dtype.is_float() and nullable:
        return nw.when(~numbers.is_nan()).then(numbers)
    return numbers


def _is_blank(strings: nw.Expr) -> nw.Expr:
    # Stripping is slow, and the first character rules out most strings.
    may_be_blank = (strings < "!") | (strings >= "\u00a0")
    return nw.when(may_be_blank).then(strings.str.strip_chars(WHITESPACE) == "").otherwise(False)


def _get_significand_bits(dtype: DType) -> int | None:
    """Return the bits of an integer that ``dtype`` stores exactly, or None if it is not lossy."""
    if dtype.is_float():
        if dtype == nw.Float64:
            return 53
        return 24 if dtype == nw.Float32 else 11
    return 53 if isinstance(dtype, nw.Decimal) and dtype.scale else None


def _parse_numbers(raw_values: nw.Expr) -> nw.Expr:
    # Only numerals reach the cast, because each backend fails differently on other strings.
    strings = raw_values.cast(nw.String).str.strip_chars(WHITESPACE).str.to_lowercase()
    is_not_null = ~strings.is_in(_NULL_STRINGS) & ~strings.is_null()
    fallback: nw.Expr = nw.when(is_not_null).then(nw.lit(_UNPARSEABLE_SENTINEL))
    for boolean, numeral in _NUMERAL_BY_BOOLEAN.items():
        fallback = nw.when(strings == boolean).then(nw.lit(numeral)).otherwise(fallback)
    is_numeral = strings.str.contains(_NUMERAL_PATTERN)
    return nw.when(is_numeral).then(strings).otherwise(fallback).cast(nw.Float64)
