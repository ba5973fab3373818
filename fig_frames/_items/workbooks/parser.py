"""Parsing of a workbook that a coder has edited, into its settings and its rows."""

import re
import warnings
import zlib
from collections.abc import Hashable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias
from zipfile import BadZipFile

from fig_frames._contracts.exceptions import ContractError
from fig_frames._items.auxiliary_frames import find_similar_header
from fig_frames._items.workbooks import layout
from fig_frames._items.workbooks.layout import format_cell, normalize_text
from fig_frames._items.workbooks.sample_table import SampleTable
from fig_frames._utils.formatting import format_values
from fig_frames._utils.optional_imports import import_optional

_MAX_HEADER_ROW = 100
# openpyxl has no exception class for a damaged file. XML parsers raise a SyntaxError.
_FILE_ERRORS = (BadZipFile, zlib.error, SyntaxError, LookupError, OSError, TypeError, ValueError)
_MERGED_RANGE_PATTERN = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)["']\s*/?>""")

SheetValues: TypeAlias = dict[int, dict[int, Any]]
"""The values of the non-empty cells, by row number and column number."""


class SheetContent(NamedTuple):
    values: SheetValues
    merged_ranges: list[Any]
    """The ``CellRange`` of each merged cell."""


class UnevaluatedFormula(str):
    """The value of a formula cell for which the file stores no result."""


class SheetRow(NamedTuple):
    sheet: str
    number: int
    id: Any
    item: Any
    label: Any
    content: dict[Hashable, Any]
    """The cells of those ``CodingWorkbook.content_names`` that the sheet has."""


class CodingWorkbook:
    """The content of one file. Without its hidden sheets, ``coder`` is None."""

    def __init__(self, path: Path, table: SampleTable) -> None:
        self.path = path
        self._table = table
        sheets = self._load_sheets()
        settings = _parse_lists(sheets.pop(layout.SETTINGS_SHEET, None))
        version = settings.get("version", [layout.FORMAT_VERSION])
        if version != [layout.FORMAT_VERSION]:
            problem = (
                f"has the format version {format_values(version)}, but this release reads "
                f"{layout.FORMAT_VERSION!r}. Upgrade fig-frames."
            )
            raise self.build_error(problem, "workbook_format")
        self.coder = next(iter(settings.get("coder", [])), None)
        label_lists = _parse_lists(sheets.pop(layout.LABELS_SHEET, None))
        self.labels_by_item = {item: texts[1:] for item, texts in label_lists.items()}

        self._key_names = [table.id_name, table.item_name, table.label_name]
        self.content_names = [
            name
            for name in table.design_names
            if name not in self._key_names
            and ("columns" not in settings or _normalize_cell(name) in settings["columns"])
        ]
        """The columns of the sample that the coder saw."""
        self.rows = [
            row for title, sheet in sheets.items() for row in self._parse_rows(title, sheet)
        ]
        if not self.rows:
            problem = (
                f"has no sheet with rows below the headers {format_values(self._key_names)}. If a "
                "header was changed, restore it."
            )
            raise self.build_error(problem, "column_in_dataframe")
        if "columns" not in settings:
            self.content_names = list(self.rows[0].content)

    def build_error(self, problem: str, check: str, row: SheetRow | None = None) -> ContractError:
        location = f"The workbook {str(self.path)!r}" if row is None else self.locate_row(row)
        return self._table.source.build_error(f"{location} {problem}", check, None, [location])

    def locate_row(self, row: SheetRow) -> str:
        return f"In {str(self.path)!r}, sheet {row.sheet!r}, row {row.number}"

    def _load_sheets(self) -> dict[str, SheetContent]:
        with self.path.open("rb") as file:
            try:
                byte_count = layout.get_uncompressed_size(file)
                if byte_count <= layout.MAX_UNCOMPRESSED_BYTES:
                    return _read_sheets(file)
            except _FILE_ERRORS as error:
                problem = (
                    f"is not a readable .xlsx file ({error}). Save it in that format, without a "
                    "password."
                )
                raise self.build_error(problem, "workbook_format") from None
        problem = (
            f"has {byte_count:,} bytes before compression, but the limit is "
            f"{layout.MAX_UNCOMPRESSED_BYTES:,}. Delete the added sheets, pictures and unused rows."
        )
        raise self.build_error(problem, "workbook_size")

    def _parse_rows(self, title: str, sheet: SheetContent) -> list[SheetRow]:
        """Return the rows below the header. A sheet without the header has none."""
        values = sheet.values
        header_numbers = (
            number
            for number, cells in islice(values.items(), _MAX_HEADER_ROW)
            if all(_find_columns(name, cells) for name in self._key_names)
        )
        header_number = next(header_numbers, None)
        if header_number is None:
            return []
        header = values[header_number]
        key_columns = [_find_columns(name, header) for name in self._key_names]
        for name, column_numbers in zip(self._key_names, key_columns, strict=True):
            if len(column_numbers) > 1:
                problem = f"has {len(column_numbers)} columns named {name!r}. Rename all but one."
                header_row = SheetRow(title, header_number, None, None, None, {})
                raise self.build_error(problem, "column_in_dataframe", header_row)

        content_columns = {name: _find_columns(name, header) for name in self.content_names}
        key_numbers = [columns[0] for columns in key_columns]
        rows = []
        for number, cells in values.items():
            document_id, item, label = map(cells.get, key_numbers)
            if number > header_number and any(map(_normalize_cell, (document_id, item, label))):
                content = {
                    name: cells.get(columns[0])
                    for name, columns in content_columns.items()
                    if columns
                }
                rows.append(SheetRow(title, number, document_id, item, label, content))
        self._validate_unmerged_keys(sheet, rows, key_numbers)
        return rows

    def _validate_unmerged_keys(
        self, sheet: SheetContent, rows: Sequence[SheetRow], key_numbers: Sequence[int]
    ) -> None:
        """Raise if a merged cell, which stores only its first value, hides a cell of a key."""
        row_by_number = {row.number: row for row in rows}
        for cells in sheet.merged_ranges:
            for name, column in zip(self._key_names, key_numbers, strict=True):
                if not cells.min_col <= column <= cells.max_col:
                    continue
                numbers = range(cells.min_row, cells.max_row + 1)
                hidden_numbers = numbers[1:] if column == cells.min_col else numbers
                row = next(filter(None, map(row_by_number.get, numbers)), None)
                if row is not None and not sheet.values.keys().isdisjoint(hidden_numbers):
                    problem = (
                        f"is in the merged cells {cells.coord}, which cover the column {name!r}. "
                        "Unmerge them, and enter the value in each row."
                    )
                    raise self.build_error(problem, "workbook_format", row)


