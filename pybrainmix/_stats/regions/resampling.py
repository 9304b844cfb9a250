"""Regions from smoothed, standardised effects, judged against a resampling null.

Each probe's residuals from the nuisance model are scaled to unit variance and averaged with those
of its neighbours. The smoothed data get their own t statistics, so that neighbours which vary
together count once. A run of t beyond the cutoff scores its area above the cutoff.

Nothing before the t statistics depends on the variable. A resample therefore only swaps the
directions that are tested for others, and a batch of resamples is one matrix product.
"""

from abc import ABC, abstractmethod
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from scipy.special import stdtrit

from pybrainmix._stats import Array
from pybrainmix._stats.model.basis import Basis, oriented_qr, orthonormal
from pybrainmix._stats.model.design import Design
from pybrainmix._stats.model.linear import split
from pybrainmix._stats.model.moderation import fit_prior
from pybrainmix._stats.model.spread import sample_spreads
from pybrainmix._stats.model.whitening import Whitener
from pybrainmix._stats.regions.runs import Runs, join_runs, marked, members

_CUTOFF_P = 0.02
_NEIGHBOUR = 0.5
_EDGE_T = 1.0
_FARTHEST = 2.5
_ONE_SAMPLE_DISCOUNT = 0.1
_FEWEST_FOR_SPREADS = 8
_ROOM = np.float32(1 + 1e-6)
_BATCH_VALUES = 2**20
# Null scores are counted in bins 0.3% wide, so their number does not matter to memory.
_BINS_PER_DOUBLING, _LOWEST_DOUBLING, N_BINS = 256, -12, 256 * 32


class _Clustered(Protocol):
    @property
    def cluster(self) -> Array: ...


Block = TypeVar("Block", bound=_Clustered)


class Smoothed(NamedTuple):
    """A block of probes, ready for any resample."""

    residuals: Array
    total: Array
    """The sum of squares, the prior's included."""
    cluster: Array


def score_bin(score: Array) -> Array:
    """Return the histogram bin of each score."""
    doublings = np.log2(np.maximum(score, 2.0**_LOWEST_DOUBLING)) - _LOWEST_DOUBLING
    return np.minimum(doublings * _BINS_PER_DOUBLING, N_BINS - 1).astype(np.intp)


