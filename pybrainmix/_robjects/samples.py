"""R's phenotype tables as `obs`."""

import pandas as pd
from anndata import AnnData

from pybrainmix._core import container
from pybrainmix._core.samples import join
from pybrainmix._core.slides import slide_positions_in, stated_slide_positions
from pybrainmix._robjects.columns import set_obs, typed_obs, with_storable_names


def with_slide_positions(obs: pd.DataFrame) -> pd.DataFrame:
    """Add `slide` and `position` as text, from minfi's columns or else the sample names."""
    in_names = slide_positions_in(obs.index.astype(str), obs.index).dropna(axis=1)
    return obs.assign(**{**in_names, **stated_slide_positions(obs)})


def with_phenotypes(adata: AnnData, table: pd.DataFrame) -> AnnData:
    """Join a table to `obs`, keeping R's types."""
    adata = container.with_obs(adata, join(typed_obs(adata), with_storable_names(table)))
    set_obs(adata, adata.obs)
    return adata
