"""``write_coding_sheets`` with XlsxWriter, and ``read_coding_sheets`` with Polars and calamine."""

import polars as pl
from xlsxwriter import Workbook

from benchmarks.peers.items.requests import REQUEST_KEYS

CODERS = ("ann", "bob")
_DROP_DOWN = {"validate": "list", "source": ["yes", "no"]}


def write_sheets(sample, output_directory):
    """Write the shuffled documents as text cells, with a drop-down list."""
    sheet_rows = sample.select(*REQUEST_KEYS, "text", "label").sort(pl.col("id").hash(), "item")
    rows = [sheet_rows.columns, *sheet_rows.rows()]
    for coder in CODERS:
        with Workbook(output_directory / f"{coder}.xlsx") as workbook:
            text_format = workbook.add_format({"num_format": "@", "text_wrap": True})
            sheet = workbook.add_worksheet()
            sheet.data_validation(f"D2:D{len(rows)}", _DROP_DOWN)
            for row_index, row in enumerate(rows):
                sheet.write_row(row_index, 0, row, text_format)


def read_sheets(input_directory, sample):
    sheets = []
    for coder in CODERS:
        sheet = pl.read_excel(input_directory / f"{coder}.xlsx")
        sheets.append(sheet.select(*REQUEST_KEYS, "label", coder=pl.lit(coder)))
    return sample.drop("label").join(pl.concat(sheets), on=REQUEST_KEYS)
