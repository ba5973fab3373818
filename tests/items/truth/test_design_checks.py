"""Tests of the checks of a coded sample's ranks, weights, strata and clusters."""

import numpy as np
import polars as pl
import pytest

import fig_frames as ff
from benchmarks.simulation.coded_samples import GUIDE_DESIGNS, build_study, iter_guide_samples
from tests.items.fixtures import simulate_study
from tests.utils.assertions import (
    assert_columns,
    assert_contract_error,
    assert_raises,
    assert_warns,
)

# The model is uninformative, so its answers reveal nothing about a sample.
RESULTS, CORPUS_TRUTH = simulate_study("ab", 3_000, skill=0.0)
# The strata are spread evenly over the IDs, and have 2,400, 450 and 150 documents.
STRATUM = (pl.col("id") % 20).replace_strict({0: "z", 1: "y", 2: "y", 3: "y"}, default="x")
STRATIFIED_RESULTS = RESULTS.with_columns(stratum=STRATUM)


def draw_truth(results, **options):
    """Draw a sample, and fill in its labels in the order of the sheet."""
    sample = ff.coding_sample(results, **options).drop("label")
    return sample.join(CORPUS_TRUTH.drop("coder"), ["id", "item"], maintain_order="left")


def add_authors(sizes):
    """Return ``RESULTS`` with an ``author``, whose documents are scattered over the IDs."""
    authors = np.random.default_rng(0).permutation(np.arange(len(sizes)).repeat(sizes))
    return RESULTS.with_columns(author=authors[RESULTS["id"]])


STRATIFIED_TRUTH = draw_truth(STRATIFIED_RESULTS, n=60, by="stratum")


@pytest.mark.parametrize("rows", [slice(200), slice(-200, None), slice(1_400, 1_600)], ids=str)
@pytest.mark.parametrize("id_dtype", [pl.Int64, pl.String], ids=str)
def test_prevalence_consecutive_ids(make_frame, rows, id_dtype):
    results = RESULTS.sample(fraction=1, shuffle=True, seed=0).cast({"id": id_dtype})
    truth = CORPUS_TRUTH[rows].cast({"id": id_dtype})
    with assert_contract_error("random_sample", "'id'", "'q'", "ignore_checks"):
        ff.prevalence(make_frame(results), truth=truth)


def test_prevalence_first_rows_with_unordered_ids(make_local_frame):
    shuffled_id = pl.col("id") * 1_237 % 3_001
    frame = make_local_frame(RESULTS.with_columns(shuffled_id))
    with assert_contract_error("random_sample", "7%", "100%"):
        frame.items.prevalence(truth=CORPUS_TRUTH[:200].with_columns(shuffled_id))


def test_prevalence_corpus_grew_after_draw():
    truth = draw_truth(RESULTS.filter(pl.col("id") < 2_650))
    with assert_contract_error("random_sample", "'id'", "by="):
        RESULTS.items.prevalence(truth=truth)


def test_prevalence_ranks_within_groups_and_items(make_frame):
    # Item "r" covers only the first third of the documents, and the groups are ranges of IDs.
    is_in_first_third = pl.col("id") < 1_000
    second_item = pl.lit("r").alias("item")
    results = pl.concat([RESULTS, RESULTS.filter(is_in_first_third).with_columns(second_item)])
    frame = make_frame(results.with_columns(wave=pl.when(pl.col("id") < 500).then(1)))
    truth = CORPUS_TRUTH[::5]
    truth = pl.concat([truth, truth.filter(is_in_first_third).with_columns(second_item)])

    actual = ff.prevalence(frame, truth=truth, by="wave")

    assert_columns(actual, {"n_coded": np.repeat([100, 100, 500, 100], 2)})
    with assert_contract_error("random_sample", "(1", "'r')"):
        ff.prevalence(
            frame,
            truth=truth.filter(~pl.col("id").is_between(200, 499) | (pl.col("item") == "q")),
            by="wave",
        )


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (ff.prevalence, {}),
        (ff.as_wide, {"value": "corrected", "target": "a"}),
        (ff.as_wide, {"value": "coded", "target": "a"}),
        (lambda *arguments, **options: ff.validate_sample(*arguments, **options).agreement, {}),
    ],
    ids=["prevalence", "corrected", "coded", "validate_sample"],
)
def test_ignore_checks(function, options):
    truth = CORPUS_TRUTH[:200]
    assert len(function(RESULTS, truth=truth, ignore_checks="random_sample", **options)) > 0
    with assert_raises(ValueError, "ignore_checks", "'random'"):
        function(RESULTS, truth=truth, ignore_checks="random", **options)


