"""Parsing of a regression formula, and the variables that it names."""

import ast
import builtins
import re
from collections.abc import Collection
from typing import Any

from fig_frames._utils.optional_imports import import_optional

_QUOTED_PATTERN = re.compile(
    r"""
    `(?P<backticks>[^`]+)`
    | \bQ\(\s*(?P<quote>["'])(?P<q_call>.+?)(?P=quote)\s*\)
    | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*'  # A string literal, whose backticks are text.
    """,
    re.VERBOSE,
)
_PLACEHOLDER_PATTERN = re.compile(r"_quoted_\d+_")


class RegressionFormula:
    """A formula with one outcome.

    Each quoted name is replaced with a placeholder identifier before formulaic parses the formula,
    so no character of a name is ever evaluated.
    """

    def __init__(self, text: str) -> None:
        formulaic = import_optional("formulaic", "regression")
        if not isinstance(text, str):
            raise TypeError(
                f"`formula` must be a string, such as 'positive ~ source'; got a "
                f"{type(text).__name__}."
            )
        self.text = text
        self._name_by_placeholder: dict[str, str] = {}
        try:
            parsed = formulaic.Formula(_QUOTED_PATTERN.sub(self._replace_quoted_name, text))
        except (formulaic.errors.FormulaicError, SyntaxError) as error:
            cause = self.restore_names(str(error).partition("\n")[0])
            raise ValueError(
                f"`formula` cannot be parsed: {text!r}. {cause} Put backticks around a name that "
                "is not a Python identifier."
            ) from None

        self.outcome: Any = getattr(parsed, "lhs", None)
        self.predictors: Any = getattr(parsed, "rhs", None)
        sides: tuple[Any, Any] = (self.outcome, self.predictors)
        if not all(isinstance(side, formulaic.SimpleFormula) and len(side) for side in sides):
            raise ValueError(f"`formula` must have the form 'outcome ~ predictors'; got {text!r}.")

        self._function_names = {*formulaic.transforms.TRANSFORMS, *vars(builtins)}
        factors = [factor for side in sides for term in side for factor in term.factors]
        self.identifiers = list(dict.fromkeys(_find_factor_identifiers(factors)))
        """The identifiers that the formula reads as values, which include ``np`` in ``np.pi``."""
        self.untransformed_identifiers = {
            factor.expr for factor in factors if factor.eval_method.value == "lookup"
        }
        """Those that are a factor by themselves."""
        self.categorical_identifiers = {
            match[1] for factor in factors for match in re.finditer(r"^C\((\w+)[,)]", factor.expr)
        }
        """Those that are the first argument of ``C``."""

    def _replace_quoted_name(self, match: re.Match[str]) -> str:
        name = match["backticks"] or match["q_call"]
        if name is None:
            return match[0]
        for placeholder, known_name in self._name_by_placeholder.items():
            if known_name == name:
                return placeholder
        placeholder = f"_quoted_{len(self._name_by_placeholder)}_"
        self._name_by_placeholder[placeholder] = name
        return placeholder

    def restore_names(self, text: str) -> str:
        """Replace each placeholder in ``text`` with the name that the user quoted."""
        return _PLACEHOLDER_PATTERN.sub(
            lambda match: self._name_by_placeholder.get(match[0], match[0]), text
        )

    def get_names(self) -> list[str]:
        """Return the distinct names of ``identifiers``."""
        return list(dict.fromkeys(map(self.restore_names, self.identifiers)))

    def find_unknown_names(self, known_names: Collection[str]) -> list[str]:
        """Return the names that are neither in ``known_names`` nor a function or a module."""
        return [
            self.restore_names(identifier)
            for identifier in self.identifiers
            if self.restore_names(identifier) not in known_names
            and (
                identifier in self.untransformed_identifiers
                or identifier not in self._function_names
            )
        ]

    def is_name_in_side(self, name: str, side: Any) -> bool:
        """Return whether ``side``, which is ``outcome`` or ``predictors``, reads ``name``."""
        factors = [factor for term in side for factor in term.factors]
        return name in map(self.restore_names, _find_factor_identifiers(factors))

    def is_name_in_expression(self, name: str, expression: str) -> bool:
        return name in map(self.restore_names, _find_identifiers(expression))


def _find_factor_identifiers(factors: list[Any]) -> list[str]:
    identifiers = []
    for factor in factors:
        if factor.eval_method.value == "lookup":
            identifiers.append(factor.expr)
        elif factor.eval_method.value == "python":
            identifiers.extend(_find_identifiers(factor.expr))
    return identifiers


def _find_identifiers(expression: str) -> list[str]:
    """Return the identifiers that the Python ``expression`` reads, except those that it calls."""
    nodes = list(ast.walk(ast.parse(expression, mode="eval")))
    called_nodes = {node.func for node in nodes if isinstance(node, ast.Call)}
    return [node.id for node in nodes if isinstance(node, ast.Name) and node not in called_nodes]
