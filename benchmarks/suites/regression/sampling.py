"""Repeated samples from a real corpus, for ``fit_regression`` and ``plan_sample_size``."""

import numpy as np
import polars as pl
import statsmodels.api as sm

import fig_frames as ff
from benchmarks.simulation.coded_samples import draw_stacked_samples

PILOT_SIZE = 100
_RUNS_PER_CALL = 100
_FAMILIES = {"gaussian": sm.families.Gaussian, "binomial": sm.families.Binomial}


def draw_runs(corpus, design, run_count):
    """Return pairs of results and truth. Each run is a sample, and the item is named ``y``."""
    results, truth = draw_stacked_samples(corpus, design, run_count)
    results = results.with_columns(x=corpus["x"].gather(results["id"]))
    batches = []
    for frame in (results, truth):
        frame = frame.with_columns(run="item", item=pl.lit("y"))
        frame = frame.with_columns(batch=pl.col("run") // _RUNS_PER_CALL)
        batches.append(frame.partition_by("batch", include_key=False))
    return list(zip(*batches, strict=True))


def measure_slope_coverage(corpus, batches, formula, family):
    """Return the proportion of intervals that contain statsmodels' slope on the whole corpus."""
    outcome, predictor = (corpus[name].cast(float).to_numpy() for name in formula.split(" ~ "))
    model = sm.GLM(outcome, sm.add_constant(predictor), _FAMILIES[family]())
    true_slope = float(model.fit().params[1])
    tables = []
    for results, truth in batches:
        cluster = "cluster" if "cluster" in results.columns else None
        options = {"truth": truth, "family": family, "by": "run", "cluster": cluster}
        tables.append(ff.fit_regression(results, formula, **options))
    slopes = pl.concat(tables).filter(pl.col("term") != "Intercept")
    return ((slopes["low"] <= true_slope) & (true_slope <= slopes["high"])).mean()


def measure_planned_half_widths(corpus, half_width, run_count):
    """Extend each pilot to its planned size, and return those sizes and the half-widths reached.

    If the plan is null, the whole corpus is coded.
    """
    results, _ = draw_stacked_samples(corpus, "plain", run_count)
    rng = np.random.default_rng(2)
    orders = [rng.permutation(len(corpus)) for _ in range(run_count)]

    def build_truth(sizes):
        ids = np.concatenate([order[:size] for order, size in zip(orders, sizes, strict=True)])
        labels = np.where(corpus["y"].to_numpy()[ids], "Yes", "No")
        return pl.DataFrame(
            {"id": ids, "item": np.arange(run_count).repeat(sizes), "label": labels}
        )

    pilots = build_truth([PILOT_SIZE] * run_count)
    plans = ff.plan_sample_size(results, truth=pilots, half_width=half_width)
    sizes = plans.filter(label="Yes").sort("item")["n_required"].fill_null(len(corpus))
    rates = ff.prevalence(results, truth=build_truth(sizes.to_list())).filter(label="Yes")
    return sizes, (rates["rate_high"] - rates["rate_low"]) / 2
