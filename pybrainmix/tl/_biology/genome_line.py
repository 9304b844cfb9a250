"""Where a table's rows lie, and on which build of the genome."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pybrainmix._core.genome import build_named_in
from pybrainmix._core.manifest.table import positions
from pybrainmix._core.messages import listing, option
from pybrainmix._core.provenance import UNKNOWN
from pybrainmix._stats import Array
from pybrainmix.io._tracks import BUILDS

_STRIDE = 1 << 40
"""The room that each chromosome has when all are laid on one line: far more than it fills."""


@dataclass(frozen=True)
class Line:
    """Chromosomes laid end to end, so that one search serves the whole genome."""

    chromosomes: pd.Index

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Line":
        """Take the chromosomes that a table of sites or intervals has."""
        chrom = _placed(table)["chrom"]
        return cls(pd.Index(chrom.dropna().unique().astype(str)).sort_values())

    def spans(self, table: pd.DataFrame) -> tuple[Array, Array, Array]:
        """Return the rows that lie on the line, in its order, with their starts and ends."""
        placed = _placed(table)
        chrom = placed["chrom"].array
        number = np.append(self.chromosomes.get_indexer(chrom.categories), -1)[chrom.codes]
        start = placed["pos"].to_numpy(np.int64, na_value=0)
        end = start if "pos" in table else table["end"].to_numpy(np.int64, na_value=0)
        rows = np.flatnonzero((number >= 0) & (end > 0))
        first = (number.astype(np.int64) * _STRIDE + start).take(rows)
        order = np.argsort(first)
        rows, first = rows.take(order), first.take(order)
        return rows, first, first if end is start else first + (end - start).take(rows)


def _placed(table: pd.DataFrame) -> pd.DataFrame:
    if not ({"chrom", "pos"} <= set(table) or {"chrom", "start", "end"} <= set(table)):
        raise ValueError(
            "This needs the columns chrom and pos, or chrom, start and end. Read the data with "
            + option("manifest")
            + "."
        )
    return positions(table["chrom"], table["pos" if "pos" in table else "start"])


def stated_build(table: pd.DataFrame) -> str:
    """Return the build in a table's `attrs` or, as it is saved, in its column `genome_build`."""
    stated = [table.attrs.get("genome_build")]
    if "genome_build" in table:
        stated += list(table["genome_build"].unique())
    builds = sorted({build_named_in(str(each)) for each in stated} - {UNKNOWN})
    if len(builds) > 1:
        raise ValueError(f"The table mixes the genome builds {listing(builds)}. Split it by build.")
    return builds[0] if builds else UNKNOWN


def require_build(stated: str, given: str | None) -> str:
    """Return the build of a table's positions, which the table or the user must state."""
    build = build_named_in(stated if given is None else str(given))
    if given is None and build == UNKNOWN:
        raise ValueError(
            "Which genome build are these positions on? The table does not say. Pass "
            + option("genome_build", "hg19")
            + " or "
            + option("genome_build", "hg38")
            + "."
        )
    if build not in BUILDS:
        raise ValueError(
            f"Genes and islands can be had for the genome builds {listing(BUILDS)}, not for "
            f"{given or build}. Pass a gene file of your own with " + option("genes") + "."
        )
    if build_named_in(stated) not in (UNKNOWN, build):
        raise ValueError(
            f"The table says that its positions are {stated}, not {build}. Leave out "
            + option("genome_build")
            + "."
        )
    return build
