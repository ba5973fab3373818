import pytest

import fig_frames as ff
from tests.fig.fixtures import EVAL, TRAIN


@pytest.fixture
def score_example(make_frame):
    """Return a function that calls ``validation`` on ``EVAL`` and ``TRAIN``, on each backend.

    Its first two arguments are dicts of columns that replace or extend those of the two frames.
    """

    def score_with_overrides(eval_overrides=None, train_overrides=None, **options):
        eval_frame = make_frame(EVAL | (eval_overrides or {}))
        train = make_frame(TRAIN | (train_overrides or {}))
        return ff.validation(eval_frame, train, **options)

    return score_with_overrides
