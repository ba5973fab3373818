"""The subsets of the test suite, selected by markers, fixtures and backend parameters."""

from collections import defaultdict

CLUSTER_BACKENDS = ("spark", "dask")


def _get_parameters(test):
    return test.callspec.params if hasattr(test, "callspec") else {}


def get_cluster_backend(test):
    """Return the element of ``CLUSTER_BACKENDS`` that ``test`` requires, or None.

    A test requires a backend if it has its marker, uses its fixture, or has it as a parameter.
    """
    string_parameters = [value for value in _get_parameters(test).values() if type(value) is str]
    for backend in CLUSTER_BACKENDS:
        has_marker = test.get_closest_marker(backend) is not None
        if has_marker or f"{backend}_engine" in test.fixturenames or backend in string_parameters:
            return backend
    return None


def is_engine_test(test):
    return test.get_closest_marker("engine") is not None


def _is_release_test(test):
    return get_cluster_backend(test) is not None and not is_engine_test(test)


def select_default(tests):
    """Select the engine tests on every backend, and the other tests on pandas and polars."""

    def is_selected(test):
        parameters = _get_parameters(test)
        backend = parameters.get("make_frame", parameters.get("make_local_frame"))
        return backend in (None, "pandas", "polars") or is_engine_test(test)

    return [test for test in tests if is_selected(test)]


def select_per_change(tests):
    """Select the engine tests on Spark and Dask, and every test on the other backends."""
    return [test for test in tests if not _is_release_test(test)]


def select_release(tests):
    """Select the tests that ``select_per_change`` omits."""
    return [test for test in tests if _is_release_test(test)]


def select_one_case_each(tests):
    """Select one case of each test function that requires no cluster, in round-robin order."""
    cases_by_function = defaultdict(list)
    for test in tests:
        if get_cluster_backend(test) is None:
            cases_by_function[test.path, test.originalname].append(test)
    return [cases[index % len(cases)] for index, cases in enumerate(cases_by_function.values())]


SUBSETS = {
    "default": select_default,
    "all": list,
    "per-change": select_per_change,
    "release": select_release,
    "one-case-each": select_one_case_each,
}
