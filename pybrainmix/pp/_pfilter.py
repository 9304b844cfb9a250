"""Filtering on detection p-values and bead counts."""

from functools import partial

import numpy as np
from anndata import AnnData

from pybrainmix._core import container, provenance
from pybrainmix._core.compute import blocks
from pybrainmix._core.compute.blocks import Matrix
from pybrainmix._core.engines import Engine, require_engine
from pybrainmix._core.messages import listing, log
from pybrainmix._core.signals import MIN_BEADS
from pybrainmix._stats import Array


def pfilter(
    adata: AnnData,
    *,
    pnthresh: float = 0.05,
    perc: float = 1,
    pthresh: float = 1,
    per_count: float = 5,
    engine: Engine = "native",
    overwrite: bool = False,
) -> AnnData:
    """Drop failed samples, then failed probes, as wateRmelon's pfilter does.

    Probes are judged within the samples kept, but, as in wateRmelon, their percentages are of the
    number of samples before removal.

    Parameters
    ----------
    adata
        Needs the layer `detection_p`. Bead counts are used where the layer `beads` exists.
    pnthresh
        A value fails when its detection p-value exceeds this.
    perc
        A sample goes when this percentage of its values, or more, fail.
    pthresh
        A probe goes when it fails in more than this percentage of samples.
    per_count
        A probe goes when it has under three beads in more than this percentage of samples
        (wateRmelon's `perCount`).
    engine
        "native", or "r" for wateRmelon where it is installed and base R elsewhere.
    overwrite
        Build the result in the memory of `X` and the layers, which halves the memory needed.
        Neither `adata` nor anything that shares those matrices may be used afterwards.

    Returns
    -------
    AnnData
        A new object. Its recorded step names the samples removed.
    """
    require_engine(engine, on_disk=blocks.is_lazy(*adata.layers.values()))
    detection = container.layer(adata, "detection_p", "pfilter")
    beads = adata.layers.get("beads")
    limits = {"pnthresh": pnthresh, "perc": perc, "pthresh": pthresh, "per_count": per_count}
    for name, value in limits.items():
        if not 0 <= value <= (top := 1 if name == "pnthresh" else 100):
            raise ValueError(f"{name} must lie between 0 and {top}, but is {value}.")
    if beads is None:
        log.info("This data has no bead counts, so pfilter uses detection p-values alone.")

    versions = None
    if engine == "r":
        from pybrainmix.r import engine as r_engine

        samples, probes, versions = r_engine.pfilter(detection, beads, **limits)
    else:
        samples, probes = _choose(detection, beads, **limits)
    if not samples.any() or not probes.any():
        what, remedy = ("probe", "pthresh or per_count") if samples.any() else ("sample", "perc")
        raise ValueError(
            f"pfilter would remove every {what}. Check that the manifest fits the data, "
            f"or raise {remedy}."
        )

    result = container.subset(adata, samples, probes, overwrite=overwrite)
    removed = list(adata.obs_names[~samples])
    outcome = {"removed_samples": removed, "removed_probes": int((~probes).sum())}
    provenance.record(result, "pfilter", limits | outcome, engine=engine, versions=versions)
    log.info(
        "pfilter removed %d of %d probes and %d of %d samples (%s engine)%s",
        *(outcome["removed_probes"], adata.n_vars, len(removed), adata.n_obs, engine),
        f": {listing(removed)}." if removed else ".",
    )
    return result


def _count(
    pnthresh: float, perc: float, rows: slice, detection: Array, beads: Array | None = None
) -> tuple[Array, Array]:
    """Return which samples stay, and each probe's failures and low bead counts among those."""
    kept = np.zeros(len(detection), bool)
    counts = np.zeros((2, detection.shape[1]), np.int32)
    for i, p in enumerate(detection):
        failed = p > p.dtype.type(pnthresh)
        kept[i] = np.count_nonzero(failed) < len(p) * perc / 100
        if kept[i]:
            counts[0] += failed
            if beads is not None:
                counts[1] += ~(beads[i] >= MIN_BEADS)
    return kept, counts


def _choose(
    detection: Matrix,
    beads: Matrix | None,
    *,
    pnthresh: float,
    perc: float,
    pthresh: float,
    per_count: float,
) -> tuple[Array, Array]:
    n_samples, n_probes = detection.shape
    matrices = [detection] if beads is None else [detection, beads]
    samples, totals = [], np.zeros((2, n_probes), np.int32)
    kernel = partial(_count, pnthresh, perc)
    for kept, counts in blocks.over_samples(kernel, *matrices, label="pfilter"):
        samples.append(kept)
        totals += counts
    probes = (totals[0] <= n_samples * pthresh / 100) & (totals[1] <= n_samples * per_count / 100)
    return np.concatenate(samples), probes
