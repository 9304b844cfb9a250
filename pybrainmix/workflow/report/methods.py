"""The methods paragraph, written from the steps on record."""

from collections import Counter
from collections.abc import Callable, Sequence

from anndata import AnnData

from pybrainmix._core import provenance
from pybrainmix._core.manifest import ARRAYS
from pybrainmix._core.provenance import UNKNOWN, Step
from pybrainmix.workflow import strata
from pybrainmix.workflow.donors import INFERRED
from pybrainmix.workflow.report.references import Methods, cited
from pybrainmix.workflow.report.tables import count, joined

_PACKAGES = {
    "minfi": "Aryee et al. 2014",
    "wateRmelon": "Pidsley et al. 2013",
    "limma": "Ritchie et al. 2015",
}
_CRITERIA = {
    "intensity": "a median methylated or unmethylated intensity under {min_intensity:g}",
    "conversion": "bisulfite conversion under {min_conversion:g}%",
    "detection": "detection p > {detection_p:g} at {max_undetected:g}% of probes or more",
    "missing": "over {max_missing:g}% of betas missing",
    "sex": "a predicted sex other than the stated one",
    "identity": "a genotype at odds with the stated donor (r > {snp_correlation:g} on the SNP "
    "probes counting as a match)",
}
_SOLVERS = {
    "houseman": "constrained projection (Houseman et al. 2012)",
    "gls": "constrained generalised least squares",
    "rpc": "robust regression",
}
_MODELS = {
    "M1": "in the bulk, without adjusting for composition",
    "M2": "in each cell type, by its interaction with the proportions",
    "M3": "in the bulk, adjusting for the proportions",
}
_COLLECTIONS = {
    "go": "the Gene Ontology's biological processes (2021)",
    "wikipathways": "WikiPathways' pathways",
}
_COMPOSITION_TEST = "Each proportion was regressed on the variable, with the same covariates."
_DRIVERS = "The leading principal components were regressed on each of the samples' columns."
_CLOCKS = {
    "cortical": "the cortical clock (Shireby et al. 2020)",
    "horvath": "Horvath's clock",
}
ANNOTATION = (
    "Sites and regions were annotated with the nearest Ensembl gene and with UCSC's CpG islands, "
    "on {genome_build}."
)
ENHANCERS = (
    "Overlap with the enhancers of four brain cell types (Nott et al. 2019) was tested against "
    "probes matched for island class and density."
)


def describe(adata: AnnData, has_composition_test: bool, has_drivers: bool) -> Methods:
    """Put every recorded step in words, in order, and name the software's versions."""
    steps = _current(provenance.steps(adata))
    sentences = [_SENTENCES.get(step.name, _other)(step) for step in steps]
    steps = _with_merged(steps)
    here = {step.arguments["function"] if step.name == "r.apply" else step.name for step in steps}
    if earlier := [name for name in provenance.normalisations(adata) if name not in here]:
        sentences.insert(1, f"The input had been normalised by {joined(earlier)}.")
    sentences += [_COMPOSITION_TEST] * has_composition_test + [_DRIVERS] * has_drivers
    build = provenance.info(adata)["genome_build"] if "pos" in adata.var else UNKNOWN
    size = f"{count(adata.n_obs, 'sample')} and {count(adata.n_vars, 'probe')}"
    sentences.append(f"The final data held {size}{f', placed on {build}' * (build != UNKNOWN)}.")
    software = dict.fromkeys(
        f"{name} {version}" + (f" ({_PACKAGES[name]})" if name in _PACKAGES else "")
        for step in steps
        for name, version in sorted(step.versions.items(), key=lambda x: x[0] != "pybrainmix")
    )
    return cited([*sentences, f"The analysis used {joined(list(software))}."])


def gene_sets(collections: Sequence[str], hits: str = "the significant sites") -> str:
    """Describe the test of gene sets."""
    names = joined([_COLLECTIONS.get(name, f"the gene sets of {name}") for name in collections])
    return (
        f"Enrichment of {names} among {hits} was tested against the probes tested, allowing for "
        "each gene's number of probes and counting neighbouring genes once."
    )


def _current(steps: list[Step]) -> list[Step]:
    """Leave out the estimates and tests that a later run has replaced."""
    replaceable = "deconvolve", "all_models", "mask_probes", "differential"
    last = {step.name: step for step in steps if step.name in replaceable}
    # These follow from the tests of sites, so those before the last such test are out of date.
    start = max((i for i, step in enumerate(steps) if step.name == "differential"), default=0)
    return [
        step
        for i, step in enumerate(steps)
        if last.get(step.name, step) is step
        and not (i < start and step.name in ("bumphunt", "annotate", "enrich"))
    ]


