"""Sorted references and their mixtures, for the tests of panels."""

import numpy as np
import pandas as pd
from anndata import AnnData

from tests.support import as_adata, table


def golden_reference(golden):
    folder = golden / "deconv"
    return as_adata(
        table(folder / "reference_betas.csv.gz"), table(folder / "reference_labels.csv")
    )


class Tissue:
    """Cell types with 100 markers each, in runs of four probes, and donors that share factors."""

    def __init__(self, n_types=3, factors=0.0, seed=0):
        self.rng = rng = np.random.default_rng(seed)
        self.types = [f"type{k}" for k in range(n_types)]
        size = 2000
        own = np.repeat(np.eye(n_types, size // 100), 100, axis=1)
        side = np.repeat(rng.choice([-1, 1], size // 4), 4)
        self.profiles = 0.5 + side * (0.35 - own * rng.uniform(0.25, 0.7, size))
        # The first factor mimics the cell types, as their subtypes do.
        self.loadings = factors * (rng.normal(size=(3, size)) + [[1], [0], [0]] * own[0] * side)
        position = np.arange(size) // 4 * 10_000 + np.arange(size) % 4 * 100 + 1
        names = [f"cg{i:08d}" for i in range(size)]
        self.var = pd.DataFrame({"chrom": "chr1", "pos": position}, names)

    def donor(self):
        shared = self.rng.normal(size=(len(self.types), 3)) @ self.loadings
        return self.profiles + shared + self.rng.normal(0, 0.025, self.profiles.shape)

    def sorted(self, n_donors):
        obs = pd.DataFrame({"cell_type": self.types * n_donors})
        obs["donor"] = np.repeat([f"d{i}" for i in range(n_donors)], len(self.types))
        return self._container(np.vstack([self.donor() for _ in range(n_donors)]), obs)

    def bulk(self, n):
        truth = self.rng.dirichlet(np.full(len(self.types), 3), n)
        betas = np.stack([weights @ self.donor() for weights in truth])
        return self._container(betas, pd.DataFrame(index=range(n))), truth

    def _container(self, betas, obs):
        return AnnData(
            betas.astype(np.float32), obs=obs.rename(index="s{}".format), var=self.var.copy()
        )


def rmse(adata, truth):
    return np.sqrt(np.mean((adata.obsm["proportions"].to_numpy() - truth) ** 2))


def coverage(adata, truth):
    lower, upper = (adata.obsm[f"proportions_{end}"].to_numpy() for end in ("lower", "upper"))
    return np.mean((lower <= truth) & (truth <= upper))
