"""FIG-V and FIG-C of one model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from fig_frames._contracts.check_codes import CheckCodes
from fig_frames._contracts.parameter_validation import (
    validate_bin_count,
    validate_boolean,
    validate_float,
    validate_not_none,
)
from fig_frames._engine import AggregateTable
from fig_frames._fig.aggregations import AggregationSelection
from fig_frames._fig.baseline.prior import ShrinkTarget
from fig_frames._fig.calibration_error import build_bin_group_by, compute_calibration_error
from fig_frames._fig.column_contract import Missing
from fig_frames._fig.design.cells import (
    build_pooling,
    compute_cell_mean,
    count_design_levels,
    get_pooled_aliases,
)
from fig_frames._fig.design.completeness import validate_design_complete
from fig_frames._fig.diagnostics.predictions import warn_if_score_implausible
from fig_frames._fig.fig_query import FigQuery, Train
from fig_frames._fig.fig_scores import FigScores
from fig_frames._fig.formulas import DEFAULT_EPS
from fig_frames._fig.options import FigOptions
from fig_frames._fig.response_query import ResponseColumnNames
from fig_frames._fig.results import FigCResult, FigVResult
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.entry_points import overload_by_library
from fig_frames._utils.typing import Array


@overload_by_library(FigVResult[pd.DataFrame], FigVResult[pl.DataFrame])
def validation(
    frame: Frame,
    train: Train | None = None,
    *,
    student_id: ColumnNames = "student_id",
    item_id: ColumnNames = "item_id",
    y: str = "y",
    y_pred: str = "y_pred",
    calibration: bool = False,
    calib_n_bins: int = 10,
    calib_warn_threshold: float = 0.1,
    replicate: str | None = None,
    dataset: str | None = None,
    within: ColumnNames | None = None,
    folds: ColumnNames | None = None,
    past: str | None = None,
    allow_unseen: bool = False,
    train_item_id: ColumnNames | None = None,
    train_y: str | None = None,
    missing: Missing = "raise",
    eps: float = DEFAULT_EPS,
    use_shrinkage: bool | None = None,
    alpha: float | None = None,
    beta: float | None = None,
    shrink_to: ShrinkTarget | None = None,
    ignore_checks: CheckCodes = (),
) -> FigVResult:
    """Compute FIG-V: the fraction of the base rates' uncertainty that a model removes.

    For each student it is ``1 - sum(BCE(y_pred, y)) / sum(H(p_base))``. The best score is 1, and
    there is no lower bound. Compare it with ``fig_v_baseline``, which is 0 only in expectation.

    Parameters
    ----------
    frame
        The eval responses, one per row.
    train
        The train responses, or a fitted :class:`Baseline`. With ``folds`` or ``past``, it defaults
        to ``frame``.
    student_id
        The student column, or a list of columns that identify a student together.
    item_id
        The item column, or a list of columns that identify an item together.
    y
        The outcome column: 1 for a correct response, and 0 for an incorrect one.
    y_pred
        The column of predicted probabilities of a correct response.
    calibration, calib_n_bins, calib_warn_threshold
        Whether to compute the expected calibration error, over how many equal-width bins, and above
        which value to warn.
    replicate
        The column of seeds, or of repetitions of cross-validation. Each statistic is the mean over
        replicates, and its interval includes the variance between them. Base rates are fitted
        separately in each if train has this column.
    dataset
        The column of data sets, each with its own base rates, students and clusters. Each statistic
        is the unweighted mean over data sets, unless the column is also in ``by``.
    within
        A column of both frames, or a list of columns. Each group gets its own base rates.
    folds
        The fold column. A row's base rate then comes from the train rows of the other folds.
        ``"student_id"`` leaves out one student at a time.
    past
        The time column, instead of ``folds``. A row's base rate then comes from strictly earlier
        train rows. Rows without any are dropped.
    allow_unseen
        Whether to score items whose IDs appear to be formatted differently in train, which is
        otherwise an error.
    train_item_id
        Train's item column, if its name differs from eval's.
    train_y
        Train's outcome column, if its name differs from eval's.
    missing
        ``"raise"`` rejects rows with a null value, and ``"drop"`` excludes them.
    eps
        Predictions and base rates are clipped to ``[eps, 1 - eps]``.
    use_shrinkage
        Whether to add pseudo-counts to each item's responses. By default they are added.
    alpha
        The pseudo-count of correct responses, 2 by default.
    beta
        The pseudo-count of incorrect responses, 2 by default.
    shrink_to
        ``"half"``, the default, uses ``alpha`` and ``beta`` unchanged. ``"mean"`` splits their sum
        by the proportion of correct responses in train. ``"empirical"`` also fits that sum to
        train, and excludes ``alpha`` and ``beta``.
    ignore_checks
        The codes of the design checks to skip. The error of each check names its code.

    Raises
    ------
    ContractError
        If either frame violates its contract.

    Examples
    --------
    >>> train = pd.DataFrame({"item_id": [7] * 5 + [8] * 3, "y": [1, 1, 1, 1, 1, 1, 0, 0]})
    >>> responses = pd.DataFrame(
    ...     {
    ...         "student_id": ["a", "a", "b", "b"],
    ...         "item_id": [7, 8, 7, 8],
    ...         "y": [1, 0, 1, 0],
    ...         "y_pred": [0.8, 0.3, 0.6, 0.4],
    ...     }
    ... )
    >>> responses.fig.validation(train)
    FIG-V       student-weighted     pooled
    model                 0.3397     0.3397
    base rates            0.3313     0.3313
    gain                  0.0084     0.0084
    rows: 4; students: 2
    """
    return compute_fig_v(frame, train, locals(), calibration, calib_n_bins, calib_warn_threshold)


def compute_fig_v(
    frame: Frame,
    train: Train | None,
    arguments: Mapping[str, Any],
    calibration: bool = False,
    calib_n_bins: int = 10,
    calib_warn_threshold: float = 0.1,
) -> FigVResult:
    """Compute ``validation``. An error advises only the options that ``arguments`` has."""
    options = FigOptions.from_arguments(arguments)
    bin_count = validate_bin_count("calib_n_bins", calib_n_bins)
    threshold = validate_float("calib_warn_threshold", calib_warn_threshold, 0, ends="[]")
    calibration = validate_boolean("calibration", calibration)
    column_names = _get_column_names(arguments, arguments["y"])
    validate_not_none("y", column_names.y, "For unlabeled data, use confidence().")
    query = FigQuery(frame, train, options, column_names)

    cell_aliases = get_pooled_aliases(query)
    bin_group_bys = []
    if calibration:
        bin_group_bys.append(build_bin_group_by(cell_aliases, ("clipped", 0), bin_count, query.eps))
    selection = AggregationSelection(["bce_base"], ["bce"])
    table, *bin_tables = query.compute_aggregates(
        [*cell_aliases, *query.student_aliases], selection, *bin_group_bys
    )
    scores = _StudyScores(query, table)
    calibration_result = None
    if calibration:
        calibration_result = compute_calibration_error(bin_tables[0], threshold, query)

    fields = scores.compute_fields("fig_v", "bce")
    if cell_aliases:
        runs = scores.cells.compute_run_means(
            scores.cells.compute_student_scores("bce"), cell_aliases
        )
        warn_if_score_implausible(runs["mean"], query.model_names, runs)
    else:
        warn_if_score_implausible([fields["fig_v"]], query.model_names)
    return FigVResult(
        **fields,
        fig_v_baseline=scores.compute_mean(scores.cells.compute_student_scores("bce_base")),
        fig_v_pooled_baseline=scores.compute_pooled("bce_base"),
        calibration=calibration_result,
    )


@overload_by_library(FigCResult[pd.DataFrame], FigCResult[pl.DataFrame])
def confidence(
    frame: Frame,
    train: Train | None = None,
    *,
    student_id: ColumnNames = "student_id",
    item_id: ColumnNames = "item_id",
    y: str | None = "y",
    y_pred: str = "y_pred",
    replicate: str | None = None,
    dataset: str | None = None,
    within: ColumnNames | None = None,
    folds: ColumnNames | None = None,
    past: str | None = None,
    allow_unseen: bool = False,
    train_item_id: ColumnNames | None = None,
    train_y: str | None = None,
    missing: Missing = "raise",
    eps: float = DEFAULT_EPS,
    use_shrinkage: bool | None = None,
    alpha: float | None = None,
    beta: float | None = None,
    shrink_to: ShrinkTarget | None = None,
    ignore_checks: CheckCodes = (),
) -> FigCResult:
    """Compute FIG-C: how much more certain a model is than the base rates, without outcomes.

    For each student it is ``1 - sum(H(y_pred)) / sum(H(p_base))``. The base rates score 0, and
    full certainty scores 1 even if it is wrong. It estimates FIG-V only for a calibrated model.

    Parameters
    ----------
    frame
        The eval responses, one per row.
    train
        The train responses, or a fitted :class:`Baseline`. With ``folds`` or ``past``, it defaults
        to ``frame``.
    student_id
        The student column, or a list of columns that identify a student together.
    item_id
        The item column, or a list of columns that identify an item together.
    y
        The outcome column of ``train``. No outcome is read from ``frame``.
    y_pred
        The column of predicted probabilities of a correct response.
    replicate
        The column of seeds, or of repetitions of cross-validation. Each statistic is the mean over
        replicates, and its interval includes the variance between them. Base rates are fitted
        separately in each if train has this column.
    dataset
        The column of data sets, each with its own base rates, students and clusters. Each statistic
        is the unweighted mean over data sets, unless the column is also in ``by``.
    within
        A column of both frames, or a list of columns. Each group gets its own base rates.
    folds
        The fold column. A row's base rate then comes from the train rows of the other folds.
        ``"student_id"`` leaves out one student at a time.
    past
        The time column, instead of ``folds``. A row's base rate then comes from strictly earlier
        train rows. Rows without any are dropped.
    allow_unseen
        Whether to score items whose IDs appear to be formatted differently in train, which is
        otherwise an error.
    train_item_id
        Train's item column, if its name differs from eval's.
    train_y
        Train's outcome column, if its name differs from eval's.
    missing
        ``"raise"`` rejects rows with a null value, and ``"drop"`` excludes them.
    eps
        Predictions and base rates are clipped to ``[eps, 1 - eps]``.
    use_shrinkage
        Whether to add pseudo-counts to each item's responses. By default they are added.
    alpha
        The pseudo-count of correct responses, 2 by default.
    beta
        The pseudo-count of incorrect responses, 2 by default.
    shrink_to
        ``"half"``, the default, uses ``alpha`` and ``beta`` unchanged. ``"mean"`` splits their sum
        by the proportion of correct responses in train. ``"empirical"`` also fits that sum to
        train, and excludes ``alpha`` and ``beta``.
    ignore_checks
        The codes of the design checks to skip. The error of each check names its code.

    Examples
    --------
    >>> train = pl.DataFrame({"item_id": [7, 7, 8, 8], "y": [1, 1, 1, 0]})
    >>> live = pl.DataFrame({"student_id": [1, 1], "item_id": [7, 8], "y_pred": [0.9, 0.2]})
    >>> round(live.fig.confidence(train).fig_c, 3)
    0.379
    """
    return compute_fig_c(frame, train, locals())


def compute_fig_c(frame: Frame, train: Train | None, arguments: Mapping[str, Any]) -> FigCResult:
    """Compute ``confidence``. An error advises only the options that ``arguments`` has."""
    options = FigOptions.from_arguments(arguments)
    column_names = _get_column_names(arguments, None)
    query = FigQuery(frame, train, options, column_names, train_y=arguments.get("y"))
    keys = [*get_pooled_aliases(query), *query.student_aliases]
    (table,) = query.compute_aggregates(keys, AggregationSelection())
    return FigCResult(**_StudyScores(query, table).compute_fields("fig_c", "h_pred"))


def _get_column_names(arguments: Mapping[str, Any], y: str | None) -> ResponseColumnNames:
    return ResponseColumnNames(
        validate_not_none("student_id", arguments["student_id"]),
        arguments["item_id"],
        y,
        [("y_pred", arguments["y_pred"])],
        replicate=arguments.get("replicate"),
        dataset=arguments.get("dataset"),
    )


class _StudyScores:
    """One model's scores, averaged over the cells of the design. Without one, there is one cell."""

    def __init__(self, query: FigQuery, table: AggregateTable) -> None:
        validate_design_complete(query, table)
        cell_aliases = get_pooled_aliases(query)
        self.cells = FigScores(table, cell_aliases)
        self._query = query
        self._table = table
        self._pooling = None
        if cell_aliases:
            self._pooling = build_pooling(
                query, self.cells.table.select_distinct(*cell_aliases), []
            )

    def compute_mean(self, student_scores: Array) -> float:
        return compute_cell_mean(self._pooling, self.cells.compute_group_mean(student_scores))

    def compute_pooled(self, loss_name: str) -> float:
        return compute_cell_mean(self._pooling, self.cells.compute_pooled_scores(loss_name))

    def compute_fields(self, score_name: str, loss_name: str) -> dict[str, Any]:
        """Compute the attributes that ``FigVResult`` and ``FigCResult`` have in common."""
        query = self._query
        (student_scores,) = self.cells.compute_student_scores(loss_name)
        mean_score = self.compute_mean(student_scores)
        students = self.cells.table.select("n")
        if query.replicate_aliases:
            students = students.with_additive_columns(
                score=student_scores, replicate_count=np.ones(len(students))
            )
            students = students.aggregate_by(*query.dataset_aliases, *query.student_aliases)
            student_scores = students["score"] / students["replicate_count"]
            students = students.select("n")
        level_counts = count_design_levels(query, self._pooling, 1)
        return {
            score_name: mean_score,
            f"{score_name}_pooled": self.compute_pooled(loss_name),
            f"{score_name}_by_student": student_scores,
            "n": self._table.sum_column("n"),
            "n_students": len(students),
            **{name: counts.item() for name, counts in level_counts.items()},
            "n_unseen": self._table.sum_column("n_unseen"),
            "n_dropped": self._table.sum_column("n_dropped"),
            "n_undefined": int(np.count_nonzero(np.isnan(student_scores))),
            "_library": query.source.library,
            "_students": students,
        }
