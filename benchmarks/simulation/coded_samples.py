"""Real corpora in which people labeled every document, and sampling designs for them."""

from functools import partial

import numpy as np
import polars as pl

import fig_frames as ff
from benchmarks.real_data import CODING_DIRECTORY

SAMPLE_SIZE = 200


def load_corpora():
    """Return the corpora by name.

    Each has the columns ``y`` (the coders' label), ``p`` (the model's probability), ``group``
    (a stratum) and ``x`` (a boolean predictor).
    """
    sentiment = _load_sentiment_corpus()
    politeness = _load_politeness_corpus()
    is_in_rare_subset = (pl.col("feature_18") == 1) & (pl.col("id") % 8 == 0)
    corpora = {
        "positive": sentiment.with_columns(y=pl.col("rating") > 0),
        "polite": politeness,
        "very positive": sentiment.with_columns(y=pl.col("rating") > 3, p=pl.col("p") ** 10_000),
        "rarely impolite": politeness.with_columns(
            y=~pl.col("y") & is_in_rare_subset, p=(1 - pl.col("p")) * is_in_rare_subset
        ),
    }
    return {name: corpus.select("y", "p", "group", "x") for name, corpus in corpora.items()}


def _load_sentiment_corpus():
    results = pl.read_parquet(CODING_DIRECTORY / "classifier_results.parquet")
    ratings = pl.read_parquet(CODING_DIRECTORY / "ratings.parquet")
    return (
        results.filter(prompt="plain", label="Yes")
        .join(ratings.filter(coder=1), on="id")
        .sort("id")
        .with_columns(group="source", x=pl.col("source") == "news", p="prob")
    )


def _load_politeness_corpus():
    confidence = pl.col("confidence")
    return pl.read_parquet(CODING_DIRECTORY / "politeness.parquet").with_columns(
        group="feature_3",
        x=pl.col("feature_3") == 1,
        p=pl.when(answer="polite").then(confidence).otherwise(1 - confidence),
        y=pl.col("human") == "polite",
    )


