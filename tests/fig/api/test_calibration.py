"""Tests of ``calibration``."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import fig_frames as ff
from tests.fig.fixtures import EVAL
from tests.fig.jackknife import compute_jackknife_error
from tests.utils.assertions import (
    assert_columns,
    assert_contract_error,
    assert_frames_equal,
    assert_raises,
    assert_warns,
    to_approx,
)
from tests.utils.frames import to_dict, to_polars, to_rows

_, RESPONSES = ff.datasets.simulate_responses(100, library="polars")
RENAMED_RESPONSES = RESPONSES.rename({"student_id": "uid"})
ONE_ROW_PER_STUDENT = to_polars(
    {"student_id": range(40), "y": [1, 0, 1, 1] * 10, "y_pred": [0.7] * 40}
)
STRATEGIES = ["uniform", "quantile"]


def compute_bin_means(column, bin_indices, bin_count):
    """Return the mean of the polars series ``column`` in each bin, or None for an empty bin."""
    return [column.filter(bin_indices == index).mean() for index in range(bin_count)]


@pytest.mark.parametrize("n_bins", [1, 10, 49])
def test_calibration_bin_edge_tolerance(make_frame, n_bins):
    edges = np.arange(n_bins + 1) / n_bins
    lower_edges = edges[:-1]
    upper_edges = edges[1:]
    # A value that is below an edge only by rounding error belongs to the bin above that edge.
    predictions = np.concatenate(
        [
            lower_edges,
            np.nextafter(lower_edges, 2),
            np.nextafter(lower_edges, -1),
            upper_edges - 1e-7,
            [1.0],
        ]
    )
    frame = make_frame({"y": [1] * len(predictions), "y_pred": predictions.clip(0, 1)})

    actual = ff.calibration(frame, n_bins=n_bins)

    expected_counts = [4] * (n_bins - 1) + [5]
    assert_columns(actual, {"n": expected_counts, "bin_low": lower_edges, "bin_high": upper_edges})


def test_calibration_wilson_interval_and_empty_bin(make_frame):
    columns = EVAL | {"group": ["x", "x", "x", "y"]}
    frame = make_frame({name: [*values, None] for name, values in columns.items()})

    table = ff.calibration(frame, n_bins=2, by="group", ci=0.9, student_id=None)

    assert_columns(table, {"group": ["x", "x", "y", "y"], "n": [1, 2, 1, 0]})
    _, two_row_bin, _, empty_bin = to_rows(table)
    wilson_interval = stats.binomtest(2, 2).proportion_ci(0.9, "wilson")
    assert list(two_row_bin.values()) == to_approx(["x", 0.5, 1, 2, 0.7, 1, *wilson_interval])
    assert list(empty_bin.values())[4:] == [None] * 4


def test_calibration_quantile_bins_match_numpy(make_frame):
    rng = np.random.default_rng(3)
    responses = to_polars(
        {
            "y": rng.integers(0, 2, 300),
            "y_pred": rng.beta(5, 1, 300),
            "group": [9, *rng.integers(0, 2, 299)],
        }
    )

    table = ff.calibration(make_frame(responses), n_bins=7, strategy="quantile", by="group")

    actual = to_polars(to_dict(table))
    for (group,), group_responses in responses.group_by("group"):
        predictions = group_responses["y_pred"].to_numpy()
        edges = np.quantile(predictions, np.linspace(0, 1, 8))
        bin_indices = edges[1:-1].searchsorted(predictions, "right")
        expected = {
            "bin_low": edges[:-1],
            "bin_high": edges[1:],
            "n": np.bincount(bin_indices, minlength=7),
            "observed": compute_bin_means(group_responses["y"], bin_indices, 7),
            "mean_pred": compute_bin_means(group_responses["y_pred"], bin_indices, 7),
        }
        assert_columns(actual.filter(group=group), expected)


@pytest.mark.parametrize(
    ("tie_sizes", "n_bins", "expected"),
    [
        ([6, 4], 2, [6, 4]),
        ([4, 6], 2, [4, 6]),
        ([40, 30, 30], 3, [40, 30, 30]),
        ([30, 30, 40], 3, [30, 30, 40]),
        ([90, 5, 5], 3, [90, 5, 5]),
        ([5, 5, 90], 4, [5, 5, 0, 90]),
        ([1, 55, 22, 22], 2, [56, 44]),
        ([97, 1, 1, 1], 2, [97, 3]),
        ([7], 3, [0, 0, 7]),
    ],
    ids=str,
)
def test_calibration_quantile_bins_with_ties(make_local_frame, tie_sizes, n_bins, expected):
    """A quantile inside a run of tied predictions moves to the nearer end of that run."""
    predictions = np.linspace(0.2, 0.9, len(tie_sizes)).repeat(tie_sizes)
    frame = make_local_frame({"y_pred": predictions[::-1], "y": np.arange(len(predictions)) % 2})

    actual = frame.fig.calibration(n_bins=n_bins, strategy="quantile")

    assert to_dict(actual)["n"] == expected


@pytest.mark.parametrize("seed", range(20))
def test_calibration_quantile_edges_match_bin_contents(seed):
    rng = np.random.default_rng(seed)
    is_tied = rng.random(60) < 0.7
    tied_values = rng.choice(rng.random(3), 60)
    distinct_values = rng.random(60)
    responses = to_polars(
        {
            "y": rng.integers(0, 2, 60),
            "y_pred": np.where(is_tied, tied_values, distinct_values),
            "group": rng.integers(0, 4, 60),
        }
    )
    n_bins = int(rng.integers(1, 9))

    table = responses.fig.calibration(n_bins=n_bins, strategy="quantile", by="group")

    for (group,), group_responses in responses.group_by("group"):
        actual = table.filter(group=group)
        predictions = group_responses["y_pred"].to_numpy()
        assert actual["bin_low"][0] == predictions.min()
        assert actual["bin_high"][-1] == predictions.max()
        assert actual["bin_low"].is_sorted()
        bin_indices = actual["bin_low"].to_numpy().searchsorted(predictions, "right") - 1
        expected = {
            "n": np.bincount(bin_indices, minlength=n_bins),
            "observed": compute_bin_means(group_responses["y"], bin_indices, n_bins),
        }
        assert_columns(actual, expected)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_calibration_interval_uses_effective_sample_size(make_local_frame, strategy):
    table = make_local_frame(RESPONSES).fig.calibration(n_bins=3, strategy=strategy)

    for row in to_rows(table):
        is_in_bin = pl.col("y_pred").is_between(row["bin_low"], row["bin_high"])
        bin_responses = RESPONSES.filter(is_in_bin)
        outcomes = bin_responses["y"].to_numpy()
        standard_error, degrees_of_freedom = compute_jackknife_error(
            bin_responses["student_id"].to_numpy(),
            lambda mask, outcomes=outcomes: outcomes[mask].mean(),
        )
        proportion = row["observed"]
        effective_size = min(proportion * (1 - proportion) / standard_error**2, len(outcomes))
        critical_value = stats.t.ppf(0.975, degrees_of_freedom)
        # Each bound of a Wilson interval solves the score equation.
        for bound in (row["observed_low"], row["observed_high"]):
            expected = critical_value * np.sqrt(bound * (1 - bound) / effective_size)
            assert abs(bound - proportion) == to_approx(expected)


def test_calibration_interval_invariant_to_duplicated_rows():
    expected = ONE_ROW_PER_STUDENT.fig.calibration(n_bins=1)

    actual = pl.concat([ONE_ROW_PER_STUDENT] * 9).fig.calibration(n_bins=1)

    assert_frames_equal(actual.drop("n"), expected.drop("n"))


def test_calibration_student_id_none_treats_rows_as_independent():
    original = ONE_ROW_PER_STUDENT.fig.calibration(n_bins=1)

    duplicated = pl.concat([ONE_ROW_PER_STUDENT] * 9).fig.calibration(n_bins=1, student_id=None)

    assert duplicated["observed_low"].item() > original["observed_low"].item() + 0.08


def test_calibration_single_student_has_no_interval():
    actual = to_polars(EVAL).filter(student_id="a").fig.calibration(n_bins=1)

    expected = {"observed": [0.5], "observed_low": [None], "observed_high": [None]}
    assert_columns(actual, expected, tolerance=0)


def test_calibration_custom_student_column(make_local_frame):
    actual = make_local_frame(RENAMED_RESPONSES).fig.calibration(student_id="uid")

    assert_frames_equal(actual, RESPONSES.fig.calibration())


def test_calibration_default_student_column_missing(make_local_frame):
    frame = make_local_frame(RENAMED_RESPONSES)

    with assert_warns(ff.FigWarning, "student_id='uid'"):
        actual = frame.fig.calibration()

    assert_frames_equal(actual, RESPONSES.fig.calibration(student_id=None))


def test_calibration_custom_student_column_missing(make_local_frame):
    frame = make_local_frame(RENAMED_RESPONSES)

    with assert_contract_error("column_in_dataframe", "'user'"):
        frame.fig.calibration(student_id="user")


def test_calibration_student_column_in_index():
    frame = RESPONSES.to_pandas().set_index("student_id")

    with assert_contract_error("column_in_dataframe", "'student_id'", "reset_index"):
        frame.fig.calibration()


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_calibration_multiple_models_use_same_rows(make_frame, strategy):
    responses = RESPONSES.with_columns(p_true=pl.when(pl.col("position") != 2).then("p_true"))
    models = ["y_pred", "p_true"]
    options = {"by": "skill", "n_bins": 3, "strategy": strategy}

    table = ff.calibration(make_frame(responses), y_pred=models, missing="drop", **options)

    actual = to_polars(to_dict(table))
    assert actual.columns[:3] == ["skill", "model", "bin_low"]
    assert actual["model"][:7].to_list() == ["y_pred"] * 3 + ["p_true"] * 3 + ["y_pred"]
    for model in models:
        expected = responses.drop_nulls("p_true").fig.calibration(y_pred=model, **options)
        assert_frames_equal(actual.filter(model=model).drop("model"), expected)


@pytest.mark.parametrize("function", [ff.calibration, ff.plot.calibration], ids=["table", "plot"])
def test_calibration_rejects_train(function):
    with assert_raises(TypeError, "train"):
        function(to_polars(EVAL), to_polars(EVAL))


@pytest.mark.parametrize(
    ("parameter", "value", "fragment"),
    [("n_bins", 10_001, "10,000"), ("strategy", "kmeans", "'kmeans'"), ("ci", 1, "(0, 1)")],
)
def test_calibration_invalid_option(parameter, value, fragment):
    with assert_raises(ValueError, parameter, fragment):
        to_polars(EVAL).fig.calibration(**{parameter: value})


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(("group_count", "model_count"), [(100_000, 1), (400, 3)])
def test_calibration_result_exceeds_row_limit(strategy, group_count, model_count):
    predictions = {f"model_{index}": np.full(group_count, 0.5) for index in range(model_count)}
    frame = to_polars({"group": np.arange(group_count), "y": np.ones(group_count)} | predictions)

    with assert_raises(ValueError, f"{model_count} model", "10,000,000"):
        frame.fig.calibration(
            y_pred=list(predictions), by="group", n_bins=10_000, strategy=strategy
        )
