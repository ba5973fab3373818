"""DuckDB relations: restricted connections, streams, enums and the catalog."""

from functools import partial

import pyarrow as pa
import pytest

import fig_frames as ff
from tests.engine.fixtures import SIMULATED_EVAL, SIMULATED_TRAIN
from tests.fig.fixtures import EVAL, TRAIN
from tests.items.fixtures import RESULTS
from tests.sources.fixtures import EXPECTED_FIG_V, POLARS_TRAIN, connect_duckdb
from tests.utils.assertions import assert_contract_error
from tests.utils.frames import to_dict

pytestmark = pytest.mark.engine


@pytest.fixture
def restricted_connection(tmp_path):
    """Return a read-only connection without external access, whose item IDs need SQL escaping."""
    string_ids = {7: 'it\'s, "7"); --', 8: "é\\"}
    data_by_table = {
        "responses": EVAL | {"item_id": [string_ids[item_id] for item_id in EVAL["item_id"]]},
        "train": TRAIN | {"item_id": [string_ids[item_id] for item_id in TRAIN["item_id"]]},
        "results": RESULTS,
    }
    database_path = str(tmp_path / "study.duckdb")
    with connect_duckdb(database_path) as connection:
        for table_name, data in data_by_table.items():
            connection.from_arrow(pa.table(data)).create(table_name)

    config = {"enable_external_access": False}
    with connect_duckdb(database_path, read_only=True, config=config) as connection:
        yield connection


@pytest.fixture
def simulated_relation(duckdb_engine):
    """Return the simulated responses, with an enum ``phase`` and an uppercase column ``BCE``."""
    return duckdb_engine.from_arrow(SIMULATED_EVAL.to_arrow()).select(
        "*, if(week > 4, 'late', 'start')::ENUM('start', 'late') AS phase, 0 AS BCE"
    )


def assert_empty_catalog(connection):
    assert connection.sql("SHOW ALL TABLES").fetchall() == []


def test_public_functions_restricted_connection(restricted_connection):
    responses = restricted_connection.table("responses").select("*, to_timestamp(y) AS day")
    train = restricted_connection.table("train")
    results = restricted_connection.table("results")

    assert to_dict(ff.summary(responses, train, by="day", metrics="auc"))["n"] == [2, 2]
    assert to_dict(ff.summary(responses, train, by="day"))["n"] == [2, 2]
    assert ff.validation(responses, train).fig_v == EXPECTED_FIG_V
    assert len(ff.augment(responses, train).to_arrow_table()) == 4
    assert to_dict(ff.item_report(results))["n"] == [3]

    user_views = restricted_connection.sql("FROM duckdb_views() WHERE NOT internal").fetchall()
    assert user_views == []


@pytest.mark.parametrize(
    ("function", "data"),
    [
        pytest.param(partial(ff.augment, train=POLARS_TRAIN), EVAL, id="augment"),
        pytest.param(ff.item_report, RESULTS, id="item_report"),
    ],
)
def test_public_functions_single_use_stream(duckdb_engine, function, data):
    import duckdb

    relation = duckdb_engine.from_arrow(pa.table(data).to_reader())
    major_version = int(duckdb.__version__.split(".")[0])
    if major_version >= 2:
        # DuckDB itself rejects the second scan.
        expectation = pytest.raises(duckdb.InvalidInputException, match="already been consumed")
    else:
        expectation = assert_contract_error("contract", "query")

    with expectation:
        function(relation)


def test_summary_preserves_enum_order(duckdb_engine, simulated_relation):
    actual = to_dict(ff.summary(simulated_relation, SIMULATED_TRAIN, by="phase", metrics="auc"))

    assert actual["phase"] == ["start", "late"]
    assert_empty_catalog(duckdb_engine)


def test_augment_replaces_column_that_differs_in_case(duckdb_engine, simulated_relation):
    augmented = ff.augment(simulated_relation, SIMULATED_TRAIN)

    assert [name for name in augmented.columns if name.lower() == "bce"] == ["bce"]
    assert_empty_catalog(duckdb_engine)
