"""The dimensions that the suite ``complexity`` varies, and the functions that depend on each."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

import fig_frames as ff
from benchmarks.data import generate_item_results, generate_responses

_RATINGS_PER_REQUEST = 3


def _pad_ids(frame, column_pattern, length):
    """Convert the matching columns to strings of at least ``length`` characters, unless it is 0."""
    if not length:
        return frame
    return frame.with_columns(pl.col(column_pattern).cast(pl.String).str.pad_start(length, "x"))


def _generate_fig_inputs(
    row_count,
    student_count=500,
    item_count=200,
    group_count=2,
    model_count=2,
    fold_count=5,
    cluster_count=50,
    day_count=10,
    id_length=0,
):
    """Return the eval frame, with the models ``p0``, ``p1`` and so on, and the train frame."""
    student_count = max(student_count, cluster_count, fold_count)
    responses, train = generate_responses(row_count, item_count, student_count, train_ratio=1)
    row_index = pl.int_range(pl.len())
    models = {f"p{index}": pl.col("y_pred") * (1 - index / 5_000) for index in range(model_count)}
    responses = responses.with_columns(
        **models,
        subgroup=row_index % group_count,
        fold=pl.col("student_id") % fold_count,
        school=pl.col("student_id") % cluster_count,
        day=row_index * day_count // row_count,
    )
    train = train.with_columns(subgroup=row_index % group_count)
    return [_pad_ids(frame, "^(student|item)_id$", id_length) for frame in (responses, train)]


def _generate_items_inputs(
    document_count,
    item_count=2,
    label_count=2,
    source_count=2,
    coder_count=3,
    author_count=50,
    id_length=0,
):
    """Return the results, the truth, and the results of two identical runs."""
    document_count = max(document_count, 10 * source_count, author_count)
    labels = [f"label {index}." for index in range(label_count)]
    document_index = pl.col("id").str.strip_prefix("doc_").cast(int)
    results = (
        generate_item_results(document_count, labels, item_count)
        .drop("top1_token", "top1_prob", "error")
        .with_columns(
            source=document_index % source_count,
            author=document_index % author_count,
            run=pl.lit("a"),
        )
    )
    # Each column has the documents of one source, from which equally many are coded.
    indices = np.arange(document_count // source_count * source_count).reshape(-1, source_count)
    shuffled_indices = np.random.default_rng(0).permuted(indices, axis=0)
    coded_indices = shuffled_indices[: max(200 // source_count, 5)].ravel().tolist()
    ratings = (
        results.filter(document_index.is_in(coded_indices))
        .select("id", "item")
        .unique(maintain_order=True)
        .join(pl.DataFrame({"rating_index": range(_RATINGS_PER_REQUEST)}), how="cross")
    )
    label_indices = np.random.default_rng(0).integers(label_count, size=len(ratings))
    truth = ratings.select(
        "id",
        "item",
        label=pl.Series(labels).gather(label_indices),
        coder=(document_index * _RATINGS_PER_REQUEST + pl.col("rating_index")) % coder_count,
    )
    runs = pl.concat([results, results.with_columns(run=pl.lit("b"))])
    return [_pad_ids(frame, "id", id_length) for frame in (results, truth, runs)]


def _bind_all_models(function, uses_train=True, **options):
    """Return a function of the eval and train frames that passes every model as ``y_pred``."""

    def call_function(responses, train):
        is_lazy = isinstance(responses, pl.LazyFrame)
        columns = responses.collect_schema() if is_lazy else responses.columns
        models = [name for name in columns if name.startswith("p")]
        frames = (responses, train) if uses_train else (responses,)
        return function(*frames, y_pred=models, **options)

    return call_function


def _bind_results(function, uses_truth=False, **options):
    """Return a function of the three frames of ``_generate_items_inputs``."""

    def call_function(results, truth, runs):
        if uses_truth:
            return function(results, truth=truth, **options)
        return function(results, **options)

    return call_function


_FIG_FUNCTIONS = {
    "validation": ff.validation,
    "summary": _bind_all_models(ff.summary, by="subgroup"),
    "summary with metrics": _bind_all_models(
        ff.summary, by="subgroup", metrics=["auc", "brier", "ece", "miscalibration"]
    ),
    "bootstrap": _bind_all_models(ff.summary, by="subgroup", n_boot=100),
    "compare": _bind_all_models(ff.compare, by="subgroup", adjust="holm"),
    "compare_groups": _bind_all_models(ff.compare_groups, uses_train=False, group="subgroup"),
    "curve": _bind_all_models(ff.curve, x="day", by="subgroup"),
    "calibration": _bind_all_models(ff.calibration, uses_train=False, by="subgroup"),
    "by_student": _bind_all_models(ff.by_student, by="subgroup"),
    "by_item": _bind_all_models(ff.by_item, by="subgroup"),
    "within": partial(ff.summary, within="subgroup", by="subgroup"),
    "folds": lambda responses, train: ff.summary(responses, folds="fold", by="subgroup"),
    "past": lambda responses, train: ff.summary(responses, past="day", by="subgroup"),
    "cluster": partial(ff.summary, cluster="school", by="subgroup", metrics="auc"),
}
_ITEMS_FUNCTIONS = {
    "report": _bind_results(ff.item_report, target="label 0.", by="source", ci=0.95),
    "by_call": _bind_results(ff.by_call, by="source"),
    "as_wide": _bind_results(ff.as_wide, value="winner", by="source"),
    "inspect_cases": _bind_results(ff.inspect_cases, target="label 0.", by="source"),
    "coding_sample": _bind_results(ff.coding_sample, by="source"),
    "compare_runs": lambda results, truth, runs: ff.compare_runs(runs, run="run", by="source"),
    "validate_sample": _bind_results(ff.validate_sample, uses_truth=True, by="source", n_boot=100),
    "prevalence": _bind_results(ff.prevalence, uses_truth=True, by="source"),
    "prevalence by authors": _bind_results(ff.prevalence, uses_truth=True, cluster="author"),
    "corrected": _bind_results(ff.as_wide, uses_truth=True, value="corrected", target="label 0."),
}


class Dimension(NamedTuple):
    generate_inputs: Callable
    parameter: str
    """The parameter of ``generate_inputs`` that sets the size of this dimension."""
    functions: dict
    """The functions to time, by name. Each takes the generated frames."""


def build_dimensions(settings):
    """Return the dimensions by name. The names are the keys of ``settings.dimension_sizes``."""

    def create_fig_dimension(parameter, names=_FIG_FUNCTIONS, **overrides):
        sizes = {"row_count": settings.complexity_row_count} | overrides
        functions = {name: _FIG_FUNCTIONS[name] for name in names}
        return Dimension(partial(_generate_fig_inputs, **sizes), parameter, functions)

    def create_items_dimension(parameter, names=_ITEMS_FUNCTIONS, **overrides):
        sizes = {"document_count": settings.complexity_document_count} | overrides
        functions = {name: _ITEMS_FUNCTIONS[name] for name in names}
        return Dimension(partial(_generate_items_inputs, **sizes), parameter, functions)

    return {
        "rows": create_fig_dimension("row_count"),
        "students": create_fig_dimension("student_count"),
        "items": create_fig_dimension("item_count"),
        "groups": create_fig_dimension("group_count"),
        "models": create_fig_dimension(
            "model_count", row_count=settings.complexity_row_count // 10
        ),
        "folds": create_fig_dimension("fold_count", ["folds"]),
        "clusters": create_fig_dimension("cluster_count", ["cluster"]),
        "times": create_fig_dimension("day_count", ["past", "curve"]),
        "id_length": create_fig_dimension("id_length", ["validation", "folds"]),
        "documents": create_items_dimension("document_count"),
        "questions": create_items_dimension("item_count", document_count=200),
        "labels": create_items_dimension("label_count", document_count=200),
        "sources": create_items_dimension("source_count"),
        "coders": create_items_dimension(
            "coder_count", ["validate_sample", "prevalence"], source_count=1
        ),
        "authors": create_items_dimension("author_count", ["prevalence by authors"]),
        "document_id_length": create_items_dimension("id_length"),
    }
