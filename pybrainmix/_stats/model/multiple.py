"""Many tests at once."""

import numpy as np
from scipy.special import ndtri

from pybrainmix._stats import Array


def benjamini_hochberg(p: Array) -> Array:
    """Return false discovery rates. Missing p-values stay missing and are not counted."""
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))][::-1]
    fdr = np.full(len(p), np.nan)
    fdr[order] = np.minimum.accumulate(p[order] * len(order) / np.arange(len(order), 0, -1))
    return fdr


def inflation(p: Array) -> float:
    """Return the genomic inflation factor: the median chi-square over its null value."""
    known = p[~np.isnan(p)]
    return float(ndtri(np.median(known) / 2) / ndtri(0.25)) ** 2 if len(known) else np.nan
