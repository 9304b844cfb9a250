"""Projection of bulk samples onto cell-type profiles.

`betas` is samples × markers, with NaN for gaps, and `profiles` is markers × cell types. Each
sample is solved from the markers that it has, whatever the others lack.
"""

from typing import Literal, NamedTuple

import numpy as np
from scipy.optimize import nnls

from pybrainmix._stats import Array

Constraint = Literal["nonnegative", "sum_to_one", "at_most_one"]

_HUBER = 1.345 / 0.6745
_ROBUST_ROUNDS = 50
_ROBUST_TOLERANCE = 1e-4


class Equations(NamedTuple):
    """Each sample's X'Σ⁻¹X, X'Σ⁻¹y and y'Σ⁻¹y."""

    gram: Array
    moment: Array
    total: Array

    def loss(self, weights: Array) -> Array:
        """Return (y − Xw)'Σ⁻¹(y − Xw)."""
        slope = np.einsum("nij,nj->ni", self.gram, weights) - 2 * self.moment
        return np.maximum(self.total + (slope * weights).sum(axis=1), 0)


def normal_equations(betas: Array, profiles: Array, variance: Array, factors: Array) -> Equations:
    """Set up least squares under Σ = diag(variance) + FF', F being markers × factors.

    The factors are random effects of unit variance. They join the design with a ridge penalty and
    are then eliminated, so Σ is never formed and a gap is only a row left out.
    """
    rank, scale = factors.shape[1], variance**-0.5
    design = np.column_stack([factors, profiles]) * scale[:, None]
    seen = ~np.isnan(betas)
    values = np.where(seen, betas * scale, 0)

    cross = np.empty((len(betas), design.shape[1] + 1, design.shape[1] + 1))
    cross[:, :-1, :-1] = design.T @ design
    for i in np.flatnonzero(~seen.all(axis=1)):
        rows = design.compress(seen[i], axis=0)
        cross[i, :-1, :-1] = rows.T @ rows
    cross[:, -1, :-1] = cross[:, :-1, -1] = values @ design
    cross[:, -1, -1] = np.einsum("ij,ij->i", values, values)

    link, ridge = cross[:, :rank, rank:], cross[:, :rank, :rank] + np.eye(rank)
    rest = cross[:, rank:, rank:] - link.mT @ np.linalg.solve(ridge, link)
    return Equations(rest[:, :-1, :-1], rest[:, :-1, -1], rest[:, -1, -1])


def is_solvable(gram: Array) -> Array:
    """Tell which of a stack of X'X have full rank."""
    eigenvalues = np.linalg.eigvalsh(gram)
    return eigenvalues[..., 0] > 1e-12 * eigenvalues[..., -1]


def solve(gram: Array, moment: Array, constraint: Constraint = "nonnegative") -> Array:
    """Minimise w'Gw − 2m'w over w ≥ 0 and the constraint, for a stack of positive definite G."""
    if constraint == "at_most_one":
        weights = solve(gram, moment)
        over = weights.sum(axis=1) > 1
        weights[over] = solve(gram[over], moment[over], "sum_to_one")
        return weights

    free, pull = np.linalg.solve(gram, np.stack([moment, np.ones_like(moment)], axis=2)).T
    if constraint == "sum_to_one":
        free = free + pull * (1 - free.sum(axis=0)) / pull.sum(axis=0)
    weights = free.T.copy()
    outside = np.flatnonzero((weights < 0).any(axis=1))
    lower = np.linalg.cholesky(gram[outside])
    targets = np.linalg.solve(lower, moment[outside, :, None])[..., 0]
    for i, factor, target in zip(outside, lower.mT, targets, strict=True):
        if constraint == "sum_to_one":
            weights[i] = _on_simplex(factor, target)
        else:
            weights[i] = nnls(factor, target)[0]
    return weights


def _on_simplex(factor: Array, target: Array) -> Array:
    """Minimise ‖Aw − b‖ over w ≥ 0 with Σw = 1.

    There Aw − b = Cw for C = A − b1'. As ‖Cw‖ is homogeneous, the non-negative minimiser of
    ‖Cv‖² + (Σv − 1)² is a multiple of the answer.
    """
    centred = factor - target[:, None]
    system = np.vstack([centred / np.abs(centred).max(), np.ones(len(target))])
    ray = nnls(system, np.append(np.zeros(len(target)), 1))[0]
    return ray / ray.sum()


def solve_robust(betas: Array, profiles: Array) -> Array:
    """Return robust partial correlations: Huber regression with an intercept, as shares of one.

    A sample with no positive coefficient gets NaN.
    """
    design = np.column_stack([np.ones(len(profiles)), profiles])
    size = design.shape[1]
    products = (design[:, :, None] * design[:, None, :]).reshape(-1, size * size)
    seen = ~np.isnan(betas)
    values, trust = np.where(seen, betas, 0), seen.astype(float)
    coefficients, residuals = np.zeros((len(betas), size)), np.zeros(betas.shape)
    rows = np.arange(len(betas))
    for _ in range(_ROBUST_ROUNDS + 1):
        gram = (trust @ products).reshape(-1, size, size)
        moment = (trust * values[rows]) @ design
        coefficients[rows] = (np.linalg.pinv(gram, hermitian=True) @ moment[..., None])[..., 0]
        old = residuals[rows]
        residuals[rows] = new = (values[rows] - coefficients[rows] @ design.T) * seen[rows]
        limit = _HUBER * _row_medians(np.abs(new), seen[rows])
        moving = np.linalg.norm(new - old, axis=1) > _ROBUST_TOLERANCE * np.linalg.norm(old, axis=1)
        moving &= limit > 1e-12
        rows, limit = rows[moving], limit[moving, None]
        if not len(rows):
            break
        trust = seen[rows] * limit / np.maximum(np.abs(new[moving]), limit)
    positive = np.maximum(coefficients[:, 1:], 0)
    total = positive.sum(axis=1, keepdims=True)
    return positive / np.where(total > 1e-9, total, np.nan)


def _row_medians(values: Array, seen: Array) -> Array:
    ordered = np.sort(np.where(seen, values, np.inf), axis=1)
    count = seen.sum(axis=1, keepdims=True)
    return np.take_along_axis(ordered, np.hstack([(count - 1) // 2, count // 2]), 1).mean(axis=1)


def reconstruction_error(betas: Array, profiles: Array, weights: Array) -> Array:
    """Return CETYGO: each sample's root mean square residual over the markers that it has."""
    seen = ~np.isnan(betas)
    residuals = np.where(seen, betas - weights @ profiles.T, 0)
    return np.sqrt(np.einsum("ij,ij->i", residuals, residuals) / seen.sum(axis=1))
