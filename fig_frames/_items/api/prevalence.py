"""``prevalence``: label rates in the corpus, corrected with a human-coded sample."""

from typing import Literal

import numpy as np

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._contracts.check_codes import CheckCodes, parse_ignore_checks
from fig_frames._contracts.parameter_validation import validate_choice
from fig_frames._items.column_contract import AUTO, OptionalColumn, select_column_arguments
from fig_frames._items.request_query import RequestQuery
from fig_frames._items.truth.coded_sample import get_score_ranges, join_truth
from fig_frames._items.truth.matcher import select_result_keywords
from fig_frames._items.truth.regression_estimator import estimate_rates, fit_correction
from fig_frames._labels.instrument import Instruments
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.entry_points import returns_frame
from fig_frames._stats.inference import IntervalOptions
from fig_frames._utils.arithmetic import divide_or_nan


@returns_frame
def prevalence(
    frame: Frame,
    instrument: Instruments | None = None,
    *,
    truth: Frame,
    value: Literal["rate", "score"] = "rate",
    by: ColumnNames | None = None,
    cluster: str | None = None,
    ci: float = 0.95,
    ignore_checks: CheckCodes = (),
    id: str = "id",
    item: str = "item",
    label: str = "label",
    prob: OptionalColumn = AUTO,
    prob_renorm: OptionalColumn = AUTO,
    prob_other: OptionalColumn = AUTO,
    top1_token: OptionalColumn = AUTO,
    top1_prob: OptionalColumn = AUTO,
    error: OptionalColumn = AUTO,
    call_ok: OptionalColumn = AUTO,
    truth_id: str | None = None,
    truth_item: str | None = None,
    truth_label: str | None = None,
    truth_coder: OptionalColumn = AUTO,
    truth_prob: OptionalColumn = AUTO,
) -> ResultFrame:
    """Estimate the proportion of all documents to which the coders would assign each label.

    It starts from the coders' rate in a random sample, and uses the model's probabilities to
    correct for how that sample differs from the corpus. This is prediction-powered inference with
    a tuned weight (Angelopoulos, Duchi and Zrnic, "PPI++"). An accurate model narrows the interval,
    and an uninformative model gets no weight.

    Parameters
    ----------
    frame
        The results: one row per document, item and label.
    instrument
        The labels, items, scores and variants: an :class:`Instrument`, or a mapping from each item
        to one.
    truth
        The coders' labels for a random sample, such as a filled-in :func:`coding_sample`. See
        :func:`validate_sample` for its columns. Several coders are averaged. If documents had
        unequal sampling probabilities, its column ``sample_prob`` must contain them.
    value
        ``"score"`` returns the corrected mean of the instrument's scores instead of the rates.
    by
        A column, or a list of columns, to group by. A document may be in several groups.
    cluster
        The column of the authors or threads that were sampled. They replace documents as the units
        of the intervals.
    ci
        The confidence level of the interval.
    ignore_checks
        The codes of the design checks to skip. The error of each check names its code.
    id
        The document column.
    item
        The item column.
    label
        The label column.
    prob
        The column of each label's probability among all tokens.
    prob_renorm
        The column of probabilities that total 1 over the labels, used with ``prob_other`` if there
        is no ``prob``.
    prob_other
        The column of the probability outside the labels.
    top1_token
        The column of the most probable token.
    top1_prob
        The column of that token's probability.
    error
        The column of a failed request's error message.
    call_ok
        The column of whether a request succeeded. An optional column defaults to the name of its
        parameter, if the frame has it. None ignores it.
    truth_id
        The document column of ``truth``, if its name differs from the results'.
    truth_item
        The item column of ``truth``, if its name differs from the results'.
    truth_label
        The label column of ``truth``, if its name differs from the results'.
    truth_coder
        The coder column of ``truth``: by default ``"coder"``, if it exists.
    truth_prob
        The column of inclusion probabilities in ``truth``: by default ``"sample_prob"``, if it
        exists.

    Returns
    -------
    DataFrame
        One row per item and label: ``rate``, ``rate_low``, ``rate_high``, ``rate_model`` (the
        proportion that the label won), ``rate_coded`` (the rate in the coded sample), ``n`` (all
        documents, including those whose request failed) and ``n_coded``. An item's rates sum to 1.
        For scores, one row per item, with ``mean`` instead of ``rate``.

    Raises
    ------
    ContractError
        If the model's answers, or another column of the results, show that the coded
        documents cannot be a random sample.

    Examples
    --------
    >>> from fig_frames.datasets import load_coded_documents
    >>> example = load_coded_documents("endorsement")
    >>> sampled = example.results.items.coding_sample(n=60)[["id", "item"]]
    >>> rates = example.results.items.prevalence(truth=sampled.merge(example.truth))
    >>> rates[["item", "label", "n", "n_coded"]].head(2)
           item label    n  n_coded
    0  positive   Yes  200       60
    1  positive    No  200       60
    """
    columns = select_column_arguments(locals())
    ignored_checks = parse_ignore_checks(ignore_checks)
    interval_options = IntervalOptions.from_parameters(ci)
    is_score = validate_choice("value", value, ("rate", "score")) == "score"
    query = RequestQuery(frame, instrument, select_result_keywords(columns), by, cluster=cluster)
    codebook = query.codebook
    uses_scores = codebook.get_scored_item_mask() if is_score else ()
    sample = join_truth(query, truth, columns, uses_scores, ignored_checks=ignored_checks)
    correction = fit_correction(sample)
    estimate_name = "mean" if is_score else "rate"
    estimates = interval_options.compute_columns(
        {estimate_name: estimate_rates(sample, correction)}
    )

    table = codebook.sort_by_item(sample.corpus.join(correction.with_columns(**estimates)))
    # Each statistic has shape (labels, rows).
    statistics = {name: table[name] for name in estimates}
    if is_score:
        model_mean = divide_or_nan(table["answered_score_sum"], table["n_won"].sum(axis=0))
        statistics["mean_model"] = model_mean[None]
        statistics["mean_coded"] = table["sample_mean_y"]
        # Index 0 of the label axis contains the score, normalized to [0, 1].
        offsets, scales = np.take(get_score_ranges(codebook), table["item_index"], axis=1)
        scores = {name: offsets + scales * values[0] for name, values in statistics.items()}
        table = table.with_columns(**scores)
    else:
        statistics["rate_model"] = divide_or_nan(table["n_won"], table["n_ok"])
        statistics["rate_coded"] = table["sample_mean_y"]
        table = table.select("item_index", "n", "n_coded").with_columns(**statistics)
        table = codebook.unpivot_labels(table)
    return table.to_result_frame(query.library, [*statistics, "n", "n_coded"])
