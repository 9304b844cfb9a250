"""Fitting the model once, to the samples and probes that can be trusted."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix import tl
from pybrainmix._core import container, provenance
from pybrainmix._core.compute import blocks
from pybrainmix._core.messages import listing, log, message_of, option, warn
from pybrainmix._stats import Array
from pybrainmix.tl._model.betas import sample_of_probes
from pybrainmix.tl._model.samples import complete_rows
from pybrainmix.workflow import donors, proportions, strata
from pybrainmix.workflow.analysis import Analysis, Checks
from pybrainmix.workflow.biology import Biology, name_genes, name_regions
from pybrainmix.workflow.masking import has_illumina_names

# Wider tables in obsm are raw readings, which no model uses.
_WIDEST_TABLE = 200


@dataclass(frozen=True)
class Tested:
    """What went into the model, and what came out."""

    adata: AnnData
    """The betas of the samples and probes that were tested, without layers."""
    analysis: Analysis
    """With the blocks that were used."""
    donors: str
    """What was done about repeated donors, in words; empty if there are none."""
    left_out: dict[str, str]
    """For each sample that passed quality control but was not tested, why."""
    fit: tl.Fit
    sites: pd.DataFrame
    regions: pd.DataFrame | None = None
    biology: Biology = field(default_factory=Biology)


def find_sites(adata: AnnData, analysis: Analysis, checks: Checks) -> Tested:
    """Fit the model, and test and annotate the sites. `adata` gains who was left out."""
    unfit = proportions.poorly_fitted(adata, analysis) | _incomplete(adata, analysis)
    candidates = part(adata, ~adata.obs_names.isin(unfit), ~adata.var["qc_masked"].to_numpy())
    fingerprints, errors = sample_of_probes(container.betas(candidates)), []
    for plan in donors.plans(candidates, analysis, checks, fingerprints):
        try:
            tested = _test(candidates, analysis, plan, unfit)
            break
        except ValueError as error:
            errors.append(_in_context(error, analysis, plan, unfit))
    else:
        raise errors[0]

    if tested.donors:
        log.info(tested.donors)
    if plan.left_out:
        warn(f"Left out of the tests, as repeats of a donor: {listing(plan.left_out, 50)}.")
    if donors.INFERRED in candidates.obs:
        adata.obs[donors.INFERRED] = candidates.obs[donors.INFERRED]
    adata.obs["qc_left_out"] = pd.Categorical([tested.left_out.get(x, "") for x in adata.obs_names])
    return replace(tested, biology=name_genes(tested.sites, is_real=has_illumina_names(adata)))


def find_regions(tested: Tested) -> pd.DataFrame | None:
    """Seek and annotate the regions, if the probes have positions."""
    adata, analysis = tested.adata, tested.analysis
    if "pos" not in adata.var:
        return None
    regions = tested.fit.regions(n_resamples=analysis.n_resamples, seed=analysis.seed)
    regions = strata.labelled(regions, adata.obs, analysis)
    regions.attrs["dropped"] = list(tested.left_out)
    name_regions(tested.biology, regions, tested.sites)
    return regions


def part(adata: AnnData, samples: Array, probes: Array | None = None) -> AnnData:
    """Return what a model needs of the samples and probes of two boolean masks."""
    betas, probes = (
        container.betas(adata),
        np.ones(adata.n_vars, bool) if probes is None else probes,
    )
    if not (samples.all() and probes.all()):
        betas = blocks.select(betas, np.flatnonzero(samples), np.flatnonzero(probes))
    tables = {
        name: table[samples]
        for name, table in adata.obsm.items()
        if np.prod(table.shape[1:]) <= _WIDEST_TABLE
    }
    columns = adata.obs[samples].drop(columns=["qc_left_out"], errors="ignore")
    var = adata.var.take(np.flatnonzero(probes))
    return container.assembled(betas, obs=columns, var=var, uns=dict(adata.uns), obsm=tables)


def _incomplete(adata: AnnData, analysis: Analysis) -> dict[str, str]:
    """Return the samples that lack a value, where they are to be dropped, and what they lack."""
    if analysis.missing != "drop":
        return {}
    names = [
        *analysis.columns(adata),
        *analysis.strata,
        *["proportions"] * (analysis.model != "M1"),
    ]
    return {
        sample: f"no value for {name}"
        for name in reversed(names)
        for sample in adata.obs_names.delete(complete_rows(adata, [name], "drop"))
    }


def _test(
    candidates: AnnData, analysis: Analysis, plan: donors.Repeats, unfit: dict[str, str]
) -> Tested:
    adata = part(candidates, ~candidates.obs_names.isin(plan.left_out))
    technical = [*analysis.technical, *filter(None, [plan.fixed])]
    analysis = replace(analysis, block=plan.block, technical=technical)
    fit = _fit(adata, analysis)
    sites, left_out = strata.labelled(fit.sites(), adata.obs, analysis), unfit | plan.left_out
    sites.attrs["dropped"] = list(left_out)
    return Tested(adata, analysis, plan.account, left_out, fit, sites)


def _fit(adata: AnnData, analysis: Analysis) -> tl.Fit:
    return tl.fit(
        adata,
        analysis.variable,
        **analysis.design,
        scale=analysis.test_scale,
        by=strata.column(adata.obs, analysis),
        missing=analysis.missing,
    )


def fit_again(adata: AnnData) -> tuple[tl.Fit, Analysis]:
    """Return the fit and the options of the `run` that saved this data."""
    steps = [step for step in provenance.steps(adata) if step.name == "differential"]
    if not steps or "options" not in steps[-1].arguments:
        raise ValueError("This data has no record of how to fit it again. Give it to run anew.")
    analysis = Analysis(**steps[-1].arguments["options"])
    samples, probes = adata.obs["qc_left_out"] == "", ~adata.var["qc_masked"]
    return _fit(part(adata, samples.to_numpy(), probes.to_numpy()), analysis), analysis


def _in_context(
    error: ValueError, analysis: Analysis, plan: donors.Repeats, unfit: dict[str, str]
) -> ValueError:
    """Add what `run` did unasked, as it may be the cause."""
    text = message_of(error)
    if poor := list(unfit.values()).count(proportions.POOR_FIT):
        text += f" {poor:,} samples had been left out for a {proportions.POOR_FIT}; "
        text += option("model", "M1") + " keeps them."
    if plan.account and not analysis.block:
        text += f" {plan.account} If the samples are independent, pass "
        text += option("independent_samples", True) + "."
    if text == message_of(error):
        return error
    explained = ValueError(text)
    explained.__cause__ = error
    return explained


def record(adata: AnnData, tested: Tested) -> None:
    """Put the tests on record, and say what they found."""
    analysis, sites, regions = tested.analysis, tested.sites, tested.regions
    given: dict[str, object] = {
        **analysis.design,
        "sorted": analysis.sorted,
        "left_out": tested.left_out,
        "donors": "" if tested.donors.endswith("as asked.") else tested.donors,
    }
    given["options"] = vars(replace(analysis, panel=None))
    provenance.record(adata, "differential", given | sites.attrs)
    if "changed_in" in sites:
        log.info("%d sites changed.", sites["probe"][sites["changed_in"] != ""].nunique())
    log.info("%d of %d site tests have an FDR below 0.05.", (sites["fdr"] < 0.05).sum(), len(sites))
    if regions is None:
        warn(
            "The probes have no positions, so no regions are sought. Pass "
            + option("manifest")
            + "."
        )
    else:
        resampling = {"n_resamples": analysis.n_resamples, "seed": analysis.seed}
        provenance.record(adata, "bumphunt", {**analysis.design, **resampling, **regions.attrs})
        log.info("%d regions have an FWER of 0.05 or less.", (regions["fwer"] <= 0.05).sum())
    if tested.biology.is_annotated:
        provenance.record(adata, "annotate", {"genome_build": sites.attrs["genome_build"]})
    if (pathways := tested.biology.pathways) is not None and len(pathways):
        provenance.record(adata, "enrich", {"gene_sets": "go"})
