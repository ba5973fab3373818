"""Tests of ``plot.report`` and ``plot.prevalence``."""

import matplotlib.pyplot as plt
import polars as pl
import pytest

import fig_frames as ff
from tests.items.fixtures import simulate_study
from tests.plot.fixtures import (
    INVALID_MATHTEXT,
    get_error_bars,
    get_intervals,
    get_legend_labels,
    get_point_values,
    render_row_labels,
)
from tests.utils.assertions import to_approx


def simulate_two_items(document_count):
    """Simulate the results of the items "q" and "r", which have the labels "a", "b" and "c"."""
    return pl.concat(simulate_study("abc", document_count, item=item)[0] for item in "qr")


@pytest.fixture(scope="module")
def ordinal_study():
    return simulate_study([1, 2, 3], 60)


@pytest.fixture(scope="module", params=[pl.Int64, pl.Float64, pl.Date], ids=str)
def daily_study(request):
    """Return results whose ``day`` is 1, 4, 9 or null, the truth, and each day's rates of "yes"."""
    results, truth = simulate_study(["no", "yes"], 160)
    remainder = pl.col("id") % 4
    day = pl.when(remainder > 0).then(remainder**2)
    results = results.with_columns(day=day.cast(request.param))
    rates = results.items.prevalence(truth=truth, by="day").filter(label="yes")
    return results, truth, rates.drop_nulls("day")


def test_report_matches_table():
    results, _ = simulate_study(["no", "yes"], 40, item=INVALID_MATHTEXT)
    results = results.with_columns(half=pl.col("id") % 2)

    ax = results.to_pandas().items.plot.report(by="half", ci=0.9)

    table = results.items.report(by="half", ci=0.9)
    assert render_row_labels(ax) == [INVALID_MATHTEXT]
    assert get_legend_labels(ax) == ["0", "1"]
    for container, row in zip(ax.containers, table.iter_slices(1), strict=True):
        assert get_point_values(container) == row["endorse_renorm"].to_list()
        assert get_error_bars(container) == to_approx(get_intervals(row, "endorse_renorm"))


def test_report_row_per_item_and_label():
    results = simulate_two_items(30)

    ax = results.items.plot.report()

    assert render_row_labels(ax) == ["q: a", "q: b", "q: c", "r: a", "r: b", "r: c"]
    assert get_point_values(ax.containers[0]) == results.items.report()["share_won"].to_list()


def test_report_single_item_omits_item_name():
    results, _ = simulate_study("abc", 30)
    _, ax = plt.subplots()

    returned_ax = ff.plot.report(results, ax=ax)

    assert render_row_labels(returned_ax) == ["a", "b", "c"]


def test_report_continuous_group_axis(make_local_frame, daily_study):
    results, _, rates = daily_study

    ax = make_local_frame(results).items.plot.report(by="day")

    (line,) = ax.lines
    assert list(line.get_ydata()) == to_approx(rates["rate_model"].to_list())


def test_report_continuous_group_panel_per_item():
    results = simulate_two_items(60).with_columns(day=pl.col("id") // 2)

    ax = results.items.plot.report(by="day")

    assert [panel.get_title() for panel in ax.figure.axes] == ["q", "r"]
    assert [len(panel.lines) for panel in ax.figure.axes] == [3, 3]


def test_prevalence_matches_table(make_local_frame):
    results, truth = simulate_study(["no", "yes"], 80, item=INVALID_MATHTEXT)

    ax = make_local_frame(results).items.plot.prevalence(truth=truth[::2], ci=0.9)

    expected = results.items.prevalence(truth=truth[::2], ci=0.9).filter(label="yes")
    assert render_row_labels(ax) == [INVALID_MATHTEXT]
    assert '"yes"' in ax.get_xlabel()
    assert get_error_bars(ax.containers[0]) == to_approx(get_intervals(expected, "rate"))
    model_markers = ax.lines[-1]
    assert list(model_markers.get_xdata()) == to_approx(expected["rate_model"].to_list())


def test_prevalence_row_per_label(ordinal_study):
    results, truth = ordinal_study

    ax = results.items.plot.prevalence(truth=truth)

    assert render_row_labels(ax) == ["1", "2", "3"]


def test_prevalence_target(ordinal_study):
    results, truth = ordinal_study

    ax = results.items.plot.prevalence(truth=truth, target={"q": 2})

    assert '"2"' in ax.get_xlabel()


def test_prevalence_score(ordinal_study):
    results, truth = ordinal_study
    instrument = ff.Instrument(labels=[1, 2, 3], scores=[1, 2, 3])

    ax = ff.plot.prevalence(results, instrument, truth=truth, value="score")

    assert get_point_values(ax.containers[0]) == to_approx([truth["label"].mean()])


def test_prevalence_continuous_group_axis(make_local_frame, daily_study):
    results, truth, rates = daily_study

    ax = make_local_frame(results).items.plot.prevalence(truth=truth, by="day")

    for line, column in zip(ax.lines, ["rate", "rate_model"], strict=True):
        assert list(line.get_xdata()) == [1, 4, 9]
        assert list(line.get_ydata()) == to_approx(rates[column].to_list())
    assert ax.get_xlabel() == "day (missing values are not shown)"
