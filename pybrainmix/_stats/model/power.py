"""How large an effect a test can find."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri, stdtrit

from pybrainmix._stats import Array

# A t statistic may have to be up to this many times the plain test's, and is found to within 3%.
_FARTHEST, _HALVINGS = 30, 6


def noncentrality(alpha: float | Array, power: float, df: Array) -> Array:
    """Return the effect, in standard errors, that a two-sided t test finds with this power."""
    centre, spread = _normal_form(-stdtrit(df, alpha / 2), df)
    return centre + ndtri(power) * spread


def robust_noncentrality(
    least_p: Callable[[Array], Array], n_probes: int, alpha: float, power: float, df: float
) -> float:
    """Return the same for a test whose p-value at each probe is at least `least_p(t)`.

    It is infinite if too few of the probes can reach `alpha` at all.
    """
    critical = np.full(n_probes, -stdtrit(df, alpha / 2))
    held = least_p(critical) >= alpha
    low, width = np.zeros(n_probes), np.log(_FARTHEST)
    for _ in range(_HALVINGS if held.any() else 0):
        width /= 2
        low += width * (least_p(critical * np.exp(low + width)) >= alpha)
    needed = critical * np.exp(held * (low + width / 2))
    centre, spread = _normal_form(needed[~held | (low + 1.5 * width < np.log(_FARTHEST))], df)
    if len(centre) <= power * n_probes:
        return np.inf
    limits = (centre - 10 * spread).min(), (centre + 10 * spread).max()
    return brentq(lambda x: ndtr((x - centre) / spread).sum() - power * n_probes, *limits)


def _normal_form(critical: Array, df: Array | float) -> tuple[Array, Array]:
    """Return the mean and SD in the normal approximation to the noncentral t distribution."""
    return critical * (1 - 1 / (4 * df)), np.sqrt(1 + critical**2 / (2 * df))
