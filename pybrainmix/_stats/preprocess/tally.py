"""Counting a vector's distinct values. Raw intensities are small integers, and need no sort."""

from typing import NamedTuple

import numpy as np

from pybrainmix._stats import Array

_LARGEST_COUNTED = 2**17


class Tally(NamedTuple):
    """A vector's distinct values in order, and how often each occurs.

    `codes` numbers each element so that `slots` holds the codes of the distinct values.
    """

    values: Array
    counts: Array
    codes: Array
    slots: Array


def tally(x: Array) -> Tally:
    """Count the values of a vector. Missing ones get a code that is not among the slots."""
    high = x.max()
    if has_gaps := np.isnan(high):
        high = np.fmax.reduce(x)
    if 0 <= high < _LARGEST_COUNTED:
        absent = int(high) + 1
        filled = np.fmin(x, absent) if has_gaps else x
        with np.errstate(invalid="ignore"):
            small = filled.astype(np.uint16 if absent + has_gaps <= 2**16 else np.uint32)
        if (small == filled).all():
            codes, counts = small.astype(np.intp), np.zeros(absent + 1, np.intp)
            np.add.at(counts, codes, 1)
            slots = np.flatnonzero(counts[:absent] > 0)
            return Tally(slots.astype(float), counts.take(slots), codes, slots)
    values, codes, counts = np.unique(x, return_inverse=True, return_counts=True)
    slots = np.flatnonzero(~np.isnan(values))
    return Tally(values[slots].astype(float), counts[slots], codes, slots)


def look_up(readings: Tally, values: Array) -> Array:
    """Return the tallied vector with new values for its distinct ones, and NaN where it had NaN."""
    table = np.full(readings.slots[-1] + 2, np.nan, np.float32)
    table[readings.slots] = values
    return table.take(readings.codes, mode="clip")


def interpolate(curve: Array, at: Array) -> Array:
    """Read a curve linearly at fractional indices."""
    left = np.minimum(at.astype(np.intp), max(len(curve) - 2, 0))
    lower = curve.take(left)
    return lower + (at - left) * (curve.take(left + 1, mode="clip") - lower)


def quantiles(values: Array, counts: Array, shares: Array) -> Array:
    """Return the quantiles of counted values, interpolated as R and NumPy do by default."""
    cumulative = counts.cumsum()
    ranks = (cumulative[-1] - 1) * shares
    around = np.array([ranks // 1, np.ceil(ranks)], cumulative.dtype)
    below, above = values[cumulative.searchsorted(around, "right")]
    return below + ranks % 1 * (above - below)


def rank_shares(counts: Array) -> Array:
    """Return each distinct value's mean rank, on a scale from 0 to 1."""
    cumulative = counts.cumsum()
    return (cumulative - (counts + 1) / 2) / max(cumulative[-1] - 1, 1)


def bandwidth(values: Array, counts: Array) -> float:
    """Return Silverman's bandwidth for a kernel density, as R's `bw.nrd0` does."""
    n = counts.sum()
    sd = np.sqrt(counts @ (values - counts @ values / n) ** 2 / max(n - 1, 1))
    iqr = np.diff(quantiles(values, counts, np.array([0.25, 0.75])))[0]
    return float(0.9 * (min(sd, iqr / 1.34) or sd or abs(values[0]) or 1) * n**-0.2)
