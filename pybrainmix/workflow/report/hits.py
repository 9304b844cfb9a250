"""What was found: which sites changed, then in which cell type; and the regions."""

from collections.abc import Iterator

import pandas as pd

from pybrainmix.tl._attribution import UNDETERMINED
from pybrainmix.workflow import strata
from pybrainmix.workflow.report.tables import ALPHA, Finding, count, effect, p_value, place


def sites(table: pd.DataFrame, top: pd.DataFrame) -> Iterator[Finding]:
    """Say how many sites changed and, under M2, then say where."""
    if "fdr_site" in table:
        yield from _sites_then_types(table, top)
        return
    called, tests = table[table["fdr"] < ALPHA], count(table["p_value"].count(), "test")
    if called.empty:
        yield Finding("Sites", "sites", "note", f"None of {tests} has an FDR below {ALPHA}.")
        return
    best = top.iloc[0]
    text = f"{_by_type(called)}. The strongest is {best['probe']} in {strata.named(top).iloc[0]}"
    text += f" ({effect(best['estimate'])}; p = {p_value(best['p_value'])})."
    headline = f"FDR is below {ALPHA} in {len(called):,} of {tests}:"
    yield Finding("Sites", "sites", "note", headline, text, _by_contrast(called))


def _sites_then_types(table: pd.DataFrame, top: pd.DataFrame) -> Iterator[Finding]:
    # Each site's verdict is repeated on the rows of every cell type.
    once = table[table["cell_type"] == table["cell_type"].iloc[0]]
    changed = once[once["changed_in"] != ""]
    probes = count(once["probe"][once["fdr_site"].notna()].nunique(), "site")
    if changed.empty:
        yield Finding("Sites", "sites", "note", f"None of {probes} changed, at an FDR of {ALPHA}.")
        return
    headline = f"{changed['probe'].nunique():,} of {probes} changed, at an FDR of {ALPHA}."
    text = f"The strongest is {top['probe'].iloc[0]}."
    yield Finding("Sites", "sites", "note", headline, text, _by_contrast(changed))

    placed = changed["changed_in"][changed["changed_in"] != UNDETERMINED].astype(str)
    counts = [f"{n:,} in {name.replace('+', ' and ')}" for name, n in placed.value_counts().items()]
    headline = f"Of {count(len(changed), 'change')}, {len(placed):,} can be placed in a cell type"
    text = f"{', '.join(counts)}. " * bool(counts)
    if untold := len(changed) - len(placed):
        text += f"For {untold:,} the type cannot be told with this many samples. "
    text += "A type that is not named may have changed too." * bool(counts)
    yield Finding("Cell types", "top-sites", "note", headline + ".:"[bool(counts)], text)


def _by_contrast(called: pd.DataFrame) -> list[str]:
    """Count the hits of each contrast and stratum, if there are several."""
    keys = [name for name in ("contrast", "stratum") if name in called]
    counts = called.groupby(keys, observed=False).size().reset_index()
    lines = [f"{' in '.join(names)}: {n:,}" for *names, n in counts.itertuples(index=False)]
    return lines if len(lines) > 1 else []


def _by_type(called: pd.DataFrame) -> str:
    """Count the hits in each cell type and stratum, those with none included."""
    keys = [name for name in ("stratum", "cell_type") if name in called]
    counts = called.groupby(keys, observed=False).size().reset_index(name="n")
    pairs = zip(counts["n"], strata.named(counts), strict=True)
    return ", ".join(f"{n:,} in {name}" for n, name in pairs)


def regions(table: pd.DataFrame | None, top: pd.DataFrame | None) -> Finding:
    """Say how many regions are significant, and where."""
    if table is None or top is None:
        text = "The probes have no positions. A manifest gives them."
        return Finding("Regions", "", "check", "No regions were sought.", text)
    if (called := table[table["fwer"] <= ALPHA]).empty:
        headline = f"No region has an FWER of {ALPHA} or less."
        details = strata.described(table.attrs).values()
        if (smallest := min(each.get("smallest_fwer", 0) for each in details)) > ALPHA:
            text = f"None could have: the smallest attainable is {smallest:.2g}."
            return Finding("Regions", "", "check", headline, text)
        return Finding("Regions", "top-regions" * bool(len(top)), "note", headline)
    best = top.iloc[0]
    headline = f"FWER is {ALPHA} or less in {count(len(called), 'region')}:"
    text = f"{_by_type(called)}. The strongest is {place(best)} in {strata.named(top).iloc[0]}"
    return Finding(
        "Regions", "top-regions", "note", headline, f"{text} ({effect(best['estimate'])})."
    )
