"""Tests of the records, options, result table and per-item diagnostics of ``from_logprobs``."""

import math
import warnings
import weakref

import pandas as pd
import pyarrow as pa
import pytest

import fig_frames as ff
from tests.replies.fixtures import YES_NO, build_chat_reply, build_records, parse_reply
from tests.utils.assertions import assert_contract_error, assert_raises, assert_warns, to_approx
from tests.utils.frames import to_dict

VALID_REPLY = build_chat_reply({"No": 1.0, "Hm": 1e-9})
FAILED_REPLY = {"error": {"message": "quota"}}
OFF_LABEL_REPLY = build_chat_reply("Sure", "!")
LATE_LABEL_REPLY = build_chat_reply("It", *[" is"] * 100, " no", ".")


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_from_logprobs_result_table(library):
    reply = build_chat_reply({"2": 0.5, "3": 0.25})
    records = [
        {"id": "a", "item": 1, "probs": {"Yes": 0.3, "No": 0.7}, "prompt": "A", "seconds": 0.5},
        {"id": "a", "item": 2, "response": reply, "prompt": "B"},
        {"id": "b", "item": 1, "error": "slow", "prompt": "A"},
    ]
    # The keys match the items despite their types, and the result keeps the records' type.
    instruments = {1.0: YES_NO, "2": ff.Instrument(labels=[1, 2, 3])}

    results = ff.from_logprobs(records, instruments, keep=["prompt", "seconds"], library=library)

    assert to_dict(results) == {
        "id": list("aaaaabb"),
        "item": [1, 1, 2, 2, 2, 1, 1],
        "label": ["Yes", "No", "1", "2", "3", "Yes", "No"],
        "prob": [0.3, 0.7, 0, 0.5, 0.25, None, None],
        "top1_token": ["No", "No", "2", "2", "2", None, None],
        "top1_prob": [0.7, 0.7, 0.5, 0.5, 0.5, None, None],
        "error": [None] * 5 + ["slow"] * 2,
        "prompt": list("AABBBAA"),
        "seconds": [0.5, 0.5] + [None] * 5,
    }


PROBS_CASES = {
    "series": ([1, 10, 100], pd.Series({1: 0.5, 10: 0.3, 100: 0.2}), [0.5, 0.3, 0.2]),
    "label_keys": (["No", "No opinion"], {"No": 0.6, "No opinion": 0.4}, [0.6, 0.4]),
    "token_keys": (["Yes", "No"], {"▁Yes": 0.5, "yes": 0.1, "No opinion": 0.4}, [0.6, 0]),
}


@pytest.mark.parametrize(("labels", "probs", "expected"), PROBS_CASES.values(), ids=PROBS_CASES)
def test_from_logprobs_probs(labels, probs, expected):
    records = [{"id": 1, "item": "q", "response": math.nan, "probs": probs}]
    results = ff.from_logprobs(records, ff.Instrument(labels=labels), after="Answer:")
    assert list(results["prob"]) == to_approx(expected)


VALID_RECORD = {"id": 1, "item": "q", "probs": {"Yes": 1}, "run": "A"}


@pytest.mark.parametrize(
    ("overrides", "fragments"),
    [
        pytest.param({"probs": [0.5, 0.5]}, ["probs", "[0.5, 0.5]"], id="probs_not_mapping"),
        pytest.param({"probs": {"Yes": -0.1}}, ["probability", "-0.1"], id="negative_probability"),
        pytest.param({"probs": {"Yes": 0.9, "No": 0.8}}, ["1.7"], id="sum_above_one"),
        pytest.param({"item": "r"}, ["instrument", "'r'", "'q'"], id="item_without_instrument"),
        pytest.param({"id": None}, ["mapping", "`id`"], id="null_id"),
    ],
)
def test_from_logprobs_invalid_record(overrides, fragments):
    records = [VALID_RECORD, VALID_RECORD | overrides]
    with assert_contract_error("contract", "Record 1", *fragments):
        ff.from_logprobs(records, {"q": YES_NO})


def test_from_logprobs_keep_missing_key():
    with assert_contract_error("contract", "keep", "'promt'"):
        ff.from_logprobs([VALID_RECORD, VALID_RECORD], {"q": YES_NO}, keep="promt")


def test_from_logprobs_keep_mixed_types():
    records = [VALID_RECORD, VALID_RECORD | {"run": 2}]
    with assert_contract_error("contract", "'run'", "int", "str"):
        ff.from_logprobs(records, {"q": YES_NO}, keep="run")


