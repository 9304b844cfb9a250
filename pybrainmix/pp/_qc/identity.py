"""The check of each sample's genotype, on the SNP probes, against its stated donor."""

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import obs
from pybrainmix._core.messages import option
from pybrainmix._stats import Array
from pybrainmix._stats.preprocess.quality import MIN_SNPS, blame, match_genotypes
from pybrainmix.pp._qc.outcome import Outcome, faults

# So many pairs from single donors, of which hardly any matches, are not explained by swaps.
_IMPLAUSIBLE_PAIRS = 6
_FEWEST_MATCHING = 0.1


def _genotypes(adata: AnnData) -> tuple[Array, Array]:
    """Return the SNP probes' betas, and which samples have enough of them."""
    snps = np.asarray(adata.obsm.get("snps", np.empty((adata.n_obs, 0))), float)
    return snps, np.isfinite(snps).sum(axis=1) >= max(MIN_SNPS, snps.shape[1] / 2)


def genotype_pairs(adata: AnnData, threshold: float) -> Array | None:
    """Return the pairs of rows that are one person, both ways round; None if nothing can tell."""
    snps, usable = _genotypes(adata)
    if len(rows := np.flatnonzero(usable)) < 2:
        return None
    return rows[match_genotypes(snps[rows], np.arange(len(rows)), threshold).pairs]


def contradicts(sizes: Array, pairs: Array) -> bool:
    """Tell whether far too few samples match for groups of these sizes to be donors."""
    expected = sizes @ (sizes - 1) / 2
    return bool(expected >= _IMPLAUSIBLE_PAIRS and len(pairs) / 2 < _FEWEST_MATCHING * expected)


def check_identity(adata: AnnData, column: str | None, threshold: float, sound: Array) -> Outcome:
    """Compare the `sound` samples: a failed assay has no genotype, and must not accuse others."""
    snps, usable = _genotypes(adata)
    if snps.shape[1] < MIN_SNPS:
        return Outcome(not_run=f"the data has fewer than {MIN_SNPS} SNP probes")
    usable &= sound
    labels = None if column is None else obs.as_groups(adata.obs[column])
    named = labels is not None and labels.notna().any()
    if labels is None or not named:
        labels = pd.Categorical(np.arange(adata.n_obs))
    rows = np.flatnonzero(usable & labels.notna())
    if len(rows) < 2:
        return Outcome(not_run="fewer than two samples have usable SNP probes")

    donors, names = np.asarray(labels.codes[rows], int), adata.obs_names[rows]
    found = match_genotypes(snps[rows], donors, threshold)
    own, other = (np.where(np.isfinite(r), r, np.nan) for r in (found.own, found.other))
    nearest = pd.Categorical(names[found.nearest].where(~np.isnan(other)))
    values = {"qc_snp_own": own, "qc_snp_other": other, "qc_snp_nearest": nearest}
    columns = dict(pd.DataFrame(values, rows).reindex(range(adata.n_obs)).set_axis(adata.obs_names))
    if not named:
        shared = len(np.unique(found.pairs))
        note = f" ({shared} samples share a genotype with another)" if shared else ""
        return Outcome(
            columns, not_run=f"no column names the donors{note}; name one with " + option("donor")
        )
    if contradicts(np.bincount(donors), found.pairs):
        few = "few" if len(found.pairs) else "no two"
        why = f"{few} samples share a genotype, so column {column!r} cannot name donors"
        return Outcome(columns, not_run=f"{why}; name another with " + option("donor"))

    differs, claimed = blame(found.pairs, donors)

    def reason(i: int) -> str:
        j = found.nearest[i]
        parts = [f"differs from other samples of donor {labels[rows[i]]}"] if differs[i] else []
        if claimed[i] or other[i] > threshold:
            parts.append(f"matches {names[j]} of donor {labels[rows[j]]} (r = {other[i]:.2f})")
        return "genotype " + " and ".join(parts)

    return Outcome(columns, {int(rows[i]): r for i, r in faults(differs | claimed, reason).items()})
