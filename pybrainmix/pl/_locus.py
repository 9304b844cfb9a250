"""Figures of one site or region: the data behind a result."""

import re
from typing import get_args

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from pybrainmix._core import container, provenance
from pybrainmix._core.compute import blocks
from pybrainmix._core.genome import genome_order
from pybrainmix._core.messages import require_choice
from pybrainmix._stats import Array
from pybrainmix.pl._axes import SMALL, dots, floats, key, legend, literal, prepare, require_columns
from pybrainmix.pl._colors import GREY, GROUPS, INK, PALE, cell_type_colors
from pybrainmix.pl._comparison import Comparison
from pybrainmix.pl._samples import groups_of, strips
from pybrainmix.tl._composition import CellTypes, composition
from pybrainmix.tl._design import Model
from pybrainmix.tl._terms import Names

_INTERVAL = re.compile(r"(.+):(\d+)[-–](\d+)")
_LONGEST_LINE = 1000
"""No curve is drawn across more bases without a probe."""
_TRACK = 1.3
"""The distance between the tracks of a region, each of which spans betas from 0 to 1."""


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
        As in `tl.differential`. A number is shown as the samples below and above its mean. M1
        knows no proportions, so its betas are drawn against the variable.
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
        groups = groups_of(adata, variable, reference)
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
    # Where this type is absent, the others stand in their mean ratio.
    rest = floats(weights.mean().where(weights.columns != name, 0))
    fitted = sides.fitted(betas, weights, model == "M2")[..., 0]
    at_zero, at_one = fitted @ (rest / rest.sum()), fitted[:, weights.columns.get_loc(name)]

    ax = prepare(ax, f"Proportion of {literal(name)}", ylabel)
    if (others := ~np.logical_or(*sides.members)).any():
        dots(ax, x[others], y[others], PALE, markersize=2.5, label="other groups")
    colors = GREY, cell_type_colors(weights)[name]
    for i, (rows, color) in enumerate(zip(sides.members, colors, strict=True)):
        dots(ax, x[rows], y[rows], color, marker="os"[i], label=literal(sides.labels[i]))
        seen = np.array([x[rows].min(), x[rows].max()])
        ax.plot([0, 1], [at_zero[i], at_one[i]], ":", color=color, linewidth=1.2)
        ax.plot(
            seen, at_zero[i] + seen * (at_one[i] - at_zero[i]), color=color, linewidth=2, zorder=3
        )
    ax.set_xlim(0, 1)
    ax.set_ylim(*np.clip(ax.get_ylim(), -0.1, 1.1))
    legend(ax)
    return ax


