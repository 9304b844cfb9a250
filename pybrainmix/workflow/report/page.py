"""Putting the page together."""

from importlib.resources import files
from pathlib import Path

import jinja2

from pybrainmix import __version__
from pybrainmix._core import provenance
from pybrainmix.workflow.report import figures, findings, methods, tables
from pybrainmix.workflow.report.composition import composition_test
from pybrainmix.workflow.results import Results


def write_report(results: Results, path: Path) -> None:
    """Write one HTML file that holds all its figures, and needs no scripts and no network."""
    composition = composition_test(results)
    sites, regions = tables.top_sites(results.sites), tables.top_regions(results.regions)
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = files("pybrainmix.workflow.report").joinpath("page.html.jinja").read_text("utf-8")
    page = environment.from_string(template).render(
        version=__version__,
        results=results,
        unit=tables.unit(results.sites),
        record=provenance.info(results.adata),
        findings=findings.all_findings(results, composition, sites, regions),
        regions=tables.of_regions(regions),
        sites=tables.of_sites(sites),
        composition=tables.of_composition(results.adata, composition),
        checks=tables.of_checks(results.screened),
        figures=figures.all_figures(results, sites, regions),
        methods=methods.describe(results.adata),
    )
    # A file name that is not UTF-8 must not cost the results.
    path.write_text(page, "utf-8", errors="replace")
