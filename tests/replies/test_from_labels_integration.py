"""Tests that pass the results of ``from_labels`` to the functions of ``.items``."""

import polars as pl
import pytest

import fig_frames as ff
from tests.replies.fixtures import ignore_fig_warnings
from tests.utils.assertions import assert_contract_error, assert_warns, to_approx
from tests.utils.paths import CODING_DIRECTORY, requires_real_data

POLITENESS_INSTRUMENT = ff.Instrument(labels=["polite", "impolite"])


@pytest.fixture(scope="module")
def study():
    return ff.datasets.load_coded_documents(library="polars")


@pytest.fixture(scope="module")
def label_runs(study):
    """Return the runs of the example study, rebuilt from the winning label of each request."""
    requests = ff.by_call(study.runs, by="prompt")
    answers = requests.select("id", "item", "prompt", label="winner")
    return ff.from_labels(answers, study.instrument, keep="prompt")


@pytest.fixture(scope="module")
def label_results(label_runs):
    return label_runs.filter(prompt="A")


@ignore_fig_warnings
def test_validate_sample_hard_labels(study, label_results):
    actual = ff.validate_sample(label_results, study.instrument, truth=study.truth)
    expected = ff.validate_sample(study.results, study.instrument, truth=study.truth)
    assert actual.agreement["kappa"].equals(expected.agreement["kappa"])


@ignore_fig_warnings
def test_item_report_hard_labels(label_results):
    assert ff.item_report(label_results)["n"].to_list() == [200] * 3


@ignore_fig_warnings
def test_prevalence_hard_labels(study, label_results):
    assert len(ff.prevalence(label_results, truth=study.truth)) == 6


@ignore_fig_warnings
def test_compare_runs_hard_labels(study, label_runs):
    comparison = ff.compare_runs(label_runs, run="prompt")
    assert set(comparison["item"]) == set(study.instrument.items)


@ignore_fig_warnings
def test_as_wide_hard_labels(label_results):
    assert len(ff.as_wide(label_results)) == 200


@ignore_fig_warnings
def test_to_responses_hard_labels(study, label_results):
    assert len(ff.to_responses(label_results, truth=study.truth)) == 600


@ignore_fig_warnings
@pytest.mark.parametrize("function", [ff.threshold_sensitivity, ff.inspect_cases, ff.coding_sample])
def test_items_function_hard_labels(label_results, function):
    assert len(function(label_results)) > 0


@pytest.fixture(scope="module")
def politeness_answers():
    """Return the answers of a published study that has no logprobs."""
    return pl.read_parquet(CODING_DIRECTORY / "politeness.parquet")


@pytest.fixture(scope="module")
def politeness_results(politeness_answers):
    return ff.from_labels(politeness_answers, POLITENESS_INSTRUMENT, label="answer")


@pytest.fixture(scope="module")
def politeness_truth(politeness_answers):
    return politeness_answers.sample(500, seed=0)


@requires_real_data
def test_validate_sample_politeness(politeness_results, politeness_truth):
    expected = (politeness_truth["human"] == politeness_truth["answer"]).mean()
    validation = ff.validate_sample(
        politeness_results, POLITENESS_INSTRUMENT, truth=politeness_truth, truth_label="human"
    )
    assert validation.agreement["agreement"][0] == to_approx(expected)


@requires_real_data
def test_prevalence_politeness(politeness_answers, politeness_results, politeness_truth):
    true_rate = (politeness_answers["human"] == "polite").mean()
    prevalence = ff.prevalence(
        politeness_results, POLITENESS_INSTRUMENT, truth=politeness_truth, truth_label="human"
    )
    assert prevalence["rate_low"][0] < true_rate < prevalence["rate_high"][0]


@requires_real_data
def test_prevalence_politeness_answers_as_truth(politeness_results, politeness_truth):
    with assert_warns(ff.TruthWarning, "500 labels", "truth_label"):
        ff.prevalence(politeness_results, POLITENESS_INSTRUMENT, truth=politeness_truth)


@requires_real_data
def test_from_labels_politeness_low_confidence(politeness_answers):
    with assert_contract_error("contract", "'confidence'", "18%"):
        ff.from_labels(
            politeness_answers, POLITENESS_INSTRUMENT, label="answer", confidence="confidence"
        )
