"""Per-sample measures of quality, sex and identity."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from pybrainmix._stats import Array

MIN_SNPS = 10
_UNMETHYLATED = 0.2
_DIM = 1 / 4
_PAIRS_AT_ONCE = 2**21


def median(values: Array) -> float:
    """Return the median of the values that are not missing; NaN if there are none."""
    if np.isnan(values.max(initial=0)):
        values = values[~np.isnan(values)]
    if not (n := len(values)):
        return np.nan
    halves = np.partition(values, n // 2)  # Unlike np.median's two places, one is vectorised.
    return (float(halves[: (n + 1) // 2].max()) + float(halves[n // 2])) / 2


def _share_below(values: Array, limit: float) -> float:
    n = len(values) - np.count_nonzero(np.isnan(values))
    return float(np.count_nonzero(values < limit) / n) if n else np.nan


def sex_signals(x: Array, y: Array) -> tuple[float, float, float]:
    """Summarise M + U on X and on Y: each one's log2 median, and the share of Y that is dim.

    Dim is under a quarter of X's median, as in minfi's getSex. X's own dim share is taken off.
    """
    on_x, on_y = median(x), median(y)
    dim = _share_below(y, on_x * _DIM) - _share_below(x, on_x * _DIM)
    log_x, log_y = np.log2(np.maximum([on_x, on_y], 1))
    return log_x, log_y, dim


def x_unmethylated(x: Array, autosomal: Array) -> float:
    """Return the share of unmethylated probes on X, relative to that on the autosomes.

    An inactive X has methylated promoters, so with two X chromosomes few probes are near 0.
    """
    reference = _share_below(autosomal, _UNMETHYLATED)
    return _share_below(x, _UNMETHYLATED) / reference if reference > 0.05 else np.nan


class Matches(NamedTuple):
    """For each sample, its best correlation within its donor and outside it (−inf for none).

    `nearest` is the sample that gives the latter, and `pairs` holds every match, both ways round.
    """

    own: Array
    other: Array
    nearest: Array
    pairs: Array


def match_genotypes(snps: Array, donors: Array, threshold: float) -> Matches:
    """Correlate all pairs of samples over the SNP probes that both have, a block at a time.

    With few probes and many samples, strangers reach `threshold` by chance. Between donors it is
    therefore raised, if need be, until 100 cohorts would show one such pair.
    """
    n, n_snps = snps.shape
    seen = (~np.isnan(snps)).astype(np.float32)
    centred = np.nan_to_num(snps - np.nanmean(snps, axis=1, keepdims=True)).astype(np.float32)
    squares = centred**2
    # Under independence, (1 − r) / 2 has a symmetric beta distribution.
    shape = n_snps / 2 - 1
    between = max(threshold, 1 - 2 * betaincinv(shape, shape, 0.02 / (n * (n - 1))))

    parts = []
    for rows in np.array_split(np.arange(n), min(n, n * n // _PAIRS_AT_ONCE + 1)):
        scale = (squares[rows] @ seen.T) * (seen[rows] @ squares.T)
        r = centred[rows] @ centred.T / np.sqrt(np.maximum(scale, 1e-12))
        r[np.arange(len(rows)), rows] = -np.inf
        same = donors[rows, None] == donors
        own, other = np.where(same, r, -np.inf), np.where(same, -np.inf, r)
        pairs = np.argwhere((own > threshold) | (other > between)) + np.array([rows[0], 0])
        parts.append((own.max(axis=1), other.max(axis=1), other.argmax(axis=1), pairs))
    return Matches(*map(np.concatenate, zip(*parts, strict=True)))


def blame(pairs: Array, donors: Array) -> tuple[Array, Array]:
    """Tell which samples differ from their own donor, and which are another donor's too.

    A donor's genotype is the one that most of its samples share, so a stray sample does not take
    the good ones with it. Where the counts tie, all who are involved are blamed.
    """
    i, j = pairs.T
    same = donors[i] == donors[j]
    support = 1 + np.bincount(i[same], minlength=len(donors))
    best = np.zeros(donors.max() + 1, int)
    np.maximum.at(best, donors, support)
    leaders = np.bincount(donors, support == best[donors])
    outvoted = (support < best[donors]) | (leaders[donors] > support)
    differs = outvoted & (2 * support <= np.bincount(donors)[donors])
    claimed = np.zeros(len(donors), bool)
    claimed[i[~same & ~differs[j] & (support[j] >= support[i])]] = True
    return differs, claimed
