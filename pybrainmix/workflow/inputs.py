"""Reading whatever a command is given."""

import os
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix import io, panels
from pybrainmix._core import container, provenance
from pybrainmix._core.compute import blocks
from pybrainmix._core.compute.blocks import Matrix
from pybrainmix._core.container import Scale
from pybrainmix._core.engines import Engine
from pybrainmix._core.files import PathLike
from pybrainmix._core.manifest import Manifest, ManifestLike
from pybrainmix._core.messages import option
from pybrainmix._core.samples import warn_of_rowless
from pybrainmix._manifests import load_manifest
from pybrainmix._robjects.files import SUFFIXES
from pybrainmix.io._h5ad import read_h5ad
from pybrainmix.io._idat import read_cohort
from pybrainmix.io._idat_files import Cohort, files_below, find_cohort
from pybrainmix.io._idat_format import read_header
from pybrainmix.io._idat_split import Scans, split_by_array
from pybrainmix.io._sample_table import with_samples
from pybrainmix.io._sheet import find_sample_sheet
from pybrainmix.panels import Panel
from pybrainmix.panels._published import resolve

# The pipeline's peak memory for each address of each IDAT file, with room to spare.
_BYTES_PER_READING = 16
# Below this, working out of core would save little.
_FITS_ANYWHERE = 2**31


