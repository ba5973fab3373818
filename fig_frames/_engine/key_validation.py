"""Validation that keys can be compared: IDs are unambiguous, and dtypes are compatible.

IDs are compared exactly, so "ann" and "ann " would be two students. Such a difference is invisible
and may be unintended, so ambiguous IDs raise. At least one ID of an ambiguous pair is unnormalized,
which is fast to rule out.
"""

import re
from collections import defaultdict
from collections.abc import Hashable
from enum import StrEnum
from typing import NamedTuple
from unicodedata import normalize

import narwhals.stable.v2 as nw
import pyarrow as pa
import pyarrow.compute as pc
from narwhals.stable.v2.dtypes import DType

from fig_frames._columnar.id_normalization import (
    INVISIBLE_CHARACTERS,
    UNNORMALIZED_ID_PATTERN,
    has_unnormalized_ids,
)
from fig_frames._columnar.vectors import (
    Vector,
    get_narwhals_dtype,
    get_native_dtype,
    is_all_null,
    is_string,
    to_arrow,
)
from fig_frames._contracts.coercion import is_string_dtype
from fig_frames._contracts.constraints import WHITESPACE, ColumnSpec
from fig_frames._contracts.exceptions import ContractError
from fig_frames._engine.plan import LookupJoin, QueryPlan
from fig_frames._sources.base import FrameSource
from fig_frames._utils.formatting import format_count, format_values


def validate_unambiguous_ids(source: FrameSource, column: ColumnSpec, *id_vectors: Vector) -> None:
    """Raise if distinct IDs are equal after normalization.

    ``id_vectors`` are the IDs of ``column``, and those of any frame that they are matched with.
    """
    if not any(map(has_unnormalized_ids, id_vectors)):
        return
    string_arrays = [to_arrow(ids).cast(pa.large_string()) for ids in id_vectors if is_string(ids)]
    unique_ids = pc.unique(pa.concat_arrays(string_arrays)).drop_null()

    variants_by_normalized_id = defaultdict(set)
    unnormalized_mask = pc.match_substring_regex(unique_ids, UNNORMALIZED_ID_PATTERN)
    for variant in unique_ids.filter(unnormalized_mask).to_pylist():
        variants_by_normalized_id[_normalize_id(variant)].add(variant)
    # A normalized form is a variant too, if it occurs in the data.
    normalized_mask = pc.is_in(unique_ids, pa.array(variants_by_normalized_id, unique_ids.type))
    for normalized_id in unique_ids.filter(normalized_mask).to_pylist():
        variants_by_normalized_id[normalized_id].add(normalized_id)

    variant_sets = sorted(
        sorted(variants)
        for normalized_id, variants in variants_by_normalized_id.items()
        if normalized_id and len(variants) > 1
    )
    if variant_sets:
        difference = "only in whitespace, invisible characters or the Unicode encoding of accents"
        raise build_ambiguous_id_error(source, column, variant_sets, difference)


def _normalize_id(raw_id: str) -> str:
    """Remove invisible characters and outer whitespace, unify other whitespace, and apply NFC."""
    visible_id = re.sub(f"[{INVISIBLE_CHARACTERS}]", "", raw_id)
    stripped_id = re.sub(f"[{WHITESPACE}]", " ", visible_id).strip(" ")
    return normalize("NFC", stripped_id)


def build_ambiguous_id_error(
    source: FrameSource, column: ColumnSpec, variant_sets: list[list[str]], difference: str
) -> ContractError:
    """Build the error for sets of variants of one ID. ``difference`` completes "IDs differ ..."."""
    problem = (
        f"is ambiguous: {format_count(len(variant_sets), 'set')} of IDs differ {difference}, such "
        f"as {format_values(variant_sets[0])}. Use one string for each ID, in every frame."
    )
    examples = [variant for variants in variant_sets for variant in variants]
    return source.build_column_error(column.name, problem, "distinct_ids", examples)


class _DtypeCategory(StrEnum):
    """Dtypes whose values can be compared. The strings appear in errors and ``failure_cases``."""

    STRING = "text"
    BINARY = "bytes"
    BOOLEAN = "booleans"
    AWARE_DATETIME = "times with a zone"
    NAIVE_DATETIME = "dates or times without a zone"
    DURATION = "durations"
    TIME = "times of day"
    NUMERIC = "numbers"


class _ClassifiedDtype(NamedTuple):
    dtype: DType
    category: _DtypeCategory


