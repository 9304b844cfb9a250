"""Carrying out `run` and `qc`: from an input to a folder of results."""

import os
import shutil
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix import io, pp
from pybrainmix._core import container, obs
from pybrainmix._core.compute import blocks
from pybrainmix._core.engines import require_engine
from pybrainmix._core.messages import log, message_of, require_choice
from pybrainmix.io._zarr import write_annotations
from pybrainmix.panels._published import BRAIN_MODELS, resolve
from pybrainmix.pp._qc import CHECKS
from pybrainmix.tl._betas import sample_of_probes
from pybrainmix.workflow import pipeline
from pybrainmix.workflow.inputs import Source
from pybrainmix.workflow.outputs import require_free, result_folder, write_csv
from pybrainmix.workflow.pipeline import Analysis
from pybrainmix.workflow.report import write_report
from pybrainmix.workflow.results import Results

RESULTS = (
    *("data.h5ad", "data.zarr", "qc.csv", "report.html"),
    *("proportions.csv", "sites.csv.gz", "regions.csv", "regions.bed"),
)
_RAW_STORE = ".raw.zarr"


def execute(
    source: Source,
    out: Path,
    analysis: Analysis | None,
    *,
    force: bool = False,
    out_of_core: bool | None = None,
    scheduler: str | None = None,
    checks: Mapping[str, Any] = MappingProxyType({}),
) -> Results:
    """Do the main job or, without an analysis, its quality control alone, with `checks`."""
    for kept in filter(None, (source.path, source.sample_sheet)):
        require_free([out / name for name in RESULTS], force, keep=kept)
        # The store of raw scans is deleted without asking, so it cannot be the input either.
        require_free([out / _RAW_STORE], force=True, keep=kept)
    if source.kind == "zarr" and out.resolve().is_relative_to(source.path.resolve()):
        raise ValueError(f"{out} lies inside the input store. Choose another --out.")
    with ExitStack() as stack:
        said = stack.enter_context(_collecting_warnings())
        _check_early(source, analysis, checks)
        if out_of_core is None:
            out_of_core = bool(scheduler) or source.kind == "zarr" or source.outgrows_memory()
        _check_storage(source, out_of_core, scheduler)
        stack.enter_context(_cluster(scheduler))
        draft = stack.enter_context(result_folder(out, RESULTS))
        stack.enter_context(_scratch(draft.parent))

        adata = _read(source, out, out_of_core)
        if analysis:
            analysis.check(adata.obs)
        if checks or not (pipeline.has_had(adata, "qc") and "qc_pass" in adata.obs):
            pp.qc(adata, **checks)
        screened = _thumbnail(adata)
        write_csv(_by_sample(adata.obs), draft / "qc.csv")

        sites = regions = None
        if analysis:
            # One name throughout, so that each copy of the matrices is freed as the next is made.
            adata = pipeline.without_failures(adata)
            adata = pipeline.filtered(adata, source.engine)
            pipeline.normalise(adata, source.engine)
        adata.obs = obs.control_first(obs.storable(adata.obs))
        if out_of_core:
            io.write_zarr(adata, draft / "data.zarr")
            adata = io.open_zarr(draft / "data.zarr")
        if analysis:
            pipeline.estimate_proportions(adata, analysis)
            sites, regions = pipeline.find_effects(adata, analysis)
        results = Results(source.path.name, screened, adata, said, analysis, sites, regions)
        write_report(results, draft / "report.html")
        _write(results, draft)
    shutil.rmtree(out / _RAW_STORE, ignore_errors=True)
    log.info("The results are in %s. Start with report.html.", out)
    return results


def _check_early(source: Source, analysis: Analysis | None, checks: Mapping[str, Any]) -> None:
    """Try what can fail without the data: the sheet's columns, the panel's download, and R."""
    sheet = source.samples()
    for check in checks.get("skip", ()):
        require_choice("check", check, CHECKS)
    for name in checks.keys() & {"sex", "donor"} if sheet is not None else ():
        obs.choose(AnnData(obs=sheet), checks[name], ())
    if analysis and source.kind == "idat":
        if sheet is None:
            raise ValueError(f"Found no sample sheet in {source.path}. Pass --sample-sheet.")
        panel = analysis.panel or (None if analysis.model == "M1" else resolve(BRAIN_MODELS[0]))
        replace(analysis, panel=panel).check(sheet)
    if source.engine == "r":
        from pybrainmix.r import _session

        _session.rinterface()


def _check_storage(source: Source, out_of_core: bool, scheduler: str | None) -> None:
    if scheduler and not out_of_core:
        raise ValueError("--scheduler works out of core, so it cannot go with --in-memory.")
    if out_of_core and source.kind not in ("idat", "zarr"):
        raise ValueError("Only IDAT folders and zarr stores are processed out of core.")
    require_engine(source.engine, on_disk=out_of_core)


def _read(source: Source, out: Path, out_of_core: bool) -> AnnData:
    if not out_of_core:
        adata = source.read()
        return adata.to_memory() if source.kind == "zarr" else adata
    log.info("Working out of core.")
    # A half-read store is resumed. A whole one may be of other files, so it is read anew.
    shutil.rmtree(out / _RAW_STORE, ignore_errors=True)
    return source.read(out / _RAW_STORE)


def _thumbnail(adata: AnnData) -> AnnData:
    """Keep what the report shows of the data as it came in."""
    snps = {key: adata.obsm[key] for key in ["snps"] if key in adata.obsm}
    return AnnData(
        sample_of_probes(container.betas(adata)), adata.obs.copy(), uns=dict(adata.uns), obsm=snps
    )


def _by_sample(table: pd.DataFrame) -> pd.DataFrame:
    return obs.storable(table.reset_index(names="sample", allow_duplicates=True))


def _write(results: Results, draft: Path) -> None:
    adata = results.adata
    if results.analysis and "proportions" in adata.obsm:
        proportions = pd.DataFrame(adata.obsm["proportions"], adata.obs_names)
        write_csv(_by_sample(proportions), draft / "proportions.csv")
    for table, name in ((results.sites, "sites.csv.gz"), (results.regions, "regions.csv")):
        if table is not None:
            stated = table.copy(deep=False)
            if "chrom" in table:
                codes = np.zeros(len(table), np.int8)
                stated["genome_build"] = pd.Categorical.from_codes(
                    codes, [table.attrs["genome_build"]]
                )
            write_csv(stated, draft / name)
    if results.regions is not None:
        io.write_bed(results.regions[results.regions["fwer"] <= 0.05], draft / "regions.bed")
    if blocks.is_lazy(adata.X):
        write_annotations(adata, draft / "data.zarr")
    else:
        adata.write_h5ad(draft / "data.h5ad")


@contextmanager
def _collecting_warnings() -> Iterator[list[str]]:
    """Log each warning, and yield the list of them for the report."""
    said: list[str] = []

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in said:
            said.append(str(message))
            log.warning("Warning: " + message_of(message))

    with warnings.catch_warnings():
        warnings.showwarning = show
        yield said


@contextmanager
def _cluster(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    from distributed import Client

    with Client(address) as client:
        if not client.nthreads():
            log.info("Waiting for a worker at %s.", address)
        yield


@contextmanager
def _scratch(folder: Path) -> Iterator[None]:
    """Keep scratch stores beside the results, where every worker can reach them."""
    if "PYBRAINMIX_SCRATCH" in os.environ:
        yield
        return
    os.environ["PYBRAINMIX_SCRATCH"] = str(folder.resolve())
    try:
        yield
    finally:
        del os.environ["PYBRAINMIX_SCRATCH"]
