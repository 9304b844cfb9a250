"""The values that a model is fitted to: some samples of a matrix, read a block at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Literal, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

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
_STRAY = 0.01


class _InfiniteError(ValueError):
    """Its arguments are the block's number, and the sample and probe within the block."""


@dataclass(frozen=True, eq=False)
class Betas:
    """Rows of a matrix in memory or on disk, as betas or M-values. The matrix is never copied."""

    matrix: Matrix
    rows: Array
    scale: Scale
    samples: pd.Index
    probes: pd.Index
    by_name: Array
    """The columns in the order of their names, which does not depend on how they were given."""

    def spread_out(self, count: int) -> Array:
        """Return the columns of up to this many probes from all over the array."""
        return evenly(self.by_name, count)

    def take(self, columns: Array) -> Array:
        """Return the betas of some probes in memory, whatever the scale."""
        values = blocks.take_probes(self.matrix, columns)
        try:
            values = _work(np.asarray, self.rows, "beta", None, 0, values)
        except _InfiniteError as error:
            raise self._named(error, [columns]) from None
        _require_betas(values[:, :: 1 + len(columns) // 2000])
        return values

    def over_blocks(
        self, kernel: Callable[[Array], T], label: str, columns: Array | None = None
    ) -> Iterator[T]:
        """Yield `kernel(values)` for blocks of all probes, or of some."""
        count = len(self.probes if columns is None else columns)
        spans = threads.spans(count, blocks.probe_block_size(self.matrix.shape[0]))
        return self._over(
            kernel, spans if columns is None else [columns[s] for s in spans], None, label
        )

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
        results = self._over(kernel, [genome.columns[span] for span in spans], extras, label)
        return zip(cuts[:-1], results, strict=True)

    def _over(
        self,
        kernel: Callable[..., T],
        columns: Sequence[slice | Array],
        extras: list[tuple[Array, Array]] | None,
        label: str,
    ) -> Iterator[T]:
        work = partial(_work, kernel, self.rows, self.scale, extras)
        try:
            yield from blocks.over_probes(work, self.matrix, columns, label=label)
        except _InfiniteError as error:
            raise self._named(error, columns) from None

    def _named(self, error: _InfiniteError, columns: Sequence[slice | Array]) -> ValueError:
        block, sample, probe = error.args
        return ValueError(
            f"The beta of {self.samples[sample]} at {self.probes[columns[block]][probe]} is "
            "infinite. Set infinite values to NaN, which counts as missing."
        )


def _work(
    kernel: Callable[..., T],
    rows: Array,
    scale: Scale,
    extras: list[tuple[Array, Array]] | None,
    block: int,
    values: Array,
) -> T:
    values = values if len(rows) == len(values) else values[rows]
    if (infinite := np.isinf(values)).any():
        raise _InfiniteError(block, *np.argwhere(infinite)[0].tolist())
    return kernel(on_scale(values, scale), *(extras[block] if extras else ()))


def _require_betas(values: Array) -> None:
    """Refuse a sample on another scale. A stray value, as a batch correction may leave, is not."""
    container.require_beta_scale(values[(np.abs(values - 0.5) > 1).mean(axis=1) > _STRAY])


def on_scale(betas: Array, scale: Scale) -> Array:
    """Return betas as they are, or as M-values."""
    if scale == "beta":
        return betas
    inside = np.where(betas <= 0, _EDGE, np.where(betas >= 1, 1 - _EDGE, betas)).astype(float)
    return np.log2(inside / (1 - inside))


def order_of_names(names: pd.Index) -> Array:
    """Return the positions that sort some names."""
    return compute.sort_indices(pa.array(names.astype(str))).to_numpy().astype(np.intp)


def evenly(items: Array, count: int) -> Array:
    """Return up to this many items, evenly spaced."""
    return items[np.linspace(0, len(items) - 1, min(len(items), count)).round().astype(np.intp)]


def sample_of_probes(betas: Matrix, count: int = 2000) -> Array:
    """Return about this many probes for a figure, checked to be betas.

    They come from a few stretches, so that most of a store on disk need not be read.
    """
    starts = evenly(np.arange(0, betas.shape[1], count // 7 + 1), 7)
    columns = (starts[:, None] + np.arange(count // 7 + 1)).ravel()
    values = blocks.take_probes(betas, columns[columns < betas.shape[1]])
    _require_betas(values)
    return values
