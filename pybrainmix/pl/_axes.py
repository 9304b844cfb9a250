"""What all figures share. Style is set on the axes, never in matplotlib's settings."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from pybrainmix._core.messages import listing
from pybrainmix._stats import Array
from pybrainmix.pl._colors import GREY, INK

SMALL = 8.5
_LONGEST_LABEL = 48
_LEGEND_WIDTH = 15
"""About how many characters of a legend fit in an inch."""


def prepare(
    ax: Axes | None, xlabel: str, ylabel: str, size: tuple[float, float] = (5, 3.6)
) -> Axes:
    """Style and label the given axes, or those of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelsize=SMALL)
    ax.set_xlabel(xlabel)
    ax.set_ylabel(ylabel)
    return ax


def literal(name: object) -> str:
    """Make a user's text safe to draw: not read as mathematics, hidden or endlessly long."""
    text = " ".join(str(name).split())
    if len(text) > _LONGEST_LABEL:
        text = f"{text[: _LONGEST_LABEL // 2]}…{text[1 - _LONGEST_LABEL // 2 :]}"
    # Legends leave out labels that start with an underscore.
    return "\N{ZERO WIDTH SPACE}" * text.startswith("_") + text.replace("$", r"\$")


def require_columns(table: pd.DataFrame, columns: Iterable[str], remedy: str) -> None:
    """Refuse a table that lacks what a figure shows."""
    if lacking := [name for name in columns if name not in table]:
        raise ValueError(f"This figure needs the column {listing(lacking)}. {remedy}")


def floats(values: pd.Series) -> Array:
    """Return a column as floats, with NaN for what is missing."""
    return values.to_numpy(float, na_value=np.nan)


def dots(ax: Axes, x: Array, y: Array, color: str, **style: Any) -> None:
    """Draw a point for each sample; the more samples, the finer."""
    size = float(np.clip(20 / max(len(x), 1) ** 0.3, 2, 5.5))
    style = {"marker": "o", "markersize": size, "markeredgewidth": 0, "alpha": 0.75, **style}
    ax.plot(x, y, linestyle="", color=color, **style)


def threshold(ax: Axes, y: float, label: str) -> None:
    """Draw a labelled horizontal line."""
    ax.axhline(y, color=GREY, linestyle="--", linewidth=0.8)
    note(
        ax,
        label,
        1,
        y,
        xycoords=("axes fraction", "data"),
        xytext=(0, 2),
        ha="right",
        va="bottom",
        color=INK,
    )


def note(ax: Axes, text: str, x: float, y: float, **style: Any) -> None:
    """Write small text next to a point."""
    ax.annotate(text, (x, y), textcoords="offset points", fontsize=SMALL - 1, **style)


def legend(ax: Axes, handles: Sequence[Artist] | None = None, *, right: bool = False) -> None:
    """Put the legend above the axes, where it hides nothing."""
    handles = ax.get_legend_handles_labels()[0] if handles is None else handles
    if not handles:
        return
    widths = [len(str(handle.get_label())) + 6 for handle in handles]
    room = int(_LEGEND_WIDTH * ax.bbox.width / ax.figure.dpi)
    drawn = ax.legend(
        handles=handles,
        loc="lower right" if right else "lower left",
        bbox_to_anchor=(int(right), 1.01),
        ncols=len(handles) if sum(widths) <= room else max(1, room // max(widths)),
        frameon=False,
        fontsize=SMALL,
        borderaxespad=0,
        borderpad=0,
        handlelength=1.6,
        handletextpad=0.4,
        columnspacing=1.2,
    )
    for line in drawn.get_lines():
        line.set_markersize(max(line.get_markersize(), 5.5))


def key(label: object, color: str, linestyle: Any = "", marker: str = "o") -> Line2D:
    """Return a legend's entry."""
    return Line2D([], [], color=color, linestyle=linestyle, marker=marker, label=literal(label))
