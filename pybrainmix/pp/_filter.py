"""Dropping probes by what they are, whatever they read."""

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import container, provenance
from pybrainmix._core.files import PathLike
from pybrainmix._core.messages import listing, log, warn
from pybrainmix._core.probes import base_names, on_chromosomes
from pybrainmix._stats import Array
from pybrainmix.io._lists import read_names
from pybrainmix.pp._masks import masked


def filter_probes(
    adata: AnnData,
    *,
    sex_chromosomes: bool = True,
    non_cpg: bool = True,
    cross_hybridising: bool = True,
    snps: bool = True,
    exclude: PathLike | Iterable[str] | None = None,
    encoding: str = "utf-8",
) -> AnnData:
    """Drop the probes that studies usually leave out.

    Each array has masks of its own, which tell EPICv2's replicates apart. The lists made for 450K
    and EPIC apply to every array, by base name. All are downloaded once.

    Parameters
    ----------
    adata
        Run `qc` first: its check of sex needs X and Y.
    sex_chromosomes
        Drop the probes on X and Y. Needs `var["chrom"]`.
    non_cpg
        Drop the probes whose names start with "ch." or "nv-".
    cross_hybridising
        Drop those that do not map to one place: those listed by Chen, Price, McCartney, Pidsley,
        Peters or Zhou et al., those on no chromosome (chr0), and those with a mapping quality
        under 40.
    snps
        Drop those with a common variant at the CpG or the extension base, by dbSNP 147 or
        Pidsley et al., and those in Zhou et al.'s masks of common variants.
    exclude
        More probes to drop: names, or a text file or workbook in which every name counts.
    encoding
        That of the text file.

    Returns
    -------
    AnnData
        A new object. Its recorded step counts the probes that each filter names.
    """
    container.betas(adata)
    masks = {}
    if sex_chromosomes:
        if "chrom" not in adata.var:
            raise ValueError(
                "The probes have no chromosomes. Read the data with manifest=, or pass "
                "sex_chromosomes=False."
            )
        masks["sex_chromosomes"] = on_chromosomes(adata.var, "X", "Y")
    if non_cpg:
        masks["non_cpg"] = np.isin(np.asarray(adata.var_names, dtype="U3"), ["ch.", "nv-"])
    if exclude is not None:
        masks["exclude"] = _own_list(adata.var_names, exclude, encoding)
    wanted = {"cross_hybridising": cross_hybridising, "snps": snps}
    published = masked(adata, [reason for reason, on in wanted.items() if on])
    masks |= published.probes

    dropped = np.any([np.zeros(adata.n_vars, bool), *masks.values()], axis=0)
    counts = {name: int(mask.sum()) for name, mask in masks.items()}
    named = ", ".join(f"{name}: {count:,}" for name, count in counts.items())
    if dropped.all():
        raise ValueError(f"filter_probes would remove every probe ({named}). Turn a filter off.")
    result = container.subset(adata, np.ones(adata.n_obs, bool), ~dropped)
    arguments = {
        "sex_chromosomes": sex_chromosomes,
        "non_cpg": non_cpg,
        **wanted,
        "exclude": exclude if isinstance(exclude, str | os.PathLike) else exclude is not None,
    }
    outcome = {
        "removed_probes": int(dropped.sum()),
        "removed_by": counts,
        "masks": published.sources,
    }
    provenance.record(result, "filter_probes", arguments | outcome)
    log.info("Removed %d of %d probes (%s).", dropped.sum(), adata.n_vars, named)
    return result


def _own_list(probes: pd.Index, source: PathLike | Iterable[str], encoding: str) -> Array:
    """A base name takes all its replicates. A suffixed name takes its own probe, on any array."""
    if isinstance(source, str | os.PathLike):
        source = read_names(Path(source).expanduser(), encoding)
    names = pd.Index([str(name).strip() for name in source], dtype=object)
    wanted = names.str.lower()
    mask = base_names(probes).str.lower().isin(wanted)
    mask |= probes.str.lower().isin(wanted.append(base_names(names.str.upper()).str.lower()))
    if not mask.any():
        warn(f"The list to exclude names none of this data's probes: {listing(names, 3)}.")
    return mask
