"""Figures of gene sets and enhancers."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pybrainmix.pl._axes import SMALL, floats, key, legend, literal, prepare, require_columns
from pybrainmix.pl._colors import GREY, INK, PALE
from pybrainmix.pl._selection import one_effect

_LINE = 46


def enrichment(
    table: pd.DataFrame,
    cell_type: str | None = None,
    *,
    contrast: str | None = None,
    stratum: str | None = None,
    top: int = 15,
    fdr: float = 0.05,
    ax: Axes | None = None,
) -> Axes:
    """Plot one cell type's strongest gene sets, or its enhancers, by fold enrichment.

    Beside each stand its hit loci, the number expected by chance, and its false discovery rate.

    Parameters
    ----------
    table
        From `tl.enrich` or `tl.enrich_enhancers`.
    cell_type, contrast, stratum
        Each is needed where the table has several.
    top
        How many sets to show, in the order of their p-values.
    fdr
        Sets whose false discovery rate is below this are filled.
    ax
        Where to draw; by default on a new figure.
    """
    kind = "enhancers" if "enhancers" in table else "gene_set"
    needed = kind, "n_loci", "expected", "fold", "p_value", "fdr"
    require_columns(table, needed, "Pass a table from tl.enrich or tl.enrich_enhancers.")
    keep, color, title = one_effect(table, stratum, cell_type, contrast)
    rows = table[keep].dropna(subset="fold").nsmallest(top, "p_value")
    names = [_wrapped(f"{name} enhancers" if kind == "enhancers" else name) for name in rows[kind]]
    xlabel = "Fold enrichment" + f"\n{title}" * bool(title)
    ax = prepare(ax, xlabel, "", (7.5, 1.3 + 0.32 * max(len(rows), 2)))

    y, fold, passing = np.arange(len(rows)), floats(rows["fold"]), floats(rows["fdr"]) < fdr
    ax.axvline(1, color=GREY, linewidth=0.8)
    ax.hlines(y, 1, fold, color=np.where(passing, color, PALE), linewidth=1.2)
    keys = [key(f"FDR < {fdr:g}", color), key("not significant", GREY)]
    keys[1].set_markerfacecolor("white")
    for members, face, edge in ((passing, color, color), (~passing, "white", GREY)):
        ax.plot(fold[members], y[members], "o", color=edge, markerfacecolor=face, markersize=6.5)
    ax.set_yticks(y, names, linespacing=0.95)
    ax.set(xlim=(0, 1.08 * fold.max(initial=1.5)), ylim=(max(len(rows), 1) - 0.4, -0.6))
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.spines["left"].set_visible(False)
    ax.tick_params("y", length=0)
    columns = {
        "Loci": [f"{n:,}" for n in rows["n_loci"]],
        "Expected": [f"{n:,.{2 if n < 1 else 1}f}" for n in rows["expected"]],
        "FDR": [f"{rate:.2g}" if rate >= 0.001 else f"{rate:.0e}" for rate in rows["fdr"]],
    }
    for offset, (heading, cells) in zip((28, 76, 116), columns.items(), strict=True):
        _column(ax, offset, heading, cells)
    if not len(rows):
        ax.text(0.5, 0.5, "No hits to test", transform=ax.transAxes, ha="right", color=GREY)
    legend(ax, keys)
    return ax


def _wrapped(name: object) -> str:
    lines = textwrap.wrap(str(name), _LINE)
    if len(lines) > 2:
        lines = [lines[0], "…" + str(name)[1 - _LINE :]]
    return "\n".join(map(literal, lines))


def _column(ax: Axes, offset: float, heading: str, cells: list[str]) -> None:
    """Write a column of text whose right edge lies `offset` points beyond the axes."""
    places = [(heading, 1, "axes fraction", "bottom")]
    places += [(cell, row, "data", "center") for row, cell in enumerate(cells)]
    for text, y, system, va in places:
        ax.annotate(
            text,
            (1, y),
            (offset, 0),
            ("axes fraction", system),
            "offset points",
            ha="right",
            va=va,
            size=SMALL,
            color=INK if system == "data" else GREY,
        )
