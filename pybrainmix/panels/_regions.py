"""Panels whose markers are regions, after Montaño et al. (2013)."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from pybrainmix._core import obs
from pybrainmix._core.messages import listing, log
from pybrainmix._stats import Array
from pybrainmix._stats.deconvolve import markers
from pybrainmix._stats.regions.runs import clusters, find_runs
from pybrainmix.panels._estimate import MIN_MARKERS
from pybrainmix.panels._panel import Panel
from pybrainmix.panels._reference import Reference

_REGIONS = 500
_MEMBER_P = 0.01


def by_regions(
    reference: Reference,
    n_markers: int | None,
    *,
    cutoff: float = 0.1,
    max_gap: int = 500,
    universal: str | None = None,
    tolerance: float = 0.05,
) -> Panel:
    """Take the runs of probes with the largest summed difference between a type and the rest."""
    if not 0 < cutoff < 1:
        raise ValueError(f"cutoff is a difference in beta, between 0 and 1, but is {cutoff}.")
    reference.require_replicates(2, "The search for regions")
    total = n_markers * len(reference.cell_types) if n_markers else _REGIONS
    marker_of = _strongest(reference, total, cutoff, max_gap)
    probe_betas = reference.betas(marker_of.index.to_numpy())
    marker_of = marker_of[~reference.sites.names[marker_of.index].duplicated()].to_numpy()
    betas = probe_betas.T.groupby(marker_of, sort=False).mean().T
    if universal is not None:
        betas = betas.loc[:, _is_universal(reference, betas, universal, tolerance)]
    members = reference.means(probe_betas)
    members.index = pd.MultiIndex.from_arrays([marker_of, members.index], names=["marker", "probe"])
    panel = reference.panel(betas, constraint="sum_to_one")
    return replace(panel, members=members[pd.Index(marker_of).isin(betas.columns)])


def _strongest(reference: Reference, total: int, cutoff: float, max_gap: int) -> pd.Series:
    """Return the name of the region of each chosen probe, by the probe's column."""
    layout = _layout(reference)
    chrom, pos = layout["chrom"].to_numpy(), layout["pos"].to_numpy(int)
    summary = reference.summary.at(layout.index.to_numpy())
    critical = -stdtrit(len(reference.used) - 2, _MEMBER_P / 2)
    tests = (markers.against_rest(summary, k) for k in range(len(reference.cell_types)))
    tracks = np.stack([difference * (np.abs(t) > critical) for difference, t in tests])
    cluster = clusters(pd.factorize(chrom)[0], pos, max_gap)
    runs = find_runs(tracks, cluster, -cutoff, cutoff)

    # The cell types take turns, and a probe joins one region only.
    turn = pd.Series(-np.abs(runs.total)).groupby(runs.track).rank(method="first").to_numpy()
    names: dict[int, str] = {}
    found = 0
    for run in np.argsort(turn, kind="stable"):
        first, last = runs.first[run], runs.last[run]
        if names.keys().isdisjoint(members := range(first, last + 1)):
            names |= dict.fromkeys(members, f"{chrom[first]}:{pos[first]}-{pos[last]}")
            if (found := found + 1) == total:
                break
    return pd.Series(list(names.values()), layout.index[list(names)], dtype=str)


def _layout(reference: Reference) -> pd.DataFrame:
    """Return the usable probes in the genome's order, indexed by their columns."""
    var = reference.adata.var
    if not {"chrom", "pos"} <= set(var):
        raise ValueError(
            "method='regions' needs var['chrom'] and var['pos']. Read the data with manifest=."
        )
    layout = var[["chrom", "pos"]].reset_index(drop=True).iloc[reference.usable(autosomal=True)]
    layout = layout.dropna()
    return layout[(layout["pos"] > 0) & (layout["chrom"] != "chr0")].sort_values(["chrom", "pos"])


def _is_universal(
    reference: Reference, betas: pd.DataFrame, column: str, tolerance: float
) -> Array:
    """Tell at which markers every cell type has the same level in all brain regions."""
    tissues = obs.groups(reference.adata, column).codes[reference.codes >= 0]
    levels = betas.groupby([reference.used, tissues]).mean().groupby(level=0)
    if len(single := np.array(reference.cell_types)[levels.size() < 2]):
        raise ValueError(
            f"Universal regions need each cell type from two or more values of {column!r}, and "
            f"{listing(single)} comes from one. Leave out universal=."
        )
    agree = (levels.max() - levels.min() <= tolerance).all().to_numpy()
    if agree.sum() < MIN_MARKERS:
        raise ValueError(
            f"Only {agree.sum()} of {len(agree)} regions agree across {column!r} within "
            f"{tolerance}. Raise tolerance=, or train a panel for each brain region."
        )
    log.info("%d of %d regions are universal across %s.", agree.sum(), len(agree), column)
    return agree
