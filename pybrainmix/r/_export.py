"""From AnnData and result tables to Bioconductor's objects."""

import shutil
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import pandas as pd
from anndata import AnnData
from isal import igzip

from pybrainmix._core import container, provenance
from pybrainmix._core.files import PathLike, atomic
from pybrainmix._core.messages import listing, option, require_choice, warn
from pybrainmix._robjects import edits, history, metadata
from pybrainmix._robjects.columns import typed_obs
from pybrainmix._robjects.files import SUFFIXES
from pybrainmix._stats import Array
from pybrainmix.r._calls import call
from pybrainmix.r._channels import channels
from pybrainmix.r._design import describe_own_packages, label_of
from pybrainmix.r._session import Sexp, in_r
from pybrainmix.r._to_r import matrix, names, to_r, vector

Class = Literal[
    "SummarizedExperiment",
    "RangedSummarizedExperiment",
    "RGChannelSet",
    "RGChannelSetExtended",
    "MethylSet",
    "GenomicMethylSet",
    "RatioSet",
    "GenomicRatioSet",
    "matrix",
]


@in_r
def from_anndata(adata: AnnData, *, cls: Class = "SummarizedExperiment") -> Sexp:
    """Copy a container to R, as probes × samples.

    `obs` and the cell-type proportions become colData, and `var` rowData. The rest of `obsm` and
    the record of steps travel in the metadata, so that `to_anndata` brings them back.

    Parameters
    ----------
    adata
        The data, in memory.
    cls
        "SummarizedExperiment", whose assays are `beta` and the layers; its "Ranged" form; minfi's
        "RGChannelSet" (for raw data) or "RGChannelSetExtended" (with bead counts); its "MethylSet",
        "RatioSet" or their "Genomic" forms; or "matrix", for the betas alone. The ranged and
        genomic classes cannot hold probes without a position, and leave them out with a warning.

    Returns
    -------
    rpy2.rinterface.Sexp
        An object that any function of rpy2 accepts.
    """
    require_choice("R class", cls, get_args(Class))
    for what, index in (("sample", adata.obs_names), ("probe", adata.var_names)):
        if not index.is_unique:
            raise ValueError(
                f"These {what} names are repeated: {listing(index[index.duplicated()])}."
            )
    if cls == "matrix":
        return layer_to_r(adata, None)
    if ranged := cls.startswith(("Ranged", "Genomic")):
        adata = _with_positions(adata, cls)
    if cls.startswith("RGChannelSet"):
        rows, assays = channels(adata, extended=cls.endswith("Extended"))
        features = pd.DataFrame(index=rows)
    else:
        assays, features = _assays(adata, cls), adata.var
    dimnames = names(features.index, adata.obs_names)
    done = provenance.normalisations(adata)
    label = None if cls.endswith("Experiment") else label_of(adata)
    proportions = metadata.proportion_columns(adata)
    result = call(
        "make_experiment",
        cls,
        {name: matrix(_dense(values), dimnames) for name, values in assays.items()},
        pd.concat([typed_obs(adata), proportions], axis=1),
        _probe_ranges(adata) if ranged else features.reset_index(drop=True),
        _metadata(adata, [name.lower() for name in assays], proportions.columns),
        label,
        pd.Series({"rg.norm": history.description(done)}),
    )
    if label is not None:
        describe_own_packages(adata, label)
    return result


def layer_to_r(adata: AnnData, layer: str | None) -> Sexp:
    """Copy X, or a layer, to a named R matrix."""
    values = container.betas(adata) if layer is None else container.layer(adata, layer, "R")
    return matrix(_dense(values), names(adata.var_names, adata.obs_names))


def _dense(values: object) -> Array:
    if not isinstance(values, np.ndarray):
        raise ValueError("R needs dense matrices in memory. Use adata.to_memory() first.")
    return values


def _assays(adata: AnnData, cls: Class) -> dict[str, Array]:
    layers = {name: adata.layers[name] for name in container.layer_names(adata)}
    if taken := [name for name in layers if name.lower() == "beta"]:
        raise ValueError(f"In R the assay 'beta' is X. Rename the layer {taken[0]!r}.")
    if cls.endswith("Experiment"):
        return {"beta": container.betas(adata), **layers}
    others = {name: values for name, values in layers.items() if name not in {"meth", "unmeth"}}
    if cls.endswith("MethylSet"):
        signals = {name: container.layer(adata, name.lower(), cls) for name in ("Meth", "Unmeth")}
        return signals | others
    assays = {"Beta": container.betas(adata)}
    if {"meth", "unmeth"} <= set(layers):
        with np.errstate(divide="ignore", invalid="ignore"):
            assays["CN"] = np.log2(layers["meth"] + layers["unmeth"])
    return assays | others


