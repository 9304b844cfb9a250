"""Timing work in a fresh process, so that its peak memory is its own."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

ROOT = Path(__file__).parents[1]
# As it is now, since starting a Dask cluster changes the allocator's settings in it.
ENVIRONMENT = {**os.environ, "PYTHONPATH": str(ROOT), "PYTHONWARNINGS": "ignore"}


class Cost(NamedTuple):
    seconds: float = np.nan
    megabytes: float = np.nan


def process(*command: object, reports_time: bool = False) -> Cost:
    """Run a command. If it `reports_time`, its last word is the seconds that the work took."""
    # A child starts with its parent's peak memory, so a small go-between starts the command.
    go_between = (
        "import resource, subprocess, sys; code = subprocess.call(sys.argv[1:]); "
        "print('', resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(code)"
    )
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-S", "-c", go_between, *map(str, command)],
        capture_output=True,
        text=True,
        env=ENVIRONMENT,
    )
    seconds = time.perf_counter() - start
    if done.returncode:
        raise RuntimeError(f"{command} failed:\n{done.stderr[-2000:]}")
    *words, peak = done.stdout.split()
    seconds = float(words[-1]) if reports_time else seconds
    megabytes = int(peak) / (2**20 if sys.platform == "darwin" else 2**10)
    return Cost() if np.isnan(seconds) else Cost(seconds, megabytes)


def fresh(module: str, function: str, *arguments: object, python: str = sys.executable) -> Cost:
    """Call a function of this package, which returns seconds, in a new interpreter."""
    code = f"import sys, benchmarks.{module} as m; print('', m.{function}(*sys.argv[1:]))"
    return process(python, "-c", code, *arguments, reports_time=True)


def median_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """Time some work in this process."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds))
