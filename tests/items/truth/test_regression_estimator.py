"""Tests of the estimator of ``prevalence``: reference implementations and interval coverage.

The tests of the formulas code the first documents, so they skip the check ``random_sample``.
"""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import fig_frames as ff
from benchmarks.simulation.coded_samples import DESIGNS, draw_stacked_samples, load_corpora
from fig_frames._stats.quantiles import compute_wilson_interval
from tests.items.fixtures import build_results, simulate_study
from tests.items.truth.fixtures import concat_studies, ignore_unobserved_label_warning
from tests.utils.assertions import assert_columns, assert_warns, to_approx
from tests.utils.frames import to_rows
from tests.utils.paths import requires_real_data


def compute_reference_estimate(predictions, outcomes, inclusion_probabilities, cluster_codes):
    """Compute the regression estimate of a rate and its 95% interval from their formulas.

    Parameters
    ----------
    predictions, cluster_codes : ndarray of shape (documents,)
        The coded documents come first.
    outcomes, inclusion_probabilities : ndarray of shape (coded documents,)

    Returns
    -------
    ndarray of shape (3,)
        The rate, its lower bound and its upper bound.
    """
    coded_count = len(outcomes)
    document_count = len(predictions)
    coded_predictions = predictions[:coded_count]
    coded_cluster_codes = cluster_codes[:coded_count]
    weights = 1 / inclusion_probabilities
    weights /= weights.sum()

    covariance = np.cov(outcomes, coded_predictions, aweights=weights)
    slope = covariance[0, 1] / covariance[1, 1]
    fitted_values = weights @ outcomes + slope * (predictions - weights @ coded_predictions)
    rate = fitted_values.mean()

    cluster_weights = np.bincount(coded_cluster_codes, weights)
    residuals = outcomes - fitted_values[:coded_count]
    influences = slope * (predictions - predictions.mean()) / document_count
    influences[:coded_count] += weights * residuals / (1 - cluster_weights[coded_cluster_codes])
    cluster_influences = np.bincount(cluster_codes, influences)
    variance = (cluster_influences**2).sum() + weights.max() ** 2 / 2

    effective_sample_size = rate * (1 - rate) / variance
    is_clustered = cluster_codes.max() < document_count - 1
    if is_clustered:
        degrees_of_freedom = 1 / (cluster_weights @ cluster_weights) - 1
        critical_value_ratio = stats.norm.ppf(0.975) / stats.t.ppf(0.975, degrees_of_freedom)
        effective_sample_size *= critical_value_ratio**2
    return np.array([rate, *compute_wilson_interval(rate, effective_sample_size, 0.95)])


def extract_predictions(results):
    """Extract the renormalized probabilities of "a" from the results of ``simulate_study``."""
    return results.filter(label="a")["prob"].to_numpy() / 0.9


def extract_outcomes(truth):
    return (truth["label"] == "a").cast(float).to_numpy()


def test_prevalence_large_sample_matches_ppi_py():
    ppi_py = pytest.importorskip("ppi_py")
    results, truth = simulate_study("ab", 8_000)
    truth = truth[:1_000]

    row = to_rows(results.items.prevalence(truth=truth, ignore_checks="random_sample"))[0]

    predictions = extract_predictions(results)
    arguments = (extract_outcomes(truth), predictions[:1_000], predictions[1_000:])
    estimate = ppi_py.ppi_mean_pointestimate(*arguments)
    interval = ppi_py.ppi_mean_ci(*arguments, alpha=0.05)
    expected = np.ravel([estimate, *interval])
    assert [row["rate"], row["rate_low"], row["rate_high"]] == to_approx(expected, tolerance=0.003)


