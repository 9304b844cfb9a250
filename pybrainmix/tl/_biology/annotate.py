"""Genes and CpG islands."""

from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import provenance
from pybrainmix._core.files import PathLike
from pybrainmix._core.genome import build_named_in
from pybrainmix._core.messages import listing, log
from pybrainmix._core.provenance import UNKNOWN
from pybrainmix._stats import Array
from pybrainmix._stats.intervals import nearest
from pybrainmix.io import _tracks
from pybrainmix.io._bed import read_genes
from pybrainmix.tl._biology.genome_line import Line, require_build, stated_build

UPSTREAM, DOWNSTREAM = 1500, 500
"""How far a promoter reaches from a gene's start. Illumina's TSS1500 reaches as far upstream."""
_FEATURES = "promoter", "body", "intergenic"
_ISLAND_CLASSES = "island", "shore", "shelf", "open sea"
_ISLAND_REACH = np.array([0, 2000, 4000])


def annotate(
    table: pd.DataFrame | AnnData,
    genes: PathLike | None = None,
    *,
    genome_build: str | None = None,
    encoding: str = "utf-8",
) -> None:
    """Add each site's or region's nearest gene and its place among the CpG islands, in place.

    Parameters
    ----------
    table
        A table of sites or regions, or an AnnData, whose `var` is annotated.
    genes
        A GTF, GFF3 or BED file of your own, plain or gzipped. By default Ensembl's genes and
        UCSC's islands are downloaded, for hg19 or hg38 as the table says.
    genome_build
        The build, where the table does not state one. With `genes` it is that file's build, where
        neither its heading nor its name states one. Builds that differ are refused.
    encoding
        That of `genes`.

    Notes
    -----
    The table gains `nearest_gene`; `gene_distance`, in bases from the gene's nearer end and 0
    within it; `gene_feature` ("promoter", "body" or "intergenic"), if the genes have strands; and,
    without `genes`, `island` ("island", "shore", "shelf" or "open sea").
    """
    frame = table.var if isinstance(table, AnnData) else table
    is_data = isinstance(table, AnnData)
    stated = provenance.info(table)["genome_build"] if is_data else stated_build(frame)
    if genes is None:
        build = require_build(stated, genome_build)
        columns = gene_columns(frame, _tracks.genes(build))
        columns["island"] = island_classes(frame, build)
    else:
        columns = gene_columns(frame, own_genes(genes, stated, genome_build, encoding))
    if {"nearest_gene", "gene_feature"} <= set(frame) and "gene_feature" not in columns:
        del frame["gene_feature"]  # It spoke of the earlier genes.
    for name, values in columns.items():
        frame[name] = values
    if is_data:
        return
    if genes is None:
        frame.attrs.pop("gene_file", None)
        frame.attrs["genome_build"] = build
    else:
        frame.attrs["gene_file"] = str(Path(genes).expanduser().absolute())


def own_genes(path: PathLike, stated: str, given: str | None, encoding: str) -> pd.DataFrame:
    """Read a user's genes, unless they are known to be of another build than the positions."""
    genes, named = read_genes(path, encoding)
    ours, theirs = build_named_in(stated), build_named_in(given or named)
    if UNKNOWN in (ours, theirs):
        log.info("Cannot compare genome builds: the positions' is %s, the genes' %s.", ours, theirs)
    elif ours != theirs:
        raise ValueError(f"The positions are {ours}, but {path} is {theirs}. Use genes for {ours}.")
    return genes


def around_start(genes: pd.DataFrame, first: Array, last: Array, upstream: int) -> list[Array]:
    """Return the ends of the stretch from `upstream` of each gene's start to just within it."""
    forward = genes["strand"].to_numpy() >= 0
    return [
        np.where(forward, first - upstream, np.maximum(last - DOWNSTREAM, first)),
        np.where(forward, np.minimum(first + DOWNSTREAM, last), last + upstream),
    ]


def gene_columns(table: pd.DataFrame, genes: pd.DataFrame) -> dict[str, object]:
    """Return the nearest gene of each row, its distance, and the part of it that the row is in."""
    line = Line.of(genes)
    rows, start, end = line.spans(table)
    if len(table) and not len(rows):
        raise ValueError(
            f"The genes ({listing(line.chromosomes, 3)}) share no chromosome with the table."
        )
    order, first, last = line.spans(genes)
    genes = genes.iloc[order]
    gene, distance = nearest(start, end, first, last)
    if "preferred" in genes:
        # Among genes as near, a protein-coding one wins, and above all one that starts here.
        coding = np.flatnonzero(genes["preferred"])
        for low, high in ([first, last], around_start(genes, first, last, 0)):
            better, gap = nearest(start, end, low[coding], high[coding])
            gene = np.where(gap == distance, coding[better], gene)

    is_used = np.bincount(gene, minlength=len(genes)) > 0
    codes, names = pd.factorize(genes["name"][is_used], sort=True)
    found = _spread(codes[is_used.cumsum()[gene] - 1], rows, len(table), names)
    distances = np.zeros(len(table), np.int64)
    distances[rows] = distance
    columns = {
        "nearest_gene": found,
        "gene_distance": pd.arrays.IntegerArray(distances, found.codes < 0),
    }
    if genes["strand"].any():
        low, high = around_start(genes, first, last, UPSTREAM)
        in_promoter = (start <= high[gene]) & (end >= low[gene])
        unstranded = genes["strand"].to_numpy()[gene] == 0
        feature = np.select([unstranded, in_promoter, distance == 0], [-1, 0, 1], 2)
        columns["gene_feature"] = _spread(feature, rows, len(table), _FEATURES)
    return columns


def island_classes(table: pd.DataFrame, build: str) -> pd.Categorical:
    """Class each row by its nearest island. Rows on no chromosome get no class."""
    islands = _tracks.islands(build)
    line = Line.of(islands)
    rows, start, end = line.spans(table)
    _, first, last = line.spans(islands)
    # Illumina's classes come from setting 1-based positions against 0-based islands.
    _, gap = nearest(start, end, first - 1, last - 1)
    return _spread(_ISLAND_REACH.searchsorted(gap), rows, len(table), _ISLAND_CLASSES)


def _spread(codes: Array, rows: Array, size: int, labels: object) -> pd.Categorical:
    every = np.full(size, -1)
    every[rows] = codes
    return pd.Categorical.from_codes(every, labels)
