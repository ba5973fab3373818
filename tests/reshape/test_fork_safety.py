"""Tests that ``from_sequences`` and ``from_wide`` do not deadlock in a forked process."""

import multiprocessing

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fig_frames as ff


def count_reshaped_rows(sequences, matrix):
    """Return the row counts of the results of ``from_sequences`` and ``from_wide``."""
    sequence_responses = ff.from_sequences(sequences, y_pred="p")
    wide_responses = ff.from_wide(matrix, matrix)
    return len(sequence_responses), len(wide_responses)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_reshape_pandas_input_in_forked_worker():
    student_ids = [f"s{index}" for index in range(40_000, 0, -1)]
    sequences = pd.DataFrame(
        {"uid": student_ids, "questions": "a,b", "responses": "1,0", "p": "nan,0.5"}
    )
    matrix = pd.DataFrame(np.ones((len(student_ids), 2)), index=student_ids, columns=["a", "b"])
    expected = (80_000, 80_000)
    # Start Polars' thread pool. A forked worker inherits the pool, but not its threads.
    pl.from_pandas(sequences).sort("uid")

    assert count_reshaped_rows(sequences, matrix) == expected
    with multiprocessing.get_context("fork").Pool(1) as pool:
        async_result = pool.apply_async(count_reshaped_rows, (sequences, matrix))
        assert async_result.get(timeout=30) == expected
