"""Putting the page of `run` and `qc` together."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from pybrainmix._core import provenance
from pybrainmix.workflow.report import (
    drivers,
    enrichment,
    figures,
    findings,
    genes,
    methods,
    portraits,
    tables,
    trust,
)
from pybrainmix.workflow.report.composition import composition_test
from pybrainmix.workflow.report.hits import Hits
from pybrainmix.workflow.report.rendering import render
from pybrainmix.workflow.results import Results

_UNCHECKED = (
    "The design's false-positive rate was not measured; in Python, results.fit.calibrate() does "
    "that. No check can rule out a cause that was not recorded."
)


class Groundwork(NamedTuple):
    """The slow parts of the page. They need no regions, and so can be made meanwhile."""

    figures: dict[str, list[tuple[figures.Plan, str]]]
    driving: pd.DataFrame | None
    power: tables.Finding | None


def groundwork(results: Results) -> Groundwork:
    """Draw the figures, and find the drivers and the power."""
    tested = results.tested
    return Groundwork(
        figures.all_figures(results, tables.top_sites(tested.sites) if tested else None),
        drivers.find(tested.adata if tested else results.adata),
        trust.power(trust.detectable_in(tested), tested.sites) if tested else None,
    )


def write_report(results: Results, path: Path, made: Groundwork | None = None) -> None:
    """Write one HTML file that holds all its figures, and needs no network."""
    tested, record = results.tested, provenance.info(results.adata)
    made = made or groundwork(results)
    composition, driving = composition_test(results), made.driving
    checked = list(findings.all_findings(results, composition, driving))
    known = [record[key] for key in ("array", "genome_build")]
    facts = ["{:,} samples × {:,} probes".format(*results.adata.shape)]
    facts += [fact for fact in known if fact not in (provenance.UNKNOWN, "custom")]
    title, hits, answer = "Quality control", None, None
    if tested:
        analysis, hits = tested.analysis, Hits(tested.sites, tested.regions, tested.biology)
        title = f"Effects of {analysis.variable}"
        facts.append(f"model {analysis.model}" + f", by {analysis.by}" * bool(analysis.by))
        answer = {
            "question": findings.question(tested),
            "found": hits.in_words(),
            "trust": trust.verdict(checked, _UNCHECKED),
            "power": made.power,
            "unit": tables.unit(tested.sites),
            "regions": tables.of_regions(hits.top_regions),
            "sites": tables.of_sites(hits.top_sites),
            "genes": genes.of_genes(hits.genes),
            "pathways": enrichment.of_pathways(results.pathways),
            "sketches": portraits.of_hits(tested, hits.top_sites, hits.top_regions),
        }
    render(
        "page.html.jinja",
        path,
        title=title,
        source=results.source,
        facts=facts,
        analysis=results.analysis,
        answer=answer,
        findings=checked,
        composition=tables.of_composition(results.adata, composition),
        drivers=drivers.heat_map(driving),
        checks=tables.of_checks(results.screened),
        figures=made.figures,
        methods=methods.describe(results.adata, composition is not None, driving is not None),
    )
