"""Simulated training seeds on several data sets, and the coverage of the intervals of their means.

A run of a model adds normal noise to its logits: one term for the run, and one for each item. The
true value of a statistic is its mean over many runs on all students.
"""

import polars as pl
from scipy.special import expit, logit

import fig_frames as ff
from benchmarks.simulation.student_samples import compute_interval_coverage, resample_students

MODELS = ["y_pred", "pred_pfa"]
METRICS = ["auc", "log_loss"]
STATISTICS = ["fig_v", "fig_v_pooled", "gain", "gain_pooled", "auc", "log_loss", "diff", "diff_auc"]
MEAN_NAME = "mean"
_NOISE_SD = 0.15


def simulate_runs(studies, seed_count, rng):
    """Repeat ``studies`` once per seed, with new noise for every study, seed and model."""
    study_indices = studies["study"].to_numpy()
    item_indices = studies["item_id"].rank("dense").to_numpy()
    shape = (study_indices.max() + 1, item_indices.max() + 1)
    logits = {name: logit(studies[name].to_numpy().clip(1e-6, 1 - 1e-6)) for name in MODELS}
    runs = []
    for seed in range(seed_count):
        predictions = {}
        for name in MODELS:
            noise = rng.normal(0, _NOISE_SD, shape) + rng.normal(0, _NOISE_SD, (shape[0], 1))
            predictions[name] = expit(logits[name] + noise[study_indices, item_indices])
        runs.append(studies.with_columns(seed=pl.lit(seed), **predictions))
    return pl.concat(runs)


def sample_studies(populations, student_count, study_count, seed_count, rng):
    """Resample each data set's students. ``seed_count=None`` keeps the real predictions."""
    frames = []
    for population in populations:
        studies = resample_students(population, student_count, study_count, rng)
        frames.append(simulate_runs(studies, seed_count, rng) if seed_count else studies)
    return pl.concat(frames)


def compute_estimates(studies, train, by):
    """Return the columns of ``summary`` and ``compare`` for each group of ``by``."""
    options = {"by": by, "dataset": "dataset", "metrics": METRICS}
    if "seed" in studies.columns:
        options["replicate"] = "seed"
    scores = ff.summary(studies, train, **options)
    differences = ff.compare(studies, train, against=MODELS[1], **options)
    return scores.hstack(differences.select("^diff.*$"))


def compute_true_values(populations, train, seed_count, rng):
    """Return each statistic by data set, and its mean over data sets under ``MEAN_NAME``."""
    tables = []
    for population in populations:
        study = population.with_columns(study=pl.lit(0))
        runs = simulate_runs(study, seed_count, rng) if seed_count else study
        tables.append(compute_estimates(runs, train, "dataset").select("dataset", *STATISTICS))
    table = pl.concat(tables)
    true_values = {row["dataset"]: row for row in table.iter_rows(named=True)}
    return true_values | {MEAN_NAME: table.select(STATISTICS).mean().row(0, named=True)}


def compute_design_coverage(studies, train, true_values):
    """Return the coverage of each statistic, under the keys of ``true_values``."""
    by_dataset = compute_estimates(studies, train, ["study", "dataset"])
    tables = {name: table for (name,), table in by_dataset.group_by("dataset")}
    tables[MEAN_NAME] = compute_estimates(studies, train, "study")
    return {
        name: {
            statistic: compute_interval_coverage(tables[name], statistic, values[statistic])
            for statistic in STATISTICS
        }
        for name, values in true_values.items()
    }
