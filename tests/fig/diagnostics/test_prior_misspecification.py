"""The ``ShrinkageWarning`` for a default prior that is far from the mean outcome."""

import numpy as np
import polars as pl
import pytest

import fig_frames as ff
from tests.fig.fixtures import compute_entropy, compute_log_loss
from tests.fig.real_data import DATASET_NAMES, read_flashcards, read_responses
from tests.utils.assertions import assert_warns, to_approx
from tests.utils.paths import requires_real_data

SUGGESTED_ARGUMENT = 'shrink_to="empirical"'


def simulate_imbalanced_responses():
    """Simulate about 5 responses per item, of which 90% are correct."""
    rng = np.random.default_rng(0)
    item_ids = rng.integers(200, size=1_000)
    outcomes = rng.random(1_000) < 0.9
    responses = pl.DataFrame({"item_id": item_ids, "y": outcomes})
    return responses.with_columns(student_id=pl.int_range(pl.len()) % 9, y_pred=0.9)


IMBALANCED = simulate_imbalanced_responses()
# The two groups have opposite imbalances, so the overall mean outcome is 0.5.
IMBALANCED_GROUPS = pl.concat(
    [IMBALANCED.with_columns(group=0), IMBALANCED.with_columns(y=~pl.col("y"), group=1)]
)


def compute_leave_one_out_gain(responses):
    """Compute the leave-one-out improvement in FIG of shrinking to the mean instead of to 0.5."""
    global_mean = responses["y"].mean()
    loss_reduction = 0.0
    base_entropy = 0.0
    for item_rows in responses.partition_by("item_id"):
        row_count = len(item_rows)
        correct_count = item_rows["y"].sum()
        for y in item_rows["y"]:
            default_rate = (correct_count - y + 2) / (row_count + 3)
            mean_prior_rate = (correct_count - y + 4 * global_mean) / (row_count + 3)
            loss_reduction += compute_log_loss(default_rate, y)
            loss_reduction -= compute_log_loss(mean_prior_rate, y)
        base_entropy += row_count * compute_entropy((correct_count + 2) / (row_count + 4))
    return loss_reduction / base_entropy


def test_shrinkage_warning_reports_leave_one_out_gain():
    expected_gain = compute_leave_one_out_gain(IMBALANCED)
    with assert_warns(ff.ShrinkageWarning, "constant", f"{expected_gain:.2f}"):
        ff.baseline(IMBALANCED)


@pytest.mark.parametrize(
    ("function", "responses", "options"),
    [
        pytest.param(ff.validation, IMBALANCED[:50], {"train": IMBALANCED[50:]}, id="train"),
        pytest.param(ff.summary, IMBALANCED, {"folds": "student_id"}, id="folds"),
        pytest.param(
            ff.augment, IMBALANCED_GROUPS, {"folds": "student_id", "within": "group"}, id="within"
        ),
        pytest.param(ff.scorer, IMBALANCED, {}, id="scorer"),
    ],
)
def test_shrinkage_warning_issued_once(make_local_frame, function, responses, options):
    with assert_warns(ff.ShrinkageWarning, SUGGESTED_ARGUMENT) as records:
        function(make_local_frame(responses), **options)
    assert len(records) == 1


@pytest.mark.parametrize(
    ("parameter", "value"), [("shrink_to", "half"), ("alpha", 2), ("use_shrinkage", True)]
)
def test_shrinkage_warning_suppressed_by_explicit_prior(parameter, value):
    baseline = ff.baseline(IMBALANCED, **{parameter: value})
    assert ff.Baseline.from_counts(baseline.to_frame()).alpha == 2

    # The array function uses the same prior, and does not warn either.
    eval_frame = IMBALANCED[:50].select("y_pred", "y", "item_id", "student_id")
    actual = ff.fractional_information_gain_validation(
        *eval_frame, IMBALANCED["y"], IMBALANCED["item_id"]
    )
    expected = ff.validation(eval_frame, baseline)
    assert actual["fig_v"] == to_approx(expected.fig_v)


@requires_real_data
@pytest.mark.parametrize("dataset_name", DATASET_NAMES)
def test_shrinkage_warning_not_issued_on_real_data(dataset_name):
    baseline = read_responses(dataset_name, "train").fig.baseline(y="correct")
    assert len(baseline) > 0


@requires_real_data
def test_shrinkage_warning_on_flashcards():
    reviews = read_flashcards().sort("day", maintain_order=True)
    train = reviews.head(len(reviews) * 7 // 10)
    with assert_warns(ff.ShrinkageWarning, "0.08", "FIG"):
        ff.baseline(train)