def _normalize_cell(value: object) -> str:
    return normalize_text(format_cell(value))


def _find_columns(name: Hashable, header: dict[int, Any]) -> Sequence[int]:
    """Return the numbers of the columns named ``name``, or else of those with a similar name."""
    text = _normalize_cell(name)
    texts = {number: _normalize_cell(value) for number, value in header.items()}
    if text in texts.values():
        return [number for number in texts if texts[number] == text]
    return [number for number in texts if find_similar_header(text, [texts[number]]) is not None]


def _parse_lists(sheet: SheetContent | None) -> dict[str, list[str]]:
    """Map the first cell of each row to the others."""
    values = {} if sheet is None else sheet.values
    rows = [list(map(_normalize_cell, cells.values())) for cells in values.values()]
    return {row[0]: row[1:] for row in rows}


def _read_sheets(file: Any) -> dict[str, SheetContent]:
    """Read every sheet. A formula has the result that the spreadsheet stored."""
    sheets = {}
    formula_positions = set()
    with _open_worksheets(file, data_only=False) as worksheets:
        for worksheet in worksheets:
            values: SheetValues = {}
            for cell in _iter_cells(worksheet):
                value = cell.value
                if cell.data_type == "f":
                    formula_positions.add((worksheet.title, cell.row, cell.column))
                    value = UnevaluatedFormula(value)
                values.setdefault(cell.row, {})[cell.column] = value
            sheets[worksheet.title] = SheetContent(values, _read_merged_ranges(worksheet))
    if formula_positions:
        with _open_worksheets(file, data_only=True) as worksheets:
            for worksheet in worksheets:
                for cell in _iter_cells(worksheet):
                    if (worksheet.title, cell.row, cell.column) in formula_positions:
                        sheets[worksheet.title].values[cell.row][cell.column] = cell.value
    return sheets


@contextmanager
def _open_worksheets(file: Any, data_only: bool) -> Iterator[list[Any]]:
    openpyxl = import_optional("openpyxl", "excel")
    with warnings.catch_warnings():
        # openpyxl warns of the features that it would lose on saving, which never happens here.
        warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
        workbook = openpyxl.load_workbook(file, read_only=True, data_only=data_only)
        with closing(workbook):
            yield workbook.worksheets


def _iter_cells(worksheet: Any) -> Iterator[Any]:
    """Yield each non-empty cell."""
    # Some programs store dimensions that are too small.
    worksheet.reset_dimensions()
    for row in worksheet.iter_rows():
        for cell in row:
            # A formula whose result is the empty string has the type "str".
            if cell.value is not None or cell.data_type == "str":
                yield cell


def _read_merged_ranges(worksheet: Any) -> list[Any]:
    """Search the sheet's XML for merged cells, which openpyxl's read-only mode discards."""
    from openpyxl.worksheet.cell_range import CellRange

    with worksheet._get_source() as source:  # noqa: SLF001
        references = _MERGED_RANGE_PATTERN.findall(source.read())
    return [CellRange(reference.decode()) for reference in references]
