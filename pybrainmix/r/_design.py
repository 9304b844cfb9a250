"""An array's design between our manifests and minfi's manifest and annotation packages."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import provenance
from pybrainmix._core.manifest import Manifest
from pybrainmix._core.manifest.table import control_table, indexed, positions, probe_table
from pybrainmix._robjects.frames import to_frame
from pybrainmix._robjects.probes import LABELS, array_of
from pybrainmix._robjects.value import RValue
from pybrainmix.r._calls import call
from pybrainmix.r._from_r import from_r

_OUR_OWN = "pybrainmix"
_DESIGN = ["design", "channel", "address_a", "address_b"]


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
    """Return minfi's annotation: as R had it, else Bioconductor's, else one made for this data."""
    info = provenance.info(adata)
    label = [*info.get("r_annotation", ())]
    if not label or label[0].startswith(_OUR_OWN):
        label = [*LABELS.get(info["array"], ())] or _own_label(adata)
    return pd.Series(label, ["array", "annotation"])


def _own_label(adata: AnnData) -> list[str]:
    content = adata.var.filter([*_DESIGN, "chrom", "pos", "island"]).reset_index()
    digest = hashlib.sha256(pd.util.hash_pandas_object(content).to_numpy().tobytes()).hexdigest()
    return [f"{_OUR_OWN}{digest[:10]}", provenance.info(adata)["genome_build"]]


def describe_custom_array(adata: AnnData) -> None:
    """Let minfi find the design of an array that has no Bioconductor packages, from now on."""
    if label_of(adata)["array"].startswith(_OUR_OWN):
        _attach(adata)


@contextmanager
def array_described(adata: AnnData) -> Iterator[None]:
    """Let minfi find the design of any array within the block, installed or not."""
    attached = _attach(adata)
    try:
        yield
    finally:
        call("detach_design", attached)


def _attach(adata: AnnData) -> list[str]:
    manifest = manifest_of(adata)
    if manifest is None:
        return []
    var = adata.var[adata.var["address_a"].notna()]
    place = var.reindex(columns=["chrom", "pos"])
    probes = {
        "Name": var.index,
        "Type": var["design"].astype(str),
        "Color": var["channel"].astype(object).where(var["channel"].notna(), ""),
        "AddressA": var["address_a"].astype("Int32").astype("string"),
        "AddressB": var["address_b"].astype("Int32").astype("string"),
        "nCpG": np.full(len(var), pd.NA),  # from the probes' sequences, which we do not keep
        "chr": place["chrom"].astype(object).where(place["chrom"].notna(), "unmapped"),
        "pos": place["pos"].astype("Int32"),
    }
    if "island" in var:
        probes["Relation_to_Island"] = var["island"].astype("string").fillna("OpenSea")
    controls = manifest.controls.astype(str).set_axis(["Address", "Type", "ExtendedType"], axis=1)
    table = pd.DataFrame(probes).astype({"nCpG": "Int32"}).reset_index(drop=True)
    return list(call("attach_design", label_of(adata), table, controls, manifest.genome_build))
