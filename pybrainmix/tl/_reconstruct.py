"""Bulk profiles as composition alone predicts them."""

from copy import deepcopy
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import container, provenance
from pybrainmix._core.compute import blocks
from pybrainmix._core.messages import listing
from pybrainmix._core.probes import base_names, site_names
from pybrainmix._stats import Array
from pybrainmix.panels._published import resolve
from pybrainmix.panels._reference import Reference
from pybrainmix.tl._deconvolve import PanelLike, column_names


def reconstruct(
    adata: AnnData, profiles: AnnData | pd.DataFrame | PanelLike, *, cell_type: str = "cell_type"
) -> AnnData:
    """Predict bulk betas as proportions times sorted profiles.

    A difference between groups that the prediction shows too is due to composition alone.

    Parameters
    ----------
    adata
        Needs `obsm["proportions"]`, which are used as they stand. It is not changed.
    profiles
        Sorted samples, which are averaged by cell type; a table of mean betas, probes × cell
        types; or a panel.
    cell_type
        The column with the cell type of each sorted sample.

    Returns
    -------
    AnnData
        The samples of `adata` at the probes that have a mean for every cell type. `X` is the
        prediction, and `layers["residual"]` the observed beta less the prediction.
    """
    if not isinstance(proportions := adata.obsm.get("proportions"), pd.DataFrame):
        raise ValueError("This needs the table obsm['proportions']. Run tl.deconvolve first.")
    means = _means(profiles, cell_type).dropna()
    container.require_beta_scale(means.to_numpy(float))
    means = means.set_axis(column_names(means.columns), axis=1)
    types = column_names(proportions.columns)
    if set(means.columns) != set(types):
        raise ValueError(
            f"The profiles are of {listing(means.columns)}, but the proportions of "
            f"{listing(types)}. Deconvolve with a panel of the same cell types."
        )
    means = means.groupby(base_names(means.index), sort=False).mean()
    site = means.index.get_indexer(site_names(adata.var_names, adata.var.get("older_name")))
    if not len(columns := np.flatnonzero(site >= 0)):
        raise ValueError(f"The data has none of the profiles' probes ({listing(means.index, 3)}).")

    observed = blocks.select(container.betas(adata), np.arange(adata.n_obs), columns)
    kernel = partial(_predict, proportions.to_numpy(float), means[types].to_numpy()[site[columns]])
    into = [np.empty_like(observed), observed] if blocks.can_overwrite(observed) else []
    predicted, residual = blocks.transform_samples(
        kernel, observed, outputs=2, label="Reconstructing", into=into
    )
    result = AnnData(
        predicted,
        obs=adata.obs.copy(),
        var=adata.var.iloc[columns].copy(),
        obsm={"proportions": proportions.copy()},
        layers={"residual": residual},
        uns=deepcopy(dict(adata.uns)),
    )
    provenance.record(result, "reconstruct", {"cell_types": list(types)})
    return result


def _means(profiles: AnnData | pd.DataFrame | PanelLike, cell_type: str) -> pd.DataFrame:
    if isinstance(profiles, pd.DataFrame):
        return profiles
    if isinstance(profiles, AnnData):
        reference = Reference.of(profiles, cell_type)
        return pd.DataFrame(reference.summary.means.T, profiles.var_names, reference.cell_types)
    panel = resolve(profiles)
    return panel.means if panel.members is None else panel.members.droplevel(0)


def _predict(
    weights: Array, means: Array, rows: slice, observed: Array, predicted: Array, residual: Array
) -> None:
    container.require_beta_scale(observed)
    predicted[:] = weights[rows] @ means.T
    np.subtract(observed, predicted, out=residual)
