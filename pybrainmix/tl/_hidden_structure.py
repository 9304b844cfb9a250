"""What the calibrated method learns from the genome before it tests anything."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pybrainmix._core import container
from pybrainmix._core.compute import blocks
from pybrainmix._core.messages import listing, log, option, warn
from pybrainmix._stats import Array
from pybrainmix._stats.model.curvature import REGIONS, SITES, Curvature
from pybrainmix._stats.model.denoise import (
    composition_signal,
    denoise,
    factors_for_resampling,
    most_informative,
    signal_strength,
)
from pybrainmix._stats.model.design import Design
from pybrainmix._stats.model.donors import Donors
from pybrainmix.tl._betas import Betas, columns_of, sampled_columns, sampled_stretches
from pybrainmix.tl._design import Study

MIN_PROBES = 200
_INFORMATIVE, _MIN_INFORMATIVE = 2000, 10


@dataclass(frozen=True, eq=False)
class Analysis:
    """A study that is ready to be tested."""

    given: Study
    betas: Betas
    sample: Array
    calibrated: bool
    max_factors: int
    composition: Array | None
    """Under M1, the proportions that the model ignores."""
    design: Design
    region_design: Design

    @property
    def study(self) -> Study:
        """The study as it is tested."""
        return replace(self.given, design=self.design)

    @property
    def positions(self) -> Array:
        """Where its samples stand in the data."""
        return np.arange(self.betas.matrix.shape[0])[self.betas.rows]

    def donors(self, design: Design) -> Donors | None:
        """Return the model of the blocks, if there are any."""
        return None if self.given.blocks is None else Donors(design, self.given.blocks, self.sample)

    def describe(self) -> dict[str, Any]:
        """Return what a result table says of it in `attrs`."""
        change = self.design.weights - self.given.design.weights
        return {
            "reference": next(iter(self.given.variable.levels), None),
            "proportion_change": None if self.design is self.given.design else float(change.std()),
            "hidden_factors": self.design.n_factors,
            "curved": self.design.random is not None,
        }

    def summary(self) -> dict[str, str]:
        """Return the lines that a fit prints."""
        study, change = self.given, self.describe()["proportion_change"]
        blocks = "" if study.blocks is None else f" in {study.blocks.max() + 1} blocks"
        types = listing(study.proportions) if len(study.proportions) > 1 else ""
        return {
            "samples": f"{len(study.samples):,}{blocks}",
            "contrasts": listing(study.contrasts),
            "cell types": types + ("" if change is None else f" (denoised by SD {change:.3f})"),
            "adjusted for": listing([term.name for term in study.covariates]),
            "hidden factors": str(self.design.n_factors or ""),
        }

    def require_same_data(self) -> None:
        """Refuse to go on if the matrix in memory has been written to since the fit."""
        if not blocks.is_lazy(self.betas.matrix):
            now = self.betas.take(sampled_columns(self.betas.matrix))
            if not np.array_equal(now, self.sample, equal_nan=True):
                raise ValueError("The betas have changed since this model was fitted. Fit again.")


def analyse(
    study: Study, betas: Betas, calibrated: bool, max_factors: int, composition: Array | None = None
) -> Analysis:
    """Learn a study's proportions, hidden factors and curvature, unless it is to be plain."""
    columns = sampled_columns(betas.matrix)
    container.require_beta_scale(replace(betas, scale="beta").take(columns))
    designs = _learned(study.design, betas, max_factors) if calibrated else (study.design,) * 2
    return Analysis(
        study, betas, betas.take(columns), calibrated, max_factors, composition, *designs
    )


def _learned(design: Design, betas: Betas, max_factors: int) -> tuple[Design, Design]:
    unchanged, as_betas = (design, design), replace(betas, scale="beta")
    free = design.weights.shape[1] - 1
    if not free:
        return unchanged
    stretches = sampled_stretches(betas.matrix, blocks.probe_block_size(betas.matrix.shape[0]))
    solver = composition_signal(design)
    kernel = partial(signal_strength, solver)
    strength = np.hstack(list(as_betas.over_blocks(kernel, "Learning", stretches)))
    usable = int(strength.any(axis=0).sum())
    if usable < MIN_PROBES:
        _fall_back(f"{usable} usable probes are too few (it takes {MIN_PROBES})")
        return unchanged

    df = len(design.weights) - solver.basis.shape[1]
    chosen = columns_of(stretches)[most_informative(strength, min(_INFORMATIVE, usable // 4), df)]
    better, n_learned = design, 0
    if len(chosen) >= _MIN_INFORMATIVE * free:
        values = as_betas.take(chosen).astype(float)
        better, n_learned = denoise(design, values, max_factors)
    if not n_learned:
        _fall_back("Too few probes differ between the cell types")
        return unchanged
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
    squares = np.sum(list(betas.over_blocks(curvature.squares, "Learning", stretches)), axis=0)
    designs = [better, factors_for_resampling(better)]
    for i, allowance in enumerate((SITES, REGIONS)):
        if (bends := curvature.random_effects(squares, allowance)) is not None:
            designs[i] = designs[i].with_random(bends)
    return designs[0], designs[1]


def _fall_back(cause: str) -> None:
    warn(
        f"{cause} to learn the error in the proportions, so the model falls back to taking them "
        "as exact. Where groups differ in composition, p-values may be too small. Test all "
        "probes and select from the results."
    )
