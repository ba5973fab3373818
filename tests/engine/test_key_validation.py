"""IDs that differ only in whitespace or Unicode form must raise, and not form separate groups."""

from functools import partial

import pandera.errors
import polars as pl
import pytest

import fig_frames as ff
from tests.fig.fixtures import EVAL, FIG_V, TRAIN
from tests.items.fixtures import RESULTS
from tests.utils.assertions import assert_contract_error, assert_raises, to_approx
from tests.utils.frames import CONVERTERS, to_dict, to_polars

EVAL_ITEM_IDS = ["q7", "q8", "q7", "q8"]
TRAIN_ITEM_IDS = [f"q{item_id}" for item_id in TRAIN["item_id"]]
STRING_EVAL = EVAL | {"item_id": EVAL_ITEM_IDS}
STRING_TRAIN = TRAIN | {"item_id": TRAIN_ITEM_IDS}
STRING_RESULTS = RESULTS | {"id": list("aabbcc")}


def pad_item_ids(data):
    return to_polars(data).with_columns(pl.col("item_id") + "  ")


@pytest.mark.parametrize(
    "variant",
    [
        pytest.param(" Zoë B", id="leading_space"),
        pytest.param("Zoë B\t", id="trailing_tab"),
        pytest.param("Zoë\u00a0B", id="non_breaking_space"),
        pytest.param("Zoe\u0308 B", id="combining_accent"),
        pytest.param("\ufeffZoë B", id="byte_order_mark"),
        pytest.param("Zoë B\0", id="trailing_nul"),
    ],
)
def test_validation_and_check_ambiguous_student_ids(make_frame, variant):
    frame = make_frame(EVAL | {"student_id": ["Zoë B", "b", "b", variant]})

    for function in (partial(ff.validation, train=to_polars(TRAIN)), ff.check):
        with assert_contract_error("distinct_ids", "'student_id'", "1 set", "'Zoë B'"):
            function(frame)


@pytest.mark.parametrize("function", [ff.validation, ff.by_item, ff.augment])
@pytest.mark.parametrize(
    ("eval_item_ids", "train_item_ids"),
    [
        pytest.param(["q7", "q8", "q7", "q8 "], TRAIN_ITEM_IDS, id="within_eval"),
        pytest.param(EVAL_ITEM_IDS, ["q7"] * 5 + ["q8 "] * 3, id="between_frames"),
        pytest.param(EVAL_ITEM_IDS, ["q8 ", *TRAIN_ITEM_IDS[1:]], id="within_train"),
    ],
)
def test_fig_functions_ambiguous_item_ids(make_frame, function, eval_item_ids, train_item_ids):
    responses = make_frame(EVAL | {"item_id": eval_item_ids})
    train = make_frame(TRAIN | {"item_id": train_item_ids})

    with assert_contract_error("distinct_ids", "'item_id'", "'q8'", "'q8 '"):
        function(responses, train)


def test_validation_accepts_consistent_padding_and_case_differences(make_frame):
    responses = make_frame(pad_item_ids(STRING_EVAL | {"student_id": ["a ", "a ", "A ", "A "]}))
    train = make_frame(pad_item_ids(STRING_TRAIN))

    result = ff.validation(ff.check(responses), train)

    assert result.fig_v == to_approx(FIG_V, 1e-6)
    assert list(result.student_ids) == ["A ", "a "]


@pytest.mark.parametrize(
    ("column", "values"),
    [
        pytest.param("id", ["a", "a ", *"bbcc"], id="id_trailing_space"),
        pytest.param("item", [" q", *"qqqqq"], id="item_leading_space"),
        pytest.param("item", ["Q", *"qqqqq"], id="item_uppercase"),
        pytest.param("item", ["q.", *"qqqqq"], id="item_trailing_period"),
        pytest.param("item", ["\uff51", *"qqqqq"], id="item_full_width"),
    ],
)
def test_item_report_ambiguous_key_within_request(make_frame, column, values):
    results = make_frame(STRING_RESULTS | {column: values})

    with assert_contract_error("distinct_ids", repr(column)):
        ff.item_report(results)


def test_item_report_accepts_case_difference_between_declared_items(make_frame):
    results = make_frame(STRING_RESULTS | {"item": list("QQqqqq")})

    actual = to_dict(ff.item_report(results, ff.Instrument(["yes", "no"], items=["Q", "q"])))

    assert actual["n"] == [1, 2]


def test_to_responses_ambiguous_truth_id(make_local_frame):
    truth = make_local_frame({"id": ["a "], "item": ["q"], "label": ["yes"]})
    results = make_local_frame(STRING_RESULTS)

    with assert_contract_error("distinct_ids", "'id'", "results", "'a'", "'a '"):
        results.items.to_responses(truth=truth)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_validation_schema_ambiguous_student_ids(library):
    frame = CONVERTERS[library](EVAL | {"student_id": ["a", "a ", "b", "b"]})
    schema = ff.schemas.validation(library)

    with assert_raises(pandera.errors.SchemaError, "identifier"):
        schema.validate(frame)
