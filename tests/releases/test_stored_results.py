"""Item results and coding sheets that earlier releases stored."""

import matplotlib.pyplot as plt
import pandas as pd
import polars as pl
import pytest

from tests.releases.fixtures import STORED_DIRECTORY, parametrize_library
from tests.utils.assertions import assert_columns
from tests.utils.frames import to_dict, to_polars

RESULTS_PATH = STORED_DIRECTORY / "results.parquet"
TRUTH = pl.read_csv(STORED_DIRECTORY / "sheet.csv")

# Each method's options, and the row count of its result for 100 documents and 3 items.
CASE_BY_METHOD = {
    "check": ({}, 600),
    "report": ({}, 3),
    "threshold_sensitivity": ({"thresholds": [0.2, 0.8]}, 6),
    "inspect_cases": ({"n": 2}, 6),
    "by_call": ({}, 300),
    "as_wide": ({"keep": ["topic"]}, 100),
    "coding_sample": ({"n": 10}, 30),
    "to_responses": ({"truth": TRUTH}, 300),
    "validate_sample": ({"truth": TRUTH, "n_boot": 100}, 3),
    "prevalence": ({"truth": TRUTH}, 6),
    "plan_sample_size": ({"truth": TRUTH, "half_width": 0.1}, 6),
    "fit_regression": ({"formula": "positive ~ 1", "truth": TRUTH}, 1),
    "compare_runs": ({"run": "run"}, 6),
}
OPTIONS_BY_PLOT = {"report": {}, "probabilities": {}, "prevalence": {"truth": TRUTH}}

GROUP_KEYS_BY_SHEET = {"sheet.csv": [], "sheet_by_topic.csv": ["topic"], "sheet_weighted.csv": []}
RATES_BY_SHEET = {
    "sheet.csv": "sheet_rates.csv",
    "sheet_by_topic.csv": "sheet_by_topic_rates.csv",
    "sheet_weighted.csv": "sheet_weighted_rates.csv",
}


def get_method_names(accessor):
    public_names = [name for name in vars(type(accessor)) if not name.startswith("_")]
    return sorted(name for name in public_names if name != "plot")


@parametrize_library
@pytest.mark.parametrize("method_name", get_method_names(pl.DataFrame().items))
def test_items_method_stored_results(method_name, library):
    options, expected_row_count = CASE_BY_METHOD[method_name]
    results = library.read_parquet(RESULTS_PATH)
    if method_name == "compare_runs":
        add_columns = results.assign if library is pd else results.with_columns
        results = library.concat([add_columns(run=1), add_columns(run=2)])

    actual = getattr(results.items, method_name)(**options)

    table = actual.agreement if method_name == "validate_sample" else actual
    assert len(table) == expected_row_count


@parametrize_library
@pytest.mark.parametrize("plot_name", get_method_names(pl.DataFrame().items.plot))
def test_items_plot_stored_results(plot_name, library):
    results = library.read_parquet(RESULTS_PATH)

    getattr(results.items.plot, plot_name)(**OPTIONS_BY_PLOT[plot_name])

    figure = plt.gcf()
    plt.close("all")
    assert "sports" in {text.get_text() for text in figure.findobj(plt.Text)}


@parametrize_library
@pytest.mark.parametrize("sheet_name", GROUP_KEYS_BY_SHEET)
def test_prevalence_stored_sheet(sheet_name, library):
    group_keys = GROUP_KEYS_BY_SHEET[sheet_name]
    results = library.read_parquet(RESULTS_PATH)
    truth = library.read_csv(STORED_DIRECTORY / sheet_name)
    expected = pl.read_csv(STORED_DIRECTORY / RATES_BY_SHEET[sheet_name]).sort(*group_keys, "item")

    rates = results.items.prevalence(truth=truth, by=group_keys or None)

    actual = to_polars(to_dict(rates)).filter(label="Yes").sort(*group_keys, "item")
    assert_columns(actual, to_dict(expected.drop("rate")))
    assert_columns(actual, {"rate": expected["rate"]}, tolerance=0.01)
    assert actual["n_coded"].sum() == len(truth)


@parametrize_library
@pytest.mark.parametrize("sheet_name", GROUP_KEYS_BY_SHEET)
def test_to_responses_stored_sheet(sheet_name, library):
    results = library.read_parquet(RESULTS_PATH)
    truth = library.read_csv(STORED_DIRECTORY / sheet_name)

    actual = results.items.to_responses(truth=truth, by=GROUP_KEYS_BY_SHEET[sheet_name] or None)

    outcome_count = sum(y is not None for y in to_dict(actual)["y"])
    assert outcome_count == len(truth)


@parametrize_library
@pytest.mark.parametrize("sheet_name", GROUP_KEYS_BY_SHEET)
def test_validate_sample_stored_sheet(sheet_name, library):
    results = library.read_parquet(RESULTS_PATH)
    truth = library.read_csv(STORED_DIRECTORY / sheet_name)
    group_keys = GROUP_KEYS_BY_SHEET[sheet_name]

    actual = results.items.validate_sample(truth=truth, by=group_keys or None, n_boot=100)

    assert actual.n == len(truth)
