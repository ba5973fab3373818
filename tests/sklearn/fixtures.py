"""Simulated responses, estimators and reference scores."""

import pickle

import numpy as np
import pandas as pd
import pytest

import fig_frames as ff

pytest.importorskip("sklearn", reason="requires scikit-learn")

from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

OTHER_RESPONSES, RESPONSES = ff.datasets.simulate_responses(60, 12, mean_length=20)
OTHER_RESPONSES = OTHER_RESPONSES.assign(p_true=0.3 + 0.05 * OTHER_RESPONSES["item_id"])
RESPONSES.loc[RESPONSES.index[0], "item_id"] = 99  # Only one fold contains this item.
TEST_MASK = RESPONSES["student_id"] % 3 == 0
TEST_FOLD = RESPONSES[TEST_MASK]
PIPELINE = make_pipeline(make_column_transformer(("passthrough", ["p_true"])), LogisticRegression())
DUMMY_CLASSIFIER = DummyClassifier().fit(RESPONSES, RESPONSES["y"])
METRICS = ["fig_v", "fig_v_pooled", "fig_c", "fig_c_pooled"]


def compute_reference_scores(train, test, predictions):
    """Compute each of ``METRICS`` from its definition. ``predictions`` has shape (len(test),)."""
    item_counts = train.groupby("item_id")["y"].agg(["sum", "count"])
    item_rates = (item_counts["sum"] + 2) / (item_counts["count"] + 4)
    base_rates = test["item_id"].map(item_rates).fillna(train["y"].mean())

    def sum_cross_entropy_by_student(p, y):
        cross_entropies = -(y * np.log(p) + (1 - y) * np.log(1 - p))
        return pd.Series(cross_entropies, test.index).groupby(test["student_id"]).sum()

    base_entropies = sum_cross_entropy_by_student(base_rates, base_rates)
    scores = {}
    for metric, targets in (("fig_v", test["y"]), ("fig_c", predictions)):
        cross_entropies = sum_cross_entropy_by_student(predictions, targets)
        scores[metric] = (1 - cross_entropies / base_entropies).mean()
        scores[f"{metric}_pooled"] = 1 - cross_entropies.sum() / base_entropies.sum()
    return scores


def compute_fig_v(estimator, test, train, **options):
    """Compute the FIG-V of a fitted estimator with ``validation``."""
    predictions = estimator.predict_proba(test)[:, 1]
    return ff.validation(test.assign(y_pred=predictions), train, **options).fig_v


def iterate_folds(frame, splits):
    """Yield the train and test frames for each pair of index arrays in ``splits``."""
    for train_indices, test_indices in splits:
        yield frame.iloc[train_indices], frame.iloc[test_indices]


def copy_by_pickling(value):
    return pickle.loads(pickle.dumps(value))
