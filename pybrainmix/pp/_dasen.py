"""dasen normalisation, plain and adjusted."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from anndata import AnnData

from pybrainmix._core import container, obs, provenance
from pybrainmix._core.compute import blocks
from pybrainmix._core.compute.blocks import Matrix
from pybrainmix._core.engines import Engine, require_engine
from pybrainmix._core.messages import listing, log, warn
from pybrainmix._core.probes import on_chromosomes
from pybrainmix._stats import Array
from pybrainmix._stats.preprocess.dasen import Type, map_onto, quantile_curves
from pybrainmix._stats.preprocess.signals import beta_values
from pybrainmix.pp import _normalising

Curves = dict[int, list[Array]]
"""By group, the quantile curves of M for each design type, then those of U."""


def dasen(
    adata: AnnData,
    *,
    groupby: str | None = None,
    offset: float = 100,
    engine: Engine = "native",
    overwrite: bool = False,
) -> None:
    """Normalise intensities as wateRmelon's dasen does, in place.

    The background of type I probes is aligned with that of type II. Then methylated and
    unmethylated intensities are quantile-normalised, each type apart. In a cohort of both sexes,
    use `adjusted_dasen`, or drop X and Y first.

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
    overwrite
        Write over the three matrices instead of making new ones, which saves their memory.
        Anything that shares them changes too, and an interruption leaves them half normalised.
    """
    require_engine(engine, on_disk=blocks.is_lazy(*adata.layers.values()))
    meth, unmeth, type_one, groups = _checked(adata, "dasen", groupby, offset)

    versions = None
    if engine == "r":
        from pybrainmix.r import engine as r_engine

        meth, unmeth, versions = r_engine.dasen(meth, unmeth, type_one, groups)
        betas = beta_values(meth, unmeth, offset)
    else:
        types = [Type(_normalising.columns(mask)) for mask in (type_one, ~type_one) if mask.any()]
        curves, failed = _mean_curves(meth, unmeth, types, groups)
        if failed.any():
            raise ValueError(
                f"Sample {listing(adata.obs_names[failed])} has no intensities to normalise. "
                "Leave it out."
            )
        meth, unmeth, betas = _mapped(adata, types, groups, curves, offset, overwrite)

    adata.layers["meth"], adata.layers["unmeth"], adata.X = meth, unmeth, betas
    arguments = {"groupby": groupby, "offset": offset}
    provenance.record(adata, "dasen", arguments, engine=engine, versions=versions)
    provenance.mark_normalised(adata, "dasen")
    log.info("dasen normalised %d samples (%s engine).", adata.n_obs, engine)


def adjusted_dasen(
    adata: AnnData, *, groupby: str | None = None, offset: float = 100, overwrite: bool = False
) -> None:
    """Normalise intensities as wateRmelon's adjustedDasen does, in place.

    This is `dasen` with quantiles and ranks taken from the autosomes alone, so that a sample's sex
    cannot shift them (Wang et al. 2022). A probe on X or Y is corrected as the autosomal probes
    with the nearest intensities are.

    Parameters
    ----------
    adata
        Needs what `dasen` does, and `var["chrom"]`. Replaces the layers `meth` and `unmeth`, and
        `X`. A sample without intensities is named, and its values become missing.
    groupby
        A column of `obs`. Each group is normalised on its own, as sorted cell types should be.
    offset
        Betas are M / (M + U + offset).
    overwrite
        As in `dasen`.
    """
    method = "adjusted_dasen"
    meth, unmeth, type_one, groups = _checked(adata, method, groupby, offset)
    _normalising.require_chromosomes(adata, method)
    on_sex = on_chromosomes(adata.var, "X", "Y")
    masks = [mask for mask in (type_one, ~type_one) if mask.any()]
    if any(on_sex[mask].all() for mask in masks):
        raise ValueError(
            f"{method} needs autosomal probes of each design type, and this data has them only on "
            "X and Y. Normalise the whole array."
        )
    types = [Type(_normalising.columns(mask), np.flatnonzero(on_sex[mask])) for mask in masks]
    curves, failed = _mean_curves(meth, unmeth, types, groups)
    named = _normalising.report_failures(
        adata, method, failed, "the intensities are missing or zero"
    )
    groups = np.where(failed, -1, groups)
    meth, unmeth, betas = _mapped(adata, types, groups, curves, offset, overwrite)

    adata.layers["meth"], adata.layers["unmeth"], adata.X = meth, unmeth, betas
    _normalising.mark(adata, method, {"groupby": groupby, "offset": offset}, named)


def _checked(
    adata: AnnData, method: str, groupby: str | None, offset: float
) -> tuple[Matrix, Matrix, Array, Array]:
    """Return M, U, which probes are of type I, and each sample's group."""
    _normalising.require_unnormalised(adata, method)
    meth, unmeth = (container.layer(adata, name, method) for name in ("meth", "unmeth"))
    if offset < 0:
        raise ValueError(f"offset must not be negative, but is {offset}.")
    type_one = _normalising.type_one(adata, method)
    _normalising.require_two_samples(adata, method)
    if groupby is None:
        return meth, unmeth, type_one, np.zeros(adata.n_obs, int)
    groups = obs.groups(adata, groupby)
    if len(alone := groups.categories[np.bincount(groups.codes) == 1]):
        warn(f"{method} can only align the background in groups of one sample: {listing(alone)}.")
    return meth, unmeth, type_one, np.asarray(groups.codes, int)


