"""The sample of a coding workbook, as the text of its cells."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import TypeAlias

import narwhals.stable.v2 as nw

from fig_frames._contracts.constraints import GROUP, ColumnSpec
from fig_frames._items.auxiliary_frames import find_similar_header
from fig_frames._items.workbooks.layout import MAX_ROWS, format_cell, normalize_text
from fig_frames._labels.instrument import Instrument, Instruments, validate_instruments
from fig_frames._sources.base import Frame
from fig_frames._sources.dispatch import create_source
from fig_frames._utils.formatting import format_values

CODER_COLUMN = "coder"
RequestKey: TypeAlias = tuple[str, str]
"""The normalized ID and item."""
Content: TypeAlias = tuple[str, ...]
"""The normalized text of the columns that the coders see."""


class SampleTable:
    """A sample in memory. Its label column is optional, and may contain earlier labels."""

    def __init__(self, sample: Frame, id_name: str, item_name: str, label_name: str) -> None:
        source = create_source(sample, "sample")
        source.require_columns({"id": id_name, "item": item_name})
        self.column_names = list(source.get_column_names())
        self.source = source.collect([ColumnSpec(name, GROUP) for name in self.column_names])
        if not 0 < len(self.source) <= MAX_ROWS:
            message = (
                f"The sample frame must have 1 to {MAX_ROWS:,} rows; got {len(self.source):,}. "
                "Pass the result of coding_sample()."
            )
            raise source.build_error(message, "workbook_size", None, [len(self.source)])

        self.id_name = source.resolve_column(id_name, "id", GROUP).name
        self.item_name = source.resolve_column(item_name, "item", GROUP).name
        self.label_name: Hashable = label_name
        if source.has_column(label_name):
            self.label_name = source.resolve_column(label_name, "label", GROUP).name
        self.coder_name = find_similar_header(CODER_COLUMN, self.column_names) or CODER_COLUMN
        self.design_names = [
            name for name in self.column_names if name not in (self.label_name, self.coder_name)
        ]
        self._frame = nw.from_native(self.source.frame, eager_only=True)
        self._texts_by_name: dict[Hashable, list[str]] = {}
        self.request_keys = list(
            zip(self._normalize_key(self.id_name), self._normalize_key(self.item_name), strict=True)
        )
        self.labels = [text.strip() for text in self.get_texts(self.label_name)]

        first_row_by_design: dict[tuple[str, ...], int] = {}
        designs = zip(*map(self.get_texts, self.design_names), strict=True)
        self.first_rows = [
            first_row_by_design.setdefault(design, row) for row, design in enumerate(designs)
        ]
        """For each row, the first row that differs from it at most in its label and coder."""
        self.labeled_rows = {
            row for row, label in zip(self.first_rows, self.labels, strict=True) if label
        }
        """The first rows for which any coder has given a label."""

    def get_texts(self, name: Hashable) -> list[str]:
        """Return the text of each row of a column. A missing column is blank."""
        if name not in self.column_names:
            return [""] * len(self.source)
        if name not in self._texts_by_name:
            values = self._frame.get_column(name).to_list()
            self._texts_by_name[name] = list(map(format_cell, values))
        return self._texts_by_name[name]

    def _normalize_key(self, name: Hashable) -> list[str]:
        texts = self.get_texts(name)
        keys = list(map(normalize_text, texts))
        if not all(keys):
            problem = f"is null in {keys.count(''):,} of its rows. Drop those rows."
            raise self.source.build_column_error(name, problem, "not_nullable", [None])
        text_by_key = dict(zip(keys, texts, strict=True))
        for key, text in zip(keys, texts, strict=True):
            if text != text_by_key[key]:
                values = [text, text_by_key[key]]
                problem = (
                    f"has values that a spreadsheet does not distinguish: {format_values(values)}. "
                    "Rename one."
                )
                raise self.source.build_column_error(name, problem, "unique_key", values)
        return keys

    def group_rows(self, names: Sequence[Hashable]) -> dict[RequestKey, dict[Content, list[int]]]:
        """Group the first rows by what a coder sees: the request, and the columns ``names``.

        Each group is one row of a workbook. It has several rows of the sample if several ``by``
        groups drew the same document.
        """
        columns = [self.get_texts(name) for name in names]
        groups: dict[RequestKey, dict[Content, list[int]]] = defaultdict(dict)
        for row in dict.fromkeys(self.first_rows):
            content = tuple(normalize_text(texts[row]) for texts in columns)
            groups[self.request_keys[row]].setdefault(content, []).append(row)
        return dict(groups)

    def match_instruments(self, instrument: Instruments) -> dict[str, Instrument]:
        """Return the instrument of each item, by the item's text."""
        instruments = validate_instruments(instrument)
        items = sorted(set(self.get_texts(self.item_name)))
        if isinstance(instruments, Instrument):
            return dict.fromkeys(items, instruments)
        unknown_items = [item for item in items if item not in instruments]
        if unknown_items:
            problem = (
                f"has items without an instrument: {format_values(unknown_items)}. Add them to the "
                "`instrument` mapping."
            )
            raise self.source.build_column_error(
                self.item_name, problem, "known_item", unknown_items
            )
        return {item: instruments[item] for item in items}
