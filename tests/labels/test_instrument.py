"""Tests of ``Instrument``, and of the validation of the ``instrument`` parameter."""

import pickle

import pandas as pd
import pytest

import fig_frames as ff
from tests.items.fixtures import RESULTS
from tests.utils.assertions import assert_raises


@pytest.fixture
def numeric_instrument():
    return ff.Instrument(
        labels=[1.0, 2, 2.5],
        scores=pd.Series({2.5: 9, 2: 8, 1: 7}),
        variants={2: "two"},
        exact=True,
    )


def test_instrument_converts_labels_to_strings(numeric_instrument):
    assert numeric_instrument.labels == ("1", "2", "2.5")


def test_instrument_aligns_scores_with_labels(numeric_instrument):
    assert numeric_instrument.scores == (7, 8, 9)


def test_instrument_pickle_round_trip(numeric_instrument):
    actual = pickle.loads(pickle.dumps(numeric_instrument))
    assert actual == numeric_instrument


@pytest.mark.parametrize(
    ("arguments", "fragments"),
    [
        pytest.param({"labels": ["yes"]}, ["labels", "256"], id="single_label"),
        pytest.param({"labels": "yes"}, ["labels", "list", "'yes'"], id="string"),
        pytest.param({"labels": {"yes", "no"}}, ["labels", "list", "order"], id="set"),
        pytest.param(
            {"labels": ["yes", " YES"]}, ["labels", "distinct", "'yes'"], id="duplicate_label"
        ),
        pytest.param({"labels": ["yes", " "]}, ["labels", "' '"], id="whitespace_label"),
        pytest.param({"variants": {"yes": ["NO"]}}, ["variants", "'no'"], id="variant_is_label"),
        pytest.param(
            {"variants": {"yes": ["ok"], "no": ["OK"]}, "exact": True},
            ["variants", "'ok'"],
            id="ambiguous_variant",
        ),
        pytest.param(
            {"variants": {"maybe": ["m"]}}, ["variants", "'maybe'"], id="variant_of_unknown_label"
        ),
        pytest.param({"items": ["q", "q"]}, ["items", "distinct", "'q'"], id="duplicate_item"),
        pytest.param({"scores": [1]}, ["scores", "'yes', 'no'"], id="too_few_scores"),
        pytest.param({"scores": {"yes": 1}}, ["scores['no']"], id="missing_score"),
        pytest.param({"scores": [1, float("nan")]}, ["scores['no']", "nan"], id="nan_score"),
    ],
)
def test_instrument_invalid_arguments(arguments, fragments):
    default_arguments = {"labels": ["yes", "no"]}
    with assert_raises(ValueError, *fragments):
        ff.Instrument(**(default_arguments | arguments))


@pytest.mark.parametrize(
    ("token", "expected_code"), [(" no", 0), ("No op", 1), ("Not", 2), ("N", None)]
)
def test_matcher_labels_with_common_prefix(token, expected_code):
    instrument = ff.Instrument(labels=["No", "No opinion", "Not sure"])
    assert instrument.matcher.match_token(token) == expected_code


def test_instrument_parameter_rejects_list():
    results = pd.DataFrame(RESULTS)
    with assert_raises(TypeError, "instrument", "ff.Instrument", "list"):
        results.items.report(["yes", "no"])


@pytest.mark.parametrize(
    ("instruments", "error_type", "fragments"),
    [
        pytest.param({}, ValueError, ["instrument", "empty"], id="empty"),
        pytest.param({"q": ["yes", "no"]}, TypeError, ["list", "'q'"], id="list_value"),
        pytest.param(
            dict.fromkeys([1, "1"], ff.Instrument(labels=[0, 1])),
            ValueError,
            ["distinct", "'1'"],
            id="duplicate_item",
        ),
    ],
)
def test_instrument_parameter_invalid_mapping(instruments, error_type, fragments):
    with assert_raises(error_type, *fragments):
        ff.from_logprobs([], instruments)
