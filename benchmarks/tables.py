"""Time `io.read_table` beside `pandas.read_csv`, each in a process of its own.

Each table is read with its probes in rows, and with its samples in rows.

python -m benchmarks.tables [probes] [samples]
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from pybrainmix.io import read_table

READERS = {"pandas.read_csv": lambda path: pd.read_csv(path, index_col=0), "read_table": read_table}


def write(path: Path, n_probes: int, n_samples: int, digits: int) -> None:
    rng = np.random.default_rng(0)
    columns = {f"s{i}": rng.random(n_probes).round(digits) for i in range(n_samples)}
    csv.write_csv(pa.table({"ID_REF": [f"cg{i:08d}" for i in range(n_probes)], **columns}), path)


def write_turned(path: Path, turned: Path) -> None:
    table = csv.read_csv(path)
    with turned.open("w") as file:
        for name in table.column_names:
            print(name, ",".join(table[name].cast(pa.string()).to_pylist()), sep=",", file=file)


def measure(reader: str, path: Path) -> tuple[float, float, float]:
    """Return the seconds on the clock and on the processor, and the peak memory in MB."""
    clock, processor = time.perf_counter(), time.process_time()
    READERS[reader](path)
    seconds = time.perf_counter() - clock, time.process_time() - processor
    unit = 1e6 if sys.platform == "darwin" else 1e3
    return *seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def main(n_probes: int = 865_000, n_samples: int = 50) -> None:
    fresh = ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1)
    with tempfile.TemporaryDirectory() as folder, fresh:
        path, turned = Path(folder, "betas.csv"), Path(folder, "turned.csv")
        for digits in (4, 15):
            fresh.submit(write, path, n_probes, n_samples, digits).result()
            print(
                f"{n_probes:,} × {n_samples}, {digits} digits, {path.stat().st_size / 1e6:.0f} MB"
            )
            results = [fresh.submit(measure, reader, path).result() for reader in READERS]
            for reader, (seconds, cpu, memory) in zip(READERS, results, strict=True):
                print(f"  {reader:16} {seconds:5.2f} s {cpu:5.2f} CPU s {memory:6.0f} MB")
            speed, _, memory = np.divide(*results)
            print(f"  {speed:.1f} times as fast, in {1 / memory:.0%} of the memory")
            fresh.submit(write_turned, path, turned).result()
            seconds, cpu, memory = fresh.submit(measure, "read_table", turned).result()
            print(f"  {'samples in rows':16} {seconds:5.2f} s {cpu:5.2f} CPU s {memory:6.0f} MB")
            print(f"  {cpu / results[1][1]:.1f} times the CPU time of probes in rows")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
