"""Putting the page of `run` and `qc` together."""

from pathlib import Path

from pybrainmix._core import provenance
from pybrainmix.workflow.report import enrichment, figures, findings, genes, hits, methods, tables
from pybrainmix.workflow.report.composition import composition_test
from pybrainmix.workflow.report.rendering import render
from pybrainmix.workflow.results import Results

__all__ = ["render", "write_report"]


def write_report(results: Results, path: Path) -> None:
    """Write one HTML file that holds all its figures, and needs no network."""
    composition, analysis = composition_test(results), results.analysis
    sites, regions = tables.top_sites(results.sites), tables.top_regions(results.regions)
    record = provenance.info(results.adata)
    facts = ["{:,} samples × {:,} probes".format(*results.adata.shape)]
    facts += [
        x for x in (record["array"], record["genome_build"]) if x not in ("unknown", "custom")
    ]
    if analysis:
        facts.append(f"model {analysis.model}" + f", by {analysis.by}" * bool(analysis.by))
    found, near = [], None
    if tested := results.tested:
        near = genes.near_hits(tested.sites, tested.regions)
        found = [
            *hits.sites(tested.sites, sites),
            hits.regions(tested.regions, regions),
            genes.in_words(near, tested.biology),
        ]
        found += [enrichment.in_words(tested.biology)] * tested.biology.is_annotated
    render(
        "page.html.jinja",
        path,
        title=f"Effects of {analysis.variable}" if analysis else "Quality control",
        source=results.source,
        facts=facts,
        results=results,
        unit=tables.unit(results.sites),
        found=list(filter(None, found)),
        genes=None if near is None else genes.of_genes(near),
        pathways=enrichment.of_pathways(results.pathways),
        findings=findings.all_findings(results, composition),
        regions=tables.of_regions(regions),
        sites=tables.of_sites(sites),
        composition=tables.of_composition(results.adata, composition),
        checks=tables.of_checks(results.screened),
        figures=figures.all_figures(results, sites, regions),
        methods=methods.describe(results.adata),
    )
