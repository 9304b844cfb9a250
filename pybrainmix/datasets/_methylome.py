"""The simulated biology: each cell type's betas, how donors vary, and the planted regions."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit

from pybrainmix._core.genome import genome_order
from pybrainmix._core.messages import require_choice
from pybrainmix._core.probes import base_names, site_names
from pybrainmix._stats import Array
from pybrainmix._stats.regions.runs import bounds

_SPECIFIC_SHARE = 0.2
_SHARED_VARIANCE = 0.2
_MARKERS_PER_TYPE = 100
_SMALLEST_REGION, _LARGEST_REGION = 6, 10


class Methylome:
    """Betas of pure cell types at the probes of `var`.

    A fifth of the clusters differ in one cell type. Donors vary most at intermediate betas, by
    an SD that differs between probes, and partly alike within a cluster.
    """

    def __init__(
        self, var: pd.DataFrame, cell_types: list[str], noise: float, rng: np.random.Generator
    ) -> None:
        self.var, self.cell_types = var, cell_types
        n, k = len(var), len(cell_types)
        self._genome = genome_order(var, 300)
        self._cluster = np.arange(n, 2 * n)
        self._cluster[self._genome.columns] = self._genome.cluster
        self._cluster = pd.factorize(self._cluster)[0]

        level = rng.choice([-2.4, 0.0, 1.9], n, p=[0.4, 0.15, 0.45]) + rng.normal(0, 0.4, n)
        shift = -np.sign(level) * rng.gamma(3, 0.7, n) * (rng.random(n) < _SPECIFIC_SHARE)
        logits = level + shift * (rng.integers(k, size=n) == np.arange(k)[:, None])
        self.profiles = expit(logits[:, self._cluster] + rng.normal(0, 0.25, n))
        self.profiles = self.profiles.clip(0.04, 0.95).astype(np.float32)
        self.effects = np.zeros_like(self.profiles)
        self._spread = noise * np.sqrt(8 / rng.chisquare(10, n))
        self._sd = np.zeros(n, np.float32)
        self._set_sd()

    def _set_sd(self) -> None:
        mean = self.profiles.mean(axis=0)
        self._sd[:] = self._spread * 2 * np.sqrt(mean * (1 - mean))

    @cached_property
    def sites(self) -> pd.Index:
        """The names by which panels know the probes."""
        return site_names(self.var.index, self.var.get("older_name"))

    def adopt(self, means: pd.DataFrame) -> None:
        """Give the cell types a panel's means at its markers."""
        rows = means.index.get_indexer(self.sites)
        self.profiles[:, rows >= 0] = means.to_numpy()[rows[rows >= 0]].T
        self._set_sd()

    def markers(self) -> pd.DataFrame:
        """Return the means at the autosomal probes that best set each type apart."""
        gaps = np.abs(self.profiles - self.profiles.mean(axis=0))
        gaps[:, self.var["chrom"].isin(["chrX", "chrY"])] = 0
        count = min(_MARKERS_PER_TYPE, len(self.var) // 40)
        columns = np.unique(np.argpartition(-gaps, count, axis=1)[:, :count])
        return pd.DataFrame(self.profiles[:, columns].T, self.var.index[columns], self.cell_types)

    def plant(
        self,
        counts: Mapping[str, int],
        members: Mapping[str, list[int]],
        effect: float,
        avoid: pd.Index,
        rng: np.random.Generator,
    ) -> pd.DataFrame:
        """Plant regions in autosomal clusters without markers, and return their table."""
        genome = self._genome
        edges = bounds(genome.cluster)
        barred = (
            self.sites.isin(avoid)
            | base_names(self.var.index).isin(avoid)
            | self.var["chrom"].isin(["chrX", "chrY"])
        ).to_numpy()
        free = np.bincount(genome.cluster, barred[genome.columns]) == 0
        candidates = np.flatnonzero(free & (np.diff(edges) >= _SMALLEST_REGION))
        names = [name for name, count in counts.items() for _ in range(count)]
        if len(names) > len(candidates):
            raise ValueError(
                f"This array has room for {len(candidates)} regions, not {len(names)}. "
                "Ask for fewer regions or more probes."
            )
        rows = []
        for name, cluster in zip(names, rng.permutation(candidates), strict=False):
            require_choice("cell type", name, members)
            span = slice(edges[cluster], min(edges[cluster + 1], edges[cluster] + _LARGEST_REGION))
            columns, shift = genome.columns[span], effect * rng.choice([-1, 1])
            self.profiles[:, columns] = 0.5 - shift / 2 + rng.uniform(-0.1, 0.1, len(columns))
            self.effects[np.ix_(np.array(members[name]), columns)] = shift
            place = genome.chrom[span.start], genome.pos[span.start], genome.pos[span.stop - 1]
            rows.append((name, *place, len(columns), shift))
        self._set_sd()
        return pd.DataFrame(
            rows, columns=["cell_type", "chrom", "start", "end", "n_probes", "effect"]
        )

    def draw(self, proportions: Array, case: bool, rng: np.random.Generator) -> Array:
        """Return the betas of one mixture."""
        weights = proportions.astype(np.float32)
        own = rng.standard_normal(len(self._sd), np.float32)
        shared = rng.standard_normal(self._cluster.max() + 1, np.float32)[self._cluster]
        betas = weights @ self.profiles
        betas += self._sd * (_SHARED_VARIANCE**0.5 * shared + (1 - _SHARED_VARIANCE) ** 0.5 * own)
        if case:
            betas += weights @ self.effects
        return betas.clip(0.005, 0.995)
