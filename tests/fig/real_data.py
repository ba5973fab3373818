"""Access to the real response data sets. A test that uses them needs ``requires_real_data``."""

import polars as pl

from tests.utils.paths import RESPONSES_DIRECTORY

DATASET_NAMES = ["forget_se", "statics", "assistments09"]


def read_responses(dataset_name, role):
    """Read the frame of a data set whose ``role`` is "train" or "eval"."""
    return pl.read_parquet(RESPONSES_DIRECTORY / f"{dataset_name}_{role}.parquet")


def read_flashcards():
    """Read the flashcard review log of a single learner."""
    return pl.read_parquet(RESPONSES_DIRECTORY.parent / "designs" / "flashcards.parquet")
