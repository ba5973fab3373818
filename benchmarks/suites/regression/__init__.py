"""``fit_regression`` against ppi_py, its coverage, and the accuracy of ``plan_sample_size``."""

from itertools import product

import numpy as np
import pandas as pd
from ppi_py import ppi_logistic_ci

import fig_frames as ff
from benchmarks.real_data import CODING_DIRECTORY
from benchmarks.reporting import format_comparison, format_count, print_header, print_row
from benchmarks.simulation.coded_samples import load_corpora
from benchmarks.suites.regression.sampling import (
    PILOT_SIZE,
    draw_runs,
    measure_planned_half_widths,
    measure_slope_coverage,
)
from benchmarks.timing import time_interleaved

_CORPUS_NAMES = ("positive", "polite")
_DESIGNS = ("plain", "by answer", "whole threads", "30 authors")
_MODELS = list(product(("y ~ x", "x ~ y"), ("gaussian", "binomial")))
_HALF_WIDTHS = (0.05, 0.03)
_SAMPLE_SIZE = 400


def build_logistic_contenders(document_count):
    """Return contenders with three covariates. ppi_py gets arrays that were built beforehand.

    The estimators differ, so the checksum is the signs of the slopes' lower bounds.
    """
    rng = np.random.default_rng(0)
    covariates = pd.DataFrame(rng.normal(size=(document_count, 2)), columns=["a", "b"])
    covariates["c"] = rng.integers(2, size=document_count)
    logits = covariates.to_numpy() @ [1.0, -1.0, 2.0] + rng.logistic(size=document_count)
    y = 1.0 * (logits > 0)
    p = 1 / (1 + np.exp(-logits - rng.normal(size=document_count)))
    is_coded = rng.permutation(document_count) < _SAMPLE_SIZE

    documents = covariates.assign(id=np.arange(document_count), item="y")
    results = pd.concat([documents.assign(label=1, prob=p), documents.assign(label=0, prob=1 - p)])
    truth = documents[["id", "item"]].assign(label=y.astype(int))[is_coded]
    x = np.column_stack([np.ones(document_count), covariates])
    arrays = (x[is_coded], y[is_coded], p[is_coded], x[~is_coded], p[~is_coded])

    def run_fit_regression():
        table = ff.fit_regression(results, "y ~ a + b + c", truth=truth, family="binomial")
        return np.sign(table["low"].to_numpy()[1:]).sum()

    def run_ppi():
        low, _ = ppi_logistic_ci(*arrays, alpha=0.05)
        return np.sign(low[1:]).sum()

    # The first calls import formulaic, and compile ppi_py's kernel.
    run_fit_regression()
    run_ppi()
    return {"fig_frames": run_fit_regression, "peer": run_ppi}


def _print_timing_table(settings):
    title = f"Logistic fit_regression, {_SAMPLE_SIZE} coded documents, from pandas: milliseconds"
    print_header(title, "Documents", "Ours", "ppi_py on arrays", "Speedup")
    for document_count in settings.document_counts:
        seconds = time_interleaved(build_logistic_contenders(document_count), settings)
        cells = format_comparison(seconds["fig_frames"], seconds["peer"])
        print_row(format_count(document_count), *cells)


def _print_coverage_table(corpora, run_count):
    title = f"fit_regression: coverage of the slope, from {run_count:,} samples. The label is y."
    print_header(title, "Study", "Design", *(", ".join(model) for model in _MODELS))
    for name, design in product(_CORPUS_NAMES, _DESIGNS):
        batches = draw_runs(corpora[name], design, run_count)
        coverages = [measure_slope_coverage(corpora[name], batches, *model) for model in _MODELS]
        print_row(name, design, *(f"{coverage:.1%}" for coverage in coverages))


def _print_planning_table(corpora, run_count):
    title = f"plan_sample_size: the half-width reached from {run_count:,} pilots of {PILOT_SIZE}"
    print_header(title, "Study", "Target", "Median size", "Median half-width", "Within 15%")
    for name, target in product(_CORPUS_NAMES, _HALF_WIDTHS):
        sizes, half_widths = measure_planned_half_widths(corpora[name], target, run_count)
        proportion = ((half_widths / target - 1).abs() <= 0.15).mean()
        cells = (f"{sizes.median():.0f}", f"{half_widths.median():.4f}", f"{proportion:.1%}")
        print_row(name, target, *cells)


def run_suite(settings):
    _print_timing_table(settings)
    if not CODING_DIRECTORY.is_dir():
        print(f"\nSkipped the real studies: {CODING_DIRECTORY} is missing. Set FIG_FRAMES_DATA.")
        return
    corpora = load_corpora()
    _print_planning_table(corpora, settings.regression_sample_count)
    _print_coverage_table(corpora, settings.regression_sample_count)
