"""Functions on arrays, with the signatures of the package ``fractional-information-gain``."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fig_frames._contracts.exceptions import ContractError
from fig_frames._contracts.parameter_validation import validate_bin_count, validate_float
from fig_frames._engine import QueryPlan, execute_plan
from fig_frames._fig.api.validation import compute_fig_c, compute_fig_v
from fig_frames._fig.calibration_error import (
    build_bin_group_by,
    compute_calibration_error,
    resolve_calibration_columns,
)
from fig_frames._fig.results import CalibrationResult
from fig_frames._sources.arrays import ArraySource, to_ndarray
from fig_frames._sources.entry_points import shorten_traceback


@shorten_traceback
def fractional_information_gain_validation(
    y_pred_eval: ArrayLike,
    y_eval: ArrayLike,
    item_id_eval: ArrayLike,
    student_id_eval: ArrayLike,
    y_train: ArrayLike,
    item_id_train: ArrayLike,
    eps: float = 1e-12,
    use_shrinkage: bool = True,
    alpha: float = 2.0,
    beta: float = 2.0,
    calibration: bool = False,
    calib_n_bins: int = 10,
    calib_warn_threshold: float = 0.1,
) -> dict[str, Any]:
    """Compute :func:`validation` on array-likes. Matrices of equal shapes are flattened.

    Parameters
    ----------
    y_pred_eval
        The predicted probabilities of a correct response.
    y_eval
        The outcomes, each 0 or 1.
    item_id_eval
        The item of each prediction.
    student_id_eval
        The student of each prediction.
    y_train
        The train outcomes.
    item_id_train
        The item of each train outcome.
    eps
        Predictions and base rates are clipped to ``[eps, 1 - eps]``.
    use_shrinkage
        Whether to add pseudo-counts to each item's responses. By default they are added.
    alpha
        The pseudo-count of correct responses, 2 by default.
    beta
        The pseudo-count of incorrect responses, 2 by default.
    calibration
        Whether to compute the expected calibration error.
    calib_n_bins
        The number of its equal-width bins.
    calib_warn_threshold
        The error above which to warn.

    Returns
    -------
    dict
        ``fig_v_pooled``, ``fig_v``, ``fig_v_by_student``, ``student_ids`` and ``calibration``.

    Examples
    --------
    >>> result = fractional_information_gain_validation(
    ...     [0.8, 0.3], [1, 0], [7, 8], ["a", "a"], y_train=[1, 1, 0], item_id_train=[7, 7, 8]
    ... )
    >>> round(result["fig_v"], 3)
    0.557
    """
    arrays = {
        "y_pred_eval": y_pred_eval,
        "y_eval": y_eval,
        "item_id_eval": item_id_eval,
        "student_id_eval": student_id_eval,
    }
    result = compute_fig_v(
        create_flat_source(arrays, "eval"),
        _create_train_source(y_train, item_id_train),
        {"y": "y_eval", **_build_keywords(eps, use_shrinkage, alpha, beta)},
        calibration=calibration,
        calib_n_bins=calib_n_bins,
        calib_warn_threshold=calib_warn_threshold,
    )
    return result.to_dict()


@shorten_traceback
def fractional_information_gain_confidence(
    y_pred_eval: ArrayLike,
    item_id_eval: ArrayLike,
    student_id_eval: ArrayLike,
    y_train: ArrayLike,
    item_id_train: ArrayLike,
    eps: float = 1e-12,
    use_shrinkage: bool = True,
    alpha: float = 2.0,
    beta: float = 2.0,
) -> dict[str, Any]:
    """Compute :func:`confidence` on array-likes.

    Parameters
    ----------
    y_pred_eval
        The predicted probabilities of a correct response.
    item_id_eval
        The item of each prediction.
    student_id_eval
        The student of each prediction.
    y_train
        The train outcomes.
    item_id_train
        The item of each train outcome.
    eps
        Predictions and base rates are clipped to ``[eps, 1 - eps]``.
    use_shrinkage
        Whether to add pseudo-counts to each item's responses. By default they are added.
    alpha
        The pseudo-count of correct responses, 2 by default.
    beta
        The pseudo-count of incorrect responses, 2 by default.

    Returns
    -------
    dict
        ``fig_c_pooled``, ``fig_c``, ``fig_c_by_student`` and ``student_ids``.
    """
    arrays = {
        "y_pred_eval": y_pred_eval,
        "item_id_eval": item_id_eval,
        "student_id_eval": student_id_eval,
    }
    options = _build_keywords(eps, use_shrinkage, alpha, beta)
    train = _create_train_source(y_train, item_id_train)
    result = compute_fig_c(create_flat_source(arrays, "eval"), train, options)
    return result.to_dict()


def create_flat_source(arrays: Mapping[str, Any], role: str) -> ArraySource:
    """Create a source from ``arrays``, and flatten the multidimensional ones.

    Their shapes must be equal, apart from axes of length 1.
    """
    converted = {
        name: to_ndarray(values)
        if isinstance(values, list | tuple) or _is_multidimensional(values)
        else values
        for name, values in arrays.items()
    }
    if not any(map(_is_multidimensional, converted.values())):
        return ArraySource(converted, role)

    shapes = {name: np.shape(values) for name, values in converted.items()}
    squeezed_shapes = {tuple(size for size in shape if size != 1) for shape in shapes.values()}
    if len(squeezed_shapes) > 1:
        descriptions = ", ".join(f"`{name}` has {shape}" for name, shape in shapes.items())
        raise ContractError(
            f"The {role} arrays must have the same shape, but {descriptions}. "
            "If the predictions have one column per class, select that of a correct response."
        )
    flattened = {
        name: values.ravel() if _is_multidimensional(values) else values
        for name, values in converted.items()
    }
    return ArraySource(flattened, role)


def _is_multidimensional(values: object) -> bool:
    return len(getattr(values, "shape", ())) > 1


def _create_train_source(y_train: ArrayLike, item_id_train: ArrayLike) -> ArraySource:
    return create_flat_source({"y_train": y_train, "item_id_train": item_id_train}, "train")


def _build_keywords(eps: float, use_shrinkage: bool, alpha: float, beta: float) -> dict[str, Any]:
    return {
        "student_id": "student_id_eval",
        "item_id": "item_id_eval",
        "y_pred": "y_pred_eval",
        "train_item_id": "item_id_train",
        "train_y": "y_train",
        "allow_unseen": True,
        "eps": eps,
        "use_shrinkage": use_shrinkage,
        "alpha": alpha,
        "beta": beta,
    }


@shorten_traceback
def check_calibration(
    y_pred: ArrayLike, y_true: ArrayLike, n_bins: int = 10, warn_threshold: float = 0.1
) -> CalibrationResult:
    """Compute the expected calibration error over equal-width bins.

    Parameters
    ----------
    y_pred
        The predicted probabilities of a correct response.
    y_true
        The outcomes, each 0 or 1.
    n_bins
        The number of bins.
    warn_threshold
        The error above which to warn.

    Examples
    --------
    >>> check_calibration([0.25, 0.25, 0.25, 0.25], [1, 0, 0, 0])
    {'ece': 0.0, 'bin_accuracies': [0.25], 'bin_confidences': [0.25], 'bin_counts': [4]}
    """
    n_bins = validate_bin_count("n_bins", n_bins)
    threshold = validate_float("warn_threshold", warn_threshold, 0, ends="[]")
    source = create_flat_source({"y_pred": y_pred, "y_true": y_true}, "eval")
    plan = QueryPlan(
        resolve_calibration_columns(source, "y_true", "y_pred"),
        [build_bin_group_by([], "y_pred_0", n_bins)],
    )
    return compute_calibration_error(execute_plan(source, plan)[0], threshold)
