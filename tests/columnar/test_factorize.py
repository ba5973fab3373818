"""Factorization in blocks, threads and a hash table must give each distinct value one code."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from fig_frames._columnar import factorize, hashing
from fig_frames._columnar.conversion import to_vector
from fig_frames._columnar.key_encoding import encode_column
from fig_frames._columnar.vectors import to_polars
from tests.columnar.fixtures import ID_COLUMN, INTEGERS_BY_PATTERN, ROW_COUNT

pytestmark = pytest.mark.usefixtures("reduced_thresholds")

INTEGER = pl.col("integer")
DIGITS = INTEGER.cast(pl.String)
OPTIONAL_NUL = pl.when(INTEGER % 2 == 0).then(pl.lit("\0")).otherwise(pl.lit(""))
ID_EXPRESSIONS = {
    "sparse_integer": INTEGER * 10**11 - 10**17,
    "float": INTEGER * 1.0,
    "short_string": DIGITS + OPTIONAL_NUL,
    "long_string": "a prefix that they all share " + DIGITS.str.head(1) + "éééé" + DIGITS,
}


def build_ids(pattern, expression):
    """Apply ``expression`` to the integers of ``pattern``, and return a polars Series."""
    return pl.DataFrame({"integer": INTEGERS_BY_PATTERN[pattern]}).select(expression).to_series()


def assert_codes_match_ranks(vector, ids):
    """Assert that the sorted codes of ``vector`` rank the Series ``ids``, and decode to it."""
    encoded = encode_column(vector, ID_COLUMN).sort_codes()
    codes = encoded.read_codes(slice(0, len(ids)))
    _, actual_ranks = np.unique(codes, return_inverse=True)
    expected_ranks = ids.rank("dense").to_numpy() - 1
    assert (actual_ranks == expected_ranks).all()
    assert (to_polars(encoded.decode(codes)) == ids).all()


@pytest.mark.parametrize("id_type", ID_EXPRESSIONS)
@pytest.mark.parametrize("pattern", INTEGERS_BY_PATTERN)
def test_encode_codes_match_ranks(pattern, id_type):
    ids = build_ids(pattern, ID_EXPRESSIONS[id_type])
    chunked_ids = pl.concat([ids[:12_345], ids[12_345:]], rechunk=False)
    array_with_offset = pa.concat_arrays([ids[:3].to_arrow(), ids.to_arrow()])[3:]

    assert_codes_match_ranks(to_vector(chunked_ids), ids)
    assert_codes_match_ranks(array_with_offset, ids)


@pytest.mark.parametrize("pattern", ["runs", "two_runs_per_value"])
def test_encode_runs_below_hash_table_threshold(monkeypatch, pattern):
    monkeypatch.setattr(factorize, "MIN_ROWS_FOR_HASH_TABLE", 2 * ROW_COUNT)
    ids = build_ids(pattern, ID_EXPRESSIONS["short_string"])

    assert_codes_match_ranks(to_vector(ids), ids)


@pytest.mark.parametrize("id_type", ["short_string", "long_string"])
def test_factorize_mostly_null_column(id_type):
    ids = build_ids("low_cardinality", pl.when(INTEGER < 30).then(ID_EXPRESSIONS[id_type]))
    chunked_ids = pl.concat([ids[3:12_345], ids[12_345:]], rechunk=False)
    expected = ids[3:].to_arrow()

    for vector in (to_vector(chunked_ids), to_vector(ids)[3:], ids.to_arrow()[3:]):
        codes, unique_values = factorize.factorize_values(vector)
        assert len(unique_values) == 31
        assert unique_values.take(codes).equals(expected)


@pytest.mark.parametrize("hash_bit_count", [0, 4, 11])
@pytest.mark.parametrize("id_type", ["sparse_integer", "short_string", "long_string"])
def test_encode_hash_collisions(monkeypatch, id_type, hash_bit_count):
    high_bits_mask = np.uint64((2**hash_bit_count - 1) << (64 - hash_bit_count))
    hashed_row_counts = []

    def truncate_hash(original_hash):
        def hash_block(self, block, seed):
            hashed_row_counts.append(len(block))
            return original_hash(self, block, seed) & high_bits_mask

        return hash_block

    for kernel_class in (hashing.IntegerKernel, hashing.LongStringKernel):
        monkeypatch.setattr(kernel_class, "hash", truncate_hash(kernel_class.hash))

    for pattern in ("low_cardinality", "two_runs_per_value"):
        ids = build_ids(pattern, ID_EXPRESSIONS[id_type])
        assert_codes_match_ranks(to_vector(ids), ids)
    assert sum(hashed_row_counts) >= ROW_COUNT
