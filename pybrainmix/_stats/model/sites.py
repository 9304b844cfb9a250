"""Site models: learn what probes have in common from a sample of them, then test block by block."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, stdtrit

from pybrainmix._stats import Array
from pybrainmix._stats.model.design import Design
from pybrainmix._stats.model.donors import Donors
from pybrainmix._stats.model.influence import Influence
from pybrainmix._stats.model.linear import Fit
from pybrainmix._stats.model.moderation import Moderator
from pybrainmix._stats.model.power import noncentrality, robust_noncentrality
from pybrainmix._stats.model.tails import f_tail

_MIN_TREND_PROBES = 1000
_TYPICAL_PROBES = 100
_SMALLEST_P = 1e-290


class Statistics(NamedTuple):
    """Tests × probes. The tests of one effect come first, and alone have `estimate` and `se`."""

    estimate: Array
    se: Array
    f: Array
    rank: Array
    df: Array
    least_p: Array
    """What the p-value must not fall below, given the units that the test leans on."""
    n: Array


class SiteModel:
    """A design made ready for blocks of probes. By default it is plain least squares.

    `moderated` gives limma's empirical Bayes, with or without a `trend`. `robust` allows for
    outliers and unequal spread.

    Attributes
    ----------
    effects, shared, joint, overall
        The numbers of the tests: of each contrast in each cell type (contrasts × types); of each
        contrast, were it the same in all types; of each contrast in any type; and of all the
        variable's columns in each type. Those that do not apply are empty.
    """

    def __init__(
        self,
        design: Design,
        blocks: Array | None,
        sample: Array,
        *,
        moderated: bool = False,
        trend: bool = False,
        robust: bool = False,
    ) -> None:
        self._donors = None if blocks is None else Donors(design, blocks, sample)
        self._plan(self._donors.design if self._donors else design)
        self._composition = np.linalg.qr(design.weights - design.weights.mean(axis=0))[0][:, :-1]
        self._trend = trend and sample.shape[1] >= _MIN_TREND_PROBES
        self._shares = [
            self._donors.shares(axes) if self._donors else np.ones(1) for axes in self._axes
        ]
        self._moderators: list[Moderator] = []
        self._influence, self._scales = None, np.ones(len(self._tests))
        if moderated:
            fit = self._solver.fit(sample)
            own, df = self._variances(fit, sample)
            predictors = self._predictors(sample, fit.n)
            self._moderators = [Moderator(*each, predictors) for each in zip(own, df, strict=True)]
            if robust:
                self._influence = Influence(self._solver, blocks)
                self._learn_scales(sample, fit, own, self._influence)

    def _plan(self, design: Design) -> None:
        """List the combinations of effects to estimate, and which of them each test is of."""
        wanted, n_types = design.reported, design.n_types
        self.effects = np.arange(len(wanted)).reshape(-1, n_types)
        joint = list(self.effects) if design.specific else []
        plain = design.solver()
        for rows in joint:
            pooling = np.linalg.solve(plain.covariance[np.ix_(rows, rows)], np.ones(n_types))
            wanted = np.vstack([wanted, pooling @ wanted[rows] / pooling.sum()])
        self._n_single, overall = len(wanted), []
        if design.variable.shape[1] > 1:
            n_effects = wanted.shape[1]
            overall = list((len(wanted) + np.arange(n_effects)).reshape(-1, n_types).T)
            wanted = np.vstack([wanted, np.eye(n_effects)])
        self._tests = [*np.arange(self._n_single)[:, None], *joint, *overall]
        edges = np.cumsum([self.effects.size, len(joint), len(joint)])
        self.shared, self.joint, self.overall = np.split(np.arange(len(self._tests)), edges)[1:]
        self._solver = design.solver(wanted)
        self._axes = [np.linalg.qr(self._solver.contrasts[:, rows])[0] for rows in self._tests]

    def _learn_scales(self, sample: Array, fit: Fit, own: Array, influence: Influence) -> None:
        """Find how far each test's variance is understated, given the probes' `own` variances.

        That happens at all probes alike where the samples that carry a test are the noisier ones.
        """
        variance = self._variances(fit, sample)[0]
        usable = (fit.n >= 0.9 * fit.n.max()) & (own > 0).all(axis=0)
        if usable.sum() < 2:
            return
        residuals = influence.residuals(sample[:, usable])
        for i, (axes, shares) in enumerate(zip(self._axes, self._shares, strict=True)):
            model, moderated = shares @ own[:, usable], shares @ variance[:, usable]
            excess = np.mean([influence.excess(residuals, a, model) for a in axes.T], axis=0)
            excess /= moderated * np.mean(model / moderated)
            self._scales[i] += max(excess.mean() - 2 * excess.std() / np.sqrt(len(excess)), 0)

    def _variances(self, fit: Fit, values: Array) -> tuple[Array, Array]:
        """Return the residual variances and their df: one row, or within and between donors."""
        rss, df = (
            self._donors.strata(fit, values) if self._donors else (fit.rss[None], fit.df[None])
        )
        variance, df = rss / np.where(df > 0, df, np.nan), df.astype(float)
        predictors = self._predictors(values, fit.n) if self._moderators else []
        for row, moderator in enumerate(self._moderators):
            variance[row], df[row] = moderator(variance[row], df[row], predictors)
        # A probe that never varies has nothing to test.
        return np.where(variance > 0, variance, np.nan), df

    def _predictors(self, values: Array, n: Array) -> list[Array]:
        """Return what foretells a probe's variance: its mean, and how much composition moves it."""
        if not self._trend:
            return []
        complete = n.min() == len(values)
        mean = (values if complete else np.nan_to_num(values)).sum(axis=0) / np.maximum(n, 1)
        if not self._composition.size:
            return [mean]
        if not complete:
            values = np.where(np.isnan(values), mean.astype(values.dtype), values)
        return [mean, np.linalg.norm(self._composition.T.astype(values.dtype) @ values, axis=0)]

    def statistics(self, values: Array) -> Statistics:
        """Test samples × probes."""
        fit = self._solver.fit(values)
        variance, strata_df = self._variances(fit, values)
        error, f, rank, df = np.ones((4, len(self._tests), len(fit.n)))
        for i, rows in enumerate(self._tests):
            parts = self._shares[i][:, None] * variance
            error[i] = parts.sum(axis=0)
            # Satterthwaite's degrees of freedom.
            df[i] = error[i] ** 2 / (parts**2 / strata_df).sum(0) if self._donors else strata_df[0]
            error[i] *= self._scales[i]
            if i < self._n_single:
                explained = fit.estimate[i] ** 2 / fit.unscaled[i]
            else:
                explained, rank[i] = fit.explained(rows)
            f[i] = explained / np.where(rank[i] > 0, rank[i] * error[i], np.nan)
        single = slice(self._n_single)
        estimate = fit.estimate[single]
        se = np.sqrt(np.where(np.isnan(estimate), np.nan, fit.unscaled[single] * error[single]))
        least_p = self._least_p(values, fit, error, f, rank, df)
        return Statistics(estimate, se, f, rank.astype(np.int16), df, least_p, fit.n)

    def detectable(self, sample: Array, alphas: list[float], power: float) -> Array:
        """Return the effect that each single test finds at a typical probe, tests × levels."""
        sample = sample[:, :: 1 + sample.shape[1] // (40 * _TYPICAL_PROBES)]
        found = self.statistics(sample)
        effects = np.full((self._n_single, len(alphas)), np.nan)
        for test, se in enumerate(found.se):
            if not (known := np.flatnonzero(se > 0)).size:
                continue
            middle, df = np.median(se[known]), np.median(found.df[test, known])
            effects[test] = middle * noncentrality(np.array(alphas), power, df)
            if self._influence is not None:
                typical = known[np.argsort(np.abs(se[known] - middle))[:_TYPICAL_PROBES]]
                least_p = partial(
                    self._least_p_at, self._influence, test, sample[:, typical], se[typical], df
                )
                for i in np.flatnonzero(np.less(alphas, self._influence.worth_checking)):
                    effects[test, i] = middle * robust_noncentrality(
                        least_p, len(typical), alphas[i], power, df
                    )
        return effects

    def _least_p_at(
        self, influence: Influence, test: int, values: Array, se: Array, df: float, t: Array
    ) -> Array:
        """Return what `least_p` would be at some probes, if they had these t statistics."""
        one, error = np.ones(len(t)), se**2 / self._solver.covariance[test, test]
        tests = self._scales[test] * one, error, t**2, one, df * one
        return influence.least_p(influence.residuals(values), self._axes[test] * one, *tests)

    def _least_p(
        self, values: Array, fit: Fit, error: Array, f: Array, rank: Array, df: Array
    ) -> Array:
        least = np.zeros_like(f)
        if self._influence is None:
            return least
        thresholds = chdtri([len(rows) for rows in self._tests], self._influence.worth_checking)
        test, probe = np.nonzero(f * rank > thresholds[:, None])
        if not len(test):
            return least
        # A test of several effects is checked along the combination that it finds strongest.
        contrasts = np.empty((len(self._solver.contrasts), len(test)))
        for i, rows in enumerate(self._tests):
            estimate = np.nan_to_num(fit.estimate[np.ix_(rows, probe[test == i])])
            contrasts[:, test == i] = self._solver.strongest(rows, estimate)
        distinct, which = np.unique(probe, return_inverse=True)
        residuals = self._influence.residuals(values[:, distinct])[:, which]
        tests = (each[test, probe] for each in (error, f, rank, df))
        least[test, probe] = self._influence.least_p(
            residuals, contrasts, self._scales[test], *tests
        )
        return least


def concatenate(parts: Iterable[Statistics], n_probes: int) -> Statistics:
    """Join the statistics of consecutive blocks, letting go of each as it comes."""
    whole, start = list[Array](), 0
    for part in parts:
        whole = whole or [np.empty((*x.shape[:-1], n_probes), x.dtype) for x in part]
        for field, values in zip(whole, part, strict=True):
            field[..., start : start + len(part.n)] = values
        start += len(part.n)
    return Statistics(*whole)


def p_values(found: Statistics, test: int) -> Array:
    """Return one test's p-values. Where one is raised, `found.se` is widened to match it."""
    p = f_tail(found.f[test], found.rank[test], found.df[test])
    raised = np.flatnonzero(found.least_p[test] > np.maximum(p, _SMALLEST_P))
    p[raised] = found.least_p[test, raised]
    if test < len(found.se):
        t = stdtrit(found.df[test, raised], p[raised] / 2)
        found.se[test, raised] = np.abs(found.estimate[test, raised] / t)
    return p


def arranged(model: SiteModel, found: Statistics, p: Array) -> dict[str, Array]:
    """Return the results with a row for each contrast and cell type, and a column per probe."""
    n_contrasts, n_types = model.effects.shape
    own = slice(model.effects.size)
    estimate, se = found.estimate[own], found.se[own]
    result = {"estimate": estimate, "se": se, "t": estimate / se, "df": found.df[own]}
    result |= {"p_value": p[own], "n": np.broadcast_to(found.n, se.shape)}
    if len(model.joint):
        shared = model.shared.repeat(n_types)
        result |= {"estimate_shared": found.estimate[shared], "se_shared": found.se[shared]}
        result |= {"p_shared": p[shared], "p_joint": p[model.joint.repeat(n_types)]}
    if len(model.overall):
        result["p_overall"] = p[np.tile(model.overall, n_contrasts)]
    return result
