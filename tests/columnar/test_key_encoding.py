"""The encoding of nulls, float IDs, categoricals and composite keys as integer codes."""

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from fig_frames._columnar.composite_encoding import compute_dense_ranks, encode_composite_key
from fig_frames._columnar.conversion import to_vector
from fig_frames._columnar.join_indexer import get_key_indexer
from fig_frames._columnar.key_column import KeyColumn
from fig_frames._columnar.key_encoding import encode_column, encode_key_column
from fig_frames._contracts.constraints import GROUP, ColumnSpec
from tests.columnar.fixtures import ID_COLUMN, INTEGERS_BY_PATTERN, ROW_COUNT

pytestmark = pytest.mark.usefixtures("reduced_thresholds")

parametrize_array_library = pytest.mark.parametrize(
    "make_array", [np.asarray, pa.array], ids=["numpy", "arrow"]
)


@pytest.fixture(params=[40, 5_000], ids=["low_cardinality", "mostly_distinct"])
def sparse_pairs(request):
    """Return an integer array of shape (5050, 2) that cycles through random pairs."""
    pair_count = request.param
    pairs = np.random.default_rng(0).integers(9_000, size=(pair_count, 2))
    return pairs[np.arange(5_050) % pair_count]


def to_key_columns(pairs):
    return [KeyColumn("a", pairs[:, 0].copy()), KeyColumn("b", pairs[:, 1].copy())]


@pytest.mark.parametrize("width", [0, 20], ids=["short_string", "long_string"])
@pytest.mark.parametrize("pattern", ["low_cardinality", "runs"])
def test_encode_whitespace_and_empty_strings_as_null(pattern, width):
    integers = INTEGERS_BY_PATTERN[pattern]
    ids = pl.Series(integers).cast(pl.String).replace({"7": None, "8": " ", "9": ""})
    ids = ids.str.pad_start(width)

    encoded = encode_column(to_vector(ids), ID_COLUMN)

    is_null = encoded.read_codes(slice(0, ROW_COUNT)) == encoded.null_code
    assert (is_null == np.isin(integers, [7, 8, 9])).all()
    assert encoded.cardinality == 2_998


@parametrize_array_library
@pytest.mark.parametrize("last_id", [7.0, -0.0, -3.0, 1e15, np.nan])
def test_encode_valid_float_id_in_last_row(last_id, make_array):
    ids = np.append(INTEGERS_BY_PATTERN["low_cardinality"], last_id)

    encoded = encode_column(make_array(ids), ID_COLUMN)

    codes = encoded.read_codes(slice(0, len(ids)))
    np.testing.assert_array_equal(encoded.decode(codes), ids)


@parametrize_array_library
@pytest.mark.parametrize("last_id", [0.5, np.inf, 2.0**53])
def test_encode_invalid_float_id_in_last_row(last_id, make_array):
    ids = np.append(INTEGERS_BY_PATTERN["low_cardinality"], last_id)

    encoded = encode_column(make_array(ids), ID_COLUMN)

    is_invalid = encoded.get_invalid_mask(slice(0, len(ids)))
    assert np.flatnonzero(is_invalid).tolist() == [ROW_COUNT]


def test_encode_categorical_with_many_unused_categories():
    categories = pl.Series(np.arange(50_000)).cast(pl.String).cast(pl.Categorical)
    ids = pl.Series(["7", None, "49999", "new"] * 30_000).cast(categories.dtype)

    encoded = encode_column(to_vector(ids), ID_COLUMN).sort_codes()

    assert encoded.cardinality == 4
    assert encoded.null_code == 3
    assert encoded.read_codes(slice(0, 4)).tolist() == [1, 3, 0, 2]


def test_composite_key_ranks_sparse_pairs(sparse_pairs):
    _, expected = np.unique(sparse_pairs, axis=0, return_inverse=True)

    actual = compute_dense_ranks(to_key_columns(sparse_pairs))

    assert actual.tolist() == expected.ravel().tolist()


def test_composite_key_indexer_sparse_pairs(sparse_pairs):
    unique_pairs, ranks = np.unique(sparse_pairs, axis=0, return_inverse=True)
    table_keys = to_key_columns(unique_pairs[1:])

    actual = get_key_indexer(table_keys, to_key_columns(sparse_pairs))

    # The table omits the pair of rank 0, whose index is therefore the table's row count.
    expected = (ranks.ravel() - 1) % len(unique_pairs)
    assert actual.tolist() == expected.tolist()


@pytest.mark.parametrize("deviating_row", [None, 1, -2], ids=["none", "sampled", "not_sampled"])
def test_composite_key_dependent_column(deviating_row):
    documents = np.random.default_rng(0).integers(9_000, size=ROW_COUNT) * 2
    documents[1] = documents[0]
    clusters = documents * 7 % 1_001
    if deviating_row is not None:
        clusters[deviating_row] += 1
    pairs = np.stack([documents, clusters], axis=1)
    unique_pairs, expected_ranks = np.unique(pairs, axis=0, return_inverse=True)
    absent_pairs = [[documents[0], clusters[0] + 2], [documents[0] + 1, 0], [-5, 0]]
    keys = to_key_columns(pairs)

    encoding = encode_composite_key([encode_key_column(key) for key in keys], ROW_COUNT)
    indexer = get_key_indexer(to_key_columns(np.vstack([unique_pairs, absent_pairs])), keys)

    codes = encoding.read_codes(slice(0, ROW_COUNT))
    assert np.array_equal(codes, documents) == (deviating_row is None)
    np.testing.assert_array_equal(np.stack(encoding.split(codes), axis=1), pairs)
    np.testing.assert_array_equal(compute_dense_ranks(keys), expected_ranks.ravel())
    np.testing.assert_array_equal(indexer, expected_ranks.ravel())


@pytest.mark.parametrize("tick_step", [1, 100_003], ids=["dense", "sparse"])
@pytest.mark.parametrize(
    "dtype", [pa.date32(), pa.timestamp("ns", "Asia/Tokyo"), pa.duration("ms")], ids=str
)
def test_encode_temporal_sorted_round_trip(dtype, tick_step):
    ticks = np.random.default_rng(0).integers(-5, 20, ROW_COUNT) * tick_step
    values = pa.array(ticks.astype(f"int{dtype.bit_width}")).cast(dtype)

    encoding = encode_column(values, ColumnSpec("day", GROUP)).sort_codes()

    codes = encoding.read_codes(slice(0, ROW_COUNT))
    assert encoding.decode(codes).equals(values)
    np.testing.assert_array_equal(codes.argsort(kind="stable"), ticks.argsort(kind="stable"))


def test_encode_years_without_unused_codes():
    years = np.resize([2026, 2024, 2025], ROW_COUNT)

    encoding = encode_column(years, ID_COLUMN)

    assert encoding.decode_all().tolist() == [2024, 2025, 2026]
