"""Modified copies of schemas. ``copy.copy`` would share its attributes with the original."""

from typing import Any, TypeVar

SchemaT = TypeVar("SchemaT")


def convert_schema(schema: Any, schema_class: type[SchemaT]) -> SchemaT:
    """Return a shallow copy of a schema or a column, as an instance of ``schema_class``."""
    converted = object.__new__(schema_class)
    vars(converted).update(vars(schema))
    return converted


def copy_schema(schema: Any, **attributes: Any) -> Any:
    """Return a copy of ``schema`` and of its columns, with ``attributes`` replaced."""
    copied = convert_schema(schema, type(schema))
    copied.columns = {
        name: convert_schema(column, type(column)) for name, column in schema.columns.items()
    }
    for name, value in attributes.items():
        setattr(copied, name, value)
    return copied


def move_coercion_to_columns(schema: Any) -> Any:
    """Return an equivalent schema that sets ``coerce`` only on the columns that have a dtype."""
    if schema.dtype is not None:
        return schema
    copied = copy_schema(schema, coerce=False)
    for column in copied.columns.values():
        column.coerce = (schema.coerce or column.coerce) and column.dtype is not None
    index = getattr(schema, "index", None)
    if schema.coerce and index is not None:
        copied.index = convert_schema(index, type(index))
        copied.index.coerce = True
    return copied
