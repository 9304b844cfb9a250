"""The probes that `run` does not test: those that cross-hybridise, or read a common variant."""

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import provenance
from pybrainmix._core.manifest import ARRAYS
from pybrainmix._core.messages import log, message_of, option
from pybrainmix.pp._masks import REASONS, masked

# Illumina's arrays use at most 4% of the numbers up to their highest. Invented ones count up.
_DENSEST_NUMBERING = 0.2
_KEEP = option("keep_masked_probes", True)


def unreliable(adata: AnnData) -> pd.Index:
    """Return the probes that the published lists name. Invented arrays need no lists."""
    if not has_illumina_names(adata):
        log.info("The probes are not those of an Illumina array, so none is masked.")
        return adata.var_names[:0]
    try:
        flags = np.any(list(masked(adata, REASONS).probes.values()), axis=0)
    except OSError as error:
        raise OSError(
            "Unreliable probes could not be masked. "
            + message_of(error)
            + " Or pass "
            + _KEEP
            + "."
        ) from error
    if flags.all():
        raise ValueError("Every probe cross-hybridises or lies on a SNP. Pass " + _KEEP + ".")
    return adata.var_names[flags]


def mark(adata: AnnData, probes: pd.Index) -> None:
    """Flag the masked probes in `var`. They stay in the data, as a panel may need them."""
    adata.var["qc_masked"] = flags = adata.var_names.isin(probes)
    provenance.record(adata, "mask_probes", {"masked_probes": int(flags.sum())})
    if flags.any():
        log.info(
            f"{flags.sum():,} of {len(flags):,} probes cross-hybridise or lie on a SNP, and are "
            "not tested. Pass " + _KEEP + " to test them."
        )


def has_illumina_names(adata: AnnData) -> bool:
    """Tell the probes of a real array from invented ones, without a download."""
    array = provenance.info(adata)["array"]
    if array in ARRAYS:
        return True
    names = adata.var_names[adata.var_names.str.match(r"(?i)cg\d{8}")]
    if names.empty:
        return False
    if array == "custom" and any(step.name == "simulate" for step in provenance.steps(adata)):
        return False
    return len(names) < _DENSEST_NUMBERING * int(names.str[2:10].max())
