"""How much of a test's evidence survives if its noise is not what the model takes it to be.

An estimate is a weighted sum of the samples, a'y. Where a few samples carry much of the weight, one
or two outliers among them make a large t, far more often than the t distribution says. So a test
with a small p-value is repeated three times: with the sandwich variance (HC2) if that is larger
than the model's, then without the unit that supports it most, then without two. A unit is a sample
or, with blocks, a donor.

Each repeat stands for a way in which the model may be wrong at this probe, and its p-value is
discounted by how rare that is. The largest of these and the model's own p-value is reported. A real
effect shows in many samples, and loses less than the discount.
"""

from itertools import pairwise

import numpy as np
from scipy import sparse

from pybrainmix._stats import Array
from pybrainmix._stats.model.linear import LeastSquares, split
from pybrainmix._stats.model.tails import f_tail

# For the sandwich variance with no, one and two units left out. One correlation cannot fit every
# donor at every probe, so with blocks the model's own variance is trusted less.
_SAMPLE_DISCOUNTS, _DONOR_DISCOUNTS = (0.1, 0.005, 5e-5), (0.5, 0.01, 1e-4)
_PER_EXCESS = 5
_LEAST_FREEDOM = 1e-4


class Influence:
    """The units of a fitted design. The row of a donor's random effect is that donor's."""

    def __init__(self, solver: LeastSquares, blocks: Array | None) -> None:
        self._discounts = _SAMPLE_DISCOUNTS if blocks is None else _DONOR_DISCOUNTS
        self.worth_checking = self._discounts[0] / 10
        """A larger p-value than this is left as it is."""
        self._basis = solver.whole_basis.astype(np.float32)
        size = self._basis.shape[0]
        self._units, self._sums = np.arange(size), None
        self._leverage = self._basis.leverage[:, None]
        if blocks is not None:
            # The donors' rows come last, after those of any other random effects.
            count = blocks.max() + 1
            others = count + np.arange(size - len(blocks) - count)
            self._units = np.concatenate([blocks, others, np.arange(count)])
            self._sums = sparse.csr_array((np.ones(size, np.float32), (self._units, range(size))))
            rows, columns = (self._sums.T @ self._sums).nonzero()
            # Weights are orthogonal to their donor's own column, so that adds nothing here.
            hat = np.einsum("iq,iq->i", self._basis.dense[rows], self._basis.dense[columns])
            self._hat = sparse.csr_array((hat, (rows, columns)))

    def residuals(self, values: Array) -> Array:
        """Return the residuals of every row, NaN where a value is missing."""
        padded = np.zeros((self._basis.shape[0], values.shape[1]), np.float32)
        padded[: len(values)] = values
        return split(self._basis, padded)[1] + 0 * padded

    def excess(self, residuals: Array, contrast: Array, variance: Array) -> Array:
        """Return by how much a unit contrast's variance exceeds the model's, at complete probes.

        The fit hides the noise of a unit in proportion to its leverage, so that is made up for.
        """
        weights = self._basis @ contrast[:, None].astype(np.float32)
        size, pull, freedom = self._by_unit(weights, np.nan_to_num(residuals), [])
        return (_sandwich(size, pull, freedom, variance) - variance) / max(
            np.sum(size * freedom), 0.25
        )

    def least_p(
        self,
        residuals: Array,
        contrasts: Array,
        scale: Array,
        variance: Array,
        f: Array,
        rank: Array,
        df: Array,
    ) -> Array:
        """Return the largest discounted p-value of the repeats of some F tests.

        Each has a column of `residuals`, and one of `contrasts` in the coordinates of the basis.
        `scale` is how many times too small the model's variance is at the average probe.
        """
        gaps, rest = 0 * residuals, np.nan_to_num(residuals)
        weights = -split(self._basis, gaps, contrasts.astype(np.float32))[1]
        weights /= np.sqrt(_products(weights, weights))
        estimate, least, at = np.sqrt(f * rank * variance), np.zeros(len(f)), np.arange(len(f))
        removed: list[Array] = []
        # Spreads that differ on average are likely to differ more at some probes.
        first = np.minimum(self._discounts[0] + _PER_EXCESS * (scale - 1), 1)
        for discount, following in pairwise([first, *self._discounts[1:], 0]):
            size, pull, freedom = self._by_unit(weights, rest, removed)
            unscaled = size.sum(axis=0)
            robust = np.maximum(_sandwich(size, pull, freedom, variance), unscaled * variance)
            p = f_tail(estimate**2 / robust / rank[at], rank[at], df[at])
            least[at] = np.maximum(least[at], discount * p)
            if not (on := np.flatnonzero(least[at] < following)).size:
                break
            at, estimate, variance, unscaled = (x[on] for x in (at, estimate, variance, unscaled))
            size, pull, freedom, weights, rest, gaps, *removed = (
                x.take(on, axis=1) if x.shape[1] > 1 else x
                for x in (size, pull, freedom, weights, rest, gaps, *removed)
            )
            unit = ((estimate - pull / freedom) ** 2 / (unscaled + size / freedom)).argmin(axis=0)
            column, moved = self._leave_out(unit, weights, gaps, removed)
            misfit = _products(column, rest)
            estimate = np.where(moved > 0, estimate - moved * misfit, 0)
            weights, rest = weights - moved * column, rest - misfit * column
            removed.append(column)
        return least

    def _leave_out(
        self, unit: Array, weights: Array, gaps: Array, removed: list[Array]
    ) -> tuple[Array, Array]:
        """Return the new axis that fitting a unit's own column adds, and the estimate's move on it.

        Both are 0 if nothing can be estimated without the unit.
        """
        own = np.where(self._units[:, None] == unit, weights, 0)
        column = split(self._basis, own + gaps)[1]
        for earlier in removed:
            column -= earlier * _products(earlier, column)
        size, left = _products(own, own), _products(column, column)
        length = np.where(left > _LEAST_FREEDOM * size, np.sqrt(left), np.inf)
        return column / length, size / length

    def _by_unit(
        self, weights: Array, rest: Array, removed: list[Array]
    ) -> tuple[Array, Array, Array]:
        """Return each unit's squared weight, its weighted residual, and one less its leverage."""
        if self._sums is None:
            size, pull = weights**2, weights * rest
            leverage = self._leverage + sum(column**2 for column in removed)
        else:
            size, pull = self._sums @ weights**2, self._sums @ (weights * rest)
            fitted = self._sums @ (weights * (self._hat @ weights))
            fitted += sum((self._sums @ (weights * column)) ** 2 for column in removed)
            leverage = fitted / (size + 1e-20)
        # Missing values raise a unit's leverage, to its share of the weight at the least.
        leverage = np.maximum(leverage, size / size.sum(axis=0))
        return size, pull, np.maximum(1 - leverage, _LEAST_FREEDOM)


def _sandwich(size: Array, pull: Array, freedom: Array, variance: Array) -> Array:
    """A unit that the model fits exactly shows nothing of its variance, so it gets the model's."""
    return np.where(freedom > _LEAST_FREEDOM, pull**2 / freedom, size * variance).sum(axis=0)


def _products(left: Array, right: Array) -> Array:
    return np.einsum("np,np->p", left, right)
