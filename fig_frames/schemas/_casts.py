"""The casts that a schema applies to its contract's columns, and copies of it without them."""

import copy
import re
from collections.abc import Collection
from typing import Any

import pandas as pd
from pandera import dtypes
from pandera.api.pandas.container import DataFrameSchema as PandasSchema
from pandera.api.parsers import Parser

from fig_frames.schemas._copying import copy_schema, move_coercion_to_columns


def _find_matching_columns(schema: Any, name: Any) -> list[Any]:
    """Return the columns of ``schema`` that apply to the frame's column ``name``."""
    return [
        column
        for key, column in schema.columns.items()
        if key == name or (column.regex and re.match(str(key), str(name)))
    ]


def _get_components(schema: Any) -> list[Any]:
    """Return ``schema``, its columns and any index. With ``schema.dtype``, each may cast it all."""
    index = getattr(schema, "index", None)
    return [schema, *schema.columns.values(), *([] if index is None else [index])]


def find_cast_dtypes(schema: Any, name: Any) -> list[Any]:
    """Return the dtypes to which ``coerce`` casts the column ``name``."""
    if schema.dtype is not None:
        components = _get_components(schema)
        return [schema.dtype] if any(component.coerce for component in components) else []
    return [
        column.dtype
        for column in _find_matching_columns(schema, name)
        if (schema.coerce or column.coerce) and column.dtype is not None
    ]


def is_integer_or_boolean(dtype: Any) -> bool:
    return isinstance(dtype, dtypes.Int | dtypes.Bool)


def has_truncating_cast(schema: Any, name: Any) -> bool:
    """Return whether ``coerce`` casts the column ``name`` to a dtype that may round a fraction."""
    return any(
        is_integer_or_boolean(dtype) or isinstance(dtype, dtypes.Decimal)
        for dtype in find_cast_dtypes(schema, name)
    )


def disable_coercion(schema: Any, names: Collection[Any]) -> Any:
    """Return a copy of ``schema`` that requires the dtypes of ``names``, without casting."""
    if schema.dtype is not None:
        copied = copy.deepcopy(schema)
        for component in _get_components(copied):
            component.coerce = False
        return copied
    copied = move_coercion_to_columns(schema)
    for name in names:
        for column in _find_matching_columns(copied, name):
            column.coerce = False
    return copied


def _has_default(column: Any) -> bool:
    return pd.isna(column.default) is not True


def has_default_cast(schema: Any, name: Any) -> bool:
    """Return whether pandera casts ``name`` after filling in its default, even without ``coerce``.

    Its pandas backend does so if the column contains objects or strings.
    """
    column = schema.columns.get(name)
    if not isinstance(schema, PandasSchema) or column is None:
        return False
    return _has_default(column) and is_integer_or_boolean(column.dtype)


def move_defaults_to_parser(schema: Any, names: Collection[Any]) -> Any:
    """Return a copy of a pandas schema that fills the nulls of ``names``, without casting."""
    copied = copy_schema(schema)
    defaults = {}
    for name in names:
        column = copied.columns[name]
        if _has_default(column):
            defaults[name] = column.default
            column.default = None
    if defaults:
        copied.parsers = [*schema.parsers, Parser(lambda frame: frame.fillna(defaults))]
    return copied
