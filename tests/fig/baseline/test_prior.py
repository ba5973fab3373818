"""The ``shrink_to`` option."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import fig_frames as ff
from tests.fig.fixtures import EVAL, TRAIN
from tests.fig.real_data import read_flashcards
from tests.utils.assertions import assert_columns, assert_raises, to_approx
from tests.utils.frames import to_polars
from tests.utils.paths import requires_real_data

PRIOR_OPTIONS = {"shrink_to": "mean", "alpha": 3, "beta": 5}


def test_baseline_shrink_to_mean_preserves_prior_weight(make_frame):
    baseline = ff.baseline(make_frame(TRAIN), **PRIOR_OPTIONS)
    assert baseline.alpha == 6
    assert baseline.beta == 2
    assert_columns(baseline.to_frame(), {"p_base": [11 / 13, 7 / 11], "alpha": [6, 6]})


def test_validation_shrink_to_mean(make_frame):
    baseline = ff.baseline(to_polars(TRAIN), **PRIOR_OPTIONS)
    expected = ff.validation(to_polars(EVAL), baseline)
    actual = ff.validation(make_frame(EVAL), make_frame(TRAIN), **PRIOR_OPTIONS)
    assert actual.fig_v == to_approx(expected.fig_v)


def simulate_beta_responses(strength, mean=0.8, item_count=200, student_count=12):
    """Simulate items whose rates follow a beta distribution with ``alpha + beta == strength``."""
    rng = np.random.default_rng(0)
    rates = rng.beta(strength * mean, strength * (1 - mean), item_count)
    student_ids, item_ids = np.divmod(np.arange(student_count * item_count), item_count)
    y = rng.random(len(item_ids)) < rates[item_ids]
    columns = {"student_id": student_ids, "item_id": item_ids, "y": y, "y_pred": mean}
    return pl.DataFrame(columns).sample(fraction=0.8, seed=0)


@pytest.mark.parametrize("strength", [2, 20])
def test_baseline_empirical_maximizes_likelihood(make_frame, strength):
    responses = simulate_beta_responses(strength)
    mean = responses["y"].mean()
    counts = responses.group_by("item_id").agg(pl.sum("y"), pl.len())
    candidates = np.geomspace(1, 1_000, 61)[:, None]
    log_likelihoods = stats.betabinom.logpmf(
        counts["y"].cast(int), counts["len"].cast(int), candidates * mean, candidates * (1 - mean)
    )
    expected = candidates[log_likelihoods.sum(axis=1).argmax()].item()

    baseline = ff.baseline(make_frame(responses), shrink_to="empirical")

    assert (baseline.alpha, baseline.beta) == to_approx((expected * mean, expected * (1 - mean)))


def test_baseline_empirical_constructors_agree():
    responses = simulate_beta_responses(20)
    expected = ff.baseline(responses, shrink_to="empirical")

    baselines = [
        ff.Baseline.from_arrays(responses["y"], responses["item_id"], shrink_to="empirical"),
        ff.Baseline.from_counts(ff.baseline(responses, alpha=1).to_frame(), shrink_to="empirical"),
        ff.Baseline.from_counts(expected.to_frame()),
    ]

    for baseline in baselines:
        assert (baseline.alpha, baseline.beta) == to_approx((expected.alpha, expected.beta))


@pytest.mark.parametrize("y", [[1, 0, 1, 1], [1, 1, 1, 1], [0, 0, 0, 0]])
def test_baseline_empirical_single_responses_shrink_fully(y):
    baseline = ff.Baseline.from_arrays(y, range(4), shrink_to="empirical")
    assert (baseline.alpha, baseline.alpha + baseline.beta) == to_approx((250.0 * sum(y), 1_000.0))


@pytest.mark.parametrize("parameter", ["alpha", "beta"])
def test_baseline_empirical_excludes_pseudo_counts(parameter):
    with assert_raises(ff.ContractError, parameter, "empirical"):
        ff.baseline(to_polars(TRAIN), shrink_to="empirical", **{parameter: 2})


@pytest.mark.filterwarnings("ignore::fig_frames.UnseenItemsWarning")
@pytest.mark.parametrize(
    "split", [{"folds": "student_id"}, {"past": "student_id"}], ids=["folds", "past"]
)
def test_summary_empirical_fits_one_strength_per_group(make_frame, split):
    groups = [
        simulate_beta_responses(strength, mean).with_columns(group=strength)
        for strength, mean in [(2, 0.4), (20, 0.8)]
    ]
    expected = []
    for responses in groups:
        baseline = ff.baseline(responses, shrink_to="empirical")
        prior = {"shrink_to": "mean", "alpha": baseline.alpha, "beta": baseline.beta}
        expected.append(ff.summary(responses, **split, **prior)["fig_v"].item())

    frame = make_frame(pl.concat(groups))
    actual = ff.summary(frame, by="group", within="group", shrink_to="empirical", **split)

    assert_columns(actual, {"fig_v": expected})


@requires_real_data
def test_validation_empirical_constant_gains_nothing_on_flashcards():
    reviews = read_flashcards()
    days = reviews.group_by("day").agg(pl.sum("y"), pl.len()).sort("day")
    earlier_mean = (pl.col("y").cum_sum() / pl.col("len").cum_sum()).shift(fill_value=0.5)
    reviews = reviews.join(days.select("day", y_pred=earlier_mean), on="day")
    result = ff.validation(reviews, past="day", shrink_to="empirical")
    assert result.fig_v == pytest.approx(result.fig_v_baseline, abs=0.01)
