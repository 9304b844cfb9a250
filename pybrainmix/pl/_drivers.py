"""The heat map of what drives the data."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pybrainmix.pl._axes import SMALL, literal, prepare, require_columns
from pybrainmix.pl._colors import INK


def drivers(
    table: pd.DataFrame, *, top: int = 30, fdr: float = 0.05, ax: Axes | None = None
) -> Axes:
    """Plot how much of each principal component each sample column explains.

    Parameters
    ----------
    table
        From `tl.drivers`.
    top
        How many columns to show. Those that explain most of the data's variance come first.
    fdr
        Cells whose false discovery rate is below this state their value.
    ax
        Where to draw; by default on a new figure.
    """
    needed = "column", "component", "variance_share", "r_squared", "fdr"
    require_columns(table, needed, "Pass a table from tl.drivers.")
    shares = table.groupby("component", sort=False)["variance_share"].first()
    explained, rates = (
        table.pivot(index="column", columns="component", values=name)[shares.index]
        for name in ("r_squared", "fdr")
    )
    names = (explained.fillna(0) @ shares).nlargest(top).index
    values = explained.loc[names].to_numpy(float)

    size = 3 + 0.45 * len(shares), max(2.4, 1 + 0.27 * len(names))
    ax = prepare(ax, "Principal component, with its share of the variance", "", size)
    mesh = ax.pcolormesh(values, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=1)
    for row, column in np.argwhere(rates.loc[names].to_numpy(float) < fdr):
        value = values[row, column]
        style = {"color": "white" if value > 0.55 else INK, "size": SMALL - 1}
        ax.text(column + 0.5, row + 0.5, f"{value:.2f}", style, ha="center", va="center")
    ticks = [f"{literal(name)}\n{share:.{int(share < 0.095)}%}" for name, share in shares.items()]
    ax.set_xticks(np.arange(len(shares)) + 0.5, ticks)
    ax.set_yticks(np.arange(len(names)) + 0.5, map(literal, names))
    ax.set_ylim(len(names), 0)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    ax.set_title(f"Numbers mark FDR < {fdr:g}", loc="left", fontsize=SMALL)
    bar = ax.figure.colorbar(mesh, ax=ax, label="Adjusted R²", fraction=0.04, pad=0.02)
    bar.ax.spines[:].set_visible(False)
    bar.ax.tick_params(labelsize=SMALL, length=0)
    return ax
