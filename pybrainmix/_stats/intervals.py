"""Intervals on a line. Both ends are inclusive."""

import numpy as np

from pybrainmix._stats import Array


def nearest(start: Array, end: Array, first: Array, last: Array) -> tuple[Array, Array]:
    """Return each query's nearest interval, and the gap to it, which is 0 where they overlap.

    The choice is between the next interval and the furthest-reaching one that has begun.
    """
    order = np.argsort(first, kind="stable")
    first, last, rank = first[order], last[order], np.arange(len(order))
    furthest = np.maximum.accumulate(rank * (last == np.maximum.accumulate(last)))
    begun = first.searchsorted(end, "right")
    before, after = furthest[np.maximum(begun - 1, 0)], np.minimum(begun, rank[-1])
    gaps = [np.maximum(first[i] - end, start - last[i]).clip(0) for i in (before, after)]
    return order[np.where(gaps[1] < gaps[0], after, before)], np.minimum(*gaps)


def count_within(points: Array, first: Array, last: Array) -> Array:
    """Count the sorted points in each interval."""
    return points.searchsorted(last, "right") - points.searchsorted(first)


def covered(points: Array, first: Array, last: Array) -> Array:
    """Tell which of the sorted points lie in any interval."""
    size = len(points) + 1
    opened = np.bincount(points.searchsorted(first), minlength=size)
    closed = np.bincount(points.searchsorted(last, "right"), minlength=size)
    return (opened - closed).cumsum()[:-1] > 0
