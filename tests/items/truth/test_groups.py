"""Tests of matching the group columns of ``truth`` to those of the results."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.items.fixtures import build_results
from tests.items.truth.fixtures import YES_NO_INSTRUMENT, concat_studies
from tests.utils.assertions import (
    assert_columns,
    assert_contract_error,
    assert_frames_equal,
    assert_warns,
)
from tests.utils.frames import to_dict, to_polars


def build_system_study(system, yes_count):
    """Build a study of 20 documents, of which the coder labeled ``yes_count`` as "yes"."""
    results = to_polars(build_results(["yes", "no"], *[[0.6, 0.4]] * 20))
    ids = np.arange(20)
    truth = pl.DataFrame({"id": ids, "item": "q", "label": np.where(ids < yes_count, "yes", "no")})
    return results.with_columns(system=pl.lit(system)), truth.with_columns(system=pl.lit(system))


def build_two_system_study(first_system, second_system):
    """Build a study of two systems with the same document IDs, and true rates of 0.8 and 0.3."""
    return concat_studies(
        [build_system_study(first_system, 16), build_system_study(second_system, 6)]
    )


RESULTS, TRUTH = build_two_system_study("a", "b")
FIRST_SYSTEM_TRUTH = TRUTH.filter(system="a")


def test_coding_sample_to_prevalence_by_group(make_frame):
    docs = TRUTH.select("system", "id", text=pl.format("{}{}", "system", "id"))
    frame = make_frame(RESULTS)

    sample = to_polars(to_dict(ff.coding_sample(frame, n=20, by="system", docs=docs)))
    assert sample.columns == ["system", "id", "item", "label", "sample_prob", "text"]
    keys = sample["system", "id"].rows()
    assert sample["text"].to_list() == [f"{system}{document_id}" for system, document_id in keys]

    truth = sample.drop("label").join(TRUTH, on=["system", "id", "item"])
    table = ff.prevalence(frame, truth=truth, by="system")
    assert_columns(table, {"n_coded": [20] * 4})

    table = ff.prevalence(frame, YES_NO_INSTRUMENT, truth=make_frame(truth), by="system")
    assert_columns(table, {"rate": [0.8, 0.2, 0.3, 0.7]})


def test_prevalence_truth_without_group_column_applies_to_all_groups():
    actual = RESULTS.items.prevalence(truth=FIRST_SYSTEM_TRUTH.drop("system"), by="system")
    assert_columns(actual, {"rate": [0.8, 0.2] * 2})


def test_to_responses_uncoded_group():
    with assert_warns(ff.TruthWarning, "1 item", "('b', 'q')"):
        actual = RESULTS.items.to_responses(truth=FIRST_SYSTEM_TRUTH, by="system")
    assert actual["y"].null_count() == 20


def test_prevalence_unknown_group():
    truth = FIRST_SYSTEM_TRUTH.with_columns(system=pl.lit("c"))
    with assert_contract_error("matches_a_request", "'system'", "'c'", "'a'"):
        RESULTS.items.prevalence(truth=truth, by="system")


@pytest.mark.parametrize(
    "systems",
    [(False, True), (1.0, 2.5), (dt.date(2024, 1, 1), dt.date(2024, 2, 1)), ("a", "")],
    ids=["boolean", "float", "date", "empty_string"],
)
@pytest.mark.parametrize(
    "read_options",
    [{}, {"dtype": {"system": str}, "keep_default_na": False}],
    ids=["inferred_dtype", "string_dtype"],
)
def test_prevalence_groups_after_csv_round_trip(make_local_frame, tmp_path, systems, read_options):
    results, truth = build_two_system_study(*systems)
    truth_path = tmp_path / "truth.csv"
    truth.write_csv(truth_path)
    parsed_truth = pd.read_csv(truth_path, **read_options)

    table = make_local_frame(results).items.prevalence(truth=parsed_truth, by="system")

    yes_rates = to_dict(table)["rate"][::2]
    rate_by_system = dict(zip(sorted(systems), yes_rates, strict=True))
    assert [rate_by_system[system] for system in systems] == pytest.approx([0.8, 0.3])


def test_prevalence_enum_groups_match_strings(make_local_frame):
    frame = make_local_frame(RESULTS.cast({"system": pl.Enum(["b", "a"])}))
    actual = frame.items.prevalence(truth=TRUTH, by="system")
    assert_columns(actual, {"rate": [0.3, 0.7, 0.8, 0.2]})


@pytest.mark.parametrize("separator", [" ", ".", "-", ""], ids=["space", "dot", "hyphen", "none"])
def test_prevalence_normalizes_truth_column_names(separator):
    results = RESULTS.rename({"system": "my_system"}).with_columns(item=pl.lit("is_good"))
    wide_truth = TRUTH.select(
        "id", my_system="system", is_good="label", sample_prob=0.5 + pl.col("id") / 40
    )
    renamed_truth = wide_truth.rename(lambda name: name.title().replace("_", separator))
    actual = results.items.prevalence(truth=renamed_truth, by="my_system")
    expected = results.items.prevalence(truth=wide_truth, by="my_system")
    assert_frames_equal(actual, expected)


@pytest.mark.parametrize("shares_ids", [True, False], ids=["same_ids", "different_ids"])
def test_prevalence_results_filtered_to_one_system(make_frame, shares_ids):
    truth = TRUTH
    if not shares_ids:
        truth = TRUTH.filter((pl.col("id") % 2 == 0) == (pl.col("system") == "b"))
    with assert_warns(ff.TruthWarning, "'system'", "'a'", "'b'"):
        actual = ff.prevalence(
            make_frame(RESULTS.filter(system="b")), YES_NO_INSTRUMENT, truth=truth
        )
    assert_columns(actual, {"rate": [0.3, 0.7]})


def test_to_responses_results_filtered_to_uncoded_system():
    with assert_contract_error("matches_a_request", "'system'", "'a'", "'b'"):
        RESULTS.filter(system="b").items.to_responses(truth=FIRST_SYSTEM_TRUTH)


@pytest.mark.parametrize(
    ("result_values", "truth_values"),
    [
        pytest.param(pl.col("id") % 2, pl.col("id") % 3, id="varies_in_results"),
        pytest.param(pl.lit(None, pl.Int64), pl.col("id") % 3, id="null_in_results"),
        pytest.param(pl.lit(1), pl.when(pl.col("id") < 5).then(1), id="null_in_truth"),
        pytest.param(pl.lit(1), pl.lit("1"), id="other_dtype"),
        pytest.param(pl.concat_list("id"), pl.concat_list("id"), id="lists"),
    ],
)
def test_prevalence_shared_column_does_not_limit_labels(make_frame, result_values, truth_values):
    results = RESULTS.filter(system="a").with_columns(answer=result_values)
    truth = FIRST_SYSTEM_TRUTH.with_columns(answer=truth_values)
    actual = ff.prevalence(make_frame(results), YES_NO_INSTRUMENT, truth=make_frame(truth))
    assert_columns(actual, {"rate": [0.8, 0.2], "n_coded": [20, 20]})


@pytest.mark.parametrize("header", ["System", "system "])
def test_prevalence_constant_column_with_similar_header(make_frame, header):
    results = make_frame(RESULTS.filter(system="a"))

    with assert_warns(ff.TruthWarning, repr(header), "'b'"):
        actual = ff.prevalence(results, truth=TRUTH.rename({"system": header}))

    assert_frames_equal(actual, ff.prevalence(results, truth=FIRST_SYSTEM_TRUTH))


@pytest.mark.parametrize("name", ["system", "coder", "sample_prob"])
def test_prevalence_optional_column_in_index(name):
    truth = TRUTH.to_pandas().assign(coder="ann", sample_prob=1.0).set_index(name)

    with assert_contract_error("column_in_dataframe", repr(name), "reset_index()"):
        ff.prevalence(RESULTS, truth=truth, by="system")


def test_prevalence_period_groups_saved_as_strings():
    results, truth = build_two_system_study("2024-03", "2024-06")
    periods = results.to_pandas().astype({"system": "period[M]"})

    actual = ff.prevalence(periods, truth=truth, by="system")

    expected = ff.prevalence(results, truth=truth, by="system")
    assert_frames_equal(actual.astype({"system": str}), expected)
