"""The sides of a comparison, and the betas that a model fits for each."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib import colormaps
from matplotlib.colors import to_hex

from pybrainmix._core.messages import require_choice
from pybrainmix._stats import Array
from pybrainmix._stats.model.linear import LeastSquares
from pybrainmix.pl._colors import GREY
from pybrainmix.tl._model.contrasts import contrast_matrix
from pybrainmix.tl._model.terms import (
    Names,
    Term,
    as_list,
    factors,
    margins,
    require_estimable,
    term,
)

_MOST_LEVELS = 8


@dataclass(frozen=True)
class Comparison:
    """The groups of samples that a figure sets against each other.

    They are the two sides of a contrast, all the levels of a stage such as Braak's or, for any
    other number, the samples below and above its mean. An interaction crosses its parts'.
    """

    variable: Term
    covariates: Array
    labels: list[str]
    members: list[Array]

    @classmethod
    def of(
        cls,
        adata: AnnData,
        variable: str,
        covariates: Names,
        contrast: str | None,
        reference: object,
        *,
        all_groups: bool = False,
    ) -> "Comparison":
        """Take the named contrast, or else the first or, with `all_groups`, all of a few groups."""
        parts = factors(adata, variable)
        if not isinstance(reference, Mapping):
            reference = {parts[0].column: reference}
        terms = [term(adata, each, reference=reference) for each in [*margins(parts), parts]]
        if len(parts) == 1:
            sides = _sides(terms[0], contrast, all_groups)
        else:
            cells = product(*(_sides(each, None, True).items() for each in terms[: len(parts)]))
            sides = {
                ", ".join(label for label, _ in cell): rows
                for cell in cells
                if (rows := np.all([members for _, members in cell], axis=0)).any()
            }
        coded = replace(terms[-1], values=np.hstack([each.values for each in terms]))
        others = [term(adata, name).values for name in as_list(covariates)]
        stacked = np.hstack([np.empty((adata.n_obs, 0)), *others])
        return cls(coded, stacked - stacked.mean(axis=0), list(sides), list(sides.values()))

    def colors(self, own: str) -> list[str]:
        """Return grey and `own` for two sides, and for more a scale from light to dark."""
        if len(self.members) == 2:
            return [GREY, own]
        return [
            to_hex(each) for each in colormaps["plasma"](np.linspace(0.85, 0, len(self.members)))
        ]

    def fitted(self, betas: Array, weights: pd.DataFrame | None, specific: bool = True) -> Array:
        """Return least-squares betas at the mean covariates: sides × cell types × probes.

        Without weights the one type is the bulk. Unless `specific`, all types share the effect.
        """
        x = self.variable.values
        w = np.ones((len(x), 1)) if weights is None else weights.to_numpy()

        def columns(x: Array, w: Array, covariates: Array) -> Array:
            effects = (x[:, :, None] * w[:, None]).reshape(len(x), -1) if specific else x
            return np.hstack([w, effects, covariates])

        k, n = w.shape[1], len(self.members)
        sides = np.array([x[rows].mean(axis=0) for rows in self.members]).repeat(k, axis=0)
        pure = columns(
            sides, np.tile(np.eye(k), (n, 1)), np.zeros((n * k, self.covariates.shape[1]))
        )
        design = columns(x, w, self.covariates)
        names = ["the proportions"] * k + [self.variable.name] * x.shape[1] * (k if specific else 1)
        require_estimable(design, names + ["the covariates"] * self.covariates.shape[1])
        return LeastSquares(design, pure).fit(betas.astype(float)).estimate.reshape(n, k, -1)


def along_proportion(fitted: Array, weights: pd.DataFrame, name: str) -> tuple[Array, Array]:
    """Return each side's beta without a cell type and with it alone, from sides × cell types."""
    # Where this type is absent, the others stand in their mean ratio.
    rest = weights.to_numpy(float).mean(axis=0) * (weights.columns != name)
    return fitted @ (rest / rest.sum()), fitted[:, weights.columns.get_loc(name)]


def _sides(coded: Term, contrast: str | None, all_groups: bool) -> dict[str, Array]:
    """Return the label and the samples of each side."""
    if not coded.levels:
        require_choice("contrast", contrast or coded.labels[0], coded.labels)
        x = coded.values[:, coded.labels.index(contrast) if contrast else 0]
        if len(stages := np.unique(x)) <= _MOST_LEVELS:
            labels = [f"{coded.name} {stages[0]:.12g}", *(f"{each:.12g}" for each in stages[1:])]
            return {label: x == each for label, each in zip(labels, stages, strict=True)}
        mean = x.mean()
        return {f"{coded.name} ≤ {mean:.3g}": x <= mean, f"{coded.name} > {mean:.3g}": x > mean}
    level = coded.values @ np.arange(1, len(coded.levels))
    if all_groups and contrast is None and len(coded.levels) <= _MOST_LEVELS:
        return {name: level == i for i, name in enumerate(coded.levels)}
    if (contrast := contrast or coded.labels[0]) in coded.labels:
        weights = np.eye(len(coded.labels))[coded.labels.index(contrast)]
    else:
        (weights,), _ = contrast_matrix(coded, [contrast])
    signs = np.sign(np.round([-weights.sum(), *weights], 9))
    chosen = (np.flatnonzero(signs == sign) for sign in (-1, 1))
    return {" + ".join(coded.levels[i] for i in side): np.isin(level, side) for side in chosen}
