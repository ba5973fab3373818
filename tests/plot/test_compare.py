"""Tests of ``plot.compare`` and ``plot.compare_groups``."""

import polars as pl

import fig_frames as ff
from tests.plot.fixtures import (
    BASELINE,
    MODELS,
    RESPONSES,
    get_error_bars,
    get_intervals,
    get_legend_labels,
    get_row_labels,
    render_figure,
)
from tests.utils.assertions import to_approx


def get_unwrapped_xlabel(ax):
    return " ".join(ax.get_xlabel().split())


def test_compare_matches_table(responses):
    options = {"against": "pred_item", "by": "skill", "metrics": ["auc"]}

    ax = responses.fig.plot.compare(BASELINE, show="diff_pooled", **options)

    table = RESPONSES.fig.compare(BASELINE, **options)
    for panel, column in zip(ax.figure.axes, ["diff_pooled", "diff_auc"], strict=True):
        assert get_error_bars(panel.containers[0]) == to_approx(get_intervals(table, column))
        reference_line = panel.lines[0]
        assert reference_line.get_xdata()[0] == 0
        assert panel.get_xlim()[0] < 0
        assert "pred_item" in panel.get_xlabel()


def test_compare_axis_limits_exclude_outlier():
    reversed_prediction = (pl.col("y") - 0.999_999).abs()
    y_pred = pl.when(item_id=0).then(reversed_prediction).otherwise("y_pred")

    ax = RESPONSES.with_columns(y_pred=y_pred).fig.plot.compare(BASELINE, by="item_id")

    assert ax.get_xlim()[0] > -1
    assert "1 value off the scale" in ax.get_xlabel()


def test_compare_marks_significant_pairs(responses):
    options = {"y_pred": ["pred_item", *MODELS], "against": [*MODELS, "baseline"], "adjust": "holm"}

    ax = ff.plot.compare(responses, BASELINE, **options)
    render_figure(ax)

    table = RESPONSES.fig.compare(BASELINE, **options)
    pairs = table.select("model", "against").iter_rows()
    assert get_row_labels(ax) == [f"{model} vs {reference}" for model, reference in pairs]
    assert get_error_bars(*ax.containers) == to_approx(get_intervals(table, "diff"))
    (star_markers,) = [line for line in ax.lines if line.get_marker() == "*"]
    significant_rows = (table["p_adjusted"] < 0.05).arg_true()
    assert star_markers.get_ydata().tolist() == significant_rows.to_list()


def test_compare_many_pairs_use_separate_rows(responses):
    models = ["pred_item", "pred_overconfident", *MODELS]
    options = {"y_pred": models, "against": [*models, "baseline"], "by": "skill"}

    ax = ff.plot.compare(responses, BASELINE, **options)
    render_figure(ax)

    pair_count = 10
    row_labels = get_row_labels(ax)
    assert len(row_labels) == pair_count * RESPONSES["skill"].n_unique()
    assert row_labels[pair_count].startswith("1: pred_item vs")


def test_compare_labels_direction_of_losses():
    ax = ff.plot.compare(RESPONSES, BASELINE, metrics=["log_loss", "auc"])

    actual = ["lower is better" in get_unwrapped_xlabel(panel) for panel in ax.figure.axes]
    assert actual == [False, True, False]


def test_compare_groups_panel_per_metric(responses):
    metrics = ["bias", "log_loss"]
    options = {"group": "skill", "against": 0, "y_pred": MODELS, "metrics": metrics}

    ax = ff.plot.compare_groups(responses, **options)
    render_figure(ax)

    table = RESPONSES.fig.compare_groups(**options)
    assert get_row_labels(ax) == [str(skill) for skill in table["skill"].unique()]
    assert get_legend_labels(ax) == [*MODELS, "reference: skill = 0"]
    for panel, metric in zip(ax.figure.axes, metrics, strict=True):
        for container, model in zip(panel.containers, MODELS, strict=True):
            expected = get_intervals(table.filter(metric=metric, model=model), "gap")
            assert get_error_bars(container) == to_approx(expected)
    assert "(lower is better)" in get_unwrapped_xlabel(ax.figure.axes[1])
