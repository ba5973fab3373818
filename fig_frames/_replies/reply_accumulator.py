"""The decoding of each record of ``from_logprobs``, and the checks that need all replies."""

import math
from array import array
from collections import Counter
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from fig_frames._columnar.key_column import KeyColumn
from fig_frames._columnar.key_encoding import encode_key_column
from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._columnar.vectors import to_arrow
from fig_frames._contracts.exceptions import ContractError
from fig_frames._replies.adapters.decisions import Decision, read_options
from fig_frames._replies.adapters.providers import describe_error, parse_probs, parse_reply
from fig_frames._replies.adapters.reply_model import (
    FROM_LABELS_HINT,
    TEXT_ONLY_REASON,
    FailedRequestError,
    InvalidRecordError,
    UnreadAnswerError,
)
from fig_frames._replies.adapters.whitespace import restore_whitespace
from fig_frames._replies.clause_rule import Reading
from fig_frames._replies.decision_decoder import decode_options
from fig_frames._replies.location.answer_locator import AnswerLocation
from fig_frames._replies.parse_context import ItemState, ParseContext, ParsedAnswer
from fig_frames._replies.result_table import (
    build_results_table,
    get_label_counts,
)
from fig_frames._replies.runs.answer_validation import WarningMessages, validate_answers
from fig_frames._replies.runs.partitions import KeepColumn, Partition, RowCodes, find_partitions
from fig_frames._replies.runs.run import Run
from fig_frames._replies.runs.run_checks import check_runs
from fig_frames._replies.runs.run_corrections import RunAnswers, resolve_ambiguous_prefixes
from fig_frames._replies.runs.token_statistics import IS_RESPONSE, TokenStatistics
from fig_frames._utils.formatting import format_count, format_values
from fig_frames._utils.typing import Array, Library

_MAX_TOTAL_PROBABILITY = 1.01


class ReplyAccumulator:
    """The answer code and the probabilities of each reply. The replies are not retained."""

    def __init__(self, context: ParseContext) -> None:
        self._context = context
        self._code_by_answer: dict[ParsedAnswer, int] = {}
        self._answer_codes = array("q")
        self._top1_probabilities = array("d")
        self._probabilities = array("d")
        """One element per reply and label. The other two arrays have one per reply."""

    def add_record(self, record: Mapping[str, Any], item: ItemState) -> None:
        try:
            answer, probabilities, top1_probability = self._parse_record(record, item)
        except FailedRequestError as error:
            problem = ""
            if isinstance(error, UnreadAnswerError):
                problem = f"{describe_record(len(self._answer_codes), record)} {error.problem}."
            answer = ParsedAnswer(item, error=str(error), problem=problem)
            probabilities = [math.nan] * item.decoder.label_count
            top1_probability = math.nan
        answer_code = self._code_by_answer.setdefault(answer, len(self._code_by_answer))
        self._answer_codes.append(answer_code)
        self._probabilities.fromlist(probabilities)
        self._top1_probabilities.append(top1_probability)
        self._context.token_statistics.store_reply_flags()

    def _parse_record(
        self, record: Mapping[str, Any], item: ItemState
    ) -> tuple[ParsedAnswer, list[float], float]:
        """Return the answer, the probability of each label, and the top-1 probability."""
        error = record.get("error")
        failure_reason = None if error is None else describe_error(error)
        if failure_reason:
            raise FailedRequestError(failure_reason)
        response = record.get("response")
        # A record that was exported from pandas has NaN for its missing fields.
        has_response = response is not None and type(response) is not float
        if not has_response and record.get("probs") is None:
            raise InvalidRecordError(
                f"has none of `response`, `probs` and `error`. {FROM_LABELS_HINT}"
            )
        reply = parse_reply(response) if has_response else parse_probs(record["probs"])
        if isinstance(reply, str):
            raise FailedRequestError(reply)

        if isinstance(reply, Decision):
            options = read_options(reply, item.keys)
            _validate_total_probability(sum(options.probabilities))
            return decode_options(item, options)

        if has_response:
            reply = restore_whitespace(reply)
            location = self._context.locate_answer(reply, item)
            decoder, reading = item.read_text(location.text)
            decode_result = decoder.decode_reply(reply, location, reading)
            self._context.token_statistics.flags |= IS_RESPONSE
        else:
            location = AnswerLocation("")
            reading = Reading()
            decode_result = item.decoder.decode_reply(reply, location, None)
        label_totals, prefix_totals, target, text, top1_probability = decode_result
        _validate_total_probability(sum(label_totals) + sum(prefix_totals.values()))
        for prefix, probability in prefix_totals.items():
            reply_indices, prefix_probabilities = item.ambiguous_prefixes[prefix]
            reply_indices.append(len(self._answer_codes))
            prefix_probabilities.append(probability)

        answer = item.build_answer(location, reading, text, target, reply.is_finished is False)
        return answer, label_totals, top1_probability

    def build_table(
        self,
        library: Library,
        key_columns: list[KeyColumn],
        keep_columns: list[KeyColumn],
        allow_unresolved: bool,
    ) -> ResultFrame:
        """Run the checks that need all replies, and return the results table."""
        run_answers, (resolved_answers, probabilities) = check_runs(
            list(self._code_by_answer),
            np.array(self._answer_codes),
            _find_record_partitions(key_columns, keep_columns),
            partial(self._check_answers, allow_unresolved),
        )
        return build_results_table(
            library,
            self._context,
            key_columns,
            keep_columns,
            resolved_answers,
            run_answers.codes,
            probabilities.clip(max=1.0),
            np.array(self._top1_probabilities) + _get_nan_if_failed(run_answers),
        )

    def _check_answers(
        self, allow_unresolved: bool, run_answers: RunAnswers
    ) -> tuple[tuple[list[ParsedAnswer], Array], WarningMessages]:
        """Check each run, and return the resolved answers, the probabilities and the warnings."""
        answers, counts, answer_codes, partition = run_answers
        _validate_has_logprobs(answers, counts)
        probabilities = np.array(self._probabilities)
        label_counts = get_label_counts(answers)[answer_codes]
        probabilities += _get_nan_if_failed(run_answers).repeat(label_counts)
        resolved_answers = resolve_ambiguous_prefixes(
            self._context, run_answers, probabilities, allow_unresolved
        )
        messages = validate_answers(answers, counts)
        messages |= _check_token_collisions(self._context.token_statistics)
        messages |= _check_alternatives(self._context.token_statistics, partition)
        return (resolved_answers, probabilities), messages


