"""Parsing of the ``truth`` frame, long or wide, into one row for each label or blank."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fig_frames._columnar.id_normalization import find_rounded_ids
from fig_frames._contracts.column_resolution import find_matching_columns
from fig_frames._contracts.constraints import FINITE, GROUP, ID, LABEL, ColumnSpec
from fig_frames._contracts.error_hints import FILL_OR_DROP_HINT
from fig_frames._contracts.exceptions import ContractError
from fig_frames._engine import AggregateTable, LookupJoin, QueryPlan, build_ambiguous_id_error
from fig_frames._engine.materialization import materialize_rows
from fig_frames._items.auxiliary_frames import find_similar_header
from fig_frames._items.codebook import Codebook
from fig_frames._items.column_contract import AUTO, CONSTRAINTS, KEY_COLUMNS
from fig_frames._items.request_query import RequestQuery
from fig_frames._items.truth.shared_columns import drop_rows_of_other_groups
from fig_frames._labels.tokens import format_label, normalize_label
from fig_frames._sources.base import EagerSource, Frame, FrameSource
from fig_frames._sources.dispatch import create_source
from fig_frames._utils.formatting import format_values
from fig_frames._utils.typing import Array

_OPTIONAL_COLUMNS = {"coder": ("truth_coder", ID), "sample_prob": ("truth_prob", FINITE)}
"""The keyword and the constraint of each, by alias."""
_PANDAS_NULL_STRINGS = ("None", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")


class TruthTable(NamedTuple):
    """The validated ``truth`` frame, in long format."""

    source: EagerSource
    columns: Mapping[str, ColumnSpec]
    """By alias. A wide frame has no ``item`` and no ``label``."""
    group_aliases: list[str]
    """The ``by`` columns that ``truth`` has too."""
    rows: AggregateTable
    """The keys are the groups, ``id``, ``item`` and, if there are several coders, ``coder``. A
    "previous" frame has that key for a single coder too. The columns are ``item_index``, ``label``
    (a code, or NaN if blank), ``truth_row_index`` (the row of ``source``) and any ``sample_prob``.
    """
    unknown_items: list[Any]
    """The item values, or the unused columns of a wide frame, that the results do not have."""
    displacing_items: list[Any]
    """The unknown items whose documents have no label for some item of the results."""
    unused_names: list[Hashable]
    """The other columns of ``source``."""
    ignores_sample_prob: bool
    """Whether the caller declared equal probabilities with ``truth_prob=None``."""

    def build_column_error(
        self, alias: str, problem: str, check: str, values: list[Any]
    ) -> ContractError:
        return self.source.build_column_error(self.columns[alias].name, problem, check, values)


def parse_truth_frame(
    truth: Frame, query: RequestQuery, column_keywords: Mapping[str, Any], role: str = "truth"
) -> TruthTable:
    """Validate ``truth``, and encode its items and labels by the query's codebook.

    With the ``role`` "previous", the frame lists drawn documents, so all labels may be blank.
    """
    codebook = query.codebook
    original_source = create_source(truth, role, (*KEY_COLUMNS, *_OPTIONAL_COLUMNS))
    columns, wide_columns = _resolve_truth_columns(original_source, query, column_keywords)
    label_columns = {f"label_{item_index}": column for item_index, column in wide_columns.items()}
    label_columns = label_columns or {"label": columns["label"]}
    all_columns = columns | label_columns
    used_names = [column.name for column in all_columns.values()]
    column_names = original_source.get_column_names()
    unused_names = [
        name for name in column_names if name not in used_names and column_names.count(name) == 1
    ]
    unused_columns = [ColumnSpec(name, GROUP, nullable=True) for name in unused_names]
    source = original_source.collect([*all_columns.values(), *unused_columns])
    for column in label_columns.values():
        _validate_label_column(source, column, codebook)

    # The join adds no column, but it rejects items of another dtype and ambiguous items.
    lookups = [] if wide_columns else [LookupJoin(["item"], [codebook.items], {}, "the results")]
    rows = _read_rows(source, QueryPlan(all_columns, lookups=lookups, null_hint=FILL_OR_DROP_HINT))
    rows = drop_rows_of_other_groups(source, rows, unused_names, query)
    requires_labels = role == "truth"
    if requires_labels and all(rows.keys[alias].is_null().all() for alias in label_columns):
        name = next(iter(label_columns.values())).name
        problem = "is blank in every row. Fill in the labels first."
        raise source.build_column_error(name, problem, "not_empty")

    displacing_items: list[Any] = []
    if wide_columns:
        unknown_items = [name for name in unused_names if name not in codebook.item_names]
        rows = _encode_wide_rows(source, rows, wide_columns, codebook)
    else:
        rows = rows.with_columns(item_index=codebook.get_item_indices(rows.keys["item"]))
        unknown_items, displacing_items = _find_unknown_items(
            source, rows, columns, query, requires_labels
        )
        rows = rows.filter(rows["item_index"] < len(codebook.encoders))
        codes = _encode_labels(
            source, rows, "label", columns["label"], rows["item_index"], codebook
        )
        rows = rows.with_columns(label=codes)

    rows = rows.with_keys({**rows.keys, "item": codebook.items.take(rows["item_index"])})
    group_aliases = [alias for alias in query.by_aliases if alias in columns]
    key_aliases = [*group_aliases, "id", "item"]
    coder_count = _count_coders(source, columns["coder"], rows) if "coder" in columns else 0
    # An extended sample keeps a single coder's name too, so that later labels match it.
    if coder_count > (0 if role == "previous" else 1):
        key_aliases.append("coder")
        if source.library != query.library:
            rows = rows.with_keys({**rows.keys, "coder": replace(rows.keys["coder"], dtype=None)})
    rows = rows.select_keys(*key_aliases)
    ignores_sample_prob = column_keywords.get("truth_prob", AUTO) is None
    return TruthTable(
        source,
        columns,
        group_aliases,
        rows,
        unknown_items,
        displacing_items,
        unused_names,
        ignores_sample_prob,
    )


def _encode_labels(
    source: FrameSource,
    rows: AggregateTable,
    alias: str,
    column: ColumnSpec,
    item_indices: Array,
    codebook: Codebook,
) -> Array:
    """Return the code of the key ``alias`` in each row, by the encoder of that row's item."""
    pairs = rows.with_keys({"item": codebook.items.take(item_indices), "label": rows.keys[alias]})
    return codebook.encode_coder_labels(source, column, pairs)


