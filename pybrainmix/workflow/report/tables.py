"""The report's findings and tables, as text."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix import pp
from pybrainmix.pl._composition import cell_type_labels
from pybrainmix.workflow import strata

ALPHA = 0.05
_TOP = 10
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


@dataclass(frozen=True)
class Table:
    """Columns of text, the numeric ones after the others, and the rows that stand out."""

    words: dict[str, list[str]]
    numbers: dict[str, list[str]]
    marked: list[bool]
    footnote: str = ""


def count(n: int, noun: str) -> str:
    """Return "1 sample" or "1,500 samples"."""
    return f"{n:,} {noun}{'s' * int(n != 1)}"


def p_value(p: float) -> str:
    """Return a p-value to two digits, as a paper would print it."""
    if pd.isna(p):
        return "–"
    if p >= 0.00095:
        return f"{p:.2g}"
    digits, exponent = f"{max(p, 1e-300):.1e}".split("e")
    return f"{'< ' * int(p < 1e-300)}{digits} × 10{str(int(exponent)).translate(_SUPERSCRIPTS)}"


def effect(estimate: float) -> str:
    """Return an effect to two digits, with its sign."""
    return f"{estimate:+.2g}".replace("-", "−")


def unit(sites: pd.DataFrame | None) -> str:
    """Name what the effects are differences in."""
    return "M-value" if sites is not None and sites.attrs["scale"] == "m" else "beta"


def place(region: pd.Series) -> str:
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
    """Return each row's nearest gene, or else those that the manifest names; or empty text."""
    if "nearest_gene" in table:
        return table["nearest_gene"].astype("string").fillna("")
    names = table.get("gene", pd.Series("", table.index)).astype("string").fillna("")
    return names.map(lambda each: ", ".join(dict.fromkeys(each.split(";")))).astype("string")


def labels(table: pd.DataFrame) -> dict[str, list[str]]:
    """Return the columns that name each row's analysis. One contrast for all is left out."""
    words = {**_strata(table), "Cell type": list(table["cell_type"])}
    if "contrast" in table and len(table["contrast"].astype("category").cat.categories) > 1:
        words["Contrast"] = list(table["contrast"])
    return words


def top_sites(sites: pd.DataFrame | None) -> pd.DataFrame | None:
    """Return the strongest tests. Under M2, the strongest sites, each in its clearest type."""
    if sites is None:
        return None
    p = sites["p_value"].dropna()
    if "fdr_site" not in sites:
        return sites.loc[p.nsmallest(_TOP).index]
    evidence = sites[["p_shared", "p_joint"]].min(axis=1)[p.index]
    best = sites.loc[evidence.nsmallest(_TOP * sites["cell_type"].nunique()).index]
    best = best.assign(evidence=evidence).sort_values(["evidence", "p_value"], kind="stable")
    return best.drop_duplicates(best.filter(["probe", "stratum", "contrast"]).columns).head(_TOP)


def top_regions(regions: pd.DataFrame | None) -> pd.DataFrame | None:
    """Return the strongest regions."""
    return None if regions is None else strata.strongest_first(regions).head(_TOP)


def of_sites(top: pd.DataFrame | None) -> Table | None:
    """Lay out the strongest sites."""
    if top is None or top.empty:
        return None
    words = {"Probe": list(top["probe"])}
    if {"chrom", "pos"} <= set(top):
        pairs = zip(top["chrom"], pd.to_numeric(top["pos"], errors="coerce"), strict=True)
        words["Position"] = ["–" if pd.isna(pos) else f"{chrom}:{pos:,.0f}" for chrom, pos in pairs]
    numbers = {
        "Effect": [
            "† " * bool(impossible) + text
            for text, impossible in zip(_signed(top["estimate"]), top["impossible"], strict=True)
        ],
        "SE": [se.removeprefix("+") for se in _signed(top["se"])],
        "p": list(map(p_value, top["p_value"])),
        "FDR": list(map(p_value, top["fdr"])),
    }
    if "p_overall" in top:
        numbers["p, all levels"] = list(map(p_value, top["p_overall"]))
    footnote = "† Impossible: it would move a beta by more than 1." * bool(top["impossible"].any())
    words, marked = words | _effects(top), top["fdr"] < ALPHA
    if "fdr_site" in top:
        marked = top["changed_in"] != ""
        words["Changed in"] = [str(types).replace("+", ", ") or "–" for types in top["changed_in"]]
        words["Clearest in"] = words.pop("Cell type")
        numbers = {"Site FDR": list(map(p_value, top["fdr_site"])), **numbers}
        footnote = f"The effect and its tests are those in the clearest cell type. {footnote}"
    return Table(words, numbers, list(marked), footnote)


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
    return Table(words | _effects(top), numbers, list(top["fwer"] <= ALPHA))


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
