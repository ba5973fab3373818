"""``prevalence``, ``plan_sample_size``, and ``as_wide`` with ``truth``, in pandas and Polars.

The regression estimator fits, for each item, a weighted line from the model's probability ``p`` to
the coded label ``y``. The weights ``w`` are the inverse inclusion probabilities, normalized to a
sum of 1 per item. If the results have a column ``thread``, it is the cluster.
"""

import pandas as pd
import polars as pl

from benchmarks.checksums import sum_item_squares
from benchmarks.peers.items.intervals import compute_wilson_interval, compute_wilson_sample_size
from benchmarks.peers.items.requests import (
    REQUEST_KEYS,
    pivot_labels_pandas,
    renormalize_requests_polars,
)


def _fit_regression_pandas(results, truth):
    """Return one row per request, with ``fitted`` and ``weighted_residual`` (0 if not coded)."""
    wide = pivot_labels_pandas(results, [*REQUEST_KEYS, *results.columns.intersection(["thread"])])
    requests = (wide["yes"] / (wide["yes"] + wide["no"])).fillna(0.5).rename("p").reset_index()
    labels = truth[REQUEST_KEYS].assign(
        y=1.0 * (truth["label"] == "yes"), w=1 / truth.get("sample_prob", 1)
    )
    labels = labels.assign(w=labels["w"] / labels.groupby("item")["w"].transform("sum"))
    coded = requests.merge(labels)

    w = coded["w"]
    y = coded["y"]
    p = coded["p"]
    moments = pd.DataFrame(
        {
            "coded_count": 1,
            "mean_y": w * y,
            "mean_p": w * p,
            "mean_yp": w * y * p,
            "mean_pp": w * p * p,
        }
    )
    fits = moments.groupby(coded["item"]).sum()
    fits = fits.assign(request_count=requests.groupby("item").size())
    covariance = fits["mean_yp"] - fits["mean_y"] * fits["mean_p"]
    variance = fits["mean_pp"] - fits["mean_p"] ** 2
    max_slope = 1 / (1 - fits["coded_count"] / fits["request_count"]).clip(lower=0.5)
    fits["slope"] = (covariance / variance).clip(0, max_slope)

    requests = requests.merge(coded[[*REQUEST_KEYS, "y", "w"]], how="left")
    requests = requests.join(fits[["mean_y", "mean_p", "slope", "request_count"]], on="item")
    fitted = requests["mean_y"] + requests["slope"] * (requests["p"] - requests["mean_p"])
    weighted_residuals = (requests["w"] * (requests["y"] - fitted)).fillna(0)
    return requests.assign(fitted=fitted, weighted_residual=weighted_residuals)


def estimate_prevalence_pandas(results, truth):
    requests = _fit_regression_pandas(results, truth)
    rates = requests.groupby("item")["fitted"].mean()
    deviations = (requests["fitted"] - requests["item"].map(rates)) / requests["request_count"]
    units = requests.assign(deviation=deviations)
    if "thread" in requests:
        clusters = units.groupby(["item", "thread"], as_index=False)
        units = clusters[["deviation", "weighted_residual", "w"]].sum()
    influences = units["deviation"] + units["weighted_residual"] / (1 - units["w"].fillna(0))
    max_weights = requests.groupby("item")["w"].max()
    variances = (influences**2).groupby(units["item"]).sum() + max_weights**2 / 2
    low, high = compute_wilson_interval(rates, rates * (1 - rates) / variances)
    return pd.DataFrame({"rate": rates, "low": low, "high": high})["rate"].sum()


def _encode_truth_polars(truth):
    """Return the keys, ``y`` and ``w`` of each coded request."""
    weight = 1 / pl.col("sample_prob") if "sample_prob" in truth.columns else pl.lit(1.0)
    labels = truth.lazy().select(*REQUEST_KEYS, y=(pl.col("label") == "yes").cast(float), w=weight)
    return labels.with_columns(pl.col("w") / pl.sum("w").over("item"))


