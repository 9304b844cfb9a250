"""Gene sets among the hits."""

from collections.abc import Collection
from functools import partial

import numpy as np
import pandas as pd

from pybrainmix._core.compute.threads import one_blas_thread
from pybrainmix._core.files import PathLike
from pybrainmix._core.messages import log
from pybrainmix._stats import Array
from pybrainmix._stats.enrichment import hit_chances, loci, poisson_binomial_tail
from pybrainmix._stats.intervals import count_within
from pybrainmix.io import _tracks
from pybrainmix.io._gene_sets import GeneSets, load_gene_sets
from pybrainmix.tl._biology.annotate import UPSTREAM, own_genes
from pybrainmix.tl._biology.genome_line import Line, require_build, stated_build
from pybrainmix.tl._biology.hits import Hits, chosen_rows, each_analysis
from pybrainmix.tl._biology.members import in_ensembl, memberships

_DENSE = 3
"""A cluster of so many probes can hold a region."""
_LOCUS_GAP = 50_000
"""Genes of one set that are no farther apart than this count once."""


@one_blas_thread()
def enrich(
    sites: pd.DataFrame,
    gene_sets: GeneSets = "go",
    *,
    selected: Collection[str] | None = None,
    regions: pd.DataFrame | None = None,
    fdr: float = 0.05,
    genes: PathLike | None = None,
    genome_build: str | None = None,
    encoding: str = "utf-8",
) -> pd.DataFrame:
    """Test which gene sets hold more hit genes than their numbers of probes would explain.

    A gene is hit if a hit lies in it or within 1,500 bases upstream. Its chance of that is fitted
    from its probes, and a set's hits are judged by the exact distribution of a sum of such chances.
    Neighbouring genes of one set count once, so that one region cannot carry a gene family.

    Parameters
    ----------
    sites
        A whole table of sites, with `chrom` and `pos`. Its tested probes are the background. Each
        cell type, contrast and stratum is tested by itself.
    gene_sets
        "go" (biological processes), "wikipathways", a GMT file, or a mapping from names to genes.
        Genes may be symbols, Entrez ids or Ensembl ids.
    selected
        The probes that are hits. By default they are those whose `fdr` is below `fdr`.
    regions
        A table of regions. The hits are then the probes in those whose `fdr`, or failing that
        `fwer`, is below `fdr`. A table with neither column counts whole.
    fdr
        The false discovery rate that makes a site or a region a hit.
    genes, genome_build
        As in `annotate`. A file that the table was annotated with is used here too.
    encoding
        That of your own files.

    Returns
    -------
    DataFrame
        A row for each `gene_set` that has a tested gene, the strongest first within each cell type
        and contrast: `n_genes` tested, `n_hits` among them, the separate places `n_loci` where
        those lie, the number of loci `expected`, `fold` (loci over expected), `p_value`, `fdr`
        (within a cell type and contrast), and the hit `genes`, joined by semicolons.
    """
    is_hit = chosen_rows(sites, selected, regions, fdr)
    if path := genes or sites.attrs.get("gene_file"):
        known = _whole_genes(own_genes(path, stated_build(sites), genome_build, encoding))
        members = memberships(load_gene_sets(gene_sets, encoding), [known["name"]])
    else:
        build = require_build(stated_build(sites), genome_build)
        known, members = _tracks.genes(build), in_ensembl(gene_sets, encoding, build)
    log.info("{:,} of the {:,} genes in the sets are known.".format(*members.attrs["known"]))
    line = Line.of(known)
    order, first, last = line.spans(known)
    strand = known["strand"].to_numpy()[order]
    first, last = first - UPSTREAM * (strand >= 0), last + UPSTREAM * (strand <= 0)
    by_start = np.argsort(first, kind="stable")
    known = known.iloc[order[by_start]].assign(start=first[by_start], end=last[by_start])
    sets, gene = members["gene_set"].array, known.index.get_indexer(members["gene"])
    pairs = np.sort((sets.codes.astype(np.int64) * len(known) + gene)[gene >= 0])
    test = partial(_test, known, sets.categories.to_numpy(object), *np.divmod(pairs, len(known)))
    table = each_analysis(sites, is_hit, line, test)
    if table.empty:
        raise ValueError("No gene of these sets has a probe that was tested.")
    return table


def _whole_genes(rows: pd.DataFrame) -> pd.DataFrame:
    """Join the transcripts of each gene."""
    parts = {"start": "min", "end": "max", "strand": "first"}
    return rows.groupby(["name", "chrom"], observed=True, as_index=False).agg(parts)


def _test(genes: pd.DataFrame, sets: Array, owner: Array, gene: Array, hits: Hits) -> pd.DataFrame:
    first, last = genes["start"].to_numpy(), genes["end"].to_numpy()
    probes = count_within(hits.pos, first, last)
    is_hit = count_within(hits.pos[hits.is_hit], first, last) > 0
    tested = probes > 0
    cluster, opening = hits.clusters(), hits.pos.searchsorted(first[tested])
    low, high = cluster[opening], cluster[opening + probes[tested] - 1]
    dense = count_within(np.flatnonzero(np.bincount(cluster) >= _DENSE), low, high)
    chance = np.zeros(len(genes))
    chance[tested] = hit_chances(is_hit[tested], probes[tested], high - low + 1, dense)

    present, owner = np.unique(owner[tested[gene]], return_inverse=True)
    gene = gene[tested[gene]]
    locus = loci(owner, first[gene], last[gene], _LOCUS_GAP)
    starts = np.flatnonzero(np.diff(locus, prepend=-1))
    locus_chance = 1 - np.multiply.reduceat(1 - chance[gene], starts)
    locus_hit = np.logical_or.reduceat(is_hit[gene], starts)

    count = partial(np.bincount, minlength=len(present))
    n_loci, expected = count(owner[starts][locus_hit]), count(owner[starts], locus_chance)
    n_hits = count(owner[is_hit[gene]])
    names = genes["name"].to_numpy()[gene[is_hit[gene]]].tolist()
    return pd.DataFrame(
        {
            "gene_set": sets[present],
            "n_genes": count(owner),
            "n_hits": n_hits,
            "n_loci": n_loci,
            "expected": expected,
            "fold": n_loci / np.where(expected > 0, expected, np.nan),
            "p_value": poisson_binomial_tail(locus_chance, count(owner[starts]), n_loci),
            "genes": [
                ";".join(sorted(names[end - n : end]))
                for end, n in zip(n_hits.cumsum(), n_hits, strict=True)
            ],
        }
    )
