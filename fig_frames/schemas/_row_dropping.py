"""The rows that ``drop_invalid_rows`` keeps.

pandera's backends drop by index label, ignore some kinds of failure, and know nothing of requests.
So the contract's constraints are evaluated here, and pandera only locates the other failures.
"""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from pandera.errors import SchemaError, SchemaErrors

from fig_frames._contracts.constraints import ColumnSpec
from fig_frames._contracts.exceptions import ContractError
from fig_frames._items.column_contract import resolve_result_columns
from fig_frames._sources.column_selection import resolve_group_columns
from fig_frames._sources.dispatch import create_source
from fig_frames._utils.typing import Array
from fig_frames.schemas import checks
from fig_frames.schemas._casts import disable_coercion
from fig_frames.schemas._copying import copy_schema
from fig_frames.schemas._row_masks import (
    compute_group_indices,
    compute_masks,
    compute_violation_masks,
    filter_rows,
    find_invalid_requests,
)

_ROW_INDEX_NAME = "fig_frames_row_index"


def resolve_contract_columns(schema: Any, frame: Any) -> list[ColumnSpec]:
    """Return the columns of ``frame`` that the accessor would read, with their constraints."""
    arguments = checks.get_check_arguments(schema, checks.fig_frames_consistent_calls)
    if arguments is not None:
        options = checks.resolve_result_options(frame, **arguments)
        source = create_source(frame, "results")
        return list(resolve_result_columns(source, options.column_names).values())
    arguments = checks.get_check_arguments(schema, checks.fig_frames_not_nullable)
    return [] if arguments is None else checks.resolve_response_columns(frame, **arguments)


def find_valid_rows(
    schema: Any, raising_schema: Any, frame: Any, errors: Sequence[SchemaError]
) -> Array:
    """Return the mask of the rows to keep, of shape (n_rows,).

    ``errors`` are those that ``raising_schema``, which is ``schema`` without ``drop_invalid_rows``,
    found in the eager ``frame``. If dropping rows cannot correct the frame, all rows are kept.
    """

    def is_droppable(name: Any) -> bool:
        column = schema.columns.get(name)
        return bool(schema.drop_invalid_rows or (column is not None and column.drop_invalid_rows))

    if isinstance(frame, pd.DataFrame) and not frame.index.is_unique:
        frame = frame.reset_index(drop=True)
        errors = _collect_errors(copy_schema(raising_schema, index=None), frame)
    other_errors = [
        error
        for error in errors
        if is_droppable(error.schema.name) and not checks.is_contract_check(error.check)
    ]
    valid_mask = _find_passing_rows(raising_schema, frame, other_errors)
    arguments = checks.get_check_arguments(schema, checks.fig_frames_consistent_calls)
    try:
        masks = compute_violation_masks(frame, resolve_contract_columns(schema, frame))
        for name in filter(is_droppable, masks):
            valid_mask &= ~masks[name]
        if arguments is not None and len(frame):
            options = checks.resolve_result_options(frame, **arguments)
            return _keep_whole_requests(frame, valid_mask, options, schema.drop_invalid_rows)
    except ContractError:
        return np.ones(len(frame), bool)
    return valid_mask


def _collect_errors(schema: Any, frame: Any) -> Sequence[SchemaError]:
    schema = disable_coercion(schema, schema.columns)  # `frame` is already cast.
    try:
        schema.validate(frame, lazy=True)
    except SchemaErrors as error:
        return error.schema_errors
    return []


def _find_passing_rows(schema: Any, frame: Any, errors: Sequence[SchemaError]) -> Array:
    """Return the mask of the rows that pandera would keep despite ``errors``, of shape (n_rows,).

    An error that names no rows is skipped: pandera would apply it to all rows, or fail.
    """
    is_pandas = isinstance(frame, pd.DataFrame)
    row_errors = [
        error
        for error in errors
        if isinstance(error.failure_cases, pd.DataFrame | pl.DataFrame | pl.LazyFrame)
        and (is_pandas or error.check_output is not None)
    ]
    if not row_errors:
        return np.ones(len(frame), bool)
    backend = schema.get_backend(frame)
    error_handler = SimpleNamespace(schema_errors=row_errors)
    if is_pandas:
        return np.array(frame.index.isin(backend.drop_invalid_rows(frame, error_handler).index))
    remaining_rows = backend.drop_invalid_rows(frame.with_row_index(_ROW_INDEX_NAME), error_handler)
    return np.isin(np.arange(len(frame)), remaining_rows[_ROW_INDEX_NAME].to_numpy())


def _keep_whole_requests(
    frame: Any, valid_mask: Array, options: checks.ResultOptions, drops_requests: bool
) -> Array:
    """Reduce ``valid_mask``, of shape (n_rows,), to the requests whose rows are all valid.

    With ``drops_requests``, the rows of a request must also be valid together.
    """
    source = create_source(frame, "results")
    columns = resolve_result_columns(source, options.column_names)
    key_columns = {alias: columns[alias] for alias in ("id", "item")}
    has_keys = np.ones(len(frame), bool)
    for column in key_columns.values():
        null_mask, invalid_mask = compute_masks(frame, column)
        has_keys &= ~(null_mask | invalid_mask)
    if (~has_keys & ~valid_mask).any():
        raise ContractError("A row without an id or an item may be part of any request.")

    key_columns |= resolve_group_columns(source, options.by or None)
    request_indices = compute_group_indices(frame, key_columns)
    valid_mask = ~np.isin(request_indices, request_indices[~valid_mask])
    if not drops_requests:
        return valid_mask
    checked_mask = valid_mask & has_keys
    invalid_requests = find_invalid_requests(
        filter_rows(frame, checked_mask),
        request_indices[checked_mask],
        options.instrument,
        options.column_names,
    )
    return valid_mask & ~np.isin(request_indices, invalid_requests)
