"""``replicate`` and ``dataset``: every statistic is the mean of the separate calls."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy import stats
from scipy.special import expit

import fig_frames as ff
from tests.utils.assertions import (
    assert_columns,
    assert_contract_error,
    assert_frames_equal,
    assert_raises,
    to_approx,
)
from tests.utils.frames import to_dict

MODELS = ["y_pred", "other"]
METRICS = ["auc", "accuracy", "rmse", "ece", "miscalibration", "base_correlation"]
KEY_COLUMNS = ["half", "x_low", "x_high", "model", "against", "metric", "group", "bin_index"]
DESIGNS = {
    "replicate": {"replicate": "seed"},
    "dataset": {"dataset": "set"},
    "both": {"replicate": "seed", "dataset": "set"},
}


def simulate_study(random_seed, kept_fraction=0.8, seed_counts=(3, 2), student_count=16):
    """Simulate data sets with colliding IDs. Each seed has its own rows, folds and predictions."""
    rng = np.random.default_rng(random_seed)
    runs = []
    for set_name, seed_count in zip("ab", seed_counts, strict=False):
        student, item = np.divmod(np.arange(student_count * 12), 12)
        logits = rng.normal(size=student_count)[student] + rng.normal(size=12)[item]
        rows = pl.DataFrame(
            {
                "student_id": student,
                "item_id": item,
                "y": (rng.random(len(item)) < expit(logits)).astype(int),
                "day": rng.integers(4, size=len(item)),
                "school": student // 3,
                "group": student % 2,
                "half": item % 2,
            }
        )
        for seed in range(seed_count):
            run = rows.with_columns(
                set=pl.lit(set_name),
                seed=pl.lit(seed),
                fold=rng.permutation(student_count)[student] % 3,
                **{name: expit(logits / 2 + rng.normal(0, 0.5, len(item))) for name in MODELS},
            )
            runs.append(run.filter(rng.random(len(run)) < kept_fraction))
    return pl.concat(runs).sample(fraction=1, shuffle=True, seed=random_seed)


def select_design(study, design):
    """Keep one data set, or one seed, unless ``design`` declares it."""
    if "dataset" not in design:
        return study.filter(set="a")
    return study if "replicate" in design else study.filter(seed=0)


def compute_mean_of_calls(compute_table, study, train=None):
    """Call ``compute_table`` on each run, and average over seeds and then over data sets."""
    tables = []
    for (set_name, seed), run in study.group_by("set", "seed"):
        run_train = None if train is None else train.filter(set=set_name, seed=seed)
        tables.append(compute_table(run, run_train).with_columns(set=pl.lit(set_name)))
    table = pl.concat(tables)
    keys = [name for name in table.columns if name in KEY_COLUMNS]
    statistics = [
        name
        for name in table.columns
        if name not in [*keys, "set", "n"]
        and not name.startswith(("n_", "p_value"))
        and not name.endswith(("_low", "_high", "miscalibration_floor"))
    ]
    by_set = table.group_by("set", *keys, maintain_order=True).agg(pl.mean(*statistics))
    return by_set.group_by(keys).agg(pl.mean(*statistics)).sort(keys)


def assert_statistics_equal(actual, expected):
    keys = [name for name in expected.columns if name in KEY_COLUMNS]
    assert_columns(pl.DataFrame(to_dict(actual)).sort(keys), to_dict(expected))


@pytest.mark.filterwarnings("ignore::fig_frames.UnseenItemsWarning")
@pytest.mark.parametrize(
    ("function", "design", "split", "options"),
    [
        pytest.param(ff.summary, "both", "folds", {"cluster": "school"}, marks=pytest.mark.engine),
        (ff.summary, "replicate", "train", {"by": "half", "with_baseline": True}),
        (ff.summary, "dataset", "past", {"shrink_to": "mean"}),
        (ff.compare, "both", "past", {"against": ["other", "baseline"], "cluster": "school"}),
        (ff.compare, "replicate", "folds", {"by": "half", "n_boot": 20}),
        (ff.compare, "dataset", "train", {"within": "half", "by": "half"}),
        (ff.curve, "both", "train", {"x": "day", "bins": [0, 2, 3]}),
    ],
)
def test_table_equals_mean_of_separate_calls(make_frame, function, design, split, options):
    random_seed = len(design) * len(split)
    study = select_design(simulate_study(random_seed), DESIGNS[design])
    train = None
    options = {"y_pred": MODELS, "metrics": METRICS, **options}
    if split == "train":
        train = study.filter(pl.col("fold") > 0)
        study = study.filter(fold=0)
    else:
        options[split] = {"folds": "fold", "past": "day"}[split]
    expected = compute_mean_of_calls(
        lambda run, run_train: function(run, run_train, **options), study, train
    )

    train_frame = None if train is None else make_frame(train)
    actual = function(make_frame(study), train_frame, **DESIGNS[design], **options)

    assert_statistics_equal(actual, expected)


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_compare_groups_equals_mean_of_separate_calls(make_frame, design):
    study = select_design(simulate_study(1), design)
    options = {"group": "group", "against": 0, "y_pred": MODELS, "by": "half"}
    expected = compute_mean_of_calls(lambda run, _: ff.compare_groups(run, **options), study)

    actual = ff.compare_groups(make_frame(study), **design, **options)

    assert_statistics_equal(actual, expected)


@pytest.mark.parametrize(
    ("design", "strategy"), [("both", "uniform"), ("replicate", "quantile"), ("dataset", "uniform")]
)
def test_calibration_equals_mean_of_separate_calls(make_frame, design, strategy):
    study = select_design(simulate_study(2), DESIGNS[design])

    def compute_table(frame, train=None, **design_options):
        table = ff.calibration(frame, n_bins=8, strategy=strategy, by="half", **design_options)
        table = pl.DataFrame(to_dict(table)).rename({"bin_low": "edge"})
        return table.with_columns(bin_index=pl.int_range(pl.len()) % 8)

    actual = compute_table(make_frame(study), **DESIGNS[design])

    assert_statistics_equal(actual, compute_mean_of_calls(compute_table, study))
    assert actual["n"].sum() == len(study)


@pytest.mark.filterwarnings("ignore::fig_frames.CalibrationWarning")
@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_validation_and_confidence_equal_summary(make_frame, design):
    study = select_design(simulate_study(3), design)
    expected = ff.summary(study, folds="fold", metrics="ece", **design).row(0, named=True)

    validation = ff.validation(make_frame(study), folds="fold", calibration=True, **design)
    confidence = ff.confidence(make_frame(study), folds="fold", **design)

    for result in (validation, confidence):
        assert_columns(result.summary, {name: [expected[name]] for name in result.summary.columns})
        assert result.n_replicates == expected.get("n_replicates")
        assert result.n_datasets == expected.get("n_datasets")
    assert validation.gain == pytest.approx(expected["gain"])
    assert validation.calibration["ece"] == pytest.approx(expected["ece"])
    assert sum(validation.calibration["bin_counts"]) == len(study)


def compute_student_scores(study):
    """Return each student's FIG-V in each run, from separate calls."""
    return pl.concat(
        ff.by_student(run, folds="fold", by=["set", "seed"])
        for _, run in study.group_by("set", "seed")
    )


