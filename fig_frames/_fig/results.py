"""The result classes of ``validation`` and ``confidence``."""

import html
import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar, Generic, NoReturn, TypedDict, cast

import numpy as np

from fig_frames._columnar.result_frame import TableT, build_result_frame
from fig_frames._engine import AggregateTable
from fig_frames._utils.typing import Array, Library

_COUNT_LABELS = {
    "n": "rows",
    "n_students": "students",
    "n_replicates": "replicates",
    "n_datasets": "data sets",
    "n_unseen": "rows with an unseen item",
    "n_dropped": "rows dropped",
    "n_undefined": "students undefined",
}


class CalibrationResult(TypedDict):
    """The expected calibration error, and the statistics of the non-empty bins."""

    ece: float
    bin_accuracies: list[float]
    bin_confidences: list[float]
    bin_counts: list[int]


def _are_values_equal(left: Any, right: Any) -> bool:
    """Compare two scalars or arrays. NaN, which is an undefined score, equals NaN."""
    left_array = np.asarray(left)
    right_array = np.asarray(right)
    are_floats = left_array.dtype == float and right_array.dtype == float
    return np.array_equal(left_array, right_array, equal_nan=are_floats)


def _format_score(score: float) -> str:
    return "undefined" if math.isnan(score) else f"{score:z.4f}"


class _FigResult(Mapping[str, Any], Generic[TableT]):
    """A read-only mapping of one model's scores, whose keys are also attributes."""

    _score_name: ClassVar[str]
    _mapping_keys: ClassVar[tuple[str, ...]]
    _display_rows: ClassVar[dict[str, tuple[str, str]]]
    """By row label of the repr: the names of the student-weighted and the pooled attribute."""

    n: int
    n_students: int
    n_replicates: int | None = None
    n_datasets: int | None = None
    n_unseen: int
    n_dropped: int
    n_undefined: int
    _library: Library
    _students: AggregateTable

    def __init__(self, **fields: Any) -> None:
        vars(self).update(fields)
        fields[f"{self._score_name}_by_student"].flags.writeable = False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_students": self._students.to_state()}

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        vars(self).update(state, _students=AggregateTable.from_state(state["_students"]))

    def __setattr__(self, name: str, value: object = None) -> NoReturn:
        raise AttributeError(f"A {type(self).__name__} is read-only.")

    __delattr__ = __setattr__

    def __getitem__(self, key: str) -> Any:
        if key not in self._mapping_keys:
            raise KeyError(key)
        return getattr(self, key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._mapping_keys)

    def __len__(self) -> int:
        return len(self._mapping_keys)

    def __eq__(self, other: object) -> bool:
        # Mapping.__eq__ would raise on the array values, whose truth value is ambiguous.
        if not isinstance(other, Mapping):
            return NotImplemented
        if self.keys() != other.keys():
            return False
        return all(_are_values_equal(self[key], other[key]) for key in self)

    def to_dict(self) -> dict[str, Any]:
        """Convert the mapping to a dict, with writable copies of the arrays."""
        result = {}
        for key in self._mapping_keys:
            value = getattr(self, key)
            result[key] = value.copy() if type(value) is np.ndarray else value
        return result

    @cached_property
    def student_ids(self) -> Array:
        """The distinct student IDs, sorted. A composite ID is a tuple."""
        key_columns = self._students.key_list
        ids: Array
        if len(key_columns) == 1:
            ids = np.array(key_columns[0].values)
        else:
            id_tuples = zip(*(key.to_list() for key in key_columns), strict=True)
            ids = np.fromiter(id_tuples, object)
        ids.flags.writeable = False
        return ids

    @property
    def by_student(self) -> TableT:
        """A table of the student key, ``n`` and the student's score."""
        scores = self[f"{self._score_name}_by_student"]
        columns = {"n": self._students["n"].copy(), self._score_name: scores.copy()}
        table = self._students.select().with_columns(**columns)
        return cast("TableT", table.to_result_frame(self._library))

    @property
    def summary(self) -> TableT:
        """The scores and the counts as a table of one row."""
        displayed_names = chain.from_iterable(self._display_rows.values())
        score_names = [name for name in displayed_names if name.startswith(self._score_name)]
        values = {name: getattr(self, name) for name in [*score_names, *_COUNT_LABELS]}
        columns = {name: np.array([value]) for name, value in values.items() if value is not None}
        return cast("TableT", build_result_frame(self._library, [], columns))

    def _format_rows(self) -> list[list[str]]:
        """Return the header and then the rows of the repr's table, each as three strings."""
        title = self._score_name.upper().replace("_", "-")
        rows = [[title, "student-weighted", "pooled"]]
        for label, attribute_names in self._display_rows.items():
            scores = [_format_score(getattr(self, name)) for name in attribute_names]
            rows.append([label, *scores])
        return rows

    def _format_footer(self) -> str:
        """Format the nonzero counts, and the ECE if it was computed."""
        counts = {label: getattr(self, name) for name, label in _COUNT_LABELS.items()}
        entries = [f"{label}: {count:,}" for label, count in counts.items() if count]
        calibration = self.get("calibration")
        if calibration:
            entries.append(f"ECE: {calibration['ece']:.4f}")
        return "; ".join(entries)

    def __repr__(self) -> str:
        rows = self._format_rows()
        lines = [f"{label:<12}{mean:>16}{pooled:>11}" for label, mean, pooled in rows]
        return "\n".join([*lines, self._format_footer()])

    def _repr_html_(self) -> str:
        header, *rows = self._format_rows()
        header_html = "".join(f"<th>{cell}</th>" for cell in header)
        body_html = "".join(
            f"<tr><th>{label}</th><td>{mean}</td><td>{pooled}</td></tr>"
            for label, mean, pooled in rows
        )
        return (
            f"<table><thead><tr>{header_html}</tr></thead><tbody>{body_html}</tbody></table>"
            f"<small>{html.escape(self._format_footer())}</small>"
        )


