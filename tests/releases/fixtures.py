"""Access to the stored files, and the simulated data and calls behind the stored pickles.

Release 0.3.0 pickled the results of the ``create_*`` functions, so their data must not change.
"""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.utils.paths import TEST_DATA_DIRECTORY

STORED_DIRECTORY = TEST_DATA_DIRECTORY / "stored"

requires_numpy_2_pickles = pytest.mark.skipif(
    np.lib.NumpyVersion(np.__version__) < "1.26.1",
    reason="NumPy 2 pickled the arrays, which name numpy._core. NumPy 1.26.0 has no such module.",
)
parametrize_library = pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])

TRAIN, RESPONSES = ff.datasets.simulate_responses(n_students=30, n_items=12)
COMPOSITE_ITEM_KEY = ["skill", "item_id"]

ANSWERS = pd.DataFrame({"id": [1, 2, 3, 4], "item": "q", "label": ["Oui", "no", "maybe", "Yes."]})


def _build_reply(document_id, logprob_by_token):
    """Build a one-token reply. The first key of ``logprob_by_token`` is the generated token."""
    candidates = [{"token": token, "logprob": value} for token, value in logprob_by_token.items()]
    response = candidates[0] | {"top_logprobs": candidates}
    return {"id": document_id, "item": "q", "response": response}


REPLIES = [
    _build_reply(1, {"oui": -0.2, "no": -2.0}),
    _build_reply(2, {"N": -0.1, "Y": -3.0}),
    _build_reply(3, {"the": -0.9, "Yes": -1.0, "No": -2.0}),
]


def load_pickle(file_name):
    return pickle.loads((STORED_DIRECTORY / file_name).read_bytes())


def copy_by_pickle(instance):
    return pickle.loads(pickle.dumps(instance))


def to_string_ids(frame):
    """Convert ``student_id``, ``item_id`` and ``skill`` of a pandas frame to strings."""
    return frame.assign(
        student_id=frame["student_id"].map("s{:02}".format),
        item_id=frame["item_id"].map("q{:02}".format),
        skill=frame["skill"].map("k{}".format),
    )


def create_used_instrument():
    """Create an instrument and decode answers with it, so that it caches its token matcher."""
    instrument = ff.Instrument(["Yes", "No"], items=["q"], scores=[1, 0], variants={"Yes": ["oui"]})
    ff.from_labels(ANSWERS, instrument)
    ff.from_logprobs(REPLIES, instrument).items.report(instrument)
    return instrument


def create_composite_baseline():
    train = to_string_ids(TRAIN)
    return ff.baseline(train, item_id=COMPOSITE_ITEM_KEY, shrink_to="mean")


def create_polars_baseline():
    train = pl.from_pandas(to_string_ids(TRAIN))
    return ff.baseline(train, use_shrinkage=False)


def create_polars_result():
    """Compute FIG-V on polars frames, with a composite student key, ``within`` and ``past``."""
    return ff.validation(
        pl.from_pandas(to_string_ids(RESPONSES)),
        pl.from_pandas(to_string_ids(TRAIN)),
        student_id=["student_id", "skill"],
        within="skill",
        past="week",
        calibration=True,
    )


def create_confidence_result():
    return ff.confidence(to_string_ids(RESPONSES), to_string_ids(TRAIN))


def create_calibration_result():
    return ff.check_calibration(RESPONSES["y_pred"], RESPONSES["y"], n_bins=3)


def create_past_scorer():
    train = to_string_ids(TRAIN)
    options = {"past": "week", "within": "skill", "alpha": 1, "beta": 1}
    return ff.scorer(train, "fig_v_pooled", ignore_checks="shared_student_ids", **options)


def create_sample_validation(library):
    """Validate simulated results against two simulated coders, in two groups of 20 documents."""
    rng = np.random.default_rng(0)
    document_count = 40
    ids = np.arange(document_count)
    p_yes = rng.beta(0.5, 0.5, document_count)
    keys = {"id": ids, "item": "q", "group": ids % 2}
    results = library.concat(
        [
            library.DataFrame(keys | {"label": "Yes", "prob": p_yes}),
            library.DataFrame(keys | {"label": "No", "prob": 1 - p_yes}),
        ]
    )
    sheets = []
    for coder in ("a", "b"):
        labels = np.where(rng.random(document_count) < p_yes, "Yes", "No")
        sheets.append(library.DataFrame({"id": ids, "item": "q", "coder": coder, "label": labels}))
    return ff.validate_sample(results, truth=library.concat(sheets), by="group", ci=0.9, n_boot=100)
