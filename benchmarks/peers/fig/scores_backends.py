"""FIG-V in SQL, for DuckDB and Spark, and in Dask."""

import numpy as np

from benchmarks.peers.fig.formulas import clip_probability, compute_entropy

_STUDENT_SUMS_QUERY = """
WITH counts AS (SELECT item_id, sum(y) AS correct, count(*) AS total FROM train GROUP BY item_id),
base_rates AS (SELECT item_id, (correct + CAST(2 AS DOUBLE)) / (total + 4) AS p FROM counts),
item_losses AS (
    SELECT item_id, p, -ln(p) AS loss_if_correct, -ln(1 - p) AS loss_if_incorrect FROM base_rates
),
overall AS (SELECT sum(correct) / sum(total) AS mean FROM counts),
joined AS (
    SELECT student_id, y, y_pred, p IS NULL AS unseen, coalesce(p, mean) AS p,
           coalesce(loss_if_correct, -ln(mean)) AS loss_if_correct,
           coalesce(loss_if_incorrect, -ln(1 - mean)) AS loss_if_incorrect
    FROM responses LEFT JOIN item_losses USING (item_id) CROSS JOIN overall
)
SELECT student_id, count(*) AS n, count_if(unseen) AS unseen,
       sum(p * loss_if_correct + (1 - p) * loss_if_incorrect) AS h_base,
       sum(-ln(greatest(CASE WHEN y = 1 THEN y_pred ELSE 1 - y_pred END, 1e-12))) AS bce,
       sum(CASE WHEN y = 1 THEN loss_if_correct ELSE loss_if_incorrect END) AS bce_base
FROM joined GROUP BY student_id ORDER BY student_id
"""


def _sum_scores(student_sums):
    """Sum the student-weighted and the pooled FIG-V, of both the model and the base rates."""
    entropy = np.asarray(student_sums["h_base"])
    losses = (np.asarray(student_sums[name]) for name in ("bce", "bce_base"))
    return sum(2 - (loss / entropy).mean() - loss.sum() / entropy.sum() for loss in losses)


def compute_fig_v_duckdb(connection):
    """Score the tables or views ``responses`` and ``train`` of ``connection``."""
    return _sum_scores(connection.sql(_STUDENT_SUMS_QUERY).to_arrow_table())


def compute_fig_v_spark(session):
    """Score the views ``responses`` and ``train`` of ``session``."""
    return _sum_scores(session.sql(_STUDENT_SUMS_QUERY).toArrow())


def compute_fig_v_dask(responses, train):
    counts = train.groupby("item_id")["y"].agg(["sum", "count"]).compute()
    item_rates = (counts["sum"] + 2) / (counts["count"] + 4)
    train_items = item_rates.index
    # An unseen item has index -1, which selects the global mean.
    base_rates = np.append(item_rates, counts["sum"].sum() / counts["count"].sum())

    def compute_row_terms(partition):
        p = clip_probability(partition["y_pred"])
        item_indices = train_items.get_indexer(partition["item_id"])
        is_correct = partition["y"] == 1
        base_loss = np.where(
            is_correct, -np.log(base_rates)[item_indices], -np.log(1 - base_rates)[item_indices]
        )
        return partition[["student_id"]].assign(
            n=1,
            unseen=item_indices < 0,
            h_base=compute_entropy(base_rates)[item_indices],
            bce=-np.log(p.where(is_correct, 1 - p)),
            bce_base=base_loss,
        )

    terms = responses[["student_id", "item_id", "y", "y_pred"]].map_partitions(compute_row_terms)
    return _sum_scores(terms.groupby("student_id").sum().compute().sort_index())
