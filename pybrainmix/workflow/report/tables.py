"""The report's findings and tables, as text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix import pp
from pybrainmix.pl._composition import cell_type_labels
from pybrainmix.workflow import strata

ALPHA = 0.05
_TOP, _MOST_SITES, _MOST_REGIONS = 10, 50, 25
_CHECKS = {
    "intensity": "Median intensity",
    "conversion": "Bisulfite conversion",
    "detection": "Undetected probes",
    "missing": "Missing betas",
    "sex": "Stated against predicted sex",
    "identity": "Genotype against stated donor",
    "pc": "Principal components (advisory)",
}
_WHERE_THEY_APPLY = {"age": "Recorded against predicted age (advisory)", "sorting": "Sorted nuclei"}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


@dataclass(frozen=True)
class Finding:
    """One line of the summary. `section` holds its evidence."""

    topic: str
    section: str
    status: Literal["ok", "check", "note"]
    headline: str
    text: str = ""
    details: list[str] = field(default_factory=list)
    doubt: str = ""
    """A clause that says why the hits may be false, if this finding is a reason to think so."""


@dataclass(frozen=True)
class Table:
    """Columns of text, the numeric ones after the others, and the rows that stand out."""

    words: dict[str, list[str]]
    numbers: dict[str, list[str]]
    marked: list[bool]
    footnote: str = ""
    links: list[str] = field(default_factory=list)
    """For each row, the anchor of its figure."""
    tints: dict[str, list[float]] = field(default_factory=dict)
    """For each column of numbers, how strongly its cells are coloured, from 0 to 1."""


def count(n: int, noun: str) -> str:
    """Return "1 sample" or "1,500 samples"."""
    return f"{n:,} {noun}{'s' * int(n != 1)}"


def joined(items: Sequence[str], word: str = "and") -> str:
    """Return "a, b and c"."""
    return f" {word} ".join(filter(None, [", ".join(items[:-1]), *items[-1:]]))


def beside(value: float, limit: float, digits: int = 2) -> str:
    """Print a number with enough digits to show on which side of a limit it lies."""
    while value != limit and float(f"{value:.{digits}g}") == limit:
        digits += 1
    return f"{value:.{digits}g}"


def p_value(p: float) -> str:
    """Return a p-value to two digits, as a paper would print it."""
    if pd.isna(p):
        return "–"
    if p >= 0.00095:
        return beside(p, ALPHA)
    digits, exponent = f"{max(p, 1e-300):.1e}".split("e")
    return f"{'< ' * int(p < 1e-300)}{digits} × 10{str(int(exponent)).translate(_SUPERSCRIPTS)}"


def effect(estimate: float) -> str:
    """Return an effect to two digits, with its sign."""
    return f"{estimate:+.2g}".replace("-", "−")


def unit(sites: pd.DataFrame) -> str:
    """Name what the effects are differences in."""
    return "M-value" if sites.attrs.get("scale") == "m" else "beta"


def place(region: pd.Series | Mapping[str, Any]) -> str:
    """Return a region as a genome browser takes it."""
    return f"{region['chrom']}:{region['start']:,}-{region['end']:,}"


def of_warnings(warnings: list[str]) -> list[Finding]:
    """Return the line that lists the warnings, if there were any."""
    headline = f"The run gave {count(len(warnings), 'warning')}."
    return [Finding("Warnings", "", "check", headline, details=warnings)] * bool(warnings)


def significant(table: pd.DataFrame) -> pd.Series:
    """Tell which rows of sites or regions are hits. Under M2, all rows of a changed site are."""
    if "fwer" in table:
        return table["fwer"] <= ALPHA
    return table["changed_in"] != "" if "changed_in" in table else table["fdr"] < ALPHA


def site_evidence(sites: pd.DataFrame) -> pd.Series:
    """Return the p-value that ranks the sites. Under M2 it is that of a change in any type."""
    if "fdr_site" not in sites:
        return sites["p_value"]
    return np.fmin(sites["p_shared"], sites["p_joint"])


def leading(ranked: pd.DataFrame, is_hit: pd.Series, most: int) -> pd.DataFrame:
    """Return the first rows: the hits, up to `most`, and ten rows in any case."""
    return ranked.head(int(np.clip(is_hit.sum(), _TOP, most)))


def gene_names(table: pd.DataFrame) -> pd.Series:
    """Return each row's nearest gene, or else the first that the manifest names; or empty text."""
    if "nearest_gene" in table:
        return table["nearest_gene"].astype("string").fillna("")
    names = table.get("gene", pd.Series("", table.index)).astype("string").fillna("")
    return names.str.replace(";.*", "", regex=True)


