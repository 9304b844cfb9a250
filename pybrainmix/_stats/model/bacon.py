"""The empirical null of van Iterson et al. (2017, Genome Biology 18:19), known as bacon.

The z statistics are a mixture of three normal distributions: the null, whose mean is the bias and
whose SD is the inflation, and the true effects on either side. The priors, the trimming and the
bins are the R package's defaults. R averages over a Gibbs sampler; here each of its draws is
replaced by its expectation until nothing moves, so the answer needs no seed.
"""

from typing import NamedTuple

import numpy as np

from pybrainmix._stats import Array
from pybrainmix._stats.model.normal_scores import t_of_z, z_of_t

_TRIM, _BINS = 0.001, 1000
_PRIOR_MEAN, _PRIOR_COUNT = np.array([[0.0], [3], [-3]]), np.array([[1000.0], [100], [100]])
_PRIOR_SHARE = np.array([[90.0], [5], [5]])
_SHAPE, _RATE = 1.28, 0.36
_MOST_STEPS, _TOLERANCE = 5000, 1e-6
_MAD_TO_SD = 1.4826


class Null(NamedTuple):
    """The mean and SD of the z statistics at sites without an effect."""

    bias: float
    inflation: float

    def correct(self, estimate: Array, se: Array, df: Array) -> tuple[Array, Array]:
        """Return effects and standard errors whose z statistics are (z − bias) / inflation."""
        t = t_of_z((z_of_t(estimate / se, df) - self.bias) / self.inflation, df)
        moved = estimate - se * t_of_z(np.full(len(se), self.bias), df)
        return moved, np.divide(moved, t, out=se * self.inflation, where=np.abs(t) > 1e-3)


def empirical_null(z: Array) -> Null:
    """Fit the mixture to finite z statistics."""
    counts, edges = np.histogram(z, _BINS, tuple(np.quantile(z, [_TRIM, 1 - _TRIM])))
    x, centre = (edges[1:] + edges[:-1]) / 2, np.median(z)
    moments = (counts * x ** np.arange(3)[:, None]).T
    variance = np.full((3, 1), (_MAD_TO_SD * np.median(np.abs(z - centre))) ** 2 + 1e-12)
    mean, share = centre + _PRIOR_MEAN * np.sqrt(variance), _PRIOR_SHARE
    for _ in range(_MOST_STEPS):
        density = np.log(share / np.sqrt(variance)) - (x - mean) ** 2 / (2 * variance)
        density = np.exp(density - density.max(axis=0))
        n, total, squares = np.hsplit(density / density.sum(axis=0) @ moments, 3)
        before = np.r_[mean, variance]
        mean = (total + _PRIOR_COUNT * _PRIOR_MEAN) / (n + _PRIOR_COUNT)
        spread = squares + mean * (n * mean - 2 * total) + _PRIOR_COUNT * (mean - _PRIOR_MEAN) ** 2
        variance, share = (2 * _RATE + spread) / (2 * _SHAPE + n), n + _PRIOR_SHARE
        if np.abs(np.r_[mean, variance] - before).max() < _TOLERANCE:
            break
    return Null(mean[0].item(), np.sqrt(variance[0]).item())
