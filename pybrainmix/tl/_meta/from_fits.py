"""Regions from the cohorts' fits, by resampling within each."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import islice, pairwise, starmap
from typing import NamedTuple

import numpy as np
import pandas as pd

from pybrainmix._core.compute import threads
from pybrainmix._core.compute.blocks import probe_block_size
from pybrainmix._core.genome import Genome, genome_order
from pybrainmix._stats import Array
from pybrainmix._stats.model.meta import Method
from pybrainmix._stats.model.sites import SiteModel
from pybrainmix._stats.regions.pooled import Member, PooledModel
from pybrainmix._stats.regions.runs import Runs, bounds, members
from pybrainmix.tl._meta import cohorts
from pybrainmix.tl._meta.align import Effects, site_codes
from pybrainmix.tl._meta.positions import annotation
from pybrainmix.tl._meta.region_table import pooled_regions, stacked
from pybrainmix.tl._model.analysis import Analysis
from pybrainmix.tl._model.fitted_model import Fit
from pybrainmix.tl._model.regions import Hunted, bump_model, resample

_SMALLEST_VARIANCE = 1e-12


class _Cohort(NamedTuple):
    """A cohort's study, with the place of each of its probes in the pooled genome, or -1."""

    analysis: Analysis
    places: Array


def regions_of_fits(
    fits: Mapping[str, Fit],
    n_resamples: int,
    seed: int,
    max_gap: int,
    method: Method,
    genome_build: str | None,
) -> pd.DataFrame:
    """Match the cohorts' probes by site, and search each stratum."""
    about = cohorts.shared_record({name: fit._about for name, fit in fits.items()})
    cohorts.require_same_strata({name: bool(fit.strata) for name, fit in fits.items()})
    cohorts.require_overlap("stratum", {name: list(fit.strata) for name, fit in fits.items()})
    sites, numbers, build = _sites(fits, genome_build)
    genome = genome_order(sites, max_gap)
    place = np.full(len(sites), -1)
    place[genome.columns] = np.arange(len(genome.columns))

    tables, smallest = [], {}
    for level in dict.fromkeys(level for fit in fits.values() for level in fit._analyses):
        own = {
            name: _Cohort(fit._analyses[level], place[numbers[name]])
            for name, fit in fits.items()
            if level in fit._analyses
        }
        tracks, model = _model(own)
        hunt = partial(_hunt, list(own.values()), genome, model, _site_models(own))
        runs, found, tests, smallest[level] = resample(model, hunt, n_resamples, seed)
        effects = np.full((4, len(fits), len(runs.size)), np.nan)
        effects[:, [name in own for name in fits]] = found
        if level is not None:
            tracks.insert(0, "stratum", level)
        details = list(fits), Effects(*effects), method, tests
        tables.append(pooled_regions(sites, genome, tracks, runs, *details))
    attrs = {"genome_build": build, "pooling": method, "from": "fits"}
    strata = {level: {"smallest_fwer": value} for level, value in smallest.items()}
    return stacked(tables, about | attrs | strata.get(None, {"strata": strata}))


def _sites(
    fits: Mapping[str, Fit], wanted: str | None
) -> tuple[pd.DataFrame, dict[str, Array], str]:
    """Return the sites of all cohorts, the site of each cohort's probes, and the build."""
    tables = {name: fit._probes for name, fit in fits.items()}
    codes, probes = pd.Index(np.concatenate([t.index for t in tables.values()])).factorize()
    ends = np.cumsum([len(table) for table in tables.values()])[:-1]
    places = dict(zip(tables, np.split(codes, ends), strict=True))
    site, names = site_codes(probes, places, tables)
    # Sites at one position are then in the order of their names, however they were given.
    site = names.argsort().argsort()[site]
    places = {name: site[own] for name, own in places.items()}
    builds = {name: cohorts.stated(fit._about, "genome_build") for name, fit in fits.items()}
    sites, build = annotation(tables, places, len(names), builds, wanted)
    return sites, places, build


