"""Inverse-variance meta-analysis of many rows at once.

Effects, variances and degrees of freedom are cohorts × rows. A cohort that lacks a row has there
an effect of 0 and an infinite variance, and every row has at least one cohort.
"""

from typing import Literal, NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, ndtr, stdtr

from pybrainmix._stats import Array
from pybrainmix._stats.model.normal_scores import t_of_z, z_of_t

Method = Literal["reml", "dl", "fixed"]

_GRID = 24
_MOST_STEPS, _TOLERANCE = 60, 1e-11


class Pooled(NamedTuple):
    """The pooled effect of each row, and its heterogeneity. `estimate / se` is t on `df`."""

    estimate: Array
    se: Array
    df: Array
    z: Array
    p_value: Array
    tau2: Array
    q: Array
    q_p_value: Array
    i2: Array


def pool(effects: Array, variances: Array, method: Method, df: Array | None = None) -> Pooled:
    """Pool with weights 1 / (variance + τ²), τ² being the variance between cohorts.

    Without `df` the variances are taken as known.
    """
    others = np.isfinite(variances).sum(axis=0) - 1
    q, shares, _ = _cochran(effects, variances, others)
    q_df = np.maximum(others, 1)
    q_p_value = chdtrc(q_df, q) if df is None else _welch(q, q_df, shares, df)
    # The reciprocal of an estimated variance is too large by about 2 / df, which would pass for τ².
    tau2, i2 = _between(effects, variances * (1 if df is None else 1 + 2 / df), others, method)

    shares, total, _ = _weighted(effects, variances + tau2)
    estimate, se = _dot(shares, effects), total**-0.5
    if df is None:
        z = estimate / se
        test = np.full(len(z), np.inf), z, 2 * ndtr(-np.abs(z))
    else:
        with np.errstate(divide="ignore"):
            pooled_df = 1 / _dot(shares, shares / df)  # Satterthwaite's
        # The error is widened until the test is no bolder than the exact one. Near zero the two
        # can differ in sign, and nothing is at stake.
        exact = np.maximum(_exact_z(effects, variances, df) * np.sign(estimate), 1)
        least = np.abs(estimate) / t_of_z(exact, pooled_df)
        se = np.where((others > 0) & np.isfinite(pooled_df), np.maximum(se, least), se)
        t = estimate / se
        test = pooled_df, z_of_t(t, pooled_df), 2 * stdtr(pooled_df, -np.abs(t))
    return Pooled(estimate, se, *test, tau2, q, q_p_value, i2)


def _cochran(effects: Array, variances: Array, others: Array) -> tuple[Array, Array, Array]:
    """Return Q, the shares of the weight, and how much Q is expected to rise with τ²."""
    shares, total, residuals = _weighted(effects, variances)
    scale = np.where(others > 0, total * _dot(shares, 1 - shares), 1)
    return total * _dot(shares, residuals**2) * (others > 0), shares, scale


def _between(
    effects: Array, variances: Array, others: Array, method: Method
) -> tuple[Array, Array]:
    """Return τ² and I²."""
    q, _, scale = _cochran(effects, variances, others)
    tau2 = np.maximum(q - others, 0) / scale
    if method == "reml":
        rows = np.flatnonzero(others > 1)  # for two cohorts the moments give the same
        tau2[rows] = _reml(effects.take(rows, axis=1), variances.take(rows, axis=1))
    return tau2 * (method != "fixed"), 100 * tau2 / (tau2 + np.maximum(others, 1) / scale)


def _exact_z(effects: Array, variances: Array, df: Array) -> Array:
    """Return a pooled statistic that is normal under the null, however small the cohorts.

    A variance that is small by chance gives its cohort both a large t and a large weight. The
    variance estimated as if there were no effect is independent of t, so weights made of it leave
    the sum of the cohorts' normal scores normal.
    """
    t = effects / np.sqrt(variances)
    weights = 1 / (variances * (1 + (t * t - 1) / (df + 1)))
    return _dot(np.sqrt(weights), z_of_t(t, df)) / np.sqrt(weights.sum(axis=0))


