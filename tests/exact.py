"""Least squares in rational arithmetic: the truth that the tests compare with."""

from fractions import Fraction
from types import SimpleNamespace

import numpy as np

rational = np.vectorize(Fraction, otypes=[object])


def exact_fit(x, y, weights=None, intercept=True):
    """The fit of these floats, with no rounding before the end."""
    x = np.asarray(x, float).reshape(len(y), -1)
    a = rational(np.c_[np.ones(len(y)), x] if intercept else x)
    y = rational(np.asarray(y, float))
    w = rational(np.ones(len(y)) if weights is None else np.asarray(weights, float))
    inverse = _inverse((a.T * w) @ a)
    coef = inverse @ ((a.T * w) @ y)
    residual = y - a @ coef
    sse = (w * residual) @ residual
    leverage = w * ((a @ inverse) * a).sum(axis=1)
    return SimpleNamespace(
        coef=coef.astype(float),
        sse=float(sse),
        se=np.sqrt((inverse.diagonal() * sse / max(len(y) - a.shape[1], 1)).astype(float)),
        residual=residual.astype(float),
        leverage=leverage.astype(float),
        complement=(1 - leverage).astype(float),
    )


def _inverse(matrix):
    size = len(matrix)
    rows = np.c_[matrix, rational(np.eye(size))]
    for j in range(size):
        rows[j] = rows[j] / rows[j, j]
        for i in range(size):
            if i != j:
                rows[i] = rows[i] - rows[i, j] * rows[j]
    return rows[:, size:]
