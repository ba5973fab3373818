"""Tests of ``FigClassifier``."""

import numpy as np
import polars as pl
import pytest

import fig_frames as ff
from tests.sklearn.fixtures import (
    METRICS,
    PIPELINE,
    RESPONSES,
    TEST_FOLD,
    TEST_MASK,
    compute_fig_v,
    compute_reference_scores,
    copy_by_pickling,
    iterate_folds,
)
from tests.utils.assertions import (
    assert_contract_error,
    assert_frames_equal,
    assert_raises,
    to_approx,
)

pytest.importorskip("sklearn", reason="requires scikit-learn")

import sklearn
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    TimeSeriesSplit,
    cross_val_score,
    cross_validate,
    learning_curve,
    permutation_test_score,
)
from sklearn.svm import LinearSVC
from sklearn.utils import estimator_checks

from fig_frames.sklearn import FigClassifier

TRAIN = RESPONSES[~TEST_MASK]
SORTED_RESPONSES = RESPONSES.sort_values("position")
FIXED_SPLIT = [(np.flatnonzero(~TEST_MASK), np.flatnonzero(TEST_MASK))]
WEIGHTS = 1.0 + 3 * RESPONSES["y"].to_numpy()

_ID_REASON = "The check's first column has fractions, which are not IDs."
INAPPLICABLE_CHECKS = {
    "check_classifiers_classes": "The check's classes are not 0 and 1, so none means correct.",
    "check_classifiers_one_label_sample_weights": _ID_REASON,
    "check_decision_proba_consistency": _ID_REASON,
    "check_estimators_nan_inf": _ID_REASON,
    "check_dtype_object": "A dict as an ID is a ContractError, and the check expects a TypeError.",
    "check_array_api_input": "The class does not support the array API.",
}
if sklearn.__version__.startswith("1.6."):
    INAPPLICABLE_CHECKS["check_positive_only_tag_during_fit"] = (
        "The check fails while it prepares categorical input, before it calls the estimator."
    )


def fit_and_score(train, test, **options):
    """Fit ``PIPELINE`` on ``train``, and compute its FIG-V on ``test`` with ``validation``."""
    return compute_fig_v(clone(PIPELINE).fit(train, train["y"]), test, train, **options)


def list_estimator_checks():
    """List the checks that apply. They pass arrays, so the columns are given by index."""
    classifier = FigClassifier(LogisticRegression(), student_id=0, item_id=0)
    parameters = []
    for estimator, check in estimator_checks.estimator_checks_generator(classifier):
        name = check.func.__name__
        if name not in INAPPLICABLE_CHECKS:
            parameters.append(pytest.param(estimator, check, id=name))
    return parameters


@pytest.mark.filterwarnings("ignore::fig_frames.FigWarning")
@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")
@pytest.mark.parametrize(("estimator", "check"), list_estimator_checks())
def test_fig_classifier_estimator_check(estimator, check, monkeypatch):
    # The checks reduce their targets to any two integers, but an outcome must be 0 or 1.
    def convert_to_outcomes(estimator, y):
        return (y != y.min()).astype(y.dtype) if y.size else y

    monkeypatch.setattr(estimator_checks, "_enforce_estimator_tags_y", convert_to_outcomes)

    check(estimator)


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize(
    "cv",
    [KFold(3, shuffle=True, random_state=0), GroupKFold(3), TimeSeriesSplit(3)],
    ids=["k_fold", "group_k_fold", "time_series"],
)
def test_fig_classifier_cross_validation_matches_validation(cv, library):
    groups = SORTED_RESPONSES["student_id"] if isinstance(cv, GroupKFold) else None
    frame = pl.from_pandas(SORTED_RESPONSES) if library == "polars" else SORTED_RESPONSES

    actual = cross_val_score(FigClassifier(PIPELINE), frame, frame["y"], groups=groups, cv=cv)

    folds = iterate_folds(SORTED_RESPONSES, cv.split(SORTED_RESPONSES, groups=groups))
    assert actual.tolist() == to_approx([fit_and_score(train, test) for train, test in folds])


