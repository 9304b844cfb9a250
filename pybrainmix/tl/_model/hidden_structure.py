"""What the calibrated method learns from the genome before it tests anything."""

from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from pybrainmix._core.compute import blocks, threads
from pybrainmix._core.messages import log, option, warn
from pybrainmix._stats import Array
from pybrainmix._stats.model.curvature import REGIONS, SITES, Curvature
from pybrainmix._stats.model.denoise import (
    composition_signal,
    denoise,
    most_informative,
    signal_strength,
)
from pybrainmix._stats.model.design import Design
from pybrainmix._stats.model.factors import factors_for_resampling, with_hidden_factors
from pybrainmix.tl._model.betas import Scale, evenly, on_scale
from pybrainmix.tl._model.design import Study

MIN_PROBES = 200
_INFORMATIVE, _MIN_INFORMATIVE, _FOR_FACTORS = 2000, 5, 6000


class Learned(NamedTuple):
    """A design for sites and one for regions, and the SD by which the proportions were moved."""

    sites: Design
    regions: Design
    proportion_change: float | None = None


def learn(study: Study, betas: Array, scale: Scale, max_factors: int, ranks: Array) -> Learned:
    """Find the true proportions, hidden factors and curvature, from samples × probes."""
    design, change = study.design, None
    spans = threads.spans(betas.shape[1], blocks.probe_block_size(len(betas)))
    informative = np.empty(0, np.intp)
    if design.weights.shape[1] > 1:
        design, informative = denoised(design, betas)
    if design is not study.design:
        change = float(np.std(design.weights - study.design.weights))
        log.info("Denoising moved the proportions by SD %.3f.", change)

    columns = np.union1d(informative, evenly(np.arange(betas.shape[1]), _FOR_FACTORS))
    values = on_scale(betas.take(columns, axis=1), scale).astype(np.float32, copy=False)
    values = values.compress(np.isfinite(values).mean(axis=0) >= 0.8, axis=1)
    if values.shape[1] >= MIN_PROBES:
        n_units = len(betas) if study.blocks is None else study.blocks.max() + 1
        design = with_hidden_factors(design, values, max_factors, n_units)
    if design.n_factors:
        log.info("Hidden factors that the model adjusts for: %d.", design.n_factors)

    designs = [design, factors_for_resampling(design)]
    if change is not None:
        curvature = Curvature(design, ranks)
        parts = threads.in_threads(
            lambda span: curvature.squares(on_scale(betas[:, span], scale)), spans, "Learning"
        )
        squares = np.sum(list(parts), axis=0)
        for i, allowance in enumerate((SITES, REGIONS)):
            if (bends := curvature.random_effects(squares, allowance)) is not None:
                designs[i] = designs[i].with_random(bends)
    if designs[0].random is not None:
        log.info("The betas are not quite linear in composition; the errors allow for that.")
    return Learned(designs[0], designs[1], change)


def denoised(design: Design, betas: Array) -> tuple[Design, Array]:
    """Return the design with better proportions if it can, and the probes that they came from."""
    solver, free = composition_signal(design), design.weights.shape[1] - 1
    spans = threads.spans(betas.shape[1], blocks.probe_block_size(len(betas)))
    parts = threads.in_threads(
        lambda span: signal_strength(solver, betas[:, span]), spans, "Learning"
    )
    strength = np.hstack(list(parts))
    if (usable := int(strength.any(axis=0).sum())) < MIN_PROBES:
        raise ValueError(
            f"{usable} usable probes are too few to learn the error in the proportions, and "
            f"without that the p-values would be too small. It takes {MIN_PROBES}. Fit all probes "
            "and pass the chosen ones to Fit.sites(probes=), or if the proportions are exact use "
            "method='ols'."
        )
    df = len(betas) - solver.basis.shape[1]
    chosen = most_informative(strength, min(_INFORMATIVE, usable // 4), df)
    better, n_learned = design, 0
    if len(chosen) >= _MIN_INFORMATIVE * free:
        better, n_learned = denoise(design, betas.take(chosen, axis=1).astype(np.float32))
    if not n_learned:
        _say_used_as_given(design)
        return design, chosen
    if n_learned < free:
        warn(
            "Some cell types vary too little to learn the error in their proportions, so their "
            "effects may be blurred with others'. Consider merging them by "
            + option("cell_types")
            + "."
        )
    return better, chosen


def _say_used_as_given(design: Design) -> None:
    """Error in the proportions does no harm unless they go with the variable."""
    plain = design._replace(weights=np.ones((len(design.weights), 1)), specific=False)
    fit = plain.solver().fit(design.weights)
    t_squared = fit.estimate**2 / fit.unscaled / (fit.variance + 1e-300)
    if fdtrc(1, fit.df, t_squared).min() * t_squared.size > 0.01:
        log.info("Too few probes follow the proportions to denoise them; they are used as given.")
    else:
        warn(
            "Too few probes differ between the cell types to learn the error in the proportions, "
            "so they are used as given. They differ with the variable, so check that they belong "
            "to these samples."
        )