@pytest.mark.parametrize(
    ("options", "fragments"),
    [
        pytest.param({"after": ""}, ["after", "''"], id="empty_after"),
        pytest.param({"pattern": "(Yes"}, ["pattern", "'(Yes'"], id="invalid_pattern"),
        pytest.param({"pattern": "Yes"}, ["pattern", "0", "'Yes'"], id="pattern_without_group"),
        pytest.param({"pattern": "(a)(b)"}, ["pattern", "2"], id="pattern_with_two_groups"),
        pytest.param({"pattern": b"(a)"}, ["pattern", "b'(a)'"], id="bytes_pattern"),
        pytest.param(
            {"pattern": "(a)", "after": ":"}, ["pattern", "after"], id="pattern_and_after"
        ),
        pytest.param({"field": 1}, ["field", "1"], id="integer_field"),
        pytest.param({"unresolved": "drop"}, ["'raise'", "'leak'"], id="unknown_unresolved"),
        pytest.param({"keep": ["label"]}, ["keep", "'label'", "result"], id="keep_result_column"),
    ],
)
def test_from_logprobs_invalid_option(options, fragments):
    with assert_raises(ValueError, *fragments):
        parse_reply(build_chat_reply("Yes"), **options)


def test_from_logprobs_frame_as_records(make_local_frame):
    frame = make_local_frame({"id": [1]})
    with assert_raises(TypeError, "to_dict"):
        ff.from_logprobs(frame, YES_NO)


def test_from_logprobs_string_as_record():
    with assert_contract_error("contract", "Record 0", "'Yes'", "mapping"):
        ff.from_logprobs(["Yes"], YES_NO)


def test_from_logprobs_releases_streamed_replies():
    class WeakReferenceableDict(dict):
        pass

    def generate_records():
        references = []
        for index in range(50):
            reply = WeakReferenceableDict(build_chat_reply({"Yes": 0.9, "No": 0.1}))
            references.append(weakref.ref(reply))
            live_reply_count = sum(reference() is not None for reference in references)
            assert live_reply_count <= 2
            yield {"id": index, "item": "q", "response": reply}

    results = ff.from_logprobs(generate_records(), YES_NO)
    assert len(results) == 100


def test_from_logprobs_no_records():
    results = ff.from_logprobs([], YES_NO, keep="prompt")
    assert len(results) == 0


@pytest.mark.parametrize(
    ("reply", "fragments"),
    [
        pytest.param(FAILED_REPLY, ["failed", "(2)", "quota"], id="failed"),
        pytest.param(OFF_LABEL_REPLY, ["label", "'Sure'"], id="off_label"),
    ],
)
def test_from_logprobs_majority_unlabeled_warns_once(reply, fragments):
    records = build_records(reply, reply, VALID_REPLY) + build_records(reply, item="r")
    item_fragments = ["'q'", "2 of 3", "1 other item", "'r'"]
    with assert_warns(ff.ReplyWarning, *item_fragments, *fragments) as warning_records:
        ff.from_logprobs(records, YES_NO)
    assert len(warning_records) == 1


@pytest.mark.parametrize(
    ("reply", "valid_count"),
    [(FAILED_REPLY, 1), (OFF_LABEL_REPLY, 19), (LATE_LABEL_REPLY, 19)],
    ids=["failed", "off_label", "late_label"],
)
def test_from_logprobs_unlabeled_at_limit_no_warning(reply, valid_count):
    with warnings.catch_warnings(action="error"):
        results = ff.from_logprobs(build_records(reply, *[VALID_REPLY] * valid_count), YES_NO)
    assert results["prob"].sum() == valid_count


def test_from_logprobs_majority_late_labels():
    records = build_records(LATE_LABEL_REPLY, LATE_LABEL_REPLY, VALID_REPLY)
    excerpt_fragments = ["'It is ", " ... ", " no.'"]
    with assert_contract_error("contract", "2 of 3", "after=", *excerpt_fragments):
        ff.from_logprobs(records, YES_NO)


def test_from_logprobs_label_inside_word_is_off_label():
    reply = build_chat_reply("I", " know", " nothing")
    with assert_warns(ff.ReplyWarning, "1 of 1", "label", "'I'"):
        parse_reply(reply)


def test_from_logprobs_probs_from_struct_column():
    records = [
        {"id": 1, "item": "q", "probs": {"Yes": 0.7, "No": 0.3}},
        {"id": 2, "item": "q", "probs": {"yes": 0.2, "No": 0.8}},
    ]
    stored_records = pa.Table.from_pylist(records).to_pylist()
    assert stored_records[0]["probs"]["yes"] is None

    assert list(ff.from_logprobs(stored_records, YES_NO)["prob"]) == [0.7, 0.3, 0.2, 0.8]
