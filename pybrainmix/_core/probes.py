"""What a probe's name and chromosome say about it."""

import numpy as np
import pandas as pd

from pybrainmix._stats import Array

# EPICv2 appends the strand (Top or Bottom), the conversion (Converted or Opposite), the design
# type and a replicate number.
_SUFFIX = r"_[TB][CO][12]\d+$"


def base_names(probes: pd.Index) -> pd.Index:
    """Probe names without their EPICv2 suffixes; replicates of one site share a base name.

    Examples
    --------
    >>> base_names(pd.Index(["cg00002033_TC11", "cg00000029", "region_12"])).tolist()
    ['cg00002033', 'cg00000029', 'region_12']
    """
    probes = probes.astype(str)
    # Looking for a suffix's underscore is twenty times as quick as stripping none.
    return (
        probes.str.replace(_SUFFIX, "", regex=True) if "_" in "".join(probes.tolist()) else probes
    )


def on_chromosomes(var: pd.DataFrame, *names: str) -> Array:
    """Tell which probes lie on these chromosomes ("X", "Y"). Without positions, none does."""
    if "chrom" not in var:
        return np.zeros(len(var), bool)
    return var["chrom"].isin([*names, *(f"chr{name}" for name in names)]).to_numpy(bool)
