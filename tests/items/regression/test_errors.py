"""The formulas and the data that ``fit_regression`` rejects."""

import sys
from datetime import date

import polars as pl
import pytest

import fig_frames as ff
from tests.items.regression.fixtures import (
    TONES,
    draw_sample,
    simulate_documents,
    to_results,
    to_truth,
)
from tests.utils.assertions import assert_contract_error, assert_raises

pytest.importorskip("formulaic", reason="requires the extra 'regression'")

DOCUMENTS = simulate_documents()
RESULTS = to_results(DOCUMENTS)
TRUTH = to_truth(draw_sample(DOCUMENTS, 120))


@pytest.mark.parametrize(
    ("formula", "fragment"),
    [
        ("q + x", "q + x"),
        ("~ q", "~ q"),
        ("q ~ x +", "q ~ x +"),
        ("q ~ x | source", "q ~ x | source"),
        ("q ~ 0", "q ~ 0"),
        ("q ~ log(x y)", "log(x y)"),
        ("outcome ~ x", "'q'"),
        ("label ~ x", "'q'"),
        ("q + outcome ~ x", "'outcome'"),
        ("source ~ q", "source[app]"),
        ("q ~ log(x)", "log(x)"),
        ("outcome ~ log(q)", "log(q)"),
        ("q ~ undefined(x)", "undefined"),
        ("I(q == 'yes') ~ x", "0, 1"),
        ("outcome ~ center(q)", "center(q)"),
        ("outcome ~ I(q - q.mean())", "q.mean()"),
        ("q ~ day", "'day'"),
    ],
)
def test_fit_regression_invalid_formula(formula, fragment):
    results = RESULTS.with_columns(day=date(2020, 1, 1) + pl.duration(days=pl.col("id") % 3))

    with assert_raises(ValueError, "`formula`", fragment):
        ff.fit_regression(results, formula, truth=TRUTH)


@pytest.mark.parametrize(
    ("error_type", "options", "fragments"),
    [
        (ValueError, {"family": "logit"}, ["`family`", "'logit'"]),
        (ValueError, {"ci": 95}, ["`ci`", "95"]),
        (ValueError, {"target": "maybe"}, ["`target`", "'maybe'"]),
        (ValueError, {"formula": "outcome ~ q", "family": "binomial"}, ["'binomial'", "outcome"]),
        (TypeError, {"formula": ff.Instrument(TONES)}, ["`formula`", "Instrument"]),
    ],
)
def test_fit_regression_invalid_parameter(error_type, options, fragments):
    with assert_raises(error_type, *fragments):
        ff.fit_regression(RESULTS, **{"formula": "q ~ x"} | options, truth=TRUTH)


def test_fit_regression_two_items():
    results = pl.concat([RESULTS, to_results(DOCUMENTS, item="r")])

    with assert_raises(ValueError, "`formula`", "'q', 'r'"):
        ff.fit_regression(results, "q ~ r", truth=TRUTH)


def test_fit_regression_item_is_also_column():
    with assert_raises(ValueError, "`formula`", "'q'"):
        ff.fit_regression(RESULTS.with_columns(q=1), "q ~ x", truth=TRUTH)


def test_fit_regression_categorical_outcome():
    documents = simulate_documents(labels=TONES)

    with assert_raises(ValueError, "`target`", "q[calm]"):
        ff.fit_regression(to_results(documents, TONES), "q ~ x", truth=to_truth(documents))


@pytest.mark.parametrize("formula", ["q ~ length", "q ~ np.log(length)", "length ~ x"])
def test_fit_regression_unknown_name(formula):
    with assert_contract_error("column_in_dataframe", "'length'", "'q'", "'source'"):
        ff.fit_regression(RESULTS, formula, truth=TRUTH)


@pytest.mark.parametrize(("name", "null"), [("x", None), ("x", float("nan")), ("source", None)])
def test_fit_regression_null_covariate(make_frame, name, null):
    results = RESULTS.with_columns(pl.when(id=17).then(null).otherwise(name).alias(name))

    with assert_contract_error("not_nullable", repr(name), "17"):
        ff.fit_regression(make_frame(results), "q ~ x + source", truth=TRUTH)


