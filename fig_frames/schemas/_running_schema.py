"""Guards for checks that run in a schema of pandera's own class, whose ``validate`` is not ours."""

import inspect
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from pandera.api.dataframe.container import DataFrameSchema
from pandera.errors import SchemaDefinitionError

from fig_frames._contracts.exceptions import ContractError
from fig_frames._utils.formatting import format_values
from fig_frames.schemas._casts import has_default_cast, has_truncating_cast

_LOADING_HINT = (
    "Create the schema with fig_frames.schemas, or load it with `from_json` or `from_yaml` of "
    "fig_frames.schemas.pandas.DataFrameSchema or fig_frames.schemas.polars.DataFrameSchema."
)
CASTS_VALIDATED = ContextVar("CASTS_VALIDATED", default=False)
"""Whether the running validation has disabled the casts that would change a value."""


def is_dropping_enabled(schema: Any) -> bool:
    """Return whether ``schema`` or one of its columns sets ``drop_invalid_rows``."""
    return any(component.drop_invalid_rows for component in (schema, *schema.columns.values()))


def _find_running_schema() -> Any:
    """Return the schema of the running check, or None.

    pandera does not pass the schema to a check, so this reads it from the call stack.
    """
    stack_frame = inspect.currentframe()
    while stack_frame is not None:
        if stack_frame.f_globals.get("__name__", "").startswith("pandera.backends."):
            schema = stack_frame.f_locals.get("schema")
            if isinstance(schema, DataFrameSchema):
                return schema
        stack_frame = stack_frame.f_back
    return None


def is_pandera_dropping_rows() -> bool:
    """Return whether pandera itself drops the failing rows, as in a schema of its own class."""
    schema = _find_running_schema()
    return schema is not None and is_dropping_enabled(schema)


def validate_no_truncating_cast(names: Iterable[Hashable]) -> None:
    """Raise if a schema of pandera's own class cast one of ``names`` before it was checked."""
    schema = None if CASTS_VALIDATED.get() else _find_running_schema()
    if schema is None:
        return
    truncated_names = [
        name
        for name in names
        if has_truncating_cast(schema, name) or has_default_cast(schema, name)
    ]
    if truncated_names:
        raise SchemaDefinitionError(
            f"`coerce` or `default` casts {format_values(truncated_names)} before the values are "
            f"checked, which would turn 0.5 into 0. {_LOADING_HINT}"
        )


@contextmanager
def raise_despite_dropping() -> Iterator[None]:
    """Convert a ``ContractError`` to the only exception that ``drop_invalid_rows`` propagates."""
    try:
        yield
    except ContractError as error:
        if not is_pandera_dropping_rows():
            raise
        raise SchemaDefinitionError(
            "`drop_invalid_rows` cannot make this frame valid with a schema of pandera's own "
            f"class. {_LOADING_HINT} {error}"
        ) from None
