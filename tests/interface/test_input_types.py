"""Frames inside narwhals, and objects that are not supported frames."""

import narwhals as nw
import pytest

import fig_frames as ff
from tests.fig.fixtures import EVAL, TRAIN
from tests.items.fixtures import RESULTS
from tests.utils.assertions import assert_frames_equal, assert_raises
from tests.utils.frames import to_dict


def test_summary_narwhals_frame(make_frame):
    responses = make_frame(EVAL)
    train = make_frame(TRAIN)

    actual = ff.summary(nw.from_native(responses), nw.from_native(train))

    assert_frames_equal(actual, ff.summary(responses, train))


def test_item_report_narwhals_frame(make_frame):
    results = make_frame(RESULTS)

    assert_frames_equal(ff.item_report(nw.from_native(results)), ff.item_report(results))


@pytest.mark.filterwarnings("ignore:Dask support is moving:FutureWarning")
def test_augment_narwhals_frame_stays_narwhals(make_frame):
    actual = ff.augment(nw.from_native(make_frame(EVAL)), make_frame(TRAIN))

    assert len(to_dict(actual.filter(nw.col("bce") > 0).to_native())["bce"]) == len(EVAL["y"])


def test_check_unsupported_type_names_conversion():
    with assert_raises(TypeError, "dict", "Ibis", "to_pyarrow"):
        ff.check(EVAL)
