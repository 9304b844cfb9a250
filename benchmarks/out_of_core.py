"""Time and memory of `pybrainmix run`, in memory and out of core, as the cohort grows.

    python -m benchmarks.out_of_core DATA SCRATCH [--input betas|idat] [--samples 150 500 1500]

The cohorts have the real 450K layout. 1,500 samples need 8 GB in SCRATCH as betas and 45 GB as
IDAT files. "1 worker" and "2 workers" are single-threaded processes under a scheduler on loopback;
their memory is the client's alone.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import pandas as pd
from distributed import LocalCluster

import pybrainmix as pbm
from benchmarks.measure import Cost, process

MODES = "in memory", "out of core", "1 worker", "2 workers"


def run(source: Path, manifest: Path, mode: str) -> Cost:
    with tempfile.TemporaryDirectory(dir=source.parent) as out:
        command = [sys.executable, "-m", "pybrainmix", "run", source, "--out", out]
        command += ["--variable", "diagnosis", "--covariates", "age,sex", "--manifest", manifest]
        if "worker" not in mode:
            return process(*command, "--" + mode.replace(" ", "-"))
        options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
        with LocalCluster(n_workers=int(mode[0]), **options) as cluster:
            return process(*command, "--scheduler", cluster.scheduler_address)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--input", choices=["betas", "idat"], default="betas")
    parser.add_argument("--samples", type=int, nargs="+", default=[150, 500, 1500])
    parser.add_argument("--modes", nargs="+", choices=MODES, default=MODES)
    arguments = parser.parse_args()
    manifest, rows = arguments.data / "manifests/450k.csv.gz", {}
    for n in arguments.samples:
        with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
            source = Path(folder, "input")
            study = pbm.datasets.simulate(n, manifest=manifest, panel="brain-1-anova")
            if arguments.input == "idat":
                study.write_idat(source)
            else:
                pbm.io.write_zarr(study.betas(), source)
            for mode in arguments.modes:
                rows[n, mode] = run(source, manifest, mode)
                print(n, mode, rows[n, mode], file=sys.stderr)
    print(pd.DataFrame(rows, Cost._fields).T.unstack().round(1).to_string())


if __name__ == "__main__":
    main()
