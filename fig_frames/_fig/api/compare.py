"""Paired tests between models."""

from collections.abc import Hashable, Sequence
from itertools import product
from typing import Literal

import numpy as np

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._contracts.check_codes import CheckCodes
from fig_frames._contracts.column_resolution import find_matching_columns
from fig_frames._contracts.parameter_validation import (
    parse_adjust,
    parse_column_names,
    validate_not_none,
)
from fig_frames._fig.baseline.prior import ShrinkTarget
from fig_frames._fig.column_contract import Missing
from fig_frames._fig.diagnostics.model_comparison import warn_if_weightings_disagree
from fig_frames._fig.fig_query import FigQuery, Train
from fig_frames._fig.formulas import DEFAULT_EPS
from fig_frames._fig.metric_evaluation import MetricEvaluator
from fig_frames._fig.metric_registry import Metric, validate_metrics
from fig_frames._fig.options import FigOptions
from fig_frames._fig.paired_differences import PairedDifferences
from fig_frames._fig.response_query import ResponseColumnNames, parse_model_columns
from fig_frames._fig.result_table import (
    BASELINE_MODEL_NAME,
    build_group_table,
    evaluate_models,
    is_name_list,
    order_columns,
    unpivot_models,
)
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.dispatch import create_source
from fig_frames._sources.entry_points import returns_frame
from fig_frames._stats.inference import IntervalOptions, add_holm_columns
from fig_frames._utils.typing import Array

_MAX_CELLS_PER_BATCH = 1 << 20


@returns_frame
def compare(
    frame: Frame,
    train: Train | None = None,
    *,
    student_id: ColumnNames = "student_id",
    item_id: ColumnNames = "item_id",
    y: str = "y",
    y_pred: ColumnNames = "y_pred",
    against: ColumnNames | None = None,
    by: ColumnNames | None = None,
    replicate: str | None = None,
    dataset: str | None = None,
    cluster: str | None = None,
    metrics: Metric | Sequence[Metric] = (),
    ci: float = 0.95,
    n_boot: int | None = None,
    seed: int | None = 0,
    adjust: Literal["holm"] | None = None,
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
) -> ResultFrame:
    """Test the difference in FIG-V between models, paired by student.

    Pairing removes the variation between students, so this can distinguish two models even if
    their intervals in :func:`summary` overlap.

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
        The column of predicted probabilities, or a list with one column per model. A row that is
        dropped for one model is dropped for all.
    against
        The prediction column of the reference model. None means the base rates, and so does
        ``"baseline"`` unless the frame has that column. It is an error if the frame has only a
        variant such as ``"Baseline"``. A list compares every model with each of its elements, and
        gives each pair once.
    by
        A column, or a list of columns, to group by. Null is a group.
    replicate
        The column of seeds, or of repetitions of cross-validation. Each statistic is the mean over
        replicates, and its interval includes the variance between them. Base rates are fitted
        separately in each if train has this column.
    dataset
        The column of data sets, each with its own base rates, students and clusters. Each statistic
        is the unweighted mean over data sets, unless the column is also in ``by``.
    cluster
        The column of the schools, classes or days that were sampled. They replace students as the
        units of the intervals. No estimate changes.
    metrics
        Any of :func:`summary`'s metrics. Each adds ``diff_<name>``, the model's metric minus the
        reference's. Those with an interval also add its bounds and ``p_value_<name>``.
    ci
        The confidence level of the intervals.
    n_boot
        The number of bootstrap resamples, which make the jackknife intervals asymmetric.
    seed
        The seed of the bootstrap.
    adjust
        ``"holm"`` adds ``p_adjusted`` after each p-value, adjusted over all rows of the table.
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

    Returns
    -------
    DataFrame
        One row per group and pair. A positive ``diff`` favors the model. ``p_value`` is two-sided
        and agrees with the interval. ``win_rate`` is the proportion of students on whom the model
        is better, where a tie counts as a half. A gain over the base rates is skewed, so its
        interval extends further on the side that favors the model.

    Examples
    --------
    >>> from fig_frames.datasets import simulate_responses
    >>> train, responses = simulate_responses(seed=0)
    >>> table = responses.fig.compare(train, y_pred="p_true", against="y_pred")
    >>> table[["model", "against", "diff", "diff_low", "diff_high"]].round(3)
        model against   diff  diff_low  diff_high
    0  p_true  y_pred  0.076     0.056      0.097
    """
    options = FigOptions.from_arguments(locals())
    interval_options = IntervalOptions.from_parameters(ci, n_boot, seed)
    is_adjusted = parse_adjust(adjust)
    models = parse_model_columns(y_pred)
    metric_names = validate_metrics(metrics)
    references = _parse_references(frame, against)
    reference_models = [("against", name) for name in references if name is not None]
    validate_not_none("student_id", student_id)
    validate_not_none("y", y, "A comparison of models requires outcomes.")
    column_names = ResponseColumnNames(
        student_id,
        item_id,
        y,
        models + reference_models,
        by,
        cluster,
        replicate=replicate,
        dataset=dataset,
    )
    query = FigQuery(frame, train, options, column_names)

    pairs = _list_pairs(query.model_names, len(models), references, is_name_list(against))
    with_baseline = None in references and bool(metric_names)
    evaluator = evaluate_models(
        query, query.by_aliases, metric_names, with_baseline, is_summary=False
    )
    columns = _compute_pair_columns(evaluator, pairs, interval_options)

    model_names, reference_names = np.array([*query.model_names, BASELINE_MODEL_NAME], object)[
        pairs.T
    ]
    table = unpivot_models(build_group_table(evaluator, columns), model_names)
    table = table.with_columns(against=np.resize(reference_names, len(table)))
    warn_if_weightings_disagree(table, model_names[0])
    if is_adjusted:
        table = table.select().with_columns(**add_holm_columns(table.arrays))
    return order_columns(table, exclude=("n", "n_unseen")).to_result_frame(query.source.library)


