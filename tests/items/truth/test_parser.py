"""Tests of parsing ``truth``: its column names, its long and wide layouts, and its labels."""

import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.items.fixtures import build_results, simulate_study
from tests.items.truth.fixtures import (
    BINARY_RESULTS,
    BINARY_TRUTH,
    NUMERIC_RESULTS,
    NUMERIC_TRUTH,
    TWO_CODER_TRUTH,
    YES_NO_INSTRUMENT,
    parametrize_truth_functions,
)
from tests.utils.assertions import (
    assert_columns,
    assert_contract_error,
    assert_frames_equal,
    assert_raises,
    assert_warns,
)
from tests.utils.frames import to_dict, to_polars

WIDE_TRUTH = BINARY_TRUTH.pivot("item", index="id", values="label")
LIST_LABEL_TRUTH = BINARY_TRUTH.with_columns(pl.concat_list("label"))

parametrize_numerically_equal_labels = pytest.mark.parametrize(
    "labels", [["1.1", "1.10"], ["01", "1"]], ids=["trailing_zero", "leading_zero"]
)


@pytest.fixture
def none_label_study(tmp_path):
    """Return a study with the label "None", and the path of its truth with the first label null."""
    results, truth = simulate_study(["Some", "None"], 40)
    truth_path = tmp_path / "truth.csv"
    truth.with_columns(label=pl.when(pl.col("id") > 0).then("label")).write_csv(truth_path)
    return results, truth, truth_path


@parametrize_truth_functions
def test_truth_unnormalized_values_and_unused_rows(make_local_frame, compute_table):
    templates = ["{}.0", " {} ", "{}"] * 4
    formatted_labels = [
        template.format(label)
        for template, label in zip(templates, NUMERIC_TRUTH["label"], strict=True)
    ]
    coded_rows = pd.DataFrame(
        to_dict(NUMERIC_TRUTH) | {"label": formatted_labels, "notes": "?", "coder": None}
    )
    unused_rows = pd.DataFrame(
        {
            "id": [None, 3, 5, 0],
            "item": [None, "negative", "negative", "topic"],
            "label": [None, " ", None, "food"],
        }
    )
    truth = pd.concat([unused_rows, coded_rows[::-1]]).rename(columns={"label": "Label "})

    actual = compute_table(make_local_frame(NUMERIC_RESULTS), truth=truth)

    assert_frames_equal(actual, compute_table(NUMERIC_RESULTS, truth=NUMERIC_TRUTH))


def test_truth_labels_ignore_case_and_whitespace():
    results = to_polars(build_results(["Not at all", "Very"], [0.9, 0.1], [0.2, 0.8]))
    truth = pl.DataFrame({"id": [0, 1], "item": "q", "label": ["not  AT\u00a0all ", "VERY\u200b"]})
    actual = results.items.to_responses(truth=truth, target="very")
    assert_columns(actual, {"y": [0, 1]})


@parametrize_truth_functions
@pytest.mark.parametrize(
    ("truth", "options"),
    [
        pytest.param(NUMERIC_TRUTH, {}, id="default_names"),
        pytest.param(NUMERIC_TRUTH.rename({"label": "answer"}), {}, id="names_of_results"),
        pytest.param(
            NUMERIC_TRUTH.rename({"label": "human", "id": "doc"}),
            {"truth_label": "human", "truth_id": "doc"},
            id="explicit_names",
        ),
        pytest.param(
            NUMERIC_TRUTH.with_columns(coder="id"), {"truth_coder": None}, id="coder_disabled"
        ),
    ],
)
def test_truth_column_names(compute_table, truth, options):
    results = NUMERIC_RESULTS.rename({"label": "answer"})
    actual = to_dict(compute_table(results, truth=truth, label="answer", **options))
    expected = to_dict(compute_table(NUMERIC_RESULTS, truth=NUMERIC_TRUTH))
    assert list(actual.values()) == list(expected.values())


@parametrize_truth_functions
@pytest.mark.parametrize(
    ("truth", "check", "fragments"),
    [
        pytest.param(
            NUMERIC_TRUTH.with_columns(item=pl.lit("negative ")),
            "distinct_ids",
            ["'item'", "'negative '"],
            id="ambiguous_item",
        ),
        pytest.param(
            NUMERIC_TRUTH.with_columns(label=4.5), "known_label", ["4.5"], id="unknown_label"
        ),
        pytest.param(
            NUMERIC_TRUTH.with_columns(coder=pl.Series(["Ann", "ann"] * 6)),
            "distinct_ids",
            ["'Ann'", "'ann'", "case"],
            id="ambiguous_coder",
        ),
        pytest.param(
            NUMERIC_TRUTH.with_columns(coder=pl.Series(["Ann", None] * 6)),
            "not_nullable",
            ["'coder'", "(1, 'negative')"],
            id="null_coder",
        ),
        pytest.param(
            NUMERIC_TRUTH.rename({"id": "doc"}),
            "column_in_dataframe",
            ["truth_id="],
            id="missing_id_column",
        ),
    ],
)
def test_truth_invalid_columns(compute_table, truth, check, fragments):
    with assert_contract_error(check, *fragments):
        compute_table(NUMERIC_RESULTS, truth=truth)


