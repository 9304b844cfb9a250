"""The values that a model is fitted to: some samples of a matrix, read a block at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Literal, TypeVar

import numpy as np

from pybrainmix._core import container
from pybrainmix._core.compute import blocks, threads
from pybrainmix._core.compute.blocks import Matrix
from pybrainmix._core.genome import Genome
from pybrainmix._stats import Array
from pybrainmix._stats.regions.runs import bounds

T = TypeVar("T")
Scale = Literal["beta", "m"]

# A beta of 0 or 1 has no M-value, so it counts as this far from the end.
_EDGE = 1e-3
# The genome is sampled in a few long runs, so that most of a store on disk need not be read.
_RUNS, _RUN_LENGTH = 7, 2**14


@dataclass(frozen=True, eq=False)
class Betas:
    """Rows of a matrix in memory or on disk, as betas or M-values. The matrix is never copied."""

    matrix: Matrix
    rows: Array | slice = field(default_factory=lambda: slice(None))
    scale: Scale = "beta"

    @property
    def n_probes(self) -> int:
        """The number of columns."""
        return int(self.matrix.shape[1])

    def take(self, columns: Array) -> Array:
        """Return some probes in memory."""
        return _prepare(self.rows, self.scale, blocks.take_probes(self.matrix, columns))

    def over_blocks(
        self, kernel: Callable[[Array], T], label: str, columns: Sequence[slice] | None = None
    ) -> Iterator[T]:
        """Yield `kernel(values)` for consecutive blocks of probes."""
        work = partial(_work, kernel, self.rows, self.scale, None)
        return blocks.over_probes(work, self.matrix, columns, label=label)

    def over_clusters(
        self, kernel: Callable[[Array, Array, Array], T], genome: Genome, label: str
    ) -> Iterator[tuple[int, T]]:
        """Yield where each block starts in the genome, and `kernel(values, pos, cluster)`.

        Blocks end where clusters do, so that no region is cut.
        """
        edges = bounds(genome.cluster)
        wanted = np.arange(0, edges[-1], blocks.probe_block_size(self.matrix.shape[0]))
        cuts = np.union1d(edges[edges.searchsorted(wanted)], edges[-1])
        spans = [slice(start, stop) for start, stop in pairwise(cuts)]
        extras = [(genome.pos[span], genome.cluster[span]) for span in spans]
        work = partial(_work, kernel, self.rows, self.scale, extras)
        columns = [genome.columns[span] for span in spans]
        return zip(
            cuts[:-1], blocks.over_probes(work, self.matrix, columns, label=label), strict=True
        )


def _prepare(rows: Array | slice, scale: Scale, values: Array) -> Array:
    values = values[rows]
    if scale == "beta":
        return values
    inside = np.where(values <= 0, _EDGE, np.where(values >= 1, 1 - _EDGE, values)).astype(float)
    return np.log2(inside / (1 - inside))


def _work(
    kernel: Callable[..., T],
    rows: Array | slice,
    scale: Scale,
    extras: list[tuple[Array, Array]] | None,
    block: int,
    values: Array,
) -> T:
    return kernel(_prepare(rows, scale, values), *(extras[block] if extras else ()))


def sample_of_probes(betas: Matrix, count: int = 2000) -> Array:
    """Return about this many probes from all over the array, checked to be betas."""
    values = blocks.take_probes(betas, sampled_columns(betas, count))
    container.require_beta_scale(values)
    return values


def sampled_columns(betas: Matrix, count: int = 2000) -> Array:
    """Return the places of the probes that `sample_of_probes` takes."""
    return columns_of(_spread(sampled_stretches(betas, 100), count // 100 + 1))


def _spread(every: list[slice], count: int) -> list[slice]:
    chosen = np.linspace(0, len(every) - 1, min(len(every), count))
    return [every[i] for i in chosen.round().astype(int)]


def sampled_stretches(betas: Matrix, length: int) -> list[slice]:
    """Return the probes that stand for the genome, in stretches of at most this length."""
    return [
        slice(run.start + part.start, run.start + part.stop)
        for run in _spread(threads.spans(betas.shape[1], _RUN_LENGTH), _RUNS)
        for part in threads.spans(run.stop - run.start, length)
    ]


def columns_of(stretches: list[slice]) -> Array:
    """Return the columns within some stretches."""
    return np.concatenate([np.arange(each.start, each.stop) for each in stretches])
