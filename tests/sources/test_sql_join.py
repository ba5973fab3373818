"""The join of a lookup table onto a DuckDB or Spark frame, for keys of every type."""

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fig_frames._sources.dispatch import create_source
from fig_frames._sources.sql import DuckDBSource
from tests.sources.fixtures import COMMON_KEYS, DUCKDB_ONLY_KEYS, open_sql_session
from tests.utils.frames import collect_frame

pytestmark = pytest.mark.engine

KEYS_BY_TYPE = COMMON_KEYS | DUCKDB_ONLY_KEYS
VARIANTS = ["duckdb", "duckdb_literals", "spark"]
SUPPORTED_KEY_TYPES = [
    *(("duckdb", key_type) for key_type in KEYS_BY_TYPE),
    *(("duckdb_literals", key_type) for key_type in KEYS_BY_TYPE),
    *(("spark", key_type) for key_type in COMMON_KEYS),
]
MIDNIGHT = pd.Timestamp("2024-03-10")
NANOSECOND_KEYS = pa.array([MIDNIGHT + pd.Timedelta(1), MIDNIGHT], pa.timestamp("ns"))


@pytest.fixture
def make_sql_frame(request, monkeypatch, variant):
    """Return a function that converts an Arrow table to a frame of the parameter ``variant``."""
    if variant == "duckdb_literals":
        # Before DuckDB 2, the lookup table is sent as SQL literals.
        monkeypatch.setattr(DuckDBSource, "_register_table", DuckDBSource._build_literal_relation)
    backend = variant.removesuffix("_literals")
    with open_sql_session(request, backend, "America/New_York") as make_frame:
        yield make_frame


def join_lookup_indices(make_sql_frame, frame_keys, lookup_keys):
    """Return the index in ``lookup_keys`` of each element of ``frame_keys``, or None."""
    frame = make_sql_frame(pa.table({"row_index": range(len(frame_keys)), "key": frame_keys}))
    lookup = {"key": lookup_keys, "lookup_index": pa.array(range(len(lookup_keys)))}
    joined = create_source(frame, "eval").join(nw.from_native(frame), lookup, ["key"])
    indices = collect_frame(joined.select("row_index", "lookup_index").to_native())
    return indices.sort("row_index")["lookup_index"].to_list()


@pytest.mark.parametrize(("variant", "key_type"), SUPPORTED_KEY_TYPES)
def test_join_same_key_type(make_sql_frame, key_type):
    values = KEYS_BY_TYPE[key_type]
    frame_keys = pa.concat_arrays([values, pa.nulls(1, values.type)])
    if key_type == "dictionary":
        frame_keys = frame_keys.dictionary_decode()
    # Null replaces the first value in the lookup, so that value has no match and null has one.
    remaining_indices = range(1, len(values))
    lookup_keys = values.take([None, *remaining_indices])

    actual = join_lookup_indices(make_sql_frame, frame_keys, lookup_keys)

    assert actual == [None, *remaining_indices, 0]


@pytest.mark.parametrize(
    ("frame_keys", "lookup_keys", "expected"),
    [
        pytest.param(
            pa.array([MIDNIGHT.date(), None]), NANOSECOND_KEYS, [1, None], id="date_and_timestamp"
        ),
        pytest.param(
            pa.array([MIDNIGHT], pa.timestamp("us")),
            NANOSECOND_KEYS[:1],
            [None],
            id="microseconds_and_nanoseconds",
        ),
        pytest.param(
            pa.array([np.nan, None, -0.0]),
            pa.array([0.0, None]),
            [1, 1, 0],
            id="nan_and_negative_zero",
        ),
        pytest.param(
            pa.array([2**63 - 1, 5]),
            pa.array([2**63, 5], pa.uint64()),
            [None, 1],
            id="signed_and_unsigned",
        ),
        pytest.param(
            pa.array([True, None]), pa.nulls(1, pa.int64()), [None, 0], id="boolean_and_null"
        ),
    ],
)
@pytest.mark.parametrize("variant", VARIANTS)
def test_join_different_key_representations(make_sql_frame, frame_keys, lookup_keys, expected):
    actual = join_lookup_indices(make_sql_frame, frame_keys, lookup_keys)

    assert actual == expected
