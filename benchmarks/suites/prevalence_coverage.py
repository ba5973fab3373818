"""Coverage of the 95% intervals from a coded sample, and the false alarms of its checks."""

import warnings

import numpy as np
import polars as pl

import fig_frames as ff
from benchmarks.real_data import CODING_DIRECTORY
from benchmarks.reporting import print_header, print_row
from benchmarks.simulation.coded_samples import (
    DESIGNS,
    GUIDE_DESIGNS,
    MEAN_CLUSTER_SIZES,
    build_study,
    compute_slope_coverage,
    draw_stacked_samples,
    iter_guide_samples,
    load_corpora,
)

_REGRESSION_CORPORA = ("positive", "polite")
_AGREEMENT_STATISTICS = ("agreement", "kappa", "alpha")


def _measure_prevalence_coverage(corpus, design, sample_count):
    """Return the coverage and the mean width of the intervals."""
    results, truth = draw_stacked_samples(corpus, design, sample_count)
    cluster = "cluster" if "cluster" in results.columns else None
    with warnings.catch_warnings(action="ignore", category=ff.TruthWarning):
        estimates = ff.prevalence(results, truth=truth, cluster=cluster).filter(label="Yes")
    true_rate = corpus["y"].mean()
    is_covered = (estimates["rate_low"] <= true_rate) & (true_rate <= estimates["rate_high"])
    widths = estimates["rate_high"] - estimates["rate_low"]
    return is_covered.mean(), widths.mean()


def _measure_slope_coverage(corpus, design, sample_count):
    results, truth = draw_stacked_samples(corpus, design, sample_count)
    outcomes = ff.as_wide(results, truth=truth, value="corrected").drop("id").to_numpy()
    return compute_slope_coverage(corpus, outcomes)


def _print_prevalence_table(corpora, sample_count):
    title = f"prevalence: coverage (and width) of 95% intervals, from {sample_count:,} samples"
    columns = [f"{name}, {corpus['y'].mean():.1%}" for name, corpus in corpora.items()]
    print_header(title, "Design", *columns)
    for design in DESIGNS:
        cells = []
        for corpus in corpora.values():
            coverage, mean_width = _measure_prevalence_coverage(corpus, design, sample_count)
            cells.append(f"{coverage:.1%} ({mean_width:.3f})")
        print_row(design, *cells)


def _print_regression_table(corpora, sample_count):
    title = 'Regression on as_wide(value="corrected"): coverage of the slope'
    print_header(title, "Design", *_REGRESSION_CORPORA)
    unclustered_designs = [design for design in DESIGNS if design not in MEAN_CLUSTER_SIZES]
    for design in unclustered_designs:
        cells = [
            f"{_measure_slope_coverage(corpora[name], design, sample_count):.1%}"
            for name in _REGRESSION_CORPORA
        ]
        print_row(design, *cells)


def _evaluate_guide_design(studies, design, seeds):
    """Return the number of rejected samples, and the coverage of the others' intervals."""
    rejected_count = 0
    is_covered = []
    for results, labels in studies:
        for design_results, truth, options in iter_guide_samples(results, labels, design, seeds):
            try:
                table = ff.prevalence(design_results, truth=truth, **options).filter(label="Yes")
            except ff.ContractError:
                rejected_count += 1
                continue
            corpus = design_results.filter(label="Yes").drop("label").join(labels, on="id")
            true_rate = (pl.col("label") == "Yes").mean().alias("true_rate")
            keys = ["item", *([options["by"]] if "by" in options else [])]
            table = table.drop_nulls("rate").join(corpus.group_by(keys).agg(true_rate), on=keys)
            is_covered += list(table["true_rate"].is_between(table["rate_low"], table["rate_high"]))
    return rejected_count, np.mean(is_covered)


def _print_guide_table(studies, seeds):
    title = f"The guide's designs, with {len(seeds) * len(studies):,} honest samples of each"
    print_header(title, "Design", "Rejected by a check", "Coverage of prevalence")
    for design in GUIDE_DESIGNS:
        rejected_count, coverage = _evaluate_guide_design(studies, design, seeds)
        print_row(design, f"{rejected_count}", f"{coverage:.1%}")


def _print_agreement_table(studies, seeds):
    title = f"validate_sample: coverage in {len(seeds) * len(studies):,} samples of whole clusters"
    print_header(title, "Option", *_AGREEMENT_STATISTICS)
    for cluster in (None, "cluster"):
        is_covered = []
        for results, labels in studies:
            expected = ff.validate_sample(results, truth=labels, n_boot=100).agreement
            for _, truth, _ in iter_guide_samples(results, labels, "whole clusters", seeds):
                actual = ff.validate_sample(results, truth=truth, cluster=cluster).agreement
                is_covered.append(
                    [
                        actual[f"{name}_low"][0] <= expected[name][0] <= actual[f"{name}_high"][0]
                        for name in _AGREEMENT_STATISTICS
                    ]
                )
        print_row(f"cluster={cluster!r}", *map("{:.1%}".format, np.mean(is_covered, axis=0)))


def run_suite(settings):
    if not CODING_DIRECTORY.is_dir():
        print(f"\nSkipped prevalence_coverage: {CODING_DIRECTORY} is missing. Set FIG_FRAMES_DATA.")
        return
    corpora = load_corpora()
    _print_prevalence_table(corpora, settings.study_count)
    _print_regression_table(corpora, settings.study_count)
    # Each of these samples takes a call of its own, so there are fewer.
    studies = [build_study(corpora[name]) for name in _REGRESSION_CORPORA]
    seeds = range(max(settings.study_count // 12, 1))
    with warnings.catch_warnings(action="ignore", category=ff.TruthWarning):
        _print_guide_table(studies, seeds)
        _print_agreement_table(studies, seeds)
