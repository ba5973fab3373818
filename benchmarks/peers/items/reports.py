"""``report``, ``threshold_sensitivity``, ``inspect_cases`` and ``to_responses``."""

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.checksums import sum_report_columns
from benchmarks.peers.items.intervals import compute_wilson_interval
from benchmarks.peers.items.requests import PROBABILITY, REQUEST_KEYS, pivot_labels_pandas

# The columns of an aggregated request: the probability of "yes", the total over the labels, the
# ratio of the two, and whether the request succeeded.
_RAW = pl.col("raw")
_TOTAL = pl.col("total")
_RENORMALIZED = pl.col("renormalized")
_IS_VALID = pl.col("is_valid")

_WINNER = pl.col("label").get(PROBABILITY.arg_max())
_THRESHOLDS = [tenths / 10 for tenths in range(1, 10)]
_CASES_PER_ITEM = 6


def _aggregate_requests_pandas(results, **aggregations):
    rows = results.assign(
        raw=results["prob"].where(results["label"] == "yes", 0), is_valid=results["prob"].notna()
    )
    requests = rows.groupby(REQUEST_KEYS, sort=False).agg(
        raw=("raw", "sum"), total=("prob", "sum"), is_valid=("is_valid", "max"), **aggregations
    )
    return requests.assign(renormalized=requests["raw"] / requests["total"])


def _aggregate_requests_polars(results, *aggregations):
    return (
        results.lazy()
        .with_columns(raw=pl.when(label="yes").then("prob"), is_valid=PROBABILITY.is_not_null())
        .group_by(REQUEST_KEYS)
        .agg(_RAW.max(), _IS_VALID.max(), *aggregations, total=PROBABILITY.sum())
        .with_columns(renormalized=pl.when(_TOTAL > 0).then(_RAW / _TOTAL))
    )


def _is_extreme(probability):
    return (probability <= 0.01) | (probability >= 0.99)


def build_binary_report_pandas(results):
    results = results.assign(on_label=results["top1_token"].isin(["yes", "no"]))
    requests = _aggregate_requests_pandas(
        results, top1_prob=("top1_prob", "first"), on_label=("on_label", "first")
    )
    failure_counts = (~requests["is_valid"]).groupby("item").sum()
    valid_requests = requests[requests["is_valid"]]
    raw = valid_requests["raw"]
    renormalized = valid_requests["renormalized"]
    terms = {
        "endorse_renorm": renormalized >= 0.5,
        "endorse": raw >= 0.5,
        "mean_prob": raw,
        "pct_both_absent": valid_requests["total"] == 0,
        "n_off_label": ~valid_requests["on_label"],
        "pct_extreme": _is_extreme(raw),
        "pct_extreme_renorm": _is_extreme(renormalized),
    }
    sums = pd.DataFrame(terms).groupby("item").sum()
    minimums = valid_requests[["total", "top1_prob"]].groupby("item").min()
    report = sums.div(valid_requests.groupby("item").size(), axis=0).assign(
        n_off_label=sums["n_off_label"],
        n_failed=failure_counts,
        max_prob_other=1 - minimums["total"],
    )
    report["other_vs_median"] = report["max_prob_other"] / report["max_prob_other"].median()
    return sum_report_columns(report)


def build_binary_report_polars(results):
    results = results.lazy().with_columns(on_label=pl.col("top1_token").is_in(["yes", "no"]))
    max_prob_other = pl.col("max_prob_other")
    report = (
        _aggregate_requests_polars(results, pl.col("top1_prob", "on_label").first())
        .group_by("item")
        .agg(
            n=_IS_VALID.sum(),
            endorse_renorm=(_RENORMALIZED >= 0.5).mean(),
            n_endorse_renorm=(_RENORMALIZED >= 0.5).sum(),
            endorse=(_RAW >= 0.5).mean(),
            n_endorse=(_RAW >= 0.5).sum(),
            mean_prob=_RAW.mean(),
            pct_extreme_renorm=_is_extreme(_RENORMALIZED).mean(),
            pct_extreme=_is_extreme(_RAW).mean(),
            pct_both_absent=pl.when(_IS_VALID).then(_TOTAL == 0).mean(),
            max_prob_other=pl.when(_IS_VALID).then(1 - _TOTAL).max(),
            min_top1=pl.col("top1_prob").min(),
            n_off_label=(~pl.col("on_label")).sum(),
            n_failed=(~_IS_VALID).sum(),
        )
        .with_columns(other_vs_median=max_prob_other / max_prob_other.median())
        .sort("item")
    )
    return sum_report_columns(report.collect())


