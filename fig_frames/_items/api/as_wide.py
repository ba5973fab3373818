"""``as_wide``: the pivot to one row per document and one column per item."""

from collections import Counter
from collections.abc import Hashable
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np

from fig_frames._columnar.result_frame import ResultFrame, build_result_frame
from fig_frames._contracts.check_codes import CheckCodes, parse_ignore_checks
from fig_frames._contracts.parameter_validation import parse_optional_column_names, validate_choice
from fig_frames._engine import (
    AggregateTable,
    Aggregation,
    ColumnAlias,
    ColumnMapping,
    GroupBy,
    aggregate_max,
    get_indexed_columns,
)
from fig_frames._items.aggregations import build_score_constants, compute_expected_score
from fig_frames._items.codebook import Codebook
from fig_frames._items.column_contract import AUTO, OptionalColumn, select_column_arguments
from fig_frames._items.request_expressions import (
    compute_raw_probability,
    get_label_weights,
    renormalize_weight,
)
from fig_frames._items.request_query import RequestQuery
from fig_frames._items.truth.balance_tests import warn_if_not_random
from fig_frames._items.truth.coded_sample import CodedSample, get_score_ranges, join_truth
from fig_frames._items.truth.matcher import select_result_keywords
from fig_frames._items.truth.regression_estimator import compute_corrected_values, fit_correction
from fig_frames._items.truth.sampling_probabilities import compute_sampling_probabilities
from fig_frames._labels.instrument import Instruments
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.entry_points import returns_frame
from fig_frames._utils.expressions import select_by_index, where
from fig_frames._utils.formatting import format_count, format_values
from fig_frames._utils.typing import Array

Value: TypeAlias = Literal["prob_renorm", "prob", "winner", "expected_score", "corrected", "coded"]
_PROBABILITY_VALUES = ("prob_renorm", "prob")
_TRUTH_VALUES = ("corrected", "coded")
_MAX_CELLS_PER_REQUEST = 100
_MAX_SPARSE_CELLS = 100_000_000


class _OutputColumn(NamedTuple):
    """A value column of the result."""

    name: str
    item_index: int
    label_index: int
    """The index of its label among the selected labels of the item."""


