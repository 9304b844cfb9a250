"""Regions from the cohorts' site tables alone."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pybrainmix._core.genome import Genome, genome_order
from pybrainmix._stats import Array
from pybrainmix._stats.model.meta import Method
from pybrainmix._stats.model.multiple import benjamini_hochberg
from pybrainmix._stats.regions.runs import Runs, clusters, members
from pybrainmix._stats.regions.windows import scan
from pybrainmix.tl._meta import inflation, pooling
from pybrainmix.tl._meta.align import Effects, align, require_one_scale
from pybrainmix.tl._meta.cohorts import families
from pybrainmix.tl._meta.region_table import pooled_regions, stacked
from pybrainmix.tl._meta.sites import located


def regions_of_tables(
    tables: Mapping[str, pd.DataFrame],
    max_gap: int,
    method: Method,
    bacon: bool,
    genome_build: str | None,
) -> pd.DataFrame:
    """Pool the sites, and scan each cell type and contrast for windows of them."""
    aligned = align(tables, [])
    effects, names = aligned.effects(), list(aligned.tables)
    require_one_scale(aligned, effects)
    records = inflation.examine(aligned, effects, bacon)
    sites, build = located(aligned, genome_build)
    z = pooling.pooled(effects, "fixed").z
    if "pos" not in sites or not np.isfinite(z[sites["pos"].notna()]).any():
        raise ValueError(
            "Regions need positions. At least one cohort's table must have chrom and pos."
        )
    genome = _by_family(genome_order(sites, max_gap), aligned.rows, aligned.labels, z, max_gap)
    tracks = aligned.rows[aligned.labels]

    found = []
    for rows in families(tracks.iloc[genome.columns], aligned.labels).values():
        each = scan(z[genome.columns[rows]], genome.pos[rows], genome.cluster[rows])
        first, last = rows[each.runs.first], rows[each.runs.last]
        runs = each.runs._replace(track=genome.columns[first], first=first, last=last)
        stratum = tracks["stratum"].iloc[genome.columns[rows[0]]] if "stratum" in tracks else None
        found.append((stratum, each._replace(runs=runs)))

    parts = []
    for stratum in dict.fromkeys(level for level, _ in found):
        scans = [each for level, each in found if level == stratum]
        runs = Runs(*map(np.concatenate, zip(*(each.runs for each in scans), strict=True)))
        p = np.concatenate([each.p_value for each in scans])
        n_windows = sum(each.n_windows for each in scans)
        tests = {
            "p_value": p,
            "fwer": np.minimum(p * n_windows, 1),
            "fdr": np.minimum(benjamini_hochberg(p) * n_windows / max(len(p), 1), 1),
            "score": -np.log10(p),
        }
        own = _within(effects, genome, runs)
        parts.append(pooled_regions(sites, genome, tracks, runs, names, own, method, tests))
    attrs = {"genome_build": build, "pooling": method, "from": "tables", "cohorts": records}
    return stacked(parts, {**aligned.about, **attrs})


def _by_family(
    genome: Genome, rows: pd.DataFrame, labels: list[str], z: Array, max_gap: int
) -> Genome:
    """Lay out the tested rows family after family, each in the order of the genome."""
    tested = np.flatnonzero(np.isfinite(z[genome.columns]))
    groups = families(rows.iloc[genome.columns[tested]], labels).values()
    order = tested[np.concatenate(list(groups))]
    chrom, pos = genome.chrom[order], genome.pos[order]
    return Genome(genome.columns[order], chrom, pos, clusters(chrom.codes, pos, max_gap))


def _within(effects: Effects, genome: Genome, runs: Runs) -> Effects:
    """Average each cohort's sites in each run.

    The mean standard error is that of perfectly correlated sites, and so an upper bound.
    """
    _, probes = members(runs)
    own, starts = effects[:, genome.columns[probes]], runs.size.cumsum() - runs.size
    present = ~np.isnan(own.se)
    count = np.add.reduceat(present, starts, axis=1, dtype=float)
    count[count == 0] = np.nan
    sums = (np.add.reduceat(np.where(present, x, 0), starts, axis=1) for x in vars(own).values())
    estimate, se, df, n = (total / count for total in sums)
    return Effects(estimate, se, df, n.round())
