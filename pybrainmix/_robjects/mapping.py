"""The one mapping from an R object to AnnData, for files and live sessions alike."""

from __future__ import annotations

from collections.abc import Callable, Collection
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
from anndata import AnnData

from pybrainmix._core import container, provenance
from pybrainmix._core.container import Scale
from pybrainmix._core.manifest import ARRAYS, Manifest
from pybrainmix._core.messages import listing, option, require_choice, warn
from pybrainmix._core.signals import MIN_BEADS, Layout, Scan, from_scans
from pybrainmix._robjects import edits, history, metadata, probes, samples, tables
from pybrainmix._robjects.assays import is_numeric, to_array
from pybrainmix._robjects.columns import set_obs, storable, with_storable_names
from pybrainmix._robjects.experiment import CLASSES, Experiment, is_experiment, unpack
from pybrainmix._robjects.frames import is_frame
from pybrainmix._robjects.value import RValue
from pybrainmix._stats import Array
from pybrainmix._stats.preprocess.signals import beta_values

Finder = Callable[[RValue], Manifest | None]

# What an assay is, by its name in lower case. The first name that is present wins.
_ROLES = {
    "beta": ("beta", "betas", "bvals"),
    "meth": ("meth", "methylated"),
    "unmeth": ("unmeth", "unmethylated"),
    "m": ("m", "mvalues", "mvals"),
    "detection_p": ("detection_p", "pvals", "detection", "detp", "detectionp"),
    "beads": ("beads", "nbeads", "avg_nbeads_a", "unmethylated.n"),
    "beads_b": ("avg_nbeads_b", "methylated.n"),
    "green": ("green",),
    "red": ("red",),
}


def to_anndata(
    value: RValue,
    *,
    find: Finder,
    manifest: Manifest | None = None,
    scale: Scale | None = None,
    folder: Path = Path(),
) -> AnnData:
    """Convert an object of one of `CLASSES`, a matrix or a data frame.

    `folder` is where the files of HDF5-backed assays are sought. Without `manifest`, `find` is
    asked for one, and only if the object needs it.
    """
    if scale is not None:
        require_choice("scale", scale, get_args(Scale))
    if manifest is not None:
        _require_same_array(value, manifest)
    roles: Collection[str] = ()
    if is_experiment(value):
        roles = roles_of(experiment := unpack(value))
        adata = _from_experiment(experiment, manifest, find, scale, folder)
    elif is_numeric(value) or is_frame(value):
        values, sample_names, probe_names = tables.read(value)
        adata = container.build(
            _as_betas(values, scale),
            pd.DataFrame(index=sample_names),
            pd.DataFrame(index=probe_names),
            manifest=manifest,
        )
    else:
        raise ValueError(
            f"Cannot convert an R object of class {value.describe()}. "
            f"Known are matrix, data.frame, {', '.join(CLASSES)}."
        )

    if metadata.is_ours(value):
        metadata.restore(adata, value)
    else:
        adata.obs = samples.with_slide_positions(adata.obs)
    set_obs(adata, adata.obs)
    if len(label := value.text("annotation")) == 2:
        provenance.update(adata, r_annotation=label)
    _note_changes(adata, value, roles)
    return adata


def _note_changes(adata: AnnData, value: RValue, roles: Collection[str]) -> None:
    """Record what R did to the values, so that no pipeline undoes or repeats it."""
    if metadata.is_ours(value):
        edited = "green" not in roles and edits.reconcile(adata, value)
    else:
        edited = "beta" in roles and edits.contradicts(adata)
    named = history.normalisations(value, provenance.normalisations(adata))
    for method in named or [edits.NAME] * edited:
        provenance.mark_normalised(adata, method)


def origin(value: RValue) -> dict[str, object]:
    """Return what the recorded step should say about the R object."""
    return {"class": value.describe(), "preprocessing": history.preprocessing(value)}


