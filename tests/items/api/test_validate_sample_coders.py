"""Tests of ``validate_sample`` with several coders."""

import numpy as np
import polars as pl
import pytest

from tests.items.fixtures import build_results, simulate_study
from tests.utils.assertions import assert_columns, assert_mentions, to_approx
from tests.utils.frames import to_polars, to_rows


def compute_reference_alpha(ratings, level):
    """Compute Krippendorff's alpha of ``ratings``, of shape (raters, documents), NaN if unrated."""
    krippendorff = pytest.importorskip("krippendorff")
    return float(krippendorff.alpha(ratings, level_of_measurement=level))


def simulate_crowd_study(coder_count, coders_per_document, document_count=600):
    """Simulate a binary item on which the model and every coder have an error rate of 10%."""
    rng = np.random.default_rng(0)
    true_labels = rng.random(document_count) < 0.5
    is_error = rng.random((coders_per_document + 1, document_count)) < 0.1
    model_answers, *coder_answers = true_labels ^ is_error
    coder_permutations = rng.random((coder_count, document_count)).argsort(axis=0)

    results = build_results([1, 0], *([answer, not answer] for answer in model_answers))
    truth = {
        "id": np.tile(np.arange(document_count), coders_per_document),
        "item": "q",
        "coder": coder_permutations[:coders_per_document].ravel(),
        "label": np.ravel(coder_answers).astype(int),
    }
    return to_polars(results), pl.DataFrame(truth)


def validate_with_unanimous_coders(winners, labels, coder_count):
    """Validate the model's ``winners`` against coders who all assign ``labels``."""
    probabilities_by_winner = {"a": [0.9, 0.1], "b": [0.1, 0.9]}
    probabilities = [probabilities_by_winner[winner] for winner in winners]
    results = to_polars(build_results("ab", *probabilities))
    coder_truth = pl.DataFrame({"id": range(len(labels)), "item": "q", "label": list(labels)})
    truth = pl.concat(coder_truth.with_columns(coder=coder) for coder in range(coder_count))
    return results.items.validate_sample(truth=truth)


@pytest.mark.parametrize("level", ["nominal", "ordinal"])
def test_validate_sample_coders_with_missing_labels(make_local_frame, level):
    results, truth = simulate_study([1, 2, 3], 90, coders=("cy", "ann", "bo"))
    truth = truth.sample(fraction=0.8, seed=0).rename({"coder": "rater", "label": "rating"})

    actual = make_local_frame(results).items.validate_sample(
        truth=truth.to_pandas(), level=level, truth_coder="rater", truth_label="rating"
    )

    coders = ["ann", "bo", "cy"]
    documents = truth.pivot("rater", index="id", values="rating")
    documents = documents.join(results.items.by_call(), on="id")
    winners = documents["winner"].cast(float).to_numpy()
    coder_ratings = [documents[coder].cast(float).to_numpy() for coder in coders]
    alphas = [compute_reference_alpha([winners, ratings], level) for ratings in coder_ratings]
    assert_columns(actual.agreement, {"rater": coders, "alpha": alphas})
    assert list(actual.confusion.columns) == ["item", "rater", "label", "winner", "n"]

    pooled_ratings = np.concatenate(coder_ratings)
    pooled_winners = np.tile(winners, len(coders))
    is_rated = ~np.isnan(pooled_ratings)
    model_alpha = compute_reference_alpha(
        [pooled_winners[is_rated], pooled_ratings[is_rated]], level
    )
    coder_alpha = compute_reference_alpha(coder_ratings, level)
    (row,) = to_rows(actual.coders)
    assert row["model_alpha"] == to_approx(model_alpha)
    assert row["coder_alpha"] == to_approx(coder_alpha)
    assert row["gap"] == to_approx(model_alpha - coder_alpha)
    assert row["gap"] - 0.3 < row["gap_low"] < row["gap"]
    assert row["gap"] < row["gap_high"] < row["gap"] + 0.3
    assert_mentions(repr(actual), f"{row['gap']:.2f} [{row['gap_low']:.2f}, ")


@pytest.mark.parametrize(("coder_count", "coders_per_document"), [(150, 3), (400, 4), (5_000, 4)])
def test_validate_sample_pools_many_coders(coder_count, coders_per_document):
    results, truth = simulate_crowd_study(coder_count, coders_per_document)

    (row,) = to_rows(results.items.validate_sample(truth=truth, n_boot=200).coders)

    ratings = truth.pivot("id", index="coder", values="label").drop("coder")
    expected_alpha = compute_reference_alpha(ratings.cast(float).to_numpy(), "nominal")
    assert row["coder_alpha"] == to_approx(expected_alpha)
    assert row["coder_alpha"] == to_approx(0.64, tolerance=0.05)
    assert -0.15 < row["gap_low"] < 0 < row["gap_high"] < 0.15


@pytest.mark.parametrize("level", ["nominal", "ordinal"])
@pytest.mark.parametrize("prob", [0.0, None], ids=["off_label", "failed"])
def test_validate_sample_coder_alpha_independent_of_model(level, prob):
    results, truth = simulate_study([1, 2, 3], 90, coders="xy")
    expected = results.items.validate_sample(truth=truth, level=level, n_boot=100).coders
    results = results.with_columns(prob=pl.when(pl.col("id") < 8).then(prob).otherwise("prob"))

    actual = results.items.validate_sample(truth=truth, level=level, n_boot=100).coders

    assert_columns(actual, expected["coder_alpha", "n"].to_dict())
    if prob is None:
        results = results.filter(pl.col("id") >= 8)
        remaining = results.items.validate_sample(
            truth=truth.filter(pl.col("id") >= 8), level=level
        )
        assert_columns(actual, {"model_alpha": remaining.coders["model_alpha"]})
    else:
        assert actual["model_alpha"][0] < expected["model_alpha"][0]


def test_validate_sample_coders_without_common_document():
    results, truth = simulate_study("ab", 40)
    truth = truth.with_columns(coder=pl.col("id") % 2)
    actual = results.items.validate_sample(truth=truth)
    assert_columns(actual.coders, {"coder_alpha": [None], "gap_low": [None], "n": [40]})


@pytest.mark.parametrize(
    ("winners", "labels", "expected_kappa"),
    [
        pytest.param("ab" * 10, "ab" * 10, 1, id="perfect_agreement"),
        pytest.param("a" * 20, "ab" * 10, 0, id="constant_model"),
        pytest.param("ab" * 10, "ba" * 10, -1, id="perfect_disagreement"),
    ],
)
def test_validate_sample_small_sample_interval_width(winners, labels, expected_kappa):
    actual = validate_with_unanimous_coders(winners, labels, coder_count=3)

    row = to_rows(actual.agreement)[0] | to_rows(actual.coders)[0]
    assert row["kappa"] == expected_kappa
    for statistic in ("agreement", "kappa", "alpha", "gap"):
        lower_bound = row[f"{statistic}_low"]
        upper_bound = row[f"{statistic}_high"]
        assert lower_bound <= row[statistic] <= upper_bound
        assert 0.1 < upper_bound - lower_bound < 1


def test_validate_sample_single_label_has_null_kappa():
    actual = validate_with_unanimous_coders("a" * 20, "a" * 20, coder_count=2)

    row, _ = to_rows(actual.agreement)
    assert row["agreement"] == 1
    assert row["kappa"] is None
    assert row["alpha_low"] is None
    assert 0.8 < row["agreement_low"] < 0.9
    assert_columns(actual.labels, {"recall": [1, None] * 2, "auc": [None] * 4})
