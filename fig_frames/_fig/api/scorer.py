"""FIG as a ``scoring=`` argument of scikit-learn, for the splits that a scorer can identify."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fig_frames._contracts.check_codes import CheckCodes
from fig_frames._contracts.constraints import OUTCOME, ColumnSpec
from fig_frames._contracts.exceptions import ContractError
from fig_frames._engine import AggregateTable, concat_tables
from fig_frames._fig.api.estimator_scoring import (
    OUTCOME_COLUMN,
    Score,
    append_outcomes,
    append_predictions,
    compute_score,
    expand_counts,
    resolve_response_keys,
    validate_score_name,
)
from fig_frames._fig.baseline.counts import count_responses
from fig_frames._fig.baseline.model import Baseline
from fig_frames._fig.baseline.prior import SHRINKAGE_KEYWORDS, Prior, ShrinkTarget
from fig_frames._fig.fig_query import FigQuery, Train
from fig_frames._fig.formulas import DEFAULT_EPS
from fig_frames._fig.options import FigOptions
from fig_frames._fig.response_query import ResponseColumnNames
from fig_frames._sources.base import Frame, FrameSource
from fig_frames._sources.column_selection import ColumnNames, resolve_key_columns
from fig_frames._sources.dispatch import create_source
from fig_frames._sources.entry_points import shorten_traceback
from fig_frames._utils.formatting import format_count
from fig_frames._utils.typing import Library

_DEFAULT_OPTIONS: dict[str, Any] = {
    "student_id": "student_id",
    "item_id": "item_id",
    "within": None,
    "past": None,
    "allow_unseen": False,
    "eps": DEFAULT_EPS,
    **dict.fromkeys(SHRINKAGE_KEYWORDS),
}
_NULL_HINT = "Fill the null values, or drop those rows."
_CLASSIFIER_HINT = (
    "Omit scoring=, and wrap the estimator in fig_frames.sklearn.FigClassifier, which fits the "
    "base rates on each split's own train rows."
)


class Scorer:
    """The result of :func:`scorer`. It stores counts of responses, and none of the features."""

    __module__ = "fig_frames"  # Pickles refer to the public import path, which is stable.

    def __init__(
        self,
        metric: str,
        counts: AggregateTable,
        options: Mapping[str, Any],
        library: Library,
        ignored_checks: frozenset[str],
    ) -> None:
        self.metric = metric
        self.options = options
        self._library = library
        self._counts = counts.to_state()
        self._ignored_checks = ignored_checks

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        # Release 0.3.0 stored only the options that were passed. It had no design checks, and a
        # stored scorer cannot be told to skip them.
        self._ignored_checks = frozenset({"repeated_responses", "shared_student_ids"})
        vars(self).update(state, options=_DEFAULT_OPTIONS | state["options"])

    def __repr__(self) -> str:
        return f"scorer(metric={self.metric!r})"

    def _accept_sample_weight(self) -> bool:
        """Return False. A search requires this method of each scorer in a dict, and then warns."""
        return False

    @shorten_traceback
    def __call__(self, estimator: Any, X: Frame, y: ArrayLike) -> float:
        """Score the predictions of a fitted ``estimator`` for ``X``, whose outcomes are ``y``."""
        if isinstance(X, np.ndarray):
            raise TypeError(
                "`X` must be a frame with the student and item columns; got an array. "
                "fig_frames.sklearn.FigClassifier accepts arrays, with column indices."
            )
        source = create_source(X, "X")
        key_columns = resolve_response_keys(source, self.options)
        responses = append_outcomes(source, key_columns, y)
        responses = append_predictions(responses, key_columns, estimator, X)
        responses.null_hint = _NULL_HINT
        train_counts = self._select_train_counts(responses, key_columns)
        # An explicit `shrink_to` suppresses the prior's warning, which `scorer` has emitted once.
        options = {
            **self.options,
            "shrink_to": self.options["shrink_to"] or "half",
            "ignore_checks": self._ignored_checks,
        }
        train: Train
        if options["within"] is None and options["past"] is None:
            item_aliases = [alias for alias in key_columns if alias.startswith("item")]
            item_counts = train_counts.aggregate_by(*item_aliases)
            train = Baseline(item_counts, Prior.from_arguments(options), self._library)
        else:
            train = expand_counts(train_counts, self._library)
        return compute_score(self.metric, responses, train, options)

    def _select_train_counts(
        self, responses: FrameSource, key_columns: Mapping[str, ColumnSpec]
    ) -> AggregateTable:
        """Return the counts of ``data`` without ``responses``, which are all in it or all new."""
        scored_counts = count_responses(responses, key_columns, OUTCOME_COLUMN, drop_missing=False)
        scored_counts = scored_counts.select().with_additive_columns(
            scored_n=scored_counts["n"], scored_n_correct=scored_counts["n_correct"]
        )
        data_counts = AggregateTable.from_state(self._counts)
        counts = concat_tables(
            data_counts, scored_counts, responses, key_columns, "the scorer's `data`"
        ).aggregate_by(*key_columns)

        if self.options["past"] is None:
            student_id = self.options["student_id"]
            student_columns = resolve_key_columns(responses, student_id, "student_id", "student")
            student_names = [column.name for column in student_columns.values()]
            student_aliases = [
                alias for alias, column in key_columns.items() if column.name in student_names
            ]
            is_subset = _validate_student_split(counts, student_aliases)
        else:
            is_subset = _validate_time_split(counts)
        if not is_subset:
            return counts.select("n", "n_correct").drop_empty_groups()

        train_counts = counts.select().with_additive_columns(
            n=counts["n"] - counts["scored_n"],
            n_correct=counts["n_correct"] - counts["scored_n_correct"],
        )
        if not train_counts.sum_column("n"):
            raise ContractError(
                "The scored rows are all of the scorer's `data`, so no row remains for the base "
                f"rates. A scorer cannot score the training rows. {_CLASSIFIER_HINT}"
            )
        return train_counts.drop_empty_groups()


def _validate_student_split(counts: AggregateTable, student_aliases: list[str]) -> bool:
    """Return True if the scored students are whole students of ``data``, or False if all are new.

    ``counts`` has ``n`` and ``n_correct`` of ``data``, and ``scored_n`` and ``scored_n_correct``.
    """
    is_different = counts["n"] != counts["scored_n"]
    is_different |= counts["n_correct"] != counts["scored_n_correct"]
    students = counts.with_additive_columns(difference_count=is_different.astype(np.int64))
    students = students.aggregate_by(*student_aliases)
    students = students.filter(students["scored_n"] > 0)
    new_count = int(np.count_nonzero(students["n"] == 0))
    whole_count = int(np.count_nonzero(students["difference_count"] == 0))
    if len(students) in (whole_count, new_count):
        return whole_count > 0
    raise ContractError(
        "The scored students must all be whole students of the scorer's `data`, or all be absent "
        f"from it. Of {format_count(len(students), 'student')}, {whole_count:,} are whole, "
        f"{new_count:,} are absent, and {len(students) - whole_count - new_count:,} have other "
        "rows or outcomes in `data`. So the scorer cannot determine the train rows. "
        f"{_CLASSIFIER_HINT}"
    )


def _validate_time_split(counts: AggregateTable) -> bool:
    """Return True if every scored row is a row of ``data``, or False if none has a key of it.

    ``counts`` is as in ``_validate_student_split``, and its keys include the time.
    """
    scored = counts.filter(counts["scored_n"] > 0)
    if not scored["n"].any():
        return False
    incorrect_counts = scored["n"] - scored["n_correct"]
    scored_incorrect_counts = scored["scored_n"] - scored["scored_n_correct"]
    matched_count = int(
        np.minimum(scored["n_correct"], scored["scored_n_correct"]).sum()
        + np.minimum(incorrect_counts, scored_incorrect_counts).sum()
    )
    scored_count = scored.sum_column("scored_n")
    if matched_count == scored_count:
        return True
    raise ContractError(
        "With `past`, the scored rows must all be rows of the scorer's `data`, or all differ from "
        f"them in student, item or time. Of {format_count(scored_count, 'row')}, {matched_count:,} "
        "are in `data` with the same outcome. So the scorer cannot determine the train rows. "
        f"{_CLASSIFIER_HINT}"
    )


@shorten_traceback
def scorer(
    data: Frame,
    metric: Score = "fig_v",
    *,
    student_id: ColumnNames = "student_id",
    item_id: ColumnNames = "item_id",
    y: str = "y",
    within: ColumnNames | None = None,
    past: str | None = None,
    allow_unseen: bool = False,
    eps: float = DEFAULT_EPS,
    use_shrinkage: bool | None = None,
    alpha: float | None = None,
    beta: float | None = None,
    shrink_to: ShrinkTarget | None = None,
    ignore_checks: CheckCodes = (),
) -> Scorer:
    """Create a picklable scorer, to pass as ``scoring=`` in scikit-learn. Higher is better.

    The base rates come from ``data`` without the scored rows. A scorer does not see the train
    rows, so it accepts only three splits: the scored students are whole students of ``data``, or
    none of them is in ``data``, or ``past`` is given. For any other split, use
    :class:`fig_frames.sklearn.FigClassifier`.

    The scored ``X`` must be a frame with the columns of ``student_id``, ``item_id``, ``within`` and
    ``past``.

    Parameters
    ----------
    data
        The whole labeled frame that the search splits.
    metric
        ``"fig_v"``, ``"fig_v_pooled"``, ``"fig_c"`` or ``"fig_c_pooled"``.
    student_id
        The student column, or a list of columns that identify a student together.
    item_id
        The item column, or a list of columns that identify an item together.
    y
        The outcome column of ``data``.
    within
        A column, or a list of columns. Each group gets its own base rates.
    past
        The time column. A row's base rate then comes from the strictly earlier rows of ``data``
        that are not being scored. Pass it for a split in time.
    allow_unseen
        Whether to score items whose IDs appear to be formatted differently in train, which is
        otherwise an error.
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
    Scorer
        A callable that takes a fitted estimator, ``X`` and ``y``.

    Examples
    --------
    >>> import pandas as pd
    >>> data = pd.DataFrame({"student_id": [1, 1, 2, 2], "item_id": [7, 8] * 2, "y": [1, 0, 1, 1]})
    >>> class Constant:
    ...     classes_ = [0, 1]
    ...     def predict_proba(self, X):
    ...         return [[0.25, 0.75]] * len(X)
    >>> round(scorer(data)(Constant(), data[2:], data["y"][2:]), 3)
    0.573
    """
    arguments = dict(locals())
    validate_score_name(metric)
    fig_options = FigOptions.from_arguments(arguments)
    options = {name: arguments[name] for name in _DEFAULT_OPTIONS}
    source = create_source(data, "data", [y])
    source.null_hint = _NULL_HINT
    key_columns = resolve_response_keys(source, options)
    # scikit-learn turns an error in a search into NaN, so fit the base rates once to raise it now.
    FigQuery(source, source, fig_options, ResponseColumnNames(student_id, item_id, y, []))
    outcome_column = source.resolve_column(y, "y", OUTCOME)
    counts = count_responses(source, key_columns, outcome_column, drop_missing=False)
    return Scorer(metric, counts, options, source.library, fig_options.ignored_checks)
