"""Tests of the input layouts, samples, confidences and result table of ``from_labels``."""

import io

import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.replies.fixtures import (
    YES_NO,
    build_answers,
    build_chat_reply,
    build_records,
    ignore_reply_warnings,
)
from tests.utils.assertions import assert_columns, assert_contract_error, assert_warns, to_approx
from tests.utils.frames import to_dict

MISSING_ANSWER_REASON = "The answer is missing."
FOOD_INSTRUMENT = ff.Instrument(labels=["Yes", "No"], items=["food"])


@ignore_reply_warnings
def test_from_labels_result_table(make_frame):
    data = {
        "doc": ["a", "a", "b", "c", "c"],
        "question": [1, 2, 1, 1, 2],
        "text": ["**Yes**, soup", '{"2": 3}', "Unclear", " ", "1"],
        "prompt": ["A", "A", "A", "A", None],
    }
    instruments = {1: YES_NO, 2: ff.Instrument(labels=[1, 2, 3])}

    results = ff.from_labels(
        make_frame(data), instruments, id="doc", item="question", label="text", keep="prompt"
    )

    assert isinstance(results, pd.DataFrame) == (make_frame.library == "pandas")
    assert to_dict(results) == {
        "id": list("aaaaabbccccc"),
        "item": [1, 1, 2, 2, 2, 1, 1, 1, 1, 2, 2, 2],
        "label": ["Yes", "No", "1", "2", "3", "Yes", "No", "Yes", "No", "1", "2", "3"],
        "prob": [1, 0, 0, 0, 1, 0, 0, None, None, 1, 0, 0],
        "top1_token": ["Yes"] * 2 + ["3"] * 3 + ["Unclear"] * 2 + [None] * 2 + ["1"] * 3,
        "top1_prob": [1] * 7 + [None] * 2 + [1] * 3,
        "error": [None] * 7 + [MISSING_ANSWER_REASON] * 2 + [None] * 3,
        "prompt": ["A"] * 9 + [None] * 3,
    }


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_from_labels_schema_matches_from_logprobs(library):
    records = build_records(build_chat_reply("Yes"))
    expected = ff.from_logprobs(records, YES_NO, library=library)
    answers = build_answers("Yes")
    if library == "pandas":
        answers = answers.to_pandas()

    actual = ff.from_labels(answers, YES_NO)
    empty_results = ff.from_labels(answers.head(0), YES_NO)

    assert actual.equals(expected)
    assert list(empty_results.columns) == list(expected.columns)


def test_from_labels_empty_frame(make_frame):
    frame = make_frame(build_answers("Yes").head(0))
    assert len(ff.from_labels(frame, YES_NO)) == 0


@ignore_reply_warnings
def test_from_labels_aggregates_samples(make_frame):
    data = {
        "id": [1, 2, 1, 1, 1, 1, 2, 2, 3, 3, 1],
        "item": ["q"] * 11,
        "label": ["yes", "Eh", "No", "Yes.", None, "Hm", "Hm", "No", None, None, "No"],
        "model": ["m"] * 10 + ["n"],
    }

    results = ff.from_labels(make_frame(data), YES_NO, keep="model")

    actual = pl.DataFrame(to_dict(results)).sort("model", maintain_order=True)
    expected = {
        "prob": [0.5, 0.25, 0, 1 / 3, None, None, 0, 1],
        "top1_token": ["Yes", "Yes", "Eh", "Eh", None, None, "No", "No"],
        "top1_prob": [0.5, 0.5, 2 / 3, 2 / 3, None, None, 1, 1],
        "error": [None] * 4 + [MISSING_ANSWER_REASON] * 2 + [None] * 2,
    }
    assert_columns(actual, expected)


def test_from_labels_equal_selections_with_and_without_reasoning():
    # Most replies have reasoning, so one without it is truncated unless it is a bare label.
    texts = ["Yes", "Maybe\nYes", *(f"<think>{index}</think>I say Yes" for index in range(3))]
    answers = pd.DataFrame({"id": range(len(texts)), "food": texts})
    result = ff.from_labels(answers, FOOD_INSTRUMENT, pattern="(Yes)")
    assert result["error"].notna().tolist()[::2] == [False, True, False, False, False]


STACKED_MODELS = {"id": [1, 2, 1, 2], "food": ["Yes", "No", "No", "No"], "model": list("aabb")}


@pytest.mark.parametrize("layout", ["wide", "long"])
def test_from_labels_repeated_requests_with_further_column(make_frame, layout):
    data = dict(STACKED_MODELS)
    if layout == "long":
        data |= {"item": ["food"] * 4, "label": data.pop("food")}
    with assert_contract_error("contract", "'model'", "keep=", "samples=True"):
        ff.from_labels(make_frame(data), FOOD_INSTRUMENT)