def _classify_dtype(dtype: DType, *, is_join_key: bool = False) -> _ClassifiedDtype:
    """Return ``dtype`` with its category. Every dtype without another category is numeric.

    A join key is only a string, binary or numeric, because the SQL sources report substitute dtypes
    for some temporal types, such as a naive timestamp for one with a time zone.
    """
    if is_string_dtype(dtype):
        category = _DtypeCategory.STRING
    elif dtype == nw.Binary:
        category = _DtypeCategory.BINARY
    elif is_join_key:
        category = _DtypeCategory.NUMERIC
    elif dtype == nw.Boolean:
        category = _DtypeCategory.BOOLEAN
    elif isinstance(dtype, nw.Datetime) and dtype.time_zone:
        category = _DtypeCategory.AWARE_DATETIME
    elif dtype in (nw.Datetime, nw.Date):
        category = _DtypeCategory.NAIVE_DATETIME
    elif dtype == nw.Duration:
        category = _DtypeCategory.DURATION
    elif dtype == nw.Time:
        category = _DtypeCategory.TIME
    else:
        category = _DtypeCategory.NUMERIC
    return _ClassifiedDtype(dtype, category)


def _get_vector_dtype(vector: Vector) -> DType:
    native_dtype = get_native_dtype(vector)
    # Decoded categories can be decimals with a scale above 38, which narwhals rejects.
    if isinstance(native_dtype, pa.DataType) and pa.types.is_decimal(native_dtype):
        return nw.Decimal(38, min(native_dtype.scale, 38))
    return get_narwhals_dtype(vector)


def has_joinable_dtypes(values: Vector, other_values: Vector) -> bool:
    """Return whether a join can compare ``values`` with ``other_values``."""
    first = _classify_dtype(_get_vector_dtype(values), is_join_key=True)
    second = _classify_dtype(_get_vector_dtype(other_values), is_join_key=True)
    return first.category == second.category


def _build_dtype_mismatch_error(
    source: FrameSource,
    name: Hashable,
    actual: _ClassifiedDtype,
    expected: _ClassifiedDtype,
    *,
    other_column: str,
    hint: str,
    failure_case: str,
) -> ContractError:
    """Build the error for column ``name``, whose dtype does not match that of ``other_column``."""
    problem = (
        f"contains {actual.category} ({actual.dtype}), but {other_column} contains "
        f"{expected.category} ({expected.dtype}), so no keys would match. {hint}"
    )
    return source.build_column_error(name, problem, "same_id_type", [failure_case])


def validate_join_dtype(
    source: FrameSource, plan: QueryPlan, lookup: LookupJoin, key_index: int, dtype: DType
) -> None:
    """Raise if the column ``lookup.on[key_index]``, of ``dtype``, cannot match the lookup's key."""
    key = lookup.keys[key_index]
    key_dtype = get_narwhals_dtype(key.levels)
    if dtype is key_dtype:
        return
    actual = _classify_dtype(dtype, is_join_key=True)
    expected = _classify_dtype(key_dtype, is_join_key=True)
    if actual.category == expected.category or is_all_null(key.values):
        return
    cast_call = '.astype("int64")' if source.library == "pandas" else ".cast(pl.Int64)"
    raise _build_dtype_mismatch_error(
        source,
        plan.columns[lookup.on[key_index]].name,
        actual,
        expected,
        other_column=f"{key.name!r} in {lookup.role}",
        hint=f"Cast the string column with {cast_call}, or read both columns as strings.",
        failure_case=str(dtype),
    )


def validate_comparable_dtypes(
    source: FrameSource, column: ColumnSpec, values: Vector, other_values: Vector, other_role: str
) -> None:
    """Raise unless the ``values`` of ``column`` are comparable with those in another frame.

    Concatenated keys share one array, so this distinguishes more categories than a join does.
    """
    for vector in (values, other_values):
        if len(vector) and is_all_null(vector):  # The dtype of an all-null column may be arbitrary.
            return
    actual = _classify_dtype(_get_vector_dtype(values))
    expected = _classify_dtype(_get_vector_dtype(other_values))
    if actual.category != expected.category:
        raise _build_dtype_mismatch_error(
            source,
            column.name,
            actual,
            expected,
            other_column=f"the corresponding column in {other_role}",
            hint="Cast both columns to the same dtype.",
            failure_case=actual.category.value,
        )
