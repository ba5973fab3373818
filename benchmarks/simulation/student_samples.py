"""Resampling of students, and the coverage of intervals on the samples."""

import numpy as np

import fig_frames as ff

METRICS = ["auc", "accuracy", "log_loss", "brier", "rmse"]


def resample_students(frame, student_count, study_count, rng):
    """Return ``study_count`` samples of students, drawn with replacement and concatenated.

    The column ``study`` identifies the sample. A student who is drawn twice gets two IDs.
    """
    frame = frame.sort("student_id")
    rows_per_student = frame["student_id"].rle().struct.field("len").to_numpy().astype(int)
    # Shape (draws,): the index of each drawn student.
    student_indices = rng.integers(len(rows_per_student), size=study_count * student_count)
    rows_per_draw = rows_per_student[student_indices]
    # Shape (draws,): the distance from a draw's rows in the output to the same rows in `frame`.
    row_shifts = rows_per_student.cumsum()[student_indices] - rows_per_draw.cumsum()
    # Shape (output rows,).
    draw_indices = np.arange(len(student_indices)).repeat(rows_per_draw)
    row_indices = np.arange(len(draw_indices)) + row_shifts[draw_indices]
    return frame[row_indices].with_columns(
        student_id=draw_indices % student_count, study=draw_indices // student_count
    )


def compute_interval_coverage(estimates, statistic, true_value):
    """Return the proportion of intervals that contain ``true_value``, ignoring null bounds."""
    lower_bounds = estimates[f"{statistic}_low"]
    upper_bounds = estimates[f"{statistic}_high"]
    return ((lower_bounds <= true_value) & (true_value <= upper_bounds)).mean()


def compute_row_coverage(estimates, population_row, suffix):
    """Return the coverage of each statistic of ``population_row`` that has an interval.

    ``estimates`` has one row per study. Each key is the statistic's name followed by ``suffix``.
    """
    statistics = [name.removesuffix("_low") for name in population_row if name.endswith("_low")]
    return {
        name + suffix: compute_interval_coverage(estimates, name, population_row[name])
        for name in statistics
    }


def compute_coverage(population, studies, baseline, rivals, n_boot=None):
    """Return the proportion of studies that cover the population's value, by interval."""
    coverage = {}
    for function, options, suffix_template in (
        (ff.summary, {}, ""),
        # Swapping the two models only negates an interval, so one call evaluates every rival.
        (ff.compare, {"y_pred": rivals, "against": "y_pred"}, " against {model}"),
    ):
        study_table = function(
            studies, baseline, by="study", metrics=METRICS, n_boot=n_boot, **options
        )
        population_table = function(population, baseline, metrics=METRICS, **options)
        for population_row in population_table.iter_rows(named=True):
            estimates = study_table.filter(model=population_row["model"])
            suffix = suffix_template.format(**population_row)
            coverage |= compute_row_coverage(estimates, population_row, suffix)
    if not n_boot:
        for model in ("y_pred", rivals[-1]):
            key = f"calibration of {model}"
            coverage[key] = _compute_calibration_coverage(population, studies, model)
    return coverage


def _compute_calibration_coverage(population, studies, model):
    true_rates = ff.calibration(population, y_pred=model).select("bin_low", true_rate="observed")
    estimates = ff.calibration(studies, y_pred=model, by="study").join(true_rates, on="bin_low")
    return compute_interval_coverage(estimates, "observed", estimates["true_rate"])
