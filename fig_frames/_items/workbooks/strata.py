"""Detection of the columns of a sample that would show the coders its strata."""

from collections.abc import Hashable, Sequence

from fig_frames._items.workbooks.sample_table import SampleTable

_MIN_DOCUMENTS_PER_STRATUM = 2
"""On average. A column with a value for each document, such as the text, is not a stratum."""


def find_stratum_columns(table: SampleTable, names: Sequence[Hashable]) -> list[Hashable]:
    """Return those of ``names`` that define the strata, as far as ``sample_prob`` shows them.

    ``coding_sample`` puts the columns of ``by`` first, and then any cluster and the ID. So the
    strata are the fewest leading columns that determine ``sample_prob``. A column in any position
    also counts if its values correspond one-to-one to those of ``sample_prob``.
    """
    probability_count = _count_distinct(table, ["sample_prob"])
    if probability_count == 1:
        return []
    max_stratum_count = _count_distinct(table, [table.id_name]) / _MIN_DOCUMENTS_PER_STRATUM

    def is_stratification(columns: Sequence[Hashable]) -> bool:
        stratum_count = _count_distinct(table, columns)
        determines_probability = stratum_count == _count_distinct(table, [*columns, "sample_prob"])
        return determines_probability and stratum_count <= max_stratum_count

    id_index = table.column_names.index(table.id_name)
    prefixes = (table.column_names[:length] for length in range(1, id_index + 1))
    by_names = next(filter(is_stratification, prefixes), [])
    return [
        name
        for name in names
        if (name in by_names and _count_distinct(table, [name]) > 1)
        or (_count_distinct(table, [name]) == probability_count and is_stratification([name]))
    ]


def _count_distinct(table: SampleTable, names: Sequence[Hashable]) -> int:
    return len(set(zip(*map(table.get_texts, names), strict=True)))
