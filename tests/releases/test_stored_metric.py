"""A ``FigV`` that 0.3.0 saved in the middle of an epoch, as a pickle and as a state dict."""

import pytest

import fig_frames as ff
from tests.releases.fixtures import (
    RESPONSES,
    STORED_DIRECTORY,
    TRAIN,
    copy_by_pickle,
    load_pickle,
    to_string_ids,
)
from tests.utils.assertions import assert_frames_equal, to_approx

torch = pytest.importorskip("torch", reason="requires the extra 'torch'")
pytest.importorskip("torchmetrics", reason="requires the extra 'torch'")

from fig_frames.torch import FigV  # noqa: E402

# torch 2.4 issues this warning whenever it unpickles a tensor.
pytestmark = pytest.mark.filterwarnings("ignore:You are using `torch.load`:FutureWarning")

EPS = 1e-6
# The saved state covers this many rows of RESPONSES, and ends within one student's rows.
SEEN_ROW_COUNT = 200


@pytest.fixture(params=["stored", "repickled", "state_dict"])
def metric(request):
    """Return the unpickled metric, or a new metric that has loaded the stored state dict."""
    if request.param == "state_dict":
        restored_metric = FigV(ff.baseline(TRAIN), eps=EPS)
        restored_metric.persistent(True)
        state = torch.load(STORED_DIRECTORY / "metric_state_0.3.0.pt", weights_only=True)
        restored_metric.load_state_dict(state)
        return restored_metric
    stored_metric = load_pickle("metric_0.3.0.pickle")
    return copy_by_pickle(stored_metric) if request.param == "repickled" else stored_metric


def to_metric_arguments(responses):
    """Convert a pandas frame to the arguments of one batch, with string student IDs."""
    return {
        "y_pred": responses["y_pred"].tolist(),
        "y": responses["y"].tolist(),
        "item_id": responses["item_id"].tolist(),
        "student_id": to_string_ids(responses)["student_id"].tolist(),
    }


def assert_scores_match_frame(scores, responses):
    """Assert that a metric's ``scores`` equal those that ``.fig`` computes on ``responses``."""
    fig_v = responses.fig.validation(TRAIN, eps=EPS)
    fig_c = responses.fig.confidence(TRAIN, eps=EPS)
    expected = {
        "fig_v": fig_v.fig_v,
        "fig_v_pooled": fig_v.fig_v_pooled,
        "fig_c": fig_c.fig_c,
        "fig_c_pooled": fig_c.fig_c_pooled,
    }
    assert {name: score.item() for name, score in scores.items()} == to_approx(expected, 1e-6)


def test_stored_metric_attributes(metric):
    assert type(metric) is FigV
    assert repr(metric) == "FigV()"
    assert (metric.logits, metric.eps) == (False, EPS)
    assert_frames_equal(metric.baseline.to_frame(), ff.baseline(TRAIN).to_frame())


# A state dict does not contain torchmetrics' count of updates.
@pytest.mark.filterwarnings("ignore:The ``compute`` method:UserWarning")
def test_stored_metric_compute(metric):
    assert_scores_match_frame(metric.compute(), RESPONSES[:SEEN_ROW_COUNT])


def test_stored_metric_update(metric):
    metric.update(**to_metric_arguments(RESPONSES[SEEN_ROW_COUNT:]))

    assert_scores_match_frame(metric.compute(), RESPONSES)


def test_stored_metric_forward(metric):
    batch = RESPONSES[SEEN_ROW_COUNT:]

    batch_scores = metric(**to_metric_arguments(batch))

    assert_scores_match_frame(batch_scores, batch)
    assert_scores_match_frame(metric.compute(), RESPONSES)


def test_stored_metric_reset(metric):
    batch = RESPONSES[SEEN_ROW_COUNT:]

    metric.reset()
    metric.update(**to_metric_arguments(batch))

    assert_scores_match_frame(metric.compute(), batch)


def test_stored_metric_set_dtype(metric):
    metric.set_dtype(torch.float32)
    metric.update(**to_metric_arguments(RESPONSES[SEEN_ROW_COUNT:]))

    actual = metric.compute()

    assert actual["fig_v"].dtype == torch.float32
    assert_scores_match_frame(actual, RESPONSES)


def test_stored_metric_state_dict(metric):
    new_metric = FigV(ff.baseline(TRAIN), eps=EPS)

    new_metric.load_state_dict(metric.clone().state_dict())
    new_metric.update(**to_metric_arguments(RESPONSES[SEEN_ROW_COUNT:]))

    assert_scores_match_frame(new_metric.compute(), RESPONSES)
