"""What `blocks` does for Dask arrays. The kernels are the same; Dask runs them.

A task takes a band of whole samples or a strip of whole probes. Bands are transformed lazily.
Strips are read straight from tiles, so a matrix that is not in suitable tiles is first written to
a scratch store; that way no step ever needs an all-to-all rechunk in memory.
"""

import ctypes
import os
import platform
import shutil
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import groupby, pairwise
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, TypeVar
from uuid import uuid4
from weakref import WeakValueDictionary, finalize

import numpy as np

from pybrainmix._core.compute import threads
from pybrainmix._core.compute.threads import spans
from pybrainmix._core.compute.tiles import BAND, Picked, Tiles, read_columns, strip_width
from pybrainmix._core.messages import progress
from pybrainmix._stats import Array

try:
    import dask
    import dask.array as da
except ImportError as error:
    raise ImportError(
        "Data larger than memory needs Dask. Install pybrainmix with the extra [dask]."
    ) from error

T = TypeVar("T")
Lazy = Any

_TASKS_PER_THREAD = 6
# Tiles up to this many times too tall or too wide cost less to reread than to rewrite.
_OVERSIZE = 4
_DASKS_TRIMMING = "MALLOC_TRIM_THRESHOLD_", "65536"
# M_MMAP_THRESHOLD and M_TRIM_THRESHOLD, at the sizes up to which glibc raises them by itself.
_ALLOCATOR = {-3: 2**25, -1: 2**26}

_stored: WeakValueDictionary[str, Tiles] = WeakValueDictionary()
_spills: dict[str, Tiles] = {}
_picked: dict[str, Picked] = {}


def from_tiles(tiles: Tiles) -> Lazy:
    """Return a Dask array that reads the tiles, in bands where they allow it."""
    chunks = (BAND, -1) if tiles.tile[0] <= _OVERSIZE * BAND else tiles.tile
    name = f"tiles-{uuid4().hex}"
    _stored[name] = tiles
    meta = np.empty((0, 0), tiles.dtype)
    return da.from_array(tiles, chunks, name=name, meta=meta, fancy=False, asarray=False)


def folders_read(matrix: Lazy) -> list[Path]:
    """Return the arrays on disk from which a matrix is computed."""
    return [tiles.path for name, tiles in list(_stored.items()) if name in matrix.dask.layers]


def follow(old: Path, new: Path) -> None:
    """Point the arrays that read from a folder to the place where it has been moved."""
    for tiles in list(_stored.values()):
        if tiles.path.is_relative_to(old):
            tiles.path = new / tiles.path.relative_to(old)


def _task(function: Callable[..., Any], *arguments: Any) -> Any:
    return dask.delayed(_call)(function, *arguments)


def _shared(value: object) -> Any:
    """Wrap what many tasks use, so that it stands in the graph once."""
    return dask.delayed(value, name=f"shared-{uuid4().hex}", traverse=False)


def _call(function: Callable[..., T], *arguments: Any) -> T:
    _reuse_freed_memory()
    return function(*arguments)


@cache
def _reuse_freed_memory() -> None:
    """Undo Dask's default for its workers, under which each temporary array gets fresh pages."""
    if _DASKS_TRIMMING in os.environ.items() and platform.libc_ver()[0] == "glibc":
        for setting, size in _ALLOCATOR.items():
            ctypes.CDLL(None).mallopt(setting, size)


def run(tasks: Sequence[Any], label: str) -> Iterator[Any]:
    """Yield the tasks' results in order, from the active client or else from local threads."""
    try:
        width = max(1, sum(sys.modules["distributed"].get_client().nthreads().values()))
        # A kernel's tables, such as dasen's curves, make a graph large, and that is intended.
        scheduler, settings = None, {"distributed.admin.large-graph-warning-threshold": "1GB"}
    except (KeyError, ValueError):
        width, settings = threads.thread_count(), {}
        scheduler = dask.config.get("scheduler", "threads")

    def results() -> Iterator[Any]:
        # In batches, so that results never pile up.
        for batch in spans(len(tasks), _TASKS_PER_THREAD * width):
            with threads.one_blas_thread(), ThreadPoolExecutor(width) as pool:
                options = {"scheduler": scheduler, "num_workers": width} if scheduler else {}
                # Dask's own pool would go on writing after an interruption, into a removed draft.
                options |= {"pool": pool} if scheduler == "threads" else {}
                with dask.config.set(settings):
                    done = dask.compute(*tasks[batch], **options)
            yield from done

    return progress(results(), len(tasks), label)


