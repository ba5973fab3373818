"""Tests of ``validate_sample``: the agreement between the model and each coder."""

import gzip
import json

import numpy as np
import polars as pl
import pytest

import fig_frames as ff
from tests.items.fixtures import build_results, load_real_study, simulate_study
from tests.items.truth.fixtures import concat_studies
from tests.utils.assertions import (
    assert_columns,
    assert_frames_equal,
    assert_mentions,
    assert_raises,
    assert_warns,
    to_approx,
)
from tests.utils.frames import to_dict, to_polars, to_rows
from tests.utils.paths import CODING_DIRECTORY, requires_real_data

STARS_INSTRUMENT = ff.Instrument(labels=range(1, 6), scores=range(1, 6))

# The last two requests have no winner: one has no probability on any label, and one has failed.
NO_WINNER_RESULTS = to_polars(
    build_results("ab", [0.9, 0.1], [0.2, 0.8], [0.2, 0.8], [0, 0], [None, None])
)
NO_WINNER_TRUTH = pl.DataFrame({"id": range(5), "item": "q", "label": "a"})

parametrize_levels = pytest.mark.parametrize("level", ["nominal", "ordinal"])


def build_reference_arrays(results, truth, labels):
    """Build the inputs of scikit-learn's metrics from the coded requests that have a winner.

    Returns
    -------
    true_codes : ndarray of shape (requests,)
        The index in ``labels`` of the coder's label.
    probabilities : ndarray of shape (requests, labels)
        The model's renormalized probabilities.
    """
    label_string = pl.col("label").cast(pl.String)
    wide_results = results.with_columns(label_string).pivot("label", index="id", values="prob")
    requests = wide_results.join(truth.select("id", label_string), on="id")
    requests = requests.filter(pl.sum_horizontal(labels) > 0)
    true_codes = np.array([labels.index(label) for label in requests["label"]])
    raw_probabilities = requests.select(labels).to_numpy()
    return true_codes, raw_probabilities / raw_probabilities.sum(axis=1, keepdims=True)


def assert_agreement_table(actual, true_codes, probabilities, level):
    metrics = pytest.importorskip("sklearn.metrics")
    krippendorff = pytest.importorskip("krippendorff")
    predicted_codes = probabilities.argmax(axis=1)
    codes = list(range(probabilities.shape[1]))

    if level == "ordinal":
        kappa_weights = "quadratic"
        loss_name = "rps"
        losses = [
            metrics.brier_score_loss(true_codes <= code, probabilities[:, : code + 1].sum(axis=1))
            for code in codes[:-1]
        ]
    else:
        kappa_weights = None
        loss_name = "brier"
        losses = [
            metrics.brier_score_loss(true_codes == code, probabilities[:, code]) for code in codes
        ]

    kappa = metrics.cohen_kappa_score(
        true_codes, predicted_codes, labels=codes, weights=kappa_weights
    )
    alpha = krippendorff.alpha([true_codes, predicted_codes], level_of_measurement=level)
    expected = {
        "agreement": [metrics.accuracy_score(true_codes, predicted_codes)],
        "kappa": [kappa],
        "alpha": [float(alpha)],
        loss_name: [sum(losses)],
        "n": [len(true_codes)],
    }
    assert_columns(actual, expected)
    assert list(actual.columns)[-4:] == ["alpha_high", loss_name, "n", "n_no_winner"]


def assert_label_tables(validation, true_codes, probabilities):
    """Assert that ``validation.labels`` and ``validation.confusion`` match scikit-learn."""
    metrics = pytest.importorskip("sklearn.metrics")
    predicted_codes = probabilities.argmax(axis=1)
    codes = list(range(probabilities.shape[1]))

    precision, recall, f1, support = metrics.precision_recall_fscore_support(
        true_codes, predicted_codes, labels=codes, zero_division=np.nan
    )
    auc = np.full(len(codes), np.nan)
    for code in np.unique(true_codes):
        auc[code] = metrics.roc_auc_score(true_codes == code, probabilities[:, code])
    expected = {"precision": precision, "recall": recall, "f1": f1, "n": support, "auc": auc}
    assert_columns(validation.labels, to_dict(pl.DataFrame(expected).fill_nan(None)))

    confusion_matrix = metrics.confusion_matrix(true_codes, predicted_codes, labels=codes)
    assert_columns(validation.confusion, {"n": confusion_matrix.ravel()})


