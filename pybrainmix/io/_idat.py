"""Reading a cohort of IDAT files."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import provenance
from pybrainmix._core.compute.threads import in_threads
from pybrainmix._core.engines import Engine, require_engine
from pybrainmix._core.files import PathLike
from pybrainmix._core.manifest import Manifest, ManifestLike, array_of_scan
from pybrainmix._core.messages import listing, log
from pybrainmix._core.obs import control_first
from pybrainmix._core.samples import warn_of_rowless
from pybrainmix._core.signals import Layout, Scan, from_scans
from pybrainmix._core.slides import with_slide_positions
from pybrainmix._manifests import load_manifest
from pybrainmix._stats import Array
from pybrainmix.io._idat_arrays import array_faults, common_layout
from pybrainmix.io._idat_files import Cohort, files_below, find_cohort
from pybrainmix.io._idat_format import Header, read_header, read_vectors
from pybrainmix.io._sheet import find_sample_sheet, read_sample_sheet, tidy_sheet
from pybrainmix.io._zarr import scans_to_store


class _OtherAddresses(Exception):
    """A scan lacks addresses that the others have, though it has as many."""


def read_idat(
    path: PathLike | Sequence[PathLike],
    *,
    sample_sheet: PathLike | pd.DataFrame | None = None,
    manifest: ManifestLike | None = None,
    engine: Engine = "native",
    store: PathLike | None = None,
    encoding: str = "utf-8",
) -> AnnData:
    """Read the IDAT files, plain or gzipped, in or below one or more folders.

    Parameters
    ----------
    path
        A folder, or several.
    sample_sheet
        A file or a DataFrame, which may be a GEO series matrix or any table with a column of GEO
        accessions. By default the folders are searched for a sheet; if they hold none, every file
        is read.
    manifest
        Illumina's CSV file, or "27K", "450K", "EPIC" or "EPICv2". By default the array is
        recognised from the files and its hg38 manifest is downloaded once.
    engine
        "native", or "r" to read through minfi where it is installed.
    store
        A new zarr store to stream the samples into, for cohorts larger than memory. It is returned
        as by `open_zarr`. If the load is interrupted, the same call resumes it.
    encoding
        That of the sample sheet, such as "cp1252" or "utf-16".

    Returns
    -------
    AnnData
        Betas M / (M + U) in `X`; the layers `meth`, `unmeth`, `detection_p` and `beads`; and in
        `obsm` the SNP betas and the control, out-of-band and SNP readings.
    """
    require_engine(engine, on_disk=store is not None)
    folders = _folders(path)
    files = files_below(folders)
    sheet = _sheet(sample_sheet, files, encoding)
    arguments = {"sample_sheet": _named(sample_sheet), "manifest": _named(manifest)}
    given = None if manifest is None else load_manifest(manifest)
    return read_cohort(find_cohort(files, sheet), sheet, given, folders, engine, store, arguments)


def read_cohort(
    cohort: Cohort,
    sheet: pd.DataFrame | None,
    manifest: Manifest | None,
    folders: list[Path],
    engine: Engine,
    store: PathLike | None,
    arguments: Mapping[str, object],
) -> AnnData:
    """Read scans of one array, which the sheet's rows describe in order."""
    headers, array = _check(cohort, manifest, folders)
    # Files of one size nearly always have the same addresses, which spares a pass over them.
    alike = len({header.n_addresses for header in headers}) == 1
    layout, addresses = common_layout(headers[:1] if alike else headers, array)
    if cohort.files_without_rows:
        warn_of_rowless(cohort.files_without_rows)
    stated = pd.DataFrame(index=cohort.names) if sheet is None else sheet.set_axis(cohort.names)
    obs = control_first(with_slide_positions(stated))
    record = partial(provenance.record, name="read_idat", arguments={"path": folders, **arguments})

    def natively(layout: Layout, addresses: Array) -> AnnData:
        # Workers on a cluster have their own working folder.
        read = partial(_scan, [h._replace(path=h.path.absolute()) for h in headers], addresses)
        if store is not None:
            return scans_to_store(read, layout, obs, cohort.files, Path(store).expanduser(), record)
        adata = from_scans(read, layout, obs, beads=True)
        record(adata)
        return adata

    adata = _through_minfi(cohort, array, obs, record) if engine == "r" else None
    if adata is None:
        engine = "native"
        with suppress(_OtherAddresses):
            adata = natively(layout, addresses)
    if adata is None:
        adata = natively(*common_layout(headers, array))
    log.info("Read %d samples × %d probes (%s engine).", *adata.shape, engine)
    return adata


