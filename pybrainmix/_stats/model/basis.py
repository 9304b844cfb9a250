"""Orthonormal bases of designs, in which groups such as slides or donors take no dense columns.

The indicators of groups do not overlap, so they are orthogonal already and stay sparse. A product
with the basis then costs no more for a thousand slides than for one.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pybrainmix._stats import Array

_RANK_TOLERANCE = 1e-7


class Groups(NamedTuple):
    """Each sample's group, and the variance of the groups' effects over that of the residuals.

    With an infinite ratio the effects are fixed. They then replace the design's first column,
    which must be the intercept or one of the proportions.
    """

    codes: Array
    ratio: float = np.inf

    @property
    def size(self) -> int:
        """The number of groups."""
        return int(self.codes.max()) + 1

    @property
    def fixed(self) -> bool:
        """Whether the effects are fixed rather than random."""
        return self.ratio == np.inf

    def members(self, values: Array | None = None) -> Any:
        """Return the sparse indicators, samples × groups, with `values` in place of ones."""
        n = len(self.codes)
        return sparse.csr_array((np.ones(n) if values is None else values, (range(n), self.codes)))


@dataclass(frozen=True)
class Basis:
    """Sparse columns, if any, and then dense ones. `basis @ x` and `basis.T @ y` work as usual."""

    dense: Array
    grouped: Any = None

    @property
    def n_groups(self) -> int:
        """The number of sparse columns."""
        return 0 if self.grouped is None else int(self.grouped.shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.dense), self.n_groups + self.dense.shape[1]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.dense.dtype

    @property
    def T(self) -> "_Transposed":
        return _Transposed(self)

    @property
    def leverage(self) -> Array:
        """The diagonal of the projection."""
        own = 0 if self.grouped is None else (self.grouped**2).sum(axis=1)
        return own + np.einsum("nq,nq->n", self.dense, self.dense)

    def astype(self, dtype: Any) -> "Basis":
        grouped = None if self.grouped is None else self.grouped.astype(dtype)
        return Basis(self.dense.astype(dtype), grouped)

    def first_rows(self, count: int) -> "Basis":
        return Basis(self.dense[:count], None if self.grouped is None else self.grouped[:count])

    def split_off(self, count: int) -> tuple["Basis", Array]:
        """Return the basis without its last columns, and those columns."""
        kept, last = np.hsplit(self.dense, [self.dense.shape[1] - count])
        return Basis(kept, self.grouped), last

    def without(self, values: Array) -> Array:
        """Return the part of some complete columns that the basis does not span."""
        fitted = self @ (self.T @ values)
        return np.subtract(values, fitted, out=fitted)

    def __matmul__(self, coefficients: Array) -> Array:
        product = self.dense @ coefficients[self.n_groups :]
        if self.grouped is not None:
            product += self.grouped @ coefficients[: self.n_groups]
        return product


class _Transposed(NamedTuple):
    basis: Basis

    def __matmul__(self, values: Array) -> Array:
        dense, grouped = self.basis.dense.T @ values, self.basis.grouped
        return dense if grouped is None else np.concatenate([grouped.T @ values, dense])


def orthonormal(
    columns: Array, groups: Groups | None = None, scales: Array | None = None
) -> tuple[Basis, Array]:
    """Return a basis of the groups and columns, and the triangular factor of the dense part.

    Each sample's row is first multiplied by its `scales`. Random groups each get a row below the
    others, for their penalty. Each axis points the way of its column, whatever the order of rows.
    """
    grouped = None
    if scales is not None:
        columns = columns * scales[:, None]
    if groups is not None:
        grouped = groups.members(scales)
        grouped.resize(len(columns), groups.size)
        if groups.fixed:
            columns = columns[:, 1:]
        else:
            penalty = sparse.eye_array(groups.size) / np.sqrt(groups.ratio)
            grouped = sparse.vstack([grouped, penalty])
            columns = np.pad(columns, ((0, groups.size), (0, 0)))
        grouped = sparse.csr_array(grouped * (grouped**2).sum(axis=0) ** -0.5)
        columns = columns - grouped @ (grouped.T @ columns)
    dense, upper = oriented_qr(columns)
    return Basis(dense, grouped), upper


def oriented_qr(columns: Array) -> tuple[Array, Array]:
    """Factorise one matrix or a stack of them, with a positive diagonal."""
    basis, upper = np.linalg.qr(columns)
    signs = np.where(np.einsum("...ii->...i", upper) < 0, -1, 1)
    return basis * signs[..., None, :], upper * signs[..., None]


def independent_columns(
    matrix: Array, groups: Groups | None = None, tolerance: float = _RANK_TOLERANCE
) -> Array:
    """Tell which columns depend neither on fixed groups nor on those before, as R's `lm` does."""
    norms, kept = np.linalg.norm(matrix, axis=0), np.zeros(matrix.shape[1], bool)
    if groups is not None and groups.fixed:
        matrix = orthonormal(matrix[:, :1], groups)[0].without(matrix)
        matrix[:, 0], kept[0] = 0, True
    basis = np.zeros(matrix.shape[::-1])
    for j, column in enumerate(matrix.T):
        rest = column - basis[:j] @ column @ basis[:j]
        rest -= basis[:j] @ rest @ basis[:j]
        if (length := np.linalg.norm(rest)) > tolerance * norms[j]:
            kept[j], basis[j] = True, rest / length
    return kept
