"""How sorted samples stray from their cell type's mean, and what that does to proportions.

`betas` is samples × markers and `codes` gives each sample's cell type.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from pybrainmix._stats import Array
from pybrainmix._stats.deconvolve.markers import ARRAY_NOISE, by_anova, moments

_FOLDS = 10
_LEAST_DF = 4
_MAX_FACTORS = 60
_MOST_EXACT, _POWER_ITERATIONS = 400, 3
_LEADING = 6
_PRIOR_DF = 10
_TAPER = 4
_ALLOWANCE = 0.05
_FREE_NOISE = 0.8


class Noise(NamedTuple):
    """The covariance Σ = diag(variance) + FF', F being markers × factors."""

    variance: Array
    factors: Array

    def solve(self, matrix: Array) -> Array:
        """Return Σ⁻¹ times a matrix, by Woodbury's identity."""
        scaled = self.factors / self.variance[:, None]
        core = np.eye(scaled.shape[1]) + self.factors.T @ scaled
        return matrix / self.variance[:, None] - scaled @ np.linalg.solve(core, scaled.T @ matrix)


Model = Callable[[Array, int], Noise]
"""Estimates the covariance from residuals and their degrees of freedom."""


class HeldOut(NamedTuple):
    """By cell type, the mean squared error of its proportion, and what its formula expected."""

    observed: Array
    expected: Array


def equal(residuals: Array, df: int) -> Noise:
    """Treat the markers as ordinary least squares does."""
    return Noise(np.ones(residuals.shape[1]), np.empty((residuals.shape[1], 0)))


def independent(residuals: Array, df: int) -> Noise:
    """Give each marker its own variance, shrunk toward the mean of all."""
    squares = np.einsum("ij,ij->j", residuals, residuals)
    return equal(residuals, df)._replace(variance=_shrunk(squares, df))


def _shrunk(squares: Array, df: int) -> Array:
    return (squares + _PRIOR_DF * squares.mean() / max(df, 1)) / (df + _PRIOR_DF) + ARRAY_NOISE


def correlated(penalty: Array | float, residuals: Array, df: int) -> Noise:
    """Take the residuals' leading components as factors, and the variances from what is left.

    Only the first few components are taken out of the variances, which must keep degrees of
    freedom. `penalty` multiplies the variances.
    """
    squares = np.einsum("ij,ij->j", residuals, residuals)
    scores = _leading_scores(residuals / np.sqrt(_shrunk(squares, df) * penalty))
    components = scores.T @ residuals
    leading = min(_LEADING, df // 2)
    left = np.maximum(squares - (components[:leading] ** 2).sum(axis=0), 0)
    factors = components[: min(df, _MAX_FACTORS)].T / np.sqrt(max(df, 1))
    return Noise(_shrunk(left, df - leading) * penalty, factors)


def _leading_scores(matrix: Array) -> Array:
    """Return the leading left singular vectors, at a cost that is linear in the samples.

    Many samples are first cut down to the subspace that a few power iterations find. Those start
    among the markers, so the order of the samples does not matter.
    """
    if len(matrix) <= _MOST_EXACT:
        return np.linalg.eigh(matrix @ matrix.T)[1][:, ::-1][:, :_MAX_FACTORS]
    start = np.random.default_rng(0).standard_normal((matrix.shape[1], _MAX_FACTORS + 20))
    rough, directions = matrix.astype(np.float32), start.astype(np.float32)
    for _ in range(_POWER_ITERATIONS):
        directions = np.linalg.qr(rough.T @ (rough @ directions))[0]
    basis = np.linalg.qr((rough @ directions).astype(float))[0]
    return basis @ _leading_scores(basis.T @ matrix)


def fit(model: Model, betas: Array, codes: Array) -> tuple[Array, Noise]:
    """Return the profiles, markers × cell types, and the covariance about them."""
    means = moments(betas, codes).means
    residuals = betas - means[codes]
    residuals[np.isnan(residuals)] = 0
    return means.T, model(residuals, len(betas) - len(means))


def _estimator(profiles: Array, noise: Noise, *, sum_to_one: bool) -> tuple[Array, Array]:
    """Return the matrix that turns a residual into errors of proportions, and (X'Σ⁻¹X)⁻¹."""
    weighted = noise.solve(profiles)
    inverse = np.linalg.pinv(profiles.T @ weighted, hermitian=True)
    pull = inverse.sum(axis=1)
    return weighted @ (inverse - sum_to_one * np.outer(pull, pull) / pull.sum()), inverse


def cross_validate(model: Model, betas: Array, codes: Array, *, sum_to_one: bool) -> HeldOut:
    """Deconvolve every sample with profiles and a covariance that were fitted without it.

    The estimator is linear, so a mixture's error is the same mixture of its samples' errors, and
    none needs to be made. Every cell type needs two samples.
    """
    sizes = np.bincount(codes)
    folds = np.argsort(np.argsort(codes, kind="stable")) % _FOLDS
    share = 1 / (sizes[codes] * len(sizes))
    observed, expected = np.zeros((2, len(sizes)))
    for fold in np.unique(folds):
        held = folds == fold
        profiles, noise = fit(model, betas[~held], codes[~held])
        estimator, inverse = _estimator(profiles, noise, sum_to_one=sum_to_one)
        residuals = np.nan_to_num(betas[held] - profiles.T[codes[held]])
        errors = residuals @ estimator
        misfit = residuals.T - profiles @ errors.T
        scale = (misfit * noise.solve(misfit)).sum(axis=0) / max(len(profiles) - len(sizes), 1)
        observed += share[held] @ errors**2
        expected += share[held] @ scale * np.diag(inverse)
    return HeldOut(observed, expected)


def choose(betas: Array, codes: Array, strength: Array) -> Model:
    """Return the richest model of the covariance that the reference supports.

    Factors and a taper on weak markers both remove shared variation, at the price of more
    independent noise. That price is known exactly, whereas the gain that cross-validation shows is
    itself noisy. So a model is taken if half of the gain, with a small allowance, covers the price.
    Noise costs nothing while it stays well below that of Houseman's projection.
    """
    sizes = np.bincount(codes)
    if sizes.min() < 2 or (sizes - 1).sum() < _LEAST_DF:
        return independent
    # Mixing K types at random cuts the donors' variance by (K + 1) / 2, but not the array's.
    variance = fit(independent, betas, codes)[1].variance + ARRAY_NOISE * codes.max() / 2

    def noise(model: Model, at: Array | slice = np.s_[:], *, sum_to_one: bool = True) -> float:
        estimator, _ = _estimator(*fit(model, betas[:, at], codes), sum_to_one=sum_to_one)
        return (variance[at] @ estimator**2).sum()

    def error(model: Model) -> float:
        return cross_validate(model, betas, codes, sum_to_one=True).observed.sum()

    usual = np.unique(by_anova(moments(betas, codes), 100, 1, both_ways=True))
    free = max(noise(independent), _FREE_NOISE * noise(equal, usual, sum_to_one=False))
    plain = error(independent)
    taper = (strength.mean() / strength) ** _TAPER
    for model in (partial(correlated, taper), partial(correlated, 1.0)):
        if noise(model) - free <= max(plain - error(model), 0) / 2 + _ALLOWANCE * plain:
            return model
    return independent
