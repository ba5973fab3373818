"""Seeded synthetic inputs, as polars frames. Many cases share the cached ones."""

from functools import lru_cache

import numpy as np
import polars as pl

DATASET_COUNT = 4
_CACHE_SIZE = 6
"""Two shapes of input, in each of three sizes."""


def generate_responses(
    row_count, item_count, student_count, *, grouped=False, skewed=False, train_ratio=3, seed=0
):
    """Return an eval frame with two models, ``y_pred`` and ``rival``, and a train frame.

    ``grouped`` sorts the rows by student, and ``skewed`` draws items from a Zipf distribution.
    The train frame has ``train_ratio`` times as many rows as the eval frame.
    """
    rng = np.random.default_rng(seed)
    base_rates = rng.beta(4, 2, item_count).clip(0.05, 0.95)

    def draw_outcomes(count):
        if skewed:
            item_ids = (rng.zipf(1.2, count) - 1) % item_count
        else:
            item_ids = rng.integers(item_count, size=count)
        is_correct = rng.random(count) < base_rates[item_ids]
        return {"item_id": item_ids, "y": is_correct.astype(np.int64)}

    columns = draw_outcomes(row_count)
    student_ids = rng.integers(student_count, size=row_count)
    columns["student_id"] = np.sort(student_ids) if grouped else student_ids
    columns["skill"] = columns["item_id"] % 20
    for model, noise_scale in (("y_pred", 0.05), ("rival", 0.1)):
        noise = rng.normal(0, noise_scale, row_count)
        columns[model] = (base_rates[columns["item_id"]] + noise).clip(0.01, 0.99)
    train_columns = draw_outcomes(int(train_ratio * row_count))
    return pl.DataFrame(columns), pl.DataFrame(train_columns)


@lru_cache(_CACHE_SIZE)
def generate_response_log(row_count):
    """Return eval and train frames with the shape of a real log.

    There are 20 to 700 rows per student, shuffled, and up to 13,000 items.
    """
    item_count = min(max(row_count // 50, 50), 13_000)
    responses, train = generate_responses(row_count, item_count, 1)
    rng = np.random.default_rng(1)
    log_lengths = rng.uniform(np.log(20), np.log(700), row_count // 20)
    # The upper limit ensures that a small frame still has 20 students.
    sequence_lengths = np.exp(log_lengths).astype(int).clip(max=max(row_count // 20, 20))
    student_ids = sequence_lengths.cumsum().searchsorted(rng.permutation(row_count), "right")
    return responses.with_columns(student_id=student_ids), train


def generate_eval_log(row_count):
    return generate_response_log(row_count)[:1]


def generate_log_with_folds(row_count):
    responses, _ = generate_response_log(row_count)
    return [responses.with_columns(fold=pl.col("student_id") % 5)]


def generate_log_with_datasets(row_count):
    responses, train = generate_response_log(row_count)
    return [
        responses.with_columns(dataset=pl.col("student_id") % DATASET_COUNT),
        train.with_columns(dataset=pl.int_range(pl.len()) % DATASET_COUNT),
    ]


def generate_log_with_seeds(row_count, seed_count=5):
    """Return ``row_count`` eval rows: copies of one log, each with its own predictions."""
    responses, train = generate_response_log(row_count // seed_count)
    rng = np.random.default_rng(2)
    runs = []
    for seed in range(seed_count):
        noise = pl.Series(rng.normal(0, 0.03, len(responses)))
        predictions = (pl.col("y_pred", "rival") + noise).clip(0.01, 0.99)
        runs.append(responses.with_columns(predictions, seed=pl.lit(seed, pl.Int64)))
    return [pl.concat(runs, rechunk=True), train]


def with_string_ids(frame):
    """Convert each ``*_id`` column to strings such as ``"item_12"``."""
    id_columns = [name for name in frame.columns if name.endswith("_id")]
    return frame.with_columns(
        (name[:4] + "_" + pl.col(name).cast(pl.String)).alias(name) for name in id_columns
    ).rechunk()


def generate_item_results(document_count, labels=("yes", "no"), item_count=5):
    """Return a results frame with one row per document, item and label. 1% of requests fail."""
    rng = np.random.default_rng(0)
    request_count = document_count * item_count
    # Shape (requests, labels + 1). The last column is the probability of an off-label token.
    probabilities = rng.dirichlet([0.5] * len(labels) + [0.05], request_count)
    request_indices, label_indices = np.divmod(np.arange(request_count * len(labels)), len(labels))
    is_failed = pl.lit(pl.Series(rng.random(request_count)[request_indices] < 0.01))
    top_tokens = pl.Series([*labels, "The"]).gather(probabilities.argmax(axis=1)[request_indices])
    return pl.select(
        id="doc_" + pl.lit(pl.Series(request_indices // item_count)).cast(pl.String),
        item="question_" + pl.lit(pl.Series(request_indices % item_count)).cast(pl.String),
        label=pl.Series(labels).gather(label_indices),
        prob=pl.when(~is_failed).then(pl.Series(probabilities[:, :-1].ravel())),
        top1_token=pl.when(~is_failed).then(top_tokens),
        top1_prob=pl.when(~is_failed).then(pl.Series(probabilities.max(axis=1)[request_indices])),
        error=pl.when(is_failed).then(pl.lit("timeout")),
    ).rechunk()


def generate_answers(row_count, distinct_answers, samples_per_request=1):
    """Return a model's answers to four items, drawn from ``distinct_answers``."""
    items = pl.Series(["food", "angry", "sports", "positive"])
    request_indices = np.arange(row_count) // samples_per_request
    answer_indices = np.random.default_rng(0).integers(len(distinct_answers), size=row_count)
    return pl.DataFrame(
        {
            "id": request_indices // len(items),
            "item": items.gather(request_indices % len(items)),
            "label": pl.Series(list(distinct_answers)).gather(answer_indices),
        }
    )


@lru_cache(_CACHE_SIZE)
def generate_minimal_results(row_count, labels=("yes", "no")):
    """Return results of five items, with only the required columns."""
    results = generate_item_results(row_count // (5 * len(labels)), labels)
    return [results.select("id", "item", "label", "prob")]
