"""Lining the cohorts' tables up, row by row and across arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pybrainmix._core.messages import listing, log, option, warn
from pybrainmix._core.probes import site_names
from pybrainmix._stats import Array
from pybrainmix.io._summary_columns import completed, numbers, recognise, renamed, with_record
from pybrainmix.tl._meta import cohorts
from pybrainmix.tl._meta.cohorts import LABELS, Cohorts

KEYS = ("probe", "outcome", *LABELS)

_BULK, _CELL_TYPES = "bulk", "by cell type"
# A change in M is at least 4 / ln 2 = 5.8 times that in beta; percentages are 100 times as large.
_OTHER_SCALE, _ENOUGH_SITES = 4.5, 200


@dataclass(frozen=True, eq=False)
class Aligned:
    """The cohorts' tables, with the place of each of their rows among the pooled `rows`."""

    tables: Mapping[str, pd.DataFrame]
    rows: pd.DataFrame
    places: Mapping[str, Array]
    about: Mapping[str, Any]

    @property
    def labels(self) -> list[str]:
        """The columns whose values make a family of tests."""
        labels = [key for key in LABELS if key in self.rows]
        return [key for key in labels if key != "cell_type" or "probe" in self.rows]

    def have(self, *columns: str) -> bool:
        """Tell whether every cohort has these columns."""
        return all(column in table for table in self.tables.values() for column in columns)

    def effects(self, suffix: str = "") -> "Effects":
        """Return the columns `estimate` and `se`, or those with a suffix, as cohorts × rows.

        Replicate probes measure the same samples, so their standard errors are averaged as their
        estimates are: they count once.
        """
        values = np.full((4, len(self.tables), len(self.rows)), np.nan)
        for i, (name, table) in enumerate(self.tables.items()):
            estimate, se = (
                numbers(table, key + suffix, f"Cohort {name}") for key in ("estimate", "se")
            )
            df = numbers(table, "df" + suffix if "df" + suffix in table else "df", f"Cohort {name}")
            if (se < 0).any():
                raise ValueError(f"Cohort {name} has negative standard errors. Check its 'se'.")
            usable = np.isfinite(estimate) & np.isfinite(se) & (se > 0) & ~(df <= 0)
            own = (
                estimate,
                se,
                np.where(np.isnan(df), np.inf, df),
                numbers(table, "n", f"Cohort {name}"),
            )
            values[:, i] = self._means(name, usable, *own)
        return Effects(*values)

    def log_p(self, column: str) -> Array:
        """Return the logarithms of a column of p-values, cohorts × rows."""
        rows = []
        for name, table in self.tables.items():
            p = np.maximum(numbers(table, column, f"Cohort {name}"), np.finfo(float).tiny)
            rows += self._means(name, ~np.isnan(p), np.log(p))
        return np.array(rows)

    def _means(self, name: str, usable: Array, *columns: Array) -> list[Array]:
        at, size = self.places[name], len(self.rows)
        if not usable.all():
            at, columns = at[usable], tuple(values[usable] for values in columns)
        count = np.bincount(at, minlength=size).astype(float)
        count[count == 0] = np.nan
        return [np.bincount(at, values, size) / count for values in columns]


@dataclass(frozen=True, eq=False)
class Effects:
    """Cohorts × rows, with NaN where a cohort has nothing. Unstated `df` are infinite."""

    estimate: Array
    se: Array
    df: Array
    n: Array

    def __getitem__(self, index: Any) -> "Effects":
        return Effects(self.estimate[index], self.se[index], self.df[index], self.n[index])


