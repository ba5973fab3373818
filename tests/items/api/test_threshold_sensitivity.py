"""Tests of ``threshold_sensitivity``."""

import pytest

import fig_frames as ff
from tests.items.fixtures import RESULTS, build_results, load_case
from tests.utils.assertions import assert_columns, assert_raises, to_approx
from tests.utils.frames import to_dict, to_polars

ignore_reply_warnings = pytest.mark.filterwarnings(
    "ignore::fig_frames.LeakedMassWarning", "ignore::fig_frames.ReplyWarning"
)


@ignore_reply_warnings
def test_threshold_sensitivity_inclusive_comparison(make_frame):
    probabilities = [[0.25, 0.25], [0.75, 0.25], [0, 0], [None, None], [0.1, 0.7]]
    frame = make_frame(build_results(["yes", "no"], *probabilities))
    actual = ff.threshold_sensitivity(frame, thresholds=[0.75, 0.5, 1])
    expected = {
        "item": ["q"] * 3,
        "threshold": [0.5, 0.75, 1.0],
        "n": [3] * 3,
        "n_endorse": [2, 1, 0],
        "endorse": [2 / 3, 1 / 3, 0.0],
    }
    assert to_dict(actual) == to_approx(expected)


@ignore_reply_warnings
def test_threshold_sensitivity_matches_report_at_one_half(make_local_frame):
    results, instrument, case = load_case("endorse_4items_messy")
    table = make_local_frame(results).items.threshold_sensitivity(instrument)
    # Each item has 9 default thresholds, and the one at index 4 is 0.5.
    actual = to_dict(table)["endorse"][4::9]
    expected = [row["endorse_renorm"] for row in case["expected"]]
    assert actual == to_approx(expected)


def test_threshold_sensitivity_raw_probability(make_frame):
    frame = make_frame(build_results(["yes", "no"], [0.3, 0.1], [0.6, 0.3], [0, 0], [None, None]))
    actual = ff.threshold_sensitivity(frame, thresholds=[0, 0.3, 0.6, 0.7], value="prob")
    assert_columns(actual, {"n": [3] * 4, "n_endorse": [3, 2, 1, 0]})


@pytest.mark.parametrize("thresholds", [[50], []], ids=["out_of_range", "empty"])
def test_threshold_sensitivity_invalid_thresholds(thresholds):
    with assert_raises(ValueError, "thresholds"):
        ff.threshold_sensitivity(to_polars(RESULTS), thresholds=thresholds)
