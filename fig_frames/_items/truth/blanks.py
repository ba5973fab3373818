"""The blank labels of ``truth``, and their checks for each group, item and coder."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fig_frames._engine import AggregateTable, GroupBy, QueryPlan, execute_plan
from fig_frames._items.auxiliary_frames import align_group_keys
from fig_frames._items.request_query import RequestQuery
from fig_frames._items.truth.parser import TruthTable
from fig_frames._items.truth.significance import is_significant
from fig_frames._stats.hoeffding import compute_hoeffding_exponent
from fig_frames._utils.formatting import format_values
from fig_frames._utils.typing import Array

_MAX_BLANK_PROPORTION = 0.05
_ACCIDENTAL_BLANK_PROPORTION = 0.02
"""The null hypothesis of the tests: each row is blank with at most this probability."""
_WARNING_FALSE_POSITIVE_RATE = 0.01
_MIN_UNIFORM_LABELS = 10
_PARTITION_COUNT = 4
"""The labels are tested by item, and also by group, by coder, and by both."""


class BlankMatch(NamedTuple):
    requests: AggregateTable
    """The requests that have only blank rows, by group, item and ``id``, with a ``sample_prob``
    that may be NaN."""
    messages: list[str]
    """The sentences for a ``TruthWarning``."""


class BlankLabels:
    """The blank rows of ``truth`` whose request has no label from their coder, or any if null."""

    def __init__(self, truth: TruthTable, labels: AggregateTable, query: RequestQuery) -> None:
        self._truth = truth
        self._query = query
        self._coder_aliases = [[], ["coder"]] if "coder" in labels.keys else [[]]
        self._rows = _find_unlabeled_rows(truth, labels)
        if len(self._rows):
            for aliases in self._coder_aliases:
                counts = _count_labels(labels, self._rows, ["item", *aliases])
                self._validate_blanks_are_not_labels(labels, self._rows, counts)

    def match_requests(
        self, labels: AggregateTable, coded_requests: AggregateTable, item_counts: AggregateTable
    ) -> BlankMatch:
        """Assign the blanks to the groups of the results, and check each group and item.

        ``labels`` has the results' group keys, and ``item_counts`` counts all requests.
        """
        item_aliases = self._query.item_key_aliases
        requests = coded_requests.select().select_keys(*item_aliases, "id")
        if not len(self._rows):
            no_requests = requests.take(np.arange(0)).with_columns(sample_prob=np.zeros(0))
            return BlankMatch(no_requests, [])

        labels = _join_rows(requests, labels.select("label"))
        blanks = self._match_rows(item_counts)
        labeled_requests = labels.select_distinct(*requests.keys)
        # Of a request's rows, the first has a sample_prob if any has.
        blank_requests = blanks.filter(~blanks.is_in(labeled_requests))
        blank_requests = blank_requests.sort(*requests.keys, "sample_prob")
        blank_requests = blank_requests.take(blank_requests.get_group_offsets(*requests.keys))
        blank_requests = blank_requests.select_keys(*requests.keys)
        sampled_items = _find_sampled_items(labeled_requests, blank_requests, item_counts)
        if not len(sampled_items):
            return BlankMatch(blank_requests, [])

        partitions = []
        for aliases in self._coder_aliases:
            counts = _count_labels(labels, blanks, [*item_aliases, *aliases])
            counts = counts.filter(counts.is_in(sampled_items))
            partitions.append(counts)
            if self._query.by_aliases:
                contrast_exponents = _compute_contrast_exponents(counts, ["item", *aliases])
                self._validate_blanks_are_not_labels(labels, blanks, counts, contrast_exponents)
        return BlankMatch(blank_requests, _describe_blanks(partitions))

    def _match_rows(self, item_counts: AggregateTable) -> AggregateTable:
        """Scan the results for the rows' requests, since ``truth`` may lack a column of ``by``."""
        aliases = [*self._query.item_key_aliases, "id"]
        keys = self._rows.select_distinct("id", "item")
        keys = keys.with_columns(is_blank=np.ones(len(keys)))
        plan = QueryPlan(
            {alias: self._query.columns[alias] for alias in aliases},
            [GroupBy(aliases, where=lambda row: row["is_blank"] == 1)],
            lookups=[keys.to_lookup_join({"is_blank": 0.0}, "truth")],
        )
        (requests,) = execute_plan(self._query.source, plan)
        probabilities = self._rows.get_column_or_null("sample_prob")
        rows = self._rows.select().with_columns(sample_prob=probabilities)
        return _join_rows(requests, align_group_keys(item_counts, rows, self._truth.group_aliases))

    def _validate_blanks_are_not_labels(
        self,
        labels: AggregateTable,
        blanks: AggregateTable,
        counts: AggregateTable,
        max_exponents: Array | float = np.inf,
    ) -> None:
        """Reject many blanks beside only one distinct label, as a blank may mean another.

        ``counts`` is from ``_count_labels``. ``max_exponents`` has shape (len(counts),), and is
        the result of a second test that must be significant too.
        """
        is_candidate = counts["is_uniform"] & (counts["n"] >= _MIN_UNIFORM_LABELS)
        if not is_candidate.any():
            return
        blank_counts = count_rows(_drop_uncoded_documents(blanks, labels, counts), counts)
        row_counts = counts["n"] + blank_counts
        exponents = np.minimum(_compute_excess_exponents(blank_counts, row_counts), max_exponents)
        invalid_counts = counts.filter(
            is_candidate
            & (blank_counts >= _MAX_BLANK_PROPORTION * row_counts)
            & is_significant(exponents, _PARTITION_COUNT)
        )
        if not len(invalid_counts):
            return

        codebook = self._query.codebook
        item_index = codebook.get_item_indices(invalid_counts.keys["item"])[0]
        label_count = invalid_counts["n"][0]
        label = codebook.encoders[item_index].labels[int(invalid_counts["total"][0] / label_count)]
        examples = invalid_counts.get_key_examples()
        problem = (
            f"has {invalid_counts['blank_count'][0]:,} blanks for {examples[0]!r}, and its "
            f"{label_count:,} labels are all {label!r}. A blank is skipped, so that label would "
            "get a rate of 1. If a blank means another label, fill it in. If those rows were not "
            "coded, drop them."
        )
        label_column = self._truth.columns.get("label")
        name = codebook.item_names[item_index] if label_column is None else label_column.name
        raise self._truth.source.build_column_error(name, problem, "not_nullable", examples)