def test_fig_classifier_nested_cross_validation():
    outer_cv = KFold(3)
    inner_cv = KFold(2)
    grid = {"estimator__logisticregression__C": [1.0]}
    search = GridSearchCV(FigClassifier(PIPELINE), grid, cv=inner_cv, error_score="raise")

    results = cross_validate(search, RESPONSES, RESPONSES["y"], cv=outer_cv, return_estimator=True)

    outer_folds = iterate_folds(RESPONSES, outer_cv.split(RESPONSES))
    for outer_index, (outer_train, outer_test) in enumerate(outer_folds):
        assert results["test_score"][outer_index] == to_approx(
            fit_and_score(outer_train, outer_test)
        )
        inner_results = results["estimator"][outer_index].cv_results_
        inner_folds = iterate_folds(outer_train, inner_cv.split(outer_train))
        for inner_index, (train, test) in enumerate(inner_folds):
            actual = inner_results[f"split{inner_index}_test_score"][0]
            assert actual == to_approx(fit_and_score(train, test))


def test_fig_classifier_learning_curve(recwarn):
    sizes, train_scores, test_scores = learning_curve(
        FigClassifier(PIPELINE), RESPONSES, RESPONSES["y"], cv=FIXED_SPLIT, train_sizes=[0.5, 1.0]
    )

    assert ff.LeakageWarning not in [warning.category for warning in recwarn]
    subsets = [TRAIN.head(size) for size in sizes]
    assert test_scores[:, 0].tolist() == to_approx(
        [fit_and_score(rows, TEST_FOLD) for rows in subsets]
    )
    assert train_scores[:, 0].tolist() == to_approx([fit_and_score(rows, rows) for rows in subsets])


def test_fig_classifier_permutation_test():
    score, permuted_scores, _ = permutation_test_score(
        FigClassifier(PIPELINE), RESPONSES, RESPONSES["y"], cv=FIXED_SPLIT, n_permutations=3
    )

    assert score == to_approx(fit_and_score(TRAIN, TEST_FOLD))
    assert (permuted_scores < score).all()


@pytest.mark.parametrize("metric", METRICS)
def test_fig_classifier_metric_matches_reference(metric):
    classifier = FigClassifier(PIPELINE, metric).fit(TRAIN.drop(columns="y"), TRAIN["y"])

    actual = copy_by_pickling(classifier).score(TEST_FOLD.drop(columns="y"), TEST_FOLD["y"])

    predictions = classifier.predict_proba(TEST_FOLD)[:, 1]
    assert actual == to_approx(compute_reference_scores(TRAIN, TEST_FOLD, predictions)[metric])
    assert_frames_equal(classifier.baseline_.to_frame(), ff.baseline(TRAIN).to_frame())


@pytest.mark.parametrize(
    "options",
    [
        pytest.param({"item_id": "skill"}, id="skills_as_items"),
        pytest.param({"item_id": ["skill", "item_id"], "alpha": 5, "beta": 1}, id="composite_item"),
        pytest.param({"shrink_to": "mean", "eps": 0.01}, id="shrink_to"),
        pytest.param(
            {"within": "skill", "shrink_to": "mean", "ignore_checks": "shared_student_ids"},
            id="within",
        ),
    ],
)
def test_fig_classifier_last_attempts_with_options(options):
    is_last = RESPONSES.groupby("student_id")["position"].rank(pct=True) > 0.85
    train = RESPONSES[~is_last]
    test = RESPONSES[is_last]

    actual = FigClassifier(PIPELINE, **options).fit(train, train["y"]).score(test, test["y"])

    assert actual == to_approx(fit_and_score(train, test, **options))


@pytest.mark.parametrize("within", [None, "form"])
@pytest.mark.parametrize("column", ["student_id", "item_id"])
def test_fig_classifier_drops_null_ids(column, within):
    responses = RESPONSES.assign(form=RESPONSES["student_id"] % 2)
    responses[column] = responses[column].mask(responses["position"] == 3)
    train = responses[~TEST_MASK]
    test = responses[TEST_MASK]
    options = {"missing": "drop", "within": within}

    actual = FigClassifier(PIPELINE, **options).fit(train, train["y"]).score(test, test["y"])

    assert actual == to_approx(fit_and_score(train, test, **options))


