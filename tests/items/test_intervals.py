"""Tests of the confidence intervals of the model's rates, with and without ``cluster``."""

import polars as pl
import pytest
from scipy import stats

import fig_frames as ff
from tests.items.fixtures import build_results, simulate_study
from tests.utils.assertions import assert_columns, assert_contract_error, to_approx
from tests.utils.frames import to_rows


def compute_wilson_interval(success_count, trial_count, confidence_level):
    test_result = stats.binomtest(success_count, trial_count)
    return list(test_result.proportion_ci(confidence_level, "wilson"))


def repeat_documents(results):
    """Replace each document with five copies, which have distinct IDs and the same ``author``."""
    return pl.concat(
        results.with_columns(author="id", id=pl.col("id") * 5 + copy_index)
        for copy_index in range(5)
    )


@pytest.fixture(scope="module")
def results_with_day():
    """Return results with a column ``day``, whose clusters are independent of the answers."""
    results, _ = simulate_study(["no", "yes"], 40)
    return results.with_columns(day=pl.date(2024, 1, 1 + pl.col("id") % 4))


def test_report_endorsement_interval(make_local_frame):
    probabilities = [[0.1, 0.8]] * 7 + [[0.6, 0.4], [0, 0], [None, None]]
    frame = make_local_frame(build_results(["no", "yes"], *probabilities))

    report = frame.items.report(ci=0.9, diagnostics=True)

    ff.schemas.item_report(make_local_frame.library, "endorsement").validate(report)
    (row,) = to_rows(report)
    assert list(row)[2:5] == ["endorse_renorm", "endorse_renorm_low", "endorse_renorm_high"]
    expected = compute_wilson_interval(7, 8, 0.9)
    assert [row["endorse_renorm_low"], row["endorse_renorm_high"]] == to_approx(expected)
    assert row["target"] == "yes"


def test_report_score_intervals(make_local_frame):
    instrument = ff.Instrument(labels=list("abc"), scores=[1, 2, 5])
    results, _ = simulate_study("abc", 30)
    single_request = results[:3].with_columns(item=pl.lit("once"))
    frame = make_local_frame(pl.concat([results, single_request]))

    report = frame.items.report(instrument, ci=0.95)

    ff.schemas.item_report(make_local_frame.library, "scored").validate(report)
    scores = results.items.by_call(instrument)["expected_score"].to_numpy()
    mean_interval = stats.ttest_1samp(scores, 0).confidence_interval()
    assert_columns(report, {"mean_expected_low": [mean_interval.low] * 3 + [None] * 3})
    for row in to_rows(report)[:3]:
        expected = compute_wilson_interval(row["n_won"], 30, 0.95)
        assert [row["share_won_low"], row["share_won_high"]] == to_approx(expected)
        assert row["mean_expected_high"] == to_approx(mean_interval.high)


def test_item_report_cluster_of_duplicates(make_frame):
    instrument = ff.Instrument(labels=[1, 2, 3], scores=[1, 2, 3])
    results, _ = simulate_study([1, 2, 3], 60)
    frame = make_frame(repeat_documents(results))

    actual = ff.item_report(frame, instrument, ci=0.95, cluster="author")

    expected = results.items.report(instrument, ci=0.95)
    assert list(actual.columns) == expected.columns
    assert_columns(actual, expected.select("share_won", "^mean_expected.*$").to_dict())
    assert_columns(actual, expected["share_won_low", "share_won_high"].to_dict(), tolerance=0.005)


def test_compare_runs_cluster_of_duplicates(make_frame):
    runs = []
    for run in range(3):
        results, _ = simulate_study("ab", 60, seed=run)
        runs.append(results.with_columns(run=run))
    frame = make_frame(repeat_documents(pl.concat(runs)))

    table = ff.compare_runs(frame, run="run", cluster="author")

    reference_wins = runs[0].items.by_call()["winner"] == "a"
    last_run_wins = runs[2].items.by_call()["winner"] == "a"
    differences = (last_run_wins.cast(float) - reference_wins.cast(float)).to_numpy()
    half_width = stats.t.ppf(0.975, 59) * stats.sem(differences)
    row = to_rows(table)[2]
    assert row["diff"] == to_approx(differences.mean())
    assert row["diff_high"] - row["diff_low"] == to_approx(2 * half_width)


@pytest.mark.parametrize("cluster", [None, "day"])
def test_compare_runs_minimum_interval_width(results_with_day, cluster):
    runs = pl.concat(results_with_day.with_columns(run=run) for run in range(2))
    table = runs.items.compare_runs(run="run", cluster=cluster)
    assert (table["diff_high"].to_numpy() > 0.06).all()


def test_report_cluster_widens_interval(results_with_day):
    unclustered = results_with_day.items.report(ci=0.95, cluster=None)
    clustered = results_with_day.items.report(ci=0.95, cluster="day")
    assert clustered["endorse_renorm_low"][0] < unclustered["endorse_renorm_low"][0]


def test_report_null_cluster():
    results, _ = simulate_study("ab", 4)
    results = results.with_columns(author=pl.when(pl.col("id") > 0).then(1))
    with assert_contract_error("not_nullable", "'author'"):
        results.items.report(target="a", ci=0.95, cluster="author")
