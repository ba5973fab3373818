"""Errors for invalid rows, nulls and empty frames. These scans run only after a plan fails."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from fig_frames._contracts.constraints import ColumnMasks, ColumnSpec, RowMasks, compute_row_masks
from fig_frames._contracts.exceptions import (
    MAX_FAILURE_CASES,
    ContractError,
    FailureCases,
    combine_errors,
)
from fig_frames._engine.dispatch import get_executor
from fig_frames._engine.plan import Aggregation, ColumnMapping, GroupBy, QueryPlan, aggregate_count
from fig_frames._sources.base import FrameSource
from fig_frames._utils.formatting import format_count, format_values
from fig_frames._utils.typing import ColumnExpression


def build_nondeterministic_source_error(source: FrameSource) -> ContractError:
    return ContractError(
        f"The {source.role} frame returned different rows when it was scanned again. "
        "Collect it, or make its query deterministic."
    )


@contextmanager
def extend_dtype_error(source: FrameSource, plan: QueryPlan) -> Iterator[None]:
    """Extend an error for one column's dtype with those for all other required columns."""
    try:
        yield
    except ContractError as error:
        columns = _get_required_columns(source, plan)
        other_columns = {
            alias: column
            for alias, column in columns.items()
            if column.name != error.failure.column
        }
        if error.failure.check != "dtype" or len(other_columns) == len(columns):
            raise
        raise combine_errors([error, *_find_column_errors(source, plan, other_columns)]) from None


def _get_required_columns(source: FrameSource, plan: QueryPlan) -> dict[str, ColumnSpec]:
    """Return the columns of ``plan``, followed by those that a later scan would validate."""
    later_columns = {
        f"later_{alias}": column
        for alias, column in source.required_columns.items()
        if column not in plan.columns.values()
    }
    return {**plan.columns, **later_columns}


def _find_column_errors(
    source: FrameSource, plan: QueryPlan, columns: Mapping[str, ColumnSpec]
) -> list[ContractError]:
    """Return the errors for the dtypes of ``columns``, and for the values of the readable ones."""
    dtype_errors: list[ContractError] = []
    while columns:
        try:
            return [*dtype_errors, *_RowProfile(source, columns).build_column_errors(plan)]
        except ContractError as error:
            dtype_errors.append(error)
            name = error.failure.column
            if all(column.name != name for column in columns.values()):
                break
            columns = {alias: column for alias, column in columns.items() if column.name != name}
    return dtype_errors


def build_invalid_rows_error(source: FrameSource, plan: QueryPlan) -> ContractError:
    """Scan ``source`` again, and build one error for all violations in ``plan.columns``."""
    profile = _RowProfile(source, plan.columns)
    column_errors = profile.build_column_errors(plan)
    if column_errors:
        required_columns = _get_required_columns(source, plan)
        if len(required_columns) > len(plan.columns):
            column_errors = _find_column_errors(source, plan, required_columns) or column_errors
        return combine_errors(column_errors)

    if profile.get_count("n") == profile.get_count("empty"):
        if source.was_nonempty:
            return build_nondeterministic_source_error(source)
        return _build_empty_source_error(source)

    aliases_with_nulls = [alias for alias in plan.columns if profile.has_forbidden_nulls(alias)]
    has_inner_join = any(lookup.is_inner for lookup in plan.lookups)
    if not profile.get_count("valid") or (aliases_with_nulls and has_inner_join):
        alias_with_most_nulls = max(aliases_with_nulls, key=profile.get_null_count)
        return profile.build_null_error(alias_with_most_nulls, "No complete rows remain.")

    # This scan found no cause for the failure of the first one, so their rows must have differed.
    return build_nondeterministic_source_error(source)


