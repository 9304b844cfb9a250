"""A study on several arrays: joining what was preprocessed apart, and allowing for the array."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix import pp
from pybrainmix._core import obs, provenance
from pybrainmix._core.messages import listing, log, message_of, option
from pybrainmix._core.probes import site_names
from pybrainmix._stats.model.basis import independent_columns
from pybrainmix.pp._merge import stacked_samples
from pybrainmix.tl._model.samples import complete_rows, sample_data
from pybrainmix.tl._model.terms import term
from pybrainmix.workflow.analysis import Analysis, estimates_in
from pybrainmix.workflow.preprocessing import has_had

ARRAY = "array"
_REMAINDER = "qc_array"


class Prepared(NamedTuple):
    """The data, its samples as they came in, and the probes that are not to be tested."""

    adata: AnnData
    screened: AnnData
    masked: pd.Index


def is_mixed(adata: AnnData) -> bool:
    """Tell whether the data was merged from several arrays."""
    return has_had(adata, "merge") and ARRAY in adata.obs and adata.obs[ARRAY].nunique() > 1


def joined(parts: Mapping[str, Prepared]) -> Prepared:
    """Merge the arrays at their shared sites, under one record of quality control."""
    for label, part in parts.items():
        for data in (part.adata, part.screened):
            # The sheet's own column may say anything, such as the place on the slide.
            data.obs = data.obs.rename(columns={ARRAY: "sheet_array"}).assign(**{ARRAY: label})
    adata = pp.merge([part.adata for part in parts.values()], mask=False)
    screened = _joined_thumbnails([part.screened for part in parts.values()])
    checks = _joined_checks([part.screened for part in parts.values()])
    for data in (adata, screened):
        provenance.record(data, "qc", checks)
    sizes = [f"{part.adata.n_obs:,} on {label}" for label, part in parts.items()]
    log.info("The samples (%s) share %d sites.", listing(sizes), adata.n_vars)
    masked = np.concatenate([_masked_sites(part) for part in parts.values()])
    return Prepared(adata, screened, pd.Index(masked))


def _masked_sites(part: Prepared) -> pd.Index:
    var = part.adata.var[part.adata.var_names.isin(part.masked)]
    return site_names(var.index, var.get("older_name"))


def _joined_thumbnails(parts: list[AnnData]) -> AnnData:
    """Stack samples whose probes differ. Only the distribution of each one's betas is drawn."""
    width = max(part.n_vars for part in parts)
    betas = [
        np.pad(np.asarray(part.X), [(0, 0), (0, width - part.n_vars)], constant_values=np.nan)
        for part in parts
    ]
    return AnnData(np.vstack(betas), stacked_samples(parts))


def _joined_checks(parts: list[AnnData]) -> dict[str, object]:
    """Return the arguments of one step `qc` that holds what was found on every array."""
    found = [pp.qc_summary(part) for part in parts]
    shares = [summary.variance_shares for summary in found if summary.variance_shares]
    whole = pp.QCSummary(
        {name: why for summary in found for name, why in summary.failed.items()},
        {name: why for summary in found for name, why in summary.outliers.items()},
        {k: why for k, why in found[0].not_run.items() if all(k in s.not_run for s in found)},
        np.mean(shares, axis=0).tolist() if shares else [],
        list(dict.fromkeys(column for summary in found for column in summary.columns)),
        {name: why for summary in found for name, why in summary.age_outliers.items()},
    )
    last = [step for step in provenance.steps(parts[0]) if step.name == "qc"][-1]
    return last.arguments | {"summary": vars(whole)}


def allowing_for_array(adata: AnnData, analysis: Analysis) -> Analysis:
    """Add the array as a technical term, as far as the other terms do not stand for it already."""
    terms = [analysis.variable, *analysis.covariates, *analysis.technical, *analysis.strata]
    if not is_mixed(adata) or ARRAY in {part for name in terms for part in name.split(":")}:
        return analysis
    arrays = obs.groups(adata, ARRAY)
    needed = _unexplained(adata, analysis, arrays)
    if needed.empty:
        log.info("The model's other terms tell the arrays apart, so they need none of their own.")
        return analysis
    column = ARRAY
    if len(needed) < len(arrays.categories) - 1:
        column = _REMAINDER
        adata.obs[column] = pd.Categorical(np.where(arrays.isin(needed), arrays, "other"))
    extended = replace(analysis, technical=[*analysis.technical, column])
    try:
        extended.check(adata)
    except ValueError as error:
        analysis.check(adata)
        raise ValueError(
            f"The effect of {analysis.variable} cannot be told from that of the array "
            f"({listing(arrays.categories)}), which differs at most sites. It must vary within an "
            "array; or analyse each with " + option("by", ARRAY) + ". " + message_of(error)
        ) from error
    log.info("The model allows for the array (%s).", listing(arrays.categories))
    return extended


def _unexplained(adata: AnnData, analysis: Analysis, arrays: pd.Categorical) -> pd.Index:
    """Return the arrays that need a column: none, if slides are in the model, for one."""
    stated = replace(
        analysis,
        covariates=[name for name in analysis.covariates if not estimates_in([name])],
        technical=[name for name in analysis.technical if not estimates_in([name])],
    )
    rows = complete_rows(adata, stated.columns(adata), analysis.missing)
    samples = sample_data(adata, rows)
    others = [
        np.ones((len(rows), 1)),
        *(term(samples, name).values for name in stated.covariates),
        *(term(samples, name, technical=True).values for name in stated.technical),
    ]
    indicators = np.eye(len(arrays.categories))[arrays.codes[rows]]
    kept = independent_columns(np.hstack([*others, indicators]))
    return arrays.categories[kept[-len(arrays.categories) :]]
