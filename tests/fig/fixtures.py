"""Four responses with a known score, and a reference implementation of FIG in plain Python."""

import math
from collections import defaultdict
from statistics import fmean

TRAIN = {"item_id": [7, 7, 7, 7, 7, 8, 8, 8], "y": [1, 1, 1, 1, 1, 1, 0, 0]}
EVAL = {
    "student_id": ["a", "a", "b", "b"],
    "item_id": [7, 8, 7, 8],
    "y": [1, 0, 1, 0],
    "y_pred": [0.8, 0.3, 0.6, 0.4],
}
FIG_V = 0.339662


def compute_entropy(p):
    return -p * math.log(p) - (1 - p) * math.log(1 - p)


def compute_log_loss(p, y):
    return -math.log(p if y else 1 - p)


def compute_reference_fig(data, train, alpha=2.0, beta=2.0, eps=1e-12):
    """Compute FIG-V, FIG-C and the base rates' own FIG-V with Python loops.

    Each value of the result is a list: the pooled score, the mean over students, and then each
    student's score in the order of the IDs.
    """

    def clip(p):
        return min(max(p, eps), 1 - eps)

    def compute_base_rate(item_id):
        train_rows = zip(train["item_id"], train["y"], strict=True)
        outcomes = [y for train_item_id, y in train_rows if train_item_id == item_id]
        if not outcomes:
            return fmean(train["y"])
        return (sum(outcomes) + alpha) / (len(outcomes) + alpha + beta)

    def compute_fig(rows, compute_uncertainty):
        if all(base_rate in (0, 1) for base_rate, _, _ in rows):
            return math.nan
        base_entropy = math.fsum(compute_entropy(clip(base_rate)) for base_rate, _, _ in rows)
        return 1 - math.fsum(compute_uncertainty(*row) for row in rows) / base_entropy

    rows_by_student = defaultdict(list)
    for student_id, item_id, y, p in zip(*(data[name] for name in EVAL), strict=True):
        rows_by_student[student_id].append((compute_base_rate(item_id), y, clip(p)))
    student_rows = [rows_by_student[student_id] for student_id in sorted(rows_by_student)]
    all_rows = [row for rows in student_rows for row in rows]

    uncertainty_functions = {
        "fig_v": lambda base_rate, y, p: compute_log_loss(p, y),
        "fig_c": lambda base_rate, y, p: compute_entropy(p),
        "baseline": lambda base_rate, y, p: compute_log_loss(clip(base_rate), y),
    }
    scores = {}
    for name, compute_uncertainty in uncertainty_functions.items():
        student_scores = [compute_fig(rows, compute_uncertainty) for rows in student_rows]
        defined_scores = [score for score in student_scores if not math.isnan(score)]
        mean_score = fmean(defined_scores) if defined_scores else math.nan
        scores[name] = [compute_fig(all_rows, compute_uncertainty), mean_score, *student_scores]
    return scores
