"""``write_coding_sheets``: one blind Excel workbook for each coder."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from io import BytesIO
from pathlib import Path

from fig_frames._contracts.constraints import GROUP
from fig_frames._items.auxiliary_frames import find_similar_header
from fig_frames._items.workbooks import layout
from fig_frames._items.workbooks.sample_table import CODER_COLUMN, SampleTable
from fig_frames._items.workbooks.strata import find_stratum_columns
from fig_frames._labels.instrument import Instruments
from fig_frames._labels.tokens import normalize_label
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames, resolve_columns
from fig_frames._sources.entry_points import shorten_traceback
from fig_frames._utils.formatting import format_values
from fig_frames._utils.optional_imports import import_optional

_INVALID_FILE_NAME_PATTERN = re.compile(
    r'[<>:"/\\|?*]|^([. ]|~\$|$)|[. ]$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.IGNORECASE
)
"""Matches a name that Windows, macOS or Linux rejects, hides or uses for a lock file."""
_MAX_CODER_BYTES = 200


@shorten_traceback
def write_coding_sheets(
    sample: Frame,
    output_directory: str | os.PathLike[str],
    *,
    instrument: Instruments,
    coders: str | Iterable[str],
    columns: ColumnNames = (),
    id: str = "id",
    item: str = "item",
    label: str = "label",
) -> list[Path]:
    """Write one Excel workbook per coder, for :func:`read_coding_sheets` to read back.

    A workbook has the ID, the item, ``columns`` and an empty label with a drop-down list. Every
    cell is text. The documents are shuffled, equally for all coders, so their order reveals no
    stratum and any first part is a random subsample. It requires the extra ``excel``.

    Parameters
    ----------
    sample
        The result of :func:`coding_sample`, with at most 100,000 rows. Rows that already have a
        label are not written.
    output_directory
        The directory of the workbooks. It is created if it does not exist.
    instrument
        The drop-down list's labels: an :class:`Instrument`, or a mapping from each item to one.
    coders
        The coders' names. Each gets the file ``<name>.xlsx``.
    columns
        The columns of ``sample`` that the coders must read, such as the text. Do not name a
        stratum or the model's answer.
    id
        The document column.
    item
        The item column.
    label
        The label column.

    Returns
    -------
    list of Path
        The workbooks, in the order of ``coders``.

    Raises
    ------
    ContractError
        If a cell cannot contain a text. No file is written.
    FileExistsError
        If one of the workbooks exists. No file is written.
    ValueError
        If ``sample_prob`` shows that one of ``columns`` is a stratum. No file is written.
    """
    import_optional("openpyxl", "excel")
    from fig_frames._items.workbooks.rendering import render_workbook

    coder_names = _parse_coders(coders)
    paths = [Path(output_directory, f"{coder}.xlsx") for coder in coder_names]
    table = SampleTable(sample, id, item, label)
    content_names = _resolve_content_columns(table, columns)
    instruments = table.match_instruments(instrument)
    labels_by_item = {name: instruments[name].labels for name in instruments}
    names = [table.id_name, table.item_name, *content_names, table.label_name]
    header = list(map(layout.format_cell, names))
    _validate_parameter_texts(header, labels_by_item)
    rows = _build_rows(table, content_names)
    existing_paths = [str(path) for path in paths if os.path.lexists(path)]
    if existing_paths:
        raise FileExistsError(
            f"`output_directory` already contains {', '.join(existing_paths)}, which may have "
            "labels. Pass another directory."
        )

    contents = []
    for coder in coder_names:
        contents.append(render_workbook(header, rows, labels_by_item, coder))
        _validate_workbook_size(table, layout.get_uncompressed_size(BytesIO(contents[-1])))
    Path(output_directory).mkdir(parents=True, exist_ok=True)
    for path, content in zip(paths, contents, strict=True):
        with path.open("xb") as file:
            file.write(content)
    return paths


def _parse_coders(coders: object) -> list[str]:
    is_collection = isinstance(coders, Iterable) and not isinstance(coders, str)
    names = list(coders) if is_collection else [coders]  # type: ignore[call-overload]
    if not names:
        raise ValueError(f"`coders` must contain at least one name; got {coders!r}.")
    for name in names:
        if (
            not isinstance(name, str)
            or not name.isprintable()
            or _INVALID_FILE_NAME_PATTERN.search(name)
            or len(name.encode()) > _MAX_CODER_BYTES
        ):
            raise ValueError(
                "Each of `coders` must be a string that is a valid file name on Windows, macOS and "
                f"Linux, such as 'ann'; got {format_values([name])}."
            )
    counts = Counter(map(normalize_label, names))
    duplicates = [name for name in names if counts[normalize_label(name)] > 1]
    if duplicates:
        raise ValueError(
            f"`coders` must differ in more than case; got duplicates: {format_values(duplicates)}."
        )
    return list(map(str, names))


def _resolve_content_columns(table: SampleTable, columns: ColumnNames) -> list[Hashable]:
    specs = resolve_columns(table.source, columns, "columns", GROUP, "content").values()
    names = [spec.name for spec in specs if spec.name not in (table.id_name, table.item_name)]
    reserved_names = [table.id_name, table.item_name, table.label_name, CODER_COLUMN, "sample_prob"]
    for name in names:
        if find_similar_header(name, reserved_names) is not None:
            raise ValueError(
                f"`columns` must not contain {name!r}, which would reveal a label or a stratum, or "
                "be mistaken for one of the workbook's own columns. Omit or rename it."
            )
    stratum_names = find_stratum_columns(table, names)
    if stratum_names:
        raise ValueError(
            f"`columns` must not contain {format_values(stratum_names)}, which would reveal the "
            "strata that determine 'sample_prob', and may bias the labels. If the coders must see "
            "the strata, drop 'sample_prob' from `sample` for this call only."
        )
    return names


def _validate_parameter_texts(
    header: Sequence[str], labels_by_item: Mapping[str, Sequence[str]]
) -> None:
    labels = {label for item_labels in labels_by_item.values() for label in item_labels}
    for role, texts in (("column name", header), ("label", labels), ("item", labels_by_item)):
        for text in texts:
            problem = layout.describe_invalid_text(text)
            if problem is not None:
                raise ValueError(f"The {role} {format_values([text])} {problem}. Rename it.")


def _build_rows(table: SampleTable, content_names: Sequence[Hashable]) -> list[list[str]]:
    """Return the text of each cell of the rows that need a label, in shuffled order."""
    sort_keys = {}
    for (document_id, _), rows_by_content in table.group_rows(content_names).items():
        for content, rows in rows_by_content.items():
            if not table.labeled_rows.issuperset(rows):
                # A hash depends only on what the coders see, and keeps a document's items together.
                sort_keys[rows[0]] = hashlib.sha256(ascii((document_id, content)).encode()).digest()
    if not sort_keys:
        problem = "is filled in every row, so nothing is left to code. To code again, drop it."
        raise table.source.build_column_error(table.label_name, problem, "not_empty", table.labels)

    row_indices = sorted(sort_keys, key=sort_keys.__getitem__)
    ids = table.get_texts(table.id_name)
    columns = []
    for name in (table.id_name, table.item_name, *content_names):
        texts = table.get_texts(name)
        for row in row_indices:
            invalidity = layout.describe_invalid_text(texts[row])
            if invalidity is not None:
                problem = f"{invalidity}, for the ID {format_values([ids[row]])}. Edit that value."
                raise table.source.build_column_error(name, problem, "cell_text", [ids[row]])
        columns.append([texts[row] for row in row_indices])
    _validate_workbook_size(table, sum(len(text) for texts in columns for text in texts))
    return [[*texts, ""] for texts in zip(*columns, strict=True)]


def _validate_workbook_size(table: SampleTable, byte_count: int) -> None:
    # Half of the reader's limit leaves room for the coders' edits and for another program's markup.
    max_byte_count = layout.MAX_UNCOMPRESSED_BYTES // 2
    if byte_count > max_byte_count:
        message = (
            f"A workbook may have at most {max_byte_count:,} bytes before compression; got at "
            f"least {byte_count:,}. Split `sample`, and write each part to its own directory."
        )
        raise table.source.build_error(message, "workbook_size", None, [byte_count])
