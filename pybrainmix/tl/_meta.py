"""Pooling results across cohorts."""

from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from pybrainmix._core.messages import listing, require_choice
from pybrainmix._stats import Array
from pybrainmix._stats.model.meta import Method, pool
from pybrainmix._stats.model.multiple import benjamini_hochberg
from pybrainmix.tl._terms import Names, as_list

_KEYS = ("probe", "outcome", "cell_type", "contrast")


def meta_analyze(
    tables: Mapping[str, pd.DataFrame] | Sequence[pd.DataFrame],
    *,
    method: Method = "reml",
    on: Names | None = None,
) -> pd.DataFrame:
    """Pool the effects of several cohorts by inverse variance.

    Parameters
    ----------
    tables
        Each cohort's table, from `associate` or `differential`, or any with `estimate` and `se`.
        A row is pooled over the cohorts that have it.
    method
        "reml" or "dl" (DerSimonian and Laird) for random effects; "fixed" for a common effect.
    on
        The columns that identify a row. By default these are whichever of `probe`, `outcome`,
        `cell_type` and `contrast` the tables have, or else their index.

    Returns
    -------
    The identifying columns; `estimate`, `se`, `z`, `p_value` and `fdr`, which for sites is within
    a cell type and contrast; the 95% interval `ci_low`, `ci_high`; the variance between cohorts
    `tau2`, Cochran's `q` with its `q_p_value`, and `i2` in percent; `n_cohorts`; and `n`, `chrom`
    and `pos` where the tables have them, positions being the first table's.
    """
    name = str(method).lower()
    require_choice("method", name, get_args(Method))
    cohorts, keys = _cohorts(tables, as_list(on))
    stacked = pd.concat([table[keys] for table in cohorts.values()], ignore_index=True)
    numbers = stacked.groupby(keys, sort=False, dropna=False, observed=True).ngroup().to_numpy()
    result = stacked.iloc[np.unique(numbers, return_index=True)[1]].reset_index(drop=True)
    rows = np.split(numbers, np.cumsum([len(table) for table in cohorts.values()])[:-1])

    effects, sizes = np.zeros((2, len(cohorts), len(result)))
    variances = np.full(effects.shape, np.inf)
    for i, (cohort, table) in enumerate(cohorts.items()):
        usable = _usable(cohort, table, keys, rows[i])
        at = rows[i][usable]
        effects[i, at] = table["estimate"][usable]
        variances[i, at] = table["se"][usable].astype(float) ** 2
        sizes[i, at] = table["n"][usable] if "n" in table else np.nan
    count = np.isfinite(variances).sum(axis=0)
    found = np.flatnonzero(count)
    chosen = next(each for each in get_args(Method) if each == name)
    pooled = pool(effects.take(found, axis=1), variances.take(found, axis=1), chosen)
    columns = pd.DataFrame(pooled._asdict(), found).reindex(result.index)

    estimate, se = columns.pop("estimate"), columns.pop("se")
    result = result.assign(estimate=estimate, se=se, z=estimate / se)
    result["p_value"] = 2 * ndtr(-result["z"].abs())
    result["fdr"] = _fdr(result, [key for key in ("cell_type", "contrast") if key in keys])
    margin = ndtri(0.975) * se
    result = result.assign(ci_low=estimate - margin, ci_high=estimate + margin, **columns)
    result["n_cohorts"] = count
    if not np.isnan(sizes).any():
        result["n"] = sizes.sum(axis=0).astype(int)
    first = next(iter(cohorts.values()))
    positions = [column for column in ("chrom", "pos") if column in first and column not in keys]
    result = result.join(first[positions].set_axis(rows[0]))
    if "genome_build" in first.attrs:
        result.attrs["genome_build"] = first.attrs["genome_build"]
    return result


def _cohorts(
    tables: Mapping[str, pd.DataFrame] | Sequence[pd.DataFrame], keys: list[str]
) -> tuple[dict[object, pd.DataFrame], list[str]]:
    """Return the checked tables by name, and the columns that identify a row."""
    if isinstance(tables, pd.DataFrame) or not len(tables):
        raise ValueError("Pass a list of tables, one per cohort, or a dict of them by name.")
    cohorts = dict(tables.items() if isinstance(tables, Mapping) else enumerate(tables, 1))
    keys = keys or [key for key in _KEYS if any(key in table for table in cohorts.values())]
    if not keys:
        if any(isinstance(table.index, pd.RangeIndex) for table in cohorts.values()):
            raise ValueError("Name the columns that identify a row with on=.")
        keys = [next(iter(cohorts.values())).index.name or "row"]
        cohorts = {name: table.reset_index(names=keys) for name, table in cohorts.items()}
    for name, table in cohorts.items():
        if lacking := [column for column in (*keys, "estimate", "se") if column not in table]:
            raise ValueError(f"The table of cohort {name} lacks {listing(lacking)}.")
    for key in {"cell_type", "contrast"} & {*keys}:
        _require_alike(key, {name: set(table[key].unique()) for name, table in cohorts.items()})
    return cohorts, keys


def _require_alike(key: str, labels: Mapping[object, set[object]]) -> None:
    """Refuse a cohort that would be pooled with no other, as when its contrast is reversed."""
    for name, own in labels.items():
        others = set().union(*(each for cohort, each in labels.items() if cohort != name))
        if own and others and own.isdisjoint(others):
            raise ValueError(
                f"Cohort {name} has the {key} {listing(own)}, and the others have "
                f"{listing(others)}. Fit every cohort with the same labels and reference level."
            )


def _usable(cohort: object, table: pd.DataFrame, keys: list[str], rows: Array) -> Array:
    """Tell which rows have an effect and a standard error that can weigh it."""
    if (repeated := np.bincount(rows)[rows] > 1).any():
        example = listing(table.loc[repeated, keys].iloc[0].tolist())
        raise ValueError(
            f"Cohort {cohort} has several rows for {example}. Keep one, or name the columns that "
            "tell them apart with on=."
        )
    estimate, se = table[["estimate", "se"]].to_numpy(float, na_value=np.nan).T
    if (se < 0).any():
        raise ValueError(f"Cohort {cohort} has negative standard errors. Check its column 'se'.")
    return np.isfinite(estimate) & np.isfinite(se) & (se > 0)


def _fdr(result: pd.DataFrame, families: list[str]) -> Array | pd.Series:
    if "probe" not in result:
        families = [key for key in families if key == "contrast"]
    if not families:
        return benjamini_hochberg(result["p_value"].to_numpy())
    groups = result.groupby(families, observed=True, dropna=False)["p_value"]
    return groups.transform(lambda p: benjamini_hochberg(p.to_numpy()))
