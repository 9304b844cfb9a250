"""The normalisation that `run` applies."""

import pandas as pd
from anndata import AnnData

from pybrainmix import pp
from pybrainmix._core import provenance
from pybrainmix._core.engines import Engine
from pybrainmix._core.messages import log, option, warn
from pybrainmix._core.probes import on_chromosomes
from pybrainmix.workflow.analysis import Normalisation
from pybrainmix.workflow.arrays import ARRAY, is_mixed
from pybrainmix.workflow.preprocessing import has_raw_intensities, only

_SEX = "qc_predicted_sex"


def normalised(
    adata: AnnData, method: Normalisation | None, engine: Engine, within: str | None
) -> tuple[AnnData, list[str]]:
    """Normalise in place; return the samples that could be fitted, and name the others.

    Unasked, it is done only to raw intensities. `within` is the column of sorted cell types.
    """
    if method in ("none", *provenance.normalisations(adata)):
        log.info("The betas are taken as they are.")
    elif method or has_raw_intensities(adata):
        _apply(adata, method or _default(adata), engine, within)
        if failed := provenance.steps(adata)[-1].arguments.get("failed_samples"):
            return only(adata, ~adata.obs_names.isin(failed)), failed
    return adata, []


def _default(adata: AnnData) -> Normalisation:
    """Choose dasen, in the form that keeps the sexes from shifting each other's autosomes."""
    on_sex = on_chromosomes(adata.var, "X", "Y")
    if on_sex.all() or not _may_hold_both_sexes(adata):
        return "dasen"
    log.info("dasen takes its quantiles from the autosomes, so that sex cannot shift them.")
    return "adjusted_dasen"


def _may_hold_both_sexes(adata: AnnData) -> bool:
    """Tell whether there are probes on X or Y, and the samples are not all known to be alike."""
    sexes = adata.obs.get(_SEX)
    alike = sexes is not None and sexes.notna().all() and sexes.nunique() == 1
    return bool(on_chromosomes(adata.var, "X", "Y").any()) and not alike


def _apply(adata: AnnData, method: Normalisation, engine: Engine, within: str | None) -> None:
    if engine == "r" and method != "dasen":
        log.info("%s has no R engine, and runs natively.", method)
    if method == "noob":
        pp.noob(adata)
    elif method == "bmiq":
        pp.bmiq(adata)
    elif method == "funnorm":
        pp.funnorm(adata, sex=_SEX if _SEX in adata.obs else None)
    else:
        _dasen(adata, method, engine, [*[ARRAY] * is_mixed(adata), *filter(None, [within])])


def _dasen(adata: AnnData, method: Normalisation, engine: Engine, within: list[str]) -> None:
    groupby = " and ".join(within) or None
    if len(within) > 1:
        adata.obs[groupby] = adata.obs[within].astype(str).agg(", ".join, axis=1)
    if method == "adjusted_dasen":
        pp.adjusted_dasen(adata, groupby=groupby, overwrite=True)
        return
    if _may_hold_both_sexes(adata) and adata.obs.get(_SEX, pd.Series()).nunique() > 1:
        warn(
            "In a cohort of both sexes, plain dasen gives false hits for sex and all that goes "
            "with it. Leave out " + option("normalize") + " to prevent them."
        )
    pp.dasen(adata, groupby=groupby, engine=engine, overwrite=True)