def test_validate_sample_first_rows_warns():
    with assert_warns(ff.TruthWarning, "'id'", "random_sample"):
        RESULTS.items.validate_sample(truth=CORPUS_TRUTH[:200])


def test_validate_sample_results_of_coded_documents_only():
    results = RESULTS.join(STRATIFIED_TRUTH, on="id", how="semi")
    actual = results.items.validate_sample(truth=STRATIFIED_TRUTH)
    assert actual.n == 180


@pytest.mark.parametrize(
    ("name", "values", "row_count"),
    [
        pytest.param("pi", pl.col("sample_prob"), 180, id="probabilities"),
        pytest.param("pi", pl.col("sample_prob").cast(pl.String), 180, id="strings"),
        pytest.param("sampling_prob", pl.col("sample_prob"), 90, id="stopped_early"),
        pytest.param("Weight", 1 / pl.col("sample_prob"), 180, id="weights"),
    ],
)
def test_prevalence_misnamed_sample_prob(make_frame, name, values, row_count):
    truth = STRATIFIED_TRUTH.with_columns(values.alias(name)).drop("sample_prob")[:row_count]
    with assert_contract_error("random_sample", repr(name), "truth_prob=None"):
        ff.prevalence(RESULTS, truth=make_frame(truth))
    assert len(ff.prevalence(RESULTS, truth=truth, truth_prob=None)) == 2


def test_prevalence_accepts_other_truth_columns(make_frame):
    truth = CORPUS_TRUTH[::15].with_columns(
        confidence=0.5 + pl.col("id") % 4 / 10,
        word_count=14 + pl.col("id") % 2 * 2,
        tags=pl.concat_list("label"),
        notes=pl.lit(None, pl.String),
    )
    actual = ff.prevalence(RESULTS, truth=make_frame(truth))
    assert_columns(actual, {"n_coded": [200, 200]})


@pytest.mark.parametrize(
    ("sample_prob", "expected_total"),
    [
        pytest.param(STRATUM.replace_strict({"x": 0.6, "y": 0.25, "z": 0.15}), "740", id="shares"),
        pytest.param(pl.lit(1 / 3), "540", id="sample_shares"),
        pytest.param(pl.col("sample_prob") / 10, "30,000", id="too_small"),
    ],
)
def test_prevalence_sample_prob_total(make_frame, sample_prob, expected_total):
    truth = STRATIFIED_TRUTH.with_columns(sample_prob=sample_prob)
    with assert_contract_error("random_sample", "'sample_prob'", expected_total, "3,000"):
        ff.prevalence(make_frame(RESULTS), truth=truth)


def test_prevalence_uncoded_stratum(make_frame):
    truth = STRATIFIED_TRUTH.filter(pl.col("stratum") != "z")
    with assert_contract_error("random_sample", "'stratum'", "'z'", "5%"):
        ff.prevalence(make_frame(STRATIFIED_RESULTS), truth=truth)


