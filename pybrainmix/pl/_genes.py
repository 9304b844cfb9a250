"""Genes in figures: labels for a Manhattan plot's peaks, and a track under a region."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pybrainmix._core.genome import build_named_in
from pybrainmix._core.messages import log
from pybrainmix._stats import Array
from pybrainmix.io import _tracks
from pybrainmix.pl._axes import SMALL, literal
from pybrainmix.pl._colors import GREY, INK, ISLAND
from pybrainmix.tl._biology.annotate import gene_columns

Points = tuple[Array, Array]

_MOST_GENES = 4
_LETTER, _LINE = 0.075, 0.135
"""The width and height of a label's letter, in inches."""


def gene_names(rows: pd.DataFrame, build: str) -> list[str]:
    """Name rows by the table's own genes, or else the published ones, or else by their probes."""
    names = rows.get("nearest_gene")
    if names is None and "gene" in rows:
        names = rows["gene"].astype("string").str.partition(";", expand=False).str[0]
    if names is None and build in _tracks.BUILDS:
        try:
            names = gene_columns(rows, _tracks.genes(build))["nearest_gene"]
        except (OSError, ValueError) as error:
            log.info("The figure has no gene names. %s", error)
    names = [None] * len(rows) if names is None else names
    probes = rows.get("probe", [""] * len(rows))
    return [p if pd.isna(name) or not name else name for name, p in zip(names, probes, strict=True)]


def label_peaks(ax: Axes, peaks: Points, names: list[str], cloud: Points, count: int) -> None:
    """Label the first peak of the first `count` names, where no point or label is in the way."""
    (left, right), (_, top) = ax.get_xlim(), ax.get_ylim()
    width, height = np.array(ax.bbox.size) / ax.figure.dpi * (0.95, 0.85)
    (peak_u, peak_v), (u, v) = (
        ((x - left) / (right - left) * width, y / top * height) for x, y in (peaks, cloud)
    )
    taken: dict[str, tuple[float, float, float]] = {}
    names = list(map(literal, names))
    for name in list(dict.fromkeys(filter(None, names)))[:count]:
        i = names.index(name)
        half = len(name) * _LETTER / 2
        places = [(0, 0.11), (half + 0.08, 0.08), (-half - 0.08, 0.08), (0, 0.24)]
        for across, up in places:
            a, b = peak_u[i] + across, peak_v[i] + up
            inside = half <= a <= width - half and b < height
            on_point = ((np.abs(u - a) < half + 0.02) & (np.abs(v - b) < _LINE * 0.6)).any()
            on_label = (abs(a - c) < half + h and abs(b - d) < _LINE for c, d, h in taken.values())
            if inside and not on_point and not any(on_label):
                taken[name] = a, b, half
                leader = {"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "shrinkA": 0}
                ax.annotate(
                    name,
                    (peaks[0][i], peaks[1][i]),
                    (72 * across, 72 * up),
                    textcoords="offset points",
                    arrowprops=leader if across or up > 0.2 else None,
                    ha="center",
                    va="center",
                    size=SMALL - 1,
                    style="italic",
                    color=INK,
                )
                break


def features(build: str, chrom: str, left: float, right: float) -> list[pd.DataFrame] | None:
    """Return the genes and the islands in view, or None if they cannot be had."""
    if (build := build_named_in(build)) not in _tracks.BUILDS:
        log.info("The figure has no genes, as the genome build is %s.", build)
        return None
    try:
        tables = _tracks.genes(build), _tracks.islands(build)
    except OSError as error:
        log.info("The figure has no genes. %s", error)
        return None
    genes, islands = (
        t[(t["chrom"] == chrom) & (t["start"] <= right) & (t["end"] >= left)] for t in tables
    )
    return [genes.sort_values("preferred", ascending=False, kind="stable"), islands]


def track_rows(genes: pd.DataFrame) -> float:
    """Return how many lines of text high the track is."""
    return 1.2 + 1.7 * min(max(len(genes), 1), _MOST_GENES)


def draw_track(ax: Axes, genes: pd.DataFrame, islands: pd.DataFrame) -> None:
    """Draw the islands on one row and the genes below, with arrows that show their strands."""
    left, right = ax.get_xlim()
    ax.set(ylim=(track_rows(genes), 0), xticks=[], yticks=[], facecolor="none")
    ax.spines[:].set_visible(False)
    bars = list(zip(islands["start"], islands["end"] - islands["start"] + 1, strict=True))
    ax.broken_barh(bars, (0.3, 0.5), color=ISLAND, linewidth=0)
    counted = f"{_MOST_GENES} of {len(genes)}\ngenes" if len(genes) > _MOST_GENES else "Genes"
    headings = ["Islands" if bars else "No island", counted if len(genes) else "No gene"]
    ax.set_yticks([0.55, 2.3], headings, size=SMALL - 1, color=GREY)
    ax.tick_params(length=0)
    step = (right - left) / 24
    for row, gene in enumerate(genes.head(_MOST_GENES).itertuples()):
        y, start, end = 2.3 + 1.7 * row, max(gene.start, left), min(gene.end, right)
        ax.hlines(y, start, end, color=INK, linewidth=1.1)
        ax.vlines([gene.start, gene.end], y - 0.3, y + 0.3, color=INK, linewidth=1.1)
        arrows = np.arange(start + step / 2, end - step / 4, step)
        marker = "4" if gene.strand > 0 else "3"
        ax.plot(arrows, np.full(len(arrows), y), marker, color=INK, markersize=6, mew=0.8)
        middle = np.clip((start + end) / 2, left + 2 * step, right - 2 * step)
        ax.text(middle, y - 0.3, literal(gene.name), size=SMALL - 1, style="italic", ha="center")
