"""Simulated responses that trigger no diagnostic until a test modifies or stacks them."""

import numpy as np
import polars as pl

import fig_frames as ff
from tests.utils.assertions import assert_columns
from tests.utils.frames import to_dict

TRAIN, EVAL = ff.datasets.simulate_responses(library="polars")
BASELINE = TRAIN.fig.baseline()


STUDENT_ID = pl.col("student_id")


def simulate_test_responses(seed=0, student_count=40, item_count=15):
    """Simulate one response of every student to every item. ``seed`` also draws the items."""
    rng = np.random.default_rng(seed)
    student_ids, item_ids = np.divmod(np.arange(student_count * item_count), item_count)
    logits = rng.normal(size=student_count)[student_ids] + rng.normal(size=item_count)[item_ids]
    y_pred = 1 / (1 + np.exp(-logits))
    y = (rng.random(len(y_pred)) < y_pred).astype(int)
    return pl.DataFrame({"student_id": student_ids, "item_id": item_ids, "y": y, "y_pred": y_pred})


def assign_student_folds(responses, seed):
    """Add the column ``fold``, which assigns each student to one of 5 folds at random."""
    student_indices = responses["student_id"].rank("dense").to_numpy() - 1
    student_folds = np.random.default_rng(seed).permutation(student_indices.max() + 1) % 5
    return responses.with_columns(fold=student_folds[student_indices])


def concat_groups(frames, index_column="seed"):
    """Concatenate ``frames``, with the index of each in ``index_column``."""
    return pl.concat(
        frame.with_columns(pl.lit(index).alias(index_column)) for index, frame in enumerate(frames)
    )


def sample_runs(responses, seed_count, fraction):
    """Return one frame per seed, each with its own folds and a ``fraction`` of the rows."""
    return [
        assign_student_folds(responses, seed).sample(fraction=fraction, seed=seed)
        for seed in range(seed_count)
    ]


def assert_scored_separately(actual, frames, trains=None, **options):
    """Assert that the table ``actual`` equals the concatenated summaries of ``frames``."""
    trains = trains or [None] * len(frames)
    expected = pl.concat(
        ff.summary(frame, train, **options) for frame, train in zip(frames, trains, strict=True)
    )
    assert_columns(actual, to_dict(expected.select("fig_v", "fig_v_baseline", "n")))
