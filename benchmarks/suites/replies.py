"""``from_logprobs`` and ``from_labels`` against peers that build their table without validation."""

import pandas as pd
import polars as pl
from openai.types.chat import ChatCompletion
from polars.testing import assert_frame_equal

import fig_frames as ff
from benchmarks.data import generate_answers
from benchmarks.peers import replies
from benchmarks.reporting import (
    format_comparison,
    format_count,
    format_milliseconds,
    print_header,
    print_row,
)
from benchmarks.timing import time_interleaved

_VOCABULARY = "Yes No yes no The I Y N It This Answer Based A Sure Not In There YES ** True".split()  # noqa: SIM905
_PROSE_TOKENS = ["The", " text", " names", " soup", ".", " Verdict", ":"]


def _build_token(candidates):
    """Return the logprobs of one position, at which the first of ``candidates`` was sampled."""
    top_logprobs = [
        {"token": candidate, "logprob": -0.7 * (rank + 1), "bytes": list(candidate.encode())}
        for rank, candidate in enumerate(candidates)
    ]
    return top_logprobs[0] | {"top_logprobs": top_logprobs}


def _build_reply(reply_index, reasoning_tokens=()):
    """Return a chat completion as a dict. Every third reply answers "No"."""
    labels = _VOCABULARY[:2]
    if reply_index % 3 == 0:
        labels.reverse()
    answer_token = _build_token(labels + _VOCABULARY[2:])
    tokens = [*reasoning_tokens, answer_token, _build_token([".", *_VOCABULARY[1:]])]
    choice = {
        "index": 0,
        "finish_reason": "stop",
        "message": {"role": "assistant", "content": "".join(token["token"] for token in tokens)},
        "logprobs": {"content": tokens},
    }
    return {"id": "c", "created": 0, "model": "m", "object": "chat.completion", "choices": [choice]}


def _build_reasoning_tokens(token_count):
    tokens = [_build_token(["<think>"])]
    for index in range(token_count):
        word = _VOCABULARY[index % len(_VOCABULARY)]
        tokens.append(_build_token([f" {word}", *_VOCABULARY[1:]]))
    tokens.append(_build_token(["</think>"]))
    return tokens


def _iter_reply_formats(settings):
    """Yield the name of each format, distinct replies in it, the peer's parser, and our options."""
    reply_indices = range(settings.distinct_reply_count)
    dict_replies = [_build_reply(index) for index in reply_indices]
    yield "Dicts", dict_replies, replies.parse_dict_reply, {}

    sdk_replies = [ChatCompletion(**reply) for reply in dict_replies]
    yield "SDK objects", sdk_replies, replies.parse_sdk_reply, {}

    reasoning_tokens = _build_reasoning_tokens(settings.reasoning_token_count)
    reasoning_replies = [_build_reply(index, reasoning_tokens) for index in reply_indices]
    name = f"Dicts, after {settings.reasoning_token_count:,} reasoning tokens"
    yield name, reasoning_replies, replies.parse_reasoning_reply, {}

    prose_tokens = [_build_token([text, *_VOCABULARY[1:]]) for text in _PROSE_TOKENS]
    prose_replies = [_build_reply(index, prose_tokens) for index in reply_indices]
    options = {"pattern": replies.PATTERN}
    yield "Dicts, with pattern=", prose_replies, replies.parse_pattern_reply, options


def iter_logprobs_inputs(settings):
    """Yield the name of a format, the records, the peer's parser, and our options."""
    for name, distinct_replies, parse_reply, options in _iter_reply_formats(settings):
        for reply_count in settings.reply_counts:
            records = []
            for index in range(reply_count):
                reply = distinct_replies[index % len(distinct_replies)]
                records.append({"id": index, "item": "food", "response": reply})
            yield name, records, parse_reply, options


