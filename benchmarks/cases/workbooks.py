"""Cases of the coders' workbooks. A row is one document and item of the sample."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

import numpy as np
import polars as pl
from openpyxl import load_workbook

import fig_frames as ff
from benchmarks.cases.case import Case
from benchmarks.data import generate_minimal_results
from benchmarks.peers.items import workbooks

_INSTRUMENT = ff.Instrument(labels=["yes", "no"])
_ITEM_COUNT = 5


def _scale_row_count(suite_row_count):
    """Map 600, 50k and 5M rows to samples of 10, 200 and 1,000 documents."""
    return _ITEM_COUNT * min(max(suite_row_count // 250, 10), 1_000)


def _generate_sample(row_count):
    (results,) = generate_minimal_results(2 * row_count)
    text = pl.format("{} is about soup. {}", "id", pl.lit("It has a few more words. " * 8))
    return [ff.coding_sample(results, n=row_count // _ITEM_COUNT).with_columns(text=text)]


def _write_sheets(sample, output_directory):
    return ff.write_coding_sheets(
        sample, output_directory, instrument=_INSTRUMENT, coders=workbooks.CODERS, columns="text"
    )


def _count_written_rows(write_sheets, sample):
    """Call ``write_sheets`` on a new directory, and count the rows of all first sheets."""
    row_count = 0
    with TemporaryDirectory() as output_directory:
        write_sheets(sample, Path(output_directory))
        for path in Path(output_directory).iterdir():
            with ZipFile(path) as archive:
                row_count += archive.read("xl/worksheets/sheet1.xml").count(b"<row ")
    return row_count


@cache
def _create_coded_workbooks(row_count):
    """Return a ``TemporaryDirectory`` of workbooks with random labels. It lasts until exit."""
    directory = TemporaryDirectory()
    rng = np.random.default_rng(0)
    for path in _write_sheets(*_generate_sample(row_count), directory.name):
        workbook = load_workbook(path)
        for *_, label_cell in workbook.worksheets[0].iter_rows(min_row=2):
            label_cell.value = str(rng.choice(_INSTRUMENT.labels))
        workbook.save(path)
    return directory


def _generate_coded_sample(row_count):
    _create_coded_workbooks(row_count)
    return _generate_sample(row_count)


def _count_read_labels(read_sheets, sample):
    """Call ``read_sheets`` on the workbooks of ``sample``, and count its rows and "yes" labels."""
    is_lazy = isinstance(sample, pl.LazyFrame)
    row_count = sample.select(pl.len()).collect().item() if is_lazy else len(sample)
    truth = read_sheets(Path(_create_coded_workbooks(row_count).name), sample)
    return len(truth) + (truth["label"] == "yes").sum()


CASES = [
    Case(
        "write_coding_sheets, two coders",
        _generate_sample,
        lambda sample: _count_written_rows(_write_sheets, sample),
        None,
        lambda sample: _count_written_rows(workbooks.write_sheets, sample),
        scale_row_count=_scale_row_count,
    ),
    Case(
        "read_coding_sheets, two coders",
        _generate_coded_sample,
        lambda sample: _count_read_labels(ff.read_coding_sheets, sample),
        None,
        lambda sample: _count_read_labels(workbooks.read_sheets, sample),
        scale_row_count=_scale_row_count,
    ),
]
