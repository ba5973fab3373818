"""Tests that floating-point error changes no threshold comparison and no tie."""

import polars as pl
import pytest

import fig_frames as ff
from tests.items.fixtures import build_results
from tests.utils.assertions import assert_columns
from tests.utils.frames import to_dict, to_polars


def build_renormalized_request(renormalized_probabilities, other_probability):
    columns = {
        "id": 1,
        "item": "q",
        "label": ["yes", "no"],
        "prob_renorm": renormalized_probabilities,
        "prob_other": other_probability,
    }
    return pl.DataFrame(columns)


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32], ids=str)
@pytest.mark.parametrize(
    ("probabilities", "threshold"),
    [([0.6, 0.15], 0.8), ([0.3, 0.2, 0.1], 0.5), ([0.07, 0.03], 0.7)],
    ids=str,
)
def test_threshold_sensitivity_renormalized_probability_at_threshold(
    make_frame, probabilities, threshold, dtype
):
    labels = "abc"[: len(probabilities)]
    results = to_polars(build_results(labels, probabilities)).cast({"prob": dtype})
    thresholds = [threshold, threshold + 1e-5]
    actual = ff.threshold_sensitivity(make_frame(results), target="a", thresholds=thresholds)
    assert to_dict(actual)["n_endorse"] == [1, 0]


def test_threshold_sensitivity_reconstructed_probability_at_threshold(make_local_frame):
    # The raw probability is reconstructed as 0.7 * (1 - 0.3), which rounds to less than 0.49.
    frame = make_local_frame(build_renormalized_request([0.7, 0.3], 0.3))
    actual = frame.items.threshold_sensitivity(thresholds=0.49, value="prob")
    assert_columns(actual, {"endorse": [1]})


def test_item_report_tie_within_rounding_error(make_frame):
    frame = make_frame(build_results("abc", [0.3, 0.1 + 0.2, 0.1]))
    actual = ff.item_report(frame)
    assert to_dict(actual)["n_won"] == [1, 0, 0]


def test_item_report_reconstructed_probability_at_threshold(make_frame):
    renormalized_probabilities = [0.5 / 0.94, 0.44 / 0.94]
    assert renormalized_probabilities[0] * (1 - 0.06) <= 0.5
    frame = make_frame(build_renormalized_request(renormalized_probabilities, 0.06))
    actual = ff.item_report(frame)
    assert to_dict(actual)["n_endorse"] == [1]
