"""The order of the steps of `run` and `qc`: from an input to a folder of results."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd
from anndata import AnnData

from pybrainmix import io, pp
from pybrainmix._core import container, obs
from pybrainmix._core.compute import blocks, threads
from pybrainmix._core.engines import Engine, require_engine
from pybrainmix._core.messages import log, message_of, option
from pybrainmix.io._h5ad import complete_h5ad, unload_layers
from pybrainmix.io._zarr import write_annotations
from pybrainmix.panels._published import BRAIN_MODELS, resolve
from pybrainmix.tl._model.betas import sample_of_probes
from pybrainmix.workflow import arrays, masking, preprocessing, proportions, sorted_nuclei, strata
from pybrainmix.workflow.analysis import SORTING, Analysis, Checks
from pybrainmix.workflow.arrays import Prepared
from pybrainmix.workflow.command_scope import is_command, running
from pybrainmix.workflow.effects import find_effects
from pybrainmix.workflow.folder import QC_FILES, RUN_FILES, Draft, require_apart, result_folder
from pybrainmix.workflow.inputs import Source
from pybrainmix.workflow.normalising import normalised
from pybrainmix.workflow.outputs import self_described, write_csv
from pybrainmix.workflow.report import write_report
from pybrainmix.workflow.results import Results

_RAW_STORE = ".raw.zarr"


def execute(
    source: Source,
    out: Path,
    analysis: Analysis | None,
    checks: Checks,
    *,
    force: bool = False,
    out_of_core: bool | None = None,
    scheduler: str | None = None,
) -> Results:
    """Do the main job or, without an analysis, its quality control alone."""
    # The store of raw scans is deleted without asking, so it cannot be the input either.
    require_apart([out / _RAW_STORE], source.paths)
    if source.kind == "zarr" and out.resolve().is_relative_to(source.path.resolve()):
        raise ValueError(option("out", str(out)) + " lies inside the input store. Choose another.")
    with ExitStack() as stack:
        said = stack.enter_context(running())
        names = RUN_FILES if analysis else QC_FILES
        draft = stack.enter_context(result_folder(out, names, force, keep=source.paths))
        stack.callback(shutil.rmtree, out / _RAW_STORE, ignore_errors=True)
        _check_early(source, analysis, checks)
        on_disk = _stays_on_disk(source, out_of_core, scheduler)
        stack.enter_context(_cluster(scheduler))
        stack.enter_context(_scratch(draft.scratch))

        store = out / _RAW_STORE if on_disk else None
        adata, screened, masked = _prepare_all(source, store, analysis, checks)
        adata.obs = obs.control_first(obs.storable(adata.obs))
        if on_disk:
            with draft.file("data.zarr") as path:
                io.write_zarr(adata, path)
            adata = io.open_zarr(path)
        elif analysis and is_command():  # Only a caller in Python has a further use for them.
            with draft.file("data.h5ad") as path:
                unload_layers(adata, path)

        tested = None
        if analysis:
            proportions.estimate(adata, analysis)
            if not analysis.sorted and SORTING not in checks.skip:
                sorted_nuclei.refuse_by_purity(adata)
            masking.mark(adata, masked)
            tested = find_effects(adata, arrays.allowing_for_array(adata, analysis), checks)
        results = Results(adata, screened, said, source.label, tested)
        _write(results, draft)
    if on_disk:
        from pybrainmix._core.compute.lazy import follow

        follow(draft.folder.resolve(), out.resolve())
    log.info("The results are in %s. Start with report.html.", out)
    return results


def _check_early(source: Source, analysis: Analysis | None, checks: Checks) -> None:
    """Try what can fail without the data: the sheet's columns, the panel's download, and R."""
    sheet = source.samples()
    if analysis and source.kind == "idat":
        if sheet is None:
            raise ValueError(
                f"Found no sample sheet in {source.path}. Pass " + option("sample_sheet") + "."
            )
        if analysis.model != "M1":
            analysis = replace(analysis, panel=analysis.panel or resolve(BRAIN_MODELS[0]))
    if sheet is not None:
        _check_samples(AnnData(obs=sheet), analysis, checks)
    if source.engine == "r":
        from pybrainmix.r import _session

        _session.rinterface()


def _check_samples(samples: AnnData, analysis: Analysis | None, checks: Checks) -> None:
    checks.check(samples.obs)
    if analysis:
        if not analysis.sorted and SORTING not in checks.skip:
            sorted_nuclei.refuse_by_labels(samples.obs)
        analysis.check(samples)


def _stays_on_disk(source: Source, asked: bool | None, scheduler: str | None) -> bool:
    if scheduler and asked is False:
        in_memory = option("out_of_core", False, flag="in-memory")
        raise ValueError(
            option("scheduler") + " works out of core, so it cannot go with " + in_memory + "."
        )
    if asked is None:
        asked = bool(scheduler) or source.is_lazy or source.outgrows_memory()
    if asked and not (source.is_lazy or source.kind == "idat"):
        raise ValueError("Only IDAT folders and zarr stores are processed out of core.")
    require_engine(source.engine, on_disk=asked)
    return asked


def _prepare_all(
    source: Source, store: Path | None, analysis: Analysis | None, checks: Checks
) -> Prepared:
    """Read and preprocess the input, an array at a time. Out of core, scans go into `store`."""
    if store:
        log.info("Working out of core.")
        # A half-read store is resumed. A whole one may be of other files, so it is read anew.
        shutil.rmtree(store, ignore_errors=True)

    def read_whole() -> AnnData:
        adata = source.read(store)
        _check_samples(adata, analysis, checks)
        return adata.to_memory() if source.is_lazy and not store else adata

    if not (readers := source.by_array()):
        return _prepare(read_whole, source.engine, analysis, checks)
    if store:
        store.mkdir()
    parts: dict[str, Prepared] = {}
    for label, read in readers.items():
        log.info("Preprocessing the samples on %s.", label)
        try:
            own = partial(read, store and store / f"{len(parts)}.zarr")
            parts[label] = _prepare(own, source.engine, analysis, checks)
        except ValueError as error:
            raise ValueError(f"On {label}: " + message_of(error)) from error
    return arrays.joined(parts)


def _prepare(
    read: Callable[[], AnnData], engine: Engine, analysis: Analysis | None, checks: Checks
) -> Prepared:
    # One name throughout, since each step takes over the matrices or frees them.
    adata = read()
    is_masking = analysis and not analysis.keep_masked_probes
    masked = masking.unreliable(adata) if is_masking else adata.var_names[:0]
    if checks.for_qc or not (preprocessing.has_had(adata, "qc") and "qc_pass" in adata.obs):
        pp.qc(adata, **checks.for_qc)
    screened = _thumbnail(adata)
    if analysis:
        adata = preprocessing.without_failures(adata)
        adata = preprocessing.filtered(adata, engine)
        if analysis.sorted and SORTING not in checks.skip:
            adata = sorted_nuclei.well_sorted(adata, analysis.sorted, checks.donor, screened)
        adata, unfitted = normalised(adata, analysis.normalize, engine, analysis.sorted)
        if unfitted:
            screened.obs["qc_not_normalised"] = screened.obs_names.isin(unfitted)
    return Prepared(adata, screened, masked)


def _thumbnail(adata: AnnData) -> AnnData:
    """Keep what the report shows of the data as it came in."""
    snps = {key: adata.obsm[key] for key in ["snps"] if key in adata.obsm}
    samples = adata.obs.drop(columns=["qc_left_out"], errors="ignore")
    return AnnData(
        sample_of_probes(container.betas(adata)), samples, uns=dict(adata.uns), obsm=snps
    )


def _write(results: Results, draft: Draft) -> None:
    """Write the data and the tables while the report is drawn, which keeps one core busy."""
    results.adata.strings_to_categoricals()  # Or the writer would, under the report's feet.
    files = partial(_write_tables, results, draft), partial(_write_data, results.adata, draft)
    with threads.alongside(*files), draft.file("report.html") as path:
        write_report(results, path)


def _write_tables(results: Results, draft: Draft) -> None:
    for name, table in _tables(results):
        with draft.file(name) as path:
            write_csv(table, path)
    if results.regions is not None:
        with draft.file("regions.bed") as path:
            called = results.regions[results.regions["fwer"] <= 0.05]
            io.write_bed(called.assign(cell_type=strata.named(called)), path)


def _write_data(adata: AnnData, draft: Draft) -> None:
    is_lazy = blocks.is_lazy(adata.X)
    with draft.file("data.zarr" if is_lazy else "data.h5ad") as path:
        (write_annotations if is_lazy else complete_h5ad)(adata, path)


def _tables(results: Results) -> Iterator[tuple[str, pd.DataFrame]]:
    adata, samples = results.adata, results.screened.obs
    if results.tested:
        samples = samples.assign(qc_left_out=pd.Series(results.left_out, dtype=object))
    yield "qc.csv", _by_sample(samples)
    if results.tested and "proportions" in adata.obsm:
        yield (
            "proportions.csv",
            _by_sample(pd.DataFrame(adata.obsm["proportions"], adata.obs_names)),
        )
    for table, name in ((results.sites, "sites.csv.gz"), (results.regions, "regions.csv")):
        if table is not None:
            yield name, self_described(table)
    if results.pathways is not None:
        yield "pathways.csv", results.pathways


def _by_sample(table: pd.DataFrame) -> pd.DataFrame:
    return obs.storable(table.reset_index(names="sample", allow_duplicates=True))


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
