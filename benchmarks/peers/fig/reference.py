"""FIG-V from the reference package, ``fractional-information-gain``."""

import fig


def _extract_arrays(frame, columns, fixed_width=False):
    """Return ``columns`` as NumPy arrays. Callers do this outside the timed code.

    Strings are extracted as Python objects, unless ``fixed_width`` selects NumPy's fixed-width
    dtype, on which the reference is faster.
    """
    arrays = []
    for name in columns:
        array = frame[name].to_numpy()
        if fixed_width and array.dtype == object:
            array = array.astype(str)
        arrays.append(array)
    return arrays


def extract_eval_arrays(responses, fixed_width=False):
    return _extract_arrays(responses, ("y_pred", "y", "item_id", "student_id"), fixed_width)


def extract_train_arrays(train, fixed_width=False):
    return _extract_arrays(train, ("y", "item_id"), fixed_width)


def compute_fig_v(eval_arrays, train_arrays):
    return fig.fractional_information_gain_validation(*eval_arrays, *train_arrays)["fig_v"]
