"""Tests of ``coding_sample``."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.items.fixtures import build_results, simulate_study
from tests.utils.assertions import (
    assert_columns,
    assert_contract_error,
    assert_frames_equal,
    assert_raises,
    assert_warns,
)
from tests.utils.frames import to_dict, to_polars
from tests.utils.paths import TEST_DATA_DIRECTORY

# Item "z" has requests for 60 documents, and item "a" for the first 30 of them.
RESULTS = pl.concat(
    to_polars(build_results(["yes", "no"], *[[0.7, 0.3]] * document_count, item=item))
    for item, document_count in [("z", 60), ("a", 30)]
).with_columns(half=pl.col("id") % 2)
SINGLE_ITEM_RESULTS = RESULTS.filter(item="z")
# The sources have 600, 300 and 100 documents, and the threads have 1 to 63.
CORPUS, CORPUS_TRUTH = simulate_study(["no", "yes"], 1_000)
CORPUS = CORPUS.with_columns(
    source=(pl.col("id") % 10).replace_strict({0: None, 1: "b", 2: "b", 3: "b"}, default="a"),
    thread=pl.col("id").sqrt().cast(int),
)
SIZE_BY_SOURCE = {"a": 60, "b": 40, None: 20}


def fill_labels(sample):
    labels = CORPUS_TRUTH["label"].gather(sample["id"])
    return sample.with_columns(label=labels)


def test_coding_sample_blind_shuffled_and_reproducible(make_frame):
    texts = [f"text {document_id}" for document_id in range(60)]
    docs = pl.DataFrame({"id": range(60), "text": texts})
    instrument = ff.Instrument(labels=["yes", "no"], items=["z", "a"])

    with assert_warns(ff.TruthWarning, "'a'", "20"):
        sample = ff.coding_sample(make_frame(RESULTS.reverse()), instrument, docs=docs, n=20)

    actual = to_dict(sample)
    sampled_ids = list(dict.fromkeys(actual["id"]))
    assert len(sampled_ids) == 20
    assert sampled_ids != sorted(sampled_ids)

    # The order of the draw is independent of the backend, the row order and `n`.
    smaller_sample = SINGLE_ITEM_RESULTS.items.coding_sample(n=8)
    assert sampled_ids[:8] == smaller_sample["id"].unique(maintain_order=True).to_list()

    expected = {"id": [], "item": [], "label": [], "text": []}
    for document_id in sampled_ids:
        items = ["z", "a"] if document_id < 30 else ["z"]
        for item in items:
            expected["id"].append(document_id)
            expected["item"].append(item)
            expected["label"].append(None)
            expected["text"].append(texts[document_id])
    assert actual == expected


def test_coding_sample_uniform_inclusion_probability():
    sampled_ids = pl.concat(
        SINGLE_ITEM_RESULTS.items.coding_sample(n=30, seed=seed)["id"].unique()
        for seed in range(100)
    )
    inclusion_counts = sampled_ids.value_counts()["count"]
    assert len(inclusion_counts) == 60
    assert inclusion_counts.min() >= 30
    assert inclusion_counts.max() <= 70


@pytest.mark.parametrize("seed", range(3))
def test_coding_sample_independent_of_numpy_draw_with_same_seed(seed):
    results = to_polars(build_results("ab", *[[1, 0]] * 2_000))
    is_in_tuning_set = np.random.default_rng(seed).random(2_000) < 0.1
    sample = results.items.coding_sample(seed=seed)
    overlap_count = is_in_tuning_set[sample["id"]].sum()
    assert 5 < overlap_count < 40


def test_coding_sample_stratified(make_local_frame):
    frame = make_local_frame(SINGLE_ITEM_RESULTS)
    docs = SINGLE_ITEM_RESULTS["id", "half"].unique()

    actual = to_dict(frame.items.coding_sample(n=4, by="half", docs=docs))

    assert list(actual) == ["half", "id", "item", "label", "sample_prob"]
    assert actual["sample_prob"] == [4 / 30] * 8
    assert sorted(actual["half"]) == [0] * 4 + [1] * 4
    assert actual["half"] == [document_id % 2 for document_id in actual["id"]]


@pytest.mark.parametrize(
    ("options", "expected_row_count"),
    [
        pytest.param({"n": 4, "by": "run"}, 8, id="by_run"),
        pytest.param({"n": 999}, 60, id="n_exceeds_document_count"),
    ],
)
def test_coding_sample_concatenated_runs(make_local_frame, options, expected_row_count):
    runs = pl.concat(SINGLE_ITEM_RESULTS.with_columns(run=run) for run in (1, 2))
    actual = make_local_frame(runs).items.coding_sample(**options)
    assert len(actual) == expected_row_count


def test_coding_sample_document_missing_from_docs(make_local_frame):
    results, _ = simulate_study("ab", 3)
    docs = make_local_frame({"id": [0, 1], "text": ["a", "b"]})
    with assert_contract_error("has_every_document", "docs", "2") as error_info:
        ff.coding_sample(results, docs=docs)
    assert len(error_info.value.failure_cases) == 1


@pytest.mark.parametrize(
    ("options", "file_name"),
    [({"n": 12}, "draw_0.3.0.csv"), ({"n": 4, "by": "source"}, "draw_by_source_0.3.0.csv")],
    ids=["plain", "stratified"],
)
def test_coding_sample_draws_same_documents_as_release(options, file_name):
    expected = pl.read_csv(TEST_DATA_DIRECTORY / "draws" / file_name)
    actual = CORPUS.items.coding_sample(seed=7, **options).drop("label")
    if "by" in options:  # That release did not interleave the groups evenly.
        actual = actual.sort("source", maintain_order=True)
        expected = expected.sort("source", maintain_order=True)
    assert_frames_equal(actual, expected)


def test_coding_sample_sizes_per_group(make_frame):
    sample = ff.coding_sample(make_frame(CORPUS), n=SIZE_BY_SOURCE, by="source")

    actual = to_polars(to_dict(sample))
    for source, size in SIZE_BY_SOURCE.items():
        is_in_group = pl.col("source").eq_missing(source)
        expected = CORPUS.items.coding_sample(n=size, by="source").filter(is_in_group)
        assert_frames_equal(actual.filter(is_in_group), expected)
        # Each leading part of the sheet has the same proportion of the group, up to rounding.
        leading_counts = actual.select(is_in_group.cum_sum()).to_series().to_numpy()
        assert np.abs(leading_counts - np.arange(1, 121) * size / 120).max() < 2


def test_coding_sample_row_index_does_not_reveal_group():
    sample = CORPUS.drop_nulls("source").items.coding_sample(n=100, by="source")
    assert 0.3 < (sample["source"][::2] == "a").mean() < 0.7


def test_coding_sample_sizes_for_several_columns():
    results = CORPUS.with_columns(is_late=pl.col("id") >= 500).drop_nulls("source")
    sizes = {("a", False): 1, ("a", True): 2, ("b", False): 3, ("b", True): 999}
    sample = results.items.coding_sample(n=pd.Series(sizes), by=["source", "is_late"])
    actual = sample.group_by("source", "is_late", "sample_prob").len().sort("source", "is_late")
    assert_columns(actual, {"len": [1, 2, 3, 150], "sample_prob": [1 / 300, 2 / 300, 3 / 150, 1]})


@pytest.mark.parametrize(
    ("options", "fragments"),
    [
        pytest.param({"n": SIZE_BY_SOURCE}, ["`by`"], id="without_by"),
        pytest.param({"n": {"a": 5, "b": 5}, "by": "source"}, ["None"], id="missing_group"),
        pytest.param({"n": SIZE_BY_SOURCE | {"c": 5}, "by": "source"}, ["'c'"], id="unknown_group"),
        pytest.param({"n": SIZE_BY_SOURCE | {"b": 0}, "by": "source"}, ["'b'", "0"], id="zero"),
    ],
)
def test_coding_sample_invalid_sizes(options, fragments):
    with assert_raises(ValueError, "`n", *fragments):
        CORPUS.items.coding_sample(**options)


def test_coding_sample_items_cover_different_documents():
    results = CORPUS.with_columns(item=pl.format("q{}", pl.col("id") % 4))
    with assert_warns(ff.TruthWarning, "4 items", "40") as records:
        sample = results.items.coding_sample(n=40)
    for item, count in sample["item"].value_counts().rows():
        assert f"{item!r} has {count}" in str(records[0].message)


def test_coding_sample_cluster(make_frame):
    docs = CORPUS.select("id", "thread", text=pl.format("text {}", "id")).unique()

    sample = ff.coding_sample(make_frame(CORPUS), n=8, cluster="thread", docs=docs)

    actual = to_polars(to_dict(sample))
    assert actual.columns == ["thread", "id", "item", "label", "sample_prob", "text"]
    assert actual["thread"].rle().len() == actual["thread"].n_unique() == 8
    expected = docs.join(CORPUS.items.coding_sample(n=8, cluster="thread"), "thread", how="semi")
    assert_frames_equal(actual.select(expected.columns).sort("id"), expected.sort("id"))
    assert set(actual["sample_prob"]) == {8 / 32}


def test_coding_sample_document_in_several_clusters():
    results = pl.concat(SINGLE_ITEM_RESULTS.with_columns(thread=thread) for thread in (1, 2))
    with assert_contract_error("one_value_per_document", "'thread'", "0, 1"):
        results.items.coding_sample(cluster="thread")


@pytest.mark.parametrize(
    ("options", "first_size", "size"),
    [({}, 30, 80), ({"by": "source"}, 10, SIZE_BY_SOURCE), ({"cluster": "thread"}, 8, 12)],
    ids=["plain", "stratified", "clustered"],
)
def test_coding_sample_previous(make_frame, options, first_size, size):
    previous = fill_labels(CORPUS.items.coding_sample(n=first_size, seed=1, **options))

    sample = ff.coding_sample(make_frame(CORPUS), n=size, previous=make_frame(previous), **options)

    actual = to_polars(to_dict(sample))
    assert actual["id"].is_unique().all()
    labeled_rows = actual.drop_nulls("label")["id", "label"]
    assert_frames_equal(labeled_rows.sort("id"), previous["id", "label"].sort("id"))
    unit = options.get("cluster", "id")
    assert (1 / actual.unique(unit)["sample_prob"]).sum() == pytest.approx(CORPUS[unit].n_unique())
    assert actual[unit].n_unique() == CORPUS.items.coding_sample(n=size, **options)[unit].n_unique()


def test_coding_sample_blank_previous_equals_larger_draw():
    previous = CORPUS.items.coding_sample(n=10, by="source")
    actual = CORPUS.items.coding_sample(n=30, by="source", previous=previous)
    assert_frames_equal(actual, CORPUS.items.coding_sample(n=30, by="source"))


def test_coding_sample_previous_larger_than_n():
    previous = fill_labels(CORPUS.items.coding_sample(n=50, by="source"))[:40]
    actual = CORPUS.items.coding_sample(n=1, by="source", previous=previous)
    source_size = pl.col("source").replace_strict({"a": 600, "b": 300, None: 100})
    expected = previous.with_columns(sample_prob=pl.len().over("source") / source_size)
    assert_frames_equal(actual.sort("id"), expected.sort("id"))


@pytest.mark.parametrize("is_wide", [False, True], ids=["long", "wide"])
def test_coding_sample_previous_with_coders(is_wide):
    sample = fill_labels(CORPUS.items.coding_sample(n=30, seed=1))
    truth = pl.concat(sample.with_columns(coder=pl.lit(coder)) for coder in "xy")
    previous = truth.with_columns(pl.col("label").str.to_uppercase())
    if is_wide:
        previous = previous.pivot("item", values="label")

    actual = CORPUS.items.coding_sample(n=40, previous=previous)

    assert actual.columns == ["id", "item", "coder", "label", "sample_prob"]
    assert actual["coder"].null_count() == actual["label"].null_count() == 10
    labeled_rows = actual.drop_nulls("label").select(truth.columns)
    assert_frames_equal(labeled_rows.sort("id", "coder"), truth.sort("id", "coder"))


def test_coding_sample_previous_of_smaller_corpus():
    results = CORPUS.with_columns(wave=pl.col("id") // 700)
    previous = fill_labels(results.filter(wave=0).items.coding_sample(n=70))
    with assert_contract_error("random_sample", "by="):
        results.items.coding_sample(n=100, previous=previous)

    actual = results.items.coding_sample(n={0: 70, 1: 60}, by="wave", previous=previous)

    assert (actual["label"].is_null() == (actual["wave"] == 1)).all()
    assert_columns(actual.sort("wave"), {"sample_prob": [0.1] * 70 + [0.2] * 60})


@pytest.mark.parametrize(
    ("previous_options", "options", "fragment"),
    [
        pytest.param({"by": "source"}, {}, "'sample_prob'", id="other_strata"),
        pytest.param({}, {"cluster": "thread"}, "'thread'", id="documents_as_clusters"),
        pytest.param({"cluster": "thread"}, {}, "'thread'", id="clusters_as_documents"),
    ],
)
def test_coding_sample_previous_of_other_design(previous_options, options, fragment):
    previous = CORPUS.items.coding_sample(n=12, **previous_options)
    with assert_contract_error("random_sample", fragment):
        CORPUS.items.coding_sample(previous=previous, **options)
    actual = CORPUS.items.coding_sample(previous=previous, ignore_checks="random_sample", **options)
    assert set(previous["id"]) <= set(actual["id"])


def test_coding_sample_sizes_by_period():
    months = pd.period_range("2024-03", periods=2, freq="M")
    results = SINGLE_ITEM_RESULTS.to_pandas()
    results["month"] = months.take(results["half"])

    sample = ff.coding_sample(results, by="month", n={months[0]: 3, months[1]: 5})

    assert sample["month"].value_counts().to_dict() == {months[0]: 3, months[1]: 5}


def test_coding_sample_previous_renames_coder_column():
    previous = fill_labels(ff.coding_sample(CORPUS, n=20)).with_columns(rater=pl.lit("ann"))

    sample = ff.coding_sample(CORPUS, n=30, previous=previous, truth_coder="rater")

    assert sample["coder"].drop_nulls().to_list() == ["ann"] * 20
