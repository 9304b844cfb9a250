"""Tests of whether hits gather in a set more than its members' own chances would have them."""

from itertools import combinations_with_replacement

import numpy as np
from scipy.special import gammaln

from pybrainmix._stats import Array

_LINEAR_PRECISION, _CURVE_PRECISION = 4.0, 64.0
_MOST_STEPS = 50


def hit_chances(hit: Array, probes: Array, clusters: Array, dense: Array) -> Array:
    """Return each gene's chance of a hit, given its numbers of probes, clusters and dense ones.

    If probes were hit one by one at random, the chance would be 1 − exp(−λ · probes). Hits that
    come in runs bend that curve, so log λ is fitted as a quadratic in the logarithms of the three
    counts, and shrunk toward a constant.
    """
    if hit.all() or not hit.any():
        return hit.astype(float)
    offset = np.log(probes)
    logs = [each - each.mean() for each in (offset, np.log(clusters), np.log(dense.clip(1)))]
    products = [a * b for a, b in combinations_with_replacement(logs, 2)]
    design = np.column_stack([np.ones(len(hit)), dense == 0, *logs, *products])
    penalty = np.repeat([0, _LINEAR_PRECISION, _CURVE_PRECISION], [1, 1 + len(logs), len(products)])

    def rates(weights: Array) -> Array:
        return np.exp(np.clip(offset + design @ weights, -30, 5))

    def likelihood(weights: Array) -> float:
        rate = rates(weights)
        return np.log(-np.expm1(-rate[hit])).sum() - rate[~hit].sum() - penalty @ weights**2 / 2

    weights = np.zeros(design.shape[1])
    weights[0] = np.log(hit.sum() / probes.sum())
    for _ in range(_MOST_STEPS):
        rate = rates(weights)
        share = rate / np.expm1(rate)
        slope = design.T @ np.where(hit, share, -rate) - penalty * weights
        curvature = np.where(hit, share * (rate + share - 1), rate)
        step = np.linalg.solve((design.T * curvature) @ design + np.diag(penalty + 1e-9), slope)
        reached = likelihood(weights)
        while np.abs(step).max() > 1e-6 and likelihood(weights + step) < reached:
            step /= 2
        weights += step
        if np.abs(step).max() <= 1e-6:
            break
    return -np.expm1(-rates(weights))


def loci(group: Array, first: Array, last: Array, gap: int) -> Array:
    """Number the loci from 0: runs of one group's intervals that lie within `gap` of each other.

    The intervals must be sorted by group and then by start.
    """
    ends, rank = np.unique(last, return_inverse=True)
    reach = ends[np.maximum.accumulate(group * len(ends) + rank) % max(len(ends), 1)]
    starts = (np.diff(group) != 0) | (first[1:] - reach[:-1] > gap)
    return np.concatenate([[0], starts.cumsum()])[: len(group)]


def poisson_binomial_tail(chances: Array, sizes: Array, counts: Array) -> Array:
    """Return the exact chance that at least `counts` of each group's independent trials succeed.

    `chances` lists the trials of one group after another. Groups of like size go together.
    """
    tail, starts = np.ones(len(sizes)), sizes.cumsum() - sizes
    batch = np.where(counts > 0, np.frexp(sizes)[1], 0)
    for number in np.unique(batch[batch > 0]):
        groups = np.flatnonzero(batch == number)
        size, start, count = sizes[groups], starts[groups], counts[groups]
        # Row k holds the chance of at least k successes so far.
        at_least = np.zeros((count.max() + 1, len(groups)))
        at_least[0] = 1
        for trial in range(size.max()):
            chance = np.where(trial < size, chances.take(start + trial, mode="clip"), 0)
            live = at_least[: trial + 2]
            live[1:] += (live[:-1] - live[1:]) * chance
        tail[groups] = at_least[count, np.arange(len(groups))]
    return tail


def stratified_tail(sizes: Array, marked: Array, drawn: Array, count: int) -> float:
    """Return the exact chance of `count` marked items or more, drawing within each stratum."""
    total, least = np.ones(1), 0
    for size, good, draws in zip(sizes, marked, drawn, strict=True):
        k = np.arange(max(0, draws + good - size), min(draws, good) + 1)
        log_mass = _log_choose(good, k) + _log_choose(size - good, draws - k)
        total = np.convolve(total, np.exp(log_mass - _log_choose(size, draws)))
        possible = np.flatnonzero(total > 1e-300)
        total, least = total[possible[0] : possible[-1] + 1], least + k[0] + possible[0]
    return min(1.0, float(total[max(count - least, 0) :].sum()))


def _log_choose(n: int, k: Array) -> Array:
    return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