def for_each(work: Callable[[T], None], items: Sequence[T], label: str) -> None:
    """Run `work` on each item for its effect."""
    shared = _shared(work)
    deque(run([_task(shared, item) for item in items], label), maxlen=0)


def _in_bands(matrix: Lazy) -> Lazy:
    """Return the matrix in chunks of a few whole samples."""
    if max(matrix.chunks[0]) > _OVERSIZE * BAND and matrix.numblocks[1] > 1:
        matrix = from_tiles(_spill(matrix))
    return matrix.rechunk({1: -1} if max(matrix.chunks[0]) <= BAND else (BAND, -1))


def _bands(matrices: Sequence[Any]) -> list[tuple[slice, list[Any]]]:
    """Return the rows of each band, and each matrix's part of it."""
    lazy = {i: _in_bands(m) for i, m in enumerate(matrices) if isinstance(m, da.Array)}
    heights = next(iter(lazy.values())).chunks[0]
    rows = [slice(*pair) for pair in pairwise(np.cumsum([0, *heights]).tolist())]
    parts = [
        lazy[i].rechunk({0: heights}).to_delayed(optimize_graph=False).ravel()
        if i in lazy
        else [matrix[band] for band in rows]
        for i, matrix in enumerate(matrices)
    ]
    return [(band, blocks) for band, *blocks in zip(rows, *parts, strict=True)]


def over_samples(kernel: Callable[..., T], matrices: Sequence[Any], label: str) -> Iterator[T]:
    shared = _shared(kernel)
    return run([_task(shared, rows, *parts) for rows, parts in _bands(matrices)], label)


def _fill(kernel: Callable[..., None], outputs: int, rows: slice, *blocks: Array) -> list[Array]:
    results = [np.empty(blocks[0].shape, np.float32) for _ in range(outputs)]
    kernel(rows, *blocks, *results)
    return results


def _stack(bands: Iterable[tuple[Any, int]], width: int, dtype: Any) -> Lazy:
    meta = np.empty((0, 0), dtype)
    parts = [da.from_delayed(task, (height, width), meta=meta) for task, height in bands]
    return da.concatenate(parts) if parts else da.empty((0, width), dtype=dtype)


def transform_samples(
    kernel: Callable[..., None], matrices: Sequence[Any], outputs: int
) -> list[Lazy]:
    shared, width = _shared(kernel), matrices[0].shape[1]
    filled = [
        (_task(_fill, shared, outputs, rows, *parts), rows.stop - rows.start)
        for rows, parts in _bands(matrices)
    ]
    return [_stack(((task[i], n) for task, n in filled), width, np.float32) for i in range(outputs)]


def _pick(block: Array, rows: Array, columns: Array) -> Array:
    return (block if np.array_equal(rows, np.arange(len(block))) else block[rows]).take(columns, 1)


def select(matrix: Lazy, rows: Array, columns: Array) -> Lazy:
    bands, shared = _bands([matrix]), _shared(columns)
    owner = np.searchsorted([band.stop for band, _ in bands], rows, "right")
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    picked = []
    for start, some in zip(starts, np.split(rows, starts[1:]), strict=False):
        band, (block,) = bands[owner[start]]
        picked.append((_task(_pick, block, some - band.start, shared), len(some)))
    result = _stack(picked, len(columns), matrix.dtype)
    # Where it keeps most of a stored matrix, as a mask does, its strips can be read from there.
    tiles, steps = _fitting_tiles(matrix), np.diff(columns)
    is_most = 2 * len(rows) * len(columns) > matrix.size
    if tiles is not None and is_most and ((steps > 0) & (steps <= tiles.tile[1])).all():
        _picked[result.name] = Picked(tiles, rows, columns)
        finalize(result, _picked.pop, result.name, None)
    return result


def take_probes(matrix: Lazy, columns: slice | Array) -> Array:
    wanted, rows = np.arange(matrix.shape[1])[columns], np.arange(matrix.shape[0])
    result = np.empty((matrix.shape[0], len(wanted)), matrix.dtype)
    if isinstance(source := _in_strips(matrix), Picked):
        rows, wanted = source.rows, source.columns[wanted]
    tiles = source.tiles if isinstance(source, Picked) else source
    strip = wanted // tiles.tile[1]
    places = [np.flatnonzero(strip == each) for each in np.unique(strip)]
    tasks = [_task(read_columns, _shared(tiles), wanted[place]) for place in places]
    for place, values in zip(places, run(tasks, "Reading probes"), strict=True):
        result[:, place] = values[rows]
    return result


