"""The forest plot."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import stdtrit

from pybrainmix.pl._axes import SMALL, floats, literal, prepare, require_columns
from pybrainmix.pl._colors import GREY, INK, cell_type_colors
from pybrainmix.tl._meta import _KEYS

_MOST_ROWS = 80


def forest(
    tables: pd.DataFrame | Mapping[str, pd.DataFrame],
    *,
    pooled: pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot effects with their 95% intervals, and the pooled effect as a diamond.

    Parameters
    ----------
    tables
        A table from `tl.associate`, or some rows from `tl.differential`; or one such table for
        each cohort, by name.
    pooled
        The cohorts' table from `tl.meta_analyze`. Only its rows that `tables` has are drawn.
    ax
        Where to draw; by default on a new figure.
    """
    cohorts = {"": tables} if isinstance(tables, pd.DataFrame) else dict(tables)
    if not 0 < (total := sum(map(len, cohorts.values()))) <= _MOST_ROWS:
        raise ValueError(f"A forest plot holds 1 to {_MOST_ROWS} rows, not {total}. Select some.")
    rows = pd.concat([_intervals(table, name) for name, table in cohorts.items()])
    keys = [name for name in _KEYS if name in rows]
    if pooled is not None:
        shown = _intervals(pooled, "Pooled").merge(rows[keys].drop_duplicates())
        rows = pd.concat([rows.assign(pooled=False), shown.assign(pooled=True)])
    types = next((name for name in ("cell_type", "outcome") if name in keys), None)
    colors = cell_type_colors(rows[types]) if types else {}
    varying = [name for name in keys if rows[name].nunique() > 1] or keys[:1]
    fixed = [literal(rows[name].iloc[0]) for name in keys if name not in varying]

    size = 6, 1.2 + 0.3 * len(rows)
    ax = prepare(ax, ", ".join(["Effect", *fixed]) + " (95% interval)", "", size)
    ticks: dict[float, str] = {}
    y = 0.0
    for names, effects in rows.groupby(varying, sort=False, observed=True):
        title = ", ".join(map(literal, names))
        color = colors[str(effects[types].iloc[0])] if types else INK
        if has_heading := not isinstance(tables, pd.DataFrame) or pooled is not None:
            place = ax.get_yaxis_transform()
            ax.text(0.01, y + 0.3, title, transform=place, va="center", size=SMALL, weight="bold")
            y += 1.2
        for row in effects.itertuples():
            _draw(ax, y, (row.low, row.estimate, row.high), color, getattr(row, "pooled", False))
            ticks[y] = literal(row.cohort) if has_heading else title
            y += 1
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    ax.set_yticks(list(ticks), list(ticks.values()))
    ax.set_ylim(y - 0.3, -0.7)
    ax.tick_params("y", length=0)
    ax.spines["left"].set_visible(False)
    ax.locator_params("x", nbins=6)
    return ax


def _intervals(table: pd.DataFrame, cohort: str) -> pd.DataFrame:
    require_columns(table, ["estimate", "se"], "Pass tables from tl.associate or tl.differential.")
    names = {name: table[name] for name in _KEYS if name in table} or {"outcome": table.index}
    estimate = floats(table["estimate"])
    margin = stdtrit(floats(table["df"]) if "df" in table else np.inf, 0.975) * floats(table["se"])
    ends = {"low": estimate - margin, "estimate": estimate, "high": estimate + margin}
    return pd.DataFrame({**names, "cohort": cohort, **ends})


def _draw(ax: Axes, y: float, interval: tuple[float, ...], color: str, pooled: bool) -> None:
    low, estimate, high = interval
    if pooled:
        ax.fill([low, estimate, high, estimate], [y, y - 0.35, y, y + 0.35], color=color)
    else:
        ax.plot([low, estimate, high], [y] * 3, "s-", color=color, markevery=[1], markersize=5)
