"""Simulated studies and pytest marks for the tests of the functions that accept ``truth``."""

import polars as pl
import pytest

import fig_frames as ff
from tests.items.fixtures import simulate_study


def concat_studies(studies):
    """Concatenate ``(results, truth)`` pairs into one such pair."""
    results_frames, truth_frames = zip(*studies, strict=True)
    return pl.concat(results_frames), pl.concat(truth_frames)


def _compute_responses(results, **options):
    return ff.to_responses(results, target=4, **options)


def _compute_confusion_table(results, **options):
    return ff.validate_sample(results, **options).confusion


YES_NO_INSTRUMENT = ff.Instrument(
    labels=["yes", "no"], variants={"yes": ["ja", 1], "no": ["nein", 0]}
)

# Two items and 60 documents. Coders "x" and "y" labeled all of them in TWO_CODER_TRUTH, and
# BINARY_TRUTH has the labels of "x" for the first 40.
BINARY_RESULTS, TWO_CODER_TRUTH = concat_studies(
    simulate_study(["no", "yes"], 60, seed=seed, coders="xy", item=item)
    for seed, item in enumerate("qr")
)
BINARY_TRUTH = TWO_CODER_TRUTH.filter(pl.col("id") < 40, coder="x").drop("coder")

# One item with numeric labels, and 12 documents that are all coded.
NUMERIC_RESULTS, _truth_with_coder = simulate_study([1, 2, 4], 12, item="negative")
NUMERIC_TRUTH = _truth_with_coder.drop("coder")

# Each function takes NUMERIC_RESULTS and ``truth``, and returns one table.
parametrize_truth_functions = pytest.mark.parametrize(
    "compute_table",
    [_compute_responses, ff.prevalence, _compute_confusion_table],
    ids=["to_responses", "prevalence", "validate_sample"],
)

# The keyword selects the warning that no coded document has some label. Any other TruthWarning
# remains an error.
ignore_unobserved_label_warning = pytest.mark.filterwarnings(
    "ignore:.*upper bound:fig_frames.TruthWarning"
)
