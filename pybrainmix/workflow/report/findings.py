"""What an analyst must know before reading on."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pybrainmix import pp
from pybrainmix._core import obs, provenance
from pybrainmix._core.messages import listing
from pybrainmix.pl._composition import cell_type_labels
from pybrainmix.tl._deconvolve import CETYGO_LIMIT
from pybrainmix.workflow import strata
from pybrainmix.workflow.effects import Tested
from pybrainmix.workflow.report.tables import ALPHA, Finding, count, effect, of_warnings, p_value
from pybrainmix.workflow.results import Results

__all__ = ["Finding", "all_findings"]

_USUAL_INFLATION = 0.8, 1.2


def all_findings(results: Results, composition: pd.DataFrame | None) -> Iterator[Finding]:
    """Yield the summary, in the order of the analysis."""
    yield _samples(results)
    yield from _quality_notes(results)
    if results.tested:
        yield from _selection(results, results.tested)
        if not results.tested.analysis.sorted:
            yield _panel(results, results.tested)
    if composition is not None:
        yield _composition(results, composition)
    if results.sites is not None:
        yield _inflation(results.sites)
    yield from of_warnings(results.warnings)


def _samples(results: Results) -> Finding:
    screened = results.screened
    reasons = pp.qc_summary(screened).failed
    lost = results.failed
    earlier = [name for name in reasons if name not in screened.obs_names]
    text = f"Failures were dropped before this run: {listing(earlier)}. " * bool(earlier)
    if not lost:
        headline = f"All {count(screened.n_obs, 'sample')} passed quality control."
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
        yield Finding("Probes", "", "check", "No probe is masked.", text)


def _panel(results: Results, tested: Tested) -> Finding:
    adata = results.adata
    if "proportions" not in adata.obsm:
        text = "A difference in composition can pass for an effect."
        return Finding("Panel", "", "check", "No proportions were estimated.", text)
    if "cetygo" not in adata.obs:
        headline, text = "The proportions came with the input.", "Their fit is not known."
        return Finding("Panel", "composition", "note", headline, text)
    used = [
        step.arguments["panel"] for step in provenance.steps(adata) if step.name == "deconvolve"
    ]
    name = f"Panel {used[-1]}" if used else "The panel"
    scores = adata.obs["cetygo"]
    text = f"CETYGO has a median of {scores.median():.3f} and is at most {scores.max():.3f}"
    text += f"; the limit is {CETYGO_LIMIT}."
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
        return Finding("Composition", "composition", "check", headline, text, details)
    text = "The model adjusts for it."
    return Finding("Composition", "composition", "note", headline, text, details)


def _inflation(sites: pd.DataFrame) -> Finding:
    by_contrast = {
        contrast if level is None else f"{contrast} in {level}": factors
        for level, details in strata.described(sites.attrs).items()
        for contrast, factors in details["inflation"].items()
    }
    factors = np.array([value for each in by_contrast.values() for value in each.values()])
    if np.isnan(factors).all():
        return Finding("Inflation", "sites", "check", "No probe could be tested.")
    lines = {
        contrast: ", ".join(f"{x:.2f} in {name}" for name, x in each.items() if not np.isnan(x))
        for contrast, each in by_contrast.items()
    }
    several = len(lines) > 1
    details = [f"{contrast}: λ is {line}" for contrast, line in lines.items() if several]
    text = "" if several else f"λ is {next(iter(lines.values()))}. "
    low, high = _USUAL_INFLATION
    if (factors > high).any():
        text += (
            f"Above {high}, suspect a missing covariate or batch, unless effects are widespread."
        )
        return Finding("Inflation", "sites", "check", "The p-values are inflated.", text, details)
    if (factors < low).any():
        text += f"Below {low}, the tests may be too cautious."
        return Finding("Inflation", "sites", "check", "The p-values are deflated.", text, details)
    return Finding("Inflation", "sites", "ok", "The p-values are not inflated.", text, details)
