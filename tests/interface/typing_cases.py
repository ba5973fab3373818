"""Calls whose static types ``check_types`` verifies with mypy and pyright. Nothing runs them.

Both checkers report an ignore comment that suppresses nothing, so each one asserts an error.
"""

from typing import Any, assert_type

import numpy as np
import pandas as pd
import polars as pl

import fig_frames as ff


def check_pandas(frame: pd.DataFrame, instrument: ff.Instrument) -> None:
    assert_type(ff.summary(frame, frame, folds="fold"), pd.DataFrame)
    assert_type(ff.by_student(frame, ff.baseline(frame)), pd.DataFrame)
    assert_type(ff.augment(frame, frame), pd.DataFrame)
    assert_type(ff.check(frame), pd.DataFrame)
    assert_type(ff.item_report(frame, instrument), pd.DataFrame)
    assert_type(ff.from_wide(frame), pd.DataFrame)
    assert_type(ff.from_wide(np.zeros((2, 2)), [[0.5]]), pd.DataFrame)
    assert_type(ff.from_sequences(frame), pd.DataFrame)
    assert_type(ff.from_labels(frame, instrument), pd.DataFrame)
    assert_type(ff.validation(frame, frame).by_student, pd.DataFrame)
    assert_type(ff.confidence(frame, frame).summary, pd.DataFrame)
    assert_type(ff.baseline(frame).to_frame(), pd.DataFrame)
    assert_type(ff.validate_sample(frame, truth=frame).agreement, pd.DataFrame)
    assert_type(ff.fit_regression(frame, "q ~ x", truth=frame), pd.DataFrame)
    assert_type(ff.read_coding_sheets(["ann.xlsx"], frame), pd.DataFrame)
    assert_type(frame.pipe(ff.summary, frame, by="school"), pd.DataFrame)
    assert_type(frame.pipe(ff.validation, frame).by_student, pd.DataFrame)


def check_polars(frame: pl.DataFrame, lazy_frame: pl.LazyFrame, instrument: ff.Instrument) -> None:
    assert_type(ff.summary(frame, frame, folds="fold"), pl.DataFrame)
    assert_type(ff.summary(lazy_frame, frame), pl.DataFrame)
    assert_type(ff.augment(lazy_frame, frame), pl.LazyFrame)
    assert_type(ff.check(lazy_frame), pl.LazyFrame)
    assert_type(ff.item_report(frame, instrument), pl.DataFrame)
    assert_type(ff.from_wide(frame), pl.DataFrame)
    assert_type(ff.from_sequences(frame), pl.DataFrame)
    assert_type(ff.from_labels(frame, instrument), pl.DataFrame)
    assert_type(ff.validation(frame, frame).by_student, pl.DataFrame)
    assert_type(ff.confidence(frame, frame).summary, pl.DataFrame)
    assert_type(ff.baseline(frame).to_frame(), pl.DataFrame)
    assert_type(ff.validate_sample(frame, truth=frame).agreement, pl.DataFrame)
    assert_type(frame.pipe(ff.summary, frame, by="school"), pl.DataFrame)
    assert_type(ff.plan_sample_size(frame, truth=frame, half_width=0.1), pl.DataFrame)
    assert_type(ff.read_coding_sheets(["ann.xlsx"], frame), pl.DataFrame)
    assert_type(lazy_frame.pipe(ff.summary, frame), pl.DataFrame)
    assert_type(frame.pipe(ff.validation, frame).by_student, pl.DataFrame)


def check_library(records: list[dict[str, Any]], instrument: ff.Instrument) -> None:
    assert_type(ff.from_logprobs(records, instrument), pd.DataFrame)
    assert_type(ff.from_logprobs(records, instrument, library="polars"), pl.DataFrame)
    assert_type(ff.datasets.simulate_responses().train, pd.DataFrame)
    assert_type(ff.datasets.simulate_responses(library="polars").eval, pl.DataFrame)
    assert_type(ff.datasets.load_coded_documents().results, pd.DataFrame)
    assert_type(ff.datasets.load_coded_documents("choice", library="polars").truth, pl.DataFrame)


def check_invalid_arguments(frame: pl.DataFrame) -> None:
    ff.summary(frame, frame, metric="auc")  # type: ignore
    ff.summary(frame, frame, metrics=["aucc"])  # type: ignore
    ff.summary(frame, frame, ci="95%")  # type: ignore
    ff.check(frame, student="user_id")  # type: ignore
    ff.prevalence(frame)  # type: ignore
    frame.pipe(ff.summary, frame, metric="auc")  # type: ignore
