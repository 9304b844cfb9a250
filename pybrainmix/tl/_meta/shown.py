"""A few pooled rows with their cohorts, one effect to a line, as a forest plot shows them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from pybrainmix._core.probes import base_names, site_names
from pybrainmix._stats.model.bacon import Null
from pybrainmix.tl._meta import pooling
from pybrainmix.tl._meta.align import KEYS, align, in_our_words
from pybrainmix.tl._meta.cohorts import LABELS

_OWN = "estimate", "se", "df", "n", "weight"


def site_rows(tables: Mapping[str, pd.DataFrame], site: str) -> dict[str, pd.DataFrame]:
    """Return the rows of each table that measure a probe's site."""
    tables = in_our_words(dict(tables), [])
    if not all("probe" in table for table in tables.values()):
        raise ValueError("site= chooses among probes, and these tables have no column 'probe'.")
    names = {
        name: site_names(pd.Index(table["probe"]), table.get("older_name"))
        for name, table in tables.items()
    }
    wanted = set(base := base_names(pd.Index([site])))
    for name, table in tables.items():
        alike = np.flatnonzero(compute.starts_with(pa.array(table["probe"].astype(str)), base[0]))
        wanted |= set(
            names[name][alike][base_names(pd.Index(table["probe"].iloc[alike])) == base[0]]
        )
    chosen = {name: table[names[name].isin(wanted)] for name, table in tables.items()}
    if not any(map(len, chosen.values())):
        raise ValueError(f"No table has the site {site}.")
    return chosen


def own_rows(pooled: pd.DataFrame) -> pd.DataFrame | None:
    """Unfold a pooled table that has columns for each cohort, or return None."""
    names = [key[len("weight_") :] for key in map(str, pooled) if key.startswith("weight_")]
    if not names or "tau2" not in pooled:
        return None
    keys = pooled.filter(KEYS)
    if "start" in pooled:
        places = pooled[["chrom", "start", "end"]].itertuples(index=False)
        keys = keys.assign(region=[f"{chrom}:{start:,}–{end:,}" for chrom, start, end in places])
    elif not len(keys.columns):
        keys = pd.DataFrame({"outcome": pooled.iloc[:, 0]})
    lines = [
        keys.assign(cohort=name, **{key: pooled.get(f"{key}_{name}", np.nan) for key in _OWN})
        for name in names
    ]
    whole = {key: pooled[key] for key in (*_OWN, "i2") if key in pooled}
    rows = pd.concat([*lines, keys.assign(cohort="Pooled", pooled=True, **whole)])
    order = np.argsort(np.tile(np.arange(len(pooled)), len(names) + 1), kind="stable")
    return rows.iloc[order].dropna(subset="se")


def cohort_rows(tables: Mapping[str, pd.DataFrame], pooled: pd.DataFrame) -> pd.DataFrame:
    """Unfold the rows of a pooled table that the cohorts' tables have."""
    if lacking := {"estimate", "se", "tau2"} - set(pooled):
        raise ValueError(f"pooled= lacks {lacking.pop()!r}. Pass a table from tl.meta_analyze.")
    aligned = align(tables, [])
    effects, keys = aligned.effects(), list(aligned.rows)
    found = aligned.rows.merge(pooled.drop(columns=pooled.filter(regex="^weight_")), "left", keys)
    names = list(aligned.tables)
    for record in pooled.attrs.get("cohorts", []):
        if "bacon_bias" in record and record["cohort"] in names:
            labels = [key for key in LABELS if key in record]
            i = names.index(record["cohort"])
            rows = (found[labels] == [record[key] for key in labels]).all(axis=1).to_numpy()
            own = effects[i][rows]
            null = Null(record["bacon_bias"], record["bacon_inflation"])
            effects.estimate[i, rows], effects.se[i, rows] = null.correct(
                own.estimate, own.se, own.df
            )
    columns = pooling.cohort_columns(names, effects, found["tau2"].fillna(0).to_numpy())
    return own_rows(found.assign(**columns))