@pytest.mark.parametrize(("cluster", "cluster_size"), [(None, 1), ("thread", 4)])
def test_prevalence_unequal_inclusion_probabilities(make_frame, cluster, cluster_size):
    results, truth = simulate_study("ab", 300)
    results = results.with_columns(thread=pl.col("id") // 4)
    truth = truth[:80].with_columns(sample_prob=0.1 + pl.col("id") % 3 / 10)

    row, _ = to_rows(
        ff.prevalence(
            make_frame(results), truth=truth, cluster=cluster, ignore_checks="random_sample"
        )
    )

    outcomes = extract_outcomes(truth)
    inclusion_probabilities = truth["sample_prob"].to_numpy()
    cluster_codes = np.arange(300) // cluster_size
    expected = compute_reference_estimate(
        extract_predictions(results), outcomes, inclusion_probabilities, cluster_codes
    )
    assert [row["rate"], row["rate_low"], row["rate_high"]] == to_approx(expected)
    assert row["rate_coded"] == to_approx(np.average(outcomes, weights=1 / inclusion_probabilities))


def test_prevalence_mean_score(make_frame):
    scores = [-2, 0, 6]
    instruments = {
        "q": ff.Instrument(labels=[1, 2, 3], scores=scores),
        "r": ff.Instrument(list("ab")),
    }
    results, truth = concat_studies(
        [simulate_study("123", 200), simulate_study("ab", 200, item="r")]
    )
    failed_id = 70
    results = results.with_columns(prob=pl.when(pl.col("id") != failed_id).then("prob"))
    truth = truth.filter(pl.col("id") < 60)

    table = ff.prevalence(
        make_frame(results), instruments, truth=truth, value="score", ignore_checks="random_sample"
    )

    # A failed request has uniform probabilities.
    raw_probabilities = results.filter(item="q")["prob"].fill_null(0.3).to_numpy().reshape(-1, 3)
    model_scores = raw_probabilities @ scores / 0.9
    coded_labels = truth.filter(item="q")["label"]
    coded_scores = coded_labels.replace_strict(["1", "2", "3"], scores).to_numpy()
    # The reference estimates a rate, so rescale the scores from [-2, 6] to [0, 1] and back.
    rescaled_estimate = compute_reference_estimate(
        (model_scores + 2) / 8, (coded_scores + 2) / 8, np.ones(60), np.arange(200)
    )
    mean, lower_bound, upper_bound = 8 * rescaled_estimate - 2
    expected = {
        "item": "q",
        "mean": mean,
        "mean_low": lower_bound,
        "mean_high": upper_bound,
        "mean_model": np.delete(model_scores, failed_id).mean(),
        "mean_coded": coded_scores.mean(),
        "n": 200,
        "n_coded": 60,
    }
    scored_row, unscored_row = to_rows(table)
    assert list(scored_row) == list(expected)
    assert scored_row == to_approx(expected)
    assert unscored_row["mean"] is None


def test_prevalence_constant_model_has_zero_weight(make_local_frame):
    frame = make_local_frame(build_results(["yes", "no"], *[[1, 0]] * 500))
    truth = pl.DataFrame({"id": range(50), "item": "q", "label": ["yes"] * 19 + ["no"] * 31})
    actual = frame.items.prevalence(truth=truth, ignore_checks="random_sample")
    assert_columns(actual, {"rate": [0.38, 0.62], "rate_model": [1, 0]})
    assert_columns(actual[:1], {"rate_low": [0.255], "rate_high": [0.524]}, tolerance=1e-3)


@pytest.mark.parametrize(
    ("value", "fragment", "expected"),
    [("rate", "('q', 'a')", {"rate": [0, 1]}), ("score", "'q'", {"mean": [0]})],
)
def test_prevalence_estimate_below_zero_warns(value, fragment, expected):
    # The model's probability is higher in the sample than in the corpus, and predicts the label.
    probabilities = np.zeros(400)
    probabilities[::40] = [0.9] + [0.2] * 9
    results = pl.DataFrame(build_results("ab", *zip(probabilities, 1 - probabilities, strict=True)))
    truth = pl.DataFrame({"id": range(0, 400, 20), "item": "q", "label": ["a"] + ["b"] * 19})
    instrument = ff.Instrument(labels=["a", "b"], scores=[1, 0])

    with assert_warns(ff.TruthWarning, fragment):
        actual = results.items.prevalence(instrument, truth=truth, value=value)

    assert_columns(actual, expected)


@requires_real_data
@ignore_unobserved_label_warning
@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("corpus_name", ["positive", "very positive"])
def test_prevalence_coverage_on_real_ratings(corpus_name, design):
    corpus = load_corpora()[corpus_name]
    results, truth = draw_stacked_samples(corpus, design, 150)
    cluster = "cluster" if "cluster" in results.columns else None

    table = results.items.prevalence(truth=truth, cluster=cluster).filter(label="Yes")

    true_rate = corpus["y"].mean()
    is_covered = (table["rate_low"] <= true_rate) & (true_rate <= table["rate_high"])
    assert is_covered.mean() >= 0.9
    interval_widths = table["rate_high"] - table["rate_low"]
    assert interval_widths.mean() < 12 * table["rate"].std()


@pytest.mark.parametrize("error_count", [30, 60, 80])
def test_prevalence_coverage_with_rare_model_errors(error_count):
    ids = pl.int_range(4_000, eager=True)
    corpus = pl.DataFrame(
        {"y": ids < 400 + error_count, "p": (ids < 400).cast(float), "group": 0, "x": 0}
    )
    results, truth = draw_stacked_samples(corpus, "plain", 150)

    table = results.items.prevalence(truth=truth).filter(label="Yes")

    is_covered = table["rate_high"] >= corpus["y"].mean()
    assert is_covered.mean() >= 0.9
