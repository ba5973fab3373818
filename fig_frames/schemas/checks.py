"""The pandera checks of the schemas. Pickles name this module, and saved schemas its functions."""

import importlib
import json
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
import polars as pl
from pandera.api.checks import Check
from pandera.api.extensions import register_check_method
from pandera.config import CONFIG

from fig_frames._contracts.constraints import (
    BOOLEAN,
    COUNT,
    ID,
    KEY_PART,
    LABEL,
    OUTCOME,
    PROBABILITY,
    TOKEN_PROBABILITY,
    ColumnConstraint,
    ColumnSpec,
)
from fig_frames._contracts.exceptions import ContractError
from fig_frames._engine import QueryPlan, execute_plan
from fig_frames._items.api.check import check_item_results
from fig_frames._items.column_contract import CONSTRAINTS
from fig_frames._labels.instrument import Instrument, Instruments, validate_instruments
from fig_frames._sources.dispatch import create_source
from fig_frames._utils.expressions import reduce_and, reduce_or
from fig_frames._utils.formatting import format_values
from fig_frames._utils.typing import Array, Library
from fig_frames.schemas._casts import has_truncating_cast
from fig_frames.schemas._row_masks import compute_masks, compute_violation_masks, filter_rows
from fig_frames.schemas._running_schema import (
    is_pandera_dropping_rows,
    raise_despite_dropping,
    validate_no_truncating_cast,
)

GROUP_ROLE = "by"
ROLE_METADATA_KEY = "fig_frames_role"
_CONSTRAINT_BY_SAVED_NAME = {
    "identifier": ID,
    "key_part": KEY_PART,
    "label": LABEL,
    "binary_outcome": OUTCOME,
    "probability": PROBABILITY,
    "token_probability": TOKEN_PROBABILITY,
    "flag": BOOLEAN,
    "count": COUNT,
}
"""Saved schemas contain these names, so they must never change."""
SAVED_NAME_BY_CONSTRAINT = {
    constraint: name for name, constraint in _CONSTRAINT_BY_SAVED_NAME.items()
}


def _register_check(*statistics: str) -> Callable[[Callable[..., Any]], Any]:
    """Register a check with pandera. Saved schemas contain its name and its ``statistics``."""

    def register_function(function: Callable[..., Any]) -> Any:
        Check.REGISTERED_CUSTOM_CHECKS.pop(function.__name__, None)  # This module may be reloaded.
        register_check_method(function, statistics=list(statistics))
        # Pickle requires that the name refer to the wrapper that pandera stores in its checks.
        return getattr(Check, function.__name__)()._check_fn.func  # noqa: SLF001

    return register_function


def _collect_check_input(data: Any) -> Any:
    """Convert the argument that pandera passes to a check to an eager frame."""
    if isinstance(data, pd.Series):
        return data.to_frame()
    if isinstance(data, pd.DataFrame):
        return data
    return data.lazyframe.select(data.key or "*").collect()


def _build_check_output(frame: Any, passed: Array) -> Any:
    if isinstance(frame, pd.DataFrame):
        return pd.Series(passed, frame.index)
    return pl.LazyFrame({"passed": passed})


def _get_column_roles(frame: Any, columns: list[dict[str, Any]]) -> dict[Any, str]:
    """Return the role of each of the schema's ``columns`` that ``frame`` has."""
    missing_names = [
        column["name"]
        for column in columns
        if column["required"] and column["name"] not in frame.columns
    ]
    if missing_names:
        raise ContractError(
            f"The frame has no column {format_values(missing_names)}. If you renamed or removed it "
            "in a schema that was loaded from a file, make that change before you save the schema."
        )
    return {column["name"]: column["role"] for column in columns if column["name"] in frame.columns}


def _get_contract_names(columns: list[dict[str, Any]]) -> list[Any]:
    return [column["name"] for column in columns if column["role"] != GROUP_ROLE]


def resolve_response_columns(frame: Any, columns: list[dict[str, Any]]) -> list[ColumnSpec]:
    """Return the constraint of each of the saved ``columns`` of a schema of responses."""
    return [
        ColumnSpec(name, _CONSTRAINT_BY_SAVED_NAME[role])
        for name, role in _get_column_roles(frame, columns).items()
    ]


def get_column_specs(schema: Any) -> list[ColumnSpec]:
    """Return the constraint of each column of ``schema`` that has a role in the contract."""
    constraint_by_role = {**_CONSTRAINT_BY_SAVED_NAME, **CONSTRAINTS}
    return [
        ColumnSpec(name, constraint_by_role[role])
        for name, role in _get_schema_roles(schema).items()
        if role != GROUP_ROLE
    ]


