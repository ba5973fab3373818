"""IDs and groups in the uncommon dtypes that other tools produce."""

import uuid

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fig_frames as ff
from tests.fig.fixtures import EVAL, TRAIN
from tests.sources.fixtures import EXPECTED_FIG_V, POLARS_TRAIN, connect_duckdb
from tests.utils.frames import CONVERTERS, to_dict, to_polars

pytestmark = pytest.mark.engine

MAX_INT128 = 2**127 - 1
FIRST_UUID = uuid.UUID(int=2**100 + 7)
SECOND_UUID = uuid.UUID(int=2**101 + 7)
STUDENT_UUIDS = [FIRST_UUID, FIRST_UUID, SECOND_UUID, SECOND_UUID]
ITEM_UUIDS = {7: FIRST_UUID, 8: SECOND_UUID}


def replace_item_ids(data, new_ids):
    """Replace each item ID in the dict of columns ``data`` with its value in ``new_ids``."""
    return data | {"item_id": [new_ids[item_id] for item_id in data["item_id"]]}


def make_int128_frame(data, backend, connection):
    """Convert ``data`` to a frame of ``backend`` whose ID columns are 128-bit integers."""
    if backend == "pandas":
        return pd.DataFrame(data)
    id_columns = [name for name in data if name.endswith("_id")]
    string_ids = {name: list(map(str, data[name])) for name in id_columns}
    frame = to_polars(data | string_ids)
    if backend == "duckdb":
        casts = ", ".join(f"{name}::HUGEINT AS {name}" for name in id_columns)
        return connection.from_arrow(frame.to_arrow()).select(f"* REPLACE ({casts})")
    return CONVERTERS[backend](frame.cast(dict.fromkeys(id_columns, pl.Int128)))


@pytest.fixture
def uuid_train():
    return pd.DataFrame(replace_item_ids(TRAIN, ITEM_UUIDS))


@pytest.fixture
def uuid_responses():
    return pd.DataFrame(replace_item_ids(EVAL, ITEM_UUIDS) | {"student_id": STUDENT_UUIDS})


@pytest.mark.parametrize("backend", ["pandas", "arrow", "duckdb"])
def test_summary_groups_with_fixed_utc_offset(backend, duckdb_engine):
    timestamps = pd.to_datetime(["2026-01-02 00:00+05:30", "2026-01-01 00:00+05:30"] * 2)
    frame = pd.DataFrame(EVAL | {"g": timestamps})
    table = pa.Table.from_pandas(frame)
    frame_by_backend = {"pandas": frame, "arrow": table, "duckdb": duckdb_engine.from_arrow(table)}

    actual = to_dict(ff.summary(frame_by_backend[backend], POLARS_TRAIN, by="g"))

    assert actual["g"] == [timestamps[1], timestamps[0]]


def test_summary_pandas_hive_partition_groups(tmp_path):
    dataset_directory = tmp_path / "hive"
    pd.DataFrame(EVAL | {"g": [2, 1, 2, 1]}).to_parquet(dataset_directory, partition_cols=["g"])
    frame = pd.read_parquet(dataset_directory, dtype_backend="pyarrow")

    actual = to_dict(frame.fig.summary(POLARS_TRAIN, by="g"))

    assert actual["g"] == [1, 2]


def test_summary_pandas_null_dtype_groups():
    groups = pd.array([None] * 4, "null[pyarrow]")

    actual = pd.DataFrame(EVAL).assign(g=groups).fig.summary(POLARS_TRAIN, by="g")

    assert actual["g"].dtype == groups.dtype
    assert actual["n"].tolist() == [4]


def test_summary_pandas_interval_groups():
    groups = pd.arrays.IntervalArray.from_tuples([(5, 9), (0, 5), None, (0, 5)])

    actual = pd.DataFrame(EVAL).assign(g=groups).fig.summary(POLARS_TRAIN, by="g")

    assert actual["g"].dtype == groups.dtype
    assert actual["g"][0] == pd.Interval(0, 5)
    assert actual["n"].tolist() == [2, 1, 1]


def test_summary_arrow_extension_type_groups():
    with connect_duckdb(config={"arrow_lossless_conversion": True}) as connection:
        relation = connection.from_arrow(pa.table(EVAL))
        table = relation.select("* REPLACE (y = 1 AS y), to_json(y) AS g").to_arrow_table()

    actual = to_dict(ff.summary(table, POLARS_TRAIN, by=["g", "y"]))

    assert actual["g"] == ["0", "1"]
    assert actual["y"] == [False, True]
    assert actual["n"] == [2, 2]


def test_validation_arrow_chunks_with_different_dictionaries(tmp_path):
    for file_index, rows in enumerate([slice(2, 4), slice(0, 2)]):
        partition = pd.DataFrame(EVAL)[rows].astype({"student_id": "category"})
        partition.to_parquet(tmp_path / f"{file_index}.parquet", index=False)

    result = ff.validation(pq.read_table(tmp_path), POLARS_TRAIN)

    assert result.fig_v == EXPECTED_FIG_V
    assert to_dict(result.by_student)["student_id"] == ["a", "b"]


@pytest.mark.parametrize("backend", ["pandas", "polars", "lazy", "duckdb"])
def test_validation_int128_ids(backend, duckdb_engine):
    item_ids = {7: MAX_INT128 - 7, 8: MAX_INT128 - 8}
    student_ids = [MAX_INT128, MAX_INT128, -MAX_INT128, -MAX_INT128]
    eval_data = replace_item_ids(EVAL, item_ids) | {"student_id": student_ids}
    responses = make_int128_frame(eval_data, backend, duckdb_engine)
    train = make_int128_frame(replace_item_ids(TRAIN, item_ids), backend, duckdb_engine)

    result = ff.validation(responses, train)

    assert result.fig_v == EXPECTED_FIG_V
    assert to_dict(result.by_student)["student_id"] == [-MAX_INT128, MAX_INT128]


def test_validation_pandas_uuid_ids(uuid_responses, uuid_train):
    result = uuid_responses.fig.validation(uuid_train)

    assert result.fig_v == EXPECTED_FIG_V
    assert result.by_student["student_id"].tolist() == [FIRST_UUID, SECOND_UUID]


def test_validation_duckdb_uuid_ids_with_pandas_train(duckdb_engine, uuid_responses, uuid_train):
    table = pa.Table.from_pandas(uuid_responses.astype({"student_id": str, "item_id": str}))
    relation = duckdb_engine.from_arrow(table).select(
        "student_id::UUID AS student_id, item_id::UUID AS item_id, y, y_pred"
    )

    result = ff.validation(relation, uuid_train)

    assert result.fig_v == EXPECTED_FIG_V


def test_validation_binary_uuid_ids(make_frame):
    # Spark stores a UUID as 16 bytes.
    item_ids = {item_id: uuid.UUID(int=item_id).bytes for item_id in (7, 8)}
    student_ids = [student_uuid.bytes for student_uuid in STUDENT_UUIDS]
    responses = make_frame(replace_item_ids(EVAL, item_ids) | {"student_id": student_ids})
    train = make_frame(replace_item_ids(TRAIN, item_ids))

    result = ff.validation(responses, train)

    assert result.fig_v == EXPECTED_FIG_V
    assert result.n_unseen == 0