def _in_r(step: Step) -> str:
    packages = [name for name in _PACKAGES if name in step.versions]
    return f" in R{' with ' * bool(packages)}{joined(packages)}" * (step.engine == "r")


def _other(step: Step) -> str:
    return f"The step {step.name} was applied{_in_r(step)}."


def _qc(step: Step) -> str:
    summary = step.arguments["summary"]
    ran = [text for name, text in _CRITERIA.items() if name not in summary["not_run"]]
    if not ran:
        return "No check of the samples' quality was run."
    criteria = joined(ran, "or").format_map(step.arguments)
    failed = count(len(summary["failed"]), "sample") if summary["failed"] else "none"
    text = f"After Hannon et al. 2024, samples were checked for {criteria}; {failed} failed."
    if "qc_age_pass" in summary.get("columns", ()):
        text += (
            f" Recorded ages were compared with those by {_CLOCKS['cortical']}, which flagged "
            f"{count(len(summary['age_outliers']), 'sample')} and removed none."
        )
    return text


def _check_sorting(step: Step) -> str:
    failed = step.arguments["failed_samples"]
    return (
        "Sorted nuclei were checked by their distance from their own type on the first two "
        f"principal components, after Hannon et al. 2024; {count(len(failed), 'sample')} failed."
    )


def _filter_probes(step: Step) -> str:
    reasons = [
        f"{name.replace('_', ' ')}, {n:,}"
        for name, n in step.arguments.get("removed_by", {}).items()
    ]
    removed = count(step.arguments["removed_probes"], "probe")
    return f"Filters removed {removed}" + f" ({'; '.join(reasons)})" * bool(reasons) + "."


def _pfilter(step: Step) -> str:
    given, samples = step.arguments, ""
    if removed := len(given["removed_samples"]):
        samples = f", and {count(removed, 'sample')} with {given['perc']:g}% or more undetected"
    return (
        f"pfilter (Pidsley et al. 2013){_in_r(step)} removed "
        f"{count(given['removed_probes'], 'probe')} with detection p > {given['pnthresh']:g} in "
        f"over {given['pthresh']:g}% of samples or, where beads were counted, under three beads in "
        f"over {given['per_count']:g}%{samples}."
    )


def _dasen(step: Step) -> str:
    within = f" within each {by}" if (by := step.arguments["groupby"]) else ""
    adjusted = ", with quantiles from the autosomes (Wang et al. 2022)" * (step.name != "dasen")
    return (
        f"Intensities were normalised{within} by dasen (Pidsley et al. 2013){_in_r(step)}"
        f"{adjusted}, and betas taken as M/(M + U + {step.arguments['offset']:g})."
    )


def _funnorm(step: Step) -> str:
    noob = "corrected by noob (Triche et al. 2013) and " * step.arguments["noob"]
    return (
        f"Intensities were {noob}normalised by functional normalisation (Fortin et al. 2014) on "
        f"{count(step.arguments['n_pcs'], 'component')} of the control probes."
    )


def _merged_steps(step: Step) -> list[list[Step]]:
    return [[Step(**own) for own in cohort["steps"]] for cohort in step.arguments["cohorts"]]


def _with_merged(steps: list[Step]) -> list[Step]:
    """Add the steps that cohorts went through before they were merged."""
    inner = [each for step in steps if step.name == "merge" for each in _merged_steps(step)]
    return [*steps, *(step for each in inner for step in _with_merged(each))]


def _merge(step: Step) -> str:
    sentences = []
    for cohort, steps in zip(step.arguments["cohorts"], _merged_steps(step), strict=True):
        told = [_SENTENCES.get(own.name, _other)(own) for own in _current(steps)]
        where = f" on {cohort['array']}" * (cohort["array"] in ARRAYS)
        if any(told):
            sentences += [f"For {count(cohort['samples'], 'sample')}{where}:", *filter(None, told)]
    merged = f"The {len(step.arguments['cohorts'])} cohorts were merged at their shared sites."
    return " ".join([*sentences, merged])


def _deconvolve(step: Step) -> str:
    panel, method = step.arguments["panel"], step.arguments["method"]
    source = " (Hannon et al. 2024)" * panel.startswith("brain-")
    return (
        f"Cell-type proportions were estimated by {_SOLVERS.get(method, method)} with the panel "
        f"{panel}{source}, and their fit judged by the CETYGO score (Hannon et al. 2024)."
    )


def _mask_probes(step: Step) -> str:
    masked = step.arguments["masked_probes"]
    text = (
        f"The tests left out {count(masked, 'probe')} that published lists show to cross-hybridise "
        "or to lie on a common SNP."
    )
    return text * bool(masked)


