"""A scikit-learn meta-estimator whose score is FIG. Requires the extra ``sklearn``."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, TypeAlias

import narwhals as nw
import pandas as pd
from numpy.typing import ArrayLike

from fig_frames._contracts.check_codes import CheckCodes
from fig_frames._contracts.constraints import ColumnSpec
from fig_frames._contracts.exceptions import LeakageWarning
from fig_frames._contracts.parameter_validation import parse_optional_column_names
from fig_frames._fig.api.estimator_scoring import (
    OUTCOME_COLUMN,
    Score,
    append_outcomes,
    append_predictions,
    compute_score,
    expand_counts,
    resolve_response_keys,
    validate_predict_proba,
    validate_score_name,
)
from fig_frames._fig.baseline.counts import count_responses
from fig_frames._fig.baseline.model import build_baseline
from fig_frames._fig.baseline.prior import ShrinkTarget
from fig_frames._fig.column_contract import Missing
from fig_frames._fig.fig_query import Train
from fig_frames._fig.formulas import DEFAULT_EPS
from fig_frames._fig.options import FigOptions
from fig_frames._sources.base import FrameSource
from fig_frames._sources.dispatch import create_source
from fig_frames._sources.entry_points import shorten_traceback
from fig_frames._utils.optional_imports import import_optional
from fig_frames._utils.typing import Array

import_optional("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone  # noqa: E402
from sklearn.utils import check_array, column_or_1d, get_tags  # noqa: E402
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping  # noqa: E402
from sklearn.utils.metaestimators import available_if  # noqa: E402
from sklearn.utils.multiclass import type_of_target  # noqa: E402
from sklearn.utils.validation import check_is_fitted  # noqa: E402

__all__ = ["FigClassifier"]

ColumnSelector: TypeAlias = str | int | Sequence[str] | Sequence[int]

_DELEGATED_METHODS = ("fit", "predict", "predict_proba", "predict_log_proba", "decision_function")


def _build_method_check(name: str) -> Callable[["FigClassifier"], bool]:
    """Build a predicate for ``available_if``: whether the wrapped estimator has ``name``."""
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), name)


class FigClassifier(MetaEstimatorMixin, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier that fits base rates together with ``estimator``, and whose score is FIG.

    The base rates come from the rows passed to ``fit``, so they are right under any splitter. Omit
    ``scoring=`` in a search or a cross-validation, which then calls :meth:`score`.

    Parameters
    ----------
    estimator
        A classifier or pipeline that has ``predict_proba``. It receives all columns of ``X``.
    metric
        ``"fig_v"``, ``"fig_v_pooled"``, ``"fig_c"`` or ``"fig_c_pooled"``.
    student_id
        The student column, or a list of columns that identify a student together. If ``X`` is an
        array, every column is given by its index.
    item_id
        The item column, or a list of columns that identify an item together.
    within
        A column, or a list of columns. Each group gets its own base rates.
    allow_unseen
        Whether to score items whose IDs appear to be formatted differently in train, which is
        otherwise an error.
    missing
        ``"raise"`` rejects rows with a null student or item. ``"drop"`` excludes them from the base
        rates and the score, but not from the fit of ``estimator``.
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

    Attributes
    ----------
    estimator_ : estimator
        The fitted clone of ``estimator``.
    baseline_ : Baseline or DataFrame
        The base rates of the fitted rows. A :class:`Baseline` has one rate per item, so with
        ``within`` this is a frame of those rows' keys and outcomes.
    classes_, n_features_in_, feature_names_in_
        Those of ``estimator_``.

    Examples
    --------
    >>> from sklearn.dummy import DummyClassifier
    >>> from fig_frames.datasets import simulate_responses
    >>> train, responses = simulate_responses(seed=0)
    >>> model = FigClassifier(DummyClassifier()).fit(train, train["y"])
    >>> round(model.score(responses, responses["y"]), 2)
    -0.12
    """

    def __init__(
        self,
        estimator: Any,
        metric: Score = "fig_v",
        *,
        student_id: ColumnSelector = "student_id",
        item_id: ColumnSelector = "item_id",
        within: ColumnSelector | None = None,
        allow_unseen: bool = False,
        missing: Missing = "raise",
        eps: float = DEFAULT_EPS,
        use_shrinkage: bool | None = None,
        alpha: float | None = None,
        beta: float | None = None,
        shrink_to: ShrinkTarget | None = None,
        ignore_checks: CheckCodes = (),
    ) -> None:
        self.estimator = estimator
        self.metric = metric
        self.student_id = student_id
        self.item_id = item_id
        self.within = within
        self.allow_unseen = allow_unseen
        self.missing = missing
        self.eps = eps
        self.use_shrinkage = use_shrinkage
        self.alpha = alpha
        self.beta = beta
        self.shrink_to = shrink_to
        self.ignore_checks = ignore_checks

    @shorten_traceback
    def fit(self, X: Any, y: ArrayLike, **params: Any) -> Self:
        """Fit a clone of ``estimator``, and the base rates on the same rows.

        Parameters
        ----------
        X
            The features, including the student and item columns.
        y
            The outcomes: 1 for a correct response, and 0 for an incorrect one.
        **params
            Passed to the estimator's ``fit``. The base rates do not use ``sample_weight``.
        """
        validate_score_name(self.metric)
        validate_predict_proba(self.estimator)
        options = FigOptions.from_arguments(self._get_options())
        try:
            responses, key_columns = self._read_responses(X, y)
        except ValueError:
            # scikit-learn prescribes these errors, but its test takes as long as the whole fit.
            _validate_binary_target(y)
            raise
        train: Train
        if self.within is None:
            item_columns = {
                alias: column for alias, column in key_columns.items() if alias.startswith("item")
            }
            counts = count_responses(responses, item_columns, OUTCOME_COLUMN, options.drop_missing)
            train = build_baseline(counts, options.prior, responses.library)
        else:
            # As in `validation`, a train row counts even if its student is null.
            key_columns = {
                alias: column._replace(nullable=True) if alias.startswith("student") else column
                for alias, column in key_columns.items()
            }
            counts = count_responses(responses, key_columns, OUTCOME_COLUMN, options.drop_missing)
            train = expand_counts(counts, responses.library)
        self.estimator_ = clone(self.estimator).fit(X, y, **params)
        self.baseline_ = train
        return self

    @shorten_traceback
    def score(self, X: Any, y: ArrayLike) -> float:
        """Compute ``metric`` against the base rates of the fitted rows. Higher is better.

        FIG has no row weights, so this method takes no ``sample_weight``.

        Parameters
        ----------
        X
            The features, including the student and item columns.
        y
            The outcomes: 1 for a correct response, and 0 for an incorrect one.
        """
        check_is_fitted(self)
        responses, key_columns = self._read_responses(X, y)
        responses = append_predictions(responses, key_columns, self.estimator_, X)
        with warnings.catch_warnings():
            # In a training score, the estimator was fitted on the scored rows too.
            warnings.simplefilter("ignore", LeakageWarning)
            return compute_score(self.metric, responses, self.baseline_, self._get_options())

    def _get_options(self) -> dict[str, Any]:
        """Return the parameters that are keyword arguments of ``validation``."""
        parameters = self.get_params(deep=False)
        return {name: parameters[name] for name in parameters.keys() - {"estimator", "metric"}}

    def _read_responses(self, X: Any, y: ArrayLike) -> tuple[FrameSource, Mapping[str, ColumnSpec]]:
        """Return the rows of ``X`` with their outcomes, and their key columns."""
        options = self._get_options()
        if not nw.dependencies.is_into_dataframe(X):
            X = pd.DataFrame(check_array(X, dtype=None, ensure_all_finite=False))
            for parameter in ("student_id", "item_id", "within"):
                _validate_column_indices(parameter, options[parameter])
        source = create_source(X, "X")
        key_columns = resolve_response_keys(source, options)
        return append_outcomes(source, key_columns, column_or_1d(y)), key_columns

    def predict(self, X: Any, **params: Any) -> Any:
        """Return the estimator's predicted classes for ``X``. ``params`` are passed to it."""
        check_is_fitted(self)
        return self.estimator_.predict(X, **params)

    def predict_proba(self, X: Any, **params: Any) -> Any:
        """Return the estimator's class probabilities for ``X``. ``params`` are passed to it."""
        check_is_fitted(self)
        return self.estimator_.predict_proba(X, **params)

    @available_if(_build_method_check("predict_log_proba"))  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any, **params: Any) -> Any:
        """Return the estimator's log probabilities for ``X``. ``params`` are passed to it."""
        check_is_fitted(self)
        return self.estimator_.predict_log_proba(X, **params)

    @available_if(_build_method_check("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any, **params: Any) -> Any:
        """Return the estimator's decision function for ``X``. ``params`` are passed to it."""
        check_is_fitted(self)
        return self.estimator_.decision_function(X, **params)

    @property
    def classes_(self) -> Array:
        return self.estimator_.classes_  # type: ignore[no-any-return]

    @property
    def n_features_in_(self) -> int:
        return self.estimator_.n_features_in_  # type: ignore[no-any-return]

    @property
    def feature_names_in_(self) -> Array:
        return self.estimator_.feature_names_in_  # type: ignore[no-any-return]

    def get_metadata_routing(self) -> Any:
        """Return a router that passes metadata to the estimator's methods, except ``score``."""
        method_mapping = MethodMapping()
        for method in _DELEGATED_METHODS:
            method_mapping.add(caller=method, callee=method)
        router = MetadataRouter(owner=type(self).__name__)
        return router.add(estimator=self.estimator, method_mapping=method_mapping)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        estimator_tags = get_tags(self.estimator)
        tags.classifier_tags.multi_class = False
        tags.input_tags.categorical = True  # The student and item columns are IDs.
        tags.input_tags.allow_nan = estimator_tags.input_tags.allow_nan
        tags.non_deterministic = estimator_tags.non_deterministic
        return tags


def _validate_binary_target(y: ArrayLike) -> None:
    target_type = type_of_target(y, input_name="y", raise_unknown=True)
    if target_type != "binary":
        raise ValueError(
            "Only binary classification is supported. `y` must contain 0 or 1, but its type "
            f"is {target_type!r}. FIG has no partial credit."
        ) from None


def _validate_column_indices(parameter: str, columns: object) -> None:
    indices = parse_optional_column_names(parameter, columns)
    if not all(isinstance(index, int) and index >= 0 for index in indices):
        raise ValueError(
            f"`{parameter}` must be a column index from 0, because `X` is an array; got "
            f"{columns!r}. To use names, pass a pandas or polars frame as `X`, and put any "
            "transformers inside `estimator`."
        )
