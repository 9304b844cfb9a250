"""What was found: which sites changed, in which cell types; the regions, genes and pathways."""

from collections.abc import Iterator

import pandas as pd

from pybrainmix.tl._model.attribution import UNDETERMINED
from pybrainmix.workflow import strata
from pybrainmix.workflow.biology import Biology, period
from pybrainmix.workflow.report import enrichment, genes, tables
from pybrainmix.workflow.report.tables import (
    ALPHA,
    Finding,
    count,
    effect,
    joined,
    place,
    significant,
)


class Hits:
    """The tables of a run or of a meta-analysis, with their strongest rows."""

    def __init__(self, sites: pd.DataFrame, regions: pd.DataFrame | None, biology: Biology) -> None:
        self.sites, self.regions, self.biology = sites, regions, biology
        self.called = sites[significant(sites).to_numpy()]
        self.top_sites = tables.top_sites(sites)
        self.top_regions = None if regions is None else tables.top_regions(regions)
        self.genes = genes.near_hits(self.called, regions)

    def in_words(self) -> list[Finding]:
        """Return the answer, as sentences."""
        found = [*self._sites(), self._regions(), genes.in_words(self.genes, self.biology)]
        found += [enrichment.in_words(self.biology)] * self.biology.is_annotated
        return list(filter(None, found))

    def _sites(self) -> Iterator[Finding]:
        called, tested = self.called, self.sites["p_value"].notna().to_numpy()
        if (n := period(self.sites)) < len(tested):
            probes = count(tested.reshape(-1, n).any(axis=0).sum(), "site")
        else:
            probes = count(self.sites["probe"][tested].nunique(), "site")
        rate = f"at a false discovery rate (FDR) of {ALPHA}"
        if called.empty:
            section = "top-sites" * bool(len(self.top_sites))
            yield Finding("Sites", section, "note", f"None of {probes} shows a change, {rate}.")
            return
        headline = f"{called['probe'].nunique():,} of {probes} changed, {rate}."
        # Under M2, each site's verdict is repeated on the rows of every cell type.
        is_specific = "changed_in" in called
        keys = called.filter(["probe", "stratum", "contrast", *["cell_type"] * (not is_specific)])
        changes = called[~keys.duplicated()]
        best, text = self.top_sites.iloc[0], "" if is_specific else _by_type(changes)
        text += f"{_first(changes)} {best['probe']}{_near(self.top_sites)}"
        if not is_specific:
            text += _its_effect(self.top_sites)
        yield Finding("Sites", "top-sites", "note", headline, f"{text}.", _by_contrast(changes))
        if is_specific:
            yield _cell_types(changes)

    def _regions(self) -> Finding:
        table, top = self.regions, self.top_regions
        if table is None or top is None:
            text = "The probes have no positions. A manifest gives them."
            return Finding("Regions", "", "check", "No regions were sought.", text)
        rate = f"at a family-wise error rate (FWER) of {ALPHA}"
        if (called := table[significant(table)]).empty:
            headline = f"No region shows a change, {rate}."
            details = strata.described(table.attrs).values()
            if (smallest := min(each.get("smallest_fwer", 0) for each in details)) > ALPHA:
                text = f"None could have: the smallest attainable is {tables.p_value(smallest)}."
                return Finding("Regions", "", "check", headline, text)
            return Finding("Regions", "top-regions" * bool(len(top)), "note", headline)
        best = f"{place(top.iloc[0])}{_near(top)}{_its_effect(top)}"
        text = f"{_by_type(called)}{_first(called)} {best}."
        headline = f"{count(len(called), 'region')} changed, {rate}."
        return Finding("Regions", "top-regions", "note", headline, text, _by_contrast(called))


def _cell_types(changes: pd.DataFrame) -> Finding:
    placed = changes["changed_in"][changes["changed_in"] != UNDETERMINED].astype(str)
    if placed.empty:
        headline = "No change can be placed in a cell type."
        text = f"For {len(changes):,} the type cannot be told with this many samples."
        return Finding("Cell types", "top-sites", "note", headline, text)
    counts = [f"{n:,} in {name.replace('+', ' and ')}" for name, n in placed.value_counts().items()]
    headline = f"Of {count(len(changes), 'change')}, {len(placed):,} can be placed in a cell type:"
    text = f"{', '.join(counts)}. "
    if untold := len(changes) - len(placed):
        text += f"For {untold:,} the type cannot be told with this many samples. "
    text += "A type that is not named may have changed too."
    return Finding("Cell types", "top-sites", "note", headline, text)


def _first(called: pd.DataFrame) -> str:
    return "It is" if len(called) == 1 else "The strongest is"


def _near(top: pd.DataFrame) -> str:
    """Say where the first row lies, if it has a gene."""
    if not (name := tables.gene_names(top.head(1)).iloc[0]):
        return ""
    distance = top["gene_distance"].iloc[0] if "gene_distance" in top else None
    where = "at" if distance is None else f"{count(distance, 'base')} from" if distance else "in"
    return f", {where} {name}"


def _its_effect(top: pd.DataFrame) -> str:
    return f", with an effect of {effect(top['estimate'].iloc[0])} in {strata.named(top).iloc[0]}"


def _by_contrast(called: pd.DataFrame) -> list[str]:
    """Count the hits of each contrast and stratum, if there are several contrasts."""
    keys = [name for name in ("contrast", "stratum") if name in called]
    counts = called.groupby(keys, observed=False).size().reset_index()
    lines = [
        f"{' in '.join(map(str, names))}: {n:,}" for *names, n in counts.itertuples(index=False)
    ]
    return lines if len(lines) > 1 else []


def _by_type(called: pd.DataFrame) -> str:
    """Count the hits in each cell type and stratum, if there are several, even those with none."""
    keys = [name for name in ("stratum", "cell_type") if name in called]
    once = called.drop_duplicates([*keys, "probe"]) if "probe" in called else called
    counts = once.groupby(keys, observed=False).size().reset_index(name="n")
    lines = [f"{n:,} in {name}" for n, name in zip(counts["n"], strata.named(counts), strict=True)]
    overlap = "probe" in once and once["probe"].duplicated().any()
    text = f"That is {joined(lines)}" + ", with some in more than one" * bool(overlap)
    return f"{text}. " * (len(lines) > 1)
