"""Every column of a pandas result is writable, and shares no memory with any other object."""

import pickle
import tempfile
import warnings
from copy import deepcopy
from itertools import combinations
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import fig_frames as ff
from tests.interface.public_api import find_package_functions

# One key of each dtype that takes its own path from the input to the result.
KEY_CONVERTERS = {
    "integer": lambda codes: codes,
    "float": lambda codes: codes + 0.5,
    "string": lambda codes: codes.astype(str),
    "boolean": lambda codes: codes > 0,
    "nullable": lambda codes: codes.astype("Int64"),
    "arrow": lambda codes: codes.astype("int64[pyarrow]"),
    "category": lambda codes: codes.astype("category"),
    "ordered": lambda codes: codes.astype("category").cat.as_ordered(),
    "datetime": lambda codes: pd.to_datetime(codes, unit="D"),
    "zoned": lambda codes: pd.to_datetime(codes, unit="D", utc=True),
    "period": lambda codes: pd.to_datetime(codes, unit="D").dt.to_period("D"),
    "duration": lambda codes: pd.to_timedelta(codes, unit="D"),
}
KEYS = list(KEY_CONVERTERS)


def add_keys(frame, codes):
    return frame.assign(**{name: convert(codes) for name, convert in KEY_CONVERTERS.items()})


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    train, responses = ff.datasets.simulate_responses(40, 8, mean_length=12)
    responses = add_keys(responses, responses["student_id"] % 2)
    study = ff.datasets.load_coded_documents()
    document_codes = pd.Series(pd.factorize(study.results["id"])[0])
    baseline = ff.baseline(train)
    sequences = {"uid": [1, 2], "questions": [[7], [8]], "responses": [[1], [0]], "p": [[0.5]] * 2}
    return SimpleNamespace(
        directory=tmp_path_factory.mktemp("workbooks"),
        train=train,
        responses=responses,
        baseline=baseline,
        validation=ff.validation(responses, baseline),
        confidence=ff.confidence(responses, baseline),
        instrument=study.instrument,
        results=add_keys(study.results, document_codes % 2),
        truth=study.truth,
        coders=study.coders,
        runs=study.runs,
        documents=study.documents.assign(length=1.5),
        replies=[reply | {"id": index} for index, reply in enumerate(study.replies[:9])],
        matrix=np.array([[1.0, 0.0], [0.0, 1.0]]),
        wide=pd.DataFrame({0: [1, 0], 1: [0.5, 1]}, index=[4, 5]),
        sequences=add_keys(pd.DataFrame(sequences), pd.Series([0, 1])),
    )


def get_tables(result):
    """Return the frames among the attributes of a result object."""
    values = [getattr(result, name) for name in dir(result) if not name.startswith("_")]
    return [value for value in values if isinstance(value, pd.DataFrame)]


def read_completed_workbook(data):
    openpyxl = pytest.importorskip("openpyxl")
    sample = ff.coding_sample(data.results, n=10)
    directory = tempfile.mkdtemp(dir=data.directory)
    (path,) = ff.write_coding_sheets(sample, directory, instrument=data.instrument, coders="ann")
    workbook = openpyxl.load_workbook(path)
    for *_, label_cell in workbook.active.iter_rows(min_row=2):
        label_cell.value = "Yes"
    workbook.save(path)
    return ff.read_coding_sheets([path], sample)


