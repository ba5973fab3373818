"""A sample whose values a spreadsheet tends to change, and a coder's edits to its workbook."""

from contextlib import contextmanager

import polars as pl
import pytest

import fig_frames as ff

openpyxl = pytest.importorskip("openpyxl", reason="requires the extra 'excel'")

INSTRUMENT = ff.Instrument(["None", "Some", "1"], variants={"Some": ["a few"]})
SAMPLE = pl.DataFrame(
    {
        "stratum": ["model said None"] * 2 + ["model said Some"] * 3,
        "id": ["1234567890123456789", "007", "7", "1e5", "=A1"],
        "item": "q",
        "label": pl.Series([None] * 5, dtype=pl.String),
        "sample_prob": [0.125] * 2 + [0.375] * 3,
        "text": ["=1+1", "#N/A", "-2\r\n @b", "a_x0041_b", "TRUE"],
    }
)
LABELS = ["None", "Some", "1", "None", "Some"]
LABEL_BY_ID = dict(zip(SAMPLE["id"], LABELS, strict=True))
ID_COLUMN, ITEM_COLUMN, TEXT_COLUMN, LABEL_COLUMN = range(1, 5)


@contextmanager
def update_workbook(path):
    """Yield the coding sheet, and save the workbook afterwards."""
    workbook = openpyxl.load_workbook(path)
    yield workbook.active
    workbook.save(path)


def read_rows(path):
    return [list(row) for row in openpyxl.load_workbook(path).active.values]


def fill_labels(path, get_label):
    """Set the last cell of each row to ``get_label(*other_cells)``."""
    with update_workbook(path) as sheet:
        for *cells, label_cell in sheet.iter_rows(min_row=2):
            label_cell.value = get_label(*(cell.value for cell in cells))


def write_filled_workbook(directory, sample=SAMPLE, coder="ann"):
    (path,) = ff.write_coding_sheets(
        sample, directory, instrument=INSTRUMENT, coders=coder, columns="text"
    )
    fill_labels(path, lambda document_id, item, text: LABEL_BY_ID[document_id])
    return path


def find_row(sheet, document_id):
    return next(cell.row for cell in sheet["A"] if cell.value == document_id)
