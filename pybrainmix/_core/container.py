"""Building, checking and subsetting the AnnData container (samples × probes)."""

import threading
from collections.abc import Mapping
from copy import deepcopy
from typing import Any, Literal

import anndata
import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from scipy.special import expit

from pybrainmix._core import provenance
from pybrainmix._core.compute import blocks
from pybrainmix._core.compute.blocks import Matrix
from pybrainmix._core.manifest import Manifest
from pybrainmix._core.manifest.table import is_snp
from pybrainmix._core.messages import listing, log
from pybrainmix._core.obs import control_first
from pybrainmix._stats import Array

Scale = Literal["beta", "m", "percent"]

_SETTINGS = threading.Lock()


def build(
    betas: Array,
    obs: pd.DataFrame,
    var: pd.DataFrame,
    *,
    layers: Mapping[str, Array] | None = None,
    manifest: Manifest | None = None,
    array: str = provenance.UNKNOWN,
    genome_build: str = provenance.UNKNOWN,
) -> AnnData:
    """Make a container from samples × probes matrices.

    Identical repeats count once, and other repeated names are refused. The `rs` probes move to
    `obsm["snps"]`. The manifest supplies the columns that `var` lacks; positions that `var` has of
    its own are kept, with their build.
    """
    betas = np.asarray(betas, np.float32)
    matrices = {name: np.asarray(m, np.float32) for name, m in (layers or {}).items()}
    rows = once_each("sample", obs, [betas, *matrices.values()])
    columns = once_each("probe", var, [matrix.T for matrix in (betas, *matrices.values())])
    if len(rows) < len(obs) or len(columns) < len(var):
        betas, obs, var = blocks.select(betas, rows, columns), obs.iloc[rows], var.iloc[columns]
        matrices = {name: blocks.select(m, rows, columns) for name, m in matrices.items()}
    if manifest is not None:
        array = manifest.array
        genome_build = genome_build if "pos" in var else manifest.genome_build
        var = with_manifest(var, manifest)

    obsm = {}
    if (snp := is_snp(var.index)).any():
        obsm["snps"] = pd.DataFrame(betas[:, snp], obs.index, var.index[snp])
        kept = np.arange(len(obs)), np.flatnonzero(~snp)
        betas, var = blocks.select(betas, *kept), var[~snp].copy()
        matrices = {name: blocks.select(matrix, *kept) for name, matrix in matrices.items()}
    adata = AnnData(betas, obs=control_first(obs), var=var, layers=matrices, obsm=obsm)
    provenance.update(adata, array=array, genome_build=genome_build)
    return adata


def once_each(what: str, table: pd.DataFrame, matrices: list[Array]) -> Array:
    """Return the first row of each name, if the later ones only repeat it."""
    if table.index.is_unique:
        return np.arange(len(table))
    codes = pd.factorize(table.index, use_na_sentinel=False)[0]
    firsts, later = np.unique(codes, return_index=True)[1], np.flatnonzero(table.index.duplicated())
    differs = np.zeros(len(later), bool)
    for matrix in (*matrices, *(pd.factorize(cells)[0][:, None] for _, cells in table.items())):
        first, again = matrix[firsts[codes[later]]], matrix[later]
        differs |= ((first != again) & ~(np.isnan(first) & np.isnan(again))).any(axis=1)
    if differs.any():
        repeated = listing(table.index[later[differs]].unique())
        raise ValueError(
            f"These {what} names stand more than once: {repeated}. Their values differ, so keep "
            "one of each or rename them."
        )
    log.info("%d rows only repeat a %s, and count once.", len(later), what)
    return firsts


def with_manifest(var: pd.DataFrame, manifest: Manifest) -> pd.DataFrame:
    """Return `var` with those of the manifest's columns that it lacks."""
    known = manifest.probes.reindex(var.index)
    if len(var) and known["address_a"].isna().all():
        raise ValueError(
            f"The {manifest.array} manifest holds none of the probes ({listing(var.index, 3)})."
        )
    return known.drop(columns=var.columns, errors="ignore").join(var)


def layer_names(adata: AnnData) -> list[str]:
    """Name the layers. Newer anndata lists X among them, under None."""
    return [name for name in adata.layers if name is not None]


def layer(adata: AnnData, name: str, needed_by: str) -> Matrix:
    """Return a layer, or say which step needs it and where it comes from."""
    if name not in adata.layers:
        raise ValueError(
            f"{needed_by} needs the layer {name!r}, which this data lacks. Read it from IDAT "
            "files, a signal table or an R object that holds raw intensities."
        )
    return adata.layers[name]


