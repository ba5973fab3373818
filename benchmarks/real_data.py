"""Locations and loaders of the real data sets, which are not distributed with the repository."""

import os
from pathlib import Path

import polars as pl

_DEFAULT_RESPONSES_DIRECTORY = Path(__file__).parents[2] / "shared" / "data" / "responses"

RESPONSES_DIRECTORY = Path(os.environ.get("FIG_FRAMES_DATA", _DEFAULT_RESPONSES_DIRECTORY))
CODING_DIRECTORY = RESPONSES_DIRECTORY.parent / "coding"
RESPONSE_DATASETS = ("forget_se", "statics", "assistments09")


def load_responses(dataset):
    """Return the eval and train frames of ``dataset``, with the Elo model as ``y_pred``."""
    frames = []
    for split in ("eval", "train"):
        frame = pl.read_parquet(RESPONSES_DIRECTORY / f"{dataset}_{split}.parquet")
        frames.append(frame.rename({"correct": "y", "pred_elo": "y_pred"}, strict=False))
    return frames


def load_timss():
    return pl.read_parquet(RESPONSES_DIRECTORY.parent / "designs" / "timss.parquet")
