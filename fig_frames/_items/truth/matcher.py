"""Matching of the coders' labels to the requests. An unused label causes a warning or an error."""

import difflib
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any
from unicodedata import normalize

import numpy as np

from fig_frames._columnar.id_normalization import find_rounded_ids, match_normalized_ids
from fig_frames._contracts.exceptions import ContractError, TruthWarning, emit_warning
from fig_frames._engine import AggregateTable, QueryPlan, collect_distinct_keys, fetch_matching_rows
from fig_frames._items.auxiliary_frames import align_group_keys, validate_unique_keys
from fig_frames._items.request_query import RequestQuery
from fig_frames._items.truth.blanks import BlankLabels
from fig_frames._items.truth.parser import (
    TruthTable,
    build_no_match_error,
    build_rounded_ids_error,
)
from fig_frames._labels.tokens import normalize_label
from fig_frames._utils.formatting import format_count, format_values

SAMPLE_PROB_RELATIVE_TOLERANCE = 1e-3
"""Two copies of a ``sample_prob`` may differ by this much after a spreadsheet rounded one."""

_TRUTH_KEYWORDS = ("truth_id", "truth_item", "truth_label", "truth_coder", "truth_prob")
_MAX_ITEMS_TO_COMPARE = 200
_MIN_LABELS_TO_DETECT_COPY = 100


