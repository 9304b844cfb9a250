"""Probes in the order of the genome."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from pybrainmix._core.manifest.table import positions
from pybrainmix._core.messages import option
from pybrainmix._core.provenance import UNKNOWN
from pybrainmix._stats import Array
from pybrainmix._stats.regions.runs import clusters

_BUILD = re.compile(r"(?i)(?:hg|grch|ncbi|lift)(18|19|36|37|38)(?!\d)")
_UCSC_NAMES = {"18": "hg18", "36": "hg18", "19": "hg19", "37": "hg19", "38": "hg38"}
# UCSC's names, such as chr22_KI270879v1_alt and chr6_cox_hap2; accessions; and "nowhere".
_NO_CHROMOSOME = re.compile(
    r"(?i)^(?:chr)?(?:(?:\d+|[XYM]|Un)_|(?:GL|KI|KN|KQ|KV|KZ|JH|ML)\d{6}|(?:0|Un|\*|)$)"
)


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


def is_primary(chrom: pd.Series | pd.Index | pd.Categorical) -> Array:
    """Tell which names are chromosomes, and not alternate or unplaced contigs, chr0 or missing.

    Examples
    --------
    >>> is_primary(pd.Series(["chr22", "X", "chr22_KI270879v1_alt", "chr0", None])).tolist()
    [True, True, False, False, False]
    """
    names = pd.Categorical(chrom)
    primary = [not _NO_CHROMOSOME.match(str(name)) for name in names.categories]
    return np.array([*primary, False])[names.codes]


def _natural(name: str) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), name)


def build_named_in(text: str) -> str:
    """Return the last human genome build that a text names, as hg18, hg19 or hg38."""
    found = _BUILD.findall(text)
    return _UCSC_NAMES[found[-1]] if found else UNKNOWN