def _get_nan_if_failed(run_answers: RunAnswers) -> Array:
    """Return NaN for each failed reply and 0 for the others, with shape (reply_count,).

    Adding it nulls the replies that were marked as failed after they had been decoded.
    """
    values = np.array([0.0 if answer.error is None else np.nan for answer in run_answers.answers])
    return np.asarray(values[run_answers.codes])


def _validate_has_logprobs(answers: list[ParsedAnswer], counts: list[int]) -> None:
    parsed_runs = {answer.run for answer in answers if answer.error is None}
    text_only_counts: Counter[Run] = Counter()
    for answer, count in zip(answers, counts, strict=True):
        if answer.error == TEXT_ONLY_REASON and answer.run not in parsed_runs:
            text_only_counts[answer.run] += count
    for run, count in text_only_counts.items():
        if run.is_above_limit(count, count, 0.5):
            raise ContractError(
                f"The replies{run.name and f' with {run.name}'} have text, but no top logprobs. "
                "Request them, for example with logprobs=True and top_logprobs=20. "
                + FROM_LABELS_HINT
            )


def _find_record_partitions(
    key_columns: list[KeyColumn], keep_columns: list[KeyColumn]
) -> list[Partition]:
    """Return the partitions of the records into runs and groups."""

    def encode_column(column: KeyColumn) -> RowCodes:
        encoded_column = encode_key_column(column)
        codes = encoded_column.read_codes(slice(0, column.size))
        return RowCodes(codes, encoded_column.cardinality)

    def get_values(column: KeyColumn, row_indices: Array) -> list[Any]:
        return column.take(row_indices).to_list()

    if not keep_columns:
        return [Partition()]
    return find_partitions(
        list(map(encode_column, key_columns)),
        [
            KeepColumn(column.name, encode_column(column), partial(get_values, column))
            for column in keep_columns
            if not pa.types.is_nested(to_arrow(column.values).type)
        ],
    )


def _validate_total_probability(total_probability: float) -> None:
    if total_probability > _MAX_TOTAL_PROBABILITY:
        raise InvalidRecordError(
            f"has label probabilities that sum to {total_probability:.3g}. They must come from "
            "one distribution, and therefore sum to at most 1"
        )


def describe_record(record_index: int, record: Any) -> str:
    keys = [record.get("id"), record.get("item")] if isinstance(record, Mapping) else [record]
    return f"Record {record_index} ({format_values(keys)})"


def _check_token_collisions(statistics: TokenStatistics) -> WarningMessages:
    if not statistics.collision_count:
        return {}
    message = (
        f"At {format_count(statistics.collision_count, 'step')}, the top logprobs give the "
        "emitted token's text the logprob of another token, so the two probabilities were "
        "added. A server that keys its top logprobs by text, as SGLang does, keeps only one of "
        "'▁Yes' and 'Yes'. Other tokens may have collided too, in which case the probabilities "
        "of their labels are underestimated."
    )
    return {"collision": message}


def _check_alternatives(statistics: TokenStatistics, partition: Partition) -> WarningMessages:
    runs = statistics.find_runs_without_alternatives(partition)
    if not runs:
        return {}
    condition = f" with {runs[0].name}" if runs[0].name else ""
    if len(runs) > 1:
        condition += f", or in {format_count(len(runs) - 1, 'other run')},"
    message = (
        f"No reply{condition} has an alternative to its emitted token with nonzero probability, so "
        "the results are hard labels without uncertainty. Request several top logprobs, computed "
        "before sampling, or pass the text to ff.from_labels."
    )
    return {"no_alternatives": message}
