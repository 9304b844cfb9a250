"""The two sides of a contrast, and the betas that a model fits for each."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core.messages import require_choice
from pybrainmix._stats import Array
from pybrainmix._stats.model.linear import LeastSquares
from pybrainmix.tl._terms import Names, Term, as_list, require_estimable, term


@dataclass(frozen=True)
class Comparison:
    """The reference level and one other or, for a number, the samples below and above its mean."""

    variable: Term
    covariates: Array
    labels: tuple[str, str]
    members: tuple[Array, Array]

    @classmethod
    def of(
        cls,
        adata: AnnData,
        variable: str,
        covariates: Names,
        contrast: str | None,
        reference: object,
    ) -> "Comparison":
        """Take the named contrast, or else the first."""
        coded = term(adata, variable, reference=reference)
        contrast = coded.labels[0] if contrast is None else contrast
        require_choice("contrast", contrast, coded.labels)
        j = coded.labels.index(contrast)
        x = coded.values[:, j]
        if coded.levels:
            labels = coded.levels[0], coded.levels[j + 1]
            members = coded.values.sum(axis=1) == 0, x == 1
        else:
            labels = f"{variable} ≤ {x.mean():.3g}", f"{variable} > {x.mean():.3g}"
            members = x <= x.mean(), x > x.mean()
        others = [term(adata, name).values for name in as_list(covariates)]
        stacked = np.hstack([np.empty((adata.n_obs, 0)), *others])
        return cls(coded, stacked - stacked.mean(axis=0), labels, members)

    def fitted(self, betas: Array, weights: pd.DataFrame | None, specific: bool = True) -> Array:
        """Return least-squares betas at the mean covariates: sides × cell types × probes.

        Without weights the one type is the bulk. Unless `specific`, all types share the effect.
        """
        x = self.variable.values
        w = np.ones((len(x), 1)) if weights is None else weights.to_numpy()

        def columns(x: Array, w: Array, covariates: Array) -> Array:
            effects = (x[:, :, None] * w[:, None]).reshape(len(x), -1) if specific else x
            return np.hstack([w, effects, covariates])

        k = w.shape[1]
        sides = np.array([x[rows].mean(axis=0) for rows in self.members]).repeat(k, axis=0)
        pure = columns(
            sides, np.tile(np.eye(k), (2, 1)), np.zeros((2 * k, self.covariates.shape[1]))
        )
        design = columns(x, w, self.covariates)
        names = ["the proportions"] * k + [self.variable.name] * x.shape[1] * (k if specific else 1)
        require_estimable(design, names + ["the covariates"] * self.covariates.shape[1])
        return LeastSquares(design, pure).fit(betas.astype(float)).estimate.reshape(2, k, -1)
