"""Empirical Bayes moderation of variances (Smyth 2004), as in limma's eBayes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, zeta

from pybrainmix._stats import Array

_KNOTS = 0, 0.05, 0.25, 0.5, 0.75, 0.9, 0.97, 1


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


class Moderator:
    """A prior learned from some probes, for use on any.

    The prior variance is an additive piecewise line in the predictors, if there are any.
    """

    def __init__(self, variance: Array, df: Array, predictors: Sequence[Array]) -> None:
        usable = variance > 0
        self._knots = [
            np.unique(np.quantile(x[usable], _KNOTS)) for x in predictors if usable.any()
        ]
        hats = [
            np.interp(x[usable], at, hat)
            for x, at in zip(predictors, self._knots, strict=False)
            for hat in np.eye(len(at))
        ]
        self._heights = []
        if hats:
            heights = np.linalg.lstsq(np.transpose(hats), np.log(variance[usable]))[0]
            self._heights = np.split(
                heights, np.cumsum([len(at) for at in self._knots[:-1]], dtype=int)
            )
        self._prior = fit_prior(variance / self._trend(predictors), df)
        self._most_df = df.sum()

    def _trend(self, predictors: Sequence[Array]) -> Array:
        return np.exp(sum(map(np.interp, predictors, self._knots, self._heights)))

    def __call__(
        self, variance: Array, df: Array, predictors: Sequence[Array]
    ) -> tuple[Array, Array]:
        """Return posterior variances and their degrees of freedom."""
        trend = self._trend(predictors)
        moderated = trend * self._prior.moderate(variance / trend, df)
        return moderated, np.minimum(df + self._prior.df, np.maximum(self._most_df, df))
