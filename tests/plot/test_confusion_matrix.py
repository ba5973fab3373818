"""Tests of ``SampleValidation.plot``."""

import polars as pl
import pytest

from tests.items.fixtures import build_results, simulate_study
from tests.plot.fixtures import INVALID_MATHTEXT, render_row_labels
from tests.utils.assertions import assert_raises, to_approx
from tests.utils.frames import to_polars

LABELS = ["b", INVALID_MATHTEXT]
ITEMS = [INVALID_MATHTEXT, "r"]


@pytest.fixture(scope="module")
def grouped_validation():
    """Return a ``SampleValidation`` of two items, two coders and two groups."""
    studies = [simulate_study(LABELS, 30, coders="xy", item=item) for item in ITEMS]
    results = pl.concat(item_results for item_results, _ in studies)
    truth = pl.concat(item_truth for _, item_truth in studies)
    results = results.with_columns(half=pl.col("id") % 2)
    return results.items.validate_sample(truth=truth, by="half")


def get_cell_texts(ax):
    return [text.get_text() for text in ax.texts]


def test_confusion_matrix_colors_use_sample_weights():
    results = to_polars(build_results("ab", [1, 0], [0, 1]))
    truth = pl.DataFrame({"id": [0, 1], "item": "q", "label": "a", "sample_prob": [0.3, 0.1]})

    ax = results.items.validate_sample(truth=truth).plot()

    assert list(ax.images[0].get_array()[0]) == to_approx([0.25, 0.75])
    assert get_cell_texts(ax) == ["1", "1", "0", "0"]


def test_confusion_matrix_sums_coders_within_group(grouped_validation):
    ax = grouped_validation.plot(item=INVALID_MATHTEXT)

    assert render_row_labels(ax) == LABELS
    actual_counts = []
    for panel in ax.figure.axes:
        actual_counts.extend(int(text) for text in get_cell_texts(panel))
    confusion = grouped_validation.confusion.filter(item=INVALID_MATHTEXT)
    cells = confusion.group_by("half", "label", "winner", maintain_order=True)
    assert actual_counts == cells.agg(pl.col("n").sum())["n"].to_list()


@pytest.mark.parametrize("item", [None, "other"])
def test_confusion_matrix_invalid_item(grouped_validation, item):
    with assert_raises(ValueError, "item", "'r'", repr(item)):
        grouped_validation.plot(item)


def test_confusion_matrix_many_labels_omits_counts():
    results, truth = simulate_study(range(16), 50)

    ax = results.items.validate_sample(truth=truth, n_boot=100).plot()

    assert len(render_row_labels(ax)) == 16
    assert get_cell_texts(ax) == []
