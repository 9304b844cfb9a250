"""Time and memory of every public function and command, on a small study and on a large one.

    python -m benchmarks.scaling DATA SCRATCH [--sizes 24x20000 480x937000] [--through python ...]
                                              [--only WORD ...]

A size is samples × probes. The array is the real 450K layout, thinned or filled up to the size,
with EPICv2's suffixes and replicates where it is larger. Each cell is seconds, and how far the
step raised the memory of the process, or a command's peak. The large default needs 22 GiB of
memory and 45 GB in SCRATCH. R holds doubles, so its steps get a tenth of the samples, or 24.
"""

import argparse
import io
import shutil
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from anndata import AnnData
from matplotlib.figure import Figure

import pybrainmix as pbm
from benchmarks.measure import Cost, median_seconds, process
from pybrainmix._core.manifest import Manifest
from pybrainmix._manifests import load_manifest
from pybrainmix.datasets import Simulation
from pybrainmix.workflow.outputs import write_csv

Step = tuple[str, Callable[[], object]]
PANEL = "brain-1-anova"
DESIGN = {"covariates": ["age", "sex"]}


def array_of(n_probes: int, real: Manifest) -> Manifest:
    """Thin the real array, keeping the markers and the clock, or add type II probes beside its."""
    probes, rng = real.probes, np.random.default_rng(0)
    if (more := n_probes - len(probes)) <= 0:
        clock = pbm.pp._clocks._coefficients("cortical")[1].index
        needed = probes.index.isin(clock.union(pbm.panels.load(PANEL).means.index))
        stretches = probes["pos"].fillna(0).to_numpy(int) // 20_000 % (len(probes) // n_probes) == 0
        kept = needed | stretches | probes.index.str.startswith("rs")
        return replace(real, probes=probes[kept], array="custom")
    added = probes[(probes["design"] == "II") & probes["pos"].notna()].sample(more, replace=True)
    names = np.array([f"cg{30_000_000 + 20 * i}_TC21" for i in range(more)], object)
    twice = added.index[:5000].unique()
    names[: len(twice)] = twice + "_TC22"
    added = added.set_axis(names).assign(
        address_a=pd.array(100_000_000 + rng.permutation(more), "Int32"),
        pos=added["pos"].array + rng.integers(1, 5000, more),
    )
    own = probes.rename(index=lambda name: name + "_TC21" * (not name.startswith("rs")))
    return replace(real, probes=pd.concat([own, added]), array="EPICv2")


def alias(adata: AnnData) -> AnnData:
    """Return a container that a step may change, without copying the matrices."""
    layers = {name: adata.layers[name] for name in adata.layers if name}
    return AnnData(
        adata.X, adata.obs, adata.var, dict(adata.uns), obsm=dict(adata.obsm), layers=layers
    )


def drawn(name: str, *arguments: object, **options: object) -> Step:
    def draw() -> None:
        figure = Figure()
        getattr(pbm.pl, name)(*arguments, **options, ax=figure.add_subplot())
        figure.savefig(io.BytesIO())

    return f"pl.{name}", draw


def idat_files(study: Simulation, folder: Path) -> Path:
    if not (folder / "idats").exists():
        study.write_idat(folder / "idats")
    return folder / "idats"


def preprocessing(raw: AnnData) -> Iterator[Step]:
    def applied(step: str, data: AnnData) -> AnnData:
        result = getattr(pbm.pp, step)(data)
        return data if result is None else result

    in_place = "qc", "dasen", "adjusted_dasen", "noob", "funnorm", "bmiq"
    for step in (*in_place, "pfilter", "filter_probes", "collapse_replicates"):
        yield f"pp.{step}", partial(applied, step, alias(raw))


def raw_data(study: Simulation, folder: Path) -> Iterator[Step]:
    idats = idat_files(study, folder)
    yield "io.read_sample_sheet", partial(pbm.io.read_sample_sheet, idats / "SampleSheet.csv")
    yield "io.read_idat", (read := partial(pbm.io.read_idat, idats, manifest=study.manifest))
    yield from preprocessing(raw := read())
    pbm.pp.qc(raw)
    yield "pp.qc_summary", partial(pbm.pp.qc_summary, raw)
    for name in ("intensities", "conversion", "sex", "identity", "age", "components", "densities"):
        yield drawn(name, raw)


