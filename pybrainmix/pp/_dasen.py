"""dasen normalisation."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import container, obs, provenance
from pybrainmix._core.compute import blocks
from pybrainmix._core.compute.blocks import Matrix
from pybrainmix._core.engines import Engine, require_engine
from pybrainmix._core.messages import listing, log, warn
from pybrainmix._stats import Array
from pybrainmix._stats.preprocess.dasen import add_curves, map_onto
from pybrainmix._stats.preprocess.signals import beta_values
from pybrainmix.pp import _normalising

Types = Sequence[slice | Array]
Curves = dict[tuple[int, int], list[Array]]
"""By group and signal (0 is M, 1 is U), a quantile curve for each design type."""


def dasen(
    adata: AnnData, *, groupby: str | None = None, offset: float = 100, engine: Engine = "native"
) -> None:
    """Normalise intensities as wateRmelon's dasen does, in place.

    The background of type I probes is aligned with that of type II. Then methylated and
    unmethylated intensities are quantile-normalised, each type apart.

    Parameters
    ----------
    adata
        Needs the layers `meth` and `unmeth`, and `var["design"]`. Replaces both layers and `X`.
        It may have been through `noob`, but through no other normalisation.
    groupby
        A column of `obs`. Each group is normalised on its own, as sorted cell types should be.
    offset
        Betas are M / (M + U + offset). 100 is wateRmelon on matrices; 0 is `getBeta(dasen(mset))`.
    engine
        "native", or "r" for wateRmelon where it is installed and base R with limma elsewhere.
    """
    require_engine(engine, on_disk=blocks.is_lazy(*adata.layers.values()))
    _normalising.require_unnormalised(adata, "dasen")
    meth, unmeth = (container.layer(adata, name, "dasen") for name in ("meth", "unmeth"))
    if offset < 0:
        raise ValueError(f"offset must not be negative, but is {offset}.")
    type_one = _normalising.type_one(adata, "dasen")
    groups = _groups(adata, groupby)

    versions = None
    if engine == "r":
        from pybrainmix.r import engine as r_engine

        meth, unmeth, versions = r_engine.dasen(meth, unmeth, type_one, groups)
        betas = beta_values(meth, unmeth, offset)
    else:
        types = [_compact(np.flatnonzero(mask)) for mask in (type_one, ~type_one) if mask.any()]
        curves = _mean_curves(meth, unmeth, types, groups, adata.obs_names)
        kernel = partial(_normalise, types, groups, curves, offset)
        meth, unmeth, betas = blocks.transform_samples(
            kernel, meth, unmeth, outputs=3, label="dasen: normalising"
        )

    adata.layers["meth"], adata.layers["unmeth"], adata.X = meth, unmeth, betas
    arguments = {"groupby": groupby, "offset": offset}
    provenance.record(adata, "dasen", arguments, engine=engine, versions=versions)
    provenance.mark_normalised(adata, "dasen")
    log.info("dasen normalised %d samples (%s engine).", adata.n_obs, engine)


def _groups(adata: AnnData, groupby: str | None) -> Array:
    if adata.n_obs < 2:
        raise ValueError("dasen normalises samples to each other, so it needs at least two.")
    if groupby is None:
        return np.zeros(adata.n_obs, int)
    groups = obs.groups(adata, groupby)
    if len(alone := groups.categories[np.bincount(groups.codes) == 1]):
        warn(f"dasen can only align the background in groups of one sample: {listing(alone)}.")
    return np.asarray(groups.codes, int)


def _compact(columns: Array) -> slice | Array:
    """Return consecutive columns as a slice, which selects without a copy."""
    consecutive = columns[-1] - columns[0] + 1 == len(columns)
    return slice(columns[0], columns[-1] + 1) if consecutive else columns


def _sum_curves(types: Types, groups: Array, names: pd.Index, rows: slice, *pair: Array) -> Curves:
    sums: Curves = {}
    for signal, block in enumerate(pair):
        for x, group, name in zip(block, groups[rows], names[rows], strict=True):
            if (group, signal) not in sums:
                sums[group, signal] = [np.zeros(len(x[probes])) for probes in types]
            if not add_curves(x, types, sums[group, signal]):
                raise ValueError(f"Sample {name} has no intensities to normalise. Leave it out.")
    return sums


def _mean_curves(
    meth: Matrix, unmeth: Matrix, types: Types, groups: Array, names: pd.Index
) -> Curves:
    kernel = partial(_sum_curves, types, groups, names)
    totals: Curves = {}
    for sums in blocks.over_samples(kernel, meth, unmeth, label="dasen: quantiles"):
        for key, curves in sums.items():
            if totals.setdefault(key, curves) is not curves:
                for total, curve in zip(totals[key], curves, strict=True):
                    total += curve
    sizes = np.bincount(groups)
    return {key: [total / sizes[key[0]] for total in curves] for key, curves in totals.items()}


def _normalise(
    types: Types, groups: Array, curves: Curves, offset: float, rows: slice, *arrays: Array
) -> None:
    raw, normalised, betas = arrays[:2], arrays[2:4], arrays[4]
    for i, group in enumerate(groups[rows]):
        for signal in (0, 1):
            for probes, curve in zip(types, curves[group, signal], strict=True):
                normalised[signal][i, probes] = map_onto(raw[signal][i][probes], curve)
        beta_values(normalised[0][i], normalised[1][i], offset, betas[i])
