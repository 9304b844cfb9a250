"""Site models: fit each block of probes, then test all probes together."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from pybrainmix._stats import Array
from pybrainmix._stats.model.design import Design
from pybrainmix._stats.model.donors import Donors
from pybrainmix._stats.model.moderation import fit_prior, variance_trend
from pybrainmix._stats.model.tails import f_tail


class Summary(NamedTuple):
    """All that the tests need of some probes, which lie along the last axis."""

    estimate: Array
    unscaled: Array
    explained: Array
    """For each contrast, the sum of squares of its effects in all cell types together."""
    n_explaining: Array
    rss: Array
    """One row, or two with donors: within them and between them."""
    df: Array
    n: Array
    variance_predictors: Array
    """What predicts a probe's variance: its mean, and how much composition moves it."""


class SiteModel:
    """A design made ready for blocks of probes."""

    def __init__(self, design: Design, donors: Donors | None, *, trend: bool = False) -> None:
        self._donors = donors
        self._composition = np.linalg.qr(design.weights - design.weights.mean(axis=0))[0][:, :-1]
        self._trend = trend
        wanted, n_effects = design.reported, design.effects.shape[1]
        self.singles = np.arange(len(wanted)).reshape(len(design.contrasts), -1)
        self.joint = list(self.singles) if design.specific else []
        self.overall = []
        if design.variable.shape[1] > 1:
            if not np.array_equal(wanted, np.eye(n_effects)):
                wanted = np.vstack([wanted, np.eye(n_effects)])
            self.overall = list(np.arange(len(wanted))[-n_effects:].reshape(-1, design.n_types).T)
        self._solver = (donors.design if donors else design).solver(wanted)

    def summarise(self, values: Array) -> Summary:
        """Fit samples × probes."""
        fit = self._solver.fit(values)
        together = np.reshape(
            [fit.explained(g) for g in self.joint + self.overall], (-1, 2, len(fit.n))
        )
        explained, counts = together.transpose(1, 0, 2)
        strata = self._donors.strata(fit, values) if self._donors else (fit.rss[None], fit.df[None])
        variance_predictors = (
            self._variance_predictors(values, fit.n) if self._trend else np.empty((0, len(fit.n)))
        )
        return Summary(
            fit.estimate,
            fit.unscaled.copy(),
            explained,
            counts,
            *strata,
            fit.n,
            variance_predictors,
        )

    def _variance_predictors(self, values: Array, n: Array) -> Array:
        complete = n.min() == len(values)
        mean = (values if complete else np.nan_to_num(values)).sum(axis=0) / np.maximum(n, 1)
        if not self._composition.size:
            return mean[None]
        values = (
            values if complete else np.where(np.isnan(values), mean.astype(values.dtype), values)
        )
        spread = np.linalg.norm(self._composition.T.astype(values.dtype) @ values, axis=0)
        return np.stack([mean, spread])

    def test(self, summary: Summary, *, moderated: bool = False) -> dict[str, Array]:
        """Return each statistic as effects × probes."""
        variance, df = variances(summary, moderated=moderated)
        estimate = summary.estimate[: self.singles.size]
        columns: dict[str, Array] = defaultdict(lambda: np.empty_like(estimate), estimate=estimate)
        for k in range(len(estimate)):
            error, columns["df"][k] = self._error(variance, df, np.array([k]))
            known = ~np.isnan(estimate[k])
            columns["se"][k] = np.sqrt(np.where(known, summary.unscaled[k] * error, np.nan))
            columns["t"][k] = estimate[k] / columns["se"][k]
            columns["p_value"][k] = f_tail(columns["t"][k] ** 2, 1, columns["df"][k])
        shown = [("joint", rows) for rows in self.joint]
        shown += [("overall", rows) for rows in self.singles.T[: len(self.overall)]]
        for i, (name, rows) in enumerate(shown):
            error, joint_df = self._error(variance, df, (self.joint + self.overall)[i])
            columns[f"rank_{name}"][rows] = rank = summary.n_explaining[i]
            f = summary.explained[i] / np.where(rank > 0, rank * error, np.nan)
            columns[f"f_{name}"][rows], columns[f"p_{name}"][rows] = f, f_tail(f, rank, joint_df)
        return {**columns, "n": np.broadcast_to(summary.n, estimate.shape)}

    def _error(self, variance: Array, df: Array, effects: Array) -> tuple[Array, Array]:
        """Return the residual variance that applies to some effects, and its df (Satterthwaite)."""
        if self._donors is None:
            return variance[0], df[0]
        parts = self._donors.shares(self._solver, effects)[:, None] * variance
        total = parts.sum(axis=0)
        return total, total**2 / (parts**2 / df).sum(axis=0)


def concatenate(parts: Iterable[Summary]) -> Summary:
    """Join the summaries of consecutive blocks."""
    return Summary(*(np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)))


def variances(summary: Summary, *, moderated: bool) -> tuple[Array, Array]:
    """Return each stratum's residual variances and their degrees of freedom."""
    variance = summary.rss / np.where(summary.df > 0, summary.df, np.nan)
    df = summary.df.astype(float)
    for row, own in enumerate(summary.df if moderated else []):
        scale = variance_trend(variance[row], list(summary.variance_predictors))
        prior = fit_prior(variance[row] / scale, own)
        variance[row] = scale * prior.moderate(variance[row] / scale, own)
        df[row] = np.minimum(own + prior.df, own.sum())
    # A probe that never varies has nothing to test.
    return np.where(variance > 0, variance, np.nan), df
