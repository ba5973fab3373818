"""``prevalence`` and ``validate_sample`` against ppi_py, scikit-learn and krippendorff."""

import warnings
from functools import partial

import numpy as np
import polars as pl

from benchmarks.data import generate_item_results
from benchmarks.peers.items import libraries
from benchmarks.reporting import format_comparison, format_count, print_header, print_row
from benchmarks.timing import time_interleaved

LABELS_BY_LEVEL = {"nominal": ("1", "0"), "ordinal": ("1", "2", "3", "4", "5")}
_SAMPLE_SIZE = 200
_CODERS_PER_DOCUMENT = 4


def build_prevalence_contenders(document_count):
    results = generate_item_results(document_count).to_pandas()
    sampled_ids = results["id"].drop_duplicates().sample(_SAMPLE_SIZE, random_state=0)
    requests = results[results["id"].isin(sampled_ids) & (results["label"] == "yes")]
    is_yes = np.random.default_rng(0).random(len(requests)) < requests["prob"].fillna(0.5)
    truth = requests[["id", "item"]].assign(label=np.where(is_yes, "yes", "no"))

    def run_prevalence():
        return results.items.prevalence(truth=truth).query("label == 'yes'")["rate"].sum()

    return {
        "fig_frames": run_prevalence,
        "peer": partial(libraries.estimate_prevalence, results, truth),
    }


def build_agreement_contenders(level, document_count, settings):
    labels = LABELS_BY_LEVEL[level]
    resample_count = settings.agreement_resample_count
    results = generate_item_results(document_count, labels, item_count=1)
    coded_labels = pl.Series(np.random.default_rng(0).choice(labels, _SAMPLE_SIZE))
    truth = results.items.coding_sample(n=_SAMPLE_SIZE).with_columns(label=coded_labels)

    def run_validate_sample():
        validation = results.items.validate_sample(truth=truth, level=level, n_boot=resample_count)
        return sum(validation.agreement.select("agreement", "kappa", "alpha").row(0))

    return {
        "fig_frames": run_validate_sample,
        "peer": partial(libraries.compute_agreement, results, truth, level, resample_count),
    }


def build_crowd_contenders(settings):
    """Return contenders for a corpus in which four of many coders label each document.

    Each coder disagrees with the model with probability 0.1.
    """
    coder_count = settings.crowd_coder_count
    document_count = settings.crowd_document_count
    rng = np.random.default_rng(0)
    results = generate_item_results(document_count, LABELS_BY_LEVEL["nominal"], item_count=1)
    first_coder_ids = rng.integers(coder_count, size=(document_count, 1))
    coder_ids = (first_coder_ids + np.arange(_CODERS_PER_DOCUMENT)) % coder_count
    requests = results.items.by_call().drop_nulls("winner")
    coder_lists = pl.Series(coder_ids[: len(requests)].tolist())
    truth = requests.select("id", "item", "winner", coder=coder_lists).explode("coder")
    is_flipped = pl.Series(rng.random(len(truth)) < 0.1)
    truth = truth.with_columns(label=pl.col("winner").cast(int) ^ is_flipped.cast(int))
    resample_count = settings.agreement_resample_count
    return {
        "fig_frames": lambda: results.items.validate_sample(truth=truth).coders["coder_alpha"][0],
        "peer": partial(libraries.compute_coder_agreement, truth, resample_count, rng),
    }


def _print_timing_row(name_cells, contenders, settings, round_count):
    seconds = time_interleaved(contenders, settings, round_count)
    print_row(*name_cells, *format_comparison(seconds["fig_frames"], seconds["peer"]))


def run_suite(settings):
    title = "prevalence of five items, from a pandas frame: milliseconds"
    print_header(title, "Documents", "Ours", "Pivot and ppi_py", "Speedup")
    for document_count in settings.document_counts:
        contenders = build_prevalence_contenders(document_count)
        _print_timing_row([format_count(document_count)], contenders, settings, round_count=3)

    title = (
        f"validate_sample, {_SAMPLE_SIZE} coded documents and "
        f"{settings.agreement_resample_count:,} resamples: milliseconds"
    )
    print_header(title, "Level", "Documents", "Ours", "Loop over the libraries", "Speedup")
    for level in LABELS_BY_LEVEL:
        for document_count in settings.document_counts:
            contenders = build_agreement_contenders(level, document_count, settings)
            name_cells = [level, format_count(document_count)]
            _print_timing_row(name_cells, contenders, settings, round_count=3)

    contenders = build_crowd_contenders(settings)
    name_cells = [
        f"{settings.crowd_coder_count:,} coders",
        f"{format_count(settings.crowd_document_count)}, all coded",
    ]
    with warnings.catch_warnings(action="ignore"):
        _print_timing_row(name_cells, contenders, settings, round_count=1)