def test_prevalence_uncoded_stratum_of_two_columns():
    results = STRATIFIED_RESULTS.with_columns(is_even=pl.col("id") // 20 % 3 == 0)
    truth = draw_truth(results, n=30, by=["stratum", "is_even"]).remove(stratum="y", is_even=True)
    with assert_contract_error("random_sample", "('y', True)", "5%"):
        results.items.prevalence(truth=truth)


@pytest.mark.parametrize("coded_count", [0, 10])
def test_prevalence_stratum_left_blank(coded_count):
    is_coded = (pl.col("stratum") != "y") | (pl.int_range(pl.len()).over("stratum") < coded_count)
    truth = STRATIFIED_TRUTH.with_columns(label=pl.when(is_coded).then("label"))
    with assert_warns(ff.TruthWarning, "180"), assert_contract_error("random_sample", "0.133"):
        RESULTS.items.prevalence(truth=truth)


def test_prevalence_fixed_count_per_cluster(make_frame):
    results = add_authors([15, 20, 25] * 50)
    documents = results.select("id", "author").unique()
    documents = documents.with_columns(sample_prob=2 / pl.len().over("author"))
    truth = CORPUS_TRUTH.join(
        documents.sort(pl.col("id") * 1_237 % 3_001).group_by("author").head(2), on="id"
    )

    with assert_contract_error("random_sample", "'author'", "sample_prob", "15 to 25"):
        ff.prevalence(make_frame(results), truth=truth.drop("sample_prob"), cluster="author")

    actual = ff.prevalence(make_frame(results), truth=truth, cluster="author")
    assert_columns(actual, {"n_coded": [300, 300]})


def test_prevalence_one_document_per_unequal_cluster():
    results = add_authors([2] * 120 + [92] * 30)
    documents = results.sort(pl.col("id") * 1_237 % 3_001).group_by("author").head(1)
    truth = CORPUS_TRUTH.join(documents, on="id", how="semi")
    with assert_contract_error("random_sample", "'author'", "sample_prob", "80%"):
        results.items.prevalence(truth=truth, cluster="author")


def test_prevalence_accepts_cluster_sample_without_largest_cluster():
    results = add_authors([1_800] + [3] * 400).with_columns(is_prolific=pl.col("author") == 0)
    truth = CORPUS_TRUTH.join(results.filter(pl.col("author") % 4 == 1), on="id", how="semi")
    actual = results.items.prevalence(truth=truth, cluster="author")
    assert_columns(actual, {"n_coded": [300, 300]})


def test_prevalence_whole_clusters_without_cluster():
    results = add_authors([4] * 750)
    truth = CORPUS_TRUTH.join(results.filter(pl.col("author") % 15 == 0), on="id", how="semi")
    with assert_contract_error("random_sample", "50 values", "cluster='author'"):
        results.items.prevalence(truth=truth)


@pytest.mark.filterwarnings("ignore::fig_frames.TruthWarning")
def test_prevalence_accepts_group_without_large_stratum():
    # With 30 documents of the large stratum in 20 groups, some groups have none of them.
    results = RESULTS.with_columns(is_rare=pl.col("id") % 20 == 0, month=pl.col("id") // 150)
    sample = draw_truth(results, n={True: 150, False: 30}, by="is_rare")
    assert sample.group_by(pl.col("id") // 150).agg(pl.col("is_rare").all())["is_rare"].any()
    assert len(results.items.prevalence(truth=sample, by="month")) == 40


@pytest.fixture(scope="module")
def drifting_study():
    """Return a study in which the labels, the model's answers and the groups drift with the ID."""
    rng = np.random.default_rng(100)  # The draws use the first seeds.
    trend = np.linspace(0.05, 0.6, 2_000)
    y = rng.random(2_000) < trend
    corpus = {"y": y, "p": 0.4 * y + 0.6 * rng.random(2_000), "group": trend // 0.25, "x": 0}
    return build_study(pl.DataFrame(corpus))


@pytest.mark.filterwarnings("ignore::fig_frames.TruthWarning")
@pytest.mark.parametrize("design", GUIDE_DESIGNS)
def test_prevalence_accepts_honest_samples(drifting_study, design):
    for results, truth, options in iter_guide_samples(*drifting_study, design, range(5)):
        actual = ff.prevalence(results, truth=truth, **options)
        assert actual.filter(label="Yes")["n_coded"].sum() == truth["label"].count()


@pytest.mark.parametrize(
    ("stratum", "sample_size", "expected_total"),
    [(pl.col("id") % 3 == 0, 100, "2,000"), (pl.col("id") % 20 == 0, 103, "2,850")],
    ids=["large_stratum", "small_stratum"],
)
@pytest.mark.parametrize("by", [None, "run"])
def test_prevalence_deleted_stratum_not_in_results(stratum, sample_size, expected_total, by):
    truth = draw_truth(RESULTS.with_columns(stratum=stratum), n=sample_size, by="stratum")
    runs = pl.concat([RESULTS.with_columns(run=pl.lit(run)) for run in "uv"]) if by else RESULTS

    ff.prevalence(runs, truth=truth, by=by)  # Any warning is an error.
    with assert_warns(ff.TruthWarning, "'sample_prob'", expected_total, "3,000"):
        ff.prevalence(runs, truth=truth.remove(stratum=True), by=by)


@pytest.mark.parametrize("seed", range(10))
def test_prevalence_filtered_corpus_does_not_warn(seed):
    truth = draw_truth(STRATIFIED_RESULTS, n=61, by="stratum", seed=seed)
    is_kept = pl.col("id") % 7 < 4

    actual = ff.prevalence(RESULTS.filter(is_kept), truth=truth.filter(is_kept))

    assert actual["n_coded"][0] == len(truth.filter(is_kept))
