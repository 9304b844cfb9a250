"""What both region methods share: blocks of whole clusters, and the table."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import TypeVar

import numpy as np
import pandas as pd

from pybrainmix._core.compute import blocks
from pybrainmix._core.compute.blocks import Matrix
from pybrainmix._core.genome import Genome
from pybrainmix._stats import Array
from pybrainmix._stats.regions.runs import Runs, bounds
from pybrainmix.tl._design import Study

T = TypeVar("T")


def over_clusters(
    kernel: Callable[[Array, Array, Array], T], betas: Matrix, genome: Genome, label: str
) -> Iterator[tuple[int, T]]:
    """Yield where each block starts in the genome, and `kernel(values, pos, cluster)`.

    Blocks end where clusters do, so that no region is cut.
    """
    edges = bounds(genome.cluster)
    wanted = np.arange(0, edges[-1], blocks.probe_block_size(betas.shape[0]))
    cuts = np.union1d(edges[edges.searchsorted(wanted)], edges[-1])
    spans = [slice(start, stop) for start, stop in pairwise(cuts)]
    call = partial(_call, kernel, genome.pos, genome.cluster, spans)
    results = blocks.over_probes(call, betas, [genome.columns[s] for s in spans], label=label)
    return ((spans[i].start, result) for i, result in enumerate(results))


def _call(
    kernel: Callable[..., T], pos: Array, cluster: Array, spans: list[slice], i: int, values: Array
) -> T:
    return kernel(values, pos[spans[i]], cluster[spans[i]])


def gather(parts: Iterable[tuple[int, Runs]]) -> Runs:
    """Join the runs of blocks, so that they count probes from the start of the genome."""
    shifted = [runs._replace(first=runs.first + at, last=runs.last + at) for at, runs in parts]
    return Runs(*map(np.concatenate, zip(*shifted, strict=True)))


def region_table(
    var: pd.DataFrame, genome: Genome, planned: Study, runs: Runs, **columns: Array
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
