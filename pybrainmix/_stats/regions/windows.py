"""Regions from z statistics alone, where the samples are not at hand.

A window of neighbouring probes is judged by its mean z, whose variance depends on how the probes
are correlated. The statistics show the average correlation at each distance, but not that of one
window, and false regions come from the few windows that are far above the average. So a window's
correlation is taken as unknown, with a wide beta distribution about the average, and its p-value
is averaged over that distribution.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betainc, ndtr

from pybrainmix._stats import Array
from pybrainmix._stats.regions.runs import Runs, bounds, find_runs, members

_SIZES = 2, 3, 4, 6, 8, 12, 16
_DISTANCES = np.array([20, 50, 100, 200, 400, 800])
_CONCENTRATION = 2.0
_CORRELATIONS = np.linspace(0, 1, 21)
_CUTOFF_Z, _EDGE_Z = 1.5, 1.0


class Correlation(NamedTuple):
    """The average correlation of two probes of one cluster, in each band of distance."""

    by_distance: Array

    @classmethod
    def of(cls, z: Array, pos: Array, cluster: Array) -> "Correlation":
        """Estimate it from how often signs agree, which a few strong effects hardly move."""
        pairs, agreeing = np.zeros((2, len(_DISTANCES) + 1))
        for lag in range(1, _SIZES[-1]):
            first = np.flatnonzero(cluster[lag:] == cluster[:-lag])
            band = _DISTANCES.searchsorted(pos[first + lag] - pos[first])
            pairs += np.bincount(band, minlength=len(pairs))
            agreeing += np.bincount(band, np.sign(z[first] * z[first + lag]), len(pairs))
        # One standard error is added, so that few pairs mean a high correlation.
        pairs = np.maximum(pairs, 1)
        concordance = np.clip(agreeing / pairs + pairs**-0.5, 0, 1)
        return cls(np.sin(np.pi / 2 * concordance))

    def within(self, pos: Array) -> Array:
        """Return the mean correlation within windows × probes, of two probes or more."""
        i, j = np.triu_indices(pos.shape[1], 1)
        return self.by_distance[_DISTANCES.searchsorted(pos[:, j] - pos[:, i])].mean(axis=1)


class Scan(NamedTuple):
    """Candidate regions, each with the least p-value of its windows."""

    runs: Runs
    p_value: Array
    n_windows: int
    """The number that could have been tested."""


def scan(z: Array, pos: Array, cluster: Array) -> Scan:
    """Find and judge the runs in one track of finite z statistics."""
    correlation, runs = Correlation.of(z, pos, cluster), _candidates(z, cluster)
    sums = np.r_[0, z.cumsum()]
    best = np.ones(len(runs.size))
    for size in _SIZES:
        run, first = members(runs._replace(size=np.maximum(runs.size - size + 1, 0)))
        mean = np.abs(sums[first + size] - sums[first]) / size
        average = correlation.within(pos[first[:, None] + np.arange(size)])
        np.minimum.at(best, run, _p_value(mean, average, size))
    lengths = np.diff(bounds(cluster))
    n_windows = sum(int(np.maximum(lengths - size + 1, 0).sum()) for size in _SIZES)
    return Scan(runs, best, n_windows)


def _candidates(z: Array, cluster: Array) -> Runs:
    """Return the runs of smoothed z, less any end probe without evidence of its own."""
    link = 0.5 * (cluster[1:] == cluster[:-1])
    before, after = np.r_[0, link], np.r_[link, 0]
    smooth = (z + before * np.roll(z, 1) + after * np.roll(z, -1)) / (1 + before + after)
    runs = find_runs(smooth[None], cluster, -_CUTOFF_Z, _CUTOFF_Z)
    sign = np.sign(runs.total)
    first = runs.first + (z[runs.first] * sign < _EDGE_Z)
    last = runs.last - (z[runs.last] * sign < _EDGE_Z)
    runs = runs._replace(first=first, last=last, size=last - first + 1)
    return Runs(*(field[last > first] for field in runs))


def _p_value(mean: Array, average: Array, size: int) -> Array:
    levels, level = np.unique(np.clip(average.round(2), 0.01, 0.99), return_inverse=True)
    a, b = _CONCENTRATION * levels, _CONCENTRATION * (1 - levels)
    chances = np.diff(betainc(a, b, _CORRELATIONS[:, None]), axis=0)
    p = np.zeros(len(mean))
    for chance, rho in zip(chances, _CORRELATIONS[1:], strict=True):
        p += chance[level] * 2 * ndtr(-mean / np.sqrt(rho + (1 - rho) / size))
    return np.maximum(p, np.finfo(float).tiny)
