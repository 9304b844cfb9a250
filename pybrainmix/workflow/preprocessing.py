"""What comes before normalisation. Each step is skipped where the input has it behind it.

A step takes over the matrices that it is given, so only what it returns may be used afterwards.
"""

import numpy as np
from anndata import AnnData

from pybrainmix import pp
from pybrainmix._core import container, provenance
from pybrainmix._core.engines import Engine
from pybrainmix._core.messages import log
from pybrainmix._stats import Array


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
    return only(adata, passed)


def only(adata: AnnData, samples: Array) -> AnnData:
    """Keep the samples of a boolean mask."""
    if samples.all():
        return adata
    return container.subset(adata, samples, np.ones(adata.n_vars, bool), overwrite=True)


def filtered(adata: AnnData, engine: Engine) -> AnnData:
    """Apply pfilter, where there are detection p-values that it has not yet seen."""
    if "detection_p" in adata.layers and not has_had(adata, "pfilter"):
        return pp.pfilter(adata, engine=engine, overwrite=True)
    return adata


def has_raw_intensities(adata: AnnData) -> bool:
    """Tell whether there is anything to normalise unasked, or else say why not."""
    if done := provenance.normalisations(adata):
        log.info("The data is normalised already (%s).", ", ".join(done))
    elif "meth" not in adata.layers:
        log.info("The data holds no intensities, so its betas are taken as they are.")
    return not done and "meth" in adata.layers