class FigVResult(_FigResult[TableT]):
    """FIG-V of one model: a read-only mapping whose keys are also attributes.

    Attributes
    ----------
    fig_v, fig_v_pooled : float
        The mean over students, and the score pooled over all rows. NaN if undefined.
    fig_v_by_student, student_ids : numpy.ndarray
        Each student's score, in the order of the sorted IDs. With ``replicate``, it is their mean
        over the replicates. With ``dataset``, an ID is a tuple that starts with the data set.
    calibration : CalibrationResult or None
        None unless ``calibration=True`` was passed.
    fig_v_baseline, fig_v_pooled_baseline : float
        The scores of the base rates on the same rows. These and the following attributes are not
        keys of the mapping.
    gain, gain_pooled : float
        The score of the model minus that of the base rates.
    n, n_students : int
        The numbers of scored rows and students, including students whose FIG is undefined.
    n_replicates, n_datasets : int or None
        The numbers of replicates and data sets, if they were declared.
    n_unseen, n_dropped, n_undefined : int
        The numbers of rows whose item is not in train, of dropped eval rows, and of students
        whose FIG is undefined.
    """

    __module__ = "fig_frames"  # Pickles refer to the public import path, which is stable.
    _score_name = "fig_v"
    _mapping_keys = ("fig_v_pooled", "fig_v", "fig_v_by_student", "student_ids", "calibration")
    _display_rows: ClassVar = {
        "model": ("fig_v", "fig_v_pooled"),
        "base rates": ("fig_v_baseline", "fig_v_pooled_baseline"),
        "gain": ("gain", "gain_pooled"),
    }

    fig_v: float
    fig_v_pooled: float
    fig_v_baseline: float
    fig_v_pooled_baseline: float
    fig_v_by_student: Array
    calibration: CalibrationResult | None

    @property
    def gain(self) -> float:
        return self.fig_v - self.fig_v_baseline

    @property
    def gain_pooled(self) -> float:
        return self.fig_v_pooled - self.fig_v_pooled_baseline


class FigCResult(_FigResult[TableT]):
    """FIG-C of one model: a read-only mapping whose keys are also attributes.

    Attributes
    ----------
    fig_c, fig_c_pooled : float
        The mean over students, and the score pooled over all rows. NaN if undefined.
    fig_c_by_student, student_ids : numpy.ndarray
        Each student's score, in the order of the sorted IDs.
    n, n_students, n_replicates, n_datasets, n_unseen, n_dropped, n_undefined : int
        As in :class:`FigVResult`.
    """

    __module__ = "fig_frames"
    _score_name = "fig_c"
    _mapping_keys = ("fig_c_pooled", "fig_c", "fig_c_by_student", "student_ids")
    _display_rows: ClassVar = {"model": ("fig_c", "fig_c_pooled")}

    fig_c: float
    fig_c_pooled: float
    fig_c_by_student: Array
