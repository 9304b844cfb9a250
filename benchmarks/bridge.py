"""The bridge beside rpy2's default converters, and read_rds beside readRDS, in one run.

python -m benchmarks.bridge [--probes 865000] [--samples 100]
"""

import argparse
import gc
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import rpy2.robjects as ro
from anndata import AnnData
from rpy2.robjects import numpy2ri, pandas2ri

import pybrainmix as pbm

DEFAULTS = ro.default_converter + numpy2ri.converter + pandas2ri.converter
REPEATS = 3


def megabytes(field: str) -> float:
    """Read one of Linux's memory figures for this process."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1000


def measure(work: Callable[[], object]) -> tuple[float, float]:
    """Return the best time, and how far the memory in use rose at its peak."""
    times = []
    for _ in range(REPEATS):
        gc.collect()
        ro.r("invisible(gc())")
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
        before, start = megabytes("VmRSS"), time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
        del result
    return min(times), megabytes("VmHWM") - before


def compare(label: str, ours: Callable[[], object], peer: Callable[[], object]) -> None:
    (time_a, peak_a), (time_b, peak_b) = measure(ours), measure(peer)
    print(
        f"| {label} | {time_a:.2f} s, {peak_a:,.0f} MB | {time_b:.2f} s, {peak_b:,.0f} MB "
        f"| {time_b / time_a:.1f} |",
        flush=True,
    )


def default_to_r(adata: AnnData, dtype: type[np.floating]) -> object:
    """Convert by rpy2's rules, which drop the names, and so add those by hand."""
    with DEFAULTS.context() as converter:
        matrix = converter.py2rpy(adata.X.T.astype(dtype, copy=False))
    names = [ro.StrVector(adata.var_names), ro.StrVector(adata.obs_names)]
    matrix.do_slot_assign("dimnames", ro.rinterface.ListSexpVector(names))
    return matrix


def default_from_r(matrix: ro.Sexp, *, named: bool) -> object:
    with DEFAULTS.context() as converter:
        values = converter.rpy2py(matrix)
        if not named:
            return values
        probes, samples = (converter.rpy2py(names) for names in matrix.do_slot("dimnames"))
    obs, var = pd.DataFrame(index=samples), pd.DataFrame(index=probes)
    return AnnData(values.T.astype(np.float32), obs=obs, var=var)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--probes", type=int, default=865_000)
    parser.add_argument("--samples", type=int, default=100)
    size = parser.parse_args()
    adata = AnnData(
        np.random.default_rng(0).random((size.samples, size.probes), np.float32),
        obs=pd.DataFrame(index=[f"sample{i}" for i in range(size.samples)]),
        var=pd.DataFrame(index=[f"cg{i:08d}" for i in range(size.probes)]),
    )
    print(f"{size.probes:,} × {size.samples}: {adata.X.nbytes / 1e6:,.0f} MB, twice that in R\n")
    print("| Work | pybrainmix | Peer | Times as fast |\n|---|---|---|---|")

    def export() -> ro.Sexp:
        return pbm.r.from_anndata(adata, cls="matrix")

    compare("To R, against rpy2", export, lambda: default_to_r(adata, np.float32))
    compare("To R, against rpy2 given doubles", export, lambda: default_to_r(adata, np.float64))
    matrix = export()

    def load() -> AnnData:
        return pbm.r.to_anndata(matrix)

    compare("From R, against rpy2", load, lambda: default_from_r(matrix, named=True))
    compare("From R, against rpy2's bare array", load, lambda: default_from_r(matrix, named=False))

    with tempfile.TemporaryDirectory() as folder:
        path = str(Path(folder, "betas.rds"))
        for label, compress in (("uncompressed", False), ("gzip", True)):
            ro.rinterface.baseenv["saveRDS"](matrix, path, compress=compress)
            compare(
                f"read_rds, {label}, against readRDS",
                lambda: pbm.io.read_rds(path),
                lambda: ro.rinterface.baseenv["readRDS"](path),
            )


if __name__ == "__main__":
    main()
