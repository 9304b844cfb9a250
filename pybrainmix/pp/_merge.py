"""Combining cohorts across arrays."""

from collections.abc import Iterable, Sequence
from itertools import count, repeat
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import container, obs, provenance
from pybrainmix._core.compute.blocks import Matrix
from pybrainmix._core.messages import listing, log, warn
from pybrainmix._core.probes import on_chromosomes, site_names
from pybrainmix._stats import Array
from pybrainmix.pp._masks import REASONS, masked
from pybrainmix.pp._replicates import Replicates


def merge(*cohorts: AnnData | Iterable[AnnData], mask: bool = True) -> AnnData:
    """Combine cohorts from 450K, EPIC and EPICv2 arrays on the sites that all of them have.

    EPICv2's replicates are collapsed first, and the sites that it renamed take their older names.
    Arrays differ systematically, so give `obs["array"]` to the models as a technical covariate.

    Parameters
    ----------
    *cohorts
        Two or more, or one list of them. `var` and the genome build are the first's.
    mask
        Whether to keep only autosomal sites, less those that `filter_probes` takes for
        cross-hybridising or SNP probes on any of the arrays, as Hannon et al. (2024) do.

    Returns
    -------
    AnnData
        A new object with every column of `obs`, plus `array` and `cohort` (1, 2, … as text, counted
        through earlier merges), and the layers and `obsm` tables that all share. Control and
        out-of-band readings are dropped, so run `qc`, `noob` and `funnorm` before merging.
    """
    given = [a for item in cohorts for a in ([item] if isinstance(item, AnnData) else item)]
    if len(given) < 2 or not all(isinstance(a, AnnData) for a in given):
        raise ValueError("merge needs at least two AnnData objects.")
    labels, numbers = _cohort_labels(given)
    arrays = [x for a in given for x in a.obs.get("array", [provenance.info(a)["array"]] * a.n_obs)]
    samples = stacked_samples(given, array=arrays, cohort=labels)
    sites = [site_names(a.var_names, a.var.get("older_name")) for a in given]
    shared = _shared_sites(given, sites, mask)
    collapsed = [Replicates(a, names) for a, names in zip(given, sites, strict=True)]
    parts = [
        a if each.names.equals(a.var_names) else each.annotations(share=True)
        for a, each in zip(given, collapsed, strict=True)
    ]
    first, shared = parts[0], collapsed[0].names[collapsed[0].names.isin(shared)]
    columns = [each.names.get_indexer(shared) for each in collapsed]

    def stacked(layer: str | None) -> Matrix:
        matrices = [container.betas(a) if layer is None else a.layers[layer] for a in given]
        if not all(type(m) is np.ndarray and m.dtype == np.float32 for m in matrices):
            return np.concatenate([*map(Replicates.combined, collapsed, repeat(layer), columns)])
        whole = np.empty((len(samples), len(shared)), np.float32)
        bands = np.split(whole, np.cumsum([a.n_obs for a in given[:-1]]))
        for each, own, band in zip(collapsed, columns, bands, strict=True):
            each.combined(layer, own, band)
        return whole

    layers = [n for n in container.layer_names(given[0]) if all(n in a.layers for a in given)]
    result = AnnData(
        stacked(None),
        obs=samples,
        var=first.var.take(columns[0]).drop(columns="older_name", errors="ignore"),
        layers={name: stacked(name) for name in layers},
        obsm=_tables(parts),
    )
    _record(result, given, {"mask": mask, "numbered": numbers})
    _describe_cell_types(result, given)
    log.info("Merged %d samples on %d shared probes.", *result.shape)
    return result


