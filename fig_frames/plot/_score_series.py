"""The series, panel columns, titles and axis limits that the plots of scores share."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._contracts.parameter_validation import parse_column_names, validate_choice
from fig_frames._fig.metric_registry import METRICS
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._utils.formatting import format_count
from fig_frames._utils.typing import Array
from fig_frames.plot._canvas import GRAY, get_series_style
from fig_frames.plot._tables import format_keys, has_interval, index_unique_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes

AxisLimits: TypeAlias = tuple[float, float]

BASE_RATES_LABEL = "base rates"
ZERO_BASELINE_COLUMNS = ("gain", "gain_pooled", "fig_c")
"""The columns in which the base rates score 0 by definition."""
_MAX_SERIES = 21
_SCORE_TITLES = {
    "fig_v": "FIG-V",
    "fig_v_pooled": "Pooled FIG-V",
    "fig_c": "FIG-C",
    "fig_c_pooled": "Pooled FIG-C",
    "gain": "Gain in FIG-V",
    "gain_pooled": "Gain in pooled FIG-V",
    **{name: spec.title for name, spec in METRICS.items()},
}
_TAIL_PROBABILITY = 0.005
_MIN_ESTIMATES_TO_CLIP_INTERVALS = 10
_MIN_ESTIMATES_TO_EXCLUDE_OUTLIERS = 20


def get_score_title(column: str) -> str:
    return _SCORE_TITLES.get(column, column.replace("_", " ").capitalize())


def get_model_names(y_pred: ColumnNames) -> list[str]:
    return [str(name) for name in parse_column_names("y_pred", y_pred)]


def get_metric_names(metrics: str | Sequence[str]) -> list[str]:
    """Return the distinct names in ``metrics``, which the table function has validated."""
    return [metrics] if isinstance(metrics, str) else list(dict.fromkeys(metrics))


def select_panel_columns(
    table: ResultFrame, show: Any, metrics: Sequence[str], metric_prefix: str = ""
) -> list[str]:
    """Return the column of each panel: those in ``show``, and then those of ``metrics``.

    A metric's column is its name after ``metric_prefix``.
    """
    metric_columns = [metric_prefix + metric for metric in metrics]
    interval_columns = [column for column in table.columns if has_interval(table, column)]
    allowed_columns = dict.fromkeys([*interval_columns, *metric_columns])
    panel_columns = []
    for name in parse_column_names("show", show):
        metric = str(name).removeprefix(metric_prefix)
        if metric not in METRICS:
            panel_columns.append(validate_choice("show", name, allowed_columns))
        elif metric in metrics:
            panel_columns.append(metric_prefix + metric)
        else:
            raise ValueError(
                f"`show` names the metric {metric!r}, which is not in `metrics`. "
                f"Pass metrics=[{metric!r}]."
            )
    return list(dict.fromkeys([*panel_columns, *metric_columns]))


def split_series(
    table: ResultFrame, by_columns: Sequence[str], model_names: Sequence[str]
) -> tuple[dict[str, Array], str]:
    """Return the row indices of each group and model by its legend label, and the legend title."""
    key_columns = list(by_columns)
    has_several_models = "model" in table.columns and len(set(table["model"])) > 1
    if has_several_models and "model" not in key_columns:
        key_columns.append("model")
    labels = format_keys(table, key_columns) if key_columns else [model_names[0]] * len(table)
    indices_by_label = index_unique_values(labels)
    if len(indices_by_label) > _MAX_SERIES:
        raise ValueError(
            f"This plot supports at most {_MAX_SERIES} combinations of `by` and `y_pred`; got "
            f"{len(indices_by_label):,}. Select fewer groups, or use plot.models or plot.compare, "
            "which draw one row per group."
        )
    series_indices = np.array([indices_by_label[label] for label in labels])
    rows_by_label = {
        label: np.flatnonzero(series_indices == index) for label, index in indices_by_label.items()
    }
    legend_title = ", ".join(map(str, key_columns)) if by_columns else ""
    return rows_by_label, legend_title


def draw_hollow_markers(ax: Axes, x: Array, y: Array, style: Mapping[str, Any]) -> dict[str, Any]:
    """Mark points that have no interval, which would otherwise appear to be the most precise.

    Return the legend handle by its label, or an empty dict if no point is finite.
    """
    if not np.isfinite(x + y).any():
        return {}
    hollow_style: dict[str, Any] = {"linestyle": "none", "markerfacecolor": "white", "zorder": 3}
    ax.plot(x, y, **{**style, **hollow_style})
    (handle,) = ax.plot([], [], **get_series_style(0, color=GRAY, **hollow_style))
    return {"no interval": handle}


def compute_value_limits(values: Array, required_values: Sequence[float]) -> AxisLimits:
    """Compute axis limits for ``required_values``, and for ``values`` without their tails.

    FIG has no lower bound, so a few outliers could otherwise compress all other values.
    """
    if not len(values):
        return _compute_padded_limits(required_values)
    tail = _TAIL_PROBABILITY if len(values) >= 1 / _TAIL_PROBABILITY else 0
    return _compute_padded_limits([*np.quantile(values, [tail, 1 - tail]), *required_values])


def compute_interval_limits(
    values: Array, errors: Array, required_values: Sequence[float]
) -> AxisLimits:
    """Compute axis limits for ``required_values`` and for estimates with their error bars.

    ``values`` has shape (n_rows,) and ``errors`` (2, n_rows). Given enough rows, the limits exclude
    outliers, and the ends of error bars that are much longer than the median.
    """
    finite_mask = np.isfinite(values)
    values = values[finite_mask]
    errors = errors[:, finite_mask]
    finite_errors = errors[np.isfinite(errors)]
    max_error = 4 * np.median(finite_errors) if len(finite_errors) else 0.0
    errors = np.nan_to_num(errors, posinf=max_error)
    if len(values) >= _MIN_ESTIMATES_TO_CLIP_INTERVALS:
        errors = np.minimum(errors, max_error)
    if len(values) >= _MIN_ESTIMATES_TO_EXCLUDE_OUTLIERS:
        first_decile, last_decile = np.quantile(values, [0.1, 0.9])
        tolerance = 2 * (last_decile - first_decile) + max_error
        inlier_mask = (values >= first_decile - tolerance) & (values <= last_decile + tolerance)
        values = values[inlier_mask]
        errors = errors[:, inlier_mask]
    return _compute_padded_limits([*(values - errors[0]), *(values + errors[1]), *required_values])


def _compute_padded_limits(values: Sequence[float]) -> AxisLimits:
    finite_values = [value for value in values if np.isfinite(value)]
    minimum = min(finite_values, default=0.0)
    maximum = max(finite_values, default=0.0)
    margin = 0.05 * (maximum - minimum) or 0.05
    return minimum - margin, maximum + margin


def format_outlier_note(values: Array, limits: AxisLimits, noun: str = "value") -> str:
    """Format the line of an axis label that counts the values outside ``limits``, if any."""
    outlier_count = int(np.count_nonzero((values < limits[0]) | (values > limits[1])))
    return f"\n({format_count(outlier_count, noun)} off the scale)" if outlier_count else ""
