"""Tests of ``scorer``, alone and in scikit-learn's model selection."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

import fig_frames as ff
from tests.sklearn.fixtures import (
    DUMMY_CLASSIFIER,
    METRICS,
    OTHER_RESPONSES,
    PIPELINE,
    RESPONSES,
    TEST_FOLD,
    TEST_MASK,
    compute_fig_v,
    compute_reference_scores,
    copy_by_pickling,
    iterate_folds,
)
from tests.utils.assertions import assert_contract_error, assert_raises, assert_warns, to_approx

pytest.importorskip("sklearn", reason="requires scikit-learn")

from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    TimeSeriesSplit,
    cross_validate,
    learning_curve,
    permutation_test_score,
)


class FixedClassifier:
    """A classifier that ignores its input, and returns the given probabilities of ``True``."""

    classes_ = (False, True)

    def __init__(self, probabilities):
        self.probabilities = probabilities

    def predict_proba(self, X):
        return np.column_stack([1 - self.probabilities, self.probabilities])


def test_scorer_parallel_grid_search_matches_reference():
    splits = list(GroupKFold(3).split(RESPONSES, groups=RESPONSES["student_id"]))
    c_values = [0.01, 10]
    search = GridSearchCV(
        PIPELINE,
        {"logisticregression__C": c_values},
        scoring={metric: ff.scorer(RESPONSES, metric) for metric in METRICS},
        cv=splits,
        n_jobs=2,
        refit=False,
    )

    results = search.fit(RESPONSES.drop(columns="y"), RESPONSES["y"]).cv_results_

    for fold_index, (train, test) in enumerate(iterate_folds(RESPONSES, splits)):
        for candidate_index, c_value in enumerate(c_values):
            estimator = clone(PIPELINE).set_params(logisticregression__C=c_value)
            estimator.fit(train, train["y"])
            expected = compute_reference_scores(train, test, estimator.predict_proba(test)[:, 1])
            actual = {
                metric: results[f"split{fold_index}_test_{metric}"][candidate_index]
                for metric in METRICS
            }
            assert actual == to_approx(expected)


@pytest.mark.parametrize(
    ("cv", "options"),
    [
        pytest.param(GroupKFold(2), {}, id="two_folds"),
        pytest.param(GroupKFold(3), {"within": ["form"], "alpha": 1}, id="within"),
        pytest.param(TimeSeriesSplit(3), {"past": "day"}, id="past"),
        pytest.param(
            TimeSeriesSplit(3),
            {"past": "day", "within": "form", "shrink_to": "mean"},
            id="past_and_within",
        ),
    ],
)
def test_scorer_cross_validate_matches_validation(cv, options):
    responses = RESPONSES.assign(
        day=pd.Timestamp("2024-01-01") + pd.to_timedelta(RESPONSES["position"], "D"),
        form=pd.cut(RESPONSES["student_id"], 2),
    )
    responses = responses.sort_values("day")
    scorer = copy_by_pickling(ff.scorer(responses, **options))
    groups = None if "past" in options else responses["student_id"]
    splits = list(cv.split(responses, groups=groups))

    results = cross_validate(
        PIPELINE, responses, responses["y"], cv=splits, scoring=scorer, return_estimator=True
    )

    folds = iterate_folds(responses, splits)
    expected = [
        compute_fig_v(estimator, test, train, **options)
        for estimator, (train, test) in zip(results["estimator"], folds, strict=True)
    ]
    assert results["test_score"].tolist() == to_approx(expected)


def test_scorer_large_fold_of_whole_students():
    test = RESPONSES[~TEST_MASK]

    actual = ff.scorer(RESPONSES)(DUMMY_CLASSIFIER, test, test["y"])

    assert actual == to_approx(compute_fig_v(DUMMY_CLASSIFIER, test, TEST_FOLD))


def test_scorer_composite_student_id():
    student_ids = RESPONSES["student_id"]
    responses = RESPONSES.assign(school=student_ids % 2, seat=student_ids // 2)
    options = {"student_id": ["school", "seat"], "within": "school"}
    test = responses[TEST_MASK]

    actual = ff.scorer(responses, **options)(DUMMY_CLASSIFIER, test, test["y"])

    assert actual == to_approx(
        compute_fig_v(DUMMY_CLASSIFIER, test, responses[~TEST_MASK], **options)
    )


# With eps=0.45, most predictions count as extreme.
@pytest.mark.filterwarnings("ignore::fig_frames.ExtremePredictionWarning")
def test_scorer_custom_columns_and_options(make_local_frame):
    responses = RESPONSES.assign(
        form=RESPONSES["item_id"] % 2,
        item_id="q" + (RESPONSES["item_id"] // 2).astype(str),
    )
    responses = responses.rename(columns={"student_id": "user", "y": "correct"})
    options = {
        "student_id": "user",
        "item_id": ["form", "item_id"],
        "y": "correct",
        "alpha": 1,
        "eps": 0.45,
    }
    test = responses[TEST_MASK]
    expected = ff.validation(test, responses[~TEST_MASK], **options).fig_v
    full_frame = make_local_frame(responses.to_dict("list"))
    test_frame = make_local_frame(test.to_dict("list"))
    scorer = copy_by_pickling(ff.scorer(full_frame, **options))

    actual = scorer(FixedClassifier(test["y_pred"]), test_frame, test["correct"])

    assert actual == to_approx(expected)


@pytest.mark.parametrize(
    ("negative_label", "positive_label"), [("FALSE", "TRUE"), ("0.0", "1.0"), (False, True)]
)
def test_scorer_coerces_outcomes(negative_label, positive_label):
    responses = RESPONSES.assign(y=RESPONSES["y"].map({0: negative_label, 1: positive_label}))
    train = responses[~TEST_MASK]
    test = responses[TEST_MASK]
    estimator = clone(PIPELINE).fit(train, train["y"])
    expected = compute_fig_v(estimator, TEST_FOLD, RESPONSES[~TEST_MASK])

    actual = ff.scorer(responses)(estimator, test, test["y"])

    assert actual == to_approx(expected)


@pytest.mark.parametrize(
    ("is_new", "options"),
    [
        pytest.param(TEST_MASK, {}, id="new_students"),
        pytest.param(
            TEST_MASK,
            {"within": "skill", "shrink_to": "mean", "ignore_checks": "shared_student_ids"},
            id="new_students_within",
        ),
        pytest.param(RESPONSES["position"] > 15, {"past": "position"}, id="later_attempts"),
    ],
)
def test_scorer_new_rows_use_all_data_as_train(is_new, options):
    train = RESPONSES[~is_new]
    test = RESPONSES[is_new]
    estimator = clone(PIPELINE).fit(train, train["y"])

    actual = ff.scorer(train, **options)(estimator, test, test["y"])

    assert actual == to_approx(compute_fig_v(estimator, test, train, **options))


@pytest.mark.parametrize("includes_test_rows", [False, True], ids=["train_rows", "all_rows"])
def test_scorer_rejects_last_attempts(includes_test_rows):
    is_last = RESPONSES.groupby("student_id")["position"].rank(pct=True) > 0.85
    test = RESPONSES[is_last]
    scorer = ff.scorer(RESPONSES if includes_test_rows else RESPONSES[~is_last], item_id="skill")

    with assert_contract_error("contract", "FigClassifier", str(test["student_id"].nunique())):
        scorer(DUMMY_CLASSIFIER, test, test["y"])


@pytest.mark.parametrize(
    "cv",
    [KFold(3, shuffle=True, random_state=0), TimeSeriesSplit(3)],
    ids=["k_fold", "time_series"],
)
def test_scorer_rejects_split_within_students(cv):
    responses = RESPONSES.sort_values("position")
    scorer = ff.scorer(responses)

    with assert_contract_error("contract", "FigClassifier"):
        cross_validate(
            PIPELINE, responses, responses["y"], cv=cv, scoring=scorer, error_score="raise"
        )


# The smallest train set has one class.
@pytest.mark.filterwarnings("ignore::fig_frames.ExtremePredictionWarning")
def test_scorer_learning_curve_error():
    options = {"groups": RESPONSES["student_id"], "cv": GroupKFold(3), "error_score": "raise"}

    with assert_contract_error("contract", "FigClassifier"):
        learning_curve(
            DUMMY_CLASSIFIER, RESPONSES, RESPONSES["y"], scoring=ff.scorer(RESPONSES), **options
        )


@pytest.mark.parametrize("options", [{}, {"past": "position"}], ids=["default", "past"])
def test_scorer_permutation_test_error(options):
    scorer = ff.scorer(RESPONSES, **options)
    splits = [(np.flatnonzero(~TEST_MASK), np.flatnonzero(TEST_MASK))]

    with assert_contract_error("contract", "FigClassifier"):
        permutation_test_score(
            PIPELINE, RESPONSES, RESPONSES["y"], cv=splits, scoring=scorer, n_permutations=1
        )


@pytest.mark.parametrize("is_dict", [False, True], ids=["single", "dict"])
def test_scorer_sample_weight_warns(is_dict):
    scorer = ff.scorer(RESPONSES)
    splits = [(np.flatnonzero(~TEST_MASK), np.flatnonzero(TEST_MASK))]
    scoring = {"score": scorer} if is_dict else scorer
    search = GridSearchCV(DummyClassifier(), {}, scoring=scoring, cv=splits, refit=False)

    # Older versions neither pass `sample_weight` to any scorer nor warn.
    expects_warning = hasattr(search, "_check_scorers_accept_sample_weight")

    with (
        assert_warns(UserWarning, "sample_weight", repr(scorer))
        if expects_warning
        else nullcontext()
    ):
        search.fit(RESPONSES, RESPONSES["y"], sample_weight=np.ones(len(RESPONSES)))

    train = RESPONSES[~TEST_MASK]
    expected = compute_fig_v(DummyClassifier().fit(train, train["y"]), TEST_FOLD, train)
    assert search.cv_results_["mean_test_score"][0] == to_approx(expected)


@pytest.mark.parametrize(
    ("fold", "check", "fragments"),
    [
        pytest.param(RESPONSES, "contract", ["data", "FigClassifier"], id="all_rows"),
        pytest.param(
            pd.concat([RESPONSES, RESPONSES]),
            "contract",
            ["data", "FigClassifier"],
            id="all_rows_twice",
        ),
        pytest.param(
            pd.concat([TEST_FOLD, OTHER_RESPONSES]),
            "contract",
            ["FigClassifier", str(TEST_FOLD["student_id"].nunique())],
            id="fold_and_new_rows",
        ),
        pytest.param(
            TEST_FOLD.assign(y=1 - TEST_FOLD["y"]),
            "contract",
            ["FigClassifier", str(TEST_FOLD["student_id"].nunique())],
            id="inverted_outcomes",
        ),
        pytest.param(TEST_FOLD.assign(y=2), "binary_outcome", ["'y'"], id="non_binary_outcomes"),
        pytest.param(
            TEST_FOLD.astype({"item_id": str}), "same_id_type", ["'item_id'"], id="dtype_mismatch"
        ),
        pytest.param(
            RESPONSES.drop(columns="item_id"),
            "column_in_dataframe",
            ["X", "'item_id'"],
            id="missing_column",
        ),
    ],
)
def test_scorer_invalid_fold(fold, check, fragments):
    scorer = ff.scorer(RESPONSES)

    with assert_contract_error(check, *fragments):
        scorer(DUMMY_CLASSIFIER, fold, fold["y"])


def test_scorer_estimator_without_predict_proba():
    scorer = ff.scorer(RESPONSES)

    with assert_raises(TypeError, "predict_proba"):
        scorer(object(), TEST_FOLD, TEST_FOLD["y"])


def test_scorer_rejects_array_features():
    scorer = ff.scorer(RESPONSES)

    with assert_raises(TypeError, "X", "array"):
        scorer(DUMMY_CLASSIFIER, RESPONSES.to_numpy(), RESPONSES["y"])


@pytest.mark.parametrize(
    ("cv", "options", "check", "fragment"),
    [
        pytest.param(KFold(3), {}, "contract", "FigClassifier", id="k_fold"),
        pytest.param(
            TimeSeriesSplit(3), {"past": "week"}, "earlier_rows", "'week'", id="time_series"
        ),
    ],
)
def test_scorer_rejects_train_score(cv, options, check, fragment):
    responses = RESPONSES.sort_values("week")
    scorer = ff.scorer(responses, **options)

    with assert_contract_error(check, fragment):
        cross_validate(
            PIPELINE,
            responses,
            responses["y"],
            cv=cv,
            scoring=scorer,
            error_score="raise",
            return_train_score=True,
        )


@pytest.mark.parametrize(
    ("parameter", "value"), [("metric", "auc"), ("eps", 2), ("shrink_to", "zero")]
)
def test_scorer_invalid_option(parameter, value):
    with assert_raises(ValueError, parameter, repr(value)):
        ff.scorer(RESPONSES, **{parameter: value})


def test_scorer_runs_design_checks_on_creation():
    with assert_contract_error("shared_student_ids", "'skill'"):
        ff.scorer(RESPONSES, within="skill")


def test_scorer_unsupported_option():
    with assert_raises(TypeError, "folds"):
        ff.scorer(RESPONSES, folds="week")


@pytest.mark.parametrize(
    ("parameter", "column_name"), [("student_id", "user"), ("past", "day"), ("within", "school")]
)
def test_scorer_missing_column(parameter, column_name):
    with assert_contract_error("column_in_dataframe", parameter, repr(column_name)):
        ff.scorer(RESPONSES, **{parameter: column_name})
