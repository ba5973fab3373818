"""Tests of ``as_wide`` with ``truth``."""

import numpy as np
import polars as pl
import pytest

import fig_frames as ff
from benchmarks.simulation.coded_samples import (
    build_study,
    compute_slope_coverage,
    draw_stacked_samples,
    load_corpora,
)
from tests.items.fixtures import simulate_study
from tests.items.truth.fixtures import concat_studies
from tests.utils.assertions import (
    assert_columns,
    assert_contract_error,
    assert_raises,
    assert_warns,
    to_approx,
)
from tests.utils.frames import to_dict, to_polars
from tests.utils.paths import PROJECT_ROOT, requires_real_data
from tests.utils.snippets import parse_snippets

INSTRUMENTS = {
    "pair": ff.Instrument(labels=["b", "a"]),
    "topic": ff.Instrument(labels=list("xyz")),
    "stars": ff.Instrument(labels=[1, 2, 3], scores=[1, 2, 5]),
}


def simulate_weighted_study():
    """Simulate 120 documents, of which 3 have failed requests and 60 are coded."""
    results, truth = concat_studies(
        simulate_study(instrument.labels, 120, coders="uv", item=item)
        for item, instrument in INSTRUMENTS.items()
    )
    parity = pl.col("id") % 2
    is_successful = pl.col("id") % 50 > 0
    results = results.with_columns(half=parity, prob=pl.when(is_successful).then("prob"))
    truth = truth.filter(pl.col("id") % 4 < 2).with_columns(sample_prob=0.4 + parity / 5)
    return results, truth


RESULTS, TRUTH = simulate_weighted_study()


@pytest.mark.parametrize("by", [[], ["half"]], ids=["ungrouped", "grouped"])
def test_as_wide_corrected_mean_matches_prevalence(make_frame, by):
    table = ff.as_wide(make_frame(RESULTS), INSTRUMENTS, truth=TRUTH, value="corrected", by=by)

    table = to_polars(to_dict(table))
    assert table.columns == [*by, "id", "pair", "topic_x", "topic_y", "topic_z", "stars"]
    actual = table.group_by(by or pl.lit(0), maintain_order=True).mean()
    rates = ff.prevalence(RESULTS, INSTRUMENTS, truth=TRUTH, by=by, value="rate")
    scores = ff.prevalence(RESULTS, INSTRUMENTS, truth=TRUTH, by=by, value="score")
    expected = {
        "pair": rates.filter(label="b")["rate"],
        "topic_y": rates.filter(label="y")["rate"],
        "stars": scores.filter(item="stars")["mean"],
    }
    assert_columns(actual, expected)


def test_as_wide_corrected_target_overrides_scores():
    results = RESULTS.filter(item="stars")
    truth = TRUTH.filter(item="stars")

    actual = results.items.as_wide(
        INSTRUMENTS, truth=truth, value="corrected", target=3, cluster="half", keep="half"
    )

    assert actual.columns == ["id", "half", "stars"]
    prevalence = results.items.prevalence(INSTRUMENTS, truth=truth)
    assert actual["stars"].mean() == to_approx(prevalence["rate"][2])


def test_as_wide_corrected_fully_coded_corpus():
    results, truth = simulate_study(["no", "yes"], 50)
    actual = results.items.as_wide(truth=truth, value="corrected")
    is_yes = truth["label"] == "yes"
    assert_columns(actual, {"q": is_yes.cast(float)})


@requires_real_data
@pytest.mark.parametrize("corpus_name", ["positive", "polite"])
def test_as_wide_corrected_regression_slope_coverage(corpus_name):
    corpus = load_corpora()[corpus_name]
    results, truth = draw_stacked_samples(corpus, "by answer", 150)
    table = results.items.as_wide(truth=truth, value="corrected")
    outcomes = table.drop("id").to_numpy()
    assert compute_slope_coverage(corpus, outcomes) >= 0.9


def test_as_wide_coded_ppi_py_recipe_coverage():
    pytest.importorskip("ppi_py")
    page = (PROJECT_ROOT / "docs" / "items.md").read_text("utf-8")
    (recipe,) = [snippet.code for snippet in parse_snippets(page) if "ppi_py" in snippet.code]
    rng = np.random.default_rng(100)
    y = rng.random(1_000) < 0.2
    p = 1.0 * (y ^ (rng.random(1_000) < 0.05))
    results, labels = build_study(pl.DataFrame({"y": y, "p": p, "group": 0, "x": 0}))
    results = results.select("id", "label", "prob", "answer", item=pl.lit("food"))

    covered_count = 0
    for seed in range(40):
        sample = results.items.coding_sample(n=120, by="answer", seed=seed).drop("label")
        truth = sample.join(labels, on="id")
        variables = {"results": results.to_pandas(), "instrument": None, "truth": truth}
        exec(recipe, variables)
        covered_count += variables["low"][0] <= y.mean() <= variables["high"][0]

    assert covered_count >= 36


