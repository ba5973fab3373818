"""Scorers that 0.3.0 pickled."""

import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import fig_frames as ff
from tests.releases.fixtures import (
    RESPONSES,
    TRAIN,
    create_past_scorer,
    requires_numpy_2_pickles,
    to_string_ids,
)
from tests.utils.assertions import assert_contract_error, to_approx

FACTORY_BY_PICKLE = {
    "scorer_0.3.0.pickle": lambda: ff.scorer(TRAIN),
    "scorer_past_0.3.0.pickle": create_past_scorer,
}
# The frame that each scorer was created from, and the rows of other students.
FRAMES_BY_PICKLE = {
    "scorer_0.3.0.pickle": (TRAIN, RESPONSES),
    "scorer_past_0.3.0.pickle": (to_string_ids(TRAIN), to_string_ids(RESPONSES)),
}
CLASSIFIERS = [
    DummyClassifier(),
    LogisticRegression(),
    DecisionTreeClassifier(min_samples_leaf=100, random_state=0),
]
parametrize_pickle = pytest.mark.parametrize(
    "file_name",
    [
        pytest.param("scorer_0.3.0.pickle", marks=requires_numpy_2_pickles),
        "scorer_past_0.3.0.pickle",
    ],
)


def build_pipeline(classifier):
    return make_pipeline(make_column_transformer((OneHotEncoder(), ["item_id"])), classifier)


@requires_numpy_2_pickles
def test_pickled_scorer_released_score(load_object):
    estimator = DummyClassifier().fit(TRAIN, TRAIN["y"])
    scorer = load_object("scorer_0.3.0.pickle")

    actual = scorer(estimator, RESPONSES, RESPONSES["y"])

    assert actual == to_approx(-0.132620, 1e-6)


@parametrize_pickle
def test_pickled_scorer_attributes(load_object, file_name):
    expected = FACTORY_BY_PICKLE[file_name]()

    actual = load_object(file_name)

    assert type(actual) is ff.Scorer
    assert actual.metric == expected.metric
    assert actual.options == expected.options
    assert repr(actual) == repr(expected)


@parametrize_pickle
def test_pickled_scorer_successive_estimators(load_object, file_name):
    train, responses = FRAMES_BY_PICKLE[file_name]
    stored_scorer = load_object(file_name)
    new_scorer = FACTORY_BY_PICKLE[file_name]()

    for classifier in CLASSIFIERS:
        estimator = build_pipeline(classifier).fit(train, train["y"])
        expected = new_scorer(estimator, responses, responses["y"])
        actual = stored_scorer(estimator, responses, responses["y"])
        assert actual == to_approx(expected), classifier


@parametrize_pickle
def test_pickled_scorer_polars_features(load_object, file_name):
    train, responses = FRAMES_BY_PICKLE[file_name]
    estimator = DummyClassifier().fit(train, train["y"])
    expected = FACTORY_BY_PICKLE[file_name]()(estimator, responses, responses["y"])

    actual = load_object(file_name)(estimator, pl.from_pandas(responses), responses["y"])

    assert actual == to_approx(expected)


@parametrize_pickle
def test_pickled_scorer_cross_validation(load_object, file_name):
    train, _ = FRAMES_BY_PICKLE[file_name]
    estimator = build_pipeline(LogisticRegression())
    options = {"groups": train["student_id"], "cv": GroupKFold(3), "error_score": "raise"}
    new_scorer = FACTORY_BY_PICKLE[file_name]()
    stored_scorer = load_object(file_name)
    expected = cross_val_score(estimator, train, train["y"], scoring=new_scorer, **options)

    actual = cross_val_score(estimator, train, train["y"], scoring=stored_scorer, **options)

    assert actual == to_approx(expected)


@parametrize_pickle
def test_pickled_scorer_training_rows(load_object, file_name):
    train, _ = FRAMES_BY_PICKLE[file_name]
    estimator = DummyClassifier().fit(train, train["y"])
    scorer = load_object(file_name)

    with assert_contract_error("contract", "FigClassifier"):
        scorer(estimator, train, train["y"])
