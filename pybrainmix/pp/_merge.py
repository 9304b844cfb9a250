"""Combining cohorts across arrays."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import container, obs, provenance
from pybrainmix._core.compute import blocks
from pybrainmix._core.compute.blocks import Matrix
from pybrainmix._core.messages import listing, log, warn
from pybrainmix._core.probes import base_names, on_chromosomes
from pybrainmix._stats import Array
from pybrainmix.pp._masks import CROSS_HYBRIDISING, SNP_AFFECTED, listed
from pybrainmix.pp._replicates import collapse_replicates


def merge(*cohorts: AnnData | Iterable[AnnData], mask: bool = True) -> AnnData:
    """Combine cohorts from 450K, EPIC and EPICv2 arrays on the sites that all of them have.

    EPICv2's replicates are collapsed first. Arrays differ systematically, so give
    `obs["array"]` to the models as a technical covariate.

    Parameters
    ----------
    *cohorts
        Two or more, or one list of them. `var` and the genome build are the first's.
    mask
        Whether to keep only autosomal probes that are in none of the published lists of
        cross-hybridising and SNP probes, as Hannon et al. (2024) do.

    Returns
    -------
    AnnData
        A new object with every column of `obs`, plus `array` and `cohort` (1, 2, … as text), and
        the layers and `obsm` tables that all share. Control and out-of-band readings are dropped,
        so run `qc` and `noob` before merging.
    """
    given = [a for item in cohorts for a in ([item] if isinstance(item, AnnData) else item)]
    if len(given) < 2 or not all(isinstance(a, AnnData) for a in given):
        raise ValueError("merge needs at least two AnnData objects.")
    samples = _samples(given)
    parts = [
        a if base_names(a.var_names).equals(a.var_names) else collapse_replicates(a) for a in given
    ]
    shared = _shared_probes(parts, mask)
    columns = [part.var_names.get_indexer(shared) for part in parts]

    def stacked(matrices: Iterable[Matrix]) -> Matrix:
        pairs = zip(matrices, columns, strict=True)
        return np.concatenate([blocks.select(m, np.arange(m.shape[0]), c) for m, c in pairs])

    first = parts[0]
    layers = [n for n in container.layer_names(first) if all(n in part.layers for part in parts)]
    result = AnnData(
        stacked(map(container.betas, parts)),
        obs=samples,
        var=first.var.loc[shared].copy(),
        layers={name: stacked(part.layers[name] for part in parts) for name in layers},
        obsm=_tables(parts),
    )
    _record(result, given, mask)
    log.info("Merged %d samples on %d shared probes.", *result.shape)
    return result


def _samples(cohorts: Sequence[AnnData]) -> pd.DataFrame:
    names = pd.Index(np.concatenate([a.obs_names for a in cohorts]))
    if not names.is_unique:
        raise ValueError(
            f"These samples are in more than one cohort: {listing(names[names.duplicated()])}. "
            "Rename them, or leave them out of one."
        )
    rows = [
        {"array": provenance.info(cohort)["array"], "cohort": str(number), **row}
        for number, cohort in enumerate(cohorts, 1)
        for row in cohort.obs.to_dict("index").values()
    ]
    merged = obs.storable(pd.DataFrame(rows, names, dtype=object))
    for name in merged:
        dtypes = [cohort.obs.dtypes.get(name) for cohort in cohorts]
        if all(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes):
            # The order of the levels sets the models' reference.
            levels = dict.fromkeys(level for dtype in dtypes for level in dtype.categories)
            if merged[name].dropna().isin(list(levels)).all():
                merged[name] = pd.Categorical(merged[name], list(levels), dtypes[0].ordered)
    return merged


def _shared_probes(parts: Sequence[AnnData], mask: bool) -> pd.Index:
    names = parts[0].var_names
    kept: Array = np.all([names.isin(part.var_names) for part in parts], axis=0)
    if mask and kept.any():
        if not any("chrom" in part.var for part in parts):
            warn("No cohort has chromosomes, so the probes on X and Y stay. Read with manifest=.")
        for part in parts:
            kept &= ~names.isin(part.var_names[on_chromosomes(part.var, "X", "Y")])
        kept &= ~names.isin(listed(CROSS_HYBRIDISING + SNP_AFFECTED))
    if not kept.any():
        examples = listing([part.var_names[0] for part in parts])
        raise ValueError(f"The cohorts share no probe that is kept. Theirs are such as {examples}.")
    return names[kept]


def _tables(parts: Sequence[AnnData]) -> dict[str, pd.DataFrame]:
    """Stack the tables of `obsm`. Proportions of different cell types cannot be stacked."""
    stacked = {}
    for key in parts[0].obsm:
        tables: list[Any] = [part.obsm.get(key) for part in parts]
        if all(isinstance(table, pd.DataFrame) for table in tables):
            joined = pd.concat(tables, join="inner")
            whole = all(table.shape[1] == joined.shape[1] for table in tables)
            if joined.shape[1] and (whole or key == "snps"):
                stacked[key] = joined
    return stacked


def _record(result: AnnData, cohorts: Sequence[AnnData], mask: bool) -> None:
    records = [provenance.info(cohort) for cohort in cohorts]
    arrays = "+".join(dict.fromkeys(record["array"] for record in records))
    provenance.update(result, array=arrays, genome_build=records[0]["genome_build"])
    done = [provenance.normalisations(cohort) for cohort in cohorts]
    if any(methods != done[0] for methods in done):
        stated = "; ".join(listing(methods) or "none recorded" for methods in done)
        warn(f"The cohorts were normalised differently ({stated}).")
    for method in dict.fromkeys(method for methods in done for method in methods):
        provenance.mark_normalised(result, method)
    inputs = [
        {"array": r["array"], "samples": a.n_obs, "steps": [vars(s) for s in provenance.steps(a)]}
        for r, a in zip(records, cohorts, strict=True)
    ]
    provenance.record(result, "merge", {"mask": mask, "cohorts": inputs})
