"""Turning t statistics into the normal ones that have the same p-value, and back.

Hill's series (1970, Communications of the ACM 13:617) is many times quicker than the special
functions, and does not underflow. Infinite degrees of freedom leave a statistic as it is.
"""

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from pybrainmix._stats import Array

# Below this the series is poor in the far tail.
_LEAST_DF = 5
_MOST_DF = 1e15


def z_of_t(t: Array, df: Array) -> Array:
    """Return the normal quantile of each t."""
    df = np.minimum(np.broadcast_to(df, t.shape), _MOST_DF)
    y = (df - 0.5) * np.log1p(t * t / df)
    with np.errstate(invalid="ignore", divide="ignore"):
        z = np.sqrt(y) * _stretch(y, df)
    if (few := df < _LEAST_DF).any():
        z[few] = -ndtri(stdtr(df[few], -np.abs(t[few])))
    return np.copysign(z, t)


def t_of_z(z: Array, df: Array) -> Array:
    """Return the t whose normal quantile is z."""
    df = np.minimum(np.broadcast_to(df, z.shape), _MOST_DF)
    y = z * z
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        for _ in range(4):
            y = (z / _stretch(y, df)) ** 2
        t = np.sqrt(df * np.expm1(y / (df - 0.5)))
    if (few := df < _LEAST_DF).any():
        t[few] = -stdtrit(df[few], ndtr(-np.abs(z[few])))
    return np.copysign(t, z)


def _stretch(y: Array, df: Array) -> Array:
    b = 48 * (df - 0.5) ** 2
    return ((((-0.4 * y - 3.3) * y - 24) * y - 85.5) / (0.8 * y * y + 100 + b) + y + 3) / b + 1
