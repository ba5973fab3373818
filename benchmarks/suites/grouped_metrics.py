"""Grouped scores against a loop over the groups, and analytic intervals against resampling."""

from functools import partial

import numpy as np
import polars as pl
from fairlearn.metrics import MetricFrame
from sklearn.metrics import roc_auc_score

from benchmarks.data import generate_responses
from benchmarks.peers.fig import reference
from benchmarks.real_data import RESPONSES_DIRECTORY, load_responses, load_timss
from benchmarks.reporting import format_comparison, format_count, print_header, print_row
from benchmarks.timing import time_interleaved


def _build_skill_contenders(responses, train):
    models = ["y_pred", "pred_pfa"]
    train_arrays = reference.extract_train_arrays(train)
    eval_arrays_by_group = [
        reference.extract_eval_arrays(skill_rows.with_columns(y_pred=pl.col(model)))
        for skill_rows in responses.partition_by("skill")
        for model in models
    ]
    pandas_responses = responses.to_pandas()
    pandas_train = train.to_pandas()

    def run_summary():
        return pandas_responses.fig.summary(pandas_train, y_pred=models, by="skill")["fig_v"].sum()

    def run_reference():
        return sum(reference.compute_fig_v(arrays, train_arrays) for arrays in eval_arrays_by_group)

    return {"fig_frames": run_summary, "a loop over the reference": run_reference}


def _build_auc_contenders(responses, train, resample_count):
    responses = responses.to_pandas()
    train = train.to_pandas()

    def run_bootstrap():
        y = responses["y"].to_numpy()
        p = responses["y_pred"].to_numpy()
        rows_by_student = list(responses.groupby("student_id").indices.values())
        student_count = len(rows_by_student)
        rng = np.random.default_rng(0)
        scores = []
        for student_indices in rng.integers(student_count, size=(resample_count, student_count)):
            row_indices = np.concatenate([rows_by_student[index] for index in student_indices])
            scores.append(roc_auc_score(y[row_indices], p[row_indices]))
        np.quantile(scores, [0.025, 0.975])
        return roc_auc_score(y, p)

    return {
        "fig_frames": lambda: responses.fig.summary(train, metrics="auc")["auc"].item(),
        f"{resample_count} resamples of students with scikit-learn": run_bootstrap,
    }


def _build_group_contenders(responses, resample_count):
    responses = responses.to_pandas()

    def run_compare_groups():
        return responses.fig.compare_groups(group="female", y_pred="twopl")["gap"].abs().sum()

    def run_fairlearn(**options):
        metric_frame = MetricFrame(
            metrics={"auc": roc_auc_score, "bias": lambda y, p: np.mean(p - y)},
            y_true=responses["y"],
            y_pred=responses["twopl"],
            sensitive_features=responses["female"],
            **options,
        )
        return metric_frame.difference().sum()

    return {
        "fig_frames": run_compare_groups,
        "fairlearn, without intervals": run_fairlearn,
        f"fairlearn, {resample_count} resamples of rows": partial(
            run_fairlearn, n_boot=resample_count, ci_quantiles=[0.025, 0.975]
        ),
    }


def _build_bootstrap_contenders(student_count, resample_count):
    responses, train = generate_responses(10 * student_count, 1_000, student_count, grouped=True)
    student_scores = responses.fig.validation(train).fig_v_by_student

    def run_numpy():
        rng = np.random.default_rng(0)
        for _ in range(resample_count):
            student_scores.take(rng.integers(len(student_scores), size=len(student_scores)))
        return student_scores.mean()

    return {
        "fig_frames": lambda: responses.fig.summary(train, n_boot=resample_count)["fig_v"].item(),
        "NumPy, only drawing and gathering": run_numpy,
    }


def iter_comparisons(settings):
    """Yield a name and its contenders: ``"fig_frames"``, and peers named by their description."""
    if RESPONSES_DIRECTORY.is_dir():
        row_limit = settings.real_row_limit
        assistments = [frame[:row_limit] for frame in load_responses("assistments09")]
        timss = load_timss()[:row_limit]
        yield "Two models by skill on ASSISTments", _build_skill_contenders(*assistments)
        name = "AUC with its interval on ASSISTments"
        yield name, _build_auc_contenders(*assistments, settings.auc_resample_count)
        name = "`compare_groups` on TIMSS"
        yield name, _build_group_contenders(timss, settings.fairlearn_resample_count)
    student_count = settings.bootstrap_student_count
    resample_count = settings.bootstrap_resample_count
    name = f"`summary` with {resample_count:,} resamples of {format_count(student_count)} students"
    yield name, _build_bootstrap_contenders(student_count, resample_count)


def run_suite(settings):
    print_header(
        "Groups and resamples: milliseconds", "Case", "Peer", "Ours", "Peer's time", "Speedup"
    )
    for name, contenders in iter_comparisons(settings):
        seconds_by_peer = time_interleaved(contenders, settings)
        seconds = seconds_by_peer.pop("fig_frames")
        for peer, peer_seconds in seconds_by_peer.items():
            print_row(name, peer, *format_comparison(seconds, peer_seconds))
