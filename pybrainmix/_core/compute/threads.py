"""Using every core, or as many as PYBRAINMIX_THREADS allows."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache, partial
from operator import length_hint
from threading import Semaphore
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from pybrainmix._core.messages import progress

S = TypeVar("S")
T = TypeVar("T")

_is_worker = ContextVar("is_worker", default=False)


def thread_count() -> int:
    """Return PYBRAINMIX_THREADS, or else the number of cores that this process may use."""
    if setting := os.environ.get("PYBRAINMIX_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise ValueError(f"PYBRAINMIX_THREADS must be a positive integer, not {setting!r}.")
        return int(setting)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (its own BLAS must be loaded to be found)

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread, as a context or a decorator.

    Blocks are spread over the cores already, and between them the matrices are so small that
    BLAS's threads cost more than they give.
    """
    with _blas().limit(limits=1, user_api="blas"):
        yield


@cache
def _cores(setting: str | None) -> AbstractContextManager[Any]:
    """Return what holds all pools together to PYBRAINMIX_THREADS, where that is set."""
    return Semaphore(int(setting)) if setting else nullcontext()


def _in_turn(cores: AbstractContextManager[Any], work: Callable[[S], T], item: S) -> T:
    _is_worker.set(True)
    with cores:
        return work(item)


def in_threads(work: Callable[[S], T], items: Iterable[S], label: str) -> Iterator[T]:
    """Yield `work(item)` in order, holding few results at once and BLAS to one thread each."""
    count = length_hint(items)

    def results() -> Iterator[T]:
        threads = thread_count()
        if 1 in (threads, count) or _is_worker.get():
            yield from map(work, items)
            return
        turn = partial(_in_turn, _cores(os.environ.get("PYBRAINMIX_THREADS")), work)
        with ThreadPoolExecutor(threads) as pool:
            pending: deque[Future[T]] = deque()
            for item in items:
                pending.append(pool.submit(turn, item))
                if len(pending) > 2 * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    with one_blas_thread():
        yield from progress(results(), count, label)


def for_each(work: Callable[[S], None], items: Sequence[S], label: str) -> None:
    """Run `work` on each item, for its effect."""
    deque(in_threads(work, items, label), maxlen=0)


@contextmanager
def alongside(*jobs: Callable[[], Any]) -> Iterator[list[Any]]:
    """Do each job on a thread of its own while the block runs, and wait for them at its end.

    The list that is yielded then holds their results.
    """
    results: list[Any] = []
    if thread_count() == 1:
        yield results
        results += [job() for job in jobs]
        return
    # Held here, BLAS's limit is restored whichever thread ends last.
    with one_blas_thread(), ThreadPoolExecutor(max(len(jobs), 1)) as pool:
        pending = [pool.submit(copy_context().run, job) for job in jobs]
        yield results
        results += [future.result() for future in pending]


def spans(length: int, size: int) -> list[slice]:
    """Cut `range(length)` into slices of at most `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]
