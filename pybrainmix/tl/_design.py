"""The design that site models and regions share, checked before any long work."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import fdtrc

from pybrainmix._core import obs
from pybrainmix._core.messages import listing, option, require_choice, warn
from pybrainmix._stats import Array
from pybrainmix._stats.model.design import Design
from pybrainmix.tl._composition import CellTypes, composition
from pybrainmix.tl._terms import Names, Term, as_list, require_estimable, term, variable_term

Model = Literal["M1", "M2", "M3"]


@dataclass(frozen=True)
class Study:
    """A design, and the names of its effects: one per contrast and cell type, in that order."""

    design: Design
    variable: Term
    cell_types: list[str]
    blocks: Array | None
    proportion_change: float | None = None
    """The SD by which denoising moved the proportions, if it ran."""

    def effect_names(self, effect: Array) -> dict[str, pd.Categorical]:
        """Return the columns `cell_type` and `contrast` for effects given by number."""
        contrast, cell_type = np.divmod(effect, len(self.cell_types))
        return {
            "cell_type": pd.Categorical.from_codes(cell_type, self.cell_types),
            "contrast": pd.Categorical.from_codes(contrast, self.variable.labels),
        }


def study(
    adata: AnnData,
    variable: str,
    *,
    covariates: Names,
    technical: Names,
    model: Model,
    cell_types: CellTypes,
    block: str | None,
    reference: object,
    interactions: bool,
) -> Study:
    """Build a design. With `interactions`, covariates may act differently in each cell type."""
    require_choice("model", model, get_args(Model))
    covariates, technical = as_list(covariates), as_list(technical)
    names = [variable, *covariates, *technical, *as_list(block)]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise ValueError(f"{listing(repeated)} stands more than once in the model.")
    x = variable_term(adata, variable, reference)
    biological, bulk = ([term(adata, name) for name in part] for part in (covariates, technical))
    if model == "M1":
        weights = pd.DataFrame({"the intercept": 1.0}, adata.obs_names)
    else:
        weights = composition(adata, cell_types)

    def stack(terms: list[Term]) -> Array:
        values = np.hstack([np.empty((adata.n_obs, 0)), *(t.values for t in terms)])
        return values - values.mean(axis=0)

    specific = model == "M2"
    by_type = biological if specific and interactions else []
    design = Design(
        weights.to_numpy(), x.values, stack(biological + bulk), stack(by_type), specific
    )

    # Faults are named in the plain design first, where each column has a name that users know.
    plain = design._replace(by_type=stack([]))
    terms = [*weights, *(t.name for t in biological + bulk for _ in t.labels)]
    types = list(weights) if specific else ["bulk"]
    effects = [f"{variable} in {name}" if specific else variable for name in types] * len(x.labels)
    require_estimable(plain.matrix, terms + effects)
    if by_type:
        extra = design.nuisance.shape[1] - len(terms)
        require_estimable(
            design.matrix,
            [*terms, *["covariates by cell type"] * extra, *effects],
            " Name batches as technical: those take one column, not one per cell type.",
        )
    if "slide" not in names:
        _warn_of_slides(adata, x)
    return Study(design, x, types, None if block is None else _blocks(adata, block))


def _blocks(adata: AnnData, name: str) -> Array | None:
    codes = np.asarray(obs.groups(adata, name).codes, int)
    if codes.max() < 2:
        raise ValueError(f"Column {name!r} has under three blocks. Name it as a covariate instead.")
    return codes if codes.max() + 1 < len(codes) else None


def _warn_of_slides(adata: AnnData, x: Term) -> None:
    if "slide" not in adata.obs:
        return
    slides = pd.factorize(adata.obs["slide"], use_na_sentinel=False)[0]
    between, within = slides.max(), adata.n_obs - slides.max() - 1
    if between and within:
        values = pd.DataFrame(x.values)
        means = values.groupby(slides).transform("mean")
        f = (means.var() / between) / ((values - means).var() / within)
        if fdtrc(between, within, f.max()) < 1e-3:
            warn(
                f"{x.name} differs between slides, so slide effects can pass for its effects. "
                "Add "
                + option("technical", ["slide"])
                + " rather than removing the batch beforehand."
            )