def test_validation_by_student_averages_replicates():
    study = simulate_study(4)
    keys = ["set", "student_id"]
    scores = compute_student_scores(study)
    expected = scores.group_by(keys).agg(pl.sum("n"), pl.mean("fig_v")).sort(keys)

    result = ff.validation(study, folds="fold", **DESIGNS["both"])

    assert_frames_equal(result.by_student, expected)
    assert result.student_ids.tolist() == expected.select(keys).rows()


@pytest.mark.parametrize("seed_counts", [(4,), (4, 4)])
def test_summary_interval_matches_satterthwaite(make_local_frame, seed_counts):
    study = simulate_study(5, kept_fraction=1, seed_counts=seed_counts)
    set_count = len(seed_counts)
    scores = compute_student_scores(study).sort("set", "seed", "student_id")
    scores = scores["fig_v"].to_numpy().reshape(set_count, 4, 16)
    seed_means = scores.mean(axis=(0, 2))
    student_variances = scores.mean(axis=1).var(axis=1, ddof=1) / 16 / set_count**2
    variances = np.append(student_variances, seed_means.var(ddof=1) / 4)
    degrees_of_freedom = variances.sum() ** 2 / (variances**2 / ([15] * set_count + [3])).sum()
    low, high = stats.t.interval(0.9, degrees_of_freedom, scores.mean(), variances.sum() ** 0.5)

    table = ff.summary(make_local_frame(study), folds="fold", ci=0.9, **DESIGNS["both"])

    expected = {"fig_v_low": low, "fig_v_high": high, "fig_v_sd": seed_means.std(ddof=1)}
    expected |= {"n_students": 16 * set_count, "n_replicates": 4, "n_datasets": set_count}
    assert_columns(table, {name: [value] for name, value in expected.items()})


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (ff.summary, {"folds": "fold", "metrics": METRICS[:3], "n_boot": 50}),
        (ff.compare, {"folds": "fold", "metrics": METRICS[:3], "cluster": "school"}),
        (ff.compare_groups, {"group": "group"}),
        (ff.compare_groups, {"group": "half"}),
        (ff.calibration, {"n_bins": 2}),
        (ff.calibration, {"n_bins": 2, "student_id": None}),
    ],
)
def test_identical_replicates_keep_intervals(function, options):
    run = simulate_study(6).filter(set="a", seed=0)
    copies = pl.concat(run.with_columns(seed=seed) for seed in range(3))

    actual = function(copies, replicate="seed", **options)

    expected = function(run, **options).drop("n", strict=False)
    assert_columns(actual, to_dict(expected))


