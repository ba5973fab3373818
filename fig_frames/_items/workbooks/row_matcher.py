"""Matching of a workbook's rows to the sample's rows, and of its labels to the instrument."""

from collections.abc import Iterator, Mapping
from datetime import date, time, timedelta

from fig_frames._items.workbooks.layout import format_cell, normalize_text
from fig_frames._items.workbooks.parser import CodingWorkbook, SheetRow, UnevaluatedFormula
from fig_frames._items.workbooks.sample_table import Content, RequestKey, SampleTable
from fig_frames._labels.instrument import Instrument
from fig_frames._labels.label_encoder import LabelEncoder
from fig_frames._utils.formatting import format_values

_MIN_ROUNDED_NUMBER = 10**15
"""A spreadsheet keeps 15 digits of a number."""


class RowMatcher:
    """Validates one workbook. Without ``instruments``, its stored labels are the valid ones."""

    def __init__(
        self,
        workbook: CodingWorkbook,
        table: SampleTable,
        instruments: Mapping[str, Instrument] | None,
    ) -> None:
        self._workbook = workbook
        self._groups = table.group_rows(workbook.content_names)
        contents = [content for group in self._groups.values() for content in group]
        self._texts_by_column = [set(texts) for texts in zip(*contents, strict=True)]
        if instruments is None:
            self._encoders = {
                item: LabelEncoder(labels, True) for item, labels in workbook.labels_by_item.items()
            }
        else:
            self._encoders = {
                normalize_text(item): LabelEncoder(instrument.labels, True, instrument)
                for item, instrument in instruments.items()
            }

    def iter_labels(self) -> Iterator[tuple[int, str, SheetRow]]:
        """Yield the index of a sample row, its label or "", and the workbook's row."""
        number_by_key: dict[tuple[str, int], int] = {}
        for row in self._workbook.rows:
            request_key = self._parse_request_key(row)
            sample_rows = self._match_content(row, self._groups[request_key])
            first_number = number_by_key.setdefault((row.sheet, sample_rows[0]), row.number)
            if first_number != row.number:
                problem = (
                    f"repeats the ID and item {request_key!r} of row {first_number}. Restore the "
                    "changed row, or delete the copy."
                )
                raise self._workbook.build_error(problem, "unique_key", row)
            label = self._parse_label(row, request_key[1])
            for sample_row in sample_rows:
                yield sample_row, label, row

    def _parse_request_key(self, row: SheetRow) -> RequestKey:
        if isinstance(row.id, int | float) and abs(row.id) >= _MIN_ROUNDED_NUMBER:
            problem = (
                f"has the ID {row.id!r} as a number, of which a spreadsheet keeps only 15 digits. "
                "Restore the ID as text."
            )
            raise self._workbook.build_error(problem, "rounded_ids", row)
        key = normalize_text(format_cell(row.id)), normalize_text(format_cell(row.item))
        if key not in self._groups:
            problem = (
                f"has the ID and item {format_values(key[:1])}, {format_values(key[1:])}, which "
                "`sample` does not have. Restore a changed row, delete an added one, or pass the "
                "sample from which the workbook was written."
            )
            raise self._workbook.build_error(problem, "matches_a_request", row)
        return key

    def _match_content(self, row: SheetRow, group: Mapping[Content, list[int]]) -> list[int]:
        """Return the sample rows of a request whose text the row shows.

        An edited text is ignored. The text of another document means that the ID is not the one
        that the coder labeled, as after sorting only some columns.
        """
        candidates = list(group)
        for index, name in enumerate(self._workbook.content_names):
            text = normalize_text(format_cell(row.content.get(name)))
            # A retyped number or a cleared cell may equal another document's value by accident.
            if not text or not isinstance(row.content[name], str):
                continue
            if text in self._texts_by_column[index]:
                candidates = [content for content in candidates if content[index] == text]
            if not candidates:
                problem = (
                    f"has the ID {row.id!r}, but the {name!r} of another row of `sample`. If the "
                    "ID was changed, or only some columns were sorted, undo that."
                )
                raise self._workbook.build_error(problem, "matches_a_request", row)
        if len(candidates) == 1:
            return group[candidates[0]]

        names = self._workbook.content_names
        content = tuple(normalize_text(format_cell(row.content.get(name))) for name in names)
        if content not in group:
            problem = (
                f"has the ID {row.id!r}, which several documents of `sample` share, but its "
                f"{format_values(names)} matches none of them. Restore that text."
            )
            raise self._workbook.build_error(problem, "matches_a_request", row)
        return group[content]

    def _parse_label(self, row: SheetRow, item: str) -> str:
        """Return the label as the instrument spells it, or "" for a blank."""
        text = normalize_text(format_cell(row.label))
        encoder = self._encoders.get(item)
        if isinstance(row.label, UnevaluatedFormula):
            problem = "a formula without a stored result. Save the workbook in a spreadsheet."
        elif isinstance(row.label, date | time | timedelta):
            problem = "which the spreadsheet converted to a date. Enter the label as text."
        elif not text or encoder is None:
            return text
        elif not isinstance(row.label, str) and encoder.numerically_equal_labels:
            problem = (
                "a number, which cannot distinguish the labels "
                f"{format_values(encoder.numerically_equal_labels)}. Enter the label as text."
            )
        else:
            code = encoder.encode_coder_label(text)
            if code is not None:
                return encoder.labels[code]
            problem = (
                f"but the valid labels are {format_values(encoder.labels, 10)}. Correct it, or "
                "pass an `instrument` that has it as a variant."
            )
        problem = f"has the label {format_values([text])}, {problem}"
        raise self._workbook.build_error(problem, "known_label", row)