def _encode_wide_rows(
    source: FrameSource,
    rows: AggregateTable,
    wide_columns: Mapping[int, ColumnSpec],
    codebook: Codebook,
) -> AggregateTable:
    """Encode each item's column of labels, and unpivot to one row per item."""
    label_codes = []
    for item_index, column in wide_columns.items():
        item_indices = np.full(len(rows), item_index)
        alias = f"label_{item_index}"
        label_codes.append(_encode_labels(source, rows, alias, column, item_indices, codebook))
    rows = rows.with_columns(label=np.array(label_codes))
    return rows.unpivot_axis("item_index", np.array(list(wide_columns)))


def _find_unknown_items(
    source: FrameSource,
    rows: AggregateTable,
    columns: Mapping[str, ColumnSpec],
    query: RequestQuery,
    requires_labels: bool,
) -> tuple[list[Any], list[Any]]:
    """Return ``unknown_items`` and ``displacing_items`` of a long frame, which may have others."""
    codebook = query.codebook
    is_known = rows["item_index"] < len(codebook.encoders)
    is_used = ~rows.keys["label"].is_null() | (not requires_labels)
    known_rows = rows.filter(is_known & is_used)
    unknown_rows = rows.filter(~is_known & is_used)
    unknown_items = unknown_rows.aggregate_by("item").keys["item"].to_list()
    if not len(known_rows):
        raise build_no_match_error(source, columns["item"], unknown_items, codebook.item_names)
    if not unknown_items:
        return [], []

    document_aliases = [alias for alias in (*query.by_aliases, "id", "coder") if alias in rows.keys]
    label_counts = unknown_rows.join(known_rows.aggregate_by(*document_aliases))["n"]
    is_incomplete = label_counts < len(known_rows.aggregate_by("item"))
    displacing_rows = unknown_rows.filter(is_incomplete)
    return unknown_items, displacing_rows.aggregate_by("item").keys["item"].to_list()


