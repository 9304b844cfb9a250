"""Pooling sites, or any other effects, across cohorts."""

from typing import Any

import numpy as np
import pandas as pd

from pybrainmix._stats import Array
from pybrainmix._stats.model.meta import Method, Pooled, fisher
from pybrainmix._stats.model.multiple import benjamini_hochberg
from pybrainmix._stats.model.multiple import inflation as genomic_inflation
from pybrainmix.tl._meta import inflation, pooling
from pybrainmix.tl._meta.align import Aligned, align, require_one_scale
from pybrainmix.tl._meta.cohorts import Cohorts, families, stated
from pybrainmix.tl._meta.positions import annotation
from pybrainmix.tl._model.attribution import false_discovery_rates
from pybrainmix.tl._model.terms import Names, as_list


def meta_analyze(
    tables: Cohorts[pd.DataFrame],
    *,
    method: Method = "reml",
    on: Names | None = None,
    bacon: bool = False,
    by_cohort: bool = False,
    leave_one_out: bool = False,
    genome_build: str | None = None,
) -> pd.DataFrame:
    """Pool the effects of several cohorts by inverse variance.

    Where the tables have `df`, the test allows for the standard errors being estimates, and holds
    in the far tail for small cohorts too. Without `df` the results are metafor's. Probes are
    matched by site across arrays, and replicates count once. Different models or scales are
    refused.

    Parameters
    ----------
    tables
        Each cohort's table, in a list or by name: from `Fit.sites`, `associate` or
        `io.read_summary_statistics`, or any with `estimate` and `se`. A row is pooled over the
        cohorts that have it.
    method
        "reml" or "dl" (DerSimonian and Laird) for random effects; "fixed" for a common effect.
    on
        The columns that identify a row. By default these are whichever of `probe`, `outcome`,
        `stratum`, `cell_type` and `contrast` the tables have, or else their index.
    bacon
        Whether to take each cohort's bias and inflation out first, as the R package bacon does.
    by_cohort
        Whether to add each cohort's `estimate_<name>`, `se_<name>`, `df_<name>`, `n_<name>` and
        `weight_<name>`, in percent.
    leave_one_out
        Whether to pool again without each cohort: `estimate_without_<name>`, `se_without_<name>`,
        `p_without_<name>`, and the largest of those p-values, `p_leave_one_out`.
    genome_build
        The build of the positions, where the cohorts differ. By default it is the one that places
        most sites.

    Returns
    -------
    DataFrame
        The identifying columns; `estimate`, `se`, `df`, `z`, `p_value` and `fdr`; the 95% interval
        `ci_low`, `ci_high`; the variance between cohorts `tau2`, Cochran's `q` with its
        `q_p_value`, and `i2` in percent; `direction`, such as "++?-", with a sign for each cohort
        and "?" where it lacks the row; `n_cohorts`; and `n`, `chrom`, `pos` and `gene` where known.
        Tables of M2 keep the columns that say which sites changed and in which cell type.
        `attrs["cohorts"]` holds each cohort's inflation, as records for a DataFrame.

    Examples
    --------
    >>> north = pd.DataFrame({"probe": ["cg01"], "estimate": 0.04, "se": 0.01})
    >>> south = pd.DataFrame({"probe": ["cg01_TC21"], "estimate": 0.02, "se": 0.01})
    >>> south["older_name"] = None
    >>> meta_analyze([north, south])[["probe", "estimate", "direction"]]
      probe  estimate direction
    0  cg01      0.03        ++
    """
    chosen, aligned = pooling.checked_method(method), align(tables, as_list(on))
    names, effects = list(aligned.tables), aligned.effects()
    require_one_scale(aligned, effects)
    records = inflation.examine(aligned, effects, bacon)
    inflation.report(records)
    result = pooling.pooled(effects, chosen)
    groups = families(aligned.rows, aligned.labels)

    def fdr(p: Array) -> Array:
        adjusted = np.empty(len(p))
        for rows in groups.values():
            adjusted[rows] = benjamini_hochberg(p[rows])
        return adjusted

    columns = {name: getattr(result, name) for name in ("estimate", "se", "df", "z", "p_value")}
    if not np.isfinite(result.df).any():
        del columns["df"]
    places, build = located(aligned, genome_build)
    columns |= {"fdr": fdr(result.p_value), **pooling.summary_columns(effects, result), **places}
    for test in ("joint", "overall"):
        if aligned.have(f"p_{test}"):
            p = fisher(inflation.deflated(aligned, aligned.log_p(f"p_{test}"), records))
            columns |= {f"p_{test}": p, f"fdr_{test}": fdr(p)}
    if "p_joint" in columns and {"probe", "cell_type"} <= set(aligned.rows):
        columns |= _attributed(aligned, result, columns["p_joint"], chosen, bacon)
    if by_cohort:
        columns |= pooling.cohort_columns(names, effects, result.tau2)
    if leave_one_out:
        columns |= pooling.left_out_columns(names, effects, chosen)

    keys = dict(aligned.rows.items())
    table = pd.DataFrame(keys | columns | keys, copy=False)
    table.attrs = {**aligned.about, "pooling": chosen, "cohorts": records}
    if "probe" in table or "pos" in table:
        table.attrs["genome_build"] = build
    if aligned.labels[-2:] == ["cell_type", "contrast"]:
        table.attrs |= _inflation({key: result.p_value[rows] for key, rows in groups.items()})
    return table


