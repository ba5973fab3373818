"""The warning that rows were deleted from ``truth``, so that it represents part of the corpus.

It is not an error, because a deleted stratum, which biases the estimates, can leave the same rows
as an unfinished sample whose blank rows were deleted, which does not.
"""

from fractions import Fraction

import numpy as np

from fig_frames._contracts.exceptions import TruthWarning, emit_warning
from fig_frames._engine import AggregateTable
from fig_frames._items.truth.coded_sample import CodedSample
from fig_frames._items.truth.design_checks.drawn_requests import count_drawn_requests
from fig_frames._items.truth.design_checks.violation import IGNORE_HINT, describe_item
from fig_frames._items.truth.matcher import SAMPLE_PROB_RELATIVE_TOLERANCE
from fig_frames._stats.hoeffding import compute_poisson_exponent
from fig_frames._utils.typing import Array

_FALSE_POSITIVE_RATE = 0.01
"""Each of the two tests warns of at most about this proportion of complete samples. A
sample of fixed size from the whole corpus has the exact total, so it never gets the warning."""
_MAX_STRATUM_COUNT = 10_000
"""With more distinct probabilities over all groups and items, whole strata are not tested."""


def warn_if_rows_missing(sample: CodedSample, items: AggregateTable) -> None:
    """Warn if the inverse probabilities of the drawn rows total less than the corpus size.

    ``items`` is the result of ``summarize_items``.
    """
    if "sample_prob" not in sample.coded:
        return
    strata = count_drawn_requests(sample)
    coded_proportions = items["coded_proportion"]
    expected = items["n"] * coded_proportions
    totals = np.minimum(items["total_weight"], expected)
    exponents = compute_poisson_exponent(
        totals / items["max_weight"], expected / items["max_weight"]
    )
    if len(strata) <= _MAX_STRATUM_COUNT:
        exponents = np.maximum(exponents, _compute_whole_strata_exponents(sample, strata, items))
    # Items and runs that share their documents repeat one test, which the correction counts once.
    test_count = np.unique([items["n"], items["total_weight"]], axis=1).shape[1]
    item_row = exponents.argmax()
    if exponents[item_row] < np.log(test_count / _FALSE_POSITIVE_RATE):
        return
    _, item = describe_item(items, item_row)
    name = sample.truth.columns["sample_prob"].name
    emit_warning(
        f"The truth frame appears to be missing rows: for {item!r}, the inverses of {name!r} total "
        f"{totals[item_row] / coded_proportions[item_row]:,.0f}, but there are "
        f"{items['n'][item_row]:,} documents. If a stratum was deleted, the estimates are biased: "
        "code it, or drop its documents from the results. If the coders stopped early, restore "
        f"the rows with blank labels. {IGNORE_HINT}",
        TruthWarning,
    )


def _compute_whole_strata_exponents(
    sample: CodedSample, strata: AggregateTable, items: AggregateTable
) -> Array:
    """Test whether ``strata`` are complete, but have fewer documents in total than ``items``.

    If a stratum's probability is a / b in lowest terms, its sample size is a multiple of a. A
    random count is one with a probability of about 1 / a. The result has shape (len(items),), and
    is minus the logarithm of that probability for all strata, or else 0.
    """
    probabilities = np.asarray(strata.get_key_values("sample_prob"), float)
    max_size = int(sample.corpus.sum_column("n"))
    numerators = np.array(
        [Fraction(value).limit_denominator(max_size).numerator or 1 for value in probabilities]
    )
    totals = strata.select().with_additive_columns(
        size=strata["n"] / probabilities,
        remainder=strata["n"] % numerators,
        exponent=np.log(numerators),
    )
    totals = items.select().join(totals.aggregate_by(*items.keys))
    is_smaller = totals["size"] < items["n"] * (1 - SAMPLE_PROB_RELATIVE_TOLERANCE)
    return np.where(is_smaller & (totals["remainder"] == 0), totals["exponent"], 0)
