"""Validation of a frame by pandera, with a schema that is adapted to the frame."""

import importlib
from functools import partial
from typing import Any, NamedTuple

import pandas as pd
import polars as pl
from pandera.config import get_config_context
from pandera.errors import SchemaDefinitionError, SchemaError, SchemaErrorReason, SchemaErrors

from fig_frames._contracts.exceptions import ContractError
from fig_frames._utils.formatting import format_values
from fig_frames.schemas import checks
from fig_frames.schemas._copying import copy_schema
from fig_frames.schemas._definitions import RENORMALIZED_KEYWORDS
from fig_frames.schemas._lossy_casts import disable_lossy_casts
from fig_frames.schemas._row_dropping import find_valid_rows, resolve_contract_columns
from fig_frames.schemas._row_masks import filter_rows
from fig_frames.schemas._running_schema import CASTS_VALIDATED, is_dropping_enabled


class ValidationOptions(NamedTuple):
    """The options of pandera's ``validate``, in its order."""

    head: int | None
    tail: int | None
    sample: int | None
    random_state: int | None
    lazy: bool
    inplace: bool


def validate_frame(schema: Any, frame: Any, options: ValidationOptions) -> Any:
    """Validate ``frame`` with ``schema``, which has pandera's class."""
    if not get_config_context().validation_enabled:
        return frame
    if is_dropping_enabled(schema) and not options.lazy:
        raise SchemaDefinitionError("`drop_invalid_rows=True` requires `lazy=True`.")
    if isinstance(frame, pd.DataFrame | pl.DataFrame | pl.LazyFrame):
        return _validate_local_frame(frame, schema, options)
    if hasattr(frame, "map_partitions"):
        return _validate_dask_frame(frame, schema, options)
    return schema.validate(frame, *options)


def _validate_local_frame(frame: Any, schema: Any, options: ValidationOptions) -> Any:
    schema = _require_probabilities(schema, frame)
    if not is_dropping_enabled(schema):
        return _validate_without_lossy_casts(schema, frame, options)
    if isinstance(frame, pl.LazyFrame):
        return _drop_invalid_rows(schema, frame.collect()).lazy()
    return _drop_invalid_rows(schema, frame)


def _require_probabilities(schema: Any, frame: Any) -> Any:
    """Require ``prob`` or the renormalized pair, which is a choice that pandera cannot express."""
    arguments = checks.get_check_arguments(schema, checks.fig_frames_consistent_calls)
    if arguments is None or schema.parsers:  # A parser may add the columns.
        return schema
    names = {column["role"]: column["name"] for column in arguments["columns"]}
    available_names = frame.collect_schema() if isinstance(frame, pl.LazyFrame) else frame.columns
    available_roles = {role for role, name in names.items() if name in available_names}
    is_renormalized = "prob" not in names or (
        "prob" not in available_roles and "prob_renorm" in available_roles
    )
    schema = copy_schema(schema)
    for role in names.keys() & (RENORMALIZED_KEYWORDS if is_renormalized else ["prob"]):
        if role not in available_roles:
            schema.columns[names[role]].required = True
    return schema


def _validate_without_lossy_casts(schema: Any, frame: Any, options: ValidationOptions) -> Any:
    """Validate with pandera, which reports a column that is not cast as having the wrong dtype."""
    schema, examples_by_name = disable_lossy_casts(schema, frame)
    token = CASTS_VALIDATED.set(True)
    try:
        return schema.validate(frame, *options)
    except (SchemaError, SchemaErrors) as error:
        for name, examples in examples_by_name.items():
            error.add_note(
                f"Column {name!r} was not cast to its declared dtype, because it has values that "
                f"are invalid or that the cast would change: {format_values(examples)}."
            )
        raise
    finally:
        CASTS_VALIDATED.reset(token)


def _drop_invalid_rows(schema: Any, frame: Any) -> Any:
    """Drop the invalid rows of an eager frame, and raise unless the others are a valid frame."""
    options = ValidationOptions(None, None, None, None, lazy=True, inplace=False)
    raising_schema = copy_schema(schema, drop_invalid_rows=False)
    for column in raising_schema.columns.values():
        column.drop_invalid_rows = False
    try:
        return _validate_without_lossy_casts(raising_schema, frame, options)
    except SchemaErrors as error:
        parsed_frame = error.data
        schema_errors = error.schema_errors
    if isinstance(parsed_frame, pl.LazyFrame):
        parsed_frame = parsed_frame.collect()

    for component in (raising_schema, *raising_schema.columns.values()):
        component.parsers = []
    valid_mask = find_valid_rows(schema, raising_schema, parsed_frame, schema_errors)
    # If no row is valid, the errors of the whole frame tell more than that of an empty frame.
    if valid_mask.any() or _accepts_no_rows(schema):
        parsed_frame = filter_rows(parsed_frame, valid_mask)
    return _validate_without_lossy_casts(raising_schema, parsed_frame, options)


def _requires_whole_frame(check: Any) -> bool:
    functions = (checks.fig_frames_not_empty, checks.fig_frames_consistent_calls)
    return check.name in [function.__name__ for function in functions]


def _accepts_no_rows(schema: Any) -> bool:
    return not any(map(_requires_whole_frame, schema.checks))


def _validate_dask_frame(frame: Any, schema: Any, options: ValidationOptions) -> Any:
    """Validate each partition lazily, and the constraints that span partitions immediately."""
    result_arguments = checks.get_check_arguments(schema, checks.fig_frames_consistent_calls)
    if result_arguments is not None and is_dropping_enabled(schema):
        raise SchemaDefinitionError(
            "`drop_invalid_rows=True` cannot drop the requests of a Dask frame, because they may "
            "span partitions. Validate frame.compute() instead."
        )
    partition_checks = [check for check in schema.checks if not _requires_whole_frame(check)]
    partition_schema = copy_schema(schema, checks=partition_checks)
    validate_partition = partial(_validate_local_frame, schema=partition_schema, options=options)
    # `strict` and `coerce` may change the columns, which Dask needs to know in advance.
    metadata_schema = copy_schema(schema, checks=[])
    for column in metadata_schema.columns.values():
        column.checks = []
    metadata_options = ValidationOptions(None, None, None, None, options.lazy, inplace=False)
    metadata = _validate_local_frame(frame._meta, metadata_schema, metadata_options)  # noqa: SLF001
    validated_frame = frame.map_partitions(validate_partition, meta=metadata)
    try:
        if result_arguments is not None:
            checks.validate_results(validated_frame, **result_arguments)
        elif not _accepts_no_rows(schema):
            checks.validate_columns(validated_frame, resolve_contract_columns(schema, frame))
    except ContractError as error:
        schema_error = SchemaError(  # type: ignore[no-untyped-call]
            schema,
            None,
            str(error),
            failure_cases=str(error),
            check=error.failure.check,
            reason_code=SchemaErrorReason.DATAFRAME_CHECK,
        )
        if options.lazy:
            raise SchemaErrors(schema, [schema_error], pd.DataFrame()) from None
        raise schema_error from None
    importlib.import_module("pandera.accessors.dask_accessor")  # It registers `.pandera`.
    return validated_frame.pandera.add_schema(schema)
