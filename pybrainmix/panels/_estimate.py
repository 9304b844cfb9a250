"""Proportions and their intervals, from a panel and the betas at its probes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from pybrainmix._core.compute.threads import in_threads, spans
from pybrainmix._core.messages import require_choice
from pybrainmix._stats import Array
from pybrainmix._stats.deconvolve import projection
from pybrainmix._stats.deconvolve.projection import Constraint
from pybrainmix.panels._panel import Panel

Method = Literal["auto", "gls", "houseman", "rpc"]

MIN_MARKERS = 5
# Part of a donor's deviation mimics the cell types, so it shows in no residual and more markers do
# not average it out. Where a panel has not measured its own errors, this variance per marker, from
# sorted cortex, stands in.
_HIDDEN_VARIANCE = 0.017**2
_BLOCK = 256


class Estimate(NamedTuple):
    """Arrays with a row per sample. All but `markers` are NaN where there is no solution."""

    proportions: Array
    lower: Array
    upper: Array
    cetygo: Array
    markers: Array

    @classmethod
    def join(cls, parts: Sequence["Estimate"], rows: Sequence[Array]) -> "Estimate":
        """Put together the estimates of some groups of samples, given each group's rows."""
        order = np.argsort(np.concatenate(rows))
        return cls(*(np.concatenate(arrays)[order] for arrays in zip(*parts, strict=True)))


@dataclass(frozen=True)
class Estimator:
    """A panel with the choice of a solver."""

    panel: Panel
    method: str
    constraint: Constraint
    level: float

    @classmethod
    def of(
        cls,
        panel: Panel,
        method: Method = "auto",
        constraint: Constraint | None = None,
        level: float = 0.95,
    ) -> "Estimator":
        """Check the options and fill in the defaults."""
        require_choice("method", method, get_args(Method))
        if constraint is None:
            own: dict[str, Constraint] = {"houseman": "nonnegative", "rpc": "sum_to_one"}
            constraint = own.get(method, panel.constraint)
        require_choice("constraint", constraint, get_args(Constraint))
        if method == "rpc" and constraint != "sum_to_one":
            raise ValueError("The proportions of method='rpc' sum to one. Leave out constraint=.")
        if method == "gls" and panel.covariance is None:
            raise ValueError(
                f"Panel {panel.name} holds only means, and method='gls' needs a covariance. "
                "Use a panel from panels.train(method='auto'), or another method."
            )
        if not 0 < level < 1:
            raise ValueError(f"level must lie between 0 and 1, such as 0.95, but is {level}.")
        return cls(panel, panel.method if method == "auto" else method, constraint, level)

    def __call__(self, betas: pd.DataFrame) -> Estimate:
        """Deconvolve samples × sites, which may lack some of the panel's probes."""
        values = betas.reindex(columns=self.panel.probes).to_numpy(float)
        if self.panel.members is not None:
            return self._by_region(values, self.panel.members)
        found = np.flatnonzero(~np.isnan(values).all(axis=0))
        profiles = self.panel.means.to_numpy()[found]
        rows = [np.arange(len(values))[span] for span in spans(len(values), _BLOCK)]
        parts = in_threads(
            lambda block: self._solve(values[block][:, found], profiles, found), rows, "Projecting"
        )
        return Estimate.join(list(parts), rows)

    def _by_region(self, values: Array, members: pd.DataFrame) -> Estimate:
        """Average a sample and the profiles over the same probes: those that the sample has."""
        marker = self.panel.means.index.get_indexer(members.index.get_level_values(0))
        order = np.argsort(marker, kind="stable")
        alike: dict[bytes, list[int]] = {}
        for row, gaps in enumerate(np.isnan(values)):
            alike.setdefault(gaps.tobytes(), []).append(row)
        parts, rows = [], [np.array(group) for group in alike.values()]
        for group in rows:
            seen = order[~np.isnan(values[group[0], order])]
            found, starts, sizes = np.unique(marker[seen], return_index=True, return_counts=True)
            betas = np.add.reduceat(values[group][:, seen], starts, axis=1) / sizes
            profiles = np.add.reduceat(members.to_numpy()[seen], starts) / sizes[:, None]
            parts.append(self._solve(betas, profiles, found))
        return Estimate.join(parts, rows)

    def _solve(self, betas: Array, profiles: Array, found: Array) -> Estimate:
        """Fit samples × markers; `found` gives those markers' rows in the panel."""
        noise = np.ones((len(found), 1))
        if self.method == "gls" and self.panel.covariance is not None:
            noise = self.panel.covariance.to_numpy()[found]
        equations = projection.normal_equations(betas, profiles, noise[:, 0], noise[:, 1:])
        markers = np.count_nonzero(~np.isnan(betas), axis=1)
        good = (markers >= MIN_MARKERS) & projection.is_solvable(equations.gram)

        weights, spread = np.full((2, len(betas), profiles.shape[1]), np.nan)
        gram = equations.gram[good]
        if self.method != "rpc":
            weights[good] = projection.solve(gram, equations.moment[good], self.constraint)
        elif good.any():
            weights[good] = projection.solve_robust(betas[good], profiles)
        spread[good] = np.einsum("nii->ni", np.linalg.inv(gram))
        precision = ~np.isnan(betas) @ (1 / noise[:, :1])
        loss = equations.loss(weights)[:, None]
        margin = self._margin(loss, markers[:, None], precision) * np.sqrt(spread)
        upper = np.minimum(weights + margin, np.maximum(weights, 1))
        cetygo = np.full(len(betas), np.nan)
        cetygo[good] = projection.reconstruction_error(betas[good], profiles, weights[good])
        return Estimate(weights, np.maximum(weights - margin, 0), upper, cetygo, markers)

    def _margin(self, loss: Array, markers: Array, precision: Array) -> Array:
        """Return half the intervals' width, for a unit diagonal of (X'Σ⁻¹X)⁻¹."""
        panel = self.panel
        spare = markers - len(panel.cell_types)
        df = np.maximum(spare, 1)
        if panel.inflation and self.method == panel.method:
            variance = loss / df * [panel.inflation[name] for name in panel.cell_types]
            df = np.minimum(df, max(panel.inflation_df, 1))
        else:
            variance = loss / df + _HIDDEN_VARIANCE * precision
        margin = stdtrit(df, (1 + self.level) / 2) * np.sqrt(variance)
        return np.where(spare > 0, margin, np.inf)
