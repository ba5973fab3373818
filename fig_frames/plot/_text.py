"""Formatting, wrapping, truncation and escaping of the text in a plot."""

import datetime as dt
import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from typing import Any

import pandas as pd

_LINE_WIDTH = 32
_TEX_REPLACEMENTS = {
    **{character: f"\\{character}" for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"\UseTextSymbol{T1}{\textquotedbl}",
    "-": "-{}",  # The empty group prevents the ligatures of "--" and "---".
    "…": r"\ldots{}",
}
_TEX_TRANSLATION = str.maketrans(_TEX_REPLACEMENTS)
_TEX_COMPATIBLE_PATTERN = re.compile(r"[ -~…\n]*")
"""Printable ASCII and the ellipsis. Whether LaTeX can typeset others depends on its preamble."""


def escape_texts(texts: Sequence[str]) -> tuple[list[str], dict[str, Any]]:
    """Return strings and ``Text`` properties with which matplotlib shows ``texts`` as written.

    Mathtext is disabled. Under ``text.usetex``, the strings are escaped for LaTeX, so that they
    have the figure's font. If LaTeX may lack one of their characters, matplotlib typesets them.
    """
    from matplotlib import rcParams

    uses_tex = rcParams["text.usetex"] and all(map(_TEX_COMPATIBLE_PATTERN.fullmatch, texts))
    strings = [text.translate(_TEX_TRANSLATION) for text in texts] if uses_tex else list(texts)
    return strings, {"usetex": uses_tex, "parse_math": False}


def escape_text(text: str) -> tuple[str, dict[str, Any]]:
    """Return the result of ``escape_texts`` for one string."""
    (string,), properties = escape_texts([text])
    return string, properties


def wrap_text(text: str, width: int = _LINE_WIDTH, max_lines: int = 2) -> str:
    """Wrap ``text`` to at most ``max_lines`` lines of ``width`` characters.

    Longer text is truncated in the middle, because names often differ only in their suffixes.
    """
    if len(text) <= width and "\n" not in text:
        return text
    text = " ".join(text.split())
    max_length = min(len(text), width * max_lines)
    while True:
        lines = textwrap.wrap(_truncate_middle(text, max_length), width)
        if len(lines) <= max_lines:
            return "\n".join(lines)
        max_length -= 1


def _truncate_middle(text: str, max_length: int) -> str:
    if len(text) <= max_length:
        return text
    suffix_length = max_length // 3
    prefix = text[: max_length - suffix_length - 1]
    suffix = text[-suffix_length:]
    # Remove a partial word of up to 9 characters from each side of the ellipsis.
    prefix = re.sub(r"(?<= )\S{1,9}$", "", prefix)
    suffix = re.sub(r"^\S{1,9}(?= )", "", suffix)
    return f"{prefix}…{suffix}"


def wrap_labels(labels: Sequence[str], width: int = _LINE_WIDTH, max_lines: int = 2) -> list[str]:
    """Wrap each label, and append a number to distinct labels that truncation makes equal."""
    wrapped_labels = {label: wrap_text(label, width, max_lines) for label in labels}
    occurrence_counts = Counter(wrapped_labels.values())
    for number, (label, text) in enumerate(wrapped_labels.items(), start=1):
        if occurrence_counts[text] > 1:
            wrapped_labels[label] = f"{text} ({number})"
    return [wrapped_labels[label] for label in labels]


def format_key_values(values: Sequence[Any]) -> list[str]:
    """Format the values of one key column, so that distinct values have distinct strings."""
    unique_values = [value for value in dict.fromkeys(values) if not pd.isna(value)]
    if all(isinstance(value, dt.datetime) for value in unique_values):
        labels = _format_timestamps(unique_values)
    elif all(isinstance(value, float) for value in unique_values):
        labels = [f"{value:.12g}" for value in unique_values]
    elif all(isinstance(value, dt.timedelta) for value in unique_values):
        labels = [str(pd.Timedelta(value)).removesuffix(" 00:00:00") for value in unique_values]
    else:
        labels = [str(value) for value in unique_values]
    if len(set(labels)) < len(unique_values):
        labels = [str(value) for value in unique_values]
    labels_by_value = dict(zip(unique_values, labels, strict=True))
    return ["(missing)" if pd.isna(value) else labels_by_value[value] for value in values]


def _format_timestamps(timestamps: Sequence[dt.datetime]) -> list[str]:
    """Format ``timestamps`` without the trailing fields that are zero in all of them."""
    labels = [timestamp.strftime("%Y-%m-%d %H:%M:%S.%f") for timestamp in timestamps]
    for zero_suffix in (".000000", ":00", " 00:00"):
        if not all(label.endswith(zero_suffix) for label in labels):
            break
        labels = [label.removesuffix(zero_suffix) for label in labels]
    return labels


def format_percent(proportion: float) -> str:
    return f"{100 * proportion:g}%"
