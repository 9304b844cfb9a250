"""IDOL: a random search for the markers that best recover known mixtures."""

from itertools import combinations

import numpy as np
from scipy.special import expit

from pybrainmix._stats import Array
from pybrainmix._stats.deconvolve import projection


def mixtures(n_types: int) -> Array:
    """Return every mixture in tenths with some of each type; in finer steps above eight types."""
    parts = max(10, n_types + 2)
    cuts = np.array(list(combinations(range(1, parts), n_types - 1)))
    return np.diff(cuts, prepend=0, append=parts) / parts


def leave_one_out(betas: Array, profiles: Array) -> tuple[Array, Array]:
    """Return the proportions, samples × types, and those without each marker, × markers.

    Leaving out a marker is a rank-one change of X'X. Types that the full fit puts at zero stay
    there, and one that the change would make negative stops at zero.
    """
    n, k = len(betas), profiles.shape[1]
    gram = np.broadcast_to(profiles.T @ profiles, (n, k, k))
    weights = projection.solve(gram, betas @ profiles)
    free = (weights > 0)[:, :, None] & (weights > 0)[:, None, :]
    pull = (np.linalg.inv(np.where(free, gram, np.eye(k))) * free) @ profiles.T
    leverage = np.einsum("nkp,pk->np", pull, profiles)
    residuals = (betas - weights @ profiles.T) / np.maximum(1 - leverage, 1e-12)
    return weights, np.maximum(weights[..., None] - pull * residuals[:, None], 0)


def _scores(estimates: Array, truth: Array) -> tuple[Array, Array]:
    """Return the RMSE and the mean R² over types, for samples × types × libraries."""
    errors = estimates - truth[..., None]
    rmse = np.sqrt(np.einsum("nkp,nkp->p", errors, errors) / truth.size)
    x, y = estimates - estimates.mean(axis=0), truth - truth.mean(axis=0)
    spread = np.einsum("nkp,nkp->kp", x, x) * (y**2).sum(axis=0)[:, None]
    return rmse, (np.einsum("nkp,nk->kp", x, y) ** 2 / np.maximum(spread, 1e-300)).mean(axis=0)


def optimise(
    betas: Array, profiles: Array, truth: Array, size: int, rounds: int, rng: np.random.Generator
) -> Array:
    """Return the best library of `size` markers that the rounds meet.

    Each round draws a library, and makes a marker likelier to be drawn again the more the error
    rises and R² falls without it. A library is the best so far if it is no worse in either.
    """
    log_chances = np.zeros(len(profiles))
    best, least_error, best_r2 = np.arange(size), np.inf, 0.0
    for _ in range(rounds):
        # The largest Gumbel-perturbed logarithms are a weighted draw without replacement.
        library = np.argpartition(log_chances + rng.gumbel(size=len(profiles)), -size)[-size:]
        if not projection.is_solvable(profiles[library].T @ profiles[library]):
            continue
        full, without = leave_one_out(betas[:, library], profiles[library])
        (error,), (r2,) = _scores(full[..., None], truth)
        errors, r2s = _scores(without, truth)
        merit = sum(change / (change.std(ddof=1) + 1e-15) for change in (errors - error, r2 - r2s))
        log_chances[library] += np.log(0.5 + expit(merit / np.sqrt(2)))
        if error <= least_error and r2 >= best_r2 - 1e-12:
            best, least_error, best_r2 = library, error, r2
    return np.sort(best)
