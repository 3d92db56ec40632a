# `numpy.linalg`.

import mindspore.ops as ops
import numpy as np


def norm(x, ord=None, axis=None, keepdims=False):
    return np.array(ops.norm(ops._floating(np.array(x)), ord, axis, keepdims))


def inv(a):
    """By Gauss-Jordan elimination, with the largest pivot of each column."""
    a = ops._floating(np.array(a))
    ops._require(a.ndim == 2, "inverting a stack of matrices")
    size = len(a)
    rows = np.hstack([a.astype(np.float64), np.eye(size)])
    for column in range(size):
        best = column + np.argmax(np.abs(rows[column:, column])).item()
        if rows[best, column] == 0:
            raise ValueError("Singular matrix")
        order = list(range(size))
        order[column], order[best] = best, column
        rows = rows[order]
        pivot = rows[column] / rows[column, column]
        rows = np.where(np.arange(size)[:, None] == column, pivot, rows - rows[:, column, None] * pivot)
    return rows[:, size:].astype(a.dtype)
