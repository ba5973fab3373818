"""Tests of each method on results whose probabilities are all 0 or 1."""

import numpy as np
import polars as pl
import pytest

from tests.items.fixtures import simulate_study
from tests.utils.assertions import assert_columns, to_approx

CODED_COUNT = 100
SOFT_RESULTS, CORPUS_TRUTH = simulate_study(["no", "yes"], 400, skill=3.0)
RESULTS = SOFT_RESULTS.with_columns(prob=(pl.col("prob") > 0.45).cast(float))
TRUTH = CORPUS_TRUTH[:CODED_COUNT]
PREDICTIONS = RESULTS.filter(label="yes")["prob"].cast(int).to_numpy()


@pytest.fixture(scope="module")
def poststratified_rate():
    """Return the estimated rate of "yes", with the model's answers as the strata."""
    is_yes = (TRUTH["label"] == "yes").to_numpy()
    coded_predictions = PREDICTIONS[:CODED_COUNT]
    stratum_rates = [is_yes[coded_predictions == prediction].mean() for prediction in (0, 1)]
    return np.take(stratum_rates, PREDICTIONS).mean()


def test_prevalence_hard_labels(poststratified_rate):
    actual = RESULTS.items.prevalence(truth=TRUTH, ignore_checks="random_sample")
    assert_columns(actual, {"rate": [1 - poststratified_rate, poststratified_rate]})


def test_as_wide_hard_labels(poststratified_rate):
    actual = RESULTS.items.as_wide(truth=TRUTH, value="corrected", ignore_checks="random_sample")
    assert actual["q"].mean() == to_approx(poststratified_rate)


def test_validate_sample_hard_labels():
    actual = RESULTS.items.validate_sample(truth=TRUTH, ignore_checks="random_sample").labels
    balanced_accuracy = actual["recall"].mean()
    assert_columns(actual, {"auc": [balanced_accuracy] * 2})


def test_threshold_sensitivity_hard_labels():
    actual = RESULTS.items.threshold_sensitivity()
    assert_columns(actual, {"endorse": [PREDICTIONS.mean()] * 9})


def test_report_hard_labels():
    actual = RESULTS.items.report()
    assert_columns(actual, {"endorse": [PREDICTIONS.mean()], "pct_extreme": [1]})


def test_inspect_cases_hard_labels():
    actual = RESULTS.items.inspect_cases(which="uncertain")
    assert actual["margin"].min() == 1