def count_rows(table: AggregateTable, groups: AggregateTable) -> Array:
    """Count the rows of ``table`` that have the keys of each row of ``groups``."""
    return np.bincount(table.get_row_indexer(groups), minlength=len(groups) + 1)[:-1]


def has_many_blanks(counts: AggregateTable) -> Array:
    """Return the mask of the rows whose ``blank_count`` is over 5% of their ``row_count``.

    One blank exceeds that in a small group. So unless the total of all rows does too, the count
    must also be significant.
    """
    max_total = _MAX_BLANK_PROPORTION * counts.sum_column("row_count")
    is_total_above_limit = counts.sum_column("blank_count") > max_total
    min_exponent = np.log(len(counts) / _WARNING_FALSE_POSITIVE_RATE)
    is_above_limit = counts["blank_count"] > _MAX_BLANK_PROPORTION * counts["row_count"]
    exponents = _compute_excess_exponents(counts["blank_count"], counts["row_count"])
    has_evidence = is_total_above_limit | (exponents > min_exponent)
    return np.asarray(is_above_limit & has_evidence)


def _find_unlabeled_rows(truth: TruthTable, labels: AggregateTable) -> AggregateTable:
    blanks = truth.rows.filter(np.isnan(truth.rows["label"]))
    if not len(blanks):
        return blanks
    blanks = blanks.filter(~blanks.is_in(labels))
    if "coder" in blanks.keys:
        is_coded = blanks.is_in(labels.select_distinct(*truth.group_aliases, "id", "item"))
        blanks = blanks.filter(~is_coded | ~blanks.keys["coder"].is_null())
    return blanks


def _join_rows(requests: AggregateTable, rows: AggregateTable) -> AggregateTable:
    """Return the inner join of ``rows``, whose keys may repeat, with the keys of ``requests``."""
    matches = requests.select().with_columns(is_matched=np.ones(len(requests), bool))
    rows = rows.join_one_to_many(matches)
    return rows.filter(rows["is_matched"])


