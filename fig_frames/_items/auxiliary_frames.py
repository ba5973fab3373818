"""Helpers for the small frames that accompany the results: ``truth`` and ``docs``."""

import re
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from fig_frames._columnar.id_normalization import match_normalized_ids
from fig_frames._columnar.key_column import KeyColumn
from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._contracts.column_resolution import find_matching_columns
from fig_frames._contracts.constraints import GROUP, ID, ColumnSpec
from fig_frames._engine import AggregateTable, LookupJoin, QueryPlan
from fig_frames._engine.materialization import append_source_rows, materialize_rows
from fig_frames._sources.base import EagerSource, Frame, FrameSource
from fig_frames._sources.dispatch import create_source
from fig_frames._utils.formatting import format_count, format_values
from fig_frames._utils.typing import Array

_WORD_SEPARATOR_PATTERN = re.compile(r"[\s_]|(?<=\D)[.-](?=\D)")


def create_string_key(name: Hashable, strings: Sequence[str | None]) -> KeyColumn:
    """Create a key that has a string dtype in a result frame, even if every value is null."""
    return KeyColumn(name, pa.array(strings, pa.large_string()))


def find_similar_header(name: Hashable, headers: Sequence[Hashable]) -> Hashable | None:
    """Find the header that matches ``name``, ignoring case and word separators.

    For example, "Sample Prob" matches "sample_prob". The result is None if no header matches.
    """
    matching_headers = find_matching_columns(name, headers)
    if matching_headers:
        return matching_headers[0]
    normalized_name = _normalize_header(name)
    for header in headers:
        if _normalize_header(header) == normalized_name:
            return header
    return None


def _normalize_header(header: Hashable) -> str:
    return _WORD_SEPARATOR_PATTERN.sub("", str(header).casefold())


def align_group_keys(
    reference: AggregateTable, table: AggregateTable, aliases: Sequence[str]
) -> AggregateTable:
    """Replace the keys ``aliases`` of ``table`` with the matching values of ``reference``.

    Rows whose value has no match in ``reference`` are dropped.
    """
    for alias in aliases:
        reference_values = reference.select_distinct(alias).keys[alias]
        table_values = table.select_distinct(alias).keys[alias]
        value_indexer = match_normalized_ids(reference_values, table_values)
        row_indexer = value_indexer.take(table.get_group_indices(alias))
        is_matched = row_indexer >= 0
        table = table.filter(is_matched)
        aligned_key = reference_values.take(row_indexer[is_matched])
        table = table.with_keys({**table.keys, alias: aligned_key})
    return table


def validate_unique_keys(source: FrameSource, row_counts: AggregateTable, hint: str = "") -> None:
    """Raise if a key of ``row_counts`` has several rows. ``hint`` is appended to the message."""
    duplicates = row_counts.filter(row_counts["n"] > 1)
    if not len(duplicates):
        return
    examples = duplicates.get_key_examples()
    key_names = [str(key.name) for key in row_counts.key_list]
    duplicate_count = row_counts.sum_column("n") - len(row_counts)
    message = (
        f"The {source.role} frame must have one row per {' and '.join(key_names)}, but has "
        f"{format_count(duplicate_count, 'row')} with the key of an earlier row: "
        f"{format_values(examples)}. Keep one row per key.{hint}"
    )
    raise source.build_error(message, "unique_key", key_names[0], examples)


def join_documents(
    result: ResultFrame,
    result_keys: AggregateTable,
    by_aliases: Sequence[str],
    docs: Frame,
    require_all: bool = False,
) -> ResultFrame:
    """Join the non-key columns of ``docs`` onto ``result``.

    ``result_keys`` has the rows of ``result``, with the keys ``by_aliases`` and ``id``. With
    ``require_all``, a document that is missing from ``docs`` is an error.
    """
    source = create_source(docs, "docs")
    eager_source = source.collect([ColumnSpec(name, GROUP) for name in source.get_column_names()])
    key_columns = _resolve_document_keys(eager_source, result_keys, by_aliases)
    key_names = [column.name for column in key_columns.values()]
    value_names = [name for name in eager_source.get_column_names() if name not in key_names]
    conflicting_names = [name for name in value_names if name in result.columns]
    if conflicting_names:
        raise ValueError(
            "`docs` has column names that conflict with those of the result: "
            f"{format_values(conflicting_names)}. Rename those columns."
        )

    row_indexer = _get_document_indexer(eager_source, key_columns, result_keys)
    if require_all and (row_indexer < 0).any():
        missing_ids = list(dict.fromkeys(result_keys.filter(row_indexer < 0).keys["id"].to_list()))
        message = (
            f"The docs frame is missing {format_count(len(missing_ids), 'sampled document')}: "
            f"{format_values(missing_ids)}. The coders must read every sampled document, so pass "
            "all documents in `docs`."
        )
        raise source.build_error(message, "has_every_document", key_columns["id"].name, missing_ids)
    return append_source_rows(result, eager_source, value_names, row_indexer)


def _resolve_document_keys(
    source: FrameSource, result_keys: AggregateTable, by_aliases: Sequence[str]
) -> dict[str, ColumnSpec]:
    """Resolve the ID column of ``source``, and those ``by`` columns that it has."""
    id_column = source.resolve_column(result_keys.keys["id"].name, "id", ID)
    key_columns = {"id": id_column._replace(nullable=True)}
    for alias in by_aliases:
        name = result_keys.keys[alias].name
        if source.has_column_or_index_level(name):
            key_columns[alias] = source.resolve_column(name, "by", GROUP)
    return key_columns


def _get_document_indexer(
    source: EagerSource, key_columns: Mapping[str, ColumnSpec], result_keys: AggregateTable
) -> Array:
    """Return the row index in ``source`` for each row of ``result_keys``, or -1 if it has none."""
    # This join adds no columns. It rejects IDs that are ambiguous or have an incompatible dtype.
    id_lookup = LookupJoin(["id"], result_keys.select_distinct("id").key_list, {}, "the results")
    documents = materialize_rows(source, QueryPlan(key_columns, lookups=[id_lookup]))
    # Row numbers start at 1, because a join fills unmatched integers with 0.
    documents = documents.with_columns(row_number=np.arange(len(documents)) + 1)
    documents = documents.filter(~documents.keys["id"].is_null())

    # An ID that occurs in several groups may identify a different document in each.
    group_aliases = []
    if len(documents.aggregate_by("id")) < len(documents):
        group_aliases = [alias for alias in key_columns if alias != "id"]
    validate_unique_keys(source, documents.aggregate_by(*group_aliases, "id"))
    documents = documents.select_keys(*group_aliases, "id")
    documents = align_group_keys(result_keys, documents, group_aliases)
    return result_keys.select().join(documents)["row_number"] - 1
