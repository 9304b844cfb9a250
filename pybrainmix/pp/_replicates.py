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
    sites = Replicates(adata, bases)
    result = sites.annotations()
    result.X = sites.combined(None)
    for name in container.layer_names(adata):
        result.layers[name] = sites.combined(name)
    older = pd.Series(site_names(adata.var_names, adata.var.get("older_name")), bases)
    if len(older := older[older != bases]):
        older = older[~older.index.duplicated()]
        result.var["older_name"] = older.reindex(result.var_names).astype("category")
    return result


class Replicates:
    """The sites of a container whose probes may share a name, in the order of their `names`."""

    def __init__(self, adata: AnnData, names: pd.Index) -> None:
        sites = pd.factorize(names)[0]
        counts = np.bincount(sites)
        unmapped = adata.var["pos"].isna() if "pos" in adata.var else np.zeros(len(sites))
        by_site = np.lexsort((unmapped, sites))
        self._adata, self._firsts = adata, np.sort(by_site[counts.cumsum() - counts])
        self.names, self._counts = names[self._firsts], counts[sites[self._firsts]]
        self._members = by_site[counts[sites[by_site]] > 1]
        self._starts = np.flatnonzero(np.diff(sites[self._members], prepend=-1))

    def annotations(self, *, share: bool = False) -> AnnData:
        """Return the collapsed container without its matrices."""
        adata = self._adata
        result = container.annotations(adata, np.arange(adata.n_obs), self._firsts, share=share)
        result.var_names = self.names
        if "replicates" not in result.var:
            result.var["replicates"] = self._counts
        if isinstance(snps := result.obsm.get("snps"), pd.DataFrame):
            result.obsm["snps"] = snps.T.groupby(base_names(snps.columns), sort=False).mean().T
        provenance.record(result, "collapse_replicates", {"replicated_sites": len(self._starts)})
        log.info("Collapsed %d probes into %d sites.", adata.n_vars, result.n_vars)
        return result

    def combined(
        self, layer: str | None, sites: Array | slice = np.s_[:], into: Array | None = None
    ) -> Matrix:
        """Return X or a layer at all sites, or at those in some places of `names`."""
        whole = container.betas(self._adata) if layer is None else self._adata.layers[layer]
        rows, columns = np.arange(whole.shape[0]), self._firsts[sites]
        firsts = blocks.select(whole, rows, columns, into)
        if not len(self._members):
            return firsts
        targets = pd.Index(columns).get_indexer(self._members[self._starts])
        combine = {"detection_p": _highest, "beads": _lowest}.get(layer or "", _mean)
        return blocks.transform_samples(
            partial(_fill, combine, self._starts, targets),
            *(firsts, blocks.select(whole, rows, self._members)),
            outputs=1,
            label="Collapsing",
            into=[firsts] * blocks.can_overwrite(firsts),
        )[0]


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
    out[:, targets[targets >= 0]] = combine(members, starts)[:, targets >= 0]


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
