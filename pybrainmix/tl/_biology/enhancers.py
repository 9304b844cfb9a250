"""The enhancers of brain cell types among the hits."""

from collections.abc import Collection
from functools import partial

import numpy as np
import pandas as pd

from pybrainmix._core.manifest import ManifestLike
from pybrainmix._core.messages import log, option
from pybrainmix._core.probes import base_names
from pybrainmix._manifests import load_manifest
from pybrainmix._stats import Array
from pybrainmix._stats.enrichment import stratified_tail
from pybrainmix._stats.intervals import count_within, covered
from pybrainmix.io import _tracks
from pybrainmix.io._tracks import ENHANCER_BUILD
from pybrainmix.tl._biology.annotate import island_classes
from pybrainmix.tl._biology.genome_line import Line, require_build, stated_build
from pybrainmix.tl._biology.hits import Hits, chosen_rows, each_analysis, probe_names

_LOCUS_GAP = 5000
"""Hits no farther apart than this count once."""
_CROWDING = np.array([1, 2, 4, 8, 16])
"""The limits of the classes of how many probes lie together."""


def enrich_enhancers(
    sites: pd.DataFrame,
    *,
    selected: Collection[str] | None = None,
    regions: pd.DataFrame | None = None,
    fdr: float = 0.05,
    manifest: ManifestLike | None = None,
    genome_build: str | None = None,
) -> pd.DataFrame:
    """Test whether each cell type's hits lie in the enhancers of four brain cell types.

    The enhancers are those of Nott et al. (2019). Hits within 5,000 bases of each other are one
    locus, for which the strongest stands. These are compared, by an exact test, with the tested
    probes of the same island class that have about as many neighbours.

    Parameters
    ----------
    sites, selected, regions, fdr
        As in `enrich`.
    manifest
        Illumina's hg19 manifest for the 450K or EPIC array. The enhancers are on hg19, so a table
        on hg38 needs it: the probes are then placed by their names.
    genome_build
        The table's build, where it does not state one.

    Returns
    -------
    DataFrame
        A row for each kind of `enhancers` (neuron, oligodendrocyte, microglia, astrocyte) within
        each cell type and contrast: the number of loci `n_tested`, the `n_loci` of them in such an
        enhancer, the number `expected`, `fold` (loci over expected), `p_value` and `fdr`.
    """
    is_hit = chosen_rows(sites, selected, regions, fdr)
    if manifest is not None:
        sites = _placed_by_name(sites, manifest)
    elif (build := require_build(stated_build(sites), genome_build)) != ENHANCER_BUILD:
        raise ValueError(
            f"The positions are {build}, but the enhancers are {ENHANCER_BUILD}. Pass Illumina's "
            f"{ENHANCER_BUILD} manifest (its CSV file for the 450K or EPIC array) with "
            + option("manifest")
            + ", and the probes will be placed by their names."
        )
    enhancers = _tracks.enhancers()
    line = Line.of(enhancers["neuron"])
    spans = {name: line.spans(table)[1:] for name, table in enhancers.items()}
    island = island_classes(sites, ENHANCER_BUILD).codes.astype(int)
    p = sites["p_value"].to_numpy(float, na_value=1) if "p_value" in sites else np.ones(len(sites))
    return each_analysis(sites, is_hit, line, partial(_test, spans, island, p))


def _placed_by_name(sites: pd.DataFrame, source: ManifestLike) -> pd.DataFrame:
    manifest = load_manifest(source)
    if manifest.genome_build != ENHANCER_BUILD or "pos" not in manifest.probes:
        raise ValueError(
            f"This manifest's build is {manifest.genome_build}, but the enhancers are "
            f"{ENHANCER_BUILD}. Give the path of Illumina's CSV file for the 450K or EPIC array."
        )
    placed = manifest.probes[["chrom", "pos"]].reindex(base_names(probe_names(sites)))
    log.info("The manifest places %.0f%% of the probes.", 100 * placed["pos"].notna().mean())
    return sites.assign(chrom=placed["chrom"].array, pos=placed["pos"].array)


def _test(
    spans: dict[str, tuple[Array, Array]], island: Array, p: Array, hits: Hits
) -> pd.DataFrame:
    pos, cluster = hits.pos, hits.clusters()
    # A crowded probe is less likely than a lone one to stand for its locus, so match on that too.
    stratum = island[hits.rows]
    for crowd in (
        np.bincount(cluster)[cluster],
        count_within(pos, pos - _LOCUS_GAP, pos + _LOCUS_GAP),
    ):
        stratum = stratum * (len(_CROWDING) + 1) + _CROWDING.searchsorted(crowd)
    leads = _leads(np.flatnonzero(hits.is_hit), pos, p[hits.rows])
    sizes = np.bincount(stratum)
    drawn = np.bincount(stratum[leads], minlength=len(sizes))

    rows = []
    for name, (first, last) in spans.items():
        inside = covered(pos, first, last)
        marked, found = np.bincount(stratum[inside], minlength=len(sizes)), inside[leads].sum()
        expected = drawn @ (marked / np.maximum(sizes, 1))
        rows.append(
            {
                "enhancers": name,
                "n_tested": len(leads),
                "n_loci": found,
                "expected": expected,
                "fold": found / expected if expected else np.nan,
                "p_value": stratified_tail(sizes, marked, drawn, found),
            }
        )
    return pd.DataFrame(rows)


def _leads(hits: Array, pos: Array, p: Array) -> Array:
    """Return each locus's strongest hit. A hash breaks ties, as the first would favour edges."""
    locus = np.cumsum(np.diff(pos[hits], prepend=0) > _LOCUS_GAP)
    order = np.lexsort([pd.util.hash_array(pos[hits]), p[hits], locus])
    return hits[order[np.unique(locus, return_index=True)[1]]]