def betas(adata: AnnData) -> Matrix:
    """Return X, if it is a dense matrix."""
    if adata.X is None or sparse.issparse(adata.X) or 0 in adata.shape:
        raise ValueError("adata.X must be a dense, non-empty matrix of betas, samples × probes.")
    return adata.X


def rescale(values: Array, scale: Scale | None) -> None:
    """Turn M-values or percentages into betas, in place."""
    if scale == "m":
        expit(np.multiply(values, np.float32(np.log(2)), out=values), out=values)
    elif scale == "percent":
        values /= 100


def require_beta_scale(values: Array, what: str = "X") -> None:
    """Refuse M-values and percentages. Corrected betas may stray a little outside [0, 1]."""
    low = np.fmin.reduce(values, axis=None, initial=0)
    high = np.fmax.reduce(values, axis=None, initial=0)
    if low < -0.5 or high > 1.5:
        raise ValueError(
            f"{what} must hold betas between 0 and 1, not values from {low:.3g} to {high:.3g}. "
            "Convert M-values with 2**M / (1 + 2**M), or divide percentages by 100."
        )


def can_overwrite(adata: AnnData) -> bool:
    """Tell whether X and the layers can each be written over without harm to the rest."""
    matrices = (adata.layers[name] for name in layer_names(adata))
    return not adata.is_view and adata.raw is None and blocks.can_overwrite(adata.X, *matrices)


def assembled(X: Matrix = None, **parts: Any) -> AnnData:
    """Return an AnnData of parts whose names have been checked, which for probes takes a while."""
    with _SETTINGS, anndata.settings.override(check_uniqueness=False):
        return AnnData(X, **parts)


def _probe_rows(var: pd.DataFrame, rows: Array) -> pd.DataFrame:
    """Return a copy of some rows without the levels that they lack, as slicing AnnData would."""
    part = var.take(rows)
    for name, column in part.select_dtypes("category").items():
        codes, levels = column.cat.codes.to_numpy(np.intp) + 1, column.cat.categories
        if not (used := np.bincount(codes, minlength=len(levels) + 1)[1:] > 0).all():
            codes = np.append(-1, used.cumsum() - 1)[codes]
            part[name] = pd.Categorical.from_codes(codes, levels[used], column.cat.ordered)
    return part


def annotations(adata: AnnData, rows: Array, columns: Array, *, share: bool = False) -> AnnData:
    """Return a copy of all but X and the layers, for some samples and probes.

    With `share` and all samples, the arrays of readings in `obsm` are not copied.
    """
    arrays = {name: entry for name, entry in adata.obsm.items() if type(entry) is np.ndarray}
    others = {name: entry for name, entry in adata.obsm.items() if name not in arrays}
    about = AnnData(obs=adata.obs, obsm=others, obsp=dict(adata.obsp))[rows].copy()
    if not (share and len(rows) == adata.n_obs):
        arrays = {name: entry[rows] for name, entry in arrays.items()}
    obsm = {name: (arrays if name in arrays else about.obsm)[name] for name in adata.obsm}
    var = _probe_rows(adata.var, columns)
    result = assembled(obs=about.obs, var=var, obsm=obsm, obsp=dict(about.obsp))
    if adata.varm or adata.varp:
        about = assembled(var=adata.var, varm=dict(adata.varm), varp=dict(adata.varp))
        about = about[:, columns].copy()
        result.varm, result.varp = dict(about.varm), dict(about.varp)
    result.uns = deepcopy(dict(adata.uns))
    return result


def subset(adata: AnnData, samples: Array, probes: Array, *, overwrite: bool = False) -> AnnData:
    """Return a new container of the samples and probes that two boolean masks keep.

    With `overwrite` it takes over the memory of X and the layers where it can; `adata` loses them.
    """
    rows, columns = np.flatnonzero(samples), np.flatnonzero(probes)
    result = annotations(adata, rows, columns, share=overwrite)
    names = layer_names(adata)
    matrices = [adata.X, *(adata.layers[name] for name in names)]
    if overwrite and can_overwrite(adata):
        adata.X = None
        for name in names:
            del adata.layers[name]
        result.X, *layers = blocks.shrink(matrices, rows, columns)
    else:
        result.X, *layers = (blocks.select(matrix, rows, columns) for matrix in matrices)
    result.layers.update(zip(names, layers, strict=True))
    return result


def with_obs(adata: AnnData, obs: pd.DataFrame) -> AnnData:
    """Give the container a new `obs`. If that lacks samples, return a copy without them."""
    if len(obs) < adata.n_obs:
        adata = subset(adata, adata.obs_names.isin(obs.index), np.ones(adata.n_vars, bool))
    adata.obs = obs
    return adata
