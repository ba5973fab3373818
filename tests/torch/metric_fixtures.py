"""Simulated responses as batches for ``FigV``, and the scores that it must return."""

import torch

import fig_frames as ff
from tests.utils.assertions import to_approx

TRAIN, RESPONSES = ff.datasets.simulate_responses(100, 20, mean_length=20)
BASELINE = TRAIN.fig.baseline()
SCORE_NAMES = ["fig_v", "fig_v_pooled", "fig_c", "fig_c_pooled"]
ID_CONVERTERS = {
    "integer": lambda ids: torch.tensor(ids * 10**15),
    "string": lambda ids: [f"é{student_id}" for student_id in ids],
}


def compute_expected_scores(frame):
    """Score a pandas frame with ``summary``, and return a dict of approximate values."""
    summary = frame.fig.summary(BASELINE)
    return to_approx(summary.loc[0, SCORE_NAMES].to_dict())


def to_floats(scores):
    return {name: tensor.item() for name, tensor in scores.items()}


def to_batch(frame, id_type="integer"):
    """Convert a pandas frame to the positional arguments of ``FigV.update``."""
    tensors = [torch.tensor(frame[name].to_numpy()) for name in ("y_pred", "y", "item_id")]
    student_ids = ID_CONVERTERS[id_type](frame["student_id"].to_numpy())
    return *tensors, student_ids


def split_responses(frame_count):
    """Shuffle ``RESPONSES`` with a fixed seed, and split them into ``frame_count`` frames."""
    shuffled = RESPONSES.sample(frac=1, random_state=0)
    return [shuffled[offset::frame_count] for offset in range(frame_count)]
