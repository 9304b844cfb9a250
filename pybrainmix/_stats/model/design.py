"""The models of Montaño et al. (2013), for any number of cell types.

With proportions w, a variable x and covariates z, the columns are

    M1:  1, z, x        M3:  w, z, x        M2:  w, z, x·w
"""

from typing import NamedTuple

import numpy as np

from pybrainmix._stats import Array
from pybrainmix._stats.model.basis import Basis, Groups, independent_columns, orthonormal
from pybrainmix._stats.model.linear import LeastSquares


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
    contrasts: Array
    """The reported comparisons, as combinations of the variable's columns."""
    factors: Array | None = None
    """Hidden factors, learned from the data."""
    random: Array | None = None
    """Columns whose coefficients are random, with the variance of the residuals."""
    groups: Groups | None = None
    """Slides or donors, which have effects of their own and no columns here."""

    @property
    def n_factors(self) -> int:
        """The number of hidden factors."""
        return 0 if self.factors is None else self.factors.shape[1]

    @property
    def n_types(self) -> int:
        """The number of effects that each contrast has."""
        return self.weights.shape[1] if self.specific else 1

    @property
    def usable_products(self) -> Array:
        """Which products of `by_type` with all proportions but the first are fitted.

        A level with fewer samples than cell types makes some of its products redundant.
        """
        extra = products(self.by_type, self.weights[:, 1:])
        if not extra.size:
            return np.ones(0, bool)
        kept = independent_columns(np.hstack([self.weights, self.covariates, extra]), self.groups)
        return kept[-extra.shape[1] :]

    @property
    def nuisance(self) -> Array:
        """The columns that are not tested, the proportions first."""
        extra = products(self.by_type, self.weights[:, 1:])[:, self.usable_products]
        hidden = [] if self.factors is None else [self.factors]
        return np.hstack([self.weights, self.covariates, extra, *hidden])

    @property
    def effects(self) -> Array:
        """The columns that are tested, by the variable's columns and then by cell type."""
        return products(self.variable, self.weights) if self.specific else self.variable

    @property
    def reported(self) -> Array:
        """Each contrast in each cell type, as a combination of the effects."""
        return np.kron(self.contrasts, np.eye(self.n_types))

    @property
    def matrix(self) -> Array:
        """All columns, the effects last."""
        return np.hstack([self.nuisance, self.effects])

    @property
    def fixed_groups(self) -> Groups | None:
        """The groups, unless their effects are random."""
        return self.groups if self.groups is not None and self.groups.fixed else None

    @property
    def rank(self) -> int:
        """The number of fixed coefficients."""
        return self.matrix.shape[1] + (self.fixed_groups.size - 1 if self.fixed_groups else 0)

    def basis(self, scales: Array | None = None) -> Basis:
        """Return a basis of the fixed effects, those that are tested last."""
        return orthonormal(self.matrix, self.fixed_groups, scales)[0]

    def written_out(self) -> "Design":
        """Return the same model with a column for each group."""
        if self.groups is None:
            return self
        members, plain = self.groups.members().toarray(), self._replace(groups=None)
        if self.groups.fixed:
            return plain._replace(covariates=np.hstack([self.covariates, members[:, 1:]]))
        return plain.with_random(members * np.sqrt(self.groups.ratio))

    def with_random(self, columns: Array) -> "Design":
        """Return the design with more random effects."""
        return self._replace(
            random=columns if self.random is None else np.hstack([self.random, columns])
        )

    def narrowed(self) -> "Design":
        """Return the same model, with what no contrast involves moved among the covariates."""
        rank = np.linalg.matrix_rank(self.contrasts)
        if rank == self.variable.shape[1]:
            return self
        tested, others = np.hsplit(np.linalg.svd(self.contrasts)[2].T, [rank])
        rest = self.variable @ others
        return self._replace(
            variable=self.variable @ tested,
            contrasts=self.contrasts @ tested,
            covariates=np.hstack([self.covariates, rest]),
            by_type=np.hstack([self.by_type, rest]) if self.specific else self.by_type,
        )

    def solver(self, wanted: Array | None = None) -> LeastSquares:
        """Return the generalised least squares fit of some combinations of the effects.

        By default they are the reported ones.
        """
        wanted, matrix = self.reported if wanted is None else wanted, self.matrix
        padding = (0, 0), (matrix.shape[1] - wanted.shape[1], 0)
        return LeastSquares(matrix, np.pad(wanted, padding), self.random, self.groups)
