"""Identification of the ``keep`` columns that distinguish runs.

A column *identifies runs* if it is needed to distinguish rows with the same document and item. Any
other column may describe the documents, as a source does, or identify runs on different documents,
as one model per language does. The data cannot show which, so its values are only *groups*.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fig_frames._columnar.composite_encoding import encode_composite_key, remove_unused_codes
from fig_frames._columnar.key_encoding import EncodedColumn
from fig_frames._replies.runs.run import MIN_GROUP_SIZE, SINGLE_RUN, Run
from fig_frames._utils.formatting import format_values
from fig_frames._utils.typing import Array

_MAX_GROUP_COUNT = 100
_SIGNIFICANCE_LEVEL = 0.01


class RowCodes(NamedTuple):
    """The code of each row, with shape (row_count,), each in ``range(cardinality)``."""

    codes: Array
    cardinality: int


class KeepColumn(NamedTuple):
    """One column of ``keep``."""

    name: Hashable
    encoding: RowCodes
    get_values: Callable[[Array], list[Any]]
    """Returns the values at the given row indices."""


class Partition(NamedTuple):
    """A division of the rows into runs or groups."""

    runs: Sequence[Run] = (SINGLE_RUN,)
    codes: Array | None = None
    """Each row's index in ``runs``, with shape (row_count,), or None if there is only one run."""

    def repeat_rows(self, count: int) -> "Partition":
        """Return the partition of an array with ``count`` consecutive elements for each row."""
        if self.codes is None or count == 1:
            return self
        return Partition(self.runs, self.codes.repeat(count))

    def count_by_run(self, row_indices: Array, weights: Array | None = None) -> Array:
        """Return each run's number of ``row_indices``, or the sum of their ``weights``."""
        if self.codes is None:
            return np.array([len(row_indices) if weights is None else weights.sum()])
        return np.bincount(self.codes[row_indices], weights, len(self.runs))


def find_partitions(
    key_encodings: list[RowCodes], keep_columns: list[KeepColumn]
) -> list[Partition]:
    """Return the partition into runs, followed by one into groups for each other eligible column.

    ``key_encodings`` are those of the document and, if there is one, of the item column.
    """
    sizes = [np.bincount(column.encoding.codes) for column in keep_columns]
    sizes = [value_sizes[value_sizes > 0] for value_sizes in sizes]
    candidates = []
    group_columns = []
    for index in sorted(range(len(sizes)), key=lambda index: len(sizes[index])):
        column = keep_columns[index]
        value_count = len(sizes[index])
        if value_count < 2:
            continue
        if sizes[index].min() >= MIN_GROUP_SIZE or _is_crossed(
            key_encodings[0], column.encoding, value_count
        ):
            candidates.append(column)
        if value_count <= _MAX_GROUP_COUNT and sizes[index].max() >= MIN_GROUP_SIZE:
            group_columns.append(column)

    run_columns = _drop_redundant_columns(key_encodings, candidates)
    run_names = [column.name for column in run_columns]
    return [
        _build_partition(run_columns, is_run=True),
        *(
            _build_partition([*run_columns, column], is_run=False)
            for column in group_columns
            if column.name not in run_names
        ),
    ]


def combine_codes(encodings: Sequence[RowCodes]) -> RowCodes:
    """Return a code for each combination that occurs, in lexicographic order."""
    row_count = len(encodings[0].codes)
    columns = [
        EncodedColumn(codes.__getitem__, cardinality, np.asarray)
        for codes, cardinality in encodings
    ]
    composite = encode_composite_key(columns, row_count)
    codes = composite.read_codes(slice(0, row_count))
    composite = remove_unused_codes(composite._replace(read_codes=codes.__getitem__), row_count)
    return RowCodes(composite.read_codes(slice(0, row_count)), composite.cardinality)


def find_representative_rows(codes: Array, cardinality: int) -> Array:
    """Return the index of one row with each code, or -1 for a code that does not occur."""
    row_indices = np.full(cardinality, -1)
    row_indices[codes] = np.arange(len(codes))
    return row_indices


def _is_crossed(documents: RowCodes, column: RowCodes, value_count: int) -> bool:
    """Return whether one document has most of the values of ``column``, as it has most models.

    A measurement such as the duration also distinguishes repeated requests, but has more values.
    """
    if 2 * np.bincount(documents.codes).max() <= value_count:
        return False
    pair_rows = find_representative_rows(*combine_codes([documents, column]))
    return bool(2 * np.bincount(documents.codes[pair_rows]).max() > value_count)


def _drop_redundant_columns(
    key_encodings: list[RowCodes], columns: list[KeepColumn]
) -> list[KeepColumn]:
    """Remove each column that is not needed to distinguish runs, starting with the last.

    That is so if the other columns distinguish as many rows. It is also so if the column divides
    equal numbers of samples unequally, as an outcome such as the finish reason does.
    """
    if not columns:
        return []
    pairs = combine_codes(key_encodings)
    row_count = len(pairs.codes)
    if pairs.cardinality == row_count:
        return []
    requests = _combine_columns(pairs, columns)
    for column in reversed(columns):
        other_columns = [other for other in columns if other is not column]
        other_requests = _combine_columns(pairs, other_columns)
        if other_requests.cardinality == requests.cardinality or (
            requests.cardinality < row_count
            and _has_equal_sample_counts(other_requests, other_columns)
            and not _has_equal_sample_counts(requests, columns)
        ):
            columns = other_columns
            requests = other_requests
    return columns


def _combine_columns(encoding: RowCodes, columns: list[KeepColumn]) -> RowCodes:
    if not columns:
        return encoding
    return combine_codes([encoding, *(column.encoding for column in columns)])


def _has_equal_sample_counts(requests: RowCodes, columns: list[KeepColumn]) -> bool:
    """Return whether requests with the same values in ``columns`` have equally many rows."""
    runs = _combine_columns(RowCodes(np.zeros_like(requests.codes), 1), columns)
    sample_counts = np.bincount(requests.codes)[requests.codes]
    return np.array_equal(sample_counts, sample_counts[find_representative_rows(*runs)][runs.codes])


def _build_partition(columns: list[KeepColumn], is_run: bool) -> Partition:
    if not columns:
        return Partition()
    codes, run_count = combine_codes([column.encoding for column in columns])
    row_indices = find_representative_rows(codes, run_count)
    names_by_column = [
        [f"{column.name}={format_values([value])}" for value in column.get_values(row_indices)]
        for column in columns
    ]
    significance_level = None if is_run else _SIGNIFICANCE_LEVEL / run_count
    runs = [
        Run(" and ".join(names), significance_level) for names in zip(*names_by_column, strict=True)
    ]
    return Partition(runs, codes)
