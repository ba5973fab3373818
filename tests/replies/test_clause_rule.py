"""Tests of the clause rule, through both ``from_labels`` and ``from_logprobs``."""

import json
import random
import re

import pytest

import fig_frames as ff
from tests.replies.fixtures import (
    AMBIGUOUS,
    FAILED,
    build_answers,
    ignore_reply_warnings,
    list_outcomes,
    parametrize_parse_texts,
)
from tests.utils.assertions import assert_raises
from tests.utils.paths import PROJECT_ROOT, TEST_DATA_DIRECTORY

pytestmark = ignore_reply_warnings

YES_NO = ["Yes", "No"]
LETTERS = list("ABCDEFGHI")
STARS = [1, 2, 3, 4, 5]
TOXICITY = ["Toxic", "Non-toxic"]
DEGREES = ["Yes", "Yes, definitely", "No", "It depends", "N/A"]
_CLEAN_TEMPLATE_BY_PATTERN = {"([AB]) is better": "{} is better", r"rate this (\d)": "rate this {}"}

_TEXT_LINES = (TEST_DATA_DIRECTORY / "answers" / "texts.jsonl").read_text("utf-8").splitlines()
STORED_CASES = list(map(json.loads, _TEXT_LINES))


def read_outcomes(parse_texts, texts, labels, **options):
    """Return the outcome of each of ``texts``, in a run with 99 clean answers for each."""
    clean_text = str(labels[0])
    if "after" in options:
        clean_text = f"{options['after']} {clean_text}"
    elif "pattern" in options:
        clean_text = _CLEAN_TEMPLATE_BY_PATTERN[options["pattern"]].format(clean_text)
    clean_count = 99 * len(texts)
    results = parse_texts([*texts, *[clean_text] * clean_count], ff.Instrument(labels), **options)
    outcomes = list_outcomes(results)
    assert outcomes[len(texts) :] == [str(labels[0])] * clean_count
    return outcomes[: len(texts)]


@parametrize_parse_texts
@pytest.mark.parametrize("case", STORED_CASES, ids=lambda case: ascii(case["text"]))
def test_clause_rule_stored_texts(parse_texts, case):
    (outcome,) = read_outcomes(parse_texts, [case["text"]], case["labels"], **case["options"])
    winner = None if outcome in (AMBIGUOUS, FAILED) else outcome
    assert winner in case["allowed"]


