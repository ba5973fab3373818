"""The ``cluster`` option, which sets the sampling unit of the intervals."""

import datetime as dt

import polars as pl
import pytest
from scipy import stats

import fig_frames as ff
from tests.fig.designs.fixtures import EVAL, INTERVAL_FUNCTIONS, TRAIN
from tests.fig.jackknife import compute_jackknife_error
from tests.utils.assertions import (
    assert_contract_error,
    assert_frames_equal,
    assert_warns,
    to_approx,
)
from tests.utils.frames import to_dict, to_rows


@pytest.mark.parametrize("function", INTERVAL_FUNCTIONS.values(), ids=INTERVAL_FUNCTIONS)
def test_cluster_per_student_matches_default(make_local_frame, function):
    expected = function(EVAL)

    actual = function(make_local_frame(EVAL), cluster="permuted_id")

    assert_frames_equal(actual[expected.columns], expected)
    if "n_students" in expected.columns:
        column_names = list(actual.columns)
        assert column_names.index("n_clusters") == column_names.index("n_students") + 1
        assert to_dict(actual)["n_clusters"] == expected["n_students"].to_list()


def test_summary_bootstrap_invariant_to_cluster_labels():
    summarize = INTERVAL_FUNCTIONS["summary"]
    actual = summarize(EVAL, cluster="permuted_id", n_boot=200)
    expected = summarize(EVAL, n_boot=200)
    assert_frames_equal(actual.drop("n_clusters"), expected)


@pytest.mark.parametrize("function", INTERVAL_FUNCTIONS.values(), ids=INTERVAL_FUNCTIONS)
@pytest.mark.parametrize("cluster", ["school", "day"])
def test_cluster_changes_only_inference_columns(function, cluster):
    inference_columns = pl.selectors.matches("_low$|_high$|^p_value")
    unclustered = function(EVAL)

    clustered = function(EVAL, cluster=cluster).select(unclustered.columns)

    assert_frames_equal(clustered.drop(inference_columns), unclustered.drop(inference_columns))
    assert not clustered.select(inference_columns).equals(unclustered.select(inference_columns))


def compute_ratio_interval(rows, cluster, numerator, denominator):
    """Compute the 95% leave-one-cluster-out interval of a ratio of sums of two expressions."""
    numerators = rows.select(numerator).to_series().to_numpy()
    denominators = rows.select(denominator).to_series().to_numpy()

    def estimate_ratio(mask):
        return numerators[mask].sum() / denominators[mask].sum()

    standard_error, degrees_of_freedom = compute_jackknife_error(
        rows[cluster].to_numpy(), estimate_ratio, denominators
    )
    estimate = numerators.sum() / denominators.sum()
    return stats.t.interval(0.95, degrees_of_freedom, estimate, standard_error)


@pytest.mark.parametrize("cluster", ["school", "day"])
def test_summary_cluster_bounds_match_jackknife(make_frame, cluster):
    rows = EVAL.fig.augment(TRAIN).with_columns(
        student_fig=1 - (pl.col("bce").sum() / pl.col("h_base").sum()).over("student_id"),
        student_weight=1 / pl.len().over("student_id"),
        row_weight=1.0,
    )
    ratios = {
        "fig_v_pooled": (pl.col("h_base") - pl.col("bce"), pl.col("h_base")),
        "bias": (pl.col("y_pred") - pl.col("y"), pl.col("row_weight")),
        "fig_v": (pl.col("student_fig") * pl.col("student_weight"), pl.col("student_weight")),
    }

    table = ff.summary(make_frame(EVAL), TRAIN, cluster=cluster, metrics="bias")

    actual = to_rows(table)[0]
    assert actual["n_students"] == 24
    assert actual["n_clusters"] == EVAL[cluster].n_unique()
    if cluster == "day":
        # Students span several days, so the means over students have no interval.
        assert actual["fig_v_low"] is None
        assert actual["fig_c_high"] is None
        del ratios["fig_v"]
    for name, (numerator, denominator) in ratios.items():
        expected = compute_ratio_interval(rows, cluster, numerator, denominator)
        assert (actual[f"{name}_low"], actual[f"{name}_high"]) == to_approx(expected), name


def test_compare_student_in_two_clusters():
    """Only the group of that student loses its student-weighted inference."""
    student_id = EVAL.filter("is_odd")["student_id"][0]
    is_transferred = (pl.col("student_id") == student_id) & (pl.col("position") > 1)
    school = pl.when(is_transferred).then(pl.lit("new")).otherwise("school")

    table = EVAL.with_columns(school=school).fig.compare(TRAIN, by="is_odd", cluster="school")

    assert table["p_value"].is_null().to_list() == [False, True]
    assert table["diff_pooled_low"].null_count() == 0


def test_summary_undefined_student_counted_once_across_clusters():
    responses = pl.DataFrame(
        {
            "student_id": [1, 1, 2, 2],
            "item_id": [7, 7, 7, 8],
            "day": [1, 2, 1, 2],
            "y": 1,
            "y_pred": 0.6,
        }
    )
    baseline = ff.Baseline.from_arrays([1, 1, 0], [7, 8, 8], use_shrinkage=False)

    with assert_warns(ff.UndefinedFigWarning, "1 student"):
        actual = responses.fig.summary(baseline, cluster="day", ignore_checks="shared_student_ids")
    with assert_warns(ff.UndefinedFigWarning, "1 student"):
        expected = responses.fig.summary(baseline, cluster=None)

    columns = ["fig_v", "fig_v_pooled", "n_students", "n_undefined"]
    assert_frames_equal(actual[columns], expected[columns])


@pytest.mark.parametrize(
    "convert_days",
    [
        pytest.param(lambda days: days.dt.to_period("D"), id="period"),
        pytest.param(lambda days: days.astype("category").cat.as_ordered(), id="ordered_category"),
    ],
)
def test_summary_cluster_pandas_dtypes(convert_days):
    responses = EVAL.to_pandas()
    expected = responses.fig.summary(TRAIN, cluster="day")
    converted_responses = responses.assign(day=convert_days(responses["day"]))
    actual = converted_responses.fig.summary(TRAIN, cluster="day")
    assert_frames_equal(actual, expected)


@pytest.mark.parametrize(
    ("school", "check"),
    [
        pytest.param(pl.when(pl.col("position") > 0).then("school"), "not_nullable", id="null"),
        pytest.param(
            pl.when(pl.col("position") > 0).then("school").otherwise(pl.lit(" ")),
            "not_nullable",
            id="whitespace",
        ),
        pytest.param(
            pl.when("is_odd").then("school").otherwise(pl.col("school") + " "),
            "distinct_ids",
            id="ambiguous",
        ),
        pytest.param(pl.col("y_pred"), "cluster", id="fractional"),
    ],
)
def test_summary_invalid_cluster(make_local_frame, school, check):
    frame = make_local_frame(EVAL.with_columns(school=school))
    with assert_contract_error(check, "'school'", "eval"):
        ff.summary(frame, TRAIN, cluster="school")


def test_summary_drop_null_cluster(make_local_frame):
    responses = EVAL.with_columns(day=pl.when(pl.col("day") > dt.date(2024, 9, 1)).then("day"))
    expected = responses.drop_nulls().fig.summary(TRAIN, cluster="day")
    expected = expected.with_columns(n_dropped=responses["day"].null_count())

    actual = ff.summary(make_local_frame(responses), TRAIN, cluster="day", missing="drop")

    assert_frames_equal(actual, expected)