def _parse_references(frame: Frame, against: ColumnNames | None) -> list[Hashable]:
    """Return the reference columns, with None for the base rates."""
    references = parse_column_names("against", against)
    baseline_mask = [isinstance(name, str) and name == BASELINE_MODEL_NAME for name in references]
    if not any(baseline_mask):
        return references
    column_names = create_source(frame, "eval").get_column_names()
    matches = find_matching_columns(BASELINE_MODEL_NAME, column_names)
    if BASELINE_MODEL_NAME in matches:
        return references
    if matches:
        raise ValueError(
            f"{BASELINE_MODEL_NAME!r} in `against` is ambiguous, because the frame has the column "
            f"{matches[0]!r}. Pass None for the base rates, or {matches[0]!r} for that column."
        )
    return [
        None if is_baseline else name
        for name, is_baseline in zip(references, baseline_mask, strict=True)
    ]


def _list_pairs(
    column_names: Sequence[Hashable],
    model_count: int,
    references: Sequence[Hashable],
    skips_self_pairs: bool,
) -> Array:
    """Return the indices of each model and its reference, with shape (n_pairs, 2).

    ``column_names`` has the models and then the reference columns. The base rates have the index
    after the last column.
    """
    reference_columns = iter(column_names[model_count:])
    reference_indices = [
        len(column_names) if name is None else column_names.index(next(reference_columns))
        for name in references
    ]
    pairs: dict[Hashable, tuple[int, int]] = {}
    for pair in product(range(model_count), reference_indices):
        if pair[0] != pair[1] or not skips_self_pairs:
            pairs.setdefault(frozenset(pair), pair)
    if not pairs:
        raise ValueError('`against` lists only the model itself. Add another, or "baseline".')
    return np.array(list(pairs.values()))


def _compute_pair_columns(
    evaluator: MetricEvaluator, pairs: Array, interval_options: IntervalOptions
) -> dict[str, Array]:
    """Compute each column with shape (n_pairs, n_groups), in batches that bound the memory."""
    metrics = evaluator.compute_metrics()
    batch_size = max(_MAX_CELLS_PER_BATCH // len(evaluator.table), 1)
    batches = []
    for start in range(0, len(pairs), batch_size):
        differences = PairedDifferences(evaluator, *pairs[start : start + batch_size].T)
        statistics = differences.compute_statistics(metrics)
        batches.append(interval_options.compute_columns(statistics, evaluator.pooling))
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
