"""The conversion of a schema to and from what pandera stores in JSON and YAML."""

from typing import Any, ClassVar, Self

from pandera.errors import SchemaDefinitionError

from fig_frames.schemas import checks
from fig_frames.schemas._casts import disable_coercion, has_truncating_cast
from fig_frames.schemas._copying import SchemaT, convert_schema


class SerializationMixin:
    """The methods that save and load a schema, for either library."""

    _pandera_class: ClassVar[Any]

    def _to_pandera(self) -> Any:
        return convert_schema(self, self._pandera_class)

    def to_json(self, *args: Any, **options: Any) -> Any:
        """Serialize the schema as JSON. The parameters are pandera's."""
        return _remove_truncating_casts(self._to_pandera()).to_json(*args, **options)

    def to_yaml(self, *args: Any, **options: Any) -> Any:
        """Serialize the schema as YAML. The parameters are pandera's."""
        return _remove_truncating_casts(self._to_pandera()).to_yaml(*args, **options)

    @classmethod
    def from_json(cls, source: Any) -> Self:
        """Load a schema from JSON, with its whole contract. The parameter is pandera's."""
        return _restore_contract(cls._pandera_class.from_json(source), cls)

    @classmethod
    def from_yaml(cls, yaml_schema: Any) -> Self:
        """Load a schema from YAML, with its whole contract. The parameter is pandera's."""
        return _restore_contract(cls._pandera_class.from_yaml(yaml_schema), cls)


def _remove_truncating_casts(schema: Any) -> Any:
    """Return the schema to save. pandera's own class would cast 0.5 to 0 before any check.

    The arguments of the frame-level checks record those casts for ``_restore_contract``.
    """
    names = [column.name for column in checks.get_column_specs(schema)]
    truncated_names = [name for name in names if has_truncating_cast(schema, name)]
    return disable_coercion(schema, truncated_names) if truncated_names else schema


def _restore_contract(loaded_schema: Any, schema_class: type[SchemaT]) -> SchemaT:
    """Convert a schema that pandera loaded to ``schema_class``, with its roles and its casts."""
    schema: Any = convert_schema(loaded_schema, schema_class)
    for index, check in enumerate(schema.checks):
        if not checks.is_contract_check(check):
            continue
        arguments = dict(check.statistics)
        for saved_column in arguments.pop("columns"):
            column = schema.columns.get(saved_column["name"])
            if column is None:
                raise SchemaDefinitionError(
                    f"The check {check.name!r} requires the column {saved_column['name']!r}, which "
                    "the saved schema does not have. Rename or remove columns in code, and save "
                    "the schema again."
                )
            column.metadata = {
                **(column.metadata or {}),
                checks.ROLE_METADATA_KEY: saved_column["role"],
            }
            column.coerce = saved_column.get("coerce", column.coerce)
        schema.checks[index] = checks.FrameCheck(getattr(checks, check.name), schema, **arguments)
    return schema  # type: ignore[no-any-return]
