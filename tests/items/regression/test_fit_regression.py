"""The estimates and the intervals of ``fit_regression``."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.items.regression.fixtures import (
    TONES,
    YES_NO,
    draw_sample,
    simulate_documents,
    to_results,
    to_truth,
)
from tests.utils.assertions import assert_columns, assert_frames_equal
from tests.utils.frames import to_dict

pytest.importorskip("formulaic", reason="requires the extra 'regression'")

DOCUMENTS = simulate_documents()
RESULTS = to_results(DOCUMENTS)
TRUTH = to_truth(draw_sample(DOCUMENTS, 120))
TONE_DOCUMENTS = simulate_documents(labels=TONES)
TONE_RESULTS = to_results(TONE_DOCUMENTS, TONES)
TONE_SCORES = {"angry": -1, "calm": 0, "sad": 3}
INDICATOR = {"no": 0, "yes": 1}


def fit_statsmodels(formula, documents, family, cluster=None):
    """Fit with the robust errors of Stata, which have a small-sample factor."""
    api = pytest.importorskip("statsmodels.formula.api", reason="requires statsmodels")
    frame = documents.to_pandas()
    groups = frame[cluster or "id"].to_numpy()
    model = api.logit(formula, frame) if family == "binomial" else api.ols(formula, frame)
    options = {"disp": False} if family == "binomial" else {}
    return model.fit(cov_type="cluster", cov_kwds={"groups": groups}, **options)


@pytest.mark.parametrize("cluster", [None, "author"])
@pytest.mark.parametrize(
    ("formula", "family", "labels", "options", "values"),
    [
        ("q ~ x + source", "gaussian", YES_NO, {}, INDICATOR),
        ("q ~ x * source", "binomial", YES_NO, {}, INDICATOR),
        ("q ~ center(x) + I(x ** 2)", "binomial", YES_NO, {"target": "no"}, {"no": 1, "yes": 0}),
        ("outcome ~ q * x", "gaussian", YES_NO, {}, INDICATOR),
        ("is_shared ~ C(q) + x", "binomial", YES_NO, {}, INDICATOR),
        ("outcome ~ q * x", "gaussian", TONES, {}, None),
        ("is_shared ~ 0 + q", "binomial", TONES, {}, None),
        ("outcome ~ C(q, Treatment('sad'))", "gaussian", TONES, {}, None),
        ("q ~ x", "binomial", TONES, {"target": "sad"}, {"angry": 0, "calm": 0, "sad": 1}),
        ("q ~ x", "gaussian", TONES, {"scores": TONE_SCORES}, TONE_SCORES),
        ("outcome ~ q + I(q ** 2)", "gaussian", TONES, {"scores": TONE_SCORES}, TONE_SCORES),
        ("np.log(q + 2) ~ x", "gaussian", TONES, {"scores": TONE_SCORES}, TONE_SCORES),
    ],
)
def test_fit_regression_all_coded_equals_statsmodels(
    formula, family, labels, options, values, cluster
):
    documents = simulate_documents(labels=labels)
    instrument = ff.Instrument(labels, scores=options["scores"]) if "scores" in options else None

    actual = ff.fit_regression(
        to_results(documents, labels),
        formula,
        instrument,
        truth=to_truth(documents),
        family=family,
        target=options.get("target"),
        cluster=cluster,
    )

    if values is not None:
        documents = documents.with_columns(pl.col("q", "winner").replace_strict(values))
    expected = fit_statsmodels(formula, documents, family, cluster)
    expected_model = fit_statsmodels(formula, documents.with_columns(q="winner"), family)
    assert len(actual) == len(expected.params)
    terms = actual["term"].to_list()
    expected_columns = {
        "estimate": expected.params[terms],
        "std_error": expected.bse[terms],
        "estimate_model": expected_model.params[terms],
    }
    assert_columns(actual, expected_columns, 1e-6)


def test_fit_regression_linear_equals_least_squares_on_corrected_values(make_frame):
    actual = ff.fit_regression(make_frame(RESULTS), "q ~ x + source", truth=make_frame(TRUTH))

    wide = ff.as_wide(RESULTS, value="corrected", truth=TRUTH, keep=["x", "source"])
    predictors = [np.ones(len(wide)), wide["x"], wide["source"] == "mail", wide["source"] == "web"]
    expected = np.linalg.lstsq(np.transpose(predictors), wide["q"].to_numpy(), rcond=None)[0]
    assert " ".join(actual.columns) == "term estimate std_error low high p_value estimate_model"
    terms = ["Intercept", "x", "source[T.mail]", "source[T.web]"]
    assert_columns(actual, {"term": terms, "estimate": expected})


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_fit_regression_intercept_equals_prevalence(family):
    (estimate,) = RESULTS.items.fit_regression("q ~ 1", truth=TRUTH, family=family)["estimate"]

    (rate,) = RESULTS.items.prevalence(truth=TRUTH).filter(label="yes")["rate"]
    assert estimate == pytest.approx(rate if family == "gaussian" else np.log(rate / (1 - rate)))


def test_fit_regression_interval_reaches_zero_at_p_value():
    (_, p_value) = ff.fit_regression(RESULTS, "q ~ is_shared", truth=TRUTH)["p_value"]

    actual = ff.fit_regression(RESULTS, "q ~ is_shared", truth=TRUTH, ci=1 - p_value)

    assert actual["low"][1] == pytest.approx(0, abs=1e-6)


def draw_design(documents, design, seed):
    if design == "plain":
        return draw_sample(documents, 150, seed).with_columns(sample_prob=150 / len(documents))
    if design == "clustered":
        authors = draw_sample(documents.select(pl.col("author").unique().sort()), 30, seed)
        return documents.join(authors, on="author").with_columns(sample_prob=150 / len(documents))
    strata = documents.partition_by("winner")
    return pl.concat(
        draw_sample(stratum, 75, seed).with_columns(sample_prob=75 / len(stratum))
        for stratum in strata
    )


@pytest.mark.parametrize(
    ("formula", "family", "design"),
    [
        ("q ~ x", "binomial", "plain"),
        ("outcome ~ q", "gaussian", "stratified"),
        ("q ~ x", "gaussian", "clustered"),
    ],
)
def test_fit_regression_coverage(formula, family, design):
    """The model's own slope is biased, and the corrected intervals cover the coders' slope."""
    documents = simulate_documents(1_500)
    results = to_results(documents.select("id", "author", "x", "outcome", "q", "winner"))
    options = {"family": family, "cluster": "author" if design == "clustered" else None}
    census = ff.fit_regression(results, formula, truth=to_truth(documents), **options)
    true_slope = census["estimate"][1]
    runs = pl.DataFrame({"run": range(40)})
    truth = pl.concat(
        draw_design(documents, design, run).select("id", "sample_prob", label="q", run=run)
        for run in range(len(runs))
    )

    actual = ff.fit_regression(
        results.join(runs, how="cross"), formula, truth=truth, by="run", **options
    ).filter(pl.col("term") != "Intercept")

    assert ((actual["low"] <= true_slope) & (true_slope <= actual["high"])).mean() >= 0.88
    # The corpus is the same in every run, so its own variance is not among the runs.
    coding_variance = (actual["std_error"] ** 2).mean() - census["std_error"][1] ** 2
    assert 0.75 < np.sqrt(coding_variance) / actual["estimate"].std() < 1.6
    model_bias = abs(census["estimate_model"][1] - true_slope)
    assert abs(actual["estimate"].mean() - true_slope) < model_bias / 3


def test_fit_regression_by_equals_separate_calls(make_frame):
    actual = ff.fit_regression(make_frame(RESULTS), "q ~ x", truth=TRUTH, by="source")

    expected = pl.concat(
        ff.fit_regression(results, "q ~ x", truth=TRUTH.join(results, on="id", how="semi")).select(
            pl.lit(source).alias("source"), pl.all()
        )
        for (source,), results in RESULTS.sort("source").group_by("source", maintain_order=True)
    )
    assert_frames_equal(actual, expected)


def test_fit_regression_other_items_and_renamed_columns(make_frame):
    other_documents = DOCUMENTS.with_columns(q="winner", winner="q")
    results = pl.concat([to_results(other_documents, item="a"), RESULTS])
    truth = pl.concat([TRUTH, to_truth(draw_sample(other_documents, 90, 1), "a")])
    names = {"id": "doc", "item": "question", "label": "answer"}

    actual = ff.fit_regression(
        make_frame(results.rename(names)), "outcome ~ q", truth=truth.rename(names), **names
    )

    assert_frames_equal(actual, ff.fit_regression(RESULTS, "outcome ~ q", truth=TRUTH))


@pytest.mark.parametrize(
    "name", ["is it polite?", "q1.a", "class", "1", "scale", "np", 'it\'s "x"', "1 / 0", "a\\b"]
)
@pytest.mark.parametrize("template", ["outcome ~ {} * x", "outcome ~ C({})", "I(1 - {}) ~ x"])
def test_fit_regression_quoted_item(name, template):
    truth = TRUTH.with_columns(item=pl.lit(name))

    actual = ff.fit_regression(
        to_results(DOCUMENTS, item=name), template.format(f"`{name}`"), truth=truth
    )

    expected = ff.fit_regression(RESULTS, template.format("q"), truth=TRUTH)
    terms = [term.replace("q", name) for term in expected["term"]]
    assert_columns(actual, {"term": terms, "estimate": expected["estimate"]})


def test_fit_regression_q_call_and_function_name_as_column():
    results = RESULTS.rename({"x": "word count", "outcome": "scale"})

    actual = ff.fit_regression(results, "scale ~ q + Q('word count')", truth=TRUTH)

    expected = ff.fit_regression(RESULTS, "outcome ~ q + x", truth=TRUTH)
    assert_columns(actual, {"estimate": expected["estimate"]})


def test_fit_regression_labels_stay_text():
    labels = ["') + 1 / 0 + ('", "`x`", "{x}"]
    documents = simulate_documents(labels=labels)

    actual = ff.fit_regression(to_results(documents, labels), "x ~ q", truth=to_truth(documents))

    expected = ff.fit_regression(TONE_RESULTS, "x ~ q", truth=to_truth(TONE_DOCUMENTS))
    terms = ["Intercept", "q[T.`x`]", "q[T.{x}]"]
    assert_columns(actual, {"term": terms, "estimate": expected["estimate"]})


def test_fit_regression_reference_levels_follow_declarations(make_local_frame):
    source_dtype = pl.Enum(["unused", "web", "mail", "app"])
    results = make_local_frame(TONE_RESULTS.cast({"source": source_dtype}))

    actual = ff.fit_regression(
        results, "x ~ q + source", ff.Instrument(TONES[::-1]), truth=to_truth(TONE_DOCUMENTS)
    )

    terms = ["Intercept", "q[T.calm]", "q[T.angry]", "source[T.mail]", "source[T.app]"]
    assert to_dict(actual)["term"] == terms


@pytest.mark.parametrize("dtype", ["int8", "Int64", "float32", "int8[pyarrow]", object])
def test_fit_regression_covariate_dtypes(dtype):
    results = RESULTS.with_columns(age=20 + pl.col("id") % 60)
    formula = "q ~ age + I(age ** 2)"

    actual = ff.fit_regression(results.to_pandas().astype({"age": dtype}), formula, truth=TRUTH)

    assert isinstance(actual, pd.DataFrame)
    assert_frames_equal(actual, ff.fit_regression(results, formula, truth=TRUTH))


@pytest.mark.parametrize("expression", ["I(x * 1e9)", "I(x * 1e-9)", "I(x + 1e6)"])
def test_fit_regression_covariate_units(expression):
    actual = ff.fit_regression(RESULTS, f"q ~ {expression}", truth=TRUTH, family="binomial")

    expected = ff.fit_regression(RESULTS, "q ~ x", truth=TRUTH, family="binomial")
    assert actual["p_value"][1] == pytest.approx(expected["p_value"][1], rel=1e-5)


def test_fit_regression_failed_requests_stay_in_corpus():
    results = RESULTS.with_columns(prob=pl.when(pl.col("id") >= 8).then("prob"))

    actual = ff.fit_regression(results, "q ~ x", truth=to_truth(DOCUMENTS))

    answered = DOCUMENTS.filter(pl.col("id") >= 8)
    expected_columns = {
        "estimate": np.polyfit(DOCUMENTS["x"], DOCUMENTS["q"] == "yes", 1)[::-1],
        "estimate_model": np.polyfit(answered["x"], answered["winner"] == "yes", 1)[::-1],
    }
    assert_columns(actual, expected_columns)


def test_fit_regression_constant_model_gives_null_estimate_model():
    results = to_results(DOCUMENTS.with_columns(winner=pl.lit("no")))

    actual = ff.fit_regression(results, "q ~ x", truth=TRUTH, family="binomial")

    assert actual["estimate_model"].to_list() == [None, None]
    assert actual["low"][1] > 0


def test_fit_regression_no_observed_error_widens_interval():
    documents = DOCUMENTS.with_columns(winner="q")
    results = to_results(documents).with_columns(pl.col("prob").round())

    actual = ff.fit_regression(results, "q ~ x", truth=TRUTH)

    census = ff.fit_regression(results, "q ~ x", truth=to_truth(documents))
    assert_columns(actual, {"estimate": census["estimate"]})
    assert (actual["std_error"] > 1.01 * census["std_error"]).all()
