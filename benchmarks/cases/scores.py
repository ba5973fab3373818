"""Cases of the ``.fig`` methods that return scores, base rates or the input rows."""

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin

from benchmarks.cases.case import Case
from benchmarks.checksums import sum_fig_v_scores
from benchmarks.data import generate_log_with_folds, generate_response_log
from benchmarks.peers.fig import scores_pandas, scores_polars
from fig_frames.sklearn import FigClassifier


class _ColumnClassifier(ClassifierMixin, BaseEstimator):
    """Predicts the column ``y_pred``, so that the model adds almost nothing to the time."""

    def fit(self, features, y):
        self.classes_ = np.array([0, 1])
        return self

    def predict_proba(self, features):
        predictions = features["y_pred"].to_numpy()
        return np.column_stack([1 - predictions, predictions])


def _generate_log_with_train_students(row_count):
    responses, train = generate_response_log(row_count)
    first_student_id = responses["student_id"].max() + 1
    return [responses, train.with_columns(student_id=first_student_id + pl.row_index() // 100)]


def _run_classifier(responses, train):
    model = FigClassifier(_ColumnClassifier()).fit(train, train["y"])
    return model.score(responses, responses["y"])


def _run_classifier_peer(responses, train):
    model = _ColumnClassifier().fit(train, train["y"])
    scored_responses = responses.with_columns(y_pred=model.predict_proba(responses)[:, 1])
    return scores_polars.compute_student_weighted_fig_v(scored_responses, train)


def _run_validation_with_calibration(responses, train):
    result = responses.fig.validation(train, calibration=True)
    return sum_fig_v_scores(result) + result.calibration["ece"]


def _run_confidence(responses, train):
    result = responses.fig.confidence(train)
    return result.fig_c + result.fig_c_pooled


def _run_augment(responses, train):
    augmented = responses.fig.augment(train)
    if isinstance(augmented, pl.LazyFrame):
        augmented = augmented.collect()
    return augmented["bce"].sum()


CASES = [
    Case(
        "baseline",
        generate_response_log,
        lambda responses, train: train.fig.baseline().global_mean,
        scores_pandas.fit_baseline,
        scores_polars.fit_baseline,
    ),
    Case(
        "validation",
        generate_response_log,
        lambda responses, train: sum_fig_v_scores(responses.fig.validation(train)),
        scores_pandas.compute_fig_v,
        scores_polars.compute_fig_v,
    ),
    Case(
        "validation, calibration=True",
        generate_response_log,
        _run_validation_with_calibration,
        scores_pandas.compute_fig_v_with_ece,
        scores_polars.compute_fig_v_with_ece,
    ),
    Case(
        "validation, five folds",
        generate_log_with_folds,
        lambda responses: sum_fig_v_scores(responses.fig.validation(folds="fold")),
        scores_pandas.compute_fig_v_with_folds,
        scores_polars.compute_fig_v_with_folds,
    ),
    Case(
        "confidence",
        generate_response_log,
        _run_confidence,
        scores_pandas.compute_fig_c,
        scores_polars.compute_fig_c,
    ),
    Case(
        "augment",
        generate_response_log,
        _run_augment,
        scores_pandas.augment_responses,
        scores_polars.augment_responses,
    ),
    Case(
        "FigClassifier, fit and score",
        _generate_log_with_train_students,
        _run_classifier,
        None,
        _run_classifier_peer,
        supports_lazy=False,
    ),
]
