import matplotlib.pyplot as plt
import pytest

from tests.plot.fixtures import RESPONSES
from tests.utils.frames import CONVERTERS


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(params=["pandas", "lazy"])
def responses(request):
    """Return ``RESPONSES`` on two backends.

    The plots read only result tables, which are either pandas or polars frames.
    """
    return CONVERTERS[request.param](RESPONSES)
