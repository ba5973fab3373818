"""Builders of small replies, records and answer frames."""

import itertools
import math
import re

import polars as pl
import pytest

import fig_frames as ff

YES_NO = ff.Instrument(labels=["Yes", "No"])
# A step that emits "No", and the probabilities that it gives the labels of ``YES_NO``.
ANSWER_STEP = {"No": 0.8, "Yes": 0.2}
ANSWER_PROBABILITIES = [0.2, 0.8]

ignore_fig_warnings = pytest.mark.filterwarnings("ignore::fig_frames.FigWarning")
ignore_reply_warnings = pytest.mark.filterwarnings("ignore::fig_frames.ReplyWarning")


def _build_candidate(token, probability):
    token_bytes = token if isinstance(token, bytes) else token.encode()
    return {
        "token": token_bytes.decode(errors="ignore"),
        "logprob": math.log(probability),
        "bytes": list(token_bytes),
    }


def build_logprob_entries(*steps):
    """Build one logprob entry in OpenAI's format for each generation step.

    A step is either a token (str or bytes) with probability 1, or a dict from token to
    probability, whose first key is the emitted token.
    """
    entries = []
    for step in steps:
        distribution = step if isinstance(step, dict) else {step: 1.0}
        candidates = list(itertools.starmap(_build_candidate, distribution.items()))
        entries.append(candidates[0] | {"top_logprobs": candidates})
    return entries


def build_chat_reply(*steps, finish_reason=None, **message_fields):
    """Build a chat completion from ``steps``, which are as in ``build_logprob_entries``."""
    choice = {
        "message": message_fields,
        "logprobs": {"content": build_logprob_entries(*steps)},
        "finish_reason": finish_reason,
    }
    return {"choices": [choice]}


def get_logprob_entries(chat_reply):
    """Return the list of logprob entries in ``chat_reply``, without copying it."""
    return chat_reply["choices"][0]["logprobs"]["content"]


def build_records(*replies, item="q"):
    """Build one record per reply, with the reply's index as the document ID."""
    return [{"id": index, "item": item, "response": reply} for index, reply in enumerate(replies)]


def build_answers(*answers, **columns):
    """Build a polars frame with one document per answer. ``columns`` adds or replaces columns."""
    return pl.DataFrame({"id": range(len(answers)), "item": "q", "label": answers} | columns)


def parse_reply(reply, instrument=YES_NO, **options):
    """Call ``from_logprobs`` on one reply. ``instrument`` may also be a sequence of labels."""
    if not isinstance(instrument, ff.Instrument):
        instrument = ff.Instrument(labels=instrument)
    return ff.from_logprobs(build_records(reply), instrument, library="polars", **options)


def parse_probabilities(reply, instrument=YES_NO, **options):
    """Return the ``prob`` column of ``parse_reply`` as a list, in label order."""
    return parse_reply(reply, instrument, **options)["prob"].to_list()


def _parse_texts_without_logprobs(texts, instrument, items="q", **options):
    return ff.from_labels(build_answers(*texts, item=items), instrument, **options)


def _parse_texts_with_logprobs(texts, instrument, items="q", **options):
    """Call ``from_logprobs`` on replies that emit ``texts``, with one word or symbol per token."""
    reply_by_text = {}
    for text in set(texts):
        steps = [{token: 1.0, "~": 1e-12} for token in re.findall(r" ?\w+|[\s\S]", text)]
        reply_by_text[text] = build_chat_reply(*steps, content=text, finish_reason="stop")
    records = build_records(*map(reply_by_text.get, texts))
    if items != "q":
        records = [record | {"item": item} for record, item in zip(records, items, strict=True)]
    return ff.from_logprobs(records, instrument, library="polars", **options)


parametrize_parse_texts = pytest.mark.parametrize(
    "parse_texts",
    [_parse_texts_without_logprobs, _parse_texts_with_logprobs],
    ids=["from_labels", "from_logprobs"],
)

AMBIGUOUS = "<ambiguous>"
FAILED = "<failed>"


def list_outcomes(results):
    """Return each request's label, None if it is off-label, or ``AMBIGUOUS`` or ``FAILED``."""
    outcome_by_id = {}
    for document_id, label, probability, error in results["id", "label", "prob", "error"].rows():
        if error is not None:
            outcome_by_id[document_id] = AMBIGUOUS if "ambiguous" in error else FAILED
        elif probability > 0.5:
            outcome_by_id[document_id] = label
        else:
            outcome_by_id.setdefault(document_id, None)
    return list(outcome_by_id.values())


def encode_one_hot(label, labels):
    """Return 1 for ``label`` and 0 for the other ``labels``. None gives all zeros."""
    return [int(candidate == label) for candidate in labels]


def tokenize_randomly(rng, text):
    """Split the UTF-8 encoding of ``text`` at random offsets, which may be inside a character."""
    text_bytes = text.encode()
    split_offsets = [offset for offset in range(1, len(text_bytes)) if rng.random() < 0.5]
    boundaries = [0, *split_offsets, len(text_bytes)]
    return [text_bytes[start:end] for start, end in itertools.pairwise(boundaries)]
