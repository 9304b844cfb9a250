"""The table that all ways of finding regions share."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol

import numpy as np
import pandas as pd

from pybrainmix._core.genome import Genome
from pybrainmix._stats import Array
from pybrainmix._stats.regions.runs import Runs


class Labelled(Protocol):
    """What knows the labels of numbered effects, as a study does."""

    def effect_names(self, effect: Array) -> Mapping[str, Any]: ...


def gather(parts: Iterable[tuple[int, Runs]]) -> Runs:
    """Join the runs of blocks, so that they count probes from the start of the genome."""
    shifted = [runs._replace(first=runs.first + at, last=runs.last + at) for at, runs in parts]
    return Runs(*map(np.concatenate, zip(*shifted, strict=True)))


def region_table(
    var: pd.DataFrame, genome: Genome, planned: Labelled, runs: Runs, **columns: Array
) -> pd.DataFrame:
    """Return runs, whose tracks are effects and whose totals are summed estimates, as a table."""
    table = pd.DataFrame(
        {
            **planned.effect_names(runs.track),
            "chrom": genome.chrom[runs.first],
            "start": genome.pos[runs.first],
            "end": genome.pos[runs.last],
            "n_probes": runs.last - runs.first + 1,
            "estimate": runs.total / np.maximum(runs.size, 1),
            "area": np.abs(runs.total),
            **columns,
        }
    )
    if "gene" in var:
        genes = var["gene"].to_numpy(object, na_value="")[genome.columns]
        joined = (";".join(genes[i : j + 1]) for i, j in zip(runs.first, runs.last, strict=True))
        table["gene"] = [
            ";".join(dict.fromkeys(filter(None, g.split(";")))) or None for g in joined
        ]
    return table
