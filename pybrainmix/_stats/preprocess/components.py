"""The leading principal components, and distances from a cell type's centre on them."""

from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import svds

from pybrainmix._stats import Array

MIN_SAMPLES = 3


def leading(values: Array, count: int = 2) -> tuple[Array, Array]:
    """Return samples × `count` scores, and the share of the variance that each component holds.

    Overwrites `values`. A sample is scored on the probes that it has, so gaps do not draw it
    toward the centre; without any, it scores NaN.
    """
    missing = np.isnan(values)
    values[missing] = 0
    values -= values.sum(axis=0, dtype=float) / np.maximum(len(values) - missing.sum(axis=0), 1)
    values[missing] = 0
    total = np.einsum("ij,ij->i", values, values).sum(dtype=float)
    if total == 0:
        return np.zeros((len(values), count)), np.zeros(count)
    start = np.random.default_rng(0).standard_normal(min(values.shape)).astype(values.dtype)
    _, singular, loadings = svds(values, k=count, v0=start)
    order = np.argsort(-singular)
    loadings = loadings[order]
    scores = (values @ loadings.T).astype(float)
    for i in np.flatnonzero(missing.any(axis=1)):
        seen = (loadings[:, ~missing[i]] ** 2).sum(axis=1)
        scores[i] /= np.where(seen > 0, seen, np.nan)
    farthest = scores[np.nan_to_num(np.abs(scores)).argmax(axis=0), np.arange(count)]
    return scores * np.where(farthest < 0, -1, 1), singular[order].astype(float) ** 2 / total


def in_sds(deviations: Array, sd: Array) -> Array:
    """Return the larger of each sample's two deviations, in SDs."""
    return (np.abs(deviations) / np.maximum(sd, 1e-12)).max(axis=1)


def studentised(scores: Array) -> Array:
    """Return each sample's larger distance from the mean of the others, in the others' SDs."""
    n = len(scores)
    centred = scores - scores.mean(axis=0)
    others = (centred**2).sum(axis=0) - centred**2 * n / (n - 1)
    return in_sds(centred * n / (n - 1), np.sqrt(np.maximum(others, 0) / (n - 2)))


class Placement(NamedTuple):
    """Where each sample lies among the types. NaN where its own type has no centre.

    `mixing` is how far it has come along the line from its own type's centre to another's, and
    `adrift` says that it is farther from its own centre than the nearest other centre is.
    """

    max_sd: Array
    mixing: Array
    adrift: Array
    nearest: Array


def place(scores: Array, types: Array, trusted: Array, trim: float) -> Placement:
    """Place all samples, taking each type's centre and SD from its trusted, untrimmed members."""
    centres, sds = np.full((2, types.max() + 1, 2), np.nan)
    for kind in range(len(centres)):
        members = scores[(types == kind) & trusted]
        if len(members) >= MIN_SAMPLES:
            core = members[studentised(members) <= trim]
            core = core if len(core) > 1 else members
            centres[kind], sds[kind] = core.mean(axis=0), core.std(axis=0, ddof=1)

    deviations = scores - centres[types]
    axes = centres - centres[types, None]
    gaps = (axes**2).sum(axis=2)
    gaps[gaps == 0] = np.nan
    to_centres = ((scores[:, None] - centres) ** 2).sum(axis=2)
    return Placement(
        in_sds(deviations, sds[types]),
        np.fmax.reduce((axes * deviations[:, None]).sum(axis=2) / gaps, axis=1),
        (deviations**2).sum(axis=1) > np.fmin.reduce(gaps, axis=1),
        np.nan_to_num(to_centres, nan=np.inf).argmin(axis=1),
    )
