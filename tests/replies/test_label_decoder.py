"""Tests of how ``from_logprobs`` decodes the tokens of an answer to a label."""

import random

import pytest

import fig_frames as ff
from tests.replies.fixtures import (
    YES_NO,
    build_chat_reply,
    build_records,
    encode_one_hot,
    ignore_fig_warnings,
    parse_probabilities,
    parse_reply,
    tokenize_randomly,
)
from tests.utils.assertions import assert_contract_error, assert_warns, to_approx

pytestmark = ignore_fig_warnings

OPINION_LABELS = ["No", "No opinion", "Yes"]
TONE_LABELS = ["Positive", "Negative", "Neutral"]


def count_off_label(results, instrument=None):
    report = ff.item_report(results, instrument, target=results["label"][0], diagnostics=True)
    return round(report["pct_off_label"][0] * report["n"][0])


# Each case has the labels, the emitted tokens, the expected label and the expected ``top1_token``.
# The expected label of an off-label answer is None.
EMITTED_TOKEN_CASES = {
    "ten_out_of_ten": (range(11), ["1", "0", "/", "10"], "10", "10"),
    "digit_then_end_token": (range(11), ["1", "<|im_end|>"], "1", "1"),
    "digit_then_sentence": (range(11), ["1", ".", " It"], "1", "1"),
    "number_above_scale": (range(11), ["1", "0", "0"], None, "100"),
    "negative_off_scale": (range(11), ["-", "1"], None, "-1"),
    "bullet_then_digit": (range(11), ["-", " ", "2"], "2", "2"),
    "negative_label": (range(-1, 2), ["-", "1"], "-1", "-1"),
    "decimal_label": ([1, 1.5], ["1", ".", "5"], "1.5", "1.5"),
    "two_word_label": (OPINION_LABELS, ["No", " op", "inion", "."], "No opinion", "No opinion"),
    "shorter_label_then_comma": (OPINION_LABELS, ["No", ","], "No", "No"),
    "unique_prefix": (OPINION_LABELS, ["Y"], "Yes", "Yes"),
    "prefix_then_period": (["Agree", "Disagree"], ["A", "."], None, "A."),
    "prefix_then_end_token": (["Agree", "Disagree"], ["Dis", "</s>"], "Disagree", "Dis"),
    "empty_token_inside_word": (TONE_LABELS, ["Ne", "", "ver"], None, "Never"),
    "letter_then_period": (["A", "B"], ["A", "."], "A", "A"),
    "letter_then_parenthesis": (["A", "B"], ["A", ")", " Food"], "A", "A"),
    "letter_then_dash": (["A", "B"], ["A", " -", " Food"], "A", "A"),
    "letter_then_newline": (["A", "B"], ["A", " ", "\n", "It"], "A", "A"),
    "letter_then_word": (["A", "B"], ["B", " because"], "B", "B"),
    "label_starts_with_article": (["A", "A lot"], ["A", " lot"], "A lot", "A lot"),
    "plus_sign_in_answer": (range(-1, 2), ["+", "1"], "1", "1"),
    "plus_sign_in_label": (["-1", "0", "+1"], ["1"], "+1", "+1"),
    "unicode_minus": (range(-1, 2), ["\u2212", "1"], "-1", "-1"),
    "zero_fraction": (range(11), ["4", ".", "0", "."], "4", "4"),
    "parenthesized_letter": (["A", "B"], ["\n", "(", "B", ")"], "B", "B"),
    "punctuation_label": (["*", "**"], ["*", "*", "\n"], "**", "**"),
    "space_marker_in_label": (["Ġid", "Le"], ["Ġid"], "Ġid", "Ġid"),
    "combining_mark": (["हाँ", "न"], ["न", "ि"], None, "नि"),
    "split_character": (["是", "春"], [b"\xe6\x98", b"\xaf", "。"], "是", "是"),
    "byte_fallback_tokens": (["是", "否"], ["<0xE6>", "<0x98>", "<0xA5>"], None, "春"),
    "escaped_byte_tokens": (["是", "否"], ["bytes:\\xe5\\x90", "bytes:\\xa6"], "否", "否"),
    "split_quotation_mark": (["Yes", "No"], [b"\xe2\x80", b"\x9c", "No"], "No", "No"),
}


@pytest.mark.parametrize(
    ("labels", "tokens", "expected_label", "expected_token"),
    EMITTED_TOKEN_CASES.values(),
    ids=EMITTED_TOKEN_CASES,
)
def test_from_logprobs_emitted_tokens(labels, tokens, expected_label, expected_token):
    instrument = ff.Instrument(labels=labels)
    expected_off_label_count = int(expected_label is None)

    results = parse_reply(build_chat_reply(*tokens), instrument)

    assert results["prob"].to_list() == encode_one_hot(expected_label, instrument.labels)
    assert results["top1_token"][0] == expected_token
    assert count_off_label(results) == expected_off_label_count
    assert count_off_label(results, instrument) == expected_off_label_count


