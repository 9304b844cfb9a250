"""dasen (Pidsley et al. 2013) in two streaming passes over the samples.

dasen shifts each sample's type I intensities by the distance between the type I and type II
background peaks, then quantile-normalises each type. Ranks ignore a shift, so only the mean shift
matters: the first pass averages the shifted quantile curves, and the second maps ranks onto them.
Raw intensities are 16-bit integers, so both passes count values and sort nothing.
"""

from collections.abc import Sequence

import numpy as np
from scipy import fft

from pybrainmix._stats import Array
from pybrainmix._stats.preprocess.tally import look_up, tally

_GRID = 2**15
_PEAK_BELOW = 5000.0


def _interpolate(curve: Array, at: Array) -> Array:
    """Read a curve linearly at fractional indices."""
    left = np.minimum(at.astype(np.intp), max(len(curve) - 2, 0))
    lower = curve[left]
    return lower + (at - left) * (curve[np.minimum(left + 1, len(curve) - 1)] - lower)


def background_peak(values: Array, counts: Array) -> float:
    """Return the mode in [0, 5000] of a kernel density, as R's `density` up to R 4.3 finds it."""
    n = counts.sum()
    sd = np.sqrt(counts @ (values - counts @ values / n) ** 2 / max(n - 1, 1))
    ranks = (n - 1) * np.array([0.25, 0.75])
    below, above = values[np.searchsorted(counts.cumsum(), [ranks // 1, np.ceil(ranks)], "right")]
    iqr = np.diff(below + ranks % 1 * (above - below))[0]
    bandwidth = 0.9 * (min(sd, iqr / 1.34) or sd or abs(values[0]) or 1) * n**-0.2

    low, width = -4 * bandwidth, _PEAK_BELOW + 8 * bandwidth
    spacing = width / (_GRID - 1)
    at = (values - low) / spacing + 1  # Bins 0 and _GRID + 1 catch the shares that fall outside.
    inside = (at >= 0) & (at < _GRID + 1)
    left = at[inside].astype(np.intp)
    share = (at[inside] - left) * counts[inside]
    bins = np.bincount(left, counts[inside] - share, _GRID + 2)
    bins += np.bincount(left + 1, share, _GRID + 2)

    # A normal kernel's spectrum is normal. R spaces the kernel's lags a little under the grid's.
    kernel_sd = bandwidth / (2 * width / (2 * _GRID - 1))
    spectrum = fft.rfft(bins[1:-1], 2 * _GRID)[: int(3 * _GRID / kernel_sd) + 2]
    spectrum *= np.exp(-0.5 * (np.pi * kernel_sd * np.arange(len(spectrum)) / _GRID) ** 2)
    density = fft.irfft(spectrum, 2 * _GRID)[:_GRID]
    points = np.linspace(0, _PEAK_BELOW, _GRID)
    return float(points[_interpolate(density, (points - low) / spacing).argmax()])


def add_curves(x: Array, types: Sequence[slice | Array], curves: Sequence[Array]) -> bool:
    """Add one sample's quantile curves, type I shifted, to running sums. One type needs no shift.

    Return False, having added nothing, if the sample has no value of some type.
    """
    tallies = [tally(x[probes]) for probes in types]
    if not all(len(t.values) for t in tallies):
        return False
    peaks = [background_peak(t.values, t.counts) for t in tallies]
    for t, peak, curve in zip(tallies, peaks, curves, strict=True):
        ordered = np.repeat(t.values - (peak - peaks[-1]), t.counts)
        if len(ordered) < len(curve):
            ordered = _interpolate(ordered, np.linspace(0, len(ordered) - 1, len(curve)))
        curve += ordered
    return True


def map_onto(x: Array, curve: Array) -> Array:
    """Replace each value by the curve at its rank. Ties take it at their mean rank, as in limma."""
    t = tally(x)
    rank = t.counts.cumsum() - (t.counts + 1) / 2
    return look_up(t, _interpolate(curve, rank * ((len(curve) - 1) / max(t.counts.sum() - 1, 1))))
