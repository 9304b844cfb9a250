"""Time and memory of every public step as the cohort grows, and what users wait for besides.

    python -m benchmarks.scaling [--probes 865000] [--samples 12 96] [--engine r]

Each cell is seconds, and the peak of what the step allocates in NumPy and Python as a multiple of
the betas' size. Tracing that memory takes a second run of each step.
"""

import argparse
import sys
import tempfile
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

import pybrainmix as pbm
from benchmarks.measure import median_seconds, process
from pybrainmix._core.manifest import illumina
from pybrainmix.workflow.outputs import write_csv

Step = tuple[str, Callable[[], object]]
PYBRAINMIX = sys.executable, "-m", "pybrainmix"


def alias(adata: AnnData) -> AnnData:
    """Return a container that a step may change, without copying the matrices."""
    layers = {name: adata.layers[name] for name in adata.layers if name}
    return AnnData(
        adata.X, adata.obs, adata.var, dict(adata.uns), obsm=dict(adata.obsm), layers=layers
    )


def preprocessing(study: pbm.datasets.Simulation, folder: Path, engine: str) -> Iterator[Step]:
    study.write_idat(folder / "plain")
    study.write_idat(folder / "gzipped", gzip=True)
    manifest = folder / "plain/manifest.csv"
    yield "first manifest parse", partial(illumina._parse, manifest)
    for name in ("plain", "gzipped"):
        read = partial(pbm.io.read_idat, folder / name, manifest=study.manifest, engine=engine)
        yield f"read_idat, {name}", read
    raw = study.raw()
    yield "pfilter", partial(pbm.pp.pfilter, raw, engine=engine)
    yield "dasen", lambda: pbm.pp.dasen(alias(raw), engine=engine)
    if engine == "native":
        yield "qc", lambda: pbm.pp.qc(alias(raw))
        for step in (pbm.pp.adjusted_dasen, pbm.pp.noob, pbm.pp.funnorm, pbm.pp.bmiq):
            yield step.__name__, lambda step=step: step(alias(raw))
        yield (
            "filter_probes",
            partial(pbm.pp.filter_probes, raw, cross_hybridising=False, snps=False),
        )
        yield "collapse_replicates", partial(pbm.pp.collapse_replicates, raw)
        pbm.pp.noob(raw)
        yield "dasen after noob", lambda: pbm.pp.dasen(alias(raw))


def analysis(study: pbm.datasets.Simulation, folder: Path) -> Iterator[Step]:
    adata = study.betas()
    reference = study.sorted(adata.n_obs // 3).betas()
    yield "check_sorting", partial(pbm.pp.check_sorting, reference, "cell_type")
    yield "panels.train", partial(pbm.panels.train, reference, "cell_type")
    yield "merge", partial(pbm.pp.merge, adata, reference, mask=False)
    del reference
    yield "deconvolve", partial(pbm.tl.deconvolve, adata, study.panel)
    yield "associate", partial(pbm.tl.associate, adata, "diagnosis")
    yield "drivers", partial(pbm.tl.drivers, adata)

    rng = np.random.default_rng(0)
    many = [f"z{i}" for i in range(min(adata.n_obs // 6, 20))]
    adata.obs[many] = rng.normal(size=(adata.n_obs, len(many)))
    adata.obs["pair"] = [f"p{i // 2}" for i in range(adata.n_obs)]
    sites, regions = (
        partial(f, adata, "diagnosis") for f in (pbm.tl.differential, pbm.tl.bumphunt)
    )
    table = sites()
    yield "meta_analyze, 3 cohorts", partial(pbm.tl.meta_analyze, [table] * 3)
    fits = [pbm.tl.fit(adata[i::2].copy(), "age") for i in (0, 1)]
    yield "meta_regions, 2 halves", partial(pbm.tl.meta_regions, fits)
    yield "writing sites.csv.gz", partial(write_csv, table, folder / "sites.csv.gz")
    yield "calibrate", partial(pbm.tl.calibrate, adata, "diagnosis")
    yield "bumphunt, bumphunter", partial(regions, method="bumphunter", n_resamples=100)
    for gaps in ("", ", 2% missing"):
        yield f"differential, ols{gaps}", partial(sites, method="ols")
        yield f"differential{gaps}", sites
        yield f"differential, many covariates{gaps}", partial(sites, covariates=many)
        yield f"differential, blocks{gaps}", partial(sites, block="pair")
        yield f"bumphunt{gaps}", regions
        for row in adata.X:
            row[rng.random(len(row)) < 0.02] = np.nan


def cell(work: Callable[[], object], size: int) -> str:
    seconds = median_seconds(work, 1)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{seconds:.2f} s, {peak / size:.1f}×"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--probes", type=int, default=100_000)
    parser.add_argument("--samples", type=int, nargs="+", default=[12, 96, 960])
    parser.add_argument("--engine", default="native")
    arguments, table = parser.parse_args(), {}
    warnings.simplefilter("ignore")
    for n in arguments.samples:
        study, column = pbm.datasets.simulate(n, arguments.probes), table.setdefault(n, {})
        with tempfile.TemporaryDirectory() as path:
            folder = Path(path)
            groups = [preprocessing(study, folder, arguments.engine), analysis(study, folder)]
            for steps in groups if arguments.engine == "native" else groups[:1]:
                for name, work in steps:
                    column[name] = cell(work, 4 * n * arguments.probes)
            study.panel.write(folder / "panel.json")
            given = [folder / "plain", "--manifest", folder / "plain/manifest.csv", "--force"]
            given += ["--engine", arguments.engine, "--out", folder / "out"]
            panel = "--panel", folder / "panel.json"
            for command in (
                ["qc"],
                ["deconvolve", *panel],
                ["run", *panel, "--variable", "diagnosis"],
            ):
                cost = process(*PYBRAINMIX, *command, *given)
                column[f"pybrainmix {command[0]}"] = (
                    f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB"
                )
    print(pd.DataFrame(table).to_string())
    for label, command in {
        "import pybrainmix": (sys.executable, "-c", "import pybrainmix"),
        "import pybrainmix.tl": (sys.executable, "-c", "import pybrainmix.tl"),
        "pybrainmix --help": (*PYBRAINMIX, "--help"),
    }.items():
        print(f"{label}: {np.median([process(*command).seconds for _ in range(5)]):.2f} s")


if __name__ == "__main__":
    main()