def test_design_columns_in_by_give_separate_rows(make_local_frame):
    study = simulate_study(7)
    runs = study.sort("set", "seed").partition_by("set", "seed")
    expected = pl.concat(ff.summary(run, folds="fold", by=["set", "seed"]) for run in runs)

    actual = ff.summary(
        make_local_frame(study), folds="fold", by=["set", "seed"], **DESIGNS["both"]
    )

    assert_columns(actual, to_dict(expected) | {"n_replicates": [1] * 5, "fig_v_sd": [None] * 5})
    assert "n_datasets" not in actual.columns


def test_summary_counts_ids_per_dataset(make_local_frame):
    study = simulate_study(8)

    table = ff.summary(make_local_frame(study), folds="fold", cluster="school", **DESIGNS["both"])

    expected = {"n": len(study), "n_students": 32, "n_clusters": 12, "n_replicates": 2}
    assert_columns(table, {name: [count] for name, count in expected.items()})


def test_summary_group_in_one_replicate_has_null_bounds():
    study = simulate_study(9).filter(set="a").filter((pl.col("half") == 0) | (pl.col("seed") == 0))

    table = ff.summary(study, folds="fold", by="half", replicate="seed")

    assert table["n_replicates"].to_list() == [3, 1]
    assert table["fig_v"].null_count() == 0
    assert table["fig_v_low"].is_null().to_list() == [False, True]


def test_summary_undefined_students_counted_once():
    train = pl.DataFrame({"item_id": [1, 1, 2, 2], "y": [1, 1, 1, 0]})
    rows = product([0, 1], [("a", 1), ("b", 2), ("c", 2)])
    study = pl.DataFrame(
        [{"seed": seed, "student_id": student, "item_id": item} for seed, (student, item) in rows]
    ).with_columns(y=1, y_pred=0.6)

    with pytest.warns(ff.UndefinedFigWarning):
        table = ff.summary(study, train, replicate="seed", use_shrinkage=False)

    assert_columns(table, {"n_students": [3], "n_undefined": [1]})