@returns_frame
def as_wide(
    frame: Frame,
    instrument: Instruments | None = None,
    *,
    value: Value = "prob_renorm",
    truth: Frame | None = None,
    target: object = None,
    keep: ColumnNames = (),
    prefix: str = "",
    by: ColumnNames | None = None,
    cluster: str | None = None,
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
    """Pivot to one row per document and one column per item, for a regression or a join.

    Parameters
    ----------
    frame
        The results: one row per document, item and label.
    instrument
        The labels, items, scores and variants: an :class:`Instrument`, or a mapping from each item
        to one.
    value
        The quantity in the cells. A failed or missing request is null. ``"corrected"`` is an
        unbiased estimate of the coders' value, for use as the outcome of a regression with robust
        standard errors. ``"coded"`` is the coders' value or null, and adds a last column
        ``sample_prob``.
    truth
        The coded sample for ``"corrected"`` and ``"coded"``, as in :func:`prevalence`.
    target
        The label whose probability is returned. Without it, an item with more than two labels has
        one column per label, named ``<item>_<label>``. If the item has scores, ``"corrected"`` and
        ``"coded"`` return a single column of scores instead.
    keep
        Additional columns to include. Each must have one value per document.
    prefix
        A string to prepend to the name of each item's column.
    by
        A column, or a list of columns, to group by. A document may be in several groups.
    cluster
        The column of authors or threads that were sampled. It follows those in ``keep``.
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
        The document column of ``truth``, if its name differs from the results'.
    truth_item
        The item column of ``truth``, if its name differs from the results'.
    truth_label
        The label column of ``truth``, if its name differs from the results'.
    truth_coder
        The coder column of ``truth``: by default ``"coder"``, if it exists.
    truth_prob
        The column of inclusion probabilities in ``truth``: by default ``"sample_prob"``, if it
        exists.

    Examples
    --------
    >>> import pandas as pd
    >>> results = pd.DataFrame({"id": 1, "item": "q", "label": ["yes", "no"], "prob": [0.6, 0.2]})
    >>> results.items.as_wide(prefix="p_").round(2)
       id   p_q
    0   1  0.75
    """
    columns = select_column_arguments(locals())
    ignored_checks = parse_ignore_checks(ignore_checks)
    _validate_parameters(value, truth, target, prefix)
    keep_names: Any = [
        name for name in parse_optional_column_names("keep", keep) if name != cluster
    ]
    query = RequestQuery(
        frame, instrument, select_result_keywords(columns), by, keep=keep_names, cluster=cluster
    )
    document_aliases = query.get_document_aliases()
    label_codes, uses_scores = _select_labels(query.codebook, value, target)
    output_columns = _build_output_columns(query.codebook, label_codes, prefix)
    key_names = [query.columns[alias].name for alias in document_aliases]
    _validate_unique_names(key_names, output_columns, value)

    padded_codes = _pad_label_codes(label_codes)
    if truth is None:
        answers = _compute_model_cells(query, value, padded_codes)
    else:
        sample = join_truth(
            query,
            truth,
            columns,
            uses_scores,
            all_answers=value == "corrected",
            all_documents=value == "coded",
            ignored_checks=ignored_checks,
        )
        answers = _compute_truth_cells(sample, value, padded_codes)

    if value == "coded":
        documents = sample.documents
        document_indices = _get_coded_document_indices(sample)
        request_count = sample.corpus.sum_column("n")
    else:
        documents = answers.select_distinct(*document_aliases)
        document_indices = answers.get_group_indices(*document_aliases)
        request_count = len(answers)
    item_count = len(label_codes)
    _validate_result_size(len(documents), item_count, len(output_columns), request_count)
    cells = _pivot_cells(answers, document_indices, len(documents), item_count)
    result_columns = _extract_columns(cells, output_columns, query.codebook, value)
    if value == "coded":
        result_columns["sample_prob"] = compute_sampling_probabilities(
            sample, documents, document_indices
        )
    return build_result_frame(query.library, documents.key_list, result_columns)


def _validate_parameters(value: str, truth: Frame | None, target: object, prefix: object) -> None:
    uses_truth = validate_choice("value", value, get_args(Value)) in _TRUTH_VALUES
    if not isinstance(prefix, str):
        raise ValueError(f"`prefix` must be a string; got {prefix!r}.")
    if target is not None and not (uses_truth or value in _PROBABILITY_VALUES):
        raise ValueError(
            f"`target` selects a label's probability, so it must be None with value={value!r}; "
            f"got {target!r}."
        )
    if uses_truth == (truth is None):
        raise ValueError(
            '`truth` must be passed if and only if `value` is "corrected" or "coded"; got '
            f"value={value!r} {'without' if truth is None else 'with'} `truth`."
        )


def _select_labels(
    codebook: Codebook, value: str, target: object
) -> tuple[list[list[int]], list[bool]]:
    """Select the labels that get a column.

    Returns
    -------
    label_codes
        The selected codes of each item. They are ``[0]`` if its only column is a winner or a score.
    uses_scores
        For each item, whether the coded sample's values are scores instead of label proportions.
    """
    if value == "expected_score":
        codebook.get_scored_item_mask()  # Raises if no item has scores.
    uses_truth = value in _TRUTH_VALUES
    is_per_label = uses_truth or value in _PROBABILITY_VALUES
    item_targets = codebook.get_requested_targets(target)
    label_codes = []
    uses_scores = []
    for encoder, item_target in zip(codebook.encoders, item_targets, strict=True):
        uses_all_labels = len(encoder) > 2 and item_target is None
        is_score = uses_truth and uses_all_labels and bool(encoder.scores)
        uses_scores.append(is_score)
        if is_score or not is_per_label:
            label_codes.append([0])
        elif uses_all_labels:
            label_codes.append(encoder.display_order)
        else:
            label_codes.append([encoder.resolve_target(item_target)])
    return label_codes, uses_scores


def _build_output_columns(
    codebook: Codebook, label_codes: list[list[int]], prefix: str
) -> list[_OutputColumn]:
    output_columns = []
    for item_index, codes in enumerate(label_codes):
        for label_index, code in enumerate(codes):
            name = f"{prefix}{codebook.item_names[item_index]}"
            if len(codes) > 1:
                name += f"_{codebook.encoders[item_index].labels[code]}"
            output_columns.append(_OutputColumn(name, item_index, label_index))
    return output_columns


def _validate_unique_names(
    key_names: list[Hashable], output_columns: list[_OutputColumn], value: str
) -> None:
    name_counts = Counter(key_names)
    if value == "coded":
        name_counts["sample_prob"] += 1
    name_counts.update(column.name for column in output_columns)
    duplicate_names = [name for name, count in name_counts.items() if count > 1]
    if duplicate_names:
        raise ValueError(
            f"The result would have duplicate column names: {format_values(duplicate_names)}. "
            "Pass `prefix`, or rename the item or the column."
        )


def _pad_label_codes(label_codes: list[list[int]]) -> list[list[int]]:
    """Pad the lists to equal length with valid codes, whose cells no output column reads."""
    max_length = max(map(len, label_codes))
    return [[*codes, *range(len(codes), max_length)] for codes in label_codes]


def _compute_model_cells(
    query: RequestQuery, value: str, padded_codes: list[list[int]]
) -> AggregateTable:
    """Compute the model's values, in a table with one row per request.

    Its columns are ``item_index``, and ``cell`` with shape (selected labels, requests).
    """
    item_constants = build_score_constants(query.codebook) if value == "expected_score" else {}
    for label_index, codes in enumerate(zip(*padded_codes, strict=True)):
        item_constants["selected_code", label_index] = codes
    item_constants["item_index"] = range(len(padded_codes))
    (answers,) = query.compute_aggregates(
        GroupBy(query.get_request_aliases(), partial(_aggregate_cells, value=value)),
        item_constants=item_constants,
        projections=query.winner_projections if value == "winner" else (),
    )
    query.validate_one_value_per_document(answers)
    return answers


def _aggregate_cells(request: ColumnMapping, value: str) -> dict[ColumnAlias, Aggregation]:
    if value == "winner":
        cells = [request["winner"]]
    elif value == "expected_score":
        cells = [compute_expected_score(request)]
    else:
        cells = []
        for code in get_indexed_columns(request, "selected_code"):
            weight = select_by_index(code, get_label_weights(request))
            if value == "prob":
                cells.append(where(request["is_ok"], compute_raw_probability(request, weight)))
            else:
                cells.append(renormalize_weight(request, weight))
    # With a single item, its index is a scalar. Broadcast it, since an aggregation needs a column.
    item_index = request["total_weight"] * 0.0 + request["item_index"]
    aggregations: dict[ColumnAlias, Aggregation] = {"item_index": aggregate_max(item_index)}
    for label_index, cell in enumerate(cells):
        aggregations["cell", label_index] = aggregate_max(cell)
    return aggregations


def _compute_truth_cells(
    sample: CodedSample, value: str, padded_codes: list[list[int]]
) -> AggregateTable:
    """Compute the corrected or coded values, in the format of ``_compute_model_cells``.

    For ``value="coded"``, the table has only the coded requests.
    """
    codebook = sample.query.codebook
    if value == "corrected":
        answers = sample.answers
        label_values = compute_corrected_values(sample, fit_correction(sample))
    else:
        warn_if_not_random(sample)
        answers = sample.coded
        label_values = answers["y"]

    item_indices = codebook.get_item_indices(answers.keys["item"])
    if len(set(map(tuple, padded_codes))) == 1:
        cells = label_values[padded_codes[0]]
    else:
        cells = np.take_along_axis(
            label_values, np.transpose(padded_codes).take(item_indices, axis=1), axis=0
        )
    if any(sample.uses_scores):
        # Scores were normalized to [0, 1]. The other items get the identity transform.
        offsets, scales = np.where(sample.uses_scores, get_score_ranges(codebook), [[0], [1]])
        cells = offsets.take(item_indices) + scales.take(item_indices) * cells
    return answers.with_columns(item_index=item_indices, cell=cells)


def _get_coded_document_indices(sample: CodedSample) -> Array:
    """Return the index in ``sample.documents`` of each row of ``sample.coded``."""
    candidate_indices = np.flatnonzero(sample.documents["coded_count"])
    candidates = sample.documents.take(candidate_indices).select_keys(
        *sample.query.by_aliases, "id"
    )
    return candidate_indices.take(sample.coded.get_row_indexer(candidates))


def _validate_result_size(
    document_count: int, item_count: int, column_count: int, request_count: int
) -> None:
    """Raise if the result would be both very large and almost entirely null."""
    is_sparse = document_count * item_count > _MAX_CELLS_PER_REQUEST * request_count
    if is_sparse and document_count * column_count > _MAX_SPARSE_CELLS:
        raise ValueError(
            f"The result for {format_count(document_count, 'document')} and "
            f"{format_count(item_count, 'item')} would have more than {_MAX_SPARSE_CELLS:,} cells, "
            "over 99% of them null. Use by_call(), or filter the frame to fewer items."
        )


def _pivot_cells(
    answers: AggregateTable, document_indices: Array, document_count: int, item_count: int
) -> Array:
    """Scatter the column ``cell`` into an array of shape (selected labels, items, documents).

    ``document_indices`` has shape (requests,). The cells of missing requests are NaN.
    """
    flat_indices = answers["item_index"].astype(np.intp) * document_count
    flat_indices += document_indices
    cells = np.full((len(answers["cell"]), item_count, document_count), np.nan)
    for label_cells, values in zip(cells, answers["cell"], strict=True):
        label_cells.reshape(-1)[flat_indices] = values
    return cells


def _extract_columns(
    cells: Array, output_columns: list[_OutputColumn], codebook: Codebook, value: str
) -> dict[str, Any]:
    """Extract each output column from the result of ``_pivot_cells``, and decode winners."""
    result_columns: dict[str, Any] = {}
    for name, item_index, label_index in output_columns:
        values = cells[label_index, item_index]
        if value == "winner":
            result_columns[name] = codebook.decode_labels(np.array(item_index), values)
        else:
            result_columns[name] = values
    return result_columns
