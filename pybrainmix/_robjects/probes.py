"""R's feature tables as `var`, and which array an object says it is of."""

from __future__ import annotations

import pandas as pd

from pybrainmix._core.genome import build_named_in
from pybrainmix._core.manifest.table import positions
from pybrainmix._core.provenance import UNKNOWN
from pybrainmix._robjects.experiment import Experiment
from pybrainmix._robjects.value import RValue

LABELS = {
    "27K": ("IlluminaHumanMethylation27k", "ilmn12.hg19"),
    "450K": ("IlluminaHumanMethylation450k", "ilmn12.hg19"),
    "EPIC": ("IlluminaHumanMethylationEPIC", "ilm10b4.hg19"),
    "EPICv2": ("IlluminaHumanMethylationEPICv2", "20a1.hg38"),
}
"""For each array, the two parts of the names of its Bioconductor packages."""

# Our name for a column, then those of GenomeStudio, methylumi, lumi and minfi, in lower case.
_ALIASES = {
    "chrom": ("chrom", "chr", "chromosome"),
    "pos": ("pos", "mapinfo", "position"),
    "design": ("design", "infinium_design_type", "type"),
    "build": ("genome_build",),
}


def array_of(value: RValue) -> str:
    """Name the array of an object's annotation slot."""
    stated = "".join(value.text("annotation")[:1]).lower().removesuffix(".db")
    return next((array for array, label in LABELS.items() if label[0].lower() == stated), UNKNOWN)


def to_var(experiment: Experiment) -> tuple[pd.DataFrame, str]:
    """Return the feature table with `chrom`, `pos` and `design` where known, and the build."""
    var = experiment.probes.copy(deep=False)
    theirs = {name.lower(): name for name in reversed(var.columns)}
    found = {}
    for ours, aliases in _ALIASES.items():
        if names := [theirs[alias] for alias in aliases if alias in theirs]:
            found[ours] = var[names[0]]
    build = UNKNOWN
    if len(experiment.ranges):
        ranges = experiment.ranges.set_axis(var.index)
        found |= {"chrom": ranges["chrom"], "pos": ranges["start"]}
        build = ranges.attrs.get("genome_build", UNKNOWN)
    elif "build" in found and found["build"].notna().any():
        build = str(found["build"].mode().iloc[0]).removesuffix(".0")

    if {"chrom", "pos"} <= set(found):
        pos = pd.to_numeric(found["pos"].astype(object), errors="coerce")
        place = positions(found["chrom"].reset_index(drop=True), pos.reset_index(drop=True))
        var["chrom"], var["pos"] = place["chrom"].array, place["pos"].array
    if "design" in found and found["design"].dropna().isin(["I", "II"]).all():
        var["design"] = pd.Categorical(found["design"].astype(object), ["I", "II"])
    human = build_named_in(f"GRCh{build}")
    return var, build if human == UNKNOWN else human
