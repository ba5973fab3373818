"""``coding_sample`` in pandas and Polars."""

import numpy as np
import polars as pl

from benchmarks.checksums import hash_coding_sample, hash_extended_sample
from benchmarks.peers.items.requests import REQUEST_KEYS

EXTENDED_SAMPLE_SIZE = 400
SIZE_BY_SOURCE = {"blog": 15, "news": 35}
_SAMPLE_SIZE = 200
_NULL_LABEL = pl.lit(None, pl.String)


def _create_generator():
    """Return the random stream of ``coding_sample``."""
    return np.random.default_rng([0, int.from_bytes(b"coding sample")])


def _draw_indices(unit_count, sample_size=_SAMPLE_SIZE, is_previous=False):
    """Return indices into the sorted units. Those of the mask ``is_previous`` come first."""
    random_keys = _create_generator().random(unit_count) - is_previous
    indices = random_keys.argpartition(min(sample_size, unit_count - 1))[:sample_size]
    return indices[random_keys[indices].argsort()]


def _join_requests_pandas(results, sampled_ids):
    requests = results.loc[results["id"].isin(sampled_ids), REQUEST_KEYS].drop_duplicates()
    return sampled_ids.to_frame().merge(requests)


def draw_sample_pandas(results):
    document_ids = results["id"].drop_duplicates().sort_values()
    sampled_ids = document_ids.iloc[_draw_indices(len(document_ids))]
    return hash_coding_sample(_join_requests_pandas(results, sampled_ids).assign(label=None))


def extend_sample_pandas(results, previous):
    document_ids = results["id"].drop_duplicates().sort_values()
    is_previous = document_ids.isin(previous["id"]).to_numpy()
    indices = _draw_indices(len(document_ids), EXTENDED_SAMPLE_SIZE, is_previous)
    sample = _join_requests_pandas(results, document_ids.iloc[indices]).merge(previous, how="left")
    return hash_extended_sample(sample.assign(sample_prob=len(indices) / len(document_ids)))


def _collect_units(results, key):
    return results.lazy().select(pl.col(key).unique().sort()).collect()


def _join_requests_polars(results, sampled_units, key="id"):
    """Return the requests of ``sampled_units``, in the order of those, and then by document."""
    is_sampled = pl.col(key).is_in(sampled_units[key].implode())
    requests = results.lazy().filter(is_sampled).select({key, *REQUEST_KEYS}).unique()
    if key != "id":
        requests = requests.sort("id")
    return sampled_units.lazy().join(requests, on=key, maintain_order="left_right")


def draw_sample_polars(results):
    documents = _collect_units(results, "id")
    sample = _join_requests_polars(results, documents[_draw_indices(len(documents))])
    return hash_coding_sample(sample.with_columns(label=_NULL_LABEL).collect())


def extend_sample_polars(results, previous):
    documents = _collect_units(results, "id")
    is_previous = documents["id"].is_in(previous["id"].implode()).to_numpy()
    indices = _draw_indices(len(documents), EXTENDED_SAMPLE_SIZE, is_previous)
    sample = (
        _join_requests_polars(results, documents[indices])
        .join(previous.lazy(), on=REQUEST_KEYS, how="left", maintain_order="left")
        .with_columns(sample_prob=len(indices) / len(documents))
    )
    return hash_extended_sample(sample.collect())


def draw_clusters_polars(results):
    threads = _collect_units(results, "thread")
    indices = _draw_indices(len(threads))
    sample = _join_requests_polars(results, threads[indices], "thread")
    sample = sample.with_columns(label=_NULL_LABEL, sample_prob=len(indices) / len(threads))
    return hash_extended_sample(sample.collect())


def draw_stratified_sample_polars(results):
    documents = results.lazy().group_by("id").agg(pl.first("source")).sort("id").collect()
    rng = _create_generator()
    documents = documents.with_columns(random_key=rng.random(len(documents)))
    strata = []
    for source, size in SIZE_BY_SOURCE.items():
        stratum = documents.filter(source=source)
        sheet_order = (np.arange(size) + rng.random(size)) / size
        drawn = stratum.bottom_k(size, by="random_key").sort("random_key")
        strata.append(drawn.with_columns(sheet_order=sheet_order, sample_prob=size / len(stratum)))
    sampled_documents = pl.concat(strata).sort("sheet_order").drop("random_key", "sheet_order")
    sample = _join_requests_polars(results, sampled_documents)
    return hash_extended_sample(sample.with_columns(label=_NULL_LABEL).collect())