def _sum_rises(
    types: Sequence[Type], groups: Array, rows: slice, meth: Array, unmeth: Array
) -> tuple[Curves, list[bool]]:
    sums: Curves = {}
    failed = []
    for m, u, group in zip(meth, unmeth, groups[rows], strict=True):
        curves = quantile_curves(m, types) + quantile_curves(u, types)
        failed.append(len(curves) < 2 * len(types))
        if not failed[-1]:
            if group not in sums:
                sums[group] = [np.zeros(curve.length + 1) for curve in curves]
            for curve, total in zip(curves, sums[group], strict=True):
                curve.add_to(total)
    return sums, failed


def _mean_curves(
    meth: Matrix, unmeth: Matrix, types: Sequence[Type], groups: Array
) -> tuple[Curves, Array]:
    """Return the groups' mean curves, and which samples had none to add."""
    kernel = partial(_sum_rises, types, groups)
    totals: Curves = {}
    flags: list[bool] = []
    for sums, lacking in blocks.over_samples(kernel, meth, unmeth, label="dasen: quantiles"):
        flags += lacking
        for group, parts in sums.items():
            if totals.setdefault(group, parts) is not parts:
                for total, part in zip(totals[group], parts, strict=True):
                    total += part
    failed = np.array(flags)
    sizes = np.bincount(groups[~failed])
    curves = {g: [rises[:-1].cumsum() / sizes[g] for rises in each] for g, each in totals.items()}
    return curves, failed


def _mapped(
    adata: AnnData,
    types: Sequence[Type],
    groups: Array,
    curves: Curves,
    offset: float,
    overwrite: bool,
) -> list[Matrix]:
    """Return M, U and betas. A sample whose group has no curves gets missing values."""
    kernel = partial(_normalise, types, groups, curves, offset)
    raw = adata.layers["meth"], adata.layers["unmeth"]
    into = [*raw, adata.X] if overwrite and container.can_overwrite(adata) else []
    return blocks.transform_samples(kernel, *raw, outputs=3, label="dasen: normalising", into=into)


def _normalise(
    types: Sequence[Type], groups: Array, curves: Curves, offset: float, rows: slice, *arrays: Array
) -> None:
    raw, normalised, betas = arrays[:2], arrays[2:4], arrays[4]
    for i, group in enumerate(groups[rows]):
        if group not in curves:
            normalised[0][i] = normalised[1][i] = betas[i] = np.nan
            continue
        targets = iter(curves[group])
        for signal in (0, 1):
            for probes, followers in types:
                x = raw[signal][i][probes]
                normalised[signal][i, probes] = map_onto(x, next(targets), followers)
        beta_values(normalised[0][i], normalised[1][i], offset, betas[i])
