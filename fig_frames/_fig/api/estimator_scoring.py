"""The FIG of a fitted scikit-learn classifier, for ``scorer`` and ``FigClassifier``."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
from numpy.typing import ArrayLike

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._contracts.constraints import GROUP, OUTCOME, PROBABILITY, ColumnSpec
from fig_frames._contracts.parameter_validation import validate_choice, validate_not_none
from fig_frames._engine import AggregateTable
from fig_frames._engine.array_validator import ArrayValidator
from fig_frames._fig.api.validation import compute_fig_c, compute_fig_v
from fig_frames._fig.baseline.model import Baseline
from fig_frames._fig.baseline.prior import SHRINKAGE_KEYWORDS
from fig_frames._fig.baseline.split_spec import TIME_ALIAS
from fig_frames._fig.fig_query import Train
from fig_frames._sources.arrays import ArraySource
from fig_frames._sources.base import FrameSource
from fig_frames._sources.column_selection import resolve_columns, resolve_key_columns
from fig_frames._sources.dispatch import create_source
from fig_frames._utils.typing import Array, Library

Score: TypeAlias = Literal["fig_v", "fig_v_pooled", "fig_c", "fig_c_pooled"]

# The columns that are added to `X`. Their names are unlikely to be those of features.
OUTCOME_COLUMN = ColumnSpec("scored y", OUTCOME)
_PREDICTION_COLUMN = ColumnSpec("predict_proba", PROBABILITY)
_ARRAY_VALIDATOR = ArrayValidator("scored", "Drop those rows from X and y.")


def validate_score_name(metric: object) -> None:
    validate_choice("metric", metric, get_args(Score))


def validate_predict_proba(estimator: Any) -> None:
    if not hasattr(estimator, "predict_proba"):
        raise TypeError(
            f"FIG scores probabilities, but {type(estimator).__name__} has no predict_proba. "
            "Wrap it in scikit-learn's CalibratedClassifierCV."
        )


def resolve_response_keys(source: FrameSource, options: Mapping[str, Any]) -> dict[str, ColumnSpec]:
    """Resolve the distinct columns of ``item_id``, ``student_id``, ``within`` and ``past``.

    The aliases are part of a ``Scorer``'s pickled state.
    """
    item_id = validate_not_none("item_id", options["item_id"])
    student_id = validate_not_none("student_id", options["student_id"])
    within = options["within"]
    past = options.get("past")
    source.require_columns(
        {"student_id": student_id, "item_id": item_id, "within": within, "past": past}
    )
    columns = {
        **resolve_key_columns(source, item_id, "item_id", "item"),
        **resolve_key_columns(source, student_id, "student_id", "student"),
        **resolve_columns(source, within, "within", GROUP, "within"),
    }
    if past is not None:
        columns[TIME_ALIAS] = source.resolve_column(past, "past", GROUP)
    first_aliases = {column.name: alias for alias, column in reversed(columns.items())}
    return {
        alias: column for alias, column in columns.items() if first_aliases[column.name] == alias
    }


def append_outcomes(
    source: FrameSource, key_columns: Mapping[str, ColumnSpec], y: ArrayLike
) -> FrameSource:
    """Return the rows of ``X`` in memory, with ``y`` as ``OUTCOME_COLUMN``."""
    return _append_column(source, key_columns, OUTCOME_COLUMN, "y", y)


def append_predictions(
    source: FrameSource, key_columns: Mapping[str, ColumnSpec], estimator: Any, X: Any
) -> FrameSource:
    """Return the rows of ``source``, with the probability of a correct response for ``X``."""
    validate_predict_proba(estimator)
    classes = _ARRAY_VALIDATOR.validate_numeric(estimator.classes_, ColumnSpec("classes_", OUTCOME))
    # An estimator that was fitted only on incorrect responses has no class 1, so the sum is 0.
    predictions = np.asarray(estimator.predict_proba(X))[:, classes == 1].sum(axis=1)
    return _append_column(source, key_columns, _PREDICTION_COLUMN, "predict_proba", predictions)


def _append_column(
    source: FrameSource,
    key_columns: Mapping[str, ColumnSpec],
    column: ColumnSpec,
    parameter: str,
    raw_values: ArrayLike,
) -> FrameSource:
    """Validate ``raw_values``, and add them by position. Errors name them as ``parameter``."""
    eager_source = source.collect(key_columns.values())
    # ArraySource requires equal lengths.
    arrays = ArraySource({"X": np.empty(len(eager_source)), parameter: raw_values}, "scored").frame
    values: Array = _ARRAY_VALIDATOR.validate_numeric(
        arrays[parameter], column._replace(name=parameter)
    )
    frame = eager_source.with_columns({str(column.name): values}, None, copy=False)
    return create_source(frame, "X")


def expand_counts(counts: AggregateTable, library: Library) -> ResultFrame:
    """Build a train frame with ``n`` rows per key, of which ``n_correct`` have the outcome 1."""
    key_indices = np.arange(len(counts)).repeat(counts["n"])
    offsets = counts["n"].cumsum() - counts["n"]
    indices_within_key = np.arange(len(key_indices)) - offsets.take(key_indices)
    outcomes = indices_within_key < counts["n_correct"].take(key_indices)
    rows = counts.select().take(key_indices).with_columns(**{str(OUTCOME_COLUMN.name): outcomes})
    return rows.to_result_frame(library)


def compute_score(
    metric: str, responses: FrameSource, train: Train, options: Mapping[str, Any]
) -> float:
    """Compute ``metric`` for ``responses``, which have the appended outcomes and predictions."""
    arguments = dict(options)
    if isinstance(train, Baseline):
        arguments |= dict.fromkeys(SHRINKAGE_KEYWORDS)  # A baseline already has its prior.
    arguments |= {"y": OUTCOME_COLUMN.name, "y_pred": _PREDICTION_COLUMN.name}
    score_function = compute_fig_v if metric.startswith("fig_v") else compute_fig_c
    return float(score_function(responses, train, arguments)[metric])
