"""Take the error out of estimated proportions, using the probes at which cell types differ.

Those probes follow a factor model, Y = W M + H Λ + noise, with W the true proportions and H any
hidden factors. Hundreds of probes fix the span of [W, H] far more exactly than a deconvolution
fixes W. Regressing the given proportions on that span removes their error and keeps their scale;
what is left of the span is H.

The danger is that real effects enter the span, and carry the error back in along the very
direction that is tested. So a factor counts only if it shows with the tested directions removed,
and probes with a sign of an effect are left out.
"""

import numpy as np
from scipy.linalg import eigh
from scipy.special import fdtrc

from pybrainmix._stats import Array
from pybrainmix._stats.model.design import Design
from pybrainmix._stats.model.linear import LeastSquares, split
from pybrainmix._stats.model.moderation import fit_prior

MAX_FACTORS = 10

_SELECTION_FDR = 0.2
_ROUNDS = 4
_SIGN_OF_EFFECT = 0.01
# How far above the largest eigenvalue of pure noise a factor must stand.
_MARGIN = 1.25
_DF_PER_FACTOR = 8
_DF_PER_RESAMPLED_FACTOR = 30


def composition_signal(design: Design) -> LeastSquares:
    """Return the fit of each cell type against the mean of all, within groups."""
    k = design.weights.shape[1]
    matrix = np.hstack([design.weights, design.covariates, design.variable])
    contrasts = np.eye(k, matrix.shape[1])
    contrasts[:, :k] -= 1 / k
    return LeastSquares(matrix, contrasts)


def signal_strength(solver: LeastSquares, values: Array) -> Array:
    """Return squared t statistics, cell types × probes; 0 where many values are missing."""
    fit = solver.fit(values)
    strength = fit.estimate**2 / fit.unscaled / (fit.variance + 1e-6)
    return np.nan_to_num(strength * (fit.n >= 0.8 * len(values)))


def most_informative(strength: Array, count: int, df: int) -> Array:
    """Choose up to `count` probes, the cell types taking turns.

    Only probes that clearly differ qualify: noise chosen for fitting the given proportions would
    teach their error back.
    """
    order = np.argsort(-strength, axis=1)[:, :count]
    p = fdtrc(1, df, np.take_along_axis(strength, order, axis=1))
    passes = p <= _SELECTION_FDR * np.arange(1, order.shape[1] + 1) / strength.shape[1]
    ranked = order.T[np.logical_or.accumulate(passes[:, ::-1], axis=1)[:, ::-1].T]
    first = np.sort(np.unique(ranked, return_index=True)[1])
    return np.sort(ranked[first[:count]])