@dataclass(frozen=True)
class Source:
    """A command's input, with the options that say how to read it."""

    given: PathLike | AnnData
    manifest: ManifestLike | Sequence[ManifestLike] | None = None
    sample_sheet: PathLike | None = None
    engine: Engine = "native"
    name: str | None = None
    scale: Scale | None = None
    encoding: str = "utf-8"

    @property
    def path(self) -> Path:
        """Where the input lies, unless it is an AnnData."""
        if not isinstance(self.given, str | os.PathLike):
            raise ValueError(f"The input is a path or an AnnData, not {type(self.given).__name__}.")
        return Path(self.given).expanduser()

    @property
    def label(self) -> str:
        """What to call the input in a report."""
        return "AnnData" if self.kind == "anndata" else self.path.name

    @property
    def paths(self) -> list[Path]:
        """The files and folders that are read, and so must not be written over."""
        sheet = [Path(self.sample_sheet).expanduser()] if self.sample_sheet else []
        if not isinstance(self.given, AnnData):
            return [self.path, *sheet]
        if self.is_lazy:
            from pybrainmix._core.compute.lazy import folders_read

            return [*folders_read(self.given.X), *sheet]
        return [*filter(None, [self.given.filename]), *sheet]

    def panel(self, given: Panel | PathLike) -> Panel:
        """Return a panel, reading a file of one in the same encoding as the input's."""
        is_path = isinstance(given, str | os.PathLike) and given not in panels.available()
        if is_path and (path := Path(str(given)).expanduser()).is_file():
            return panels.read(path, encoding=self.encoding)
        return resolve(given)

    @property
    def is_lazy(self) -> bool:
        """Whether the matrices are read only as they are needed."""
        if isinstance(self.given, AnnData):
            return blocks.is_lazy(self.given.X)
        return self.kind == "zarr"

    @cached_property
    def kind(self) -> str:
        """One of "anndata", "idat", "zarr", "h5ad", "r" and "table"."""
        if isinstance(self.given, AnnData):
            return "anndata"
        suffix = self.path.suffix.lower()
        if not self.path.exists():
            raise FileNotFoundError(f"{self.path} does not exist.")
        if self.path.is_dir():
            if any((self.path / name).exists() for name in ("zarr.json", ".zgroup", "X/zarr.json")):
                return "zarr"
            return "r" if (self.path / "se.rds").exists() else "idat"
        return "h5ad" if suffix == ".h5ad" else "r" if suffix in SUFFIXES else "table"

    @cached_property
    def samples(self) -> pd.DataFrame | None:
        """The sample sheet of an IDAT folder, for use before the scans are read."""
        if self.kind != "idat" or not self._sheet_path:
            return None
        return io.read_sample_sheet(self._sheet_path, encoding=self.encoding)

    @cached_property
    def _sheet_path(self) -> PathLike | None:
        return self.sample_sheet or find_sample_sheet(files_below([self.path]), self.encoding)

    def outgrows_memory(self) -> bool:
        """Tell whether these are IDAT files too large for the memory at hand, and Dask is too."""
        if self.kind != "idat" or not find_spec("distributed"):
            return False
        files = find_cohort(files_below([self.path]), self.samples).files
        needed = sum(read_header(file).n_addresses for file in files[:1]) * len(files)
        if needed * _BYTES_PER_READING < _FITS_ANYWHERE:
            return False
        # Unlike the machine's total, this honours the limits of a container or a batch job.
        from distributed.system import MEMORY_LIMIT

        return needed * _BYTES_PER_READING > MEMORY_LIMIT

    @property
    def _manifests(self) -> Sequence[ManifestLike]:
        if isinstance(self.manifest, str | os.PathLike | Manifest):
            return [self.manifest] if self.manifest else []
        return self.manifest or []

    @property
    def _manifest(self) -> ManifestLike | None:
        if len(self._manifests) > 1:
            raise ValueError(
                "Several manifests are for IDAT files of several arrays. Pass "
                + option("manifest")
                + " once."
            )
        return next(iter(self._manifests), None)

    def by_array(self) -> dict[str, Callable[[Path | None], AnnData]]:
        """Return a function like `read` for each array, if these are IDAT files of several."""
        if self.kind != "idat" or self.name or self.scale:
            return {}
        sheet = self.samples
        cohort = find_cohort(files_below([self.path]), sheet)
        arrays = split_by_array(cohort, [load_manifest(given) for given in self._manifests])
        if arrays and cohort.files_without_rows:
            warn_of_rowless(cohort.files_without_rows)

        def read(scans: Scans, store: Path | None) -> AnnData:
            files = [file for row in scans.rows for file in cohort.files[2 * row : 2 * row + 2]]
            return read_cohort(
                Cohort([cohort.names[row] for row in scans.rows], files),
                None if sheet is None else sheet.iloc[scans.rows],
                *(scans.manifest, [self.path], self.engine, store, {"manifest": scans.label}),
            )

        return {scans.label: partial(read, scans) for scans in arrays}

    def read(self, store: Path | None = None) -> AnnData:
        """Read the input. IDAT files go into `store`, if one is given."""
        if self.name and self.kind != "r":
            raise ValueError(option("name") + f" is for R files, which {self.label} is not.")
        if self.scale and self.kind not in ("r", "table"):
            raise ValueError(
                option("scale") + f" says what a table or an R file holds, which {self.label} is "
                "not."
            )
        if isinstance(self.given, AnnData):
            return self._completed(_detached(self.given))
        if self.kind == "idat":
            return io.read_idat(
                self.path,
                sample_sheet=self.sample_sheet,
                manifest=self._manifest,
                engine=self.engine,
                store=store,
                encoding=self.encoding,
            )
        if self.kind in ("r", "table"):
            reader = partial(io.read_rds, name=self.name) if self.kind == "r" else io.read_table
            return reader(
                self.path,
                manifest=self._manifest,
                samples=self.sample_sheet,
                scale=self.scale,
                encoding=self.encoding,
            )
        return self._completed((io.open_zarr if self.kind == "zarr" else read_h5ad)(self.path))

    def _completed(self, adata: AnnData) -> AnnData:
        """Add what the sample sheet and the manifest know to a stored object."""
        if self.sample_sheet:
            adata = with_samples(adata, self.sample_sheet, self.encoding)
        if given := self._manifest:
            manifest = load_manifest(given)
            if "pos" not in adata.var:
                provenance.update(adata, array=manifest.array, genome_build=manifest.genome_build)
            adata.var = container.with_manifest(adata.var, manifest)
        return adata


def _detached(adata: AnnData) -> AnnData:
    """Return a container that steps can change. Its matrices are shared, but read-only."""
    if adata.isbacked:
        return adata.to_memory(copy=True)
    if adata.is_view:
        return adata.copy()
    return AnnData(
        _read_only(container.betas(adata)),
        adata.obs.copy(),
        adata.var.copy(),
        deepcopy(dict(adata.uns)),
        layers={name: _read_only(adata.layers[name]) for name in container.layer_names(adata)},
        **{slot: dict(getattr(adata, slot)) for slot in ("obsm", "varm", "obsp", "varp")},
    )


def _read_only(matrix: Matrix) -> Matrix:
    if isinstance(matrix, np.ndarray):
        matrix = matrix.view()
        matrix.flags.writeable = False
    return matrix
