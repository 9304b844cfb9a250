"""Several samples from one donor: a random intercept for each block of samples.

Effects are estimated by generalised least squares at one variance ratio, typical of the probes.
Their variance is not taken from that ratio, which differs greatly between probes, but from each
probe's own mean squares within and between donors.
"""

import numpy as np

from pybrainmix._stats import Array
from pybrainmix._stats.model.basis import Groups, independent_columns
from pybrainmix._stats.model.design import Design
from pybrainmix._stats.model.linear import Fit, LeastSquares

# At a higher ratio an estimate would rest on the few donors whose samples differ most in design.
_RATIOS = 0.01, 10
# With fewer degrees of freedom within donors, a donor's samples count as little more than one.
_FEWEST_WITHIN, _UNKNOWN_RATIO = 2, 3.0


class Donors:
    """A design with a random intercept. `ratio` is the variance between donors over that within."""

    def __init__(self, design: Design, blocks: Array, sample: Array) -> None:
        """Take the ratio from a sample of probes."""
        design = design.written_out()
        donors, matrix = Groups(blocks), design.matrix
        varying = matrix[:, independent_columns(matrix, donors)]
        rank = donors.size + varying.shape[1] - 1
        between, members = rank - matrix.shape[1], donors.members()
        if between < 1:
            raise ValueError(
                "There must be more blocks than terms that are constant within blocks. Use fewer "
                "covariates."
            )

        def donor_load(solver: LeastSquares) -> float:
            """By how much a unit of variance between donors raises their mean square."""
            basis = solver.basis
            fitted = np.sum((members.T @ basis.dense) ** 2)
            fitted += 0 if basis.grouped is None else ((members.T @ basis.grouped) ** 2).sum()
            return (len(blocks) - fitted) / between

        self._within, self.ratio = None, _UNKNOWN_RATIO
        if len(blocks) - rank >= _FEWEST_WITHIN:
            self._within = LeastSquares(
                varying, np.empty((0, varying.shape[1])), design.random, donors
            )
            plain = design.solver()
            rss, df = self.strata(plain.fit(sample), sample)
            usable = (rss[0] > 0) & (df > 0).all(axis=0)
            squares = rss[:, usable] / df[:, usable]
            typical = np.median(squares[1] / squares[0]) if usable.any() else 1
            self.ratio = float(np.clip((typical - 1) / donor_load(plain), *_RATIOS))

        self.design = design._replace(groups=Groups(blocks, self.ratio))
        solver = self.design.solver()
        self._totals, self._load = members.T @ solver.basis.dense, donor_load(solver)

    def strata(self, fit: Fit, values: Array) -> tuple[Array, Array]:
        """Split a fit's residual sum of squares and its df: within donors, then between them."""
        if self._within is None:
            return fit.rss[None], fit.df[None]
        within = self._within.fit(values)
        rss = np.stack([within.rss, np.maximum(fit.rss - within.rss, 0)])
        return rss, np.stack([within.df, fit.df - within.df])

    def shares(self, axes: Array) -> Array:
        """Return the weights of the mean squares in the variance along some axes of the basis."""
        if self._within is None:
            return np.ones(1)
        between = (
            np.sum((self._totals @ axes[-self._totals.shape[1] :]) ** 2)
            / axes.shape[1]
            / self._load
        )
        return np.array([1 - min(between, 1), between])