@pytest.mark.parametrize("name", ["x", "author"])
def test_fit_regression_covariate_varies_within_document(make_frame, name):
    other_results = to_results(DOCUMENTS, item="r").with_columns(
        pl.col(name) + (pl.col("id") == 17)
    )
    results = pl.concat([RESULTS, other_results])
    truth = pl.concat([TRUTH, TRUTH.with_columns(item=pl.lit("r"))])

    with assert_contract_error("one_value_per_document", repr(name), "`formula`", "17"):
        ff.fit_regression(make_frame(results), f"q ~ {name}", truth=truth)


def test_fit_regression_covariate_varies_within_request():
    with assert_contract_error("one_value_per_document", "'prob'", "`formula`"):
        ff.fit_regression(RESULTS, "q ~ prob", truth=TRUTH)


@pytest.mark.parametrize(
    ("formula", "term"),
    [
        ("q ~ x + I(2 * x + 1)", "I(2 * x + 1)"),
        ("q ~ I(0 * x)", "I(0 * x)"),
        ("outcome ~ q + I(1 - q)", "I(1 - q)"),
    ],
)
def test_fit_regression_collinear_terms(formula, term):
    with assert_contract_error("collinear_terms", repr(term)):
        ff.fit_regression(RESULTS, formula, truth=TRUTH)


def test_fit_regression_category_without_coded_document():
    uncoded_ids = DOCUMENTS.join(TRUTH, on="id", how="anti")["id"][:4].to_list()
    is_rare = pl.col("id").is_in(uncoded_ids)
    results = RESULTS.with_columns(source=pl.when(is_rare).then(pl.lit("fax")).otherwise("source"))

    with assert_contract_error("enough_coded", "source[T.fax]", "120"):
        ff.fit_regression(results, "q ~ source", truth=TRUTH)


@pytest.mark.filterwarnings("ignore::fig_frames.TruthWarning")
def test_fit_regression_label_without_coded_document():
    labels = ["no", "yes", "yet"]

    with assert_contract_error("enough_coded", "q[T.yet]"):
        ff.fit_regression(to_results(DOCUMENTS, labels), "outcome ~ q", truth=TRUTH)


@pytest.mark.parametrize("formula", ["q ~ text", "q ~ C(x)"])
def test_fit_regression_too_many_categories(formula):
    results = RESULTS.with_columns(text=pl.col("x").cast(pl.String))

    with assert_contract_error("enough_coded", "300", "120"):
        ff.fit_regression(results, formula, truth=TRUTH)


@pytest.mark.filterwarnings("ignore::fig_frames.TruthWarning")
@pytest.mark.parametrize(("coded_count", "fragment"), [(0, "0 documents"), (2, "2 terms")])
def test_fit_regression_group_with_too_few_coded(coded_count, fragment):
    truth = TRUTH.join(DOCUMENTS.select("id", "source"), on="id")
    truth = pl.concat([truth.filter(source="app"), truth.filter(source="mail")[:coded_count]])

    with assert_contract_error("enough_coded", "'mail'", fragment):
        ff.fit_regression(RESULTS, "q ~ x", truth=truth, by="source", ignore_checks="random_sample")


@pytest.mark.parametrize(
    "is_yes",
    [pl.col("x") > 0, (pl.col("q") == "yes") | (pl.col("source") == "web")],
    ids=["complete", "one_category"],
)
def test_fit_regression_separation(is_yes):
    documents = DOCUMENTS.with_columns(
        q=pl.when(is_yes).then(pl.lit("yes")).otherwise(pl.lit("no"))
    )

    with assert_contract_error("convergence", "q ~ x + source"):
        ff.fit_regression(RESULTS, "q ~ x + source", truth=to_truth(documents), family="binomial")


def test_fit_regression_ignore_checks():
    truth = to_truth(DOCUMENTS.filter(source="web"))

    with assert_contract_error("random_sample", "'source'"):
        ff.fit_regression(RESULTS, "q ~ x", truth=truth)
    assert len(ff.fit_regression(RESULTS, "q ~ x", truth=truth, ignore_checks="random_sample")) == 2


def test_fit_regression_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "formulaic", None)

    with assert_raises(ImportError, "formulaic", "'regression'"):
        ff.fit_regression(RESULTS, "q ~ x", truth=TRUTH)
