"""Regions of several cohorts at once, each resampled on its own.

Every cohort is prepared as it would be alone, on the probes that it has. The numerators of their t
statistics are then added, with weights that follow each cohort's precision, and their residual
squares are pooled. The weights do not depend on the variable, so the resamples are a true null.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pybrainmix._stats import Array
from pybrainmix._stats.regions.resampling import BumpModel, Hunt, Smoothed


class Member(NamedTuple):
    """A cohort, with the pooled track and the precision of each effect that it reports."""

    model: BumpModel
    tracks: Array
    precision: Array


class Block(NamedTuple):
    """The cohorts' blocks over the same probes, and each one's weights, effects × probes."""

    parts: list[Smoothed]
    weights: list[Array]
    cluster: Array


class PooledModel(Hunt[Block]):
    """Cohorts made ready for blocks of whole clusters.

    A resample's directions are those of all cohorts, flattened and joined into one row.
    """

    def __init__(self, members: Sequence[Member], n_tracks: int) -> None:
        self.members = members
        self._ends = np.cumsum([each.model.frame.size for each in members])[:-1]
        frame = self._joined([each.model.frame for each in members])
        super().__init__(frame, n_tracks, sum(each.model.df for each in members))

    @staticmethod
    def _joined(frames: list[Array]) -> Array:
        return np.hstack([each.reshape(len(each), -1) for each in frames])

    def _apart(self, frames: Array) -> list[Array]:
        parts = zip(np.hsplit(frames, self._ends), self.members, strict=True)
        return [part.reshape(-1, *each.model.frame.shape[1:]) for part, each in parts]

    def resamples(self, count: int, rng: np.random.Generator) -> Array:
        """Return null stand-ins for the tested directions, drawn in each cohort independently."""
        return self._joined([each.model.resamples(count, rng) for each in self.members])

    def repeated(self, frames: Array) -> Array:
        """Tell which resamples test the observed directions in every cohort."""
        parts = zip(self.members, self._apart(frames), strict=True)
        return np.all([each.model.repeated(part) for each, part in parts], axis=0)

    def prepare(self, values: Sequence[Array], cluster: Array) -> tuple[Block, Block]:
        """Return a block unsmoothed and smoothed. A probe that a cohort lacks is NaN there."""
        present = [~np.isnan(each).all(axis=0) for each in values]
        total = np.zeros((self.n_tracks, len(cluster)))
        for each, has in zip(self.members, present, strict=True):
            total[each.tracks] += each.precision[:, None] * has
        df = sum(each.model.df * has for each, has in zip(self.members, present, strict=True))
        # A cohort's squares come to its df. Scaling them to the df of all lets one cutoff serve.
        fullness = (self.df / np.where(df, df, self.df)).astype(np.float32)

        plain, smooth = Block([], [], cluster), Block([], [], cluster)
        for each, own, has in zip(self.members, values, present, strict=True):
            share = each.precision[:, None] / np.where(total, total, 1)[each.tracks]
            weights = np.sqrt(share / fullness).astype(np.float32)
            prepared = each.model.prepare(own[:, has], cluster[has])
            for block, part in zip((plain, smooth), prepared, strict=True):
                squares = np.float32(each.model.df) * fullness * has
                residuals = np.zeros(own.shape, np.float32)
                residuals[:, has] = part.residuals * np.sqrt(squares[has] / part.total)
                block.parts.append(Smoothed(residuals, squares, cluster))
                block.weights.append(weights)
        return plain, smooth

    def project(self, block: Block, frames: Array) -> tuple[Array, Array]:
        """Return the numerators of t, resamples × tracks × probes, and the squares left."""
        numerator = np.zeros((len(frames), self.n_tracks, len(block.cluster)), np.float32)
        left = np.zeros((len(frames), len(block.cluster)), np.float32)
        cohorts = zip(self.members, block.parts, block.weights, self._apart(frames), strict=True)
        for each, part, weights, own in cohorts:
            along, rest = each.model.project(part, own)
            along *= weights
            for effect, track in enumerate(each.tracks):
                numerator[:, track] += along[:, effect]
            left += rest
        return numerator, left

    def by_sample(self, block: Block, track: Array, column: Array) -> tuple[Array, Array]:
        """Return each sample's part of some observed numerators, and of their variance."""
        parts, leverages = [], []
        for each, part, weights in zip(self.members, block.parts, block.weights, strict=True):
            reported = track[:, None] == each.tracks
            effect = reported.argmax(axis=1)
            weight = weights[effect, column] * reported.any(axis=1)
            own, leverage = each.model.by_sample(part, effect, column)
            parts.append(own * weight)
            leverages.append(leverage * weight**2 * part.total[column] / each.model.df)
        return np.vstack(parts), np.minimum(np.vstack(leverages), 1)
