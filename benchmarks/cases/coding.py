"""Cases of the ``.items`` functions that lead from a model's answers to a corrected rate."""

from functools import lru_cache, partial

import numpy as np
import polars as pl

import fig_frames as ff
from benchmarks.cases.case import Case
from benchmarks.checksums import (
    hash_coding_sample,
    hash_extended_sample,
    sum_float_columns,
    sum_item_squares,
)
from benchmarks.data import generate_minimal_results
from benchmarks.peers.items import prevalence, regression, reports, requests, runs, sampling

_SCORED_INSTRUMENT = ff.Instrument(labels=["yes", "no"], scores=[1, 0])
_DOCUMENT_INDEX = pl.col("id").str.slice(4).cast(int)
_HALF_WIDTH = 0.15
"""Wide enough for the smallest corpus to reach it."""


def _generate_choice_results(row_count):
    return generate_minimal_results(row_count, requests.CHOICE_LABELS)


@lru_cache(3)
def _generate_coded_sample(row_count):
    """Return results, and labels for up to 200 documents, drawn with the model's probabilities."""
    (results,) = generate_minimal_results(row_count)
    sampled_ids = results["id"].unique().sort().sample(min(200, row_count // 20), seed=0)
    sampled_requests = results.join(sampled_ids.to_frame(), on="id").filter(label="yes")
    probabilities = sampled_requests["prob"].fill_null(0.5).to_numpy()
    is_yes = np.random.default_rng(0).random(len(sampled_requests)) < probabilities
    truth = sampled_requests.select("id", "item", label=pl.Series(np.where(is_yes, "yes", "no")))
    return results, truth


def _generate_weighted_sample(row_count):
    """Return a coded sample with threads of three documents, and inclusion probabilities.

    Half of the documents have twice the inclusion probability of the others.
    """
    results, truth = _generate_coded_sample(row_count)
    results = results.with_columns(thread=_DOCUMENT_INDEX // 3)
    sampling_fraction = truth["id"].n_unique() / results["id"].n_unique()
    truth = truth.with_columns(sample_prob=0.75 * sampling_fraction * (1 + _DOCUMENT_INDEX % 2))
    return results, truth


def _generate_results_with_design(row_count):
    """Return results with threads of three documents, and two sources."""
    (results,) = generate_minimal_results(row_count)
    source = pl.when(_DOCUMENT_INDEX % 3 == 0).then(pl.lit("blog")).otherwise(pl.lit("news"))
    return [results.with_columns(thread=_DOCUMENT_INDEX // 3, source=source)]


def _generate_sample_with_covariates(row_count):
    results, truth = _generate_coded_sample(row_count)
    results = results.with_columns(
        length=(_DOCUMENT_INDEX * 7919 % 101) / 100, is_reply=_DOCUMENT_INDEX % 2
    )
    return results, truth


def _generate_two_runs(row_count):
    (results,) = generate_minimal_results(row_count // 2)
    scaled_probability = pl.col("prob") * pl.when(label="yes").then(0.8).otherwise(1)
    run_a = results.with_columns(run=pl.lit("A"))
    run_b = results.with_columns(prob=scaled_probability, run=pl.lit("B"))
    return [pl.concat([run_a, run_b], rechunk=True)]


def _run_prevalence(results, truth, **options):
    # The labels alternate, and the peers compute only the rate of "yes".
    return ff.prevalence(results, truth=truth, **options)["rate"][::2].sum()


def _run_score_prevalence(results, truth):
    return ff.prevalence(results, _SCORED_INSTRUMENT, truth=truth, value="score")["mean"].sum()


def _run_as_wide(results, truth, value):
    return sum_item_squares(ff.as_wide(results, truth=truth, value=value))


def _run_coding_sample(results, previous=None, **options):
    return hash_extended_sample(ff.coding_sample(results, previous=previous, **options))


def _run_plan_sample_size(results, truth):
    # Both labels of an item need the same number of documents.
    return ff.plan_sample_size(results, truth=truth, half_width=_HALF_WIDTH)["n_required"].sum() / 2


def _create_regression_case(family):
    formula = f"{regression.ITEM} ~ {' + '.join(regression.COVARIATES)}"

    def run_fit_regression(results, truth):
        return sum_float_columns(ff.fit_regression(results, formula, truth=truth, family=family))

    return Case(
        f"fit_regression, {family}",
        _generate_sample_with_covariates,
        run_fit_regression,
        None,
        partial(regression.fit_corrected_regression, is_logistic=family == "binomial"),
    )


def _run_compare_runs(results):
    # The table repeats the alpha of an item for both labels.
    return ff.compare_runs(results, run="run")["alpha"].sum() / 2


CASES = [
    Case(
        "by_call",
        _generate_choice_results,
        lambda results: ff.by_call(results)["margin"].sum(),
        requests.summarize_requests_pandas,
        requests.summarize_requests_polars,
    ),
    Case(
        "as_wide",
        generate_minimal_results,
        lambda results: ff.as_wide(results)["question_1"].sum(),
        requests.pivot_items_pandas,
        requests.pivot_items_polars,
    ),
    Case(
        "coding_sample",
        generate_minimal_results,
        lambda results: hash_coding_sample(ff.coding_sample(results)),
        sampling.draw_sample_pandas,
        sampling.draw_sample_polars,
    ),
    Case(
        "coding_sample, sizes by group",
        _generate_results_with_design,
        partial(_run_coding_sample, by="source", n=sampling.SIZE_BY_SOURCE),
        None,
        sampling.draw_stratified_sample_polars,
    ),
    Case(
        "coding_sample(cluster=)",
        _generate_results_with_design,
        partial(_run_coding_sample, cluster="thread"),
        None,
        sampling.draw_clusters_polars,
    ),
    Case(
        "coding_sample(previous=)",
        _generate_coded_sample,
        partial(_run_coding_sample, n=sampling.EXTENDED_SAMPLE_SIZE),
        sampling.extend_sample_pandas,
        sampling.extend_sample_polars,
    ),
    Case(
        "plan_sample_size",
        _generate_coded_sample,
        _run_plan_sample_size,
        None,
        partial(prevalence.compute_sample_sizes_polars, half_width=_HALF_WIDTH),
    ),
    Case(
        "prevalence",
        _generate_coded_sample,
        _run_prevalence,
        prevalence.estimate_prevalence_pandas,
        prevalence.estimate_prevalence_polars,
    ),
    Case(
        "prevalence(cluster=), weighted",
        _generate_weighted_sample,
        partial(_run_prevalence, cluster="thread"),
        prevalence.estimate_prevalence_pandas,
        prevalence.estimate_prevalence_polars,
    ),
    Case(
        'prevalence(value="score")',
        _generate_coded_sample,
        _run_score_prevalence,
        prevalence.estimate_prevalence_pandas,
        prevalence.estimate_prevalence_polars,
    ),
    Case(
        'as_wide(value="corrected")',
        _generate_coded_sample,
        partial(_run_as_wide, value="corrected"),
        prevalence.pivot_corrected_pandas,
        prevalence.pivot_corrected_polars,
    ),
    Case(
        'as_wide(value="coded")',
        _generate_coded_sample,
        partial(_run_as_wide, value="coded"),
        prevalence.pivot_coded_pandas,
        prevalence.pivot_coded_polars,
    ),
    _create_regression_case("gaussian"),
    _create_regression_case("binomial"),
    Case(
        "compare_runs",
        _generate_two_runs,
        _run_compare_runs,
        runs.compare_runs_pandas,
        runs.compare_runs_polars,
    ),
    Case(
        "item_report(ci=)",
        _generate_choice_results,
        lambda results: ff.item_report(results, ci=0.95)["share_won_low"].sum(),
        reports.build_interval_report_pandas,
        reports.build_interval_report_polars,
    ),
]
