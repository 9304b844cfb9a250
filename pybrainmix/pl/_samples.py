"""Figures in which a point is a sample."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from pybrainmix._core import obs
from pybrainmix._core.messages import require_choice
from pybrainmix._stats import Array
from pybrainmix.pl._axes import SMALL, dots, floats, literal, note
from pybrainmix.pl._colors import ALERT, GROUPS, PALE
from pybrainmix.tl._model.terms import term

_MOST_NAMED = 6
_MOST_KEYS = 12
_BACKING = {"facecolor": "white", "alpha": 0.75, "linewidth": 0, "pad": 0.5}
_TICKS_PER_INCH = 10
_MARKERS = "os^Dv<>p"


def groups_of(adata: AnnData, name: str | None, reference: object = None) -> pd.Categorical | None:
    """Return a column as groups, the reference first, or None if models take it as a number."""
    if name is None:
        return pd.Categorical([""] * adata.n_obs)
    require_choice("sample column", name, adata.obs.columns)
    known = adata.obs[[name]].dropna()
    groups = obs.as_groups(adata.obs[name])
    if len(groups.categories) < 2:
        return groups
    levels = term(AnnData(obs=known), name, reference=reference).levels
    return groups.reorder_categories(levels) if levels else None


def by_group(
    ax: Axes,
    x: Array,
    y: Array,
    groups: pd.Categorical,
    *,
    colors: Sequence[str] = GROUPS,
    front: Array | bool = False,
) -> None:
    """Draw each group in a colour and shape of its own, and the `front` samples over all others."""
    for i, level in enumerate(groups.categories):
        members, color = groups.codes == i, colors[i % len(colors)]
        marker = _MARKERS[(i + i // len(colors)) % len(_MARKERS)]
        label = literal(level) if len(groups.categories) <= _MOST_KEYS else ""
        dots(ax, x[members], y[members], color, marker=marker, label=label)
        if (raised := members & front).any():
            dots(ax, x[raised], y[raised], color, marker=marker, alpha=1, zorder=2.5)
    if (unknown := groups.codes < 0).any():
        dots(ax, x[unknown], y[unknown], PALE, label="not stated")


def flag(ax: Axes, x: Array, y: Array, flagged: pd.Series, label: str) -> None:
    """Ring the flagged samples and, if they are few, name them."""
    rows = np.flatnonzero(flagged.to_numpy(bool) & np.isfinite(x + y))
    if not len(rows):
        return
    ring = {"markerfacecolor": "none", "markeredgewidth": 1.2, "markersize": 9, "alpha": 1}
    dots(ax, x[rows], y[rows], ALERT, label=f"{label} ({len(rows)})", **ring)
    if len(rows) > _MOST_NAMED:
        return
    ax.margins(y=0.1)
    middle, (low, high) = np.mean(ax.get_xlim()), ax.get_ylim()
    line, below = (high - low) / 18, -np.inf
    for row in rows[np.argsort(y[rows])]:
        below = max(y[row], below + line)  # Names that would overlap are stacked.
        side = {"ha": "right", "xytext": (-9, 0)} if x[row] > middle else {"xytext": (9, 0)}
        name = literal(flagged.index[row])
        note(
            ax,
            name,
            x[row],
            below,
            color=ALERT,
            va="center",
            annotation_clip=False,
            bbox=_BACKING,
            **side,
        )


def strips(ax: Axes, columns: Sequence[tuple[str, pd.Series]], groups: pd.Categorical) -> Array:
    """Draw each colour's values side by side by group, with medians and quartiles.

    Returns where the samples of the last colour lie along the axis.
    """
    n = len(groups.categories)
    jitter = np.random.default_rng(0).uniform(-0.22, 0.22, len(groups))
    slots = np.where(groups.codes < 0, np.nan, groups.codes)
    starts = np.arange(len(columns)) * (n + 0.6 * (n > 1))
    for start, (color, values) in zip(starts, columns, strict=True):
        x, y = start + slots + jitter, floats(values)
        dots(ax, x, y, color, alpha=0.6)
        grouped = pd.Series(y).groupby(slots)
        low, median, high = (grouped.quantile(q) for q in (0.25, 0.5, 0.75))
        at = start + median.index.to_numpy()
        ax.vlines(at, low, high, color="black", linewidth=1, zorder=3)
        ax.hlines(median, at - 0.32, at + 0.32, color="black", linewidth=1.6, zorder=3)

    names = [literal(level) for level in groups.categories] * len(columns)
    ax.set_xlim(-0.7, starts[-1] + n - 0.3)
    inches = ax.bbox.width / ax.figure.dpi
    if not any(names) or len(names) > _TICKS_PER_INCH * inches:
        ax.set_xticks([])
        return x
    crowded = len(names) * (max(map(len, names)) + 1) > 15 * inches
    ticks = np.add.outer(starts, np.arange(n)).ravel()
    ax.set_xticks(ticks, names, rotation=90 * crowded, fontsize=SMALL - crowded)
    return x
