"""The cases of the public API: for each function, its inputs, its call and its peers."""

from benchmarks.cases import (
    answers,
    base_rates,
    checks,
    coding,
    curves,
    reports,
    reshape,
    scores,
    summaries,
    workbooks,
)

_CASES = [
    *scores.CASES,
    *base_rates.CASES,
    *checks.CASES,
    *summaries.CASES,
    *curves.CASES,
    *reshape.CASES,
    *answers.CASES,
    *reports.CASES,
    *coding.CASES,
    *workbooks.CASES,
]


def get_cases(prefixes=("",)):
    """Return the cases whose name starts with one of ``prefixes``."""
    return [case for case in _CASES if case.name.startswith(prefixes)]
