"""The parts of a cohort that are tested apart: by a column, by sorted cell type, or by both."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import obs
from pybrainmix.workflow.analysis import Analysis


def column(samples: pd.DataFrame, analysis: Analysis) -> str | None:
    """Return the one column to fit by. Where it takes two, `samples` gains their combination."""
    name = " and ".join(analysis.strata)
    if len(analysis.strata) > 1:
        groups = _groups(samples, analysis)
        samples[name] = pd.Categorical(
            groups.index, groups.sort_values(analysis.strata).index.unique()
        )
    return name or None


def _groups(samples: pd.DataFrame, analysis: Analysis) -> pd.DataFrame:
    """Return each sample's level in `analysis.strata`, indexed by its level in `column`."""
    complete = AnnData(obs=samples)
    groups = pd.DataFrame({name: obs.groups(complete, name) for name in analysis.strata})
    return groups.set_axis(groups.astype(str).agg(", ".join, axis=1))


def labelled(table: pd.DataFrame, samples: pd.DataFrame, analysis: Analysis) -> pd.DataFrame:
    """Move the sorted cell types of a table of results from `stratum` to `cell_type`."""
    if analysis.sorted not in analysis.strata:
        return table
    details, table.attrs["by"] = table.attrs.pop("strata"), analysis.by
    fitted = table["stratum"].cat
    levels = _groups(samples, analysis).drop_duplicates().loc[fitted.categories]
    table["cell_type"] = levels[analysis.sorted].array.take(fitted.codes)

    def merged(part: pd.DataFrame) -> dict[str, Any]:
        return _merged({name: details[level] for level, name in part[analysis.sorted].items()})

    if analysis.by:
        table["stratum"] = levels[analysis.by].array.take(fitted.codes)
        parts = levels.groupby(analysis.by, observed=True)
        table.attrs["strata"] = {level: merged(part) for level, part in parts}
        return table
    table.attrs |= merged(levels)
    del table["stratum"]
    return strongest_first(table) if "fwer" in table else table


def _merged(by_type: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Describe the fits of several cell types as one fit of them all is described."""
    merged = dict(next(iter(by_type.values())))
    for name in merged.keys() & {"hidden_factors", "smallest_fwer"}:
        merged[name] = max(details[name] for details in by_type.values())
    if "inflation" in merged:
        merged["inflation"] = {}
        for cell_type, details in by_type.items():
            for contrast, factors in details["inflation"].items():
                merged["inflation"].setdefault(contrast, {})[cell_type] = factors["bulk"]
    return merged


def varying(samples: AnnData, terms: list[str]) -> list[str]:
    """Leave out the columns that a stratum holds constant, as its fit does."""
    return [term for term in terms if term not in samples.obs or samples.obs[term].nunique() > 1]


def strongest_first(regions: pd.DataFrame) -> pd.DataFrame:
    """Put the regions of several fits in one order."""
    return regions.iloc[np.lexsort([-regions["score"], regions["fwer"]])].reset_index(drop=True)


def described(attrs: dict[str, Any]) -> dict[str | None, dict[str, Any]]:
    """Return what a table's `attrs` say of each stratum. Without strata, its name is None."""
    return attrs.get("strata") or {None: attrs}


def named(table: pd.DataFrame) -> pd.Series:
    """Name the cell type of each row, with its stratum if it has one."""
    if "stratum" not in table:
        return table["cell_type"].astype(str)
    types, levels = table["cell_type"].astype(str), table["stratum"].astype(str)
    return (types + " of " + levels).where(types != "bulk", levels)
