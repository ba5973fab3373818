"""A script that calls the public functions in this process, and again in a forked worker.

The worker inherits Polars' thread pool without its threads, so any use of the pool would hang.
The script prints one status line for the eager frames and one for a lazy frame.
"""

import contextlib
import multiprocessing
import warnings

import polars as pl

import fig_frames as ff
from fig_frames._sources.partitioned import polars_lazy


def cast_keys(responses):
    """Cast the IDs to strings, and the skill to a categorical."""
    return responses.with_columns(
        pl.col("student_id", "item_id").cast(pl.String),
        pl.col("skill").cast(pl.String).cast(pl.Categorical),
    )


def simulate_frames():
    """Simulate train responses, and shuffled eval responses with two more string columns."""
    train, responses = ff.datasets.simulate_responses(
        4_000, eval_share=0.5, mean_length=20, library="polars"
    )
    responses = cast_keys(responses).sample(fraction=1, shuffle=True, seed=0)
    responses = responses.with_columns(
        y_string=pl.col("y").cast(pl.Boolean).cast(pl.String),
        group=pl.when(pl.col("week") > 2).then(pl.col("week").cast(pl.String)),
    )
    return cast_keys(train), responses


TRAIN, RESPONSES = simulate_frames()
STUDY = ff.datasets.load_coded_documents(library="polars")
POLARS_FRAMES = {
    "train": TRAIN,
    "responses": RESPONSES,
    "results": STUDY.results,
    "truth": STUDY.truth,
    "documents": STUDY.documents,
}
PANDAS_FRAMES = {role: frame.to_pandas() for role, frame in POLARS_FRAMES.items()}


def compute_table_shapes(train, responses, results, truth, documents):
    """Call the functions that return a table, and return the shape of each table."""
    # Building the error for invalid rows must not hang either.
    with contextlib.suppress(ff.ContractError):
        responses.fig.validation(train, y_pred="week")
    tables = [
        responses.fig.validation(train, y="y_string", train_y="y", calibration=True).by_student,
        responses.fig.summary(train, by=["skill", "group"], metrics=["auc", "ece"]),
        responses.fig.compare(folds="student_id"),
        responses.fig.calibration(strategy="quantile", by="skill"),
        responses.fig.augment(train),
        responses.fig.curve(train, x="position"),
        results.items.by_call(),
        results.items.as_wide(),
        results.items.coding_sample(docs=documents),
        results.items.prevalence(truth=truth),
        results.items.validate_sample(truth=truth, n_boot=100).agreement,
        results.items.report(),
        results.items.inspect_cases(docs=documents),
        results.items.to_responses(truth=truth),
        ff.from_logprobs(STUDY.replies, STUDY.instrument),
    ]
    return [table.shape for table in tables]


def run_eager_functions():
    """Call the functions on arrays, on pandas frames and on polars frames."""
    responses = PANDAS_FRAMES["responses"]
    train = PANDAS_FRAMES["train"]
    eval_arrays = [responses[name].to_numpy() for name in ("y_pred", "y", "item_id", "student_id")]
    scores = ff.fractional_information_gain_validation(*eval_arrays, train["y"], train["item_id"])
    return {
        "arrays": scores["fig_v"],
        "pandas": compute_table_shapes(**PANDAS_FRAMES),
        "polars": compute_table_shapes(**POLARS_FRAMES),
    }


def run_lazy_query():
    """Score a lazy frame, and return "rejected" if the error suggests the spawn start method."""
    polars_lazy.FORK_PROBE_TIMEOUT_SECONDS = 0.5
    try:
        return RESPONSES.lazy().fig.validation(TRAIN).n
    except RuntimeError as error:
        return "rejected" if "spawn" in str(error) else error


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    expected = run_eager_functions()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        actual = pool.apply_async(run_eager_functions).get(timeout=30)
        print("equal" if actual == expected else "different")
        print(pool.apply_async(run_lazy_query).get(timeout=20))
