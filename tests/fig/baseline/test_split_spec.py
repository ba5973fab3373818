"""Base rates under combinations of ``within``, ``folds`` and ``past``, against a row-wise loop."""

from statistics import fmean

import pytest

import fig_frames as ff
from tests.fig.baseline.fixtures import IGNORED_WARNINGS, generate_responses
from tests.utils.assertions import to_approx
from tests.utils.frames import to_rows

pytestmark = pytest.mark.filterwarnings(*IGNORED_WARNINGS)

SEEDED_SPLITS = [
    pytest.param(0, {"past": "day"}, id="past"),
    pytest.param(1, {"past": "day", "within": "group", "shrink_to": "mean"}, id="past_within"),
    pytest.param(2, {"folds": "fold", "within": "group", "shrink_to": "mean"}, id="folds_within"),
]


def compute_reference_rates(
    eval_frame, train, within=None, folds=None, past=None, shrink_to="half"
):
    """Compute each eval row's base rate by definition, or None if no train row is eligible."""
    train_rows = to_rows(train)

    def is_eligible(train_row, eval_row):
        if within and train_row[within] != eval_row[within]:
            return False
        if folds and train_row[folds] == eval_row[folds]:
            return False
        return not past or train_row[past] < eval_row[past]

    def compute_base_rate(eval_row):
        eligible_rows = [row for row in train_rows if is_eligible(row, eval_row)]
        if not eligible_rows:
            return None
        global_mean = fmean(row["y"] for row in eligible_rows)
        item_outcomes = [row["y"] for row in eligible_rows if row["item_id"] == eval_row["item_id"]]
        if not item_outcomes:
            return global_mean
        alpha = 4 * global_mean if shrink_to == "mean" else 2
        return (sum(item_outcomes) + alpha) / (len(item_outcomes) + 4)

    return [compute_base_rate(eval_row) for eval_row in to_rows(eval_frame)]


def get_base_rates(augmented_frame):
    """Return the column ``p_base`` in input order, which some backends do not preserve."""
    rows = sorted(to_rows(augmented_frame), key=lambda row: row["row_index"])
    return [row["p_base"] for row in rows]


@pytest.mark.parametrize(("seed", "options"), SEEDED_SPLITS)
def test_augment_split_without_train(make_frame, seed, options):
    responses = generate_responses(seed)
    expected = compute_reference_rates(responses, responses, **options)
    actual = ff.augment(make_frame(responses), **options)
    assert get_base_rates(actual) == to_approx(expected)


@pytest.mark.parametrize(("seed", "options"), SEEDED_SPLITS)
def test_augment_split_with_train(make_frame, seed, options):
    train = generate_responses(seed)
    # The eval days lie before, between and after the train days.
    eval_frame = generate_responses(seed + 10, days=range(-1, 14))
    expected = compute_reference_rates(eval_frame, train, **options)
    actual = ff.augment(make_frame(eval_frame), make_frame(train), **options)
    assert get_base_rates(actual) == to_approx(expected)


@pytest.mark.parametrize("seed", range(25))
def test_augment_split_option_combinations(seed):
    # The moduli are coprime, so the options vary independently across the seeds.
    split = [{}, {"folds": "fold"}, {"folds": "student_id"}, {"past": "day"}][seed % 4]
    within = None if seed % 3 == 0 else "group"
    shrink_to = "mean" if seed % 5 in (1, 3) else "half"
    uses_eval_as_train = bool(split) and seed % 7 < 3
    options = split | {"within": within, "shrink_to": shrink_to}
    eval_frame = generate_responses(seed, row_count=40 + 5 * seed, days=range(seed + 2))
    train = eval_frame if uses_eval_as_train else generate_responses(seed + 100)

    expected = compute_reference_rates(eval_frame, train, **options)
    actual = ff.augment(eval_frame, train, **options)

    assert get_base_rates(actual) == to_approx(expected)
