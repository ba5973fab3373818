"""The FIG scores in Polars."""

import polars as pl

from benchmarks.peers.fig.formulas import clip_probability, compute_entropy

Y = pl.col("y")
COUNT = pl.col("len")
BASE_ENTROPY = pl.col("h_base")
PREDICTION = clip_probability(pl.col("y_pred"))
FIG_V_COLUMNS = ("h_base", "loss_if_correct", "loss_if_incorrect")
_ITEM_RATE = (Y + 2) / (COUNT + 4)


def _compute_log_loss(p):
    return -pl.when(Y == 1).then(p).otherwise(1 - p).log()


def count_outcomes(train, *keys):
    """Return the numbers of correct responses, ``y``, and of all responses, ``len``, by key."""
    return train.lazy().group_by(*keys).agg(Y.sum(), pl.len()).collect(engine="streaming")


def _compute_global_mean(counts):
    return counts["y"].sum() / counts["len"].sum()


def build_base_rate_columns(base_rate, columns):
    """Return the expressions of ``columns``, which depend only on ``base_rate``, by name."""
    expressions = {
        "p_base": base_rate,
        "h_base": compute_entropy(base_rate, pl.Expr.log),
        "loss_if_correct": -base_rate.log(),
        "loss_if_incorrect": -(1 - base_rate).log(),
    }
    return {name: expressions[name] for name in columns}


def join_base_rates(responses, counts, columns, item_rate=_ITEM_RATE, maintain_order="none"):
    """Add ``columns`` and ``unseen`` to ``responses``. Logarithms are taken once per item."""
    item_keys = counts.drop("y", "len").columns
    base_rates = counts.select(*item_keys, **build_base_rate_columns(item_rate, columns)).lazy()
    rows = responses.lazy().join(base_rates, item_keys, "left", maintain_order=maintain_order)
    fallbacks = build_base_rate_columns(pl.lit(_compute_global_mean(counts)), columns)
    filled_columns = [pl.col(name).fill_null(fallback) for name, fallback in fallbacks.items()]
    return rows.with_columns(*filled_columns, unseen=BASE_ENTROPY.is_null())


def _sum_by_student(rows, **losses):
    return (
        rows.select("student_id", "h_base", "unseen", **losses)
        .group_by("student_id")
        .agg(pl.all().sum(), pl.len())
        .collect(engine="streaming")
    )


def _sum_scores(rows, **losses):
    """Sum the student-weighted and the pooled score of each of ``losses``."""
    student_sums = _sum_by_student(rows, **losses)
    loss = pl.col(list(losses))
    # The loss comes first because it determines the names of the output columns.
    scores = -(loss / BASE_ENTROPY).mean() - loss.sum() / BASE_ENTROPY.sum() + 2
    return sum(student_sums.sort("student_id").select(scores).row(0))


def score_joined_rows(rows):
    """Sum the four FIG-V scores of responses that have ``FIG_V_COLUMNS`` and ``unseen``."""
    base_loss = pl.when(Y == 1).then("loss_if_correct").otherwise("loss_if_incorrect")
    return _sum_scores(rows, bce=_compute_log_loss(PREDICTION), bce_base=base_loss)


def fit_baseline(responses, train):
    counts = count_outcomes(train, "item_id")
    counts.sort("item_id")  # Only for the timing: the table of a `Baseline` is sorted.
    return _compute_global_mean(counts)


def compute_fig_v(responses, train, item_id="item_id"):
    counts = count_outcomes(train, item_id)
    return score_joined_rows(join_base_rates(responses, counts, FIG_V_COLUMNS))


def compute_student_weighted_fig_v(responses, train):
    rows = join_base_rates(responses, count_outcomes(train, "item_id"), ["h_base"])
    student_sums = _sum_by_student(rows, bce=_compute_log_loss(PREDICTION))
    return 1 - (student_sums["bce"] / student_sums["h_base"]).mean()


def compute_fig_v_with_ece(responses, train):
    bin_index = (PREDICTION * 10).cast(pl.Int32).alias("bin")
    ece = (
        responses.lazy()
        .group_by(bin_index)
        .agg(Y.sum(), PREDICTION.sum(), pl.len())
        .select((Y - pl.col("y_pred")).abs().sum() / COUNT.sum())
        .collect(engine="streaming")
        .item()
    )
    return compute_fig_v(responses, train) + ece


def join_fold_rates(responses, train=None):
    """Add ``p_base``, ``h_base`` and ``unseen`` from the other folds. ``train`` is not used."""
    train_count = COUNT.sum().over("item_id") - COUNT
    train_correct_count = Y.sum().over("item_id") - Y
    global_mean = (Y.sum() - Y.sum().over("fold")) / (COUNT.sum() - COUNT.sum().over("fold"))
    item_rate = (train_correct_count + 2) / (train_count + 4)
    base_rate = pl.when(train_count > 0).then(item_rate).otherwise(global_mean)
    base_rates = (
        count_outcomes(responses, "item_id", "fold")
        .select("item_id", "fold", p_base=base_rate, unseen=train_count == 0)
        .with_columns(h_base=compute_entropy(pl.col("p_base"), pl.Expr.log))
    )
    return responses.lazy().join(base_rates.lazy(), on=["item_id", "fold"])


def compute_fig_v_with_folds(responses):
    rows = join_fold_rates(responses)
    return _sum_scores(
        rows, bce=_compute_log_loss(PREDICTION), bce_base=_compute_log_loss(pl.col("p_base"))
    )


def compute_fig_c(responses, train):
    rows = join_base_rates(responses, count_outcomes(train, "item_id"), ["h_base"])
    return _sum_scores(rows, h_pred=compute_entropy(PREDICTION, pl.Expr.log))


def augment_responses(responses, train):
    counts = count_outcomes(train, "item_id")
    rows = join_base_rates(responses, counts, ["p_base", "h_base"], maintain_order="left")
    augmented = rows.with_columns(
        h_pred=compute_entropy(PREDICTION, pl.Expr.log), bce=_compute_log_loss(PREDICTION)
    )
    return augmented.collect()["bce"].sum()
