"""The advice in error messages, limited to the parameters that the called function has."""

from collections.abc import Collection, Mapping

_SEPARATE_CALLS = "make one call for each"
_ALTERNATIVES = {
    "seeds": [("replicate",), ("within", "by"), ("within",)],
    "data sets": [("dataset",), ("within", "by"), ("within",)],
    "models": [("within", "by"), ("by",)],
}
"""By what a column identifies: the combinations of parameters that declare it, best first."""


def select_advice(parameter_names: Collection[str], advice_by_parameter: Mapping[str, str]) -> str:
    """Join the sentences whose parameter is in ``parameter_names``. Each ends with a space."""
    return "".join(
        f"{advice} " for name, advice in advice_by_parameter.items() if name in parameter_names
    )


def format_stacking_advice(
    parameter_names: Collection[str], kind: str, column_name: object = None
) -> str:
    """Return a sentence on how to declare a column of "seeds", "data sets" or "models"."""
    advice = _SEPARATE_CALLS
    for names in _ALTERNATIVES[kind]:
        if all(name in parameter_names for name in names):
            value = "" if column_name is None else repr(column_name)
            keywords = [f"{name}={value}" for name in reversed(names)]
            target = "their column as " if column_name is None else ""
            advice = f"pass {target}{' and, if train has it, '.join(keywords)}"
            break
    return f"For stacked {kind}, {advice}. "