def build_no_match_error(
    source: FrameSource, column: ColumnSpec, truth_values: list[Any], result_values: list[Any]
) -> ContractError:
    problem = (
        f"contains {format_values(truth_values)}, but the results contain "
        f"{format_values(result_values)}, so no labeled row matches a request. Use the same values "
        "in both frames."
    )
    return source.build_column_error(column.name, problem, "matches_a_request", truth_values)


def build_rounded_ids_error(
    source: FrameSource, column: ColumnSpec, ids: list[Any]
) -> ContractError:
    problem = (
        "contains long IDs that were rounded, as a spreadsheet keeps only 15 digits: "
        f"{format_values(ids)}. Copy the labels to a new sheet whose IDs are stored as text, and "
        "read it with dtype=str."
    )
    return source.build_column_error(column.name, problem, "rounded_ids", ids)


def _resolve_truth_columns(
    source: FrameSource, query: RequestQuery, column_keywords: Mapping[str, Any]
) -> tuple[dict[str, ColumnSpec], dict[int, ColumnSpec]]:
    """Return the columns by alias and, for a wide frame, the label columns by item index.

    If there is only one item, the frame needs no item column, and then counts as wide.
    """
    column_names = source.get_column_names()
    item_names = query.codebook.item_names

    def get_name(alias: str) -> Any:
        """Return the keyword's value, or else the results' name if it exists, or the default."""
        result_name = query.columns[alias].name
        default_name = result_name if find_matching_columns(result_name, column_names) else alias
        return column_keywords.get(f"truth_{alias}") or default_name

    def has_column(alias: str) -> bool:
        is_explicit = bool(column_keywords.get(f"truth_{alias}"))
        return is_explicit or bool(find_matching_columns(get_name(alias), column_names))

    if not source.has_column(get_name("id")):
        # The error must also list the other columns that the frame's layout lacks.
        aliases = ["id"]
        if column_keywords.get("truth_label") or not _resolve_wide_columns(source, {}, item_names):
            aliases += ["item", "label"] if len(item_names) > 1 else ["label"]
        source.require_columns({f"truth_{alias}": get_name(alias) for alias in aliases})
    columns = {"id": source.resolve_column(get_name("id"), "truth_id", ID)}
    columns |= _resolve_optional_columns(source, query, column_keywords)
    if has_column("label") and not has_column("item") and len(item_names) == 1:
        return columns, {0: _resolve_label_column(source, get_name("label"))}

    if not has_column("item") and not column_keywords.get("truth_label"):
        wide_columns = _resolve_wide_columns(source, columns, item_names)
        if wide_columns:
            return columns, wide_columns

    try:
        if not source.has_column(get_name("item")):
            source.require_columns(
                {"truth_item": get_name("item"), "truth_label": get_name("label")}
            )
        columns["item"] = source.resolve_column(get_name("item"), "truth_item", CONSTRAINTS["item"])
    except ContractError as error:
        hint = f"A wide frame needs one column for each item: {format_values(item_names)}."
        if len(item_names) == 1:
            hint += " Or pass the label column as truth_label=."
        raise ContractError(f"{error} {hint}", error.failure) from None
    columns["label"] = _resolve_label_column(source, get_name("label"))
    return columns, {}


def _resolve_optional_columns(
    source: FrameSource, query: RequestQuery, column_keywords: Mapping[str, Any]
) -> dict[str, ColumnSpec]:
    def find_header(name: Hashable) -> Hashable | None:
        if source.has_column_or_index_level(name):
            return name
        return find_similar_header(name, source.get_column_names())

    columns = {}
    for alias in query.by_aliases:
        name = find_header(query.columns[alias].name)
        if name is not None:
            columns[alias] = source.resolve_column(name, "by", GROUP)
    for alias, (keyword, constraint) in _OPTIONAL_COLUMNS.items():
        name = column_keywords.get(keyword, find_header(alias))
        if name is not None:
            column = source.resolve_column(name, keyword, constraint)
            columns[alias] = column._replace(nullable=True)
    return columns


