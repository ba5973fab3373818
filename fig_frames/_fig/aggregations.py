"""The named aggregations from which all scores and metrics are computed.

They read these columns of a row:

- ``y``, and ``y_complement``, which is ``1 - y``.
- ``y_pred_<k>`` and ``("clipped", k)``: the raw and the clipped prediction of model ``k``.
- The item columns, which a lookup join with the base rates adds.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from fig_frames._engine import (
    AggregateTable,
    Aggregation,
    ColumnAlias,
    ColumnMapping,
    Projection,
    aggregate_count,
    aggregate_sum,
    get_indexed_columns,
)
from fig_frames._fig.formulas import (
    ECE_BIN_COUNT,
    clip_probability,
    compute_bin_index,
    compute_cross_entropy,
    compute_entropy,
)
from fig_frames._stats.correlation import Moments
from fig_frames._utils.expressions import to_numeric
from fig_frames._utils.typing import ColumnExpression

ModelAggregationBuilder: TypeAlias = Callable[
    [ColumnExpression, ColumnExpression, ColumnMapping], Aggregation
]
"""Takes one model's raw predictions, its clipped predictions, and all columns of the rows."""


class SharedAggregationSpec(NamedTuple):
    """An aggregation that does not depend on a model."""

    item_columns: tuple[str, ...]
    """The columns that the lookup join must add for ``build``."""
    build: Callable[[ColumnMapping], Aggregation]


def _compute_baseline_loss(row: ColumnMapping) -> ColumnExpression:
    return row["loss_if_correct"] + row["y_complement"] * row["extra_loss_if_incorrect"]


def _compute_squared_error(p: ColumnExpression, row: ColumnMapping) -> ColumnExpression:
    error = row["y"] - p
    return error * error


def _is_accurate(p: ColumnExpression, row: ColumnMapping) -> ColumnExpression:
    return to_numeric(p >= 0.5) == row["y"]


def _sum_by_bin(value: ColumnExpression, p: ColumnExpression) -> Aggregation:
    """Sum ``value`` separately in each of the ``ECE_BIN_COUNT`` bins of ``p``."""
    return aggregate_sum(value).pivot(compute_bin_index(p, ECE_BIN_COUNT), ECE_BIN_COUNT)


SHARED_AGGREGATIONS = {
    "y": SharedAggregationSpec((), lambda row: aggregate_sum(row["y"])),
    "p_base": SharedAggregationSpec(("p_base",), lambda row: aggregate_sum(row["p_base"])),
    "p_base_squared": SharedAggregationSpec(
        ("p_base",), lambda row: aggregate_sum(row["p_base"] * row["p_base"])
    ),
    "h_base": SharedAggregationSpec(("h_base",), lambda row: aggregate_sum(row["h_base"])),
    "bce_base": SharedAggregationSpec(
        ("loss_if_correct", "extra_loss_if_incorrect"),
        lambda row: aggregate_sum(_compute_baseline_loss(row)),
    ),
    "n_unseen": SharedAggregationSpec(("unseen",), lambda row: aggregate_count(row["unseen"])),
    # The number of rows whose base rate is degenerate: 0 or 1.
    "n_certain": SharedAggregationSpec(
        ("degenerate",), lambda row: aggregate_count(row["degenerate"])
    ),
}

# In each function, `raw` is the model's prediction, and `p` is `raw` clipped to [eps, 1 - eps].
MODEL_AGGREGATIONS: dict[str, ModelAggregationBuilder] = {
    "pred": lambda raw, p, row: aggregate_sum(raw),
    "pred_squared": lambda raw, p, row: aggregate_sum(raw * raw),
    "pred_times_base": lambda raw, p, row: aggregate_sum(raw * row["p_base"]),
    "bce": lambda raw, p, row: aggregate_sum(compute_cross_entropy(p, row["y_complement"])),
    "h_pred": lambda raw, p, row: aggregate_sum(compute_entropy(p)),
    "n_accurate": lambda raw, p, row: aggregate_count(_is_accurate(raw, row)),
    "squared_error": lambda raw, p, row: aggregate_sum(_compute_squared_error(raw, row)),
    "variance": lambda raw, p, row: aggregate_sum(p * (1.0 - p)),
    "squared_pearson_residual": lambda raw, p, row: aggregate_sum(
        _compute_squared_error(p, row) / (p * (1.0 - p))
    ),
    "signed_error": lambda raw, p, row: aggregate_sum(raw - row["y"]),
    "bin_variance": lambda raw, p, row: _sum_by_bin(p * (1.0 - p), p),
    "bin_signed_error": lambda raw, p, row: _sum_by_bin(p - row["y"], p),
}