def over_probes(
    kernel: Callable[[int, Array], T], matrix: Lazy, columns: Sequence[Any], label: str
) -> Iterator[T]:
    if all(isinstance(block, slice) for block in columns):
        tiles = _in_strips(matrix)
    else:
        # Probes from all over the array, such as neighbours in the genome: put them in order.
        order = np.concatenate(columns)
        ordered = select(matrix, np.arange(matrix.shape[0]), order)
        tiles = _spill(ordered, of=matrix, key=dask.base.tokenize(matrix.name, order))
        columns = [slice(*pair) for pair in pairwise(np.cumsum([0, *map(len, columns)]).tolist())]
    shared, source, width = _shared(kernel), _shared(tiles), strip_width(matrix.shape[0])
    strips = groupby(enumerate(columns), lambda block: block[1].start // width)
    tasks = [_task(_work_on_strip, shared, source, list(blocks)) for _, blocks in strips]
    for results in run(tasks, label):
        yield from results


def _work_on_strip(
    kernel: Callable[[int, Array], T], tiles: Tiles | Picked, blocks: list[tuple[int, slice]]
) -> list[T]:
    first = min(block.start for _, block in blocks)
    strip = tiles[:, first : max(block.stop for _, block in blocks)]
    return [kernel(i, strip[:, block.start - first : block.stop - first]) for i, block in blocks]


def _fitting_tiles(matrix: Lazy) -> Tiles | None:
    tiles = _stored.get(matrix.name)
    fits = tiles is not None and tiles.tile[1] <= _OVERSIZE * strip_width(matrix.shape[0])
    return tiles if fits else None


def _in_strips(matrix: Lazy) -> Tiles | Picked:
    return _fitting_tiles(matrix) or _picked.get(matrix.name) or _spill(matrix)


def _spill(matrix: Lazy, *, of: Lazy = None, key: str | None = None) -> Tiles:
    """Return the matrix in scratch tiles, which last as long as it, or else `of`, does."""
    key = key or matrix.name
    if key not in _spills or not _spills[key].path.is_dir():
        folder = mkdtemp(prefix="pybrainmix-", dir=os.environ.get("PYBRAINMIX_SCRATCH"))
        tiles = Tiles.create(Path(folder, "matrix"), matrix.shape, matrix.dtype)
        remove = finalize(tiles, shutil.rmtree, folder, ignore_errors=True)
        try:
            store({tiles: matrix}, "Rearranging")
        except BaseException:
            remove()
            raise
        _spills[key] = tiles
        finalize(matrix if of is None else of, _spills.pop, key, None)
    return _spills[key]


def _write(tiles: Tiles, rows: slice, columns: slice, block: Array) -> None:
    tiles[rows, columns] = block


def store(targets: Mapping[Tiles, Lazy], label: str) -> None:
    """Write matrices, band by band across all of them, so that shared work is done once."""
    tasks = []
    for tiles, given in targets.items():
        shared = _shared(tiles)
        if isinstance(given, np.ndarray):  # Dask would begin by copying it.
            for rows in spans(len(given), tiles.tile[0]):
                task = _task(_write, shared, rows, slice(None), _shared(given[rows]))
                tasks.append(((rows.start, 0), task))
            continue
        matrix = (
            given if isinstance(given, da.Array) else da.from_array(given, (BAND, -1), name=False)
        )
        # Whole tiles for each task, in a shape near that of the chunks, so that little moves.
        sizes = [
            -(-max(have) // step) * step
            for have, step in zip(matrix.chunks, tiles.tile, strict=True)
        ]
        parts = matrix.rechunk(tuple(sizes)).to_delayed(optimize_graph=False)
        for rows, band in zip(spans(matrix.shape[0], sizes[0]), parts, strict=False):
            for columns, part in zip(spans(matrix.shape[1], sizes[1]), band, strict=False):
                tasks.append(
                    ((rows.start, columns.start), _task(_write, shared, rows, columns, part))
                )
    tasks.sort(key=lambda task: task[0])
    together = [[task for _, task in group] for _, group in groupby(tasks, lambda task: task[0])]
    deque(run(together, label), maxlen=0)
