"""Key columns of every Arrow type, and SQL sessions with non-default settings."""

import datetime as dt
from contextlib import contextmanager
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from tests.fig.fixtures import FIG_V, TRAIN
from tests.utils.assertions import to_approx
from tests.utils.frames import to_polars

EXPECTED_FIG_V = to_approx(FIG_V, 1e-6)
POLARS_TRAIN = to_polars(TRAIN)

NOON = dt.datetime(2024, 3, 10, 12)
DAY = dt.timedelta(days=1)
MICROSECOND = dt.timedelta(microseconds=1)
COMMON_KEYS = {
    "string": pa.array(["a", "A", "it's, é", ""]),
    "dictionary": pa.array(["a", "A", "b", ""]).dictionary_encode(),
    "binary": pa.array([b"\x00", b"\xff,", b"a", b""]),
    "boolean": pa.array([True, False]),
    "int64": pa.array([2**63 - 1, 2**63 - 2, -(2**63), 0]),
    "int8": pa.array([1, -1, 127], pa.int8()),
    "float64": pa.array([0.1 + 0.2, 0.3, np.inf, 0.0, 5e-324]),
    "float32": pa.array([0.7, 0.1, -1.5], pa.float32()),
    "decimal": pa.array([Decimal("1.50"), Decimal("1.51"), Decimal(0)]),
    "date": pa.array([NOON.date(), dt.date(1, 1, 1), dt.date.max]),
    "timestamp": pa.array([NOON, NOON + MICROSECOND, dt.datetime(1969, 12, 31), dt.datetime.max]),
    "timestamp_tz": pa.array(
        [NOON, NOON + MICROSECOND, NOON - DAY], pa.timestamp("us", "America/Santiago")
    ),
    "duration": pa.array([DAY, 30 * DAY, 9999 * DAY + MICROSECOND, -MICROSECOND]),
}
DUCKDB_ONLY_KEYS = {
    "time": pa.array([dt.time(8, 30), dt.time.max]),
    "timestamp_ns": pa.array([1, 2, 1000], pa.timestamp("ns")),
    "timestamp_ns_tz": pa.array([1000, 2000], pa.timestamp("ns", "Asia/Tokyo")),
    "time_ns": pa.array([1000, 2000], pa.time64("ns")),
    "uint64": pa.array([2**64 - 1, 2**64 - 2, 0], pa.uint64()),
}


def connect_duckdb(*args, **kwargs):
    """Open a new DuckDB connection, or skip the test if DuckDB is not installed."""
    duckdb = pytest.importorskip("duckdb", reason="requires the extra 'duckdb'")
    return duckdb.connect(*args, **kwargs)


@contextmanager
def open_sql_session(request, backend, time_zone):
    """Yield a function that converts an Arrow table to a frame of a session in ``time_zone``.

    ``backend`` is "duckdb" or "spark". A test that passes "spark" must have that string as a
    parameter or have the marker ``spark``, so that ``get_cluster_backend`` detects it.
    """
    if backend == "duckdb":
        with connect_duckdb() as connection:
            connection.sql(f"SET TimeZone = '{time_zone}'; SET default_collation = 'nocase'")
            yield connection.from_arrow
        return

    session = request.getfixturevalue("spark_engine")
    from pyspark.sql.pandas.types import from_arrow_schema

    def create_frame(table):
        schema = from_arrow_schema(table.schema, prefer_timestamp_ntz=True)
        return session.createDataFrame(table, schema)

    session.conf.set("spark.sql.session.timeZone", time_zone)
    try:
        yield create_frame
    finally:
        session.conf.set("spark.sql.session.timeZone", "UTC")
