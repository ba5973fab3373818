"""Rendering of a coding workbook with openpyxl. Only the writer imports this module."""

from collections.abc import Mapping, Sequence
from io import BytesIO
from typing import Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Alignment, Font, NamedStyle
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation

from fig_frames._items.workbooks.layout import (
    CODING_SHEET,
    FORMAT_VERSION,
    LABELS_SHEET,
    SETTINGS_SHEET,
    escape_text,
)

_MIN_COLUMN_WIDTH = 16
_MAX_COLUMN_WIDTH = 80


def render_workbook(
    header: Sequence[str],
    rows: Sequence[Sequence[str]],
    labels_by_item: Mapping[str, Sequence[str]],
    coder: str,
) -> bytes:
    """Return the content of an .xlsx file. The columns are the ID, the item, others, the label."""
    workbook = Workbook(write_only=True)
    alignment = Alignment(vertical="top", wrap_text=True)
    for style_name, is_bold in (("text", False), ("header", True)):
        font = Font(name="Calibri", size=11, bold=is_bold)
        style = NamedStyle(style_name, font=font, alignment=alignment, number_format="@")
        workbook.add_named_style(style)

    sheet = workbook.create_sheet(CODING_SHEET)
    for column_number, texts in enumerate(zip(header, *rows, strict=True), 1):
        width = min(max(_MIN_COLUMN_WIDTH, max(map(len, texts)) + 3), _MAX_COLUMN_WIDTH)
        sheet.column_dimensions[get_column_letter(column_number)].width = width
    label_letter = get_column_letter(len(header))
    last_cell = f"{label_letter}{len(rows) + 1}"
    sheet.freeze_panes = "A2"
    sheet.auto_filter.ref = f"A1:{last_cell}"
    validation = DataValidation(
        type="list",
        formula1=_build_label_list_formula(labels_by_item),
        allow_blank=True,
        showErrorMessage=True,
        error="Choose a label from the list.",
        sqref=f"{label_letter}2:{last_cell}",
    )
    sheet.data_validations.append(validation)
    _append_rows(sheet, [header], "header")
    _append_rows(sheet, rows, "text")

    hidden_rows = {
        SETTINGS_SHEET: [["version", FORMAT_VERSION], ["coder", coder], ["columns", *header[2:-1]]],
        LABELS_SHEET: [
            [item, str(len(labels)), *labels] for item, labels in labels_by_item.items()
        ],
    }
    for title, sheet_rows in hidden_rows.items():
        hidden_sheet = workbook.create_sheet(title)
        hidden_sheet.sheet_state = "hidden"
        _append_rows(hidden_sheet, sheet_rows, "text")

    file = BytesIO()
    workbook.save(file)
    return file.getvalue()


def _append_rows(sheet: Any, rows: Sequence[Sequence[str]], style_name: str) -> None:
    # Setting a style is slow. `append` serializes a row immediately, so its cells can be reused.
    cells = [WriteOnlyCell(sheet) for _ in range(max(map(len, rows)))]
    for cell in cells:
        cell.style = style_name
    for row in rows:
        for cell, text in zip(cells, row, strict=False):
            cell.value = escape_text(text) or None
            if text:
                # openpyxl infers a formula from "=1+1", and an error from "#N/A".
                cell.data_type = "s"
        sheet.append(cells[: len(row)])


def _build_label_list_formula(labels_by_item: Mapping[str, Sequence[str]]) -> str:
    """Build the reference to the drop-down list of row 2. It contains no text of the user's."""
    distinct_lists = set(map(tuple, labels_by_item.values()))
    if len(distinct_lists) == 1:
        last_letter = get_column_letter(2 + len(distinct_lists.pop()))
        return f"{LABELS_SHEET}!$C$1:${last_letter}$1"
    # Sorting moves the cells but not their validations, so the list must follow the row's item.
    items = f"{LABELS_SHEET}!$A$1:$A${len(labels_by_item)}"
    counts = f"{LABELS_SHEET}!$B$1:$B${len(labels_by_item)}"
    row_number = f"SUMPRODUCT(EXACT({items},$B2)*ROW({items}))"
    label_count = f"SUMPRODUCT(EXACT({items},$B2)*VALUE({counts}))"
    return f"OFFSET({LABELS_SHEET}!$C$1,{row_number}-1,0,1,{label_count})"
