"""Figures of all site tests. Points that would hide each other are drawn once."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_hex, to_rgb
from scipy.special import betaincinv

from pybrainmix._core.genome import Genome, genome_order, is_primary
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
)
from pybrainmix.pl._colors import ALERT, GREY, PALE
from pybrainmix.pl._genes import gene_names, label_peaks
from pybrainmix.pl._selection import one_effect, type_colors
from pybrainmix.tl._biology.genome_line import stated_build

_LOG_P = "−log₁₀ p"
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_GRID = 900, 300
# Saffari et al. (2018) and Mansell et al. (2019). EPICv2 has about as many probes as EPIC.
_GENOME_WIDE = {"450K": 2.4e-7, "EPIC": 9e-8, "EPICv2": 9e-8}
_SIZES = {"450K": (350_000, 490_000), "EPIC": (490_000, 940_000)}
_MOST_CANDIDATES = 500
_PEAK_WIDTH = 250_000


def qq(
    sites: pd.DataFrame,
    cell_type: str | None = None,
    *,
    contrast: str | None = None,
    stratum: str | None = None,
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
    contrast, stratum
        Each is needed where the table has several.
    ax
        Where to draw; by default on a new figure.
    """
    colors = type_colors(sites)
    names = list(colors) if cell_type is None else [cell_type]
    tested = {name: _select(sites, (stratum, name, contrast), [])[0].dropna() for name in names}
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
        label = name if stratum is None else stratum if name == "bulk" else f"{name} of {stratum}"
        keys.append(key(f"{label}, λ = {inflation(p):.2f}", colors[name]))
    legend(ax, keys)
    return ax


def manhattan(
    sites: pd.DataFrame,
    cell_type: str | None = None,
    *,
    contrast: str | None = None,
    stratum: str | None = None,
    fdr: float = 0.05,
    genome_wide: float | None = None,
    labels: int = 12,
    ax: Axes | None = None,
) -> Axes:
    """Plot one cell type's p-values along the genome. Alternate contigs are left out.

    Parameters
    ----------
    sites
        A table from `tl.differential` or `tl.meta_analyze`, with `chrom` and `pos`.
    cell_type, contrast, stratum
        Each is needed where the table has several.
    fdr
        A line marks the p-value up to which all sites have a false discovery rate below this.
    genome_wide
        The p-value of the genome-wide line. By default it is 9e-8 for EPIC and EPICv2, 2.4e-7 for
        450K, and otherwise Bonferroni's.
    labels
        How many of the strongest genes to name, among the sites that pass either line. They are
        the table's own `nearest_gene` or `gene`, or else those that `tl.annotate` would give.
    ax
        Where to draw; by default on a new figure.
    """
    naming = [name for name in ("probe", "nearest_gene", "gene") if name in sites]
    needed = ["chrom", "pos", "fdr", *naming]
    rows, color, title = _select(sites, (stratum, cell_type, contrast), needed)
    limit, kind = _genome_wide(sites.attrs.get("array"), rows["p_value"].count())
    if genome_wide is not None:
        limit, kind = genome_wide, "genome-wide"
    # A weighted FDR lets some weak p-values pass, which a line must not suggest of their like.
    first_failure = rows["p_value"][rows["fdr"] >= fdr].min()
    passing = rows["p_value"][(rows["fdr"] < fdr) & ~(rows["p_value"] > first_failure)]
    genome = genome_order(rows.assign(pos=rows["pos"].where(is_primary(rows["chrom"]))), max_gap=0)
    edges = bounds(genome.chrom.codes)
    first, last = genome.pos[edges[:-1]], genome.pos[edges[1:] - 1]
    lengths = last - first + 1 + (last - first).sum() // 250
    starts = lengths.cumsum() - lengths
    x = genome.pos + (starts - first).repeat(np.diff(edges))
    y = _log(floats(rows["p_value"]))[genome.columns]

    build = stated_build(sites)
    xlabel = "Chromosome" + f" ({literal(build)})" * (build != UNKNOWN)
    ax = prepare(ax, xlabel, _LOG_P, (9, 3))
    shown = _distinct(x, y)
    odd = edges.searchsorted(shown, "right") % 2
    for parity, shade in enumerate([to_hex(0.55 * np.array(to_rgb(color)) + 0.45), color]):
        _cloud(ax, x[shown[odd == parity]], y[shown[odd == parity]], shade)
    lines = [ax.axhline(-np.log10(limit), c=ALERT, lw=0.8, label=f"{kind}, p = {_power(limit)}")]
    if len(passing):
        height = float(_log(passing.max()))
        lines.append(ax.axhline(height, color=GREY, ls="--", lw=0.8, label=f"FDR {fdr:g}"))

    middles = starts + (last - first) / 2
    named = _spaced(middles, lengths.sum() * 0.19 * ax.figure.dpi / ax.bbox.width)
    names = [literal(genome.chrom[edges[i]].removeprefix("chr")) for i in named]
    ax.set_xticks(middles[named], names)
    ax.tick_params("x", length=0)
    ax.margins(x=0.01)
    ax.set_ylim(0, 1.12 * np.fmax.reduce(y, initial=-np.log10(limit)))
    ax.set_title(title, loc="left", fontsize=SMALL + 1)
    legend(ax, lines, right=True)

    strong = np.flatnonzero((y > -np.log10(limit)) | (floats(rows["fdr"])[genome.columns] < fdr))
    if labels and len(strong := strong[np.argsort(-y[strong])[:_MOST_CANDIDATES]]):
        strong = _peaks(strong, genome)
        genes = gene_names(rows.iloc[genome.columns[strong]], build)
        label_peaks(ax, (x[strong], y[strong]), genes, (x[shown], y[shown]), labels)
    return ax


