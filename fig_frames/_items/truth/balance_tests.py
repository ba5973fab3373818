"""The check ``random_sample``: whether the coded documents contradict their stated design."""

from collections.abc import Iterator

import numpy as np

from fig_frames._contracts.exceptions import TruthWarning, emit_warning
from fig_frames._engine import AggregateTable
from fig_frames._items.truth.coded_sample import CodedSample
from fig_frames._items.truth.design_checks.group_balance import iter_group_violations
from fig_frames._items.truth.design_checks.missing_rows import warn_if_rows_missing
from fig_frames._items.truth.design_checks.ranks import iter_rank_violations
from fig_frames._items.truth.design_checks.violation import (
    CLUSTER_HINT,
    IGNORE_HINT,
    SAMPLE_PROB_HINT,
    Violation,
    aggregate_units,
    describe_item,
    summarize_items,
)
from fig_frames._items.truth.design_checks.weights import iter_weight_violations
from fig_frames._items.truth.significance import is_significant
from fig_frames._stats.hoeffding import compute_hoeffding_exponent


def validate_random_sample(sample: CodedSample) -> None:
    violation = next(_iter_violations(sample), None)
    if violation is not None:
        message = f"{violation.description} {violation.hint} {IGNORE_HINT}"
        raise sample.query.source.build_error(
            message, "random_sample", violation.column, [violation.value]
        )


def warn_if_not_random(sample: CodedSample) -> None:
    if len(sample.coded) == sample.corpus.sum_column("n"):
        return  # The results contain only the sample, so there is no corpus to compare it with.
    violation = next(_iter_violations(sample), None)
    if violation is not None:
        emit_warning(
            f"{violation.description} The statistics therefore describe only this sample, and not "
            f"the corpus. {violation.hint} {IGNORE_HINT}",
            TruthWarning,
        )


def _iter_violations(sample: CodedSample) -> Iterator[Violation]:
    """Run the checks lazily. Those that identify the cause more precisely come first."""
    if "random_sample" in sample.ignored_checks:
        return
    units = aggregate_units(sample)
    items = summarize_items(sample, units)
    yield from iter_weight_violations(sample, units, items)
    yield from iter_group_violations(sample, items)
    yield from _iter_answer_violations(sample, items)
    yield from iter_rank_violations(sample, units, items)
    # The callers stop at the first violation, so only a sample without one gets this warning.
    warn_if_rows_missing(sample, items)


def _iter_answer_violations(sample: CodedSample, items: AggregateTable) -> Iterator[Violation]:
    """Test each label's win rate and mean probability, and the mean probability of the winner."""
    codebook = sample.query.codebook
    coded = sample.coded
    is_winner = coded["winner"] == np.arange(codebook.max_label_count)[:, None]
    weighted_values = coded["weight"] * np.vstack([is_winner, coded["p"], coded["p_winner"]])
    means = coded.select().with_additive_columns(mean=weighted_values).aggregate_by(*items.keys)

    # These have shape (2 * n_labels + 1, n_items).
    actual = means["mean"]
    expected = np.vstack([items["n_won"], items["p"], items["p_winner"]]) / items["n"]
    squares = np.vstack([items["n_won"], items["p_squared"], items["p_winner_squared"]])
    variance = squares / items["n"] - expected**2
    exponents = compute_hoeffding_exponent(actual, items["min_size"], expected, variance)
    for row_index, statistic_index in np.argwhere(is_significant(exponents).T):
        row = items.take(row_index[None])
        name, item = describe_item(items, row_index)
        (item_index,) = codebook.get_item_indices(row.keys["item"])
        statistic = _describe_answer_statistic(sample, item_index, statistic_index)
        yield Violation(
            name,
            item,
            f"The coded documents of {item!r} cannot be a random sample: the {statistic} is "
            f"{actual[statistic_index, row_index]:.2f} among those {row['n_coded'][0]:,}, but "
            f"{expected[statistic_index, row_index]:.2f} among all {row['n'][0]:,}.",
            "Code the documents that coding_sample() draws. If you sampled within groups, pass "
            f"their column as by=. {SAMPLE_PROB_HINT} {CLUSTER_HINT}",
        )


def _describe_answer_statistic(sample: CodedSample, item_index: int, statistic_index: int) -> str:
    codebook = sample.query.codebook
    block_index, label_code = divmod(statistic_index, codebook.max_label_count)
    label = codebook.encoders[item_index].labels[label_code]
    if block_index == 0:
        return f"share won by {label!r}"
    if block_index == 2:
        return "mean probability of the winner"
    if sample.uses_scores[item_index]:
        return "mean score, from 0 to 1,"
    return f"mean probability of {label!r}"