def _through_minfi(
    cohort: Cohort, manifest: Manifest, obs: pd.DataFrame, record: Callable[..., None]
) -> AnnData | None:
    from pybrainmix.r import engine

    pairs = list(zip(cohort.files[::2], cohort.files[1::2], strict=True))
    if result := engine.read_idat(pairs, manifest, obs):
        adata, versions = result
        record(adata, engine="r", versions=versions)
        return adata
    log.info("minfi is not installed, so the IDAT files are read natively.")
    return None


def _named(source: object) -> str | None:
    return str(source) if isinstance(source, str | os.PathLike) else None


def _folders(path: PathLike | Sequence[PathLike]) -> list[Path]:
    paths = [path] if isinstance(path, str | os.PathLike) else path
    folders = [Path(folder).expanduser() for folder in paths]
    for folder in folders:
        if not folder.is_dir():
            raise NotADirectoryError(f"{folder} is not a folder. Give the folder of IDAT files.")
    return folders


def _sheet(
    given: PathLike | pd.DataFrame | None, files: list[Path], encoding: str
) -> pd.DataFrame | None:
    if isinstance(given, pd.DataFrame):
        return tidy_sheet(given)
    path = given or find_sample_sheet(files, encoding)
    return read_sample_sheet(path, encoding=encoding) if path else None


def _check(
    cohort: Cohort, manifest: Manifest | None, folders: list[Path]
) -> tuple[list[Header], Manifest]:
    """Return the files' headers and their manifest, or name all that is wrong at once."""
    where = listing(folders)
    if not (cohort.files or cohort.files_without_rows):
        raise FileNotFoundError(f"No *_Grn.idat or *_Red.idat files in or below {where}.")
    checked = list(in_threads(_header_or_fault, cohort.files, "Checking files"))
    headers = [header for header in checked if isinstance(header, Header)]
    faults = [fault for fault in checked if isinstance(fault, str)]
    faults += array_faults(headers, manifest)
    if manifest is not None and headers and cohort.faults:
        try:  # A lone channel matters less than that the chip is of another kind.
            common_layout(headers[:1], manifest)
        except ValueError as error:
            faults.append(str(error))
    faults += cohort.faults
    kind = ValueError if faults else FileNotFoundError
    if cohort.rows_without_files:
        faults.append(
            f"No IDAT files in or below {where} for these rows of the sample sheet: "
            f"{', '.join(cohort.rows_without_files)}. Add the files, or remove the rows."
        )
    if faults:
        raise kind(" ".join(faults))
    return headers, manifest or load_manifest(str(array_of_scan(headers[0].n_addresses)))


def _header_or_fault(path: Path) -> Header | str:
    try:
        return read_header(path)
    except ValueError as error:
        return str(error)
    except OSError as error:
        return f"{path} cannot be opened: {error.strerror}."


def _scan(headers: list[Header], addresses: Array, sample: int) -> Scan:
    channels = []
    for header in headers[2 * sample : 2 * sample + 2]:
        idat = read_vectors(header)
        if not np.array_equal(idat.addresses, addresses):
            order = np.argsort(idat.addresses, kind="stable")
            rows = order.take(np.searchsorted(idat.addresses[order], addresses), mode="clip")
            if not np.array_equal(idat.addresses[rows], addresses):
                raise _OtherAddresses
            idat = idat._replace(means=idat.means[rows], beads=idat.beads[rows])
        channels.append(idat)
    green, red = channels
    return Scan(green.means, red.means, green.beads)
