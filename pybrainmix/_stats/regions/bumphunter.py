"""bumphunter's regions (Jaffe et al. 2012): raw coefficients, a cutoff, and permutations."""

from collections.abc import Iterator

import numpy as np

from pybrainmix._stats import Array
from pybrainmix._stats.model.design import Design
from pybrainmix._stats.model.linear import split
from pybrainmix._stats.regions.runs import Runs, find_runs
from pybrainmix._stats.regions.smoothers import Smoother, smooth

# What bumphunter allows for rounding when it asks whether one number reaches another.
_SLACK = float(np.sqrt(np.finfo(float).eps))
_BATCH = 64


class Tail:
    """Finds a high quantile of at most so many values, holding little more than those above it."""

    def __init__(self, quantile: float, at_most: int) -> None:
        self._quantile, self._keep = quantile, int(at_most * (1 - quantile)) + 3
        self._parts, self._floor, self._seen = [np.empty(0)], -np.inf, 0

    def sift(self, values: Array) -> tuple[Array, int]:
        """Return the values that may yet matter, and the number that are not missing.

        The floor only rises, so a worker may sift with an earlier state of this object.
        """
        count = len(values) - int(np.count_nonzero(np.isnan(values)))
        return values.compress(values > self._floor), count

    def add(self, sifted: Array, count: int) -> None:
        """Take in what `sift` returned."""
        self._seen += count
        self._parts.append(sifted)
        if sum(map(len, self._parts)) > 2 * self._keep:
            self._parts = [np.partition(np.concatenate(self._parts), -self._keep)[-self._keep :]]
            self._floor = self._parts[0][0]

    def quantile(self) -> float:
        """Return the quantile of all values so far."""
        tail, seen = np.sort(np.concatenate(self._parts)), self._seen
        ranks = np.arange(seen - len(tail), seen)
        return float(np.interp(self._quantile * (seen - 1), ranks, tail)) if seen else np.inf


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

    def null_sizes(
        self, tail: Tail, values: Array, pos: Array, cluster: Array
    ) -> list[tuple[Array, int]]:
        """Return the absolute values of the null coefficients, sifted for `tail`."""
        return [
            tail.sift(np.abs(tracks, out=tracks)[max(self.n_effects - start, 0) :].ravel())
            for start, tracks in self.tracks(values, pos, cluster)
        ]

    def runs(self, values: Array, pos: Array, cluster: Array, lower: float, upper: float) -> Runs:
        """Return the runs of every track."""
        found = []
        for start, tracks in self.tracks(values, pos, cluster):
            runs = find_runs(tracks, cluster, lower, upper - _SLACK)
            found.append(runs._replace(track=runs.track + start))
        return Runs(*map(np.concatenate, zip(*found, strict=True)))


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