# Each case has the labels and the emitted tokens.
AMBIGUOUS_TOKEN_CASES = {
    "decimal_off_scale": (range(11), ["7", ".", "5"]),
    "numeric_range": (range(11), ["3", "-", "4"]),
    "second_word_diverges": (OPINION_LABELS, ["No", " op", "tion"]),
    "not_applicable": (["Y", "N"], ["N", "/", "A"]),
    "article_then_noun": (["A", "B"], ["A", " cat", " is"]),
    "article_then_digit": (["A", "B"], ["A", " ", "5", "-star"]),
    "article_then_quote": (["A", "B"], ["A", ' "', "good"]),
    "pronoun": (["I", "II"], ["I", " think"]),
    "bold_pronoun": (["H", "I"], ["**", "I", " am"]),
    "bold_letter": (["A", "B"], ["**", "A", "**", " food"]),
    "nonzero_fraction": (range(11), ["4", ".", "0", "5"]),
    "unspaced_script": (["是", "春"], [b"\xe6\x98", b"\xaf", "的"]),
}


@pytest.mark.parametrize(
    ("labels", "tokens"), AMBIGUOUS_TOKEN_CASES.values(), ids=AMBIGUOUS_TOKEN_CASES
)
def test_from_logprobs_ambiguous_tokens(labels, tokens):
    with assert_contract_error("contract", "1 of 1", "pattern="):
        parse_reply(build_chat_reply(*tokens), labels)


def test_from_logprobs_ambiguous_alternatives():
    reply = build_chat_reply({"1": 0.7, "9%": 0.2, "9.": 0.1}, {"0": 0.5, "/": 0.3, ".5": 0.2})
    assert parse_probabilities(reply, [1, 9, 10]) == to_approx([0.21, 0.1, 0.35])


# Each token is the first two bytes of a text, and ends inside a multibyte character.
parametrize_partial_characters = pytest.mark.parametrize(
    ("labels", "token", "expected"),
    [
        pytest.param(["是", "否"], "是".encode()[:2], [0.9, 0.0], id="unique_prefix"),
        pytest.param(["是", "春"], "是".encode()[:2], [0.0, 0.0], id="ambiguous_prefix"),
        pytest.param(["ёж", "abc"], " Ё".encode()[:2], [0.9, 0.0], id="uppercase_after_space"),
        pytest.param(["sí", "so"], "Sí".encode()[:2], [0.9, 0.0], id="accented_label"),
        pytest.param(["si", "no"], "Sí".encode()[:2], [0.0, 0.0], id="unaccented_label"),
    ],
)


@parametrize_partial_characters
def test_from_logprobs_partial_character_emitted(labels, token, expected):
    reply = build_chat_reply({token: 0.9})
    results = parse_reply(reply, labels, unresolved="leak")
    assert results["prob"].to_list() == to_approx(expected)
    assert count_off_label(results) == (0 if any(expected) else 1)


@parametrize_partial_characters
def test_from_logprobs_partial_character_alternative(labels, token, expected):
    reply = build_chat_reply({"?": 0.1, token: 0.9})
    actual = parse_probabilities(reply, labels, unresolved="leak")
    assert actual == to_approx(expected)


def test_from_logprobs_finished_reply_matches_shorter_label():
    reply = build_chat_reply({"1": 0.9}, finish_reason="stop")
    assert parse_probabilities(reply, [1, 10]) == to_approx([0.9, 0])


def test_from_logprobs_exact_complete_label():
    instrument = ff.Instrument(labels=[1, 10], exact=True)
    reply = build_chat_reply("1", {"0": 0.9, "": 0.1})
    assert parse_probabilities(reply, instrument) == to_approx([0.1, 0.9])


def test_from_logprobs_exact_ambiguous_prefix():
    instrument = ff.Instrument(labels=[1, 10], exact=True)
    with assert_contract_error("contract", "'1', '10'", "unresolved"):
        parse_reply(build_chat_reply("1"), instrument)


def test_from_logprobs_exact_multi_token_label():
    instrument = ff.Instrument(labels=TONE_LABELS, exact=True)
    reply = build_chat_reply({"Pos": 0.6, "Negative": 0.4}, "itive")
    with assert_warns(ff.ReplyWarning, "exact=True", "'Pos'"):
        actual = parse_probabilities(reply, instrument)
    assert actual == [0, 0.4, 0]


