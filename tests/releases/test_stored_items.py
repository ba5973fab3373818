"""Instruments and results of ``validate_sample`` that 0.3.0 pickled."""

import dataclasses

import matplotlib.pyplot as plt
import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.releases.fixtures import (
    ANSWERS,
    REPLIES,
    create_sample_validation,
    create_used_instrument,
)
from tests.utils.assertions import assert_columns, assert_frames_equal

# One of the few answers in each fixture is off-label.
pytestmark = pytest.mark.filterwarnings("ignore::fig_frames.ReplyWarning")

FACTORY_BY_INSTRUMENT_PICKLE = {
    "instrument_0.3.0.pickle": lambda: ff.Instrument(["Yes", "No"], variants={"Yes": ["oui"]}),
    "instrument_used_0.3.0.pickle": create_used_instrument,
}
LIBRARY_BY_VALIDATION_PICKLE = {
    "sample_validation_pandas_0.3.0.pickle": pd,
    "sample_validation_polars_0.3.0.pickle": pl,
}
parametrize_instrument = pytest.mark.parametrize("file_name", FACTORY_BY_INSTRUMENT_PICKLE)


@parametrize_instrument
def test_pickled_instrument_attributes(load_object, file_name):
    expected = FACTORY_BY_INSTRUMENT_PICKLE[file_name]()

    actual = load_object(file_name)

    assert type(actual) is ff.Instrument
    for name in ("labels", "items", "scores", "variants", "exact"):
        assert getattr(actual, name) == getattr(expected, name), name
    assert actual == expected
    assert hash(actual) == hash(expected)
    assert repr(actual) == repr(expected)
    assert dataclasses.replace(actual, exact=True) == dataclasses.replace(expected, exact=True)


@parametrize_instrument
def test_pickled_instrument_from_labels(load_object, file_name):
    actual = ff.from_labels(ANSWERS, load_object(file_name))

    # The answers are "Oui", "no", "maybe" and "Yes.".
    assert_columns(actual, {"label": ["Yes", "No"] * 4, "prob": [1, 0, 0, 1, 0, 0, 1, 0]})


@parametrize_instrument
def test_pickled_instrument_from_logprobs(load_object, file_name):
    actual = ff.from_logprobs(REPLIES, load_object(file_name))

    expected = [0.818731, 0.135335, 0.049787, 0.904837, 0.367879, 0.135335]
    assert_columns(actual, {"prob": expected}, tolerance=1e-6)


@parametrize_instrument
def test_pickled_instrument_token_matching(load_object, file_name):
    instrument = load_object(file_name)
    results = ff.from_labels(ANSWERS, instrument)
    # A variant, a prefix of a label, a token that matches no label, and a label.
    results["top1_token"] = results["id"].map({1: "oui", 2: "N", 3: "maybe", 4: "yes"})
    results["prob"] = 0.5

    actual = results.items.report(instrument)

    assert_columns(actual, {"n_off_label": [1]})


@pytest.fixture(scope="module", params=LIBRARY_BY_VALIDATION_PICKLE)
def validation_file_name(request):
    return request.param


@pytest.fixture(scope="module")
def expected_validation(validation_file_name):
    """Return the result of the pickled call, computed by the current code."""
    return create_sample_validation(LIBRARY_BY_VALIDATION_PICKLE[validation_file_name])


def get_figure_texts(axes):
    """Return the texts in the figure of ``axes``, and close the figure."""
    texts = [text.get_text() for text in axes.figure.findobj(plt.Text)]
    plt.close(axes.figure)
    return texts


def test_pickled_sample_validation_attributes(
    load_object, validation_file_name, expected_validation
):
    actual = load_object(validation_file_name)

    assert type(actual) is ff.SampleValidation
    assert (actual.n, actual.n_no_winner, actual.ci) == (40, 0, 0.9)
    assert repr(actual) == repr(expected_validation)


@pytest.mark.parametrize("table_name", ["agreement", "labels", "confusion", "coders"])
def test_pickled_sample_validation_tables(
    load_object, validation_file_name, expected_validation, table_name
):
    expected = getattr(expected_validation, table_name)

    actual = getattr(load_object(validation_file_name), table_name)

    assert type(actual) is type(expected)
    # Release 0.3.0 did not have this column.
    assert_frames_equal(
        actual, expected[[name for name in expected.columns if name != "n_no_winner"]]
    )


def test_pickled_sample_validation_plot(load_object, validation_file_name, expected_validation):
    expected = get_figure_texts(expected_validation.plot("q"))

    axes = load_object(validation_file_name).plot("q")

    assert get_figure_texts(axes) == expected
