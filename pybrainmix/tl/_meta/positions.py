"""Positions and genes from whichever cohort has them, on one genome build."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pybrainmix._core.manifest.table import positions
from pybrainmix._core.messages import listing, log, option, warn
from pybrainmix._core.provenance import UNKNOWN
from pybrainmix._stats import Array

# Annotations of one build differ at a few probes; those of two builds at nearly all.
_AGREEMENT = 0.9


def annotation(
    tables: Mapping[str, pd.DataFrame],
    places: Mapping[str, Array],
    size: int,
    builds: Mapping[str, str | None],
    wanted: str | None,
) -> tuple[pd.DataFrame, str]:
    """Return `chrom`, `pos` and `gene` for the pooled rows, where known, and the build.

    By default that is the stated build that places most rows. A cohort that states none gives
    positions only if it agrees with that build at the sites that they share.
    """
    placed = {name: table for name, table in tables.items() if {"chrom", "pos"} <= set(table)}
    covered: dict[str, Array] = {}
    for name, table in placed.items():
        if build := builds[name]:
            rows = places[name][table["pos"].notna().to_numpy()]
            covered.setdefault(build, np.zeros(size, bool))[rows] = True
    if wanted is not None and wanted not in covered:
        raise ValueError(
            "No cohort has positions on "
            + option("genome_build", wanted)
            + (f". They are on {listing(covered)}." if covered else ". None states its build.")
        )
    build = wanted or max(covered, key=lambda each: covered[each].sum(), default=None)

    chrom, pos, columns = np.full(size, None, object), np.zeros(size, int), {}
    for name in sorted(placed, key=lambda name: builds[name] is None):
        at = places[name]
        if builds[name] not in (build, None) or pos[at].all():
            continue
        own = positions(placed[name]["chrom"], placed[name]["pos"])
        new = own["pos"].to_numpy(int, na_value=0)
        both, lacking = (new > 0) & (pos[at] > 0), (new > 0) & (pos[at] == 0)
        agrees = np.count_nonzero(new[both] == pos[at[both]]) > _AGREEMENT * both.sum()
        if both.any() and not agrees and builds[name]:
            warn(f"Cohort {name}'s positions differ from the others' on {build}, and are not used.")
        if pos.any() and not agrees and (both.any() or not builds[name]):
            continue
        chrom[at[lacking]], pos[at[lacking]] = own["chrom"].to_numpy(object)[lacking], new[lacking]
    if placed:
        columns = {"chrom": pd.Categorical(chrom), "pos": pd.arrays.IntegerArray(pos, pos == 0)}
    if len(covered) > 1:
        log.info(
            "The cohorts are on %s. Positions are on %s, which places %s of %s rows.",
            *(listing(covered), build, f"{np.count_nonzero(pos):,}", f"{size:,}"),
        )
    if any("gene" in table for table in tables.values()):
        columns["gene"] = _genes(tables, places, size)
    return pd.DataFrame(columns, pd.RangeIndex(size)), build or UNKNOWN


def _genes(tables: Mapping[str, pd.DataFrame], places: Mapping[str, Array], size: int) -> Array:
    genes, found = np.full(size, None, object), np.zeros(size, bool)
    for name, table in tables.items():
        if "gene" in table:
            lacking = np.flatnonzero(~found[places[name]])
            own = table["gene"].iloc[lacking].astype(object).to_numpy(na_value="")
            at = places[name][lacking[own != ""]]
            genes[at], found[at] = own[own != ""], True
    return genes
