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


def join_runs(track: Array, column: Array, values: Array, cluster: Array) -> Runs:
    """Join chosen values, sorted by track and column, where neighbours share cluster and sign."""
    group, up = cluster[column], values > 0
    starts = np.ones(len(column), bool)
    np.not_equal(column[1:], column[:-1] + 1, out=starts[1:])
    for each in (track, group, up):
        starts[1:] |= each[1:] != each[:-1]
    first = np.flatnonzero(starts)
    count = np.diff(first, append=len(column))
    total = np.add.reduceat(values, first, dtype=float) if len(first) else np.zeros(0)
    return Runs(track[first], column[first], column[first] + count - 1, total, count)


def find_runs(values: Array, cluster: Array, lower: float, upper: float) -> Runs:
    """Find runs at or above `upper` > 0, or at or below `lower` < 0, in tracks × probes.

    A probe that is missing in the first track is passed over in all, so runs bridge it.
    """
    kept = np.flatnonzero(~np.isnan(values[0]))
    if len(kept) < values.shape[1]:
        values, cluster = values[:, kept], cluster[kept]
    track, column = np.divmod(
        np.flatnonzero((values >= upper) | (values <= lower)), max(len(kept), 1)
    )
    runs = join_runs(track, column, values[track, column], cluster)
    return runs._replace(first=kept[runs.first], last=kept[runs.last])


def members(runs: Runs) -> tuple[Array, Array]:
    """List the probes of runs without gaps: each one's run, and its column."""
    run = np.arange(len(runs.size)).repeat(runs.size)
    return run, np.arange(len(run)) + (runs.first + runs.size - runs.size.cumsum())[run]
