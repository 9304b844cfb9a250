"""Can this design be trusted? Null studies made from the user's own data."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import pandas as pd

from pybrainmix._core.messages import log, progress
from pybrainmix._stats import Array
from pybrainmix._stats.model.design import Design
from pybrainmix._stats.model.donors import Donors
from pybrainmix._stats.model.linear import LeastSquares, split
from pybrainmix._stats.model.spread import sample_spreads
from pybrainmix.tl._model.analysis import Analysis, analyse
from pybrainmix.tl._model.betas import Betas
from pybrainmix.tl._model.hidden_structure import denoised
from pybrainmix.tl._model.power import detectable_effects
from pybrainmix.tl._model.sites import site_columns

_PROBES = 20_000


def null_studies(
    analysis: Analysis, alpha: float, power: float, n_resamples: int, seed: int
) -> pd.DataFrame:
    """Return the table of `Fit.calibrate`."""
    planned, betas = analysis.given, analysis.betas
    columns = betas.spread_out(_PROBES)
    values = betas.take(columns)
    rng, rates, hits = np.random.default_rng(seed), [], []
    everything = np.arange(len(values)), betas.scale, betas.samples, betas.probes[columns]
    with _hushed():
        null = _NullMaker(analysis, values)
        for _ in progress(range(n_resamples), n_resamples, "Null studies"):
            drawn = Betas(null.draw(rng), *everything, np.arange(len(columns)))
            again = analyse(planned, drawn, analysis.calibrated, analysis.max_factors)
            p = np.ma.masked_invalid(site_columns(again)["p_value"])
            rates.append(
                [(q < alpha).mean(axis=1).filled(np.nan) for q in (p, p[:, null.specific])]
            )
            hits.append(p.filled(1).min() * p.count() < alpha)
    overall, at_specific = np.transpose(rates, (1, 0, 2))

    measured = {
        "false_positive_rate": overall.mean(axis=0),
        "false_positive_se": overall.std(axis=0, ddof=1) / np.sqrt(n_resamples),
        "false_positive_rate_specific": at_specific.mean(axis=0),
        "false_hit_chance_genome_wide": np.mean(hits),
    }
    detectable = detectable_effects(analysis, alpha, power)
    return pd.DataFrame({**detectable[["cell_type", "contrast"]], **measured, **detectable})


class _NullMaker:
    """Studies like the real one, in which the variable has no effect."""

    def __init__(self, analysis: Analysis, values: Array) -> None:
        self._blocks, self._ranks = analysis.given.blocks, analysis.ranks
        truth = _truth(analysis, values)
        basis = truth.basis().astype(np.float32)
        values = values.astype(np.float32, copy=False)
        if self._blocks is not None:
            truth = Donors(truth, self._blocks, analysis.sample).design
        matrix = truth.matrix
        solver = LeastSquares(matrix, np.eye(matrix.shape[1]), truth.random, truth.groups)
        coefficients = solver.estimates(values).astype(np.float32)
        if self._blocks is None:
            rest, freedom = split(basis, values)[1], np.maximum(1 - basis.leverage, 0.05)[:, None]
        else:
            # A donor's own effect stays in the residuals, to change sign with them.
            rest = np.nan_to_num(values - matrix.astype(np.float32) @ coefficients)
            freedom = np.full(1, 1 - truth.rank / len(matrix))
        explained = values - rest
        explained -= truth.effects.astype(np.float32) @ coefficients[-truth.effects.shape[1] :]
        moved = np.ptp(coefficients[: truth.weights.shape[1]], axis=0)
        self.specific = moved >= np.quantile(moved, 0.9)
        self._explained = explained.clip(0, 1, out=explained)
        # A sample keeps its own spread, whichever residuals it is dealt.
        self._spreads = sample_spreads(basis, values)[:, None].astype(np.float32)
        self._residuals = rest / (np.sqrt(freedom) * self._spreads).astype(np.float32)

    def draw(self, rng: np.random.Generator) -> Array:
        """Deal the residuals out anew or, with blocks, change their sign donor by donor."""
        if self._blocks is None:
            dealt = self._residuals[rng.permutation(np.argsort(self._ranks))[self._ranks]]
        else:
            signs = rng.choice(np.array([-1, 1], np.float32), self._blocks.max() + 1)
            dealt = self._residuals * signs[self._blocks, None]
        dealt *= self._spreads
        dealt += self._explained
        # Farther out they would not pass for betas.
        return dealt.clip(-0.5, 1.5, out=dealt)


def _truth(analysis: Analysis, values: Array) -> Design:
    """Return the design that stands for the truth: denoised proportions, whatever the model."""
    design = analysis.given.design
    if analysis.composition is not None:
        design = design._replace(weights=analysis.composition)
    if design.weights.shape[1] > 1:
        with suppress(ValueError):
            return denoised(design, values)[0]
    return design


@contextmanager
def _hushed() -> Iterator[None]:
    """Keep the null studies from repeating what the real one has said."""
    level = log.level
    log.setLevel(max(log.getEffectiveLevel(), logging.WARNING))
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    finally:
        log.setLevel(level)
