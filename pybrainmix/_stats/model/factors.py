"""Hidden factors: what many probes share and no column of the design explains.

The danger is that real effects pass for a factor. So a factor counts only if it shows with the
tested directions removed, and probes with a sign of an effect are left out.
"""

import numpy as np
from scipy.linalg import eigh
from scipy.special import fdtrc

from pybrainmix._stats import Array
from pybrainmix._stats.model.basis import Basis
from pybrainmix._stats.model.design import Design
from pybrainmix._stats.model.linear import split
from pybrainmix._stats.model.moderation import fit_prior
from pybrainmix._stats.model.spread import sample_spreads

MAX_FACTORS = 10
DF_PER_FACTOR = 8

_DF_PER_RESAMPLED_FACTOR = 30
_ROUNDS = 3
_SIGN_OF_EFFECT = 0.01
# How far above the largest eigenvalue of pure noise a factor must stand.
_MARGIN = 1.25
_LARGEST_EXACT, _KRYLOV_STEPS = 250, 4


def with_hidden_factors(design: Design, values: Array, most: int, n_units: int) -> Design:
    """Return the design with the factors of samples × probes, the strongest first.

    `n_units` counts the independent samples.
    """
    df = len(values) - design.rank
    room = min(most, (n_units - design.rank) // DF_PER_FACTOR)
    if room < 1:
        return design
    # A noisy sample is no factor, so each is put on the same scale.
    spreads = sample_spreads(design.basis(), values)[:, None]
    known, tested = (
        design.basis(1 / spreads[:, 0]).astype(np.float32).split_off(design.effects.shape[1])
    )
    found = design
    for attempt in range(_ROUNDS):
        # At first, a factor that goes with the variable looks like an effect at its probes.
        z = standardised(found, values, without_effects=attempt > 0)
        z /= spreads.astype(np.float32)
        span = factor_span(known.without(z), tested, df, room)[0]
        if not span.size:
            return design
        factors = span * spreads
        farthest = factors[np.abs(factors).argmax(axis=0), range(factors.shape[1])]
        found = design._replace(factors=factors * np.sign(farthest))
    return found


def standardised(design: Design, values: Array, *, without_effects: bool) -> Array:
    """Return the probes in units of residual SD, with their gaps filled."""
    basis = design.basis().astype(values.dtype)
    coefficients, rest = split(basis, values)
    df = np.full(values.shape[1], len(values) - basis.shape[1])
    variance = np.einsum("np,np->p", rest, rest) / df
    prior = fit_prior(variance.astype(float), df)
    variance = prior.moderate(variance, df) + 1e-12
    effects = coefficients[-design.effects.shape[1] :]
    p = fdtrc(len(effects), np.minimum(df + prior.df, 1e6), (effects**2).mean(axis=0) / variance)
    rest += basis @ coefficients
    rest /= np.sqrt(variance).astype(rest.dtype)
    return (
        rest.compress(p >= min(_SIGN_OF_EFFECT, np.median(p)), axis=1) if without_effects else rest
    )


def _components(z: Array, count: int) -> tuple[Array, Array]:
    """Return the largest eigenvalues of zz' and their eigenvectors, largest first."""
    if min(z.shape) > max(_LARGEST_EXACT, _KRYLOV_STEPS * (count + 4)):
        # They lie very nearly in a block Krylov space, which costs far less than all of zz'.
        space, along = z[:, :0], [z[np.argsort(-np.einsum("np,np->n", z, z))[: count + 4]]]
        for _ in range(_KRYLOV_STEPS):
            axes = np.linalg.qr(np.hstack([space, z @ along[-1].T]))[0][:, space.shape[1] :]
            space = np.hstack([space, axes])
            along.append(axes.T @ z)
        sizes, vectors = _components(np.vstack(along[1:]), count)
        return sizes, space @ vectors
    wide = z.shape[0] <= z.shape[1]
    gram = (z @ z.T if wide else z.T @ z).astype(float)
    sizes, vectors = eigh(gram, subset_by_index=[max(len(gram) - count, 0), len(gram) - 1])
    sizes, vectors = sizes[::-1], vectors[:, ::-1]
    return sizes, vectors if wide else np.linalg.qr(z @ vectors)[0]


def factor_span(z: Array, tested: Array, dimension: int, most: int) -> tuple[Array, Array]:
    """Return an orthonormal basis of the factors above noise, and the share of error in each."""
    m = z.shape[1]
    outside = Basis(tested).without(z)
    sizes, factors = _components(outside, min(most + 1, dimension))
    # floors[r] is the mean eigenvalue after the first r; Marchenko and Pastur give the largest.
    floors = (np.einsum("np,np->p", outside, outside).sum(dtype=float) - sizes.cumsum() + sizes) / (
        dimension - np.arange(len(sizes))
    )
    edges = np.maximum(floors * (1 + np.sqrt(dimension / m)) ** 2, 1e-12 * sizes[0])
    r = int(np.cumprod(sizes > _MARGIN * edges)[:-1].sum())

    # Take the same factors from the whole data, where the tested directions count like any other.
    whole = _components(z, max(r + tested.shape[1], 1))[1]
    overlap = np.square(factors[:, :r].T @ whole).sum(axis=0)
    span = whole[:, np.sort(np.argsort(-overlap)[:r])]
    return span, dimension * floors[r] / m * sizes[:r] / (sizes[:r] - floors[r]) ** 2


def factors_for_resampling(design: Design) -> Design:
    """Keep only the factors that go with the variable, and the strongest in larger studies.

    Resampling allows exactly for a factor that is independent of the variable, whereas a factor
    estimated from few samples fits the resamples a little better than it fits the study.
    """
    if design.factors is None or not design.factors.size:
        return design
    fit = design._replace(factors=None).solver(np.eye(design.effects.shape[1])).fit(design.factors)
    explained, count = fit.explained(np.arange(len(fit.estimate)))
    associated = fdtrc(count, fit.df, explained / count / (fit.variance + 1e-300)) < 0.05
    strongest = np.arange(len(fit.df)) < fit.df // _DF_PER_RESAMPLED_FACTOR
    return design._replace(factors=design.factors[:, associated | strongest])
