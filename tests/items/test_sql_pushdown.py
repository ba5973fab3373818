"""Tests that the aggregation runs in the database, which returns only small tables."""

import polars as pl
import pytest

import fig_frames as ff
from fig_frames._sources.sql import DuckDBSource
from tests.items.fixtures import simulate_study

RESULTS, TRUTH = simulate_study("abc", 400)
RUNS = pl.concat(RESULTS.with_columns(run=run) for run in (1, 2))


@pytest.mark.parametrize(
    ("function", "options", "max_row_count"),
    [
        (ff.prevalence, {"truth": TRUTH[:390:13], "by": "run"}, 62),
        (ff.validate_sample, {"truth": TRUTH[:390:13], "by": "run"}, 62),
        (ff.compare_runs, {"run": "run"}, 6),
    ],
    ids=["prevalence", "validate_sample", "compare_runs"],
)
def test_duckdb_fetches_only_aggregates_and_coded_requests(
    duckdb_engine, monkeypatch, function, options, max_row_count
):
    original_fetch = DuckDBSource._fetch_arrow_table
    row_counts = []

    def record_fetch(self, native):
        table = original_fetch(self, native)
        row_counts.append(len(table))
        return table

    monkeypatch.setattr(DuckDBSource, "_fetch_arrow_table", record_fetch)
    relation = duckdb_engine.from_arrow(RUNS.to_arrow())
    function(relation, **options)
    assert 0 < max(row_counts) <= max_row_count