def _attributed(
    aligned: Aligned, own: Pooled, p_joint: Array, method: Method, bacon: bool
) -> dict[str, Any]:
    """Say which sites changed and in which cell type, as for one cohort, from the pooled tests."""
    rows, shared = aligned.rows, {}
    if aligned.have("estimate_shared", "se_shared"):
        effects = aligned.effects("_shared")
        if bacon:
            inflation.examine(aligned, effects, bacon)
        pooled = pooling.pooled(effects, method)
        shared = {"estimate": pooled.estimate, "se": pooled.se, "p": pooled.p_value}
        shared = {f"{name}_shared": values for name, values in shared.items()}
    of_type = {name: getattr(own, name) for name in ("estimate", "se", "df", "p_value")}
    unknown = dict.fromkeys(
        ("estimate_shared", "se_shared", "p_shared"), np.full(len(rows), np.nan)
    )
    of_site = unknown | shared | {"p_joint": p_joint}

    rates = {name: np.full(len(rows), np.nan) for name in ("fdr", "fdr_joint", "fdr_site")}
    changed_in = np.full(len(rows), "", object)
    for at in families(rows, [key for key in aligned.labels if key != "cell_type"]).values():
        (kind, kinds), (site, sites) = (
            rows[key].iloc[at].factorize() for key in ("cell_type", "probe")
        )
        grids = {}
        for name, values in (of_type | of_site).items():
            grid = grids[name] = np.full((len(kinds), len(sites)), np.nan)
            grid[kind, site] = values[at]
            if (
                name in of_site
            ):  # The first type's row stands for the site, so it must not be empty.
                for other in grid[1:]:
                    np.copyto(grid[0], other, where=np.isnan(grid[0]))
        found = false_discovery_rates(grids, list(map(str, kinds)))
        for name, values in rates.items():
            values[at] = found[name][kind, site]
        changed_in[at] = found["changed_in"][kind * len(sites) + site]
    return {**rates, "changed_in": pd.Categorical(changed_in), **shared}


def located(aligned: Aligned, genome_build: str | None) -> tuple[pd.DataFrame, str]:
    """Return the positions and genes of the pooled rows, and the build."""
    builds = {name: stated(table.attrs, "genome_build") for name, table in aligned.tables.items()}
    return annotation(aligned.tables, aligned.places, len(aligned.rows), builds, genome_build)


def _inflation(p_values: dict[tuple[Any, ...], Array]) -> dict[str, Any]:
    """Return the pooled inflation, laid out as in a fit's `attrs`."""
    attrs: dict[str, Any] = {}
    for (*stratum, cell_type, contrast), p in p_values.items():
        own = attrs.setdefault("strata", {}).setdefault(stratum[0], {}) if stratum else attrs
        own.setdefault("inflation", {}).setdefault(contrast, {})[cell_type] = genomic_inflation(p)
    return attrs
