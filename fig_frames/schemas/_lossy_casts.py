"""The detection of lossy casts. pandera casts before it checks, so 0.5 would pass as 0."""

from typing import Any

import pandas as pd
import polars as pl
from pandera.errors import ParserError

from fig_frames._contracts.constraints import OUTCOME, ColumnSpec
from fig_frames._contracts.exceptions import ContractError
from fig_frames._utils.typing import Array
from fig_frames.schemas import checks
from fig_frames.schemas._casts import (
    disable_coercion,
    find_cast_dtypes,
    has_default_cast,
    is_integer_or_boolean,
    move_defaults_to_parser,
)
from fig_frames.schemas._copying import copy_schema
from fig_frames.schemas._row_masks import compute_masks, filter_rows

_MAX_EXAMPLE_COUNT = 5


def disable_lossy_casts(schema: Any, frame: Any) -> tuple[Any, dict[Any, list[Any]]]:
    """Return ``schema`` without its lossy casts, and examples of the affected values by column."""
    casts = []
    for column in checks.get_column_specs(schema):
        dtypes = find_cast_dtypes(schema, column.name)
        if not dtypes and has_default_cast(schema, column.name):
            dtypes = [schema.columns[column.name].dtype]
        casts += [(column, dtype) for dtype in dtypes]
    if not casts:
        return schema, {}

    values = _collect_values_to_cast(schema, frame, casts)
    examples_by_name = {}
    for column, dtype in casts:
        if list(values.columns).count(column.name) != 1:  # The checks report a duplicate.
            continue
        column_values = values[[column.name]]
        try:
            lossy_mask = _compute_lossy_mask(column_values, column, dtype)
        except ContractError:  # The checks report it, unless the cast corrects the dtype.
            continue
        if lossy_mask.any():
            examples = filter_rows(column_values, lossy_mask).head(_MAX_EXAMPLE_COUNT)
            examples_by_name[column.name] = examples[column.name].to_list()
    if not examples_by_name:
        return schema, {}
    schema = disable_coercion(schema, examples_by_name)
    if isinstance(frame, pd.DataFrame):
        schema = move_defaults_to_parser(schema, examples_by_name)
    return schema, examples_by_name


def _collect_values_to_cast(schema: Any, frame: Any, casts: list[tuple[ColumnSpec, Any]]) -> Any:
    """Return an eager frame with the values that pandera would pass to ``casts``."""
    is_pandas = isinstance(frame, pd.DataFrame)
    parsing_schema = type(schema)(parsers=schema.parsers)
    parsing_schema.columns = copy_schema(schema).columns
    for column in parsing_schema.columns.values():
        column.checks = []
        column.dtype = None
        column.coerce = False
        column.required = False
        column.nullable = True
        column.unique = False
        if not is_pandas:  # The polars backend fills in defaults after the cast.
            column.default = None
    frame = parsing_schema.validate(frame)
    if is_pandas:
        return frame
    frame_dtypes = frame.collect_schema()
    changed_names = {
        column.name
        for column, dtype in casts
        if frame_dtypes.get(column.name, dtype.type) != dtype.type
    }
    return frame.lazy().select(changed_names).collect() if changed_names else pl.DataFrame()


def _compute_lossy_mask(frame: Any, column: ColumnSpec, dtype: Any) -> Array:
    """Return the mask of the values that must not be cast to ``dtype``, of shape (n_rows,).

    Those are the invalid values, and the values that the accessors would read differently after
    the cast. ``frame`` has only ``column``.
    """
    if column.constraint.predicate is not None and is_integer_or_boolean(dtype):
        column = column._replace(constraint=OUTCOME)  # The only integers in [0, 1] are 0 and 1.
    null_mask, lossy_mask = compute_masks(frame, column)
    if str(dtype) == "bool":  # pandas' truth test gives True for "0" and "FALSE".
        values = frame.iloc[:, 0]
        strings = [value for value in values.unique() if isinstance(value, str)]
        lossy_mask = lossy_mask | values.isin(strings).to_numpy()
    if null_mask.any() and not _is_null_after_cast(filter_rows(frame, null_mask), column, dtype):
        lossy_mask = lossy_mask | null_mask
    return lossy_mask


def _is_null_after_cast(null_rows: Any, column: ColumnSpec, dtype: Any) -> bool:
    """Return whether the values of ``null_rows`` are still null after a cast to ``dtype``."""
    try:
        if isinstance(null_rows, pd.DataFrame):
            cast_rows = dtype.try_coerce(null_rows[column.name]).to_frame(column.name)
        else:
            cast_rows = dtype.try_coerce(null_rows.lazy()).collect()
    except ParserError:
        return False
    return bool(compute_masks(cast_rows, column)[0].all())