def test_from_labels_repeated_requests_with_index_level():
    frame = pd.DataFrame(STACKED_MODELS).set_index("model")
    with assert_contract_error("contract", "'model'", "samples=True"):
        ff.from_labels(frame, FOOD_INSTRUMENT)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({"samples": True}, [0.5, 0.5, 0, 1]), ({"keep": "model"}, [1, 0, 0, 1, 0, 1, 0, 1])],
    ids=["samples", "keep"],
)
def test_from_labels_repeated_requests_declared(make_local_frame, options, expected):
    results = ff.from_labels(make_local_frame(STACKED_MODELS), FOOD_INSTRUMENT, **options)
    assert_columns(results, {"prob": expected})


@pytest.mark.parametrize("label", ["None", "N/A", "NA", "null"])
def test_from_labels_label_read_as_null(label):
    csv = f"id,item,label\n1,q,Some\n2,q,{label}\n3,q,{label}\n4,q,{label}.\n"
    instrument = ff.Instrument(labels=["Some", label])
    with assert_contract_error("contract", repr(label), "keep_default_na=False"):
        ff.from_labels(pd.read_csv(io.StringIO(csv)), instrument)

    results = ff.from_labels(pd.read_csv(io.StringIO(csv), keep_default_na=False), instrument)
    assert_columns(results, {"prob": [1, 0, 0, 1, 0, 1, 0, 1]})


@pytest.mark.engine
def test_from_labels_null_like_label_absent(make_frame):
    frame = make_frame(build_answers("Some", "Some", None))
    with assert_contract_error("contract", "'None'", "keep_default_na=False"):
        ff.from_labels(frame, ff.Instrument(labels=["Some", "None"]))


@pytest.mark.parametrize(
    "answers",
    [["Some", "Some", "Some", "", " "], ["Some", "Some", "None", None, None]],
    ids=["blank", "label_occurs"],
)
def test_from_labels_null_like_label_with_failures(make_frame, answers):
    frame = make_frame(build_answers(*answers))
    results = ff.from_labels(frame, ff.Instrument(labels=["Some", "None"]))
    assert to_dict(results)["error"][6:] == [MISSING_ANSWER_REASON] * 4


def test_from_labels_preserves_request_order(make_local_frame):
    frame = make_local_frame({"id": ["z", "b", "z", "k"], "food": ["Yes", "No", "No", "No"]})
    results = ff.from_labels(frame, FOOD_INSTRUMENT)
    assert to_dict(results)["id"] == list("zzbbkk")


def test_from_labels_high_cardinality_keys():
    answers = build_answers(*["Yes", "No"] * 20, a=range(40), b=range(40))
    results = ff.from_labels(pl.concat([answers, answers]), YES_NO, keep=["a", "b"])
    assert results["prob"].to_list() == [1, 0, 0, 1] * 20


def test_from_labels_wide_frame(make_frame):
    instruments = {"stars": ff.Instrument(labels=[1, 2, 3]), "food": YES_NO}
    frame = make_frame({"id": [1, 2, 2], "Food": ["Yes", "No", "Yes"], "stars": [3.0, None, 1.0]})

    actual = ff.from_labels(frame, instruments)

    expected = {
        "id": [1] * 5 + [2] * 5,
        "item": (["stars"] * 3 + ["food"] * 2) * 2,
        "prob": [0, 0, 1, 1, 0, 1, 0, 0, 0.5, 0.5],
    }
    assert_columns(actual, expected)


@pytest.mark.parametrize(
    ("instrument", "expected_item"),
    [
        pytest.param(YES_NO, "answer", id="named_by_label_column"),
        pytest.param(FOOD_INSTRUMENT, "food", id="named_by_instrument"),
    ],
)
def test_from_labels_single_item_without_item_column(instrument, expected_item):
    frame = pl.DataFrame({"id": [1, 2], "answer": ["Yes", "No"]})
    results = ff.from_labels(frame, instrument, label="answer")
    assert set(results["item"]) == {expected_item}


def test_from_labels_categorical_columns_with_null_row(make_local_frame):
    answers = pl.DataFrame(
        {"id": [7, None, 8], "item": ["q", None, "q"], "label": ["No", None, "Yes"]},
        schema_overrides={"item": pl.Categorical, "label": pl.Enum(["Maybe", "Yes", "No"])},
    )
    frame = make_local_frame(answers.with_columns(run=pl.col("label")))

    results = ff.from_labels(frame, YES_NO, keep="run")

    assert_columns(results, {"id": [7, 7, 8, 8], "prob": [0, 1, 1, 0]})
    assert to_dict(results)["run"] == ["No", "No", "Yes", "Yes"]