def assert_matches_reference_packages(frame, results, truth, instrument, level):
    """Assert that ``validate_sample(frame)`` matches scikit-learn and krippendorff.

    The expected values are computed from the polars frame ``results``, which must have one item
    and a row for every label. ``truth`` must have one coder.
    """
    truth = truth.join(results, on="id", how="semi")
    actual = ff.validate_sample(frame, instrument, truth=truth, level=level, n_boot=100)
    true_codes, probabilities = build_reference_arrays(results, truth, list(instrument.labels))
    assert_agreement_table(actual.agreement, true_codes, probabilities, level)
    assert_label_tables(actual, true_codes, probabilities)
    assert actual.coders is None


def repeat_documents(frame, repeat_count):
    """Repeat each document under distinct IDs. ``repeat_count`` is an expression of at most 3."""
    repeated = frame.with_columns(copy=pl.int_ranges(repeat_count)).explode("copy")
    return repeated.with_columns(id=pl.col("id") * 3 + pl.col("copy")).drop("copy")


def compute_interval_width(table, statistic):
    row = to_rows(table)[0]
    return row[f"{statistic}_high"] - row[f"{statistic}_low"]


@pytest.fixture(scope="module")
def real_star_results():
    with gzip.open(CODING_DIRECTORY / "replies.jsonl.gz", "rt") as lines:
        replies = [json.loads(line) for line in lines]
    star_replies = [reply for reply in replies if reply["item"] == "stars"]
    return ff.from_logprobs(star_replies, STARS_INSTRUMENT, library="polars")


def test_validate_sample_matches_reference_packages(make_frame):
    results, truth = simulate_study(range(1, 6), 80)
    frame = make_frame(results)
    assert_matches_reference_packages(frame, results, truth[::2], STARS_INSTRUMENT, "ordinal")


@parametrize_levels
def test_validate_sample_unused_labels_remain_in_scale(level):
    results, truth = simulate_study([1, 2, 5], 60)
    unused_label_rows = to_polars(build_results([3, 4], *[[0, 0]] * 60))
    padded_results = pl.concat([results, unused_label_rows])
    assert_matches_reference_packages(results, padded_results, truth, STARS_INSTRUMENT, level)


@requires_real_data
@parametrize_levels
def test_validate_sample_real_binary_ratings(level):
    label = pl.when(pl.col("rating") > 0).then(pl.lit("Yes")).otherwise(pl.lit("No"))
    results, truth = load_real_study(label)
    results = results.filter(prompt="plain")
    instrument = ff.Instrument(labels=["Yes", "No"])
    assert_matches_reference_packages(results, results, truth.filter(coder=1), instrument, level)


