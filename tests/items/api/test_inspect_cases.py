"""Tests of ``inspect_cases``."""

import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.items.api.fixtures import BINARY_RESULTS
from tests.items.fixtures import RESULTS, load_case
from tests.utils.assertions import (
    assert_contract_error,
    assert_frames_equal,
    assert_raises,
    to_approx,
)
from tests.utils.frames import to_dict, to_polars


@pytest.mark.parametrize(
    ("which", "expected_ids"),
    [("endorsed", [0, 1]), ("uncertain", [1, 0, 2]), ("leaked", [3, 1, 0, 2])],
    ids=["endorsed", "uncertain", "leaked"],
)
def test_inspect_cases_which(make_frame, which, expected_ids):
    actual = ff.inspect_cases(make_frame(BINARY_RESULTS), which=which)
    assert to_dict(actual)["id"] == expected_ids


def test_inspect_cases_joins_docs(make_local_frame, make_frame):
    frame = make_local_frame(BINARY_RESULTS.with_columns(top1_token=pl.lit("The")))
    docs = make_frame({"text": ["second", "other"], "id": [1.0, 7.0]})
    actual = frame.items.inspect_cases(which="leaked", n=2, docs=docs)
    expected = {
        "id": [3, 1],
        "item": ["q", "q"],
        "winner": [None, 1],
        "prob_renorm": [None, 0.6],
        "margin": [None, 0.2],
        "prob_other": [1.0, 0.5],
        "top1_token": ["The", "The"],
        "text": [None, "second"],
    }
    assert to_dict(actual) == to_approx(expected)


def test_inspect_cases_sample_depends_only_on_seed(make_local_frame):
    results, instrument, _ = load_case("endorse_4items_messy")
    frame = make_local_frame(results)
    reversed_frame = make_local_frame(results.reverse())
    options = {"items": ["Q1", "Q9"], "n": 3}

    sample = frame.items.inspect_cases(instrument, **options)
    reversed_rows_sample = reversed_frame.items.inspect_cases(instrument, **options)
    other_seed_sample = frame.items.inspect_cases(instrument, seed=1, **options)

    columns = to_dict(sample)
    assert columns["item"] == ["Q9"] * 3 + ["Q1"] * 3
    assert min(columns["prob_renorm"]) >= 0.5
    assert_frames_equal(reversed_rows_sample, sample)
    assert to_dict(other_seed_sample)["id"] != columns["id"]


def test_inspect_cases_choice_item_selects_target_winners(make_local_frame):
    results, instrument, case = load_case("real_choice")
    actual = make_local_frame(results).items.inspect_cases(instrument, target="sports", n=99)
    expected_count = case["expected"][1]["n_won"]
    assert to_dict(actual)["winner"] == ["Sports"] * expected_count


@pytest.mark.parametrize(
    ("ids", "check"),
    [
        pytest.param([1, 1], "unique_key", id="duplicate"),
        pytest.param(["1"], "same_id_type", id="dtype_mismatch"),
    ],
)
def test_inspect_cases_invalid_docs_ids(make_local_frame, ids, check):
    frame = make_local_frame(BINARY_RESULTS)
    docs = pd.DataFrame({"id": ids})
    with assert_contract_error(check, "docs"):
        frame.items.inspect_cases(docs=docs)


def test_inspect_cases_docs_column_name_collision(make_local_frame):
    frame = make_local_frame(BINARY_RESULTS)
    docs = pd.DataFrame({"id": [1], "margin": [0]})
    with assert_raises(ValueError, "docs", "'margin'"):
        frame.items.inspect_cases(docs=docs)


@pytest.mark.parametrize(
    ("options", "fragments"),
    [
        pytest.param({"which": "all"}, ["which", "'all'"], id="which"),
        pytest.param({"n": 0}, ["`n`", "0"], id="n"),
        pytest.param({"items": "other"}, ["items", "'other'"], id="items"),
    ],
)
def test_inspect_cases_invalid_options(options, fragments):
    with assert_raises(ValueError, *fragments):
        ff.inspect_cases(to_polars(RESULTS), **options)
