"""Tests of the result table of ``prevalence``.

``tests/items/truth/test_regression_estimator.py`` tests the statistical properties.
"""

import polars as pl
import pytest

import fig_frames as ff
from tests.items.fixtures import build_results, simulate_study
from tests.items.truth.fixtures import concat_studies
from tests.utils.assertions import (
    assert_columns,
    assert_contract_error,
    assert_frames_equal,
    assert_raises,
    assert_warns,
    to_approx,
)
from tests.utils.frames import to_dict, to_polars


def test_prevalence_values(make_frame):
    results, truth = simulate_study("abc", 150, coders=("ann", "bo"))
    results = results.with_columns(prob=pl.when(pl.col("id") > 1).then("prob"))
    truth = truth.filter(pl.col("id") < 40)[1:]

    actual = ff.prevalence(make_frame(results), truth=truth, ignore_checks="random_sample")

    # The arrays have the shape (documents, labels). A failed request has uniform probabilities.
    probabilities = results["prob"].fill_null(0.3).to_numpy().reshape(-1, 3) / 0.9
    coded_probabilities = probabilities[:40]
    vote_expressions = [(pl.col("label") == label).mean().alias(label) for label in "abc"]
    vote_proportions = truth.group_by("id").agg(vote_expressions).sort("id").drop("id").to_numpy()

    centered_probabilities = coded_probabilities - coded_probabilities.mean(axis=0)
    slope = (centered_probabilities * vote_proportions).sum() / (centered_probabilities**2).sum()
    assert 0 < slope < 1
    coded_rates = vote_proportions.mean(axis=0)
    corrections = slope * (probabilities.mean(axis=0) - coded_probabilities.mean(axis=0))

    rate_columns = ["rate", "rate_low", "rate_high", "rate_model", "rate_coded"]
    assert list(actual.columns) == ["item", "label", *rate_columns, "n", "n_coded"]
    expected = {
        "label": "abc",
        "rate": coded_rates + corrections,
        "rate_model": results.items.report()["share_won"],
        "rate_coded": coded_rates,
        "n": [150] * 3,
        "n_coded": [40] * 3,
    }
    assert_columns(actual, expected)
    assert sum(to_dict(actual)["rate"]) == to_approx(1.0)


def test_prevalence_groups_and_instruments(make_local_frame):
    instruments = {
        "q": ff.Instrument(labels=["b", "a"]),
        "topic": ff.Instrument(labels=list("xyz")),
    }
    results, truth = concat_studies(
        [simulate_study("ab", 200), simulate_study("xyz", 200, item="topic")]
    )
    results = results.with_columns(part=pl.when(pl.col("id") > 50).then(pl.col("id") // 100))
    frame = make_local_frame(results)
    coded_truth = truth.filter(pl.col("id") < 80)

    # Group 1 has no coded document. Its key is a float on pandas, because the column has nulls.
    uncoded_key = "(1.0, 'q')" if make_local_frame.backend == "pandas" else "(1, 'q')"
    with assert_warns(ff.TruthWarning, "2 items", uncoded_key):
        table = frame.items.prevalence(instruments, truth=coded_truth, by="part")

    table = to_polars(to_dict(table))
    assert table.filter(part=1)["rate"].null_count() == 5
    assert table.filter(pl.col("part").is_null())["n_coded"].to_list() == [51] * 5
    group_results = results.filter(part=0, item="q")
    expected = group_results.items.prevalence(instruments["q"], truth=truth[51:80])
    assert_frames_equal(table.filter(part=0, item="q").drop("part"), expected)


@pytest.mark.parametrize("coded_count", [1, 2, 30])
def test_prevalence_error_free_sample_with_unobserved_label(coded_count):
    results = to_polars(build_results("abc", *[[1, 0, 0], [0, 1, 0]] * 2_000))
    truth = pl.DataFrame({"id": range(0, 3_990, 133), "item": "q", "label": list("ab") * 15})

    with assert_warns(ff.TruthWarning, "('q', 'c')", "upper bound"):
        table = results.items.prevalence(truth=truth[:coded_count])

    interval_widths = table["rate_high"] - table["rate_low"]
    assert interval_widths.min() > 0.1
    assert table["rate"].sum() == to_approx(1.0)


def test_prevalence_single_coded_cluster_has_null_interval():
    results, truth = simulate_study("ab", 100)
    results = results.with_columns(thread=pl.col("id") // 20)
    table = results.items.prevalence(truth=truth[:20], cluster="thread")
    assert table["rate"].null_count() == 0
    assert table["rate_low"].null_count() == 2


def test_prevalence_document_in_several_clusters():
    results, truth = simulate_study("ab", 30)
    results = pl.concat(results.with_columns(thread=thread) for thread in (1, 2))
    with assert_contract_error("one_value_per_document", "'thread'", "cluster"):
        results.items.prevalence(truth=truth, cluster="thread")


def test_prevalence_score_requires_scores():
    results, truth = simulate_study("123", 200)
    with assert_raises(ValueError, "scores="):
        ff.prevalence(results, truth=truth[:60], value="score")