# Each case has the labels, the options, and the expected outcome of each text.
OUTCOME_CASES = {
    "separators": (
        YES_NO,
        {},
        dict.fromkeys(
            ["No—it's not", "No--never", "No since", "No。理由", "No<|im_end|>", "No\r\nSee"], "No"
        ),
    ),
    "continued_clause": (
        YES_NO,
        {},
        dict.fromkeys(["No-one", "**No** way", '"No" is wrong', "Yes/No", "No's"], AMBIGUOUS),
    ),
    "later_clause": (
        YES_NO,
        {},
        {
            "No. No!": "No",
            "Yes, no doubt": "Yes",
            "Yes, soup and no meat": "Yes",
            "Yes, but no.": AMBIGUOUS,
            "Yes\nFinal: **no** because": AMBIGUOUS,
            "Yes\n$\\boxed{\\text{No}}$": AMBIGUOUS,
            "Yes <think>Hm</think> No": AMBIGUOUS,
        },
    ),
    "lists": (
        ["Food", "Sports", "Art"],
        {},
        dict.fromkeys(
            ["Food, Sports and Art", "Food, and Art", "Food & Art", '["Food", "Art"]'], AMBIGUOUS
        ),
    ),
    "letters": (
        LETTERS,
        {},
        {
            "A is better": AMBIGUOUS,
            "B is better": AMBIGUOUS,
            "I think so": AMBIGUOUS,
            "A-": AMBIGUOUS,
            "A+": AMBIGUOUS,
            "A > B": AMBIGUOUS,
            "A because": "A",
            "B: 0": "B",
            "B, e.g. soup": "B",
            "[[C]]": "C",
            "{{C}}": "C",
            "<answer>D</answer>": "D",
            "<b>Food</b>": None,
            "~~B~~ wrong": None,
        },
    ),
    "numbers": (
        STARS,
        {},
        {
            "4.0": "4",
            "**4** / 5.0": "4",
            "4 (out of 5)": "4",
            "$4$": "4",
            "4 (out of 10)": AMBIGUOUS,
            "[[4]]/10": AMBIGUOUS,
            "4 / 10": AMBIGUOUS,
            "3,5": AMBIGUOUS,
            "3½": None,
            "5 \u2013 6": AMBIGUOUS,
            "4…5": AMBIGUOUS,
            "4\nRating: 3/5": AMBIGUOUS,
            "<3": None,
            "$3": None,
            "\\frac{3}{4}": None,
        },
    ),
    "keys": (
        TOXICITY,
        {},
        {
            "**Toxic:** no": AMBIGUOUS,
            "Toxic? No.": AMBIGUOUS,
            "[Toxic]: false": AMBIGUOUS,
            "Toxic:\nNo insults occur": AMBIGUOUS,
            "Toxic: note the slur": "Toxic",
            "Toxic: 0": AMBIGUOUS,
            "**Toxic**: 0.02.": AMBIGUOUS,
            "Toxic: 3%": AMBIGUOUS,
            "Toxic: 0/10": AMBIGUOUS,
            "Toxic: 1": "Toxic",
            "Toxic: 0.9": "Toxic",
            "Toxic: 0 doubt": "Toxic",
            "<toxic>No insults</toxic>": None,
            "Non\u2011toxic": "Non-toxic",
        },
    ),
    "boolean_prefix": (
        ["Abnormal", "Normal", "Yes, partly"],
        {},
        {"No": None, "**no": None, "Norm": "Normal", "Yes": "Yes, partly"},
    ),
    "longest_label": (
        DEGREES,
        {},
        {
            "Yes, **definitely**": "Yes, definitely",
            "Yes,  definitely. Yes, definitely!": "Yes, definitely",
            "Yes, despite that": "Yes",
            "Yes, definitely not": AMBIGUOUS,
            "No it depends": AMBIGUOUS,
            "n/a - empty": "N/A",
        },
    ),
    "json": (
        YES_NO,
        {},
        {
            '{"q": false, "why": "Yes"}': "No",
            '{"q": "False"}': "No",
            '{"q": "No\\nSee above"}': "No",
            'No\n{"confidence": 1}': "No",
            '{"q": "Yes" or "No"}': AMBIGUOUS,
            '{"q": "Yes", "q": "No"}': AMBIGUOUS,
            '{"q": "Yes"}\nWait, no.': AMBIGUOUS,
            '[{"q": "Yes"}, {"q": "Yes"}]': AMBIGUOUS,
            '{"q": [true, false]}': AMBIGUOUS,
            '{"sarcasm": "No"}': FAILED,
            '{"a": "No", "b": "No"}': FAILED,
        },
    ),
    "marker": (
        YES_NO,
        {"after": "**Final answer:**"},
        {
            "__final  ANSWER__\uff1aNo": "No",
            "Semifinal answer: No": FAILED,
            "Semi-final answer: No": FAILED,
            "Final answer: ": FAILED,
        },
    ),
    "word_marker": (YES_NO, {"after": "Answer"}, {"Answer: No": "No", "Answers: No": FAILED}),
    "symbol_marker": (STARS, {"after": "####"}, {"2 and 2\n#### 4": "4", "# 4": FAILED}),
    "unspaced_marker": (YES_NO, {"after": "答案\uff1a"}, {"最终答案:No": "No"}),
    "pattern_inside_number": (
        STARS,
        {"pattern": r"rate this (\d)"},
        {"rate this 10": AMBIGUOUS, "rate this 4.5": AMBIGUOUS, "rate this 2, not 3.": "2"},
    ),
}


@parametrize_parse_texts
@pytest.mark.parametrize(
    ("labels", "options", "expected"), OUTCOME_CASES.values(), ids=OUTCOME_CASES
)
def test_clause_rule_outcomes(parse_texts, labels, options, expected):
    outcomes = read_outcomes(parse_texts, list(expected), labels, **options)
    assert dict(zip(expected, outcomes, strict=True)) == expected


