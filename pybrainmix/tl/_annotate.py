"""The nearest gene."""

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import provenance
from pybrainmix._core.files import PathLike
from pybrainmix._core.genome import build_named_in
from pybrainmix._core.manifest.table import positions
from pybrainmix._core.messages import listing, log
from pybrainmix._core.provenance import UNKNOWN
from pybrainmix._stats import Array
from pybrainmix.io._bed import read_genes


def annotate(
    table: pd.DataFrame | AnnData, genes: PathLike, *, genome_build: str | None = None
) -> None:
    """Add each site's or region's nearest gene, in place.

    Parameters
    ----------
    table
        A table of sites or regions, or an AnnData, whose `var` is annotated. It gains
        `nearest_gene` and `gene_distance`, in bases from the gene's nearer end and 0 within it.
    genes
        A GTF, GFF3 or BED file, plain or gzipped.
    genome_build
        The file's build, where neither its heading nor its name states one. A build that differs
        from the table's is refused.
    """
    if isinstance(table, AnnData):
        ours, table = provenance.info(table)["genome_build"], table.var
    else:
        ours = table.attrs.get("genome_build") or " ".join(
            map(str, table.get("genome_build", [])[:1])
        )
    first, last = ("pos", "pos") if "pos" in table else ("start", "end")
    if not {"chrom", first, last} <= set(table):
        raise ValueError("annotate needs the columns chrom and pos, or chrom, start and end.")
    known, stated = read_genes(genes)
    ours, theirs = build_named_in(ours), build_named_in(genome_build or stated)
    if UNKNOWN in (ours, theirs):
        log.info("Cannot compare genome builds: the positions' is %s, the genes' %s.", ours, theirs)
    elif ours != theirs:
        raise ValueError(
            f"The positions are {ours}, but {genes} is {theirs}. Use genes for {ours}."
        )

    placed = positions(table["chrom"], table[first])
    start, end = (table[name].to_numpy(float, na_value=np.nan) for name in (first, last))
    if len(table) and not placed["chrom"].isin(known["chrom"]).any():
        raise ValueError(
            f"{genes} shares no chromosome with the table: {listing(known['chrom'].unique(), 3)}."
        )
    names, distances = np.full(len(table), None), np.full(len(table), np.nan)
    for chrom, on_chrom in known.sort_values("start").groupby("chrom", observed=True):
        rows = np.flatnonzero(placed["chrom"] == chrom)
        bounds = on_chrom["start"].to_numpy(), on_chrom["end"].to_numpy()
        nearest, distances[rows] = _nearest(start[rows], end[rows], *bounds)
        names[rows] = on_chrom["name"].to_numpy()[nearest]
    table["nearest_gene"] = pd.Categorical(names)
    table["gene_distance"] = pd.array(distances, "Int64")


def _nearest(start: Array, end: Array, gene_start: Array, gene_end: Array) -> tuple[Array, Array]:
    """Of sorted genes, choose between the next and the furthest-reaching one that has begun."""
    order = np.arange(len(gene_end))
    furthest = np.maximum.accumulate(order * (gene_end == np.maximum.accumulate(gene_end)))
    begun = gene_start.searchsorted(end, "right")
    options = np.stack([furthest[np.maximum(begun - 1, 0)], np.minimum(begun, order[-1])])
    gaps = np.maximum(np.maximum(gene_start[options] - end, start - gene_end[options]), 0)
    return gaps.argmin(axis=0).choose(options), gaps.min(axis=0)
