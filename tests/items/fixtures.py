"""Stored cases, simulated studies and a real study for the tests of ``.items``."""

import json

import numpy as np
import polars as pl

import fig_frames as ff
from tests.utils.frames import to_polars
from tests.utils.paths import CODING_DIRECTORY, TEST_DATA_DIRECTORY

CASES_DIRECTORY = TEST_DATA_DIRECTORY / "items"
CASE_NAMES = sorted(path.name for path in CASES_DIRECTORY.iterdir() if path.is_dir())

RESULTS = {
    "id": ["d1", "d1", "d2", "d2", "d3", "d3"],
    "item": ["q"] * 6,
    "label": ["no", "yes"] * 3,
    "prob": [0.1, 0.8, 0.3, 0.45, 0.9, 0.1],
}


def load_case(name):
    """Load the results, the instrument and the parsed ``case.json`` of a stored case."""
    case = json.loads((CASES_DIRECTORY / name / "case.json").read_text(encoding="utf-8"))
    results = pl.read_parquet(CASES_DIRECTORY / name / "results.parquet")
    return results, ff.Instrument(**case["instrument"]), case


def build_results(labels, *probabilities, item="q"):
    """Build the columns of a results frame, with one request per list in ``probabilities``."""
    request_count = len(probabilities)
    return {
        "id": [index for index in range(request_count) for _ in labels],
        "item": [item] * len(labels) * request_count,
        "label": list(labels) * request_count,
        "prob": [None if p is None else float(p) for request in probabilities for p in request],
    }


def simulate_study(labels, n_documents, *, seed=0, skill=2.0, coders=("ann",), item="q"):
    """Simulate a model's results, and each coder's label for every document."""
    rng = np.random.default_rng(seed)
    label_count = len(labels)
    label_weights = np.arange(1, label_count + 1)
    true_codes = rng.choice(label_count, n_documents, p=label_weights / label_weights.sum())
    noise = rng.normal(size=(n_documents, label_count))
    odds = np.exp(skill * np.eye(label_count)[true_codes] + noise)
    probabilities = 0.9 * odds / odds.sum(axis=1, keepdims=True)
    results = to_polars(build_results(labels, *probabilities, item=item))

    sheets = []
    for coder in coders:
        is_random = rng.random(n_documents) < 0.15
        label_codes = np.where(is_random, rng.choice(label_count, n_documents), true_codes)
        sheet = {"id": range(n_documents), "item": item, "coder": coder}
        sheets.append(pl.DataFrame(sheet | {"label": [labels[code] for code in label_codes]}))
    return results, pl.concat(sheets)


def load_real_study(label_expression):
    """Load a sentiment classifier's results, and up to 20 people's ratings of each document.

    ``label_expression`` is a polars expression that converts a rating to a label.
    """
    results = pl.read_parquet(CODING_DIRECTORY / "classifier_results.parquet")
    ratings = pl.read_parquet(CODING_DIRECTORY / "ratings.parquet")
    return results, ratings.with_columns(item=pl.lit("positive"), label=label_expression)
