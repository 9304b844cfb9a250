"""Putting an R function's result back into the container that it came from, by name."""

from collections.abc import Sequence

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import container
from pybrainmix._core.compute import blocks
from pybrainmix._core.messages import listing
from pybrainmix._robjects import mapping, metadata
from pybrainmix._robjects.assays import is_numeric
from pybrainmix._robjects.columns import set_obs, typed_obs
from pybrainmix._robjects.experiment import is_experiment
from pybrainmix._robjects.frames import dimnames, to_floats
from pybrainmix._robjects.value import RValue
from pybrainmix._stats import Array
from pybrainmix._stats.preprocess.signals import beta_values
from pybrainmix.r._design import manifest_of
from pybrainmix.r._from_r import from_r
from pybrainmix.r._session import Sexp

_INTENSITIES = {"meth", "unmeth"}
_MOST_NEGATIVE = 0.4  # half of all residuals are
_FARTHEST_MOVE = 0.15  # on average; a normalisation moves betas by a few hundredths


def aligned(adata: AnnData, answer: Sexp, layer: str | None, *, from_betas: bool) -> AnnData | None:
    """Return a copy of `adata` with the answer's values; None if they have no place in it.

    `from_betas` says that the function's job is to transform betas, as it was given nothing else.
    """
    value = from_r(answer)
    if is_experiment(value):
        return _from_object(adata, value)
    if not is_numeric(value) or value.classes:
        return None
    # Many functions drop the names. Only with every row and column still there is order a guide.
    probes, samples = (
        ours if theirs is None and size == len(ours) else theirs
        for theirs, ours, size in zip(
            dimnames(value), (adata.var_names, adata.obs_names), value.shape, strict=True
        )
    )
    if samples is None or probes is None:
        return None
    if not (samples.isin(adata.obs_names).all() and probes.isin(adata.var_names).all()):
        return None
    values = to_floats(value)
    if layer is None and not _are_betas(values, None if from_betas else adata[samples, probes].X):
        return None
    return _merge(adata, samples, probes, {layer: values})


def _are_betas(values: Array, like: Array | None) -> bool:
    """Tell betas from M-values and residuals by their range, and from p-values by `like`."""
    try:
        container.require_beta_scale(values)
    except ValueError:
        return False
    if np.count_nonzero(values < 0) > _MOST_NEGATIVE * np.count_nonzero(values == values):
        return False
    if like is None:
        return True
    moved = np.abs(values - like)
    return bool(np.nansum(moved) <= _FARTHEST_MOVE * np.count_nonzero(moved == moved))


def rejoined(adata: AnnData, parts: Sequence[AnnData]) -> AnnData:
    """Join groups of samples again, in the order of `adata`, at the probes that all kept."""
    whole = anndata.concat(parts)
    matrices: dict[str | None, Array] = {x: whole.layers[x] for x in container.layer_names(whole)}
    result = _merge(adata, whole.obs_names, whole.var_names, matrices | {None: whole.X})
    added = pd.concat(map(typed_obs, parts)).drop(columns=adata.obs.columns)
    return _with_columns(result, added)


def _from_object(adata: AnnData, value: RValue) -> AnnData:
    theirs = mapping.to_anndata(value, find=lambda _: manifest_of(adata))
    matrices: dict[str | None, Array] = {
        name: theirs.layers[name] for name in container.layer_names(theirs)
    }
    if not value.describe().endswith("MethylSet"):  # which has no betas of its own
        matrices[None] = theirs.X
    result = _merge(adata, theirs.obs_names, theirs.var_names, matrices)
    if isinstance(proportions := theirs.obsm.get("proportions"), pd.DataFrame):
        metadata.set_proportions(result, proportions.loc[result.obs_names])
    return _with_columns(result, typed_obs(theirs))


def _with_columns(adata: AnnData, columns: pd.DataFrame) -> AnnData:
    obs = typed_obs(adata)
    for name, column in columns.items():
        obs[name] = column
    set_obs(adata, obs)
    return adata


def _merge(
    adata: AnnData, samples: pd.Index, probes: pd.Index, matrices: dict[str | None, Array]
) -> AnnData:
    for what, theirs, ours in (
        ("samples", samples, adata.obs_names),
        ("probes", probes, adata.var_names),
    ):
        if len(odd := theirs[theirs.duplicated() | ~theirs.isin(ours)]):
            raise ValueError(
                f"R returned {what} that are repeated or not in the data: {listing(odd)}."
            )
    result = container.subset(adata, adata.obs_names.isin(samples), adata.var_names.isin(probes))
    order = samples.get_indexer(result.obs_names), probes.get_indexer(result.var_names)
    changed = set()
    for name, values in matrices.items():
        values = blocks.select(values, *order)
        before = result.X if name is None else result.layers.get(name)
        if before is None or not np.array_equal(values, before, equal_nan=True):
            changed.add(name)
        if name is None:
            result.X = values
        else:
            result.layers[name] = values

    # Betas and intensities must tell one story, or a later step would undo this one.
    if set(result.layers) >= _INTENSITIES:
        if changed & _INTENSITIES and None not in changed:
            result.X = beta_values(result.layers["meth"], result.layers["unmeth"])
        elif None in changed and not set(matrices) >= _INTENSITIES:
            del result.layers["meth"], result.layers["unmeth"]
    return result
