"""The plots that have an interval, with ``replicate`` and ``dataset``."""

import numpy as np
import polars as pl
import pytest

import fig_frames as ff
from tests.plot.fixtures import (
    MODELS,
    get_error_bars,
    get_intervals,
    get_legend_labels,
    render_figure,
)
from tests.utils.assertions import to_approx
from tests.utils.frames import CONVERTERS

DATASET_COUNT = 2
SEED_COUNT = 3


def simulate_study():
    """Simulate data sets that reuse IDs, with predictions that vary by seed. Return both frames."""
    generator = np.random.default_rng(0)
    train_frames = []
    eval_frames = []
    for index in range(DATASET_COUNT):
        train, responses = ff.datasets.simulate_responses(
            80 + 60 * index, 15, mean_length=20, seed=index, library="polars"
        )
        train_frames.append(train.with_columns(corpus=index))
        for seed in range(SEED_COUNT):
            noise = generator.normal(0, 0.03 * (seed + 1), len(responses))
            y_pred = (responses["y_pred"] + noise).clip(0.02, 0.98)
            eval_frames.append(responses.with_columns(corpus=index, run=seed, y_pred=y_pred))
    return pl.concat(train_frames), pl.concat(eval_frames)


TRAIN, STUDY = simulate_study()
DESIGNS = {
    "replicate": (pl.col("corpus") == 0, {"replicate": "run"}),
    "dataset": (pl.col("run") == 0, {"dataset": "corpus"}),
    "both": (pl.lit(True), {"replicate": "run", "dataset": "corpus"}),
    "by_dataset": (pl.lit(True), {"replicate": "run", "dataset": "corpus", "by": "corpus"}),
    "by_replicate": (pl.lit(True), {"replicate": "run", "dataset": "corpus", "by": "run"}),
}


@pytest.fixture(params=DESIGNS)
def design(request):
    """Return the eval frame, the train frame, and the options that declare their design."""
    predicate, options = DESIGNS[request.param]
    train = TRAIN if "dataset" in options else TRAIN.filter(predicate)
    return STUDY.filter(predicate), train, options


@pytest.mark.parametrize(
    ("plot_function", "table_function", "column", "plot_options"),
    [
        pytest.param(ff.plot.models, ff.summary, "fig_v", {}, id="models"),
        pytest.param(ff.plot.models, ff.summary, "gain", {"show": "gain"}, id="models_gain"),
        pytest.param(ff.plot.compare, ff.compare, "diff", {}, id="compare"),
    ],
)
def test_forest_plot_design(design, plot_function, table_function, column, plot_options):
    frame, train, options = design

    ax = plot_function(frame, train, y_pred=MODELS, **options, **plot_options)

    table = table_function(frame, train, y_pred=MODELS, **options)
    for container, model in zip(ax.containers, MODELS, strict=False):
        expected = get_intervals(table.filter(model=model), column)
        assert get_error_bars(container) == to_approx(expected)
    assert len(ax.containers) >= len(MODELS)


def test_compare_groups_design(design):
    frame, _, options = design
    options = options | {"group": "skill", "against": 0, "metrics": "bias"}

    ax = ff.plot.compare_groups(frame, **options)

    expected = get_intervals(ff.compare_groups(frame, **options), "gap")
    assert get_error_bars(*ax.containers) == to_approx(expected)


def select_first_group(table, options):
    return table.filter(pl.col(options["by"]) == 0) if "by" in options else table


def test_curve_design(design):
    frame, train, options = design
    options = options | {"x": "position", "bins": [0, 5, 10, 500]}

    ax = ff.plot.curve(frame, train, **options)

    table = select_first_group(ff.curve(frame, train, **options), options)
    expected = get_intervals(table, "gain_pooled")
    assert ax.lines[0].get_ydata() == to_approx(expected[:, 0])
    band_vertices = ax.collections[0].get_paths()[0].vertices
    assert np.unique(band_vertices[:, 1]) == to_approx(np.sort(expected[:, 1:].ravel()))


def test_calibration_design(design):
    frame, _, options = design

    ax = ff.plot.calibration(frame, n_bins=2, **options)

    table = select_first_group(ff.calibration(frame, n_bins=2, **options), options)
    _, _, (bars,) = ax.containers[0].lines
    # The axes of the segments are (bar, endpoint, coordinate).
    bounds = np.array(bars.get_segments())[:, :, 1]
    assert bounds == to_approx(get_intervals(table, "observed")[:, 1:])


def test_calibration_unreliable_bins_are_hollow():
    # The lowest bin has 20 rows in each replicate. The highest is in one replicate only.
    frame = STUDY.filter(corpus=1)
    index = pl.int_range(pl.len()).over("run")
    is_lowest = (index % 5 == 0) & (index < 100)
    is_highest = (pl.col("run") == 0) & (pl.col("student_id") == pl.max("student_id"))
    frame = pl.concat([frame, *[frame.filter(is_highest)] * 30])
    y_pred = pl.when(is_lowest).then(0.1).when(is_highest).then(0.9).otherwise(0.5)

    ax = frame.with_columns(y_pred=y_pred).fig.plot.calibration(
        replicate="run", ignore_checks="repeated_responses"
    )

    line = ax.lines[-3]
    assert np.isnan(line.get_ydata()).tolist() == [True, False, True]
    assert (
        " ".join(get_legend_labels(ax)[-1].split())
        == "fewer than 30 rows per replicate, or no interval"
    )


@pytest.mark.parametrize("library", ["pandas", "lazy"])
def test_students_design(design, library):
    frame, train, options = design
    tables = []
    for (corpus, _), rows in select_first_group(frame, options).group_by("corpus", "run"):
        table = ff.by_student(rows, train.filter(corpus=corpus))
        tables.append(table.with_columns(corpus=corpus))
    gain = pl.col("fig_v") - pl.col("fig_v_baseline")
    gains = pl.concat(tables).group_by("corpus", "student_id").agg(gain=gain.mean())["gain"]

    ax = ff.plot.students(CONVERTERS[library](frame), CONVERTERS[library](train), **options)
    render_figure(ax)

    counts, edges, _ = ax.patches[0].get_data()
    assert counts.tolist() == np.histogram(gains, edges)[0].tolist()
    assert counts.sum() == len(gains)
    expected = get_intervals(ff.compare(frame, train, **options), "diff")
    assert get_error_bars(*ax.containers) == to_approx(expected)


def test_students_fits_base_rates_per_replicate():
    # Each replicate has its own train frame, and its own students.
    train = TRAIN.rename({"corpus": "repetition"})
    frame = STUDY.filter(run=0).rename({"corpus": "repetition"})
    frame = frame.with_columns(pl.col("student_id") + 1_000 * pl.col("repetition"))
    tables = [
        ff.by_student(frame.filter(repetition=index), train.filter(repetition=index))
        for index in range(DATASET_COUNT)
    ]
    table = pl.concat(tables)

    ax = ff.plot.students(frame, train, replicate="repetition")

    counts, edges, _ = ax.patches[0].get_data()
    expected_counts, _ = np.histogram(table["fig_v"] - table["fig_v_baseline"], edges)
    assert counts.tolist() == expected_counts.tolist()
