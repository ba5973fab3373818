"""DuckDB and Spark return the same tables as pandas, for every SQL type and session time zone."""

import datetime as dt
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

import fig_frames as ff
from tests.fig.fixtures import EVAL, FIG_V, TRAIN
from tests.sources.fixtures import (
    COMMON_KEYS,
    DUCKDB_ONLY_KEYS,
    EXPECTED_FIG_V,
    POLARS_TRAIN,
    connect_duckdb,
    open_sql_session,
)
from tests.utils.assertions import assert_contract_error, assert_mentions, assert_raises, to_approx
from tests.utils.frames import to_dict

pytestmark = pytest.mark.engine

DUCKDB_CAST_TEMPLATES = {
    "md5_number": "md5_number({}::VARCHAR)",
    "large_uhugeint": "'340282366920938463463374607431768211455'::UHUGEINT - {}::UHUGEINT",
    "large_ubigint": "18446744073709551615::UBIGINT - {}::UBIGINT",
    "small_uhugeint": "{}::UHUGEINT",
    "large_decimal": "{}::DECIMAL(38, 0) + 10000000000000000000000000",
    "small_decimal": "{}::DECIMAL(4, 1)",
    "utinyint": "{}::UTINYINT",
    "float": "{}::FLOAT",
    "uuid": "md5({}::VARCHAR)::UUID",
    "blob": "unhex(md5({}::VARCHAR))",
    "json": "to_json({})",
    "enum": "{}::VARCHAR::ENUM('8', '7', '1', '2')",
}


def add_key_columns(data, key_types, indices):
    """Convert ``data`` to an Arrow table, with the ``COMMON_KEYS`` at ``indices`` as columns."""
    key_columns = {key_type: COMMON_KEYS[key_type].take(indices) for key_type in key_types}
    return pa.table(data | key_columns)


@pytest.mark.parametrize("id_type", DUCKDB_CAST_TEMPLATES)
@pytest.mark.parametrize(
    "config",
    [{}, {"arrow_lossless_conversion": True, "arrow_large_buffer_size": True}],
    ids=["default", "lossless"],
)
def test_validation_and_summary_duckdb_id_types(id_type, config):
    template = DUCKDB_CAST_TEMPLATES[id_type]
    item_cast = f"{template.format('item_id')} AS item_id"
    student_cast = f"{template.format('student_id')} AS student_id"

    with connect_duckdb(config=config) as connection:
        train = connection.from_arrow(pa.table(TRAIN)).select(f"* REPLACE ({item_cast})")
        responses = connection.from_arrow(pa.table(EVAL | {"student_id": [1, 1, 2, 2]}))
        responses = responses.select(
            f"* REPLACE ({item_cast}, {student_cast}), y = 1 AS is_correct"
        )

        result = ff.validation(responses, train)
        assert result.fig_v == EXPECTED_FIG_V
        assert result.n_unseen == 0
        assert len(result.by_student) == 2

        summary = to_dict(ff.summary(responses, train, by="is_correct", metrics="auc"))
        assert summary["is_correct"] == [False, True]
        assert summary["n"] == [2, 2]


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(DUCKDB_ONLY_KEYS["timestamp_ns_tz"], id="timestamp_ns_tz"),
        pytest.param(DUCKDB_ONLY_KEYS["time_ns"], id="time_ns"),
        pytest.param(pa.array([Decimal("1.5"), Decimal("2.5")]), id="decimal"),
    ],
)
def test_summary_and_curve_duckdb_newer_arrow_format(values):
    table = pa.table(EVAL | {"x": values.take([0, 0, 0, 1])})

    with connect_duckdb() as connection:
        connection.sql("SET arrow_output_version = '1.5'; SET produce_arrow_string_view = true")
        responses = connection.from_arrow(table)
        summary = to_dict(ff.summary(responses, POLARS_TRAIN, by="x"))
        curve = to_dict(ff.curve(responses, POLARS_TRAIN, x="x"))

    assert summary["x"] == values.to_pylist()
    assert summary["n"] == [3, 1]
    assert curve["x_low"] == values.to_pylist()
    assert curve["n"] == [3, 1]


def test_curve_duckdb_unsupported_type(duckdb_engine):
    responses = duckdb_engine.from_arrow(pa.table(EVAL)).select("*, y::BIGNUM AS x")

    with assert_contract_error("dtype", "'x'") as error_info:
        ff.curve(responses, POLARS_TRAIN, x="x")

    assert_mentions(str(error_info.value).lower(), "cast")