@parametrize_truth_functions
def test_truth_missing_label_column_suggests_closest_name(compute_table):
    truth = NUMERIC_TRUTH.rename({"label": "human_label"})
    with assert_contract_error("column_in_dataframe", "truth_label=") as error_info:
        compute_table(NUMERIC_RESULTS, truth=truth)
    # The name occurs in the list of available columns, and again as the suggestion.
    assert str(error_info.value).count("'human_label'") >= 2


@parametrize_truth_functions
@pytest.mark.parametrize(
    ("truth", "fragment"),
    [
        pytest.param(NUMERIC_TRUTH.with_columns(label=None), "'label'", id="all_labels_null"),
        pytest.param(NUMERIC_TRUTH.clear(), "empty", id="no_rows"),
    ],
)
def test_truth_without_labels(compute_table, truth, fragment):
    with assert_raises(ff.ContractError, "truth", fragment) as error_info:
        compute_table(NUMERIC_RESULTS, truth=truth)
    assert len(error_info.value.failure_cases) == 0


def test_truth_wide_matches_long(make_frame):
    wide_truth = TWO_CODER_TRUTH.pivot("item", index=["id", "coder"], values="label")
    wide_truth = wide_truth.with_columns(
        q=pl.col("q").replace({"yes": "Ja "}),
        r=(pl.col("r") == "yes").cast(float),
        notes=pl.lit("?"),
    )
    wide_truth = make_frame(wide_truth.rename({"q": "Q "}))

    actual = ff.validate_sample(BINARY_RESULTS, YES_NO_INSTRUMENT, truth=wide_truth, n_boot=100)

    expected = ff.validate_sample(
        BINARY_RESULTS, YES_NO_INSTRUMENT, truth=TWO_CODER_TRUTH, n_boot=100
    )
    assert_frames_equal(actual.agreement, expected.agreement)
    assert_frames_equal(actual.coders, expected.coders)


def test_truth_wide_missing_one_item_column():
    with assert_warns(ff.TruthWarning, "1 item", "'r'"):
        ff.prevalence(
            BINARY_RESULTS, truth=WIDE_TRUTH.rename({"r": "s"}), ignore_checks="random_sample"
        )


def test_truth_wide_missing_all_item_columns():
    with assert_contract_error("column_in_dataframe", "wide", "'q', 'r'"):
        ff.prevalence(BINARY_RESULTS, truth=WIDE_TRUTH.rename({"q": "t", "r": "s"}))


def test_truth_wide_unknown_label():
    with assert_contract_error("known_label", "truth", "'r'", "'x'"):
        ff.prevalence(BINARY_RESULTS, truth=WIDE_TRUTH.with_columns(r=pl.lit("x")))


@parametrize_numerically_equal_labels
def test_truth_numerically_equal_labels_as_floats(make_local_frame, labels):
    results, truth = simulate_study(labels, 20)
    float_truth = make_local_frame(truth.cast({"label": pl.Float64}))
    with assert_contract_error("known_label", "dtype=str"):
        ff.validate_sample(results, truth=float_truth)


@parametrize_numerically_equal_labels
def test_truth_numerically_equal_labels_as_strings(make_local_frame, labels):
    results, truth = simulate_study(labels, 20)
    actual = ff.prevalence(results, truth=make_local_frame(truth))
    assert len(actual) == 2


def test_truth_list_labels(make_local_frame):
    with assert_contract_error("dtype", "truth.explode('label')"):
        ff.prevalence(BINARY_RESULTS, truth=make_local_frame(LIST_LABEL_TRUTH))


def test_truth_exploded_list_labels(make_local_frame):
    truth = make_local_frame(LIST_LABEL_TRUTH).explode("label")
    actual = ff.prevalence(BINARY_RESULTS, truth=truth)
    assert_frames_equal(actual, ff.prevalence(BINARY_RESULTS, truth=BINARY_TRUTH))


def test_truth_serialized_list_labels(make_local_frame):
    truth = make_local_frame(BINARY_TRUTH.with_columns(label=pl.lit("['yes']")))
    with assert_contract_error("known_label", "['yes']", "list"):
        ff.prevalence(BINARY_RESULTS, truth=truth)


def test_truth_none_label_parsed_as_null(none_label_study):
    results, _, truth_path = none_label_study
    with assert_contract_error("not_nullable", "keep_default_na=False"):
        ff.prevalence(results, truth=pd.read_csv(truth_path))


def test_truth_none_label_parsed_as_string(none_label_study):
    results, truth, truth_path = none_label_study
    actual = ff.prevalence(results, truth=pd.read_csv(truth_path, keep_default_na=False))
    assert_frames_equal(actual, ff.prevalence(results, truth=truth[1:]))


def test_truth_none_label_beside_null_is_kept(none_label_study):
    results, _, truth_path = none_label_study
    truth = pd.read_csv(truth_path, keep_default_na=False)
    expected = ff.prevalence(results, truth=truth[1:])

    actual = ff.prevalence(results, truth=truth.assign(label=truth["label"][1:]))

    assert_frames_equal(actual, expected)


def test_truth_none_label_in_other_case_beside_nulls_raises(none_label_study):
    results, _, truth_path = none_label_study
    truth = pd.read_csv(truth_path)
    truth.loc[0, "label"] = "none"

    with assert_contract_error("not_nullable", "keep_default_na=False"):
        ff.prevalence(results, truth=truth)