class Hunt(ABC, Generic[Block]):
    """Finding and scoring runs, in one cohort or in several. `frame` is the observed resample."""

    def __init__(self, frame: Array, n_tracks: int, df: float) -> None:
        self.frame, self.n_tracks, self.df = frame, n_tracks, df
        self.cutoff = float(-stdtrit(df, _CUTOFF_P / 2))

    @abstractmethod
    def resamples(self, count: int, rng: np.random.Generator) -> Array:
        """Return null stand-ins for the tested directions."""

    @abstractmethod
    def repeated(self, frames: Array) -> Array:
        """Tell which resamples test the very directions observed."""

    @abstractmethod
    def project(self, block: Block, frames: Array) -> tuple[Array, Array]:
        """Return the numerators of t, resamples × effects × probes, and the squares left."""

    @abstractmethod
    def by_sample(self, block: Block, track: Array, column: Array) -> tuple[Array, Array]:
        """Return each sample's part of some observed numerators, and of their variance."""

    def _beyond_cutoff(self, block: Block, frames: Array) -> tuple[Array, Array, Array]:
        """Return the track (resample × effects + effect), column and value of each large t."""
        numerator, left = self.project(block, frames)
        _, n_effects, p = numerator.shape
        limit = left * np.float32(self.cutoff**2 / self.df)
        passed = marked(np.square(numerator) > limit[:, None])
        track = passed // p
        column = passed - track * p
        error = np.maximum(left.take(track // n_effects * p + column), 1e-12) / self.df
        return track, column, numerator.take(passed) / np.sqrt(error)

    def _runs(self, block: Block, frames: Array) -> tuple[Runs, Array]:
        """Return the runs and their scores."""
        runs = join_runs(*self._beyond_cutoff(block, frames), block.cluster)
        return runs, np.abs(runs.total) - self.cutoff * runs.size

    def observed(self, plain: Block, smooth: Block) -> tuple[Runs, Array]:
        """Return the observed runs, and their scores with and without their most telling sample.

        Smoothing carries a signal one probe too far, so an end probe without evidence of its own
        is then trimmed from the run. The score stays.
        """
        frame = self.frame
        runs, score = self._runs(smooth, frame)
        score = np.stack([score, self._score_without_one(smooth, runs, score)])
        numerator, left = self.project(plain, frame)
        t = numerator[0] * np.sqrt(self.df / np.maximum(left, 1e-12))

        def weak(column: Array) -> Array:
            return t[runs.track, column] * np.sign(runs.total) < _EDGE_T

        first = runs.first + (weak(runs.first) & (runs.first < runs.last))
        last = runs.last - (weak(runs.last) & (first < runs.last))
        return runs._replace(first=first, last=last, size=last - first + 1), score

    def _score_without_one(self, smooth: Block, runs: Runs, score: Array) -> Array:
        run, columns = members(runs)
        parts, leverage = self.by_sample(smooth, runs.track[run], columns)
        if not parts.size:
            return score
        numerator, left = self.project(smooth, self.frame)
        sign, starts = np.sign(runs.total)[run], runs.size.cumsum() - runs.size
        to_t = sign * np.sqrt(self.df / np.maximum(left[0, columns], 1e-12))
        out = np.add.reduceat(parts * to_t, starts, axis=1).argmax(axis=0)[run], np.arange(len(run))
        rest = numerator[0, runs.track[run], columns] - parts[out]
        t = rest * to_t / np.sqrt(1 + 1e-6 - leverage[out])
        return np.add.reduceat(np.maximum(t - self.cutoff, 0), starts)

    def null(self, smooth: Block, frames: Array) -> tuple[Array, Array]:
        """Return each resample's highest score, and the histogram of all scores."""
        count, n_effects = len(frames), self.n_tracks
        highest, counts = np.zeros(count), np.zeros(N_BINS, int)
        step = max(16, _BATCH_VALUES // len(smooth.cluster) // n_effects)
        for start in range(0, count, step):
            runs, score = self._runs(smooth, frames[start : start + step])
            np.maximum.at(highest, start + runs.track // n_effects, score)
            counts += np.bincount(score_bin(score), minlength=N_BINS)
        return highest, counts


class BumpModel(Hunt[Smoothed]):
    """A design made ready for blocks of whole clusters. `sample` gives the prior variance."""

    def __init__(self, design: Design, blocks: Array | None, sample: Array, ranks: Array) -> None:
        """Take the samples' `ranks` in an order that does not depend on how they were given."""
        design = design.narrowed()
        n, n_effects = design.effects.shape
        self._ranks, self._blocks = ranks, blocks
        # Samples can change places only if they are equally noisy. Signs can change anyway.
        scales = np.ones(n)
        if blocks is None and n - design.rank >= _FEWEST_FOR_SPREADS:
            scales /= sample_spreads(design.basis().split_off(n_effects)[0], sample)
        self._scales, self._whitener = scales[:, None].astype(np.float32), Whitener(design, scales)
        self._plain = design.basis(scales).split_off(n_effects)[0].astype(np.float32)

        def factorise(columns: Array) -> tuple[Basis, Array]:
            whitened = self._whitener(columns * scales[:, None]) / scales[:, None]
            return orthonormal(whitened, design.fixed_groups, scales)

        # Hidden factors belong to the data, so a resample must not inherit its relation to them.
        self._source = factorise(design._replace(factors=None).matrix)[0].split_off(n_effects)[1]
        basis, upper = factorise(design.matrix)
        self._nuisance, self._frame = basis.split_off(n_effects)
        mixing = design.reported @ np.linalg.inv(upper[-n_effects:, -n_effects:])
        self._mixing = (mixing / np.linalg.norm(mixing, axis=1)[:, None]).astype(np.float32)

        self._null_df = n - self._nuisance.shape[1]
        variance = np.square(self._residuals(sample), dtype=float).sum(axis=0) / self._null_df
        prior = fit_prior(
            variance[variance > 0], np.full(np.count_nonzero(variance), self._null_df)
        )
        self._prior_df = min(prior.df, self._null_df)
        self._prior_squares = self._prior_df * prior.variance + 1e-12
        df = self._null_df - n_effects + self._prior_df
        super().__init__(self._frame.T[None].astype(np.float32), len(mixing), df)

    def resamples(self, count: int, rng: np.random.Generator) -> Array:
        """Return null stand-ins for the tested directions, resamples × effects × samples.

        The directions are permuted, or change sign donor by donor, and are then made orthogonal to
        composition and covariates again.
        """
        if self._blocks is None:
            orders = rng.permuted(np.tile(np.argsort(self._ranks), (count, 1)), axis=1)
            drawn = self._source[orders[:, self._ranks]]
        else:
            signs = rng.choice([-1, 1], (count, self._blocks.max() + 1))
            drawn = signs[:, self._blocks, None] * self._source
        # A draw can fall wholly among the nuisance columns; the jitter then supplies a direction.
        drawn += 1e-8 * rng.standard_normal(self._frame.shape)[self._ranks]
        side_by_side = self._nuisance.without(np.hstack(drawn))
        drawn = side_by_side.reshape(len(side_by_side), count, -1).transpose(1, 0, 2)
        return np.ascontiguousarray(oriented_qr(drawn)[0].mT, np.float32)

    def repeated(self, frames: Array) -> Array:
        """Tell which resamples test the very directions observed."""
        overlap = np.square(frames @ self._frame).sum(axis=(1, 2))
        return overlap > self._frame.shape[1] - 1e-4

    def _residuals(self, values: Array) -> Array:
        rest = split(self._plain, values * self._scales)[1]
        nuisance = self._nuisance.astype(np.float32)
        if self._whitener:
            rest = nuisance.without(self._whitener(rest))
        # One sample's stretch of outliers would make a region, or drown those of the null.
        for _ in range(2):
            limit = _FARTHEST * np.sqrt(np.einsum("np,np->p", rest, rest) / len(rest))
            np.minimum(np.maximum(rest, -limit, out=rest), limit, out=rest)
        return nuisance.without(rest)

    def prepare(self, values: Array, cluster: Array) -> tuple[Smoothed, Smoothed]:
        """Return a block unsmoothed and smoothed."""
        rest = self._residuals(values)
        total = np.einsum("np,np->p", rest, rest) + np.float32(self._prior_squares)
        rest /= np.sqrt(total)
        prior = self._prior_squares / total
        link = (_NEIGHBOUR * (cluster[1:] == cluster[:-1])).astype(np.float32)
        smooth, smooth_prior = _add_neighbours(rest, link), _add_neighbours(prior, link**2)
        smooth_total = np.einsum("np,np->p", smooth, smooth) + smooth_prior
        return Smoothed(rest, np.ones_like(total), cluster), Smoothed(smooth, smooth_total, cluster)

    def project(self, block: Smoothed, frames: Array) -> tuple[Array, Array]:
        """Return the numerators of t, resamples × effects × probes, and the squares left."""
        along, explained = _explained(block, frames)
        mixed = np.dot(self._mixing, along.reshape(len(along), -1)).reshape(-1, *explained.shape)
        return mixed.swapaxes(0, 1), np.subtract(block.total * _ROOM, explained, out=explained)

    def _beyond_cutoff(self, block: Smoothed, frames: Array) -> tuple[Array, Array, Array]:
        """Pass over the places where all effects together explain too little for one large t."""
        along, explained = _explained(block, frames)
        least = np.float32(self.cutoff**2 / (self.df + self.cutoff**2))
        places = marked(explained > least * block.total)
        resample = places // len(block.total)
        column = places - resample * len(block.total)
        left = (block.total * _ROOM).take(column) - explained.take(places)
        t = np.dot(self._mixing, along.reshape(len(along), -1).take(places, axis=1))
        t *= np.sqrt(np.float32(self.df) / np.maximum(left, 1e-12))
        passed = np.flatnonzero(np.abs(t) > np.float32(self.cutoff))
        effect = passed // max(len(places), 1)
        place = passed - effect * len(places)
        return resample.take(place) * len(t) + effect, column.take(place), t.take(passed)

    def by_sample(self, block: Smoothed, track: Array, column: Array) -> tuple[Array, Array]:
        """Return each sample's part of some observed numerators, and of their variance.

        Samples in blocks have no rows, since their resamples leave each in its place.
        """
        weights = (self._frame @ self._mixing.T)[:, track]
        rows = slice(None if self._blocks is None else 0)
        return (weights * block.residuals[:, column])[rows], weights[rows] ** 2


def _explained(block: Smoothed, frames: Array) -> tuple[Array, Array]:
    """Return the projections, effects × resamples × probes, and the sums of their squares."""
    count, n_effects, n = frames.shape
    along = (frames.swapaxes(0, 1).reshape(-1, n) @ block.residuals).reshape(n_effects, count, -1)
    return along, np.einsum("erp,erp->rp", along, along)


def _add_neighbours(values: Array, link: Array) -> Array:
    result = values.copy()
    result[..., 1:] += link * values[..., :-1]
    result[..., :-1] += link * values[..., 1:]
    return result


def tempered(score: Array, without_one: Array, highest: Array) -> Array:
    """Lower the scores of regions that rest on one sample, given each resample's highest score.

    A sample with a stretch of outliers lands on the most telling place in the design once in n
    resamples, so it could reach an FWER near 1/n by itself. A region's FWER is therefore at least
    a tenth of what it would be without its most telling sample.
    """
    ranked = np.sort(highest)[::-1]
    beating = len(ranked) - ranked[::-1].searchsorted(without_one)
    allowed = (beating * _ONE_SAMPLE_DISCOUNT).astype(np.intp)
    return np.where(allowed > 0, np.minimum(score, ranked[allowed - 1]), score)


def judge(score: Array, highest: Array, counts: Array) -> tuple[Array, Array, Array]:
    """Return the p-value, FWER and FDR of each score, from all resamples' maxima and histogram."""
    # A resample that repeats the observed design must tie with it, rounding notwithstanding.
    slack = score * (1 - 1e-3) - 1e-3
    beating = counts[::-1].cumsum()[::-1][score_bin(slack)]
    p = (beating + 1) / (counts.sum() + 1)
    fwer = (len(highest) - np.sort(highest).searchsorted(slack) + 1) / (len(highest) + 1)
    # The expected number of null regions as strong, over the number observed.
    order = np.argsort(score)
    ratio = (beating[order] + 1) / (len(highest) + 1) / np.arange(len(score), 0, -1)
    fdr = np.empty(len(score))
    fdr[order] = np.minimum(np.minimum.accumulate(ratio), 1)
    return p, fwer, fdr