def test_from_logprobs_exact_prefix_is_off_label():
    instrument = ff.Instrument(labels=["Yes", "No"], exact=True)
    results = parse_reply(build_chat_reply({"Y": 0.6, "No": 0.4}), instrument)
    assert ff.item_report(results, instrument)["n_off_label"][0] == 1
    assert ff.item_report(results)["n_off_label"][0] == 1


@pytest.fixture
def variant_instrument():
    return ff.Instrument(labels=TONE_LABELS, variants={"Neutral": "Ne", "Positive": "Good"})


def test_from_logprobs_variant_reported_as_label(variant_instrument):
    results = parse_reply(build_chat_reply("Good"), variant_instrument)
    assert results["top1_token"][0] == "Positive"


def test_from_logprobs_variant_overridden_by_next_token(variant_instrument):
    reply = build_chat_reply("Ne", "gative")
    assert parse_probabilities(reply, variant_instrument) == [0, 1, 0]


@pytest.mark.parametrize(
    ("observed_tokens", "expected_label"),
    [
        pytest.param(["Negative"], "Neutral", id="negative_is_one_token"),
        pytest.param([" Negative"], "Neutral", id="negative_with_space"),
        pytest.param(["Negative", " Neutral"], "Neutral", id="neutral_only_with_space"),
        pytest.param(["negative"], None, id="different_case"),
        pytest.param(["Negative", "Neutral"], None, id="both_are_one_token"),
    ],
)
def test_from_logprobs_ambiguous_prefix_uses_other_items(observed_tokens, expected_label):
    """Check that the prefix "Ne" is resolved with the tokens observed for another item."""
    other_reply = build_chat_reply({"Yes": 0.5} | dict.fromkeys(observed_tokens, 0.1))
    records = build_records(build_chat_reply("Ne")) + build_records(other_reply, item="other")
    instruments = {"q": ff.Instrument(labels=TONE_LABELS), "other": YES_NO}

    results = ff.from_logprobs(records, instruments, unresolved="leak", library="polars")

    tone_results = results.head(len(TONE_LABELS))
    assert tone_results["prob"].to_list() == encode_one_hot(expected_label, TONE_LABELS)
    assert count_off_label(tone_results) == int(expected_label is None)


def test_from_logprobs_punctuated_label_leaves_prefix_ambiguous():
    reply = build_chat_reply({"1": 0.6, "1.": 0.3})
    results = parse_reply(reply, [1, 10], unresolved="leak")
    assert results["prob"].to_list() == to_approx([0.3, 0])
    assert count_off_label(results) == 1


def generate_labels(rng):
    """Generate labels from a small alphabet, so that many of them have a common prefix."""
    alphabet = rng.choice(["ab", "01", "ab ", "aé", "是春", "a1 "])
    labels = {"x", "xx"}
    for _ in range(6):
        characters = rng.choices(alphabet, k=rng.randint(1, 4))
        words = "".join(characters).split()
        if words:
            labels.add(" ".join(words))
    return sorted(labels)


def generate_steps(rng, labels, answer):
    """Generate steps that emit ``answer``, and return them with the emitted path's probability."""
    prefix = rng.choice(["", " ", "**", '\n"'])
    suffix = rng.choice(["", ".", "**", ", yes"])
    text = prefix + rng.choice([answer, answer.upper()]) + suffix
    steps = []
    path_probability = 1.0
    for emitted_token in [*tokenize_randomly(rng, text), b""]:
        candidates = [emitted_token]
        for _ in range(4):
            label_tokens = tokenize_randomly(rng, rng.choice(labels))
            candidates.append(rng.choice(label_tokens))
        weights = {token: rng.random() + 0.01 for token in candidates}
        total_weight = sum(weights.values())
        step = {token: weight / total_weight for token, weight in weights.items()}
        steps.append(step)
        path_probability *= step[emitted_token]
    return steps, path_probability


@pytest.mark.parametrize("seed", range(10))
def test_from_logprobs_random_tokenization(seed):
    rng = random.Random(seed)
    for _ in range(20):
        labels = generate_labels(rng)
        answer = rng.choice(labels)
        steps, path_probability = generate_steps(rng, labels, answer)

        results = parse_reply(build_chat_reply(*steps), labels, unresolved="leak")

        assert results["prob"].min() >= 0
        assert results["prob"].sum() <= 1 + 1e-12
        assert results["prob"][labels.index(answer)] >= path_probability - 1e-12
        assert results["top1_token"][0].strip().casefold() == answer

        emitted_tokens = [next(iter(step)) for step in steps]
        certain_reply = build_chat_reply(*emitted_tokens)
        assert parse_probabilities(certain_reply, labels) == encode_one_hot(answer, labels)


def test_from_logprobs_long_undecodable_token():
    reply = build_chat_reply(b"\xa6" * 20_000 + b"x")
    assert parse_probabilities(reply) == [0, 0]
