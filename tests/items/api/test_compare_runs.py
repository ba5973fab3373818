"""Tests of ``compare_runs``."""

import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.items.fixtures import build_results, simulate_study
from tests.utils.assertions import (
    assert_columns,
    assert_contract_error,
    assert_frames_equal,
    assert_raises,
    assert_warns,
    to_approx,
)
from tests.utils.frames import to_dict, to_polars, to_rows


def simulate_runs(labels, skill_by_run, item="q"):
    """Simulate one run on the same 50 documents for each entry of ``skill_by_run``."""
    runs = []
    for run, skill in skill_by_run.items():
        results, _ = simulate_study(labels, 50, skill=skill, item=item)
        runs.append(results.with_columns(run=pl.lit(run)))
    return pl.concat(runs)


RUNS = simulate_runs("abc", {"A": 3, "B": 1, "C": 0})


def test_compare_runs_pairs_by_document(make_frame):
    krippendorff = pytest.importorskip("krippendorff")
    # Run "A" has no request for the first document, and a failed request for the last.
    has_failed = (pl.col("run") == "A") & (pl.col("id") == 49)
    results = RUNS[3:].with_columns(prob=pl.when(~has_failed).then("prob"), error=has_failed)
    frame = make_frame(results.sample(fraction=1, shuffle=True, seed=0).sort("run"))

    table = ff.compare_runs(frame, ff.Instrument(labels=list("abc")), run="run", against="B")

    assert list(table.columns)[:5] == ["item", "run", "label", "against", "diff"]
    assert_columns(table, {"run": "AAACCC", "label": "abcabc", "n": [48] * 3 + [50] * 3})
    winners_by_run = results.items.by_call(by="run").pivot("run", index="id", values="winner")
    for row in to_rows(table):
        winners, reference_winners = winners_by_run.select(row["run"], "B").drop_nulls()
        assert row["agreement"] == to_approx((winners == reference_winners).mean())

        label_codes = [list(map(ord, winners)), list(map(ord, reference_winners))]
        expected_alpha = krippendorff.alpha(label_codes, level_of_measurement="nominal")
        assert row["alpha"] == to_approx(expected_alpha)

        wins = (winners == row["label"]).cast(int)
        reference_wins = (reference_winners == row["label"]).cast(int)
        differences = wins - reference_wins
        assert row["diff"] == to_approx(differences.mean())

        half_width = 1.96 * differences.std() / len(differences) ** 0.5
        expected_interval = [row["diff"] - half_width, row["diff"] + half_width]
        assert [row["diff_low"], row["diff_high"]] == to_approx(expected_interval, tolerance=0.025)


def test_compare_runs_identical_runs():
    results = RUNS.filter(run="A")
    runs = pl.concat(results.with_columns(run=temperature) for temperature in (0.7, 0.2))

    row = to_rows(runs.items.compare_runs(run="run"))[0]

    assert row["run"] == 0.2
    assert row["against"] == 0.7
    assert row["diff"] == 0
    assert row["alpha"] == 1
    assert row["diff_low"] < -0.04
    assert row["diff_high"] > 0.04


def test_compare_runs_groups_instruments_and_ordered_runs(make_local_frame):
    instruments = {"r": ff.Instrument(labels=list("yx")), "q": ff.Instrument(labels=list("abc"))}
    binary_runs = simulate_runs("xy", {"A": 0, "B": 1}, item="r")
    results = pl.concat([RUNS, binary_runs]).cast({"run": pl.Enum(list("BCA"))})
    results = results.with_columns(
        half=pl.col("id") % 2, prob_renorm=pl.col("prob") / 0.9, prob_other=0.1
    )
    frame = make_local_frame(results.drop("prob"))

    table = frame.items.compare_runs(instruments, run="run", by="half")

    table = to_polars(to_dict(table))
    assert table.filter(item="r", run="C")["diff"].null_count() == 4
    actual = table.filter(half=1, item="r", run="A").drop("half")
    group_runs = binary_runs.filter(pl.col("id") % 2 == 1)
    expected = group_runs.items.compare_runs(instruments["r"], run="run", against="B")
    assert_frames_equal(actual, expected)


@pytest.mark.parametrize(
    ("results", "check", "fragments"),
    [
        pytest.param(RUNS.filter(run="A"), "run_count", ["2 to 100", "'A'"], id="single_run"),
        pytest.param(pl.concat([RUNS, RUNS[-1:]]), "unique_call", ["49"], id="duplicate_row"),
        pytest.param(
            RUNS.with_columns(run=pl.when(pl.col("id") > 0).then("run")),
            "not_nullable",
            ["'run'"],
            id="some_runs_null",
        ),
        pytest.param(
            RUNS.with_columns(run=pl.lit(None, pl.String)),
            "not_nullable",
            ["'run'"],
            id="all_runs_null",
        ),
        pytest.param(
            RUNS.with_columns(id=pl.format("{}{}", "id", "run")),
            "paired_runs",
            ["'run'"],
            id="disjoint_documents",
        ),
        pytest.param(
            RUNS.with_columns(prob=pl.when(run="C").then(0.5).otherwise("prob")),
            "total_at_most_one",
            ["'prob'"],
            id="sum_above_one",
        ),
    ],
)
def test_compare_runs_invalid_results(make_local_frame, results, check, fragments):
    frame = make_local_frame(results)
    with assert_contract_error(check, *fragments):
        frame.items.compare_runs(run="run")


def test_compare_runs_unknown_reference_run(make_local_frame):
    frame = make_local_frame(RUNS)
    with assert_raises(ValueError, "against", "'A', 'B', 'C'", "'D'"):
        frame.items.compare_runs(run="run", against="D")


def test_compare_runs_warns_of_unpaired_documents(make_local_frame):
    results = to_polars(build_results("ab", [0.9, 0.1], [0.2, 0.8]))
    complete_run = results.with_columns(run=1)
    run_with_failure = results.with_columns(prob=pl.when(id=0).then("prob"), run=2)
    frame = make_local_frame(pl.concat([complete_run, run_with_failure]))
    with assert_warns(ff.ReplyWarning, "1 of 2 documents", "winner"):
        frame.items.compare_runs(run="run")


@pytest.mark.parametrize(
    "runs",
    [
        pd.period_range("2024-03", periods=3, freq="M"),
        pd.interval_range(0, 3),
        pd.cut([1, 6, 11], [0, 5, 10, 15]),
        pd.Categorical([2, "b", "c"]),
    ],
    ids=["period", "interval", "ordered_intervals", "mixed_categories"],
)
def test_compare_runs_names_without_arrow_dtype(runs):
    results = RUNS.to_pandas()
    results["run"] = runs.take(pd.factorize(results["run"])[0])

    actual = ff.compare_runs(results, run="run", against=runs[1])

    expected = ff.compare_runs(RUNS, run="run", against="B")
    names = [str(runs[0])] * 3 + [str(runs[2])] * 3
    assert_columns(actual, {"run": names, "against": [str(runs[1])] * 6, "diff": expected["diff"]})


def test_compare_runs_disjoint_labels(make_frame):
    results = pl.concat([simulate_runs("ab", {"A": 3}), simulate_runs("cd", {"B": 3})])

    with assert_contract_error("shared_labels", "'A'", "'B'", "'c', 'd'"):
        ff.compare_runs(make_frame(results), run="run")
