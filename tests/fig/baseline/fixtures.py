"""Random responses with the columns that ``within``, ``folds`` and ``past`` refer to."""

import numpy as np
import polars as pl

GROUP = pl.col("group")
DAY = pl.col("day")
DAY_AS_DATE = (DAY + 19_800).cast(pl.Date)
# Small random frames trigger these warnings by chance.
IGNORED_WARNINGS = (
    "ignore::fig_frames.UnseenItemsWarning",
    "ignore::fig_frames.UndefinedFigWarning",
    "ignore::fig_frames.ReversedPredictionWarning",
)


def generate_responses(seed, row_count=150, days=range(0, 12, 2)):
    """Generate students in 3 groups with different mean outcomes, and in 3 folds."""
    rng = np.random.default_rng(seed)
    student_ids = rng.integers(18, size=row_count)
    groups = student_ids % 3
    return pl.DataFrame(
        {
            "row_index": np.arange(row_count),
            "student_id": student_ids,
            "item_id": rng.geometric(0.25, row_count),
            "group": groups,
            "fold": student_ids // 6,
            "day": rng.choice(days, row_count),
            "y": (rng.random(row_count) < 0.3 + 0.2 * groups).astype(int),
            "y_pred": rng.uniform(0.1, 0.9, row_count),
        }
    )
