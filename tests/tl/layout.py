"""The real 450K layout, and ways for hits to fall on it without regard to biology."""

from functools import cache

import numpy as np
import pandas as pd

import pybrainmix as pbm
from pybrainmix._manifests import load_manifest


@cache
def layout_450k(data):
    """Return an annotated hg19 table of all probes, in order. Do not change it."""
    probes = load_manifest(data / "manifests" / "450k.csv.gz").probes[["chrom", "pos"]]
    sites = probes.dropna().sort_values(["chrom", "pos"]).reset_index(names="probe")
    pbm.tl.annotate(sites, genome_build="hg19")
    return sites


def large_gene_sets(sites):
    """Return the 1,000 genes with most probes, in sets of 100 and all together."""
    genes = list(sites["nearest_gene"][sites["gene_distance"] == 0].value_counts().index[:1000])
    return {"all": genes} | {f"from {i}": genes[i : i + 100] for i in range(0, 1000, 100)}


def stacked(sites, draws):
    """Make each draw of hits a stratum of one table."""
    places = sites[["chrom", "pos"]]
    parts = [places.assign(stratum=i, fdr=1.0 - is_hit) for i, is_hit in enumerate(draws)]
    return pd.concat(parts, ignore_index=True)


def _probes(sites, count, rng):
    return np.isin(np.arange(len(sites)), rng.choice(len(sites), count, replace=False))


def _regions(sites, count, rng):
    """Hit whole clusters of three probes or more."""
    cluster = np.cumsum(np.abs(np.diff(sites["pos"].to_numpy(int), prepend=0)) > 500)
    return np.isin(cluster, rng.choice(np.flatnonzero(np.bincount(cluster) >= 3), count, False))


def _runs(sites, count, rng):
    """Hit random probes together with all their neighbours within 2,000 bases."""
    pos = (sites["chrom"].cat.codes.to_numpy(int) << 40) + sites["pos"].to_numpy(int)
    is_hit = np.zeros(len(sites), bool)
    for centre in rng.choice(pos, count):
        is_hit[slice(*pos.searchsorted([centre - 2000, centre + 2001]))] = True
    return is_hit


DRAWS = {"probes": _probes, "regions": _regions, "runs": _runs}
