"""Regions as R's bumphunter finds them, for converting earlier work."""

from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pybrainmix._core.genome import Genome
from pybrainmix._core.messages import log
from pybrainmix._stats import Array
from pybrainmix._stats.regions.bumphunter import Coefficients, Tail, compare
from pybrainmix._stats.regions.runs import Runs
from pybrainmix._stats.regions.smoothers import Smoother
from pybrainmix.tl._model.analysis import Analysis
from pybrainmix.tl._model.region_table import gather, region_table

Cutoff = float | tuple[float, float] | None

_CUTOFF_QUANTILE = 0.99


def _read_permutations(given: ArrayLike, n_samples: int) -> Array:
    """Return R's samples × permutations, numbered from 1 or 0, as permutations × samples."""
    orders = np.asarray(given).T
    orders = orders - orders.min(initial=1)
    fits = orders.ndim == 2 and orders.shape[1] == n_samples
    if not fits or (np.sort(orders) != np.arange(n_samples)).any():
        raise ValueError(
            f"permutations must have a row for each of the {n_samples} samples, and each column "
            "must hold every sample number once."
        )
    return orders.astype(np.intp)


def bumphunter_regions(
    analysis: Analysis,
    var: pd.DataFrame,
    genome: Genome,
    n_resamples: int,
    seed: int,
    given: ArrayLike | None,
    cutoff: Cutoff,
    smoother: Smoother | None,
) -> pd.DataFrame:
    """Return the region table, in bumphunter's order."""
    planned, betas, n_samples = analysis.study, analysis.betas, len(analysis.study.samples)
    if given is None:
        rng = np.random.default_rng(seed)
        permutations = rng.permuted(np.tile(np.arange(n_samples), (n_resamples, 1)), axis=1)
    else:
        permutations = _read_permutations(given, n_samples)
    count = len(permutations)
    model = Coefficients(planned.design, permutations, smoother)
    if cutoff is None:
        if not count:
            raise ValueError("Without resamples, bumphunter needs a cutoff.")
        tail = Tail(_CUTOFF_QUANTILE, at_most=count * model.n_effects * len(genome.pos))
        sift = partial(model.null_sizes, tail)
        for _, parts in betas.over_clusters(sift, genome, "Choosing the cutoff"):
            for part in parts:
                tail.add(*part)
        cutoff = tail.quantile()
        log.info("The cutoff is %.4g, the 99th percentile of the null coefficients.", cutoff)
    limits = np.ravel(cutoff).tolist()
    lower, upper = sorted(limits) if len(limits) == 2 else (-limits[0], limits[0])
    if not lower < 0 < upper:
        raise ValueError(
            f"cutoff must be a positive number, or one below 0 and one above: {cutoff}."
        )

    kernel = partial(model.runs, lower=lower, upper=upper)
    runs = gather(betas.over_clusters(kernel, genome, "Hunting bumps"))
    is_observed = runs.track < model.n_effects
    observed, null = (
        Runs(*(field[mask] for field in runs)) for mask in (is_observed, ~is_observed)
    )
    tests = np.full((4, len(observed.track)), np.nan)
    if count:
        permutation = null.track // model.n_effects - 1
        tests[:2] = compare(_length_and_mean(observed), _length_and_mean(null), permutation, count)
        tests[2:] = compare(_area(observed), _area(null), permutation, count)
        log.info("With %d permutations, an fwer of 0 means below %.3g.", count, 1 / count)
    table = region_table(
        var,
        genome,
        planned,
        observed,
        **dict(zip(["p_value", "fwer", "p_value_area", "fwer_area"], tests, strict=True)),
        cluster_size=np.bincount(genome.cluster)[genome.cluster[observed.first]],
    )
    table = table.sort_values(["fwer", "area"], ascending=[True, False], ignore_index=True)
    table.attrs = {
        "cutoff": (lower, upper),
        "null_regions": len(null.track),
        "smallest_fwer": 1 / count if count else np.nan,
    }
    return table


def _length_and_mean(runs: Runs) -> tuple[Array, Array]:
    return runs.last - runs.first + 1, np.abs(runs.total) / runs.size


def _area(runs: Runs) -> tuple[Array, Array]:
    return np.zeros_like(runs.size), np.abs(runs.total)
