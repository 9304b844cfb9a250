"""Figures of cell-type proportions, and of the panels that estimate them."""

from itertools import cycle

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from pybrainmix._core import provenance
from pybrainmix._core.messages import require_choice
from pybrainmix.pl._axes import (
    dots,
    floats,
    key,
    legend,
    literal,
    prepare,
    require_columns,
    threshold,
)
from pybrainmix.pl._colors import GREY, GROUPS, cell_type_colors
from pybrainmix.pl._samples import flag, groups_of, strips
from pybrainmix.tl._deconvolve import CETYGO_LIMIT

_METRICS = {
    "rmse": "RMSE of the proportion",
    "r": "Correlation with the truth",
    "bias": "Estimate − truth",
    "cetygo": "CETYGO",
    "coverage": "Coverage of the intervals",
}


def cell_type_labels(adata: AnnData) -> dict[str, str]:
    """Return the readable labels that the panel gave its cell types."""
    described = provenance.info(adata).get("cell_types")
    return {} if described is None else dict(described["label"])


def composition(
    adata: AnnData, groupby: str | None = None, *, reference: object = None, ax: Axes | None = None
) -> Axes:
    """Plot each cell type's proportions by group, with medians and quartiles.

    Parameters
    ----------
    adata
        Needs `obsm["proportions"]`.
    groupby
        A column of `obs`. A number gives a scatter plot, with a fitted line for each cell type.
    reference
        The group to put first, as in `tl.differential`. With it, numbers are groups.
    ax
        Where to draw; by default on a new figure.
    """
    if "proportions" not in adata.obsm:
        raise ValueError("This figure needs obsm['proportions']. Run tl.deconvolve first.")
    proportions = pd.DataFrame(adata.obsm["proportions"]).rename(columns=str)
    colors, labels = cell_type_colors(proportions), cell_type_labels(adata)
    groups = groups_of(adata, groupby, reference)
    ax = prepare(ax, literal(groupby or ""), "Proportion", (6, 3.6))
    if groups is not None:
        strips(ax, [(color, proportions[name]) for name, color in colors.items()], groups)
    else:
        x = floats(adata.obs[groupby])
        for name, color in colors.items():
            y = floats(proportions[name])
            dots(ax, x, y, color, alpha=0.6)
            if len(np.unique(x[known := np.isfinite(x + y)])) > 1:
                ax.plot(*np.polynomial.Polynomial.fit(x[known], y[known], 1).linspace(2), c=color)
    ax.set_ylim(bottom=-0.02)
    legend(ax, [key(labels.get(name, name), color) for name, color in colors.items()])
    return ax


def cetygo(
    adata: AnnData, groupby: str | None = None, *, reference: object = None, ax: Axes | None = None
) -> Axes:
    """Plot each sample's CETYGO score. Above the line at 0.1, the panel does not fit it.

    Parameters
    ----------
    adata
        Data after `tl.deconvolve`.
    groupby, reference
        As in `composition`.
    ax
        Where to draw; by default on a new figure.
    """
    require_columns(adata.obs, ["cetygo"], "Run tl.deconvolve first.")
    groups, scores = groups_of(adata, groupby, reference), adata.obs["cetygo"]
    ax = prepare(ax, literal(groupby or "Samples"), "CETYGO")
    if groups is None:
        dots(ax, x := floats(adata.obs[groupby]), floats(scores), GROUPS[0])
    else:
        x = strips(ax, [(GROUPS[0], scores)], groups)
    threshold(ax, CETYGO_LIMIT, f"limit {CETYGO_LIMIT}")
    ax.set_ylim(0, 1.15 * np.fmax.reduce(floats(scores), initial=CETYGO_LIMIT))
    flag(ax, x, floats(scores), scores > CETYGO_LIMIT, "poor fit")
    legend(ax)
    return ax


def accuracy(benchmark: pd.DataFrame, *, metric: str = "rmse", ax: Axes | None = None) -> Axes:
    """Plot a panel's accuracy against its number of markers, by cell type and method.

    Parameters
    ----------
    benchmark
        A table from `panels.benchmark`. One with `per="mixture"` is drawn as the estimates
        against the truth.
    metric
        "rmse", "r", "bias", "cetygo" or "coverage".
    ax
        Where to draw; by default on a new figure.
    """
    require_choice("metric", metric, _METRICS)
    needed = ["estimate"] if "truth" in benchmark else ["method", "n_markers", metric]
    require_columns(benchmark, ["cell_type", *needed], "Pass a table from panels.benchmark.")
    colors = cell_type_colors(benchmark["cell_type"])
    keys = [key(name, color) for name, color in colors.items()]
    if "truth" in benchmark:
        ax = prepare(ax, "True proportion", "Estimated proportion")
        ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
        for i, (name, color) in enumerate(colors.items()):
            rows = benchmark[benchmark["cell_type"].astype(str) == name]
            aside = 0.012 * (i - (len(colors) - 1) / 2)  # All types have the same truths.
            dots(ax, floats(rows["truth"]) + aside, floats(rows["estimate"]), color, alpha=0.5)
    else:
        ax = prepare(ax, "Markers per cell type", _METRICS[metric])
        styles = cycle([("-", "o"), ("--", "s"), (":", "^"), ("-.", "D")])
        for method, rows in benchmark.groupby("method", sort=False, observed=True):
            line, marker = next(styles)
            means = rows.groupby(["n_markers", "cell_type"], observed=True)[metric].mean()
            for name, curve in means.unstack().items():
                ax.plot(curve, linestyle=line, marker=marker, markersize=4, color=colors[str(name)])
            keys.append(key(method, GREY, line, marker))
        if metric in ("rmse", "cetygo"):
            ax.set_ylim(0, 1.1 * ax.dataLim.y1)
    legend(ax, keys)
    return ax