def _get_schema_roles(schema: Any) -> dict[Any, str]:
    return {
        name: column.metadata[ROLE_METADATA_KEY]
        for name, column in schema.columns.items()
        if ROLE_METADATA_KEY in (column.metadata or {})
    }


def validate_columns(frame: Any, columns: list[ColumnSpec]) -> None:
    """Raise the accessors' ``ContractError`` if ``frame`` violates ``columns``."""
    columns_by_alias = {f"column_{index}": column for index, column in enumerate(columns)}
    execute_plan(create_source(frame, "checked"), QueryPlan(columns_by_alias))


def _find_contract_error(frame: Any, columns: list[ColumnSpec]) -> ContractError | None:
    """Return the error of ``validate_columns``, or None. That is faster than computing masks."""
    try:
        validate_columns(frame, columns)
    except ContractError as error:
        return error
    return None


class ResultOptions(NamedTuple):
    """The arguments of ``check_item_results`` for one frame."""

    instrument: Instruments | None
    by: list[Any]
    column_names: dict[str, Any]


def deserialize_instruments(fields: Any) -> Instruments | None:
    """Invert ``serialize_instruments``."""
    if isinstance(fields, list):
        return {item: Instrument(**item_fields) for item, item_fields in fields}
    return None if fields is None else Instrument(**fields)


def resolve_result_options(
    frame: Any, *, columns: list[dict[str, Any]], instrument: Any, keywords: dict[str, Any]
) -> ResultOptions:
    """Convert the saved arguments of ``fig_frames_consistent_calls``."""
    column_names = dict(keywords)
    by = list(column_names.pop("by") or ())
    for name, role in _get_column_roles(frame, columns).items():
        if role == GROUP_ROLE:
            by.append(name)
        else:
            column_names[role] = name
    return ResultOptions(deserialize_instruments(instrument), by, column_names)


def _validate_remaining_rows(frame: Any, columns: list[ColumnSpec]) -> None:
    """Raise unless pandera drops exactly the invalid rows, and the other rows are a valid frame."""
    invalid_mask = reduce_or(list(compute_violation_masks(frame, columns).values()))
    # The narwhals backend drops no rows for these checks, and the pandas backend drops by label.
    is_exact = not CONFIG.use_narwhals_backend
    if isinstance(frame, pd.DataFrame):
        is_exact &= not frame.index[~invalid_mask].isin(frame.index[invalid_mask]).any()
    validate_columns(filter_rows(frame, ~invalid_mask) if is_exact else frame, columns)


@_register_check("rule")
def fig_frames_values(data: Any, *, rule: str) -> Any:
    """Check one column. pandera's built-in checks would reject strings like "TRUE" and "0.5"."""
    frame = _collect_check_input(data)
    column = ColumnSpec(frame.columns[0], _CONSTRAINT_BY_SAVED_NAME[rule])
    column_error = _find_contract_error(frame, [column])
    if column_error is None:
        return True
    try:
        null_mask, invalid_mask = compute_masks(frame, column)
        if column.constraint.predicate is None and not invalid_mask.any() and not null_mask.all():
            raise column_error  # The IDs are ambiguous.
    except ContractError as error:
        # No single row is at fault, and pandera would apply a result of False to every row.
        raise ContractError(f"Check {column.constraint.name!r} failed. {error}") from None
    return _build_check_output(frame, ~invalid_mask)


def _compute_null_masks(frame: Any, columns: list[dict[str, Any]]) -> list[Array]:
    """Return the null mask of each column, or no mask if the frame is valid."""
    column_specs = resolve_response_columns(frame, columns)
    if not column_specs or _find_contract_error(frame, column_specs) is None:
        return []
    try:
        return [compute_masks(frame, column)[0] for column in column_specs]
    except ContractError:  # The column's own check reports it.
        return []


def _is_all_null(frame: Any, columns: list[dict[str, Any]]) -> bool:
    null_masks = _compute_null_masks(frame, columns)
    return bool(null_masks and reduce_and(null_masks).all())


@_register_check("columns")
def fig_frames_not_nullable(data: Any, *, columns: list[dict[str, Any]]) -> Any:
    """Check that each row has no null, or only nulls."""
    validate_no_truncating_cast(_get_contract_names(columns))
    frame = _collect_check_input(data)
    null_masks = _compute_null_masks(frame, columns)
    if not null_masks:
        return True
    return _build_check_output(frame, ~reduce_or(null_masks) | reduce_and(null_masks))


