"""``from_logprobs``: convert model replies with top logprobs to the results table."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, overload

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from fig_frames._columnar.key_column import KeyColumn
from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._contracts.constraints import ID, ColumnSpec
from fig_frames._contracts.exceptions import ContractError
from fig_frames._contracts.parameter_validation import validate_choice
from fig_frames._labels.instrument import Instruments
from fig_frames._labels.tokens import format_label
from fig_frames._replies.adapters.reply_model import (
    FROM_LABELS_HINT,
    MALFORMED_INPUT_ERRORS,
    InvalidRecordError,
)
from fig_frames._replies.parse_context import ParseContext
from fig_frames._replies.reply_accumulator import ReplyAccumulator, describe_record
from fig_frames._replies.result_table import (
    parse_keep_names,
)
from fig_frames._sources.arrays import ArraySource
from fig_frames._sources.entry_points import shorten_traceback
from fig_frames._utils.formatting import format_values
from fig_frames._utils.typing import Library

_RECORD_FORMAT_MESSAGE = (
    "must be a mapping with `id`, `item`, and one of `response`, `probs` and `error`"
)


@overload
def from_logprobs(
    records: Iterable[Mapping[str, Any]],
    instrument: Instruments,
    *,
    after: str | None = ...,
    pattern: str | re.Pattern[str] | None = ...,
    field: str | None = ...,
    unresolved: Literal["raise", "leak"] = ...,
    keep: str | Sequence[str] = ...,
    library: Literal["pandas"] = ...,
) -> pd.DataFrame: ...


@overload
def from_logprobs(
    records: Iterable[Mapping[str, Any]],
    instrument: Instruments,
    *,
    after: str | None = ...,
    pattern: str | re.Pattern[str] | None = ...,
    field: str | None = ...,
    unresolved: Literal["raise", "leak"] = ...,
    keep: str | Sequence[str] = ...,
    library: Literal["polars"],
) -> pl.DataFrame: ...


@overload
def from_logprobs(
    records: Iterable[Mapping[str, Any]],
    instrument: Instruments,
    *,
    after: str | None = ...,
    pattern: str | re.Pattern[str] | None = ...,
    field: str | None = ...,
    unresolved: Literal["raise", "leak"] = ...,
    keep: str | Sequence[str] = ...,
    library: Library,
) -> ResultFrame: ...


@shorten_traceback
def from_logprobs(
    records: Iterable[Mapping[str, Any]],
    instrument: Instruments,
    *,
    after: str | None = None,
    pattern: str | re.Pattern[str] | None = None,
    field: str | None = None,
    unresolved: Literal["raise", "leak"] = "raise",
    keep: str | Sequence[str] = (),
    library: Library = "pandas",
) -> ResultFrame:
    """Convert model replies with top logprobs to one row per document, item and label.

    The answer is located after any reasoning, and its tokens are decoded until one label remains.
    A request fails if its answer starts with a label but is not that label, as in "No doubt, yes."
    If the resulting probabilities would be misleading, a ``ContractError`` is raised.

    Parameters
    ----------
    records
        Mappings with ``id``, ``item``, and one of ``response``, ``probs`` and ``error``. They are
        consumed one at a time. A response is a mapping or an SDK object from OpenAI, vLLM, SGLang,
        Ollama, llama.cpp, Gemini, Mistral, Together or LangChain, or a classification reply from
        OpenAI's or Gemini's ``decisions``. ``probs`` maps tokens or labels to probabilities.
    instrument
        The ``Instrument`` with the labels, or a mapping from each item to its ``Instrument``.
    after
        The answer starts after the last occurrence of this string, such as ``"Answer:"``. Case and
        Markdown marks are ignored, and it must match at word boundaries.
    pattern
        A regular expression with one group, which contains the answer. The last match counts, and
        a reply without a match is a failed request. It excludes ``after``.
    field
        The key that contains the answer in a JSON reply. The default is the key that equals the
        item, or else the only key if most of the item's replies have it.
    unresolved
        What to do if over 2% of an item's probability is on tokens that are a prefix of several
        labels. ``"raise"`` raises a ``ContractError``, and ``"leak"`` assigns them to no label.
    keep
        Additional keys of the records, which become the last columns of the result. Models or
        prompts that they distinguish are checked separately, each with its own tokens.
    library
        The library of the result: ``"pandas"`` or ``"polars"``.

    Returns
    -------
    DataFrame
        The columns ``id``, ``item``, ``label``, ``prob``, ``top1_token``, ``top1_prob`` and
        ``error``. A failed request has null probabilities, and its reason in ``error``.

    Examples
    --------
    >>> from fig_frames import Instrument
    >>> top = [{"token": "Yes", "logprob": -0.2}, {"token": " n", "logprob": -2.0}]
    >>> records = [{"id": "d1", "item": "angry", "response": {"token": "Yes", "top_logprobs": top}}]
    >>> from_logprobs(records, Instrument(labels=["yes", "no"])).iloc[:, :5].round(3)
       id   item label   prob top1_token
    0  d1  angry   yes  0.819        Yes
    1  d1  angry    no  0.135        Yes
    """
    validate_choice("library", library, ("pandas", "polars"))
    allow_unresolved = validate_choice("unresolved", unresolved, ("raise", "leak")) == "leak"
    context = ParseContext(instrument, after, pattern, field)
    keep_names = parse_keep_names(keep)
    _validate_records_type(records)
    accumulator = ReplyAccumulator(context)
    key_columns, keep_columns = _read_records(records, keep_names, context, accumulator)
    context.validate_distinct_items("item", library)
    return accumulator.build_table(library, key_columns, keep_columns, allow_unresolved)


def _validate_records_type(records: object) -> None:
    if isinstance(records, str | os.PathLike):
        raise TypeError(
            "`records` must be an iterable of mappings, not a path. For a JSON Lines file, pass "
            "map(json.loads, open(path, encoding='utf-8'))."
        )
    if not isinstance(records, Iterable) or hasattr(type(records), "columns"):
        raise TypeError(
            f"`records` must be an iterable of mappings; got {type(records).__name__}. For a "
            "frame, pass frame.to_dict('records') (pandas) or frame.to_dicts() (polars). "
            + FROM_LABELS_HINT
        )


def _read_records(
    records: Iterable[Mapping[str, Any]],
    keep_names: list[Any],
    context: ParseContext,
    accumulator: ReplyAccumulator,
) -> tuple[list[KeyColumn], list[KeyColumn]]:
    """Add each record to ``accumulator``, and return the key columns and the ``keep`` columns."""
    document_ids = []
    items = []
    keep_values: dict[Any, list[Any]] = {name: [] for name in keep_names}
    missing_keep_names = set(keep_values)
    for record_index, record in enumerate(records):
        try:
            if type(record) is not dict and not isinstance(record, Mapping):
                raise InvalidRecordError(_RECORD_FORMAT_MESSAGE)
            document_id = record.get("id")
            item = record.get("item")
            if document_id is None or item is None:
                raise InvalidRecordError(_RECORD_FORMAT_MESSAGE)
            item_name = item if type(item) is str else format_label(item)
            accumulator.add_record(record, context.get_item(item_name))
        except InvalidRecordError as error:
            raise ContractError(
                f"{describe_record(record_index, record)} {str(error).rstrip('.')}."
            ) from None
        except MALFORMED_INPUT_ERRORS as error:
            raise ContractError(
                f"{describe_record(record_index, record)} has a `response` that is malformed or "
                f"in an unknown format ({error!r}). Pass the provider's complete response, as a "
                f"mapping or an SDK object. {FROM_LABELS_HINT}"
            ) from error
        document_ids.append(document_id)
        items.append(item)
        if keep_values:
            missing_keep_names = {name for name in missing_keep_names if name not in record}
            for name, values in keep_values.items():
                values.append(record.get(name))
    if document_ids and missing_keep_names:
        raise ContractError(
            "`keep` contains keys that are missing from every record: "
            f"{format_values(sorted(missing_keep_names, key=str))}."
        )

    source = ArraySource({"id": document_ids, "item": items}, "records")
    key_columns = [_build_key_column(source, name) for name in ("id", "item")]
    keep_columns = [_build_keep_column(name, values) for name, values in keep_values.items()]
    return key_columns, keep_columns


def _build_key_column(source: ArraySource, name: str) -> KeyColumn:
    vector = source.read_vector(ColumnSpec(name, ID))
    # Arrow has no `take` kernel for string views.
    if not isinstance(vector, np.ndarray) and vector.type == pa.string_view():
        vector = vector.cast(pa.large_string())
    return KeyColumn(name, vector)


def _build_keep_column(name: Any, values: list[Any]) -> KeyColumn:
    try:
        vector = pa.array(values, from_pandas=True)
    except (pa.ArrowException, *MALFORMED_INPUT_ERRORS):
        type_names = sorted({type(value).__name__ for value in values if value is not None})
        raise ContractError(
            f"The values of the `keep` key {name!r} cannot be converted to one column; got "
            f"{' and '.join(type_names)}. Use a single primitive type, such as a string, or remove "
            "the key from `keep`."
        ) from None
    return KeyColumn(name, vector)
