"""Tests of results whose items have different labels, and so one instrument each."""

import polars as pl
import pytest

import fig_frames as ff
from tests.items.fixtures import build_results
from tests.utils.assertions import assert_columns, assert_contract_error, assert_raises
from tests.utils.frames import to_dict, to_polars

pytestmark = pytest.mark.filterwarnings("ignore::fig_frames.LeakedMassWarning")

BINARY_INSTRUMENT = ff.Instrument(labels=["Yes", "No"], scores=[1, 0])
TONE_INSTRUMENT = ff.Instrument(labels=["Positive", "Negative", "Neutral"], scores=[10, -10, 0])
INSTRUMENTS = {"tone": TONE_INSTRUMENT, "angry": BINARY_INSTRUMENT}

ANGRY_RESULTS = to_polars(
    build_results(BINARY_INSTRUMENT.labels, [0.8, 0.1], [0.3, 0.6], [0.9, 0.1], item="angry")
)
TONE_RESULTS = to_polars(
    build_results(TONE_INSTRUMENT.labels, [0.1, 0.2, 0.7], [0.5, 0.25, 0], item="tone")
)
RESULTS = pl.concat([ANGRY_RESULTS, TONE_RESULTS])

SIDE_RESULTS = to_polars(build_results(["con", "pro"], [0.2, 0.7], [0.1, 0.9], item="side"))
TWO_LABEL_RESULTS = pl.concat([ANGRY_RESULTS, SIDE_RESULTS])
TWO_LABEL_INSTRUMENTS = {"angry": BINARY_INSTRUMENT, "side": ff.Instrument(labels=["pro", "con"])}


def test_item_report_labels_per_item(make_frame):
    frame = make_frame(RESULTS.with_columns(top1_token=pl.lit("Pos")))
    actual = ff.item_report(frame, INSTRUMENTS, diagnostics=True)
    expected = {
        "item": ["tone"] * 3 + ["angry"] * 2,
        "label": [*TONE_INSTRUMENT.labels, *BINARY_INSTRUMENT.labels],
        "score": [10.0, -10.0, 0.0, 1.0, 0.0],
        "n_won": [1, 0, 1, 2, 1],
        "mean_expected": [(-1 + 10 / 3) / 2] * 3 + [(8 / 9 + 1 / 3 + 0.9) / 3] * 2,
        "pct_off_label": [0.0] * 3 + [1.0] * 2,
        "pct_label_absent": [0.5] * 3 + [0.0] * 2,
    }
    assert_columns(actual, expected)


def test_item_report_default_target_per_item(make_frame):
    actual = ff.item_report(make_frame(TWO_LABEL_RESULTS), TWO_LABEL_INSTRUMENTS)
    assert to_dict(actual)["n_endorse_renorm"] == [2, 2]


def test_threshold_sensitivity_target_per_item(make_frame):
    frame = make_frame(TWO_LABEL_RESULTS)
    actual = ff.threshold_sensitivity(
        frame, TWO_LABEL_INSTRUMENTS, target={"side": "con"}, thresholds=0.5
    )
    assert to_dict(actual)["n_endorse"] == [2, 0]


@pytest.mark.parametrize(
    ("instrument", "check", "fragments"),
    [
        pytest.param(None, "shared_labels", ["'angry'", "'no', 'yes'", "'tone'"], id="none"),
        pytest.param(
            ff.Instrument(labels=[*BINARY_INSTRUMENT.labels, *TONE_INSTRUMENT.labels]),
            "shared_labels",
            ["mapping"],
            id="union_of_labels",
        ),
        pytest.param(
            {"angry": BINARY_INSTRUMENT}, "known_item", ["1 item", "'tone'"], id="missing_item"
        ),
        pytest.param(
            {"angry": TONE_INSTRUMENT, "tone": TONE_INSTRUMENT},
            "known_label",
            ["'No'", "'Yes'"],
            id="unknown_labels",
        ),
    ],
)
def test_threshold_sensitivity_mismatched_instrument(
    make_local_frame, instrument, check, fragments
):
    frame = make_local_frame(RESULTS)
    with assert_contract_error(check, *fragments):
        frame.items.threshold_sensitivity(instrument)


def test_threshold_sensitivity_target_for_unknown_item(make_local_frame):
    frame = make_local_frame(RESULTS)
    with assert_raises(ValueError, "target", "'mood'"):
        frame.items.threshold_sensitivity(INSTRUMENTS, target={"mood": "Yes"})
