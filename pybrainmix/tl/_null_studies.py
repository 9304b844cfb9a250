"""Can this design be trusted? Null studies made from the user's own data."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from pybrainmix._core.messages import log, progress
from pybrainmix._stats import Array
from pybrainmix._stats.model.denoise import MAX_FACTORS
from pybrainmix._stats.model.design import Design
from pybrainmix._stats.model.linear import split
from pybrainmix.tl._betas import Betas, sampled_columns
from pybrainmix.tl._hidden_structure import Analysis, analyse
from pybrainmix.tl._sites import site_columns

_PROBES = 20_000


def null_studies(
    analysis: Analysis, alpha: float, power: float, n_resamples: int, seed: int
) -> pd.DataFrame:
    """Return the table of `Fit.calibrate`."""
    planned, betas = analysis.given, analysis.betas
    values = replace(betas, scale="beta").take(sampled_columns(betas.matrix, _PROBES))

    def tested(values: Array) -> dict[str, Array]:
        drawn = Betas(values, scale=betas.scale)
        return site_columns(analyse(planned, drawn, analysis.calibrated, analysis.max_factors))

    observed = tested(values)
    rng, rates = np.random.default_rng(seed), []
    with _hushed():
        explained, rest, specific = _null_parts(_truth(analysis, values), values)
        for _ in progress(range(n_resamples), n_resamples, "Null studies"):
            if planned.blocks is None:
                dealt = rest[rng.permutation(len(rest))]
            else:
                dealt = rest * rng.choice([-1, 1], planned.blocks.max() + 1)[planned.blocks, None]
            p = np.ma.masked_invalid(tested(explained + dealt)["p_value"])
            rates.append([(p[:, where] < alpha).mean(axis=1).filled(np.nan) for where in specific])
    overall, at_specific = np.transpose(rates, (1, 0, 2))

    se, df = (np.nanmedian(observed[name], axis=1) for name in ("se", "df"))
    return pd.DataFrame(
        {
            **planned.effect_names(np.arange(len(se))),
            "false_positive_rate": overall.mean(axis=0),
            "false_positive_se": overall.std(axis=0, ddof=1) / np.sqrt(n_resamples),
            "false_positive_rate_specific": at_specific.mean(axis=0),
            "detectable_effect": se * _noncentrality(alpha, power, df),
            "detectable_effect_genome_wide": se * _noncentrality(alpha / betas.n_probes, power, df),
        }
    )


def _truth(analysis: Analysis, values: Array) -> Design:
    """Return the design that stands for the truth: denoised proportions, whatever the model."""
    design = analysis.given.design
    if analysis.composition is not None:
        design = design._replace(weights=analysis.composition)
    denoised = analyse(
        replace(analysis.given, design=design), Betas(values), True, MAX_FACTORS
    ).design
    return design._replace(weights=denoised.weights)


def _null_parts(truth: Design, values: Array) -> tuple[Array, Array, list[Array]]:
    """Return the fit without the effects, the residuals, and masks of all and specific probes."""
    matrix, k = truth.matrix, truth.weights.shape[1]
    (n, q), n_effects = matrix.shape, truth.effects.shape[1]
    basis, upper = np.linalg.qr(matrix)
    rotated, rest = split(basis, values.astype(float))
    coefficients = np.linalg.solve(upper, rotated)
    explained = matrix[:, :-n_effects] @ coefficients[:-n_effects]
    spread = np.ptp(coefficients[:k], axis=0)
    masks = [np.ones(len(spread), bool), spread >= np.quantile(spread, 0.9)]
    gaps = np.where(np.isnan(values), np.nan, 0)
    return np.clip(explained, 0, 1), rest * np.sqrt(n / (n - q)) + gaps, masks


def _noncentrality(alpha: float, power: float, df: Array) -> Array:
    """Return the effect, in standard errors, that a two-sided t test finds with this power."""
    critical = -stdtrit(df, alpha / 2)
    # The normal approximation to the noncentral t distribution.
    return critical * (1 - 1 / (4 * df)) + ndtri(power) * np.sqrt(1 + critical**2 / (2 * df))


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