def test_fig_classifier_array_with_column_indices():
    columns = ["p_true", "item_id", "student_id"]
    classifier = FigClassifier(DummyClassifier(), student_id=2, item_id=1)
    classifier.fit(TRAIN[columns].to_numpy(), TRAIN["y"].to_list())

    actual = classifier.score(TEST_FOLD[columns].to_numpy(), TEST_FOLD["y"].to_numpy())

    assert actual == to_approx(compute_fig_v(classifier.estimator_, TEST_FOLD, TRAIN))


@pytest.mark.parametrize("uses_routing", [False, True], ids=["default", "metadata_routing"])
def test_fig_classifier_sample_weight_affects_only_estimator(uses_routing):
    with sklearn.config_context(enable_metadata_routing=uses_routing):
        estimator = DummyClassifier()
        if uses_routing:
            estimator.set_fit_request(sample_weight=True)
        actual = cross_val_score(
            FigClassifier(estimator),
            RESPONSES,
            RESPONSES["y"],
            cv=FIXED_SPLIT,
            params={"sample_weight": WEIGHTS},
            error_score="raise",
        )

    weighted_estimator = DummyClassifier().fit(TRAIN, TRAIN["y"], sample_weight=WEIGHTS[~TEST_MASK])
    assert actual[0] == to_approx(compute_fig_v(weighted_estimator, TEST_FOLD, TRAIN))


def test_fig_classifier_score_rejects_sample_weight():
    classifier = FigClassifier(DummyClassifier()).fit(TRAIN, TRAIN["y"])

    with assert_raises(TypeError, "sample_weight"):
        classifier.score(RESPONSES, RESPONSES["y"], sample_weight=WEIGHTS)


def test_fig_classifier_delegates_available_methods():
    classifier = FigClassifier(PIPELINE).fit(TRAIN, TRAIN["y"])

    expected = clone(PIPELINE).fit(TRAIN, TRAIN["y"])
    for method in ("predict", "predict_proba", "predict_log_proba", "decision_function"):
        assert getattr(classifier, method)(TEST_FOLD) == to_approx(
            getattr(expected, method)(TEST_FOLD)
        )
    assert classifier.feature_names_in_.tolist() == list(TRAIN)
    assert not hasattr(FigClassifier(DummyClassifier()), "decision_function")


def test_fig_classifier_score_before_fit():
    with assert_raises(NotFittedError, "FigClassifier"):
        FigClassifier(PIPELINE).score(TRAIN, TRAIN["y"])


@pytest.mark.parametrize(
    ("parameters", "X", "error_type", "fragments"),
    [
        pytest.param({"metric": "auc"}, TRAIN, ValueError, ["metric", "'auc'"], id="metric"),
        pytest.param({"eps": 2}, TRAIN, ValueError, ["eps", "2"], id="eps"),
        pytest.param(
            {"ignore_checks": "all"}, TRAIN, ValueError, ["ignore_checks", "'all'"], id="check_code"
        ),
        pytest.param(
            {"estimator": LinearSVC()},
            TRAIN,
            TypeError,
            ["LinearSVC", "predict_proba"],
            id="estimator",
        ),
        pytest.param({}, TRAIN.to_numpy(), ValueError, ["student_id", "array"], id="array"),
        pytest.param({}, TRAIN.head(9), ValueError, ["y", "9"], id="length"),
    ],
)
def test_fig_classifier_invalid_argument(parameters, X, error_type, fragments):
    with assert_raises(error_type, *fragments):
        FigClassifier(PIPELINE).set_params(**parameters).fit(X, TRAIN["y"])


def test_fig_classifier_missing_columns():
    with assert_contract_error("column_in_dataframe", "'student_id'", "'item_id'"):
        FigClassifier(PIPELINE).fit(TRAIN[["p_true"]], TRAIN["y"])


def test_fig_classifier_classes_must_be_outcomes():
    with assert_contract_error("binary_outcome", "'y'", "2"):
        FigClassifier(PIPELINE).fit(TRAIN, TRAIN["y"] + 1)


def test_fig_classifier_array_with_negative_column_index():
    classifier = FigClassifier(DummyClassifier(), student_id=-1, item_id=0)

    with assert_raises(ValueError, "`student_id`", "-1"):
        classifier.fit(TRAIN[["item_id", "student_id"]].to_numpy(), TRAIN["y"])
