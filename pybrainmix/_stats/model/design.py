"""The models of Montaño et al. (2013), for any number of cell types.

With proportions w, a variable x and covariates z, the columns are

    M1:  1, z, x        M3:  w, z, x        M2:  w, z, x·w
"""

from typing import NamedTuple

import numpy as np

from pybrainmix._stats import Array
from pybrainmix._stats.model.linear import LeastSquares, independent_columns


def products(values: Array, weights: Array) -> Array:
    """Multiply each column of `values` by each cell type's proportion in turn."""
    return (values[:, :, None] * weights[:, None, :]).reshape(len(weights), -1)


class Design(NamedTuple):
    """The parts of a model, each samples × columns."""

    weights: Array
    """Proportions that sum to one; a single column of ones for M1."""
    variable: Array
    covariates: Array
    by_type: Array
    """Those of the covariates that may act differently in each cell type."""
    specific: bool
    """Whether the variable has an effect in each cell type (M2), or one on the bulk."""
    factors: Array | None = None
    """Hidden factors, learned from the data."""
    random: Array | None = None
    """Columns whose coefficients are random, with the variance of the residuals."""

    @property
    def n_factors(self) -> int:
        """The number of hidden factors."""
        return 0 if self.factors is None else self.factors.shape[1]

    @property
    def nuisance(self) -> Array:
        """The columns that are not tested, the proportions first."""
        plain = np.hstack([self.weights, self.covariates])
        extra = products(self.by_type, self.weights[:, 1:])
        # A level with fewer samples than cell types makes some of its products redundant.
        kept = independent_columns(np.hstack([plain, extra]))[plain.shape[1] :]
        return np.hstack([plain, extra[:, kept], *([] if self.factors is None else [self.factors])])

    @property
    def effects(self) -> Array:
        """The columns that are tested, by contrast and then by cell type."""
        return products(self.variable, self.weights) if self.specific else self.variable

    @property
    def matrix(self) -> Array:
        """All columns, the effects last."""
        return np.hstack([self.nuisance, self.effects])

    def with_random(self, columns: Array) -> "Design":
        """Return the design with more random effects."""
        return self._replace(
            random=columns if self.random is None else np.hstack([self.random, columns])
        )

    def solver(self) -> LeastSquares:
        """Return the generalised least squares fit of the effects."""
        matrix = self.matrix
        return LeastSquares(matrix, np.eye(matrix.shape[1])[-self.effects.shape[1] :], self.random)