# By function name: a function of `data` that returns a frame, or a list of frames.
CASES = {
    "Baseline.to_frame": lambda data: data.baseline.to_frame(),
    "as_wide": lambda data: [
        ff.as_wide(data.results, keep=KEYS),
        ff.as_wide(data.results, truth=data.truth, value="corrected"),
    ],
    "augment": lambda data: ff.augment(data.responses, data.baseline),
    "by_call": lambda data: ff.by_call(data.results, by=KEYS),
    "by_item": lambda data: [
        ff.by_item(data.responses, data.baseline),
        ff.by_item(data.responses, data.train, by=KEYS),
    ],
    "by_student": lambda data: ff.by_student(data.responses, data.baseline, by=KEYS),
    "calibration": lambda data: ff.calibration(data.responses, by=KEYS),
    "coding_sample": lambda data: [
        ff.coding_sample(data.results, n=10, by=KEYS),
        ff.coding_sample(data.results, n=len(data.documents), docs=data.documents),
    ],
    "compare": lambda data: ff.compare(data.responses, data.baseline, by=KEYS),
    "compare_groups": lambda data: ff.compare_groups(data.responses, group="float"),
    "compare_runs": lambda data: ff.compare_runs(data.runs, run="prompt"),
    "confidence": lambda data: get_tables(data.confidence),
    "curve": lambda data: [
        ff.curve(data.responses, data.baseline, x=x, bins=2) for x in ("week", "p_true", "zoned")
    ],
    "datasets.load_coded_documents": lambda data: get_tables(ff.datasets.load_coded_documents()),
    "datasets.simulate_responses": lambda data: list(ff.datasets.simulate_responses(10)),
    "fit_regression": lambda data: ff.fit_regression(
        data.results, "food ~ integer", truth=data.truth
    ),
    "from_labels": lambda data: ff.from_labels(data.coders, data.instrument, keep="coder"),
    "from_logprobs": lambda data: ff.from_logprobs(data.replies, data.instrument),
    "from_sequences": lambda data: [
        ff.from_sequences(
            data.sequences, y_pred="p", keep=sorted({*KEYS, "responses"} - {"period"})
        ),
        ff.from_sequences(data.sequences.head(1), y_pred="p", keep="p", repeats="keep"),
    ],
    "from_wide": lambda data: [
        ff.from_wide(data.matrix, {"first": data.matrix, "second": data.matrix}),
        ff.from_wide(data.wide, data.wide),
    ],
    "inspect_cases": lambda data: ff.inspect_cases(data.results, docs=data.documents),
    "item_report": lambda data: ff.item_report(data.results, diagnostics=True, by=KEYS),
    "plan_sample_size": lambda data: ff.plan_sample_size(
        data.results, truth=data.truth, half_width=0.1
    ),
    "prevalence": lambda data: ff.prevalence(data.results, truth=data.truth),
    "read_coding_sheets": read_completed_workbook,
    "summary": lambda data: ff.summary(data.responses, data.baseline, by=KEYS, metrics=["auc"]),
    "threshold_sensitivity": lambda data: ff.threshold_sensitivity(data.results, by=KEYS),
    "to_responses": lambda data: ff.to_responses(data.results, truth=data.truth),
    "validate_sample": lambda data: get_tables(
        ff.validate_sample(data.results, truth=data.coders, n_boot=100)
    ),
    "validation": lambda data: get_tables(data.validation),
}
# These return their input itself, or no frame.
NAMES_WITHOUT_NEW_FRAME = {
    "Baseline.from_arrays",
    "Baseline.from_counts",
    "FigCResult.to_dict",
    "FigVResult.to_dict",
    "SampleValidation.plot",
    "baseline",
    "check",
    "check_calibration",
    "check_item_results",
    "fractional_information_gain_confidence",
    "fractional_information_gain_validation",
    "scorer",
    "write_coding_sheets",
}


def get_buffers(column):
    """Return the NumPy arrays that store ``column``. Arrow buffers are immutable, and omitted."""
    array = column.array
    buffers = [getattr(array, name, None) for name in ("_ndarray", "_data", "_mask")]
    return [buffer for buffer in buffers if isinstance(buffer, np.ndarray)]


def get_frame_buffers(frames):
    return [buffer for frame in frames for name in frame for buffer in get_buffers(frame[name])]


def compute_frames(name, data):
    with warnings.catch_warnings(action="ignore", category=ff.FigWarning):
        frames = CASES[name](data)
    return frames if isinstance(frames, list) else [frames]


def test_cases_cover_public_functions():
    names = set(find_package_functions("datasets")) - NAMES_WITHOUT_NEW_FRAME

    assert names == set(CASES)


@pytest.mark.parametrize("name", CASES)
def test_result_columns_writable(data, name):
    pickled_baseline = pickle.dumps(data.baseline)
    inputs = [value for value in vars(data).values() if isinstance(value, pd.DataFrame)]
    expected_inputs = deepcopy(inputs)
    frames = compute_frames(name, data)
    expected_frames = deepcopy(frames)

    for frame in frames:
        for column_name in frame:
            frame.loc[frame.index[0], column_name] = frame[column_name].iloc[-1]

    assert pickle.dumps(data.baseline) == pickled_baseline
    actual = [*inputs, *compute_frames(name, data)]
    for frame, expected in zip(actual, [*expected_inputs, *expected_frames], strict=True):
        pd.testing.assert_frame_equal(frame, expected)


@pytest.mark.parametrize("name", CASES)
def test_result_columns_share_no_memory(data, name):
    inputs = [value for value in vars(data).values() if isinstance(value, pd.DataFrame)]
    input_buffers = [data.matrix, *get_frame_buffers(inputs)]

    # Two results overlap if both are views of the state of a Baseline or of a result object.
    buffers = get_frame_buffers([*compute_frames(name, data), *compute_frames(name, data)])

    assert all(buffer.flags.writeable for buffer in buffers)
    assert not any(np.shares_memory(*pair) for pair in combinations(buffers, 2))
    assert not any(np.shares_memory(left, right) for left in buffers for right in input_buffers)


@pytest.mark.filterwarnings("error::pandas.errors.PerformanceWarning")
def test_as_wide_many_items_accepts_new_column():
    item_count = 120
    results = pd.DataFrame(
        {"id": 1, "item": np.arange(item_count).repeat(2), "label": ["yes", "no"] * item_count}
    )
    table = ff.as_wide(results.assign(prob=[0.75, 0.25] * item_count))

    table["weight"] = 1.0

    assert table.shape == (1, item_count + 2)
