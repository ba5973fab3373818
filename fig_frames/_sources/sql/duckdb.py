"""The source for DuckDB relations."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa
import pyarrow.compute as pc
from narwhals.stable.v2.dtypes import DType

from fig_frames._columnar import vectors
from fig_frames._columnar.temporal import convert_time_zone
from fig_frames._columnar.vectors import WIDE_INTEGER, ArrowArray
from fig_frames._contracts.constraints import AXIS, ColumnSpec
from fig_frames._sources.sql.base import IndexedColumns, SqlSource

_TEMPORAL_TYPE_PREFIXES = ("date", "time", "interval")
# To read a time zone, narwhals creates a view that it never drops, or fails if it cannot write one.
# It also does not support the nanosecond types of zoned timestamps and of times.
_SCHEMA_TYPE_SUBSTITUTES = {
    "timestamp with time zone": "TIMESTAMP",
    "timestamptz_ns": "TIMESTAMP",
    "time with time zone": "TIME",
    "time_ns": "TIME",
}
# The Arrow export would truncate 128-bit integers, and Polars cannot read Arrow's intervals.
_EXPORT_TEMPLATES = {
    "hugeint": "{}::VARCHAR",
    "uhugeint": "{}::VARCHAR",
    "interval": "epoch_us({})",
}
_SQL_TYPE_BY_ARROW_TYPE = {
    "bool": "BOOLEAN",
    "int64": "BIGINT",
    "double": "DOUBLE",
    "float": "FLOAT",
}


class DuckDBSource(SqlSource):
    binary_collation_template = 'CAST({} AS VARCHAR) COLLATE "binary"'
    identifier_quote = '"'

    def get_schema(self, columns: Mapping[str, ColumnSpec]) -> Mapping[str, DType]:
        relation = self.select(columns).to_native()
        projections = []
        for alias, sql_type in zip(relation.columns, self._get_sql_types(relation), strict=True):
            substitute = _SCHEMA_TYPE_SUBSTITUTES.get(sql_type)
            expression = (
                self._escape_identifier(alias) if substitute is None else f"NULL::{substitute}"
            )
            projections.append(f"{expression} AS {self._escape_identifier(alias)}")
        query = nw.from_native(relation.project(", ".join(projections)))
        schema: Mapping[str, DType] = query.collect_schema()
        return schema

    def is_exhausted(self) -> bool:
        return not self.frame.project("1").limit(1).fetchall()

    def _get_sql_types(self, native_frame: Any) -> list[str]:
        return [dtype.id for dtype in native_frame.types]

    def _build_microseconds_sql(self, expression: str, sql_type: str) -> str:
        if sql_type == "timestamptz_ns":
            expression = f"{expression}::TIMESTAMPTZ"
        if sql_type.startswith(_TEMPORAL_TYPE_PREFIXES):
            return f"epoch_us({expression})"
        return expression

    def _select_native(self, columns: IndexedColumns, leading_aliases: Sequence[str]) -> Any:
        sql_types = self._get_sql_types(self.frame)
        projections = [
            f"#{index + 1} AS {self._escape_identifier(alias)}"
            for index, alias in enumerate(leading_aliases)
        ]
        for alias, (index, column) in columns.items():
            expression = f"#{index + 1}"
            sql_type = sql_types[index]
            if sql_type in ("varchar", "uuid"):
                expression = self.binary_collation_template.format(expression)
            elif sql_type == "null":
                expression = f"CAST({expression} AS DOUBLE)"
            elif column.constraint == AXIS:
                expression = self._build_microseconds_sql(expression, sql_type)
            projections.append(f"{expression} AS {self._escape_identifier(alias)}")
        return self.frame.project(", ".join(projections))

    def _fetch_arrow_table(self, native_frame: Any) -> Any:
        sql_types = dict(zip(native_frame.columns, self._get_sql_types(native_frame), strict=True))
        projections = []
        for name, sql_type in sql_types.items():
            expression = _EXPORT_TEMPLATES.get(sql_type, "{}").format(self._escape_identifier(name))
            projections.append(f"{expression} AS {self._escape_identifier(name)}")
        table = native_frame.project(", ".join(projections)).to_arrow_table()

        columns = {}
        for (name, sql_type), values in zip(sql_types.items(), table.columns, strict=True):
            if sql_type == "enum":
                values = values.cast(pa.dictionary(pa.int32(), pa.string(), ordered=True))
            elif sql_type == "boolean":
                # With the setting arrow_lossless_conversion, booleans are exported as bytes.
                values = values.cast(pa.bool_())
            elif sql_type in _EXPORT_TEMPLATES:
                values = values.cast(pa.duration("us") if sql_type == "interval" else WIDE_INTEGER)
            columns[name] = convert_time_zone(values, getattr(values.type, "tz", ""))
        return pa.table(columns)

    def _join_native(self, native_frame: Any, table: Any, condition: str) -> Any:
        lookup_relation = self._register_table(table).set_alias(table.column_names[0])
        return native_frame.join(lookup_relation, condition, "left").project("*")

    def _register_table(self, table: Any) -> Any:
        """Convert the Arrow ``table`` to a relation on the connection of ``self.frame``.

        DuckDB joins relations only within one connection, which a relation does not expose before
        version 2.
        """
        connection = getattr(self.frame, "_con", None)
        return (
            self._build_literal_relation(table)
            if connection is None
            else connection.from_arrow(table)
        )

    def _build_literal_relation(self, table: Any) -> Any:
        """Embed the Arrow ``table`` as literals in a query of ``self.frame``.

        The query reads no rows of the frame, and creates no database object.
        """
        projections = [
            f"{_build_column_literal_sql(column)} AS {self._escape_identifier(name)}"
            for name, column in zip(table.column_names, table.columns, strict=True)
        ]
        # The separator is computed, because the planner would split the codes at a constant
        # separator itself, which is far slower.
        single_row = self.frame.limit(0).aggregate('chr(44 + count(*)::INTEGER) AS "comma"')
        return single_row.project(", ".join(projections)).limit(len(table))


def _build_column_literal_sql(column: ArrowArray) -> str:
    """Return SQL that expands one row, which has the column ``comma``, to the rows of ``column``.

    Strings are written in hexadecimal, so they can never be parsed as SQL.
    """
    # Values are slow to format and to parse, so each unique value is written once.
    encoded = pc.dictionary_encode(vectors.to_arrow(column))
    levels = encoded.dictionary
    if vectors.is_string(levels) or vectors.is_binary(levels):
        parse_sql = 'decode(unhex("cell"))' if vectors.is_string(levels) else 'unhex("cell")'
        levels = pa.array([level.hex() for level in levels.cast(pa.large_binary()).to_pylist()])
    else:
        decimal_type = f"DECIMAL(38, {getattr(levels.type, 'scale', 0)})"
        sql_type = _SQL_TYPE_BY_ARROW_TYPE.get(str(levels.type), decimal_type)
        parse_sql = f'TRY_CAST("cell" AS {sql_type})'
    cells_sql = f"string_split('{_join_with_commas(levels)}', ',')"
    levels_sql = f'list_transform({cells_sql}, lambda "cell": {parse_sql})'
    code_sql = f"unnest(string_split('{_join_with_commas(encoded.indices)}', \"comma\"))"
    return f"({levels_sql})[TRY_CAST({code_sql} AS BIGINT) + 1]"


def _join_with_commas(values: ArrowArray) -> str:
    """Format ``values`` as one comma-separated string, with an empty field for null."""
    strings = values.cast(pa.string()).fill_null("")
    single_list = pa.ListArray.from_arrays([0, len(strings)], strings)
    return str(pc.binary_join(single_list, ",")[0])
