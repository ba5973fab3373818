"""The source for PySpark frames."""

from collections.abc import Mapping, Sequence
from typing import Any

import narwhals.stable.v2 as nw
import pyarrow as pa
from narwhals.stable.v2.dtypes import DType

from fig_frames._columnar.temporal import convert_time_zone
from fig_frames._contracts.constraints import AXIS, ColumnSpec
from fig_frames._sources.sql.base import IndexedColumns, SqlSource
from fig_frames._utils.optional_imports import import_optional

_DURATION_TYPE_PREFIXES = ("interval day", "interval hour", "interval minute", "interval second")


class SparkSource(SqlSource):
    binary_collation_template = "`collate`(CAST({} AS STRING), 'UTF8_BINARY')"
    identifier_quote = "`"

    def get_schema(self, columns: Mapping[str, ColumnSpec]) -> Mapping[str, DType]:
        query = self.select(columns)
        schema = query.collect_schema()
        sql_types = self._get_sql_types(query.to_native())
        # narwhals does not recognize Spark's duration types.
        return {
            alias: nw.Duration() if sql_type.startswith(_DURATION_TYPE_PREFIXES) else dtype
            for (alias, dtype), sql_type in zip(schema.items(), sql_types, strict=True)
        }

    def _get_sql_types(self, native_frame: Any) -> list[str]:
        return [sql_type for _, sql_type in native_frame.dtypes]

    def _build_microseconds_sql(self, expression: str, sql_type: str) -> str:
        if sql_type in ("date", "timestamp_ntz"):
            epoch = "TIMESTAMP_NTZ '1970-01-01'"
            return f"timestampdiff(MICROSECOND, {epoch}, {expression}::TIMESTAMP_NTZ)"
        if sql_type.startswith(_DURATION_TYPE_PREFIXES):
            return f"CAST(CAST({expression} AS INTERVAL SECOND) AS DECIMAL(26, 6)) * 1000000"
        return f"unix_micros({expression})" if sql_type == "timestamp" else expression

    def _select_native(self, columns: IndexedColumns, leading_aliases: Sequence[str]) -> Any:
        sql_types = self._get_sql_types(self.frame)
        positional_names = [f"column_{index}" for index in range(len(sql_types))]
        identifiers = [self._escape_identifier(name) for name in positional_names]
        projections = [
            f"{identifiers[index]} AS {self._escape_identifier(alias)}"
            for index, alias in enumerate(leading_aliases)
        ]
        for alias, (index, column) in columns.items():
            expression = identifiers[index]
            sql_type = sql_types[index]
            if sql_type.startswith("string collate"):
                expression = self.binary_collation_template.format(expression)
            elif sql_type == "void":
                expression = f"CAST({expression} AS DOUBLE)"
            elif column.constraint == AXIS:
                expression = self._build_microseconds_sql(expression, sql_type)
            projections.append(f"{expression} AS {self._escape_identifier(alias)}")
        return self.frame.toDF(*positional_names).selectExpr(*projections)

    def _fetch_arrow_table(self, native_frame: Any) -> Any:
        table = native_frame.toArrow()
        # Spark exports timestamps in UTC, regardless of the session time zone.
        time_zone = native_frame.sparkSession.conf.get("spark.sql.session.timeZone")
        columns = [convert_time_zone(column, time_zone) for column in table.columns]
        return pa.table(columns, table.column_names)

    def _join_native(self, native_frame: Any, table: Any, condition: str) -> Any:
        functions = import_optional("pyspark.sql.functions", "spark")
        lookup_frame = functions.broadcast(native_frame.sparkSession.createDataFrame(table))
        return native_frame.join(lookup_frame, functions.expr(condition), "left")
