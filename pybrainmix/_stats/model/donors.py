"""Several samples from one donor: a random intercept for each block of samples.

Effects are estimated by generalised least squares at one variance ratio, typical of the probes.
Their variance is not taken from that ratio, which differs greatly between probes, but from each
probe's own mean squares within and between donors.
"""

import numpy as np

from pybrainmix._stats import Array
from pybrainmix._stats.model.design import Design
from pybrainmix._stats.model.linear import Fit, LeastSquares, independent_columns

_RATIOS = 0.01, 100


class Donors:
    """A design with a random intercept. `ratio` is the variance between donors over that within."""

    def __init__(self, design: Design, blocks: Array, sample: Array) -> None:
        """Take the ratio from a sample of probes."""
        self._members = members = np.eye(blocks.max() + 1)[blocks]
        matrix = design.matrix
        fixed = np.hstack([members, matrix])
        fixed = fixed[:, independent_columns(fixed)]
        between = fixed.shape[1] - matrix.shape[1]
        if between < 1 or fixed.shape[1] == len(fixed):
            raise ValueError(
                "There must be more blocks than terms that are constant within blocks, and more "
                "repeated samples than terms that vary within them. Use fewer covariates."
            )
        self._within = LeastSquares(fixed, np.eye(1, fixed.shape[1]), design.random)

        def donor_load(solver: LeastSquares) -> float:
            """By how much a unit of variance between donors raises their mean square."""
            return (len(blocks) - np.sum((solver.basis.T @ members) ** 2)) / between

        plain = design.solver()
        rss, df = self.strata(plain.fit(sample), sample)
        usable = (rss[0] > 0) & (df > 0).all(axis=0)
        squares = rss[:, usable] / df[:, usable]
        typical = np.median(squares[1] / squares[0]) if usable.any() else 1
        self.ratio = float(np.clip((typical - 1) / donor_load(plain), *_RATIOS))

        self.design = design.with_random(members * np.sqrt(self.ratio))
        self._load = donor_load(self.design.solver())

    def strata(self, fit: Fit, values: Array) -> tuple[Array, Array]:
        """Split a fit's residual sum of squares and its df: within donors, then between them."""
        within = self._within.fit(values)
        rss = np.stack([within.rss, np.maximum(fit.rss - within.rss, 0)])
        return rss, np.stack([within.df, fit.df - within.df])

    def shares(self, solver: LeastSquares, contrasts: Array) -> Array:
        """Return the weights of the two mean squares in the variance of some contrasts."""
        directions = solver.basis @ np.linalg.qr(solver.contrasts[:, contrasts])[0]
        between = np.sum((self._members.T @ directions) ** 2) / len(contrasts) / self._load
        return np.array([1 - min(between, 1), between])
