"""Tests of the detection of a coded sample that is not a random sample of the corpus."""

import numpy as np
import polars as pl
import pytest

import fig_frames as ff
from tests.items.fixtures import build_results, simulate_study
from tests.utils.assertions import (
    assert_columns,
    assert_contract_error,
    assert_frames_equal,
    assert_warns,
)
from tests.utils.frames import to_polars


def draw_coded_sample(results, truth, **options):
    """Draw a sample with ``coding_sample``, and fill in its labels from ``truth``."""
    sample = ff.coding_sample(results, **options)
    return sample.drop("label").join(truth, ["id", "item"])


@pytest.fixture(scope="module")
def two_source_study():
    """Return a study whose column ``source`` is True for 10% of the documents."""
    results, truth = simulate_study("ab", 1_000, skill=0.0)
    return results.with_columns(source=pl.col("id") < 100), truth


@pytest.fixture(scope="module")
def stratified_study(two_source_study):
    """Return ``two_source_study`` with 50 coded documents from each source."""
    results, truth = two_source_study
    return results, draw_coded_sample(results, truth, n=50, by="source")


@pytest.fixture(scope="module")
def extra_columns_study():
    """Return a study with extra columns that do not define groups of documents."""
    results, truth = simulate_study("ab", 600, skill=0.0)
    results = results.with_columns(
        tags=pl.concat_list("label"), text=pl.format("text {}", "id"), logprob=pl.col("prob").log()
    )
    return results, truth


@pytest.fixture(scope="module")
def clustered_study():
    """Return a study in which all the documents of 10 threads are coded."""
    results, truth = simulate_study("ab", 6_000)
    return results.with_columns(thread=pl.col("id") // 20), truth.filter(pl.col("id") % 600 < 20)


@pytest.fixture(scope="module")
def oversampled_study():
    """Return a study in which "yes" wins 10% of all documents, but 50% of the coded ones."""
    is_yes = np.arange(5_000) < 500
    results = build_results(["yes", "no"], *([answer, not answer] for answer in is_yes))
    labels = ["yes"] * 90 + ["no"] * 10 + ["yes"] * 2 + ["no"] * 98
    truth = pl.DataFrame(
        {"id": [*range(0, 500, 5), *range(500, 5_000, 45)], "item": "q", "label": labels}
    )
    return to_polars(results), truth


@pytest.mark.parametrize("which", ["endorsed", "uncertain"])
def test_prevalence_sample_selected_by_model_answers(make_local_frame, which):
    results, truth = simulate_study(["no", "yes"], 1_000)
    selected_cases = results.items.inspect_cases(which=which, n=60)
    truth = truth.join(selected_cases, on="id", how="semi")
    with assert_contract_error("random_sample", "'q'", "60", "1,000"):
        make_local_frame(results).items.prevalence(truth=truth)


def test_prevalence_accepts_rare_answer_in_small_sample():
    results = to_polars(build_results("ab", [0, 1], *[[1, 0]] * 4_999))
    truth = pl.DataFrame({"id": range(0, 5_000, 250), "item": "q", "label": "a"})

    with assert_warns(ff.TruthWarning, "1 label", "('q', 'b')"):
        actual = results.items.prevalence(truth=truth)

    # The Wilson upper bound for 0 of n is z**2 / (n + z**2).
    expected = {"rate": [1, 0], "rate_high": [1, 3.8415 / 23.8415]}
    assert_columns(actual, expected, tolerance=1e-4)


def test_prevalence_stratified_sample_without_sample_prob(make_frame, stratified_study):
    results, truth = stratified_study
    with assert_contract_error("random_sample", "50%", "90%", "by='source'"):
        ff.prevalence(make_frame(results), truth=truth.drop("sample_prob"))


def test_prevalence_stratified_sample_overall_rate(make_frame, stratified_study):
    results, truth = stratified_study
    actual = ff.prevalence(make_frame(results), truth=truth)
    stratum_table = ff.prevalence(results, truth=truth, by="source").filter(label="a")
    expected_rate = stratum_table["rate_coded"].dot([0.9, 0.1])
    assert_columns(actual[:1], {"rate_coded": [expected_rate]})


def test_prevalence_stratified_sample_by_stratum(make_frame, stratified_study):
    results, truth = stratified_study
    actual = ff.prevalence(make_frame(results), truth=truth, by="source")
    assert len(actual) == 4


def test_prevalence_accepts_simple_random_sample(make_frame, two_source_study):
    results, corpus_truth = two_source_study
    docs = results["id", "source"].unique()
    truth = draw_coded_sample(results, corpus_truth, n=100, docs=docs)
    actual = ff.prevalence(make_frame(results), truth=truth)
    assert len(actual) == 2


def test_prevalence_ignores_non_grouping_columns(make_frame, extra_columns_study):
    results, truth = extra_columns_study
    actual = ff.prevalence(make_frame(results), truth=truth[::6])
    assert len(actual) == 2


def test_prevalence_unbalanced_results_column(make_frame, extra_columns_study):
    results, truth = extra_columns_study
    frame = make_frame(results.with_columns(source=pl.col("id") // 200))
    with assert_contract_error("random_sample", "'source'", "100%", "33%"):
        ff.prevalence(frame, truth=truth[:100])


def test_prevalence_ignores_coder_labels_joined_to_results():
    results, truth = simulate_study("ab", 600)
    truth = truth[::6]
    joined_results = results.join(truth.select("id", human="label"), on="id", how="left")
    actual = joined_results.items.prevalence(truth=truth)
    assert_frames_equal(actual, results.items.prevalence(truth=truth))


def test_prevalence_cluster_sample_without_cluster(clustered_study):
    results, truth = clustered_study
    with assert_contract_error("random_sample", "cluster="):
        results.items.prevalence(truth=truth)


def test_prevalence_cluster_sample_with_cluster(clustered_study):
    results, truth = clustered_study
    actual = results.items.prevalence(truth=truth, cluster="thread")
    assert len(actual) == 2


def test_validate_sample_oversampled_without_sample_prob(make_local_frame, oversampled_study):
    results, truth = oversampled_study
    with assert_warns(ff.TruthWarning, "'q'", "sample_prob"):
        actual = make_local_frame(results).items.validate_sample(truth=truth)
    assert_columns(actual.labels[:1], {"recall": [90 / 92]})


def test_validate_sample_oversampled_with_sample_prob(make_local_frame, oversampled_study):
    results, truth = oversampled_study
    inclusion_probability = pl.when(pl.col("id") < 500).then(1 / 5).otherwise(1 / 45)
    truth = truth.with_columns(inclusion=inclusion_probability)
    actual = make_local_frame(results).items.validate_sample(truth=truth, truth_prob="inclusion")
    assert_columns(actual.labels[:1], {"recall": [450 / 540], "precision": [0.9], "n": [92]})
