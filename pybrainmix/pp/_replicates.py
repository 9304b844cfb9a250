"""Collapsing the replicate probes of EPICv2."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import container, provenance
from pybrainmix._core.compute import blocks
from pybrainmix._core.compute.blocks import Matrix
from pybrainmix._core.messages import log
from pybrainmix._core.probes import base_names, site_names
from pybrainmix._stats import Array

Combine = Callable[[Array, Array], Array]


def collapse_replicates(adata: AnnData) -> AnnData:
    """Give each site one probe, under its base name: cg00002033 for cg00002033_TC11 and others.

    Betas and intensities are the mean of the replicates that have a value. The detection p-value
    and bead count are the worst replicate's, so run `pfilter` first to keep a site for its good
    ones; normalise first too, as replicates may differ in design.

    Returns
    -------
    AnnData
        A new object. `var` is that of each site's first mapped replicate, and `var["replicates"]`
        counts them. `var["older_name"]` keeps what older arrays call a renamed site. The SNP
        probes in `obsm["snps"]` are collapsed likewise.
    """
    bases = base_names(adata.var_names)
    result = collapse(adata, bases)
    older = pd.Series(site_names(adata.var_names, adata.var.get("older_name")), bases)
    if len(older := older[older != bases]):
        older = older[~older.index.duplicated()]
        result.var["older_name"] = older.reindex(result.var_names).astype("category")
    return result


def collapse(adata: AnnData, names: pd.Index) -> AnnData:
    """Combine the probes that are given the same name."""
    betas = container.betas(adata)
    sites = pd.factorize(names)[0]
    counts = np.bincount(sites)
    unmapped = adata.var["pos"].isna().to_numpy() if "pos" in adata.var else np.zeros(len(sites))
    by_site = np.lexsort((unmapped, sites))
    kept = np.zeros(len(sites), bool)
    kept[by_site[counts.cumsum() - counts]] = True
    result = container.subset(adata, np.ones(adata.n_obs, bool), kept)
    result.var_names = names[kept]
    if "replicates" not in result.var:
        result.var["replicates"] = counts[sites[kept]]

    replicates = by_site[counts[sites[by_site]] > 1]
    starts = np.flatnonzero(np.diff(sites[replicates], prepend=-1))
    targets = (kept.cumsum() - 1)[replicates[starts]]

    def collapsed(whole: Matrix, firsts: Matrix, combine: Combine) -> Matrix:
        members = blocks.select(whole, np.arange(adata.n_obs), replicates)
        kernel = partial(_fill, combine, starts, targets)
        return blocks.transform_samples(kernel, firsts, members, outputs=1, label="Collapsing")[0]

    if len(replicates):
        result.X = collapsed(betas, result.X, _mean)
        for name in container.layer_names(adata):
            combine = {"detection_p": _highest, "beads": _lowest}.get(name, _mean)
            result.layers[name] = collapsed(adata.layers[name], result.layers[name], combine)
    if isinstance(snps := result.obsm.get("snps"), pd.DataFrame):
        result.obsm["snps"] = snps.T.groupby(base_names(snps.columns), sort=False).mean().T
    provenance.record(result, "collapse_replicates", {"replicated_sites": len(starts)})
    log.info("Collapsed %d probes into %d sites.", adata.n_vars, result.n_vars)
    return result


def _fill(
    combine: Combine,
    starts: Array,
    targets: Array,
    _: slice,
    firsts: Array,
    members: Array,
    out: Array,
) -> None:
    out[:] = firsts
    out[:, targets] = combine(members, starts)


def _mean(members: Array, starts: Array) -> Array:
    seen = ~np.isnan(members)
    totals = np.add.reduceat(np.where(seen, members, 0), starts, axis=1, dtype=float)
    with np.errstate(invalid="ignore"):
        return totals / np.add.reduceat(seen, starts, axis=1, dtype=int)


def _highest(members: Array, starts: Array) -> Array:
    return np.fmax.reduceat(members, starts, axis=1)


def _lowest(members: Array, starts: Array) -> Array:
    """A missing bead count means too few beads, and so is the lowest."""
    return np.minimum.reduceat(members, starts, axis=1)
