"""Tail probabilities of many test statistics at once."""

from functools import lru_cache

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import fdtrc

from pybrainmix._stats import Array

_STEP = 1 / 256
_WORTH_A_TABLE = 4000
# Each table takes a pass over all that is left, so it must serve a fair share of that.
_LEAST_SHARE = 0.05


def f_tail(f: Array, numerator: Array | int, denominator: Array) -> Array:
    """Return the upper tail of F. A two-sided t test is F = t² with one numerator df.

    Most probes share their degrees of freedom. Their tail is read from a spline of its
    logarithm, which is good to ten digits and many times quicker than the special function.
    """
    numerator = np.broadcast_to(numerator, f.shape)
    p = np.full(len(f), np.nan)
    left = np.flatnonzero(~np.isnan(f))
    while len(left) >= _WORTH_A_TABLE:
        some = left[:: len(left) // 200]
        pairs, counts = np.unique([numerator[some], denominator[some]], axis=1, return_counts=True)
        if counts.max() / len(some) < max(_LEAST_SHARE, _WORTH_A_TABLE / len(left)):
            break
        top, bottom = pairs[:, counts.argmax()]
        chosen = (numerator[left] == top) & (denominator[left] == bottom)
        p[left[chosen]] = _from_table(f[left[chosen]], top, bottom)
        left = left[~chosen]
    p[left] = fdtrc(numerator[left], denominator[left], f[left])
    return p


@lru_cache(maxsize=64)
def _table(numerator: float, denominator: float) -> tuple[Array, Array]:
    grid = np.arange(0, 8 / np.sqrt(numerator), _STEP)
    return grid, CubicSpline(grid, np.log(fdtrc(numerator, denominator, grid**2))).c


def _from_table(f: Array, numerator: float, denominator: float) -> Array:
    grid, spline = _table(numerator, denominator)
    root = np.sqrt(f)
    cell = np.minimum(root / _STEP, len(grid) - 2).astype(np.intp)
    offset = np.minimum(root - cell * _STEP, _STEP)
    log_p = spline[0].take(cell)
    for coefficients in spline[1:]:
        log_p *= offset
        log_p += coefficients.take(cell)
    p = np.exp(np.minimum(log_p, 0))
    beyond = root > grid[-1]
    p[beyond] = fdtrc(numerator, denominator, f[beyond])
    return p
