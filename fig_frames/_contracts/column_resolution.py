"""Resolution of the column name that a keyword gives, against the columns of a frame."""

import difflib
from collections.abc import Collection, Hashable, Sequence

from fig_frames._contracts.exceptions import ContractError, FailureCases
from fig_frames._utils.formatting import format_values
from fig_frames._utils.typing import Library

_CSV_SEPARATORS = (";", "\t", "|", ",")
_DERIVED_COLUMNS = ("p_base", "h_base", "unseen", "h_pred", "bce", "selectmasks", "is_repeat")
"""Columns that ``augment`` or pyKT add. An error never suggests them."""
_DATASHOP_ITEM_KEY = ["Problem Name", "Step Name"]
"""DataShop scores steps, whose names are unique only within a problem."""
_PYKT_COLUMNS = ("uid", "responses")
_USUAL_NAMES = {
    "student_id": "studentid userid anonstudentid learnerid uid student user learner personid "
    "itestid",
    "item_id": "itemid problemid questionid qid exerciseid contentid item problem question "
    "questions problemname stepname exercise concepts",
    "y": "y correct iscorrect answeredcorrectly correctfirstattempt ytrue outcome response "
    "responses label",
    "y_pred": "ypred pred prediction predicted yprob yhat yscore prob probability pcorrect",
    "id": "id docid documentid textid doc document",
    "item": "item question questionid itemid task",
    "label": "label answer option category",
    "prob": "prob probability",
}
"""By keyword: what public data sets call that column, in lower case and without separators."""


def _normalize_name(name: Hashable) -> Hashable:
    # Some CSV readers leave the byte-order mark at the start of the first column's name.
    return name.lstrip("\ufeff").strip().casefold() if isinstance(name, str) else name


def find_matching_columns(name: Hashable, column_names: Sequence[Hashable]) -> list[Hashable]:
    """Return the exact matches of ``name``, or else those that ignore case and outer whitespace."""
    exact_matches = [column_name for column_name in column_names if column_name == name]
    if exact_matches:
        return exact_matches
    normalized_name = _normalize_name(name)
    return [
        column_name
        for column_name in column_names
        if _normalize_name(column_name) == normalized_name
    ]


def _find_suggestions(
    missing_columns: Sequence[tuple[str, Hashable]], candidates: Sequence[str]
) -> dict[tuple[str, Hashable], str]:
    """Return the candidate that each ``(keyword, name)`` most likely means, where there is one.

    A candidate is suggested once. A usual name takes precedence over a similar spelling.
    """
    suggestions: dict[tuple[str, Hashable], str] = {}
    for find_candidate in (_find_usual_name, _find_similar_name):
        for keyword, name in missing_columns:
            if (keyword, name) in suggestions:
                continue
            unused = [column for column in candidates if column not in suggestions.values()]
            suggestion = find_candidate(keyword, name, unused)
            if suggestion is not None:
                suggestions[keyword, name] = suggestion
    return suggestions


def _find_usual_name(keyword: str, name: Hashable, candidates: Sequence[str]) -> str | None:
    """Return the candidate that has the letters of ``name``, or else a synonym of a usual name."""
    base_keyword = keyword.removeprefix("train_").removeprefix("truth_")
    usual_names = _USUAL_NAMES.get(base_keyword, "").split()
    letters = _strip_separators(name)
    candidates_by_letters = {_strip_separators(candidate): candidate for candidate in candidates}
    for synonym in [letters, *(usual_names if letters in usual_names else [])]:
        if synonym in candidates_by_letters:
            return candidates_by_letters[synonym]
    return None


def _find_similar_name(keyword: str, name: Hashable, candidates: Sequence[str]) -> str | None:
    """Return a candidate that contains or resembles ``name``, or else a usual name."""
    matches = [candidate for candidate in candidates if str(name) in candidate.split("_")]
    matches += difflib.get_close_matches(str(name), candidates, n=1, cutoff=0.75)
    if matches:
        return matches[0]
    return _find_usual_name(keyword, keyword.removeprefix("train_"), candidates)


def _strip_separators(name: Hashable) -> str:
    return "".join(filter(str.isalnum, str(name).casefold()))


def build_missing_columns_error(
    missing_columns: Sequence[tuple[str, Hashable]],
    column_names: Sequence[Hashable],
    role: str,
    library: Library,
    index_names: Sequence[Hashable],
    reserved_names: Collection[Hashable],
) -> ContractError:
    """Build one error for all ``(keyword, name)`` pairs, which suggests no ``reserved_names``."""
    string_names = [str(column_name) for column_name in column_names]
    excluded_names = [*reserved_names, *_DERIVED_COLUMNS]
    candidates = [name for name in string_names if not find_matching_columns(name, excluded_names)]
    suggestions = _find_suggestions(missing_columns, candidates)
    hints = []
    for keyword, name in missing_columns:
        separator = _find_unparsed_separator(name, string_names)
        suggestion = suggestions.get((keyword, name))
        if name in index_names:
            hints.append(f"{name!r} is in the index: call reset_index() first.")
        elif separator is not None:
            hints.append(
                f"The file may have been read with the wrong separator: try {separator!r}."
            )
        elif suggestion == _DATASHOP_ITEM_KEY[0] and _DATASHOP_ITEM_KEY[1] in candidates:
            hints.append(f"Did you mean {keyword}={_DATASHOP_ITEM_KEY!r}?")
        elif suggestion is not None:
            hints.append(f"Did you mean {keyword}={suggestion!r}?")
        else:
            hints.append(f"Pass the name of the {name!r} column as {keyword}=.")
    if role != "sequences" and set(_PYKT_COLUMNS) <= set(string_names):
        hints = ["It appears to have one row per sequence: convert it with ff.from_sequences()."]
    has_generated_names = any(
        name.startswith(("Unnamed: ", "_duplicated_")) for name in string_names
    )
    if has_generated_names or (len(string_names) == 1 and separator is None):
        hints.append("If the file has lines above its header, skip them when reading it.")

    names = list(dict.fromkeys(name for _, name in missing_columns))
    message = (
        f"The {role} frame has no column{'s' * (len(names) > 1)} {format_values(names, 20)}. "
        f"Its columns are: {format_values(column_names, 20) or 'none'}. "
        + " ".join(dict.fromkeys(hints))
    )
    return ContractError(message, FailureCases("column_in_dataframe", None, names, None, library))


def _find_unparsed_separator(name: Hashable, column_names: list[str]) -> str | None:
    """Return a CSV separator that occurs in the only column's name, or next to ``name``."""
    for separator in _CSV_SEPARATORS:
        for column_name in column_names:
            fields = column_name.split(separator)
            if len(fields) > 1 and (len(column_names) == 1 or find_matching_columns(name, fields)):
                return separator
    return None
