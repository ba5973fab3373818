"""Dtype inference for unpacked values, and detection of padding and nulls among them."""

import contextlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fig_frames._columnar.conversion import to_vector
from fig_frames._columnar.vectors import Vector, is_integer, is_string, to_arrow
from fig_frames._contracts.constraints import FINITE, ID, WHITESPACE, ColumnSpec
from fig_frames._engine.array_validator import ArrayValidator
from fig_frames._reshape.list_parser import normalize_vector
from fig_frames._utils.typing import Array

PADDING = -1
_PADDING_PATTERN = r"^-1(\.0*)?$"
_NULL_LITERAL_PATTERN = r"^(nan|NaN|None|NA|<NA>|#?N/A|n/a|null|NULL)$"
_NON_TEXT_PATTERN = r"(?i)^([+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)|true|false|)$"
_QUOTED_PATTERN = r"""^(?:'(.*)'|"(.*)")$"""


def coerce_numeric(values: Vector, column: ColumnSpec, validator: ArrayValidator) -> Array:
    """Return integers unchanged, and convert other values to finite floats, with NaN for null."""
    if isinstance(values, np.ndarray):
        if is_integer(values):
            return values
        if not np.isinf(values).any():
            return values.astype(float, copy=False)
    return validator.validate_numeric(values, ColumnSpec(column.name, FINITE, nullable=True))


def coerce_ids(values: Vector, column: ColumnSpec, validator: ArrayValidator) -> Vector:
    """Validate and normalize IDs that the input stored with a dtype, not in a joined string."""
    if is_integer(values) and np.can_cast(np.asarray(values).dtype, np.int64):
        return np.asarray(values, np.int64)
    if not len(values):
        return values
    codes, unique_ids = validator.factorize_keys(values, ColumnSpec(column.name, ID, nullable=True))
    return unique_ids.values.take(codes)


def normalize_tokens(tokens: Vector) -> Vector:
    """Strip the whitespace and quotes that a list's repr puts around each element.

    Strings are returned dictionary-encoded, with null for an empty string or a null literal.
    Integers are returned unchanged.
    """
    if not is_string(tokens):
        return tokens
    encoded = pc.dictionary_encode(tokens)
    dictionary = _replace_null_literals(pc.utf8_trim(encoded.dictionary, WHITESPACE))
    dictionary = pc.replace_substring_regex(dictionary, _QUOTED_PATTERN, r"\1\2")
    dictionary = pc.if_else(pc.equal(dictionary, ""), None, dictionary)
    return to_arrow(pa.DictionaryArray.from_arrays(encoded.indices, dictionary, safe=False))


def _replace_null_literals(tokens: Any) -> Any:
    """Replace unquoted literals such as None and NA with null, unless ``tokens`` has unquoted text.

    In "Sums,None", None may be a name. In "[1.5, None]" and "['Sums', None]", it is null.
    """
    null_mask = _match_pattern(tokens, _NULL_LITERAL_PATTERN)
    if not null_mask.any():
        return tokens
    literal_mask = null_mask | _match_pattern(tokens, _NON_TEXT_PATTERN)
    literal_mask |= _match_pattern(tokens, _QUOTED_PATTERN)
    return pc.if_else(null_mask, None, tokens) if literal_mask.all() else tokens


def cast_tokens(tokens: Any, *, allow_floats: bool = False) -> Vector:
    """Cast the output of ``normalize_tokens`` to int64 if that is lossless, unlike for "007".

    With ``allow_floats``, decimals are cast to float64, unless two distinct strings such as "1.1"
    and "1.10" would become equal. Otherwise the result has strings.
    """
    if not _has_string_values(tokens):
        if isinstance(tokens, np.ndarray):
            return tokens.astype(np.int64)
        integers: Vector = tokens.cast(pa.int64())
        return integers
    # Unused dictionary entries, such as padding, must not affect the dtype.
    used_codes = pc.dictionary_encode(tokens.indices)
    used_strings = tokens.dictionary.take(used_codes.dictionary)
    return to_vector(_cast_losslessly(used_strings, allow_floats).take(used_codes.indices))


def _cast_losslessly(strings: Any, allow_floats: bool) -> Any:
    """Cast an Arrow string array by the rules of ``cast_tokens``, or return it unchanged."""
    are_integral_floats = pc.all(pc.ends_with(strings, ".0")).as_py()
    # Floats with nulls, such as "1.0,nan", remain floats.
    should_strip = are_integral_floats and not (allow_floats and strings.null_count)
    integer_strings = pc.utf8_slice_codeunits(strings, 0, -2) if should_strip else strings
    with contextlib.suppress(pa.ArrowInvalid):
        integers = integer_strings.cast(pa.int64())
        if integers.cast(strings.type).equals(integer_strings):
            return integers
    if allow_floats and pc.any(pc.match_substring(strings, ".")).as_py():
        with contextlib.suppress(pa.ArrowInvalid):
            floats = strings.cast(pa.float64())
            if pc.count_distinct(floats) == pc.count_distinct(strings):
                return floats
    return strings


def get_padding_mask(items: Vector) -> Array:
    """Return a mask of the items that equal ``PADDING``, as a number or as a string."""
    if _has_string_values(items):
        return _match_pattern(items, _PADDING_PATTERN)
    return np.asarray(np.asarray(items) == PADDING)


def get_null_or_nan_mask(values: Vector) -> Array:
    if isinstance(values, np.ndarray):
        return np.asarray(np.isnan(values))
    return np.asarray(pc.is_null(normalize_vector(values), nan_is_null=True))


def get_null_item_mask(items: Vector) -> Array:
    """Return a mask of the items that are null, NaN or the repr of either, such as "None"."""
    null_mask = get_null_or_nan_mask(items)
    if _has_string_values(items):
        return np.asarray(null_mask | _match_pattern(items, _NULL_LITERAL_PATTERN))
    return null_mask


def _has_string_values(values: Any) -> bool:
    """Return whether ``values`` has strings, dictionary-encoded or not."""
    return is_string(getattr(values, "dictionary", values))


def _match_pattern(strings: Any, pattern: str) -> Array:
    """Return a mask of the ``strings``, dictionary-encoded or not, that match ``pattern``."""
    match_mask = pc.match_substring_regex(getattr(strings, "dictionary", strings), pattern)
    if not is_string(strings):
        match_mask = match_mask.take(strings.indices)
    return np.asarray(match_mask.fill_null(False))
