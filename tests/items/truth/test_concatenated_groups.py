"""Tests that a fault in one group or item is found beside a larger group without that fault."""

import numpy as np
import polars as pl
import pytest

import fig_frames as ff
from tests.items.fixtures import simulate_study
from tests.items.truth.fixtures import (
    YES_NO_INSTRUMENT,
    concat_studies,
    ignore_unobserved_label_warning,
)
from tests.utils.assertions import assert_columns, assert_contract_error, assert_warns


def build_group(lang, corpus_size, first_id, item="q"):
    """Simulate one group, with a label for every document, in random order."""
    results, truth = simulate_study(["no", "yes"], corpus_size, seed=first_id, item=item)
    columns = {"id": pl.col("id") + first_id, "lang": pl.lit(lang)}
    truth = truth.drop("coder").sample(fraction=1, shuffle=True, seed=0)
    return results.with_columns(**columns), truth.with_columns(**columns)


def keep_labels(truth, condition):
    return truth.with_columns(label=pl.when(condition).then("label"))


def append_to_large_group(small_truth, **large_columns):
    return pl.concat([LARGE_TRUTH.with_columns(**large_columns), small_truth], how="diagonal")


def build_rare_label_study(key, sample_size):
    """Build 50 values of the column ``key``, each with a sample in which 3% are "yes"."""
    rng = np.random.default_rng(0)
    results, truth = simulate_study(["no", "yes"], 50 * 100, skill=0)
    value = pl.format("{}_{}", pl.lit(key), pl.col("id") % 50).alias(key)
    labels = np.where(rng.random(len(truth)) < 0.03, "yes", "no")
    truth = truth.drop("coder").with_columns(value, label=pl.Series(labels))
    truth = truth.sample(fraction=1, shuffle=True, seed=0).group_by(key).head(sample_size)
    return results.with_columns(value), truth.sort(key, maintain_order=True)


LARGE_RESULTS, LARGE_LABELS = build_group("en", 4000, 0)
SMALL_RESULTS, SMALL_LABELS = build_group("sw", 400, 10_000)
RESULTS = pl.concat([LARGE_RESULTS, SMALL_RESULTS])
LARGE_TRUTH = LARGE_LABELS.head(1000)
SMALL_TRUTH = SMALL_LABELS.head(80)
ROW_INDEX = pl.int_range(pl.len())
IS_YES = pl.col("label") == "yes"

parametrize_dropped_columns = pytest.mark.parametrize(
    "dropped_columns", [[], ["lang"]], ids=["with_group_column", "without_group_column"]
)


@parametrize_dropped_columns
def test_truth_null_used_as_label_in_one_group(make_frame, dropped_columns):
    truth = append_to_large_group(keep_labels(SMALL_TRUTH, IS_YES)).drop(dropped_columns)
    with assert_contract_error("not_nullable", "('sw', 'q')", "'yes'"):
        ff.prevalence(make_frame(RESULTS), truth=truth, by="lang")


def test_truth_null_used_as_label_by_one_coder_in_one_group():
    complete_truth = append_to_large_group(SMALL_TRUTH)
    truth = pl.concat(
        [
            complete_truth.with_columns(coder=pl.lit("x")),
            append_to_large_group(keep_labels(SMALL_TRUTH, IS_YES)).with_columns(coder=pl.lit("y")),
        ]
    )
    with assert_contract_error("not_nullable", "('sw', 'q', 'y')"):
        ff.prevalence(RESULTS, truth=truth, by="lang")


@parametrize_dropped_columns
def test_truth_many_blanks_in_one_group(make_frame, dropped_columns):
    truth = append_to_large_group(keep_labels(SMALL_TRUTH, ROW_INDEX >= 31)).drop(dropped_columns)
    with assert_warns(ff.TruthWarning, "31 of", "80 labels", "('sw', 'q')"):
        ff.prevalence(make_frame(RESULTS), truth=truth, by="lang")


