"""Pathways and enhancers in words and tables, and the report of `pybrainmix enrich`."""

from pathlib import Path

import pandas as pd

from pybrainmix import __version__
from pybrainmix._core.messages import listing
from pybrainmix.workflow import strata
from pybrainmix.workflow.biology import Biology
from pybrainmix.workflow.report import methods
from pybrainmix.workflow.report.references import cited
from pybrainmix.workflow.report.rendering import render
from pybrainmix.workflow.report.tables import (
    ALPHA,
    Finding,
    Table,
    count,
    labels,
    leading,
    of_warnings,
    p_value,
)

_NAMED = 3


def write_report(
    source: str,
    hits: str,
    pathways: pd.DataFrame,
    enhancers: pd.DataFrame | None,
    warnings: list[str],
    path: Path,
) -> None:
    """Write the page of `enrich`. `hits` says what counted as one."""
    found = [in_words(Biology(True, pathways), hits)]
    sentences = [methods.gene_sets(list(pathways["collection"].unique()), f"the {hits}")]
    if enhancers is not None:
        found.append(_enhancers_in_words(enhancers))
        sentences.append(methods.ENHANCERS)
    elif len(pathways):
        text = "That takes their files, and positions on hg19 or Illumina's hg19 --manifest."
        found.append(Finding("Enhancers", "", "note", "Brain enhancers were not tested.", text))
    sentences.append(f"The analysis used pybrainmix {__version__}.")
    render(
        "enrichment.html.jinja",
        path,
        title="Pathways among the hits",
        source=source,
        facts=[hits],
        found=found,
        findings=of_warnings(warnings),
        pathways=of_pathways(pathways),
        enhancers=None if enhancers is None else _of_enhancers(enhancers),
        methods=cited(sentences if len(pathways) else ["There were no hits to test."]),
    )


def in_words(biology: Biology, hits: str = "significant sites") -> Finding:
    """Say which gene sets hold more hits than chance would put there."""
    if (table := biology.pathways) is None:
        return Finding("Pathways", "", "note", "Pathways were not tested.", biology.missing)
    if table.empty:
        return Finding("Pathways", "", "note", f"Pathways were not tested, as there are no {hits}.")
    called = table[table["fdr"] < ALPHA].sort_values("p_value").drop_duplicates("gene_set")
    tested = count(table["gene_set"].nunique(), "gene set")
    section = "top-pathways" * bool(table["n_hits"].any())
    if called.empty:
        headline = f"None of {tested} is enriched among the {hits}, at an FDR of {ALPHA}."
        return Finding("Pathways", section, "note", headline)
    verb = "is" if len(called) == 1 else "are"
    headline = (
        f"{len(called):,} of {tested} {verb} enriched among the {hits}, at an FDR of {ALPHA}."
    )
    first = called.head(_NAMED)
    names = first["gene_set"] + ", in " + strata.named(first)
    text = f"The strongest {verb} {'; '.join(names)}."
    return Finding("Pathways", section, "note", headline, text)


def of_pathways(table: pd.DataFrame | None) -> Table | None:
    """Lay out the strongest gene sets."""
    if table is None or not (has_hits := table["n_hits"] > 0).any():
        return None
    table = table[has_hits].sort_values(["fdr", "p_value"], kind="stable")
    top = leading(table, table["fdr"] < ALPHA, 100)
    words = {"Gene set": list(top["gene_set"])}
    if "collection" in top and table["collection"].nunique() > 1:
        words["From"] = list(top["collection"])
    words |= labels(top) | {"Hit genes": [listing(each.split(";"), 5) for each in top["genes"]]}
    numbers = {"Genes tested": [f"{n:,}" for n in top["n_genes"]], **_counts(top)}
    return Table(words, numbers, list(top["fdr"] < ALPHA))


def _enhancers_in_words(table: pd.DataFrame) -> Finding:
    called = table[table["fdr"] < ALPHA].sort_values("p_value")
    if called.empty:
        headline = "No brain cell type's enhancers hold clearly more hits than expected."
        return Finding("Enhancers", "enhancers", "note", headline)
    lines = [
        f"those in {where} lie in {row.enhancers} enhancers "
        f"{row.fold:.1f} times as often as expected"
        for where, row in zip(strata.named(called), called.itertuples(), strict=True)
    ]
    headline = "The hits favour brain enhancers:"
    return Finding("Enhancers", "enhancers", "note", headline, "; ".join(lines[:_NAMED]) + ".")


def _of_enhancers(table: pd.DataFrame) -> Table:
    words = {"Enhancers of": list(table["enhancers"]), **labels(table)}
    numbers = {"Loci tested": [f"{n:,}" for n in table["n_tested"]], **_counts(table)}
    return Table(words, numbers, list(table["fdr"] < ALPHA))


def _counts(table: pd.DataFrame) -> dict[str, list[str]]:
    return {
        "Loci": [f"{n:,}" for n in table["n_loci"]],
        "Expected": [f"{n:,.0f}" if n >= 10 else f"{n:.2g}" for n in table["expected"]],
        "p": list(map(p_value, table["p_value"])),
        "FDR": list(map(p_value, table["fdr"])),
    }
