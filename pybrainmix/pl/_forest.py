"""The forest plot."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy.special import stdtrit

from pybrainmix._stats import Array
from pybrainmix.pl._axes import SMALL, floats, literal, prepare, require_columns
from pybrainmix.pl._colors import GREY, INK, cell_type_colors
from pybrainmix.tl._meta.align import KEYS
from pybrainmix.tl._meta.shown import cohort_rows, own_rows, site_rows

_MOST_ROWS = 80
_NAMES = ("region", *KEYS)
# Where the columns of text end, in points from the right edge of the axes.
_COLUMNS = {"n": 40, "weight": 100}


def forest(
    tables: pd.DataFrame | pd.Series | Mapping[str, pd.DataFrame],
    *,
    pooled: pd.DataFrame | None = None,
    site: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot effects with their 95% intervals, and the pooled effect as a diamond.

    Each cohort has its number of samples and its weight, and each pooled effect its I².

    Parameters
    ----------
    tables
        A table from `tl.associate`, or some rows from `tl.differential`; or one such table for
        each cohort, by name. Rows from `tl.meta_regions`, or from `tl.meta_analyze` with
        `by_cohort=True`, hold their cohorts already.
    pooled
        The cohorts' table from `tl.meta_analyze`. Only its rows that `tables` has are drawn.
    site
        A probe whose rows alone are drawn, under whichever name each array has for it.
    ax
        Where to draw; by default on a new figure.
    """
    if isinstance(tables, pd.Series):
        attrs, tables = tables.attrs, tables.to_frame().T.infer_objects()
        tables.attrs = attrs
    cohorts = {"": tables} if isinstance(tables, pd.DataFrame) else dict(tables)
    if site is not None:
        cohorts = site_rows(cohorts, site)
    if not 0 < (total := sum(map(len, cohorts.values()))) <= _MOST_ROWS:
        raise ValueError(f"A forest plot holds 1 to {_MOST_ROWS} rows, not {total}. Select some.")
    for table in cohorts.values():
        if pooled is None:
            require_columns(table, ["estimate", "se"], "Pass tables of effects, such as sites.")
    if pooled is not None:
        rows = cohort_rows(cohorts, pooled)
    elif (rows := own_rows(cohorts[""]) if "" in cohorts else None) is None:
        rows = pd.concat([_plain(table, name) for name, table in cohorts.items()])
    return _draw_all(rows, ax, has_heading="pooled" in rows or "" not in cohorts)


def _plain(table: pd.DataFrame, cohort: str) -> pd.DataFrame:
    rows = table.filter([*KEYS, "estimate", "se", "df", "n"]).assign(cohort=cohort)
    return rows if set(KEYS) & set(rows) else rows.assign(outcome=table.index)


def _draw_all(rows: pd.DataFrame, ax: Axes | None, has_heading: bool) -> Axes:
    keys = [name for name in _NAMES if name in rows]
    rows = rows.reindex(
        columns=[*keys, "cohort", "pooled", "estimate", "se", "df", "i2", *_COLUMNS]
    )
    margin = stdtrit(np.nan_to_num(floats(rows["df"]), nan=np.inf), 0.975) * floats(rows["se"])
    rows = rows.assign(margin=margin, pooled=rows["pooled"].eq(True))
    types = next((name for name in ("cell_type", "outcome") if name in keys), None)
    colors = cell_type_colors(rows[types]) if types else {}
    varying = [name for name in keys if rows[name].nunique() > 1] or keys[:1]
    fixed = [literal(rows[name].iloc[0]) for name in keys if name not in varying]
    groups = rows.groupby(varying, sort=False, observed=True)

    size = 6.5, 1.2 + 0.27 * (len(rows) + has_heading * len(groups))
    ax = prepare(ax, ", ".join(["Effect", *fixed]) + " (95% interval)", "", size)
    ticks: dict[float, str] = {}
    y = 0.0
    for names, effects in groups:
        title = ", ".join(map(literal, names))
        color = colors[str(effects[types].iloc[0])] if types else INK
        if has_heading:
            place = ax.get_yaxis_transform()
            style = {"size": SMALL, "weight": "bold", "backgroundcolor": ax.get_facecolor()}
            ax.text(0.01, y + 0.3, title, style, transform=place, va="center")
            y += 1.2
        for row in effects.itertuples():
            interval = row.estimate + row.margin * np.array([-1, 0, 1])
            _draw(ax, y, interval, color, row.pooled, row.weight)
            ticks[y] = literal(row.cohort) if has_heading else title
            _write(ax, y, "n", f"{row.n:,.0f}", row.n)
            _write(ax, y, "weight", f"{row.weight:.0f}%", row.weight)
            _write(ax, y, "weight", f"I² = {row.i2:.0f}%", row.i2)
            y += 1
    top = 0.3 if has_heading else -0.9
    for column in _COLUMNS:
        _write(ax, top, column, column.replace("weight", "Weight"), rows[column].max(), "bold")
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=0)
    ax.set_yticks(list(ticks), list(ticks.values()))
    ax.set_ylim(y - 0.3, 0 if has_heading else -0.7)
    ax.tick_params("y", length=0)
    ax.spines["left"].set_visible(False)
    ax.locator_params("x", nbins=6)
    return ax


def _draw(ax: Axes, y: float, interval: Array, color: str, pooled: bool, weight: float) -> None:
    low, estimate, high = interval
    if pooled:
        ax.fill([low, estimate, high, estimate], [y, y - 0.35, y, y + 0.35], color=color)
    else:
        size = 5 if np.isnan(weight) else max(np.sqrt(weight), 2)
        ax.plot(interval, [y] * 3, "s-", color=color, markevery=[1], markersize=size)


def _write(ax: Axes, y: float, column: str, text: str, value: float, font: str = "normal") -> None:
    """Write in a column beside the axes, if the value is known."""
    if not pd.isna(value):
        ax.annotate(
            text,
            (1, y),
            (_COLUMNS[column], 0),
            xycoords=("axes fraction", "data"),
            textcoords="offset points",
            annotation_clip=False,
            ha="right",
            va="center",
            size=SMALL,
            weight=font,
        )