def _cohort_labels(cohorts: Sequence[AnnData]) -> tuple[list[object], list[str]]:
    """Return each sample's cohort, and the numbers given out. The user's own labels stay."""
    columns = [a.obs.get("cohort", pd.Series("1", a.obs_names)).astype(object) for a in cohorts]
    ours = [_numbers_in(a) if "cohort" in a.obs else ["1"] for a in cohorts]
    own = {str(x) for c, numbers in zip(columns, ours, strict=True) for x in c[~c.isin(numbers)]}
    free = (number for number in map(str, count(1)) if number not in own)
    labels: list[object] = []
    given: list[str] = []
    for column, numbers in zip(columns, ours, strict=True):
        renumbered = {old: next(free) for old in numbers if (column == old).any()}
        labels += [renumbered.get(label, label) for label in column]
        given += renumbered.values()
    return labels, given


def _numbers_in(cohort: AnnData) -> list[str]:
    """Return the labels that an earlier merge made up."""
    merges = [step.arguments for step in provenance.steps(cohort) if step.name == "merge"]
    if not merges:
        return []
    return merges[-1].get("numbered", [str(i + 1) for i in range(len(merges[-1]["cohorts"]))])


def stacked_samples(cohorts: Sequence[AnnData], **added: Iterable[object]) -> pd.DataFrame:
    """Return every column of the cohorts' `obs`, with the added ones first."""
    names = pd.Index(np.concatenate([a.obs_names for a in cohorts]))
    if not names.is_unique:
        raise ValueError(
            f"These samples are in more than one cohort: {listing(names[names.duplicated()])}. "
            "Rename them, or leave them out of one."
        )
    rows = [row for cohort in cohorts for row in cohort.obs.to_dict("index").values()]
    for name, values in reversed(added.items()):
        rows = [
            {name: value} | row | {name: value} for row, value in zip(rows, values, strict=True)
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


def _shared_sites(cohorts: Sequence[AnnData], sites: Sequence[pd.Index], mask: bool) -> pd.Index:
    kept: Array = np.all([sites[0].isin(names) for names in sites], axis=0)
    if mask and kept.any():
        if not any("chrom" in cohort.var for cohort in cohorts):
            warn("No cohort has chromosomes, so the probes on X and Y stay. Read with manifest=.")
        for cohort, names in zip(cohorts, sites, strict=True):
            flags = [on_chromosomes(cohort.var, "X", "Y"), *masked(cohort, REASONS).probes.values()]
            kept &= ~sites[0].isin(names[np.any(flags, axis=0)])
    if not kept.any():
        examples = listing([names[0] for names in sites])
        raise ValueError(f"The cohorts share no probe that is kept. Theirs are such as {examples}.")
    return sites[0][kept]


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


def _describe_cell_types(result: AnnData, cohorts: Sequence[AnnData]) -> None:
    """Keep the labels and classes of the cell types, which group them into neurons and glia."""
    if "proportions" not in result.obsm:
        return
    types = result.obsm["proportions"].columns
    tables = [provenance.info(cohort).get("cell_types") for cohort in cohorts]
    fitting = [t.loc[types] for t in tables if t is not None and set(t.index) == set(types)]
    if not fitting:
        return
    stated = pd.concat(fitting).astype({"class": object})
    classes = stated["class"][stated["class"] != ""].groupby(level=0)
    if len(disputed := classes.nunique().loc[lambda counts: counts > 1]):
        raise ValueError(
            f"The cohorts' panels put {listing(disputed.index)} in different classes. Deconvolve "
            "them with one panel."
        )
    agreed = {
        "class": classes.first().reindex(types, fill_value="").infer_objects(),
        "overlapping": stated["overlapping"].groupby(level=0).any(),
    }
    provenance.update(result, cell_types=fitting[0].assign(**agreed))


def _record(result: AnnData, cohorts: Sequence[AnnData], arguments: dict[str, object]) -> None:
    records = [provenance.info(cohort) for cohort in cohorts]
    arrays = "+".join(dict.fromkeys(name for r in records for name in r["array"].split("+")))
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
    provenance.record(result, "merge", {**arguments, "cohorts": inputs})