def labels(table: pd.DataFrame) -> dict[str, list[str]]:
    """Return the columns that name each row's analysis. One contrast for all is left out."""
    words = {**_strata(table), "Cell type": list(table["cell_type"])}
    if "contrast" in table and len(table["contrast"].astype("category").cat.categories) > 1:
        words["Contrast"] = list(table["contrast"])
    return words


def top_sites(sites: pd.DataFrame) -> pd.DataFrame:
    """Return the strongest tests, hits first. Under M2, each site once, in its clearest type."""
    evidence = site_evidence(sites).to_numpy(float, na_value=np.nan)
    tested = np.flatnonzero(sites["p_value"].notna().to_numpy() & ~np.isnan(evidence))
    is_hit, keys = significant(sites).to_numpy(), ["probe", "stratum", "contrast"]
    rank = np.log(np.maximum(evidence[tested], 1e-300)) - 1000 * is_hit[tested]
    enough = min(_MOST_SITES * sites["cell_type"].nunique(), len(tested))
    rows = tested[np.sort(np.argpartition(rank, enough - 1)[:enough])] if enough else tested
    best = sites.iloc[rows]
    is_placed = best["fdr"] < ALPHA
    best = best.iloc[np.lexsort([best["p_value"], ~is_placed, evidence[rows], ~is_hit[rows]])]
    if "fdr_site" in sites:
        best = best[~best.filter(keys).duplicated()]
    return leading(best, significant(best), _MOST_SITES)


def top_regions(regions: pd.DataFrame) -> pd.DataFrame:
    """Return the strongest regions."""
    return leading(strata.strongest_first(regions), significant(regions), _MOST_REGIONS)


def about_hits(top: pd.DataFrame, kind: str) -> list[tuple[str, str, str]]:
    """Return the anchor, the title and the caption of each top site's or region's figure."""
    rate, abouts = "fdr" if kind == "site" else "fwer", []
    columns = _anchors(top, kind), gene_names(top), strata.named(top), significant(top)
    for hit, anchor, gene, where, is_hit in zip(top.to_dict("records"), *columns, strict=True):
        title = hit["probe"] if kind == "site" else place(hit)
        caption = f"Effect {effect(hit['estimate'])} in {where} ({hit['contrast']}), "
        caption += f"{rate.upper()} {p_value(hit[rate])}."
        if not is_hit:
            caption += " Not significant."
        elif kind == "site" and hit["fdr"] >= ALPHA:
            caption += " The site changed, but its cell type cannot be told."
        abouts.append((anchor, title + f" ({gene})" * bool(gene), caption))
    return abouts


def _anchors(top: pd.DataFrame, kind: str) -> list[str]:
    return [f"{kind}-{i + 1}" for i in range(len(top))]


def of_sites(top: pd.DataFrame | None) -> Table | None:
    """Lay out the strongest sites."""
    if top is None or top.empty:
        return None
    words = {"Probe": list(top["probe"])}
    if {"chrom", "pos"} <= set(top):
        pairs = zip(top["chrom"], pd.to_numeric(top["pos"], errors="coerce"), strict=True)
        words["Position"] = ["–" if pd.isna(pos) else f"{chrom}:{pos:,.0f}" for chrom, pos in pairs]
    flagged = list(top.get("impossible", [False] * len(top)))
    numbers = {
        "Effect": [
            "† " * bool(impossible) + text
            for text, impossible in zip(_signed(top["estimate"]), flagged, strict=True)
        ],
        "SE": [se.removeprefix("+") for se in _signed(top["se"])],
        "p": list(map(p_value, top["p_value"])),
        "FDR": list(map(p_value, top["fdr"])),
    }
    if "p_overall" in top:
        numbers["p, all levels"] = list(map(p_value, top["p_overall"]))
    footnote = "† Impossible: it would move a beta by more than 1." * any(flagged)
    words |= _effects(top)
    if "fdr_site" in top:
        words["Changed in"] = [str(types).replace("+", ", ") or "–" for types in top["changed_in"]]
        words["Clearest in"] = words.pop("Cell type")
        del numbers["SE"]  # for want of room
        numbers = {"Site FDR": list(map(p_value, top["fdr_site"])), **numbers}
        footnote = f"The effect and its tests are those in the clearest cell type. {footnote}"
    return Table(words, numbers, list(significant(top)), footnote, _anchors(top, "site"))