def _welch(q: Array, others: Array, shares: Array, df: Array) -> Array:
    """Return the p-value of Cochran's Q with estimated variances (Welch 1951)."""
    noise = _dot((1 - shares) ** 2, (shares > 0) / df) / (others * (others + 2))
    known = noise == 0
    p = fdtrc(
        others, 1 / (3 * np.where(known, 1, noise)), q / others / (1 + 2 * (others - 1) * noise)
    )
    p[known] = chdtrc(others[known], q[known])
    return p


def fisher(log_p: Array) -> Array:
    """Combine the logarithms of independent p-values, cohorts × rows, some of them missing."""
    count = np.count_nonzero(~np.isnan(log_p), axis=0)
    return chdtrc(np.where(count, 2 * count, np.nan), -2 * np.nansum(log_p, axis=0))


def _dot(a: Array, b: Array) -> Array:
    return np.einsum("kr,kr->r", a, b)


def _weighted(effects: Array, variances: Array) -> tuple[Array, Array, Array]:
    """Return each cohort's share of the weight, the total weight and the residuals."""
    shares = 1 / variances
    total = shares.sum(axis=0)
    shares /= total
    return shares, total, effects - _dot(shares, effects)


def _reml(effects: Array, variances: Array) -> Array:
    """Return the τ² of least restricted deviance.

    The deviance can have two minima, so a grid finds the valley, and the root of the derivative
    its floor. Both work in log(1 + τ² / least variance), and so on any scale of effects.
    """
    known, least = np.isfinite(variances), variances.min(axis=0)
    # Beyond this bound the deviance only rises.
    bound = 2 * np.ptp(effects, axis=0) ** 2 + variances.max(axis=0, where=known, initial=0)
    step, absent = np.log1p(bound / least) / _GRID, (~known).astype(float)
    grid = [
        _deviance(effects, variances + least * np.expm1(i * step), absent) for i in range(_GRID + 1)
    ]
    best = np.argmin(grid, axis=0)

    def slope(at: Array, rows: Array) -> Array:
        total = variances.take(rows, axis=1) + least[rows] * np.expm1(at)
        return _slope(effects.take(rows, axis=1), total)

    found, rows = best * step, np.arange(len(best))
    at_best = slope(found, rows)
    rows = np.flatnonzero((best > 0) | (at_best < 0))
    new, at_new = found[rows], at_best[rows]
    old = new - np.sign(at_new) * step[rows]
    at_old = slope(old, rows)
    # False position, with the Illinois rule: an end that stays counts half.
    for _ in range(_MOST_STEPS):
        going = (at_old * at_new < 0) & (np.abs(new - old) > _TOLERANCE)
        if not going.any():
            break
        rows, old, new, at_old, at_new = (x[going] for x in (rows, old, new, at_old, at_new))
        found[rows] = guess = new - at_new * (new - old) / (at_new - at_old)
        at_guess = slope(guess, rows)
        crossed = at_guess * at_new < 0
        old, at_old = np.where(crossed, new, old), np.where(crossed, at_new, at_old / 2)
        new, at_new = guess, at_guess
    return least * np.expm1(found)


def _deviance(effects: Array, variances: Array, absent: Array) -> Array:
    weights = 1 / variances
    total = weights.sum(axis=0)
    residuals = effects - _dot(weights, effects) / total
    squares = np.einsum("kr,kr,kr->r", weights, residuals, residuals)
    weights += absent
    return squares - np.log(weights, out=weights).sum(axis=0) + np.log(total)


def _slope(effects: Array, variances: Array) -> Array:
    """Return the deviance's derivative as all variances grow, over the total weight."""
    shares, total, residuals = _weighted(effects, variances)
    return 1 - _dot(shares**2, 1 + total * residuals**2)
