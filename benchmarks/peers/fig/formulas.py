"""Formulas that the peers share. ``log`` is ``np.log``, or ``pl.Expr.log`` for expressions."""

import numpy as np

EPSILON = 1e-12


def clip_probability(p):
    return p.clip(EPSILON, 1 - EPSILON)


def compute_cross_entropy(p, y, log=np.log):
    return -(y * log(p) + (1 - y) * log(1 - p))


def compute_entropy(p, log=np.log):
    return compute_cross_entropy(p, p, log)
