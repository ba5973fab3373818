"""Reductions of a result to one number, by which fig_frames is compared with its peers."""

import numpy as np

_REPORT_COLUMNS = [
    "endorse_renorm",
    "mean_prob",
    "pct_extreme",
    "max_prob_other",
    "n_off_label",
    "n_failed",
]
# The peers do not compute the floors, because they cannot reproduce our random draws.
_EXCLUDED_COLUMNS = ("model", "against", "ece_floor", "miscalibration_floor")


def sum_fig_v_scores(result):
    """Sum the four scores of a ``FigVResult``."""
    return result.fig_v + result.fig_v_pooled + result.fig_v_baseline + result.fig_v_pooled_baseline


def sum_float_columns(table):
    """Sum the floating-point columns of a result table, ignoring NaN."""
    arrays = (table[name].to_numpy() for name in table.columns if name not in _EXCLUDED_COLUMNS)
    return sum(np.nansum(array) for array in arrays if array.dtype.kind == "f")


def sum_report_columns(report):
    """Sum the columns of a two-label report that every peer computes."""
    return sum(report[name].sum() for name in _REPORT_COLUMNS)


def sum_item_squares(wide):
    """Sum the squared values of one item of a wide table."""
    return (wide["question_1"] ** 2).sum()


def hash_coding_sample(sample):
    """Return an order-dependent checksum of the document IDs, which have the form ``doc_12``."""
    document_ids = sample["id"].to_list()
    return sum(index * int(document_id[4:]) for index, document_id in enumerate(document_ids))


def hash_extended_sample(sample):
    """Extend ``hash_coding_sample`` to the labels and the inclusion probabilities."""
    # The mean is scaled so that the tolerance, which is relative to the hash, cannot hide it.
    probability_checksum = 1e9 * sample["sample_prob"].mean()
    return hash_coding_sample(sample) + sample["label"].count() + probability_checksum


def sum_yes_probabilities(results):
    """Sum the probabilities of "Yes", and the number of rows."""
    return (results["prob"] * (results["label"] == "Yes")).sum() + len(results)


def hash_responses(responses):
    """Return an order-dependent checksum of a responses frame.

    It reads about 50 evenly spaced rows, so that it adds little to the measured time.
    """
    stride = max(len(responses) // 50, 1)
    candidate_columns = ("student_id", "y", "y_pred", "position", "step")
    columns = [name for name in candidate_columns if name in responses]
    row_sums = sum(responses[name].to_numpy()[::stride] for name in columns)
    item_index = int(str(responses["item_id"][7]).strip("q"))
    return len(responses) + row_sums @ np.arange(len(row_sums)) + item_index
