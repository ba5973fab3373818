"""Tests of the warning that a result table excludes failed requests."""

import polars as pl
import pytest

import fig_frames as ff
from tests.items.fixtures import build_results
from tests.items.truth.fixtures import ignore_unobserved_label_warning
from tests.utils.assertions import assert_warns
from tests.utils.frames import to_dict, to_polars

SCORED_INSTRUMENT = ff.Instrument(labels=list("abc"), scores=[1, 2, 3])
TRUTH = pl.DataFrame({"id": 0, "item": "q", "label": "a"})

parametrize_methods = pytest.mark.parametrize(
    "compute_table",
    [
        pytest.param(lambda frame: frame.items.report(SCORED_INSTRUMENT), id="report"),
        pytest.param(
            lambda frame: frame.items.threshold_sensitivity(target="a"), id="threshold_sensitivity"
        ),
        pytest.param(lambda frame: frame.items.inspect_cases(target="a"), id="inspect_cases"),
        pytest.param(lambda frame: frame.items.prevalence(truth=TRUTH), id="prevalence"),
    ],
)


def build_results_with_failures(failure_count, request_count):
    successful_requests = [[0.7, 0.2, 0.1]] * (request_count - failure_count)
    failed_requests = [[None] * 3] * failure_count
    return to_polars(build_results("abc", *successful_requests, *failed_requests))


def test_item_report_choice_item_warns(make_frame):
    frame = make_frame(build_results_with_failures(2, 4))
    with assert_warns(ff.ReplyWarning, "'q'", "2 of 4 requests", "failed"):
        ff.item_report(frame)


def test_item_report_diagnostics_suppress_warning():
    results = build_results_with_failures(2, 4)
    actual = results.items.report(diagnostics=True)
    assert to_dict(actual)["n_failed"] == [2] * 3


@parametrize_methods
@ignore_unobserved_label_warning
def test_failure_warning_at_threshold(compute_table):
    results = build_results_with_failures(10, 100)
    with assert_warns(ff.ReplyWarning, "10 of 100 requests", "failed"):
        compute_table(results)


@parametrize_methods
@ignore_unobserved_label_warning
def test_failure_warning_absent_below_threshold(compute_table):
    results = build_results_with_failures(9, 100)
    assert len(compute_table(results)) > 0
