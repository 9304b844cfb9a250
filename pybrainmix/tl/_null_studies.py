"""Can this design be trusted? Null studies made from the user's own data."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.special import ndtri, stdtrit

from pybrainmix._core import container
from pybrainmix._core.compute import threads
from pybrainmix._core.messages import log, progress, require_choice
from pybrainmix._stats import Array
from pybrainmix._stats.model.denoise import MAX_FACTORS
from pybrainmix._stats.model.design import Design
from pybrainmix._stats.model.linear import split
from pybrainmix.tl._composition import CellTypes, composition
from pybrainmix.tl._design import Model, Study, study
from pybrainmix.tl._hidden_structure import calibrated, survey
from pybrainmix.tl._sites import Method, fit_sites
from pybrainmix.tl._terms import Names

_PROBES = 20_000


@threads.one_blas_thread()
def calibrate(
    adata: AnnData,
    variable: str,
    *,
    covariates: Names = (),
    technical: Names = (),
    model: Model = "M2",
    method: Method = "calibrated",
    cell_types: CellTypes = None,
    block: str | None = None,
    reference: object = None,
    max_factors: int = MAX_FACTORS,
    alpha: float = 0.05,
    power: float = 0.8,
    n_resamples: int = 20,
    seed: int = 0,
) -> pd.DataFrame:
    """Measure a design's false-positive rate, and the smallest effect that it can detect.

    A null study keeps what composition and covariates explain at each of up to 20,000 probes, and
    deals the residuals out anew. The groups still differ in composition, and the given proportions
    still have their error, but the variable has no effect. Each is analysed as `differential`
    would analyse it.

    Parameters
    ----------
    adata, variable, covariates, technical, model, method, cell_types, block, reference, max_factors
        As in `differential`.
    alpha
        The significance level.
    power
        The chance with which a detectable effect is found.
    n_resamples, seed
        The number of null studies, and their seed.

    Returns
    -------
    DataFrame
        A row per contrast and cell type: `false_positive_rate` and its standard error
        `false_positive_se`; `false_positive_rate_specific`, at the tenth of probes that
        composition moves most; and the difference in beta that is detectable at a probe of median
        variance, at `alpha` (`detectable_effect`) and at `alpha` over the number of probes
        (`detectable_effect_genome_wide`).
    """
    require_choice("method", method, get_args(Method))
    if not (0 < alpha < 1 and 0 < power < 1 and n_resamples >= 2):
        raise ValueError("alpha and power must lie between 0 and 1, and n_resamples be at least 2.")
    is_calibrated = method == "calibrated"
    planned = study(
        adata,
        variable,
        covariates=covariates,
        technical=technical,
        model=model,
        cell_types=cell_types,
        block=block,
        reference=reference,
        interactions=is_calibrated,
    )
    values = survey(container.betas(adata), _PROBES)

    def analyse(betas: Array) -> dict[str, Array]:
        ready = calibrated(planned, betas, max_factors) if is_calibrated else planned
        return fit_sites(ready, betas, survey(betas), is_calibrated, trend=True)

    observed = analyse(values)
    rng, rates = np.random.default_rng(seed), []
    with _hushed():
        explained, rest, specific = _null_parts(_truth(adata, planned, cell_types, values), values)
        for _ in progress(range(n_resamples), n_resamples, "Null studies"):
            if planned.blocks is None:
                dealt = rest[rng.permutation(len(rest))]
            else:
                dealt = rest * rng.choice([-1, 1], planned.blocks.max() + 1)[planned.blocks, None]
            p = np.ma.masked_invalid(analyse(explained + dealt)["p_value"])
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
            "detectable_effect_genome_wide": se * _noncentrality(alpha / adata.n_vars, power, df),
        }
    )


def _truth(adata: AnnData, planned: Study, cell_types: CellTypes, values: Array) -> Design:
    """Return the design that stands for the truth: denoised proportions, whatever the model."""
    design = planned.design
    if design.weights.shape[1] == 1 and "proportions" in adata.obsm:
        design = design._replace(weights=composition(adata, cell_types).to_numpy())
    denoised = calibrated(replace(planned, design=design), values, MAX_FACTORS).design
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
