"""Probes in the order of the genome."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from pybrainmix._core.manifest.table import positions
from pybrainmix._core.messages import option
from pybrainmix._core.provenance import UNKNOWN
from pybrainmix._stats import Array
from pybrainmix._stats.regions import clusters

_BUILD = re.compile(r"(?i)(?:hg|grch|ncbi|lift)(18|19|36|37|38)(?!\d)")
_UCSC_NAMES = {"18": "hg18", "36": "hg18", "19": "hg19", "37": "hg19", "38": "hg38"}


class Genome(NamedTuple):
    """The probes that have a position, sorted. `columns` gives their places in `var`."""

    columns: Array
    chrom: pd.Categorical
    pos: Array
    cluster: Array


def genome_order(var: pd.DataFrame, max_gap: int) -> Genome:
    """Sort and cluster the probes. Those on chr0 or without a position are left out."""
    if not {"chrom", "pos"} <= set(var):
        raise ValueError(
            "Regions need positions in var['chrom'] and var['pos']. Read the data with "
            + option("manifest")
            + "."
        )
    placed = positions(var["chrom"], var["pos"])
    mapped = np.flatnonzero(placed["pos"].notna())
    if not len(mapped):
        raise ValueError(
            "No probe has a position. Read the data with the array's own "
            + option("manifest")
            + "."
        )
    chrom = placed["chrom"].array
    chrom = chrom.reorder_categories(sorted(chrom.categories, key=_natural))
    pos = placed["pos"].to_numpy(np.int64, na_value=0)
    columns = mapped[np.argsort((chrom.codes.astype(np.int64) << 40 | pos)[mapped], kind="stable")]
    chrom, pos = chrom[columns], pos[columns]
    return Genome(columns, chrom, pos, clusters(chrom.codes, pos, max_gap))


def _natural(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def build_named_in(text: str) -> str:
    """Return the last human genome build that a text names, as hg18, hg19 or hg38."""
    found = _BUILD.findall(text)
    return _UCSC_NAMES[found[-1]] if found else UNKNOWN
