"""Scores in bins of a number, a date or a time."""

from collections.abc import Sequence

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._contracts.check_codes import CheckCodes
from fig_frames._contracts.constraints import AXIS
from fig_frames._contracts.exceptions import ContractError, FigWarning, emit_warning
from fig_frames._contracts.parameter_validation import validate_boolean, validate_not_none
from fig_frames._engine import AggregateTable
from fig_frames._fig.api.summary import build_summary_table
from fig_frames._fig.baseline.prior import ShrinkTarget
from fig_frames._fig.binning import Binning, BinsOption, compute_binning
from fig_frames._fig.column_contract import Missing
from fig_frames._fig.fig_query import FigQuery, Train
from fig_frames._fig.formulas import DEFAULT_EPS
from fig_frames._fig.metric_registry import Metric, validate_metrics
from fig_frames._fig.options import FigOptions
from fig_frames._fig.response_query import GroupKeys, ResponseColumnNames, parse_model_columns
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.entry_points import returns_frame
from fig_frames._stats.inference import IntervalOptions
from fig_frames._utils.formatting import format_count


@returns_frame
def curve(
    frame: Frame,
    train: Train | None = None,
    *,
    x: str,
    bins: BinsOption = None,
    student_id: ColumnNames = "student_id",
    item_id: ColumnNames = "item_id",
    y: str | None = "y",
    y_pred: ColumnNames = "y_pred",
    by: ColumnNames | None = None,
    replicate: str | None = None,
    dataset: str | None = None,
    cluster: str | None = None,
    metrics: Metric | Sequence[Metric] = (),
    with_baseline: bool = False,
    ci: float = 0.95,
    n_boot: int | None = None,
    seed: int | None = 0,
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
    """Compute each model's gain over the base rates, in bins of a number, a date or a time.

    Parameters
    ----------
    frame
        The eval responses, one per row.
    train
        The train responses, or a fitted :class:`Baseline`. With ``folds`` or ``past``, it defaults
        to ``frame``.
    x
        The column to bin, such as the step in a student's history.
    bins
        The number of equal-frequency bins, or a list of edges, for up to 1,000 bins. By default
        each value is a bin if there are at most 50, and otherwise there are 20 bins. Equal values
        always share a bin, and all groups have the same bins. Given edges, a bin includes its lower
        edge, the last includes both, and a warning counts the rows outside them.
    student_id
        The student column, or a list of columns that identify a student together.
    item_id
        The item column, or a list of columns that identify an item together.
    y
        The outcome column, or None for unlabeled data, which gets only FIG-C.
    y_pred
        The column of predicted probabilities, or a list with one column per model. A row that is
        dropped for one model is dropped for all.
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
        Further metrics: ``"auc"``, ``"accuracy"``, ``"log_loss"``, ``"brier"``, ``"rmse"``,
        ``"bias"``, ``"ece"``, ``"miscalibration"`` or ``"base_correlation"``.
    with_baseline
        Whether to add the base rates as a last model, named ``"baseline"``.
    ci
        The confidence level of the intervals.
    n_boot
        The number of bootstrap resamples, which make the jackknife intervals asymmetric.
    seed
        The seed of the bootstrap.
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
        One row per group, non-empty bin and model: ``x_low``, ``x_high``, ``model``,
        ``gain_pooled`` with its bounds, and then the columns of :func:`summary`. The gain is
        :func:`compare`'s ``diff_pooled`` against the base rates, and is omitted with ``y=None``.
        ``x_low`` and ``x_high`` are the edges in ``bins``, or else the bin's minimum and maximum.

    Examples
    --------
    >>> from fig_frames.datasets import simulate_responses
    >>> train, responses = simulate_responses(seed=0)
    >>> table = responses.fig.curve(train, x="position", bins=[0, 5, 20, 200])
    >>> table[["x_low", "x_high", "gain_pooled", "n"]].round(2)
       x_low  x_high  gain_pooled     n
    0      0       5         0.08   449
    1      5      20         0.11  1232
    2     20     200         0.12  1715
    """
    options = FigOptions.from_arguments(locals())
    interval_options = IntervalOptions.from_parameters(ci, n_boot, seed)
    metric_names = validate_metrics(metrics, has_outcomes=y is not None)
    with_baseline = validate_boolean("with_baseline", with_baseline)
    extra_columns = {"x": (validate_not_none("x", x), AXIS)}
    validate_not_none("student_id", student_id)
    models = parse_model_columns(y_pred)
    column_names = ResponseColumnNames(
        student_id,
        item_id,
        y,
        models,
        by,
        cluster,
        extra_columns,
        replicate=replicate,
        dataset=dataset,
    )
    query = FigQuery(frame, train, options, column_names)

    binning = compute_binning(query.source, query.columns, bins, query.drop_missing)
    keys: GroupKeys = [*query.by_aliases, binning.key]
    table = build_summary_table(query, keys, interval_options, metric_names, with_baseline)
    table = _drop_outer_bins(table, binning, x, len(query.model_names) + with_baseline)
    leading_names = ("model", "gain_pooled", "gain_pooled_low", "gain_pooled_high")
    table = table.select(*(name for name in leading_names if name in table), *table.arrays)
    low, high = binning.get_intervals(table.get_key_values("bin"))
    group_keys = {alias: table.keys[alias] for alias in query.by_aliases}
    table = table.with_keys(group_keys | {"low": low, "high": high})
    return table.to_result_frame(query.source.library)


def _drop_outer_bins(
    table: AggregateTable, binning: Binning, x: str, model_count: int
) -> AggregateTable:
    """Drop the rows that are outside the edges, with a warning. ``table`` has rows per model."""
    is_outside = binning.is_outside(table.get_key_values("bin"))
    outside_count = table.filter(is_outside).sum_column("n") // model_count
    table = table.filter(~is_outside)
    if not table.sum_column("n"):
        raise ContractError(
            f"No value of column {x!r} is between the first and the last edge in `bins`. "
            "Widen the edges, or pass a number of bins."
        )
    if outside_count:
        emit_warning(
            f"Column {x!r} is outside the edges of `bins` in {format_count(outside_count, 'row')}, "
            "which the curve excludes. Widen the edges, or filter the frame first. A date as an "
            "edge means the start of that day.",
            FigWarning,
        )
    return table
