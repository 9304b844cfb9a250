"""Work on several threads."""

import threading
import time

import pytest

from pybrainmix._core.compute import threads


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setenv("PYBRAINMIX_THREADS", "2")


def test_pools_that_run_at_once_share_the_cores():
    working, seen = set(), []

    def work(_):
        working.add(threading.get_ident())
        time.sleep(0.002)
        seen.append(len(working))
        working.remove(threading.get_ident())

    def pool():
        threads.for_each(work, range(20), "")

    with threads.alongside(pool, pool):
        pool()
    assert (len(seen), max(seen)) == (60, 2)


def test_a_pool_within_a_pool_finishes():
    def total(n):
        return sum(threads.in_threads(abs, range(n), ""))

    assert list(threads.in_threads(total, range(3, 7), "")) == [3, 6, 10, 15]


@pytest.mark.parametrize("count", ["1", "2"])
def test_side_jobs_give_their_results_and_their_errors(monkeypatch, count):
    monkeypatch.setenv("PYBRAINMIX_THREADS", count)
    with threads.alongside(lambda: "a", lambda: "b") as done:
        pass
    assert done == ["a", "b"]
    with pytest.raises(ZeroDivisionError), threads.alongside(lambda: 1 / 0):
        pass
