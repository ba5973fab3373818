"""Cases of ``from_sequences`` and ``from_wide``."""

from functools import partial

import numpy as np
import polars as pl

import fig_frames as ff
from benchmarks.cases.case import Case
from benchmarks.checksums import hash_responses
from benchmarks.data import generate_responses
from benchmarks.peers import reshape

_STEPS_PER_SEQUENCE = 100
_SEQUENCES_PER_STUDENT = 2
_MATRIX_ITEM_COUNT = 50


def _generate_sequences(response_count, with_predictions=False):
    """Return a frame of comma-separated sequences, in the format of pyKT.

    ``with_predictions`` adds the model ``dkt``, and makes every fifth step repeat the previous one.
    """
    responses, _ = generate_responses(response_count, 1_000, 1, train_ratio=0)
    columns = {"questions": pl.col("item_id"), "responses": pl.col("y")}
    if with_predictions:
        is_repeat = pl.col("row_index") % 5 == 4
        columns = {
            name: pl.when(is_repeat).then(column.shift()).otherwise(column)
            for name, column in columns.items()
        }
        columns |= {"dkt": pl.col("y_pred").round(4), "is_repeat": is_repeat.cast(pl.Int8)}
    sequences = (
        responses.with_row_index("row_index")
        .select(**columns, sequence=pl.col("row_index").cast(pl.Int64) // _STEPS_PER_SEQUENCE)
        .group_by("sequence", maintain_order=True)
        .agg(pl.all().cast(pl.String).str.join(","))
    )
    # Multiplication modulo a prime gives distinct IDs that are not sorted.
    student_id = pl.col("sequence") // _SEQUENCES_PER_STUDENT * 7919 % 1_000_003
    return [sequences.select(student_id.alias("uid"), *columns).rechunk()]


def _generate_matrices(response_count):
    """Return wide frames of outcomes, of which 20% are null, and of predictions."""
    rng = np.random.default_rng(0)
    shape = (response_count // 40, _MATRIX_ITEM_COUNT)
    predictions = rng.random(shape)
    is_null = rng.random(shape) < 0.2
    outcomes = np.where(is_null, np.nan, rng.random(shape) < predictions)
    item_ids = [f"q{index}" for index in range(_MATRIX_ITEM_COUNT)]
    student_ids = pl.Series("student_id", np.arange(len(predictions)))
    return [
        pl.DataFrame(matrix, item_ids, orient="row").fill_nan(None).insert_column(0, student_ids)
        for matrix in (outcomes, predictions)
    ]


def _run_from_sequences(sequences, **options):
    return hash_responses(ff.from_sequences(sequences, **options))


def _run_from_wide(outcomes, predictions):
    return hash_responses(ff.from_wide(outcomes, predictions, student_id="student_id"))


CASES = [
    Case(
        "from_sequences",
        _generate_sequences,
        _run_from_sequences,
        reshape.explode_sequences_pandas,
        reshape.explode_sequences_polars,
    ),
    Case(
        "from_sequences, predictions and repeats",
        partial(_generate_sequences, with_predictions=True),
        partial(_run_from_sequences, y_pred="dkt", repeats="mean"),
        reshape.explode_sequences_pandas,
        reshape.explode_sequences_polars,
    ),
    Case(
        "from_wide",
        _generate_matrices,
        _run_from_wide,
        reshape.unpivot_matrices_pandas,
        reshape.unpivot_matrices_polars,
    ),
]