_BASELINE_LOSS_NAMES = {"bce": "bce_base", "h_pred": "h_base"}
"""For each loss of a model, the shared aggregation that is the same loss of the base rates.

The shared aggregation is cheaper, because its logarithms are computed once per item.
"""


def build_prediction_projection(model_count: int, eps: float, with_baseline: bool) -> Projection:
    """Build the projection that adds ``y_complement`` and each model's clipped prediction.

    With ``with_baseline``, the base rates are an additional, last model.
    """

    def project_predictions(row: ColumnMapping) -> ColumnMapping:
        predictions = [row[f"y_pred_{index}"] for index in range(model_count)]
        if with_baseline:
            predictions.append(row["p_base"])
        columns: dict[ColumnAlias, ColumnExpression] = {
            ("clipped", index): clip_probability(prediction, eps)
            for index, prediction in enumerate(predictions)
        }
        if "y" in row:
            columns["y_complement"] = 1.0 - row["y"]
        return columns

    return project_predictions


class AggregationSelection(NamedTuple):
    """The names of the aggregations that a scan computes. Duplicate names are ignored."""

    shared: Sequence[str] = ()
    """Keys of ``SHARED_AGGREGATIONS``. Each result has shape (n_groups,)."""
    per_model: Sequence[str] = ()
    """Keys of ``MODEL_AGGREGATIONS``. Each result has the models on its first axis."""
    with_baseline: bool = False
    """Whether the base rates are an additional, last model.

    The scan omits their ``bce`` and ``h_pred``, which ``append_baseline_losses`` adds.
    """

    def get_item_columns(self) -> list[str]:
        """Return the distinct item columns that the selected aggregations read."""
        item_columns: list[str] = []
        for name in self.shared:
            item_columns += SHARED_AGGREGATIONS[name].item_columns
        if self.with_baseline:
            item_columns.append("p_base")
        return list(dict.fromkeys(item_columns))

    def build_aggregations(self, row: ColumnMapping) -> dict[ColumnAlias, Aggregation]:
        """Build the selected aggregations. A model's have the alias ``(name, model_index)``."""
        aggregations: dict[ColumnAlias, Aggregation] = {
            name: SHARED_AGGREGATIONS[name].build(row) for name in dict.fromkeys(self.shared)
        }
        for model_index, clipped in enumerate(get_indexed_columns(row, "clipped")):
            prediction_alias = f"y_pred_{model_index}"
            is_baseline = prediction_alias not in row
            for name in dict.fromkeys(self.per_model):
                if is_baseline and name in _BASELINE_LOSS_NAMES:
                    continue
                raw = row["p_base" if is_baseline else prediction_alias]
                aggregations[name, model_index] = MODEL_AGGREGATIONS[name](raw, clipped, row)
        return aggregations


def get_base_rate_moments(table: AggregateTable) -> Moments:
    """Return the sums for the correlation of each model's predictions with the base rates."""
    names = ("pred", "p_base", "pred_squared", "p_base_squared", "pred_times_base")
    return Moments(*(table[name] for name in names))


def append_baseline_losses(table: AggregateTable) -> AggregateTable:
    """Append the losses of the base rates to ``bce`` and ``h_pred``, as the last model.

    Each of these columns changes from shape (n_models, n_rows) to (n_models + 1, n_rows).
    """
    losses = {
        name: np.vstack([table[name], table[baseline_name]])
        for name, baseline_name in _BASELINE_LOSS_NAMES.items()
        if name in table
    }
    return table.with_additive_columns(**losses)
