"""Choosing the probes that tell sorted cell types apart."""

from itertools import permutations
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from pybrainmix._stats import Array

ARRAY_NOISE = 0.02**2
"""The variance that a bulk sample's own array adds to a beta, beyond what a reference shows."""

# Keeps a constant probe's t statistic at zero rather than at rounding error over nothing.
_TINY = 1e-16
_PRIOR_DF = 4
_ALWAYS_KEPT = 10
_WEAKEST = 0.25


class Moments(NamedTuple):
    """Counts, means and sums of squared deviations, each cell types × probes."""

    counts: Array
    means: Array
    squares: Array

    def at(self, probes: Array) -> "Moments":
        """Keep some probes."""
        return Moments(*(part.take(probes, axis=1) for part in self))

    def pooled(self, types: Array) -> "Moments":
        """Merge some cell types into one group."""
        counts, means, squares = (part[types] for part in self)
        count = counts.sum(axis=0)
        mean = (counts * means).sum(axis=0) / count
        return Moments(count, mean, (squares + counts * (means - mean) ** 2).sum(axis=0))


def moments(betas: Array, codes: Array) -> Moments:
    """Summarise samples × probes by cell type. Samples with a negative code are left out."""
    shape = (codes.max() + 1, betas.shape[1])
    result = Moments(np.empty(shape), np.empty(shape), np.empty(shape))
    for k, (count, mean, square) in enumerate(zip(*result, strict=True)):
        values = betas[codes == k].astype(float)
        count[:], mean[:] = len(values), values.mean(axis=0)
        if len(gaps := np.flatnonzero(np.isnan(mean))):
            part = values[:, gaps]
            count[gaps] = (seen := ~np.isnan(part)).sum(axis=0)
            mean[gaps] = part.sum(axis=0, where=seen) / np.where(count[gaps], count[gaps], np.nan)
            values[:, gaps] = np.where(seen, part, mean[gaps])
        values -= mean
        square[:] = np.einsum("ij,ij->j", values, values)
    return result


def against_rest(summary: Moments, k: int, *, welch: bool = False) -> tuple[Array, Array]:
    """Return type k's mean less that of all other samples, and its t statistic."""
    one = Moments(*(part[k] for part in summary))
    rest = summary.pooled(np.delete(np.arange(len(summary.means)), k))
    if welch:
        variance = sum(side.squares / (side.counts - 1) / side.counts for side in (one, rest))
    else:
        variance = (one.squares + rest.squares) / (one.counts + rest.counts - 2)
        variance *= 1 / one.counts + 1 / rest.counts
    difference = one.means - rest.means
    return difference, difference / np.sqrt(variance + _TINY)


def largest(values: Array, n: int) -> Array:
    """Return the positions of the n largest values, largest first, and ties in their order."""
    if not 0 < n < len(values):
        return np.argsort(-values, kind="stable")[:n]
    top = np.flatnonzero(values >= np.partition(values, -n)[-n])
    return top[np.argsort(-values[top], kind="stable")[:n]]


def by_anova(summary: Moments, n: int, p_threshold: float, *, both_ways: bool) -> Array:
    """Return, type after type, the n significant probes that differ most from the other types."""
    critical = -stdtrit(summary.counts.sum(axis=0).max() - 2, p_threshold / 2)
    chosen = []
    for k in range(len(summary.means)):
        difference, t = against_rest(summary, k)
        passing = np.flatnonzero(np.abs(t) > critical)
        size = difference[passing]
        lists = [(-size, n - n // 2), (size, n // 2)] if both_ways else [(np.abs(size), n)]
        chosen += [passing[largest(*each)] for each in lists]
    return np.concatenate(chosen)


def by_welch(summary: Moments, n: int) -> Array:
    """Return, type after type, the probes with the n highest and n lowest t statistics."""
    statistics = (against_rest(summary, k, welch=True)[1] for k in range(len(summary.means)))
    return np.concatenate([largest(sign * t, n) for t in statistics for sign in (1, -1)])


def by_pairs(summary: Moments, n: int) -> tuple[Array, Array, Array]:
    """Return up to n probes that separate every pair of types, their strengths, and a verdict.

    The pairs take turns to name their best probe each way by moderated t, so that similar types get
    their share. A probe's strength is its difference as a fraction of the pair's largest ones.
    Weak probes are left out, and so are those that chance could explain: they would pull the
    proportions together. The verdict, types × types, tells which pairs differ beyond chance.
    """
    df = (summary.counts - 1).sum(axis=0)
    squares = summary.squares.sum(axis=0)
    own = squares / np.maximum(df, 1)
    moderated = (squares + _PRIOR_DF * np.median(own)) / (df + _PRIOR_DF)
    spread = np.sqrt(moderated + ARRAY_NOISE)
    # The array's noise counts in the ranking, but not in what chance could do to the reference.
    chance = np.sqrt(np.maximum(own, moderated) if df.max() else ARRAY_NOISE)
    critical = -stdtrit(df.max() + _PRIOR_DF, 0.5 / len(df)) * chance / spread

    turn, strength = np.full(len(df), np.inf), np.zeros(len(df))
    distinct = np.eye(len(summary.means), dtype=bool)
    for a, b in permutations(range(len(summary.means)), 2):
        gap = summary.means[a] - summary.means[b]
        t = gap / spread / np.sqrt(1 / summary.counts[a] + 1 / summary.counts[b])
        best = largest(t, n)
        full = np.abs(gap[largest(np.abs(gap), _ALWAYS_KEPT)]).mean() + _TINY
        sound = (t[best] > critical[best]) & (gap[best] > _WEAKEST * full)
        distinct[a, b] = sound.any()
        sound[:_ALWAYS_KEPT] = True
        best = best[sound]
        turn[best] = np.minimum(turn[best], np.arange(len(best)))
        strength[best] = np.maximum(strength[best], np.clip(gap[best] / full, _WEAKEST, 1))
    chosen = largest(-turn, min(n, np.isfinite(turn).sum()))
    return chosen, strength[chosen], distinct | distinct.T