def files(study: Simulation, folder: Path) -> Iterator[Step]:
    adata = study.betas()
    yield "io.write_zarr", partial(pbm.io.write_zarr, adata, folder / "written.zarr")
    if (folder / "written.zarr").exists():
        yield "io.open_zarr", partial(pbm.io.open_zarr, folder / "written.zarr")
    yield "r.write_rds", partial(pbm.r.write_rds, adata, folder / "betas.rds")
    if (folder / "betas.rds").exists():
        yield "io.read_rds", partial(pbm.io.read_rds, folder / "betas.rds")
    write_csv(adata.to_df().T.round(4).reset_index(names="probe"), folder / "betas.csv")
    del adata
    yield "io.read_table", partial(pbm.io.read_table, folder / "betas.csv")


def references(study: Simulation, folder: Path) -> Iterator[Step]:
    reference = study.sorted(len(study.samples) // 3).betas()
    yield "pp.check_sorting", partial(pbm.pp.check_sorting, reference, "cell_type")
    yield "panels.train", partial(pbm.panels.train, reference, "cell_type")
    yield "panels.benchmark", partial(pbm.panels.benchmark, reference, "cell_type")
    yield drawn("accuracy", pbm.panels.benchmark(reference[:24, :5000].copy(), "cell_type"))
    yield "pp.merge", partial(pbm.pp.merge, study.betas(), reference)
    yield "panels.load", partial(pbm.panels.load, PANEL)
    study.panel.write(folder / "panel.json")
    yield "panels.read", partial(pbm.panels.read, folder / "panel.json")


def models(adata: AnnData) -> Iterator[Step]:
    yield "tl.deconvolve", (deconvolve := partial(pbm.tl.deconvolve, adata, PANEL))
    deconvolve()
    yield "tl.predict_age", partial(pbm.tl.predict_age, adata, "cortical")
    yield "tl.drivers", partial(pbm.tl.drivers, adata)
    yield "tl.fit", (fitting := partial(pbm.tl.fit, adata, "diagnosis", **DESIGN))
    fit = fitting()
    for question in ("sites", "detectable", "regions", "calibrate"):
        yield f"Fit.{question}", getattr(fit, question)


def analysis(study: Simulation, folder: Path) -> Iterator[Step]:
    yield from models(adata := study.betas())
    yield "tl.associate", partial(pbm.tl.associate, adata, "diagnosis")
    yield "tl.reconstruct", partial(pbm.tl.reconstruct, adata, study.profiles)
    sites, regions = (
        partial(f, adata, "diagnosis") for f in (pbm.tl.differential, pbm.tl.bumphunt)
    )
    yield "tl.bumphunt, as bumphunter", partial(regions, method="bumphunter", n_resamples=100)
    adata.obs["pair"] = [f"p{i // 2}" for i in range(adata.n_obs)]
    yield "tl.differential, ols", partial(sites, method="ols")
    yield "tl.differential, blocks", partial(sites, block="pair")
    yield "tl.differential, slides", partial(sites, technical="slide")
    yield "tl.differential, blocks and slides", partial(sites, block="pair", technical="slide")

    table, found = sites(), regions(n_resamples=20)
    yield "tl.annotate", partial(pbm.tl.annotate, table)
    yield "tl.enrich", partial(pbm.tl.enrich, table)
    yield "tl.enrich_enhancers", partial(pbm.tl.enrich_enhancers, table)
    yield "io.write_bed", partial(pbm.io.write_bed, found, folder / "regions.bed")
    write_csv(table, folder / "sites.csv.gz")
    read = partial(pbm.io.read_summary_statistics, folder / "sites.csv.gz")
    yield "io.read_summary_statistics", read
    yield "tl.meta_analyze, 3 cohorts", partial(pbm.tl.meta_analyze, [table] * 3)
    yield "tl.meta_regions, 3 tables", partial(pbm.tl.meta_regions, [table] * 3)
    fits = [pbm.tl.fit(adata[i::2].copy(), "age") for i in (0, 1)]
    yield "tl.meta_regions, 2 fits", partial(pbm.tl.meta_regions, fits)
    del fits

    probe, first = table["probe"].iloc[0], found.iloc[0]
    yield from (drawn(name, table, "neuron") for name in ("qq", "volcano", "manhattan"))
    yield from (drawn(name, adata) for name in ("composition", "cetygo"))
    yield drawn("site", adata, probe, "diagnosis")
    yield drawn("region", adata, first, "diagnosis")
    yield drawn("drivers", pbm.tl.drivers(adata))
    yield drawn("enrichment", pbm.tl.enrich(table, selected=table["probe"][:500]), "neuron")
    yield drawn("forest", dict.fromkeys("abc", table), site=probe)

    rng = np.random.default_rng(0)
    for row in adata.X:
        row[rng.random(len(row)) < 0.02] = np.nan
    yield "tl.differential, 2% missing", sites
    yield "tl.bumphunt, 2% missing", regions


def in_dask(study: Simulation, folder: Path) -> Iterator[Step]:
    def saved(work: Callable[[], AnnData]) -> None:
        pbm.io.write_zarr(work(), folder / "step.zarr")
        shutil.rmtree(folder / "step.zarr")

    store = folder / "raw.zarr"
    read = partial(pbm.io.read_idat, idat_files(study, folder), manifest=study.manifest)
    yield "io.read_idat", partial(read, store=store)
    raw = pbm.io.open_zarr(store) if store.exists() else read(store=store)
    for name, work in preprocessing(raw):
        yield (name, work) if name == "pp.qc" else (f"{name}, saved", partial(saved, work))
    yield from models(raw)


def in_r(study: Simulation, folder: Path) -> Iterator[Step]:
    few = study.samples.index[: max(24, len(study.samples) // 10)]
    study = replace(study, samples=study.samples.loc[few], proportions=study.proportions.loc[few])
    adata, script = study.betas(), folder / "script.R"
    yield "r.from_anndata", (convert := partial(pbm.r.from_anndata, adata))
    yield "r.to_anndata", partial(pbm.r.to_anndata, convert())
    yield "r.from_table", partial(pbm.r.from_table, adata.var)
    yield "r.apply", partial(pbm.r.apply, adata, "identity")
    script.write_text("y <- x\n")
    yield "r.source", partial(pbm.r.source, script, "y", inputs={"x": adata})
    raw = study.raw()
    yield "pp.pfilter", partial(pbm.pp.pfilter, raw, engine="r")
    yield "pp.dasen", partial(pbm.pp.dasen, raw, engine="r")


def commands(study: Simulation, folder: Path) -> Iterator[Step]:
    def command(label: str, *words: object) -> Step:
        return label, partial(process, sys.executable, "-m", "pybrainmix", *words)

    idats = idat_files(study, folder)
    given = idats, "--manifest", idats / "manifest.csv"
    run = "run", *given, "--variable", "diagnosis", "--covariates"
    yield command("--help", "--help")
    yield command("qc", "qc", *given, "--out", folder / "qc")
    shutil.rmtree(folder / "qc", ignore_errors=True)
    yield command("deconvolve", "deconvolve", *given, "--out", folder / "cells")
    lazy, out = folder / "lazy", folder / "run"
    yield command("run --out-of-core", *run, "age", "--out-of-core", "--out", lazy)
    yield command("run", *run, "age,sex", "--in-memory", "--out", out)
    if out.exists():
        yield command("enrich", "enrich", out, "--out", folder / "pathways")
        yield command("meta", "meta", out, lazy, "--out", folder / "pooled")
        yield command("convert", "convert", lazy / "data.zarr", folder / "data.h5ad")


THROUGH = {
    "python": [raw_data, files, references, analysis],
    "dask": [in_dask],
    "r": [in_r],
    "command": [commands],
}


def measured(work: Callable[[], object]) -> Cost:
    """Return the seconds, and the rise of this process's memory; or a command's own cost."""
    own, is_done, results = psutil.Process(), threading.Event(), []
    sizes = [own.memory_info().rss]

    def watch() -> None:
        while not is_done.wait(0.02):
            sizes.append(own.memory_info().rss)

    threading.Thread(target=watch, daemon=True).start()
    seconds = median_seconds(lambda: results.append(work()), 1)
    is_done.set()
    rise = (max(own.memory_info().rss, *sizes) - sizes[0]) / 2**20
    return results[0] if isinstance(results[0], Cost) else Cost(seconds, rise)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--sizes", nargs="+", default=["24x20000", "480x937000"])
    parser.add_argument("--through", nargs="+", choices=THROUGH, default=THROUGH)
    parser.add_argument("--only", nargs="+", default=[""], help="words in the rows to time")
    arguments, table = parser.parse_args(), {}
    warnings.simplefilter("ignore")
    real = load_manifest(arguments.data / "manifests/450k.csv.gz")
    groups = [(way, each) for way in arguments.through for each in THROUGH[way]]
    for size in arguments.sizes:
        n_samples, n_probes = map(int, size.split("x"))
        study = pbm.datasets.simulate(n_samples, manifest=array_of(n_probes, real), panel=PANEL)
        for way, group in groups:
            with tempfile.TemporaryDirectory(dir=arguments.scratch) as folder:
                for name, work in group(study, Path(folder)):
                    if any(word in name for word in arguments.only):
                        cell = "{:.2f} s, {:.0f} MiB".format(*measured(work))
                        table.setdefault(size, {})[way, name] = cell
                        print(size, way, name, cell, file=sys.stderr)
                    del work
    print(pd.DataFrame(table).to_string())


if __name__ == "__main__":
    main()