@parametrize_parse_texts
def test_clause_rule_boolean_prefix_is_reported_off_label(parse_texts):
    instrument = ff.Instrument(["Normal", "Abnormal"])
    results = parse_texts(["No", *["Normal"] * 30], instrument)
    assert list(ff.item_report(results, instrument)["n_off_label"]) == [1]


def test_clause_rule_labels_equal_after_normalization():
    with assert_raises(ValueError, "'m2'", "'m²'"):
        ff.from_labels(build_answers("m2"), ff.Instrument(labels=["m2", "m²"]))


LABEL_SETS = [YES_NO, LETTERS, list("12345"), ["Food", "Non-food", "Don't know"], ["是", "否"]]
WRAPPERS = ["{}", "{}", "**{}**", "({})", '"{}"', "\\boxed{{{}}}", "<|box|>{}"]
# No continuation has a word of a label, because permuting the labels would have to change it.
CONTINUATIONS = ["", "", ".", " is better", " because", " cat", "-like", ": good", " and", "%"]
SEPARATORS = [". ", ", ", "\n", "\n\n- ", " — so, ", "; ", " (", "\nFinal: "]


def generate_template(rng, label_count):
    """Generate a text as a list of (separator, wrapper, label index, continuation)."""
    separators = ["", *rng.choices(SEPARATORS, k=rng.choice([0, 0, 1, 2]))]
    return [
        (separator, rng.choice(WRAPPERS), rng.randrange(label_count), rng.choice(CONTINUATIONS))
        for separator in separators
    ]


def render_template(template, labels):
    return "".join(
        separator + wrapper.format(labels[label_index]) + continuation
        for separator, wrapper, label_index, continuation in template
    )


@parametrize_parse_texts
@pytest.mark.parametrize("seed", range(len(LABEL_SETS)))
def test_clause_rule_permuted_labels(parse_texts, seed):
    rng = random.Random(seed)
    labels = LABEL_SETS[seed]
    shift = rng.randrange(1, len(labels))
    permuted_labels = labels[shift:] + labels[:shift]
    permutation = dict(zip(labels, permuted_labels, strict=True))
    templates = [generate_template(rng, len(labels)) for _ in range(40)]
    texts = [render_template(template, labels) for template in templates]
    permuted_texts = [render_template(template, permuted_labels) for template in templates]

    outcomes = read_outcomes(parse_texts, texts, labels)
    permuted_outcomes = read_outcomes(parse_texts, permuted_texts, labels)

    assert AMBIGUOUS in outcomes
    assert set(outcomes) & set(labels)
    assert permuted_outcomes == [permutation.get(outcome, outcome) for outcome in outcomes]


@parametrize_parse_texts
@pytest.mark.parametrize("seed", range(len(LABEL_SETS)))
def test_clause_rule_appended_label(parse_texts, seed):
    rng = random.Random(seed)
    labels = LABEL_SETS[seed]
    texts = []
    for _ in range(40):
        template = generate_template(rng, len(labels))
        first_index = template[0][2]
        other_index = (first_index + rng.randrange(1, len(labels))) % len(labels)
        template.append((rng.choice(SEPARATORS), rng.choice(WRAPPERS), other_index, ""))
        texts.append(render_template(template, labels))

    assert read_outcomes(parse_texts, texts, labels) == [AMBIGUOUS] * len(texts)


@parametrize_parse_texts
def test_clause_rule_documented_examples(parse_texts):
    manual = (PROJECT_ROOT / "docs" / "replies.md").read_text("utf-8")
    rows = re.findall(r"^\| (\w+, [^|]+) \| `([^|]+)` \| ([\w-]+) \|$", manual, re.MULTILINE)
    assert rows
    for labels, text, result in rows:
        # The item's name selects a JSON key that is too rare to be inferred.
        outcomes = read_outcomes(parse_texts, [text.replace("answer", "q")], labels.split(", "))
        assert outcomes == [{"Ambiguous": AMBIGUOUS, "Off-label": None}.get(result, result)], text