def test_truth_many_blanks_in_one_item():
    results, labels = build_group("sw", 400, 10_000, item="r")
    truth = append_to_large_group(keep_labels(labels.head(80), ROW_INDEX >= 31))
    with assert_warns(ff.TruthWarning, "31 of", "80 labels", "'r'"):
        ff.prevalence(pl.concat([LARGE_RESULTS, results]), truth=truth)


def test_truth_many_blanks_of_one_coder():
    sheet = keep_labels(LARGE_TRUTH.head(80), ROW_INDEX >= 31).with_columns(coder=pl.lit("y"))
    with assert_warns(ff.TruthWarning, "31 of", "80 labels", "('q', 'y')"):
        ff.prevalence(LARGE_RESULTS, truth=append_to_large_group(sheet, coder=pl.lit("x")))


def test_truth_many_blanks_beside_group_that_lists_same_ids():
    results, labels = build_group("sw", 400, 0)
    truth = pl.concat([LARGE_LABELS, keep_labels(labels.head(80), ROW_INDEX >= 31)])
    with assert_warns(ff.TruthWarning, "31 of", "('sw', 'q')"):
        ff.prevalence(pl.concat([LARGE_RESULTS, results]), truth=truth, by="lang")


def test_as_wide_item_unevenly_coded_in_one_group():
    second_truth = append_to_large_group(keep_labels(SMALL_TRUTH, ROW_INDEX >= 40))
    results, truth = concat_studies(
        [
            (RESULTS, append_to_large_group(SMALL_TRUTH)),
            (RESULTS.with_columns(item=pl.lit("r")), second_truth.with_columns(item=pl.lit("r"))),
        ]
    )
    with assert_warns(ff.TruthWarning, "sample_prob", "('sw', 'r')"):
        ff.as_wide(results, truth=truth, value="coded", by="lang")


@pytest.mark.parametrize("large_value", [None, 1.0], ids=["null", "constant"])
@pytest.mark.parametrize("name", ["inclusion_prob", "p"])
def test_prevalence_misnamed_sample_prob_in_one_group(name, large_value):
    small_truth = SMALL_LABELS.group_by("label").head(40)
    sizes = SMALL_LABELS.group_by("label").agg((40 / pl.len()).alias(name))
    large_columns = {name: pl.lit(large_value, pl.Float64)}
    truth = append_to_large_group(small_truth.join(sizes, on="label"), **large_columns)
    with assert_contract_error("random_sample", repr(name), "('sw', 'q')"):
        ff.prevalence(RESULTS, truth=truth, by="lang")


@pytest.mark.filterwarnings("ignore::fig_frames.TruthWarning")
@pytest.mark.parametrize("coded_count", [1000, 300], ids=["finished", "unfinished"])
def test_prevalence_sample_prob_too_high_in_one_group(coded_count):
    truth = append_to_large_group(SMALL_TRUTH.with_columns(sample_prob=0.9), sample_prob=0.25)
    truth = keep_labels(truth, (pl.col("lang") == "sw") | (coded_count > ROW_INDEX))
    with assert_contract_error("random_sample", "'sample_prob'", "('sw', 'q')"):
        ff.prevalence(RESULTS, truth=truth, by="lang")


def test_prevalence_uncoded_stratum_in_one_group():
    source = (pl.col("id") % 10 == 0).alias("source")
    small_truth = SMALL_LABELS.filter(~source).head(36).with_columns(sample_prob=0.1)
    truth = append_to_large_group(small_truth, sample_prob=0.25)
    with assert_contract_error("random_sample", "'source'", "('sw', 'q')"):
        ff.prevalence(RESULTS.with_columns(source), truth=truth, by="lang")


