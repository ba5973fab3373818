"""Resampling of the schools of TIMSS, and the coverage of intervals on the samples."""

import fig_frames as ff
from benchmarks.simulation.student_samples import METRICS, compute_row_coverage, resample_students


def resample_schools(frame, school_count, study_count, rng):
    """Return ``study_count`` samples of schools, drawn with replacement and concatenated.

    A student is identified by ``school`` and ``pupil``, so the students of a school that is drawn
    twice are also counted twice.
    """
    schools_as_students = frame.rename({"student_id": "pupil", "school": "student_id"})
    studies = resample_students(schools_as_students, school_count, study_count, rng)
    return studies.rename({"student_id": "school"})


def compute_school_coverage(population, studies, baseline, cluster):
    """Return the proportion of studies that cover the population's value, by interval.

    The intervals are those of the 2PL model's scores, of its gains over two other models, and of
    the gaps between girls and boys.
    """
    model_options = {"y_pred": "twopl", "metrics": [*METRICS, "bias"]}
    study_options = {"student_id": ["school", "pupil"], "by": "study", "cluster": cluster}
    coverage = {}
    for function, options, suffix_template in (
        (ff.summary, {"train": baseline}, ""),
        (ff.compare, {"train": baseline, "against": ["baseline", "rasch"]}, " against {against}"),
        (ff.compare_groups, {"group": "female", "against": False}, " in {metric}"),
    ):
        study_table = function(studies, **model_options, **options, **study_options)
        population_table = function(population, **model_options, **options)
        for row_index, population_row in enumerate(population_table.iter_rows(named=True)):
            # Each study has the same rows as the population's table, in the same order.
            estimates = study_table[row_index :: len(population_table)]
            suffix = suffix_template.format(**population_row)
            coverage |= compute_row_coverage(estimates, population_row, suffix)
    return coverage
