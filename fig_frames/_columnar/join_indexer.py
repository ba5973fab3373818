"""Indexers that map encoded keys to the rows of a table with unique keys."""

from collections.abc import Sequence

import numpy as np

from fig_frames._columnar.composite_encoding import CompositeEncoding, encode_composite_key
from fig_frames._columnar.factorize import get_indexer
from fig_frames._columnar.key_column import KeyColumn
from fig_frames._columnar.key_encoding import EncodedColumn, encode_key_column
from fig_frames._utils.typing import Array


def build_join_indexer(
    table_keys: Sequence[KeyColumn],
    query_columns: Sequence[EncodedColumn],
    query_encoding: CompositeEncoding,
) -> Array:
    """Return the table row index for each code of ``query_encoding``.

    ``query_encoding`` is the composite encoding of ``query_columns``, and the rows of
    ``table_keys`` are unique. The result has shape (query_encoding.cardinality,). A code without a
    match gets the table's row count.
    """
    # Levels that are shared with the query column are kept, since they match by identity.
    table_keys = [
        key if key.levels is column.string_values else key.drop_unused_levels()
        for key, column in zip(table_keys, query_columns, strict=True)
    ]
    if len(table_keys) == 1 and table_keys[0].codes is None:
        return get_indexer(table_keys[0].values, query_columns[0].decode_all())

    # Translate each table key to the codes of its query column, with -1 for no match.
    translated_codes = []
    for key, column in zip(table_keys, query_columns, strict=True):
        encoded_key = encode_key_column(key)
        code_map = _match_codes(encoded_key, column)
        translated_codes.append(code_map.take(encoded_key.read_codes(slice(0, key.size))))

    # The additional last element receives the table rows whose composite code is -1.
    row_count = table_keys[0].size
    row_indices = np.full(query_encoding.cardinality + 1, row_count)
    row_indices[query_encoding.join(translated_codes)] = np.arange(row_count)
    return row_indices[:-1]


def _match_codes(source: EncodedColumn, target: EncodedColumn) -> Array:
    """Return the code in ``target`` for each code of ``source``, or -1 without a match.

    Building a hash table costs more than probing it, so the smaller column gets the table.
    """
    if target.cardinality < source.cardinality:
        target_codes = get_indexer(target.decode_all(), source.decode_all())
        return np.where(target_codes < target.cardinality, target_codes, -1)
    # The additional last element receives the values that `source` does not have.
    code_map = np.full(source.cardinality + 1, -1)
    code_map[get_indexer(source.decode_all(), target.decode_all())] = np.arange(target.cardinality)
    return code_map[:-1]


def get_key_indexer(table_keys: Sequence[KeyColumn], query_keys: Sequence[KeyColumn]) -> Array:
    """Return the index among the unique rows of ``table_keys`` of each row of ``query_keys``.

    A row without a match gets the table's row count.
    """
    row_count = query_keys[0].size
    if not row_count or not table_keys[0].size:
        return np.zeros(row_count, np.intp)
    columns = [encode_key_column(key.drop_unused_levels()) for key in query_keys]
    encoding = encode_composite_key(columns, row_count)
    indexer = build_join_indexer(table_keys, columns, encoding)
    return indexer.take(encoding.read_codes(slice(0, row_count)))
