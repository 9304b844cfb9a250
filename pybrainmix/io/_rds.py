"""Reading methylation data from R's files, without R."""

import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from anndata import AnnData

from pybrainmix._core import provenance
from pybrainmix._core.container import Scale
from pybrainmix._core.files import PathLike
from pybrainmix._core.manifest import ManifestLike
from pybrainmix._core.messages import listing, log, message_of, option, require_choice, warn
from pybrainmix._core.obs import plain_name
from pybrainmix._core.samples import match
from pybrainmix._manifests import load_manifest, published_manifest
from pybrainmix._robjects import mapping, tables
from pybrainmix._robjects.assays import is_numeric
from pybrainmix._robjects.experiment import CLASSES, is_experiment
from pybrainmix._robjects.files import SUFFIXES, damage_reported, read_values
from pybrainmix._robjects.frames import is_frame, to_frame
from pybrainmix._robjects.samples import with_phenotypes
from pybrainmix._robjects.sesame import from_sigdfs, is_sigdfs
from pybrainmix._robjects.value import RValue
from pybrainmix.io._sample_table import sample_table

Objects = Mapping[str, RValue]

# Where betas lie beside other measures of the same samples, as in ChAMP's list, they are the data.
_BETAS = re.compile(r"betas?(val(ue)?s?)?|bvals?")
_BESIDE_BETAS = re.compile(
    r"m(val(ue)?s?)?|(un)?meth|intensity|det(ection)?p(vals?)?|pvals?|beadcounts?|nbeads|rgset|mset"
)


def read_rds(
    path: PathLike,
    *,
    name: str | None = None,
    manifest: ManifestLike | None = None,
    samples: pd.DataFrame | PathLike | None = None,
    scale: Scale | None = None,
    encoding: str = "utf-8",
) -> AnnData:
    """Read a methylation object from an ``.rds``, ``.rda`` or ``.RData`` file.

    Neither R nor the object's package is needed, and no code in the file is run. Known are
    minfi's classes, MethyLumiSet, MethyLumiM, SummarizedExperiment and ExpressionSet with their
    subclasses, sesame's SigDFs, ChAMP's list, and a plain matrix or data frame.

    Parameters
    ----------
    path
        The file, or a folder written by ``saveHDF5SummarizedExperiment``.
    name
        The object to read, where the file holds several; ``"x$y"`` for an element of a list.
    manifest
        Illumina's CSV file, or "27K", "450K", "EPIC" or "EPICv2". By default, that of the array
        which the object names is downloaded if the object lacks positions or design types.
    samples
        A phenotype table, joined by sample name: a DataFrame, the name of a data frame in the
        file, another R file, or a text table. By default a plain matrix takes the one that lies
        beside it. Samples without a row are left out, with a warning.
    scale
        What the values are where the object does not say: "beta" (assumed and checked), "m" for
        M-values, or "percent".
    encoding
        That of `samples`, where it is a text file.

    Returns
    -------
    AnnData
        Betas in `X`; `meth`, `unmeth`, `detection_p` and `beads` in `layers` where the object has
        them; and R's normalisations in `uns["pybrainmix"]`.
    """
    path = Path(path).expanduser()
    path = path / "se.rds" if path.is_dir() else path
    given = None if manifest is None else load_manifest(manifest)
    with damage_reported(path):
        objects = _objects(path)
        if name is None:
            name = _only_candidate(objects, path)
        require_choice("R object", name, objects)
        value = objects.pop(name)
        try:
            if is_sigdfs(value):
                adata = from_sigdfs(value, name, given)
            else:
                adata = mapping.to_anndata(
                    value, find=published_manifest, manifest=given, scale=scale, folder=path.parent
                )
            table = None
            if samples is not None:
                table = _given_table(samples, objects, encoding)
            elif not is_experiment(value):
                table = _table_among(objects, adata.obs)
            if table is not None:
                adata = with_phenotypes(adata, table)
        except ValueError as error:
            raise ValueError(f"{path}, object {name!r}: " + message_of(error)) from error
        origin = mapping.origin(value)
    arguments = {"path": path, "name": name, "scale": scale, **origin}
    provenance.record(adata, "read_rds", arguments)
    log.info("Read %d samples × %d probes from the %s %r.", *adata.shape, value.describe(), name)
    return adata


def _objects(path: Path) -> dict[str, RValue]:
    """Return a file's objects, with the elements of each plain named list in its place."""
    objects: dict[str, RValue] = {}
    for name, value in read_values(path).items():
        is_plain = value.type == "list" and not value.classes and not is_sigdfs(value)
        members = value.members() if is_plain else {}
        objects |= {f"{name}${key}": item for key, item in members.items()} or {name: value}
    return objects


def _found(objects: Objects) -> str:
    return listing([f"{name} ({value.describe()})" for name, value in objects.items()], 30)


def _only_candidate(objects: Objects, path: Path) -> str:
    if len(objects) == 1:
        return next(iter(objects))
    candidates = {
        name: value
        for name, value in objects.items()
        if is_experiment(value) or is_sigdfs(value) or tables.names_probes(value)
    } or {name: value for name, value in objects.items() if is_numeric(value)}
    betas = [name for name in candidates if _BETAS.fullmatch(plain_name(name.rpartition("$")[2]))]
    others = [plain_name(name.rpartition("$")[2]) for name in candidates if name not in betas]
    if len(betas) == 1 and all(map(_BESIDE_BETAS.fullmatch, others)):
        return betas[0]
    if len(candidates) > 1:
        raise ValueError(
            f"{path} holds several objects that may be the data: {_found(candidates)}. "
            "Choose one with " + option("name") + "."
        )
    if not candidates:
        raise ValueError(
            f"{path} holds no methylation data. Found: {_found(objects) or 'nothing'}. "
            f"Known are matrix, data.frame, {', '.join(CLASSES)}."
        )
    return next(iter(candidates))


def _given_table(given: pd.DataFrame | PathLike, objects: Objects, encoding: str) -> pd.DataFrame:
    if isinstance(given, pd.DataFrame):
        return given
    if str(given) in objects:
        source = {str(given): objects[str(given)]}
    elif Path(given).suffix.lower() in SUFFIXES:
        source = _objects(Path(given).expanduser())
    else:
        return sample_table(given, encoding)
    frames = [value for value in source.values() if is_frame(value)]
    if len(frames) != 1:
        raise ValueError(
            option("samples", flag="sample-sheet")
            + f" must lead to one data frame, but found {_found(source)}."
        )
    return to_frame(frames[0])


def _table_among(objects: Objects, obs: pd.DataFrame) -> pd.DataFrame | None:
    """Return the one data frame that has rows for these samples, if there is one."""
    frames = {
        name: to_frame(value)
        for name, value in objects.items()
        if is_frame(value) and not (is_sigdfs(value) or tables.names_probes(value))
    }
    fitting = [name for name, frame in frames.items() if match(frame, obs)]
    if len(fitting) > 1:
        raise ValueError(
            f"{listing(fitting)} all describe its samples. Choose one with "
            + option("samples", flag="sample-sheet")
            + "."
        )
    if frames and not fitting:
        warn(
            f"No phenotypes were read: the sample names ({listing(obs.index, 3)}) are not in the "
            f"row names or any column of {listing(frames)}."
        )
    return frames[fitting[0]] if fitting else None
