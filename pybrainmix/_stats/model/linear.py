"""Least squares for many probes at once, each on the samples that it has."""

from typing import NamedTuple

import numpy as np

from pybrainmix._stats import Array
from pybrainmix._stats.model.basis import Basis, Groups, orthonormal

_PIVOT_TOLERANCE = 1e-9
_BATCH_VALUES = 2**21
_MOST_STEPS = 100


class Fit(NamedTuple):
    """Contrasts (c) fitted at each probe (p). What a probe cannot estimate is NaN."""

    estimate: Array
    """c × p."""
    covariance: Array
    """c × c × p, for a residual variance of one."""
    rss: Array
    df: Array
    n: Array

    @property
    def unscaled(self) -> Array:
        """The variances of the estimates, c × p, for a residual variance of one."""
        return np.einsum("iip->ip", self.covariance)

    @property
    def variance(self) -> Array:
        """The residual variance, NaN without residual degrees of freedom."""
        return self.rss / np.where(self.df > 0, self.df, np.nan)

    def explained(self, contrasts: Array) -> tuple[Array, Array]:
        """Return the sum of squares that some contrasts explain together, and how many count."""
        estimate = self.estimate[contrasts]
        known = ~np.isnan(estimate)
        covariance = self.covariance[np.ix_(contrasts, contrasts)]
        scale = np.where(known, np.einsum("iip->ip", covariance), np.inf) ** -0.5
        correlation = np.where(known & known[:, None], covariance * scale * scale[:, None], 0)
        scores, rank, _ = _whiten(correlation, np.where(known, estimate * scale, 0)[:, None])
        return (scores[:, 0] ** 2).sum(axis=0), rank


def _whiten(matrix: Array, right: Array) -> tuple[Array, Array, Array]:
    """Return L⁻¹B for S = LL', the rank of S, and which columns of B lie outside its range.

    S is k × k × p with entries of at most one, and B is k × c × p. This is Cholesky's method run
    on all p systems at once; it steps over a vanishing pivot, which LAPACK's cannot.
    """
    k = len(matrix)
    rows = np.concatenate([matrix, right], axis=1)
    rank = np.full(matrix.shape[2], k)
    outside = np.zeros(right.shape[1:], bool)
    for j in range(k):
        row = rows[j, j:]
        if j:
            row -= np.einsum("ip,ikp->kp", rows[:j, j], rows[:j, j:])
        if (vanished := row[0] < _PIVOT_TOLERANCE).any():
            rank -= vanished
            outside |= vanished & (np.abs(row[k - j :]) > 1e-6)
        row *= 1 / np.sqrt(np.where(vanished, np.inf, row[0]))
    return rows[:, k:], rank, outside


