"""Tests of ``curve`` along a numeric column. Other dtypes are in ``test_curve_dtypes``."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fig_frames as ff
from fig_frames._sources import sql
from tests.fig.api.curve_fixtures import (
    BASELINE,
    RESPONSES,
    build_responses_with_x,
    compute_weekly_curve,
)
from tests.utils.assertions import (
    assert_columns,
    assert_contract_error,
    assert_frames_equal,
    assert_raises,
    assert_warns,
)
from tests.utils.frames import CONVERTERS, to_dict

GAIN_COLUMNS = ["gain_pooled", "gain_pooled_low", "gain_pooled_high"]


def test_curve_matches_summary_and_compare(make_frame):
    models = ["y_pred", "p_true"]
    options = {"y_pred": models, "metrics": ["brier"]}
    summary = ff.summary(RESPONSES, BASELINE, by=["skill", "week"], **options)
    comparison = ff.compare(RESPONSES, BASELINE, by=["skill", "week"], y_pred=models)

    actual = ff.curve(make_frame(RESPONSES), BASELINE, x="week", by="skill", **options)

    key_columns = ["skill", "x_low", "x_high", "model"]
    assert list(actual.columns) == [
        *key_columns,
        *GAIN_COLUMNS,
        *summary.drop(GAIN_COLUMNS).columns[3:],
    ]
    assert_columns(actual, {"x_low": summary["week"], "x_high": summary["week"]})
    assert_columns(actual, to_dict(summary.drop("week")))
    expected_gains = {name: comparison[name.replace("gain", "diff")] for name in GAIN_COLUMNS}
    assert_columns(actual, expected_gains)


def test_curve_forwards_summary_options():
    options = {"metrics": ["auc", "ece"], "with_baseline": True, "ci": 0.8, "n_boot": 50}
    expected = ff.summary(RESPONSES, BASELINE, by="week", **options).drop("week")

    actual = compute_weekly_curve(**options)

    assert_frames_equal(actual.select(expected.columns), expected)


def test_curve_without_outcomes():
    expected = ff.summary(RESPONSES, BASELINE, by="week", y=None).drop("week")

    actual = compute_weekly_curve(y=None)

    assert_frames_equal(actual.drop("x_low", "x_high"), expected)


def test_curve_folds_without_train():
    expected = ff.summary(RESPONSES, folds="student_id", by="week").drop("week")

    actual = ff.curve(RESPONSES, x="week", folds="student_id")

    assert_frames_equal(actual.select(expected.columns), expected)


def test_curve_default_quantile_bins(make_frame):
    x_values = np.random.default_rng(0).normal(size=len(RESPONSES))
    responses = RESPONSES.with_columns(x=x_values)

    table = ff.curve(make_frame(responses), BASELINE, x="x")

    actual = to_dict(table)
    assert len(actual["n"]) == 20
    assert max(actual["n"]) - min(actual["n"]) <= 1
    responses = responses.with_columns(bin=np.searchsorted(actual["x_low"], x_values, "right"))
    extrema = responses.group_by("bin").agg(x_low=pl.min("x"), x_high=pl.max("x")).sort("bin")
    assert actual["x_low"] == extrema["x_low"].to_list()
    assert actual["x_high"] == extrema["x_high"].to_list()
    summary = ff.summary(responses, BASELINE, by="bin")
    assert_columns(table, to_dict(summary.drop("bin")))


@pytest.mark.parametrize(("distinct_count", "expected"), [(1, 1), (50, 50), (51, 20)])
def test_curve_default_bin_count(distinct_count, expected):
    responses = RESPONSES.with_columns(x=pl.int_range(pl.len()) % distinct_count)

    actual = ff.curve(responses, BASELINE, x="x")

    assert len(actual) == expected


@given(st.lists(st.integers(-3, 12), min_size=1, max_size=60), st.integers(1, 20))
def test_curve_ties_in_same_bin(x_values, bin_count):
    responses = RESPONSES.head(len(x_values)).with_columns(x=pl.Series(x_values), y_pred=0.5)

    actual = ff.curve(responses, BASELINE, x="x", bins=bin_count, y=None)

    assert len(actual) == min(bin_count, len(set(x_values)))
    assert (actual["x_low"][1:] > actual["x_high"][:-1]).all()
    for x_low, x_high, row_count in actual.select("x_low", "x_high", "n").rows():
        assert row_count == sum(x_low <= value <= x_high for value in x_values)


@pytest.mark.parametrize("bin_index", [0, 2, 4], ids=["minimum", "middle", "maximum"])
def test_curve_frequent_value_uses_one_bin(bin_index):
    x_values = pl.Series([50 * bin_index] * 300 + list(range(1, 200, 2)))
    responses = RESPONSES.head(400).with_columns(x=x_values)

    actual = ff.curve(responses, BASELINE, x="x", bins=5)

    assert actual["n"].to_list() == [25] * bin_index + [300] + [25] * (4 - bin_index)


def test_curve_edges_left_closed_and_exclude_out_of_range_rows(make_frame):
    in_range = RESPONSES.filter(pl.col("week").is_between(2, 7))
    in_range = in_range.with_columns(is_late=pl.col("week") >= 4)
    excluded_count = len(RESPONSES) - len(in_range)
    expected = ff.summary(in_range, BASELINE, by="is_late").drop("is_late")
    frame = make_frame(RESPONSES)

    with assert_warns(ff.FigWarning, "bins", f"{excluded_count} rows"):
        table = ff.curve(frame, BASELINE, x="week", bins=[2, 4, 7], with_baseline=True)

    model_rows = table[::2]
    assert_columns(model_rows, to_dict(expected))
    assert_columns(model_rows, {"x_low": [2, 4], "x_high": [4, 7]})


@pytest.mark.parametrize("backend", ["pandas", "duckdb"])
def test_curve_fractional_and_infinite_edges(backend, duckdb_engine):
    frame = CONVERTERS[backend](RESPONSES, duckdb_engine)

    actual = ff.curve(frame, BASELINE, x="week", bins=[-np.inf, 2.5, np.inf])

    early_count = (RESPONSES["week"] < 3).sum()
    expected = {"x_high": [2.5, np.inf], "n": [early_count, len(RESPONSES) - early_count]}
    assert_columns(actual, expected)


@pytest.mark.parametrize("backend", ["pandas", "duckdb"])
def test_curve_maximum_edge_count(backend, duckdb_engine):
    frame = CONVERTERS[backend](RESPONSES, duckdb_engine)

    actual = ff.curve(frame, BASELINE, x="week", bins=range(1_001))

    assert_columns(actual, to_dict(compute_weekly_curve().drop("x_high")))


@pytest.mark.parametrize("bin_count", [10, 100])
def test_curve_counts_match_histogram(make_local_frame, bin_count):
    train, responses = ff.datasets.simulate_responses(library="polars")
    edges = np.linspace(0, 1, bin_count + 1)
    row_counts, _ = np.histogram(responses["p_true"], edges)

    actual = ff.curve(make_local_frame(responses), train, x="p_true", bins=edges)

    assert list(actual["n"]) == list(row_counts[row_counts > 0])


def test_curve_dropped_rows_counted_per_bin(make_frame):
    row_index = pl.int_range(pl.len())
    # In every tenth row, x is alternately null and NaN.
    missing_value = pl.when(row_index % 20 > 0).then(np.nan)
    responses = RESPONSES.with_columns(
        x=pl.when(row_index % 10 > 0).then(pl.col("week") * 1.0).otherwise(missing_value),
        y_pred=pl.when(pl.col("week") != 2).then("y_pred"),
    )
    complete_responses = responses.fill_nan(None).drop_nulls()
    expected = ff.curve(complete_responses, BASELINE, x="x", bins=2).drop("n_dropped")

    table = ff.curve(make_frame(responses), BASELINE, x="x", bins=2, missing="drop")

    actual = to_dict(table)
    null_prediction_count = (responses["x"] == 2).sum()
    missing_x_count = len(responses[::10])
    assert actual["n_dropped"] == [null_prediction_count, 0, missing_x_count]
    assert actual["x_low"][-1] is None
    assert actual["x_high"][-1] is None
    assert actual["n"][-1] == 0
    # The dropped rows do not affect the edges.
    assert_columns(table.head(2), to_dict(expected))


def test_curve_dropped_rows_outside_all_bins_counted():
    predictions = pl.when(pl.col("week").is_in([3, 4])).then("y_pred")
    responses = RESPONSES.with_columns(y_pred=predictions)

    actual = ff.curve(responses, BASELINE, x="week", missing="drop")

    assert actual["n_dropped"].sum() == responses["y_pred"].null_count()


def test_curve_low_cardinality_fetches_only_aggregates(duckdb_engine, monkeypatch):
    fetched_row_counts = []
    original_fetch = sql.SqlSource.fetch_result

    def record_fetch(*args):
        result = original_fetch(*args)
        fetched_row_counts.append(len(result))
        return result

    monkeypatch.setattr(sql.SqlSource, "fetch_result", record_fetch)

    relation = CONVERTERS["duckdb"](RESPONSES, duckdb_engine)
    ff.curve(relation, BASELINE, x="week", ignore_checks="repeated_responses")

    assert max(fetched_row_counts) == RESPONSES.n_unique(["student_id", "week"])


@pytest.mark.parametrize(
    ("bins", "fragments"),
    [
        pytest.param(0, ["1,000"], id="zero"),
        pytest.param("auto", ["1,000", "'auto'"], id="string"),
        pytest.param([1], ["1,001"], id="single_edge"),
        pytest.param(range(1_002), ["1,001", "1,002"], id="too_many_edges"),
        pytest.param([1, 1, 2], ["[1, 1, 2]"], id="duplicate_edge"),
        pytest.param([1, np.nan], ["[1, nan]"], id="nan_edge"),
    ],
)
def test_curve_invalid_bins(bins, fragments):
    responses = build_responses_with_x(range(9))

    with assert_raises(ValueError, "bins", *fragments):
        ff.curve(responses, BASELINE, x="x", bins=bins)


def test_curve_no_rows_within_edges():
    responses = build_responses_with_x(range(9))

    with assert_contract_error("contract", "'x'", "bins", "edge"):
        ff.curve(responses, BASELINE, x="x", bins=[20, 30])


@pytest.mark.parametrize("backend", ["pandas", "lazy"])
@pytest.mark.parametrize(
    ("value_by_week", "check", "fragment"),
    [
        pytest.param([None, None, *range(7)], "not_nullable", 'missing="drop"', id="null"),
        pytest.param([np.nan] * 9, "not_nullable", 'missing="drop"', id="nan"),
        pytest.param([np.inf] * 2 + [1.0] * 7, "axis", "inf", id="infinite"),
    ],
)
def test_curve_invalid_x_values(backend, value_by_week, check, fragment):
    frame = CONVERTERS[backend](build_responses_with_x(value_by_week))

    with assert_contract_error(check, "'x'", fragment):
        ff.curve(frame, BASELINE, x="x")