def _model(own: Mapping[str, _Cohort]) -> tuple[pd.DataFrame, PooledModel]:
    """Return the labels of every effect that some cohort reports, and the model of all."""
    studies = {name: each.analysis.study for name, each in own.items()}
    cohorts.require_overlap("cell_type", {name: s.cell_types for name, s in studies.items()})
    cohorts.require_overlap("contrast", {name: s.contrasts for name, s in studies.items()})
    tracks: dict[tuple[str, str], int] = {}
    parts = []
    for name, study in studies.items():
        analysis = own[name].analysis
        analysis.require_same_data()
        labels = [(kind, contrast) for contrast in study.contrasts for kind in study.cell_types]
        model, solver = bump_model(analysis)
        fit = solver.fit(analysis.sample)
        usable = (fit.df > 0) & (fit.rss > 0)
        noise = np.median(fit.rss[usable] / fit.df[usable]) if usable.any() else 1
        precision = 1 / (np.diag(solver.covariance) * max(noise, _SMALLEST_VARIANCE))
        numbers = [tracks.setdefault(label, len(tracks)) for label in labels]
        parts.append(Member(model, np.array(numbers), precision))
    table = pd.DataFrame(list(tracks), columns=["cell_type", "contrast"])
    return table, PooledModel(parts, len(tracks))


def _site_models(own: Mapping[str, _Cohort]) -> list[SiteModel]:
    analyses = [each.analysis for each in own.values()]
    return [SiteModel(each.study.design, each.study.blocks, each.sample) for each in analyses]


def _hunt(
    own: list[_Cohort],
    genome: Genome,
    model: PooledModel,
    site_models: list[SiteModel],
    frames: Array,
    observe: bool,
) -> Iterator[tuple[int, Hunted]]:
    """Go once through all cohorts' data together, a block of whole clusters at a time."""

    def work(block: tuple[slice, tuple[Array, ...]]) -> tuple[int, Hunted]:
        span, values = block
        plain, smooth = model.prepare(values, genome.cluster[span])
        if not observe:
            return span.start, (None, *model.null(smooth, frames))
        runs, score = model.observed(plain, smooth)
        parts = zip(site_models, model.members, values, strict=True)
        effects = np.stack([_effects(a, b.tracks, c, runs) for a, b, c in parts], axis=1)
        runs = runs._replace(size=runs.size * ~np.isnan(effects[1]).all(axis=0))
        return span.start, ((runs, score, effects), *model.null(smooth, frames))

    size = probe_block_size(sum(len(each.analysis.study.samples) for each in own))
    edges = bounds(genome.cluster)
    cuts = np.r_[edges[np.unique(edges[:-1] // size, return_index=True)[1]], edges[-1]]
    values = zip(*(_blocks(each, cuts) for each in own), strict=True)
    blocks = zip(starmap(slice, pairwise(cuts)), values, strict=True)
    while batch := list(islice(blocks, 2 * threads.thread_count())):
        yield from threads.in_threads(work, batch, "Regions")


def _blocks(cohort: _Cohort, cuts: Array) -> Iterator[Array]:
    """Yield samples × sites between these places in the genome. Replicate probes are averaged."""
    order = np.argsort(cohort.places, kind="stable")[np.count_nonzero(cohort.places < 0) :]
    places, n = cohort.places[order], len(cohort.analysis.study.samples)
    read = (
        cohort.analysis.betas.over_blocks(np.asarray, "Reading", order) if len(order) else iter([])
    )
    held = np.empty((n, 0), np.float32)
    for start, stop in pairwise(cuts):
        own = places[slice(*places.searchsorted([start, stop]))] - start
        while held.shape[1] < len(own):
            held = np.hstack([held, next(read)], dtype=np.float32)
        values, held = np.hsplit(held, [len(own)])
        sites, starts = np.unique(own, return_index=True)
        block = np.full((n, stop - start), np.nan, np.float32)
        block[:, sites] = values if len(sites) == len(own) else _means(values, starts)
        yield block
    next(read, None)  # so that its threads end here


def _means(values: Array, starts: Array) -> Array:
    """Average consecutive groups of columns, over the values that are there."""
    count = np.add.reduceat(~np.isnan(values), starts, axis=1, dtype=float)
    return np.add.reduceat(np.nan_to_num(values), starts, axis=1) / np.where(count, count, np.nan)


def _effects(model: SiteModel, tracks: Array, values: Array, runs: Runs) -> Array:
    """Return one cohort's estimate, se, df and n in each run, from its samples' means there."""
    result = np.full((4, len(runs.size)), np.nan)
    run, effect = np.nonzero(runs.track[:, None] == tracks)
    if len(run):
        within = values[:, members(Runs(*(field[run] for field in runs)))[1]].astype(float)
        # Centred, a missing probe does not move a sample's mean.
        within -= _means(within.T, np.zeros(1, int)).T
        found = model.statistics(_means(within, runs.size[run].cumsum() - runs.size[run]))
        at = effect, np.arange(len(run))
        result[:, run] = found.estimate[at], found.se[at], found.df[at], found.n
    result[:, ~(result[1] > 0)] = np.nan
    return result
