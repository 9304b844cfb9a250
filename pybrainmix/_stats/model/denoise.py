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
from scipy.special import fdtrc

from pybrainmix._stats import Array
from pybrainmix._stats.model.basis import orthonormal
from pybrainmix._stats.model.design import Design
from pybrainmix._stats.model.factors import DF_PER_FACTOR, MAX_FACTORS, factor_span, standardised
from pybrainmix._stats.model.linear import LeastSquares

_SELECTION_FDR = 0.2
_ROUNDS = 4


def composition_signal(design: Design) -> LeastSquares:
    """Return the fit of each cell type against the mean of all, within groups."""
    k = design.weights.shape[1]
    matrix = np.hstack([design.weights, design.covariates, design.variable])
    contrasts = np.eye(k, matrix.shape[1])
    contrasts[:, :k] -= 1 / k
    return LeastSquares(matrix, contrasts, groups=design.groups)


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


def denoise(given: Design, values: Array) -> tuple[Design, int]:
    """Improve a design from samples × informative probes.

    Return it with better proportions, and in how many of their K − 1
    directions the proportions could be improved.
    """
    n, k = given.weights.shape
    known = orthonormal(np.hstack([np.ones((n, 1)), given.covariates]), given.groups)[0]
    target = known.without(given.weights)
    df = n - given.rank
    n_tested = given.matrix.shape[1] - k - given.covariates.shape[1]
    room = min(MAX_FACTORS, df // DF_PER_FACTOR)
    design = given
    for attempt in range(_ROUNDS):
        # At first, error in the proportions makes every informative probe look like an effect.
        z = standardised(design, values, without_effects=attempt > 0)
        z = known.astype(z.dtype).without(z)
        tested = design._replace(factors=None).basis().split_off(n_tested)[1].astype(z.dtype)
        span, error = factor_span(z, tested, df + k - 1, k - 1 + room)
        change, hidden, n_learned = _regress(target, span, error, n - known.shape[1])
        design = given._replace(weights=given.weights + change, factors=hidden[:, : df // 2])
    return design._replace(factors=None), n_learned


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
