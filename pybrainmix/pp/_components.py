"""The samples' leading principal components, for quality control, sorting and `tl.drivers`."""

import numpy as np
from anndata import AnnData

from pybrainmix._core import container
from pybrainmix._core.compute import blocks
from pybrainmix._core.probes import on_chromosomes
from pybrainmix._stats import Array
from pybrainmix._stats.preprocess.components import MIN_SAMPLES, leading

_PROBES = 5_000, 20_000
_VALUES = 50_000_000


def components(adata: AnnData, n_components: int = 2) -> tuple[Array, Array] | None:
    """Return the scores and their shares of the variance, or None if the data is too small.

    Evenly spaced autosomal probes stand for all, so that time and memory grow with the number of
    samples alone.
    """
    probes = np.flatnonzero(~on_chromosomes(adata.var, "X", "Y"))
    if min(adata.n_obs, len(probes)) < MIN_SAMPLES:
        return None
    count = min(len(probes), int(np.clip(_VALUES // adata.n_obs, *_PROBES)))
    chosen = probes[np.arange(count) * len(probes) // count]
    values = blocks.take_probes(container.betas(adata), chosen)
    values = np.require(values, np.float32, ["OWNDATA", "WRITEABLE"])
    return leading(values, min(n_components, min(values.shape) - 1))
