"""Tests of ``by_call``."""

import polars as pl

import fig_frames as ff
from tests.items.api.fixtures import MIXED_INSTRUMENTS, MIXED_RESULTS, YES_NO_RESULTS
from tests.utils.assertions import assert_contract_error, to_approx
from tests.utils.frames import to_dict


def test_by_call_values(make_frame):
    actual = ff.by_call(make_frame(MIXED_RESULTS), MIXED_INSTRUMENTS)
    expected = {
        "id": [0, 0, 1, 1, 2, 3],
        "item": ["ask", "rate"] * 2 + ["rate"] * 2,
        "winner": ["yes", "b", "no", "a", None, None],
        "prob_winner": [0.75, 0.6, 0.9, 0.4, None, None],
        "margin": [0.5, 0.4, 0.8, 0.0, None, None],
        "expected_score": [None, 2.2, None, 2.0, None, None],
        "prob_other": [0.2, 0.5, 0.0, 0.0, 1.0, None],
        "failed": [False] * 5 + [True],
    }
    assert to_dict(actual) == to_approx(expected)


def test_by_call_groups_and_renamed_id(make_local_frame):
    runs = pl.concat(YES_NO_RESULTS.with_columns(run=pl.lit(run)) for run in "BA")
    frame = make_local_frame(runs.rename({"id": "doc"}))

    actual = to_dict(frame.items.by_call(by="run", id="doc"))

    assert list(actual)[:4] == ["run", "doc", "item", "winner"]
    assert "expected_score" not in actual
    assert actual["run"] == list("AABB")
    assert actual["winner"] == ["yes", "no"] * 2


def test_by_call_item_without_instrument():
    instruments = {"rate": MIXED_INSTRUMENTS["rate"]}
    with assert_contract_error("known_item", "1 item", "'ask'"):
        MIXED_RESULTS.items.by_call(instruments)
