"""Which executor runs a plan, how often it scans a frame, and how many rows it fetches."""

from contextlib import ExitStack
from unittest import mock

import polars as pl
import pytest
from polars.io.plugins import register_io_source

import fig_frames as ff
from fig_frames._engine import numpy_executor, partitioned_executor, sql_executor
from fig_frames._sources.partitioned import PolarsLazySource
from fig_frames._sources.sql import SqlSource
from tests.engine.fixtures import SIMULATED_EVAL, SIMULATED_TRAIN
from tests.fig.fixtures import EVAL, FIG_V, TRAIN
from tests.items.fixtures import load_case
from tests.utils.frames import CONVERTERS

pytestmark = pytest.mark.engine

EXECUTORS_BY_BACKEND = {
    "pandas": [numpy_executor],
    "polars": [numpy_executor],
    "arrow": [numpy_executor],
    "lazy": [numpy_executor, partitioned_executor],
    "dask": [numpy_executor, partitioned_executor],
    "duckdb": [sql_executor],
    "spark": [sql_executor],
}


@pytest.fixture(params=["duckdb", "spark"])
def make_sql_frame(request):
    """Return a function that converts data to a frame of each SQL backend."""
    engine = request.getfixturevalue(f"{request.param}_engine")
    return lambda data: CONVERTERS[request.param](data, engine)


@pytest.fixture
def fetched_row_counts(monkeypatch):
    """Return a list that receives the row count of each SQL query's result."""
    row_counts = []
    original_fetch = SqlSource.fetch_result

    def fetch_and_record(source, query):
        table = original_fetch(source, query)
        row_counts.append(len(table))
        return table

    monkeypatch.setattr(SqlSource, "fetch_result", fetch_and_record)
    return row_counts


def test_validation_executor_by_backend(make_frame):
    with ExitStack() as stack:
        spies = {}
        for executor in (numpy_executor, partitioned_executor, sql_executor):
            patch = mock.patch.object(executor, "execute_plan", wraps=executor.execute_plan)
            spies[executor] = stack.enter_context(patch)
        if make_frame.backend == "dask":
            import dask

            # A mock cannot be pickled for Dask's worker processes.
            stack.enter_context(dask.config.set(scheduler="sync"))
        result = ff.validation(make_frame(EVAL), make_frame(TRAIN))

    called_executors = [executor for executor, spy in spies.items() if spy.called]
    assert called_executors == EXECUTORS_BY_BACKEND[make_frame.backend]
    assert round(result.fig_v, 6) == FIG_V


def test_validation_fetches_only_aggregates(make_sql_frame, fetched_row_counts):
    result = ff.validation(make_sql_frame(SIMULATED_EVAL), make_sql_frame(SIMULATED_TRAIN))

    item_count = 10
    train_student_count = SIMULATED_TRAIN["student_id"].n_unique()
    assert fetched_row_counts == [item_count, result.n_students, train_student_count]


def test_item_report_fetches_only_aggregates(make_sql_frame, fetched_row_counts):
    results, instrument, case = load_case("scored_5labels")

    ff.item_report(make_sql_frame(results.drop("top1_token", "error")), instrument)

    report_row_count = len(case["expected"])
    label_count = 5
    assert fetched_row_counts == [report_row_count, report_row_count // label_count]


@pytest.mark.parametrize(
    "options",
    [{}, {"calibration": True, "missing": "drop"}],
    ids=["default", "calibration_and_drop"],
)
def test_validation_scans_each_frame_once(options):
    scanned_roles = []

    def make_recording_frame(frame, role):
        def scan_frame(columns, predicate, n_rows, batch_size):
            scanned_roles.append(role)
            yield frame.select(columns or pl.all())

        return register_io_source(scan_frame, schema=frame.schema)

    responses = make_recording_frame(SIMULATED_EVAL, "eval")
    train = make_recording_frame(SIMULATED_TRAIN.drop("student_id"), "train")

    responses.fig.validation(train, **options)

    assert scanned_roles == ["train", "eval"]


def test_validation_propagates_scan_error(monkeypatch):
    monkeypatch.setattr(PolarsLazySource, "batch_cell_count", 200)

    def scan_and_fail(columns, predicate, n_rows, batch_size):
        yield from SIMULATED_EVAL.select(columns or pl.all()).iter_slices(100)
        raise OSError("simulated read failure")

    responses = register_io_source(scan_and_fail, schema=SIMULATED_EVAL.schema)

    with pytest.raises((OSError, pl.exceptions.PolarsError), match="simulated read failure"):
        responses.fig.validation(SIMULATED_TRAIN)