class LeastSquares:
    """One design, factorised once.

    Parameters
    ----------
    design
        Samples × columns, of full rank.
    contrasts
        Contrasts × columns: the combinations of coefficients wanted.
    random
        Samples × further columns, whose coefficients are random with the residuals' variance. Each
        gets a row below the design with a response of zero, which gives generalised least squares.
    groups
        Groups with effects of their own. The rows of random ones come last.

    Attributes
    ----------
    basis
        An orthonormal basis of the design, less those added rows.
    whole_basis
        The same with them.
    contrasts
        The contrasts in that basis, as unit columns.
    covariance
        That of the contrasts' estimates without missing values, for a residual variance of one.
    """

    def __init__(
        self,
        design: Array,
        contrasts: Array,
        random: Array | None = None,
        groups: Groups | None = None,
    ) -> None:
        stacked = design
        if random is not None:
            r = random.shape[1]
            stacked = np.block([[design, random], [np.zeros((r, design.shape[1])), np.eye(r)]])
            contrasts = np.pad(contrasts, ((0, 0), (0, r)))
        self.whole_basis, upper = orthonormal(stacked, groups)
        self.basis = self.whole_basis.first_rows(len(design))
        self._spare = self.whole_basis.shape[0] - len(design)
        wanted = np.transpose(contrasts).astype(float)[stacked.shape[1] - len(upper) :]
        rotated = np.pad(np.linalg.solve(upper.T, wanted), ((self.basis.n_groups, 0), (0, 0)))
        self._lengths = np.linalg.norm(rotated, axis=0)
        self.contrasts = rotated / np.where(self._lengths > 0, self._lengths, 1)
        self.covariance = rotated.T @ rotated

    def strongest(self, rows: Array, estimate: Array) -> Array:
        """Return, in the basis, each probe's combination of some contrasts with the largest t."""
        unit = self.contrasts[:, rows]
        return unit @ np.linalg.solve(unit.T @ unit, estimate / self._lengths[rows, None])

    def estimates(self, values: Array) -> Array:
        """Return the estimates alone. One that a probe's samples do not fix gets some value."""
        padded = np.pad(values, ((0, self._spare), (0, 0)))
        return (self.contrasts * self._lengths).T @ split(
            self.whole_basis.astype(values.dtype), padded
        )[0]

    def fit(self, values: Array) -> Fit:
        """Fit samples × probes, where NaN is missing."""
        y = np.array(values, dtype=float, order="C")
        total = np.einsum("np,np->p", y, y)
        gaps = np.flatnonzero(np.isnan(total))
        if len(gaps):
            absent = np.isnan(y)
            np.putmask(y, absent, 0)
            total = np.einsum("np,np->p", y, y)
        scores = self.basis.T @ y
        n_samples, n_columns = self.basis.shape
        n, rank = np.full(len(total), n_samples), np.full(len(total), n_columns)
        rss = total - np.einsum("qp,qp->p", scores, scores)
        estimate = self.contrasts.T @ scores
        covariance = np.repeat((self.contrasts.T @ self.contrasts)[..., None], len(total), axis=2)

        if len(gaps):
            probe, sample = np.divmod(np.flatnonzero(absent.T), n_samples)
            counts = np.bincount(probe, minlength=len(total))
            first = counts.cumsum() - counts
            n -= counts
            for m in np.unique(counts[gaps]):
                width = min(m, n_columns) + self.basis.dense.shape[1]
                alike = np.flatnonzero(counts == m)
                for at in np.array_split(alike, 1 + len(alike) * m * width // _BATCH_VALUES):
                    lost = sample[first[at, None] + np.arange(m)]
                    gram, deficit, unknown = self._without(lost, scores[:, at])
                    rank[at] -= deficit
                    rss[at] = total[at] - gram[0, 0]
                    estimate[:, at] = np.where(unknown[1:], np.nan, gram[1:, 0])
                    covariance[..., at] = gram[1:, 1:]

        rss[rss < 1e-13 * total] = 0
        estimate *= self._lengths[:, None]
        covariance *= np.outer(self._lengths, self._lengths)[..., None]
        return Fit(estimate, covariance, rss, n + self._spare - rank, n)

    def _without(self, lost: Array, scores: Array) -> tuple[Array, Array, Array]:
        """Refit probes that each lack m samples, `lost` being probes × m.

        With Q the basis, Qₘ its lost rows and B = [Q'y, contrasts], all that is needed is
        B'(I − Qₘ'Qₘ)⁻¹B. Woodbury's identity turns this into an m × m system where that is smaller.
        """
        rows, grouped, first = self.basis.dense[lost], self.basis.grouped, self.basis.n_groups
        (p, m), q = lost.shape, self.basis.shape[1]
        if m < q:
            contrasts = self.contrasts[first:]
            start = np.empty((1 + contrasts.shape[1], 1 + contrasts.shape[1], p))
            start[0, 0], start[1:, 1:] = (
                np.einsum("qp,qp->p", scores, scores),
                (contrasts.T @ contrasts)[..., None],
            )
            start[0, 1:] = start[1:, 0] = contrasts.T @ scores[first:]
            leverage, fitted = rows @ rows.mT, np.einsum("pmq,qp->pm", rows, scores[first:])
            if grouped is not None:
                # Each sample's row has one entry.
                group, entry = grouped.indices[lost], grouped.data[lost]
                leverage += (group[:, None] == group[..., None]) * entry[:, None] * entry[..., None]
                fitted += entry * scores[group, np.arange(p)[:, None]]
            right = np.concatenate([fitted[..., None], rows @ contrasts], axis=2).transpose(1, 2, 0)
        else:
            if grouped is not None:
                rows = np.concatenate(
                    [grouped[lost.ravel()].toarray().reshape(p, m, -1), rows], axis=2
                )
            contrasts = np.broadcast_to(self.contrasts[..., None], (*self.contrasts.shape, p))
            right = np.concatenate([scores[:, None], contrasts], axis=1)
            start, leverage = np.zeros(1), rows.mT @ rows
        size = min(m, q)
        solved, rank, unknown = _whiten((np.eye(size) - leverage).transpose(1, 2, 0), right)
        return start + np.einsum("kap,kbp->abp", solved, solved), size - rank, unknown


def split(basis: Array | Basis, values: Array, pull: Array | int = 0) -> tuple[Array, Array]:
    """Split each probe into coefficients on an orthonormal basis and residuals, 0 where missing.

    `pull` is added to the right side of the normal equations.
    """
    rest = values.astype(basis.dtype, copy=False)
    gradient = basis.T @ rest + pull
    if not np.isnan(gradient).any():
        fitted = basis @ gradient
        return gradient, np.subtract(rest, fitted, out=fitted)
    absent = np.isnan(values)
    rest = np.where(absent, 0, rest)
    gradient = basis.T @ rest + pull
    # Conjugate gradients, which need only a few steps where few values are missing.
    seen = (~absent).astype(basis.dtype)
    coefficients, direction = np.zeros_like(gradient), gradient
    size = np.einsum("qp,qp->p", gradient, gradient)
    enough = 1e-11 * size
    for _ in range(min(2 * basis.shape[1], _MOST_STEPS)):
        if not (active := size > enough).any():
            break
        step = basis @ direction * seen
        length = active * size / np.where(active, np.einsum("np,np->p", step, step), 1)
        coefficients += length * direction
        rest -= length * step
        gradient, previous = basis.T @ rest + pull, size
        size = np.einsum("qp,qp->p", gradient, gradient)
        direction = gradient + direction * (active * size / np.where(active, previous, 1))
    return coefficients, rest