def _sample_strata(strata, rng):
    """Draw equally many rows from each stratum. ``strata`` has shape (documents,)."""
    _, stratum_codes = np.unique(strata, return_inverse=True)
    stratum_sizes = np.bincount(stratum_codes)
    sample_sizes = np.minimum(SAMPLE_SIZE // len(stratum_sizes), stratum_sizes)
    row_indices = [
        rng.choice(np.flatnonzero(stratum_codes == code), sample_size, replace=False)
        for code, sample_size in enumerate(sample_sizes)
    ]
    return np.concatenate(row_indices), (sample_sizes / stratum_sizes).repeat(sample_sizes)


def _sample_uniformly(corpus, rng):
    return _sample_strata(np.zeros(len(corpus)), rng)


def _sample_by_group(corpus, rng):
    return _sample_strata(corpus["group"].rank("dense").to_numpy(), rng)


def _sample_by_answer(corpus, rng):
    return _sample_strata(corpus["p"].to_numpy() >= 0.5, rng)


def _sample_by_probability(corpus, rng):
    """Draw a Poisson sample whose inclusion probabilities increase with ``p``."""
    weights = 0.2 + corpus["p"].to_numpy()
    inclusion_probabilities = SAMPLE_SIZE * weights / weights.sum()
    row_indices = np.flatnonzero(rng.random(len(weights)) < inclusion_probabilities)
    return row_indices, inclusion_probabilities[row_indices]


def _sample_clusters(corpus, rng, cluster_count, max_rows_per_cluster=None):
    """Draw ``cluster_count`` clusters, and then up to ``max_rows_per_cluster`` rows of each."""
    if max_rows_per_cluster is None:
        max_rows_per_cluster = len(corpus)
    cluster_codes = corpus["cluster"].to_numpy()
    cluster_sizes = np.bincount(cluster_codes)
    indices_by_cluster = []
    for code in rng.choice(len(cluster_sizes), cluster_count, replace=False):
        shuffled_indices = rng.permutation(np.flatnonzero(cluster_codes == code))
        indices_by_cluster.append(shuffled_indices[:max_rows_per_cluster])
    row_indices = np.concatenate(indices_by_cluster)
    cluster_probability = cluster_count / len(cluster_sizes)
    sampling_fractions = max_rows_per_cluster / cluster_sizes[cluster_codes[row_indices]]
    return row_indices, cluster_probability * np.minimum(sampling_fractions, 1)


def _add_clusters(corpus, mean_cluster_size):
    """Add clusters of unequal size, within which the labels and the model's errors correlate."""
    rng = np.random.default_rng(0)
    y = corpus["y"].to_numpy()
    sort_keys = 2 * y - corpus["p"].to_numpy() + rng.normal(0, 1, len(y))
    is_cluster_boundary = np.append(False, rng.random(len(y) - 1) < 1 / mean_cluster_size)
    cluster_codes_by_rank = np.cumsum(is_cluster_boundary)
    ranks = sort_keys.argsort().argsort()
    return corpus.with_columns(cluster=cluster_codes_by_rank[ranks])


# Each design maps (corpus, rng) to the sampled row indices and their inclusion probabilities.
DESIGNS = {
    "plain": _sample_uniformly,
    "by group": _sample_by_group,
    "by answer": _sample_by_answer,
    "by probability": _sample_by_probability,
    "30 authors": partial(_sample_clusters, cluster_count=30, max_rows_per_cluster=7),
    "whole threads": partial(_sample_clusters, cluster_count=40),
}
MEAN_CLUSTER_SIZES = {"30 authors": 15, "whole threads": 5}


def draw_stacked_samples(corpus, design, sample_count):
    """Return a results frame and a truth frame for ``sample_count`` samples of ``design``.

    Each sample is a separate item, so that one call evaluates all of them.
    """
    if design in MEAN_CLUSTER_SIZES:
        corpus = _add_clusters(corpus, MEAN_CLUSTER_SIZES[design])
    rng = np.random.default_rng(1)
    samples = [DESIGNS[design](corpus, rng) for _ in range(sample_count)]
    indices_by_sample, probabilities_by_sample = zip(*samples, strict=True)
    row_indices = np.concatenate(indices_by_sample)
    sample_sizes = [len(indices) for indices in indices_by_sample]
    truth = pl.DataFrame(
        {
            "id": row_indices,
            "item": np.arange(sample_count).repeat(sample_sizes),
            "label": np.where(corpus["y"].to_numpy()[row_indices], "Yes", "No"),
            "sample_prob": np.concatenate(probabilities_by_sample),
        }
    )

    items = pl.DataFrame({"item": range(sample_count)})
    item_labels = items.join(pl.DataFrame({"label": ["Yes", "No"]}), how="cross")
    results = (
        corpus.drop("y", "group", "x")
        .with_row_index("id")
        .join(item_labels, how="cross")
        .with_columns(prob=pl.when(label="Yes").then("p").otherwise(1 - pl.col("p")))
        .drop("p")
    )
    return results, truth


def compute_slope_coverage(corpus, outcomes):
    """Return the proportion of robust 95% intervals that contain the true slope of ``y`` on ``x``.

    ``outcomes`` has shape (documents, samples), and each column is regressed on ``x``.
    """
    x = corpus["x"].to_numpy()
    y = corpus["y"].to_numpy()
    true_slope = y[x].mean() - y[~x].mean()
    slopes = outcomes[x].mean(axis=0) - outcomes[~x].mean(axis=0)
    variances = sum(group.var(axis=0) / len(group) for group in (outcomes[x], outcomes[~x]))
    return (np.abs(slopes - true_slope) <= 1.96 * np.sqrt(variances)).mean()


def build_study(corpus):
    """Return the results of one item with the columns of every design, and each document's label.

    The last 30% of the documents are the second ``wave``.
    """
    documents = _add_clusters(corpus, MEAN_CLUSTER_SIZES["whole threads"]).with_row_index("id")
    documents = documents.with_columns(
        item=pl.lit("q"),
        answer=pl.col("p") >= 0.5,
        wave=pl.col("id") >= 0.7 * len(documents),
        month=pl.col("id") % 12,
    )
    results = documents.join(pl.DataFrame({"label": ["Yes", "No"]}), how="cross")
    results = results.with_columns(prob=pl.when(label="Yes").then("p").otherwise(1 - pl.col("p")))
    labels = documents.select("id", label=pl.col("y").replace_strict({True: "Yes", False: "No"}))
    return results.drop("y", "p", "x"), labels


def _draw_sheet(results, seed, **options):
    return ff.coding_sample(results, seed=seed, **options)


def _draw_with_own_probabilities(results, seed, design):
    documents = results.filter(label="Yes").rename({"prob": "p"}).sort("id")
    row_indices, probabilities = design(documents, np.random.default_rng(seed))
    return documents[row_indices].select("id", "item", sample_prob=pl.Series(probabilities))


def _draw_extended_sheet(results, seed):
    pilot = _draw_sheet(results, seed, n=100)
    return _draw_sheet(results, seed + 1, n=100, by="answer", previous=pilot)


def _draw_two_waves(results, seed):
    first_wave = _draw_sheet(results.filter(wave=False), seed, n=120)
    return _draw_sheet(results, seed, n={False: 140, True: 100}, by="wave", previous=first_wave)


def _draw_unfinished_sheet(results, seed, coded_count, keeps_blanks):
    sheet = _draw_sheet(results, seed, n=150, by="answer")
    sheet = sheet.with_columns(is_coded=pl.int_range(pl.len()) < coded_count)
    return sheet if keeps_blanks else sheet.filter("is_coded")


# The designs that the guide lists. Each has a function from the results and a seed to a sheet, and
# the options of the analysis.
GUIDE_DESIGNS = {
    "plain": (_draw_sheet, {}),
    "by group": (partial(_draw_sheet, n=70, by="group"), {}),
    "by answer, unequal sizes": (partial(_draw_sheet, n={True: 140, False: 60}, by="answer"), {}),
    "by answer, rates by month": (partial(_draw_sheet, n=100, by="answer"), {"by": "month"}),
    "own probabilities": (partial(_draw_with_own_probabilities, design=_sample_by_probability), {}),
    "whole clusters": (partial(_draw_sheet, n=40, cluster="cluster"), {"cluster": "cluster"}),
    "clusters by wave": (
        partial(_draw_sheet, n=25, by="wave", cluster="cluster"),
        {"cluster": "cluster"},
    ),
    "two per cluster": (
        partial(
            _draw_with_own_probabilities,
            design=partial(_sample_clusters, cluster_count=100, max_rows_per_cluster=2),
        ),
        {"cluster": "cluster"},
    ),
    "two systems": (partial(_draw_sheet, n=100, by="system"), {"by": "system"}),
    "extended pilot": (_draw_extended_sheet, {}),
    "grown corpus": (_draw_two_waves, {}),
    "stopped at 60%, rows dropped": (
        partial(_draw_unfinished_sheet, coded_count=180, keeps_blanks=False),
        {},
    ),
    "stopped at 30%, rows blank": (
        partial(_draw_unfinished_sheet, coded_count=90, keeps_blanks=True),
        {},
    ),
}


def iter_guide_samples(results, labels, design, seeds):
    """Yield the results, the truth and the options of one honest sample for each of ``seeds``."""
    draw_sheet, options = GUIDE_DESIGNS[design]
    if options.get("by") == "system":
        results = pl.concat(results.with_columns(system=system) for system in (1, 2))
    for seed in seeds:
        truth = draw_sheet(results, seed).drop("label", strict=False).join(labels, on="id")
        if "is_coded" in truth.columns:
            truth = truth.with_columns(label=pl.when("is_coded").then("label")).drop("is_coded")
        yield results, truth, options
