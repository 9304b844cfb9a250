"""Sorted samples, summarised for the choice of markers."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import container, obs
from pybrainmix._core.compute import blocks
from pybrainmix._core.messages import listing
from pybrainmix._core.probes import on_chromosomes
from pybrainmix._core.sites import Sites
from pybrainmix._stats import Array
from pybrainmix._stats.deconvolve import covariance
from pybrainmix._stats.deconvolve.markers import Moments, moments
from pybrainmix._stats.deconvolve.projection import Constraint, is_solvable
from pybrainmix.panels._estimate import MIN_MARKERS
from pybrainmix.panels._panel import Panel

_MOST_SINGLE_SAMPLES = 12


@dataclass(frozen=True, eq=False)
class Reference:
    """A container of sorted samples. `codes` numbers their cell types; −1 holds a sample out."""

    adata: AnnData
    sites: Sites
    cell_types: list[str]
    codes: Array

    @classmethod
    def of(cls, adata: AnnData, cell_type: str) -> "Reference":
        """Take the cell types from a column of `obs`."""
        groups = obs.groups(adata, cell_type)
        names_samples = len(groups.categories) == adata.n_obs > _MOST_SINGLE_SAMPLES
        if len(groups.categories) < 2 or names_samples:
            raise ValueError(
                f"Column {cell_type!r} must sort the samples into at least two cell types, but "
                f"holds {listing(groups.categories)}. Name the column with each sample's type."
            )
        return cls(adata, Sites(adata), list(groups.categories), groups.codes.astype(int))

    def without(self, samples: Array) -> "Reference":
        """Hold out some samples."""
        codes = self.codes.copy()
        codes[samples] = -1
        return replace(self, codes=codes)

    @property
    def used(self) -> Array:
        """The cell types of the samples that are not held out."""
        return self.codes[self.codes >= 0]

    def require_replicates(self, count: int, purpose: str) -> None:
        """Refuse cell types with too few samples."""
        if len(few := np.array(self.cell_types)[np.bincount(self.used) < count]):
            raise ValueError(
                f"{purpose} needs {count} samples of each cell type, and {listing(few)} has "
                "fewer. Add samples, or leave that type out."
            )

    @cached_property
    def summary(self) -> Moments:
        """The moments of every probe."""
        kernel = partial(_summarise, self.codes)
        parts = blocks.over_probes(kernel, self.sites.matrix, label="Comparing cell types")
        return Moments(*(np.hstack(part) for part in zip(*parts, strict=True)))

    def usable(self, share: float = 1, *, autosomal: bool = False) -> Array:
        """Return the probes that at least this share of each cell type's samples have."""
        good = (self.summary.counts >= share * np.bincount(self.used)[:, None]).all(axis=0)
        if autosomal:
            good &= ~on_chromosomes(self.adata.var, "X", "Y")
        if good.sum() < MIN_MARKERS:
            raise ValueError(
                f"Only {good.sum()} probes have a beta in {share:.0%} of each cell type's samples. "
                "Leave out the samples with many missing values, as pp.pfilter does."
            )
        return np.flatnonzero(good)

    def betas(self, probes: Array) -> pd.DataFrame:
        """Return the samples that are not held out × the sites of these probes, each once."""
        return self.sites.read(self.sites.names[probes])[self.codes >= 0]

    def means(self, betas: pd.DataFrame) -> pd.DataFrame:
        """Return markers × cell types."""
        means = moments(betas.to_numpy(), self.used).means
        return pd.DataFrame(means.T, betas.columns, self.cell_types)

    def require_separable(self, betas: pd.DataFrame) -> None:
        """Refuse markers from which the proportions cannot be solved."""
        means = self.means(betas).to_numpy()
        if len(means) < MIN_MARKERS or not is_solvable(means.T @ means):
            raise ValueError(
                f"The {len(means)} markers found cannot tell {listing(self.cell_types)} apart. "
                "Check the labels and merge types that are alike. With few samples, "
                "method='auto' finds the most markers."
            )

    def panel(
        self,
        betas: pd.DataFrame,
        model: covariance.Model = covariance.equal,
        constraint: Constraint = "nonnegative",
    ) -> Panel:
        """Make a panel of these markers, and measure its errors on held-out samples."""
        self.require_separable(betas)
        means, values, codes = self.means(betas), betas.to_numpy(), self.used
        panel = Panel(means, constraint=constraint)
        if model is not covariance.equal:
            noise = covariance.fit(model, values, codes)[1]
            names = ["variance", *(f"factor_{i + 1}" for i in range(noise.factors.shape[1]))]
            table = pd.DataFrame(np.column_stack(noise), means.index, names)
            panel = replace(panel, covariance=table)
        if np.bincount(codes).min() < 2:
            return panel
        held = covariance.cross_validate(
            model, values, codes, sum_to_one=constraint == "sum_to_one"
        )
        if held.expected.min() < 1e-12:  # the samples of a type are copies of one profile
            return panel
        inflation = held.observed / held.expected
        return replace(
            panel,
            inflation=dict(zip(self.cell_types, inflation.tolist(), strict=True)),
            # A proportion's error comes mostly from its own cell type and the most similar one.
            inflation_df=2 * (len(codes) / len(self.cell_types) - 1),
        )


def _summarise(codes: Array, _: int, betas: Array) -> Moments:
    container.require_beta_scale(betas)
    return moments(betas, codes)
