"""The formatting, truncation, subsampling and escaping of text."""

import datetime as dt
import re

import matplotlib as mpl
import pandas as pd
import polars as pl
import pytest
from matplotlib.texmanager import TexManager
from matplotlib.text import Text

import fig_frames as ff
from fig_frames.plot._canvas import Canvas, compute_plot_height, set_row_labels
from fig_frames.plot._text import escape_text, format_key_values, wrap_labels
from tests.items.fixtures import simulate_study
from tests.plot.fixtures import BASELINE, RESPONSES, get_row_labels

NAME = "a & 5% $^{#$"
ESCAPED_NAME = r"a \& 5\% \$\textasciicircum{}\{\#\$"
FRAME = RESPONSES.with_columns(
    pl.col("week").alias(f"x {NAME}"),
    pl.col("y_pred").alias(NAME),
    group=pl.format("{} {}", pl.lit(NAME), pl.col("student_id") % 2),
)
OPTIONS = {"y_pred": NAME, "by": "group"}
RESULTS, TRUTH = simulate_study([f"{NAME} {index}" for index in range(3)], 60, item=NAME)
PLOTS = {
    "models": lambda: ff.plot.models(FRAME, BASELINE, metrics="auc", **OPTIONS),
    "compare": lambda: ff.plot.compare(FRAME, BASELINE, adjust="holm", **OPTIONS),
    "compare_groups": lambda: ff.plot.compare_groups(FRAME, group="group", y_pred=NAME),
    "curve": lambda: ff.plot.curve(FRAME, BASELINE, x=f"x {NAME}", **OPTIONS),
    "students": lambda: ff.plot.students(FRAME, BASELINE, **OPTIONS),
    "items": lambda: ff.plot.items(FRAME, BASELINE, **OPTIONS),
    "calibration": lambda: ff.plot.calibration(FRAME, **OPTIONS),
    "report": lambda: ff.plot.report(RESULTS),
    "prevalence": lambda: ff.plot.prevalence(RESULTS, truth=TRUTH),
    "probabilities": lambda: ff.plot.probabilities(RESULTS, target=f"{NAME} 0"),
    "confusion_matrix": lambda: ff.validate_sample(RESULTS, truth=TRUTH, n_boot=100).plot(),
}


@pytest.fixture
def _usetex(monkeypatch):
    """Enable ``text.usetex``, and replace the measurement of text, which would run LaTeX."""

    def measure_text(cls, tex, fontsize, renderer=None):
        return len(tex) * fontsize / 2, fontsize, 0

    monkeypatch.setattr(TexManager, "get_text_width_height_descent", classmethod(measure_text))
    with mpl.rc_context({"text.usetex": True}):
        yield


def get_visible_texts(ax):
    return [text for text in ax.figure.findobj(Text) if text.get_visible() and text.get_text()]


@pytest.mark.usefixtures("_usetex")
@pytest.mark.parametrize("plot_name", PLOTS)
def test_plot_usetex_escapes_text(plot_name):
    texts = get_visible_texts(PLOTS[plot_name]())

    strings = [text.get_text() for text in texts]
    assert all(text.get_usetex() for text in texts)
    assert any(ESCAPED_NAME in string for string in strings)
    # Matplotlib's own tick labels are LaTeX formulas.
    labels = [string for string in strings if not string.startswith(r"$\mathdefault")]
    assert [label for label in labels if re.search(r"(?<!\\)[%&$#_^<]", label)] == []


@pytest.mark.parametrize("plot_name", PLOTS)
def test_plot_mathtext_disabled(plot_name):
    texts = get_visible_texts(PLOTS[plot_name]())

    assert {text.get_parse_math() for text in texts if NAME in text.get_text()} == {False}


@pytest.mark.parametrize(
    ("text", "expected_string", "expected_usetex"),
    [
        pytest.param("95% interval", r"95\% interval", True, id="percent"),
        pytest.param(r"\input{a}", r"\textbackslash{}input\{a\}", True, id="command"),
        pytest.param("a--b\np < 1…", "a-{}-{}b\np \\textless{} 1\\ldots{}", True, id="ligature"),
        pytest.param("λ & 5%", "λ & 5%", False, id="non_ascii"),
    ],
)
def test_escape_text_usetex(text, expected_string, expected_usetex):
    with mpl.rc_context({"text.usetex": True}):
        string, properties = escape_text(text)

    assert string == expected_string
    assert properties == {"usetex": expected_usetex, "parse_math": False}


@pytest.mark.parametrize(("row_count", "expected_label_count"), [(150, 150), (300, 75)])
def test_row_labels_subsampled_to_fit(row_count, expected_label_count):
    ax = Canvas(None, 4, compute_plot_height(row_count)).ax

    set_row_labels(ax, [str(index) for index in range(row_count)])

    actual = get_row_labels(ax)
    assert actual == [str(tick) for tick in ax.get_yticks()]
    assert len(actual) == expected_label_count


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        pytest.param(
            [pd.Timestamp("2024-05-01"), pd.NaT], ["2024-05-01", "(missing)"], id="midnight"
        ),
        pytest.param(
            [pd.Timestamp("2024-05-01 00:00"), pd.Timestamp("2024-05-01 09:30")],
            ["2024-05-01 00:00", "2024-05-01 09:30"],
            id="time_of_day",
        ),
        pytest.param([dt.date(2024, 5, 1), None], ["2024-05-01", "(missing)"], id="date"),
        pytest.param([pd.Timedelta(days=2)], ["2 days"], id="duration"),
        pytest.param([0.1 + 0.2, 2.0], ["0.3", "2"], id="rounded_floats"),
        pytest.param([0.1 + 0.2, 0.3], ["0.30000000000000004", "0.3"], id="nearly_equal_floats"),
        pytest.param(["room 00:00:00"], ["room 00:00:00"], id="string_with_time"),
    ],
)
def test_format_key_values_by_type(values, expected):
    assert format_key_values(values) == expected


def test_truncated_labels_are_distinct():
    long_labels = ["a" * 99 + middle + "z" * 99 for middle in "bc"]

    actual = wrap_labels(long_labels)

    assert len(set(actual)) == 2
    assert all(len(label) < 80 for label in actual)
