"""Results must not depend on how the rows are distributed over partitions."""

import tempfile
from pathlib import Path

import polars as pl
import pytest

import fig_frames as ff
from fig_frames._sources.partitioned import PolarsLazySource
from tests.engine.fixtures import SIMULATED_EVAL, SIMULATED_TRAIN
from tests.items.fixtures import load_case
from tests.utils.assertions import assert_contract_error, assert_frames_equal, to_approx
from tests.utils.frames import to_dict

pytestmark = [pytest.mark.engine, pytest.mark.default_spark_plans]


def write_partitions(frame, directory):
    """Write the rows to nine Parquet files in round-robin order, between two empty files."""
    partitions = [frame.gather_every(9, offset) for offset in range(9)]
    for index, partition in enumerate([frame.clear(), *partitions, frame.clear()]):
        partition.write_parquet(directory / f"{index:02}.parquet")


def read_pandas_partition(path):
    return pl.read_parquet(path).to_pandas()


def scan_partitions(directory, backend, engine):
    """Open the Parquet files in ``directory`` as one lazy frame of ``backend``."""
    if backend == "dask":
        import dask.dataframe as dd

        return dd.from_map(read_pandas_partition, sorted(directory.iterdir()))
    pattern = str(directory / "*.parquet")
    if backend == "duckdb":
        return engine.read_parquet(pattern)
    if backend == "spark":
        return engine.read.parquet(pattern)
    return pl.scan_parquet(pattern)


@pytest.fixture(params=["lazy", "duckdb", "dask", "spark"])
def make_partitioned_frame(request, tmp_path, monkeypatch):
    """Return a function that spreads each student's or request's rows over several files."""
    backend = request.param
    engine = None if backend == "lazy" else request.getfixturevalue(f"{backend}_engine")
    monkeypatch.setattr(PolarsLazySource, "batch_cell_count", 200)

    def partition_frame(frame):
        directory = Path(tempfile.mkdtemp(dir=tmp_path))
        write_partitions(frame, directory)
        return scan_partitions(directory, backend, engine)

    return partition_frame


def test_fig_functions_partitioned_frames(make_partitioned_frame):
    # One test covers three functions, because opening the files is slow on Spark and Dask.
    responses = make_partitioned_frame(SIMULATED_EVAL)
    train = make_partitioned_frame(SIMULATED_TRAIN)
    options = {"by": "skill", "y_pred": ["y_pred", "p_true"], "metrics": ["auc", "ece"]}

    actual_summary = ff.summary(responses, train, **options)
    assert_frames_equal(actual_summary, ff.summary(SIMULATED_EVAL, SIMULATED_TRAIN, **options))

    actual_students = ff.by_student(responses, train)
    assert_frames_equal(actual_students, ff.by_student(SIMULATED_EVAL, SIMULATED_TRAIN))

    actual_losses = to_dict(ff.augment(responses, train))["bce"]
    expected_losses = ff.augment(SIMULATED_EVAL, SIMULATED_TRAIN)["bce"]
    assert sum(actual_losses) == to_approx(expected_losses.sum())


def test_item_report_partitioned_frame(make_partitioned_frame):
    results, instrument, _ = load_case("scored_5labels")

    actual = ff.item_report(make_partitioned_frame(results), instrument)

    assert_frames_equal(actual, ff.item_report(results, instrument))


def test_item_report_duplicate_label_across_partitions(make_partitioned_frame):
    results, instrument, _ = load_case("scored_5labels")
    frame = make_partitioned_frame(pl.concat([results, results[1]]))

    with assert_contract_error("unique_call", "label", "1 request"):
        ff.item_report(frame, instrument)
