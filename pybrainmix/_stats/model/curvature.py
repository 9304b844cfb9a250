"""How far betas bend away from linear mixing, measured over many probes.

Arrays and quantile normalisation bend each probe's response to composition a little. Where groups
differ in composition they lie on different stretches of that curve, and their different slopes pass
for a cell-type-specific effect. Fitting a quadratic at every probe would cost most of the power, so
the quadratic terms are random effects instead. Their variance comes from the part of them that the
design leaves over, which no real effect can reach; where none shows, they are left out.
"""

from typing import NamedTuple

import numpy as np

from pybrainmix._stats import Array
from pybrainmix._stats.model.design import Design, products
from pybrainmix._stats.model.linear import split

_YARDSTICKS = 64


class Allowance(NamedTuple):
    """How readily, and how amply, curvature is allowed for."""

    threshold: float
    """By how many SDs of an arbitrary direction the quadratic terms must stand out."""
    factor: float
    """What the measured variance is multiplied by, since some probes bend far more than others."""


SITES = Allowance(3, 1.5)
# Neighbours bend alike, so a region adds up what is too slight to matter at one site.
REGIONS = Allowance(2, 12)


class Curvature:
    """Compares the residuals along the quadratic terms with those along arbitrary directions."""

    def __init__(self, design: Design, ranks: Array) -> None:
        """Take the samples' `ranks` in an order that does not depend on how they were given."""
        centred = design.weights - design.weights.mean(axis=0)
        left, sizes, _ = np.linalg.svd(products(centred, centred), full_matrices=False)
        self._terms = (left * sizes)[:, sizes > 1e-8 * sizes[0]]
        basis = design.basis()
        self._basis, self._df = basis.astype(np.float32), len(centred) - basis.shape[1]

        left, sizes, _ = np.linalg.svd(basis.without(self._terms), full_matrices=False)
        self._weights = sizes**2
        arbitrary = np.random.default_rng(0).standard_normal((len(centred), _YARDSTICKS))[ranks]
        arbitrary = basis.without(arbitrary)
        arbitrary /= np.linalg.norm(arbitrary, axis=0)
        self._directions = np.hstack([left, arbitrary]).T.astype(np.float32)

    def squares(self, values: Array) -> Array:
        """Return each direction's squared z, summed over a block of probes."""
        rest = split(self._basis, values)[1]
        variance = np.einsum("np,np->p", rest, rest) / self._df + 1e-12
        return np.square(self._directions @ rest) @ (1 / variance)

    def random_effects(self, squares: Array, allowance: Allowance) -> Array | None:
        """Return the terms, scaled to their coefficients' SD, or None if the data is linear."""
        along, arbitrary = squares[:-_YARDSTICKS], squares[-_YARDSTICKS:]
        excess = self._weights @ (along / arbitrary.mean() - 1)
        size = np.linalg.norm(self._weights)
        if (
            size < 1e-12
            or excess <= allowance.threshold * size * arbitrary.std() / arbitrary.mean()
        ):
            return None
        return self._terms * np.sqrt(allowance.factor * excess) / size
