"""Differentially methylated regions."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pybrainmix._core.compute import threads
from pybrainmix._core.genome import Genome
from pybrainmix._core.messages import warn
from pybrainmix._stats import Array
from pybrainmix._stats.model.donors import Donors
from pybrainmix._stats.model.linear import LeastSquares
from pybrainmix._stats.regions.resampling import N_BINS, BumpModel, Hunt, judge, tempered
from pybrainmix._stats.regions.runs import Runs, members
from pybrainmix.tl._model.analysis import Analysis
from pybrainmix.tl._model.region_table import gather, region_table

# Resamples are drawn and used in passes over the data, so that memory has a ceiling.
_PER_PASS = 1000


Hunted = tuple[tuple[Runs, Array, Array] | None, Array, Array]
"""Of one block: its runs, their scores and details, if asked; and its null maxima and histogram."""


class Judged(NamedTuple):
    """The observed runs, strongest first, with their details along the last axis."""

    runs: Runs
    details: Array
    tests: dict[str, Array]
    smallest_fwer: float


def resampled_regions(
    analysis: Analysis, var: pd.DataFrame, genome: Genome, n_resamples: int, seed: int
) -> pd.DataFrame:
    """Return the region table, strongest first."""
    model, solver = bump_model(analysis)

    def hunt(frames: Array, observe: bool) -> Iterable[tuple[int, Hunted]]:
        kernel = partial(_hunt, model, solver if observe else None, frames)
        return analysis.betas.over_clusters(kernel, genome, "Regions")

    runs, total, tests, smallest = resample(model, hunt, n_resamples, seed)
    table = region_table(var, genome, analysis.study, runs._replace(total=total), **tests)
    table.attrs["smallest_fwer"] = smallest
    return table


def bump_model(analysis: Analysis) -> tuple[BumpModel, LeastSquares]:
    """Return the model that finds a study's regions, and the one that estimates their effects."""
    planned = analysis.study
    design = analysis.learned.regions
    if planned.blocks is not None:
        design = Donors(design, planned.blocks, analysis.sample).design
    model = BumpModel(design, planned.blocks, analysis.sample, analysis.ranks)
    return model, design.solver()


def resample(
    model: Hunt[Any],
    hunt: Callable[[Array, bool], Iterable[tuple[int, Hunted]]],
    n_resamples: int,
    seed: int,
) -> Judged:
    """Judge the observed runs. `hunt(frames, observe)` makes one pass over the genome."""
    rng = np.random.default_rng(seed)
    highest, counts, repeats, found = np.zeros(n_resamples), np.zeros(N_BINS, int), 0, []
    for part in threads.spans(n_resamples, _PER_PASS):
        frames = model.resamples(part.stop - part.start, rng)
        repeats += int(model.repeated(frames).sum())
        for start, (observed, maxima, histogram) in hunt(frames, not part.start):
            np.maximum(highest[part], maxima, out=highest[part])
            counts += histogram
            if observed:
                found.append((start, *observed))

    starts, each, scores, details = zip(*found, strict=True)
    runs, (whole, without_one) = gather(zip(starts, each, strict=True)), np.hstack(scores)
    score = tempered(whole, without_one, highest)
    order = np.lexsort([-whole, -score])
    order = order[runs.size[order] > 0]
    runs, score = Runs(*(field[order] for field in runs)), score[order]
    p, fwer, fdr = judge(score, highest, counts)
    smallest = (repeats + 1) / (n_resamples + 1)
    if smallest > 0.05:
        few = "samples" if repeats else "resamples"
        warn(f"With so few {few}, the smallest attainable p-value (fwer) is {smallest:.2g}.")
    tests = {"p_value": p, "fwer": fwer, "fdr": fdr, "score": score}
    return Judged(runs, np.concatenate(details, axis=-1)[..., order], tests, smallest)


def _hunt(
    model: BumpModel,
    solver: LeastSquares | None,
    frames: Array,
    values: Array,
    pos: Array,
    cluster: Array,
) -> Hunted:
    """Resample one block and, given a solver, find its runs and sum their estimates."""
    plain, smooth = model.prepare(values, cluster)
    if solver is None:
        return None, *model.null(smooth, frames)
    runs, score = model.observed(plain, smooth)
    run, columns = members(runs)
    estimate = solver.fit(values[:, columns]).estimate[runs.track[run], np.arange(len(run))]
    known = ~np.isnan(estimate)
    total = np.bincount(run[known], estimate[known], len(runs.size))
    size = np.bincount(run[known], minlength=len(runs.size))
    return (runs._replace(size=size), score, total), *model.null(smooth, frames)
