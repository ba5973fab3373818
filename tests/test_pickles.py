"""Pickles name public modules only, so that moving a private module breaks none."""

import io
import pickle

import pytest

import fig_frames as ff

TRAIN, RESPONSES = ff.datasets.simulate_responses(n_students=20, n_items=8)
PUBLIC_MODULES = {
    "fig_frames",
    "fig_frames.datasets",
    "fig_frames.schemas.checks",
    "fig_frames.torch",
}
WARNING_NAMES = [name for name in ff.__all__ if name.endswith("Warning")]


class ModuleRecordingUnpickler(pickle.Unpickler):
    def __init__(self, data):
        super().__init__(io.BytesIO(data))
        self.module_names = set()

    def find_class(self, module_name, name):
        self.module_names.add(module_name)
        return super().find_class(module_name, name)


def create_instrument_with_cached_matcher():
    example = ff.datasets.load_coded_documents()
    example.results.items.report(example.instrument)
    return example.instrument


def create_sample_validation():
    example = ff.datasets.load_coded_documents()
    return example.results.items.validate_sample(truth=example.truth, n_boot=100)


def create_contract_error():
    with pytest.raises(ff.ContractError) as error_info:
        RESPONSES.assign(y=7).fig.check()
    return error_info.value


def create_torch_metric():
    pytest.importorskip("torchmetrics", reason="requires the extra 'torch'")
    from fig_frames.torch import FigV

    metric = FigV(TRAIN.fig.baseline())
    metric.update([0.8], [1], item_id=[1], student_id=["a"])
    return metric


FACTORIES = {
    "Baseline": TRAIN.fig.baseline,
    "FigVResult": lambda: RESPONSES.fig.validation(TRAIN),
    "FigCResult": lambda: RESPONSES.fig.confidence(TRAIN),
    "Scorer": lambda: ff.scorer(RESPONSES),
    "Instrument": create_instrument_with_cached_matcher,
    "SampleValidation": create_sample_validation,
    "ContractError": create_contract_error,
    "Responses": lambda: ff.datasets.simulate_responses(2),
    "CodedDocuments": lambda: ff.datasets.load_coded_documents("choice"),
    "FigV": create_torch_metric,
    "schema": lambda: ff.schemas.item_results("pandas", instrument=ff.Instrument(["a", "b"])),
    **{name: getattr(ff, name) for name in WARNING_NAMES},
}


@pytest.mark.parametrize("name", FACTORIES)
def test_pickle_names_no_private_module(name):
    instance = FACTORIES[name]()
    unpickler = ModuleRecordingUnpickler(pickle.dumps(instance))

    assert type(unpickler.load()) is type(instance)
    package_modules = {name for name in unpickler.module_names if name.startswith("fig_frames")}
    assert package_modules
    assert package_modules <= PUBLIC_MODULES


def test_contract_error_round_trip_preserves_failure_cases():
    error = create_contract_error()
    error.add_note("context")

    actual = pickle.loads(pickle.dumps(error))

    assert str(actual) == str(error)
    assert actual.__notes__ == ["context"]
    assert actual.failure_cases.equals(error.failure_cases)
