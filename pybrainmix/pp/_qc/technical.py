"""Checks of the assay: intensity, bisulfite conversion, detection, missingness and outliers."""

import re
from functools import partial

import numpy as np
from anndata import AnnData

from pybrainmix._core import container, provenance
from pybrainmix._core.compute import blocks
from pybrainmix._core.messages import listing
from pybrainmix._core.probes import on_chromosomes
from pybrainmix._stats import Array
from pybrainmix._stats.preprocess.components import in_sds
from pybrainmix._stats.preprocess.quality import median
from pybrainmix.pp._components import components
from pybrainmix.pp._qc.outcome import Outcome, faults


def intensity(adata: AnnData, minimum: float) -> Outcome:
    """Judge the median methylated and unmethylated intensities."""
    if not {"meth", "unmeth"} <= set(adata.layers):
        return Outcome(not_run="the data has no intensities")
    pair = adata.layers["meth"], adata.layers["unmeth"]
    m, u = np.concatenate([*blocks.over_samples(_medians, *pair, label="QC: intensities")]).T
    columns = {"qc_median_meth": m, "qc_median_unmeth": u}
    if done := provenance.normalisations(adata):
        return Outcome(columns, not_run=f"the intensities have been through {listing(done)}")
    reason = "low median intensity (methylated {:.0f}, unmethylated {:.0f}; both must reach {:g})"
    failed = ~(np.minimum(m, u) >= minimum)
    return Outcome(columns, faults(failed, lambda i: reason.format(m[i], u[i], minimum)))


def _medians(_: slice, meth: Array, unmeth: Array) -> Array:
    return np.array([(median(m), median(u)) for m, u in zip(meth, unmeth, strict=True)])


def conversion(adata: AnnData, minimum: float) -> Outcome:
    """Judge wateRmelon's bscon: the median share of converted signal among the controls."""
    controls = provenance.info(adata).get("controls")
    if controls is None or not {"controls_green", "controls_red"} <= set(adata.obsm):
        return Outcome(not_run="the data has no control probes")
    green, red = (np.asarray(adata.obsm[f"controls_{c}"], float) for c in ("green", "red"))
    type_one = {
        (found[1], int(found[2])): i
        for i, name in enumerate(controls["name"])
        if (found := re.search(r"CONVERSION.I.([CU])(\d+)$", name.upper()))
    }
    # Converted (C) and unconverted (U) controls pair by number. The first half are read in green.
    last_green = max((number for _, number in type_one), default=0) // 2
    pairs = [
        (green if number <= last_green else red)[:, [i, type_one["U", number]]].T
        for (kind, number), i in type_one.items()
        if kind == "C" and ("U", number) in type_one
    ]
    type_two = np.flatnonzero(controls["type"] == "BISULFITE CONVERSION II")
    pairs += [np.array([red[:, i], green[:, i]]) for i in type_two]
    if not pairs:
        return Outcome(not_run="the data has no conversion controls of type I or II")
    with np.errstate(invalid="ignore"):
        shares = np.array([converted / (converted + other) for converted, other in pairs])
    percent = 100 * np.array([median(sample) for sample in shares.T])
    reason = "bisulfite conversion of {:.1f}% (must reach {:g}%)"
    found_faults = faults(percent < minimum, lambda i: reason.format(percent[i], minimum))
    return Outcome({"qc_conversion": percent}, found_faults)


def detection(adata: AnnData, p_value: float, limit: float) -> Outcome:
    """Judge the percentage of failed values. Y is left out, where females rightly fail."""
    if "detection_p" not in adata.layers:
        return Outcome(not_run="the data has no detection p-values")
    probes = _off_y(adata)
    kernel = partial(_count_failed, p_value, probes)
    counts = blocks.over_samples(kernel, adata.layers["detection_p"], label="QC: detection")
    percent = 100 * np.concatenate([*counts]) / probes.sum()
    reason = "{:.1f}% of probes not detected (must be under {:g}%)"
    found = faults((percent >= limit) & (percent > 0), lambda i: reason.format(percent[i], limit))
    return Outcome({"qc_undetected": percent}, found)


def _off_y(adata: AnnData) -> Array:
    on_y = on_chromosomes(adata.var, "Y")
    return on_y if on_y.all() else ~on_y


def _count_failed(p_value: float, probes: Array, _: slice, block: Array) -> Array:
    return np.array([np.count_nonzero((p > p.dtype.type(p_value)) & probes) for p in block])


def missingness(adata: AnnData, limit: float) -> Outcome:
    """Judge the percentage of missing betas. Probes that most samples lack count against none."""
    probes = _off_y(adata)
    by_sample, by_probe = _count_missing(adata, probes)
    masked = probes & (by_probe > max(adata.n_obs / 2, 1))
    if 0 < masked.sum() < probes.sum():
        probes = probes & ~masked
        by_sample, _ = _count_missing(adata, probes)
    percent = 100 * by_sample / probes.sum()
    reason = "{:.1f}% of betas missing (at most {:g}% may be)"
    found = faults(percent > limit, lambda i: reason.format(percent[i], limit))
    return Outcome({"qc_missing": percent}, found)


def _count_missing(adata: AnnData, probes: Array) -> tuple[Array, Array]:
    by_sample, by_probe = [], np.zeros(adata.n_vars, np.int32)
    kernel = partial(_gaps, probes)
    for samples, totals in blocks.over_samples(kernel, container.betas(adata), label="QC: gaps"):
        by_sample += samples
        by_probe += totals
    return np.array(by_sample), by_probe


def _gaps(probes: Array, _: slice, block: Array) -> tuple[list[int], Array]:
    container.require_beta_scale(block)
    gaps = np.isnan(block) & probes
    return [int(np.count_nonzero(row)) for row in gaps], gaps.sum(axis=0, dtype=np.int32)


def outliers(adata: AnnData, limit: float) -> Outcome:
    """Judge the distance from the mean on two components."""
    found = components(adata)
    if found is None or np.isfinite(found[0]).all(axis=1).sum() < 2:
        return Outcome(not_run="principal components need three samples and three autosomal probes")
    scores, shares = found
    sds = in_sds(scores - np.nanmean(scores, axis=0), np.nanstd(scores, axis=0, ddof=1))
    columns = {"qc_pc1": scores[:, 0], "qc_pc2": scores[:, 1], "qc_pc_sd": sds}
    if (adata.n_obs - 1) / np.sqrt(adata.n_obs) <= limit:
        why = f"among {adata.n_obs} samples, none can lie {limit:g} SD from the mean"
        return Outcome(columns, not_run=why, variance_shares=shares.tolist())
    reason = "{:.1f} SD from the mean on the first two principal components"
    far = faults(sds > limit, lambda i: reason.format(sds[i]))
    return Outcome(columns, far, variance_shares=shares.tolist())
