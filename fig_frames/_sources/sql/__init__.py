"""Sources whose rows remain in an SQL engine: DuckDB relations and PySpark frames."""

from fig_frames._sources.sql.base import Query, SqlSource
from fig_frames._sources.sql.duckdb import DuckDBSource
from fig_frames._sources.sql.spark import SparkSource

__all__ = ["DuckDBSource", "Query", "SparkSource", "SqlSource"]
