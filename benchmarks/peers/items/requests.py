"""``by_call`` and ``as_wide`` in pandas and Polars: the tables with one value per request."""

import numpy as np
import pandas as pd
import polars as pl

REQUEST_KEYS = ["id", "item"]
CHOICE_LABELS = ("a", "b", "c", "d")
PROBABILITY = pl.col("prob")


def pivot_labels_pandas(results, keys=REQUEST_KEYS):
    return results.pivot(index=keys, columns="label", values="prob")


def renormalize_requests_polars(results, keys=REQUEST_KEYS, covariates=()):
    """Return one row per request, with the renormalized probability of "yes" as ``p``."""
    yes = pl.when(label="yes").then(PROBABILITY).max()
    return (
        results.lazy()
        .group_by(keys)
        .agg(*map(pl.first, covariates), yes=yes, total=PROBABILITY.sum())
        .with_columns(p=pl.col("yes") / pl.col("total"))
    )


def summarize_requests_pandas(results):
    wide = pivot_labels_pandas(results)
    probabilities = wide.to_numpy()  # Shape (requests, labels).
    sorted_probabilities = np.sort(probabilities)
    totals = probabilities.sum(axis=1)
    columns = {
        "winner": wide.columns.take(probabilities.argmax(axis=1)).where(totals > 0),
        "prob_winner": sorted_probabilities[:, -1] / totals,
        "margin": (sorted_probabilities[:, -1] - sorted_probabilities[:, -2]) / totals,
        "prob_other": 1 - totals,
        "failed": np.isnan(totals),
    }
    return pd.DataFrame(columns, wide.index).reset_index()["margin"].sum()


def summarize_requests_polars(results):
    label_probabilities = [
        pl.when(label=label).then(PROBABILITY).max().alias(label) for label in CHOICE_LABELS
    ]
    highest = pl.col("highest")
    total = pl.col("total")
    winner = pl.coalesce(
        pl.when(pl.col(label) == highest).then(pl.lit(label)) for label in CHOICE_LABELS
    )
    second_highest = pl.max_horizontal(
        pl.when(pl.col("winner") != label).then(label) for label in CHOICE_LABELS
    )
    table = (
        results.lazy()
        .group_by(REQUEST_KEYS)
        .agg(label_probabilities)
        .with_columns(
            highest=pl.max_horizontal(*CHOICE_LABELS),
            total=pl.sum_horizontal(*CHOICE_LABELS, ignore_nulls=False),
        )
        .with_columns(winner=winner)
        .select(
            *REQUEST_KEYS,
            "winner",
            prob_winner=highest / total,
            margin=(highest - second_highest) / total,
            prob_other=1 - total,
            failed=highest.is_null(),
        )
    )
    return table.sort(REQUEST_KEYS).collect()["margin"].sum()


def pivot_items_pandas(results):
    wide = pivot_labels_pandas(results)
    renormalized = wide["yes"] / (wide["yes"] + wide["no"])
    return renormalized.unstack().reset_index()["question_1"].sum()


def pivot_items_polars(results):
    requests = renormalize_requests_polars(results).collect()
    wide = requests.pivot("item", index="id", values="p", sort_columns=True)
    return wide.sort("id")["question_1"].sum()