def test_as_wide_coded_values(make_frame):
    actual = ff.as_wide(make_frame(RESULTS), INSTRUMENTS, truth=TRUTH, value="coded", prefix="y_")

    assert list(actual.columns)[-2:] == ["y_stars", "sample_prob"]
    score = pl.col("label").replace("3", "5").cast(int)
    mean_scores = TRUTH.filter(item="stars").group_by("id").agg(score=score.mean()).sort("id")
    score_by_id = dict(mean_scores.rows())
    expected = {
        "y_stars": [score_by_id.get(document_id) for document_id in range(120)],
        "sample_prob": [0.4, 0.6, None, None] * 30,
    }
    assert_columns(actual, expected)


def test_as_wide_coded_sample_prob_filled_from_group():
    actual = RESULTS.items.as_wide(INSTRUMENTS, truth=TRUTH, value="coded", by="half")
    assert_columns(actual, {"sample_prob": [0.4] * 60 + [0.6] * 60})


@pytest.mark.parametrize("by", [["source"], ["source", "half"]], ids=["one_column", "two_columns"])
def test_as_wide_coded_sample_prob_filled_from_strata(make_frame, by):
    results, corpus_truth = simulate_study(["no", "yes"], 400)
    results = results.with_columns(
        source=pl.col("id") < 100, half=pl.col("id") % 3 == 0, other=pl.col("id") % 5
    )
    documents = results.select("id", "source", "half", "other").unique().sort("id")
    sample = results.items.coding_sample(n=20, by=by, docs=documents)
    truth = sample.drop("label").join(corpus_truth, ["id", "item"])

    actual = ff.as_wide(make_frame(results), truth=truth, value="coded")

    assert_columns(actual, documents.select(sample_prob=20 / pl.len().over(by)).to_dict())


def test_as_wide_coded_sample_prob_defaults_to_sampling_fraction():
    actual = RESULTS.items.as_wide(INSTRUMENTS, truth=TRUTH.drop("sample_prob"), value="coded")
    assert_columns(actual, {"sample_prob": [0.5] * 120})


def test_as_wide_coded_sample_prob_differs_between_items():
    truth = TRUTH.with_columns(sample_prob=2.5 / pl.col("item").str.len_chars())
    with assert_contract_error("sample_prob", "sample_prob", "item", "0, 1, 4"):
        RESULTS.items.as_wide(INSTRUMENTS, truth=truth, value="coded")


@pytest.mark.parametrize(
    "options", [{"value": "corrected"}, {"truth": TRUTH}], ids=["without_truth", "without_value"]
)
def test_as_wide_truth_and_value_required_together(options):
    with assert_raises(ValueError, "truth", "corrected", "coded"):
        RESULTS.items.as_wide(INSTRUMENTS, **options)


def test_as_wide_coded_keep_includes_uncoded_documents(make_frame):
    results = RESULTS.with_columns(third=pl.col("id") % 3)
    actual = ff.as_wide(make_frame(results), INSTRUMENTS, truth=TRUTH, value="coded", keep="third")

    expected = RESULTS.items.as_wide(INSTRUMENTS, truth=TRUTH, value="coded")
    assert_columns(actual, expected.with_columns(third=pl.col("id") % 3).to_dict())


def test_as_wide_coded_keep_varies_in_uncoded_document(make_frame):
    is_outlier = (pl.col("id") == 118) & (pl.col("item") == "pair")
    results = make_frame(RESULTS.with_columns(source=is_outlier))
    with assert_contract_error("one_value_per_document", "source", "118"):
        ff.as_wide(results, INSTRUMENTS, truth=TRUTH, value="coded", keep="source")


@pytest.mark.parametrize("by", [None, "source"])
def test_as_wide_coded_unfinished_sample(make_frame, by):
    results, corpus_truth = simulate_study(["no", "yes"], 600)
    results = results.with_columns(source=pl.col("id") % 3 == 0)
    sample = results.items.coding_sample(n=50, by="source").drop("label")
    truth = sample.join(corpus_truth, ["id", "item"], maintain_order="left")
    truth = truth.with_columns(label=pl.when(pl.int_range(pl.len()) < 61).then("label"))

    with assert_warns(ff.TruthWarning, "39"):
        actual = to_polars(ff.as_wide(make_frame(results), truth=truth, value="coded", by=by))
    with assert_warns(ff.TruthWarning, "39"):
        rates = results.items.prevalence(truth=truth, by=by).filter(label="yes")

    weight = 1 / pl.col("sample_prob")
    coded = actual.drop_nulls("q")
    assert coded.select(weight.sum()).item() == to_approx(600.0)
    means = coded.group_by(by or pl.lit(0), maintain_order=True).agg(
        rate_coded=(weight * pl.col("q")).sum() / weight.sum()
    )
    assert_columns(means, {"rate_coded": rates["rate_coded"]})
    assert actual["sample_prob"].n_unique() == 2


def test_as_wide_coded_unfinished_item():
    is_blank = (pl.col("item") == "pair") & (pl.col("id") % 5 == 0)
    truth = TRUTH.with_columns(label=pl.when(~is_blank).then("label"))
    with assert_warns(ff.TruthWarning, "sample_prob", "'pair'"):
        RESULTS.items.as_wide(INSTRUMENTS, truth=truth, value="coded")
