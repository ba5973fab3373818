"""Tests of a ``pattern`` whose group matches only a part of a word or number."""

import pytest

import fig_frames as ff
from tests.replies.fixtures import (
    AMBIGUOUS,
    YES_NO,
    build_chat_reply,
    list_outcomes,
    parametrize_parse_texts,
    parse_probabilities,
)
from tests.utils.assertions import assert_contract_error, to_approx

STARS = [1, 2, 3, 4, 5]
ELEVEN_POINTS = list(range(11))
SIGNED = [-2, -1, 0, 1, 2]
DIGIT_PATTERNS = [
    r"(\d)",
    r"(\d+)",
    r"\b(\d+)\b",
    r"(-?\d+)",
    r".*(\d)",
    r"(\d).*",
    r"(\d+)\D*$",
    r"Rating\D*(\d)",
    r"Rating[:\s-]*(\d)",
    r"(?<=\D)(\d+)",
]
NON_LABEL_NUMBERS = [
    *("3.5", "3,5", ".5", "\u22122", "3:1", "3½", "3 1/2", "2nd", "1e3"),
    *("3-4", "3 - 4", "3\u20134", "1 to 5", "4/10", "2 out of 3", "3.5/5", "1,001", "1 001"),
]
# Each case has the labels, and the outcome of each number.
NUMBER_CASES = {
    "two_digits": (ELEVEN_POINTS, {"7": "7", "10": "10", "7.0": "7", "10/10": "10"}),
    "signed": (SIGNED, {"1": "1", "-2": "-2", "-1.0": "-1", "1-2": AMBIGUOUS}),
    "scale": (STARS, dict.fromkeys(["4", "4/5", "4 / 5", "4 out of 5", "4.0/5"], "4")),
    "non_label": (STARS, {"4": "4"} | dict.fromkeys(NON_LABEL_NUMBERS, AMBIGUOUS)),
}


def assert_outcomes(parse_texts, labels, pattern, expected):
    """Assert each text's outcome, among enough copies of the first text to avoid an error."""
    texts = list(expected)
    padding = texts[:1] * 50 * list(expected.values()).count(AMBIGUOUS)
    results = parse_texts(texts + padding, ff.Instrument(labels), pattern=pattern)
    assert dict(zip(texts, list_outcomes(results), strict=False)) == expected


@parametrize_parse_texts
@pytest.mark.parametrize("pattern", DIGIT_PATTERNS)
@pytest.mark.parametrize(("labels", "outcomes"), NUMBER_CASES.values(), ids=NUMBER_CASES)
def test_pattern_inside_number(parse_texts, labels, outcomes, pattern):
    expected = {f"Rating: {number}": outcome for number, outcome in outcomes.items()}
    # These patterns have no match in some of the texts.
    if pattern.startswith((r"\b", "Rating[")):
        for number in ("3½", "2nd", "1e3", ".5", "\u22122"):
            expected.pop(f"Rating: {number}", None)
    assert_outcomes(parse_texts, labels, pattern, expected)


# Each case has the labels, the pattern, and the outcome of each text.
PATTERN_CASES = {
    "distant_scale": (STARS, r"(\d)", {"**4**/5": "4", "4 stars out of 5": AMBIGUOUS}),
    "separate_numbers": (STARS, r"(\d)", {"2, no, 3.": "3", "1\n- 4": "4", "So...4": "4"}),
    "explicit_scale": (STARS, r"(\d)/5", {"4/5": "4", "3.5/5": AMBIGUOUS, "4/50": AMBIGUOUS}),
    "explicit_other_scale": (STARS, r"(\d)/10", {"4/10": "4"}),
    "explicit_prefix": (ELEVEN_POINTS, r"Q1-(\d)", {"Q1-3, Q2-4": "3", "Q1-10": "10"}),
    "explicit_joiner": (STARS, r"-(\d)", {"Q1-3": "3", "3-4": AMBIGUOUS}),
    "explicit_suffix": (STARS, r"(\d)-star", {"4-star": "4", "4-stars": "4"}),
    "explicit_position": (STARS, r"^\d,(\d),\d$", {"1,2,3": "2"}),
    "lookbehind": (STARS, r"(?<=Q1-)(\d)", {"Q1-3": "3"}),
    "lookahead": (STARS, r"(\d)(?=/10)", {"4/10": "4"}),
    "period": (STARS, r"(\d)\.", {"3.": "3", "3.5": AMBIGUOUS, "3.5 out of 5": AMBIGUOUS}),
    "optional_suffix": (
        STARS,
        r"(\d)(?:-star)?",
        {"4-star": "4", "4-ish": AMBIGUOUS, "12": AMBIGUOUS},
    ),
    "word_start": (["Yes", "No"], "(Yes|No)", {"No": "No", "Yes. Nothing": AMBIGUOUS}),
    "word_boundaries": (["Yes", "No"], r"\b(Yes|No)\b", {"Yes. Nothing": "Yes"}),
    "abbreviation": (["Positive", "Negative"], "(Pos|Neg)", {"It is Negative": "Negative"}),
    "letter": (
        list("ABCD"),
        "([A-D])",
        {"(B)": "B", "B, in the USA": AMBIGUOUS, "C. Because": AMBIGUOUS, "N/A": AMBIGUOUS},
    ),
    "word_end": (
        ["toxic", "non-toxic"],
        ".*(toxic)",
        {"is toxic": "toxic", "is non-toxic": "non-toxic", "is not_toxic": AMBIGUOUS},
    ),
    "combining_mark": (["कम", "अधिक"], "(कम|अधिक)", {"कम": "कम", "कमी": AMBIGUOUS}),
}


@parametrize_parse_texts
@pytest.mark.parametrize(
    ("labels", "pattern", "expected"), PATTERN_CASES.values(), ids=PATTERN_CASES
)
def test_pattern_group_boundaries(parse_texts, labels, pattern, expected):
    assert_outcomes(parse_texts, labels, pattern, expected)


@parametrize_parse_texts
def test_pattern_inside_word_above_limit(parse_texts):
    with assert_contract_error("contract", "1 of 2", "'Nothing'", "pattern"):
        parse_texts(["Yes", "Yes. Nothing else."], YES_NO, pattern="(Yes|No)")


def test_from_logprobs_pattern_inside_number():
    reply = build_chat_reply({"1": 0.8, "9": 0.2}, {"0": 0.9, ".": 0.1})
    actual = parse_probabilities(reply, [0, 1, 9, 10], pattern=r"(\d)")
    assert actual == to_approx([0.0, 0.08, 0.2, 0.72])
