"""A small padded batch. Each array of the batch has the shape (student, time) = (5, 9)."""

import numpy as np
import torch

import fig_frames as ff
from fig_frames.torch import fig_c_loss, fig_v_loss

_RNG = np.random.default_rng(0)
Y_TRAIN = _RNG.integers(0, 2, 200)
ITEM_IDS_TRAIN = _RNG.integers(0, 30, 200)
BASELINE = ff.Baseline.from_arrays(Y_TRAIN, ITEM_IDS_TRAIN)

Y_PRED = _RNG.uniform(0.05, 0.95, (5, 9))
Y = _RNG.integers(0, 2, (5, 9))
ITEM_IDS = _RNG.integers(0, 31, (5, 9))
STUDENT_IDS = np.arange(5).repeat(9).reshape(5, 9)
_SEQUENCE_LENGTHS = np.array([9, 4, 0, 1, 7])
MASK = np.arange(9) < _SEQUENCE_LENGTHS[:, None]

# Both losses with the signature of `fig_v_loss`.
LOSS_FUNCTIONS = {
    "fig_v": fig_v_loss,
    "fig_c": lambda y_pred, y, item_ids, **options: fig_c_loss(y_pred, item_ids, **options),
}


def to_tensors(*arrays):
    return [torch.tensor(array) for array in arrays]
