"""bumphunter's regions (Jaffe et al. 2012): raw coefficients, a cutoff, and permutations."""

from collections.abc import Iterable, Iterator

import numpy as np

from pybrainmix._stats import Array
from pybrainmix._stats.model.design import Design
from pybrainmix._stats.model.linear import split
from pybrainmix._stats.regions.runs import Runs, find_runs
from pybrainmix._stats.regions.smoothers import Smoother, smooth

# What bumphunter allows for rounding when it asks whether one number reaches another.
_SLACK = float(np.sqrt(np.finfo(float).eps))
_BATCH = 64


class Coefficients:
    """The effects of the observed variable, followed by those of each of its permutations."""

    def __init__(self, design: Design, permutations: Array, smoother: Smoother | None) -> None:
        self._smoother = smoother
        design = design.narrowed().written_out()
        self.n_effects = len(design.reported)
        self._basis = np.linalg.qr(design.matrix)[0]
        nuisance = self._basis[:, : -design.effects.shape[1]]
        orders = np.vstack([np.arange(len(nuisance)), permutations])
        effects = np.stack([design._replace(variable=design.variable[o]).effects for o in orders])
        effects -= nuisance @ (nuisance.T @ effects)
        self._estimators = (design.reported @ np.linalg.pinv(effects)).reshape(-1, len(nuisance))

    def tracks(self, values: Array, pos: Array, cluster: Array) -> Iterator[tuple[int, Array]]:
        """Yield batches of tracks × probes, each with the number of its first track.

        A missing value is filled from the probe's fit, which leaves the observed effects as they
        are on the samples that it has. A probe with too few samples is NaN.
        """
        filled, absent = values.astype(float), np.isnan(values)
        kept = (~absent).sum(axis=0) > self._basis.shape[1]
        if absent.any():
            coefficients, rest = split(self._basis, filled)
            filled = (rest + self._basis @ coefficients)[:, kept]
        for start in range(0, len(self._estimators), _BATCH):
            tracks = fitted = self._estimators[start : start + _BATCH] @ filled
            if self._smoother:
                tracks = fitted = smooth(fitted, pos[kept], cluster[kept], self._smoother)
            if not kept.all():
                tracks = np.full((len(fitted), len(kept)), np.nan)
                tracks[:, kept] = fitted
            yield start, tracks

    def null_sizes(self, values: Array, pos: Array, cluster: Array) -> Array:
        """Return the absolute values of all null coefficients."""
        null = [
            t[max(self.n_effects - start, 0) :] for start, t in self.tracks(values, pos, cluster)
        ]
        sizes = np.concatenate(null).ravel()
        np.abs(sizes, out=sizes)
        return sizes[~np.isnan(sizes)] if np.isnan(sizes.sum()) else sizes

    def runs(self, values: Array, pos: Array, cluster: Array, lower: float, upper: float) -> Runs:
        """Return the runs of every track."""
        found = []
        for start, tracks in self.tracks(values, pos, cluster):
            runs = find_runs(tracks, cluster, lower, upper - _SLACK)
            found.append(runs._replace(track=runs.track + start))
        return Runs(*map(np.concatenate, zip(*found, strict=True)))


def upper_quantile(parts: Iterable[Array], quantile: float, at_most: int) -> float:
    """Return a quantile of at most so many values, holding little more than its tail."""
    keep = int(at_most * (1 - quantile)) + 3
    tail, floor, seen = np.empty(0), -np.inf, 0
    for part in parts:
        seen += len(part)
        tail = np.concatenate([tail, part[part > floor]])
        if len(tail) > 2 * keep:
            tail = np.partition(tail, -keep)[-keep:]
            floor = tail[0]
    ranks = np.arange(seen - len(tail), seen)
    return float(np.interp(quantile * (seen - 1), ranks, np.sort(tail))) if seen else np.inf


def compare(
    observed: tuple[Array, Array], null: tuple[Array, Array], permutation: Array, count: int
) -> tuple[Array, Array]:
    """Return p-values and FWER, given (length, size) of regions and each null one's permutation.

    A null region beats an observed one when it is at least as long and at least as large.
    """
    (length, size), (null_length, null_size) = observed, null
    beating, families, highest = np.zeros(len(size)), np.zeros(len(size)), np.full(count, -np.inf)
    for each in np.union1d(length, null_length)[::-1]:
        alike = null_length == each
        sizes = np.sort(null_size[alike])
        reached = length <= each
        beating[reached] += len(sizes) - sizes.searchsorted(size[reached] - _SLACK)
        np.maximum.at(highest, permutation[alike], null_size[alike])
        now = length == each
        families[now] = count - np.sort(highest).searchsorted(size[now] - _SLACK)
    return beating / max(len(null_size), 1), families / count
