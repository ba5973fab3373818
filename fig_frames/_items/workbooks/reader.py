"""``read_coding_sheets``: the coders' workbooks as a ``truth`` frame."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set, ValuesView
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, overload

import numpy as np
import pandas as pd
import polars as pl

from fig_frames._columnar.result_frame import ResultFrame, build_result_frame
from fig_frames._contracts.exceptions import TruthWarning, emit_warning
from fig_frames._engine.materialization import append_source_rows
from fig_frames._items.auxiliary_frames import create_string_key
from fig_frames._items.workbooks.parser import CodingWorkbook, SheetRow
from fig_frames._items.workbooks.row_matcher import RowMatcher
from fig_frames._items.workbooks.sample_table import SampleTable
from fig_frames._labels.instrument import Instrument, Instruments
from fig_frames._sources.base import Frame
from fig_frames._sources.entry_points import shorten_traceback
from fig_frames._utils.formatting import format_values
from fig_frames._utils.optional_imports import import_optional

FilePath: TypeAlias = str | os.PathLike[str]
WorkbookPaths: TypeAlias = FilePath | Iterable[FilePath] | Mapping[str, FilePath]

_SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
"""Other formats are listed so that such a file is an error, and its coder is not omitted."""
_AUXILIARY_FILE_PREFIXES = ("~$", ".~lock.", "._")
"""The lock files of Excel and LibreOffice, and the metadata files of macOS."""
_PREVIOUS_CODER = "previous"


class _CoderLabel(NamedTuple):
    label: str
    workbook: CodingWorkbook
    row: SheetRow


@overload
def read_coding_sheets(
    paths: WorkbookPaths,
    sample: pd.DataFrame,
    *,
    instrument: Instruments | None = None,
    id: str = "id",
    item: str = "item",
    label: str = "label",
) -> pd.DataFrame: ...


@overload
def read_coding_sheets(
    paths: WorkbookPaths,
    sample: pl.DataFrame | pl.LazyFrame,
    *,
    instrument: Instruments | None = None,
    id: str = "id",
    item: str = "item",
    label: str = "label",
) -> pl.DataFrame: ...


@overload
def read_coding_sheets(
    paths: WorkbookPaths,
    sample: Frame,
    *,
    instrument: Instruments | None = None,
    id: str = "id",
    item: str = "item",
    label: str = "label",
) -> Any: ...


@shorten_traceback
def read_coding_sheets(
    paths: WorkbookPaths,
    sample: Frame,
    *,
    instrument: Instruments | None = None,
    id: str = "id",
    item: str = "item",
    label: str = "label",
) -> ResultFrame:
    """Read the workbooks of :func:`write_coding_sheets` into a ``truth`` frame.

    The coders may have sorted or filtered the rows, added columns or sheets, and renamed the files.
    It requires the extra ``excel``.

    Parameters
    ----------
    paths
        A workbook, a directory of workbooks, or a list of either. Lock files are skipped. Each
        workbook stores its coder's name, which a mapping from coder to path overrides.
    sample
        The sample from which the workbooks were written, or an extension of it. Labels that it
        already has are kept, under its ``coder`` or else under ``"previous"``.
    instrument
        An :class:`Instrument`, or a mapping from each item to one, whose variants are accepted too.
        By default, the valid labels are those of the workbook's drop-down lists.
    id
        The document column.
    item
        The item column.
    label
        The label column.

    Returns
    -------
    DataFrame
        One row per coder and row of ``sample``, with ``sample``'s columns and dtypes, the label as
        a string, and ``coder``. A blank label is null. A row that is in no workbook has a null
        label and coder.

    Raises
    ------
    ContractError
        If an ID or item was changed, duplicated or added, a label is unknown, or their cells were
        merged. The message names the file and the row.
    """
    import_optional("openpyxl", "excel")
    workbook_paths = _find_workbooks(paths)
    table = SampleTable(sample, id, item, label)
    instruments = None if instrument is None else table.match_instruments(instrument)
    coder_labels: dict[tuple[str, int], _CoderLabel] = {}
    unnamed_workbooks = []
    for declared_coder, path in workbook_paths:
        workbook = CodingWorkbook(path, table)
        coder = declared_coder or workbook.coder
        if coder is None:
            unnamed_workbooks.append(workbook)
        _add_labels(coder_labels, coder or path.stem, workbook, table, instruments)
    labels = {key: coder_label.label for key, coder_label in coder_labels.items()}
    labels = _add_sample_rows(table, labels)
    for workbook in unnamed_workbooks:
        _validate_distinct_coder(workbook, labels)
    return _build_truth_frame(table, labels)


def _find_workbooks(paths: WorkbookPaths) -> list[tuple[str | None, Path]]:
    """Return each file, after the coder that ``paths`` assigns to it, if any."""
    entries: list[tuple[str | None, FilePath]]
    if isinstance(paths, Mapping):
        entries = [(str(coder), path) for coder, path in paths.items()]
    elif isinstance(paths, str | os.PathLike):
        entries = [(None, paths)]
    elif isinstance(paths, Sequence | Set | ValuesView | Iterator):
        entries = [(None, path) for path in paths]
    else:
        raise TypeError(f"`paths` must be a path or a list of paths; got a {type(paths).__name__}.")

    workbooks: list[tuple[str | None, Path]] = []
    for coder, path in entries:
        files = [Path(path)]
        if Path(path).is_dir():
            children = sorted(Path(path).iterdir())
            files = [file for file in children if file.suffix.lower() in _SPREADSHEET_SUFFIXES]
        workbooks.extend(
            (coder, file) for file in files if not file.name.startswith(_AUXILIARY_FILE_PREFIXES)
        )
    if not workbooks:
        raise FileNotFoundError(f"`paths` contains no workbook; got {paths!r}.")
    return workbooks


def _add_labels(
    coder_labels: dict[tuple[str, int], _CoderLabel],
    coder: str,
    workbook: CodingWorkbook,
    table: SampleTable,
    instruments: Mapping[str, Instrument] | None,
) -> None:
    """Add the rows of ``workbook`` to ``coder_labels``, by coder and sample row."""
    has_label = False
    for sample_row, label, row in RowMatcher(workbook, table, instruments).iter_labels():
        has_label |= bool(label)
        earlier = coder_labels.get((coder, sample_row))
        if earlier is None or not earlier.label:
            coder_labels[coder, sample_row] = _CoderLabel(label, workbook, row)
        elif label and (earlier.workbook is not workbook or earlier.label != label):
            problem = (
                f"has a second label by {coder!r} for the ID {row.id!r}. "
                f"{earlier.workbook.locate_row(earlier.row)} has the first. Remove the outdated "
                "copy. If two people coded copies of one workbook, pass paths={coder: path}."
            )
            raise workbook.build_error(problem, "unique_key", row)
    if not has_label:
        emit_warning(
            f"The workbook {str(workbook.path)!r} has no label in its column "
            f"{table.label_name!r}. Check that it is the file that {coder!r} saved.",
            TruthWarning,
        )


def _add_sample_rows(
    table: SampleTable, workbook_labels: Mapping[tuple[str, int], str]
) -> dict[tuple[str, int], str]:
    """Add the sample's own labels, and a blank without a coder for each row that is left."""
    labels = {
        (coder, row): label
        for (coder, row), label in workbook_labels.items()
        if label or row not in table.labeled_rows
    }
    relabeled_rows = {row for (_, row), label in labels.items() if label}
    coders = table.get_texts(table.coder_name)
    for coder, row, label in zip(coders, table.first_rows, table.labels, strict=True):
        # A label without a coder may come from one of these workbooks, and must not count twice.
        if label and (coder or row not in relabeled_rows):
            labels.setdefault((coder or _PREVIOUS_CODER, row), label)
    listed_rows = {row for _, row in labels}
    return labels | {("", row): "" for row in table.first_rows if row not in listed_rows}