def of_regions(top: pd.DataFrame | None) -> Table | None:
    """Lay out the strongest regions."""
    if top is None or top.empty:
        return None
    numbers = {
        "Probes": list(map(str, top["n_probes"])),
        "Effect": _signed(top["estimate"]),
        "p": list(map(p_value, top["p_value"])),
        "FWER": list(map(p_value, top["fwer"])),
    }
    words = {"Region": [place(row) for _, row in top.iterrows()]}
    return Table(
        words | _effects(top), numbers, list(significant(top)), "", _anchors(top, "region")
    )


def of_composition(adata: AnnData, test: pd.DataFrame | None) -> Table | None:
    """Lay out the test of composition: of many contrasts, the strongest."""
    if test is None:
        return None
    threshold = ALPHA / max(test["p_value"].count(), 1)
    footnote = f"The strongest {2 * _TOP} of {len(test)} tests." * (len(test) > 2 * _TOP)
    test = test.sort_values("p_value").head(2 * _TOP).sort_index()
    labels = cell_type_labels(adata)
    words = {
        **_strata(test),
        "Cell type": [labels.get(name, name) for name in test["outcome"]],
        "Contrast": list(test["contrast"]),
    }
    ends = zip(_signed(test["ci_low"]), _signed(test["ci_high"]), strict=True)
    numbers = {
        "Mean proportion": [f"{mean:.3f}" for mean in test["mean"]],
        "Effect": _signed(test["estimate"]),
        "95% interval": list(map(" to ".join, ends)),
        "p": list(map(p_value, test["p_value"])),
    }
    return Table(words, numbers, list(test["p_value"] < threshold), footnote)


def of_checks(screened: AnnData) -> Table:
    """Lay out what each check found, or why it did not run."""
    not_run = pp.qc_summary(screened).not_run
    checks = _CHECKS | {
        name: title
        for name, title in _WHERE_THEY_APPLY.items()
        if f"qc_{name}_pass" in screened.obs or name in not_run
    }
    outcomes, marked = [], []
    for name in checks:
        passed = screened.obs.get(f"qc_{name}_pass")
        failed = 0 if passed is None else int((~passed.astype(bool)).sum())
        outcome = f"Flagged {count(failed, 'sample')}" if failed else "Flagged none"
        outcomes.append(f"Did not run: {not_run[name]}" if name in not_run else outcome)
        marked.append(failed > 0)
    return Table({"Check": list(checks.values()), "Outcome": outcomes}, {}, marked)


def _strata(table: pd.DataFrame) -> dict[str, list[str]]:
    return {"Stratum": list(table["stratum"])} if "stratum" in table else {}


def _effects(top: pd.DataFrame) -> dict[str, list[str]]:
    names = gene_names(top)
    if not names.str.len().any():
        return labels(top)
    words = {"Gene": list(names.replace("", "–"))}
    if "gene_distance" in top:
        features = top["gene_feature"].astype("string").fillna("–")
        away = (top["gene_distance"].astype(float) / 1000).map("{:,.1f} kb away".format)
        features = features.where(features != "intergenic", away)
        words["Lies in"] = list(features + (", " + top["island"].astype("string")).fillna(""))
    return words | labels(top)


def _signed(values: pd.Series) -> list[str]:
    """Format effects with as many decimals as the largest needs: a slope per year is small."""
    largest = values.abs().max()
    style = "+.3f" if largest >= 0.01 else "+.5f" if largest >= 0.0001 else "+.1e"
    return ["–" if pd.isna(x) else format(x, style).replace("-", "−") for x in values]
