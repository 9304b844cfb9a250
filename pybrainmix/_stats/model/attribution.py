"""Which sites changed, and then in which cell type.

Where composition varies little, a change is plain to see in the bulk and hard to place in a type.
The error rate of a type's test is therefore spent mostly on the sites that the bulk picks out, in
the direction that the bulk shows. The bulk statistic is first made independent of the type's own,
so this is Benjamini and Hochberg's procedure with independent weights (Genovese, Roeder and
Wasserman 2006), and it holds its rate in each type. The rest is spread over all sites, for effects
that cancel in the bulk.
"""

from typing import NamedTuple

import numpy as np

from pybrainmix._stats import Array
from pybrainmix._stats.model.multiple import benjamini_hochberg
from pybrainmix._stats.model.tails import f_tail

_SCREEN_FDR = 0.05
_MOST_ON_SCREENED = 0.8


class Tested(NamedTuple):
    """An effect's test at each probe."""

    estimate: Array
    se: Array
    p: Array


def site_fdr(p_shared: Array, p_joint: Array) -> Array:
    """Return the FDR of a change in any type: one that all share, or any other."""
    return benjamini_hochberg(np.minimum(2 * np.fmin(p_shared, p_joint), 1))


def type_fdr(own: Tested, shared: Tested, df: Array, n_types: int) -> Array:
    """Return the FDR of a change in one type. `shared` is the effect if all types have the same.

    `df` is that of the type's t statistics, and infinite for normal ones.
    """
    known = np.isfinite(own.p) & np.isfinite(shared.p)
    if not known.any():
        return benjamini_hochberg(own.p)
    # The shared estimate is efficient, so the two correlate by the ratio of their errors.
    correlation = min(np.median(shared.se[known] / own.se[known]), 0.99)
    t = own.estimate / own.se
    rest = (shared.estimate / shared.se - correlation * t) / np.sqrt(1 - correlation**2)
    # Both t statistics divide by one variance. Returning this type's part to it uncouples them.
    squared = rest**2 * (1 + 1 / df) / (1 + t**2 / df)
    screened = benjamini_hochberg(f_tail(squared, 1, np.minimum(df + 1, 1e7))) <= _SCREEN_FDR
    # With widely varying composition, the bulk adds nothing to a type's own test.
    spent = _MOST_ON_SCREENED * max(1 - n_types * correlation**2, 0) * screened.any()
    each = np.isfinite(own.p).sum() / max(screened.sum(), 1)
    weights = 1 - spent + spent * each * 2 * (screened & (rest * t > 0))
    return np.clip(benjamini_hochberg(own.p / weights), own.p, 1)