def select_result_keywords(column_keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Return the column keywords that apply to the results frame, and not to ``truth``."""
    return {
        keyword: name for keyword, name in column_keywords.items() if keyword not in _TRUTH_KEYWORDS
    }


def _normalize_item(item: object) -> str:
    return normalize("NFKC", normalize_label(item))


def _extract_digits(text: str) -> str:
    return re.sub(r"\D", "", text)


class TruthMatcher:
    """The validated labels of ``truth``. A request is coded if it has at least one label."""

    def __init__(self, truth: TruthTable, query: RequestQuery) -> None:
        self._query = query
        self._truth = truth
        self._request_aliases = [*self._truth.group_aliases, "id", "item"]
        rows = self._truth.rows
        labels = rows.filter(~np.isnan(rows["label"])).sort_by_keys()
        self._labels = labels.with_columns(row_index=np.arange(len(labels)))
        self._validate_unique_labels()
        if "sample_prob" in labels:
            self._validate_sample_probs()

        self._blanks = BlankLabels(truth, self._labels, query)

        requests = labels.select_distinct("id", "item")
        requests = requests.with_columns(is_coded=np.ones(len(requests)))
        self.lookup = requests.to_lookup_join({"is_coded": 0.0}, "truth")
        """Adds ``is_coded``, which is 1 for a request that is coded in any group."""

    def match_labels(
        self, coded_requests: AggregateTable, item_counts: AggregateTable
    ) -> tuple[AggregateTable, AggregateTable]:
        """Return the labels that belong to ``coded_requests``, and ``BlankMatch.requests``.

        Both have the results' group keys. ``item_counts`` counts all requests, by group and item.
        """
        labels = align_group_keys(item_counts, self._labels, self._truth.group_aliases)
        labeled_requests = labels.select_distinct(*self._request_aliases)
        request_indices = coded_requests.get_row_indexer(labeled_requests)
        # The last element receives the requests that are coded only in another group.
        is_matched = np.zeros(len(labeled_requests) + 1, bool)
        is_matched[request_indices] = True
        if not is_matched[:-1].all():
            labels = labels.filter(is_matched[labels.get_group_indices(*self._request_aliases)])
        messages = []
        if len(labels) < len(self._labels):
            self._validate_ids_unchanged(coded_requests)
            if not len(labels):
                raise self._build_no_match_error(item_counts)
            messages.append(self._describe_unused_labels(labels))
        if self._truth.source.role == "truth":  # A sample to extend may have unsampled groups.
            has_label = request_indices < len(labeled_requests)
            messages += self._describe_uncoded_items(
                coded_requests.select().filter(has_label), item_counts
            )
        messages += self._describe_unknown_items()
        blanks = self._blanks.match_requests(labels, coded_requests, item_counts)
        messages += blanks.messages
        if messages:
            emit_warning(" ".join(messages), TruthWarning)
        return labels, blanks.requests

    def warn_if_labels_equal_answers(self, labels: AggregateTable) -> None:
        """Warn if ``truth`` appears to be the wide frame that ``from_labels`` parsed."""
        if "label" in self._truth.columns:
            return
        equals_answer = (labels["label"] == labels["winner"]) & (labels["p_winner"] == 1)
        counts = labels.select().with_additive_columns(
            n=np.ones(len(labels), np.int64), n_equal=1 * equals_answer
        )
        counts = counts.aggregate_by(*self._query.item_key_aliases)
        sizes = len(labels) if equals_answer.all() else counts["n"]
        is_equal = counts["n_equal"] == counts["n"]
        copies = counts.filter(is_equal & (sizes >= _MIN_LABELS_TO_DETECT_COPY))
        if len(copies):
            emit_warning(
                f"All {copies.sum_column('n'):,} labels of the truth frame for "
                f"{format_values(copies.get_key_examples())} equal the model's answers. If its "
                "columns contain those answers, pass the coders' column as truth_label=.",
                TruthWarning,
            )

    def _validate_unique_labels(self) -> None:
        if len(self._labels.get_group_offsets(*self._labels.keys)) == len(self._labels):
            return
        counts = self._labels.aggregate_by(*self._labels.keys)
        duplicate_ids = counts.filter(counts["n"] > 1).aggregate_by("id").keys["id"].to_list()
        rounded_ids = find_rounded_ids(duplicate_ids)
        if len(rounded_ids) == len(duplicate_ids):
            raise build_rounded_ids_error(
                self._truth.source, self._truth.columns["id"], rounded_ids
            )
        hint = ""
        if "coder" not in self._truth.columns:
            hint = " If there are several coders, pass their column as truth_coder=."
        hint += " If each group has its own labels, pass the group column as by=."
        validate_unique_keys(self._truth.source, counts, hint)

    def _validate_sample_probs(self) -> None:
        probabilities = self._labels["sample_prob"]
        totals = self._labels.with_additive_columns(total=probabilities).over(
            *self._request_aliases
        )
        request_means = totals["total"] / totals["n"]
        is_consistent = np.isclose(probabilities, request_means, SAMPLE_PROB_RELATIVE_TOLERANCE, 0)
        is_out_of_range = (probabilities <= 0) | (probabilities > 1)
        for is_invalid, requirement in (
            (np.isnan(probabilities), "must not be null in a row with a label"),
            (is_out_of_range, "must contain probabilities above 0 and at most 1"),
            (~is_consistent, "must be the same for all coders of a document"),
        ):
            invalid_rows = self._labels.filter(is_invalid)
            if not len(invalid_rows):
                continue
            values = invalid_rows["sample_prob"].tolist()
            examples = [
                (*key, None if np.isnan(value) else value)
                for key, value in zip(invalid_rows.get_key_examples(), values, strict=False)
            ]
            problem = (
                f"{requirement}; got {format_count(len(invalid_rows), 'row')} with invalid values: "
                f"{format_values(examples)}. It is a document's inclusion probability. If all "
                "documents had the same one, pass truth_prob=None."
            )
            raise self._truth.build_column_error("sample_prob", problem, "sample_prob", examples)

    def _collect_corpus_ids(self) -> AggregateTable:
        key_columns = {"ids": [self._query.columns["id"]]}
        (ids,) = collect_distinct_keys(self._query.source, key_columns)("ids")
        return AggregateTable.from_keys(id=ids).drop_null_keys()

    def _validate_ids_unchanged(self, coded_requests: AggregateTable) -> None:
        """Reject IDs that a spreadsheet changed, since dropping them would bias the sample."""
        truth_ids = self._labels.select_distinct("id")
        is_matched = truth_ids.is_in(coded_requests.select_distinct("id"))
        unmatched_ids = truth_ids.filter(~is_matched).keys["id"]
        unmatched_values = unmatched_ids.to_list()
        rounded_ids = find_rounded_ids(unmatched_values)
        if rounded_ids:
            raise build_rounded_ids_error(
                self._truth.source, self._truth.columns["id"], rounded_ids
            )
        if not unmatched_values or not isinstance(unmatched_values[0], str):
            return

        corpus_ids = self._collect_corpus_ids()
        uncoded_ids = corpus_ids.filter(~corpus_ids.is_in(truth_ids)).keys["id"]
        match_indices = match_normalized_ids(uncoded_ids, unmatched_ids)
        changed_indices = np.flatnonzero(match_indices >= 0)
        if changed_indices.size:
            changed_values = unmatched_ids.take(changed_indices).to_list()
            original_values = uncoded_ids.take(match_indices[changed_indices]).to_list()
            problem = (
                f"has {format_count(len(changed_values), 'ID')} in a different format than the "
                f"results: {format_values(changed_values)} for {format_values(original_values)}. "
                "Use the same format in both. To keep leading zeros, read the file with dtype=str."
            )
            raise self._truth.build_column_error("id", problem, "matches_a_request", changed_values)

    def _build_no_match_error(self, item_counts: AggregateTable) -> ContractError:
        """Build the error for no matching label. It names a group column, or else the IDs."""
        source = self._truth.source
        columns = self._truth.columns
        for alias in self._truth.group_aliases:
            if not len(align_group_keys(item_counts, self._labels, [alias])):
                truth_groups = self._labels.select_distinct(alias).get_key_examples()
                result_groups = item_counts.select_distinct(alias).get_key_examples()
                return build_no_match_error(source, columns[alias], truth_groups, result_groups)
        plan = QueryPlan({"id": self._query.columns["id"]}, validate_rows=False)
        rows = fetch_matching_rows(self._query.source, plan, lambda row: ~row["null_id"], ["id"])
        truth_ids = self._labels.select_distinct("id").get_key_examples()
        return build_no_match_error(source, columns["id"], truth_ids, [row[0] for row in rows])

    def _describe_unused_labels(self, used_labels: AggregateTable) -> str:
        documents = self._labels.select_distinct(*self._request_aliases[:-1])
        is_used = np.isin(self._labels["row_index"], used_labels["row_index"])
        unused_documents = self._labels.filter(~is_used).select_distinct(*documents.keys)
        return (
            f"{len(unused_documents):,} of the {len(documents):,} coded documents have labels that "
            "match no request in the results: "
            f"{format_values(unused_documents.get_key_examples())}. Those labels are excluded. If "
            f"that is intended, drop their rows from the {self._truth.source.role} frame."
        )

    def _describe_uncoded_items(
        self, labeled_requests: AggregateTable, item_counts: AggregateTable
    ) -> list[str]:
        item_rows = labeled_requests.get_row_indexer(item_counts)
        uncoded_items = item_counts.filter(np.bincount(item_rows, minlength=len(item_counts)) == 0)
        if not len(uncoded_items):
            return []
        return [
            f"The truth frame has no label for {format_count(len(uncoded_items), 'item')}: "
            f"{format_values(uncoded_items.get_key_examples())}."
        ]

    def _describe_unknown_items(self) -> list[str]:
        messages = []
        corrections = self._find_misspelled_items()
        if corrections:
            messages.append(
                f"The truth frame's rows for {format_values(list(corrections))} match no item, and "
                f"are excluded. If you meant {format_values(list(corrections.values()))}, spell it "
                "as in the results."
            )
        other_items = [item for item in self._truth.displacing_items if item not in corrections]
        if other_items:
            messages.append(
                f"The truth frame's rows for {format_values(other_items)} match no item, and are "
                "excluded. Their documents are missing another item's label. Correct those rows, "
                "or drop them."
            )
        return messages

    def _find_misspelled_items(self) -> dict[Any, str]:
        """Map each unknown item to a similar item of the results that has the same digits."""
        candidates_by_digits = defaultdict[str, dict[str, str]](dict)
        for item_name in self._query.codebook.item_names:
            normalized_name = _normalize_item(item_name)
            candidates_by_digits[_extract_digits(normalized_name)][normalized_name] = item_name
        corrections = {}
        for item in self._truth.unknown_items[:_MAX_ITEMS_TO_COMPARE]:
            normalized_name = _normalize_item(item)
            candidates = candidates_by_digits[_extract_digits(normalized_name)]
            close_matches = difflib.get_close_matches(normalized_name, candidates, n=1, cutoff=0.85)
            if close_matches:
                corrections[item] = candidates[close_matches[0]]
        return corrections