def test_summary_duckdb_interval_groups(duckdb_engine):
    responses = duckdb_engine.from_arrow(pa.table(EVAL)).select("*, to_days(item_id::INT) AS g")

    actual = to_dict(ff.summary(responses, POLARS_TRAIN, by="g"))

    assert actual["g"] == [dt.timedelta(days=7), dt.timedelta(days=8)]


@pytest.mark.parametrize("backend", ["duckdb", "spark"])
def test_validation_within_key_types(request, backend):
    key_types = ["boolean", "float32", "date", "timestamp", "timestamp_tz", "duration"]
    responses = add_key_columns(EVAL, key_types, [0, 0, None, None])
    train = add_key_columns(TRAIN, key_types, [0, None] * 4)
    expected = ff.validation(responses, train, within=key_types).fig_v

    with open_sql_session(request, backend, "America/New_York") as make_frame:
        actual = ff.validation(make_frame(responses), make_frame(train), within=key_types).fig_v

    assert actual == to_approx(expected)
    # The comparison would be vacuous if `within` had no effect on the score.
    assert expected != to_approx(FIG_V, 1e-3)


@pytest.fixture
def hashed_id_results(duckdb_engine):
    """Return a DuckDB results frame of 80 documents, whose IDs are 128-bit hashes."""
    return duckdb_engine.sql(
        "SELECT md5_number(k::VARCHAR) AS id, 'q' AS item, label, 0.5::DOUBLE AS prob "
        "FROM range(80) AS documents(k), (VALUES ('yes'), ('no')) AS labels(label)"
    )


def test_prevalence_duckdb_hashed_ids(hashed_id_results):
    truth = hashed_id_results.filter("(label = 'yes') = (id % 2 = 0)").select("id, item, label")

    actual = to_dict(ff.prevalence(hashed_id_results, truth=truth))

    assert set(actual["n_coded"]) == {80}


def test_coding_sample_duckdb_hashed_ids(hashed_id_results):
    actual = to_dict(ff.coding_sample(hashed_id_results, n=80))

    assert len(set(actual["id"])) == 80


@pytest.mark.parametrize(
    ("backend", "session_time_zone", "iana_time_zone"),
    [
        ("duckdb", "America/New_York", "America/New_York"),
        ("spark", "America/New_York", "America/New_York"),
        ("spark", "GMT+5:30", "Asia/Kolkata"),
    ],
)
def test_curve_edges_in_session_time_zone(request, backend, session_time_zone, iana_time_zone):
    frame = pd.DataFrame({name: values * 12 for name, values in EVAL.items()})
    frame["student_id"] = range(48)
    frame["time"] = pd.date_range("2024-03-09", periods=48, freq="h", tz=iana_time_zone)
    edges = ["2024-03-09", "2024-03-09 20:00", "2024-03-10 12:00", "2024-03-12"]
    expected = to_dict(ff.curve(frame, POLARS_TRAIN, x="time", bins=edges))

    with open_sql_session(request, backend, session_time_zone) as make_frame:
        responses = make_frame(pa.Table.from_pandas(frame))
        actual = ff.curve(responses, POLARS_TRAIN, x="time", bins=edges)

    assert to_dict(actual) == to_approx(expected)
    assert expected["n"][0] == 20


@pytest.mark.spark
def test_summary_and_curve_spark_intervals(request):
    with open_sql_session(request, "spark", "UTC") as make_frame:
        responses = make_frame(pa.table(EVAL))
        responses = responses.selectExpr("*", "CAST(item_id AS INTERVAL HOUR) AS x")
        summary = ff.summary(responses, POLARS_TRAIN, by="x")
        curve = ff.curve(responses, POLARS_TRAIN, x="x")

    expected = [dt.timedelta(hours=7), dt.timedelta(hours=8)]
    assert summary["x"].to_list() == expected
    assert curve["x_low"].to_list() == expected


@pytest.mark.spark
def test_summary_spark_time_zone_unknown_to_zoneinfo(request):
    timestamps = COMMON_KEYS["timestamp_tz"].take([0, 0, 1, 1])

    with open_sql_session(request, "spark", "UTC") as make_frame:
        responses = make_frame(pa.table(EVAL | {"time": timestamps}))
        responses.sparkSession.conf.set("spark.sql.session.timeZone", "PST")

        with assert_raises(ValueError, "'PST'"):
            ff.summary(responses, POLARS_TRAIN, by="time")
