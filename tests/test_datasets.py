"""The simulated responses, the example coding study and the demo."""

import pytest

import fig_frames as ff
from fig_frames import demo
from tests.utils.assertions import assert_frames_equal, assert_mentions
from tests.utils.frames import to_dict, to_rows


@pytest.fixture(scope="module", params=["endorsement", "choice", "scored"])
def shape(request):
    return request.param


@pytest.fixture(scope="module")
def study(shape):
    return ff.datasets.load_coded_documents(shape)


@pytest.fixture(scope="module")
def default_study():
    return ff.datasets.load_coded_documents()


@pytest.fixture(scope="module")
def results_by_prompt(default_study):
    groups = default_study.runs.groupby("prompt")
    return {prompt: results.drop(columns="prompt") for prompt, results in groups}


def test_simulate_responses_library():
    expected = ff.datasets.simulate_responses(20, library="pandas")

    actual = ff.datasets.simulate_responses(20, library="polars")

    assert_frames_equal(actual.eval, expected.eval)


def test_simulate_responses_disjoint_students():
    train, responses = ff.datasets.simulate_responses(20)

    assert set(train["student_id"]).isdisjoint(responses["student_id"])


def test_simulate_responses_seed():
    default_responses = ff.datasets.simulate_responses(20).eval

    reseeded_responses = ff.datasets.simulate_responses(20, seed=1).eval

    assert to_dict(reseeded_responses) != to_dict(default_responses)


def test_simulate_responses_true_probabilities():
    train, responses = ff.datasets.simulate_responses(3_000)

    summary = responses.fig.summary(train, y_pred=["pred_item", "y_pred", "p_true"], metrics="ece")

    item_model, tracking_model, true_model = to_rows(summary)
    assert item_model["fig_v_high"] < tracking_model["fig_v_low"]
    assert tracking_model["fig_v_low"] < tracking_model["fig_v_high"]
    assert tracking_model["fig_v_high"] < true_model["fig_v_low"]
    assert true_model["ece"] < 0.01
    assert true_model["fig_c"] == pytest.approx(true_model["fig_v"], abs=0.01)


def test_load_coded_documents_complete_truth(study):
    target = study.results["label"][0]

    responses = study.results.items.to_responses(study.instrument, target=target, truth=study.truth)

    assert len(responses.fig.check()) == len(study.replies)


def test_load_coded_documents_library(study, shape):
    actual = ff.datasets.load_coded_documents(shape, library="polars")

    assert_frames_equal(actual.coders, study.coders)


def test_load_coded_documents_coder_accuracy(study):
    ratings = study.coders.merge(
        study.truth, on=["id", "item"], suffixes=("_coder", "_true"), validate="many_to_one"
    )

    accuracy = (ratings["label_coder"] == ratings["label_true"]).mean()

    assert len(ratings) == 3 * len(study.replies)
    assert 0.9 < accuracy < 0.98
    assert set(ratings["label_coder"]) == set(study.instrument.labels)


def test_load_coded_documents_runs(default_study, results_by_prompt):
    assert list(results_by_prompt) == list(default_study.prompts)
    assert_frames_equal(results_by_prompt["A"], default_study.results)


def test_load_coded_documents_endorsement_rates(results_by_prompt):
    for prompt, results in results_by_prompt.items():
        report = results.items.report()
        assert report["endorse_renorm"].between(0.1, 0.5).all(), prompt


def test_load_coded_documents_model_accuracy(default_study, results_by_prompt):
    for prompt, results in results_by_prompt.items():
        responses = results.items.to_responses(truth=default_study.truth)
        is_correct = (responses["y_pred"] >= 0.5) == responses["y"]
        accuracy_by_item = is_correct.groupby(responses["item_id"]).mean()
        assert accuracy_by_item.between(0.75, 0.95).all(), prompt


def test_demo_output(capsys):
    demo.main()

    assert_mentions(capsys.readouterr().out, "student-weighted", "endorse_renorm")
