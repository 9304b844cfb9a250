"""The figure of one site: the data behind a result."""

from typing import get_args

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from pybrainmix._core import container
from pybrainmix._core.compute import blocks
from pybrainmix._core.messages import require_choice
from pybrainmix.pl._axes import dots, floats, legend, literal, prepare
from pybrainmix.pl._colors import GROUPS, INK, PALE, cell_type_colors
from pybrainmix.pl._comparison import Comparison, along_proportion
from pybrainmix.pl._samples import groups_of, strips
from pybrainmix.tl._model.composition import CellTypes, composition
from pybrainmix.tl._model.design import Model
from pybrainmix.tl._model.terms import Names


def site(
    adata: AnnData,
    probe: str,
    variable: str,
    *,
    cell_type: str | None = None,
    contrast: str | None = None,
    covariates: Names = (),
    model: Model = "M2",
    cell_types: CellTypes = None,
    reference: object = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot a probe's betas against a cell type's proportion, with a fitted line for each group.

    The gap between the lines at a proportion of 1 is the effect in that cell type, as
    `tl.differential(method="ols")` estimates it. Lines are dotted beyond the data.

    Parameters
    ----------
    adata
        Betas and, unless the model is M1, `obsm["proportions"]`.
    probe
        Its name.
    variable, covariates, model, cell_types, reference
        As in `tl.differential`. A stage such as Braak's is shown by its levels, and a number with
        more than eight values as the samples below and above its mean. M1 knows no proportions, so
        its betas are drawn against the variable.
    cell_type, contrast
        As in the table of sites; by default the first.
    ax
        Where to draw; by default on a new figure.
    """
    require_choice("model", model, get_args(Model))
    if probe not in adata.var_names:
        raise ValueError(f"The data has no probe {probe!r}. It may have been filtered out.")
    betas = blocks.take_probes(container.betas(adata), adata.var_names.get_indexer([probe]))
    y, ylabel = betas[:, 0], f"Beta at {literal(probe)}"
    sides = Comparison.of(adata, variable, covariates, contrast, reference)
    if model == "M1":
        if variable in adata.obs:
            groups = groups_of(adata, variable, reference)
        else:
            groups = pd.Categorical.from_codes(np.argmax(sides.members, axis=0), sides.labels)
        ax = prepare(ax, literal(variable), ylabel)
        if groups is not None:
            strips(ax, [(GROUPS[0], pd.Series(y))], groups)
        else:
            dots(ax, x := floats(adata.obs[variable]), y, GROUPS[0])
            ends = sides.fitted(betas, None).ravel()
            line = np.polynomial.Polynomial.fit([x[rows].mean() for rows in sides.members], ends, 1)
            ax.plot(*line.linspace(2, [x.min(), x.max()]), color=INK)
        return ax

    weights = composition(adata, cell_types)
    name = weights.columns[0] if cell_type in (None, "bulk") else cell_type
    require_choice("cell type", name, weights.columns)
    x = floats(weights[name])
    fitted = sides.fitted(betas, weights, model == "M2")[..., 0]
    at_zero, at_one = along_proportion(fitted, weights, name)

    ax = prepare(ax, f"Proportion of {literal(name)}", ylabel)
    if (others := ~np.any(sides.members, axis=0)).any():
        dots(ax, x[others], y[others], PALE, markersize=2.5, label="other groups")
    colors = sides.colors(cell_type_colors(weights)[name])
    for i, (rows, color) in enumerate(zip(sides.members, colors, strict=True)):
        dots(ax, x[rows], y[rows], color, marker="os"[i % 2], label=literal(sides.labels[i]))
        seen = np.array([x[rows].min(), x[rows].max()])
        ax.plot([0, 1], [at_zero[i], at_one[i]], ":", color=color, linewidth=1.2)
        ax.plot(
            seen, at_zero[i] + seen * (at_one[i] - at_zero[i]), color=color, linewidth=2, zorder=3
        )
    ax.set_xlim(0, 1)
    ax.set_ylim(*np.clip(ax.get_ylim(), -0.1, 1.1))
    legend(ax)
    return ax
