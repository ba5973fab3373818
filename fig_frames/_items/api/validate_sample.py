"""``validate_sample``: the agreement between the model's answers and the coders' labels."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, cast

import pandas as pd
import polars as pl

from fig_frames._columnar.result_frame import ResultFrame, TableT
from fig_frames._contracts.check_codes import CheckCodes, parse_ignore_checks
from fig_frames._contracts.parameter_validation import (
    MAX_RESAMPLES,
    validate_choice,
    validate_integer,
)
from fig_frames._items.column_contract import AUTO, OptionalColumn, select_column_arguments
from fig_frames._items.request_query import RequestQuery
from fig_frames._items.truth.agreement import AgreementTables, compute_agreement_tables
from fig_frames._items.truth.coded_sample import join_truth
from fig_frames._items.truth.matcher import select_result_keywords
from fig_frames._labels.instrument import Instruments
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.entry_points import overload_by_library
from fig_frames._stats.inference import IntervalOptions
from fig_frames._utils.formatting import format_count

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_PRINTED_ROWS = 40


@dataclass(frozen=True, repr=False, eq=False)
class SampleValidation(AgreementTables[TableT]):
    """The agreement between the model and the coders, as :func:`validate_sample` returns it.

    Attributes
    ----------
    agreement, labels, confusion : DataFrame
        The statistics per item, per label, and per pair of the coder's and the model's label.
    coders : DataFrame or None
        The model's alpha with the coders, and the coders' own. None with a single coder.
    n, n_no_winner : int
        The numbers of coded requests that were compared, and of those that have no winner. An
        off-label answer counts in both, and a failed request only in the second.
    ci : float
        The confidence level of the intervals.
    """

    __module__ = "fig_frames"  # Pickles refer to the public import path, which is stable.

    ci: float
    # The names of the key columns in the tables. With one coder, `_coder_column` is None.
    _by_columns: tuple[Hashable, ...]
    _item_column: Hashable
    _coder_column: Hashable | None
    _label_column: Hashable

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(state)
        if "_n_groups" not in state:
            return
        # Release 0.3.0 stored only the number of `by` columns. The keys of its confusion table are
        # those columns, the item, the coder if there are several, the label and the winner.
        by_count = vars(self).pop("_n_groups")
        columns = list(state["confusion"].columns)
        item_column, *coder_columns, label_column = columns[by_count : columns.index("winner")]
        vars(self).update(
            _by_columns=tuple(columns[:by_count]),
            _item_column=item_column,
            _coder_column=coder_columns[0] if coder_columns else None,
            _label_column=label_column,
        )

    def plot(self, item: object = None, *, ax: "Axes | None" = None) -> "Axes":
        """Plot an item's confusion matrix, with each cell shaded by its proportion of the row.

        The counts of several coders are summed, and each group of ``by`` has a panel.

        Parameters
        ----------
        item
            The item to plot. It is optional if there is only one.
        ax
            The axes to draw on. By default, a new figure is created.
        """
        from fig_frames.plot._confusion_matrix import plot_confusion_matrix

        return plot_confusion_matrix(
            cast("ResultFrame", self.confusion),
            item,
            ax,
            by_columns=self._by_columns,
            item_column=self._item_column,
            coder_column=self._coder_column,
            label_column=self._label_column,
        )

    def __repr__(self) -> str:
        request_count = format_count(self.n, "coded request")
        header = f"Agreement on {request_count}, with {self.ci * 100:g}% intervals."
        agreement: Any = self.agreement
        if self.n_no_winner:
            header += f" Off-label or failed, with no winner: {self.n_no_winner:,}."
        else:
            agreement = agreement[[name for name in agreement.columns if name != "n_no_winner"]]
        sections = [header, _format_table(agreement)]
        if self.coders is not None:
            sections += ["The model beside the coders:", _format_table(self.coders)]
        return "\n\n".join(sections)


def _format_table(table: Any) -> str:
    """Format the first rows of a result frame, with each statistic and its bounds in one cell."""
    columns = {name: table[name].head(_MAX_PRINTED_ROWS).to_list() for name in table.columns}
    cells = {}
    for name in table.columns:
        if f"{name}_low" in columns and f"{name}_high" in columns:
            lower_bounds = columns.pop(f"{name}_low")
            upper_bounds = columns.pop(f"{name}_high")
            cells[name] = list(map(_format_interval, columns[name], lower_bounds, upper_bounds))
        elif name in columns:
            cells[name] = list(map(_format_cell, columns[name]))
    text = pd.DataFrame(cells).to_string(index=False)
    omitted_count = len(table) - _MAX_PRINTED_ROWS
    return f"{text}\n... and {omitted_count:,} more" if omitted_count > 0 else text


def _format_interval(value: Any, low: Any, high: Any) -> str:
    if pd.isna(value):
        return "-"
    return f"{value:.2f}" if pd.isna(low) else f"{value:.2f} [{low:.2f}, {high:.2f}]"


def _format_cell(value: Any) -> str:
    if pd.isna(value):
        return "-"
    return f"{value:.3g}" if isinstance(value, float) else str(value)


@overload_by_library(SampleValidation[pd.DataFrame], SampleValidation[pl.DataFrame])
def validate_sample(
    frame: Frame,
    instrument: Instruments | None = None,
    *,
    truth: Frame,
    level: Literal["nominal", "ordinal"] | None = None,
    by: ColumnNames | None = None,
    cluster: None = None,
    ci: float = 0.95,
    n_boot: int = 2000,
    seed: int | None = 0,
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
) -> SampleValidation:
    """Measure the agreement between the model's answers and the coders' labels.

    An off-label answer counts as a disagreement, and a failed request is excluded.

    Parameters
    ----------
    frame
        The results: one row per document, item and label.
    instrument
        The labels, items, scores and variants: an :class:`Instrument`, or a mapping from each item
        to one.
    truth
        ``id``, ``item``, ``label`` and, with several coders, ``coder``, such as a filled-in
        :func:`coding_sample`. A wide sheet has a column for each item instead. Rows with a blank
        label are skipped. With a column ``sample_prob``, documents are weighted by its inverse. If
        it has a column of ``by``, each label applies only to its own group.
    level
        With ``"ordinal"``, a disagreement is weighted by the distance between the labels. It is the
        default for an item that has scores and more than two labels.
    by
        A column, or a list of columns, to group by. A document may be in several groups.
    cluster
        The column of the authors or threads that were sampled. They replace documents as the units
        of the intervals.
    ci, n_boot, seed
        The confidence level of the intervals, and the number of resamples and the seed of their
        bootstrap.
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

    Returns
    -------
    SampleValidation
        The tables ``agreement``, ``labels``, ``confusion`` and, with several coders, ``coders``.
        Kappa and alpha are 1 for perfect agreement and 0 for chance, and are null if the model and
        the coder both gave a single, identical label to every document.

    Examples
    --------
    >>> from fig_frames.datasets import load_coded_documents
    >>> example = load_coded_documents("endorsement")
    >>> result = example.results.items.validate_sample(truth=example.truth)
    >>> result.agreement[["item", "n"]]
           item    n
    0  positive  200
    1      food  200
    2    sports  200
    """
    columns = select_column_arguments(locals())
    ignored_checks = parse_ignore_checks(ignore_checks)
    if level is not None:
        validate_choice("level", level, ("nominal", "ordinal"))
    n_boot = validate_integer("n_boot", n_boot, 100, MAX_RESAMPLES)
    interval_options = IntervalOptions.from_parameters(ci, n_boot, seed)
    query = RequestQuery(frame, instrument, select_result_keywords(columns), by, cluster=cluster)
    sample = join_truth(query, truth, columns, ignored_checks=ignored_checks)
    tables = compute_agreement_tables(sample, level, interval_options)
    coder_key = sample.labels.keys.get("coder")
    return SampleValidation(
        **vars(tables),
        ci=interval_options.level,
        _by_columns=tuple(query.columns[alias].name for alias in query.by_aliases),
        _item_column=query.columns["item"].name,
        _coder_column=None if coder_key is None else coder_key.name,
        _label_column=query.columns["label"].name,
    )
