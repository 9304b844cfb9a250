"""An array's design between our manifests and minfi's manifest and annotation packages."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import provenance
from pybrainmix._core.genome import build_named_in
from pybrainmix._core.manifest import Manifest
from pybrainmix._core.manifest.table import control_table, indexed, positions, probe_table
from pybrainmix._robjects.frames import to_frame
from pybrainmix._robjects.probes import LABELS, array_of
from pybrainmix._robjects.value import RValue
from pybrainmix.r._calls import call
from pybrainmix.r._from_r import from_r

_OUR_OWN = "pybrainmix"
_DESIGN = ["design", "channel", "address_a", "address_b"]
_ISLANDS = {"island": "Island", "shore": "Shore", "shelf": "Shelf", "open sea": "OpenSea"}


def installed_manifest(value: RValue) -> Manifest | None:
    """Return the manifest of an object's array, if Bioconductor's package of it is installed."""
    label = value.text("annotation")
    design = from_r(call("installed_design", label)).members() if len(label) == 2 else {}
    if not design:
        return None
    kinds = ("TypeI", "TypeII", "TypeSnpI", "TypeSnpII")
    columns = ["Name", "AddressA", "AddressB", "Color"]
    tables = (to_frame(design[kind]).reindex(columns=columns).astype(object) for kind in kinds)
    listed = pd.concat([table for table in tables if len(table)], ignore_index=True)
    a, b = (pd.to_numeric(listed[name]) for name in ("AddressA", "AddressB"))
    probes, build = indexed(probe_table(listed["Name"], a, b, listed["Color"])), provenance.UNKNOWN
    if "Locations" in design:
        places = to_frame(design["Locations"]).reindex(probes.index)
        probes = positions(places["chr"], places["pos"]).join(probes)
        build = design["build"].text()[0]
    controls = to_frame(design["TypeControl"])
    names = controls["ExtendedType"].astype(object)
    known = control_table(
        pd.to_numeric(controls["Address"]), controls["Type"].astype("string"), names
    )
    return Manifest(probes, known, array_of(value), build)


def manifest_of(adata: AnnData) -> Manifest | None:
    """Return as much of its manifest as a container holds."""
    if not set(_DESIGN) <= set(adata.var):
        return None
    info = provenance.info(adata)
    empty = pd.Series([], dtype=object)
    controls = info.get("controls", control_table(empty, empty, empty))
    return Manifest(adata.var, controls, info["array"], info["genome_build"])


def label_of(adata: AnnData) -> pd.Series:
    """Return minfi's annotation, by which it finds the array's design and its positions.

    It names Bioconductor's packages where they fit the data, and else ones made for it.
    """
    label, build = _published_label(adata), provenance.info(adata)["genome_build"]
    if not label:
        label = [_own_name(adata), build]
    elif "pos" in adata.var and _differ(build, build_named_in(label[1])):
        label[1] = f"{_own_name(adata)}.{build}"
    return pd.Series(label, ["array", "annotation"])


def _differ(*builds: str) -> bool:
    return len(set(builds) - {provenance.UNKNOWN}) > 1


def _published_label(adata: AnnData) -> list[str]:
    info = provenance.info(adata)
    label = [*info.get("r_annotation", ())]
    if label and not any(part.startswith(_OUR_OWN) for part in label):
        return label
    return [*LABELS.get(info["array"], ())]


def _own_name(adata: AnnData) -> str:
    content = adata.var.filter([*_DESIGN, "chrom", "pos", "island"]).reset_index()
    digest = hashlib.sha256(pd.util.hash_pandas_object(content).to_numpy().tobytes()).hexdigest()
    return f"{_OUR_OWN}{digest[:10]}"


def has_annotation_package(adata: AnnData) -> bool:
    """Tell whether Bioconductor's annotation of the array is installed, on whichever build."""
    label = _published_label(adata)
    return bool(label and call("has_annotation_package", label)[0])


def describe_own_packages(adata: AnnData, label: pd.Series) -> None:
    """Let minfi find, from now on, the packages of a label that are made for this data."""
    if label["array"].startswith(_OUR_OWN):
        _attach(adata, label, ["manifest", "annotation"])
    elif label["annotation"].startswith(_OUR_OWN):
        _attach(adata, label, ["annotation"])


@contextmanager
def array_described(adata: AnnData) -> Iterator[None]:
    """Let minfi find the design of any array within the block, installed or not."""
    attached = _attach(adata, label_of(adata), ["manifest", "annotation"])
    try:
        yield
    finally:
        call("detach_design", attached)


def _attach(adata: AnnData, label: pd.Series, kinds: list[str]) -> list[str]:
    var, controls = adata.var, None
    if (manifest := manifest_of(adata)) is not None:
        var = var[var["address_a"].notna()]
        controls = manifest.controls.astype(str)
        controls = controls.set_axis(["Address", "Type", "ExtendedType"], axis=1)
    elif "annotation" in kinds and "pos" in var:
        kinds = ["annotation"]
    else:
        return []
    known = var.reindex(columns=[*_DESIGN, "chrom", "pos"])
    probes = {
        "Name": var.index,
        "Type": known["design"].astype("string"),
        "Color": known["channel"].astype("string").fillna(""),
        "AddressA": known["address_a"].astype("Int32").astype("string"),
        "AddressB": known["address_b"].astype("Int32").astype("string"),
        "nCpG": np.full(len(var), pd.NA),  # from the probes' sequences, which we do not keep
        "chr": known["chrom"].astype("string").fillna("unmapped"),
        "pos": known["pos"].astype("Int32"),
    }
    if "island" in var:
        islands = var["island"].astype("string").replace(_ISLANDS)
        probes["Relation_to_Island"] = islands.fillna("OpenSea")
    table = pd.DataFrame(probes).astype({"nCpG": "Int32"}).reset_index(drop=True)
    build, published = provenance.info(adata)["genome_build"], _published_label(adata) or None
    return list(call("attach_design", label, kinds, table, controls, build, published))
