"""Tests of the parameter ``by``."""

import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.items.fixtures import build_results, load_case
from tests.utils.assertions import assert_contract_error, assert_frames_equal
from tests.utils.frames import to_polars

pytestmark = pytest.mark.filterwarnings("ignore::fig_frames.LeakedMassWarning")


def insert_run_column(frame, run):
    return frame.select(pl.lit(run, pl.String).alias("run"), pl.all())


@pytest.mark.parametrize(
    ("function", "case_name"),
    [
        (ff.item_report, "endorse_4items_messy"),
        (ff.item_report, "scored_5labels"),
        (ff.threshold_sensitivity, "endorse_4items_messy"),
    ],
)
def test_by_matches_separate_tables(make_frame, function, case_name):
    results, instrument, _ = load_case(case_name)
    last_item = results["item"][-1]
    results_by_run = {
        "a": results,
        "b": results.with_columns(pl.col("prob") ** 2).filter(pl.col("id") > "d007"),
        None: results.filter(pl.col("item") != last_item).with_columns(pl.col("prob") / 2),
    }
    runs = pl.concat(
        run_results.with_columns(run=pl.lit(run, pl.String))
        for run, run_results in results_by_run.items()
    )
    frame = make_frame(runs.sample(fraction=1, shuffle=True, seed=0))

    actual = function(frame, instrument, by="run")

    run_tables = [
        insert_run_column(function(run_results, instrument), run)
        for run, run_results in results_by_run.items()
    ]
    assert_frames_equal(actual, pl.concat(run_tables, how="diagonal_relaxed"))


def test_report_concatenated_runs_require_by(make_local_frame):
    results = to_polars(build_results(["Yes", "No"], [0.8, 0.1], [0.3, 0.6], [0.9, 0.1]))
    frame = make_local_frame(pl.concat([results, results]))
    with assert_contract_error("unique_call", "by="):
        frame.items.report()


def test_item_report_by_ordered_categorical_from_dask_parquet(dask_engine, tmp_path):
    import dask.dataframe as dd

    ordered_dtype = pd.CategoricalDtype(["lo", "mid", "hi"], ordered=True)
    columns = build_results(["hi", "lo", "mid"], *[[0.4, 0.2, 0.4]] * 8)
    results = to_polars(columns).to_pandas()
    results["band"] = pd.Series(["hi", "hi", "lo", "mid"]).repeat(6).to_numpy()
    results = results.astype({"label": ordered_dtype, "band": ordered_dtype})
    dd.from_pandas(results, npartitions=4).to_parquet(tmp_path)

    actual = ff.item_report(dd.read_parquet(tmp_path), by="band")

    assert_frames_equal(actual, results.items.report(by="band"))
    assert actual["band"].dtype == ordered_dtype
    assert actual["label"].dtype == ordered_dtype
    # "mid" ties with "hi", and precedes it in the order of the categories.
    winners = actual.query("n_won > 0")[["band", "label"]]
    assert winners.to_numpy().tolist() == [[band, "mid"] for band in ordered_dtype.categories]