def build_choice_report_pandas(results):
    rows = results.dropna(subset="prob")
    winners = rows.loc[rows.groupby(REQUEST_KEYS, sort=False)["prob"].idxmax()]
    nonzero_winners = winners[winners["prob"] > 0]
    win_counts = nonzero_winners.groupby(["item", "label"]).size().unstack(fill_value=0)
    return win_counts.div(winners.groupby("item").size(), axis=0).stack().max()


def build_choice_report_polars(results):
    """Count one winner per request, even in a tie, and keep labels that never win."""
    rows = results.lazy()
    winners = rows.group_by(REQUEST_KEYS).agg(_WINNER, PROBABILITY.max()).drop_nulls("prob")
    win_counts = winners.group_by("item", "label").agg(pl.len(), n_won=(PROBABILITY > 0).sum())
    report = (
        rows.select("item", "label")
        .unique()
        .join(win_counts, on=["item", "label"], how="left")
        .fill_null(0)
        .with_columns(share_won=pl.col("n_won") / pl.col("len").sum().over("item"))
    )
    return report.sort("item", "label").collect()["share_won"].max()


def build_interval_report_pandas(results):
    winners = pivot_labels_pandas(results).dropna().idxmax(axis=1)
    win_counts = winners.groupby("item").value_counts()
    request_counts = win_counts.groupby("item").transform("sum")
    win_rates = win_counts / request_counts
    low, high = compute_wilson_interval(win_rates, request_counts)
    report = pd.DataFrame({"n_won": win_counts, "share_won": win_rates, "low": low, "high": high})
    return report["low"].sum()


def build_interval_report_polars(results):
    winners = results.lazy().drop_nulls("prob").group_by(REQUEST_KEYS).agg(_WINNER)
    request_count = pl.col("len").sum().over("item")
    win_rate = pl.col("len") / request_count
    low, high = compute_wilson_interval(win_rate, request_count)
    win_counts = winners.group_by("item", "label").len()
    report = win_counts.with_columns(share_won=win_rate, low=low, high=high)
    return report.sort("item", "label").collect()["low"].sum()


def apply_thresholds_pandas(results):
    renormalized = _aggregate_requests_pandas(results)["renormalized"].dropna()
    masks = pd.DataFrame({threshold: renormalized >= threshold for threshold in _THRESHOLDS})
    masks_by_item = masks.groupby("item")
    columns = {"n_endorse": masks_by_item.sum().stack(), "endorse": masks_by_item.mean().stack()}
    return pd.concat(columns, axis=1)["endorse"].sum()


def apply_thresholds_polars(results):
    counts = [(threshold <= _RENORMALIZED).sum().alias(str(threshold)) for threshold in _THRESHOLDS]
    table = (
        _aggregate_requests_polars(results)
        .group_by("item")
        .agg(*counts, n=_RENORMALIZED.count())
        .unpivot(index=["item", "n"], variable_name="threshold", value_name="n_endorse")
        .with_columns(endorse=pl.col("n_endorse") / pl.col("n"))
    )
    return table.sort("item", "threshold").collect()["endorse"].sum()


def find_uncertain_cases_pandas(results):
    requests = _aggregate_requests_pandas(results, top1_token=("top1_token", "first"))
    requests = requests.reset_index()
    requests["margin"] = (2 * requests["renormalized"] - 1).abs()
    smallest_margins = requests.groupby("item")["margin"].nsmallest(_CASES_PER_ITEM)
    cases = requests.loc[smallest_margins.index.get_level_values(1)]
    cases = cases.assign(
        winner=np.where(cases["renormalized"] >= 0.5, "yes", "no"), prob_other=1 - cases["total"]
    )
    return cases["margin"].sum()


def find_uncertain_cases_polars(results):
    winner = pl.when(_RENORMALIZED >= 0.5).then(pl.lit("yes")).otherwise(pl.lit("no"))
    cases = (
        _aggregate_requests_polars(results, pl.col("top1_token").first())
        .with_columns(margin=(2 * _RENORMALIZED - 1).abs())
        .filter(pl.col("margin").rank("ordinal").over("item") <= _CASES_PER_ITEM)
        .with_columns(winner=winner, prob_other=1 - _TOTAL)
    )
    return cases.sort("item", "margin").collect()["margin"].sum()


def build_responses_pandas(results, truth):
    requests = _aggregate_requests_pandas(results).reset_index()
    responses = requests.merge(truth, on=REQUEST_KEYS, how="left")
    responses = responses.assign(y=responses["label"] == "yes").sort_values(REQUEST_KEYS)
    return (responses["renormalized"] * responses["y"]).sum()


def build_responses_polars(results, truth):
    responses = (
        _aggregate_requests_polars(results)
        .join(truth.lazy(), on=REQUEST_KEYS, how="left")
        .select(*REQUEST_KEYS, "renormalized", y=pl.col("label") == "yes")
        .sort(REQUEST_KEYS)
        .collect()
    )
    return (responses["renormalized"] * responses["y"]).sum()