def _with_positions(adata: AnnData, cls: Class) -> AnnData:
    placed = adata.var.reindex(columns=["chrom", "pos"]).notna().all(axis=1).to_numpy()
    if not placed.any():
        raise ValueError(
            f"A {cls} needs var['chrom'] and var['pos']. Read the data with "
            + option("manifest")
            + "."
        )
    if placed.all():
        return adata
    warn(f"A {cls} cannot hold probes without a position: {listing(adata.var_names[~placed], 3)}.")
    return container.subset(adata, np.ones(adata.n_obs, bool), placed)


def _probe_ranges(adata: AnnData) -> Sexp:
    build = provenance.info(adata)["genome_build"]
    return _ranges(adata.var.reset_index(drop=True), "pos", "pos", build)


def _ranges(table: pd.DataFrame, start: str, end: str, build: str) -> Sexp:
    # GRanges refuses these as the names of its other columns.
    reserved = ["seqnames", "ranges", "strand", "start", "end", "width", "element"]
    rest = table.drop(columns=["chrom", start, end])
    return call(
        "make_ranges",
        table["chrom"].astype("string").array,
        *(table[name].to_numpy(np.int32) for name in (start, end)),
        vector(pd.array([None if build == provenance.UNKNOWN else build], "string")),
        rest.rename(columns={name: f"{name}_" for name in reserved}).reset_index(drop=True),
    )


def _metadata(adata: AnnData, assays: list[str], columns: pd.Index) -> dict[str, object]:
    carried: dict[str, object] = {provenance.KEY: metadata.record(adata), "obsm": _obsm(adata)}
    carried[edits.KEY] = {
        role: matrix(table.to_numpy(), names(table.columns, table.index))
        for role, table in edits.excerpt(adata, assays).items()
    }
    if len(columns):
        cell_types = adata.obsm["proportions"].columns.astype(str)
        carried[metadata.PROPORTION_COLUMNS] = pd.Series(columns, cell_types)
    return carried


def _obsm(adata: AnnData) -> dict[str, Sexp]:
    entries = {}
    for name, entry in adata.obsm.items():
        if isinstance(entry, pd.DataFrame):
            entries[name] = to_r(entry)
        elif isinstance(entry, np.ndarray) and entry.ndim == 2 and entry.dtype.kind in "biuf":
            entries[name] = matrix(entry, names(None, adata.obs_names))
            entries[name].do_slot_assign("dtype", to_r(entry.dtype.name))
    return entries


@in_r
def from_table(table: pd.DataFrame) -> Sexp:
    """Copy a table to R: regions as a GRanges, and any other as a data frame.

    Parameters
    ----------
    table
        It holds regions if it has the columns `chrom`, `start` and `end` (1-based, inclusive).
        Their genome is its `genome_build`, as a column or in `attrs`.

    Returns
    -------
    rpy2.rinterface.Sexp
    """
    place = ["chrom", "start", "end"]
    if not set(place) <= set(table) or table[place].isna().any(axis=None):
        return to_r(table)
    builds = [*table.get("genome_build", [])[:1], table.attrs.get("genome_build")]
    return _ranges(table, "start", "end", builds[0] or provenance.UNKNOWN)


@in_r
def write_rds(
    data: AnnData | pd.DataFrame, path: PathLike, *, cls: Class = "SummarizedExperiment"
) -> None:
    """Save a container, or a table, as an R file.

    Parameters
    ----------
    data
        Converted as by `from_anndata` or `from_table`.
    path
        An ``.rds`` file; or an ``.rda`` or ``.RData`` file, whose object is named after it.
    cls
        The R class of a container.
    """
    path = Path(path).expanduser()
    require_choice("suffix of an R file", path.suffix.lower(), SUFFIXES)
    obj = from_table(data) if isinstance(data, pd.DataFrame) else from_anndata(data, cls=cls)
    with atomic(path) as draft:
        # R's own gzip would take ten times as long as all the rest.
        plain = draft.with_suffix(".plain")
        call("save_object", obj, plain, None if path.suffix.lower() == ".rds" else path.stem)
        with plain.open("rb") as source, igzip.GzipFile(draft, "wb", 1, mtime=0) as packed:
            shutil.copyfileobj(source, packed)
