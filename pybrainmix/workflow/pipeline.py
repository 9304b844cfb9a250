"""The order of the steps of `run` and `qc`: from an input to a folder of results."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

import pandas as pd
from anndata import AnnData

from pybrainmix import io, pp
from pybrainmix._core import container, obs
from pybrainmix._core.compute import blocks, threads
from pybrainmix._core.engines import Engine, require_engine
from pybrainmix._core.messages import log, message_of, option
from pybrainmix.panels._published import BRAIN_MODELS, resolve
from pybrainmix.tl._model.betas import sample_of_probes
from pybrainmix.workflow import (
    arrays,
    masking,
    preprocessing,
    proportions,
    result_files,
    sorted_nuclei,
)
from pybrainmix.workflow.analysis import SORTING, Analysis, Checks
from pybrainmix.workflow.arrays import Prepared
from pybrainmix.workflow.biology import with_pathways
from pybrainmix.workflow.command_scope import is_command, running
from pybrainmix.workflow.effects import Tested, find_regions, find_sites, record
from pybrainmix.workflow.folder import QC_FILES, RUN_FILES, Draft, require_apart, result_folder
from pybrainmix.workflow.inputs import Source
from pybrainmix.workflow.normalising import normalised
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
        tested = _test_sites(adata, masked, analysis, checks, draft) if analysis else None
        results = _finish(Results(adata, screened, said, source.label, tested), draft)
    if on_disk:
        from pybrainmix._core.compute.lazy import follow

        follow(draft.folder.resolve(), out.resolve())
    log.info("The results are in %s. Start with report.html.", out)
    return results


def _check_early(source: Source, analysis: Analysis | None, checks: Checks) -> None:
    """Try what can fail without the data: the sheet's columns, the panel's download, and R."""
    sheet = source.samples
    if analysis and source.kind == "idat":
        if sheet is None:
            raise ValueError(
                f"Found no sample sheet in {source.path}. Pass " + option("sample_sheet") + "."
            )
        if analysis.model != "M1":
            analysis = replace(analysis, panel=analysis.panel or resolve(BRAIN_MODELS[0]))
    if sheet is not None:
        _check_samples(AnnData(obs=sheet.copy()), analysis, checks)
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


def _test_sites(
    adata: AnnData, masked: pd.Index, analysis: Analysis, checks: Checks, draft: Draft
) -> Tested:
    """Deconvolve, fit and test, while the matrices are written."""
    first, rest = {}, {}
    if not blocks.is_lazy(adata.X):
        # Only a caller in Python has a further use for the layers.
        take = adata.layers.pop if is_command() else adata.layers.get
        rest = {f"layers/{name}": take(name) for name in container.layer_names(adata)}
        first = {name: rest.pop(name) for name in list(rest)[:2]}
        rest["X"] = adata.X
    # The model takes the memory that the first two give up.
    with threads.alongside(partial(result_files.begin_data, first, draft)):
        proportions.estimate(adata, analysis)
        if not analysis.sorted and SORTING not in checks.skip:
            sorted_nuclei.refuse_by_purity(adata)
        masking.mark(adata, masked)
        import_module("pybrainmix.workflow.report")
    with threads.alongside(partial(result_files.begin_data, rest, draft)):
        return find_sites(adata, arrays.allowing_for_array(adata, analysis), checks)


def _finish(results: Results, draft: Draft) -> Results:
    """Seek the regions and write everything. What needs no regions is done during the resamples."""
    from pybrainmix.workflow import report

    adata, groundwork = results.adata, None
    adata.strings_to_categoricals()  # Or the writer would, under the report's feet.
    if tested := results.tested:
        with threads.alongside(
            lambda: (with_pathways(tested.biology, tested.sites), report.groundwork(results)),
            partial(result_files.write_probes, adata, tested.sites, draft),
        ) as done:
            regions = find_regions(tested)
        biology, groundwork = done[0]
        whole = replace(tested, regions=regions, biology=biology)
        results = replace(results, tested=whole)
        record(adata, whole)
    tables = partial(result_files.write_tables, results, draft)
    data = partial(result_files.write_data, adata, draft)
    with threads.alongside(tables, data), draft.file("report.html") as path:
        report.write_report(results, path, groundwork)
    return results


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
