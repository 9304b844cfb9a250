"""Empirical Bayes moderation of variances (Smyth 2004), as in limma's eBayes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, zeta

from pybrainmix._stats import Array

_KNOTS = 0, 0.05, 0.25, 0.5, 0.75, 0.9, 0.97, 1
_TREND_PROBES = 20_000


class Prior(NamedTuple):
    """A scaled inverse chi-square distribution of variances. With df = 0 it moderates nothing."""

    variance: float = 0
    df: float = 0

    def moderate(self, variance: Array, df: Array) -> Array:
        """Return posterior variances."""
        if self.df == 0:
            return variance
        return self.variance + df / (df + self.df) * (variance - self.variance)


def fit_prior(variance: Array, df: Array) -> Prior:
    """Match the mean and variance of the log variances to those of a scaled F distribution."""
    usable = (df > 0) & np.isfinite(variance)
    variance, df = variance[usable], df[usable]
    if np.count_nonzero(variance) < 3:
        return Prior()
    variance = np.maximum(variance, 1e-5 * (np.median(variance) or variance.mean()))
    levels, counts = np.unique(df, return_counts=True)
    logs = np.log(variance) - (digamma(levels / 2) - np.log(levels / 2))[levels.searchsorted(df)]
    excess = logs.var(ddof=1) - np.average(zeta(2, levels / 2), weights=counts)
    if excess <= 0:
        return Prior(float(variance.mean()), np.inf)
    # The trigamma function lies between 1/x and 1/x + 1/x².
    half = brentq(lambda x: zeta(2, x) - excess, 1 / excess, 2 / excess + 2, rtol=1e-12)
    return Prior(float(np.exp(logs.mean() + digamma(half) - np.log(half))), 2 * half)


def variance_trend(variance: Array, predictors: Sequence[Array]) -> Array:
    """Return each probe's expected variance up to a factor, from an additive piecewise line."""
    usable = np.flatnonzero(variance > 0)
    if not len(usable) or not predictors:
        return np.ones(len(variance))
    usable = usable[:: 1 + len(usable) // _TREND_PROBES]
    knots = [np.unique(np.quantile(x[usable], _KNOTS)) for x in predictors]
    hats = [
        np.interp(x[usable], at, hat)
        for x, at in zip(predictors, knots, strict=True)
        for hat in np.eye(len(at))
    ]
    heights = np.linalg.lstsq(np.transpose(hats), np.log(variance[usable]))[0]
    parts = np.split(heights, np.cumsum([len(at) for at in knots[:-1]], dtype=int))
    return np.exp(sum(map(np.interp, predictors, knots, parts)))
