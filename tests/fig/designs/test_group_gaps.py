"""The gaps between groups that ``compare_groups`` reports."""

import datetime as dt
from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy import stats

import fig_frames as ff
from tests.fig.designs.fixtures import METRICS
from tests.utils.assertions import (
    assert_contract_error,
    assert_frames_equal,
    assert_raises,
    to_approx,
)
from tests.utils.frames import to_dict, to_rows

TRACK_INDEX = pl.col("student_id") % 5
TRAIN, EVAL = ff.datasets.simulate_responses(120, mean_length=15, library="polars")
EVAL = EVAL.with_columns(
    track=pl.when(TRACK_INDEX < 3)
    .then(pl.lit("main"))
    .otherwise(pl.format("side {}", TRACK_INDEX)),
    school=pl.col("student_id") % 7,
    is_late=pl.col("position") > 5,
)
KEY_COLUMNS = ["is_late", "model", "track", "against", "metric"]
VALUE_COLUMNS = ["value", "value_against", "gap", "gap_low", "gap_high", "p_value", "n_students"]


def test_compare_groups_matches_summary(make_frame):
    models = ["y_pred", "p_true"]
    expected_keys = list(product([False, True], models, ["side 3", "side 4"], ["main"], METRICS))
    summary = EVAL.fig.summary(TRAIN, by=["is_late", "track"], y_pred=models, metrics=METRICS)

    table = ff.compare_groups(
        make_frame(EVAL), group="track", y_pred=models, by="is_late", metrics=METRICS
    )

    assert list(table.columns) == KEY_COLUMNS + VALUE_COLUMNS
    assert [tuple(row.values()) for row in to_rows(table[KEY_COLUMNS])] == expected_keys
    for row in to_rows(table):
        track_summaries = summary.filter(is_late=row["is_late"], model=row["model"])
        (group_summary,) = to_rows(track_summaries.filter(track=row["track"]))
        (reference_summary,) = to_rows(track_summaries.filter(track="main"))
        group_value = group_summary[row["metric"]]
        reference_value = reference_summary[row["metric"]]
        assert row["value"] == to_approx(group_value)
        assert row["value_against"] == to_approx(reference_value)
        assert row["gap"] == to_approx(group_value - reference_value)
        assert row["n_students"] == group_summary["n_students"]


def compute_bias_influences(rows, unit_column):
    """Compute each sampling unit's jackknife influence on the bias, by brute force.

    Return a dict of the influences by unit ID, and the degrees of freedom.
    """
    residuals = (rows["y_pred"] - rows["y"]).to_numpy()
    unit_ids = rows[unit_column].to_numpy()
    unique_ids, row_counts = np.unique(unit_ids, return_counts=True)
    scale = np.sqrt(1 - 1 / len(unique_ids))
    influences = {
        unit_id: (residuals[unit_ids != unit_id].mean() - residuals.mean()) * scale
        for unit_id in unique_ids
    }
    degrees_of_freedom = row_counts.sum() ** 2 / (row_counts**2).sum() - 1
    return influences, degrees_of_freedom


def build_gap_distribution(gap, group_rows, reference_rows, unit_column):
    """Build the t distribution of a gap in bias. A unit in both groups contributes a difference."""
    group_influences, group_dof = compute_bias_influences(group_rows, unit_column)
    reference_influences, reference_dof = compute_bias_influences(reference_rows, unit_column)
    differences = [
        group_influences.get(unit_id, 0) - reference_influences.get(unit_id, 0)
        for unit_id in group_influences.keys() | reference_influences.keys()
    ]
    degrees_of_freedom = max(min(group_dof, reference_dof), 1)
    return stats.t(degrees_of_freedom, loc=gap, scale=np.linalg.norm(differences))


@pytest.mark.parametrize("cluster", [None, "school"])
@pytest.mark.parametrize("group", ["track", "is_late"])
def test_compare_groups_inference_matches_jackknife(make_local_frame, group, cluster):
    table = make_local_frame(EVAL).fig.compare_groups(group=group, cluster=cluster, metrics="bias")

    for row in to_rows(table):
        group_rows = EVAL.filter(pl.col(group) == row[group])
        reference_rows = EVAL.filter(pl.col(group) == row["against"])
        distribution = build_gap_distribution(
            row["gap"], group_rows, reference_rows, cluster or "student_id"
        )
        assert (row["gap_low"], row["gap_high"]) == to_approx(distribution.interval(0.95))
        assert row["p_value"] == to_approx(2 * min(distribution.cdf(0), distribution.sf(0)))


