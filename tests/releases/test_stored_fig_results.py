"""Results of ``validation``, ``confidence`` and ``check_calibration`` that 0.3.0 pickled."""

import pytest

import fig_frames as ff
from tests.releases.fixtures import (
    RESPONSES,
    TRAIN,
    create_calibration_result,
    create_confidence_result,
    create_polars_result,
    requires_numpy_2_pickles,
)
from tests.utils.assertions import assert_frames_equal, to_approx

FACTORY_BY_PICKLE = {
    "result_0.3.0.pickle": lambda: ff.validation(RESPONSES, TRAIN),
    "result_polars_0.3.0.pickle": create_polars_result,
    "result_confidence_0.3.0.pickle": create_confidence_result,
}
COUNT_NAMES = ["n", "n_students", "n_unseen", "n_dropped", "n_undefined"]
FIG_V_NAMES = [
    "fig_v",
    "fig_v_pooled",
    "fig_v_by_student",
    "fig_v_baseline",
    "fig_v_pooled_baseline",
    "gain",
    "gain_pooled",
    "calibration",
]
SCORE_NAMES_BY_TYPE = {
    ff.FigVResult: FIG_V_NAMES,
    ff.FigCResult: ["fig_c", "fig_c_pooled", "fig_c_by_student"],
}


@pytest.fixture(
    scope="module",
    params=[
        pytest.param("result_0.3.0.pickle", marks=requires_numpy_2_pickles),
        "result_polars_0.3.0.pickle",
        "result_confidence_0.3.0.pickle",
    ],
)
def file_name(request):
    return request.param


@pytest.fixture(scope="module")
def expected(file_name):
    """Return the result of the pickled call, computed by the current code."""
    return FACTORY_BY_PICKLE[file_name]()


@requires_numpy_2_pickles
def test_pickled_result_released_score(load_object):
    actual = load_object("result_0.3.0.pickle")

    assert actual.fig_v == to_approx(0.104956, 1e-6)


def test_pickled_result_attributes(load_object, file_name, expected):
    actual = load_object(file_name)

    assert type(actual) is type(expected)
    for name in [*COUNT_NAMES, *SCORE_NAMES_BY_TYPE[type(expected)]]:
        assert getattr(actual, name) == to_approx(getattr(expected, name)), name
    assert actual.student_ids.tolist() == expected.student_ids.tolist()
    with pytest.raises(AttributeError):
        actual.n = 0


def test_pickled_result_mapping(load_object, file_name, expected):
    actual = load_object(file_name)

    assert list(actual) == list(expected)
    assert len(actual) == len(expected)
    assert actual == actual.to_dict()
    assert actual["student_ids"].tolist() == expected["student_ids"].tolist()
    for key in expected.keys() - {"student_ids"}:
        assert actual[key] == to_approx(expected[key]), key


@pytest.mark.parametrize("table_name", ["by_student", "summary"])
def test_pickled_result_tables(load_object, file_name, expected, table_name):
    expected_table = getattr(expected, table_name)

    actual_table = getattr(load_object(file_name), table_name)

    assert type(actual_table) is type(expected_table)
    assert_frames_equal(actual_table, expected_table)


def test_pickled_result_repr(load_object, file_name, expected):
    actual = load_object(file_name)

    assert repr(actual) == repr(expected)
    assert actual._repr_html_() == expected._repr_html_()


def test_pickled_calibration_result(load_object):
    actual = load_object("calibration_0.3.0.pickle")

    assert actual.keys() == ff.CalibrationResult.__annotations__.keys()
    assert actual == to_approx(create_calibration_result())