class _RowProfile:
    """The counts of a source's null and invalid values, and the errors that report them."""

    def __init__(self, source: FrameSource, columns: Mapping[str, ColumnSpec]) -> None:
        self._source = source
        self._columns = columns
        group_by = GroupBy((), partial(_count_masks, columns))
        self._plan = QueryPlan(columns, [group_by], validate_rows=False)
        self._tables, _ = get_executor(source).execute_plan(source, self._plan)

    def get_count(self, name: str) -> int:
        """Return the row count "n", "valid", "empty", "null_<alias>" or "invalid_<alias>"."""
        return self._tables[0].sum_column(name) if self._tables else 0

    def get_null_count(self, alias: str) -> int:
        """Return the number of nulls in a column, excluding rows that are null in every column."""
        return self.get_count(f"null_{alias}") - self.get_count("empty")

    def has_forbidden_nulls(self, alias: str) -> bool:
        return not self._columns[alias].nullable and self.get_null_count(alias) > 0

    def build_column_errors(self, plan: QueryPlan) -> list[ContractError]:
        """Build an error for each column with invalid values, then for each with forbidden nulls.

        ``plan`` determines whether nulls are errors, and their hint.
        """
        errors = [
            self._build_invalid_value_error(alias)
            for alias in self._columns
            if self.get_count(f"invalid_{alias}")
        ]
        if not plan.drop_missing:
            hint = plan.null_hint or self._source.null_hint
            aliases_with_nulls = filter(self.has_forbidden_nulls, self._columns)
            errors += [self.build_null_error(alias, hint) for alias in aliases_with_nulls]
        return errors

    def _build_invalid_value_error(self, alias: str) -> ContractError:
        column = self._columns[alias]
        mask_name = f"invalid_{alias}"
        values, labels = self._fetch_examples(alias, mask_name)
        location = _format_location(self.get_count(mask_name), labels)
        problem = (
            f"must contain {column.constraint.description}; got invalid values in {location}: "
            f"{format_values(values)}. {_get_invalid_value_hint(column, values)}"
        )
        return self._build_error(column, problem, column.constraint.name, values, labels)

    def build_null_error(self, alias: str, hint: str) -> ContractError:
        values, labels = self._fetch_examples(alias, f"null_{alias}")
        location = _format_location(self.get_null_count(alias), labels)
        problem = f"must not contain nulls; got nulls in {location}. {hint}"
        return self._build_error(self._columns[alias], problem, "not_nullable", values, labels)

    def _fetch_examples(self, alias: str, mask_name: str) -> tuple[list[Any], list[Any]]:
        """Return the values and labels of the first non-empty rows in which the mask is true."""
        # Dask pickles the predicate, which therefore must not capture `self` and its source.
        columns = self._columns

        def is_example(row: ColumnMapping) -> ColumnExpression:
            return row[mask_name] & ~_combine_masks(columns, row).empty

        rows, labels = get_executor(self._source).fetch_matching_rows(
            self._source, self._plan, is_example, [alias], MAX_FAILURE_CASES
        )
        return [value for (value,) in rows], labels

    def _build_error(
        self, column: ColumnSpec, problem: str, check: str, values: list[Any], labels: list[Any]
    ) -> ContractError:
        return ContractError(
            f"Column {column.name!r} of the {self._source.role} frame {problem}",
            FailureCases(check, column.name, values, labels or None, self._source.library),
        )


def _combine_masks(columns: Mapping[str, ColumnSpec], row: ColumnMapping) -> RowMasks:
    masks_by_alias = {
        alias: ColumnMasks(row[f"null_{alias}"], row[f"invalid_{alias}"]) for alias in columns
    }
    return compute_row_masks(masks_by_alias, columns)


def _count_masks(columns: Mapping[str, ColumnSpec], row: ColumnMapping) -> dict[str, Aggregation]:
    row_masks = _combine_masks(columns, row)
    masks = {**row, "valid": row_masks.valid, "empty": row_masks.empty}
    return {name: aggregate_count(mask) for name, mask in masks.items()}


def _format_location(row_count: int, labels: Sequence[Any]) -> str:
    location = format_count(row_count, "row")
    return f"{location} (first at row {labels[0]})" if labels else location


def _get_invalid_value_hint(column: ColumnSpec, values: Sequence[Any]) -> str:
    if isinstance(column.name, str) and column.name in values:
        return "The header is repeated as a data row, as in concatenated files. Remove those rows."
    return column.constraint.get_hint(values)


def _build_empty_source_error(source: FrameSource) -> ContractError:
    hint = "Check the filter or the file that produced it."
    if any("\r" in str(name) for name in source.get_column_names()):
        hint = "Its column names contain carriage returns: read the file with eol_char='\\r'."
    message = f"The {source.role} frame is empty: it has no row with a non-null value. {hint}"
    return source.build_error(message, "not_empty")