@pytest.mark.parametrize(
    ("group", "against"),
    [
        pytest.param("is_late", 1, id="integer_for_boolean"),
        pytest.param("day", "2024-09-02", id="string_for_date"),
        pytest.param("day", dt.date(2024, 9, 2), id="date"),
    ],
)
def test_compare_groups_against_coerced_to_group_dtype(make_local_frame, group, against):
    day = pl.date(2024, 9, 1) + pl.duration(days=pl.col("is_late").cast(int))
    frame = make_local_frame(EVAL.with_columns(day=day))
    expected = EVAL.fig.compare_groups(group="is_late", against=True)

    actual = frame.fig.compare_groups(group=group, against=against)

    assert to_dict(actual)["gap"] == to_approx(expected["gap"].to_list())
    assert actual["against"].dtype == actual[group].dtype


def test_compare_groups_swapped_reference_negates_gap():
    gaps = EVAL.fig.compare_groups(group="is_late", against=True)["gap"]
    swapped_gaps = EVAL.fig.compare_groups(group="is_late", against=False)["gap"]
    assert (-swapped_gaps).to_list() == to_approx(gaps.to_list())


def test_compare_groups_by_group_without_reference():
    responses = EVAL.filter(~pl.col("is_late") | (pl.col("track") != "main"))
    early_responses = responses.filter(~pl.col("is_late"))
    expected = early_responses.fig.compare_groups(group="track", metrics="bias")

    actual = responses.fig.compare_groups(group="track", by="is_late", metrics="bias")

    assert_frames_equal(actual[:2].drop("is_late"), expected)
    for column in ("value_against", "gap", "gap_low", "p_value"):
        assert actual[column].is_null().to_list() == [False, False, True, True], column


@pytest.fixture
def null_track_responses():
    return EVAL.with_columns(track=pl.when(pl.col("school") > 0).then("track"))


def test_compare_groups_null_group(make_local_frame, null_track_responses):
    with assert_contract_error("not_nullable", "'track'", "eval"):
        make_local_frame(null_track_responses).fig.compare_groups(group="track")


def test_compare_groups_drop_null_group(make_local_frame, null_track_responses):
    frame = make_local_frame(null_track_responses)
    actual = frame.fig.compare_groups(group="track", missing="drop")
    expected = null_track_responses.drop_nulls().fig.compare_groups(group="track")
    assert_frames_equal(actual, expected)


@pytest.mark.parametrize(
    ("options", "error_type", "fragments"),
    [
        pytest.param(
            {"against": "other"},
            ValueError,
            ["against", "'main', 'side 3'", "'other'"],
            id="unknown_reference",
        ),
        pytest.param(
            {"metrics": "ece"}, ValueError, ["metrics", "'auc'", "'ece'"], id="unsupported_metric"
        ),
        pytest.param({"metrics": []}, ValueError, ["metrics", "'auc'"], id="no_metrics"),
        pytest.param({"group": "metric"}, ValueError, ["result", "'metric'"], id="name_collision"),
        pytest.param({"by": "track"}, ValueError, ["'track'", "group", "by"], id="group_in_by"),
        pytest.param(
            {"train": TRAIN}, TypeError, ["compare_groups", "train", "base rates"], id="train"
        ),
    ],
)
def test_compare_groups_invalid_options(options, error_type, fragments):
    responses = EVAL.with_columns(metric="is_late")
    arguments = {"group": "track"} | options
    with assert_raises(error_type, *fragments):
        responses.fig.compare_groups(**arguments)


@pytest.mark.parametrize(
    ("group", "check"),
    [("sex", "column_in_dataframe"), ("constant", "several_groups")],
    ids=["missing_column", "single_group"],
)
def test_compare_groups_invalid_group_column(group, check):
    with assert_contract_error(check, repr(group)):
        EVAL.with_columns(constant=1).fig.compare_groups(group=group)
