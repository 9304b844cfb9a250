"""Run a kernel over blocks of samples or of probes, in memory or through Dask.

This is the one place that knows how matrices are split. Blocks depend on the shape of the data and
never on the number of threads, so results do not either.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from pybrainmix._core.compute.threads import for_each, in_threads, spans
from pybrainmix._stats import Array

T = TypeVar("T")

Matrix = Any
"""Samples × probes, as AnnData holds it: a NumPy or a Dask array."""

_SAMPLE_BLOCK_VALUES = 4_000_000
_PROBE_BLOCK_VALUES = 500_000


def is_lazy(*matrices: Matrix) -> bool:
    """Tell whether any of these is a Dask array."""
    return any(hasattr(matrix, "__dask_graph__") for matrix in matrices)


def can_overwrite(*matrices: Matrix) -> bool:
    """Tell whether these are float32 matrices in memory, by rows, that share none of it."""
    return all(
        type(matrix) is np.ndarray and matrix.dtype == np.float32 and matrix.flags.carray
        for matrix in matrices
    ) and not any(np.may_share_memory(*pair) for pair in combinations(matrices, 2))


def _lazy() -> ModuleType:
    from pybrainmix._core.compute import lazy

    return lazy


def sample_blocks(n_samples: int, n_probes: int) -> list[slice]:
    """Return the blocks of rows in which a matrix is processed by sample."""
    return spans(n_samples, max(1, _SAMPLE_BLOCK_VALUES // max(1, n_probes)))


def probe_block_size(n_samples: int) -> int:
    """Return how many probes make a block that stays in the processor's cache."""
    return int(np.clip(_PROBE_BLOCK_VALUES // max(1, n_samples), 256, 8192))


def over_samples(kernel: Callable[..., T], *matrices: Matrix, label: str) -> Iterator[T]:
    """Yield `kernel(rows, *blocks)` for each block of whole samples, in order."""
    if is_lazy(*matrices):
        return _lazy().over_samples(kernel, matrices, label)
    return in_threads(
        lambda rows: kernel(rows, *(matrix[rows] for matrix in matrices)),
        sample_blocks(*matrices[0].shape),
        label,
    )


def transform_samples(
    kernel: Callable[..., None],
    *matrices: Matrix,
    outputs: int,
    label: str,
    into: Sequence[Array] = (),
) -> list[Matrix]:
    """Return float32 matrices, new or `into`, which `kernel(rows, *blocks, *outputs)` fills."""
    if is_lazy(*matrices):
        return _lazy().transform_samples(kernel, matrices, outputs)
    results = list(into) or [np.empty(matrices[0].shape, np.float32) for _ in range(outputs)]
    deque(over_samples(kernel, *matrices, *results, label=label), maxlen=0)
    return results


def over_probes(
    kernel: Callable[[int, Array], T],
    matrix: Matrix,
    columns: Sequence[slice | Array] | None = None,
    *,
    label: str,
) -> Iterator[T]:
    """Yield `kernel(i, matrix[:, columns[i]])` in order; by default for consecutive blocks."""
    if columns is None:
        columns = spans(matrix.shape[1], probe_block_size(matrix.shape[0]))
    if is_lazy(matrix):
        return _lazy().over_probes(kernel, matrix, columns, label)
    return in_threads(
        lambda i: kernel(i, take_probes(matrix, columns[i])), range(len(columns)), label
    )


def take_probes(matrix: Matrix, columns: slice | Array) -> Array:
    """Return some columns in memory. The result may be a view: do not write to it."""
    if is_lazy(matrix):
        return _lazy().take_probes(matrix, columns)
    if isinstance(columns, slice) or not matrix.flags.c_contiguous:
        return np.asarray(matrix[:, columns])
    return np.asarray(matrix).take(columns, axis=1)


def select(matrix: Matrix, rows: Array, columns: Array, into: Array | None = None) -> Matrix:
    """Return a matrix of these rows and columns, given by position: a new one, or `into`."""
    if is_lazy(matrix):
        return _lazy().select(matrix, rows, columns)
    source = np.asarray(matrix)
    result = np.empty((len(rows), len(columns)), source.dtype) if into is None else into

    def copy(block: slice) -> None:
        for row, out in zip(rows[block], result[block], strict=True):
            source[row].take(columns, out=out, mode="clip")

    for_each(copy, sample_blocks(*result.shape), "Selecting")
    return result


def shrink(matrices: Sequence[Array], rows: Array, columns: Array) -> list[Array]:
    """Select rising rows and columns, in the memory of matrices that pass `can_overwrite`."""

    def move_up(matrix: Array) -> Array:
        result = matrix.ravel()[: len(rows) * len(columns)].reshape(len(rows), len(columns))
        for row, out in zip(rows, result, strict=True):
            out[:] = matrix[row].take(columns, mode="clip")
        return result

    if (len(rows), len(columns)) == matrices[0].shape:
        return list(matrices)
    return list(in_threads(move_up, matrices, "Selecting"))
