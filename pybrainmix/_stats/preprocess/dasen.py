"""dasen (Pidsley et al. 2013) in two streaming passes over the samples.

dasen shifts each sample's type I intensities by the distance between the type I and type II
background peaks, then quantile-normalises each type. Ranks ignore a shift, so only the mean shift
matters: the first pass averages the shifted quantile curves, and the second maps ranks onto them.
Raw intensities are 16-bit integers, so both passes count values and sort nothing.

Adjusted dasen (Wang et al. 2022) has the probes on X and Y follow the others: they add nothing to
the curves or the ranks, and take the rank that their value would have among the autosomes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pybrainmix._stats import Array
from pybrainmix._stats.preprocess.tally import (
    Tally,
    bandwidth,
    interpolate,
    look_up,
    rank_shares,
    tally,
)

_GRID = 2**15
_PADDED = 9 * _GRID // 8, 5 * _GRID // 4, 3 * _GRID // 2, 2 * _GRID
_PEAK_BELOW = 5000.0
_POINTS = np.linspace(0, _PEAK_BELOW, _GRID)


class Type(NamedTuple):
    """The columns of a design type, and the places among them of the probes that only follow."""

    probes: slice | Array
    followers: Array | None = None


class Steps(NamedTuple):
    """A quantile curve, as its `rises` at some `ranks`. Tied values make these few."""

    length: int
    ranks: Array
    rises: Array

    def add_to(self, rises: Array) -> None:
        """Add to the rises at all ranks. One at the rank `length` lies beyond the curve."""
        np.add.at(rises, self.ranks, self.rises)


def background_peak(values: Array, counts: Array) -> float:
    """Return the mode in [0, 5000] of a kernel density, as R's `density` up to R 4.3 finds it."""
    smoothing = bandwidth(values, counts)
    low, width = -4 * smoothing, _PEAK_BELOW + 8 * smoothing
    spacing = width / (_GRID - 1)
    at = (values - low) / spacing + 1  # Bins 0 and _GRID + 1 catch the shares that fall outside.
    inside = slice(*at.searchsorted([0, _GRID + 1]))
    left = at[inside].astype(np.intp)
    share = (at[inside] - left) * counts[inside]
    bins = np.bincount(left, counts[inside] - share, _GRID + 2)
    np.add.at(bins, left + 1, share)

    # A normal kernel's spectrum is normal. R spaces the kernel's lags a little under the grid's.
    kernel_sd = smoothing / (2 * width / (2 * _GRID - 1))
    # With the margin of 4 SD, nothing wraps around from nearer than 9 SD.
    size = next(size for size in _PADDED if size >= _GRID + 5 * kernel_sd)
    spectrum = np.fft.rfft(bins[1:-1], size)[: int(1.5 * size / kernel_sd) + 2]
    spectrum *= np.exp(-2 * (np.pi * kernel_sd * np.arange(len(spectrum)) / size) ** 2)
    density = np.fft.irfft(spectrum, size)[:_GRID]

    # The points lie closer than the bins, so the best is beside a bin that rivals the top's sides.
    first, last = int(-low / spacing), int((_PEAK_BELOW - low) / spacing) + 1
    top = first + 1 + density[first + 1 : max(last, first + 2)].argmax()
    rivals = first + np.flatnonzero(density[first : last + 1] >= density[top - 1 : top + 2].min())
    points = _POINTS[slice(*_POINTS.searchsorted(low + spacing * (rivals[[0, -1]] + [-2, 2])))]
    return float(points[interpolate(density, (points - low) / spacing).argmax()])


def _leading_counts(t: Tally, followers: Array | None) -> Array:
    """Count each distinct value among the elements that are not followers."""
    if followers is None:
        return t.counts
    return t.counts - np.bincount(t.codes[followers], minlength=t.slots[-1] + 1)[t.slots]


def quantile_curves(x: Array, types: Sequence[Type]) -> list[Steps]:
    """Return one sample's quantile curves, type I shifted; or none, if some type is blank."""
    tallies = [tally(x[kind.probes]) for kind in types]
    if not all(t.values.any() for t in tallies):
        return []
    peaks = [background_peak(t.values, t.counts) for t in tallies]
    curves = []
    for t, peak, kind in zip(tallies, peaks, types, strict=True):
        heights, counts = t.values - (peak - peaks[-1]), _leading_counts(t, kind.followers)
        if not (ends := counts.cumsum())[-1]:
            return []
        length = len(t.codes) - (0 if kind.followers is None else len(kind.followers))
        ranks = ends - counts
        if ends[-1] < length:
            heights, ranks = stretched(np.repeat(heights, counts), length), np.arange(length)
        curves.append(Steps(length, ranks, np.diff(heights, prepend=0)))
    return curves


def stretched(ordered: Array, length: int) -> Array:
    """Spread sorted values over a length, as if none had been missing."""
    if len(ordered) == length:
        return ordered
    return interpolate(ordered, np.linspace(0, len(ordered) - 1, length))


def map_onto(x: Array, curve: Array, followers: Array | None = None) -> Array:
    """Replace each value by the curve at its rank. Ties take it at their mean rank, as in limma."""
    t = tally(x)
    counts = _leading_counts(t, followers)
    shares = rank_shares(counts)
    if followers is not None:
        leads = counts > 0
        shares[~leads] = np.interp(t.values[~leads], t.values[leads], shares[leads])
    return look_up(t, interpolate(curve, shares * (len(curve) - 1)))
