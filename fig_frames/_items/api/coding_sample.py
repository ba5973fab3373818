"""``coding_sample``: a random sample of documents for human coders."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._contracts.check_codes import CheckCodes, parse_ignore_checks
from fig_frames._contracts.constraints import CLUSTER
from fig_frames._contracts.error_hints import FILL_OR_DROP_HINT
from fig_frames._contracts.exceptions import TruthWarning, emit_warning
from fig_frames._contracts.parameter_validation import (
    parse_optional_column_names,
    validate_integer,
    validate_seed,
)
from fig_frames._engine import (
    AggregateTable,
    GroupBy,
    QueryPlan,
    collect_distinct_keys,
    execute_plan,
    materialize_if_local,
)
from fig_frames._items.auxiliary_frames import create_string_key, join_documents
from fig_frames._items.codebook import drop_null_keys, sort_items_by_declaration
from fig_frames._items.column_contract import (
    AUTO,
    CONSTRAINTS,
    OptionalColumn,
    resolve_result_columns,
    select_column_arguments,
)
from fig_frames._items.request_query import RequestQuery
from fig_frames._items.top_k import select_smallest_per_group
from fig_frames._items.truth.matcher import select_result_keywords
from fig_frames._items.truth.previous_sample import parse_previous_sample
from fig_frames._labels.instrument import Instruments, validate_instruments
from fig_frames._sources.base import Frame, FrameSource
from fig_frames._sources.column_selection import ColumnNames, resolve_group_columns
from fig_frames._sources.dispatch import create_source
from fig_frames._sources.entry_points import returns_frame
from fig_frames._utils.formatting import format_count, format_values
from fig_frames._utils.typing import Array

_SEED_SALT = int.from_bytes(b"coding sample")
_MIN_ITEM_COVERAGE = 0.9


@returns_frame
def coding_sample(
    frame: Frame,
    instrument: Instruments | None = None,
    *,
    docs: Frame | None = None,
    n: int | Mapping[Any, int] = 200,
    seed: int | None = 0,
    by: ColumnNames | None = None,
    cluster: str | None = None,
    previous: Frame | None = None,
    ignore_checks: CheckCodes = (),
    id: str = "id",
    item: str = "item",
    label: str = "label",
    prob: OptionalColumn = AUTO,
    prob_renorm: OptionalColumn = AUTO,
    prob_other: OptionalColumn = AUTO,
    top1_token: OptionalColumn = AUTO,
    top1_prob: OptionalColumn = AUTO,
    error: OptionalColumn = AUTO,
    call_ok: OptionalColumn = AUTO,
    truth_id: str | None = None,
    truth_item: str | None = None,
    truth_label: str | None = None,
    truth_coder: OptionalColumn = AUTO,
    truth_prob: OptionalColumn = AUTO,
) -> ResultFrame:
    """Sample documents for blind coding. With its labels filled in, the result is a ``truth``.

    This is a simple random sample of each group, which does not depend on the model's answers. With
    the same seed, a larger ``n`` keeps the documents of a smaller one.

    Parameters
    ----------
    frame
        The results: one row per document, item and label.
    instrument
        The labels, items, scores and variants: an :class:`Instrument`, or a mapping from each item
        to one.
    docs
        A frame with one row per ``id``, whose other columns, such as the text, are added. If groups
        share IDs, it may have a row for each group and ``id``.
    n
        The number of documents or clusters to sample from each group, or all if there are fewer.
        With ``by``, it may map each group to its size. A group of several columns is a tuple.
    seed
        The random seed.
    by
        A column, or a list of columns, of strata. A document is listed under each group that
        samples it, and each of its labels applies only to that group.
    cluster
        The column of authors or threads to sample whole, instead of single documents.
    previous
        A sample to extend, in any format of ``truth``. Its documents and labels are kept, and each
        group is filled up to ``n`` from the other documents. If the corpus grew since it was drawn,
        include the column of its waves in ``by``.
    ignore_checks
        The codes of the design checks to skip. The error of each check names its code.
    id
        The document column.
    item
        The item column.
    label
        The label column.
    prob
        The column of each label's probability among all tokens.
    prob_renorm
        The column of probabilities that total 1 over the labels, used with ``prob_other`` if there
        is no ``prob``.
    prob_other
        The column of the probability outside the labels.
    top1_token
        The column of the most probable token.
    top1_prob
        The column of that token's probability.
    error
        The column of a failed request's error message.
    call_ok
        The column of whether a request succeeded. An optional column defaults to the name of its
        parameter, if the frame has it. None ignores it.
    truth_id
        The document column of ``previous``, if its name differs from the results'.
    truth_item
        The item column of ``previous``, if its name differs from the results'.
    truth_label
        The label column of ``previous``, if its name differs from the results'.
    truth_coder
        The coder column of ``previous``: by default ``"coder"``, if it exists.
    truth_prob
        The column of inclusion probabilities in ``previous``: by default ``"sample_prob"``, if it
        exists.

    Returns
    -------
    DataFrame
        The columns of ``by`` and ``cluster``, ``id``, ``item``, a null ``label``, and the columns
        of ``docs``. With ``by``, ``cluster`` or ``previous``, ``sample_prob`` follows ``label``.
        Each document has a row for every item that it has a request for. The documents are
        shuffled and the groups interleaved, so the first rows are a sample of the same design.

    Raises
    ------
    ContractError
        If ``previous`` cannot be a simple random sample of each group.

    Examples
    --------
    >>> from fig_frames.datasets import load_coded_documents
    >>> example = load_coded_documents("endorsement")
    >>> sheet = example.results.items.coding_sample(docs=example.documents[["id", "text"]], n=50)
    >>> list(sheet.columns), len(sheet)
    (['id', 'item', 'label', 'text'], 150)
    """
    columns = select_column_arguments(locals())
    ignored_checks = parse_ignore_checks(ignore_checks)
    sample_sizes = _parse_sample_sizes(n, by)
    seed = validate_seed(seed)
    instruments = None if instrument is None else validate_instruments(instrument)
    result_keywords = select_result_keywords(columns)
    source = create_source(frame, "results", [*CONSTRAINTS, *map(str, result_keywords.values())])
    result_columns = resolve_result_columns(source, result_keywords)
    key_columns = resolve_group_columns(source, by)
    by_aliases = list(key_columns)
    if cluster is not None:
        key_columns["cluster"] = source.resolve_column(cluster, "cluster", CLUSTER)
    design_aliases = list(key_columns)
    key_columns |= {alias: result_columns[alias] for alias in ("id", "item")}
    previous_sample = None
    if previous is not None:
        query = RequestQuery(source, instrument, result_keywords, by, cluster=cluster)
        previous_sample = parse_previous_sample(query, previous, columns, ignored_checks)
        source = query.source  # A lazy frame is then collected and encoded only once.
    source = materialize_if_local(source, key_columns.values())

    group_bys = [GroupBy(["id", *design_aliases]), GroupBy([*by_aliases, "item"])]
    plan = QueryPlan(key_columns, group_bys, null_hint=FILL_OR_DROP_HINT)
    # The documents are sorted by ID, so the sample does not depend on the frame's row order.
    documents, group_items = execute_plan(source, plan)
    previous_units = None if previous_sample is None else previous_sample.units
    if cluster is None:
        drawn_documents = _draw_units(documents.select(), sample_sizes, seed, previous_units)
    else:
        _validate_one_cluster_per_document(source, documents, by_aliases)
        clusters = documents.select_distinct("cluster", *by_aliases)
        drawn_clusters = _draw_units(clusters, sample_sizes, seed, previous_units)
        drawn_documents = documents.select().filter(documents.is_in(drawn_clusters))
        drawn_documents = drawn_documents.join(drawn_clusters)
    table = drawn_documents.join_one_to_many(_find_sampled_requests(source, plan, drawn_documents))
    _warn_if_items_undersampled(drawn_documents, table, group_items)

    get_distinct_keys = collect_distinct_keys(source, {"items": [key_columns["item"]]})
    (items,) = drop_null_keys(get_distinct_keys("items"))
    sorted_items = AggregateTable.from_keys(
        item=sort_items_by_declaration(source, items, instruments)
    )
    table = table.sort("sheet_order", "id", table.get_row_indexer(sorted_items))
    table = table.select_keys(*design_aliases, "id", "item")
    if previous_sample is None:
        labels = create_string_key(result_columns["label"].name, [None] * len(table))
    else:
        table = table.join_one_to_many(previous_sample.labels)
        labels = table.arrays["label"]
    table = table.with_keys({**table.keys, "label": labels})
    has_design = bool(design_aliases) or previous is not None
    result = table.to_result_frame(source.library, ["sample_prob"] if has_design else [])
    if docs is None:
        return result
    return join_documents(result, table, design_aliases, docs, require_all=True)


def _parse_sample_sizes(n: Any, by: ColumnNames | None) -> int | dict[Any, int]:
    if not isinstance(n, Mapping | pd.Series):
        return validate_integer("n", n, 1)
    if not parse_optional_column_names("by", by):
        raise ValueError("`n` maps groups to sizes, so `by` must name the column of those groups.")
    return {
        _normalize_group(group): validate_integer(f"n[{group!r}]", size, 1)
        for group, size in n.items()
    }


def _normalize_group(group: Any) -> Any:
    """Replace each kind of null with None, and a tuple of one value with that value."""
    if not isinstance(group, tuple):
        return None if pd.isna(group) else group
    values = tuple(map(_normalize_group, group))
    return values[0] if len(values) == 1 else values


def _get_group_sizes(groups: AggregateTable, size_by_group: Mapping[Any, int]) -> Array:
    """Return the sample size of each row of ``groups``."""
    key_values = [key.to_list() for key in groups.key_list]
    group_values = list(map(_normalize_group, zip(*key_values, strict=True)))
    missing_groups = [group for group in group_values if group not in size_by_group]
    known_groups = set(group_values)
    unknown_groups = [group for group in size_by_group if group not in known_groups]
    if unknown_groups:
        raise ValueError(
            f"`n` has unknown groups: {format_values(unknown_groups)}. The groups of `by` are "
            f"{format_values(group_values, 10)}."
        )
    if missing_groups:
        raise ValueError(
            f"`n` has no size for {format_count(len(missing_groups), 'group')}: "
            f"{format_values(missing_groups)}. Every group needs sampled documents, so add those "
            "sizes, or drop the groups from the results."
        )
    return np.array([size_by_group[group] for group in group_values])


def _draw_units(
    units: AggregateTable,
    sample_sizes: int | Mapping[Any, int],
    seed: int | None,
    previous_units: AggregateTable | None,
) -> AggregateTable:
    """Select ``previous_units``, and then the units of each group with the smallest random keys.

    The keys of ``units`` are a document or cluster and then the groups, and it is sorted by them.
    A unit has the same random key in every group. The result has the columns ``sheet_order`` and
    ``sample_prob``.
    """
    unit_alias, *by_aliases = units.keys
    unit_indices = units.get_group_indices(unit_alias)
    group_indices = units.get_group_indices(*by_aliases)
    # Users often select prompt-tuning documents with the same seed. The salt decorrelates the two.
    rng = np.random.default_rng(None if seed is None else [seed, _SEED_SALT])
    random_keys = rng.random(unit_indices[-1] + 1).take(unit_indices)

    unit_counts = np.bincount(group_indices)
    if isinstance(sample_sizes, Mapping):
        sizes = _get_group_sizes(units.select_distinct(*by_aliases), sample_sizes)
    else:
        sizes = np.array(min(sample_sizes, len(units)))
    if previous_units is not None:
        is_previous = units.is_in(previous_units)
        random_keys -= is_previous
        sizes = np.maximum(sizes, np.bincount(group_indices, is_previous).astype(np.intp))
    sizes = np.minimum(sizes, unit_counts)

    rows = select_smallest_per_group(group_indices, random_keys, int(sizes.max()))
    row_groups = group_indices[rows]
    ranks = np.arange(len(rows)) - row_groups.searchsorted(row_groups)
    is_drawn = ranks < sizes[row_groups]
    drawn_groups = row_groups[is_drawn]
    # Each group is spread evenly over the sheet. Without the jitter, a row's index would reveal its
    # group, which may be the model's answer.
    sheet_fractions = (ranks[is_drawn] + rng.random(len(drawn_groups))) / sizes[drawn_groups]
    return units.take(rows[is_drawn]).with_columns(
        sheet_order=sheet_fractions, sample_prob=(sizes / unit_counts)[drawn_groups]
    )


def _validate_one_cluster_per_document(
    source: FrameSource, documents: AggregateTable, by_aliases: list[str]
) -> None:
    cluster_counts = documents.select().with_additive_columns(n=np.ones(len(documents), np.int64))
    cluster_counts = cluster_counts.aggregate_by("id", *by_aliases)
    if len(cluster_counts) < len(documents):
        ids = cluster_counts.filter(cluster_counts["n"] > 1).get_key_examples("id")
        name = documents.keys["cluster"].name
        problem = f"must have one value per document, but has several for {format_values(ids)}."
        raise source.build_column_error(name, problem, "one_value_per_document", ids)


def _warn_if_items_undersampled(
    documents: AggregateTable, requests: AggregateTable, group_items: AggregateTable
) -> None:
    """Warn of the items that many sampled documents have no request for."""
    by_aliases = list(group_items.keys)[:-1]
    # A group that is sampled completely cannot have a larger sample.
    document_counts = documents.select().with_additive_columns(n=1 * (documents["sample_prob"] < 1))
    request_counts = requests.select().with_additive_columns(n=np.ones(len(requests), np.int64))
    expected = group_items.select().join(document_counts.aggregate_by(*by_aliases))["n"]
    items = group_items.select().join(request_counts.aggregate_by(*group_items.keys))
    items = items.filter(items["n"] < _MIN_ITEM_COVERAGE * expected)
    if not len(items):
        return
    counts = [
        f"{item!r} has {count:,}"
        for item, count in zip(items.get_key_examples(), items["n"], strict=False)
    ]
    emit_warning(
        f"The items cover different documents, so {format_count(len(items), 'item')} got only some "
        f"of the {len(documents):,} sampled documents: {', '.join(counts)}. To sample `n` for "
        "each item, filter the results to one item per call.",
        TruthWarning,
    )


def _find_sampled_requests(
    source: FrameSource, plan: QueryPlan, sampled_documents: AggregateTable
) -> AggregateTable:
    """Scan the columns of ``plan`` for the (ID, group, item) keys of the sampled IDs."""
    sampled_ids = sampled_documents.select_distinct("id")
    sampled_ids = sampled_ids.with_columns(is_sampled=np.ones(len(sampled_ids), bool))
    lookup = sampled_ids.to_lookup_join({"is_sampled": False})
    group_by = GroupBy([*sampled_documents.keys, "item"], where=lambda row: row["is_sampled"])
    (requests,) = execute_plan(source, plan._replace(lookups=[lookup], group_bys=[group_by]))
    return requests
