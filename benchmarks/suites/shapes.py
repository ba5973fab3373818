"""``validation`` on real data, and on other dtypes, memory layouts and distributions of IDs."""

from functools import partial

import polars as pl

from benchmarks.case_runner import run_cases
from benchmarks.cases.case import Case
from benchmarks.checksums import sum_fig_v_scores
from benchmarks.data import generate_responses, with_string_ids
from benchmarks.peers.fig import scores_pandas, scores_polars
from benchmarks.real_data import RESPONSE_DATASETS, RESPONSES_DIRECTORY, load_responses

_IDS = pl.col("^(student|item)_id$")


def _with_sparse_ids(frame):
    return frame.with_columns((_IDS.hash(1) // 2).cast(pl.Int64))


def _with_float_ids(frame):
    return frame.with_columns(_IDS.cast(pl.Float64))


def _with_long_string_ids(frame):
    long_ids = _IDS.hash(1).cast(pl.String) + "-0000-4000-8000"
    return frame.with_columns(long_ids.name.keep()).rechunk()


def _with_categorical_ids(frame):
    return with_string_ids(frame).with_columns(_IDS.cast(pl.Categorical))


def _with_composite_item(frame):
    return frame.with_columns(pl.col("item_id") // 10, step=pl.col("item_id") % 10)


def _with_narrow_dtypes(frame):
    return frame.cast({pl.Int64: pl.Int32}).cast({"y": pl.Boolean})


def _with_unused_columns(frame):
    return frame.with_columns(pl.col("y").cast(pl.Int8).alias(f"x{index}") for index in range(100))


def _split_into_chunks(frame):
    # A slice is a view, so `gather` copies each one into its own buffer.
    chunks = [
        view.select(pl.all().gather(pl.int_range(pl.len())))
        for view in frame.iter_slices(len(frame) // 250)
    ]
    return pl.concat(chunks, rechunk=False)


def _to_pandas_with_object_ids(frame):
    id_columns = [name for name in frame.columns if name.endswith("_id")]
    return frame.to_pandas().astype(dict.fromkeys(id_columns, object))


def _generate_frames(row_count, **overrides):
    defaults = {
        "item_count": min(row_count // 10, 5_000),
        "student_count": min(row_count // 25, 20_000),
    }
    return generate_responses(row_count, **(defaults | overrides), seed=1)


def _create_case(name, build_inputs, item_id="item_id", to_pandas=pl.DataFrame.to_pandas):
    def run_validation(responses, train):
        return sum_fig_v_scores(responses.fig.validation(train, item_id=item_id))

    return Case(
        name,
        build_inputs,
        run_validation,
        partial(scores_pandas.compute_fig_v, item_id=item_id),
        partial(scores_polars.compute_fig_v, item_id=item_id),
        to_pandas,
    )


def _create_transformed_case(name, transform, **options):
    """Return a case that applies ``transform`` to the default eval and train frames."""

    def build_inputs(row_count):
        return [transform(frame) for frame in _generate_frames(row_count)]

    return _create_case(name, build_inputs, **options)


_SYNTHETIC_CASES = [
    _create_transformed_case("sparse 64-bit IDs", _with_sparse_ids),
    _create_transformed_case("float IDs", _with_float_ids),
    _create_transformed_case("string IDs", with_string_ids),
    _create_transformed_case("long string IDs", _with_long_string_ids),
    _create_transformed_case("object IDs", with_string_ids, to_pandas=_to_pandas_with_object_ids),
    _create_transformed_case("categorical IDs", _with_categorical_ids),
    _create_transformed_case("composite item", _with_composite_item, item_id=["item_id", "step"]),
    _create_transformed_case("narrow dtypes", _with_narrow_dtypes),
    _create_transformed_case("100 unused columns", _with_unused_columns),
    _create_transformed_case("250 chunks", _split_into_chunks),
    _create_case(
        "grouped rows",
        lambda row_count: _generate_frames(row_count, student_count=row_count // 50, grouped=True),
    ),
    _create_case(
        "skewed items",
        lambda row_count: _generate_frames(row_count, item_count=row_count // 25, skewed=True),
    ),
    _create_case("one student", partial(_generate_frames, student_count=1)),
    _create_case(
        "5 rows per student",
        lambda row_count: _generate_frames(row_count, student_count=row_count // 5),
    ),
]


def _load_real_case(dataset):
    """Return the case of a real data set, which has a fixed size, and its row count."""
    responses, train = load_responses(dataset)
    return _create_case(dataset, lambda row_count: [responses, train]), len(responses)


def iter_sized_cases(settings):
    """Yield ``(case, row_count)`` for the real data sets, if present, and the synthetic ones."""
    if RESPONSES_DIRECTORY.is_dir():
        yield from map(_load_real_case, RESPONSE_DATASETS)
    for case in _SYNTHETIC_CASES:
        for row_count in settings.row_counts:
            yield case, row_count


def run_suite(settings):
    run_cases("FIG-V on other shapes", "Shape", iter_sized_cases(settings), settings)
