"""Figures of all site tests. Points that would hide each other are drawn once."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from scipy.special import betaincinv

from pybrainmix._core.genome import genome_order
from pybrainmix._core.messages import listing, require_choice
from pybrainmix._core.provenance import UNKNOWN
from pybrainmix._stats import Array
from pybrainmix._stats.model.multiple import inflation
from pybrainmix._stats.regions.runs import bounds
from pybrainmix.pl._axes import (
    SMALL,
    dots,
    floats,
    key,
    legend,
    literal,
    prepare,
    require_columns,
    threshold,
)
from pybrainmix.pl._colors import GREY, PALE, cell_type_colors

_LOG_P = "−log₁₀ p"
_GRID = 900, 300


def qq(
    sites: pd.DataFrame,
    cell_type: str | None = None,
    *,
    contrast: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot p-values against those expected by chance, with the inflation factor λ.

    The band holds 95% of the points of independent null tests.

    Parameters
    ----------
    sites
        A table from `tl.differential` or `tl.meta_analyze`.
    cell_type
        By default each is drawn.
    contrast
        Needed where the table has several.
    ax
        Where to draw; by default on a new figure.
    """
    colors = _colors(sites)
    names = list(colors) if cell_type is None else [cell_type]
    tested = {name: _select(sites, name, contrast, [])[0].dropna() for name in names}
    ax = prepare(ax, f"Expected {_LOG_P}", f"Observed {_LOG_P}", (4.4, 3.8))
    n = max(1, *map(len, tested.values()))
    rank = _ranks(n, 100)
    expected = _log((rank - 0.5) / n)
    low, high = (_log(betaincinv(rank, n + 1 - rank, q)) for q in (0.025, 0.975))
    ax.fill_between(expected, low, high, color=PALE, alpha=0.4, linewidth=0)
    ax.plot(expected, expected, color=GREY, linewidth=0.8)
    keys = []
    for name, rows in tested.items():
        p = np.sort(floats(rows["p_value"]))
        rank = _ranks(len(p), 2000)
        _cloud(ax, _log((rank - 0.5) / len(p)), _log(p[rank - 1]), colors[name])
        keys.append(key(f"{name}, λ = {inflation(p):.2f}", colors[name]))
    legend(ax, keys)
    return ax


def manhattan(
    sites: pd.DataFrame,
    cell_type: str | None = None,
    *,
    contrast: str | None = None,
    fdr: float = 0.05,
    ax: Axes | None = None,
) -> Axes:
    """Plot one cell type's p-values along the genome.

    Parameters
    ----------
    sites
        A table from `tl.differential` or `tl.meta_analyze`, with `chrom` and `pos`.
    cell_type, contrast
        Each is needed where the table has several.
    fdr
        A line marks the largest p-value whose false discovery rate is below this, if any is.
    ax
        Where to draw; by default on a new figure.
    """
    rows, color, title = _select(sites, cell_type, contrast, ["chrom", "pos", "fdr"])
    genome = genome_order(rows, max_gap=0)
    edges = bounds(genome.chrom.codes)
    first, last = genome.pos[edges[:-1]], genome.pos[edges[1:] - 1]
    lengths = last - first + 1 + (last - first).sum() // 250
    starts = lengths.cumsum() - lengths
    x = genome.pos + (starts - first).repeat(np.diff(edges))
    y = _log(floats(rows["p_value"]))[genome.columns]

    build = sites.attrs.get("genome_build", UNKNOWN)
    xlabel = "Chromosome" + f" ({literal(build)})" * (build != UNKNOWN)
    ax = prepare(ax, xlabel, _LOG_P, (9, 3))
    shown = _distinct(x, y)
    odd = edges.searchsorted(shown, "right") % 2
    for parity, shade in enumerate([to_hex(0.55 * np.array(to_rgb(color)) + 0.45), color]):
        _cloud(ax, x[shown[odd == parity]], y[shown[odd == parity]], shade)
    if len(passing := rows["p_value"][rows["fdr"] < fdr]):
        threshold(ax, float(_log(passing.max())), f"FDR {fdr:g}")

    middles = starts + (last - first) / 2
    named = _spaced(middles, lengths.sum() * 0.19 * ax.figure.dpi / ax.bbox.width)
    names = [literal(genome.chrom[edges[i]].removeprefix("chr")) for i in named]
    ax.set_xticks(middles[named], names)
    ax.tick_params("x", length=0)
    ax.margins(x=0.01)
    ax.set_ylim(bottom=0)
    ax.set_title(title, loc="left", fontsize=SMALL + 1)
    return ax