def align(tables: Cohorts[pd.DataFrame], on: list[str]) -> Aligned:
    """Check the tables, and match their rows on these columns or the usual ones."""
    named = cohorts.by_name(tables, "tables")
    for name, table in named.items():
        if not isinstance(table, pd.DataFrame):
            raise ValueError(f"Cohort {name} is no table. Pass tables, such as `fit.sites()`.")
    named = in_our_words(named, on)
    about = cohorts.shared_record({name: table.attrs for name, table in named.items()})
    named, keys = _keyed(named, on)
    ends = np.cumsum([len(table) for table in named.values()])[:-1]
    coded = {key: _coded([table[key] for table in named.values()]) for key in keys}
    for key in (key for key in LABELS if key in keys):
        codes, labels = coded[key]
        used = [labels[np.flatnonzero(np.bincount(own))] for own in np.split(codes, ends)]
        cohorts.require_overlap(key, dict(zip(named, used, strict=True)))

    row = _numbered(coded)
    for (name, table), own in zip(named.items(), np.split(row, ends), strict=True):
        _require_unique(name, table, keys, own)
    probe = next((key for key in keys if key not in KEYS[1:]), None)
    if probe and pd.api.types.infer_dtype((names := coded[probe][1]), skipna=False) == "string":
        sites = site_codes(
            names, dict(zip(named, np.split(coded[probe][0], ends), strict=True)), named
        )
        if not sites[1].equals(names):
            coded[probe] = sites[0][coded[probe][0]], sites[1]
            row = _numbered(coded)
    first = np.empty(row.max(initial=-1) + 1, int)
    first[row[::-1]] = np.arange(len(row))[::-1]
    rows = pd.DataFrame({key: labels[codes[first]] for key, (codes, labels) in coded.items()})
    return Aligned(named, rows, dict(zip(named, np.split(row, ends), strict=True)), about)


def site_codes(
    probes: pd.Index, places: Mapping[str, Array], tables: Mapping[str, pd.DataFrame]
) -> tuple[Array, pd.Index]:
    """Return the number of each distinct probe's site, and the sites' names.

    `places` tells where each table's rows stand among the probes. What one cohort knows of a
    probe's older name holds for all.
    """
    older, told = np.full(len(probes), None, object), np.zeros(len(probes), bool)
    for name, table in tables.items():
        if "older_name" in table:
            known = (table["older_name"].notna() & (table["older_name"] != "")).to_numpy(bool)
            older[places[name][known]] = table["older_name"][known]
            told[places[name]] = True
    sites = np.empty(len(probes), object)
    sites[told] = site_names(probes[told], pd.Series(older[told]))
    sites[~told] = site_names(probes[~told])
    if np.array_equal(sites, probes):
        return np.arange(len(probes)), probes
    return pd.Index(sites).factorize()


def in_our_words(tables: dict[str, pd.DataFrame], on: list[str]) -> dict[str, pd.DataFrame]:
    """Give the tables of other programs our names for their columns."""
    tables = dict(tables)
    for name, table in tables.items():
        if not {"estimate", "se"} <= set(table):
            kept = {key: table[key] for key in (*on, "outcome") if key in table}
            tables[name] = completed(renamed(table), f"The table of cohort {name}").assign(**kept)
    if not on:
        by_probe = any("probe" in table for table in tables.values())
        for name, table in tables.items():
            unnamed = isinstance(table.index, pd.RangeIndex) and "probe" in recognise(table)
            if not {"probe", "outcome"} & set(table) and (by_probe or unnamed):
                tables[name] = renamed(table)
    return {
        name: with_record(table, f"Cohort {name}") if "probe" in table and not on else table
        for name, table in tables.items()
    }