def _count_labels(
    labels: AggregateTable, blanks: AggregateTable, aliases: Sequence[str]
) -> AggregateTable:
    """Return one row for each value of the keys ``aliases`` that has labels.

    ``n`` counts its labels, and ``row_count`` is ``n + blank_count``. ``total`` sums the labels'
    codes, and ``is_uniform`` is whether they are all equal.
    """
    codes = labels["label"]
    counts = labels.select().with_additive_columns(
        n=np.ones(len(labels), np.int64), total=codes, squared_total=codes**2
    )
    counts = counts.aggregate_by(*aliases)
    blank_counts = count_rows(blanks, counts)
    return counts.with_columns(
        blank_count=blank_counts,
        row_count=counts["n"] + blank_counts,
        is_uniform=counts["n"] * counts["squared_total"] == counts["total"] ** 2,
    )


def _drop_uncoded_documents(
    blanks: AggregateTable, labels: AggregateTable, counts: AggregateTable
) -> AggregateTable:
    """Drop the blanks of the documents that have no label, even for an item whose labels vary."""
    aliases = [alias for alias in blanks.keys if alias not in ("item", "coder")]
    if "coder" in counts.keys:
        aliases.append("coder")
    uncoded = blanks.filter(blanks.is_in(counts.filter(~counts["is_uniform"])))
    uncoded = uncoded.filter(~uncoded.is_in(labels.select_distinct(*aliases)))
    return blanks.filter(~blanks.is_in(uncoded.select_distinct(*aliases)))


def _compute_binomial_exponents(counts: Array, sizes: Array, probabilities: Array) -> Array:
    """Compute ``e`` such that a count has a tail probability below ``exp(-e)``, elementwise."""
    variance = probabilities * (1 - probabilities)
    return compute_hoeffding_exponent(counts / np.maximum(sizes, 1), sizes, probabilities, variance)


def _compute_excess_exponents(blank_counts: Array, row_counts: Array) -> Array:
    """Test each of ``blank_counts`` against accidental blanks. All shapes are equal."""
    probabilities = np.full(len(row_counts), _ACCIDENTAL_BLANK_PROPORTION)
    return _compute_binomial_exponents(blank_counts, row_counts, probabilities)


def _compute_contrast_exponents(counts: AggregateTable, aliases: Sequence[str]) -> Array:
    """Test for a higher proportion of blanks than in the other groups whose labels vary.

    An unfinished sheet has the same proportion in all groups, and with a rare label, some of them
    have uniform labels. Only rows with equal keys ``aliases`` are compared, and the exponent is
    infinite if there is no such row.
    """
    is_varied = ~counts["is_uniform"]
    reference = counts.select().with_additive_columns(
        blank_count=counts["blank_count"] * is_varied, row_count=counts["row_count"] * is_varied
    )
    reference = reference.over(*aliases)
    blank_totals = counts["blank_count"] + reference["blank_count"]
    proportions = blank_totals / (counts["row_count"] + reference["row_count"])
    exponents = sum(
        _compute_binomial_exponents(table["blank_count"], table["row_count"], proportions)
        for table in (counts, reference)
    )
    is_higher = counts["blank_count"] > proportions * counts["row_count"]
    return np.where(reference["row_count"] > 0, exponents * is_higher, np.inf)


def _find_sampled_items(
    labeled_requests: AggregateTable, blank_requests: AggregateTable, item_counts: AggregateTable
) -> AggregateTable:
    """Return the items for which ``truth`` does not list the whole corpus of its groups."""
    listed_counts = count_rows(labeled_requests, item_counts)
    listed_counts += count_rows(blank_requests, item_counts)
    is_sampled = (listed_counts > 0) & (listed_counts < item_counts["n"])
    return item_counts.filter(is_sampled).select_distinct("item")


def _describe_blanks(partitions: Sequence[AggregateTable]) -> list[str]:
    """Describe the first of the tables from ``_count_labels`` that has many blanks."""
    for counts in partitions:
        affected = counts.filter(has_many_blanks(counts))
        if len(affected):
            return [
                f"{affected.sum_column('blank_count'):,} of the truth frame's "
                f"{affected.sum_column('row_count'):,} labels for "
                f"{format_values(affected.get_key_examples())} are blank, and are excluded. If the "
                "coders left one label blank, or skipped difficult documents, the estimates are "
                "biased: fill in the blanks. If they only stopped early in a shuffled sheet, the "
                "estimates are valid."
            ]
    return []
