"""BMIQ (Teschendorff et al. 2013): move a sample's type II betas onto its type I distribution.

Each type is fitted as a mixture of three beta distributions: unmethylated, intermediate and
methylated. Unmethylated type II probes, and methylated ones above their state's mean, keep their
quantile within the state; those between are stretched linearly to join the two. The fit uses a
histogram of the probes, where R draws some at random.
"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import betainc, betaincinv, betaln, digamma, zeta

from pybrainmix._stats import Array
from pybrainmix._stats.preprocess.tally import bandwidth

_BINS = 4096
_CENTRES = (np.arange(_BINS) + 0.5) / _BINS
_LOGS = np.log([_CENTRES, 1 - _CENTRES])
_KNOTS = 128
# As in wateRmelon: the states' first borders, and an EM that stops well before convergence.
_FIRST_BORDERS = np.array([0.2, 0.75])
_ROUNDS, _TOLERANCE = 5, 1e-3
_FEWEST_IN_A_STATE = 5


class Mixture(NamedTuple):
    """The shapes (a, b) of three beta distributions, and the two borders between their states."""

    shapes: Array
    borders: Array

    @property
    def means(self) -> Array:
        return self.shapes[:, 0] / self.shapes.sum(axis=1)


class Mapping(NamedTuple):
    """A rising curve from type II betas to corrected ones."""

    before: Array
    after: Array

    def __call__(self, betas: Array) -> Array:
        table = np.interp(np.arange(_BINS + 2) / _BINS, self.before, self.after).astype(np.float32)
        at = betas.clip(0, 1) * np.float32(_BINS)
        left = np.floor(np.fmax(at, 0))
        at -= left
        bins = left.astype(np.intp)
        return table.take(bins) + at * np.diff(table).take(bins)


def histogram(betas: Array) -> Array:
    """Count betas in equal bins, leaving out the missing."""
    at = np.fmin((betas * np.float32(_BINS)).clip(0, _BINS - 1), _BINS)
    return np.bincount(at.astype(np.intp), minlength=_BINS)[:_BINS]


def fit(one: Array, two: Array, fitted_two: Array) -> Mapping | None:
    """Return the correction for the histograms of two types, or None if they lack three states.

    `fitted_two` counts the type II probes to which their mixture is fitted.
    """
    first = _mixture(one, _FIRST_BORDERS)
    if first is None:
        return None
    low, high = first.borders
    shifts = [
        _mode(two * (_CENTRES < 0.4)) - _mode(one * (low > _CENTRES)),
        _mode(two * (_CENTRES > 0.6)) - _mode(one * (high < _CENTRES)),
    ]
    second = _mixture(fitted_two, first.borders + shifts)
    if second is None:
        return None
    # Knots crowd towards 0 and 1, where the curves bend most.
    steps = np.linspace(0, 1, _KNOTS) ** 2
    lower = steps * second.borders[0]
    upper = steps * (1 - max(second.borders[1], second.means[2]))
    after = np.r_[
        _same_quantile(lower, second.shapes[0], first.shapes[0]),
        1 - _same_quantile(upper, second.shapes[2, ::-1], first.shapes[2, ::-1])[::-1],
    ]
    rising = (np.diff(after) >= 0).all()
    return Mapping(np.r_[lower, 1 - upper[::-1]], after) if rising else None


def _same_quantile(x: Array, source: Array, target: Array) -> Array:
    """Map between two beta distributions, through whichever tail keeps its precision."""
    below = x < source[0] / source.sum()
    return np.r_[
        betaincinv(*target, betainc(*source, x[below])),
        1 - betaincinv(*target[::-1], betainc(*source[::-1], 1 - x[~below])),
    ]


def _mode(counts: Array) -> float:
    if not counts.any():
        return np.nan
    width = bandwidth(_CENTRES, counts) * _BINS
    return float(_CENTRES[gaussian_filter1d(counts, width, output=float, mode="constant").argmax()])


def _mixture(counts: Array, borders: Array) -> Mixture | None:
    """Fit three states by EM, from a hard split at the borders."""
    if not borders[0] < borders[1]:
        return None
    membership = (np.searchsorted(borders, _CENTRES) == np.arange(3)[:, None]).astype(float)
    means = np.full(3, np.inf)
    for _ in range(_ROUNDS):
        weights = membership * counts
        sizes = weights.sum(axis=1)
        if sizes.min() < _FEWEST_IN_A_STATE:
            return None
        shapes = _shapes(weights / sizes[:, None])
        if np.isnan(shapes).any():
            return None
        density = (shapes - 1) @ _LOGS + (np.log(sizes) - betaln(*shapes.T))[:, None]
        membership = np.exp(density - density.max(axis=0))
        membership /= membership.sum(axis=0)
        earlier, means = means, shapes[:, 0] / shapes.sum(axis=1)
        if np.abs(means - earlier).max() < _TOLERANCE:
            break
    # The broad middle state may win again in the far tails, which still belong to the outer ones.
    outer = [np.flatnonzero(membership.argmax(axis=0) == state) for state in (0, 2)]
    outer = [outer[0][_CENTRES[outer[0]] < means[1]], outer[1][_CENTRES[outer[1]] > means[1]]]
    if not (means[0] < means[1] < means[2] and len(outer[0]) and len(outer[1])):
        return None
    return Mixture(shapes, np.array([outer[0][-1] + 1, outer[1][0]]) / _BINS)


def _shapes(weights: Array) -> Array:
    """Return each state's maximum-likelihood shapes, or NaN: Newton's method from the moments'."""
    failure = np.full((3, 2), np.nan)
    mean = weights @ _CENTRES
    variance = weights @ _CENTRES**2 - mean**2
    if variance.min() < _BINS**-2:
        return failure
    shapes = np.c_[mean, 1 - mean] * np.maximum(mean * (1 - mean) / variance - 1, 1e-6)[:, None]
    mean_logs = weights @ _LOGS.T
    for _ in range(50):
        total = shapes.sum(axis=1, keepdims=True)
        slope = mean_logs - digamma(shapes) + digamma(total)
        own, shared = zeta(2, shapes), zeta(2, total)
        # The information is diag(own) − shared·11', which Sherman and Morrison's formula inverts.
        common = (slope / own).sum(axis=1) / (1 / shared[:, 0] - (1 / own).sum(axis=1))
        step = (slope + common[:, None]) / own
        shapes = np.maximum(shapes + step, shapes / 4)
        if np.abs(step / shapes).max() < 1e-4:
            return shapes
    return failure
