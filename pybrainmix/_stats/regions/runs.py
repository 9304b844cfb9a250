"""Clusters of probes along the genome, and runs of extreme values within them."""

from typing import NamedTuple

import numpy as np

from pybrainmix._stats import Array


class Runs(NamedTuple):
    """Runs of probes. `first` and `last` are inclusive columns of the row `track`."""

    track: Array
    first: Array
    last: Array
    total: Array
    size: Array


def clusters(chrom: Array, pos: Array, max_gap: int) -> Array:
    """Number the clusters of sorted probes from 0. A gap above `max_gap` starts a new one."""
    starts = (chrom[1:] != chrom[:-1]) | (np.diff(pos) > max_gap)
    return np.concatenate([[0], starts.cumsum()])[: len(pos)]


def bounds(cluster: Array) -> Array:
    """Return where each cluster starts, and then the number of probes."""
    return np.flatnonzero(np.diff(cluster, prepend=-1, append=-1))


def marked(mask: Array) -> Array:
    """Return `np.flatnonzero(mask)`. Going eight at a time is twice as quick where 2% are true."""
    flat = mask.ravel()
    whole = len(flat) // 8 * 8
    words = flat[:whole].view(np.uint64)
    some = np.flatnonzero(words != 0)
    within = np.flatnonzero(words.take(some).view(bool))
    found = some.take(within >> 3) * 8 + (within & 7)
    return np.append(found, whole + np.flatnonzero(flat[whole:])) if whole < len(flat) else found


def join_runs(track: Array, column: Array, values: Array, cluster: Array) -> Runs:
    """Join chosen values, by track and rising column, where they share cluster and sign."""
    # Clusters count upwards, so values are neighbours exactly where they differ by one.
    place = column + cluster.take(column)
    place += (2 * track + (values > 0)) << 40
    starts = np.ones(len(column) + 1, bool)
    np.not_equal(place[1:], place[:-1] + 1, out=starts[1:-1])
    edges = np.flatnonzero(starts)
    first, count = edges[:-1], np.diff(edges)
    total = np.bincount(starts[:-1].cumsum(), values, len(edges))[1:].astype(float, copy=False)
    opening = column.take(first)
    return Runs(track.take(first), opening, opening + (count - 1), total, count)


def find_runs(values: Array, cluster: Array, lower: float, upper: float) -> Runs:
    """Find runs at or above `upper` > 0, or at or below `lower` < 0, in tracks × probes.

    A probe that is missing in the first track is passed over in all, so runs bridge it.
    """
    kept = np.flatnonzero(~np.isnan(values[0]))
    if len(kept) < values.shape[1]:
        values, cluster = values[:, kept], cluster[kept]
    track, column = np.divmod(marked((values >= upper) | (values <= lower)), max(len(kept), 1))
    runs = join_runs(track, column, values[track, column], cluster)
    return runs._replace(first=kept[runs.first], last=kept[runs.last])


def members(runs: Runs) -> tuple[Array, Array]:
    """List the probes of runs without gaps: each one's run, and its column."""
    run = np.arange(len(runs.size)).repeat(runs.size)
    return run, np.arange(len(run)) + (runs.first + runs.size - runs.size.cumsum())[run]
