"""Every public function on pandas, polars and lazy input, against pandas and Polars peers."""

from itertools import product

from benchmarks.case_runner import build_contenders, run_cases
from benchmarks.cases import get_cases

_WARM_UP_ROW_COUNT = 600


def _run_warm_up(case):
    """Call each contender on small input, so that no import spends its time budget."""
    for function in build_contenders(case, case.get_row_count(_WARM_UP_ROW_COUNT)).values():
        function()


def run_suite(settings):
    cases = get_cases(settings.case_prefixes)
    if settings.max_timing_rounds:
        for case in cases:
            _run_warm_up(case)
    run_cases("Public API", "Case", product(cases, settings.row_counts), settings)
