"""`pybrainmix enrich`: from a folder of results to pathways and enhancers."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from pybrainmix.cli import options


def enrich(
    results: Annotated[
        Path,
        typer.Argument(metavar="RESULTS", help="A folder from run or meta.", show_default=False),
    ],
    out: options.OutFolder,
    gene_sets: Annotated[
        list[str] | None,
        typer.Option(help="go (the default), wikipathways or a GMT file; or several of these."),
    ] = None,
    hits: Annotated[
        Literal["sites", "regions"],
        typer.Option(case_sensitive=False, help="The significant sites, or the regions' probes."),
    ] = "sites",
    fdr: Annotated[
        float, typer.Option(help="The FDR that makes a site a hit, or the FWER for a region.")
    ] = 0.05,
    genes: Annotated[
        Path | None, typer.Option(help="A GTF, GFF3 or BED file, in place of Ensembl's genes.")
    ] = None,
    genome_build: Annotated[
        str | None, typer.Option(help="hg19 or hg38, where the results do not say.")
    ] = None,
    manifest: Annotated[
        str | None,
        typer.Option(help="Illumina's hg19 CSV file, to test enhancers in results on hg38."),
    ] = None,
    encoding: options.Encoding = "utf-8",
    force: options.Force = False,
    quiet: options.Quiet = False,
) -> None:
    """Test pathways and brain enhancers among the hits.

    Writes report.html, pathways.csv and, for positions on hg19, enhancers.csv.

    \b
    Example:
      pybrainmix enrich results/ --gene-sets go,wikipathways --out pathways/
    """
    from pybrainmix.workflow.enrich import Question, enrich

    sources = [
        name
        for given in gene_sets or []
        for name in ([given] if Path(given).is_file() else options.names([given]))
    ]
    asked = Question(sources or ["go"], hits, fdr, genes, genome_build, manifest, encoding)
    enrich(results, out, asked, force=force)
