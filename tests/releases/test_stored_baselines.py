"""Baselines that earlier releases stored, as tables and as pickles."""

import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.releases.fixtures import (
    COMPOSITE_ITEM_KEY,
    RESPONSES,
    STORED_DIRECTORY,
    TRAIN,
    create_composite_baseline,
    create_polars_baseline,
    parametrize_library,
    requires_numpy_2_pickles,
    to_string_ids,
)
from tests.utils.assertions import assert_contract_error, assert_frames_equal, to_approx
from tests.utils.frames import to_dict, to_polars

ITEM_KEY_BY_TABLE = {
    "baseline_int.csv": "item_id",
    "baseline_int.parquet": "item_id",
    "baseline_text.csv": "item_id",
    "baseline_text.parquet": "item_id",
    "baseline_composite.csv": COMPOSITE_ITEM_KEY,
    "baseline_composite.parquet": COMPOSITE_ITEM_KEY,
}
FACTORY_BY_PICKLE = {
    "baseline_0.3.0.pickle": lambda: ff.baseline(TRAIN, alpha=1, beta=3),
    "baseline_composite_0.3.0.pickle": create_composite_baseline,
    "baseline_polars_0.3.0.pickle": create_polars_baseline,
}
parametrize_pickle = pytest.mark.parametrize(
    "file_name",
    [
        pytest.param("baseline_0.3.0.pickle", marks=requires_numpy_2_pickles),
        "baseline_composite_0.3.0.pickle",
        "baseline_polars_0.3.0.pickle",
    ],
)


@parametrize_library
@pytest.mark.parametrize("file_name", ITEM_KEY_BY_TABLE)
def test_from_counts_stored_table(file_name, library):
    path = STORED_DIRECTORY / file_name
    read_table = library.read_csv if path.suffix == ".csv" else library.read_parquet
    expected = read_table(path)

    baseline = ff.Baseline.from_counts(expected, item_id=ITEM_KEY_BY_TABLE[file_name])

    assert_frames_equal(baseline.to_frame(), expected)


@pytest.mark.parametrize(
    ("stored_prior", "expected_prior", "expected_rates"),
    [
        pytest.param(0, 2, [4 / 6, 2 / 5], id="zero_prior_replaced_by_default"),
        pytest.param(1, 1, [3 / 4, 1 / 3], id="nonzero_prior_preserved"),
    ],
)
def test_from_counts_use_shrinkage(make_local_frame, stored_prior, expected_prior, expected_rates):
    train = to_polars({"item_id": [7, 7, 8], "y": [1, 1, 0]})
    counts = train.fig.baseline(alpha=stored_prior, beta=stored_prior).to_frame()

    actual = ff.Baseline.from_counts(make_local_frame(counts), use_shrinkage=True)

    assert (actual.alpha, actual.beta) == (expected_prior, expected_prior)
    assert to_dict(actual.to_frame())["p_base"] == to_approx(expected_rates)


@pytest.fixture
def na_id_path(tmp_path):
    """Return the path of a baseline's CSV file with the item ID "NA"."""
    path = tmp_path / "baseline.csv"
    train = pd.DataFrame({"item_id": ["NA", "q"], "y": [1, 0]})
    train.fig.baseline().to_frame().to_csv(path)
    return path


def test_from_counts_na_id_parsed_as_null(na_id_path):
    counts = pd.read_csv(na_id_path)

    with assert_contract_error("not_nullable", "'item_id'", "keep_default_na=False"):
        ff.Baseline.from_counts(counts)


def test_from_counts_na_id_parsed_as_string(na_id_path):
    counts = pd.read_csv(na_id_path, keep_default_na=False)

    actual = ff.Baseline.from_counts(counts)

    assert to_dict(actual.to_frame())["item_id"] == ["NA", "q"]


@parametrize_pickle
def test_pickled_baseline_attributes(load_object, file_name):
    expected = FACTORY_BY_PICKLE[file_name]()

    actual = load_object(file_name)

    assert type(actual) is ff.Baseline
    assert len(actual) == 12
    assert actual.global_mean == to_approx(371 / 674)
    assert (actual.alpha, actual.beta) == to_approx((expected.alpha, expected.beta))
    assert repr(actual) == repr(expected)
    with pytest.raises(AttributeError):
        actual.alpha = 5


@parametrize_pickle
def test_pickled_baseline_to_frame(load_object, file_name):
    expected = FACTORY_BY_PICKLE[file_name]().to_frame()

    actual = load_object(file_name).to_frame()

    assert type(actual) is type(expected)
    assert_frames_equal(actual, expected)


@parametrize_pickle
def test_pickled_baseline_addition(load_object, file_name):
    stored_baseline = load_object(file_name)
    new_baseline = FACTORY_BY_PICKLE[file_name]()
    expected = new_baseline + new_baseline + new_baseline

    actual = sum([stored_baseline, new_baseline, stored_baseline])

    assert_frames_equal(actual.to_frame(), expected.to_frame())


@requires_numpy_2_pickles
@parametrize_library
def test_pickled_baseline_released_score(load_object, library):
    responses = library.DataFrame(to_dict(RESPONSES))

    actual = responses.fig.validation(load_object("baseline_0.3.0.pickle"))

    assert actual.fig_v == to_approx(0.111430, 1e-6)


@pytest.mark.parametrize(
    ("file_name", "item_key"),
    [
        pytest.param("baseline_composite_0.3.0.pickle", COMPOSITE_ITEM_KEY, id="composite"),
        pytest.param("baseline_polars_0.3.0.pickle", "item_id", id="polars"),
    ],
)
def test_pickled_baseline_string_ids(load_object, file_name, item_key):
    responses = pl.from_pandas(to_string_ids(RESPONSES))
    expected = responses.fig.by_item(FACTORY_BY_PICKLE[file_name](), item_id=item_key)

    actual = responses.fig.by_item(load_object(file_name), item_id=item_key)

    assert_frames_equal(actual, expected)


@requires_numpy_2_pickles
def test_pickled_baseline_torch_loss(load_object):
    torch = pytest.importorskip("torch", reason="requires the extra 'torch'")
    from fig_frames.torch import fig_v_loss

    column_names = ("y_pred", "y", "item_id", "student_id")
    batch = [torch.tensor(RESPONSES[name].tolist()) for name in column_names]
    expected = fig_v_loss(*batch, baseline=FACTORY_BY_PICKLE["baseline_0.3.0.pickle"]())

    actual = fig_v_loss(*batch, baseline=load_object("baseline_0.3.0.pickle"))

    assert actual.item() == to_approx(expected.item())
