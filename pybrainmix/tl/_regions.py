"""Differentially methylated regions."""

from functools import partial
from typing import Literal, get_args

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike

from pybrainmix._core import container
from pybrainmix._core.compute import threads
from pybrainmix._core.compute.blocks import Matrix
from pybrainmix._core.genome import Genome, genome_order
from pybrainmix._core.messages import require_choice, warn
from pybrainmix._stats import Array
from pybrainmix._stats.model.denoise import MAX_FACTORS
from pybrainmix._stats.model.linear import LeastSquares
from pybrainmix._stats.regions.resampling import N_BINS, BumpModel, judge
from pybrainmix._stats.regions.runs import Runs
from pybrainmix._stats.regions.smoothers import Smoother
from pybrainmix.tl._bumphunter import Cutoff, bumphunter_regions, read_permutations
from pybrainmix.tl._composition import CellTypes
from pybrainmix.tl._design import Model, Study, study
from pybrainmix.tl._hidden_structure import calibrated, donors_of, survey
from pybrainmix.tl._region_table import gather, over_clusters, region_table
from pybrainmix.tl._sites import describe
from pybrainmix.tl._terms import Names

Method = Literal["calibrated", "bumphunter"]

# Resamples are drawn and used in passes over the data, so that memory has a ceiling.
_PER_PASS = 1000


@threads.one_blas_thread()
def bumphunt(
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
    n_resamples: int = 1000,
    seed: int = 0,
    max_gap: int = 500,
    cutoff: Cutoff = None,
    smoother: Smoother | None = None,
    permutations: ArrayLike | None = None,
) -> pd.DataFrame:
    """Find regions in which a variable changes methylation, in each cell type or in the bulk.

    Parameters
    ----------
    adata
        As for `differential`, with `var["chrom"]` and `var["pos"]` in any order. Probes without
        a position are left out.
    variable, covariates, technical, model, cell_types, block, reference, max_factors
        The design, as in `differential`.
    method
        "calibrated" finds runs of smoothed, standardised effects and resamples with composition
        and covariates held fixed. "bumphunter" gives the numbers of R's bumphunter.
    n_resamples
        The smallest attainable `fwer` is 1 / (n_resamples + 1).
    seed
        Fixes the resamples.
    max_gap
        A region spans no gap longer than this many bases.
    cutoff
        For "bumphunter": a difference in beta, or a lower and an upper one. By default it is the
        99th percentile of the null (`pickCutoff`).
    smoother
        For "bumphunter": None, "locfit", "loess" or "runmed".
    permutations
        For "bumphunter": samples × permutations of the sample numbers, in place of random ones.

    Returns
    -------
    DataFrame
        Candidate regions, strongest first: `cell_type`, `contrast`, `chrom`, `start` and `end`
        (the first and last probe, 1-based), `n_probes`, `estimate` (the mean difference in beta),
        `area` (its absolute sum), `p_value`, and `fwer`, which covers the whole table. Then `fdr`
        and `score`, or for "bumphunter" `p_value_area`, `fwer_area` and `cluster_size`; and `gene`
        where known. `attrs` holds the `genome_build`, the `smallest_fwer` and the model.
    """
    require_choice("method", method, get_args(Method))
    require_choice("smoother", smoother, (None, *get_args(Smoother)))
    is_calibrated = method == "calibrated"
    if is_calibrated and any(option is not None for option in (cutoff, smoother, permutations)):
        raise ValueError("cutoff, smoother and permutations belong to method='bumphunter'.")
    if block and not is_calibrated:
        raise ValueError("bumphunter's permutations ignore blocks. Use method='calibrated'.")
    if n_resamples < is_calibrated or max_gap < 0:
        raise ValueError("n_resamples must be positive, and max_gap not negative.")
    betas = container.betas(adata)
    genome = genome_order(adata.var, max_gap)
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
    sample, rng = survey(betas), np.random.default_rng(seed)
    if is_calibrated:
        planned = calibrated(planned, betas, max_factors, regions=True)
        table = _regions(betas, adata.var, genome, planned, sample, n_resamples, rng)
    else:
        if permutations is None:
            orders = rng.permuted(np.tile(np.arange(adata.n_obs), (n_resamples, 1)), axis=1)
        else:
            orders = read_permutations(permutations, adata.n_obs)
        table = bumphunter_regions(betas, adata.var, genome, planned, orders, cutoff, smoother)
    table.attrs |= describe(adata, planned, model, method)
    return table


def _regions(
    betas: Matrix,
    var: pd.DataFrame,
    genome: Genome,
    planned: Study,
    sample: Array,
    n_resamples: int,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Return the region table of a study that is ready to be tested."""
    donors = donors_of(planned, sample)
    design = donors.design if donors else planned.design
    model, solver = BumpModel(design, planned.blocks, sample), design.solver()
    highest, counts, repeats, found = np.zeros(n_resamples), np.zeros(N_BINS, int), 0, []
    for part in threads.spans(n_resamples, _PER_PASS):
        frames = model.resamples(part.stop - part.start, rng)
        repeats += model.repeats(frames)
        kernel = partial(_hunt, model, None if part.start else solver, frames)
        for start, (observed, maxima, histogram) in over_clusters(kernel, betas, genome, "Regions"):
            np.maximum(highest[part], maxima, out=highest[part])
            counts += histogram
            if observed:
                found.append((start, *observed))

    runs = gather((start, runs) for start, runs, _ in found)
    score = np.concatenate([score for *_, score in found])
    order = np.argsort(-score, kind="stable")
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
    run = np.arange(len(score)).repeat(runs.size)
    columns = np.arange(len(run)) + (runs.first + runs.size - runs.size.cumsum())[run]
    estimate = solver.fit(values[:, columns]).estimate[runs.track[run], np.arange(len(run))]
    known = ~np.isnan(estimate)
    total = np.bincount(run[known], estimate[known], len(score))
    size = np.bincount(run[known], minlength=len(score))
    return (runs._replace(total=total, size=size), score), *model.null(smooth, frames)
