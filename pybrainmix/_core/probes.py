"""What a probe's name and chromosome say about it."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd

from pybrainmix._core.manifest.published import ARRAYS, read_probes
from pybrainmix._core.manifest.table import base_names
from pybrainmix._core.supplements import supplement
from pybrainmix._stats import Array

__all__ = ["base_names", "on_chromosomes", "renamed_sites", "site_names"]


def site_names(probes: pd.Index, older: pd.Series | None = None) -> pd.Index:
    """Name each probe's site as all arrays do, for matching probes across them.

    That is the base name, or the older probe's name where EPICv2 measures its site under a new
    one. `older` is `var["older_name"]`, which comes from Illumina's manifest. Without it, the
    published positions tell which probes with a suffix were renamed.

    Examples
    --------
    >>> probes = pd.Index(["cg11707779_TC21", "cg00002033_TC11"])
    >>> site_names(probes, pd.Series(["cg14361627", None])).tolist()
    ['cg14361627', 'cg00002033']
    """
    bases = base_names(probes)
    if older is None:
        if bases is probes or bases.equals(probes):
            return bases
        older = _published_renames().reindex(bases)
    return bases.where(older.isna().to_numpy(), older.to_numpy(object))


@cache
def _published_renames() -> pd.Series:
    arrays = [ARRAYS[name] for name in ("EPICv2", "EPIC", "450K")]
    table = supplement(
        "the older names of the probes that EPICv2 renamed",
        [file for array in arrays for file in (array.ordering, array.coordinates)],
        lambda: renamed_sites(read_probes(arrays[0]), [read_probes(a) for a in arrays[1:]]),
    )
    return pd.Series(dtype=object) if table is None else table.set_index("name")["older_name"]


def renamed_sites(new: pd.DataFrame, older: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Pair each `name` that only the new array has with the `older_name` that lost its site to it.

    The tables have `probe`, `chrom`, `pos` and `mapping_quality`. A probe of quality 0 fits several
    places equally well, so its position proves nothing. Earlier tables are preferred.
    """
    new = new.assign(name=base_names(pd.Index(new["probe"])))
    old = pd.concat(older).rename(columns={"probe": "older_name"})
    arrived, gone = (
        table.loc[
            ~table[own].isin(other) & table["pos"].notna() & (table["mapping_quality"] > 0),
            [own, "chrom", "pos"],
        ].astype({"chrom": str})
        for table, own, other in (
            (new, "name", old["older_name"]),
            (old, "older_name", new["name"]),
        )
    )
    pairs = arrived.merge(gone.drop_duplicates(["chrom", "pos"]), on=["chrom", "pos"])
    # A genotyping probe may sit on a CpG, and does not measure its methylation.
    pairs = pairs[pairs["name"].str[:2] == pairs["older_name"].str[:2]]
    return pairs[["name", "older_name"]].drop_duplicates("name", ignore_index=True)


def on_chromosomes(var: pd.DataFrame, *names: str) -> Array:
    """Tell which probes lie on these chromosomes ("X", "Y") or on their alternate contigs.

    Without positions, none does.
    """
    if "chrom" not in var:
        return np.zeros(len(var), bool)
    chrom = pd.Categorical(var["chrom"])
    own = chrom.categories.astype(str).str.replace(r"^chr|_.*", "", regex=True)
    return np.append(own.isin(names), False)[chrom.codes]
