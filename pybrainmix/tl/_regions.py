"""Differentially methylated regions."""

from functools import partial

import numpy as np
import pandas as pd

from pybrainmix._core.compute import threads
from pybrainmix._core.genome import Genome
from pybrainmix._core.messages import warn
from pybrainmix._stats import Array
from pybrainmix._stats.model.donors import Donors
from pybrainmix._stats.model.linear import LeastSquares
from pybrainmix._stats.regions.resampling import N_BINS, BumpModel, judge, tempered
from pybrainmix._stats.regions.runs import Runs, members
from pybrainmix.tl._analysis import Analysis
from pybrainmix.tl._region_table import gather, region_table

# Resamples are drawn and used in passes over the data, so that memory has a ceiling.
_PER_PASS = 1000


def resampled_regions(
    analysis: Analysis, var: pd.DataFrame, genome: Genome, n_resamples: int, seed: int
) -> pd.DataFrame:
    """Return the region table, strongest first."""
    planned, rng = analysis.study, np.random.default_rng(seed)
    design = analysis.learned.regions
    if planned.blocks is not None:
        design = Donors(design, planned.blocks, analysis.sample).design
    model = BumpModel(design, planned.blocks, analysis.sample, analysis.ranks)
    solver = design.solver()
    highest, counts, repeats, found = np.zeros(n_resamples), np.zeros(N_BINS, int), 0, []
    for part in threads.spans(n_resamples, _PER_PASS):
        frames = model.resamples(part.stop - part.start, rng)
        repeats += model.repeats(frames)
        kernel = partial(_hunt, model, None if part.start else solver, frames)
        for start, (observed, maxima, histogram) in analysis.betas.over_clusters(
            kernel, genome, "Regions"
        ):
            np.maximum(highest[part], maxima, out=highest[part])
            counts += histogram
            if observed:
                found.append((start, *observed))

    runs = gather((start, runs) for start, runs, _ in found)
    whole, without_one = np.hstack([scores for *_, scores in found])
    score = tempered(whole, without_one, highest)
    order = np.lexsort([-whole, -score])
    order = order[runs.size[order] > 0]
    runs, score = Runs(*(field[order] for field in runs)), score[order]
    p, fwer, fdr = judge(score, highest, counts)
    table = region_table(var, genome, planned, runs, p_value=p, fwer=fwer, fdr=fdr, score=score)
    smallest = table.attrs["smallest_fwer"] = (repeats + 1) / (n_resamples + 1)
    if smallest > 0.05:
        few = "samples" if repeats else "resamples"
        warn(f"With so few {few}, the smallest attainable p-value (fwer) is {smallest:.2g}.")
    return table


def _hunt(
    model: BumpModel,
    solver: LeastSquares | None,
    frames: Array,
    values: Array,
    pos: Array,
    cluster: Array,
) -> tuple[tuple[Runs, Array] | None, Array, Array]:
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
    return (runs._replace(total=total, size=size), score), *model.null(smooth, frames)
