"""Results on large frames must not depend on the number of threads, or change after a fork."""

import multiprocessing
import sys

import numpy as np
import polars as pl
import pytest

import fig_frames as ff
from fig_frames._utils import parallel

pytestmark = pytest.mark.engine

# Three threads each get a block that is large enough for the scatter of SciPy.
ROW_COUNT = 3 * parallel.MIN_ROWS_PER_THREAD + 1
CALLS = {
    "validation": lambda frame: ff.validation(frame, frame.slice(1), calibration=True).by_student,
    "summary": lambda frame: ff.summary(frame, folds="fold", by="fold", metrics=["auc", "ece"]),
    "past": lambda frame: ff.by_item(frame, past="day", item_id="item_name"),
}


def generate_responses():
    rng = np.random.default_rng(0)
    probabilities = rng.uniform(0.05, 0.95, ROW_COUNT)
    responses = pl.DataFrame(
        {
            "student_id": rng.integers(2_000, size=ROW_COUNT),
            "item_id": rng.integers(500, size=ROW_COUNT),
            "y": rng.binomial(1, probabilities),
            "y_pred": probabilities,
            "day": rng.integers(20_000, 20_010, size=ROW_COUNT),
        }
    )
    return responses.with_columns(
        fold=pl.col("student_id") % 3,
        day=pl.col("day").cast(pl.Date),
        item_name=pl.format("item {}", "item_id"),
    )


@pytest.fixture(scope="module")
def responses():
    return generate_responses()


def compute_values(call_name, responses):
    table = CALLS[call_name](responses)
    return np.array([column.to_numpy() for column in table if column.dtype.is_numeric()], float)


def write_values(connection, responses):
    connection.send([compute_values(call_name, responses) for call_name in CALLS])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("call_name", CALLS)
def test_results_independent_of_thread_count(responses, call_name, monkeypatch):
    results = []
    for thread_count in (1, 2, 3):
        monkeypatch.setattr(parallel, "get_thread_count", lambda count=thread_count: count)
        results.append(compute_values(call_name, responses))

    for actual in results[1:]:
        np.testing.assert_allclose(actual, results[0], rtol=1e-12, atol=1e-12)


@pytest.mark.skipif(sys.platform != "linux", reason="requires the fork start method")
@pytest.mark.filterwarnings("ignore::UserWarning", "ignore:.*fork:DeprecationWarning")
def test_multithreaded_scan_in_forked_worker(responses, monkeypatch):
    monkeypatch.setattr(parallel, "get_thread_count", lambda: 2)
    expected = [compute_values(call_name, responses) for call_name in CALLS]
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    worker = context.Process(target=write_values, args=(sender, responses), daemon=True)

    worker.start()

    assert receiver.poll(timeout=60)
    np.testing.assert_equal(receiver.recv(), expected)
    worker.join()
