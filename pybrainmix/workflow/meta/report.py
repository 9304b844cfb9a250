"""The report of a meta-analysis."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from pybrainmix import __version__
from pybrainmix._core.messages import listing
from pybrainmix._stats.model.multiple import inflation
from pybrainmix.tl._meta.cohorts import LABELS, stated
from pybrainmix.workflow.meta import forests
from pybrainmix.workflow.meta.results import Pooled
from pybrainmix.workflow.report import enrichment, figures, genes, methods, tables, trust
from pybrainmix.workflow.report.hits import Hits
from pybrainmix.workflow.report.references import cited
from pybrainmix.workflow.report.rendering import render
from pybrainmix.workflow.report.tables import ALPHA, Finding, Table, count, p_value

_UNCHECKED = (
    "The cohorts' own designs were not checked here, and a bias that all share cannot show."
)
_METHODS = {
    "reml": "random effects, with the variance between cohorts estimated by REML",
    "dl": "random effects, with DerSimonian and Laird's variance between cohorts",
    "fixed": "a common effect",
}


def write_report(results: Pooled, path: Path) -> None:
    """Write one HTML file that holds all its figures."""
    hits, record = Hits(results.sites, results.regions, results.biology), results.sites.attrs
    sites, regions = hits.top_sites, hits.top_regions
    checked = list(_findings(results, hits.called))
    facts = [stated(record, "genome_build"), "model" in record and f"model {record['model']}"]
    answer = {
        "question": _question(results),
        "found": hits.in_words(),
        "trust": trust.verdict(checked, _UNCHECKED),
        "power": trust.power(trust.detectable_from(results.sites), results.sites),
        "unit": tables.unit(results.sites),
        "regions": _with_cohorts(tables.of_regions(regions), regions),
        "sites": _with_cohorts(tables.of_sites(sites), sites),
        "genes": genes.of_genes(hits.genes),
        "pathways": enrichment.of_pathways(results.biology.pathways),
        "sketches": {
            "site": forests.of_hits(sites, "site"),
            "region": forests.of_hits(regions, "region"),
        },
    }
    render(
        "meta.html.jinja",
        path,
        title="Pooled effects" + (f" of {record['variable']}" if "variable" in record else ""),
        source=", ".join(results.about),
        facts=list(filter(None, facts)),
        answer=answer,
        findings=checked,
        cohorts=_of_cohorts(results.by_cohort),
        figures=figures.drawn(list(figures.genome_wide(results.sites, sites, volcanoes=False))),
        methods=cited(_methods(results)),
    )


def _question(results: Pooled) -> str:
    sizes = results.by_cohort.groupby("cohort")["n"].max()
    contrasts = [name for name in results.sites["contrast"].unique() if name != "effect"]
    what = f" ({listing(contrasts, 4)})" * bool(contrasts)
    samples = f", with {count(sizes.sum(), 'sample')} in all" if sizes.notna().all() else ""
    cohorts = count(len(results.about), "cohort")
    return (
        f"Which effects{what} hold across cohorts? The results of {cohorts} were pooled{samples}."
    )


def _findings(results: Pooled, called: pd.DataFrame) -> Iterator[Finding]:
    most = results.sites.groupby("probe", sort=False)["n_cohorts"].max()
    headline = f"Of {count((most > 0).sum(), 'site')}, {(most == len(results.about)).sum():,} are "
    headline += f"in every cohort and {(most == 1).sum():,} in only one."
    yield Finding("Cohorts", "cohorts", "note", headline)

    for key in ("model", "scale"):
        if silent := [name for name, each in results.about.items() if not stated(each, key)]:
            headline = f"The {key} of {listing(silent)} is not stated."
            yield Finding(key.title(), "cohorts", "check", headline, "Make sure that all agree.")
    yield _cohorts_inflation(results)
    yield _pooled_inflation(results)
    if len(called := called[called["fdr"] < ALPHA]):
        yield _agreement(called)
    yield from tables.of_warnings(results.warnings)


def _cohorts_inflation(results: Pooled) -> Finding:
    table = results.by_cohort
    labels = table[
        ["cohort", *(key for key in LABELS if key in table and table[key].nunique() > 1)]
    ]
    factors = dict(zip(labels.astype(str).agg(" ".join, axis=1), table["inflation"], strict=True))
    found = trust.inflation(factors, "Each cohort", "The cohorts'", "cohorts")
    if results.pooling.bacon:
        headline = "Each cohort's bias and inflation were taken out."
        text = (
            f"Before that, λ ran from {min(factors.values()):.2f} to {max(factors.values()):.2f}."
        )
        return Finding(found.topic, "cohorts", "note", headline, text)
    return replace(found, text=found.text + " --bacon corrects for it." * bool(found.doubt))


def _pooled_inflation(results: Pooled) -> Finding:
    sites = results.sites
    groups = sites.groupby([key for key in LABELS if key in sites], observed=True)["p_value"]
    table = groups.agg(lambda p: inflation(p.to_numpy())).reset_index()
    factors = dict(zip(trust.analysis_names(table), table["p_value"], strict=True))
    found = trust.inflation(factors, whose="The pooled")
    if results.pooling.method == "fixed" or found.doubt or found.status == "ok":
        return found
    return replace(found, status="note", text=f"{found.text} That is usual with random effects.")


def _agreement(hits: pd.DataFrame) -> Finding:
    standing = (hits["p_leave_one_out"] < ALPHA).sum()
    headline = f"{standing:,} of {count(len(hits), 'hit')} keep p < {ALPHA} without any one cohort."
    text = (
        f"The cohorts' effects differ (Cochran's p < {ALPHA}) at "
        f"{(hits['q_p_value'] < ALPHA).sum():,}, and {(hits['n_cohorts'] == 1).sum():,} were "
        "measured in one cohort only."
    )
    if 2 * standing > len(hits):
        return Finding("Agreement", "top-sites", "ok", headline, text)
    doubt = (
        f"{len(hits) - standing:,} of {count(len(hits), 'hit')} would not stand without one cohort"
    )
    return Finding("Agreement", "top-sites", "check", headline, text, doubt=doubt)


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
    marked = [trust.degree(x).endswith("inflated") for x in table["inflation"]]
    return Table(shown(words), shown(numbers), marked)


def _with_cohorts(table: Table | None, top: pd.DataFrame | None) -> Table | None:
    """Add how far the cohorts agree."""
    if table is None or top is None:
        return None
    added = {
        "I²": [f"{i2:.0f}%" if n > 1 else "–" for i2, n in top[["i2", "n_cohorts"]].to_numpy()],
    }
    if "p_leave_one_out" in top:
        added["p without one"] = list(map(p_value, top["p_leave_one_out"]))
    # Room for them is made by leaving out two columns.
    numbers = {name: column for name, column in table.numbers.items() if name != "SE"}
    words = {"Direction": [signs.replace("-", "−") for signs in top["direction"]]}
    words = {name: column for name, column in table.words.items() if name != "Lies in"} | words
    return replace(table, words=words, numbers=numbers | added)


def _methods(results: Pooled) -> list[str]:
    sites, regions, pooling = results.sites, results.regions, results.pooling
    text = [
        f"The results of {count(len(results.about), 'cohort')} were pooled with pybrainmix "
        f"{__version__}. Probes were matched by site, and replicate probes averaged."
    ]
    if pooling.bacon:
        text.append(
            "Each cohort's statistics were corrected for the bias and inflation of their empirical "
            "null (van Iterson et al. 2017)."
        )
    text.append(f"Effects were weighted by inverse variance, under {_METHODS[pooling.method]}.")
    if "df" in sites:
        text.append("The tests allow for each cohort's degrees of freedom.")
    if "p_joint" in sites:
        text.append("The joint tests of all cell types were combined by Fisher's method.")
    text.append("The false discovery rate was controlled (Benjamini and Hochberg 1995).")
    if regions is not None and regions.attrs["from"] == "fits":
        text.append(
            "Regions are runs of pooled, smoothed statistics. Their family-wise error rate comes "
            f"from {pooling.n_resamples:,} resamples within each cohort (seed {pooling.seed})."
        )
    elif regions is not None:
        text.append(
            "Regions were found from the site tables, by the mean z of windows of neighbouring "
            "sites, with an allowance for their correlation and Bonferroni's correction."
        )
    if results.biology.is_annotated:
        text.append(methods.ANNOTATION.format_map(sites.attrs))
    elif build := stated(sites.attrs, "genome_build"):
        text.append(f"Positions are on {build}.")
    if results.biology.pathways is not None and len(results.biology.pathways):
        text.append(methods.gene_sets(["go"]))
    return text
