"""The ``Baseline`` class: item base rates that are fitted on a train frame."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Generic, NoReturn, cast

import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import ArrayLike

from fig_frames._columnar.result_frame import TableT
from fig_frames._contracts.column_resolution import find_matching_columns
from fig_frames._contracts.constraints import ID, OUTCOME, ColumnSpec
from fig_frames._contracts.exceptions import ContractError
from fig_frames._contracts.parameter_validation import (
    parse_missing,
    validate_not_none,
)
from fig_frames._engine import AggregateTable, concat_tables
from fig_frames._fig.baseline.counts import count_responses, read_counts
from fig_frames._fig.baseline.prior import Prior, ShrinkTarget
from fig_frames._fig.baseline.rate_table import BaseRateTable
from fig_frames._fig.column_contract import Missing
from fig_frames._fig.diagnostics.prior_misspecification import warn_if_prior_misspecified
from fig_frames._fig.formulas import DEFAULT_EPS, compute_base_rate, is_degenerate_rate
from fig_frames._sources.arrays import ArraySource
from fig_frames._sources.base import Frame, FrameSource
from fig_frames._sources.column_selection import ColumnNames, resolve_key_columns
from fig_frames._sources.dispatch import create_source
from fig_frames._sources.entry_points import overload_by_library, shorten_traceback
from fig_frames._utils.formatting import format_count, format_values
from fig_frames._utils.typing import Array, Library


class Baseline(Generic[TableT]):
    """The base rate of each item, for reuse across calls. Immutable and picklable.

    Create one with :func:`baseline`, :meth:`from_counts` or :meth:`from_arrays`. An item's base
    rate is ``(n_correct + alpha) / (n_total + alpha + beta)``. ``first + second`` is the baseline
    of both sets of responses, and ``sum`` adds several baselines. Their priors must be equal.

    Attributes
    ----------
    global_mean : float
        The proportion of correct responses in train, which is the base rate of every unseen item.
    alpha, beta : float
        The pseudo-counts of correct and incorrect responses. Both are 0 without shrinkage.
    """

    __module__ = "fig_frames"  # Pickles refer to the public import path, which is stable.

    global_mean: float
    alpha: float
    beta: float
    _counts: AggregateTable
    _library: Library

    def __init__(self, counts: AggregateTable, prior: Prior, library: Library) -> None:
        global_mean = counts.sum_column("n_correct") / counts.sum_column("n")
        alpha, beta = prior.alpha, prior.beta
        if prior.target != "half":
            alpha, beta = prior.compute_pseudo_counts(
                global_mean, prior.fit_strengths(counts).item()
            )
        vars(self).update(
            global_mean=global_mean, alpha=alpha, beta=beta, _counts=counts, _library=library
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_counts": self._counts.to_state()}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(state, _counts=AggregateTable.from_state(state["_counts"]))

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError("A Baseline is immutable. Fit a new one instead.")

    __delattr__ = __setattr__

    def __len__(self) -> int:
        return len(self._counts)

    def __add__(self, other: "Baseline") -> "Baseline[TableT]":
        if not isinstance(other, Baseline):
            return NotImplemented
        if (self.alpha, self.beta) != (other.alpha, other.beta):
            raise ContractError(
                f"Baselines can be added only if their priors are equal; got {self} and {other}. "
                "Fit each with the same alpha and beta. To fit a prior to their sum, use "
                'Baseline.from_counts(total.to_frame(), shrink_to="empirical").'
            )
        other_keys = other._counts.keys
        names_by_alias = {alias: key.name for alias, key in other_keys.items()}
        other_aliases = match_item_aliases(self, names_by_alias, "the second baseline")
        aligned_keys = {
            alias: other_keys[other_alias]
            for alias, other_alias in zip(self._counts.keys, other_aliases, strict=True)
        }
        aligned_counts = other._counts.with_keys(aligned_keys)
        # concat_tables uses the source and the columns to report incompatible keys.
        source = ArraySource({}, "second baseline's")
        columns = {alias: ColumnSpec(key.name, ID) for alias, key in aligned_keys.items()}
        combined = concat_tables(self._counts, aligned_counts, source, columns, "the first")
        total_counts = combined.aggregate_by(*aligned_keys)
        return Baseline(total_counts, Prior(self.alpha, self.beta), self._library)

    def __radd__(self, other: int) -> "Baseline[TableT]":
        """Support ``sum``, whose start value is 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __repr__(self) -> str:
        return (
            f"Baseline({format_count(len(self), 'item')}, global_mean={self.global_mean:.4f}, "
            f"alpha={self.alpha:g}, beta={self.beta:g})"
        )

    @classmethod
    @shorten_traceback
    def from_arrays(
        cls,
        y: ArrayLike,
        item_id: ArrayLike,
        *,
        missing: Missing = "raise",
        use_shrinkage: bool | None = None,
        alpha: float | None = None,
        beta: float | None = None,
        shrink_to: ShrinkTarget | None = None,
    ) -> "Baseline":
        """Fit on array-likes of outcomes and item IDs.

        Parameters
        ----------
        y
            The outcomes, each 0 or 1.
        item_id
            The item of each outcome.
        missing
            ``"raise"`` rejects rows with a null value, and ``"drop"`` excludes them.
        use_shrinkage
            Whether to add pseudo-counts to each item's responses. By default they are added.
        alpha
            The pseudo-count of correct responses, 2 by default.
        beta
            The pseudo-count of incorrect responses, 2 by default.
        shrink_to
            ``"half"``, the default, uses ``alpha`` and ``beta`` unchanged. ``"mean"`` splits their
            sum by the proportion of correct responses in train. ``"empirical"`` also fits that sum
            to train, and excludes ``alpha`` and ``beta``.
        """
        source = ArraySource({"y": y, "item_id": item_id}, "train")
        return baseline(
            source,
            missing=missing,
            use_shrinkage=use_shrinkage,
            alpha=alpha,
            beta=beta,
            shrink_to=shrink_to,
        )

    @classmethod
    @shorten_traceback
    def from_counts(
        cls,
        frame: Frame,
        *,
        item_id: ColumnNames = "item_id",
        n_total: str = "n_total",
        n_correct: str = "n_correct",
        use_shrinkage: bool | None = None,
        alpha: float | None = None,
        beta: float | None = None,
        shrink_to: ShrinkTarget | None = None,
    ) -> "Baseline":
        """Create a baseline from one row of counts per item, such as :meth:`to_frame` returns.

        If the frame has the columns ``alpha`` and ``beta``, they set the prior, unless you pass
        other values or ``shrink_to="empirical"``. If they are 0, ``use_shrinkage=True`` or
        ``shrink_to="mean"`` replaces them with the defaults.

        Parameters
        ----------
        frame
            One row per item.
        item_id
            The item column, or a list of columns that identify an item together.
        n_total
            The column of the numbers of responses.
        n_correct
            The column of the numbers of correct responses.
        use_shrinkage
            Whether to add pseudo-counts to each item's responses. By default they are added.
        alpha
            The pseudo-count of correct responses, 2 by default.
        beta
            The pseudo-count of incorrect responses, 2 by default.
        shrink_to
            ``"half"``, the default, uses ``alpha`` and ``beta`` unchanged. ``"mean"`` splits their
            sum by the proportion of correct responses in train. ``"empirical"`` also fits that sum
            to train, and excludes ``alpha`` and ``beta``.
        """
        arguments = {name: value for name, value in locals().items() if value is not None}
        source = create_source(frame, "counts")
        source.require_columns({"item_id": item_id, "n_total": n_total, "n_correct": n_correct})
        item_id = validate_not_none("item_id", item_id)
        item_columns = resolve_key_columns(source, item_id, "item_id", "item")
        prior_names = [name for name in ("alpha", "beta") if name not in arguments]
        counts, stored_prior = read_counts(source, item_columns, n_total, n_correct, prior_names)
        requests_shrinkage = use_shrinkage or shrink_to == "mean"
        if shrink_to == "empirical" or (requests_shrinkage and not any(stored_prior.values())):
            stored_prior = {}
        prior = Prior.from_arguments(stored_prior | arguments)
        return build_baseline(counts, prior, source.library)

    def to_frame(self) -> TableT:
        """Return a table with one row per item, to inspect or store the baseline.

        The columns are the item key, ``n_total``, ``n_correct``, ``p_base``, ``h_base`` (in
        nats), ``alpha`` and ``beta``.
        """
        lookup = build_rate_table(self).build_lookup_join(DEFAULT_EPS, ("p_base", "h_base"))
        # The last element of each lookup column is for unseen items.
        rate_columns = {name: values[:-1] for name, values in lookup.columns.items()}
        table = self._counts.select().with_columns(
            n_total=self._counts["n"].copy(),
            n_correct=self._counts["n_correct"].copy(),
            **rate_columns,
            alpha=np.full(len(self), self.alpha),
            beta=np.full(len(self), self.beta),
        )
        return cast("TableT", table.to_result_frame(self._library))


