"""Putting the page together."""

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
    render(
        "page.html.jinja",
        path,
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


def render(template: str, path: Path, **values: object) -> None:
    """Write a page from a template in this package. All values are escaped."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pybrainmix.workflow.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template(template).render(version=__version__, **values)
    # A file name that is not UTF-8 must not cost the results.
    path.write_text(page, "utf-8", errors="replace")