def _differential(step: Step) -> str:
    given = step.arguments
    fits = list(strata.described(given).values())
    reference = fits[0]["reference"]
    sides = "per unit" if reference is None else f"against {reference}"
    if given.get("contrasts") or (reference is None and ":" in given["variable"]):
        sides = joined(given.get("contrasts") or ["an interaction"])
    how = f"{_MODELS[given['model']]} (model {given['model']} of Montaño et al. 2013)"
    if given.get("sorted"):
        how = "in sorted nuclei" + ", within each type" * (given["sorted"] != given["variable"])
    reasons = Counter(why.partition(" of ")[0] for why in given.get("left_out", {}).values())
    text = "".join(
        f"The tests left out {count(n, 'sample')} ({why}). " for why, n in reasons.items()
    )
    text += f"{given['donors']} " if given.get("donors") else ""
    text += f"At each probe, the effect of {given['variable']} ({sides})"
    text += " on M-values" * (given.get("scale") == "m") + f" was tested {how}"
    if given.get("by"):
        text += f", separately for each {given['by']}"
    if given["covariates"]:
        by_type = " in each cell type" * (given["model"] == "M2")
        text += f", with terms for {joined(given['covariates'])}{by_type}"
    if given["technical"]:
        text += f", allowing for {joined(given['technical'])} in the bulk"
    if block := "donor" if given["block"] == INFERRED else given["block"]:
        text += f", taking samples of one {block} as correlated"
    changes = [fit["proportion_change"] for fit in fits if fit["proportion_change"]]
    factors, most = max(fit["hidden_factors"] for fit in fits), "up to " * (len(fits) > 1)
    if changes and given["model"] != "M1":
        text += (
            ". The proportions were first denoised with the genome-wide data, which moved them by "
            f"{most}SD {max(changes):.3f}"
        )
    if factors:
        text += f". The model was adjusted for {most}{count(factors, 'hidden factor')}"
    if any(fit["curved"] for fit in fits):
        text += ", with random effects for curvature in composition"
    text += ". Variances were moderated (Smyth 2004), and "
    if "options" not in given:  # Version 0.1.0 did no more.
        return f"{text}the false discovery rate controlled (Benjamini and Hochberg 1995)."
    text += (
        "raised where the samples that carry a test "
        "were the noisier ones. Small p-values were checked against a sandwich variance and "
        "against leaving out the most influential samples. The false discovery rate was "
        "controlled within each "
        f"{'stratum, ' * bool(given['by'])}cell type and contrast (Benjamini and Hochberg 1995)"
    )
    if given["model"] == "M2":
        text += ", for sites as a whole and then for cell types, weighted by the bulk's evidence"
    return f"{text}."


def _bumphunt(step: Step) -> str:
    given = step.arguments
    how = "changed the sign of whole blocks" if given["block"] else "permuted the tested directions"
    return (
        "Regions were runs of smoothed, standardised effects under the same model; their "
        f"family-wise error rate came from {count(given['n_resamples'], 'resample')} (seed "
        f"{given['seed']}), which {how} and held the model's other terms fixed."
    )


_SENTENCES: dict[str, Callable[[Step], str]] = {
    "simulate": lambda _: "The data was simulated.",
    "read_idat": lambda step: f"Intensities were read from IDAT files{_in_r(step)}.",
    "read_table": lambda _: "The data was read from a table.",
    "read_rds": lambda _: "The data was read from an R file.",
    "to_anndata": lambda _: "The data was taken from an R object.",
    "qc": _qc,
    "check_sorting": _check_sorting,
    "pfilter": _pfilter,
    "filter_probes": _filter_probes,
    "collapse_replicates": lambda _: "Replicate probes of one site were collapsed.",
    "merge": _merge,
    "predict_age": lambda step: f"Age was predicted by {_CLOCKS[step.arguments['clock']]}.",
    "reconstruct": lambda _: "The data was reconstructed from cell types' profiles.",
    "noob": lambda _: "Background was corrected by noob (Triche et al. 2013).",
    "dasen": _dasen,
    "adjusted_dasen": _dasen,
    "funnorm": _funnorm,
    "bmiq": lambda _: "Type II probes were corrected by BMIQ (Teschendorff et al. 2013).",
    "r.apply": lambda step: f"The data was passed through {step.arguments['function']} in R.",
    "deconvolve": _deconvolve,
    "all_models": lambda _: "Covariates came from the 15 brain models of Hannon et al. 2024.",
    "mask_probes": _mask_probes,
    "differential": _differential,
    "bumphunt": _bumphunt,
    "annotate": lambda step: ANNOTATION.format_map(step.arguments),
    "enrich": lambda step: gene_sets([step.arguments["gene_sets"]]),
}