def get_item_counts(baseline: Baseline) -> AggregateTable:
    """Return the table of ``n`` and ``n_correct`` by item.

    This function and the next two are not methods, because ``Baseline`` is a public class.
    """
    return baseline._counts  # noqa: SLF001


def match_item_aliases(
    baseline: Baseline, names_by_alias: Mapping[str, Hashable], role: str, by_name: bool = True
) -> list[str]:
    """Return the aliases of another item key, in the column order of the baseline's key.

    With ``by_name``, columns with matching names are paired first. The remaining columns are
    paired by position. ``role`` names the other key's frame in the error message.
    """
    baseline_names = [key.name for key in get_item_counts(baseline).key_list]
    unmatched_aliases = {name: alias for alias, name in names_by_alias.items()}
    if len(baseline_names) != len(unmatched_aliases):
        raise ContractError(
            f"The item key is {format_values(baseline_names)} in train, but "
            f"{format_values(list(unmatched_aliases))} in {role}. "
            "Pass the same number of columns in item_id= as the train key has."
        )
    if len(baseline_names) == 1 or not by_name:
        return list(names_by_alias)

    matched_aliases = {}
    for name in baseline_names:
        matching_names = find_matching_columns(name, list(unmatched_aliases))
        if matching_names:
            matched_aliases[name] = unmatched_aliases.pop(matching_names[0])
    remaining_aliases = iter(unmatched_aliases.values())
    return [
        matched_aliases[name] if name in matched_aliases else next(remaining_aliases)
        for name in baseline_names
    ]


