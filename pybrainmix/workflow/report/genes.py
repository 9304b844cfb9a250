"""The genes nearest to the significant sites and regions."""

import pandas as pd

from pybrainmix._core.messages import listing
from pybrainmix.workflow import strata
from pybrainmix.workflow.biology import Biology
from pybrainmix.workflow.report.tables import (
    ALPHA,
    Finding,
    Table,
    count,
    gene_names,
    p_value,
    significant,
    site_evidence,
)

_NAMED, _LISTED = 5, 100


def near_hits(called: pd.DataFrame, regions: pd.DataFrame | None) -> pd.DataFrame:
    """Return a row for each hit that has a gene: the regions, then the sites, strongest first."""
    if "changed_in" in called:  # The types that changed; for a change without one, no type.
        called = called.assign(cell_type=called["cell_type"].where(called["fdr"] < ALPHA))
    parts = [_hits(called, site_evidence(called)).assign(probe=called["probe"]).sort_values("p")]
    if regions is not None and len(found := strata.strongest_first(regions[significant(regions)])):
        parts.insert(0, _hits(found, float("nan")).assign(region=found.index))
    hits = pd.concat(parts, ignore_index=True)
    return hits.reindex(columns=[*dict.fromkeys([*hits, "region"])])[hits["gene"] != ""]


def _hits(table: pd.DataFrame, p: pd.Series | float) -> pd.DataFrame:
    distance = table.get("gene_distance", pd.Series(index=table.index, dtype=float))
    columns = {
        "gene": gene_names(table),
        "where": strata.named(table).where(table["cell_type"].notna(), ""),
        "distance": distance.astype(float),
        "p": p,
    }
    return pd.DataFrame(columns, table.index)


def in_words(hits: pd.DataFrame, biology: Biology) -> Finding | None:
    """Name the genes of the strongest hits, or say why there are none."""
    names = hits["gene"].unique()
    if not biology.is_annotated:
        if not len(names):
            return Finding("Genes", "", "note", "No genes or pathways are given.", biology.missing)
        headline = f"The input names {count(len(names), 'gene')} at the hits:"
        text = f"{listing(names, _NAMED)}. Nearest genes and pathways are missing. "
        return Finding("Genes", "top-genes", "note", headline, text + biology.missing)
    if not len(names):
        return None
    headline = f"The hits lie in or nearest to {count(len(names), 'gene')}"
    if len(names) <= _NAMED:
        return Finding("Genes", "top-genes", "note", f"{headline}:", f"{listing(names)}.")
    text = f"Those of the strongest are {listing(names[:_NAMED])}."
    return Finding("Genes", "top-genes", "note", f"{headline}.", text)


def of_genes(hits: pd.DataFrame) -> Table | None:
    """Lay out the genes of the strongest hits."""
    if hits.empty:
        return None
    names = hits["gene"].unique()
    genes = hits[hits["gene"].isin(names[:_LISTED])].groupby("gene", sort=False)
    words = {
        "Gene": list(names[:_LISTED]),
        "Changed in": [
            listing(sorted(filter(None, types))) or "undetermined"
            for types in genes["where"].unique()
        ],
    }
    numbers = {
        "Regions": list(map(str, genes["region"].count())),
        "Sites": [f"{n:,}" for n in genes["probe"].nunique()],
        "Best site's p": list(map(p_value, genes["p"].min())),
    }
    if (distances := genes["distance"].min()).notna().all():
        numbers["Bases away"] = [f"{bases:,.0f}" for bases in distances]
    footnote = f"The first {_LISTED} of {len(names):,} genes." * (len(names) > _LISTED)
    return Table(words, numbers, [False] * len(words["Gene"]), footnote)
