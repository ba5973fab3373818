"""The stored format of a coding workbook: its sheets, its limits and the text of its cells."""

import re
from typing import IO
from zipfile import ZipFile

import pandas as pd

from fig_frames._labels.tokens import format_label

FORMAT_VERSION = "1"
CODING_SHEET = "coding"
SETTINGS_SHEET = "fig_frames_settings"
"""Hidden. Each row has a key, and then its values: ``version``, ``coder`` and ``columns``."""
LABELS_SHEET = "fig_frames_labels"
"""Hidden. Each row has an item, the number of its labels, and then those labels."""

MAX_ROWS = 100_000
MAX_UNCOMPRESSED_BYTES = 100_000_000
MAX_CELL_LENGTH = 32_767
"""In UTF-16 code units."""

_ESCAPE_PATTERN = re.compile(r"_(?=x[0-9A-Fa-f]{4}_)")
_ILLEGAL_CHARACTER_PATTERN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def format_cell(value: object) -> str:
    """Convert a value to the text of its cell. Null becomes the empty string."""
    if isinstance(value, str):
        return value
    if pd.isna(value) is True:
        return ""
    return format_label(value) if isinstance(value, float) else str(value)


def escape_text(text: str) -> str:
    """Escape each ``_xHHHH_``, which a spreadsheet would decode as a character."""
    return _ESCAPE_PATTERN.sub("_x005F_", text)


def normalize_text(text: str) -> str:
    """Return a form of ``text`` that is invariant to being saved by a spreadsheet.

    Spreadsheets change line breaks, and openpyxl decodes escapes only partly.
    """
    return " ".join(text.replace("x005F_", "").replace("_x000D_", " ").split())


def describe_invalid_text(text: str) -> str | None:
    """Return the reason why a cell cannot contain ``text``, or None if it can."""
    illegal_character = _ILLEGAL_CHARACTER_PATTERN.search(text)
    if illegal_character:
        return f"contains the character {illegal_character[0]!r}, which a cell cannot contain"
    length = len(escape_text(text).encode("utf-16-le")) // 2
    if length > MAX_CELL_LENGTH:
        return f"has {length:,} characters, but a cell can contain at most {MAX_CELL_LENGTH:,}"
    return None


def get_uncompressed_size(file: IO[bytes]) -> int:
    """Return the size in bytes that the workbook's archive declares, without extracting it."""
    with ZipFile(file) as archive:
        return sum(member.file_size for member in archive.infolist())