def volcano(
    sites: pd.DataFrame,
    cell_type: str | None = None,
    *,
    contrast: str | None = None,
    stratum: str | None = None,
    fdr: float = 0.05,
    ax: Axes | None = None,
) -> Axes:
    """Plot one cell type's p-values against its effects.

    Parameters
    ----------
    sites
        A table from `tl.differential` or `tl.meta_analyze`.
    cell_type, contrast, stratum
        Each is needed where the table has several.
    fdr
        Sites whose false discovery rate is below this are coloured.
    ax
        Where to draw; by default on a new figure.
    """
    rows, color, title = _select(sites, (stratum, cell_type, contrast), ["estimate", "fdr"])
    x, y = floats(rows["estimate"]), _log(floats(rows["p_value"]))
    called = floats(rows["fdr"]) < fdr
    xlabel = "Effect on " + ("M-value" if sites.attrs.get("scale") == "m" else "beta")
    ax = prepare(ax, f"{xlabel}, {title}" if title else xlabel, _LOG_P, (4.4, 3.8))
    shown = _distinct(x, y)
    for members, shade in ((shown[~called[shown]], PALE), (shown[called[shown]], color)):
        _cloud(ax, x[members], y[members], shade)
    reach = max(map(abs, ax.get_xlim()))
    ax.set(xlim=(-reach, reach), ylim=(0, None))
    legend(ax, [key(f"FDR < {fdr:g} ({called.sum():,} of {np.isfinite(y).sum():,})", color)])
    return ax


def _select(
    sites: pd.DataFrame, labels: tuple[str | None, str | None, str | None], columns: list[str]
) -> tuple[pd.DataFrame, str, str]:
    """Return the rows of one stratum, cell type and contrast, their colour and their title."""
    columns = ["p_value", *columns]
    require_columns(sites, columns, "Pass a table from tl.differential, of data with a manifest.")
    keep, color, title = one_effect(sites, *labels)
    rows = pd.DataFrame({name: sites[name].array[keep] for name in columns}, copy=False)
    return rows, color, title


def _genome_wide(array: object, tests: int) -> tuple[float, str]:
    """Return the array's threshold. A table that names no array is known by its size."""
    if array in (None, UNKNOWN):
        array = next((name for name, (low, high) in _SIZES.items() if low < tests < high), None)
    if array in _GENOME_WIDE:
        return _GENOME_WIDE[str(array)], "genome-wide"
    return 0.05 / max(tests, 1), "Bonferroni"


def _peaks(strongest_first: Array, genome: Genome) -> Array:
    """Keep the sites that have no stronger one nearby, so that a peak gets one name."""
    chrom, pos = genome.chrom.codes[strongest_first], genome.pos[strongest_first]
    near = np.equal.outer(chrom, chrom) & (np.abs(np.subtract.outer(pos, pos)) < _PEAK_WIDTH)
    return strongest_first[~np.tril(near, -1).any(axis=1)]


def _power(p: float) -> str:
    digits, exponent = f"{p:.1e}".split("e")
    return f"{float(digits):g} × 10" + str(int(exponent)).translate(_SUPERSCRIPTS)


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
