"""Inverse-variance meta-analysis of many rows at once.

Effects and variances are cohorts × rows. A cohort that lacks a row has there an effect of 0 and an
infinite variance, and every row has at least one cohort.
"""

from typing import Literal, NamedTuple

import numpy as np
from scipy.special import chdtrc

from pybrainmix._stats import Array

Method = Literal["reml", "dl", "fixed"]

_GRID = 24
_HALVINGS = 42
_BLOCK = 8192


class Pooled(NamedTuple):
    """The pooled effect of each row, and its heterogeneity."""

    estimate: Array
    se: Array
    tau2: Array
    q: Array
    q_p_value: Array
    i2: Array


def pool(effects: Array, variances: Array, method: Method) -> Pooled:
    """Pool with weights 1 / (variance + τ²), τ² being the variance between cohorts."""
    df = np.isfinite(variances).sum(axis=0) - 1
    weights, total, residuals = _weighted(effects, variances)
    q = (weights * residuals**2).sum(axis=0) * (df > 0)
    scale = np.where(df > 0, total - (weights**2).sum(axis=0) / total, 1)
    tau2 = moments = np.maximum(q - df, 0) / scale
    if method == "fixed":
        tau2 = np.zeros(len(q))
    elif method == "reml":
        tau2, several = moments.copy(), np.flatnonzero(df > 1)  # for two cohorts they are equal
        for rows in np.array_split(several, 1 + len(several) // _BLOCK):
            tau2[rows] = _reml(effects.take(rows, axis=1), variances.take(rows, axis=1))
    between = moments if method == "fixed" else tau2
    weights, total, _ = _weighted(effects, variances + tau2)
    return Pooled(
        estimate=(weights * effects).sum(axis=0) / total,
        se=total**-0.5,
        tau2=tau2,
        q=q,
        q_p_value=chdtrc(np.maximum(df, 1), q),
        i2=100 * between / (between + np.maximum(df, 1) / scale),
    )


def _weighted(effects: Array, variances: Array) -> tuple[Array, Array, Array]:
    weights = 1 / variances
    total = weights.sum(axis=0)
    return weights, total, effects - (weights * effects).sum(axis=0) / total


def _reml(effects: Array, variances: Array) -> Array:
    """Return the τ² of least restricted deviance.

    The deviance can have two minima, so a grid finds the valley and bisection of the derivative
    its floor. Both work in log(1 + τ² / least variance), and so on any scale of effects.
    """
    known, least = np.isfinite(variances), variances.min(axis=0)
    # Beyond this bound the deviance only rises.
    bound = 2 * np.ptp(effects, axis=0) ** 2 + variances.max(axis=0, where=known, initial=0)
    step = np.log1p(bound / least) / _GRID

    grid = (_deviance(effects, variances + least * np.expm1(i * step)) for i in range(_GRID + 1))
    best = np.argmin(list(grid), axis=0)

    tau2 = np.zeros(len(best))
    rows = np.flatnonzero((best > 0) | ~_rises(effects, variances))
    effects, variances = effects.take(rows, axis=1), variances.take(rows, axis=1)
    best, step, least = best[rows], step[rows], least[rows]
    low = np.maximum(best - 1, 0) * step
    width = (best + 1) * step - low
    for _ in range(_HALVINGS):
        width /= 2
        low += width * ~_rises(effects, variances + least * np.expm1(low + width))
    tau2[rows] = least * np.expm1(low)
    return tau2


def _deviance(effects: Array, variances: Array) -> Array:
    weights, total, residuals = _weighted(effects, variances)
    logs = np.log(np.where(weights > 0, weights, 1))
    return (weights * residuals**2 - logs).sum(axis=0) + np.log(total)


def _rises(effects: Array, variances: Array) -> Array:
    """Tell whether the deviance rises as all variances grow."""
    weights, total, residuals = _weighted(effects, variances)
    return total >= (weights**2 * (1 / total + residuals**2)).sum(axis=0)
