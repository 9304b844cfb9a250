"""The main job, step by step. Each step is skipped where the input has it behind it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix import pp, tl
from pybrainmix._core import container, provenance
from pybrainmix._core.engines import Engine
from pybrainmix._core.messages import log, message_of, warn
from pybrainmix.panels import Panel
from pybrainmix.panels._published import BRAIN_MODELS, resolve
from pybrainmix.tl._composition import CellTypes, merged_types
from pybrainmix.tl._deconvolve import column_names
from pybrainmix.tl._design import Model, Options
from pybrainmix.tl._samples import studies


@dataclass(frozen=True)
class Analysis:
    """What `run` is asked to test."""

    variable: str
    covariates: list[str] = field(default_factory=list)
    technical: list[str] = field(default_factory=list)
    model: Model = "M2"
    cell_types: CellTypes = None
    block: str | None = None
    reference: str | None = None
    panel: Panel | None = None
    """By default the input's own proportions, or else the first brain model."""
    n_resamples: int = 1000
    seed: int = 0

    @property
    def design(self) -> dict[str, Any]:
        """The options that site models and regions share."""
        names = "covariates", "technical", "model", "cell_types", "block", "reference"
        return {name: getattr(self, name) for name in names}

    def check(self, samples: pd.DataFrame) -> None:
        """Refuse a design that the samples' columns alone show to be impossible."""
        options: dict[str, Any] = {**self.design, "model": "M1"}
        studies(AnnData(obs=samples), Options(self.variable, **options))
        if isinstance(self.cell_types, Mapping) and self.panel:
            merged_types(self.cell_types, list(column_names(self.panel.means.columns)))


def has_had(adata: AnnData, step: str) -> bool:
    """Tell whether a step is on record."""
    return any(done.name == step for done in provenance.steps(adata))


def without_failures(adata: AnnData) -> AnnData:
    """Drop the samples that failed quality control, and say why."""
    passed = adata.obs["qc_pass"].to_numpy(bool)
    reasons = pp.qc_summary(adata).failed
    for name in adata.obs_names[~passed]:
        log.info("Removed %s: %s.", name, "; ".join(reasons.get(name, ["qc_pass is false"])))
    if not passed.any():
        raise ValueError("Every sample failed quality control. `pybrainmix qc` reports why.")
    return adata if passed.all() else container.subset(adata, passed, np.ones(adata.n_vars, bool))


def filtered(adata: AnnData, engine: Engine) -> AnnData:
    """Apply pfilter, where there are detection p-values that it has not yet seen."""
    if "detection_p" in adata.layers and not has_had(adata, "pfilter"):
        return pp.pfilter(adata, engine=engine)
    return adata


def normalise(adata: AnnData, engine: Engine) -> None:
    """Apply dasen, where there are raw intensities."""
    if done := provenance.normalisations(adata):
        log.info("The data is normalised already (%s).", ", ".join(done))
    elif "meth" in adata.layers:
        pp.dasen(adata, engine=engine)
    else:
        log.info("The data holds no intensities, so its betas are taken as they are.")


def estimate_proportions(adata: AnnData, analysis: Analysis) -> None:
    """Deconvolve, unless the input has proportions and no panel was asked for."""
    if analysis.panel is None and "proportions" in adata.obsm:
        log.info("Using the input's own proportions.")
        return
    try:
        tl.deconvolve(adata, analysis.panel or resolve(BRAIN_MODELS[0]))
    except (ValueError, OSError) as error:
        if analysis.model != "M1" or analysis.panel:
            raise
        warn("M1 goes on without proportions. " + message_of(error))


def find_effects(adata: AnnData, analysis: Analysis) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """Return the sites and, where probes have positions, the regions."""
    sites = tl.differential(adata, analysis.variable, **analysis.design)
    provenance.record(adata, "differential", {**analysis.design, **sites.attrs})
    log.info("%d of %d site tests have an FDR below 0.05.", (sites["fdr"] < 0.05).sum(), len(sites))
    if "pos" not in adata.var:
        warn("The probes have no positions, so no regions are sought. Pass --manifest.")
        return sites, None
    resampling: dict[str, Any] = {"n_resamples": analysis.n_resamples, "seed": analysis.seed}
    regions = tl.bumphunt(adata, analysis.variable, **analysis.design, **resampling)
    log.info("%d regions have an FWER of 0.05 or less.", (regions["fwer"] <= 0.05).sum())
    provenance.record(adata, "bumphunt", {**analysis.design, **resampling, **regions.attrs})
    return sites, regions