def region(
    adata: AnnData,
    where: str | pd.Series,
    variable: str,
    *,
    contrast: str | None = None,
    covariates: Names = (),
    model: Model = "M2",
    cell_types: CellTypes = None,
    reference: object = None,
    flank: int = 1000,
    ax: Axes | None = None,
) -> Axes:
    """Plot two groups along the genome: in the bulk and, below it, in each cell type.

    The bulk track shows the samples and their groups' means. The others show the betas that M2
    fits by least squares, clipped to lie between 0 and 1. After Montaño et al. (2013), Figure 1a.

    Parameters
    ----------
    adata
        Betas with positions and, for M2, `obsm["proportions"]`.
    where
        A row of the table from `tl.bumphunt`, or text such as "chr1:1000-2000". It is shaded.
    variable, covariates, model, cell_types, reference
        As in `tl.differential`. A number is shown as the samples below and above its mean. M1 and
        M3 have the bulk track alone.
    contrast
        By default that of the row, or else the first.
    flank
        How many bases to show on either side.
    ax
        Where to draw; by default on a new figure.
    """
    require_choice("model", model, get_args(Model))
    chrom, start, end = _interval(where)
    if contrast is None and not isinstance(where, str):
        contrast = where.get("contrast")
    sides = Comparison.of(adata, variable, covariates, contrast, reference)
    columns, pos = _probes_within(adata.var, chrom, start - flank, end + flank)
    betas = blocks.take_probes(container.betas(adata), columns)
    tracks = {"bulk": np.array([pd.DataFrame(betas[rows]).mean() for rows in sides.members])}
    if model == "M2":
        weights = composition(adata, cell_types)
        tracks |= zip(weights, sides.fitted(betas, weights).swapaxes(0, 1), strict=True)

    build = provenance.info(adata)["genome_build"]
    xlabel = f"Position on {literal(chrom)}" + f" ({literal(build)})" * (
        build != provenance.UNKNOWN
    )
    ax = prepare(ax, xlabel, "Beta", (7, 1.6 + 1.1 * len(tracks)))
    pad = max(np.ptp(pos), 100) / 100
    ax.axvspan(start - pad, end + pad, color=PALE, alpha=0.15, linewidth=0)
    for rows, color, shift in zip(sides.members, (GREY, INK), (-pad, pad), strict=True):
        x = np.tile(pos + shift, rows.sum())
        dots(ax, x, betas[rows].ravel(), color, markersize=2, alpha=0.4, rasterized=True)
    floors = -_TRACK * np.arange(len(tracks))
    for floor, (name, color) in zip(floors, cell_type_colors(tracks).items(), strict=True):
        _track(ax, pos, tracks[name].clip(0, 1) + floor, floor, name, color)
    ax.set_yticks(np.add.outer(floors, [0, 0.5, 1]).ravel(), ["0", "0.5", "1"] * len(tracks))
    ax.set_ylim(floors[-1] - 0.08, _TRACK)
    ax.margins(x=0.08)
    ax.spines["left"].set_visible(False)
    ax.locator_params("x", nbins=5, integer=True)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    legend(ax, [key(sides.labels[0], GREY, "--", ""), key(sides.labels[1], INK, "-")])
    return ax


def _track(ax: Axes, pos: Array, curves: Array, floor: float, name: str, color: str) -> None:
    place = ax.get_yaxis_transform()
    ax.hlines([floor, floor + 1], 0, 1, transform=place, color=PALE, linewidth=0.5)
    ax.text(0.005, floor + 1.04, literal(name), transform=place, c=color, size=SMALL, weight="bold")
    breaks = np.flatnonzero(np.diff(pos) > _LONGEST_LINE) + 1
    pos, curves = np.insert(pos, breaks, pos[breaks]), np.insert(curves, breaks, np.nan, axis=1)
    ax.fill_between(pos, *curves, color=color, alpha=0.18, linewidth=0)
    ax.plot(pos, curves[0], "o--", color=GREY, linewidth=1.2, markersize=2.5)
    ax.plot(pos, curves[1], "o-", color=color, linewidth=1.6, markersize=3.5)


def _interval(where: str | pd.Series) -> tuple[str, int, int]:
    if isinstance(where, str):
        if found := _INTERVAL.fullmatch(where.replace(",", "").strip()):
            return found[1], int(found[2]), int(found[3])
    elif isinstance(where, pd.Series) and {"chrom", "start", "end"} <= set(where.index):
        return str(where["chrom"]), int(where["start"]), int(where["end"])
    raise ValueError("Give a region as 'chr1:1000-2000', or as one row, such as regions.iloc[0].")


def _probes_within(var: pd.DataFrame, chrom: str, start: int, end: int) -> tuple[Array, Array]:
    """Return the columns and positions of the probes in an interval, in order."""
    require_columns(var, ["chrom", "pos"], "Read the data with manifest=.")
    pos = floats(pd.to_numeric(var["pos"], errors="coerce"))
    if len(near := np.flatnonzero((pos >= start) & (pos <= end))):
        genome = genome_order(var.iloc[near], max_gap=0)
        if (inside := genome.chrom == f"chr{chrom.removeprefix('chr')}").any():
            return near[genome.columns[inside]], genome.pos[inside]
    raise ValueError(f"No probe lies in {chrom}:{start}-{end}. Check the genome build.")