def _time_from_logprobs(records, parse_reply, options, settings):
    instrument = ff.Instrument(labels=replies.LABELS)
    actual = ff.from_logprobs(records, instrument, **options)
    expected = replies.parse_records(records, parse_reply)
    pd.testing.assert_frame_equal(actual.drop(columns="error"), expected.drop(columns="error"))
    contenders = {
        "fig_frames": lambda: ff.from_logprobs(records, instrument, **options)["prob"].sum(),
        "peer": lambda: replies.parse_records(records, parse_reply)["prob"].sum(),
    }
    return time_interleaved(contenders, settings, round_count=5)


def iter_label_inputs(settings):
    """Yield the name of a backend, the row count, the frame of answers, and the peer."""
    for row_count in settings.answer_counts:
        answers = generate_answers(row_count, replies.LABEL_BY_ANSWER)
        yield "pandas", row_count, answers.to_pandas(), replies.encode_answers_pandas
        yield "polars", row_count, answers, replies.encode_answers_polars
        yield "lazy", row_count, answers.lazy(), replies.encode_answers_polars


def _normalize_results(results):
    """Return the keys and probabilities of a pandas or polars frame, as a sorted polars frame."""
    keys = ["id", "item", "label"]
    return pl.DataFrame({name: results[name].to_numpy() for name in [*keys, "prob"]}).sort(keys)


def _time_from_labels(answers, run_peer, settings):
    instrument = ff.Instrument(labels=replies.LABELS)
    actual = _normalize_results(ff.from_labels(answers, instrument))
    expected = _normalize_results(run_peer(answers))
    assert_frame_equal(actual, expected, check_exact=True)
    contenders = {
        "fig_frames": lambda: ff.from_labels(answers, instrument)["prob"].sum(),
        "peer": lambda: run_peer(answers)["prob"].sum(),
    }
    return time_interleaved(contenders, settings, round_count=5)


# Each long answer has a start, a fragment that is repeated, an end, and the options that read it.
_LONG_ANSWERS = {
    "Prose": ("Yes. ", "The text names soup, and it is hot. ", "", {}),
    "Repeated label": ("Yes", ", yes", "", {}),
    "Punctuation": ("Yes", ".", "", {}),
    "Reasoning": ("<think>", "No, wait. ", "</think>Yes", {}),
    "JSON": ('{"why": "', "No, wait. ", '", "q": "Yes"}', {}),
    "after=": ("", "Answer: No. ", "Answer: Yes", {"after": "Answer:"}),
    "pattern=": ("", "I say No. ", "I say Yes", {"pattern": r"say (\w+)"}),
}


def _time_long_answer(text, options, settings):
    instrument = ff.Instrument(labels=replies.LABELS)
    answers = pl.DataFrame({"id": 1, "item": "q", "label": text})
    assert ff.from_labels(answers, instrument, **options)["prob"].to_list() == [1, 0]
    contenders = {"fig_frames": lambda: ff.from_labels(answers, instrument, **options)["prob"][0]}
    return time_interleaved(contenders, settings, round_count=3)["fig_frames"]


def run_suite(settings):
    title = "from_logprobs: milliseconds"
    print_header(title, "Replies", "Count", "Ours", "Python loop", "Speedup")
    for name, records, parse_reply, options in iter_logprobs_inputs(settings):
        seconds = _time_from_logprobs(records, parse_reply, options, settings)
        cells = format_comparison(seconds["fig_frames"], seconds["peer"])
        print_row(name, format_count(len(records)), *cells)

    print_header("from_labels: milliseconds", "Backend", "Rows", "Ours", "Peer", "Speedup")
    for backend, row_count, answers, run_peer in iter_label_inputs(settings):
        seconds = _time_from_labels(answers, run_peer, settings)
        cells = format_comparison(seconds["fig_frames"], seconds["peer"])
        print_row(backend, format_count(row_count), *cells)

    title = "from_labels on one answer: milliseconds by number of characters"
    print_header(title, "Answer", *map(format_count, settings.answer_lengths))
    for name, (start, fragment, end, options) in _LONG_ANSWERS.items():
        cells = []
        for length in settings.answer_lengths:
            text = start + fragment * (length // len(fragment)) + end
            cells.append(format_milliseconds(_time_long_answer(text, options, settings)))
        print_row(name, *cells)
