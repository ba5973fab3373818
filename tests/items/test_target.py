"""Tests of the selection of the target label, whose probability counts as endorsement."""

import polars as pl
import pytest

import fig_frames as ff
from tests.items.fixtures import RESULTS, build_results
from tests.utils.assertions import assert_columns, assert_raises
from tests.utils.frames import to_polars

PRO_CON_RESULTS = to_polars(RESULTS | {"label": ["con", "pro"] * 3})
MOSTLY_YES_RESULTS = to_polars(build_results(["No", "Yes"], *[[0.1, 0.9]] * 9, [0.9, 0.1]))


@pytest.mark.parametrize("is_reversed", [False, True], ids=["original_order", "reversed"])
@pytest.mark.parametrize(
    "labels",
    [("no", "yes"), ("N", "Y"), (False, True), (0, 1), (0.0, 1.0), ("FALSE", "TRUE")],
    ids=["words", "initials", "booleans", "integers", "floats", "boolean_strings"],
)
def test_default_target_is_affirmative_label(make_frame, labels, is_reversed):
    results = to_polars(RESULTS | {"label": list(labels) * 3})
    if is_reversed:
        results = results.reverse()
    actual = ff.item_report(make_frame(results))
    expected = {
        "n_endorse_renorm": [2],
        "n_endorse": [1],
        "min_top1": [None],
        "n_off_label": [None],
    }
    assert_columns(actual, expected)


@pytest.mark.parametrize(
    "dtype", [pl.Enum(["No", "Yes"]), pl.Categorical], ids=["enum", "categorical"]
)
def test_default_target_ignores_category_order(make_frame, dtype):
    frame = make_frame(MOSTLY_YES_RESULTS.cast({"label": dtype}))
    assert_columns(ff.item_report(frame), {"endorse_renorm": [0.9]})


def test_default_target_unordered_categorical_in_duckdb(duckdb_engine):
    results = MOSTLY_YES_RESULTS.to_pandas().astype({"label": "category"})
    actual = ff.item_report(duckdb_engine.from_df(results))
    assert_columns(actual, {"endorse_renorm": [0.9]})


@pytest.mark.parametrize("dtype", [pl.String, pl.Enum(["No", "Yes"])], ids=["string", "enum"])
def test_default_target_wins_ties(make_frame, dtype):
    results = to_polars(build_results(["No", "Yes"], *[[0.5, 0.5]] * 20, *[[1, 0]] * 80))
    frame = make_frame(results.cast({"label": dtype}))
    truth = pl.DataFrame({"id": range(100), "item": "q", "label": ["Yes"] * 20 + ["No"] * 80})

    report = ff.item_report(frame)
    prevalence = ff.prevalence(frame, truth=truth)
    validation = ff.validate_sample(frame, truth=truth)

    assert_columns(report, {"endorse_renorm": [0.2]})
    assert_columns(prevalence, {"label": ["No", "Yes"], "rate_model": [0.8, 0.2]})
    assert_columns(validation.agreement, {"agreement": [1]})


@pytest.mark.parametrize("dtype", [pl.String, pl.Enum(["pro", "con"])], ids=["string", "enum"])
def test_target_required_without_affirmative_label(make_local_frame, dtype):
    frame = make_local_frame(PRO_CON_RESULTS.cast({"label": dtype}))
    with assert_raises(ValueError, "target", "'con'", "'pro'", "Instrument"):
        frame.items.report()


def test_target_unknown_label(make_local_frame):
    frame = make_local_frame(PRO_CON_RESULTS)
    with assert_raises(ValueError, "target", "'con', 'pro'", "'yes'"):
        frame.items.report(target="yes")


def test_target_is_normalized(make_local_frame):
    actual = make_local_frame(PRO_CON_RESULTS).items.report(target=" PRO")
    assert_columns(actual, {"mean_prob": [0.45]})


def test_default_target_is_first_label_of_instrument(make_local_frame):
    instrument = ff.Instrument(labels=["Pro", "Con"])
    actual = make_local_frame(PRO_CON_RESULTS).items.report(instrument)
    assert_columns(actual, {"mean_prob": [0.45]})
