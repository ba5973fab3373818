"""Simulated studies with covariates, and a model whose errors depend on them."""

import numpy as np
import polars as pl

YES_NO = ("no", "yes")
TONES = ("angry", "calm", "sad")


def simulate_documents(document_count=300, labels=YES_NO, seed=0):
    """Return one row per document, with the coders' label ``q`` and the model's ``winner``.

    ``outcome`` and ``is_shared`` depend on the label. The model errs more where ``x`` is high.
    """
    rng = np.random.default_rng(seed)
    label_count = len(labels)
    authors = np.arange(document_count) // 5
    rng.shuffle(authors)
    x = rng.normal(size=document_count)
    latent = x + rng.normal(size=document_count)[authors] + rng.logistic(size=document_count)
    codes = np.digitize(latent, np.linspace(-2, 2, label_count + 1)[1:-1])
    is_wrong = rng.random(document_count) < np.where(x > 0, 0.35, 0.1)
    return pl.DataFrame(
        {
            "id": range(document_count),
            "author": authors,
            "x": x,
            "source": rng.choice(["web", "app", "mail"], document_count),
            "outcome": codes + x + rng.normal(size=document_count),
            "is_shared": (codes - 0.5 + rng.logistic(size=document_count) > 0).astype(int),
            "q": np.take(labels, codes),
            "winner": np.take(labels, np.where(is_wrong, 0, codes)),
        }
    )


def to_results(documents, labels=YES_NO, item="q"):
    is_winner = pl.col("label") == pl.col("winner")
    results = documents.join(pl.DataFrame({"label": labels}), how="cross")
    results = results.with_columns(item=pl.lit(item), prob=0.05 + 0.6 * is_winner)
    return results.drop("q", "winner")


def to_truth(documents, item="q"):
    return documents.select("id", item=pl.lit(item), label="q")


def draw_sample(documents, size, seed=0):
    rng = np.random.default_rng(seed)
    return documents[rng.choice(len(documents), size, replace=False)]