def test_prevalence_whole_clusters_in_one_group():
    thread = (pl.col("id") // 4).alias("thread")
    truth = append_to_large_group(SMALL_LABELS.filter(thread % 5 == 0))
    with assert_contract_error("random_sample", "'thread'", "('sw', 'q')"):
        ff.prevalence(RESULTS.with_columns(thread), truth=truth, by="lang")


def test_coding_sample_previous_partial_clusters_in_one_group():
    thread = (pl.col("id") // 4).alias("thread")
    previous = pl.concat([LARGE_LABELS.filter(thread % 5 == 0), SMALL_TRUTH])
    with assert_contract_error("random_sample", "'thread'", "('sw', 'q')"):
        ff.coding_sample(
            RESULTS.with_columns(thread), by="lang", cluster="thread", previous=previous
        )


def test_truth_one_wide_column_equals_answers():
    answers = LARGE_LABELS.drop("lang").with_columns(item=pl.lit("r"))
    results = ff.from_labels(
        pl.concat([LARGE_LABELS.drop("lang"), answers]).sort("id"), YES_NO_INSTRUMENT
    )
    truth = LARGE_TRUTH.select("id", q=pl.col("label").shuffle(seed=0), r="label")
    with assert_warns(ff.TruthWarning, "1,000 labels", "'r'", "truth_label="):
        ff.prevalence(results, YES_NO_INSTRUMENT, truth=truth)


def test_truth_unknown_item_with_id_of_another_group():
    results, labels = build_group("sw", 400, 0)
    small_truth = labels.with_columns(item=pl.when(id=0).then(pl.lit("other")).otherwise("item"))
    truth = pl.concat([LARGE_LABELS, small_truth])
    with assert_warns(ff.TruthWarning, "'other'"):
        ff.prevalence(pl.concat([LARGE_RESULTS, results]), truth=truth, by="lang")


@ignore_unobserved_label_warning
@pytest.mark.parametrize(("key", "by"), [("lang", "lang"), ("item", None)])
def test_truth_accidental_blanks_in_many_small_samples(key, by):
    results, truth = build_rare_label_study(key, 12)
    actual = ff.prevalence(results, truth=keep_labels(truth, ROW_INDEX % 100 > 0), by=by)
    assert actual["n_coded"].sum() == 2 * (600 - 6)


@ignore_unobserved_label_warning
def test_truth_unfinished_sheet_with_many_uniform_groups():
    results, truth = build_rare_label_study("lang", 40)
    with assert_warns(ff.TruthWarning, "1,000 of", "2,000 labels"):
        actual = ff.prevalence(results, truth=keep_labels(truth, ROW_INDEX % 2 == 0), by="lang")
    assert_columns(actual, {"n_coded": [20] * 100})


@ignore_unobserved_label_warning
def test_truth_whole_corpus_with_one_uniform_group():
    large_truth = keep_labels(LARGE_LABELS, ROW_INDEX < 1000)
    small_truth = keep_labels(SMALL_LABELS.with_columns(label=pl.lit("no")), ROW_INDEX < 20)
    actual = ff.prevalence(RESULTS, truth=pl.concat([large_truth, small_truth]), by="lang")
    assert_columns(actual, {"n_coded": [1000, 1000, 20, 20]})


@pytest.mark.parametrize("by", [None, "lang"])
@pytest.mark.parametrize("is_no_blank", [False, True], ids=["rare_label", "null_used_as_label"])
def test_truth_unfinished_sheet_with_uniform_item(by, is_no_blank):
    results = pl.concat([SMALL_RESULTS, SMALL_RESULTS.with_columns(item=pl.lit("r"))])
    sheet = keep_labels(SMALL_LABELS.head(200), ROW_INDEX < 100)
    uniform_sheet = sheet.with_columns(
        pl.col("label").replace("no", None if is_no_blank else "yes")
    )
    truth = pl.concat([sheet, uniform_sheet.with_columns(item=pl.lit("r"))])
    with (
        assert_contract_error("not_nullable", "'r'", "'yes'")
        if is_no_blank
        else assert_warns(ff.TruthWarning, "200 of", "400 labels")
    ):
        ff.prevalence(results, truth=truth, by=by)
