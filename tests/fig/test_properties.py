"""Property tests against the reference formulas, and agreement of the executors on large frames."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fig_frames as ff
from fig_frames._sources.partitioned import PolarsLazySource
from fig_frames._utils import parallel
from tests.fig.fixtures import EVAL, TRAIN, compute_reference_fig
from tests.utils.assertions import assert_frames_equal
from tests.utils.frames import to_polars

pytestmark = pytest.mark.filterwarnings("ignore::fig_frames.FigWarning")

OUTCOMES = st.integers(0, 1)
# The fields of each row are in the order of the columns of TRAIN and EVAL.
TRAIN_ROWS = st.lists(st.tuples(st.integers(0, 5), OUTCOMES), min_size=1, max_size=25)
EVAL_ROWS = st.lists(
    st.tuples(st.integers(0, 4), st.integers(0, 7), OUTCOMES, st.floats(0, 1)),
    min_size=1,
    max_size=25,
)
PSEUDO_COUNTS = st.sampled_from([0.0, 0.5, 2.0])
ID_ENCODERS = {
    "sparse": lambda ids: ids * 10**17 - 3 * 10**17,
    "offset": lambda ids: ids + 10**12,
    "negative": lambda ids: ids.cast(pl.Int8) * 16 - 100,
    "unsigned": lambda ids: ids.cast(pl.UInt64) + pl.lit(2**63, pl.UInt64),
    "float": lambda ids: ids.cast(pl.Float32),
    "string": lambda ids: pl.lit("é") + ids.cast(pl.String),
    "categorical": lambda ids: ids.cast(pl.String).cast(pl.Categorical),
    "enum": lambda ids: ids.cast(pl.String).cast(pl.Enum(list("76543210"))),
}
LARGE_FRAME_ID_ENCODERS = {
    "sparse": lambda ids: ids * 10**13,
    "offset": ID_ENCODERS["offset"],
    "float": ID_ENCODERS["float"],
    "string": lambda ids: ids.cast(pl.String),
    "categorical": ID_ENCODERS["categorical"],
}


def to_columns(rows, column_names):
    return {name: [row[index] for row in rows] for index, name in enumerate(column_names)}


def encode_ids(frame, encode):
    """Apply the expression builder ``encode`` to each ID column of the polars ``frame``."""
    id_columns = [name for name in frame.columns if name.endswith("_id")]
    return frame.with_columns(encode(pl.col(name)).alias(name) for name in id_columns)


def assert_scores(eval_frame, train, expected, **options):
    """Assert that the scores equal ``expected``, a result of ``compute_reference_fig``."""
    validation = ff.validation(eval_frame, train, **options)
    confidence = ff.confidence(eval_frame, train, **options)
    fig_v = [validation.fig_v_pooled, validation.fig_v, *validation.fig_v_by_student]
    fig_c = [confidence.fig_c_pooled, confidence.fig_c, *confidence.fig_c_by_student]
    baseline_fig_v = [validation.fig_v_pooled_baseline, validation.fig_v_baseline]

    np.testing.assert_allclose(fig_v, expected["fig_v"], rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(fig_c, expected["fig_c"], rtol=1e-9, atol=1e-9)
    np.testing.assert_allclose(baseline_fig_v, expected["baseline"][:2], rtol=1e-9, atol=1e-9)


@given(
    eval_rows=EVAL_ROWS,
    train_rows=TRAIN_ROWS,
    alpha=PSEUDO_COUNTS,
    beta=PSEUDO_COUNTS,
    eps=st.sampled_from([1e-16, 1e-12, 0.2]),
)
def test_scores_match_reference_formulas(make_local_frame, eval_rows, train_rows, alpha, beta, eps):
    eval_columns = to_columns(eval_rows, EVAL)
    train_columns = to_columns(train_rows, TRAIN)
    options = {"alpha": alpha, "beta": beta, "eps": eps}
    expected = compute_reference_fig(eval_columns, train_columns, **options)

    eval_frame = make_local_frame(eval_columns)
    train = make_local_frame(train_columns)

    assert_scores(eval_frame, train, expected, **options)


@given(
    eval_rows=EVAL_ROWS,
    train_rows=TRAIN_ROWS,
    id_encoding=st.sampled_from(list(ID_ENCODERS)),
    column_names=st.permutations(["n", "bin", "y", "id_0"]),
    seed=st.integers(0, 99),
)
def test_scores_invariant_to_row_order_id_dtype_and_column_names(
    make_local_frame, eval_rows, train_rows, id_encoding, column_names, seed
):
    eval_columns = to_columns(eval_rows, EVAL)
    train_columns = to_columns(train_rows, TRAIN)
    expected = compute_reference_fig(eval_columns, train_columns)
    name_mapping = dict(zip(EVAL, column_names, strict=True))

    def transform_columns(columns):
        frame = encode_ids(to_polars(columns), ID_ENCODERS[id_encoding])
        frame = frame.sample(fraction=1, shuffle=True, seed=seed)
        return make_local_frame(frame.rename(name_mapping, strict=False))

    eval_frame = transform_columns(eval_columns)
    train = transform_columns(train_columns)

    assert_scores(eval_frame, train, expected, **name_mapping)


@pytest.fixture(scope="module")
def large_frames():
    """Return eval and train frames that span several blocks and threads.

    The eval frame has sorted and shuffled rows, 3 null predictions and unseen items.
    """
    train, responses = ff.datasets.simulate_responses(16_000, 500, eval_share=0.5, library="polars")
    shuffled_rows = responses[200_000:].sample(fraction=1, shuffle=True, seed=0)
    responses = pl.concat([responses[:200_000], shuffled_rows])
    has_prediction = pl.int_range(pl.len()) % 100_003 != 99_000
    responses = responses.with_columns(y_pred=pl.when(has_prediction).then("y_pred"))
    return responses, train.filter(pl.col("item_id") > 5)


@pytest.fixture(scope="module", params=list(LARGE_FRAME_ID_ENCODERS))
def chunked_frames(request, large_frames):
    """Return ``large_frames`` with each ID encoding, stored in several chunks."""
    frames = []
    for frame in large_frames:
        encoded_frame = encode_ids(frame, LARGE_FRAME_ID_ENCODERS[request.param])
        frames.append(pl.concat(encoded_frame.iter_slices(30_011), rechunk=False))
    return frames


@pytest.fixture
def _reduce_partition_sizes(monkeypatch):
    monkeypatch.setattr(PolarsLazySource, "batch_cell_count", 200_000)
    monkeypatch.setattr(parallel, "MIN_ROWS_PER_THREAD", 100_000)


@pytest.mark.usefixtures("_reduce_partition_sizes")
def test_summary_backends_agree_on_chunked_frames(chunked_frames, duckdb_engine):
    responses, train = chunked_frames
    options = {"by": ["skill", "week"], "missing": "drop", "metrics": ["ece", "accuracy"]}
    eval_relation = duckdb_engine.from_arrow(responses.to_arrow())
    train_relation = duckdb_engine.from_arrow(train.to_arrow())

    expected = ff.summary(eval_relation, train_relation, **options)

    assert expected["n_dropped"].sum() == 3
    assert_frames_equal(responses.lazy().fig.summary(train.lazy(), **options), expected)
    assert_frames_equal(responses.fig.summary(train, **options), expected)
    assert_frames_equal(responses.to_pandas().fig.summary(train.to_pandas(), **options), expected)


@pytest.mark.usefixtures("_reduce_partition_sizes")
def test_augment_eager_matches_lazy_on_chunked_frames(chunked_frames):
    responses, train = chunked_frames
    computed_columns = pl.col("h_base", "bce", "unseen").cast(pl.Float64)

    eager_rows = responses.fig.augment(train, missing="drop")
    lazy_rows = responses.lazy().fig.augment(train, missing="drop")

    actual = eager_rows.select(computed_columns).to_numpy()
    expected = lazy_rows.select(computed_columns).collect().to_numpy()
    np.testing.assert_allclose(actual, expected, rtol=1e-12)