def _fit_regression_polars(results, truth, covariates=()):
    """Return one row per request, with ``fitted`` and ``weighted_residual`` (0 if not coded)."""
    keys = [*REQUEST_KEYS, *{"thread"}.intersection(results.collect_schema())]
    # Collected because two branches of the query read it.
    requests = (
        renormalize_requests_polars(results, keys, covariates)
        .with_columns(pl.col("p").fill_null(0.5))
        .join(_encode_truth_polars(truth), on=REQUEST_KEYS, how="left")
        .collect()
        .lazy()
    )
    w = pl.col("w")
    y = pl.col("y")
    p = pl.col("p")
    mean_y = (w * y).sum()
    mean_p = (w * p).sum()
    covariance = (w * y * p).sum() - mean_y * mean_p
    variance = (w * p * p).sum() - mean_p * mean_p
    max_slope = 1 / (1 - y.count() / pl.len()).clip(0.5)
    fits = requests.group_by("item").agg(
        mean_y=mean_y,
        mean_p=mean_p,
        slope=(covariance / variance).clip(0, max_slope),
        request_count=pl.len(),
        corpus_mean_p=p.mean(),
    )
    return (
        requests.join(fits, on="item")
        .with_columns(fitted=pl.col("mean_y") + pl.col("slope") * (p - pl.col("mean_p")))
        .with_columns(weighted_residual=(w * (y - pl.col("fitted"))).fill_null(0))
    )


def _estimate_rates_polars(results, truth, **aggregations):
    """Return each item's ``rate`` and ``variance``, and ``aggregations`` of its sampling units."""
    slope = pl.col("slope")
    corpus_mean_p = pl.col("corpus_mean_p")
    weight = pl.col("w")
    units = _fit_regression_polars(results, truth).with_columns(
        deviation=slope * (pl.col("p") - corpus_mean_p) / pl.col("request_count"),
        rate=pl.col("mean_y") + slope * (corpus_mean_p - pl.col("mean_p")),
        max_weight=weight,
    )
    if "thread" in results.columns:
        units = units.group_by("item", "thread").agg(
            pl.sum("deviation", "weighted_residual", "w"), pl.max("rate", "max_weight")
        )
    influence = pl.col("deviation") + pl.col("weighted_residual") / (1 - weight.fill_null(0))
    variance = (influence**2).sum() + pl.max("max_weight") ** 2 / 2
    return units.group_by("item").agg(pl.first("rate"), variance=variance, **aggregations)


def estimate_prevalence_polars(results, truth):
    estimates = _estimate_rates_polars(results, truth)
    rate = pl.col("rate")
    low, high = compute_wilson_interval(rate, rate * (1 - rate) / pl.col("variance"))
    return estimates.select("item", rate, low=low, high=high).collect()["rate"].sum()


def compute_sample_sizes_polars(results, truth, half_width):
    pilots = _estimate_rates_polars(
        results, truth, corpus_variance=(pl.col("deviation") ** 2).sum(), n_coded=pl.count("y")
    )
    rate = pl.col("rate")
    corpus_variance = pl.col("corpus_variance")
    max_variance = rate * (1 - rate) / compute_wilson_sample_size(rate, half_width)
    growth = (pl.col("variance") - corpus_variance) / (max_variance - corpus_variance)
    plan = pilots.select("item", "n_coded", n_required=(growth * pl.col("n_coded")).ceil())
    return plan.collect()["n_required"].sum()


def pivot_corrected_pandas(results, truth):
    requests = _fit_regression_pandas(results, truth)
    corrections = requests["request_count"] * requests["weighted_residual"]
    requests["value"] = requests["fitted"] + corrections
    return sum_item_squares(requests.pivot(index="id", columns="item", values="value"))


def compute_corrected_values_polars(results, truth, covariates=()):
    """Return one row per request, with the corrected indicator of "yes" as ``value``."""
    value = pl.col("fitted") + pl.col("request_count") * pl.col("weighted_residual")
    return _fit_regression_polars(results, truth, covariates).with_columns(value=value)


def pivot_corrected_polars(results, truth):
    requests = (
        compute_corrected_values_polars(results, truth).select(*REQUEST_KEYS, "value").collect()
    )
    return sum_item_squares(requests.pivot("item", index="id", values="value").sort("id"))


def pivot_coded_pandas(results, truth):
    labels = truth.assign(y=1.0 * (truth["label"] == "yes"))
    coded = labels.pivot(index="id", columns="item", values="y")
    wide = coded.reindex(results["id"].drop_duplicates().sort_values())
    return sum_item_squares(wide.assign(sample_prob=len(coded) / len(wide)))


def pivot_coded_polars(results, truth):
    coded = _encode_truth_polars(truth).collect().pivot("item", index="id", values="y")
    documents = results.lazy().select(pl.col("id").unique().sort())
    wide = documents.join(coded.lazy(), on="id", how="left", maintain_order="left")
    return sum_item_squares(wide.with_columns(sample_prob=len(coded) / pl.len()).collect())
