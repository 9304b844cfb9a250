"""What the calibrated method learns from the genome before it tests anything."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from pybrainmix._core import container
from pybrainmix._core.compute import blocks, threads
from pybrainmix._core.compute.blocks import Matrix
from pybrainmix._core.messages import log, option, warn
from pybrainmix._stats import Array
from pybrainmix._stats.model.curvature import REGIONS, SITES, Curvature
from pybrainmix._stats.model.denoise import (
    composition_signal,
    denoise,
    factors_for_resampling,
    most_informative,
    signal_strength,
)
from pybrainmix._stats.model.donors import Donors
from pybrainmix.tl._design import Study

MIN_PROBES = 200
# The genome is sampled in a few long runs, so that most of a store on disk need not be read.
_RUNS, _RUN_LENGTH = 7, 2**14
_INFORMATIVE, _MIN_INFORMATIVE = 2000, 10


def survey(betas: Matrix, count: int = 2000) -> Array:
    """Return short stretches of the sampled probes, checked to be betas."""
    values = blocks.take_probes(betas, _columns(_spread(_sampled(betas, 100), count // 100 + 1)))
    container.require_beta_scale(values)
    return values


def donors_of(study: Study, sample: Array) -> Donors | None:
    """Return the model of the study's blocks, if it has any."""
    return None if study.blocks is None else Donors(study.design, study.blocks, sample)


def calibrated(study: Study, betas: Matrix, max_factors: int, *, regions: bool = False) -> Study:
    """Return the study with its proportions denoised, its hidden factors and its curvature."""
    design = study.design
    free = design.weights.shape[1] - 1
    if max_factors < 0:
        raise ValueError(f"max_factors must not be negative, but is {max_factors}.")
    if not free:
        return study
    stretches = _sampled(betas, blocks.probe_block_size(betas.shape[0]))
    solver = composition_signal(design)
    kernel = partial(_call, partial(signal_strength, solver))
    strength = np.hstack(list(blocks.over_probes(kernel, betas, stretches, label="Surveying")))
    usable = int(strength.any(axis=0).sum())
    if usable < MIN_PROBES:
        _fall_back(f"{usable} usable probes are too few (it takes {MIN_PROBES})")
        return study

    df = len(design.weights) - solver.basis.shape[1]
    chosen = _columns(stretches)[most_informative(strength, min(_INFORMATIVE, usable // 4), df)]
    better, n_learned = design, 0
    if len(chosen) >= _MIN_INFORMATIVE * free:
        values = blocks.take_probes(betas, chosen).astype(float)
        better, n_learned = denoise(design, values, max_factors)
    if not n_learned:
        _fall_back("Too few probes differ between the cell types")
        return study
    if n_learned < free:
        warn(
            "Some cell types vary too little to learn the error in their proportions, so their "
            "effects may be blurred with others'. Consider merging them by "
            + option("cell_types")
            + "."
        )
    change = float(np.std(better.weights - design.weights))
    log.info(
        "Denoising moved the proportions by SD %.3f, and found %d hidden factors.",
        *(change, better.n_factors),
    )
    curvature = Curvature(better)
    squares = blocks.over_probes(
        partial(_call, curvature.squares), betas, stretches, label="Surveying"
    )
    if regions:
        better = factors_for_resampling(better)
    bends = curvature.random_effects(np.sum(list(squares), axis=0), REGIONS if regions else SITES)
    if bends is not None:
        log.info("The betas are not quite linear in composition; the errors allow for that.")
        better = better.with_random(bends)
    return replace(study, design=better, proportion_change=change)


def _call(kernel: Callable[[Array], Array], _: int, values: Array) -> Array:
    return kernel(values)


def _spread(every: list[slice], count: int) -> list[slice]:
    chosen = np.linspace(0, len(every) - 1, min(len(every), count))
    return [every[i] for i in chosen.round().astype(int)]


def _sampled(betas: Matrix, length: int) -> list[slice]:
    """Return the probes that stand for the genome, in stretches of at most this length."""
    return [
        slice(run.start + part.start, run.start + part.stop)
        for run in _spread(threads.spans(betas.shape[1], _RUN_LENGTH), _RUNS)
        for part in threads.spans(run.stop - run.start, length)
    ]


def _columns(stretches: list[slice]) -> Array:
    return np.concatenate([np.arange(each.start, each.stop) for each in stretches])


def _fall_back(cause: str) -> None:
    warn(
        f"{cause} to learn the error in the proportions, so the model falls back to taking them "
        "as exact. Where groups differ in composition, p-values may be too small. Test all "
        "probes and select from the results."
    )