def test_compare_identical_procedures_false_positive_rate():
    """Seed noise alone must not make two runs of the same procedure differ."""
    rng = np.random.default_rng(0)
    train, responses = ff.datasets.simulate_responses(library="polars")
    responses = responses.select("student_id", "item_id", "y", "y_pred").head(1_000)
    logits = np.log(responses["y_pred"] / (1 - responses["y_pred"])).to_numpy()
    runs = pl.DataFrame({"trial": np.arange(200).repeat(5), "seed": np.tile(np.arange(5), 200)})
    study = runs.join(responses, how="cross", maintain_order="left_right").with_columns(
        **{name: expit(logits + rng.normal(0, 0.5, (len(runs), 1))).ravel() for name in MODELS}
    )

    table = ff.compare(study, train, against="other", by="trial", replicate="seed")

    assert (table["p_value"] < 0.05).mean() <= 0.07
    excludes_zero = (table["diff_low"] > 0) | (table["diff_high"] < 0)
    assert excludes_zero.equals(table["p_value"] < 0.05)


FUNCTIONS = {
    "validation": lambda frame, **options: ff.validation(frame, folds="fold", **options),
    "summary": lambda frame, **options: ff.summary(frame, folds="fold", **options),
    "compare_groups": lambda frame, **options: ff.compare_groups(frame, group="half", **options),
    "calibration": ff.calibration,
}


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_single_replicate_raises(function):
    study = simulate_study(0, seed_counts=(2, 1))

    with assert_contract_error("complete_design", "set='b'", "seed=0"):
        function(study, **DESIGNS["both"])


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_replicate_without_predictions_raises(function):
    study = simulate_study(0, seed_counts=(3,))
    study = study.with_columns(y_pred=pl.when(pl.col("seed") != 1).then("y_pred"))

    with assert_contract_error("complete_design", "seed=1"):
        function(study, replicate="seed", missing="drop")


@pytest.mark.parametrize(
    ("omitted", "by", "fragment"),
    [
        ({"set": "a", "seed": 2}, ["set", "model"], "seed=2"),
        ({"set": "b"}, "model", "set='b'"),
    ],
)
def test_summary_long_format_model_lacks_run_raises(make_local_frame, omitted, by, fragment):
    study = simulate_study(0)
    long = pl.concat([study.with_columns(model=1), study.remove(**omitted).with_columns(model=2)])

    with assert_contract_error("complete_design", "model=2", fragment):
        ff.summary(make_local_frame(long), study, folds="fold", by=by, **DESIGNS["both"])


@pytest.mark.parametrize("name", ["seed", "set"])
def test_summary_null_design_value(make_frame, name):
    study = simulate_study(0)
    is_kept = pl.int_range(pl.len()) > 0
    frame = make_frame(study.with_columns(pl.when(is_kept).then(name)))
    options = {"folds": "fold", **DESIGNS["both"]}

    with assert_contract_error("not_nullable", repr(name)):
        ff.summary(frame, **options)
    actual = to_dict(ff.summary(frame, missing="drop", **options))

    assert actual == to_approx(to_dict(ff.summary(study[1:], **options)) | {"n_dropped": [1]})


def test_compare_groups_group_is_dataset_raises():
    with assert_raises(ValueError, "'set'", "`dataset`"):
        ff.compare_groups(simulate_study(0), group="set", dataset="set")


def test_summary_replicate_is_dataset_raises():
    with assert_raises(ValueError, "'set'", "`replicate`", "`dataset`"):
        ff.summary(simulate_study(0), folds="fold", replicate="set", dataset="set")


def test_validation_replicate_in_train_index():
    study = simulate_study(0, seed_counts=(3,)).to_pandas()

    with assert_contract_error("column_in_dataframe", "train", "'seed'", "reset_index()"):
        ff.validation(study, study.set_index("seed"), replicate="seed")
