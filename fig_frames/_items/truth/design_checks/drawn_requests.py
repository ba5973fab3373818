"""The requests that were drawn with a ``sample_prob``, whether or not they have a label."""

import numpy as np

from fig_frames._engine import AggregateTable, merge_tables
from fig_frames._items.truth.blanks import count_rows
from fig_frames._items.truth.coded_sample import CodedSample


def select_drawn_blanks(sample: CodedSample) -> AggregateTable:
    """Return the rows of ``sample.blank_requests`` that were drawn, and have a ``sample_prob``.

    Such a request was drawn, unless ``truth`` lists the whole corpus of its group and item.
    """
    blanks = sample.blank_requests
    blanks = blanks.filter(blanks["sample_prob"] > 0)
    if not len(blanks):
        return blanks
    corpus = sample.corpus
    tables = (sample.coded, blanks)
    listed_counts = sum(count_rows(table, corpus) for table in tables)
    census_counts = sum(
        count_rows(table.filter(table["sample_prob"] >= 1), corpus) for table in tables
    )
    lists_corpus = (listed_counts == corpus["n"]) & (census_counts < corpus["n"])
    return blanks.filter(~lists_corpus.take(blanks.get_row_indexer(corpus)))


def count_drawn_requests(sample: CodedSample) -> AggregateTable:
    """Count the drawn requests by group, item and ``sample_prob``: ``n`` and ``n_coded``."""
    # The mean over a request's coders has rounding errors, which would split a stratum.
    first_labels = sample.labels.get_group_offsets(*sample.coded.keys)
    coded_probabilities = sample.labels["inclusion_prob"].take(first_labels)
    coded = sample.coded.select().with_columns(sample_prob=coded_probabilities)
    tables = []
    for requests, coded_count in ((coded, 1), (select_drawn_blanks(sample), 0)):
        keys = {alias: requests.keys[alias] for alias in sample.query.item_key_aliases}
        counts = AggregateTable.from_keys(**keys, sample_prob=requests["sample_prob"])
        counts = counts.with_additive_columns(
            n=np.ones(len(counts), np.int64), n_coded=np.full(len(counts), coded_count)
        )
        tables.append(counts)
    return merge_tables(tables)
