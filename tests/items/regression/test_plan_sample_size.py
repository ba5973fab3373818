"""``plan_sample_size``, against the intervals that ``prevalence`` then gives."""

import numpy as np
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
from tests.utils.assertions import assert_columns, assert_contract_error, assert_raises
from tests.utils.frames import to_dict

DOCUMENTS = simulate_documents(3_000).select("id", "author", "source", "q", "winner")
RESULTS = to_results(DOCUMENTS)
PILOT = to_truth(draw_sample(DOCUMENTS, 100))


def compute_half_width(results, truth, name="rate", **options):
    table = ff.prevalence(results, truth=truth, **options)
    return (table[f"{name}_high"][0] - table[f"{name}_low"][0]) / 2


def test_plan_sample_size_matches_formula(make_frame):
    actual = ff.plan_sample_size(make_frame(RESULTS), truth=make_frame(PILOT), half_width=0.03)

    p = (DOCUMENTS["winner"] == "yes").to_numpy().astype(float)
    coded_p = p[PILOT["id"]]
    y = (PILOT["label"] == "yes").to_numpy().astype(float)
    slope = np.polyfit(coded_p, y, 1)[0]
    expected = np.var(y - slope * coded_p) / ((0.03 / 1.96) ** 2 - slope**2 * p.var() / len(p))
    assert list(actual.columns) == ["item", "label", "n_coded", "n_required"]
    assert_columns(actual, {"n_coded": [100, 100]})
    assert to_dict(actual)["n_required"] == pytest.approx([expected] * 2, rel=0.1)


@pytest.mark.parametrize("ci", [0.8, 0.95])
@pytest.mark.parametrize("cluster", [None, "author"])
def test_plan_sample_size_pilot_half_width_gives_pilot_size(cluster, ci):
    pilot = to_truth(DOCUMENTS.filter(pl.col("author") % 30 == 7)) if cluster else PILOT
    half_width = compute_half_width(RESULTS, pilot, cluster=cluster, ci=ci)

    actual = RESULTS.items.plan_sample_size(
        truth=pilot, half_width=half_width + 1e-9, cluster=cluster, ci=ci
    )

    assert_columns(actual, {"n_required": [100, 100]})
    if cluster:
        assert_columns(actual, {"n_clusters_required": [20, 20]})


def draw_truth(design, size, seed):
    if design == "plain":
        return to_truth(draw_sample(DOCUMENTS, size, seed))
    if design == "clustered":
        authors = draw_sample(DOCUMENTS.select(pl.col("author").unique().sort()), size // 5, seed)
        return to_truth(DOCUMENTS.join(authors, on="author"))
    strata = zip(DOCUMENTS.sort("winner").partition_by("winner"), (0.3, 0.7), strict=True)
    return pl.concat(
        to_truth(draw_sample(stratum, round(size * proportion), seed)).with_columns(
            sample_prob=round(size * proportion) / len(stratum)
        )
        for stratum, proportion in strata
    )


@pytest.mark.parametrize("design", ["plain", "stratified", "clustered"])
def test_plan_sample_size_reaches_half_width(design):
    cluster = "author" if design == "clustered" else None
    results = RESULTS.drop("source")
    half_widths = []

    for seed in range(10):
        pilot = draw_truth(design, 150, seed)
        plan = ff.plan_sample_size(results, truth=pilot, half_width=0.04, cluster=cluster)
        truth = draw_truth(design, plan["n_required"][0], 100 + seed)
        half_widths.append(compute_half_width(results, truth, cluster=cluster))

    assert np.mean(half_widths) == pytest.approx(0.04, rel=0.08)


def test_plan_sample_size_unreachable_is_null(make_local_frame):
    census_half_width = compute_half_width(RESULTS, to_truth(DOCUMENTS))
    results = make_local_frame(RESULTS)

    unreachable = ff.plan_sample_size(results, truth=PILOT, half_width=0.9 * census_half_width)
    reachable = ff.plan_sample_size(results, truth=PILOT, half_width=1.1 * census_half_width)

    assert to_dict(unreachable)["n_required"] == [None, None]
    assert 2_000 < to_dict(reachable)["n_required"][0] <= 3_000


@pytest.mark.filterwarnings("ignore::fig_frames.TruthWarning")
def test_plan_sample_size_label_never_coded():
    documents = DOCUMENTS.with_columns(q=pl.lit("no"), winner=pl.lit("no"))
    results = to_results(documents)

    plan = ff.plan_sample_size(
        results, truth=to_truth(draw_sample(documents, 100)), half_width=0.005
    )

    truth = to_truth(draw_sample(documents, plan["n_required"][0]))
    assert compute_half_width(results, truth) == pytest.approx(0.005, rel=0.01)


@pytest.mark.filterwarnings("ignore::fig_frames.TruthWarning")
@pytest.mark.parametrize("cluster", [None, "author"])
def test_plan_sample_size_by_equals_separate_calls(cluster):
    pilot = PILOT.join(DOCUMENTS.filter(pl.col("source") != "app"), on="id", how="semi")
    options = {"truth": pilot, "half_width": 0.06, "cluster": cluster}

    actual = ff.plan_sample_size(RESULTS, by="source", **options)

    expected = ff.plan_sample_size(RESULTS.filter(source="web"), **options)
    assert actual.filter(source="web").drop("source").equals(expected)
    assert_columns(actual.filter(source="app"), {"n_coded": [0, 0], "n_required": [None, None]})


def test_plan_sample_size_score():
    documents = simulate_documents(1_000, TONES)
    results = to_results(documents, TONES)
    options = {"instrument": ff.Instrument(TONES, scores=[0, 5, 20]), "value": "score"}
    pilot = to_truth(draw_sample(documents, 80))
    half_width = compute_half_width(results, pilot, "mean", **options)

    actual = ff.plan_sample_size(results, truth=pilot, half_width=half_width + 1e-9, **options)

    assert to_dict(actual) == {"item": ["q"], "n_coded": [80], "n_required": [80]}


@pytest.mark.parametrize("half_width", [0, -0.1, 3, None, float("nan")])
def test_plan_sample_size_invalid_half_width(half_width):
    with assert_raises(ValueError, "`half_width`", repr(half_width)):
        ff.plan_sample_size(RESULTS, truth=PILOT, half_width=half_width)


def test_plan_sample_size_ignore_checks():
    options = {"truth": to_truth(DOCUMENTS.filter(source="web")), "half_width": 0.05}

    with assert_contract_error("random_sample", "'source'"):
        ff.plan_sample_size(RESULTS, **options)
    assert len(ff.plan_sample_size(RESULTS, ignore_checks="random_sample", **options)) == 2
