"""Run a kernel over blocks of samples or of probes, on every core.

This is the one place that knows how matrices are split and scheduled. Blocks depend on the
shape of the data and never on the number of threads, so results do not either.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from pybrainmix._core.messages import progress
from pybrainmix._stats import Array

S = TypeVar("S")
T = TypeVar("T")

Matrix = Any
"""Samples × probes, as AnnData holds it."""

_SAMPLE_BLOCK_VALUES = 4_000_000
_PROBE_BLOCK_VALUES = 500_000


def thread_count() -> int:
    """Return PYBRAINMIX_THREADS, or else the number of cores that this process may use."""
    if setting := os.environ.get("PYBRAINMIX_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise ValueError(f"PYBRAINMIX_THREADS must be a positive integer, not {setting!r}.")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


def in_threads(work: Callable[[S], T], items: Sequence[S], label: str) -> Iterator[T]:
    """Yield `work(item)` in order, holding few results at once and BLAS to one thread each."""

    def results() -> Iterator[T]:
        threads = min(thread_count(), len(items))
        if threads <= 1:
            yield from map(work, items)
            return
        with ThreadPoolExecutor(threads) as pool:
            pending: deque[Future[T]] = deque()
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > 2 * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    with _blas().limit(limits=1, user_api="blas"):
        yield from progress(results(), len(items), label)


def spans(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into slices of at most `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def sample_blocks(n_samples: int, n_probes: int) -> list[slice]:
    """Return the blocks of rows in which a matrix is processed by sample."""
    return spans(n_samples, max(1, _SAMPLE_BLOCK_VALUES // max(1, n_probes)))


def probe_block_size(n_samples: int) -> int:
    """Return how many probes make a block that stays in the processor's cache."""
    return int(np.clip(_PROBE_BLOCK_VALUES // max(1, n_samples), 1024, 8192))


def over_samples(kernel: Callable[..., T], *matrices: Matrix, label: str) -> Iterator[T]:
    """Yield `kernel(rows, *blocks)` for each block of whole samples, in order."""
    return in_threads(
        lambda rows: kernel(rows, *(matrix[rows] for matrix in matrices)),
        sample_blocks(*matrices[0].shape),
        label,
    )


def transform_samples(
    kernel: Callable[..., None], *matrices: Matrix, outputs: int, label: str
) -> list[Matrix]:
    """Return new float32 matrices, which `kernel(rows, *blocks, *output_blocks)` fills."""
    results = [np.empty(matrices[0].shape, np.float32) for _ in range(outputs)]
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
    return in_threads(
        lambda i: kernel(i, take_probes(matrix, columns[i])), range(len(columns)), label
    )


def take_probes(matrix: Matrix, columns: slice | Array) -> Array:
    """Return some columns in memory. The result may be a view: do not write to it."""
    if isinstance(columns, slice) or not matrix.flags.c_contiguous:
        return np.asarray(matrix[:, columns])
    return np.asarray(matrix).take(columns, axis=1)


def select(matrix: Matrix, rows: Array, columns: Array) -> Matrix:
    """Return a new matrix of these rows and columns, given by position."""
    source = np.asarray(matrix)
    result = np.empty((len(rows), len(columns)), source.dtype)

    def copy(block: slice) -> None:
        for row, out in zip(rows[block], result[block], strict=True):
            source[row].take(columns, out=out, mode="clip")

    deque(in_threads(copy, sample_blocks(*result.shape), "Selecting"), maxlen=0)
    return result