def denoise(given: Design, values: Array, max_factors: int) -> tuple[Design, int]:
    """Improve a design from samples × informative probes.

    Return it with better proportions and its hidden factors, and in how many of their K − 1
    directions the proportions could be improved.
    """
    n, k = given.weights.shape
    known = np.linalg.qr(np.hstack([np.ones((n, 1)), given.covariates]))[0]
    target = given.weights - known @ (known.T @ given.weights)
    df = n - given.matrix.shape[1]
    room = min(max(max_factors, MAX_FACTORS), df // _DF_PER_FACTOR)
    design = given
    for attempt in range(_ROUNDS):
        z, p = _standardise(design, values)
        # At first, error in the proportions makes every informative probe look like an effect.
        if attempt:
            z = z[:, p >= min(_SIGN_OF_EFFECT, np.median(p))]
        z -= known @ (known.T @ z)
        basis = np.linalg.qr(design._replace(factors=None).matrix)[0]
        tested = basis[:, k + given.covariates.shape[1] :]
        span, error = _factor_span(z, tested, df + k - 1, k - 1 + room)
        change, hidden, n_learned = _regress(target, span, error, n - known.shape[1])
        design = given._replace(weights=given.weights + change, factors=hidden[:, : df // 2])
    return design._replace(factors=hidden[:, : min(df // 2, max_factors)]), n_learned


def _standardise(design: Design, values: Array) -> tuple[Array, Array]:
    """Return the probes in units of residual SD, gaps filled, and p-values for any effect."""
    basis = np.linalg.qr(design.matrix)[0]
    coefficients, rest = split(basis, values)
    df = np.full(values.shape[1], len(basis) - basis.shape[1])
    variance = np.einsum("np,np->p", rest, rest) / df
    prior = fit_prior(variance, df)
    variance = prior.moderate(variance, df) + 1e-12
    effects = coefficients[-design.effects.shape[1] :]
    p = fdtrc(len(effects), np.minimum(df + prior.df, 1e6), (effects**2).mean(axis=0) / variance)
    rest += basis @ coefficients
    return rest / np.sqrt(variance), p


def _components(z: Array, count: int) -> tuple[Array, Array]:
    """Return the largest eigenvalues of zz' and their eigenvectors, largest first."""
    wide = z.shape[0] <= z.shape[1]
    gram = z @ z.T if wide else z.T @ z
    sizes, vectors = eigh(gram, subset_by_index=[max(len(gram) - count, 0), len(gram) - 1])
    sizes, vectors = sizes[::-1], vectors[:, ::-1]
    return sizes, vectors if wide else np.linalg.qr(z @ vectors)[0]


def _factor_span(z: Array, tested: Array, dimension: int, most: int) -> tuple[Array, Array]:
    """Return an orthonormal basis of the factors above noise, and the share of error in each."""
    m = z.shape[1]
    outside = z - tested @ (tested.T @ z)
    sizes, factors = _components(outside, min(most + 1, dimension))
    # floors[r] is the mean eigenvalue after the first r; Marchenko and Pastur give the largest.
    floors = (np.vdot(outside, outside) - sizes.cumsum() + sizes) / (
        dimension - np.arange(len(sizes))
    )
    edges = np.maximum(floors * (1 + np.sqrt(dimension / m)) ** 2, 1e-12 * sizes[0])
    r = int(np.cumprod(sizes > _MARGIN * edges)[:-1].sum())

    # Take the same factors from the whole data, where the tested directions count like any other.
    whole = _components(z, max(r + tested.shape[1], 1))[1]
    overlap = np.square(factors[:, :r].T @ whole).sum(axis=0)
    span = whole[:, np.sort(np.argsort(-overlap)[:r])]
    return span, dimension * floors[r] / m * sizes[:r] / (sizes[:r] - floors[r]) ** 2


def _regress(target: Array, span: Array, error: Array, dimension: int) -> tuple[Array, Array, int]:
    """Return the change to the proportions, the hidden factors, and the directions learned."""
    r = span.shape[1]
    # Work along canonical directions: unit combinations of the proportions, best predicted first.
    scores, upper = np.linalg.qr(target[:, 1:])
    in_span, correlation, in_target = np.linalg.svd(span.T @ scores)
    d = len(correlation)
    unexplained = np.maximum(1 - correlation**2, 1e-15)
    p = fdtrc(r, dimension - r, correlation**2 / max(r, 1) / (unexplained / (dimension - r)))
    learned = np.count_nonzero(p < 0.01)

    # Keep of the given values as much as the span's own error accounts for: all, if they are exact.
    own_error = correlation**2 * (error @ in_span[:, :d] ** 2)
    removed = (1 - np.minimum(own_error / unexplained, 1))[:learned]
    directions = in_target[:learned]
    given = scores @ directions.T
    predicted = span @ in_span[:, :learned] * correlation[:learned]
    change = (predicted - given) * removed @ directions @ upper
    # The rest of the span, turned so that the strongest factors come first.
    rest = in_span[:, learned:]
    hidden = span @ rest @ np.linalg.eigh(rest.T * error @ rest)[1]
    return np.column_stack([-change.sum(axis=1), change]), hidden, int(learned)


def factors_for_resampling(design: Design) -> Design:
    """Keep only the factors that go with the variable, and the strongest in larger studies.

    Resampling allows exactly for a factor that is independent of the variable, whereas a factor
    estimated from few samples fits the resamples a little better than it fits the study.
    """
    if design.factors is None or not design.factors.size:
        return design
    fit = design._replace(factors=None).solver().fit(design.factors)
    explained, count = fit.explained(np.arange(len(fit.estimate)))
    associated = fdtrc(count, fit.df, explained / count / (fit.variance + 1e-300)) < 0.05
    strongest = np.arange(len(fit.df)) < fit.df // _DF_PER_RESAMPLED_FACTOR
    return design._replace(factors=design.factors[:, associated | strongest])
