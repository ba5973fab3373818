import pytest

from tests.releases.fixtures import copy_by_pickle, load_pickle


@pytest.fixture(params=["stored", "repickled"])
def load_object(request):
    """Return a function that loads a stored pickle, without or with a second round trip."""
    if request.param == "stored":
        return load_pickle
    return lambda file_name: copy_by_pickle(load_pickle(file_name))
