"""Column names that are patterns, duplicates or a pandas Index."""

import pytest

import fig_frames as ff
from tests.engine.fixtures import SIMULATED_EVAL, SIMULATED_TRAIN
from tests.utils.assertions import assert_frames_equal, to_approx
from tests.utils.frames import to_dict

pytestmark = pytest.mark.engine


def test_summary_reads_pattern_column_names_literally(make_frame):
    responses = make_frame(SIMULATED_EVAL.rename({"skill": "*", "y_pred": "^y.*$"}))

    actual = ff.summary(responses, SIMULATED_TRAIN, by="*", y_pred="^y.*$")

    expected = ff.summary(SIMULATED_EVAL, SIMULATED_TRAIN, by="skill")
    assert to_dict(actual)["fig_v"] == to_approx(expected["fig_v"].to_list())


def test_augment_preserves_duplicate_arrow_column_names():
    table = SIMULATED_EVAL.to_arrow().append_column("week", SIMULATED_EVAL["skill"].to_arrow())

    augmented = ff.augment(table, SIMULATED_TRAIN)

    assert augmented.select(range(table.num_columns)) == table


def test_summary_accepts_pandas_index_as_column_names():
    frame = SIMULATED_EVAL.to_pandas()

    actual = frame.fig.summary(SIMULATED_TRAIN, y_pred=frame.columns[-2:], by=frame.columns[2:3])

    models = ["pred_item", "p_true"]
    expected = ff.summary(SIMULATED_EVAL, SIMULATED_TRAIN, y_pred=models, by="skill")
    assert_frames_equal(actual, expected)
