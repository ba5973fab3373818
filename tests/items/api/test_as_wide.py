"""Tests of ``as_wide`` without ``truth``."""

import polars as pl
import pytest

import fig_frames as ff
from tests.items.api.fixtures import MIXED_INSTRUMENTS, MIXED_RESULTS, YES_NO_RESULTS
from tests.utils.assertions import (
    assert_columns,
    assert_contract_error,
    assert_frames_equal,
    assert_raises,
    to_approx,
)
from tests.utils.frames import to_dict, to_polars


@pytest.fixture(scope="module")
def runs_with_metadata():
    results = YES_NO_RESULTS.with_columns(year=pl.when(id=0).then(2020), source=pl.lit("web"))
    return pl.concat(results.with_columns(run=pl.lit(run)) for run in (2, 1))


def test_as_wide_default_value(make_frame):
    actual = ff.as_wide(make_frame(MIXED_RESULTS), MIXED_INSTRUMENTS)
    expected = {
        "id": [0, 1, 2, 3],
        "rate_a": [0.2, 0.4, None, None],
        "rate_b": [0.6, 0.4, None, None],
        "rate_c": [0.2, 0.2, None, None],
        "ask": [0.75, 0.1, None, None],
    }
    assert_frames_equal(actual, to_polars(expected))


@pytest.mark.parametrize(
    ("options", "expected_rate", "expected_ask"),
    [
        ({"value": "prob", "target": {"rate": "B"}}, [0.3, 0.4, 0.0, None], [0.6, 0.1]),
        ({"target": {"rate": "c", "ask": "no"}}, [0.2, 0.2, None, None], [0.25, 0.9]),
        ({"value": "winner"}, ["b", "a", None, None], ["yes", "no"]),
        ({"value": "expected_score"}, [2.2, 2.0, None, None], [None, None]),
    ],
    ids=["prob", "prob_renorm", "winner", "expected_score"],
)
def test_as_wide_value(make_local_frame, options, expected_rate, expected_ask):
    frame = make_local_frame(MIXED_RESULTS)
    actual = frame.items.as_wide(MIXED_INSTRUMENTS, prefix="m_", **options)
    expected = {"id": [0, 1, 2, 3], "m_rate": expected_rate, "m_ask": [*expected_ask, None, None]}
    assert to_dict(actual) == to_approx(expected)


def test_as_wide_keep(make_local_frame, runs_with_metadata):
    frame = make_local_frame(runs_with_metadata)
    actual = frame.items.as_wide(keep=["year", "source"], by="run")
    assert list(actual.columns) == ["run", "id", "year", "source", "ask"]
    assert_columns(actual, {"year": [2020, None] * 2, "ask": [0.75, 0.1] * 2})


def test_as_wide_keep_column_varies_within_document(make_local_frame, runs_with_metadata):
    frame = make_local_frame(runs_with_metadata)
    with assert_contract_error("one_value_per_document", "'run'", "keep"):
        frame.items.as_wide(keep=["source", "run"])


@pytest.mark.parametrize(
    ("options", "fragments"),
    [
        pytest.param({"value": "margin"}, ["value", "'margin'"], id="unknown_value"),
        pytest.param({"prefix": None}, ["prefix", "None"], id="null_prefix"),
        pytest.param({"keep": ["year", "year"]}, ["keep", "distinct"], id="duplicate_keep"),
        pytest.param(
            {"value": "winner", "target": "yes"}, ["target", "winner"], id="winner_with_target"
        ),
        pytest.param({"value": "expected_score"}, ["scores="], id="missing_scores"),
    ],
)
def test_as_wide_invalid_options(options, fragments):
    with assert_raises(ValueError, *fragments):
        YES_NO_RESULTS.items.as_wide(**options)


def test_as_wide_column_name_collision():
    results = YES_NO_RESULTS.with_columns(item=pl.lit("id"))
    with assert_raises(ValueError, "'id'", "prefix"):
        results.items.as_wide()


def test_as_wide_large_sparse_result():
    ids = pl.select(id=pl.int_range(20_000))
    results = ids.with_columns(item="id", label=pl.col("id") % 2, prob=1)
    with assert_raises(ValueError, "20,000 documents", "20,000 items", "99%"):
        results.items.as_wide()
