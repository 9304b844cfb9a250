"""Time each step beside its peer, on simulated samples with the real 450K layout.

    python -m benchmarks.speed DATA [--only WORD ...] [--samples 96] [--mepylome PYTHON]
                               [--against CHECKOUT]

DATA is the folder of public data. Each figure comes from a process of its own; times leave out
imports and the loading of inputs, and peak memory includes them. A peer that is not installed is
skipped. R's part takes about a quarter of an hour. The peer of the command `run` is that of another
checkout, and its time includes the imports.
"""

import argparse
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import anndata
import numpy as np
import pandas as pd

import pybrainmix as pbm
from benchmarks.measure import ROOT, Cost, fresh, median_seconds, process
from pybrainmix._core.compute.threads import thread_count
from pybrainmix._core.genome import genome_order

LEGACY = {"model": "M1", "method": "bumphunter", "n_resamples": 100}
# Our function, the number of probes if not all, and its options.
MODELS = {
    "ols": ("differential", None, {"method": "ols"}),
    "calibrated": ("differential", None, {}),
    "three_types": ("differential", 100_000, {"method": "ols", "cell_types": "all"}),
    "regions": ("bumphunt", None, {"n_resamples": 100}),
    "own_cutoff": ("bumphunt", None, LEGACY),
    "locfit": (
        "bumphunt",
        8552,
        LEGACY | {"n_resamples": 10, "cutoff": 0.02, "smoother": "locfit"},
    ),
}
# What is timed: our step, and the peer's.
ROWS = {
    "Read, pfilter, dasen": ("native", "preprocess"),
    "Read, pfilter, dasen, overwriting": ("overwrite", "preprocess"),
    "The R engine": ("r", "preprocess"),
    "IDAT files to raw betas": ("read", "mepylome:raw"),
    "noob": ("noob", "mepylome:noob"),
    "M2, ols": ("ols", "limma"),
    "M2, calibrated": ("calibrated", "limma"),
    "Three cell types, 100,000 probes": ("three_types", "celldmc"),
    "Regions, own cutoff": ("own_cutoff", "own_cutoff"),
    "Regions, calibrated M2": ("regions", "own_cutoff"),
    "Regions, locfit, 8,552 probes": ("locfit", "locfit"),
    "M2, 4 million probes × 32": ("tiling", None),
    "The command run": ("command", None),
}


def prepare(folder: Path, manifest: Path, n_samples: int) -> None:
    """Write the IDAT files, and their betas sorted along the genome for both languages."""
    study = pbm.datasets.simulate(n_samples, manifest=manifest, panel="brain-1-anova")
    study.write_idat(folder / "idats")
    adata = study.betas()
    adata = adata[:, genome_order(adata.var, 500).columns].copy()
    pbm.tl.deconvolve(adata, study.panel)
    adata.obs["case"] = (adata.obs["diagnosis"] == "case").astype(int)
    adata.write_h5ad(folder / "betas.h5ad")
    adata.X.tofile(folder / "betas.f32")
    adata.var[["chrom", "pos"]].to_csv(folder / "probes.csv")
    adata.obs[["case"]].join(adata.obsm["proportions"]).to_csv(folder / "samples.csv")
    pbm.io.read_idat(folder / "idats", manifest=folder / "idats/manifest.csv")


def ours(step: str, path: str) -> float:
    """Return the seconds for one of our steps."""
    folder = Path(path)
    read = partial(pbm.io.read_idat, folder / "idats", manifest=folder / "idats/manifest.csv")

    def preprocess() -> None:
        engine = "r" if step == "r" else "native"
        options = {"engine": engine, "overwrite": step == "overwrite"}
        pbm.pp.dasen(pbm.pp.pfilter(read(engine=engine), **options), **options)

    if step in ("native", "overwrite", "r"):
        return median_seconds(preprocess, 1 if step == "r" else 5)
    if step == "read":
        return median_seconds(read, 5)
    if step == "noob":
        return float(np.median([median_seconds(partial(pbm.pp.noob, read()), 1) for _ in range(3)]))
    if step == "tiling":
        adata = pbm.datasets.simulate(32, 2000).betas()
        wide = anndata.AnnData(np.tile(adata.X, 2000), adata.obs)
        wide.obsm["proportions"] = np.random.default_rng(0).dirichlet([9, 9], 32)
        return median_seconds(partial(pbm.tl.differential, wide, "diagnosis", method="ols"))
    function, n_probes, options = MODELS[step]
    adata = anndata.read_h5ad(folder / "betas.h5ad")
    adata = adata[:, :n_probes].copy() if n_probes else adata
    return median_seconds(partial(getattr(pbm.tl, function), adata, "case", **options))


def command(folder: Path, checkout: Path | None) -> Cost:
    """Return the cost of a checkout's `run`, with its defaults."""
    if checkout is None:
        return Cost()
    start = f"import sys; sys.path.insert(0, {str(checkout.resolve())!r})"
    code = f"{start}; from pybrainmix.cli import main; sys.exit(main())"
    words = ["run", folder / "idats", "--manifest", folder / "idats/manifest.csv"]
    words += ["--variable", "diagnosis", "--covariates", "age,sex"]
    with tempfile.TemporaryDirectory(dir=folder) as out:
        return process(sys.executable, "-c", code, *words, "--out", out)


def in_turns(folder: Path, other: Path | None) -> tuple[float, ...]:
    """Return the median costs of our `run` and the other checkout's, over five turns each."""
    turns = [(*command(folder, ROOT), *command(folder, other)) for _ in range(5)]
    return tuple(np.median(turns, axis=0))


def peer(step: str | None, folder: Path, python: str) -> Cost:
    """Return the cost of a peer's step."""
    if step and step.startswith("mepylome:"):
        return fresh("peer_mepylome", "seconds", step.partition(":")[2], folder, python=python)
    if step and shutil.which("Rscript"):
        return process("Rscript", ROOT / "benchmarks/peers.R", step, folder, reports_time=True)
    return Cost()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", default=[""], help="words in the rows to run")
    parser.add_argument("--mepylome", default=sys.executable, help="a Python that has mepylome")
    parser.add_argument("--against", type=Path, help="another checkout of pybrainmix")
    parser.add_argument("--samples", type=int, default=96)
    arguments = parser.parse_args()
    print(f"{thread_count()} threads")
    rows, peers = {}, {}
    with tempfile.TemporaryDirectory() as path:
        folder = Path(path)
        prepare(folder, arguments.data / "manifests/450k.csv.gz", arguments.samples)
        for name, (step, theirs) in ROWS.items():
            if not any(word in name for word in arguments.only):
                continue
            if step == "command":
                rows[name] = in_turns(folder, arguments.against)
            elif step != "r" or shutil.which("R"):
                if theirs not in peers:
                    peers[theirs] = peer(theirs, folder, arguments.mepylome)
                rows[name] = *fresh("speed", "ours", step, path), *peers[theirs]
            print(name, rows.get(name), file=sys.stderr)
    table = pd.DataFrame(rows, ["ours (s)", "ours (MB)", "peer (s)", "peer (MB)"]).T
    table["times as fast"] = table["peer (s)"] / table["ours (s)"]
    table["share of memory"] = table["ours (MB)"] / table["peer (MB)"]
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
