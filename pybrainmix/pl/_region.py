"""The figure of one region: the data behind a result."""

import re
from typing import get_args

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pybrainmix._core import container, provenance
from pybrainmix._core.compute import blocks
from pybrainmix._core.genome import genome_order
from pybrainmix._core.messages import require_choice
from pybrainmix._core.provenance import UNKNOWN
from pybrainmix._stats import Array
from pybrainmix.pl import _genes
from pybrainmix.pl._axes import dots, floats, key, legend, literal, note, prepare, require_columns
from pybrainmix.pl._colors import GREY, INK, PALE, cell_type_colors
from pybrainmix.pl._comparison import Comparison
from pybrainmix.tl._model.composition import CellTypes, composition
from pybrainmix.tl._model.design import Model
from pybrainmix.tl._model.terms import Names

_INTERVAL = re.compile(r"(.+):(\d+)[-–](\d+)")
_LONGEST_LINE = 1000
"""No curve is drawn across more bases without a probe."""
_LEAST_RANGE = 0.05
_GAP, _TEXT_ROW = 0.2, 0.125
"""The room above each track, and that of a line of text, as shares of a track's mean height."""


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
    genes: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Plot the groups along the genome: in the bulk and, below it, in each cell type.

    The bulk track shows the samples and their groups' means. The others show the betas that M2
    fits by least squares, clipped to lie between 0 and 1. All tracks have one scale, and each spans
    just its own values. After Montaño et al. (2013), Figure 1a.

    Parameters
    ----------
    adata
        Betas with positions and, for M2, `obsm["proportions"]`.
    where
        A row of the table from `tl.bumphunt`, or text such as "chr1:1000-2000". It is shaded.
    variable, covariates, model, cell_types, reference
        As in `tl.differential`. A stage such as Braak's is shown by its levels, and a number with
        more than eight values as the samples below and above its mean. M1 and M3 have the bulk
        track alone.
    contrast
        By default that of the row, or else up to eight groups are all shown.
    flank
        How many bases to show on either side.
    genes
        Whether to draw genes and CpG islands below, where the build is hg19 or hg38.
    ax
        Where to draw; by default on a new figure.
    """
    require_choice("model", model, get_args(Model))
    chrom, start, end = _interval(where)
    chrom = f"chr{chrom.removeprefix('chr')}"
    if contrast is None and not isinstance(where, str):
        contrast = where.get("contrast")
    sides = Comparison.of(adata, variable, covariates, contrast, reference, all_groups=True)
    columns, pos = _probes_within(adata.var, chrom, start - flank, end + flank)
    betas = blocks.take_probes(container.betas(adata), columns)
    tracks = {"bulk": np.array([pd.DataFrame(betas[rows]).mean() for rows in sides.members])}
    if model == "M2":
        weights = composition(adata, cell_types)
        tracks |= zip(weights, sides.fitted(betas, weights).swapaxes(0, 1).clip(0, 1), strict=True)

    build = provenance.info(adata)["genome_build"]
    margin = max(np.ptp(pos), 100) * 0.06
    view = pos[0] - margin, pos[-1] + margin
    features = _genes.features(build, chrom, *view) if genes else None
    rows_below = 0 if features is None else _genes.track_rows(features[0])
    xlabel = f"Position on {literal(chrom)}" + f" ({literal(build)})" * (build != UNKNOWN)
    ax = prepare(ax, xlabel, "Beta", (7, 1.9 + 1.1 * len(tracks) + 0.15 * rows_below))
    ax.set_xlim(view)
    ax.axvspan(start - margin / 4, end + margin / 4, color=PALE, alpha=0.15, linewidth=0)
    shifts = np.linspace(-1, 1, len(sides.members)) * margin / 8
    for rows, color, shift in zip(sides.members, sides.colors(INK), shifts, strict=True):
        x = np.tile(pos + shift, rows.sum())
        dots(ax, x, betas[rows].ravel(), color, markersize=2, alpha=0.4, rasterized=True)

    ranges = [_range(betas if name == "bulk" else curves) for name, curves in tracks.items()]
    unit = np.ptp(ranges, axis=1).mean()
    ceiling = ranges[0][1]
    ticks: dict[float, str] = {}
    step = np.diff(MaxNLocator(5, steps=[1, 2, 5]).tick_values(0, unit))[0]
    for (low, high), (name, color) in zip(ranges, cell_type_colors(tracks).items(), strict=True):
        shift = ceiling - high
        _curves(ax, pos, tracks[name] + shift, sides.colors(color))
        _frame(ax, low + shift, ceiling, name, color)
        marks = step * np.arange(np.ceil(max(low, 0) / step), min(high, 1) / step + 1e-9)
        marks = marks if len(marks) else np.round([(low + high) / 2], 2)
        ticks |= {mark + shift: f"{abs(mark):.2g}" for mark in marks}
        floor = low + shift
        ceiling = floor - _GAP * unit
    ax.set_yticks(list(ticks), list(ticks.values()))
    bottom, top = floor - (rows_below + 0.5) * _TEXT_ROW * unit, ranges[0][1] + _GAP * unit
    ax.set_ylim(bottom, top)
    if features is not None:
        height = rows_below * _TEXT_ROW * unit / (top - bottom)
        below = ax.inset_axes((0, 0, 1, height), xlim=view)
        _genes.draw_track(below, *features)
    ax.spines["left"].set_visible(False)
    ax.locator_params("x", nbins=5, integer=True)
    ax.xaxis.set_major_formatter("{x:,.0f}")
    entries = zip(sides.labels, sides.colors(INK), _styles(len(sides.labels)), strict=True)
    legend(ax, [key(*entry) for entry in entries])
    return ax


def _range(values: Array) -> tuple[float, float]:
    """Return the betas that a track spans."""
    known = values[np.isfinite(values)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0, 1)
    margin = max(0.05 * (high - low), (_LEAST_RANGE - high + low) / 2)
    return low - margin, high + margin


def _styles(count: int) -> list[str]:
    return ["--", "-"] if count == 2 else ["-"] * count


def _frame(ax: Axes, floor: float, ceiling: float, name: str, color: str) -> None:
    place = ax.get_yaxis_transform()
    ax.vlines(0, floor, ceiling, transform=place, color=GREY, linewidth=0.8, clip_on=False)
    ax.hlines(floor, 0, 1, transform=place, color=PALE, linewidth=0.5)
    note(ax, literal(name), 0, ceiling, xycoords=place, xytext=(3, 2), c=color, weight="bold")


def _curves(ax: Axes, pos: Array, curves: Array, colors: list[str]) -> None:
    breaks = np.flatnonzero(np.diff(pos) > _LONGEST_LINE) + 1
    pos, curves = np.insert(pos, breaks, pos[breaks]), np.insert(curves, breaks, np.nan, axis=1)
    if len(curves) == 2:
        ax.fill_between(pos, *curves, color=colors[1], alpha=0.18, linewidth=0)
    for curve, color, style in zip(curves, colors, _styles(len(curves)), strict=True):
        ax.plot(pos, curve, "o", linestyle=style, color=color, linewidth=1.3, markersize=3)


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
        if (inside := genome.chrom == chrom).any():
            return near[genome.columns[inside]], genome.pos[inside]
    raise ValueError(f"No probe lies in {chrom}:{start}-{end}. Check the genome build.")
