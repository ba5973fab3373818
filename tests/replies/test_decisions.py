"""Tests of ``from_logprobs`` on the classification replies of OpenAI's and Gemini's SDKs."""

import pytest

import fig_frames as ff
from tests.replies.fixtures import ignore_reply_warnings, parse_probabilities, parse_reply
from tests.replies.providers import list_representations
from tests.utils.assertions import assert_contract_error, to_approx

openai_types = pytest.importorskip("openai.types", reason="requires the providers' SDKs")
gemini_types = pytest.importorskip("google.genai.decisions", reason="requires the providers' SDKs")

pytestmark = ignore_reply_warnings

LEVEL_PROBABILITIES = [0.1, 0.3, 0.6]


def build_openai_answer(answer_type, options):
    if answer_type == "predicate":
        return {"type": "predicate", "probability": 0.8}
    probabilities = [
        {"value": option, "probability": probability}
        if answer_type == "choice"
        else {"value": index, "label": option, "probability": probability}
        for index, (option, probability) in enumerate(
            zip(options, LEVEL_PROBABILITIES, strict=True)
        )
    ]
    summary = {"choice": options[-1]} if answer_type == "choice" else {"score": 1.5}
    return {"type": answer_type, "confidence": 0.6, "probabilities": probabilities} | summary


def build_openai_decision(answer_by_name):
    usage = {
        "input_tokens": 1,
        "input_tokens_details": {"cache_write_tokens": 0, "cached_tokens": 0},
        "output_tokens": 0,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": 1,
    }
    answers = [answer | {"name": name} for name, answer in answer_by_name.items()]
    return openai_types.Decision(answers=answers, model="m", usage=usage)


def build_openai_reply(answer_type, options):
    other_answer = {"type": "refusal"}
    return build_openai_decision(
        {"r": other_answer, "q": build_openai_answer(answer_type, options)}
    )


def build_gemini_reply(answer_type, options):
    if answer_type == "predicate":
        answer = {"type": "noul", "noul": 0.8}
    elif answer_type == "choice":
        probabilities = dict(zip(options, LEVEL_PROBABILITIES, strict=True))
        answer = {"type": "choice", "choice": options[-1], "probabilities": probabilities}
    else:
        answer = {
            "type": "score",
            "score": 1.5,
            "legend": dict(zip("012", options, strict=True)),
            "probabilities": dict(zip("012", LEVEL_PROBABILITIES, strict=True)),
        }
    other_answer = {"type": "noul", "noul": 0.0, "confidence": 1.0}
    answers = {"r": other_answer, "q": answer | {"confidence": 0.6}}
    return gemini_types.CreateDecisionResponse(answers=answers)


parametrize_providers = pytest.mark.parametrize(
    "build_reply", [build_openai_reply, build_gemini_reply], ids=["openai", "gemini"]
)

# Each case has the type of the answer, its options, the labels and the expected probabilities.
DECISION_CASES = {
    "predicate": ("predicate", None, ["No", "Yes"], [0.2, 0.8]),
    "predicate_with_boolean_labels": ("predicate", None, [True, False], [0.8, 0.2]),
    "choice": ("choice", ["art", "food", "other"], ["Food", "Art"], [0.3, 0.1]),
    "choice_with_prefixes": ("choice", ["No", "No way", "Y"], ["No", "Yes"], [0.1, 0]),
    "score_by_name": ("score", ["1: bad", "2: fair", "3: good"], [3, 2, 1], [0.6, 0.3, 0.1]),
    "score_by_index": ("score", ["bad", "fair", "good"], [2, 1, 0], [0.6, 0.3, 0.1]),
}


@parametrize_providers
@pytest.mark.parametrize(
    ("answer_type", "options", "labels", "expected"), DECISION_CASES.values(), ids=DECISION_CASES
)
def test_from_logprobs_decision(build_reply, answer_type, options, labels, expected):
    for reply in list_representations(build_reply(answer_type, options)):
        assert parse_probabilities(reply, labels) == to_approx(expected)


@parametrize_providers
@pytest.mark.parametrize("answer_type", ["predicate", "choice", "score"])
def test_from_logprobs_decision_unmatched_options(build_reply, answer_type):
    reply = build_reply(answer_type, ["bad", "fair", "good"])
    with assert_contract_error("contract", "Record 0", "'1', '2', '3'", "variants"):
        parse_reply(reply, [1, 2, 3])


@parametrize_providers
def test_from_logprobs_decision_missing_question(build_reply):
    with assert_contract_error("contract", "'r', 'q'", "'s'", "field="):
        parse_reply(build_reply("predicate", None), field="s")


def test_from_logprobs_decision_only_question():
    reply = build_openai_decision({None: build_openai_answer("predicate", None)})
    results = parse_reply(reply)
    assert results.row(0)[2:] == to_approx(("Yes", 0.8, "Yes", 0.8, None))


def test_from_logprobs_decision_of_other_item():
    reply = build_openai_decision({"r": build_openai_answer("predicate", None)})
    instrument = ff.Instrument(["Yes", "No"], items=["q", "r"])
    assert parse_probabilities(reply, instrument) == [None, None]


def test_from_logprobs_decision_refused():
    assert "refused" in parse_reply(build_openai_reply("predicate", None), field="r")["error"][0]


def test_from_logprobs_decision_blocked():
    reply = gemini_types.CreateDecisionResponse(prompt_feedback={"block_reason": "safety"})
    assert "safety" in parse_reply(reply)["error"][0]