def _validate_distinct_coder(
    workbook: CodingWorkbook, labels: Mapping[tuple[str, int], str]
) -> None:
    """Raise or warn if a workbook that stores no coder may be a copy of another coder's."""
    coder = workbook.path.stem
    is_copy_by_coder: dict[str, bool] = {}
    for (other_coder, row), other_label in labels.items():
        label = labels.get((coder, row))
        if other_coder != coder and label and other_label:
            is_copy = is_copy_by_coder.get(other_coder, True)
            is_copy_by_coder[other_coder] = is_copy and label == other_label
    cause = f"has no hidden sheet with its coder's name, so its coder is taken to be {coder!r}."
    hint = "If it is a copy, remove one of the files. Otherwise pass paths={coder: path}."
    for other_coder, is_copy in is_copy_by_coder.items():
        if is_copy:
            problem = f"{cause} It has the label of {other_coder!r} in every shared row. {hint}"
            raise workbook.build_error(problem, "unique_key")
    if is_copy_by_coder:
        emit_warning(
            f"The workbook {str(workbook.path)!r} {cause} Its rows also have labels by "
            f"{format_values(list(is_copy_by_coder))}. {hint}",
            TruthWarning,
        )


def _build_truth_frame(table: SampleTable, labels: Mapping[tuple[str, int], str]) -> ResultFrame:
    keys = sorted(labels, key=lambda key: (not key[0], key))
    label_column = create_string_key(table.label_name, [labels[key] or None for key in keys])
    coder_column = create_string_key(table.coder_name, [coder or None for coder, _ in keys])
    truth = build_result_frame(table.source.library, [label_column, coder_column], {})
    row_indices = np.array([row for _, row in keys])
    truth = append_source_rows(truth, table.source, table.design_names, row_indices)
    names: list[Any] = list(
        dict.fromkeys([*table.column_names, table.label_name, table.coder_name])
    )
    return truth[names]