def volcano(
    sites: pd.DataFrame,
    cell_type: str | None = None,
    *,
    contrast: str | None = None,
    fdr: float = 0.05,
    ax: Axes | None = None,
) -> Axes:
    """Plot one cell type's p-values against its effects.

    Parameters
    ----------
    sites
        A table from `tl.differential` or `tl.meta_analyze`.
    cell_type, contrast
        Each is needed where the table has several.
    fdr
        Sites whose false discovery rate is below this are coloured.
    ax
        Where to draw; by default on a new figure.
    """
    rows, color, title = _select(sites, cell_type, contrast, ["estimate", "fdr"])
    x, y = floats(rows["estimate"]), _log(floats(rows["p_value"]))
    called = floats(rows["fdr"]) < fdr
    ax = prepare(ax, f"Effect on beta, {title}" if title else "Effect on beta", _LOG_P, (4.4, 3.8))
    shown = _distinct(x, y)
    for members, shade in ((shown[~called[shown]], PALE), (shown[called[shown]], color)):
        _cloud(ax, x[members], y[members], shade)
    reach = max(map(abs, ax.get_xlim()))
    ax.set(xlim=(-reach, reach), ylim=(0, None))
    legend(ax, [key(f"FDR < {fdr:g} ({called.sum():,} of {np.isfinite(y).sum():,})", color)])
    return ax


def _levels(sites: pd.DataFrame, column: str) -> list[str]:
    return list(sites[column].unique()) if column in sites else []


def _colors(sites: pd.DataFrame) -> dict[str, str]:
    """Return the colours of all the types that were tested, so that a subset keeps its own."""
    present = _levels(sites, "cell_type") or ["bulk"]
    tested = getattr(getattr(sites.get("cell_type"), "dtype", None), "categories", present)
    return {name: color for name, color in cell_type_colors(tested).items() if name in present}


def _select(
    sites: pd.DataFrame, cell_type: str | None, contrast: str | None, columns: list[str]
) -> tuple[pd.DataFrame, str, str]:
    """Return the rows of one effect, its colour and its title."""
    columns = ["p_value", *columns]
    require_columns(sites, columns, "Pass a table from tl.differential, of data with a manifest.")
    keep, chosen = np.ones(len(sites), bool), {}
    for column, value in (("cell_type", cell_type), ("contrast", contrast)):
        if levels := _levels(sites, column):
            if value is None and len(levels) > 1:
                raise ValueError(f"Choose one of {listing(levels)} with {column}=.")
            chosen[column] = levels[0] if value is None else value
            require_choice(column.replace("_", " "), chosen[column], levels)
            keep &= (sites[column] == chosen[column]).to_numpy()
    rows = pd.DataFrame({name: sites[name].array[keep] for name in columns}, copy=False)
    color = _colors(sites)[chosen.get("cell_type", "bulk")]
    return rows, color, ": ".join(map(literal, chosen.values()))


def _log(p: Array) -> Array:
    return -np.log10(np.maximum(p, np.finfo(float).tiny))


def _ranks(n: int, count: int) -> Array:
    """Return ranks from 1 to n, evenly spaced on a log scale. The first ones are all there."""
    return np.unique(np.geomspace(1, max(n, 1), count).round().astype(int))[:n]


def _distinct(x: Array, y: Array) -> Array:
    """Return one point from each occupied cell of a grid that is finer than the markers."""
    known = np.flatnonzero(np.isfinite(x + y))
    cell = np.zeros(len(known), int)
    for values, size in zip((x[known], y[known]), _GRID, strict=True):
        low, high = (values.min(), values.max()) if len(known) else (0, 0)
        cell = cell * size + ((values - low) * ((size - 1) / (high - low or 1))).astype(int)
    occupant = np.full(np.prod(_GRID), -1)
    occupant[cell] = known
    return occupant[occupant >= 0]


def _cloud(ax: Axes, x: Array, y: Array, color: str) -> None:
    dots(ax, x, y, color, markersize=3, alpha=1, rasterized=True)


def _spaced(positions: Array, gap: float) -> list[int]:
    """Choose the labels that leave each other room."""
    kept = [0]
    for i, position in enumerate(positions):
        if position - positions[kept[-1]] > gap:
            kept.append(i)
    return kept