def _from_experiment(
    experiment: Experiment,
    manifest: Manifest | None,
    find: Finder,
    scale: Scale | None,
    folder: Path,
) -> AnnData:
    value, names = experiment.source, roles_of(experiment)
    if not metadata.is_ours(value) or experiment.samples.columns.has_duplicates:
        experiment.samples = with_storable_names(experiment.samples)
    experiment.probes = with_storable_names(experiment.probes)

    def read(name: str) -> Array:
        return to_array(experiment.assays[name], folder)

    if {"green", "red"} <= set(names):
        return from_channels(experiment, manifest or find(value), folder)

    layers = {role: read(name) for role, name in names.items() if role not in {"beta", "m"}}
    if "beads" in layers:
        fewest = np.minimum(layers["beads"], layers.pop("beads_b", np.inf))
        layers["beads"][fewest < MIN_BEADS] = np.nan
    others = [name for name in experiment.assays if name not in names.values()]
    if "beta" in names:
        betas = _as_betas(read(names["beta"]), scale)
    elif {"meth", "unmeth"} <= set(layers):
        betas = beta_values(layers["meth"], layers["unmeth"])
    elif "m" in names:
        betas = _as_betas(read(names["m"]), scale or "m")
    elif len(others) == 1:
        betas = _as_betas(read(others.pop()), scale)
    else:
        raise ValueError(
            f"Cannot tell which assay of this {value.describe()} holds methylation: "
            f"{listing(experiment.assays)}. Name it Beta, or M for M-values."
        )
    if not value.slot("assayData"):  # what else an eSet holds is the scanner's bookkeeping
        layers |= {name: read(name) for name in others}

    var, build = probes.to_var(experiment)
    if "pos" not in var or ("meth" in layers and "design" not in var):
        try:
            manifest = manifest or find(value)
        except OSError as error:
            warn(
                "The probes lack positions or design types; pass "
                + option("manifest")
                + f". {error}"
            )
    return container.build(
        betas,
        experiment.samples,
        storable(var)[0],
        layers=layers,
        manifest=manifest,
        array=probes.array_of(value),
        genome_build=build,
    )


def roles_of(experiment: Experiment) -> dict[str, str]:
    """Return the name of the assay in each role."""
    present = {name.lower(): name for name in experiment.assays}
    names = {}
    for role, aliases in _ROLES.items():
        if found := [present[alias] for alias in aliases if alias in present]:
            names[role] = found[0]
    kind = experiment.source.describe()
    if kind == "MethyLumiM":
        names["m"] = "exprs"
    elif "m" in names and "u" in present:
        names |= {"meth": names.pop("m"), "unmeth": present["u"]}
    elif "cov" in present or ("beta" in names and not kind.endswith("RatioSet")):
        names.pop("m", None)  # a count of reads, or one more layer of the user's
    return names


def _as_betas(values: Array, scale: Scale | None) -> Array:
    container.rescale(values, scale)
    try:
        container.require_beta_scale(values)
    except ValueError as error:
        raise ValueError(
            f"{error} Or pass " + option("scale", "m") + " or " + option("scale", "percent") + "."
        ) from None
    return values


def _require_same_array(value: RValue, manifest: Manifest) -> None:
    stated = probes.array_of(value)
    if {stated, manifest.array} <= set(ARRAYS) and stated != manifest.array:
        raise ValueError(
            f"This {value.describe()} is of the {stated} array, but the manifest is of "
            f"{manifest.array}. Pass its own manifest."
        )


def from_channels(
    experiment: Experiment, manifest: Manifest | None, folder: Path = Path()
) -> AnnData:
    """Convert green and red readings by address."""
    kind, names = experiment.source.describe(), roles_of(experiment)
    if manifest is None:
        label = "".join(experiment.source.text("annotation")[:1]) or "not stated"
        raise ValueError(
            f"This {kind} holds readings by address, and its array ({label}) is not one of "
            f"{', '.join(ARRAYS)}. Pass its manifest with " + option("manifest") + "."
        )
    layout = Layout(manifest, experiment.probes.index.to_numpy(object).astype(np.int32))
    if layout.var.empty:
        raise ValueError(f"The {manifest.array} manifest has no probe at this {kind}'s addresses.")
    roles = [role for role in Scan._fields if role in names]
    channels = [to_array(experiment.assays[names[role]], folder) for role in roles]
    with np.errstate(invalid="ignore"):
        as_scanned = all((x.astype(np.uint16) == x).all() for x in channels[:2])
    return from_scans(
        lambda i: Scan(*(channel[i] for channel in channels)),
        layout,
        experiment.samples,
        beads="beads" in roles,
        dtype=np.uint16 if as_scanned else np.float32,
    )
