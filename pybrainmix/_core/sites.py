"""Reading betas by site, whatever an array calls its probes."""

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import container
from pybrainmix._core.compute import blocks
from pybrainmix._core.probes import base_names, site_names


class Sites:
    """The betas of a container by site name. A site's replicate probes count once."""

    def __init__(self, adata: AnnData) -> None:
        self.matrix = container.betas(adata)
        self.samples = adata.obs_names
        self._probes = adata.var_names
        self.names = site_names(self._probes, adata.var.get("older_name"))
        is_same = self.names is self._probes
        self._renamed = np.flatnonzero([] if is_same else self.names != base_names(self._probes))

    def read(self, wanted: pd.Index) -> pd.DataFrame:
        """Return samples × those of the wanted sites that the data has, in the order wanted."""
        wanted = wanted.unique()
        site = wanted.get_indexer(self.names)
        if len(self._renamed):  # A panel made for EPICv2 may ask for a site by its new name.
            renamed = self._renamed[site[self._renamed] < 0]
            site[renamed] = wanted.get_indexer(base_names(self._probes[renamed]))
        columns = np.flatnonzero(site >= 0)
        columns = columns[np.argsort(site[columns], kind="stable")]
        values = blocks.take_probes(self.matrix, columns).astype(float)
        container.require_beta_scale(values)
        betas = pd.DataFrame(values, self.samples, wanted[site[columns]], copy=False)
        return betas if betas.columns.is_unique else betas.T.groupby(level=0, sort=False).mean().T