def _keyed(
    tables: dict[str, pd.DataFrame], keys: list[str]
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Return tables that have the columns which identify a row, and those columns."""
    if not keys:
        cohorts.require_same_strata({name: "stratum" in table for name, table in tables.items()})
        kinds = {name: _kind(table) for name, table in tables.items()}
        cohorts.require_same("models", kinds, "with the same model")
        keys = [key for key in KEYS if any(key in table for table in tables.values())]
        if "probe" in keys:
            tables = _labelled_alike(tables)
    if not keys:
        if any(isinstance(table.index, pd.RangeIndex) for table in tables.values()):
            raise ValueError("Name the columns that identify a row with on=.")
        keys = [next(iter(tables.values())).index.name or "row"]
        tables = {name: table.reset_index(names=keys) for name, table in tables.items()}
    for name, table in tables.items():
        if lacking := [column for column in (*keys, "estimate", "se") if column not in table]:
            raise ValueError(f"The table of cohort {name} lacks {listing(lacking)}.")
    return tables, keys


def _kind(table: pd.DataFrame) -> str | None:
    """Say what the columns tell of a site table's model. "bulk" is both M1 and M3."""
    if "probe" not in table or not len(table):
        return None
    bulk = "cell_type" not in table or table["cell_type"].iloc[0] == "bulk"
    return _BULK if bulk else _CELL_TYPES


def _labelled_alike(tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """Give other people's tables the one cell type and contrast that the rest have."""
    for key in ("cell_type", "contrast"):
        bare = [name for name, table in tables.items() if key not in table]
        if not 0 < len(bare) < len(tables):
            continue
        labels = {
            label for table in tables.values() if key in table for label in table[key].unique()
        }
        if len(labels) > 1:
            raise ValueError(
                f"Cohort {listing(bare)} names no {key}, and the others have "
                f"{listing(sorted(map(str, labels)))}. Keep the rows of one, or name it."
            )
        for label in labels:
            log.info("Taking the %s of cohort %s to be %s.", key, listing(bare), label)
            tables = tables | {name: tables[name].assign(**{key: label}) for name in bare}
    return tables


def _coded(columns: list[pd.Series]) -> tuple[Array, pd.Index]:
    """Number the distinct values of some columns, in order of appearance."""
    joined = pd.concat([each for each in columns if len(each)] or columns, ignore_index=True)
    return joined.factorize(use_na_sentinel=False)


def _numbered(coded: Mapping[str, tuple[Array, pd.Index]]) -> Array:
    """Number the distinct rows, in order of appearance."""
    (row, _), *others = coded.values()
    for codes, labels in others:
        if len(labels) > 1:
            row = pd.factorize(row * len(labels) + codes)[0]
    return row


def _require_unique(name: str, table: pd.DataFrame, keys: list[str], row: Array) -> None:
    if (repeated := np.bincount(row)[row] > 1).any():
        example = listing(table.loc[repeated, keys].iloc[0].tolist())
        raise ValueError(
            f"Cohort {name} has several rows for {example}. Keep one, or name the columns that "
            "tell them apart with on=."
        )


def require_one_scale(aligned: Aligned, effects: Effects) -> None:
    """Compare the standard errors of bulk cohorts that do not state their scale."""
    names, tables = list(aligned.tables), list(aligned.tables.values())
    if _kind(tables[0]) != _BULK:
        return
    some = effects[:, :: 1 + len(aligned.rows) // 20_000]
    sized = not (np.isnan(some.n) & ~np.isnan(some.se)).any()
    spread = some.se * np.sqrt(some.n) if sized else some.se
    for i, j in zip(*np.triu_indices(len(names), 1), strict=True):
        ratios = spread[i] / spread[j]
        ratios = ratios[np.isfinite(ratios)]
        if len(ratios) < _ENOUGH_SITES or all("scale" in tables[k].attrs for k in (i, j)):
            continue
        ratio = float(np.median(ratios))
        large, small = (names[i], names[j]) if ratio > 1 else (names[j], names[i])
        if (ratio := max(ratio, 1 / ratio)) > _OTHER_SCALE:
            message = (
                f"The standard errors of cohort {large} are {ratio:.0f} times those of {small}"
                + ", for the same number of samples" * sized
                + ". They seem to be on different scales, such as M-values and betas, or in "
                "different units of the variable. If they are not, state each one's "
                + option("scale")
                + " on reading it."
            )
            if sized:
                raise ValueError(message)
            warn(message)
            return