def validate_same_item_columns(
    baseline: Baseline, source: FrameSource, item_names: Sequence[Hashable]
) -> None:
    """Raise if ``source`` has a column of the baseline's key that is not among ``item_names``."""
    baseline_names = [key.name for key in get_item_counts(baseline).key_list]
    for name in baseline_names:
        if not find_matching_columns(name, item_names) and source.has_column(name):
            problem = (
                "has the name of the baseline's item key, but `item_id` is "
                f"{format_values(item_names)}. Pass the baseline's key as item_id=. If the "
                "baseline was fitted on the same items under that name, pass it as train_item_id=."
            )
            raise source.build_column_error(name, problem, "same_item_key", baseline_names)


def build_rate_table(baseline: Baseline, item_aliases: Sequence[str] = ()) -> BaseRateTable:
    """Build the rate table for a frame whose item columns have ``item_aliases``.

    By default the table keeps the baseline's aliases. Unseen items get the global mean.
    """
    counts = get_item_counts(baseline)
    if item_aliases and list(counts.keys) != item_aliases:
        counts = counts.with_keys(dict(zip(item_aliases, counts.key_list, strict=True)))
    unseen_mask = np.zeros(len(counts["n"]) + 1, bool)
    unseen_mask[-1] = True
    p_base: Array = np.empty(len(unseen_mask))
    p_base[:-1] = compute_base_rate(counts["n_correct"], counts["n"], baseline.alpha, baseline.beta)
    p_base[-1] = baseline.global_mean
    if baseline.alpha >= 1 and baseline.beta >= 1:
        # Shrinkage keeps every item's rate inside (0, 1), so only the global mean needs a check.
        has_degenerate_rates = baseline.global_mean in (0, 1)
    else:
        has_degenerate_rates = bool(is_degenerate_rate(p_base).any())
    return BaseRateTable(
        cells=counts,
        p_base=p_base,
        unseen_mask=unseen_mask,
        has_degenerate_rates=has_degenerate_rates,
        train_counts=counts,
        global_mean=baseline.global_mean,
    )


def build_baseline(counts: AggregateTable, prior: Prior, library: Library) -> Baseline:
    """Build a baseline from ``counts`` by item, and warn if the default prior fits them badly."""
    fitted_baseline = Baseline(counts, prior, library)
    warn_if_prior_misspecified(counts, (), prior, fitted_baseline.global_mean)
    return fitted_baseline


@overload_by_library(Baseline[pd.DataFrame], Baseline[pl.DataFrame])
def baseline(
    frame: Frame,
    *,
    item_id: ColumnNames = "item_id",
    y: str = "y",
    missing: Missing = "raise",
    use_shrinkage: bool | None = None,
    alpha: float | None = None,
    beta: float | None = None,
    shrink_to: ShrinkTarget | None = None,
) -> Baseline:
    """Fit item base rates once, to pass as ``train`` to other functions.

    Parameters
    ----------
    frame
        The train responses.
    item_id, y
        The columns of the item (a list for a composite key) and of the 0 or 1 outcome.
    missing
        ``"raise"`` raises an error for incomplete rows, and ``"drop"`` excludes them.
    use_shrinkage, alpha, beta
        Shrinkage adds pseudo-counts to each item: by default ``alpha=2`` correct and ``beta=2``
        incorrect responses.
    shrink_to
        ``"half"``, the default, uses ``alpha`` and ``beta`` unchanged. ``"mean"`` splits their sum
        by the proportion of correct responses in train. ``"empirical"`` also fits that sum to
        train, and excludes ``alpha`` and ``beta``.

    Examples
    --------
    >>> import pandas as pd
    >>> train = pd.DataFrame({"item_id": [7, 7, 8, 8], "y": [1, 1, 1, 0]})
    >>> train.fig.baseline().to_frame()[["item_id", "n_total", "p_base"]]
       item_id  n_total    p_base
    0        7        2  0.666667
    1        8        2  0.500000
    """
    prior = Prior.from_arguments(locals())
    drop_missing = parse_missing(missing)
    source = create_source(frame, "train")
    source.require_columns({"item_id": item_id, "y": y})
    item_id = validate_not_none("item_id", item_id)
    item_columns = resolve_key_columns(source, item_id, "item_id", "item")
    outcome_column = source.resolve_column(y, "y", OUTCOME)
    counts = count_responses(source, item_columns, outcome_column, drop_missing)
    return build_baseline(counts, prior, source.library)
