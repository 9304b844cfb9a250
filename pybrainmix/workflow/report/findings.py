"""What an analyst must know before reading on."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from pybrainmix import pp
from pybrainmix._core import obs, provenance
from pybrainmix._core.messages import listing
from pybrainmix.pl._composition import cell_type_labels
from pybrainmix.pl._samples import groups_of
from pybrainmix.tl._deconvolve import CETYGO_LIMIT
from pybrainmix.workflow import strata
from pybrainmix.workflow.effects import Tested
from pybrainmix.workflow.report import drivers, trust
from pybrainmix.workflow.report.tables import (
    ALPHA,
    Finding,
    beside,
    count,
    effect,
    of_warnings,
    p_value,
)
from pybrainmix.workflow.results import Results

_MODELS = {
    "M1": "in the bulk tissue, without allowing for its mix of cell types",
    "M2": "in each cell type of the bulk tissue",
    "M3": "in the bulk tissue, allowing for its mix of cell types",
}
_FEWEST = 5
"""In a smaller group, one or two samples can carry a hit."""


def question(tested: Tested) -> str:
    """Say what was asked, of which samples."""
    analysis, contrasts = tested.analysis, list(map(str, tested.sites["contrast"].unique()))
    sizes = _group_sizes(tested)
    groups = f" ({listing([f'{n:,} {name}' for name, n in sizes.items()], 8)})" * bool(len(sizes))
    what = f"{analysis.variable} ({listing(contrasts, 4)})"
    what = analysis.variable if contrasts == [analysis.variable] else what
    how = "in sorted nuclei" if analysis.sorted else _MODELS[analysis.model]
    apart = f", separately for each {analysis.by}" * bool(analysis.by)
    samples = count(tested.adata.n_obs, "sample")
    return (
        f"Does methylation differ with {what}? This was tested in {samples}{groups}, {how}{apart}."
    )


def all_findings(
    results: Results, composition: pd.DataFrame | None, driving: pd.DataFrame | None
) -> Iterator[Finding]:
    """Yield the checks, in the order of the analysis."""
    yield _samples(results)
    yield from _quality_notes(results)
    if tested := results.tested:
        yield from _selection(results, tested)
        if not tested.analysis.sorted:
            yield _panel(results, tested)
    if composition is not None:
        yield _composition(results, composition)
    yield from drivers.in_words(driving)
    if tested:
        yield from drivers.batches(tested)
        yield from _small_groups(tested)
        yield _inflation(tested.sites)
    yield from of_warnings(results.warnings)


def _group_sizes(tested: Tested, within: Sequence[str] = ()) -> pd.Series:
    """Count the samples in each level of the variable, if it has levels."""
    adata, name = tested.adata, tested.analysis.variable
    if name not in adata.obs or (groups := groups_of(adata, name)) is None:
        return pd.Series(dtype=int)
    keys = [groups, *(obs.groups(adata, each) for each in within)]
    return pd.Series(0, range(adata.n_obs)).groupby(keys, observed=True).size()


def _small_groups(tested: Tested) -> Iterator[Finding]:
    sizes = _group_sizes(tested, tested.analysis.strata)
    if len(sizes) and (fewest := sizes.min()) < _FEWEST:
        name = " in ".join(map(str, np.atleast_1d(sizes.idxmin())))
        doubt = f"the group {name} has only {count(fewest, 'sample')}"
        text = "So few may differ from the rest in ways that have nothing to do with the variable."
        yield Finding("Groups", "", "check", f"T{doubt[1:]}.", text, doubt=doubt)


def _samples(results: Results) -> Finding:
    screened = results.screened
    reasons = pp.qc_summary(screened).failed
    lost = results.failed
    earlier = [name for name in reasons if name not in screened.obs_names]
    text = f"Failures were dropped before this run: {listing(earlier)}. " * bool(earlier)
    if not lost:
        headline = f"All {count(screened.n_obs, 'sample')} passed quality control."
        text += "Not all of its checks could be made." * bool(pp.qc_summary(screened).not_run)
        return Finding("Samples", "quality", "ok", headline, text)
    fate = "left out" if results.analysis else "only flagged; run leaves them out"
    headline = f"{len(lost):,} of {count(screened.n_obs, 'sample')} failed quality control."
    text += f"Failed samples are {fate}."
    details = [f"{name}: {why}" for name, why in lost.items()]
    return Finding("Samples", "quality", "check", headline, text, details)


def _quality_notes(results: Results) -> Iterator[Finding]:
    summary = pp.qc_summary(results.screened)
    kept = [name for name in summary.outliers if name not in summary.failed]
    if kept := [name for name in kept if name in results.adata.obs_names]:
        headline = f"{count(len(kept), 'outlier')} on the principal components stayed in."
        text = f"Unusual composition can cause this: {listing(kept, 5)}."
        yield Finding("Outliers", "quality", "note", headline, text)
    if odd := [f"{name}: {why}" for name, why in summary.age_outliers.items()]:
        headline = f"In {count(len(odd), 'sample')}, methylation does not fit the recorded age."
        yield Finding(
            "Age", "quality", "check", headline, "Look for a swap or a typing error.", odd
        )
    if summary.not_run:
        headline = f"{count(len(summary.not_run), 'check')} did not run:"
        yield Finding("Checks", "quality", "note", headline, f"{listing(summary.not_run)}.")


def _selection(results: Results, tested: Tested) -> Iterator[Finding]:
    """Say what was tested apart, together, or not at all."""
    analysis, adata = tested.analysis, results.adata
    if analysis.sorted:
        sizes = obs.groups(tested.adata, analysis.sorted).value_counts()
        text = ", ".join(f"{n:,} {name}" for name, n in sizes.items()) + "."
        apart = ", tested type by type" * (analysis.sorted in analysis.strata)
        yield Finding("Sorting", "quality", "note", f"These are sorted nuclei{apart}:", text)
    if tested.donors:
        headline, _, text = tested.donors.partition("donors. ")
        yield Finding("Donors", "", "note", headline + "donors." * bool(text), text)
    if tested.left_out:
        headline = f"The tests leave out {count(len(tested.left_out), 'sample')} more."
        details = [f"{name}: {why}" for name, why in tested.left_out.items()]
        yield Finding("Untested", "", "check", headline, details=details)
    if masked := int(adata.var["qc_masked"].sum()):
        headline = f"{masked:,} of {count(adata.n_vars, 'probe')} are masked."
        text = "They cross-hybridise or lie on a SNP, and are not tested."
        yield Finding("Probes", "", "note", headline, text)
    elif analysis.keep_masked_probes:
        text = "A hit at a cross-hybridising or SNP probe may be an artefact."
        yield Finding(
            "Probes",
            "",
            "check",
            "No probe is masked.",
            text,
            doubt="unreliable probes were tested too",
        )


def _panel(results: Results, tested: Tested) -> Finding:
    adata = results.adata
    if "proportions" not in adata.obsm:
        text = "A difference in composition can pass for an effect."
        doubt = "the mix of cell types is not known, and can pass for an effect"
        return Finding("Panel", "", "check", "No proportions were estimated.", text, doubt=doubt)
    if "cetygo" not in adata.obs:
        headline, text = "The proportions came with the input.", "Their fit is not known."
        return Finding("Panel", "composition", "note", headline, text)
    used = [
        step.arguments["panel"] for step in provenance.steps(adata) if step.name == "deconvolve"
    ]
    name = f"Panel {used[-1]}" if used else "The panel"
    scores = adata.obs["cetygo"]
    text = f"CETYGO has a median of {scores.median():.3f} and is at most "
    text += f"{beside(scores.max(), CETYGO_LIMIT)}."
    text += f" It measures misfit, and its limit is {CETYGO_LIMIT}."
    if (poor := scores.index[scores > CETYGO_LIMIT]).empty:
        return Finding("Panel", "composition", "ok", f"{name} fits every sample.", text)
    headline = f"{name} does not fit {len(poor):,} of {count(adata.n_obs, 'sample')}."
    text += f" The proportions of {listing(poor)} are unreliable"
    text += ", so the tests leave them out." if tested.analysis.uses_proportions else "."
    return Finding("Panel", "composition", "check", headline, text)


def _composition(results: Results, test: pd.DataFrame) -> Finding:
    assert results.analysis
    analysis, labels = results.analysis, cell_type_labels(results.adata)
    corrected = test["p_value"] * test["p_value"].count()
    if corrected.isna().all():
        return Finding("Composition", "composition", "note", "Composition could not be tested.")
    if (differing := test[corrected < ALPHA]).empty:
        headline = f"Composition shows no clear difference with {analysis.variable}."
        text = "No cell type passes Bonferroni's threshold."
        return Finding("Composition", "composition", "ok", headline, text)
    details = [
        f"{labels.get(row.outcome, row.outcome)}{f' in {row.stratum}' if analysis.by else ''}: "
        f"{effect(row.estimate)} "
        f"({'per unit of ' * (row.contrast == analysis.variable)}{row.contrast}; "
        f"p = {p_value(row.p_value)})"
        for row in differing.sort_values("p_value").itertuples()
    ]
    headline = f"Composition differs with {analysis.variable}."
    if not analysis.uses_proportions:
        text = "M1 does not adjust for it, so its effects may be composition alone."
        doubt = f"the mix of cell types differs with {analysis.variable}, and M1 ignores that"
        return Finding("Composition", "composition", "check", headline, text, details, doubt)
    text = "The model adjusts for it."
    return Finding("Composition", "composition", "note", headline, text, details)


def _inflation(sites: pd.DataFrame) -> Finding:
    rows = [
        (level, contrast, name, factor)
        for level, details in strata.described(sites.attrs).items()
        for contrast, factors in details["inflation"].items()
        for name, factor in factors.items()
    ]
    table = pd.DataFrame(rows, columns=["stratum", "contrast", "cell_type", "factor"])
    names = trust.analysis_names(table if "stratum" in sites else table.drop(columns="stratum"))
    return trust.inflation(dict(zip(names, table["factor"], strict=True)))
