"""Reading a cohort of IDAT files."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import blocks, provenance
from pybrainmix._core.engines import Engine, require_engine
from pybrainmix._core.files import PathLike
from pybrainmix._core.manifest import ARRAYS, Manifest, ManifestLike, array_of_scan, load_manifest
from pybrainmix._core.messages import listing, log, warn
from pybrainmix._core.signals import Layout, Scan, from_scans
from pybrainmix._stats import Array
from pybrainmix.io._idat_files import find_samples
from pybrainmix.io._idat_format import Header, read_header, read_vectors
from pybrainmix.io._sheet import find_sample_sheet, read_sample_sheet, tidy_sheet

# Early EPIC scans lack 2% of the later manifests' probes; another array lacks far more.
_MIN_COVERAGE = 0.9


def read_idat(
    path: PathLike | Sequence[PathLike],
    *,
    sample_sheet: PathLike | pd.DataFrame | None = None,
    manifest: ManifestLike | None = None,
    engine: Engine = "native",
) -> AnnData:
    """Read the IDAT files, plain or gzipped, in or below one or more folders.

    Parameters
    ----------
    path
        A folder, or several.
    sample_sheet
        A file or a DataFrame. By default the folders are searched for one; if they hold none,
        every file is read.
    manifest
        Illumina's CSV file, or "27K", "450K", "EPIC" or "EPICv2". By default the array is
        recognised from the files and its hg38 manifest is downloaded once.
    engine
        "native", or "r" to read through minfi where it is installed.

    Returns
    -------
    AnnData
        Betas M / (M + U) in `X`; the layers `meth`, `unmeth`, `detection_p` and `beads`; and in
        `obsm` the SNP betas and the control, out-of-band and SNP readings.
    """
    require_engine(engine)
    folders = _folders(path)
    samples, obs = find_samples(folders, _sheet(sample_sheet, folders))
    files = [file for sample in samples for file in (sample.green, sample.red)]
    headers = list(blocks.in_threads(read_header, files, "Checking files"))
    layout, addresses = _layout(headers, manifest)

    adata, versions = None, None
    if engine == "r":
        from pybrainmix.r import engine as r_engine

        pairs = [(sample.green, sample.red) for sample in samples]
        adata, versions = r_engine.read_idat(pairs, layout.manifest, obs) or (None, None)
    if adata is None:
        if engine == "r":
            log.info("minfi is not installed, so the IDAT files are read natively.")
        engine = "native"
        adata = from_scans(
            lambda i: _scan(headers[2 * i : 2 * i + 2], addresses),
            layout,
            obs,
            beads=True,
        )
    arguments = {
        "path": folders,
        "sample_sheet": _named(sample_sheet),
        "manifest": _named(manifest),
    }
    provenance.record(adata, "read_idat", arguments, engine=engine, versions=versions)
    log.info("Read %d samples × %d probes (%s engine).", *adata.shape, engine)
    return adata


def _named(source: object) -> str | None:
    return str(source) if isinstance(source, str | os.PathLike) else None


def _folders(path: PathLike | Sequence[PathLike]) -> list[Path]:
    paths = [path] if isinstance(path, str | os.PathLike) else path
    folders = [Path(folder).expanduser() for folder in paths]
    for folder in folders:
        if not folder.is_dir():
            raise NotADirectoryError(f"{folder} is not a folder. Give the folder of IDAT files.")
    return folders


def _sheet(given: PathLike | pd.DataFrame | None, folders: list[Path]) -> pd.DataFrame | None:
    if isinstance(given, pd.DataFrame):
        return tidy_sheet(given, "The sample sheet")
    path = given or find_sample_sheet(folders)
    return read_sample_sheet(path) if path else None


def _manifest(headers: list[Header], given: ManifestLike | None) -> Manifest:
    by_array = defaultdict(list)
    for header in headers:
        by_array[array_of_scan(header.n_addresses)].append(header.path.name)
    if len(by_array) > 1:
        found = "; ".join(f"{a or 'no known array'}: {listing(f)}" for a, f in by_array.items())
        raise ValueError(
            f"The IDAT files come from different arrays ({found}). Read each array on its own, "
            "then combine them with pp.merge."
        )
    (array,) = by_array
    source = given or array
    if source is None:
        raise ValueError(
            f"{headers[0].path} has {headers[0].n_addresses:,} addresses, which fits none of the "
            f"methylation arrays {', '.join(ARRAYS)}; it may be a genotyping chip. For another "
            "methylation array, pass its manifest."
        )
    return load_manifest(source)


def _layout(headers: list[Header], given: ManifestLike | None) -> tuple[Layout, Array]:
    """Lay the manifest over the addresses that all scans have."""
    manifest = _manifest(headers, given)
    by_count = {header.n_addresses: header for header in reversed(headers)}
    common = None
    for header in by_count.values():
        addresses = read_vectors(header).addresses
        layout = Layout(manifest, addresses)
        if layout.coverage < _MIN_COVERAGE:
            raise ValueError(
                f"{header.path} holds only {layout.coverage:.0%} of the probes of the "
                f"{manifest.array} manifest, so it is of another array. Pass its own manifest; "
                "read each array on its own and combine them with pp.merge."
            )
        common = addresses if common is None else common[np.isin(common, addresses)]
    assert common is not None
    if len(by_count) > 1:
        whole, layout = len(layout.var), Layout(manifest, common)
        warn(
            f"The scans differ in their addresses. {len(common):,} are common to all; "
            f"{whole - len(layout.var):,} probes are lost."
        )
    return layout, common


def _scan(headers: list[Header], addresses: Array) -> Scan:
    channels = []
    for header in headers:
        idat = read_vectors(header)
        if not np.array_equal(idat.addresses, addresses):
            rows = pd.Index(idat.addresses).get_indexer(addresses)
            if (rows < 0).any():
                raise ValueError(f"{header.path} lacks addresses that the other scans have.")
            idat = idat._replace(means=idat.means[rows], beads=idat.beads[rows])
        channels.append(idat)
    green, red = channels
    return Scan(green.means, red.means, green.beads)
