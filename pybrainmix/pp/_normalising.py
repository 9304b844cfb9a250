"""What the normalisations share: which may follow which, and what becomes of a failed sample."""

import re
from collections.abc import Mapping

import numpy as np
from anndata import AnnData

from pybrainmix._core import provenance
from pybrainmix._core.messages import listing, log, option, warn
from pybrainmix._stats import Array

# Corrections of background and dye, under our name and those that R's packages record.
_CORRECTION = re.compile(
    r"(?i)^(noob|illumina|lumimethy[bc]|normalizemethylumiset)$|bgcorr|background|dye.bias"
)


def require_unnormalised(adata: AnnData, method: str) -> None:
    """Refuse data that has been through more than a correction of background and dye."""
    if done := [name for name in provenance.normalisations(adata) if not _CORRECTION.search(name)]:
        raise ValueError(
            f"This data has been through {listing(done)}, and {method} would normalise it twice. "
            "Use it as it is, or read the raw data again."
        )


def require_two_samples(adata: AnnData, method: str) -> None:
    """Refuse a sample on its own."""
    if adata.n_obs < 2:
        raise ValueError(f"{method} normalises samples to each other, so it needs at least two.")


def type_one(adata: AnnData, method: str) -> Array:
    """Tell which probes have the design of type I."""
    if "design" not in adata.var:
        raise ValueError(
            f"{method} needs each probe's type in var['design']. Read the data with "
            + option("manifest")
            + "."
        )
    design = adata.var["design"]
    if (unknown := ~design.isin(["I", "II"])).any():
        raise ValueError(
            f"var['design'] is neither 'I' nor 'II' for {listing(design.index[unknown])}. "
            "Use the array's own manifest, or leave those probes out."
        )
    return (design == "I").to_numpy()


def columns(mask: Array) -> slice | Array:
    """Return a mask's columns: if consecutive, as a slice, which selects without a copy."""
    found = np.flatnonzero(mask)
    return slice(found[0], found[-1] + 1) if found[-1] - found[0] + 1 == len(found) else found


def require_chromosomes(adata: AnnData, method: str) -> None:
    """Refuse data in which X and Y cannot be told from the autosomes."""
    if "chrom" not in adata.var or adata.var["chrom"].isna().all():
        raise ValueError(
            f"{method} needs each probe's chromosome in var['chrom']. Read the data with "
            + option("manifest")
            + "."
        )


def report_failures(adata: AnnData, method: str, failed: Array, cause: str) -> list[str]:
    """Name the samples that a method could not fit, and refuse to go on with none."""
    names = list(adata.obs_names[failed])
    if failed.all():
        raise ValueError(f"{method} can fit none of the samples ({listing(names, 3)}): {cause}.")
    if names:
        warn(f"{method} cannot fit {listing(names)}: {cause}. Their betas are now missing.")
    return names


def mark(adata: AnnData, method: str, arguments: Mapping[str, object], failed: list[str]) -> None:
    """Record a finished normalisation."""
    provenance.record(adata, method, {**arguments, "failed_samples": failed})
    provenance.mark_normalised(adata, method)
    log.info("%s normalised %d samples.", method, adata.n_obs - len(failed))
