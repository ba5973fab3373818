"""Tests of how ``from_sequences`` splits sequences and infers the dtype of their values."""

import contextlib

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fig_frames as ff
from fig_frames._reshape import list_parser
from tests.reshape.fixtures import SINGLE_SEQUENCE, join_values
from tests.utils.assertions import assert_contract_error
from tests.utils.frames import to_dict

# Each case has the value of ``questions``, and the expected ``item_id`` column.
ITEM_ID_CASES = {
    "leading_zeros": ("007,7", ["007", "7"]),
    "string_then_padding": ("q1,-1", ["q1"]),
    "empty_last_value": ("7,", [7, None]),
    "integer_then_float_padding": ("7,-1.0", [7]),
    "string_then_float_padding": ("q7,-1.0", ["q7"]),
    "float_then_float_padding": ("7.0,-1.0", [7]),
    "float_list": ([7.0, -1.0], [7]),
    "string_list": (["007", "-1"], ["007"]),
    "trailing_zeros": ("1.0,1.10", ["1.0", "1.10"]),
    "redundant_signs": ("-0,+1", ["-0", "+1"]),
    "int64_max": (f"{2**63 - 1},-7", [2**63 - 1, -7]),
    "parentheses_in_first": ("Area (circle),Sums", ["Area (circle)", "Sums"]),
    "parentheses_in_last": ("Sums,Area (circle)", ["Sums", "Area (circle)"]),
    "parentheses_at_both_ends": ("(a) Sums,Area (b)", ["(a) Sums", "Area (b)"]),
    "tuple_repr": ("('Area (b)', \"Ohm's\")", ["Area (b)", "Ohm's"]),
    "null_literal": ("[7, None]", [7, None]),
    "null_literal_in_text": ("Sums,None", ["Sums", "None"]),
    "numpy_integers": ("[np.int64(7), np.int64(8)]", [7, 8]),
    "numpy_strings": ("[np.str_('Area (b)'), np.str_('np.f(x)')]", ["Area (b)", "np.f(x)"]),
    "unbalanced_delimiters": ("[0;1),f'", ["[0;1)", "f'"]),
}


@pytest.mark.parametrize(("questions", "expected"), ITEM_ID_CASES.values(), ids=ITEM_ID_CASES)
def test_from_sequences_preserves_item_ids(make_local_frame, questions, expected):
    frame = make_local_frame(SINGLE_SEQUENCE | {"questions": [questions]})
    actual = to_dict(ff.from_sequences(frame))
    assert actual["item_id"] == expected


# Each case has the values of ``questions`` and ``responses``, a result column and its values.
SEQUENCE_CASES = {
    "scalars": (7, 1, "item_id", [7]),
    "partial_credit": ("7,8", "0.5,1", "y", [0.5, 1]),
    "empty_last_response": ("7,8", "1,", "y", [1, None]),
    "only_padding": ("7,8", "-1,-1", "y", []),
    "trailing_comma": ("7,8,", "1,0,", "item_id", [7, 8]),
    "trailing_empty_questions": ("7,8,,, ", "1,0", "y", [1, 0]),
    "empty_middle_step": ("7,,8", "1,,0", "step", [0, 1]),
    "nan_in_list_repr": ("[7.0, nan]", "[1.0, nan]", "item_id", [7]),
    "numpy_floats": ("7,8", "[np.float64(0.5), np.float64(nan)]", "y", [0.5, None]),
    "numpy_booleans": ("7,8", "[np.True_, np.False_]", "y", [1, 0]),
    "null_in_list": ([7.0, None], [1.0, None], "item_id", [7]),
}


@pytest.mark.parametrize(
    ("questions", "responses", "column", "expected"), SEQUENCE_CASES.values(), ids=SEQUENCE_CASES
)
def test_from_sequences_parses_values(make_local_frame, questions, responses, column, expected):
    frame = make_local_frame({"uid": [1], "questions": [questions], "responses": [responses]})
    actual = to_dict(ff.from_sequences(frame))
    assert actual[column] == expected


@pytest.mark.parametrize("literal", ["None", "NA", "null", "NULL", "nan", "NaN", "<NA>", "#N/A"])
@pytest.mark.parametrize(
    ("template", "expected"),
    [("[1.5, {}]", [1.5, None]), ("{},3", [None, 3]), ("['a', {}]", ["a", None])],
    ids=["floats", "integers", "quoted_strings"],
)
def test_from_sequences_keep_null_literal(make_local_frame, literal, template, expected):
    frame = make_local_frame(SINGLE_SEQUENCE | {"extra": [template.format(literal)]})
    assert to_dict(ff.from_sequences(frame, keep="extra"))["extra"] == expected


@pytest.mark.parametrize("skills", ["Sums,None", "['Sums', 'None']", ["Sums", "None"]], ids=str)
def test_from_sequences_keep_preserves_string_none(make_local_frame, skills):
    frame = make_local_frame(SINGLE_SEQUENCE | {"skill": [skills]})
    assert to_dict(ff.from_sequences(frame, keep="skill"))["skill"] == ["Sums", "None"]


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [("[1.0, nan]", "float64"), ("[1, None]", "Int64"), ([1, None], "Int64")],
    ids=["floats", "integers", "integer_list"],
)
def test_from_sequences_keep_dtype_with_nulls(seconds, expected):
    frame = pd.DataFrame(SINGLE_SEQUENCE | {"seconds": [seconds]})
    assert ff.from_sequences(frame, keep="seconds")["seconds"].dtype == expected


@pytest.mark.parametrize("column", ["questions", "responses"])
def test_from_sequences_nested_lists(make_local_frame, column):
    frame = make_local_frame(SINGLE_SEQUENCE | {column: [[[1], [0, 1]]]})
    with assert_contract_error("dtype", repr(column)):
        ff.from_sequences(frame)


def test_from_sequences_ignores_duplicate_index():
    frame = pd.concat([pd.DataFrame(SINGLE_SEQUENCE | {"uid": [uid]}) for uid in (1, 2)])
    assert list(ff.from_sequences(frame)["student_id"]) == [1, 1, 2, 2]


NULLABLE_STRINGS = st.none() | st.text("01-,. x[]", max_size=6)
INTEGER_SEQUENCES = st.lists(st.integers(-(10**19), 10**19) | st.integers(-1, 200))


@given(rows=st.lists(st.tuples(NULLABLE_STRINGS, NULLABLE_STRINGS), max_size=3))
def test_from_sequences_fuzzed_strings(make_local_frame, rows):
    """Check that arbitrary strings give a ``ContractError``, or at most one row per response."""
    data = {
        "uid": list(range(len(rows))),
        "questions": [questions for questions, _ in rows],
        "responses": [responses for _, responses in rows],
    }
    max_row_count = sum(responses.count(",") + 1 for responses in data["responses"] if responses)
    with contextlib.suppress(ff.ContractError):
        actual = to_dict(ff.from_sequences(make_local_frame(data)))
        assert len(actual["y"]) <= max_row_count


@given(sequences=st.lists(INTEGER_SEQUENCES, min_size=1))
def test_from_sequences_integers_round_trip(monkeypatch, sequences):
    monkeypatch.setattr(list_parser, "_BLOCK_BYTES", 16)
    data = {
        "uid": 1,
        "questions": [join_values(sequence) for sequence in sequences],
        "responses": [join_values([1] * len(sequence)) for sequence in sequences],
    }
    expected = []
    for sequence in sequences:
        expected.extend(item_id for item_id in sequence if item_id != -1)

    responses = ff.from_sequences(pd.DataFrame(data))

    actual = [int(item_id) for item_id in responses["item_id"]]
    assert actual == expected