def _resolve_wide_columns(
    source: FrameSource, key_columns: Mapping[str, ColumnSpec], item_names: list[str]
) -> dict[int, ColumnSpec]:
    """Find each item's column, by its exact name or else by a similar one that no item has."""
    key_names = [column.name for column in key_columns.values()]
    name_by_header = {
        format_label(name): name for name in source.get_column_names() if name not in key_names
    }
    unmatched_headers = sorted(name_by_header.keys() - item_names)
    wide_columns = {}
    for item_index, item_name in enumerate(item_names):
        header: Any = item_name
        if item_name not in name_by_header:
            header = find_similar_header(item_name, unmatched_headers)
        if header is not None:
            wide_columns[item_index] = _resolve_label_column(source, name_by_header[header])
    return wide_columns


def _resolve_label_column(source: FrameSource, name: Any) -> ColumnSpec:
    column = source.resolve_column(name, "truth_label", LABEL)
    list_hint = f"It contains lists: unpack them with truth.explode({column.name!r})."
    return column._replace(nullable=True, list_hint=list_hint)


def _read_rows(source: EagerSource, plan: QueryPlan) -> AggregateTable:
    """Validate the frame, and return its non-empty rows."""
    id_column = plan.columns["id"]
    try:
        rows = materialize_rows(source, plan)
    except ContractError as error:
        failure = error.failure
        is_invalid_id = failure.check == ID.name and failure.column == id_column.name
        if is_invalid_id and find_rounded_ids(failure.values):
            raise build_rounded_ids_error(source, id_column, list(failure.values)) from None
        raise
    rows = rows.with_columns(truth_row_index=np.arange(len(rows)))
    return rows.filter(~rows.keys["id"].is_null())


def _validate_label_column(source: EagerSource, column: ColumnSpec, codebook: Codebook) -> None:
    """Reject an unsupported dtype, and nulls that may be a label which pandas parsed as null."""
    source.read_vector(column)
    if not isinstance(source.frame, pd.DataFrame) or not source.frame[column.name].isna().any():
        return
    variants = (
        variant for encoder in set(codebook.encoders) for variant in encoder.code_by_variant
    )
    null_like_labels = sorted({*map(normalize_label, _PANDAS_NULL_STRINGS)}.intersection(variants))
    # If one of these strings has survived, the column was not read with the default null strings.
    if null_like_labels and not source.frame[column.name].isin(_PANDAS_NULL_STRINGS).any():
        problem = (
            f"contains nulls, and pandas parses the label {null_like_labels[0]!r} as null. Read "
            "the file with keep_default_na=False. If those rows have no label, drop them."
        )
        raise source.build_column_error(column.name, problem, "not_nullable", null_like_labels)


def _count_coders(source: FrameSource, column: ColumnSpec, rows: AggregateTable) -> int:
    """Validate the coder column, and return the number of named coders who gave a label."""
    labeled_rows = rows.filter(~np.isnan(rows["label"]))
    rows_without_coder = labeled_rows.filter(labeled_rows.keys["coder"].is_null())
    if 0 < len(rows_without_coder) < len(labeled_rows):
        requests = rows_without_coder.get_key_examples("id", "item")
        problem = f"is null for the labels of {format_values(requests)}. Give each label a coder."
        raise source.build_column_error(column.name, problem, "not_nullable", requests)

    variants_by_coder = defaultdict(list)
    for coder in labeled_rows.aggregate_by("coder").keys["coder"].to_list():
        variants_by_coder[normalize_label(coder)].append(coder)
    ambiguous_coders = [variants for variants in variants_by_coder.values() if len(variants) > 1]
    if ambiguous_coders:
        raise build_ambiguous_id_error(source, column, ambiguous_coders, "only in case")
    return len(variants_by_coder) if len(rows_without_coder) == 0 else 0