@ignore_reply_warnings
def test_from_labels_confidence(make_frame):
    data = {
        "id": [1, 2, 3, 4, 4],
        "item": ["q"] * 5,
        "label": ["b", "?", None, "a", "b"],
        "certainty": [0.7, 0.1, None, 0.8, 0.6],
    }
    instrument = ff.Instrument(labels=list("abc"))

    results = ff.from_labels(make_frame(data), instrument, confidence="certainty")

    expected = [0.15, 0.7, 0.15, 0, 0, 0, None, None, None, 0.5, 0.35, 0.15]
    assert_columns(results, {"prob": expected})
    # The answer's probability is the confidence itself, with no rounding error.
    assert to_dict(results)["prob"][1] == 0.7


@pytest.fixture
def low_confidence_answers():
    """Return 20 answers, of which the first has a confidence below 0.5 and the second ties."""
    return build_answers(*["No"] * 20, certainty=[0.2, 0.5] + [0.9] * 18)


def test_from_labels_rare_low_confidence_clipped(low_confidence_answers):
    results = ff.from_labels(low_confidence_answers, YES_NO, confidence="certainty")
    assert ff.by_call(results)["winner"].to_list() == ["No"] * 20
    assert results["prob"].head(4).to_list() == to_approx([0.5] * 4, tolerance=1e-6)


def test_from_labels_frequent_low_confidence(low_confidence_answers):
    with assert_contract_error("contract", "'certainty'", "confidence", "1 of 19"):
        ff.from_labels(low_confidence_answers.head(19), YES_NO, confidence="certainty")


# Each case has the frame, the options, the check code and the message fragments.
INVALID_COLUMN_CASES = {
    "percent_confidence": (
        build_answers("Yes", c=[85]),
        {"confidence": "c"},
        "probability",
        ["'c'", "85%", "0.85"],
    ),
    "null_confidence": (
        build_answers("Yes", "No", c=[1, None]),
        {"confidence": "c"},
        "contract",
        ["'c'", "1 answer"],
    ),
    "null_id": (build_answers("Yes", "No", id=[1, None]), {}, "not_nullable", ["'id'", "document"]),
    "ambiguous_ids": (build_answers("Yes", "No", id=["a", "a "]), {}, "distinct_ids", ["'a '"]),
    "missing_keep": (build_answers("Yes"), {"keep": "promt"}, "column_in_dataframe", ["'promt'"]),
    "list_labels": (build_answers(["Yes", "No"]), {}, "dtype", ["'label'", "item per label"]),
}


@pytest.mark.parametrize(
    ("frame", "options", "check", "fragments"),
    INVALID_COLUMN_CASES.values(),
    ids=INVALID_COLUMN_CASES,
)
def test_from_labels_invalid_column(frame, options, check, fragments):
    with assert_contract_error(check, *fragments):
        ff.from_labels(frame, YES_NO, **options)


def test_from_labels_item_without_instrument():
    with assert_contract_error("contract", "'q'", "instrument", "'r'"):
        ff.from_labels(build_answers("Yes"), {"r": YES_NO})


def test_from_labels_wide_frame_undeclared_items():
    frame = pl.DataFrame({"id": 1, "food": "No"})
    with assert_contract_error("contract", "Instrument(items=", "'food'"):
        ff.from_labels(frame, YES_NO)


def test_from_labels_wide_frame_missing_item_columns():
    frame = build_answers("Yes").drop("item")
    with assert_contract_error("contract", "'a', 'b'"):
        ff.from_labels(frame, {"a": YES_NO, "b": YES_NO})


def test_from_labels_duplicate_ids_without_item_column():
    frame = build_answers("Yes", "No", id=[1, 1]).rename({"item": "q"})
    with assert_contract_error("contract", "rows", "item=", "samples"):
        ff.from_labels(frame, YES_NO)


@pytest.mark.parametrize(
    ("answer", "fragments"),
    [
        pytest.param(None, ["failed", MISSING_ANSWER_REASON], id="failed"),
        pytest.param("Eh", ["label", "'Eh'"], id="off_label"),
    ],
)
def test_from_labels_majority_unlabeled_warns(answer, fragments):
    with assert_warns(ff.ReplyWarning, "2 of 3", *fragments):
        ff.from_labels(build_answers(answer, answer, "No"), YES_NO)
