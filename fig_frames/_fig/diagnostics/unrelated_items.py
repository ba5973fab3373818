"""The check ``unrelated_items``: groups of train that use the same IDs for different items."""

from collections.abc import Sequence

import numpy as np

from fig_frames._engine import AggregateTable
from fig_frames._fig.design.runs import add_run_names, split_runs
from fig_frames._fig.diagnostics.response_counter import ResponseCounter

UNRELATED_ITEMS = "unrelated_items"

_MIN_CORRELATION = 0.7
_STANDARD_ERROR_MULTIPLIER = 3
_MIN_ITEM_COUNT = 10
_MIN_RESPONSE_COUNT = 5


def validate_related_items(
    train: ResponseCounter, counts: AggregateTable, within_aliases: Sequence[str], alias: str
) -> None:
    """Raise if the items' rates are clearly uncorrelated between the groups of ``alias``.

    ``counts`` has ``n`` and ``n_correct`` of ``train``, by at least these keys and the item.
    """
    for dataset, dataset_counts in split_runs(counts, train.dataset_aliases):
        _validate_dataset(train, dataset, dataset_counts, within_aliases, alias)


def _validate_dataset(
    train: ResponseCounter,
    dataset: AggregateTable,
    counts: AggregateTable,
    within_aliases: Sequence[str],
    alias: str,
) -> None:
    item_aliases = [*within_aliases, *train.item_aliases]
    cells = counts.aggregate_by(*item_aliases, alias)
    cells = cells.filter(cells["n"] >= _MIN_RESPONSE_COUNT)
    item_indices = cells.get_group_indices(*item_aliases)
    shared_item_mask = np.bincount(item_indices) > 1
    item_count = np.count_nonzero(shared_item_mask)
    if item_count < _MIN_ITEM_COUNT:
        return
    cells = cells.filter(shared_item_mask.take(item_indices))
    correlation, standard_error = _estimate_correlation(
        cells, item_aliases, [*within_aliases, alias]
    )
    if correlation + _STANDARD_ERROR_MULTIPLIER * standard_error >= _MIN_CORRELATION:
        return
    name = train.columns[alias].name
    keywords = " or ".join(
        f"{keyword}={name!r}"
        for keyword in ("dataset", "within")
        if keyword in train.parameter_names
    )
    message = (
        f"The groups of {name!r} share {item_count:,} values of "
        f"{train.format_names(train.item_aliases)} in train, but their proportions correct have a "
        f"correlation of only {correlation:.2f} between the groups. Different items would share "
        f"a base rate. If the groups are data sets, pass {keywords}. If the items are the same"
    )
    groups = cells.select_distinct(alias).get_key_examples()
    raise train.build_error(UNRELATED_ITEMS, add_run_names(message, dataset), alias, groups)


def _estimate_correlation(
    cells: AggregateTable, item_aliases: Sequence[str], group_aliases: Sequence[str]
) -> tuple[float, float]:
    """Return the noise-corrected correlation of the rates between groups, and its standard error.

    ``cells`` has one row per item and group, and every item is in several groups. The correlation
    is 1 if the rates vary by no more than their sampling noise.
    """
    item_indices = cells.get_group_indices(*item_aliases)
    group_indices = cells.get_group_indices(*group_aliases)
    rates = cells["n_correct"] / cells["n"]
    group_means = np.bincount(group_indices, rates) / np.bincount(group_indices)
    deviations = rates - group_means.take(group_indices)
    sampling_variances = rates * (1 - rates) / (cells["n"] - 1)

    # These arrays have shape (n_items,). Each is a sum over the item's groups.
    squares = np.bincount(item_indices, deviations**2)
    cross_products = np.bincount(item_indices, deviations) ** 2 - squares
    covariances = cross_products / (np.bincount(item_indices) - 1)
    variances = squares - np.bincount(item_indices, sampling_variances)
    if variances.sum() <= 0:
        return 1.0, 0.0
    correlation = covariances.sum() / variances.sum()
    residuals = covariances - correlation * variances
    return correlation, residuals.std(ddof=1) * np.sqrt(len(residuals)) / variances.sum()
