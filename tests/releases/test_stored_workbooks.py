"""Coding workbooks of every format version still give their labels."""

import polars as pl
import pytest

import fig_frames as ff
from tests.releases.fixtures import STORED_DIRECTORY
from tests.utils.assertions import assert_columns, assert_frames_equal, assert_warns

pytest.importorskip("openpyxl", reason="requires the extra 'excel'")

SAMPLE = pl.DataFrame(
    {
        "id": ["1234567890123456789", "007", "7", "=A1"],
        "item": ["harm", "harm", "stars", "stars"],
        "sample_prob": [0.125, 0.125, 0.5, 0.5],
        "text": ["=1+1", "#N/A", "-2\r\n @b", "a_x0041_b"],
    }
)


def test_read_coding_sheets_saved_by_libreoffice():
    actual = ff.read_coding_sheets(STORED_DIRECTORY / "workbook_v1.xlsx", SAMPLE)

    labels = pl.Series(["None", "Some", "01", "03"])
    assert_frames_equal(actual, SAMPLE.with_columns(label=labels, coder=pl.lit("ann")))


def test_read_coding_sheets_as_written():
    with assert_warns(ff.TruthWarning, "'ann'"):
        actual = ff.read_coding_sheets(STORED_DIRECTORY / "workbook_v1_blank.xlsx", SAMPLE)

    assert_columns(actual, {"id": SAMPLE["id"], "label": [None] * 4, "coder": ["ann"] * 4})
