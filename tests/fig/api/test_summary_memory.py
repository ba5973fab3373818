"""Tests of the peak memory of ``summary`` with many models."""

import tracemalloc

import numpy as np
import pytest

from tests.fig.fixtures import TRAIN
from tests.utils.assertions import assert_frames_equal
from tests.utils.frames import to_polars


def measure_summary_memory(*, row_count, model_count, id_spacing=1, **options):
    """Run ``summary`` on random responses, and return its table and its peak memory in bytes.

    ``id_spacing`` is the difference between consecutive student IDs, and between group IDs.
    """
    rng = np.random.default_rng(0)
    row_indices = np.arange(row_count)
    models = [f"model_{index}" for index in range(model_count)]
    predictions = {model: rng.uniform(0.4, 0.6, row_count) for model in models}
    responses = to_polars(
        {
            "student_id": row_indices % 100 * id_spacing,
            "item_id": 7 + row_indices % 2,
            "group": row_indices % 10 * id_spacing,
            "y": rng.integers(0, 2, row_count),
            **predictions,
        }
    )
    # The first call imports SciPy, which must not be included in the measurement.
    responses.fig.summary(to_polars(TRAIN), y_pred=models[0])
    tracemalloc.start()
    try:
        table = responses.fig.summary(to_polars(TRAIN), y_pred=models, **options)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    return table, peak_bytes


def test_summary_bootstrap_memory_independent_of_model_count():
    options = {"row_count": 100, "by": "group", "n_boot": 10_000}

    _, peak_bytes_5_models = measure_summary_memory(model_count=5, **options)
    _, peak_bytes_20_models = measure_summary_memory(model_count=20, **options)

    assert peak_bytes_20_models < 1.2 * peak_bytes_5_models


@pytest.mark.parametrize(("id_spacing", "by"), [(500, None), (5_000, "group")])
def test_summary_memory_independent_of_id_range(id_spacing, by):
    options = {"row_count": 20_000, "model_count": 20, "metrics": "ece", "by": by}

    dense_table, dense_peak_bytes = measure_summary_memory(**options)
    sparse_table, sparse_peak_bytes = measure_summary_memory(id_spacing=id_spacing, **options)

    assert sparse_peak_bytes < 1.5 * dense_peak_bytes
    assert_frames_equal(
        sparse_table.drop("group", strict=False), dense_table.drop("group", strict=False)
    )