@requires_real_data
@parametrize_levels
def test_validate_sample_real_star_ratings(real_star_results, level):
    _, truth = load_real_study((pl.col("rating") + 5) // 2 + 1)
    truth = truth.filter(coder=1).with_columns(item=pl.lit("stars"))
    assert_matches_reference_packages(
        real_star_results, real_star_results, truth, STARS_INSTRUMENT, level
    )


def test_validate_sample_weights_match_repeated_documents(make_local_frame):
    results, truth = simulate_study([1, 2, 3], 400, coders="xy")
    repeat_count = 1 + 2 * (pl.col("id") % 2)
    weighted_truth = truth.with_columns(sample_prob=0.6 / repeat_count)
    frame = make_local_frame(results)

    actual = frame.items.validate_sample(STARS_INSTRUMENT, truth=weighted_truth, n_boot=100)

    repeated_results = repeat_documents(results, repeat_count)
    repeated_truth = repeat_documents(truth, repeat_count)
    expected = repeated_results.items.validate_sample(
        STARS_INSTRUMENT, truth=repeated_truth, n_boot=100
    )
    assert_columns(actual.agreement, expected.agreement["agreement", "kappa", "rps"].to_dict())
    assert_columns(actual.labels, expected.labels["precision", "recall", "f1", "auc"].to_dict())
    expected_alphas = expected.coders["model_alpha", "coder_alpha"].to_dict()
    assert_columns(actual.coders, expected_alphas, tolerance=0.002)
    assert_columns(actual.confusion, {"share": expected.confusion["n"] / 800})

    # Weights do not increase the sample size, so the intervals are wider than with repetition.
    assert_columns(actual.agreement, {"n": [400, 400]})
    for statistic in ("agreement", "kappa"):
        weighted_width = compute_interval_width(actual.agreement, statistic)
        repeated_width = compute_interval_width(expected.agreement, statistic)
        assert 1.2 < weighted_width / repeated_width < 2


def test_validate_sample_interval_matches_percentile_bootstrap():
    results, truth = simulate_study("ab", 600)

    (row,) = to_rows(results.items.validate_sample(truth=truth).agreement)

    resample_indices = np.random.default_rng(0).integers(600, size=(2_000, 600))
    coder_answers = (truth["label"] == "a").to_numpy()[resample_indices]
    model_answers = (results.items.by_call()["winner"] == "a").to_numpy()[resample_indices]
    coder_rates = coder_answers.mean(axis=1)
    model_rates = model_answers.mean(axis=1)
    observed_disagreement = (coder_answers != model_answers).mean(axis=1)
    chance_disagreement = coder_rates + model_rates - 2 * coder_rates * model_rates
    kappas = 1 - observed_disagreement / chance_disagreement
    expected = np.quantile(kappas, [0.025, 0.975])
    assert [row["kappa_low"], row["kappa_high"]] == to_approx(expected, tolerance=0.012)


def test_validate_sample_groups_and_instruments(make_local_frame):
    # The scores, and not the declared order, determine the order of the labels of "stars".
    instruments = {
        "stars": ff.Instrument(labels=[2, 3, 1], scores=[2, 3, 1]),
        "q": ff.Instrument(labels=["b", "a"]),
    }
    results, truth = concat_studies(
        [simulate_study("123", 60, item="stars"), simulate_study("ab", 60)]
    )
    results = results.with_columns(half=pl.col("id") % 2)

    actual = make_local_frame(results).items.validate_sample(instruments, truth=truth, by="half")

    agreement = to_polars(to_dict(actual.agreement))
    assert agreement["brier"].is_null().to_list() == [True, False] * 2
    assert to_dict(actual.labels)["label"] == list("123ba") * 2
    group_results = results.filter(half=1, item="stars")
    expected = group_results.items.validate_sample(truth=truth[1::2], level="ordinal")
    group_agreement = agreement.filter(half=1, item="stars").drop("half", "brier")
    assert_frames_equal(group_agreement, expected.agreement)


def test_validate_sample_counts_requests_without_winner(make_frame):
    actual = ff.validate_sample(make_frame(NO_WINNER_RESULTS), truth=NO_WINNER_TRUTH)

    assert (actual.n, actual.n_no_winner) == (4, 2)
    assert_columns(actual.agreement, {"agreement": [1 / 4], "n": [4], "n_no_winner": [2]})
    assert_columns(actual.labels, {"recall": [1 / 4, None], "precision": [1, 0], "n": [4, 0]})
    assert_columns(actual.confusion, {"n": [1, 2, 0, 0]})
    assert_mentions(repr(actual), "n_no_winner")


@pytest.mark.parametrize("cluster", [None, "thread"])
def test_validate_sample_all_requests_failed(cluster):
    results = NO_WINNER_RESULTS.with_columns(thread="id")
    with assert_warns(ff.ReplyWarning, "1 of 1 coded requests", "failed"):
        actual = results.items.validate_sample(truth=NO_WINNER_TRUTH[4:], cluster=cluster)
    assert_columns(actual.agreement, {"agreement": [None], "n": [0], "n_no_winner": [1]})


@parametrize_levels
def test_validate_sample_off_label_answers_disagree(level):
    results, truth = simulate_study([1, 2, 3], 200)
    results = results.with_columns(prob=pl.col("prob") * (pl.col("id") % 5 > 0))

    actual = results.items.validate_sample(truth=truth, level=level, n_boot=100)

    # An off-label answer is a fourth label, at the largest distance from all others.
    winners = results.items.by_call()["winner"].fill_null(4).to_numpy() - 1
    labels = truth["label"].to_numpy() - 1
    distances = 1 - np.eye(4)
    if level == "ordinal":
        distances = np.array([[0, 1, 4, 4], [1, 0, 1, 4], [4, 1, 0, 4], [4, 4, 4, 0]])
    kappa = 1 - distances[labels, winners].mean() / distances[labels[:, None], winners].mean()
    assert_columns(actual.agreement, {"agreement": [np.mean(winners == labels)], "kappa": [kappa]})
    assert_columns(actual.agreement, {"alpha": [kappa]}, tolerance=0.05)


@pytest.mark.parametrize("statistic", ["agreement", "kappa", "alpha", "gap"])
def test_validate_sample_cluster_of_copies(statistic):
    results, truth = simulate_study("ab", 150, coders="xy")
    copied_results = repeat_documents(results.with_columns(thread="id"), pl.lit(3))
    copied_truth = repeat_documents(truth, pl.lit(3))

    actual = copied_results.items.validate_sample(truth=copied_truth, cluster="thread")

    # Copies add no information, so the intervals are about those of the original documents.
    expected = results.items.validate_sample(truth=truth)
    table_name = "coders" if statistic == "gap" else "agreement"
    actual_width = compute_interval_width(getattr(actual, table_name), statistic)
    expected_width = compute_interval_width(getattr(expected, table_name), statistic)
    assert 0.9 < actual_width / expected_width < 1.15


def test_validate_sample_cluster_changes_only_bounds(make_frame):
    results, truth = simulate_study("abc", 120, coders="xy")
    # Group 1 has a single cluster, and group 2 has no coded document.
    results = results.with_columns(part=pl.col("id") // 40, thread=(pl.col("id") // 4).clip(0, 10))
    options = {"truth": truth.filter(pl.col("id") < 80), "by": "part", "n_boot": 100}

    with assert_warns(ff.TruthWarning, "1 item"):
        actual = ff.validate_sample(make_frame(results), cluster="thread", **options)

    with assert_warns(ff.TruthWarning, "1 item"):
        expected = ff.validate_sample(results, **options)
    assert_columns(actual.agreement, expected.agreement["agreement", "kappa", "n"].to_dict())
    agreement = to_polars(to_dict(actual.agreement))
    for bound in ("agreement_low", "kappa_low", "alpha_low"):
        assert agreement[bound].is_null().to_list() == [False] * 2 + [True] * 4
        assert (agreement[bound][:2] <= expected.agreement[bound][:2]).all()
    assert [bound is None for bound in to_dict(actual.coders)["gap_low"]] == [False, True, True]


def test_validate_sample_confusion_table_too_large():
    results, truth = simulate_study(range(256), 400)
    truth = truth.with_columns(coder="id")
    with assert_raises(ValueError, "400 confusion", "256 labels"):
        results.items.validate_sample(truth=truth)


@pytest.mark.parametrize(
    ("options", "fragments"),
    [
        pytest.param({"level": "interval"}, ["level", "'interval'"], id="unknown_level"),
        pytest.param({"level": "ordinal"}, ["ordinal", "'a', 'b'"], id="unordered_labels"),
        pytest.param({"n_boot": 0}, ["n_boot"], id="n_boot"),
        pytest.param({"ci": 95}, ["ci", "95"], id="ci"),
    ],
)
def test_validate_sample_invalid_options(options, fragments):
    results, truth = simulate_study("ab", 201)
    with assert_raises(ValueError, *fragments):
        results.items.validate_sample(truth=truth, **options)
