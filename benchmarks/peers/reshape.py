"""``from_sequences`` and ``from_wide`` in pandas and Polars."""

import pandas as pd
import polars as pl

from benchmarks.checksums import hash_responses

_OUTPUT_NAMES = {"uid": "student_id", "questions": "item_id", "responses": "y", "dkt": "y_pred"}


def explode_sequences_pandas(sequences):
    list_columns = list(sequences.columns.drop("uid"))
    sequences = sequences.sort_values("uid", kind="stable")
    lists = {name: sequences[name].str.split(",") for name in list_columns}
    rows = sequences.assign(**lists).explode(list_columns)
    rows = rows.astype({name: float if name == "dkt" else int for name in list_columns})
    rows["position"] = rows.groupby(level=0).cumcount()
    rows = rows[(rows["responses"] != -1) & (rows["questions"] != -1)].reset_index(drop=True)
    if "dkt" in list_columns:
        is_first_occurrence = rows.pop("is_repeat") == 0
        rows["dkt"] = rows["dkt"].groupby(is_first_occurrence.cumsum()).transform("mean")
        rows = rows[is_first_occurrence].reset_index(drop=True)
    rows["step"] = rows.groupby("uid").cumcount()
    return hash_responses(rows.rename(columns=_OUTPUT_NAMES))


def explode_sequences_polars(sequences):
    list_columns = [name for name in sequences.columns if name != "uid"]
    rows = (
        sequences.lazy()
        .sort("uid", maintain_order=True)
        .with_columns(pl.col(list_columns).str.split(","))
        .with_columns(position=pl.int_ranges(pl.col("responses").list.len()))
        .explode(*list_columns, "position")
        .cast({name: pl.Float64 if name == "dkt" else pl.Int64 for name in list_columns})
        .filter(pl.col("responses") != -1, pl.col("questions") != -1)
    )
    if "dkt" in list_columns:
        is_first_occurrence = pl.col("is_repeat") == 0
        rows = rows.with_columns(pl.col("dkt").mean().over(is_first_occurrence.cum_sum()))
        rows = rows.filter(is_first_occurrence).drop("is_repeat")
    rows = rows.with_columns(step=pl.int_range(pl.len()).over("uid"))
    return hash_responses(rows.rename(_OUTPUT_NAMES, strict=False).collect())


def unpivot_matrices_pandas(outcomes, predictions):
    outcomes = outcomes.set_index("student_id").rename_axis(columns="item_id")
    predictions = predictions.set_index("student_id").rename_axis(columns="item_id")
    columns = {"y": outcomes.stack(), "y_pred": predictions.reindex_like(outcomes).stack()}
    rows = pd.DataFrame(columns).dropna(subset="y")
    return hash_responses(rows.astype({"y": int}).reset_index())


def unpivot_matrices_polars(outcomes, predictions):
    """Unpivot both frames, assuming that their rows and columns match, which avoids a join."""
    rows = (
        outcomes.unpivot(index="student_id", variable_name="item_id", value_name="y")
        .with_columns(y_pred=predictions.drop("student_id").unpivot()["value"])
        .lazy()
        .drop_nulls("y")
        .cast({"y": pl.Int64})
        .sort("student_id", maintain_order=True)
    )
    return hash_responses(rows.collect())
