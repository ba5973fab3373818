"""``prevalence`` with ppi_py, and ``validate_sample`` with scikit-learn and krippendorff."""

from functools import partial

import krippendorff
import numpy as np
import polars as pl
from ppi_py import ppi_mean_ci
from sklearn.metrics import accuracy_score, cohen_kappa_score


def estimate_prevalence(results, truth):
    """Sum the rates of "yes". ppi_py gets our slope as its ``lam``, so that the rates match."""
    wide = results.pivot(index=["item", "id"], columns="label", values="prob")
    renormalized = (wide["yes"] / wide.sum(axis=1)).fillna(0.5)
    rate_sum = 0.0
    for item, coded in truth.groupby("item"):
        corpus_p = renormalized[item]
        coded_p = corpus_p[coded["id"]].to_numpy()
        y = 1.0 * (coded["label"] == "yes").to_numpy()
        max_slope = len(corpus_p) / (len(corpus_p) - len(y))
        slope = np.clip(np.polyfit(coded_p, y, 1)[0], 0, max_slope)
        interval = ppi_mean_ci(y, coded_p, corpus_p.to_numpy(), alpha=0.05, lam=slope)
        rate_sum += np.mean(interval)
    return rate_sum


def compute_agreement(results, truth, level, resample_count):
    """Sum the agreement, kappa and alpha of the model, and bootstrap their intervals."""
    winners = (
        results.drop_nulls("prob")
        .group_by("id", "item")
        .agg(winner=pl.col("label").get(pl.col("prob").arg_max()))
    )
    pairs = truth.join(winners, on=["id", "item"]).select("label", "winner").cast(int)
    coded_labels, model_labels = pairs.to_numpy().T
    kappa_weights = "quadratic" if level == "ordinal" else None

    def compute_statistics(row_indexer):
        ratings = coded_labels[row_indexer], model_labels[row_indexer]
        return (
            accuracy_score(*ratings),
            cohen_kappa_score(*ratings, weights=kappa_weights),
            krippendorff.alpha(np.array(ratings), level_of_measurement=level),
        )

    rng = np.random.default_rng(0)
    resampled_statistics = [
        compute_statistics(rng.integers(len(pairs), size=len(pairs))) for _ in range(resample_count)
    ]
    np.quantile(resampled_statistics, [0.025, 0.975], axis=0)
    return sum(compute_statistics(slice(None)))


def compute_coder_agreement(truth, resample_count, rng):
    """Return the coders' alpha, after resampling it and comparing each coder with the model.

    Unlike ``validate_sample``, this builds neither intervals nor a table of the coders.
    """
    for coder_rows in truth.partition_by("coder"):
        coded_labels = coder_rows["label"].to_numpy()
        model_labels = coder_rows["winner"].cast(int).to_numpy()
        accuracy_score(coded_labels, model_labels)
        cohen_kappa_score(coded_labels, model_labels, labels=[0, 1])
    votes = truth.group_by("id").agg(no=pl.len() - pl.sum("label"), yes=pl.sum("label"))
    vote_counts = votes.drop("id").to_numpy()  # Shape (documents, 2).
    compute_alpha = partial(krippendorff.alpha, level_of_measurement="nominal")
    for _ in range(resample_count):
        row_indices = rng.integers(len(vote_counts), size=len(vote_counts))
        compute_alpha(value_counts=vote_counts[row_indices])
    return compute_alpha(value_counts=vote_counts)
