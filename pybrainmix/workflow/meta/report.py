"""The report of a meta-analysis."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from pybrainmix import __version__, pl
from pybrainmix._core.messages import listing
from pybrainmix.tl._meta.cohorts import LABELS, stated
from pybrainmix.workflow import strata
from pybrainmix.workflow.meta.results import Pooled
from pybrainmix.workflow.report import figures, hits, tables
from pybrainmix.workflow.report.figures import Plan
from pybrainmix.workflow.report.findings import Finding
from pybrainmix.workflow.report.page import render
from pybrainmix.workflow.report.tables import ALPHA, Table, count, p_value

_MOST_INFLATION = 1.2
_FORESTS, _MOST_EFFECTS = 2, 5
_METHODS = {
    "reml": "random effects, with the variance between cohorts estimated by REML",
    "dl": "random effects, with DerSimonian and Laird's variance between cohorts",
    "fixed": "a common effect",
}


def write_report(results: Pooled, path: Path) -> None:
    """Write one HTML file that holds all its figures."""
    sites, regions = tables.top_sites(results.sites), tables.top_regions(results.regions)
    assert sites is not None
    render(
        "meta.html.jinja",
        path,
        results=results,
        record=results.sites.attrs,
        contrasts=listing(results.sites["contrast"].unique()),
        findings=list(_findings(results, sites, regions)),
        cohorts=_of_cohorts(results.by_cohort),
        sites=_with_cohorts(tables.of_sites(sites.assign(impossible=False)), sites),
        regions=_with_cohorts(tables.of_regions(regions), regions),
        figures=figures.drawn(list(_plans(results, sites, regions))),
        methods=_methods(results),
    )


def _findings(
    results: Pooled, top: pd.DataFrame, regions: pd.DataFrame | None
) -> Iterator[Finding]:
    sites, by_cohort = results.sites, results.by_cohort
    sizes = by_cohort.groupby("cohort")["n"].max()
    headline = f"{count(len(results.about), 'cohort')} are pooled"
    headline += f", with {count(sizes.sum(), 'sample')}." if sizes.notna().all() else "."
    most = sites.groupby("probe", sort=False)["n_cohorts"].max()
    text = f"Of {count((most > 0).sum(), 'site')}, {(most == len(results.about)).sum():,} are in "
    text += f"every cohort and {(most == 1).sum():,} in only one."
    yield Finding("Cohorts", "cohorts", "note", headline, text)

    for key in ("model", "scale"):
        if silent := [name for name, each in results.about.items() if not stated(each, key)]:
            headline = f"The {key} of {listing(silent)} is not stated."
            yield Finding(key.title(), "cohorts", "check", headline, "Make sure that all agree.")

    inflated = by_cohort.loc[by_cohort["inflation"] > _MOST_INFLATION, "cohort"].unique()
    text = f"λ runs from {by_cohort['inflation'].min():.2f} to {by_cohort['inflation'].max():.2f}."
    if results.pooling.bacon:
        headline = "Each cohort's bias and inflation were taken out."
        yield Finding("Inflation", "cohorts", "note", headline, f"Before that, {text}")
    elif len(inflated):
        text += " Unless effects are widespread, look for a missing covariate, or pass --bacon."
        yield Finding("Inflation", "cohorts", "check", f"{listing(inflated)}: inflated.", text)
    else:
        yield Finding("Inflation", "cohorts", "ok", "No cohort's p-values are inflated.", text)

    yield from hits.sites(sites, top)
    if len(called := sites[sites["fdr"] < ALPHA]):
        yield _agreement(called)
    yield hits.regions(results.regions, regions)
    if results.warnings:
        headline = f"The command gave {count(len(results.warnings), 'warning')}."
        yield Finding("Warnings", "", "check", headline, details=results.warnings)


def _agreement(hits: pd.DataFrame) -> Finding:
    standing = (hits["p_leave_one_out"] < ALPHA).sum()
    headline = f"{standing:,} of {count(len(hits), 'hit')} keep p < {ALPHA} without any one cohort."
    text = (
        f"The cohorts' effects differ (Cochran's p < {ALPHA}) at "
        f"{(hits['q_p_value'] < ALPHA).sum():,}, and {(hits['n_cohorts'] == 1).sum():,} were "
        "measured in one cohort only."
    )
    return Finding(
        "Agreement", "top-sites", "ok" if 2 * standing > len(hits) else "check", headline, text
    )


def _of_cohorts(table: pd.DataFrame) -> Table:
    def shown(formats: dict[str, tuple[str, str]]) -> dict[str, list[str]]:
        return {
            title: ["–" if pd.isna(x) else format(x, style) for x in table[column]]
            for column, (title, style) in formats.items()
            if column in table and table[column].notna().any()
        }

    names = "cohort", "array", "genome_build", *LABELS
    words = {name: (name.replace("_", " ").capitalize(), "") for name in names}
    numbers = {
        "n": ("Samples", ","),
        "n_tests": ("Sites", ","),
        "inflation": ("λ", ".2f"),
        "bacon_bias": ("Bias", "+.2f"),
        "bacon_inflation": ("SD of the null", ".2f"),
    }
    return Table(shown(words), shown(numbers), list(table["inflation"] > _MOST_INFLATION))


def _with_cohorts(table: Table | None, top: pd.DataFrame | None) -> Table | None:
    """Add how far the cohorts agree."""
    if table is None or top is None:
        return None
    added = {
        "Direction": [signs.replace("-", "−") for signs in top["direction"]],
        "I²": [f"{i2:.0f}%" if n > 1 else "–" for i2, n in top[["i2", "n_cohorts"]].to_numpy()],
    }
    if "p_leave_one_out" in top:
        added["p without one"] = list(map(p_value, top["p_leave_one_out"]))
    # Room for them is made by leaving out what the forest plots and their labels show.
    same = "Contrast" * (top["contrast"].nunique() == 1)
    words = {name: column for name, column in table.words.items() if name != same}
    numbers = {name: column for name, column in table.numbers.items() if name != "SE"}
    return replace(table, words=words, numbers=numbers | added)


def _plans(results: Pooled, top: pd.DataFrame, regions: pd.DataFrame | None) -> Iterator[Plan]:
    size = 4.9, 1.5 + 0.27 * len(results.about)
    for i in range(min(_FORESTS, len(top))):
        row = top.iloc[[i]]
        title = f"{row['probe'].item()} in {strata.named(row).item()}"
        caption = "Not significant." * bool(row["fdr"].item() >= ALPHA)
        yield Plan("sites", title, caption, partial(pl.forest, row), size)
    for i in range(0 if regions is None else min(_FORESTS, len(regions))):
        assert regions is not None
        row = regions.iloc[[i]]
        title = f"{tables.place(row.iloc[0])} in {strata.named(row).item()}"
        caption = "Not significant." * bool(row["fwer"].item() > ALPHA)
        yield Plan("regions", title, caption, partial(pl.forest, row), size)

    sites, best = results.sites, top.iloc[0]
    chosen = {key: best[key] for key in ("contrast", "stratum") if key in top}
    within = ", ".join(map(str, chosen.values()))
    caption = "Most pooled tests should follow the diagonal. Random effects are a little cautious."
    yield Plan("sites", f"QQ plot, {within}", caption, partial(pl.qq, sites, **chosen))
    if results.regions is not None:
        for name in list(dict.fromkeys([*top["cell_type"], *sites["cell_type"].unique()]))[
            :_MOST_EFFECTS
        ]:
            labels = 12 * ("nearest_gene" in sites)
            draw = partial(pl.manhattan, sites, name, labels=labels, **chosen)
            yield Plan("genome", f"Along the genome in {name}", "", draw, (10, 2.5))


def _methods(results: Pooled) -> str:
    sites, regions, pooling = results.sites, results.regions, results.pooling
    text = [
        f"The results of {count(len(results.about), 'cohort')} were pooled with pybrainmix "
        f"{__version__}. Probes were matched by site, and replicate probes averaged."
    ]
    if pooling.bacon:
        text.append(
            "Each cohort's statistics were corrected for the bias and inflation of their empirical "
            "null (van Iterson et al. 2017, Genome Biology 18:19)."
        )
    text.append(f"Effects were weighted by inverse variance, under {_METHODS[pooling.method]}.")
    if "df" in sites:
        text.append("The tests allow for each cohort's degrees of freedom.")
    if "p_joint" in sites:
        text.append("The joint tests of all cell types were combined by Fisher's method.")
    if regions is not None and regions.attrs["from"] == "fits":
        text.append(
            "Regions are runs of pooled, smoothed statistics. Their family-wise error rate comes "
            f"from {pooling.n_resamples:,} resamples within each cohort."
        )
    elif regions is not None:
        text.append(
            "Regions were found from the site tables, by the mean z of windows of neighbouring "
            "sites, with an allowance for their correlation and Bonferroni's correction."
        )
    if build := stated(sites.attrs, "genome_build"):
        text.append(f"Positions are on {build}.")
    return " ".join(text)