@_register_check("columns")
def fig_frames_not_empty(data: Any, *, columns: list[dict[str, Any]]) -> bool:
    """Check that some row has a value."""
    frame = _collect_check_input(data)
    with raise_despite_dropping():
        if is_pandera_dropping_rows():
            _validate_remaining_rows(frame, resolve_response_columns(frame, columns))
    # The first row usually has a value.
    if all(_is_all_null(rows, columns) for rows in (frame.head(1), frame)):
        # pandera's polars backend cannot list a result of False together with other failures.
        raise ContractError("Check 'not_empty' failed. The frame has no row with a value.")
    return True


@_register_check("columns", "instrument", "keywords")
def fig_frames_consistent_calls(
    data: Any, *, columns: list[dict[str, Any]], instrument: Any, keywords: dict[str, Any]
) -> bool:
    """Check the constraints on the requests of a results frame."""
    validate_no_truncating_cast(_get_contract_names(columns))
    frame = _collect_check_input(data)
    # pandera reports the message of an exception in a check, and this one names the requests.
    with raise_despite_dropping():
        validate_results(frame, columns=columns, instrument=instrument, keywords=keywords)
    return True


def validate_results(frame: Any, **saved_arguments: Any) -> None:
    """Call ``check_item_results`` with the saved arguments of ``fig_frames_consistent_calls``."""
    options = resolve_result_options(frame, **saved_arguments)
    check_item_results(frame, options.instrument, by=options.by or None, **options.column_names)


def _build_check_arguments(schema: Any, fixed_arguments: dict[str, Any]) -> dict[str, Any]:
    columns = []
    for name, role in _get_schema_roles(schema).items():
        column = {"name": name, "role": role, "required": schema.columns[name].required}
        if has_truncating_cast(schema, name):  # A saved schema records such a cast only here.
            column["coerce"] = True
        columns.append(column)
    return {"columns": columns, **fixed_arguments}


def run_on_schema(
    function: Callable[..., Any], schema: Any, fixed_arguments: dict[str, Any], data: Any
) -> Any:
    """Call a check with the current columns of ``schema``."""
    return function(data, **_build_check_arguments(schema, fixed_arguments))


class FrameCheck(Check):
    """A frame-level check that reads its schema's columns on each use, so that renaming works."""

    get_backend = Check.get_backend  # pandera looks up its backends by the exact class.

    def __init__(self, function: Callable[..., Any], schema: Any, **fixed_arguments: Any) -> None:
        # Unlike a closure, a partial can be pickled, and is copied together with its schema.
        super().__init__(
            partial(run_on_schema, function, schema, fixed_arguments),
            name=function.__name__,
            error=function.__name__.removeprefix("fig_frames_"),
            ignore_na=False,
        )

    @property
    def statistics(self) -> dict[str, Any]:
        check_function = vars(self).get("_check_fn")
        return {} if check_function is None else _build_check_arguments(*check_function.args[1:])

    @statistics.setter
    def statistics(self, _: object) -> None:
        """Ignore the empty dict that ``Check.__init__`` assigns."""

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Check):
            return NotImplemented
        return self.statistics == other.statistics and super().__eq__(other)

    __hash__ = Check.__hash__


def get_check_arguments(schema: Any, function: Callable[..., Any]) -> dict[str, Any] | None:
    """Return the arguments of the frame-level check ``function``, or None if it is absent."""
    for check in schema.checks:
        if isinstance(check, FrameCheck) and check.name == function.__name__:
            return check.statistics
    return None


def is_contract_check(check: object) -> bool:
    """Return whether ``check`` is one of this module's."""
    return isinstance(check, Check) and str(check.name).startswith("fig_frames_")


def allocate_schema(library: Library) -> Any:
    """Return an uninitialized schema, whose state pickle then restores."""
    return object.__new__(importlib.import_module(f"fig_frames.schemas.{library}").DataFrameSchema)


def build_value_check(constraint: ColumnConstraint) -> Any:
    return Check.fig_frames_values(
        rule=SAVED_NAME_BY_CONSTRAINT[constraint], error=constraint.name, ignore_na=False
    )


def serialize_instruments(instrument: Instruments) -> Any:
    """Convert an instrument to a dict of its fields, or a mapping to [item, fields] pairs."""
    instruments = validate_instruments(instrument)
    data = instruments if isinstance(instruments, Instrument) else list(instruments.items())
    return json.loads(json.dumps(data, default=asdict))
