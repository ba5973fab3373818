"""Cases of the ``.items`` reports, on results that have all optional columns."""

from functools import lru_cache

import polars as pl

from benchmarks.cases.case import Case
from benchmarks.checksums import sum_report_columns
from benchmarks.data import generate_item_results
from benchmarks.peers.items import reports

_TOPICS = ("food", "sport", "weather", "money", "other")


@lru_cache(3)
def _generate_binary_results(row_count):
    return [generate_item_results(row_count // 10)]


def _generate_topic_results(row_count):
    return [generate_item_results(row_count // 25, _TOPICS)]


def _generate_results_with_truth(row_count):
    """Return binary results, and a random label for every request."""
    (results,) = _generate_binary_results(row_count)
    truth = results.select("id", "item", pl.col("label").shuffle(0)).gather_every(2)
    return [results, truth]


def _run_to_responses(results, truth):
    responses = results.items.to_responses(truth=truth)
    return (responses["y_pred"] * responses["y"]).sum()


CASES = [
    Case(
        "report",
        _generate_binary_results,
        lambda results: sum_report_columns(results.items.report()),
        reports.build_binary_report_pandas,
        reports.build_binary_report_polars,
    ),
    Case(
        "report, five labels",
        _generate_topic_results,
        lambda results: results.items.report()["share_won"].max(),
        reports.build_choice_report_pandas,
        reports.build_choice_report_polars,
    ),
    Case(
        "threshold_sensitivity",
        _generate_binary_results,
        lambda results: results.items.threshold_sensitivity()["endorse"].sum(),
        reports.apply_thresholds_pandas,
        reports.apply_thresholds_polars,
    ),
    Case(
        "inspect_cases",
        _generate_binary_results,
        lambda results: results.items.inspect_cases(which="uncertain")["margin"].sum(),
        reports.find_uncertain_cases_pandas,
        reports.find_uncertain_cases_polars,
    ),
    Case(
        "to_responses",
        _generate_results_with_truth,
        _run_to_responses,
        reports.build_responses_pandas,
        reports.build_responses_polars,
    ),
]
