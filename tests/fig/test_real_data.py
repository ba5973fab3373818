"""Real responses, against the results of ``fractional-information-gain`` 1.0.0."""

import json

import polars as pl
import pytest

import fig_frames as ff
from tests.fig.real_data import DATASET_NAMES, read_responses
from tests.utils.assertions import assert_contract_error, to_approx
from tests.utils.frames import to_dict, to_rows
from tests.utils.paths import RESPONSES_DIRECTORY, requires_real_data

pytestmark = requires_real_data


def read_reference(dataset_name):
    """Read the reference package's row counts and scores for one data set."""
    return json.loads((RESPONSES_DIRECTORY / "expected.json").read_text())[dataset_name]


def list_reference_runs(reference):
    """List (model, use_shrinkage, expected scores) for 3 models, with and without shrinkage."""
    runs = []
    for model, scores_by_setting in reference["results"].items():
        for setting, scores in scores_by_setting.items():
            runs.append((model, setting == "default", scores))
    assert len(runs) == 6
    return runs


def extract_scores(validation, confidence):
    """Extract the values that the reference stores from a pair of results."""
    return {
        "fig_v": validation["fig_v"],
        "fig_v_pooled": validation["fig_v_pooled"],
        "fig_c": confidence["fig_c"],
        "fig_c_pooled": confidence["fig_c_pooled"],
        "ece": validation["calibration"]["ece"],
        "n_students": len(validation["student_ids"]),
    }


@pytest.mark.parametrize("dataset_name", DATASET_NAMES)
def test_frame_functions_match_reference(make_frame, dataset_name):
    eval_frame = make_frame(read_responses(dataset_name, "eval"))
    train = make_frame(read_responses(dataset_name, "train"))
    reference = read_reference(dataset_name)

    counts = to_dict(ff.baseline(train, y="correct").to_frame())
    assert sum(counts["n_total"]) == reference["n_train"]

    for model, use_shrinkage, expected in list_reference_runs(reference):
        options = {"y": "correct", "y_pred": model, "use_shrinkage": use_shrinkage}
        validation = ff.validation(eval_frame, train, calibration=True, **options)
        confidence = ff.confidence(eval_frame, train, **options)
        assert extract_scores(validation, confidence) == to_approx(expected), options
        assert validation.n == reference["n_eval"]
        assert validation.n_unseen == reference["n_unseen_item_rows"]


@pytest.mark.parametrize("dataset_name", DATASET_NAMES)
def test_array_functions_match_reference(dataset_name):
    responses = read_responses(dataset_name, "eval")
    train = read_responses(dataset_name, "train")
    y = responses["correct"].to_numpy()
    common_arrays = (
        responses["item_id"].to_numpy(),
        responses["student_id"].to_numpy(),
        train["correct"].to_numpy(),
        train["item_id"].to_numpy(),
    )

    for model, use_shrinkage, expected in list_reference_runs(read_reference(dataset_name)):
        y_pred = responses[model].to_numpy()
        validation = ff.fractional_information_gain_validation(
            y_pred, y, *common_arrays, use_shrinkage=use_shrinkage, calibration=True
        )
        confidence = ff.fractional_information_gain_confidence(
            y_pred, *common_arrays, use_shrinkage=use_shrinkage
        )
        assert extract_scores(validation, confidence) == to_approx(expected), (model, use_shrinkage)


def compare_pfa_with_elo(make_frame, dataset_name):
    """Return the row of ``compare`` for the PFA model against the Elo model."""
    eval_frame = make_frame(read_responses(dataset_name, "eval"))
    train = make_frame(read_responses(dataset_name, "train"))
    table = ff.compare(eval_frame, train, y="correct", y_pred="pred_pfa", against="pred_elo")
    return to_rows(table)[0]


def test_compare_significant_on_assistments(make_frame):
    actual = compare_pfa_with_elo(make_frame, "assistments09")
    assert round(actual["diff"], 5) == 0.01666
    assert round(actual["diff_low"], 4) == 0.0079
    assert round(actual["diff_high"], 4) == 0.0254


def test_compare_not_significant_on_statics(make_frame):
    actual = compare_pfa_with_elo(make_frame, "statics")
    assert actual["diff_low"] < 0 < actual["diff_high"]


def test_from_sequences_pykt_export(make_local_frame):
    sequences = pl.read_csv(RESPONSES_DIRECTORY / "forget_se_pykt_sequences.csv")

    actual = to_dict(ff.from_sequences(make_local_frame(sequences)))

    assert len(set(actual["student_id"])) == 37
    assert len(actual["y"]) == 2094
    assert sum(actual["y"]) == 1167


def test_baseline_partial_credit_in_published_csv(make_local_frame):
    frame = make_local_frame(pl.read_csv(RESPONSES_DIRECTORY / "forget_se.csv"))
    with assert_contract_error("binary_outcome", "729 rows", "partial credit"):
        frame.fig.baseline(item_id="qid", y="correct")
