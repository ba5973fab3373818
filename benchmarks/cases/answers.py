"""Cases of the options of ``from_labels``. The suite ``replies`` has the call without any."""

import polars as pl

import fig_frames as ff
from benchmarks.cases.case import Case
from benchmarks.checksums import sum_yes_probabilities
from benchmarks.data import generate_answers
from benchmarks.peers import replies

_INSTRUMENT = ff.Instrument(labels=replies.LABELS)
_SAMPLES_PER_REQUEST = 5


def _generate_prose_answers(row_count):
    """Return answers that are all distinct, as a model's explanations are."""
    answers = generate_answers(row_count, replies.LABELS)
    text = pl.format("I read text {} for the item {}. Verdict: {}", "id", "item", "label")
    return [answers.with_columns(label=text)]


def _generate_sampled_answers(row_count):
    answers = generate_answers(row_count, replies.LABEL_BY_ANSWER, _SAMPLES_PER_REQUEST)
    return [answers.with_columns(sample=pl.row_index() % _SAMPLES_PER_REQUEST)]


def _create_case(name, build_inputs, build_peer_table, **options):
    return Case(
        name,
        build_inputs,
        lambda answers: sum_yes_probabilities(ff.from_labels(answers, _INSTRUMENT, **options)),
        None,
        lambda answers: sum_yes_probabilities(build_peer_table(answers)),
    )


CASES = [
    _create_case(
        "from_labels(pattern=), distinct texts",
        _generate_prose_answers,
        replies.extract_answers_polars,
        pattern=replies.PATTERN,
    )._replace(scale_row_count=lambda suite_row_count: max(suite_row_count // 50, 100)),
    _create_case(
        "from_labels(samples=True)",
        _generate_sampled_answers,
        replies.compute_sample_means_polars,
        samples=True,
    ),
]
