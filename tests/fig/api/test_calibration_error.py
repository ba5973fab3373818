"""Tests of the bins of the ECE, and of the null expectations in the ``*_floor`` columns."""

import numpy as np
import polars as pl
import pytest

import fig_frames as ff
from fig_frames._stats import null_expectation
from tests.utils.assertions import assert_frames_equal, to_approx
from tests.utils.frames import to_dict

pytestmark = pytest.mark.filterwarnings("ignore::fig_frames.FigWarning")

BASELINE = ff.Baseline.from_arrays([1, 0], [1, 1])
METRICS = ["ece", "miscalibration"]
PREDICTION_SAMPLERS = {
    "dispersed": lambda rng, size: rng.beta(3, 2, size),
    "near_one": lambda rng, size: rng.beta(12, 0.6, size),
    "tied": lambda rng, size: rng.choice([0.2, 0.5, 0.55, 0.9], size),
}


def simulate_calibrated_studies(predictions, study_count, rng):
    """Repeat ``predictions``, of shape (n_rows,), in each study, and draw outcomes from them."""
    probabilities = np.tile(predictions, study_count)
    row_count = len(probabilities)
    return pl.DataFrame(
        {
            "y_pred": probabilities,
            "y": rng.random(row_count) < probabilities,
            "study": np.arange(study_count).repeat(len(predictions)),
            "student_id": np.arange(row_count) % 5,
            "item_id": 1,
        }
    )


@pytest.mark.parametrize("distribution", PREDICTION_SAMPLERS)
@pytest.mark.parametrize(("row_count", "study_count"), [(40, 600), (1_000, 150)])
def test_summary_floor_matches_simulated_mean(distribution, row_count, study_count, monkeypatch):
    rng = np.random.default_rng(0)
    predictions = PREDICTION_SAMPLERS[distribution](rng, row_count)
    studies = simulate_calibrated_studies(predictions, study_count, rng)

    first_study = studies.filter(study=0).fig.summary(BASELINE, metrics=METRICS)
    # With more groups than random streams, the groups are simulated in batches.
    monkeypatch.setattr(null_expectation, "_MAX_STREAMS", 20)
    by_study = studies.fig.summary(BASELINE, by="study", metrics=METRICS)

    for metric in METRICS:
        expected = pytest.approx(by_study[metric].mean(), rel=0.15)
        assert first_study[f"{metric}_floor"].item() == expected
        assert by_study[f"{metric}_floor"].mean() == expected


def test_summary_floor_invariant_to_row_order_and_other_groups(make_frame):
    train, responses = ff.datasets.simulate_responses(40, library="polars")
    responses = responses.with_columns(pl.col("y_pred").round(2))
    shuffled_responses = responses.sample(fraction=1, shuffle=True, seed=0)
    options = {"metrics": METRICS, "by": "skill", "with_baseline": True}
    expected = responses.filter(skill=1).fig.summary(train, **options)

    actual = ff.summary(make_frame(shuffled_responses), train, **options)

    assert_frames_equal(actual[2:4], expected)
    column_names = list(actual.columns)
    ece_index = column_names.index("ece")
    expected_names = ["ece", "ece_floor", "miscalibration", "miscalibration_floor"]
    assert column_names[ece_index : ece_index + 4] == expected_names


@pytest.mark.parametrize("dtype", [pl.Float64, pl.Float32], ids=str)
@pytest.mark.parametrize("edge_index", [3, 6, 7])
def test_ece_bins_are_left_closed(make_local_frame, edge_index, dtype):
    # The observed rates are 0.2 too high in one bin and 0.2 too low in the next. The two errors
    # would cancel if a prediction on the edge between them were assigned to the lower bin.
    predictions = [(edge_index - 1) / 10] * 10 + [edge_index / 10] * 10
    lower_bin_outcomes = [index < edge_index + 1 for index in range(10)]
    upper_bin_outcomes = [index < edge_index - 2 for index in range(10)]
    outcomes = lower_bin_outcomes + upper_bin_outcomes
    responses = pl.DataFrame({"student_id": 1, "item_id": 1, "y": outcomes, "y_pred": predictions})
    responses = responses.cast({"y_pred": dtype})
    frame = make_local_frame(responses)

    summary = to_dict(frame.fig.summary(BASELINE, metrics="ece"))
    validation = frame.fig.validation(BASELINE, calibration=True)
    array_result = ff.check_calibration(responses["y_pred"], outcomes)
    bins = to_dict(frame.fig.calibration())

    expected = to_approx(0.2, 1e-7)
    assert summary["ece"] == [expected]
    assert validation.calibration["ece"] == expected
    assert array_result["ece"] == expected
    assert bins["n"][edge_index - 1 : edge_index + 1] == [10, 10]
    assert bins["bin_low"][edge_index] == edge_index / 10
