"""Example studies: short documents, and small language models' replies about them."""

import gzip
import json
import random
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Generic, Literal, NamedTuple, TypeAlias, overload

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv

from fig_frames._columnar.key_column import KeyColumn
from fig_frames._columnar.result_frame import ResultFrame, TableT, build_result_frame
from fig_frames._contracts.exceptions import ReplyWarning
from fig_frames._contracts.parameter_validation import validate_choice
from fig_frames._labels.instrument import Instrument
from fig_frames._replies.from_logprobs import from_logprobs
from fig_frames._sources.entry_points import shorten_traceback
from fig_frames._utils.typing import Library

Shape: TypeAlias = Literal["endorsement", "choice", "scored"]

_DATA_DIRECTORY = Path(__file__).parent / "data"
_INSTRUMENT_ARGUMENTS: dict[str, dict[str, Any]] = {
    "endorsement": {"labels": ["Yes", "No"]},
    "choice": {"labels": ["Food", "Sports", "Weather", "Money"]},
    "scored": {"labels": range(1, 6), "scores": range(1, 6)},
}
_TRUE_LABEL_FUNCTIONS: dict[str, dict[str, Callable[[Mapping[str, Any]], str]]] = {
    "endorsement": {
        "positive": lambda document: "Yes" if document["sentiment"] > 3 else "No",
        "food": lambda document: "Yes" if document["topic"] == "Food" else "No",
        "sports": lambda document: "Yes" if document["topic"] == "Sports" else "No",
    },
    "choice": {"topic": lambda document: str(document["topic"])},
    "scored": {"sentiment": lambda document: str(document["sentiment"])},
}
_ERROR_RATE_BY_CODER = {"simulated_1": 0.03, "simulated_2": 0.05, "simulated_3": 0.08}


class CodedDocuments(NamedTuple, Generic[TableT]):
    """An example study, as returned by :func:`load_coded_documents`."""

    results: TableT
    """One row per document, item and label, ready for ``.items``."""
    instrument: Instrument
    replies: list[dict[str, Any]]
    """The records that ``from_logprobs`` made the results from."""
    documents: TableT
    """``id``, ``text``, and the model-labelled ``topic``, ``sentiment`` and ``question``."""
    truth: TableT
    """``id``, ``item`` and a model-labelled ``label``, for every request."""
    coders: TableT
    """``id``, ``item``, ``coder`` and ``label``: three simulated coders, for every request."""
    runs: TableT | None
    """The results of two prompts, with "A" or "B" in ``prompt``. Prompt A gave ``results``."""
    prompts: dict[str, dict[str, str]] | None
    """The text of each prompt, by prompt and item."""


@overload
def load_coded_documents(
    shape: Shape = ..., *, library: Literal["pandas"] = ...
) -> CodedDocuments[pd.DataFrame]: ...


@overload
def load_coded_documents(
    shape: Shape = ..., *, library: Literal["polars"]
) -> CodedDocuments[pl.DataFrame]: ...


@overload
def load_coded_documents(
    shape: Shape = ..., *, library: Library
) -> CodedDocuments[ResultFrame]: ...


@shorten_traceback
def load_coded_documents(
    shape: Shape = "endorsement",
    *,
    library: Library = "pandas",
) -> CodedDocuments[ResultFrame]:
    """Load one of three small studies, each of which gives one shape of report.

    The documents are model-written sentences, and their reference labels are model-labelled. The
    replies are real. The coders are simulated: each copies the reference labels, but changes
    about 3%, 5% or 8% of them at random. To imitate a coded sample, keep their rows for a random
    sample of the documents.

    Parameters
    ----------
    shape
        ``"endorsement"`` has the top 10 first-token logprobs of google/flan-t5-base for 200
        documents, three yes/no items and two prompts. ``"choice"`` picks one of four topics, and
        ``"scored"`` rates sentiment from 1 to 5. Those two have the top 20 of
        HuggingFaceTB/SmolLM2-360M-Instruct for the first 60 documents and one prompt, so their
        ``runs`` and ``prompts`` are None.
    library
        ``"pandas"`` or ``"polars"``.
    """
    validate_choice("shape", shape, _INSTRUMENT_ARGUMENTS)
    label_functions = _TRUE_LABEL_FUNCTIONS[shape]
    instrument = Instrument(items=list(label_functions), **_INSTRUMENT_ARGUMENTS[shape])
    replies = _read_replies(shape)
    # 5 of the 60 answers in "choice" are off-label, which the caller cannot change.
    with warnings.catch_warnings(action="ignore", category=ReplyWarning):
        results = from_logprobs(replies, instrument, library=library)

    document_ids = {reply["id"] for reply in replies}
    all_documents = pyarrow.csv.read_csv(_DATA_DIRECTORY / "documents.csv").to_pylist()
    documents = [document for document in all_documents if document["id"] in document_ids]
    truth = [
        {"id": document["id"], "item": item, "label": get_label(document)}
        for item, get_label in label_functions.items()
        for document in documents
    ]

    runs = None
    prompts = None
    if shape == "endorsement":
        replies_by_prompt = {"A": replies, "B": _read_replies("endorsement_b")}
        stacked_replies = (
            reply | {"prompt": prompt_name}
            for prompt_name, prompt_replies in replies_by_prompt.items()
            for reply in prompt_replies
        )
        runs = from_logprobs(stacked_replies, instrument, keep="prompt", library=library)
        prompts = json.loads((_DATA_DIRECTORY / "prompts.json").read_bytes())
    return CodedDocuments(
        results,
        instrument,
        replies,
        documents=_build_frame(documents, library),
        truth=_build_frame(truth, library),
        coders=_build_frame(_simulate_coders(truth, instrument), library),
        runs=runs,
        prompts=prompts,
    )


def _read_replies(file_stem: str) -> list[dict[str, Any]]:
    with gzip.open(_DATA_DIRECTORY / f"{file_stem}.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def _build_frame(rows: list[dict[str, Any]], library: Library) -> ResultFrame:
    columns = [KeyColumn(name, pa.array([row[name] for row in rows])) for name in rows[0]]
    return build_result_frame(library, columns, {})


def _simulate_coders(truth: list[dict[str, str]], instrument: Instrument) -> list[dict[str, str]]:
    """Copy each row of ``truth`` once per coder, with a wrong label at the coder's error rate."""
    # Only `random()` is guaranteed to give the same stream in every Python version.
    rng = random.Random(0)
    rows = []
    for request in truth:
        wrong_labels = _list_wrong_labels(request["label"], instrument)
        for coder, error_rate in _ERROR_RATE_BY_CODER.items():
            label = request["label"]
            if rng.random() < error_rate:
                label = wrong_labels[int(rng.random() * len(wrong_labels))]
            rows.append(
                {"id": request["id"], "item": request["item"], "coder": coder, "label": label}
            )
    return rows


def _list_wrong_labels(true_label: str, instrument: Instrument) -> list[str]:
    """Return the other labels or, if the instrument has scores, only the adjacent ones."""
    candidates = instrument.labels
    if instrument.scores:
        index = candidates.index(true_label)
        candidates = candidates[max(index - 1, 0) : index + 2]
    return [label for label in candidates if label != true_label]
