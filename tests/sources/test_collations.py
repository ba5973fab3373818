"""Keys are compared case-sensitively, even if the SQL backend's collation ignores case."""

import pyarrow as pa
import pytest

import fig_frames as ff
from tests.fig.fixtures import EVAL, TRAIN
from tests.sources.fixtures import EXPECTED_FIG_V, connect_duckdb
from tests.utils.frames import CONVERTERS, to_dict

pytestmark = pytest.mark.engine

MIXED_CASE_EVAL = EVAL | {"student_id": list("aaAA"), "item_id": list("qQqQ"), "g": list("xXxX")}
MIXED_CASE_TRAIN = TRAIN | {"item_id": list("qqqqqQQQ")}


def assert_case_sensitive(responses, train):
    result = ff.validation(responses, train)
    assert result.fig_v == EXPECTED_FIG_V
    assert result.n == 4
    assert list(result.student_ids) == ["A", "a"]
    assert to_dict(ff.summary(responses, train, by="g"))["g"] == ["X", "x"]
    assert len(to_dict(ff.augment(responses, train))["bce"]) == 4


def create_duckdb_table(connection, table_name, data, string_type):
    """Create a table whose string columns have the SQL type ``string_type``, and return it."""
    column_definitions = []
    for name, values in data.items():
        sql_type = string_type if isinstance(values[0], str) else "DOUBLE"
        column_definitions.append(f"{name} {sql_type}")
    connection.sql(f"CREATE TABLE {table_name} ({', '.join(column_definitions)})")
    connection.from_arrow(pa.table(data)).insert_into(table_name)
    return connection.table(table_name)


def create_case_insensitive_spark_frame(session, data):
    expressions = [
        f"collate({name}, 'UTF8_LCASE') AS {name}" if isinstance(values[0], str) else name
        for name, values in data.items()
    ]
    return CONVERTERS["spark"](data, session).selectExpr(*expressions)


@pytest.mark.parametrize("collation_scope", ["column", "connection"])
def test_fig_functions_duckdb_collation(collation_scope):
    string_type = "VARCHAR COLLATE NOCASE" if collation_scope == "column" else "VARCHAR"
    with connect_duckdb() as connection:
        if collation_scope == "connection":
            connection.sql("SET default_collation = 'nocase'")
        responses = create_duckdb_table(connection, "responses", MIXED_CASE_EVAL, string_type)
        train = create_duckdb_table(connection, "train", MIXED_CASE_TRAIN, string_type)

        assert_case_sensitive(responses, train)


def test_fig_functions_spark_collation(spark_engine):
    responses = create_case_insensitive_spark_frame(spark_engine, MIXED_CASE_EVAL)
    train = create_case_insensitive_spark_frame(spark_engine, MIXED_CASE_TRAIN)

    assert_case_sensitive(responses, train)
