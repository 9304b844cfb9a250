"""Houseman's projection of bulk samples onto cell-type profiles."""

import numpy as np
from scipy.optimize import nnls

from pybrainmix._stats import Array


def normal_equations(betas: Array, profiles: Array) -> tuple[Array, Array]:
    """Return X'X and X'y of each sample (a row of `betas`), over the markers that it has."""
    seen = ~np.isnan(betas)
    k = profiles.shape[1]
    products = (profiles[:, :, None] * profiles[:, None, :]).reshape(-1, k * k)
    return (seen @ products).reshape(-1, k, k), np.where(seen, betas, 0) @ profiles


def solve_nonnegative(gram: Array, moment: Array) -> Array:
    """Minimise w'Gw − 2m'w over w ≥ 0, for a stack of positive definite G."""
    weights = np.linalg.solve(gram, moment[..., None])[..., 0]
    outside = np.flatnonzero((weights < 0).any(axis=1))
    lower = np.linalg.cholesky(gram[outside])
    targets = np.linalg.solve(lower, moment[outside, :, None])[..., 0]
    for i, factor, target in zip(outside, lower, targets, strict=True):
        weights[i] = nnls(factor.T, target)[0]
    return weights


def reconstruction_error(betas: Array, profiles: Array, weights: Array) -> Array:
    """Return CETYGO: each sample's root mean square residual over the markers that it has."""
    return np.sqrt(np.nanmean((betas - weights @ profiles.T) ** 2, axis=1))
