"""Pickles of baselines, results and scorers."""

import pickle
import pickletools

import pytest

import fig_frames as ff
from tests.fig.fixtures import EVAL, TRAIN
from tests.utils.assertions import assert_frames_equal
from tests.utils.frames import to_polars


def fit_composite_baseline(frame):
    return ff.baseline(frame, item_id=["student_id", "item_id"])


@pytest.mark.parametrize(
    "create_object",
    [
        pytest.param(fit_composite_baseline, id="baseline"),
        pytest.param(lambda frame: ff.validation(frame, to_polars(TRAIN)), id="validation"),
        pytest.param(lambda frame: ff.confidence(frame, to_polars(TRAIN)), id="confidence"),
        pytest.param(ff.scorer, id="scorer"),
    ],
)
def test_pickle_references_only_public_module(make_local_frame, create_object):
    payload = pickle.dumps(create_object(make_local_frame(EVAL)))
    opcode_arguments = {str(argument) for _, argument, _ in pickletools.genops(payload)}
    module_names = {argument for argument in opcode_arguments if argument.startswith("fig_frames")}
    assert module_names == {"fig_frames"}


def test_pickle_baseline_with_composite_key(make_local_frame):
    baseline = fit_composite_baseline(make_local_frame(EVAL))
    restored = pickle.loads(pickle.dumps(baseline))
    assert_frames_equal(restored.to_frame(), baseline.to_frame())


def test_pickle_result_with_polars_train(make_local_frame):
    result = ff.validation(make_local_frame(EVAL), to_polars(TRAIN))
    restored = pickle.loads(pickle.dumps(result))
    assert_frames_equal(restored.by_student, result.by_student)
